//! Checking a run's settings, and starting or restoring its chains.

use super::capacity::{MOST_CHAINS, MOST_VALUES};
use super::continuation::{Holds, holds, pack};
use super::gradient;
use super::gradient_use::GradientUse;
use super::repeatable::require_repeatable;
use super::settings::Run;
use super::shared::SharedWarmup;
use super::worker::{STATISTICS, Worker, statistics};
use crate::chain::{Chain, Stop};
use crate::control::clock::require_clock;
use crate::control::{MOST_THREADS, guard};
use crate::density::{Facts, Measure, Schema};
use crate::diagnostics::{Provenance, Trace};
use crate::error::{list, require_count};
use crate::math::stream::{generator, new_seed};
use crate::sampler::compose::{BoxedState, require_covered};
use crate::sampler::{Point, Sampler, Target};
use crate::{Error, Result};

const DEFAULT_CHAINS: usize = 4;
/// The absolute and the relative difference that rounding can make between two ways of computing
/// one number.
const ROUNDING: (f64, f64) = (1e-10, 1e-12);

/// A run that is ready to go on. The chain holds its draws so far, and no provenance yet.
pub(super) struct Prepared<'a> {
    pub chain: Chain,
    pub provenance: Provenance,
    pub stage: RunStage<'a>,
}

pub(super) enum RunStage<'a> {
    Shared(Box<SharedWarmup<'a>>),
    Chains(Vec<Worker<'a>>),
}

impl Run<'_> {
    pub(super) fn validate(&self) -> Result<()> {
        let counts = [
            ("chains", self.chains, 1, MOST_CHAINS),
            ("warmup", self.warmup, 0, MOST_VALUES),
            ("thin", self.thin, 1, MOST_VALUES),
            ("threads", self.threads, 1, MOST_THREADS),
        ];
        for (name, value, least, most) in counts {
            value.map_or(Ok(()), |value| require_count(name, value, least, most))?;
        }
        self.goal.validate()?;
        require_clock(self.goal.time_limit)?;
        if self.watchers.discard_draws && self.goal.draws.is_none() {
            let remedy =
                "convergence is judged from the draws; keep them, or set a number of `draws`";
            return Err(Error::invalid("keep_draws", false, remedy));
        }
        if self.chain_numbers.is_some() && (self.seed.is_none() || self.goal.draws.is_none()) {
            let remedy = "give every job the same `seed` and the same number of `draws`";
            return Err(Error::invalid("chain_numbers", "set", remedy));
        }
        let density = self.target.copy();
        density.parameters().validate()?;
        self.validate_warm_start()?;
        require_covered(&self.sampler, density.parameters())
    }

    pub(super) fn quantities(&self) -> Schema {
        Schema::of_draws(&*self.target.copy())
    }

    /// The numbers of the chains to run, in ascending order.
    fn numbers(&self) -> Result<Vec<usize>> {
        let starts = self.starts.points.as_ref().map(Vec::len);
        let chains = self.chains.or(starts);
        if let Some(starts) = starts {
            require_count("the number of starts", starts, 1, MOST_CHAINS)?;
            if let Some(chains) = chains.filter(|&chains| chains != starts) {
                let remedy = format!("give one for each of the {chains} chains");
                return Err(Error::invalid("the number of starts", starts, remedy));
            }
        }
        let Some(mut numbers) = self.chain_numbers.clone() else {
            return Ok(match (chains, self.resumed) {
                (None, Some(chain)) => numbers_of(chain),
                _ => (0..chains.unwrap_or(DEFAULT_CHAINS)).collect(),
            });
        };
        numbers.sort_unstable();
        let end = chains.unwrap_or(MOST_CHAINS);
        if numbers.last().is_none_or(|&last| last >= end) || !numbers.is_sorted_by(|a, b| a < b) {
            let remedy = format!("give one or more different numbers from 0 to {}", end - 1);
            return Err(Error::invalid("chain_numbers", in_words(&numbers), remedy));
        }
        Ok(numbers)
    }

    /// The record of this run. What it does not set is that of the chain that it resumes, or else
    /// the default; the default seed is `seed`.
    fn provenance(&self, seed: u64) -> Provenance {
        let resumed = self.resumed.and_then(|chain| chain.provenance.as_ref());
        Provenance {
            seed: self.seed.or(resumed.map(|resumed| resumed.seed)).unwrap_or(seed),
            sampler: self.sampler.settings(),
            warmup: self.warmup.or(resumed.and_then(|resumed| resumed.warmup)),
            thin: self.thin.or(resumed.map(|resumed| resumed.thin)).unwrap_or(1),
            stop: Stop::Unfinished,
            check_at: None,
            facts: Facts::of(&mut *self.target.copy()),
        }
    }
}

/// Where a chain would start by itself. The gradient is checked there if asked.
pub(super) fn own_start(
    run: &Run,
    seed: u64,
    number: usize,
    check: bool,
) -> Result<(Point, BoxedState)> {
    let started = guard(|| {
        let (mut density, mut rng) = (run.target.copy(), generator(seed, number as u64));
        let mut watched = GradientUse::new(&mut *density);
        let (mut point, state) = run.starts.find(number, &mut watched, &run.sampler, &mut rng)?;
        if number == 0 {
            require_repeatable(&mut Target::new(&mut watched, &mut point))?;
        }
        if check {
            gradient::check(run, &point, &watched.differentiated, seed)?;
        }
        Ok((point, state))
    });
    started.map_err(|error| match error {
        Error::Panic { .. } => Error::InvalidStart { chain: number, cause: error.to_string() },
        other => other,
    })
}

pub(super) fn start<'a>(run: &'a Run) -> Result<Prepared<'a>> {
    let (numbers, provenance) = (run.numbers()?, run.provenance(new_seed()));
    run.require_room(numbers.len())?;
    let first = own_start(run, provenance.seed, 0, run.check_gradient)?;
    for &number in numbers.iter().filter(|&&number| number > 0 && run.starts.points.is_some()) {
        own_start(run, provenance.seed, number, false)?;
    }
    let chain = empty_chain(run, &numbers, &statistics(run, &first.1));
    let stage = RunStage::Shared(Box::new(SharedWarmup::new(run, provenance.seed, first)));
    Ok(Prepared { chain, provenance, stage })
}

fn empty_chain(run: &Run, numbers: &[usize], statistics: &[String]) -> Chain {
    let (quantities, statistics) = (run.quantities(), Schema::statistics(statistics));
    let trace = |&number| Trace {
        number,
        columns: vec![Vec::new(); quantities.len()],
        statistics: vec![Vec::new(); statistics.len()],
        ..Trace::default()
    };
    let traces = numbers.iter().map(trace).collect();
    Chain { quantities, statistics, traces, provenance: None }
}

/// What a run returns that is cancelled before it is ready: the `earlier` chain as it was, or one that has not begun.
pub(super) fn unprepared<'a>(run: &Run, earlier: Option<Chain>) -> Result<Prepared<'a>> {
    let mut chain = match earlier {
        Some(chain) => chain,
        None => {
            let mut chain = empty_chain(run, &run.numbers()?, &STATISTICS.map(Measure::name));
            for trace in &mut chain.traces {
                trace.continuation = pack(Holds::Nothing, &())?;
            }
            chain
        }
    };
    let provenance = chain.provenance.take().unwrap_or_else(|| run.provenance(new_seed()));
    Ok(Prepared { chain, provenance, stage: RunStage::Chains(Vec::new()) })
}

/// Takes up the chain of an earlier run, if that had the same target, sampler and settings.
pub(super) fn restore<'a>(run: &'a Run, mut chain: Chain) -> Result<Prepared<'a>> {
    run.require_room(chain.traces.len())?;
    let refuse = |cause: String| Error::CannotResume { cause };
    let is_whole = chain.traces.iter().all(|trace| !trace.continuation.is_empty());
    let provenance = chain.provenance.take().filter(|_| is_whole);
    let provenance = provenance.ok_or_else(|| {
        refuse("the chain was imported or edited, or one of its chains failed".into())
    })?;
    let (wanted, numbers) = (run.provenance(provenance.seed), run.numbers()?);
    if let Some(cause) = difference((&chain.quantities, &provenance), (&run.quantities(), &wanted))
    {
        return Err(refuse(cause));
    }
    if numbers != numbers_of(&chain) {
        let (then, now) = (in_words(&numbers_of(&chain)), in_words(&numbers));
        return Err(refuse(format!("the chains were {then} and are now {now}")));
    }
    let kept = |trace: &Trace| trace.transitions / provenance.thin as u64 == trace.len() as u64;
    if !run.watchers.discard_draws && !chain.traces.iter().all(kept) {
        return Err(refuse("the earlier run did not keep its draws, and this one does".into()));
    }
    let first = &chain.traces[0];
    let stage = match holds(&first.continuation)? {
        Holds::Nothing => return start(run),
        Holds::Shared => {
            let shared = SharedWarmup::restore(run, provenance.seed, &first.continuation)?;
            let (point, state) = shared.first();
            guard(|| require_same(run, &chain, first, shared.centres(), point, state))?;
            RunStage::Shared(Box::new(shared))
        }
        Holds::Chain => RunStage::Chains(restore_workers(run, provenance.seed, &chain)?),
    };
    if run.watchers.discard_draws {
        chain.traces.iter_mut().flat_map(Trace::series_mut).for_each(Vec::clear);
    }
    Ok(Prepared { chain, provenance, stage })
}

/// The workers that left the traces of `chain`, if the target is still the one they sampled.
pub(super) fn restore_workers<'a>(
    run: &'a Run,
    seed: u64,
    chain: &Chain,
) -> Result<Vec<Worker<'a>>> {
    let restore = |trace: &Trace| {
        let worker = Worker::restore(run, seed, trace)?;
        require_same(run, chain, trace, worker.centres(), worker.point(), worker.state())
            .map(|()| worker)
    };
    chain.traces.iter().map(|trace| guard(|| restore(trace))).collect()
}

/// Refuses a target or sampler that does not agree with a stored point and state.
fn require_same(
    run: &Run,
    chain: &Chain,
    trace: &Trace,
    centres: &[f64],
    point: &Point,
    state: &BoxedState,
) -> Result<()> {
    let change = match statistics(run, state) == chain.statistics.names {
        true => changed_density(run, centres, point, trace.number)?
            .or_else(|| changed_derivation(run, chain, trace)),
        false => Some("the sampler's state or statistics have changed".into()),
    };
    change.map_or(Ok(()), |cause| Err(Error::CannotResume { cause }))
}

/// How the quantities or the settings of two runs differ, if they do.
pub(super) fn difference(
    (columns, then): (&Schema, &Provenance),
    (new_columns, now): (&Schema, &Provenance),
) -> Option<String> {
    let described = |columns: &Schema, index: usize| {
        columns.names.get(index).map_or("absent".into(), |name| {
            let (lower, upper) = columns.bounds(index);
            format!("`{name}` ({:?}, {lower} to {upper})", columns.kind(index))
        })
    };
    let is_same = |&index: &usize| described(columns, index) == described(new_columns, index);
    let first = (0..columns.len()).take_while(is_same).count();
    let warmup = |length: Option<usize>| length.map_or("automatic".into(), |n| n.to_string());
    let pairs = [
        (&*format!("quantity {first}"), described(columns, first), described(new_columns, first)),
        ("the sampler", then.sampler.clone(), now.sampler.clone()),
        ("the seed", then.seed.to_string(), now.seed.to_string()),
        ("the warm-up", warmup(then.warmup), warmup(now.warmup)),
        ("the thinning", then.thin.to_string(), now.thin.to_string()),
    ];
    let (what, then, now) = pairs.into_iter().find(|(_, then, now)| then != now)?;
    Some(format!("{what} was {then:.300} and is now {now:.300}"))
}

fn changed_density(
    run: &Run,
    centres: &[f64],
    point: &Point,
    number: usize,
) -> Result<Option<String>> {
    let (mut density, mut scratch) = (run.centred(centres), point.clone());
    let mut target = Target::new(&mut *density, &mut scratch);
    let (position, then) = (point.position(), point.log_density());
    let (now, mut gradient) = (target.log_density(position)?, vec![0.0; position.len()]);
    // The sampler may have come by its value in any of three ways, which can round differently.
    let is_same = is_near(now, then)
        || is_near(target.log_density_of_values(point.values())?, point.log_density_of_values())
        || target
            .log_density_with_gradient(position, &mut gradient)
            .is_ok_and(|now| is_near(now, then));
    Ok((!is_same).then(|| {
        format!(
            "the model or its data have changed, as the log density where chain {number} stopped \
             was {then} and is now {now}"
        )
    }))
}

fn changed_derivation(run: &Run, chain: &Chain, trace: &Trace) -> Option<String> {
    let last: Vec<f64> =
        trace.columns.iter().map(|draws| draws.last().copied()).collect::<Option<_>>()?;
    let mut density = run.target.copy();
    let (values, then) = last.split_at(density.parameters().len());
    let mut now = vec![0.0; then.len()];
    if !now.is_empty() {
        density.derive(values, &mut now);
    }
    let index = now.iter().zip(then).position(|(&now, &then)| !is_near(now, then))?;
    Some(format!(
        "`{}` is now derived in another way",
        chain.quantities.names[values.len() + index]
    ))
}

fn is_near(now: f64, then: f64) -> bool {
    match then.is_finite() {
        true => (now - then).abs() <= ROUNDING.0 + ROUNDING.1 * then.abs(),
        false => now == then || now.is_nan() && then.is_nan(),
    }
}

fn numbers_of(chain: &Chain) -> Vec<usize> {
    chain.traces.iter().map(|trace| trace.number).collect()
}

fn in_words(numbers: &[usize]) -> String {
    format!("[{}]", list(numbers.iter().map(usize::to_string)))
}
