//! Drawing an integer from its conditional by evaluating the density at each value.

use rand::RngExt;

use super::layout::Layout;
use crate::sampler::{Target, Warmup};
use crate::{Error, Generator, Result};

/// The longest range that is evaluated in full.
const LONGEST_RANGE: f64 = 1024.0;
/// The values in one window of a longer range.
const WINDOW: u32 = 16;

/// Draws each element of the block in turn.
pub(super) fn update(
    layout: &Layout,
    strides: &mut [f64],
    warmup: Option<Warmup>,
    values: &mut [f64],
    weights: &mut Vec<f64>,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<()> {
    let variables = layout.parameters.variables().iter();
    let bounds = variables.flat_map(|v| std::iter::repeat_n(v.constraint.bounds(), v.values.len()));
    for ((&index, stride), (least, most)) in layout.sorted.iter().zip(strides).zip(bounds) {
        let mut element = Element { index, values, weights, target };
        if most - least < LONGEST_RANGE {
            element.draw((0..=(most - least) as u32).map(|k| least + f64::from(k)), rng)?;
            continue;
        }
        let jump = element.draw_nearby(stride.round(), (least, most), rng)?;
        // A wider window of random reach can cross a gap, such as that to an inflated zero.
        let leap = *stride * rng.random_range(0.0..8.0_f64).exp2();
        element.draw_nearby(leap.round(), (least, most), rng)?;
        if stride.round() > 1.0 {
            element.draw_nearby(1.0, (least, most), rng)?;
        }
        if let Some(Warmup { iteration, length }) = warmup {
            // The gain falls through the second half, so that the stride settles.
            let late = iteration.saturating_sub(length.unwrap_or(0) / 2);
            let factor = (0.3 / (1.0 + 0.1 * late as f64) * (jump - 3.0)).exp().min(2.0);
            *stride = (*stride * factor).clamp(1.0, (most - least) / f64::from(WINDOW));
        }
    }
    Ok(())
}

struct Element<'a, 'target> {
    index: usize,
    values: &'a mut [f64],
    weights: &'a mut Vec<f64>,
    target: &'a mut Target<'target>,
}

impl Element<'_, '_> {
    /// Draws from a window placed at random over the current value, which is as likely from any
    /// of its values and so needs no correction. Returns the number of strides moved.
    fn draw_nearby(
        &mut self,
        stride: f64,
        (least, most): (f64, f64),
        rng: &mut Generator,
    ) -> Result<f64> {
        let (current, place) = (self.values[self.index], f64::from(rng.random_range(0..WINDOW)));
        let window = (0..WINDOW).map(|k| current + stride * (f64::from(k) - place));
        self.draw(window.filter(|value| (least..=most).contains(value)), rng)?;
        Ok((self.values[self.index] - current).abs() / stride)
    }

    fn draw(
        &mut self,
        candidates: impl Iterator<Item = f64> + Clone,
        rng: &mut Generator,
    ) -> Result<()> {
        let current = self.values[self.index];
        self.weights.clear();
        for candidate in candidates.clone() {
            self.values[self.index] = candidate;
            let result = self.target.density.block_log_density(&[self.index], self.values, None);
            let log_density = result.map(|value| value.unwrap_or(f64::NAN));
            self.weights.push(self.target.count_or_fail(log_density, self.values)?);
        }
        let largest = self.weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if !largest.is_finite() {
            self.values[self.index] = current;
            return Err(Error::InvalidPoint { cause: self.target.explain(self.values) });
        }
        let mut total = 0.0;
        for weight in self.weights.iter_mut() {
            total += (*weight - largest).exp();
            *weight = total;
        }
        let level = total * rng.random::<f64>();
        let chosen = candidates.zip(&*self.weights).find(|&(_, &sum)| sum > level);
        self.values[self.index] = chosen.map_or(current, |(value, _)| value);
        Ok(())
    }
}
