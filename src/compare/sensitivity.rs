//! How much the posterior owes to the prior and to the likelihood, by power scaling (Kallioinen,
//! Paananen, Bürkner and Vehtari, 2024).
//!
//! Raising a factor of the density to a power α changes any expectation at the rate of its
//! covariance with the factor's logarithm, so the draws at α = 1 tell it.

use std::f64::consts::LN_2;
use std::fmt;

use super::APPROXIMATE;
use crate::chain::{Chain, Named};
use crate::control;
use crate::control::Task;
use crate::density::{LogDensity, Prior};
use crate::error::list;
use crate::model::Model;
use crate::stats::{self, Estimate};
use crate::{Error, Result};

/// A smaller response does not matter.
const NOTABLE: f64 = 0.1;
/// About so many draws show which parts of the prior depend on other parameters.
const PROBES: usize = 40;

/// What [`Chain::sensitivity`] returns. It prints as a table.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Sensitivity {
    /// Each quantity's response to the prior.
    pub prior: Named<Response>,
    /// Each quantity's response to the likelihood.
    pub likelihood: Named<Response>,
    is_approximate: bool,
}

/// What squaring a factor of the density would do to a quantity, to first order.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Response {
    /// The change of its mean, in standard deviations.
    pub mean: Estimate,
    /// The change of the logarithm of its standard deviation. For a normal factor that alone sets it, that is −0.35.
    pub sd: Estimate,
}

impl Response {
    /// Whether either change is over 0.1 by two standard errors.
    pub fn is_notable(&self) -> bool {
        [self.mean, self.sd].iter().any(|x| x.value.abs() - 2.0 * x.standard_error > NOTABLE)
    }
}

impl Chain {
    /// How each quantity responds to a stronger prior and to a stronger likelihood, with no refit.
    ///
    /// Only the top level of the prior counts. The parts that depend on other parameters are left as
    /// they are, and so are the priors of effects that another parameter scales. So the start of a
    /// walk counts, though its steps may not.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| m.observe("y", [4.0, 5.0], normal(m.param("mean", normal(0.0, 1.0)), 1.0)))?;
    /// let found = sample(&model).seed(1).run()?.sensitivity(&model)?;
    /// assert!(found.prior["mean"].mean.value < -1.0 && found.to_string().contains("conflict"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn sensitivity(&self, model: &Model) -> Result<Sensitivity> {
        control::long_call(|| {
            self.require_draws()?;
            self.require_fit_of(model)?;
            let columns = self.parameter_columns(model.parameters())?;
            let some =
                self.spaced(PROBES).map(|(chain, draw)| self.traces[chain].draw(draw, &columns));
            let mut priors = model.top_priors(&Vec::from_iter(some))?;
            let mut model = model.clone();
            let prior = self.responses(&columns, &mut |values| priors.log_density(values).ok())?;
            Ok(Sensitivity {
                is_approximate: self.view().approximation().is_some(),
                prior,
                likelihood: self
                    .responses(&columns, &mut |values| model.log_likelihood(values).ok())?,
            })
        })
    }

    fn responses(
        &self,
        columns: &[usize],
        factor: &mut dyn FnMut(&[f64]) -> Option<f64>,
    ) -> Result<Named<Response>> {
        let mut logarithms = Vec::new();
        let task = Task::begin("draws", Some(self.total_draws()));
        let refusal =
            || Error::invalid("the model", "not finite at a draw", "pass the one that was fitted");
        for trace in &self.traces {
            let mut own = Vec::with_capacity(trace.len());
            for draw in 0..trace.len() {
                control::check()?;
                task.add(1);
                let logarithm = factor(&trace.draw(draw, columns));
                own.push(logarithm.filter(|x| x.is_finite()).ok_or_else(refusal)?);
            }
            logarithms.push(own);
        }
        let middle = stats::mean(&Vec::from_iter(logarithms.iter().map(Vec::as_slice)));
        Ok(self.map_columns(|chains| {
            let (mean, sd) = (stats::mean(chains), stats::sd(chains));
            let covariance = |term: fn(f64) -> f64| {
                let product = |(x, logarithm): (&f64, &f64)| {
                    LN_2 * term((x - mean) / sd) * (logarithm - middle)
                };
                let products = Vec::<Vec<f64>>::from_iter(
                    chains
                        .iter()
                        .zip(&logarithms)
                        .map(|(x, own)| x.iter().zip(own).map(product).collect()),
                );
                let products = Vec::from_iter(products.iter().map(Vec::as_slice));
                Estimate {
                    value: stats::mean(&products),
                    standard_error: stats::mcse_mean(&products).unwrap_or(f64::NAN),
                }
            };
            Response { mean: covariance(|z| z), sd: covariance(|z| 0.5 * (z * z - 1.0)) }
        }))
    }
}

impl fmt::Display for Sensitivity {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.prior.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        write!(formatter, "{:width$} prior: mean     sd  likelihood: mean     sd", "")?;
        let (mut conflicts, mut weak) = (Vec::new(), Vec::new());
        for ((name, prior), data) in self.prior.iter().zip(self.likelihood.values()) {
            let [a, b, c, d] = [prior.mean, prior.sd, data.mean, data.sd].map(|x| x.value);
            write!(formatter, "\n{name:width$} {a:11.2} {b:6.2} {c:17.2} {d:6.2}")?;
            if prior.is_notable() {
                (if data.is_notable() { &mut conflicts } else { &mut weak }).push(name.to_owned());
            }
        }
        let notes = [
            (conflicts, "Both sway these, so the prior may conflict with the data"),
            (weak, "The prior sets these, and the data say little"),
        ];
        formatter.write_str(if self.is_approximate { APPROXIMATE } else { "" })?;
        let mut notes = notes.into_iter().filter(|(names, _)| !names.is_empty());
        notes.try_for_each(|(names, note)| write!(formatter, "\n{note}: {}.", list(names)))
    }
}
