//! The outcomes of the fitted rows, and what they say of the scale that default priors need.

use super::family::{Base, Family, Zeros};
use super::learner::Extent;
use super::link::Link;
use super::response::Conditions;
use crate::{Error, Result};

/// What the fitted rows say of their outcomes.
#[derive(Clone, Debug)]
pub(super) struct Observations {
    pub values: Vec<Option<f64>>,
    /// Whether each is censored on the left, and on the right.
    pub censoring: [Vec<bool>; 2],
    /// The end of each row's interval, if it is censored to one.
    pub uppers: Vec<Option<f64>>,
    pub weights: Option<Vec<f64>>,
    pub counts: Option<Vec<f64>>,
}

impl Observations {
    /// How many each row stands for.
    pub fn multiples(&self) -> Result<Vec<f64>> {
        let counts = self.counts.clone().unwrap_or_else(|| vec![1.0; self.values.len()]);
        if let Some(count) = counts.iter().find(|&&count| count < 0.0) {
            return Err(Error::invalid("a count", count, "give whole numbers from 0"));
        }
        if self.sizes().iter().all(|&size| size == 0.0) {
            return Err(Error::invalid("every count or weight", 0, "give some rows more"));
        }
        Ok(counts)
    }

    /// Each row's count times its weight.
    pub fn sizes(&self) -> Vec<f64> {
        let at =
            |multiples: &Option<Vec<f64>>, row: usize| multiples.as_ref().map_or(1.0, |x| x[row]);
        (0..self.values.len()).map(|row| at(&self.counts, row) * at(&self.weights, row)).collect()
    }

    /// Where the linear predictor lies, without its `offset`, and the spread of the outcome about its mean.
    pub fn extents(
        &self,
        family: Family,
        conditions: &Conditions,
        offset: &[f64],
        counts: &[f64],
    ) -> (Extent, f64) {
        if family.base.has_categories() {
            return (Extent { centre: 0.0, spread: 1.0 }, 1.0);
        }
        let mut y = Vec::from_iter(self.values.iter().map(|y| y.unwrap_or(f64::NAN)));
        let mut sizes = counts.to_vec();
        for row in 0..y.len() {
            if let Some(upper) = self.uppers[row] {
                y[row] = y[row].midpoint(upper);
            }
            if family.zeros != Zeros::Usual && y[row] == 0.0 {
                y[row] = f64::NAN;
            } else if family.base == Base::LogNormal {
                y[row] = y[row].ln();
            } else if let Some(trials) = &conditions.trials {
                y[row] /= trials[row];
                sizes[row] *= trials[row];
            }
        }
        let or =
            |value: f64, other: f64| if value.is_finite() && value > 0.0 { value } else { other };
        let less_offset =
            |link: Link| Vec::from_iter(y.iter().zip(offset).map(|(&y, x)| link.of(y) - x));
        let whole = Extent::of(&y, &sizes);
        let linked = Extent::of(&less_offset(family.link), counts);
        let mut noise = if family.link == Link::Identity { linked.spread } else { whole.spread };
        if family.link == Link::Identity && family.base != Base::LogNormal {
            // The middles of wide intervals may all be alike.
            let width = |(lower, upper): (&Option<f64>, &Option<f64>)| {
                lower.zip(*upper).map_or(0.0, |(a, b)| b - a)
            };
            let widths = Vec::from_iter(self.values.iter().zip(&self.uppers).map(width));
            noise = noise.hypot(Extent::of(&widths, counts).size() / 12.0_f64.sqrt());
        }
        if let Some(errors) = &conditions.standard_errors {
            noise = noise.max(Extent::of(errors, counts).size());
        }
        // Censored and truncated values understate the spread.
        let is_exact = Vec::from_iter(
            (0..y.len()).map(|k| f64::from(!self.censoring[0][k] && !self.censoring[1][k])),
        );
        let mut widening = Extent::of(&is_exact, counts).centre.max(0.05).recip();
        if conditions.bounds.is_some() {
            widening *= 2.0;
        }
        // On the log scale a spread of 1 is already wide.
        if family.link != Link::Identity || family.base == Base::LogNormal {
            widening = widening.sqrt();
        }
        noise = widening * or(noise, or(whole.centre.abs(), 1.0));

        // Half an event keeps the link of the mean finite.
        let least = 0.5 / sizes.iter().sum::<f64>().max(1.0);
        let mean = if whole.centre.is_finite() { whole.centre } else { 0.5 };
        let typical_offset = Extent::of(offset, counts).centre;
        let extent = match family.link {
            Link::Identity if family.base == Base::LogNormal => {
                Extent { spread: noise.max(widening), ..linked }
            }
            Link::Identity => Extent { spread: noise, ..linked },
            Link::Log => {
                let exposures = Vec::from_iter(offset.iter().map(|x| (x - typical_offset).exp()));
                let centre = or(mean, or(whole.spread, least)).ln()
                    - typical_offset
                    - Extent::of(&exposures, counts).centre.ln();
                Extent { centre, spread: widening * or(linked.spread, 1.0).max(1.0) }
            }
            Link::Sqrt | Link::Inverse => {
                let centre = family.link.of(or(mean, least));
                Extent { centre: centre - typical_offset, spread: centre }
            }
            link => Extent {
                centre: link.of(mean.clamp(least, 1.0 - least)) - typical_offset,
                spread: 1.0,
            },
        };
        (
            Extent {
                centre: if extent.centre.is_finite() { extent.centre } else { 0.0 },
                ..extent
            },
            noise,
        )
    }
}
