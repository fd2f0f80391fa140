//! A Monte Carlo estimate and its standard error.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A number estimated from random draws, with its Monte Carlo standard error.
///
/// It prints the error to two significant digits and the value to the same decimal place. A
/// precision, as in `{:.3}`, sets the decimals of both.
///
/// ```
/// let estimate = ergodic::Estimate { value: 8.671234, standard_error: 0.014731 };
/// assert_eq!(estimate.to_string(), "8.671 ± 0.015");
/// assert_eq!(format!("{estimate:.2}"), "8.67 ± 0.01");
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    /// The estimate itself.
    pub value: f64,
    /// The standard deviation that `value` would have over repeats with other seeds.
    pub standard_error: f64,
}

impl Estimate {
    fn rounded(self) -> String {
        let Self { value, standard_error: error } = self;
        if !(value.is_finite() && error.is_finite() && error > 0.0) {
            return format!("{value:?} ± {error:?}");
        }
        let leading = exponent(value.abs().max(error));
        // The last place shown: the error's second digit, within the 15 that an `f64` holds.
        let last = (exponent(error) - 1).max(leading - 14);
        if (-4..9).contains(&leading) && last <= 0 && last < exponent(error) {
            let decimals = last.unsigned_abs() as usize;
            return format!("{value:.decimals$} ± {error:.decimals$}");
        }
        let decimals = if value == 0.0 { 0 } else { (exponent(value) - last).max(0) as usize };
        format!("{value:.decimals$e} ± {error:.1e}")
    }
}

/// The power of ten of a number's leading digit.
fn exponent(x: f64) -> i32 {
    x.abs().log10().floor() as i32
}

impl fmt::Display for Estimate {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match formatter.precision() {
            Some(places) => format!("{:.places$} ± {:.places$}", self.value, self.standard_error),
            None => self.rounded(),
        };
        // `pad` would take the precision for a greatest length and cut the text.
        let width = formatter.width().unwrap_or(0);
        match formatter.align() {
            Some(fmt::Alignment::Left) => write!(formatter, "{text:<width$}"),
            Some(fmt::Alignment::Center) => write!(formatter, "{text:^width$}"),
            _ => write!(formatter, "{text:>width$}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_follow_the_standard_error() {
        for (value, standard_error, text) in [
            (-1000.12346, 0.0042, "-1000.1235 ± 0.0042"),
            (75933.3136, 25.0, "75933 ± 25"),
            (75933.3136, 2500.0, "7.59e4 ± 2.5e3"),
            (9.8712e-10, 2.6e-12, "9.871e-10 ± 2.6e-12"),
            (0.001, 0.5, "0.00 ± 0.50"),
            (0.0, 3e-9, "0e0 ± 3.0e-9"),
            (0.5, 1e-300, "5.00000000000000e-1 ± 1.0e-300"),
            (2.5, 0.0, "2.5 ± 0.0"),
            (1e300, f64::NAN, "1e300 ± NaN"),
        ] {
            assert_eq!(Estimate { value, standard_error }.to_string(), text);
        }
    }

    #[test]
    fn width_pads_without_cutting() {
        let estimate = Estimate { value: 1.0, standard_error: 0.5 };
        assert_eq!(format!("{estimate:12.1}|{estimate:<10.1}|"), "   1.0 ± 0.5|1.0 ± 0.5 |");
    }
}
