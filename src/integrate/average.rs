//! The running mean of independent values, with its standard error.

use crate::error::{Error, Result};
use crate::stats::Estimate;

/// For an event, this is the number of hits from which the usual interval covers.
const FEWEST_CARRIERS: f64 = 10.0;
/// Fewer values look tame whatever the integrand is.
const FEWEST_VALUES: f64 = 32.0;

/// Welford's recurrence, which stays accurate at a large offset.
///
/// Squared deviations are held in units of the largest one, since integrands such as likelihoods
/// are often so small that their squares would underflow and leave a standard error of 0.
#[derive(Default)]
pub struct Average {
    count: f64,
    mean: f64,
    unit: f64,
    squares: f64,
    cubes: f64,
    absolute_cubes: f64,
    fourths: f64,
}

impl Average {
    #[inline]
    pub fn add(&mut self, value: f64) {
        self.count += 1.0;
        let deviation = value - self.mean;
        let share = 1.0 / self.count;
        self.mean += deviation * share;
        if self.count == 1.0 || deviation == 0.0 {
            return;
        }
        if deviation.abs() > self.unit {
            self.squares *= (self.unit / deviation).powi(2);
            self.cubes *= (self.unit / deviation.abs()).powi(3);
            self.absolute_cubes *= (self.unit / deviation.abs()).powi(3);
            self.fourths *= (self.unit / deviation).powi(4);
            self.unit = deviation.abs();
        }
        let square = (deviation / self.unit).powi(2) * (1.0 - share);
        self.cubes += square * deviation / self.unit;
        self.absolute_cubes += square * deviation.abs() / self.unit;
        (self.squares, self.fourths) = (self.squares + square, self.fourths + square * square);
    }

    /// Whether enough values carry the variance for it to be known. A rare event or a singularity leaves
    /// it to a few, and values that are all the same say nothing of those not seen.
    /// Few values have few carriers even if they are tame, so one in `sparsest` is then enough.
    fn shows_its_spread(&self, sparsest: f64) -> bool {
        // This is 1 if the carriers are alike, as for an event. Where they trail off, larger ones may be unseen.
        let evenness = self.absolute_cubes.powi(2) / (self.squares * self.fourths);
        let fewest = FEWEST_CARRIERS
            .min(self.count / sparsest)
            .max((FEWEST_CARRIERS / evenness.powi(2)).min(self.count / (4.0 * sparsest)));
        self.squares * self.squares > self.fourths * fewest
    }

    /// The inverse of the number of values that carry the variance, less that of an exponential's.
    pub fn concentration(&self) -> f64 {
        (self.fourths / self.squares.powi(2) - 9.0 / self.count).max(0.0)
    }

    /// The skewness of the mean, beyond what chance would give.
    pub fn skewness(&self) -> f64 {
        ((self.cubes / self.squares.powf(1.5)).abs() - 6f64.sqrt() / self.count).max(0.0)
    }

    /// The estimate, with an infinite error unless these means and the `values` behind them show their
    /// spread. One mean far from the rest has met something that they all missed.
    pub fn checked_by(&self, values: &Self) -> Estimate {
        let is_known = values.count >= FEWEST_VALUES
            && self.shows_its_spread(16.0)
            && values.shows_its_spread(4.0);
        let Estimate { value, standard_error } = self.estimate();
        Estimate { value, standard_error: if is_known { standard_error } else { f64::INFINITY } }
    }

    /// Needs at least two values.
    pub fn estimate(&self) -> Estimate {
        let variance = self.squares / (self.count - 1.0);
        Estimate { value: self.mean, standard_error: self.unit * (variance / self.count).sqrt() }
    }
}

impl FromIterator<f64> for Average {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut average = Self::default();
        values.into_iter().for_each(|value| average.add(value));
        average
    }
}

/// Multiplies an estimate by a positive factor, unless the product is too large or too small for
/// an `f64`.
pub fn scaled(estimate: Estimate, factor: f64) -> Result<Estimate> {
    let value = estimate.value * factor;
    let standard_error = if estimate.standard_error == f64::INFINITY {
        f64::INFINITY
    } else {
        estimate.standard_error * factor
    };
    if value.is_finite()
        && (standard_error.is_finite() || estimate.standard_error == f64::INFINITY)
        && (value != 0.0 || estimate.value == 0.0)
    {
        return Ok(Estimate { value, standard_error });
    }
    Err(Error::invalid(
        "the integral",
        "outside the range of f64",
        "rescale the integrand, or work on the log scale with `log_normalising_constant`",
    ))
}
