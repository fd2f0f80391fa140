//! The evidence: the integral of the target, which for a model is the probability of its data.

use super::bridge_proposal::{BridgeProposal, Placed};
use crate::chain::Chain;
use crate::control;
use crate::density::{LogDensity, Measure, prior_defect};
use crate::diagnostics::MOST_DIVERGENT;
use crate::diagnostics::{Severity, Warning};
use crate::geometry::Gaussian;
use crate::math::matrix::Matrix;
use crate::math::stream::{BRIDGE_PROPOSALS, generator};
use crate::sampler::{Point, Target};
use crate::stats::{self, bridge};
use crate::{Error, Estimate, Result};

/// With fewer round trips than this, the rungs have not been shown to agree on anything.
const FEWEST_ROUND_TRIPS: u64 = 10;
/// A standard error needs this many draws of a chain.
const FEWEST_DRAWS: usize = 20;
/// A greater standard error of a log evidence means that a few weights rule, and understates it.
const MOST_ERROR: f64 = 1.0;
/// The standard errors allow for chains that mix no worse than this.
const MOST_R_HAT: f64 = 1.05;
const LEAST_ESS: f64 = 100.0;
/// The share of draws that may have rounded to a bound.
const MOST_ROUNDED: f64 = 0.002;

fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Error::NoEvidence { reason: reason.into() })
}

fn slices(chains: &[Vec<f64>]) -> Vec<&[f64]> {
    chains.iter().map(Vec::as_slice).collect()
}

fn refuse_unconverged<T>(doubt: &Warning) -> Result<T> {
    refuse(format!("the chains have not converged. {doubt}"))
}

/// Whether a warning shows that the chains, or their halves, are not of one distribution.
fn shows_disagreement(warning: &Warning) -> bool {
    match warning {
        Warning::HighRHat { worst, .. } => worst.is_none_or(|worst| worst > MOST_R_HAT),
        Warning::Stuck { .. }
        | Warning::SeparateModes { .. }
        | Warning::Drifting { .. }
        | Warning::Unvisited { .. }
        | Warning::ManyModes => true,
        _ => false,
    }
}

impl Chain {
    /// The log evidence of a [tempered](crate::sampler::Tempering) run, by stepping stones.
    ///
    /// For a `Model` that is the log marginal likelihood, and for any other target the logarithm
    /// of its integral, constants and all. The difference between two is a log Bayes factor.
    ///
    /// It is an [`Error::NoEvidence`] if the run was not tempered, if the model's prior is not
    /// normalised, if the run made under 10 round trips or a chain next to none, if the chains
    /// disagree, if the hotter rungs often diverge, or if the standard error is above 1.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let coin = Model::build(|m| {
    ///     let p = m.param("p", beta(1.0, 1.0));
    ///     m.observe("heads", &[7.0], binomial(9.0, p));
    /// })?;
    /// let chain = Tempering::new(Nuts::new()).on(&coin).seed(1).run()?;
    /// // Under a uniform prior, each of the ten counts is equally likely.
    /// assert!((chain.log_evidence()?.value - 0.1f64.ln()).abs() < 0.1);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn log_evidence(&self) -> Result<Estimate> {
        let (Some(trips), Some(scans)) = (self.round_trips(), self.view().measured(Measure::Scans))
        else {
            return refuse("the run was not tempered; use `Tempering`, or `bridge_log_evidence`");
        };
        let Some(running) = self.view().measured(Measure::LogEvidence) else {
            return refuse(
                "the model's prior is improper or not normalised; give each parameter a proper \
                 one, with `truncated` for `restricted`, `sorted` for `ordered` and no \
                 `add_log_prior`",
            );
        };
        if running.iter().any(|chain| chain.last() == Some(&f64::INFINITY)) {
            return refuse(
                "a chain stayed where the reference is zero; give one that covers the target",
            );
        }
        if trips < FEWEST_ROUND_TRIPS {
            return refuse(format!(
                "the run made only {trips} round trips, of the {FEWEST_ROUND_TRIPS} that it \
                 needs; take more draws, or give a reference that is closer to the target"
            ));
        }
        if let Some(share) = self.hot_divergent_share().filter(|&share| share > MOST_DIVERGENT) {
            return refuse(format!(
                "{:.1}% of the transitions on the hotter rungs diverged, as they do in a funnel \
                 of the prior; non-centre it, or temper `Slice`",
                100.0 * share
            ));
        }
        let terms: Vec<_> =
            running.iter().zip(scans).map(|(r, scans)| increments(r, scans)).collect();
        let terms = slices(&terms);
        if terms.iter().any(|chain| chain.len() < FEWEST_DRAWS) {
            return refuse(format!(
                "a chain has under {FEWEST_DRAWS} draws since its first round trip; take more \
                 draws, or give a reference that is closer to the target"
            ));
        }
        if let Some(doubt) = self.warnings().into_iter().find(shows_disagreement) {
            return refuse_unconverged(&doubt);
        }
        // Terms that do not vary have no error.
        let standard_error = stats::mcse_mean(&terms).unwrap_or(0.0);
        if standard_error > MOST_ERROR {
            return refuse(format!(
                "its standard error of {standard_error:.1} is too large to be trusted; give the \
                 run a longer warm-up, more rungs or more draws"
            ));
        }
        Ok(Estimate { value: stats::mean(&terms), standard_error })
    }

    /// The share of the transitions on the rungs between the reference and the target that diverged.
    fn hot_divergent_share(&self) -> Option<f64> {
        let rungs = self.traces.first()?.tuning.get("powers")?.len().saturating_sub(2).max(1);
        let by_scan = self.statistic("hot_divergences").ok()?.concat();
        Some(by_scan.iter().sum::<f64>() / (by_scan.len() * rungs) as f64)
    }

    /// The log evidence of `target` by bridge sampling, from converged draws of any sampler.
    ///
    /// The first half of each chain fits a normal distribution on the unconstrained scale. In up to 30 dimensions
    /// that seeds the mixture of [`AdaptiveMixture`](crate::sampler::AdaptiveMixture). The second half is bridged
    /// to as many draws from the fit as the chains hold. Modes that no chain found are left out.
    ///
    /// It is an [`Error::NoEvidence`] for integer parameters, for a `Model` whose prior is not
    /// normalised, for chains that have not converged, and for a target too unlike the fit.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let gamma = density(Parameters::new().positive("x"), |x| 3.0 * x[0].ln() - x[0]);
    /// let evidence = sample(&gamma).seed(1).run()?.bridge_log_evidence(&gamma)?;
    /// assert!((evidence.value - 6f64.ln()).abs() < 0.02);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn bridge_log_evidence(&self, target: &(impl LogDensity + Clone)) -> Result<Estimate> {
        control::long_call(|| self.bridge(&mut target.clone()))
    }

    fn bridge(&self, density: &mut dyn LogDensity) -> Result<Estimate> {
        density.parameters().validate()?;
        if let Some(defect) = prior_defect(density) {
            return refuse(defect);
        }
        if let Some(integer) = density.parameters().first_integer() {
            let name = &integer.name;
            return refuse(format!("`{name}` is an integer; sum it out, or use `Tempering`"));
        }
        let columns = self.parameter_columns(density.parameters())?;
        if let Some(doubt) = self.doubt() {
            return refuse_unconverged(&doubt);
        }
        let mut point = Point::unplaced(density);
        let target = &mut Target::new(density, &mut point);
        let chains = self.placed(&columns, target)?;

        // A proposal that had seen the draws it is compared with would bias the estimate.
        let early = chains.iter().flat_map(|chain| &chain[..chain.len() / 2]);
        let entries = early.flat_map(|(position, _)| position).copied().collect();
        let columns = target.parameters().dimension();
        let Some(normal) = Gaussian::of_draws(Matrix { columns, entries }) else {
            return refuse("a parameter does not vary in the first half of the draws; take more");
        };
        let rng = &mut generator(self.seed().unwrap_or(0), BRIDGE_PROPOSALS);
        let proposal = BridgeProposal::new(normal, target, rng)?;
        let at_target = Vec::from_iter(
            chains.iter().map(|chain| proposal.log_ratios(&chain[chain.len() / 2..])),
        );
        let at_proposal = proposal.draw_log_ratios(self.total_draws(), target, rng)?;
        match bridge::log_integral(&slices(&at_target), &at_proposal) {
            Some(estimate) => Ok(estimate),
            None => refuse(
                "the target hardly overlaps the distribution fitted to it; take more \
                 draws, or use `Tempering`",
            ),
        }
    }

    /// The first sign that the draws do not stand for the whole target.
    fn doubt(&self) -> Option<Warning> {
        let mut faults = self.view().sampler_faults(false).into_iter();
        let fault = faults.find(|(_, severity)| *severity > Severity::Note);
        let is_grave = |warning: &Warning| match warning {
            Warning::LowEss { least, .. } => least.is_none_or(|least| least < LEAST_ESS),
            Warning::TooFewDraws { .. } | Warning::DrawsNotKept | Warning::MassAtBound { .. } => {
                true
            }
            _ => shows_disagreement(warning),
        };
        fault.map(|(warning, _)| warning).or_else(|| self.warnings().into_iter().find(is_grave))
    }

    /// The draws, chain by chain, once it is clear that they are the target's.
    fn placed(&self, columns: &[usize], target: &mut Target) -> Result<Vec<Vec<Placed>>> {
        let (mut chains, mut rounded) = (Vec::new(), 0.0);
        for trace in &self.traces {
            let mut chain = Vec::with_capacity(trace.len());
            for draw in 0..trace.len() {
                let values = trace.draw(draw, columns);
                target.place(&values)?;
                rounded += f64::from(target.parameters().has_rounded(&values));
                let point = target.point();
                chain.push((point.position().to_vec(), point.log_density()));
            }
            chains.push(chain);
        }
        if rounded > MOST_ROUNDED * self.total_draws() as f64 {
            return refuse("many draws have rounded to a bound; use `Tempering`");
        }
        if !self.may_be_of(target.density)? {
            return refuse("the draws are of another target; pass the one that was sampled");
        }
        Ok(chains)
    }
}

/// What each stretch between two draws adds to scans × the `running` estimate, per scan.
///
/// Their mean is the estimate from the scans that they span, less its bias of order 1/scans. To
/// first order each is a sum over the rungs of one scan's weights, so the standard error of that
/// mean allows for every correlation, in time and between rungs.
fn increments(running: &[f64], scans: &[f64]) -> Vec<f64> {
    // Until the chain's first round trip, each scan replaces the sums of the one before.
    let pairs = running.windows(2).zip(scans.windows(2)).skip_while(|(_, n)| n[0] <= 1.0);
    let terms = pairs.map(|(z, n)| z[1] + n[0] * (z[1] - z[0]) / (n[1] - n[0]));
    // There is no estimate until the reference has made a draw that the target allows.
    terms.skip_while(|term| !term.is_finite()).collect()
}
