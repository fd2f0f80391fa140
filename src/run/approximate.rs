//! Laplace's approximation, corrected by Pareto smoothed importance resampling.

use rand::RngExt;
use rand_distr::ChiSquared;

use super::sample::sample;
use super::settings::Run;
use super::shared;
use crate::chain::Chain;
use crate::control;
use crate::control::Task;
use crate::density::{LogDensity, Measure, Schema, Target};
use crate::diagnostics::Trace;
use crate::error::require_count;
use crate::geometry::modes::{Mode, nearest};
use crate::geometry::search::Search;
use crate::math::optimise::{Axis, Candidate, climb};
use crate::math::order::sorted_by;
use crate::math::special::{ln_rising, log_sum_exp};
use crate::math::stream::{APPROXIMATION, generator};
use crate::math::threads::allowing;
use crate::math::variates::{fill_normal, pick};
use crate::memory::require_room;
use crate::sampler::Tuning;
use crate::stats::psis;
use crate::{Error, Generator, Result};

/// Fewer draws do not show the tail of their weights.
const FEWEST_DRAWS: usize = 200;
const MOST_VALUES: usize = 1 << 28;
/// The curvature costs the cube of this.
const LARGEST_DIMENSION: usize = 1000;
/// The share of the draws that the weights must be worth. Pareto k can miss a misfit that is spread over many dimensions.
const LEAST_EFFICIENCY: f64 = 0.2;
/// So many of the heaviest proposals are followed outwards, and for so many steps back.
const FOLLOWED: usize = 8;
const STEPS_BACK: usize = 4;
/// The share of all the weight that a point met there may have.
const LARGEST_SHARE: f64 = 0.05;

/// The share of the proposals that come from a Student t, and its degrees of freedom. A posterior's tails are
/// seldom as light as a normal's, and without these its weights would have no bound.
const HEAVY_TAILS: (f64, f64) = (0.3, 5.0);

/// Approximate draws, at the cost of a brief search for modes and one evaluation each.
///
/// They are drawn from the normal distribution that fits each mode in unconstrained space, with heavier tails, and resampled
/// by Pareto smoothed importance weights. That suits a regression with enough data. The chain is marked
/// as approximate in its summary, plots and files.
///
/// It is an [`Error::NoApproximation`] if the weights cannot be trusted, as for most hierarchies, or if there
/// are integers or over 1000 parameters. Ask for 200 `draws` or more.
///
/// ```
/// use ergodic::prelude::*;
///
/// let coin = Model::build(|m| m.observe("heads", 70, binomial(100, m.param("p", uniform(0.0, 1.0)))))?;
/// let quick = approximate(&coin, 1000, 1)?;
/// assert!((quick.eap()["p"] - 71.0 / 102.0).abs() < 0.01);
/// assert!(quick.summary().to_string().contains("approximate"));
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn approximate<T: LogDensity + Clone + Send + Sync>(
    target: &T,
    draws: usize,
    seed: u64,
) -> Result<Chain> {
    let rng = &mut generator(seed, APPROXIMATION);
    allowing(control::threads(), || control::long_call(|| resample(&sample(target), draws, rng)))
}

fn refuse<T>(cause: impl Into<String>) -> Result<T> {
    Err(Error::NoApproximation { cause: cause.into() })
}

fn resample(run: &Run, draws: usize, rng: &mut Generator) -> Result<Chain> {
    run.validate()?;
    let (density, quantities) = (&mut *run.centred_density()?, run.quantities());
    require_count(
        "the number of draws",
        draws,
        FEWEST_DRAWS,
        (MOST_VALUES / quantities.len()).max(FEWEST_DRAWS),
    )?;
    if let Some(variable) = density.parameters().first_integer() {
        return refuse(format!("`{}` is an integer", variable.name));
    }
    let (dimension, len) = (density.parameters().dimension(), density.parameters().len());
    if !(1..=LARGEST_DIMENSION).contains(&dimension) {
        return refuse(format!(
            "it has {dimension} dimensions, and the limit is {LARGEST_DIMENSION}"
        ));
    }
    // Each proposal has a vector of its own, and several numbers for its weight.
    let numbers = draws * (dimension + quantities.len() + 16);
    require_room(numbers, format_args!("{draws} approximate draws"), "take fewer")?;
    let (search, mut point) = shared::search(run, density, true)?;
    let target = &mut Target::new(density, &mut point);
    let modes = modes(search, target)?;
    let warmup_counts = std::mem::take(&mut target.point.counts);

    let log_masses = Vec::from_iter(modes.iter().map(Mode::log_mass));
    let total = log_sum_exp(&log_masses);
    let shares = Vec::from_iter(log_masses.iter().map(|mass| (mass - total).exp()));
    let (mut position, mut proposals, mut log_ratios) =
        (vec![0.0; dimension], Vec::with_capacity(draws), Vec::with_capacity(draws));
    let chi_square = ChiSquared::new(HEAVY_TAILS.1).expect("it has degrees of freedom");
    let task = Task::begin("draws", Some(draws));
    for _ in 0..draws {
        task.add(1);
        fill_normal(&mut position, rng);
        if rng.random_bool(HEAVY_TAILS.0) {
            let stretch = (HEAVY_TAILS.1 / rng.sample(chi_square)).sqrt();
            position.iter_mut().for_each(|x| *x *= stretch);
        }
        modes[pick(shares.iter().copied(), rng).unwrap_or(0)].gaussian.unwhiten(&mut position);
        let log_density = target.log_density(&position)?;
        log_ratios.push(log_density - log_mixture(&modes, &position));
        proposals.push((position.clone(), log_density));
    }
    let psis::Smoothed { pareto_k, log_weights } = psis::smooth(&log_ratios, 1.0);
    let (limit, ess) = (
        psis::pareto_k_threshold(draws),
        log_weights.iter().map(|x| (2.0 * x).exp()).sum::<f64>().recip(),
    );

    if pareto_k > limit {
        return refuse(format!(
            "the Pareto k of its weights is {pareto_k:.2}, and the limit is {limit:.2}"
        ));
    }
    if ess < LEAST_EFFICIENCY * draws as f64 {
        return refuse(format!("its weights are worth only {ess:.0} of {draws} draws"));
    }

    let heaviest = sorted_by(0..draws, |&k| -log_ratios[k]).into_iter().take(FOLLOWED);
    let farther = heaviest_beyond(heaviest.map(|k| &proposals[k].0[..]), &modes, target)?;
    if farther - log_sum_exp(&log_ratios) > LARGEST_SHARE.ln() {
        return refuse(
            "it has mass that the proposals hardly reach, as a curved ridge or a funnel has",
        );
    }

    // Copies of a draw stay side by side, so that the chain's ESS and errors allow for them.
    let [columns, statistics] =
        [quantities.len(), 2].map(|count| (0..count).map(|_| Vec::with_capacity(draws)).collect());
    let tuning = Tuning::new("Approximate draws: Laplace's method with importance resampling");
    let (counts, transitions) = (target.point.counts, draws as u64);
    let mut trace = Trace {
        columns,
        statistics,
        tuning,
        warmup_counts,
        counts,
        transitions,
        ..Trace::default()
    };
    let (mut reach, mut row) = (rng.random::<f64>(), vec![0.0; quantities.len()]);
    for ((position, log_density), log_weight) in proposals.into_iter().zip(log_weights) {
        reach += draws as f64 * log_weight.exp();
        if trace.len() < (reach as usize).min(draws) {
            control::check()?;
            target.move_to(&position, log_density);
            let (values, derived) = row.split_at_mut(len);
            values.copy_from_slice(target.point.values());
            if !derived.is_empty() {
                target.density.derive(values, derived);
            }
            let row = row.iter().copied().chain([target.point.log_density_of_values(), pareto_k]);
            trace
                .series_mut()
                .zip(row)
                .for_each(|(series, x)| series.resize((reach as usize).min(draws), x));
        }
    }
    let statistics =
        Schema::statistics(&[Measure::LogDensity, Measure::ApproximationK].map(Measure::name));
    Ok(Chain { quantities, statistics, traces: vec![trace], provenance: None })
}

/// The greatest log weight of a typical point that is met on the way back from beyond some proposals. Draws that
/// miss a ridge altogether have a fine Pareto k.
fn heaviest_beyond<'a>(
    proposals: impl Iterator<Item = &'a [f64]>,
    modes: &[Mode],
    target: &mut Target,
) -> Result<f64> {
    let mut heaviest = f64::NEG_INFINITY;
    for (proposal, stretch) in proposals.zip([1.5, 2.0].into_iter().cycle()) {
        let mode = &modes[nearest(modes, proposal)];
        // A normal has about 99% of its mass above this.
        let half = 0.5 * proposal.len() as f64;
        let typical = mode.height - half - 2.3 * half.sqrt() - 1.4;
        let axis = |(&centre, scale)| Axis { centre, scale, is_whole: false };
        let axes = Vec::from_iter(mode.centre().iter().zip(mode.gaussian.spreads()).map(axis));
        let beyond =
            proposal.iter().zip(&axes).map(|(x, axis)| axis.centre + stretch * (x - axis.centre));
        let position = Vec::from_iter(beyond);
        let mut point = Candidate { value: target.log_density(&position)?, position };
        let mut steps = 0..STEPS_BACK;
        let mut is_over = |point: &Candidate| {
            if point.value > typical {
                heaviest = heaviest.max(point.value - log_mixture(modes, &point.position));
            }
            steps.next().is_none()
        };
        if point.value.is_finite() && !is_over(&point) {
            climb(target, &axes, &mut point, &mut is_over)?;
        }
    }
    Ok(heaviest)
}

/// The log density of all the proposals, on the scale of the target's.
fn log_mixture(modes: &[Mode], position: &[f64]) -> f64 {
    let part = |mode: &Mode| {
        mode.height + log_proposal(mode.squared_distance(position), position.len() as f64)
    };
    log_sum_exp(&Vec::from_iter(modes.iter().map(part)))
}

/// The log density of a mode's proposals at this squared whitened distance, over that of its normal at the centre.
fn log_proposal(square: f64, dimension: f64) -> f64 {
    let (share, freedom) = HEAVY_TAILS;
    let top = ln_rising(0.5 * freedom, 0.5 * dimension) - 0.5 * dimension * (0.5 * freedom).ln();
    let student = top - 0.5 * (freedom + dimension) * (square / freedom).ln_1p();
    log_sum_exp(&[(1.0 - share).ln() - 0.5 * square, share.ln() + student])
}

/// The modes, if they hold all the mass that the search has seen.
fn modes(mut search: Search, target: &mut Target) -> Result<Vec<Mode>> {
    search.fit_large(target)?;
    if search.has_unfound_modes() {
        return refuse("it has more modes than the search could find");
    }
    if search.modes.is_empty()
        || search.trusts_widths() && !search.other_basins(target, 1)?.is_empty()
    {
        return refuse(
            "it has mass where there is no smooth peak, as a hierarchy has, or a density with a kink or a wall",
        );
    }
    Ok(search.modes)
}
