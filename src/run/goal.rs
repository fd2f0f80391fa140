//! When a run stops. Time limits aside, that is a function of the draws alone.

use std::time::Duration;

use super::capacity::MOST_VALUES;
use super::round::Effort;
use crate::chain::{Chain, Stop, Warning};
use crate::density::Kind;
use crate::diagnostics::{FAIR_TRIAL, PATIENCE, Verdict};
use crate::error::{require_count, require_positive};
use crate::{Error, Result, stats};

/// The draws of each chain before convergence is first judged.
const FIRST_CHECK: usize = 1000;
/// By default any run gives up when its chains hold this many numbers in all: 1 GB.
const ROOM: usize = 125_000_000;
/// The draws grow by at least this factor between checks, so that checks take a bounded share of the time.
const LEAST_GROWTH: f64 = 1.25;
/// They grow by at most this before the run has converged, when its guess at what it needs is poor.
const MOST_GROWTH: f64 = 3.0;
/// After that the guess can be trusted much further.
const MOST_GROWTH_ONCE_CONVERGED: f64 = 16.0;
/// Aiming this far beyond the estimate mostly saves another check.
const MARGIN: f64 = 1.15;
/// A run gives up once it is known to need this many times the default limit.
const OUT_OF_REACH: f64 = 3.0;
/// An event that so many effective draws should show is missed one time in twenty.
const UNSEEN: f64 = 3.0;
/// The evaluations that find and check a start come before the cap applies.
const FEWEST_EVALUATIONS: u64 = 200;

/// What a run is to reach, and the limits at which it gives up.
#[derive(Clone, Default)]
pub(super) struct Goal {
    pub draws: Option<usize>,
    pub time_limit: Option<Duration>,
    pub max_draws: Option<usize>,
    pub max_evaluations: Option<u64>,
    pub ess: Option<f64>,
    pub mcse: Vec<(String, f64)>,
}

/// What a run does after a round.
pub(super) enum Next {
    Finish(Stop),
    /// Go on to this many draws, for the lack of `cause`.
    Extend {
        draws: usize,
        cause: String,
        /// Whether only precision is lacking.
        converged: bool,
    },
    GiveUp {
        stop: Stop,
        cause: String,
    },
}

/// A precision that has not been reached.
struct Shortfall {
    /// The factor by which the draws must grow.
    growth: f64,
    cause: String,
}

impl Goal {
    pub fn validate(&self) -> Result<()> {
        for (name, value) in [("draws", self.draws), ("max_draws", self.max_draws)] {
            if let Some(value) = value {
                require_count(name, value, 1, MOST_VALUES)?;
            }
        }
        if let Some(most) = self.max_evaluations.filter(|&most| most < FEWEST_EVALUATIONS) {
            let remedy =
                format!("allow at least {FEWEST_EVALUATIONS}, as finding a start may take so many");
            return Err(Error::invalid("max_evaluations", most, remedy));
        }
        if let Some(ess) = self.ess {
            require_positive("until_ess", ess)?;
        }
        for (name, mcse) in &self.mcse {
            require_positive(&format!("until_mcse of `{name}`"), *mcse)?;
        }
        match self.draws {
            Some(draws) if self.ess.is_some() || !self.mcse.is_empty() => {
                let remedy =
                    "a run until a precision finds its own length; limit it with `max_draws`";
                Err(Error::invalid("draws", draws, remedy))
            }
            _ => Ok(()),
        }
    }

    /// The draws of the first round for a chain that is new or resumed, and has `made` so many.
    pub fn first_round(&self, chain: &Chain, made: usize) -> Result<usize> {
        chain.quantities.find(&Vec::from_iter(self.mcse.iter().map(|(name, _)| &**name)))?;
        match self.draws {
            Some(draws) if draws < made => {
                let remedy = format!("the run to resume already has {made}; ask for at least that");
                Err(Error::invalid("draws", draws, remedy))
            }
            Some(draws) => Ok(draws),
            None => {
                // Making the check that was due keeps a resumed run in step with an unbroken one.
                let due = chain.provenance.as_ref().and_then(|provenance| provenance.check_at);
                Ok(due.unwrap_or(FIRST_CHECK).min(self.max_draws.unwrap_or(usize::MAX)).max(made))
            }
        }
    }

    /// Judges a chain at the end of a round of this many draws.
    pub fn next(&self, chain: &Chain, draws: usize, threads: usize) -> Next {
        if self.draws.is_some() {
            return Next::Finish(Stop::Draws);
        }
        let (Shortfall { growth, cause }, converged) = match chain.view().verdict(threads) {
            Verdict::Hopeless { causes } => {
                return Next::GiveUp { stop: Stop::GaveUp, cause: bullets(&causes) };
            }
            Verdict::NeedsMoreDraws { causes, growth } => {
                (Shortfall { growth, cause: bullets(&causes) }, false)
            }
            Verdict::Converged { slowest, ess } => match self.shortfall(chain, slowest, ess) {
                None => return Next::Finish(Stop::Converged),
                Some(Shortfall { growth: f64::INFINITY, cause }) => {
                    return Next::GiveUp { stop: Stop::GaveUp, cause };
                }
                Some(shortfall) => (shortfall, true),
            },
        };
        let room = (ROOM / numbers_per_draw(chain)).max(FIRST_CHECK);
        let limit = self.max_draws.unwrap_or(if converged { room } else { room.min(PATIENCE) });
        let needed = draws as f64 * growth;
        let has_budget =
            self.max_draws.is_some() || self.time_limit.is_some() || self.max_evaluations.is_some();
        let is_need_known = converged || draws >= FAIR_TRIAL;
        let shortage = if draws >= limit {
            Some(format!("The run has reached its limit of {limit} draws of each chain."))
        } else if !has_budget && is_need_known && needed > OUT_OF_REACH * limit as f64 {
            Some(format!(
                "The run gave up at {draws} draws of each chain, as it would need about {needed:.0}, far beyond the limit of {limit}."
            ))
        } else {
            None
        };
        if let Some(shortage) = shortage {
            let cause =
                format!("{cause}\n{shortage} To go on, `resume` with a higher `max_draws`.");
            return Next::GiveUp { stop: Stop::DrawLimit, cause };
        }
        let most = if converged { MOST_GROWTH_ONCE_CONVERGED } else { MOST_GROWTH };
        let more = (draws as f64 * growth.max(LEAST_GROWTH).min(most)).ceil() as usize;
        Next::Extend { draws: more.min(limit), cause, converged }
    }

    /// The precision that a converged chain is farthest from, if it lacks any.
    fn shortfall(&self, chain: &Chain, slowest: usize, ess: f64) -> Option<Shortfall> {
        let mut worst: Option<Shortfall> = None;
        let mut lacks = |growth: f64, index: usize, figure: String| {
            let growth = MARGIN * growth;
            if worst.as_ref().is_none_or(|worst| growth > worst.growth) {
                let name = &chain.quantities.names[index];
                let advice = match growth {
                    f64::INFINITY => "More draws will not help".into(),
                    _ => format!("That needs about {growth:.1} times the draws"),
                };
                worst = Some(Shortfall {
                    growth,
                    cause: format!("- `{name}` has {figure}. {advice}."),
                });
            }
        };
        if let Some(wanted) = self.ess.filter(|&wanted| ess < wanted) {
            lacks(
                wanted / ess,
                slowest,
                format!("an ESS of {ess:.0}, short of the {wanted} asked for"),
            );
        }
        for (name, wanted) in &self.mcse {
            // The names were checked before the first round.
            for index in chain.quantities.find(&[name]).unwrap_or_default() {
                if let Some((growth, figure)) = imprecision(chain, index, *wanted, ess) {
                    lacks(growth, index, figure);
                }
            }
        }
        worst
    }
}

/// If the mean of a column is less precise than `wanted`, the factor by which the draws must grow
/// and what it has. `ess` is that of the slowest quantity, as a rare event cannot tell its own.
fn imprecision(chain: &Chain, index: usize, wanted: f64, ess: f64) -> Option<(f64, String)> {
    let draws = chain.column(index);
    if chain.quantities.kind(index) == Kind::Constant {
        return None;
    }
    if !stats::all_finite(&draws) {
        return Some((f64::INFINITY, "draws that are not finite, and so no MCSE".into()));
    }
    let sorted = stats::sorted(&draws);
    let count = sorted.len();
    let usual = sorted[count / 2];
    let others = sorted.iter().filter(|&&value| value != usual).count();
    let departure = match others {
        0 => 1.0,
        _ if 2 * others < count => (usual - sorted[0]).max(sorted[count - 1] - usual),
        _ => 0.0,
    };
    let seen = stats::mcse_mean(&draws).unwrap_or(0.0);
    let unseen = UNSEEN * departure / ess.min(count as f64);
    let mcse = seen.hypot(unseen);
    if mcse <= wanted {
        return None;
    }
    // The first error falls with the root of the draws, and the second with the draws.
    let half = 0.5 * (seen / wanted).powi(2);
    let growth = half + half.hypot(unseen / wanted);
    let figure = if others == 0 {
        format!("had one value, {usual}, in every draw, so an unseen event leaves an MCSE")
    } else if unseen > seen {
        format!("left {usual} in only {others} draws, for an MCSE")
    } else {
        "an MCSE".to_owned()
    };
    Some((growth, format!("{figure} of {mcse:.2e}, above the {wanted:e} asked for")))
}

/// What a run lacks that a `limit` on some `resource` has cut short, given the `precision` that it lacked at its
/// last check. The draws since then, or before any check, may well show a cause.
pub(super) fn lack_at_limit(
    chain: &Chain,
    (limit, resource): (&str, &str),
    precision: Option<String>,
    Effort { evaluations, time }: Effort,
) -> String {
    if chain.view().transitions() == 0 {
        let transitions = chain.traces.iter().map(|trace| trace.warmup).max().unwrap_or(0);
        let each = time.div_f64(evaluations.max(1) as f64);
        let plural = if evaluations == 1 { "" } else { "s" };
        let stage = match transitions {
            0 => "in the search for modes".into(),
            _ => format!("after {transitions} transitions"),
        };
        return format!(
            "- The {limit} came during warm-up, {stage}. The time went on {evaluations} \
             evaluation{plural} of the density, at about {each:.1?} each. To go on, `resume` with more {resource}."
        );
    }
    let mut warnings = chain.warnings();
    warnings.retain(|warning| !matches!(warning, Warning::Incomplete { .. }));
    let mut lines = Vec::new();
    if !warnings.is_empty() {
        lines.push(bullets(&warnings));
    }
    lines.extend(precision);
    if lines.is_empty() {
        lines.push("- The draws so far show no fault, but the next check was not reached.".into());
    }
    let lack = lines.join("\n");
    format!("{lack}\nThe {limit} came first. Unless a cause is named, `resume` to go on.")
}

/// The numbers that one more draw of every chain adds.
pub(super) fn numbers_per_draw(chain: &Chain) -> usize {
    chain.traces.len() * (chain.quantities.len() + chain.statistics.len())
}

fn bullets(causes: &[Warning]) -> String {
    causes.iter().map(|warning| format!("- {warning}")).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::math::stream::generator;

    /// Four chains of 1000 uniform draws, each of which is repeated so many times.
    fn repeating(times: usize) -> Chain {
        let rng = &mut generator(1, 0);
        let mut chains = vec![Vec::new(); 4];
        for chain in &mut chains {
            while chain.len() < FIRST_CHECK {
                chain.extend(vec![vec![rng.random::<f64>()]; times]);
            }
        }
        Chain::from_draws(["x"], chains).unwrap()
    }

    fn draws_until(ess: f64) -> Option<usize> {
        match (Goal { ess: Some(ess), ..Goal::default() }).next(&repeating(1), FIRST_CHECK, 1) {
            Next::Extend { draws, converged: true, .. } => Some(draws),
            _ => None,
        }
    }

    #[test]
    fn a_converged_run_grows_by_what_it_lacks_within_limits() {
        let Verdict::Converged { ess, .. } = repeating(1).view().verdict(1) else { panic!() };
        assert_eq!(draws_until(ess), None);
        assert_eq!(draws_until(1.01 * ess), Some(1250));
        assert!(matches!(draws_until(4.0 * ess), Some(4600..=4601)));
        assert_eq!(draws_until(100.0 * ess), Some(16_000));
    }

    #[test]
    fn a_run_gives_up_on_what_is_out_of_reach_after_a_fair_trial_unless_it_has_a_budget() {
        let slow = repeating(250);
        let next = |goal: Goal, draws| goal.next(&slow, draws, 1);
        assert!(matches!(next(Goal::default(), FIRST_CHECK), Next::Extend { draws: 3000, .. }));
        let draws = PATIENCE / 2;
        assert!(matches!(next(Goal::default(), draws), Next::GiveUp { stop: Stop::DrawLimit, .. }));
        let budget = Goal { max_draws: Some(PATIENCE), ..Goal::default() };
        assert!(matches!(next(budget, draws), Next::Extend { draws: PATIENCE, .. }));
    }
}
