//! Point estimates, intervals and expectations.

use num_traits::AsPrimitive;

use super::{Chain, Named, is_discrete};
use crate::density::Constraint;
use crate::error::require_fraction;
use crate::math::vector::dot;
use crate::stats::{self, DensityEstimate, Estimate, Interval, NormalScores, Ranked};
use crate::{Error, Result};

impl Chain {
    /// The expected a posteriori estimate: the mean of each quantity, or of an angle its mean direction.
    pub fn eap(&self) -> Named<f64> {
        Named::new(
            (0..self.quantities.len())
                .map(|k| (self.quantities.names[k].clone(), self.centre_of(k))),
        )
    }

    /// The standard deviation of each quantity, with divisor n − 1. That of an angle is √(−2 ln R),
    /// for the length R of the mean of its directions.
    pub fn sd(&self) -> Named<f64> {
        Named::new(
            (0..self.quantities.len())
                .map(|k| (self.quantities.names[k].clone(), self.spread_of(k))),
        )
    }

    pub(super) fn centre_of(&self, index: usize) -> f64 {
        (if self.is_angle(index) { stats::circular_mean } else { stats::mean })(&self.column(index))
    }

    pub(super) fn spread_of(&self, index: usize) -> f64 {
        (if self.is_angle(index) { stats::circular_sd } else { stats::sd })(&self.column(index))
    }

    pub(super) fn is_angle(&self, index: usize) -> bool {
        self.quantities.variable(index).constraint == Constraint::Circular
    }

    /// The median of each quantity.
    pub fn median(&self) -> Named<f64> {
        self.map_columns(|chains| stats::quantile(&stats::sorted(chains), 0.5))
    }

    /// A quantile of each quantity, interpolated at index `probability` × (n − 1) of the sorted
    /// draws, as R and NumPy do.
    pub fn quantile(&self, probability: f64) -> Result<Named<f64>> {
        require_probability(probability)?;
        self.map_sorted(|sorted| stats::quantile(sorted, probability))
    }

    /// The credible interval that holds the share `level` of the draws and leaves equally many
    /// on either side.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["x"], vec![(0..=100).map(|x| vec![x]).collect()])?;
    /// let interval = chain.equal_tailed_interval(0.5)?["x"];
    /// assert_eq!((interval.lower, interval.upper), (25.0, 75.0));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn equal_tailed_interval(&self, level: f64) -> Result<Named<Interval>> {
        require_fraction("level", level)?;
        self.map_sorted(|sorted| stats::equal_tailed_interval(sorted, level))
    }

    /// The shortest interval that holds the share `level` of the draws. It is one piece even
    /// where the density has several peaks.
    pub fn highest_density_interval(&self, level: f64) -> Result<Named<Interval>> {
        require_fraction("level", level)?;
        self.map_sorted(|sorted| stats::highest_density_interval(sorted, level))
    }

    /// The peak of each quantity's own density, estimated from the draws alone; for a discrete
    /// quantity, its most frequent value. The peak of the joint density is another point:
    /// [`map_estimate`](Self::map_estimate).
    pub fn marginal_mode(&self) -> Named<f64> {
        let mut scores = NormalScores::default();
        self.map_columns(|chains| {
            let Ranked { sorted, bulk, .. } = Ranked::new(chains, &mut scores);
            let ties = sorted.chunk_by(|a, b| a == b).rev().max_by_key(|ties| ties.len());
            match ties {
                Some(ties) if ties.len() == sorted.len() || is_discrete(chains) => ties[0],
                _ => DensityEstimate::new(&sorted, bulk.and_then(|bulk| bulk.ess_within()))
                    .map_or(f64::NAN, |density| density.mode()),
            }
        })
    }

    /// The covariance of two quantities, with divisor n − 1.
    pub fn covariance(&self, first: &str, second: &str) -> Result<f64> {
        let spread = stats::sd(&self.draws(first)?) * stats::sd(&self.draws(second)?);
        Ok(if spread == 0.0 { 0.0 } else { spread * self.correlation(first, second)? })
    }

    /// The correlation of two quantities; NaN if either does not vary.
    pub fn correlation(&self, first: &str, second: &str) -> Result<f64> {
        let first = stats::standardised(&self.draws(first)?);
        let second = stats::standardised(&self.draws(second)?);
        let freedom = first.len().saturating_sub(1) as f64;
        Ok((dot(&first, &second) / freedom).clamp(-1.0, 1.0))
    }

    /// The mean of a function of the draws, with a standard error that allows for
    /// autocorrelation. The function gets the quantities in the order of [`names`](Self::names);
    /// after [`by_name`](Self::by_name) it reads them by name.
    ///
    /// The standard error is NaN where the draws cannot tell it: when the function has the same
    /// value in all of them, or a chain has fewer than six.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["x"], vec![(0..100).map(|x| vec![x % 5]).collect()])?;
    /// assert_eq!(chain.expectation(|x| x[0] * x[0])?.value, 6.0);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn expectation<T: AsPrimitive<f64>>(
        &self,
        mut function: impl FnMut(&[f64]) -> T,
    ) -> Result<Estimate> {
        self.estimate_mean(self.map_draws(|draw| function(draw).as_()))
    }

    /// The mean of a value for each draw of each chain.
    pub(super) fn estimate_mean(&self, values: Vec<Vec<f64>>) -> Result<Estimate> {
        self.require_draws()?;
        for (trace, values) in self.traces.iter().zip(&values) {
            if let Some(draw) = values.iter().position(|value| !value.is_finite()) {
                let name = format!("the function at draw {draw} of chain {}", trace.number);
                return Err(Error::invalid(name, values[draw], "it must be finite at every draw"));
            }
        }
        let chains: Vec<&[f64]> = values.iter().map(Vec::as_slice).collect();
        let standard_error = stats::mcse_mean(&chains).unwrap_or(f64::NAN);
        Ok(Estimate { value: stats::mean(&chains), standard_error })
    }

    /// The posterior probability of an event: the [`expectation`](Self::expectation) of its
    /// indicator.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["x"], vec![(0..100).map(|x| vec![x % 4]).collect()])?;
    /// assert_eq!(chain.probability(|x| x[0] > 2.0)?.value, 0.25);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn probability(&self, mut event: impl FnMut(&[f64]) -> bool) -> Result<Estimate> {
        self.expectation(|draw| f64::from(event(draw)))
    }

    fn map_sorted<T>(&self, function: impl Fn(&[f64]) -> T) -> Result<Named<T>> {
        self.require_draws()?;
        Ok(self.map_columns(|chains| function(&stats::sorted(chains))))
    }

    pub(crate) fn require_draws(&self) -> Result<()> {
        match self.total_draws() {
            0 => Err(Error::invalid("the number of draws", 0, "an estimate needs at least one")),
            _ => Ok(()),
        }
    }
}

pub(super) fn require_probability(probability: f64) -> Result<()> {
    if (0.0..=1.0).contains(&probability) {
        return Ok(());
    }
    Err(Error::invalid("probability", probability, "give a number from 0 to 1"))
}
