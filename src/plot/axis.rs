//! An axis with round ticks, for numbers of any size and offset.

use std::ops::Range;

use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};

use super::printable;

/// Ranges are clamped to this, so that their width is finite.
const FARTHEST: f64 = 1e307;
const LONGEST_NAME: usize = 30;

#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    pub lower: f64,
    pub upper: f64,
    pub ticks: Vec<(f64, String)>,
}

/// A name that fits a label. Its end is kept, where the subscripts are.
pub fn short(name: &str) -> String {
    let letters: Vec<char> = printable(name).chars().collect();
    match letters.len() > LONGEST_NAME {
        true => letters[..LONGEST_NAME - 11]
            .iter()
            .chain(&['…'])
            .chain(&letters[letters.len() - 10..])
            .collect(),
        false => letters.into_iter().collect(),
    }
}

/// The least and the greatest finite value; 0 and 0 if there is none.
pub fn extent(values: impl IntoIterator<Item = f64>) -> (f64, f64) {
    let finite = values.into_iter().filter(|x| x.is_finite()).map(|x| (x, x));
    finite.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default()
}

/// A range that has a finite width, and is wide enough for an `f64` to divide it finely.
pub fn workable((lower, upper): (f64, f64)) -> (f64, f64) {
    let (lower, upper) = (lower.clamp(-FARTHEST, FARTHEST), upper.clamp(-FARTHEST, FARTHEST));
    let size = lower.abs().max(upper.abs());
    let least = (1e-13 * size).max(1e-300);
    let margin = match upper - lower {
        0.0 if size == 0.0 => 1.0,
        0.0 => (0.1 * size).max(least),
        width if width < least => least,
        _ => 0.0,
    };
    (lower - margin, upper + margin)
}

impl Axis {
    pub fn new(label: &str, range: (f64, f64)) -> Self {
        Self::with_step(label, workable(range), 0.0)
    }

    /// With some room beyond either end.
    pub fn around(label: &str, range: (f64, f64)) -> Self {
        let (lower, upper) = workable(range);
        let margin = 0.04 * (upper - lower);
        Self::new(label, (lower - margin, upper + margin))
    }

    /// From zero to a little over `top`.
    pub fn up_to(label: &str, top: f64) -> Self {
        Self::new(label, (0.0, if top > 0.0 { 1.06 * top } else { 1.0 }))
    }

    /// With ticks at whole numbers only.
    pub fn whole(label: &str, range: (f64, f64)) -> Self {
        Self::with_step(label, workable(range), 1.0)
    }

    /// With a row for each name, from the top down at 0, −1 and so on. Only every `step`-th is
    /// written.
    pub fn rows(label: &str, names: &[impl AsRef<str>], step: usize) -> Self {
        let rows = names.iter().enumerate().step_by(step);
        let ticks = rows.map(|(row, name)| (-(row as f64), short(name.as_ref()))).collect();
        let margin = 0.6 * step as f64;
        Self {
            label: label.to_owned(),
            lower: 1.0 - names.len().max(1) as f64 - margin,
            upper: margin,
            ticks,
        }
    }

    fn with_step(label: &str, (lower, upper): (f64, f64), least_step: f64) -> Self {
        let rough = ((upper - lower) / 6.0).max(least_step);
        let power = |exponent: i32| 10_f64.powf(f64::from(exponent));
        let magnitude = |x: f64| x.abs().log10().floor() as i32;
        let steps = [1.0, 2.0, 5.0].map(|digit| digit * power(magnitude(rough)));
        let fitting = steps.into_iter().find(|&step| step >= rough);
        let last_digit = magnitude(rough) + i32::from(fitting.is_none());
        let step = fitting.unwrap_or(power(last_digit));

        let text = |value: f64, last_digit: i32| match value {
            0.0 => "0".to_owned(),
            _ if last_digit >= -4 && value.abs() < 1e6 && last_digit < 6 => {
                format!("{value:.*}", (-last_digit).max(0) as usize)
            }
            _ => format!("{value:.*e}", (magnitude(value) - last_digit).max(0) as usize),
        };
        // The digits that all ticks share go in the label.
        let (mut label, mut offset) = (label.to_owned(), 0.0);
        if lower.abs() > 1e5 * step {
            let unit = power(last_digit + 2);
            offset = (lower.midpoint(upper) / unit).round() * unit;
            let size: f64 = text(offset.abs(), last_digit + 2).parse().unwrap_or(offset.abs());
            let sign = if offset < 0.0 { '+' } else { '−' };
            label = format!("{label} {sign} {}", format!("{size:?}").trim_end_matches(".0"));
        }
        let first = ((lower - offset) / step - 1e-9).ceil();
        let ticks = (0..8).map(|index| (first + f64::from(index)) * step);
        let ticks = ticks.take_while(|tick| offset + tick <= upper + 1e-9 * step);
        let ticks = ticks.map(|tick| (offset + tick, text(tick, last_digit))).collect();
        Self { label, lower, upper, ticks }
    }

    pub fn contains(&self, value: f64) -> bool {
        (self.lower..=self.upper).contains(&value)
    }

    pub fn tick_text(&self, value: f64) -> String {
        let tick = self.ticks.iter().find(|tick| tick.0 == value);
        tick.map(|tick| tick.1.clone()).unwrap_or_default()
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        let share = ((value - self.lower) / (self.upper - self.lower)).clamp(0.0, 1.0);
        start + (share * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let wanted = if hint.weight().allow_light_points() { 0 } else { self.ticks.len() };
        self.ticks.iter().take(wanted).map(|tick| tick.0).collect()
    }

    fn range(&self) -> Range<f64> {
        self.lower..self.upper
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn texts(axis: &Axis) -> Vec<&str> {
        axis.ticks.iter().map(|tick| tick.1.as_str()).collect()
    }

    #[test]
    fn ticks_are_round_and_tell_apart_at_any_scale() {
        assert_eq!(texts(&Axis::new("x", (0.0, 1.0))), ["0", "0.2", "0.4", "0.6", "0.8", "1.0"]);
        assert_eq!(texts(&Axis::new("x", (-1e-9, 3e-9))), ["-1e-9", "0", "1e-9", "2e-9", "3e-9"]);
        assert_eq!(texts(&Axis::whole("k", (-0.5, 1.5))), ["0", "1"]);
        let far = Axis::new("x", (1e9 - 2.0, 1e9 + 2.0));
        assert_eq!(
            (far.label.as_str(), texts(&far)),
            ("x − 1000000000", vec!["-2", "-1", "0", "1", "2"])
        );
    }
}
