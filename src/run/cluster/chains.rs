//! Chains spread over ranks.
//!
//! The leader drives the run as it would a local one, and holds the whole chain. It starts every
//! chain and lends most of them out as continuations. The other ranks send back each turn's draws
//! with a new continuation, just what a checkpoint would get.

use std::ops::Range;
use std::sync::mpsc;
use std::time::Duration;
use std::{mem, thread};

use super::Cluster;
use super::link::{LEADER, Link, Message, NAP, ended, out_of_step};
use crate::chain::{Chain, Stop};
use crate::control::clock::Instant;
use crate::control::{Cancel, guard, lock};
use crate::diagnostics::Trace;
use crate::run::driver::Driver;
use crate::run::prepare::restore_workers;
use crate::run::round::{Executor, Fault, Round};
use crate::run::round_plan::RoundPlan;
use crate::run::settings::Run;
use crate::run::thread_pool::ThreadPool;
use crate::sampler::Sampler;
use crate::{Error, Result};

impl Run<'_> {
    /// As [`run`](Self::run), with the chains spread over the ranks of a cluster.
    ///
    /// Every rank must call it. Rank 0 gets the whole chain, bit for bit that of a local run, and
    /// the others get `None`; after an error on any rank, all get an error with its message.
    /// The settings that count are rank 0's, and so are the observers and the checkpoint. Only
    /// [`threads`](Self::threads) and [`cancel_with`](Self::cancel_with) apply on each rank.
    pub fn run_across(&self, cluster: &Cluster) -> Result<Option<Chain>> {
        let link = &cluster.link;
        if link.rank == LEADER { link.end(guard(|| lead(self, link))) } else { follow(self, link) }
    }
}

/// Which of so many chains a rank advances. The first ranks get any that are left over.
fn share(rank: usize, size: usize, chains: usize) -> Range<usize> {
    let start = |rank: usize| rank * (chains / size) + rank.min(chains % size);
    start(rank)..start(rank + 1)
}

fn lead(run: &Run, link: &Link) -> Result<Chain> {
    let (mut driver, mut workers) = Driver::new(run)?;
    let Chain { quantities, statistics, traces, provenance } = &mut driver.chain;
    let provenance = provenance.as_ref().expect("a run has its provenance");
    for rank in link.peers() {
        let lent = share(rank, link.size, workers.len()).map(|index| {
            let trace = &mut traces[index];
            workers[index].seal(trace)?;
            Ok(Trace {
                columns: vec![Vec::new(); quantities.len()],
                statistics: vec![Vec::new(); statistics.len()],
                tuning: trace.tuning.clone(),
                visit_counts: trace.visit_counts.clone(),
                continuation: trace.continuation.clone(),
                warmup_draws: Vec::new(),
                ..*trace
            })
        });
        let (seed, sampler) = (provenance.seed, provenance.sampler.clone());
        let (traces, quantities, statistics) =
            (lent.collect::<Result<_>>()?, quantities.clone(), statistics.clone());
        link.send([rank], &Message::Adopt { seed, sampler, quantities, statistics, traces });
    }
    workers.truncate(share(LEADER, link.size, workers.len()).end);
    driver.saves = true;
    driver.run(&mut Ranks { link, pool: ThreadPool::new(workers, run.threads)? })
}

/// All ranks, as the leader sees them.
struct Ranks<'a> {
    link: &'a Link,
    /// The leader's own chains, which come first.
    pool: ThreadPool<'a>,
}

impl Executor for Ranks<'_> {
    fn advance(&mut self, traces: &mut [Trace], round: &Round) {
        let (link, pool) = (self.link, &mut self.pool);
        let chains = traces.len();
        let (own, lent) = traces.split_at_mut(share(LEADER, link.size, chains).end);
        let lent_to = |rank| {
            let Range { start, end } = share(rank, link.size, chains);
            start - (chains - lent.len())..end - (chains - lent.len())
        };
        let mut busy: Vec<_> = link.peers().map(|rank| (rank, lent_to(rank))).collect();
        link.send(link.peers(), &Message::Advance { plan: round.plan, turn: round.turn });
        // The calling thread keeps listening, so that no rank waits on a long transition here.
        thread::scope(|scope| {
            scope.spawn(|| pool.advance(own, round));
            let mut have_been_told = false;
            while !busy.is_empty() {
                if !have_been_told && round.is_halted(Instant::now()) {
                    link.send(busy.iter().map(|(rank, _)| *rank), &Message::Halt);
                    have_been_told = true;
                }
                thread::sleep(NAP);
                busy.retain(|(rank, share)| {
                    let mut news = std::iter::from_fn(|| link.poll(*rank));
                    news.all(|news| hear(*rank, news, &mut lent[share.clone()], round))
                });
            }
        });
    }

    fn seal(&mut self, traces: &mut [Trace]) {
        self.pool.seal(traces);
    }
}

/// Acts on a message from a rank, and says whether that rank is still in the round.
fn hear(rank: usize, news: Result<Message>, lent: &mut [Trace], round: &Round) -> bool {
    // A fault of the whole rank is put down to its first chain.
    let first = lent.first().map_or(0, |trace| trace.number);
    match news {
        Ok(Message::Update(update, turn)) => {
            let trace = &mut lent[lent.partition_point(|trace| trace.number < update.number)];
            let (seen, mut earlier) = (trace.len(), mem::replace(trace, update));
            for (series, earlier) in trace.series_mut().zip(earlier.series_mut()) {
                earlier.append(series);
                mem::swap(series, earlier);
            }
            trace.warmup_draws.splice(..0, earlier.warmup_draws);
            if let Some(watch) = round.watch {
                round.fail_on(trace.number, watch.look(trace, seen, Some(&round.plan)));
            }
            round.save(trace, turn);
            true
        }
        Ok(Message::Failed { chain, message }) => {
            round.fail_on(chain.unwrap_or(first), Err(Error::Rank { rank, message }));
            true
        }
        Ok(Message::Done(stop)) => {
            stop.inspect(|&stop| round.halt(stop));
            false
        }
        other => {
            round.fail_on(first, other.and(Err(out_of_step(rank))));
            false
        }
    }
}

fn follow(run: &Run, link: &Link) -> Result<Option<Chain>> {
    let mut adopted = Err("it was given no chains".to_owned());
    loop {
        match link.wait(LEADER)? {
            Message::Adopt { seed, sampler, quantities, statistics, traces } => {
                let chain = Chain { quantities, statistics, traces, provenance: None };
                let pool = guard(|| adopt(run, seed, &sampler, &chain));
                adopted = pool.map(|pool| (pool, chain.traces)).map_err(|error| match error {
                    Error::CannotResume { cause } => {
                        format!("its run is not that of rank 0: {cause}")
                    }
                    other => other.to_string(),
                });
            }
            Message::Advance { plan, turn } => {
                let stop = match &mut adopted {
                    Ok((pool, traces)) => work(run, link, pool, traces, plan, turn),
                    Err(message) => {
                        link.send(
                            [LEADER],
                            &Message::Failed { chain: None, message: message.clone() },
                        );
                        None
                    }
                };
                link.send([LEADER], &Message::Done(stop));
            }
            // It crossed with the end of the round.
            Message::Halt => {}
            Message::End(error) => return ended(error),
            Message::Failed { message, .. } => return ended(Some(message)),
            _ => return Err(out_of_step(LEADER)),
        }
    }
}

fn adopt<'a>(run: &'a Run, seed: u64, sampler: &str, chain: &Chain) -> Result<ThreadPool<'a>> {
    run.validate()?;
    if run.quantities() != chain.quantities || run.sampler.settings() != sampler {
        return Err(Error::CannotResume { cause: "the parameters or the sampler differ".into() });
    }
    ThreadPool::new(restore_workers(run, seed, chain)?, run.threads)
}

/// Takes this rank's chains through a round, and says why if that was cut short.
fn work(
    run: &Run,
    link: &Link,
    pool: &mut ThreadPool,
    traces: &mut [Trace],
    plan: RoundPlan,
    turn: Duration,
) -> Option<Stop> {
    let first = traces.first()?.number;
    // `None` marks the end. The bound keeps memory from growing if the leader falls behind.
    let (outbox, updates) = mpsc::sync_channel(traces.len());
    let post = |trace: &mut Trace, turn| {
        outbox.send(Some(Message::Update(trace.clone(), turn))).ok();
        trace.series_mut().for_each(Vec::clear);
        trace.warmup_draws.clear();
        Ok(())
    };
    // The leader keeps the time, and says when to stop.
    let told_to_stop = Cancel::new();
    let began = Instant::now();
    let limits = run.limits(began).without_deadline().and(Some(&told_to_stop), began, None);
    let round = Round { save: Some(&post), ..Round::new(plan, turn, limits) };
    thread::scope(|scope| {
        scope.spawn(|| {
            let advance = || {
                pool.advance(traces, &round);
                Ok(())
            };
            round.fail_on(first, guard(advance));
            outbox.send(None).ok();
        });
        loop {
            match updates.recv_timeout(10 * NAP) {
                Ok(Some(update)) => link.send([LEADER], &update),
                Ok(None) => break,
                Err(_) => {}
            }
            // Within a round the leader has nothing to say but that it is over.
            if link.poll(LEADER).is_some() {
                round.halt(Stop::Cancelled);
                told_to_stop.cancel();
            }
        }
    });
    if let Some(Fault::Chain { number, source }) = lock(&round.fault).take() {
        link.send([LEADER], &Message::Failed { chain: Some(number), message: source.to_string() });
    }
    round.halted.get().copied()
}
