//! The mean and the variance of each row of an outcome, given the parameters.

use super::Model;
use super::distribution::Set;
use super::outcome::Outcome;
use crate::{Generator, Result};

/// The draws from which the moments of a row are estimated, where they have no closed form.
const SIMULATIONS: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Moments {
    pub mean: f64,
    pub variance: f64,
    /// The squared standard error of the mean, which is 0 unless that was simulated.
    pub variance_of_mean: f64,
}

impl Moments {
    fn exact([mean, variance]: [f64; 2]) -> Self {
        Self { mean, variance, variance_of_mean: 0.0 }
    }

    fn of_sample(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0);
        Self { mean, variance, variance_of_mean: variance / count }
    }
}

/// What gives the moments of an outcome's rows, before any censoring.
pub(crate) struct RowMoments<'o> {
    outcome: &'o Outcome<'o>,
}

impl Outcome<'_> {
    /// It is an error if its values are only labels.
    pub fn moments(&self) -> Result<RowMoments<'_>> {
        let arguments = self.distribution.family.arguments();
        // Only categories and grades are counts that have a vector of chances or of cutpoints.
        let vectors =
            arguments.iter().filter(|(name, domain)| domain.rank() > 0 && *name != "weights");
        if self.distribution.set == Set::Integer && vectors.count() > 0 {
            return Err(self.refusal(
                "holds categories or grades, which have no variance to explain: compare models by `loo`",
            ));
        }
        Ok(RowMoments { outcome: self })
    }
}

impl RowMoments<'_> {
    /// Those of each row, at these values of the parameters.
    pub fn of_rows(&self, model: &mut Model, values: &[f64], rng: &mut Generator) -> Vec<Moments> {
        let Some((distribution, plan)) = model.definition.distribution(self.outcome.site) else {
            return Vec::new();
        };
        let mut args = Vec::from_iter(plan.outputs(&mut model.workspace, values));
        if distribution.is_censored() {
            args[0] = &[f64::NEG_INFINITY];
            args[1] = &[f64::INFINITY];
        }
        let mut own = vec![0.0; args.len()];
        let mut sample = [0.0; SIMULATIONS];
        let mut rows = Vec::with_capacity(self.outcome.rows.len());
        for row in &self.outcome.rows {
            for (own, arg) in own.iter_mut().zip(&args) {
                // A single number stands for all rows.
                *own = arg[row.draw.min(arg.len() - 1)];
            }
            rows.push(distribution.family.moments(&own).map(Moments::exact).unwrap_or_else(|| {
                distribution.draw_at(&args, &[row.draw; SIMULATIONS], &mut sample, rng);
                Moments::of_sample(&sample)
            }));
        }
        rows
    }
}
