//! What can be wrong with a run, in plain words.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Stop;
use super::limits::{LEAST_E_BFMI, LEAST_ESS, MOST_R_HAT};
use crate::error::list;
use crate::math::digits::rounded;

/// What a finding means for the gate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Severity {
    /// The run can pass.
    Note,
    /// The run fails for now.
    Failing,
    /// The run fails, and more draws would not help.
    Hopeless,
}

pub(crate) type Finding = (Warning, Severity);

/// A reason to doubt a run. It prints the symptom, the likely cause and a remedy.
///
/// Lists of `names` start with the quantity that mixed worst. Chains are numbered from 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Warning {
    /// The run was cut short.
    Incomplete {
        /// What ended it.
        stop: Stop,
    },
    /// A chain is too short for any diagnostic.
    TooFewDraws {
        /// The length of the shortest chain that has any draws.
        draws: usize,
    },
    /// The run was told not to keep its draws, so nothing can be estimated or judged from them.
    DrawsNotKept,
    /// Some draws are NaN or infinite.
    NonFiniteDraws {
        /// The quantities that have such draws.
        names: Vec<String>,
    },
    /// Part of the distribution is too close to a bound for an `f64` to tell them apart.
    MassAtBound {
        /// The parameter.
        name: String,
        /// Its bound.
        bound: f64,
    },
    /// Chains stay at one value for most of their draws.
    Stuck {
        /// The parameters that do not move.
        names: Vec<String>,
        /// The chains in which they do not.
        chains: Vec<usize>,
    },
    /// Integer parameters that have one value in every draw of every chain.
    Frozen {
        /// The parameters, each with all its elements.
        names: Vec<String>,
    },
    /// Each chain mixes well by itself, but they are in different places.
    SeparateModes {
        /// The quantities on which they disagree.
        names: Vec<String>,
    },
    /// Too few points of a tempered run went from the reference to the target and back.
    FewRoundTrips {
        /// How many did, in all chains.
        count: u64,
    },
    /// The chains wander without settling, as they do where the density is flat.
    Drifting {
        /// The parameters that wander.
        names: Vec<String>,
    },
    /// Two parameters mix slowly along a ridge: the density fixes only a combination of them.
    Unidentified {
        /// The two parameters.
        names: [String; 2],
        /// Their rank correlation, within chains or over all of them, whichever is stronger.
        correlation: f64,
    },
    /// The integrator could not follow some trajectories.
    Divergences {
        /// How many.
        count: u64,
        /// The number of transitions after warm-up that could have.
        transitions: u64,
        /// Where they gather, if they do.
        region: Option<Region>,
    },
    /// Many trajectories were cut short by the limit on their depth or steps.
    LimitHits {
        /// How many.
        count: u64,
        /// The number of transitions after warm-up.
        transitions: u64,
    },
    /// Chains move too slowly between energy levels.
    LowEBfmi {
        /// The chains that do.
        chains: Vec<usize>,
        /// The least E-BFMI.
        least: f64,
    },
    /// The log density was often NaN or +∞, and those points were rejected.
    NonFiniteDensity {
        /// How often.
        count: u64,
    },
    /// The chains, or their halves, disagree.
    HighRHat {
        /// The quantities on which they do.
        names: Vec<String>,
        /// The greatest R-hat; `None` if it is infinite.
        worst: Option<f64>,
    },
    /// There are too few effective draws.
    LowEss {
        /// The quantities that have too few.
        names: Vec<String>,
        /// The least bulk or tail effective sample size; `None` if one is undefined.
        least: Option<f64>,
    },
    /// The search found a mode or a heavy tail that the chains have entered too seldom to weigh.
    Unvisited {
        /// Where it is, in words.
        place: String,
        /// Its share of the mass, as the search estimated it.
        share: f64,
        /// How often the chains entered it.
        entries: u64,
    },
    /// The search was still finding modes of weight when its budget ran out, and the chains cannot
    /// get between them one coordinate at a time.
    ManyModes,
    /// The first draws lie far from all later ones.
    BurnIn {
        /// The chains in which they do.
        chains: Vec<usize>,
        /// The most such draws in one chain.
        draws: usize,
    },
    /// The draws come from [`approximate`](crate::approximate), and not from a Markov chain.
    Approximate {
        /// That of their importance weights. Under 0.5 is good.
        pareto_k: f64,
    },
    /// Another warning is one that an improper density gives, and no graph shows the priors to be proper.
    MayBeImproper,
    /// [`NonFiniteDensity`](Self::NonFiniteDensity) in a model with a differential equation.
    SolverFailed {
        /// How often.
        count: u64,
    },
    /// The length of a Gaussian process is often shorter or longer than its
    /// [Hilbert basis](crate::model::Builder::hilbert_process_within) can show, which biases the fit.
    StrainedBasis {
        /// The quantity that measures it: that of the waves, or that of the walls.
        name: String,
        /// The share of the draws in which it is above 1.
        share: f64,
        /// Its 99% quantile, which is the factor by which the basis falls short.
        strain: f64,
    },
}

/// The tail of one parameter in which half of the divergent draws lie.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Region {
    /// The parameter.
    pub name: String,
    /// Whether this is its lower tail.
    pub is_lower: bool,
    /// Where the tail starts.
    pub edge: f64,
    /// The share of all draws that lie in the tail.
    pub share: f64,
}

fn quoted(names: &[String]) -> String {
    const SHOWN: usize = 5;
    let shown = list(names.iter().take(SHOWN).map(|name| format!("`{name}`")));
    match names.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

fn numbered(chains: &[usize]) -> String {
    let plural = if chains.len() == 1 { "" } else { "s" };
    format!("chain{plural} {}", list(chains.iter().map(usize::to_string)))
}

fn rate(count: u64, transitions: u64) -> String {
    let percent = 100.0 * count as f64 / transitions as f64;
    format!("{count} of {transitions} transitions ({percent:.2}%)")
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Incomplete { stop } => write!(
                out,
                "The run is incomplete: {stop}. Its chains may be short or of unequal length."
            ),
            Self::TooFewDraws { draws } => write!(
                out,
                "A chain of length {draws} is too short to judge convergence. Take more draws."
            ),
            Self::DrawsNotKept => out.write_str(
                "The draws were not kept, so there are no estimates and convergence cannot be \
                 judged. To have both, run without `keep_draws(false)`, and `thin` to save memory.",
            ),
            Self::NonFiniteDraws { names } => write!(
                out,
                "Some draws of {} are NaN or infinite, so the estimates and diagnostics there are \
                 undefined. Check how these values are computed.",
                quoted(names)
            ),
            Self::MassAtBound { name, bound } => write!(
                out,
                "Part of the distribution of `{name}` is so close to its bound {bound} that it \
                 rounds to the bound and is lost, which biases the estimates. Sample the logit or \
                 the logarithm of `{name}` instead, as a `Model` does outside small Gibbs blocks."
            ),
            Self::StrainedBasis { name, share, strain } => {
                let (fault, remedy) = if name.ends_with("[walls]") {
                    ("too long for the walls", "as far from the points, with waves to match")
                } else {
                    ("too short for the waves", "as many")
                };
                write!(
                    out,
                    "In {:.0}% of the draws the length is {fault} of a Hilbert basis (`{name}` is \
                     above 1), so the fit is biased. Make them at least {strain:.1} times {remedy}. \
                     `hilbert_process_within` does that if the prior of the length covers such values. \
                     In a formula, give `gp` a greater `margin` for the walls, or `k` for the waves.",
                    100.0 * share
                )
            }
            Self::Frozen { names } => write!(
                out,
                "{} never changed. Either the value is certain, or the sampler cannot move it, \
                 and then every estimate is wrong. Try other starts, or sum it out.",
                quoted(names)
            ),
            Self::Stuck { names, chains } => write!(
                out,
                "The sampler is stuck in {}: most draws of {} are the same. Its steps may be too \
                 large, or the density may have a spike or a jump there. Lengthen warm-up, or try \
                 other starts or `Slice`.",
                numbered(chains),
                quoted(names)
            ),
            Self::SeparateModes { names } => write!(
                out,
                "The chains are in separate modes of {}: each mixes well by itself, but they do \
                 not meet, so the weights of the modes are unknown. Use `Tempering`, or break a \
                 symmetry such as label switching with an ordered constraint. If you named a \
                 sampler, try `sample`.",
                quoted(names)
            ),
            Self::Unvisited { place, share, entries } => write!(
                out,
                "About {}% of the mass is in {place}, and the chains entered it {entries} times, too \
                 seldom to weigh it. `sample` and `Tempering` jump to such places; with either, take \
                 more draws.",
                rounded(100.0 * share, 100.0 * share)
            ),
            Self::Approximate { pareto_k } => write!(
                out,
                "These draws are approximate (Pareto k {pareto_k:.2}), and may understate the tails. Their standard errors \
                 leave out that bias. Use `sample` for final results."
            ),
            Self::ManyModes => out.write_str(
                "The density has more modes than the search could find, so some are left out. Break a \
                 symmetry such as label switching with an ordered constraint, or use `Tempering`.",
            ),
            Self::BurnIn { chains, draws } => write!(
                out,
                "Up to {draws} draws at the start of {} are burn-in: they lie far from where any chain \
                 returns, and spoil means and sds. Lengthen warm-up, change the starts, or `discard` \
                 them.",
                numbered(chains)
            ),
            Self::FewRoundTrips { count } => write!(
                out,
                "Tempering made only {count} round trips between the reference and the target, so \
                 modes may be missing or their weights imprecise. Take more draws or `thin` them, temper \
                 a sampler that mixes faster, or give a reference closer to the target."
            ),
            Self::Drifting { names } => write!(
                out,
                "The chains wander along {} without settling. Either the density is all but \
                 flat in that direction, and needs tighter priors or bounds, or the sampler's steps \
                 are far too short, and it needs a longer warm-up.",
                quoted(names)
            ),
            Self::Unidentified { names: [first, second], correlation } => write!(
                out,
                "`{first}` and `{second}` creep along a ridge (correlation {correlation:.3}): the \
                 density fixes a combination of them and leaves each all but unidentified. \
                 Drop one, sample the combination instead, or tighten their priors."
            ),
            Self::Divergences { count, transitions, region } => {
                let rate = rate(*count, *transitions);
                write!(out, "{rate} diverged, so part of the distribution may be missed. ")?;
                match region {
                    Some(region) => region.fmt(out),
                    None => out.write_str(
                        "Raise `target_acceptance`, and check that the density is smooth, and any \
                         derivative of your own.",
                    ),
                }
            }
            Self::LimitHits { count, transitions } => write!(
                out,
                "{} reached the limit on depth or steps, which slows the run but does not bias \
                 it. Look for parameters that are nearly unidentified, lengthen warm-up, or raise \
                 the limit.",
                rate(*count, *transitions)
            ),
            Self::LowEBfmi { chains, least } => write!(
                out,
                "E-BFMI is under {LEAST_E_BFMI} in {} (down to {least:.2}), so the tails are \
                 explored slowly. Funnels and heavy tails cause this: non-centre hierarchical \
                 parameters, or use priors with lighter tails.",
                numbered(chains)
            ),
            Self::NonFiniteDensity { count } => write!(
                out,
                "The log density was NaN or +inf at {count} points, which were rejected. That is \
                 right only outside the support: declare its bounds as constraints, or return \
                 -inf there."
            ),
            Self::SolverFailed { count } => write!(
                out,
                "The log density was NaN at {count} points, which were rejected. If the ODE's solver \
                 gave up there, the draws lack that region: allow it more steps, or use the stiff \
                 method. Otherwise check that every argument stays in its range."
            ),
            Self::MayBeImproper => out.write_str(
                "The density may be improper: give each parameter a proper prior, or bounds.",
            ),
            Self::HighRHat { names, worst } => write!(
                out,
                "R-hat is above {MOST_R_HAT} for {} (up to {:.3}): stretches of the draws \
                 disagree, so the estimates cannot be trusted yet. Unless another warning names a cause, take \
                 more draws.",
                quoted(names),
                worst.unwrap_or(f64::INFINITY)
            ),
            Self::LowEss { names, least } => write!(
                out,
                "The effective sample size is under {LEAST_ESS} for {} ({}), too few for reliable \
                 estimates. Unless another warning names a cause, take more draws.",
                quoted(names),
                least.map_or("or undefined".to_owned(), |ess| format!("down to {}", ess.floor()))
            ),
        }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, is_lower, edge, share } = self;
        let (size, side, role) =
            if *is_lower { ("small", "below", "scale") } else { ("large", "above", "precision") };
        write!(
            out,
            "They gather at {size} values of `{name}`: half are {side} {}, against {:.1}% of all \
             draws. If it sets the {role} of other parameters, use the non-centred form: sample \
             standard normal z and compute location + scale * z. Otherwise raise \
             `target_acceptance`.",
            rounded(*edge, *edge),
            100.0 * share
        )
    }
}
