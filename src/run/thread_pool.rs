//! Chains taking turns on the threads of one process.
//!
//! The clock decides only which chain runs next, never what a chain draws.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use super::rewind::Rewinder;
use super::round::{Executor, Round};
use super::worker::{Moment, Worker};
use crate::control::clock::Instant;
use crate::control::{self, ClockStride, REPORT, StrideRule, lock};
use crate::diagnostics::Trace;
use crate::math::threads::allowing;
use crate::{Error, Result};

/// A chain reads the clock after as many transitions as take about 20 microseconds.
const TRANSITIONS: StrideRule =
    StrideRule { quick: Duration::from_micros(20), growth: 2, shrinkage: 2, longest: 256 };

pub(super) struct ThreadPool<'a> {
    workers: Vec<Worker<'a>>,
    rewinders: Vec<Rewinder<Moment>>,
    /// The threads that work beside the calling one.
    helpers: usize,
    /// Where they come from, if not from rayon's current pool.
    pool: Option<rayon_core::ThreadPool>,
    /// The threads that one chain may split an evaluation over.
    each: usize,
}

impl<'a> ThreadPool<'a> {
    pub fn new(workers: Vec<Worker<'a>>, threads: Option<usize>) -> Result<Self> {
        let (all, chains) = (threads.unwrap_or_else(control::threads), workers.len().max(1));
        let helpers = all.min(chains) - 1;
        let own = threads.or((all > rayon_core::current_num_threads()).then_some(all));
        let pool = own.filter(|_| helpers > 0).map(|threads| {
            let pool = rayon_core::ThreadPoolBuilder::new().num_threads(helpers).build();
            pool.map_err(|error| {
                Error::invalid("threads", threads, format!("{error}; ask for fewer"))
            })
        });
        let rewinders = workers.iter().map(|_| Rewinder::default()).collect();
        Ok(Self { workers, rewinders, helpers, pool: pool.transpose()?, each: all / chains })
    }
}

impl Executor for ThreadPool<'_> {
    fn advance(&mut self, traces: &mut [Trace], round: &Round) {
        let chains = self.workers.iter_mut().zip(&mut self.rewinders).zip(traces);
        let waiting = chains.filter(|(_, trace)| !round.plan.is_met_by(trace));
        let queue = Mutex::new(VecDeque::from_iter(waiting));
        let work = || {
            while !round.is_halted(Instant::now()) {
                let Some(((worker, rewinder), trace)) = lock(&queue).pop_front() else { break };
                allowing(self.each, || take_turn(worker, rewinder, trace, round));
                if !round.plan.is_met_by(trace) && !worker.is_spent() {
                    lock(&queue).push_back(((worker, rewinder), trace));
                }
            }
        };
        match &self.pool {
            _ if self.helpers == 0 => work(),
            Some(pool) => pool.in_place_scope(|scope| share(scope, self.helpers, &work)),
            None => rayon_core::in_place_scope(|scope| share(scope, self.helpers, &work)),
        }
    }

    fn seal(&mut self, traces: &mut [Trace]) {
        for (worker, trace) in self.workers.iter().zip(traces) {
            // A state that cannot be encoded costs only the chance to resume, never the draws.
            worker.seal(trace).ok();
        }
    }
}

fn share<'s>(scope: &rayon_core::Scope<'s>, helpers: usize, work: &'s (impl Fn() + Sync)) {
    (0..helpers).for_each(|_| scope.spawn(|_| work()));
    work();
}

/// Advances one chain until its time is up, it has met the plan, or the round is halted.
fn take_turn(
    worker: &mut Worker,
    rewinder: &mut Rewinder<Moment>,
    trace: &mut Trace,
    round: &Round,
) {
    let began = Instant::now();
    let mut stride = ClockStride::new(&TRANSITIONS);
    let mut checked = began;
    let mut report_at = began;
    let mut is_over = false;
    while !is_over {
        let seen = trace.len();
        let was_warm = worker.is_warm();
        let advance = |worker: &mut Worker| worker.advance(trace, round, stride.steps().into());
        match rewinder.attempt(worker, round, (checked, began + round.turn), advance) {
            Some(result) => round.fail_on(trace.number, result),
            None => worker.flush(trace),
        }
        // Steps are repeated only within warm-up, or within sampling.
        if worker.is_warm() != was_warm {
            rewinder.expire();
        }
        let now = Instant::now();
        stride.adapt(now - checked);
        checked = now;
        is_over = round.is_halted(now)
            || round.plan.is_met_by(trace)
            || worker.is_spent()
            || now - began >= round.turn;

        let must_report = is_over || now >= report_at;
        if must_report || round.watch.is_some_and(|watch| watch.needs_each_draw()) {
            worker.flush(trace);
            if let Some(watch) = round.watch {
                round.fail_on(
                    trace.number,
                    watch.look(trace, seen, must_report.then_some(&round.plan)),
                );
            }
        }
        if must_report {
            report_at = now + REPORT;
        }
    }
    if round.save.is_some() {
        round.fail_on(trace.number, worker.seal(trace));
        round.save(trace, checked - began);
    }
}
