//! The checks behind both the warnings and the convergence gate.

use super::health::{Health, least_ess};
use super::warning::{Finding, LEAST_ESS, MOST_R_HAT, Severity};

use super::round_trips::LEAST_ROUND_TRIPS;
use super::{Draws, Stop, Warning};
use crate::density::{Kind, Measure};
use crate::math::order::sorted_by;
use crate::stats;

/// The chance that a healthy run gets a warning about R-hat, however many quantities it has.
const FALSE_ALARM: f64 = 1e-3;
/// A run of a set length is warned of a place only if it has fewer entries than this.
const FEWEST_ENTRIES: u64 = 10;
/// Half chains need three draws for an effective sample size.
const FEWEST_DRAWS: usize = 6;

/// What the convergence gate makes of the draws so far.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// With the column whose ESS, bulk or tail, is the least.
    Converged {
        slowest: usize,
        ess: f64,
    },
    /// `growth` is a guess, above 1, at the factor by which the draws must grow.
    NeedsMoreDraws {
        causes: Vec<Warning>,
        growth: f64,
    },
    Hopeless {
        causes: Vec<Warning>,
    },
}

impl Draws<'_> {
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings_given(&self.health(1))
    }

    pub fn warnings_given(&self, health: &[Health]) -> Vec<Warning> {
        // Each quantity has two R-hats, the bulk and the folded.
        let significant = FALSE_ALARM / (2 * health.len()) as f64;
        let has_failed = matches!(self.stop(), Some(Stop::DrawLimit | Stop::GaveUp));
        let strict = has_failed
            || health.iter().any(|column| column.chance < significant || column.ess < LEAST_ESS);
        let incomplete = self.interruption();
        let approximate = self.approximation().map(|pareto_k| Warning::Approximate { pareto_k });
        let found = self.findings(health).into_iter().map(|(warning, _)| warning);
        (incomplete.map(|stop| Warning::Incomplete { stop }).into_iter())
            .chain(approximate)
            .chain(found.filter(|warning| match warning {
                // The draws were never a Markov chain, and their number was the user's choice.
                Warning::HighRHat { .. } | Warning::LowEss { .. }
                    if self.approximation().is_some() =>
                {
                    false
                }
                Warning::HighRHat { .. } => strict,
                Warning::FewRoundTrips { count } => {
                    has_failed || (*count as f64) < LEAST_ROUND_TRIPS
                }
                Warning::Unvisited { entries, .. } => has_failed || *entries < FEWEST_ENTRIES,
                _ => true,
            }))
            .collect()
    }

    /// Whether a run may stop here, judged on up to this many threads. It does not depend on why
    /// the run last stopped.
    pub fn verdict(&self, threads: usize) -> Verdict {
        let health = self.health(threads);
        let (causes, severities): (Vec<_>, Vec<_>) = self.findings(&health).into_iter().unzip();
        match severities.into_iter().max() {
            None | Some(Severity::Note) => {
                let least = health.iter().min_by(|a, b| a.ess.total_cmp(&b.ess));
                let (slowest, ess) = least.map_or((0, f64::INFINITY), |h| (h.index, h.ess));
                Verdict::Converged { slowest, ess }
            }
            Some(Severity::Hopeless) => Verdict::Hopeless { causes },
            Some(Severity::Failing) => {
                let shortfall = health
                    .iter()
                    .map(Health::shortfall)
                    .fold(self.round_trip_shortfall(&health).max(self.visit_shortfall()), f64::max);
                Verdict::NeedsMoreDraws { causes, growth: shortfall.clamp(1.01, LEAST_ESS) }
            }
        }
    }

    fn findings(&self, health: &[Health]) -> Vec<Finding> {
        let (finite, non_finite): (Vec<&Health>, Vec<&Health>) =
            health.iter().partition(|column| stats::all_finite(&self.column(column.index)));
        let mut findings = Vec::from_iter(self.non_finite_draws(&non_finite));
        let out_of_range = self.mass_at_overflow().or_else(|| self.mass_at_bound());
        let is_explained = out_of_range.is_some();
        findings.extend(out_of_range);
        findings.extend(self.strained_bases());

        let draws = self.common_length();
        if draws < FEWEST_DRAWS {
            findings.extend(self.sampler_faults(true));
            let thin = self.provenance.map_or(u64::MAX, |run| run.thin as u64);
            let were_made = self.traces.iter().any(|trace| trace.transitions >= thin);
            let warning = match draws {
                0 if were_made => Warning::DrawsNotKept,
                _ => Warning::TooFewDraws { draws },
            };
            findings.push((warning, Severity::Failing));
            return findings;
        }
        findings.extend(self.burn_in().into_iter().chain(self.few_round_trips(health)));
        let mut poor = finite;
        poor.retain(|column| column.ess < LEAST_ESS || column.r_hat() > MOST_R_HAT);
        let poor = sorted_by(poor, |column| -column.shortfall());
        if !is_explained {
            findings.extend(self.causes_of_poor_mixing(&poor));
        }
        let suggests_impropriety = findings.iter().any(|(warning, _)| {
            matches!(
                warning,
                Warning::Drifting { .. }
                    | Warning::Unidentified { .. }
                    | Warning::MassAtBound { .. }
            )
        });
        if suggests_impropriety && !self.facts().has_proper_priors {
            findings.push((Warning::MayBeImproper, Severity::Note));
        }
        // Chains in separate modes, or that tempering does not move, have their cause already.
        let has_cause = findings.iter().any(|x| {
            matches!(x.0, Warning::SeparateModes { .. } | Warning::FewRoundTrips { count: 0 })
        });
        findings.extend(self.unvisited().filter(|x| !has_cause || x.0 == Warning::ManyModes));
        findings.extend(self.sampler_faults(!poor.is_empty()));
        // A path of one step size cannot enter a funnel's neck, and takes long to diverge at it.
        if self.measured(Measure::Depth).is_none() && least_ess(health) < 5.0 * LEAST_ESS {
            let slow = findings.iter_mut().filter(|x| matches!(x.0, Warning::LowEBfmi { .. }));
            slow.for_each(|(_, severity)| *severity = Severity::Failing);
        }

        let names =
            self.names_of(poor.iter().copied().filter(|column| column.r_hat() > MOST_R_HAT));
        if !names.is_empty() {
            let worst = poor.iter().map(|column| column.r_hat()).fold(0.0, f64::max);
            let worst = worst.is_finite().then_some(worst);
            findings.push((Warning::HighRHat { names, worst }, Severity::Failing));
        }
        let names = self.names_of(poor.iter().copied().filter(|column| column.ess < LEAST_ESS));
        if !names.is_empty() {
            let least = poor.iter().map(|column| column.ess).fold(LEAST_ESS, f64::min);
            let least = (least > 0.0).then_some(least);
            findings.push((Warning::LowEss { names, least }, Severity::Failing));
        }
        findings
    }

    fn non_finite_draws(&self, columns: &[&Health]) -> Option<Finding> {
        // A derived quantity can be undefined at a draw that is perfectly good.
        let severity = columns.iter().map(|column| match self.quantities.kind(column.index) {
            Kind::Derived => Severity::Note,
            _ => Severity::Hopeless,
        });
        let names = self.names_of(columns.iter().copied());
        Some((Warning::NonFiniteDraws { names }, severity.max()?))
    }
}
