//! Advancing all chains in rounds until the run is over.

use std::sync::atomic::{AtomicBool, Ordering};

use rayon::prelude::*;

use super::Run;
use super::worker::{Round, Worker, guard};
use crate::chain::{Chain, Column, Kind, Provenance, Stop, Trace, Verdict};
use crate::error::require_count;
use crate::{Error, Result};

const DEFAULT_CHAINS: usize = 4;
const MOST_CHAINS: usize = 10_000;
/// The most numbers that one run may store: 32 GiB.
const MOST_VALUES: usize = u32::MAX as usize;
/// The draws of each chain before convergence is first checked.
const FIRST_ROUND: usize = 1000;
/// By default a run gives up at this many draws of each chain, or this many numbers in all.
const DEFAULT_LIMITS: (usize, usize) = (100_000, 125_000_000);

pub(super) struct Driver<'a> {
    run: &'a Run<'a>,
    provenance: Provenance,
    chain: Chain,
    workers: Vec<Worker<'a>>,
    pool: Option<rayon::ThreadPool>,
}

impl<'a> Driver<'a> {
    /// Checks the settings and starts or restores every chain.
    pub fn new(run: &'a Run<'a>) -> Result<Self> {
        let counts = [
            ("chains", run.chains, 1, MOST_CHAINS),
            ("warmup", run.warmup, 0, MOST_VALUES),
            ("draws", run.draws, 1, MOST_VALUES),
            ("max_draws", run.max_draws, 1, MOST_VALUES),
            ("thin", run.thin, 1, MOST_VALUES),
            ("threads", run.threads, 1, MOST_CHAINS),
        ];
        for (name, value, least, most) in counts {
            value.map_or(Ok(()), |value| require_count(name, value, least, most))?;
        }
        let density = run.target.copy();
        density.parameters().validate()?;
        let mut columns = Column::of(density.parameters());
        columns.extend(
            density.derived_names().into_iter().map(|name| Column::new(name, Kind::Derived)),
        );
        let (provenance, chain, workers) = match run.resumed {
            Some(chain) => restore(run, &columns, chain)?,
            None => start(run, columns)?,
        };
        let pool = run.threads.filter(|&threads| threads > 1).map(|threads| {
            let pool =
                rayon::ThreadPoolBuilder::new().num_threads(threads.min(workers.len())).build();
            pool.map_err(|error| {
                Error::invalid("threads", threads, format!("{error}; ask for fewer"))
            })
        });
        Ok(Self { run, provenance, chain, workers, pool: pool.transpose()? })
    }

    pub fn run(mut self) -> Result<Chain> {
        let per_draw =
            self.workers.len() * (self.chain.columns.len() + self.chain.statistics.len());
        let made = self.chain.traces.iter().map(Trace::len).max().unwrap_or(0);
        let default_limit = (DEFAULT_LIMITS.1 / per_draw).clamp(FIRST_ROUND, DEFAULT_LIMITS.0);
        let limit = self.run.max_draws.unwrap_or(made + default_limit);
        let mut draws = self.run.draws.unwrap_or(FIRST_ROUND.min(limit)).max(made);
        self.reserve(draws)?;
        // Each round is longer than the last, up to the limit.
        loop {
            if let Some((number, source)) = self.advance(draws) {
                let chain = Box::new(self.finish(Stop::Failed, Some(number)));
                return Err(Error::ChainFailed { number, source: Box::new(source), chain });
            }
            if self.run.draws.is_some() {
                return Ok(self.finish(Stop::Draws, None));
            }
            let (stop, causes) = match self.chain.verdict() {
                Verdict::Converged { .. } => return Ok(self.finish(Stop::Converged, None)),
                Verdict::Hopeless { causes } => (Stop::GaveUp, causes),
                Verdict::NeedsMoreDraws { causes, growth } => {
                    let more = (draws as f64 * growth.max(1.25).min(3.0)).ceil() as usize;
                    if draws < limit && self.reserve(more.min(limit)).is_ok() {
                        draws = more.min(limit);
                        continue;
                    }
                    (Stop::DrawLimit, causes)
                }
            };
            let cause =
                causes.iter().map(|warning| format!("- {warning}")).collect::<Vec<_>>().join("\n");
            return Err(Error::NotConverged { cause, chain: Box::new(self.finish(stop, None)) });
        }
    }

    /// Makes room for exactly this many draws of each chain.
    fn reserve(&mut self, draws: usize) -> Result<()> {
        let too_many =
            || Error::invalid("draws", draws, "they do not fit in memory; keep fewer, with `thin`");
        let per_draw =
            self.workers.len() * (self.chain.columns.len() + self.chain.statistics.len());
        if draws.saturating_mul(per_draw) > MOST_VALUES {
            return Err(too_many());
        }
        let mut columns = self
            .chain
            .traces
            .iter_mut()
            .flat_map(|t| t.columns.iter_mut().chain(&mut t.statistics));
        columns
            .try_for_each(|column| column.try_reserve_exact(draws - column.len()))
            .map_err(|_| too_many())
    }

    /// Takes every chain to this many draws. Returns the first chain to fail, and its error.
    fn advance(&mut self, draws: usize) -> Option<(usize, Error)> {
        let halt = AtomicBool::new(false);
        let round = Round {
            draws,
            warmup: self.provenance.warmup,
            thin: self.provenance.thin,
            halt: &halt,
        };
        let work = |(worker, trace): (&mut Worker, &mut Trace)| {
            let error = worker.advance(trace, &round).err()?;
            halt.store(true, Ordering::Relaxed);
            Some((trace.number, error))
        };
        let (workers, traces) = (&mut self.workers, &mut self.chain.traces);
        if self.run.threads == Some(1) || workers.len() == 1 {
            return workers.iter_mut().zip(traces).find_map(work);
        }
        let mut in_parallel =
            || workers.par_iter_mut().zip(&mut *traces).with_max_len(1).find_map_first(work);
        match &self.pool {
            Some(pool) => pool.install(in_parallel),
            None => in_parallel(),
        }
    }

    fn finish(mut self, stop: Stop, failed: Option<usize>) -> Chain {
        for (worker, trace) in self.workers.iter().zip(&mut self.chain.traces) {
            // A state that cannot be saved costs only the chance to resume, never the draws.
            let saved = failed.is_none().then(|| worker.continuation().ok()).flatten();
            trace.continuation = saved.unwrap_or_default();
            trace.columns.iter_mut().chain(&mut trace.statistics).for_each(Vec::shrink_to_fit);
        }
        Chain { provenance: Some(Provenance { stop, ..self.provenance }), ..self.chain }
    }
}

type Prepared<'a> = (Provenance, Chain, Vec<Worker<'a>>);

fn start<'a>(run: &'a Run, columns: Vec<Column>) -> Result<Prepared<'a>> {
    let starts = run.starts.points.as_ref().map(Vec::len);
    let chains = run.chains.or(starts).unwrap_or(DEFAULT_CHAINS);
    if starts.is_some_and(|starts| starts != chains || !(1..=MOST_CHAINS).contains(&starts)) {
        let remedy =
            format!("give one for each chain, from 1 to {MOST_CHAINS}; there are {chains} chains");
        return Err(Error::invalid("the number of starts", starts.unwrap_or(0), remedy));
    }
    let seed = run.seed.unwrap_or_else(rand::random);
    let workers = (0..chains).map(|number| {
        guard(|| Worker::start(run, seed, number)).map_err(|error| match error {
            Error::Panic { .. } => Error::InvalidStart { chain: number, cause: error.to_string() },
            other => other,
        })
    });
    let workers = workers.collect::<Result<Vec<_>>>()?;
    let statistics = workers[0].statistics();
    let trace = |number| Trace {
        number,
        columns: vec![Vec::new(); columns.len()],
        statistics: vec![Vec::new(); statistics.len()],
        ..Trace::default()
    };
    let traces = (0..chains).map(trace).collect();
    let (sampler, thin) = (run.sampler.settings(), run.thin.unwrap_or(1));
    let provenance =
        Provenance { seed, sampler, warmup: run.warmup, thin, stop: Stop::Draws, check_at: None };
    Ok((
        provenance.clone(),
        Chain { columns, statistics, traces, provenance: Some(provenance) },
        workers,
    ))
}

fn restore<'a>(run: &'a Run, columns: &[Column], chain: &Chain) -> Result<Prepared<'a>> {
    let refuse = |value: &str| {
        Error::invalid(
            "the chain to resume",
            value,
            "resume a chain as its run returned it, with the same target and settings",
        )
    };
    let provenance = chain
        .provenance
        .clone()
        .filter(|_| chain.traces.iter().all(|t| !t.continuation.is_empty()));
    let provenance = provenance.ok_or_else(|| refuse("imported, edited or failed"))?;
    let differences = [
        ("for other parameters", chain.columns != columns),
        (
            "from another sampler or its other settings",
            provenance.sampler != run.sampler.settings(),
        ),
        ("from another seed", run.seed.is_some_and(|seed| seed != provenance.seed)),
        ("from another warm-up", run.warmup.is_some() && run.warmup != provenance.warmup),
        ("thinned otherwise", run.thin.is_some_and(|thin| thin != provenance.thin)),
        (
            "of another number of chains",
            run.chains.is_some_and(|chains| chains != chain.traces.len()),
        ),
    ];
    if let Some((difference, _)) = differences.iter().find(|(_, differs)| *differs) {
        return Err(refuse(difference));
    }
    let workers =
        chain.traces.iter().map(|trace| guard(|| Worker::restore(run, provenance.seed, trace)));
    let workers = workers.collect::<Result<_>>()?;
    let provenance = Provenance { stop: Stop::Draws, ..provenance };
    Ok((provenance.clone(), Chain { provenance: Some(provenance), ..chain.clone() }, workers))
}
