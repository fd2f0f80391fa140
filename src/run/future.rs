//! Cross-validation of a series, by fits to its first steps.

use std::fmt::Display;

use super::refit::{in_refit, precise_scores};
use super::sample::sample;
use crate::chain::{Chain, Elpd};
use crate::compare::{FutureScores, Score};
use crate::control::{self, Task};
use crate::error::require_count;
use crate::model::{Model, Steps};
use crate::{Error, Result};

/// A fit to the steps before a place among the scored ones, and its score there.
struct Refit {
    place: usize,
    score: Score,
    chain: Chain,
}

impl Chain {
    /// Scores each step of a series, from step `first` on, by a fit to only the steps before it
    /// (Bürkner, Gabry and Vehtari 2020). Steps are counted from 0, so the smallest fit has `first` of them.
    ///
    /// Step t is row t of each observed statement, hidden Markov model and state space, or element t of an
    /// observed series. A statement with one row belongs to step 0. All data of a step are scored together.
    ///
    /// A refit serves for later steps by Pareto smoothed importance sampling, until k is too high
    /// or a score too imprecise. It is an error if a refit does not converge.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let y = [0.1, 0.5, 0.4, 1.0, 1.3, 1.1, 1.8, 2.1, 1.9, 2.6];
    /// let model = Model::build(|m| {
    ///     m.state_space("y", y, StateSpace::new((0.0, 5.0), 1.0, m.param("step", half_normal(1.0)), 1.0, 0.2));
    /// })?;
    /// let ahead = sample(&model).seed(1).run()?.leave_future_out(&model, 5)?;
    /// assert!(ahead.pointwise["y[8]"] > ahead.pointwise["y[9]"]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn leave_future_out(&self, model: &Model, first: usize) -> Result<Elpd> {
        control::long_call(|| {
            let steps = Steps::by_row(model)?;
            if steps.len() < 3 {
                let remedy = "observe a series of 3 or more rows, or give the time of each statement to `leave_future_out_at`";
                return Err(Error::invalid("the number of steps", steps.len(), remedy));
            }
            require_count("the first step to score", first, 1, steps.len() - 2)?;
            self.score_future(model, &steps, first)
        })
    }

    /// [`leave_future_out`](Self::leave_future_out) where rows share a time, or series differ in length.
    /// `times` has that of each row, missing ones too, statement by statement. Those from `first` on are scored.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let (year, count) = ([2021, 2022, 2023, 2021, 2022, 2023], [4, 6, 3, 5, 2, 7]);
    /// let model = Model::build(|m| m.observe("count", count, poisson(m.param("rate", gamma(2.0, 0.5)))))?;
    /// let ahead = sample(&model).seed(1).run()?.leave_future_out_at(&model, year, 2022)?;
    /// assert!(ahead.pointwise["time[2023]"] < 0.0);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn leave_future_out_at<T: Ord + Display>(
        &self,
        model: &Model,
        times: impl IntoIterator<Item = T>,
        first: T,
    ) -> Result<Elpd> {
        control::long_call(|| {
            let (steps, times) = Steps::by_time(model, times)?;
            if first <= times[0] {
                let remedy =
                    format!("give one after {}, to leave data for the first fit", times[0]);
                return Err(Error::invalid("the first time to score", first, remedy));
            }
            self.score_future(model, &steps, times.partition_point(|time| *time < first))
        })
    }

    fn score_future(&self, model: &Model, steps: &Steps, first: usize) -> Result<Elpd> {
        self.require_fit_of(model)?;
        let mut scores = FutureScores::new(self, steps, first)?;
        let task = Task::begin("steps", Some(scores.len()));
        let refit = |place: usize, earlier: Option<&Chain>, scores: &FutureScores| {
            let (step, name) = scores.step(place);
            let past = steps.before(step, model);
            let mut run = sample(&past).seed(self.seed().unwrap_or(0).wrapping_add(step as u64));
            if let Some(earlier) = earlier {
                run = run.warm_start(earlier);
            }
            match precise_scores(&run, &|chain| scores.score_at(place, &past, chain)) {
                Ok((own, chain)) => Ok(Refit { place, score: own[0], chain }),
                Err(error) => Err(in_refit(error, &format!("`{name}` and the later steps"))),
            }
        };
        // The fit to all steps is too narrow to start the first refit from.
        let mut current = refit(0, None, &scores)?;
        // The refits at later places, the nearest last.
        let mut ahead = Vec::<Refit>::new();
        // Each round adds a refit at a new place, or goes on to the next one.
        loop {
            let limit = ahead.last().map_or(scores.len(), |next| next.place);
            let reached = scores.advance(current.place..limit, current.score, &current.chain)?;
            if reached < limit {
                ahead.push(refit(reached, Some(&current.chain), &scores)?);
            }
            let next = ahead.last().map_or(self, |next| &next.chain);
            if reached > current.place + 1 && !scores.covers(&current.chain, next)? {
                ahead.push(refit(current.place.midpoint(reached), Some(&current.chain), &scores)?);
                continue;
            }
            task.add(reached - current.place);
            let Some(next) = ahead.pop() else { break };
            current = next;
        }
        scores.finish()
    }
}
