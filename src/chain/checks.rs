//! The checks behind both the warnings and the convergence gate.

use rayon::prelude::*;

use super::round_trips::LEAST_ROUND_TRIPS;
use super::{Chain, Kind, Stop, Warning};
use crate::stats::{self, Halves, Mixing, NormalScores, Ranked};

pub(super) const MOST_R_HAT: f64 = 1.01;
pub(super) const LEAST_ESS: f64 = 400.0;
pub(super) const LEAST_E_BFMI: f64 = 0.3;
/// The ESS that a run with a low E-BFMI aims at, and the draws of each chain that may stand in.
const SLOW_TAILS: (f64, f64) = (2000.0, 60_000.0);
/// The chance that a healthy run gets a warning about R-hat, however many quantities it has.
const FALSE_ALARM: f64 = 1e-3;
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

/// What a finding means for the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Severity {
    /// The run can pass.
    Note,
    /// The run fails for now.
    Failing,
    /// The run fails, and more draws would not help.
    Hopeless,
}

pub(super) type Finding = (Warning, Severity);

/// The diagnostics of one column.
pub(super) struct Health {
    pub index: usize,
    pub mixing: Mixing,
    /// The least of bulk and tail ESS. An undefined one counts as 0 for a continuous parameter,
    /// and is passed over for anything else, which may well be constant.
    pub ess: f64,
    /// Where R-hat is too high, the chance of that in a run that is fine.
    chance: f64,
}

impl Health {
    pub fn new(chain: &Chain, index: usize, ranked: &Ranked) -> Self {
        let chains = chain.column(index);
        let mixing = ranked.mixing(&chains);
        let ess = match chain.columns[index].kind {
            Kind::Continuous => {
                let tail = mixing.ess_tail.or_else(|| ranked.ess_tail_with_ties(&chains));
                mixing.ess_bulk.zip(tail).map_or(0.0, |(bulk, tail)| bulk.min(tail))
            }
            _ => mixing.ess_bulk.into_iter().chain(mixing.ess_tail).fold(f64::INFINITY, f64::min),
        };
        let chance = |series: &Halves| {
            series.chance_of_r_hat(series.ess_within().unwrap_or(0.0).max(LEAST_ESS))
        };
        let high = ranked.series().filter(|series| series.r_hat() > MOST_R_HAT);
        Self { index, mixing, ess, chance: high.map(chance).fold(1.0, f64::min) }
    }

    pub fn r_hat(&self) -> f64 {
        self.mixing.r_hat.unwrap_or(1.0)
    }

    /// The factor of draws that would pass both limits, as R-hat² − 1 falls like 1/n.
    pub fn shortfall(&self) -> f64 {
        (LEAST_ESS / self.ess).max((self.r_hat().powi(2) - 1.0) / (MOST_R_HAT.powi(2) - 1.0))
    }
}

impl Chain {
    /// Reasons to doubt the run, causes before symptoms; none if it looks healthy.
    ///
    /// Among many quantities some R-hat passes 1.01 by chance alone, so that is reported only if
    /// chance cannot explain it or the run also failed otherwise.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// use ergodic::chain::Warning;
    ///
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![0.5]; 100]; 4])?;
    /// assert!(matches!(chain.warnings()[0], Warning::Stuck { .. }));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn warnings(&self) -> Vec<Warning> {
        self.warnings_given(&self.health(1))
    }

    pub(super) fn warnings_given(&self, health: &[Health]) -> Vec<Warning> {
        // Each quantity has two R-hats, the bulk and the folded.
        let significant = FALSE_ALARM / (2 * health.len()) as f64;
        let has_failed = matches!(self.stop(), Some(Stop::DrawLimit | Stop::GaveUp));
        let strict = has_failed
            || health.iter().any(|column| column.chance < significant || column.ess < LEAST_ESS);
        let incomplete = self.stop().filter(|_| !self.is_complete());
        let found = self.findings(health).into_iter().map(|(warning, _)| warning);
        (incomplete.map(|stop| Warning::Incomplete { stop }).into_iter())
            .chain(found.filter(|warning| match warning {
                Warning::HighRHat { .. } => strict,
                Warning::FewRoundTrips { count } => {
                    has_failed || (*count as f64) < LEAST_ROUND_TRIPS
                }
                _ => true,
            }))
            .collect()
    }

    /// Whether a run may stop here. It does not depend on why the run last stopped.
    pub(crate) fn verdict(&self) -> Verdict {
        self.verdict_on(1)
    }

    /// The same verdict, from up to this many threads.
    pub(crate) fn verdict_on(&self, threads: usize) -> Verdict {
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
                let shortfall = health.iter().map(Health::shortfall).fold(
                    self.round_trip_shortfall(&health).max(self.tail_shortfall(&health)),
                    f64::max,
                );
                Verdict::NeedsMoreDraws { causes, growth: shortfall.clamp(1.01, LEAST_ESS) }
            }
        }
    }

    /// With a low E-BFMI, the factor of draws that reaches the stricter aim; else 0.
    ///
    /// Such a run visits its tails seldom and for long. One that has not been there yet looks
    /// better mixed than it is, and at the usual limit it is just those that would stop first.
    fn tail_shortfall(&self, health: &[Health]) -> f64 {
        let (wanted, patience) = SLOW_TAILS;
        let ess = health.iter().map(|column| column.ess).fold(f64::INFINITY, f64::min);
        self.low_e_bfmi()
            .map_or(0.0, |_| (wanted / ess).min(patience / self.common_length() as f64))
    }

    /// The length of the shortest chain that has any draws.
    pub(super) fn common_length(&self) -> usize {
        stats::common_length(&self.column(0))
    }

    /// With one thread, it stays on the calling one.
    fn health(&self, threads: usize) -> Vec<Health> {
        let of = |indices: &[usize]| -> Vec<Health> {
            let mut scores = NormalScores::default();
            let each = |&index: &usize| {
                Health::new(self, index, &Ranked::new(&self.column(index), &mut scores))
            };
            indices.iter().map(each).collect()
        };
        let indices = Vec::from_iter(0..self.columns.len());
        match indices.len().div_ceil(threads) {
            share if share == indices.len() => of(&indices),
            share => indices.par_chunks(share).flat_map_iter(of).collect(),
        }
    }

    fn findings(&self, health: &[Health]) -> Vec<Finding> {
        let (finite, non_finite): (Vec<&Health>, Vec<&Health>) =
            health.iter().partition(|column| stats::all_finite(&self.column(column.index)));
        let mut findings = Vec::from_iter(self.non_finite_draws(&non_finite));
        let out_of_range = self.mass_at_overflow().or_else(|| self.mass_at_bound());
        let is_explained = out_of_range.is_some();
        findings.extend(out_of_range);

        let draws = self.common_length();
        if draws < FEWEST_DRAWS {
            findings.extend(self.sampler_faults(true));
            let thin = self.provenance.as_ref().map_or(u64::MAX, |run| run.thin as u64);
            let were_made = self.traces.iter().any(|trace| trace.transitions >= thin);
            let warning = match draws {
                0 if were_made => Warning::DrawsNotKept,
                _ => Warning::TooFewDraws { draws },
            };
            findings.push((warning, Severity::Failing));
            return findings;
        }
        findings.extend(self.few_round_trips(health));
        let mut poor = finite;
        poor.retain(|column| column.ess < LEAST_ESS || column.r_hat() > MOST_R_HAT);
        poor.sort_by(|a, b| b.shortfall().total_cmp(&a.shortfall()));
        if !is_explained {
            findings.extend(self.causes_of_poor_mixing(&poor));
        }
        findings.extend(self.sampler_faults(!poor.is_empty()));
        for (warning, severity) in &mut findings {
            if matches!(warning, Warning::LowEBfmi { .. }) && self.tail_shortfall(health) > 1.0 {
                *severity = Severity::Failing;
            }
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
        let severity = columns.iter().map(|column| match self.columns[column.index].kind {
            Kind::Derived => Severity::Note,
            _ => Severity::Hopeless,
        });
        let names = self.names_of(columns.iter().copied());
        Some((Warning::NonFiniteDraws { names }, severity.max()?))
    }

    pub(super) fn names_of<'a>(&self, columns: impl Iterator<Item = &'a Health>) -> Vec<String> {
        columns.map(|column| self.columns[column.index].name.clone()).collect()
    }
}
