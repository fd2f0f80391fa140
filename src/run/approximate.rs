//! Draws from a fitted mixture, corrected by Pareto smoothed importance resampling.

use rand::RngExt;

use super::sample::sample;
use super::settings::Run;
use super::shared;
use crate::chain::Chain;
use crate::control;
use crate::control::Task;
use crate::density::{Counts, LogDensity, Measure, Schema, Target};
use crate::diagnostics::Trace;
use crate::error::require_count;
use crate::geometry::mixture::{self, Drawn, GlobalFit, Seeding, StudentMixture, Survey, Surveyed};
use crate::geometry::modes::{Mode, nearest};
use crate::geometry::search::Search;
use crate::math::matrix::Matrix;
use crate::math::optimise::{Axis, Candidate, climb};
use crate::math::order::sorted_by;
use crate::math::special::log_sum_exp;
use crate::math::stream::{APPROXIMATION, generator};
use crate::math::threads::allowing;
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
/// The most proposals for each draw, and the most that are weighed at once.
const MOST_PROPOSALS: f64 = 4.0;
const BATCH: usize = 1024;

/// Approximate draws, at the cost of a brief search for modes and an evaluation or a few for each.
///
/// They are drawn from Student t's that fit each mode in unconstrained space, and resampled by Pareto smoothed
/// importance weights. That suits a regression with enough data. In up to 30 dimensions, a target that this does not suit or that
/// has no gradient gets the mixture of [`AdaptiveMixture`](crate::sampler::AdaptiveMixture), which follows curved ridges. The chain is marked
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
    // Each proposal has a position, and several numbers for its weight.
    let numbers = draws * (MOST_PROPOSALS as usize * (dimension + 8) + quantities.len());
    require_room(numbers, format_args!("{draws} approximate draws"), "take fewer")?;
    let (mut search, mut point) = shared::search(run, density, true)?;
    let target = &mut Target::new(density, &mut point);
    // A survey would miss the neck of a hierarchy, and nothing here would show that.
    let may_survey = dimension <= mixture::LARGEST_DIMENSION
        && matches!(search.surveyed, Surveyed::No)
        && search.trusts_widths()
        && target.density.structure().is_none_or(|graph| graph.latent().hierarchy().is_none());
    let weighed = match search.surveyed.clone() {
        Surveyed::Fitted(fit) => from_fit(&fit, draws, target, rng),
        _ => match from_modes(&mut search, draws, target, rng) {
            Err(refusal @ Error::NoApproximation { .. })
                if may_survey && !search.has_unfound_modes() =>
            {
                match Survey::new(Seeding::from_search(&search, target)?, target)
                    .finish(target, rng)?
                {
                    Surveyed::Fitted(fit) => from_fit(&fit, draws, target, rng),
                    _ => Err(refusal),
                }
            }
            other => other,
        },
    };
    let Weighed { positions, log_densities, log_weights, pareto_k, method, counts, .. } = weighed?;

    // Copies of a draw stay side by side, so that the chain's ESS and errors allow for them.
    let [columns, statistics] =
        [quantities.len(), 2].map(|count| (0..count).map(|_| Vec::with_capacity(draws)).collect());
    let tuning = Tuning::new(format!("Approximate draws: {method} with importance resampling"));
    let warmup_counts = target.point.counts;
    let transitions = draws as u64;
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
    for ((position, log_density), log_weight) in
        positions.rows().zip(log_densities).zip(log_weights)
    {
        reach += draws as f64 * log_weight.exp();
        if trace.len() < (reach as usize).min(draws) {
            control::check()?;
            target.move_to(position, log_density);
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

/// Proposals whose weights can be trusted.
struct Weighed {
    positions: Matrix,
    log_densities: Vec<f64>,
    /// Of the target over the mixture, and then smoothed and normalised.
    log_ratios: Vec<f64>,
    log_weights: Vec<f64>,
    pareto_k: f64,
    method: &'static str,
    /// Those of the proposals, which the target's point does not have.
    counts: Counts,
}

/// Makes `count` proposals for so many draws.
fn weigh(
    (mixture, method): (&StudentMixture, &'static str),
    [count, draws]: [usize; 2],
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Weighed> {
    let earlier = std::mem::take(&mut target.point.counts);
    let mut positions = Matrix::zeros(0, mixture.dimension());
    let mut log_densities = Vec::with_capacity(count);
    let mut log_ratios = Vec::with_capacity(count);
    let task = Task::begin("draws", Some(count));
    for first in (0..count).step_by(BATCH) {
        let Drawn { positions: batch, .. } = mixture.draw(BATCH.min(count - first), rng);
        let densities = mixture.densities(&batch);
        let values = target.log_densities(&batch, &|k| densities.is_wild[k])?;
        log_ratios.extend(values.iter().zip(&densities.logs).map(|(p, q)| p - q));
        task.add(values.len());
        log_densities.extend(values);
        positions.entries.extend(batch.entries);
    }
    let counts = std::mem::replace(&mut target.point.counts, earlier);

    let psis::Smoothed { pareto_k, log_weights } = psis::smooth(&log_ratios, 1.0);
    let limit = psis::pareto_k_threshold(count);
    let ess = log_weights.iter().map(|x| (2.0 * x).exp()).sum::<f64>().recip();
    if pareto_k <= limit && ess >= LEAST_EFFICIENCY * draws as f64 {
        return Ok(Weighed {
            positions,
            log_densities,
            log_ratios,
            log_weights,
            pareto_k,
            method,
            counts,
        });
    }
    target.point.counts += counts;
    refuse(if pareto_k > limit {
        format!("the Pareto k of its weights is {pareto_k:.2}, and the limit is {limit:.2}")
    } else {
        format!("its weights are worth only {ess:.0} of {draws} draws")
    })
}

fn from_fit(
    fit: &GlobalFit,
    draws: usize,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Weighed> {
    let count = draws as f64 * fit.efficiency.recip().min(MOST_PROPOSALS);
    weigh((&fit.mixture, "a fitted mixture"), [count as usize, draws], target, rng)
}

fn from_modes(
    search: &mut Search,
    draws: usize,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Weighed> {
    require_smooth_peaks(search, target)?;
    let modes = &search.modes;
    let normals =
        modes.iter().map(|mode| (&mode.gaussian, (mode.log_mass() - modes[0].log_mass()).exp()));
    let Some(mixture) = StudentMixture::of_normals(normals, target.parameters()) else {
        return refuse("the curvature at its peak is out of the range of numbers");
    };
    let weighed = weigh((&mixture, "Laplace's method"), [draws; 2], target, rng)?;
    let heaviest = sorted_by(0..draws, |&k| -weighed.log_ratios[k]).into_iter().take(FOLLOWED);
    let farther =
        heaviest_beyond(heaviest.map(|k| weighed.positions.row(k)), modes, &mixture, target)?;
    if farther - log_sum_exp(&weighed.log_ratios) > LARGEST_SHARE.ln() {
        target.point.counts += weighed.counts;
        return refuse(
            "it has mass that the proposals hardly reach, as a curved ridge or a funnel has",
        );
    }
    Ok(weighed)
}

/// The greatest log weight of a typical point that is met on the way back from beyond some proposals. Draws that
/// miss a ridge altogether have a fine Pareto k.
fn heaviest_beyond<'a>(
    proposals: impl Iterator<Item = &'a [f64]>,
    modes: &[Mode],
    mixture: &StudentMixture,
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
                heaviest = heaviest.max(point.value - mixture.log_density(&point.position));
            }
            steps.next().is_none()
        };
        if point.value.is_finite() && !is_over(&point) {
            climb(target, &axes, &mut point, &mut is_over)?;
        }
    }
    Ok(heaviest)
}

/// Fails unless the modes hold all the mass that the search has seen.
fn require_smooth_peaks(search: &mut Search, target: &mut Target) -> Result<()> {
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
    Ok(())
}
