//! The checks behind both the warnings and the convergence gate.

use super::health::{Health, least_ess};
use super::limits::{LEAST_ESS, MOST_R_HAT, TELLING_EVENTS};
use super::round_trips::LEAST_ROUND_TRIPS;
use super::warning::{Finding, Severity};
use super::{Draws, Stop, Warning};
use crate::density::Kind;
use crate::math::order::sorted_by;
use crate::stats;

/// The chance that a healthy run gets a warning about R-hat, however many quantities it has.
const FALSE_ALARM: f64 = 1e-3;
/// A low E-BFMI is the sign of a funnel. A short run can miss its neck, and not diverge at it.
const LEAST_ESS_AT_LOW_E_BFMI: f64 = 2000.0;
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
    /// `growth` is a guess at the factor by which the draws must grow.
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
        if let Some(traces) = &self.without_labels() {
            return Draws { traces, ..*self }.warnings();
        }
        // Each quantity has two R-hats, the bulk and the folded.
        let significant = FALSE_ALARM / (2 * health.len()) as f64;
        let has_failed = matches!(self.stop(), Some(Stop::DrawLimit | Stop::GaveUp));
        let r_hat_matters = has_failed
            || health.iter().any(|column| column.chance < significant || column.ess < LEAST_ESS);
        let approximation = self.approximation();

        let mut warnings = Vec::new();
        if let Some(stop) = self.interruption() {
            warnings.push(Warning::Incomplete { stop });
        }
        if let Some(pareto_k) = approximation {
            warnings.push(Warning::Approximate { pareto_k });
        }
        for (warning, _) in self.findings(health) {
            // The gate asks for more than a run of a set length is warned of.
            let is_shown = match warning {
                // The draws were never a Markov chain, and their number was the user's choice.
                Warning::HighRHat { .. } | Warning::LowEss { .. } if approximation.is_some() => {
                    false
                }
                Warning::HighRHat { .. } => r_hat_matters,
                Warning::FewRoundTrips { count } => has_failed || count < LEAST_ROUND_TRIPS,
                Warning::Unvisited { entries, .. } => has_failed || entries < TELLING_EVENTS,
                _ => true,
            };
            if is_shown {
                warnings.push(warning);
            }
        }
        warnings
    }

    /// Whether a run may stop here, judged on up to this many threads. It does not depend on why
    /// the run last stopped.
    pub fn verdict(&self, threads: usize) -> Verdict {
        if let Some(traces) = &self.without_labels() {
            return Draws { traces, ..*self }.verdict(threads);
        }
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
                let mut growth = self.round_trip_shortfall(&health).max(self.visit_shortfall());
                for column in &health {
                    growth = growth.max(column.shortfall());
                }
                // Any chain is worth one effective draw.
                Verdict::NeedsMoreDraws { causes, growth: growth.min(LEAST_ESS) }
            }
        }
    }

    fn findings(&self, health: &[Health]) -> Vec<Finding> {
        let (finite, non_finite): (Vec<&Health>, Vec<&Health>) =
            health.iter().partition(|column| stats::all_finite(&self.column(column.index)));
        let mut findings = Vec::from_iter(self.non_finite_draws(&non_finite));
        findings.extend(self.mass_at_overflow().or_else(|| self.mass_at_bound()));
        findings.extend(self.strained_bases());

        if self.common_length() < FEWEST_DRAWS {
            findings.extend(self.sampler_faults(true));
            findings.push((self.lack_of_draws(), Severity::Failing));
            return findings;
        }
        findings.extend(self.burn_in());
        findings.extend(self.few_round_trips(health));
        let mut poor = finite;
        poor.retain(|column| column.ess < LEAST_ESS || column.r_hat() > MOST_R_HAT);
        let poor = sorted_by(poor, |column| -column.shortfall());
        findings.extend(self.causes_of_poor_mixing(&poor));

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
        // These already say why a place was not visited.
        let has_cause = findings.iter().any(|(warning, _)| {
            matches!(warning, Warning::SeparateModes { .. } | Warning::FewRoundTrips { count: 0 })
        });
        if let Some((warning, severity)) = self.unvisited()
            && (!has_cause || warning == Warning::ManyModes)
        {
            findings.push((warning, severity));
        }
        for (warning, mut severity) in self.sampler_faults(!poor.is_empty()) {
            if matches!(warning, Warning::LowEBfmi { .. })
                && least_ess(health) < LEAST_ESS_AT_LOW_E_BFMI
            {
                severity = Severity::Failing;
            }
            findings.push((warning, severity));
        }
        findings.extend(self.high_r_hat(&poor));
        findings.extend(self.low_ess(&poor));
        findings
    }

    fn lack_of_draws(&self) -> Warning {
        let draws = self.common_length();
        let were_made = self.provenance.is_some_and(|run| {
            self.traces.iter().any(|trace| trace.transitions >= run.thin as u64)
        });
        if draws == 0 && were_made { Warning::DrawsNotKept } else { Warning::TooFewDraws { draws } }
    }

    fn high_r_hat(&self, poor: &[&Health]) -> Option<Finding> {
        let names =
            self.names_of(poor.iter().copied().filter(|column| column.r_hat() > MOST_R_HAT));
        if names.is_empty() {
            return None;
        }
        let worst = poor.iter().map(|column| column.r_hat()).fold(0.0, f64::max);
        let worst = if worst.is_finite() { Some(worst) } else { None };
        Some((Warning::HighRHat { names, worst }, Severity::Failing))
    }

    fn low_ess(&self, poor: &[&Health]) -> Option<Finding> {
        let names = self.names_of(poor.iter().copied().filter(|column| column.ess < LEAST_ESS));
        if names.is_empty() {
            return None;
        }
        let least = poor.iter().map(|column| column.ess).fold(LEAST_ESS, f64::min);
        let least = if least > 0.0 { Some(least) } else { None };
        Some((Warning::LowEss { names, least }, Severity::Failing))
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

#[cfg(test)]
mod tests {
    use super::super::made_up::MadeUp;
    use super::*;
    use crate::density::{Constraint, Parameters};

    #[test]
    fn independent_draws_pass_in_silence() {
        let run = MadeUp::new(1000);
        assert_eq!((run.severity(), run.warnings()), (Severity::Note, vec![]));
    }

    #[test]
    fn the_growth_is_that_which_gives_enough_effective_draws() {
        let mut run = MadeUp::new(1000);
        run.correlate(0, 0.95);
        let ess = least_ess(&run.view().health(1));
        let Verdict::NeedsMoreDraws { causes, growth } = run.view().verdict(1) else { panic!() };
        assert!(matches!(causes.last(), Some(Warning::LowEss { .. })), "{causes:?}");
        assert!(growth >= LEAST_ESS / ess && growth > 1.0, "{growth} for {ess}");
    }

    #[test]
    fn a_low_e_bfmi_calls_for_more_effective_draws() {
        for (length, e_bfmi, severity) in
            [(300, 1.0, Severity::Note), (300, 0.1, Severity::Failing), (1000, 0.1, Severity::Note)]
        {
            let mut run = MadeUp::new(length);
            run.record_energy(e_bfmi);
            assert_eq!(run.severity(), severity, "{length} draws at {e_bfmi}");
        }
    }

    #[test]
    fn an_r_hat_that_chance_explains_fails_the_gate_but_raises_no_warning() {
        let mut run = MadeUp::of(Parameters::new().vector("x", 2, Constraint::Real), 1000);
        let mut health = run.view().health(1);
        health[1].mixing.r_hat = Some(1.011);
        health[1].chance = FALSE_ALARM;
        assert!(matches!(run.view().findings(&health)[..], [(_, Severity::Failing)]));
        assert_eq!(run.view().warnings_given(&health), []);
        run.provenance.stop = Stop::DrawLimit;
        assert!(matches!(run.view().warnings_given(&health)[..], [Warning::HighRHat { .. }]));
    }

    #[test]
    fn chains_that_are_too_short_or_not_finite_fail() {
        assert_eq!(MadeUp::new(5).warnings(), [Warning::TooFewDraws { draws: 5 }]);
        let mut run = MadeUp::new(1000);
        run.traces[1].columns[0][500] = f64::NAN;
        assert_eq!(run.severity(), Severity::Hopeless);
    }
}
