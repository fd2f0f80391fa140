//! A likelihood whose data is spread over ranks.
//!
//! Only the leader samples. It sends each point to the other ranks and adds up their answers in
//! the order of their ranks, so the sum does not depend on timing or on MPI's own reductions.

use std::sync::{Arc, Mutex};

use super::Cluster;
use super::link::{LEADER, Link, Message, ended, out_of_step};
use crate::control::{guard, lock};
use crate::density::{Evaluation, LogDensity, Parameters, Prior, Schema};
use crate::{Error, Generator, Result};

const NO_PRIOR: &str =
    "the sharded density's prior cannot be drawn from; give a `Model` as the prior";

impl Cluster {
    /// Calls `work` on rank 0 with the density that is `prior` plus every rank's `shard` of the
    /// log likelihood, while the other ranks evaluate their shards for it.
    ///
    /// Every rank must call it. Rank 0 gets the result of `work` and the others `None`; after an
    /// error on any rank, all get an error with its message. Prior and shards must have the same
    /// parameters. A density that knows its own [prior](LogDensity::prior), like a `Model`, gives
    /// only that as `prior` and only the rest as `shard`, so each rank can pass its model as both.
    ///
    /// ```no_run
    /// use ergodic::prelude::*;
    /// use ergodic::run::Cluster;
    ///
    /// let cluster = Cluster::join()?;
    /// let own: Vec<f64> = (cluster.rank()..1000).step_by(cluster.size()).map(|i| i as f64).collect();
    /// let prior = density(1, |x| -0.5 * (x[0] / 1000.0).powi(2));
    /// let shard = density(1, |x| -0.5 * own.iter().map(|y| (y - x[0]).powi(2)).sum::<f64>());
    /// if let Some(chain) = cluster.sharded(&prior, &shard, |posterior| sample(posterior).run())? {
    ///     println!("{}", chain.summary());
    /// }
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn sharded<T>(
        &self,
        prior: &(impl LogDensity + Clone + Send),
        shard: &(impl LogDensity + Clone + Send),
        work: impl FnOnce(&Sharded) -> Result<T>,
    ) -> Result<Option<T>> {
        let (link, parameters) = (&self.link, prior.parameters());
        let shard = Shard {
            whole: Box::new(shard.clone()),
            prior: prior_alone(shard),
            scratch: Vec::new(),
        };
        if link.rank != LEADER {
            return serve(link, shard).and_then(ended);
        }
        link.end(guard(|| {
            shard.require(parameters)?;
            engage(link, parameters)?;
            let prior = prior_alone(prior).unwrap_or_else(|| Box::new(prior.clone()));
            let parts = Arc::new(Mutex::new(Parts { link, prior, shard }));
            work(&Sharded { parameters, parts, likelihood_power: 1.0 })
        }))
    }
}

/// The sum of a prior and all ranks' shards, as [`Cluster::sharded`] offers it.
///
/// Its evaluations take all ranks, so they happen one at a time, however many threads ask.
/// It has the [`Prior`] of the density given as the prior, but not its own transform.
#[derive(Clone)]
pub struct Sharded<'c> {
    parameters: &'c Parameters,
    parts: Arc<Mutex<Parts<'c>>>,
    /// Outside the shared parts, as each chain tempers its own clone.
    likelihood_power: f64,
}

pub(super) type Density<'c> = Box<dyn LogDensity + Send + 'c>;

struct Parts<'c> {
    link: &'c Link,
    prior: Density<'c>,
    shard: Shard<'c>,
}

impl Sharded<'_> {
    fn evaluate(
        &self,
        values: &[f64],
        mut gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        let parts = &mut *lock(&self.parts);
        match evaluate(&mut *parts.prior, values, gradient.as_deref_mut())? {
            Some(prior) if prior.is_finite() && self.likelihood_power != 0.0 => {
                parts.add_shards(prior, self.likelihood_power, values, gradient)
            }
            prior => Ok(prior),
        }
    }
}

impl Parts<'_> {
    /// Adds `power` times every rank's log likelihood to `start`, and its slopes to `gradient`.
    fn add_shards(
        &mut self,
        start: f64,
        power: f64,
        values: &[f64],
        mut gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        let Self { link, shard, .. } = self;
        let mut sum = Some(start);
        let with_gradient = gradient.is_some();
        link.send(link.peers(), &Message::Evaluate { values: values.to_vec(), with_gradient });
        // Every answer is collected before any error returns, so that the ranks stay in step.
        let mut answers = vec![Ok(shard.answer(values, with_gradient))];
        answers.extend(link.peers().map(|rank| link.receive(rank)));
        for (rank, answer) in answers.into_iter().enumerate() {
            match answer? {
                Message::Evaluated(value, slopes) => {
                    sum = sum.zip(value).map(|(sum, value)| sum + power * value);
                    let sums = gradient.iter_mut().flat_map(|gradient| gradient.iter_mut());
                    sums.zip(slopes).for_each(|(sum, slope)| *sum += power * slope);
                }
                Message::Failed { message, .. } => return Err(Error::Rank { rank, message }.into()),
                _ => return Err(out_of_step(rank).into()),
            }
        }
        Ok(sum)
    }
}

impl LogDensity for Sharded<'_> {
    fn parameters(&self) -> &Parameters {
        self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok(self.evaluate(values, None)?.unwrap_or(f64::NAN))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.evaluate(values, Some(gradient))
    }

    fn prior(&mut self) -> Option<&mut dyn Prior> {
        lock(&self.parts).prior.prior()?;
        Some(self)
    }

    fn derived_names(&self) -> Vec<String> {
        lock(&self.parts).prior.derived_names()
    }

    fn derived(&self) -> Schema {
        lock(&self.parts).prior.derived()
    }

    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        lock(&self.parts).prior.derive(values, derived);
    }
}

impl Prior for Sharded<'_> {
    fn defect(&self) -> Option<String> {
        lock(&self.parts).prior.prior().map_or(Some(NO_PRIOR.into()), |prior| prior.defect())
    }

    fn draw(&mut self, values: &mut [f64], rng: &mut Generator) -> Evaluation<()> {
        lock(&self.parts).prior.prior().ok_or(NO_PRIOR)?.draw(values, rng)
    }

    fn log_likelihood(&mut self, values: &[f64]) -> Evaluation {
        Ok(lock(&self.parts).add_shards(0.0, 1.0, values, None)?.unwrap_or(f64::NAN))
    }

    fn set_likelihood_power(&mut self, power: f64) {
        self.likelihood_power = power;
    }

    fn likelihood_power(&self) -> f64 {
        self.likelihood_power
    }
}

/// One rank's share of the log likelihood.
pub(super) struct Shard<'c> {
    whole: Density<'c>,
    /// The part of `whole` that is prior, and so must be taken off.
    prior: Option<Density<'c>>,
    scratch: Vec<f64>,
}

impl<'c> Shard<'c> {
    /// One that is all of a density.
    pub fn whole(density: Density<'c>) -> Self {
        Self { whole: density, prior: None, scratch: Vec::new() }
    }

    fn require(&self, parameters: &Parameters) -> Result<()> {
        if self.whole.parameters() == parameters {
            return Ok(());
        }
        let remedy = "declare the same parameters on every rank, and in the prior and every shard";
        Err(Error::invalid("the density or shard", "over other parameters than rank 0's", remedy))
    }

    fn answer(&mut self, values: &[f64], with_gradient: bool) -> Message {
        let answer = guard(|| {
            let mut gradient = vec![0.0; if with_gradient { values.len() } else { 0 }];
            Ok(match self.evaluate(values, &mut gradient) {
                Ok(value) => Message::Evaluated(value, gradient),
                Err(error) => failure(error),
            })
        });
        answer.unwrap_or_else(failure)
    }

    /// An empty `gradient` asks for none.
    fn evaluate(&mut self, values: &[f64], gradient: &mut [f64]) -> Evaluation<Option<f64>> {
        let with_gradient = !gradient.is_empty();
        let whole = evaluate(&mut *self.whole, values, with_gradient.then_some(gradient))?;
        let Some(prior) = &mut self.prior else { return Ok(whole) };
        self.scratch.resize(gradient.len(), 0.0);
        let prior = evaluate(&mut **prior, values, with_gradient.then_some(&mut self.scratch))?;
        gradient.iter_mut().zip(&self.scratch).for_each(|(slope, prior)| *slope -= prior);
        Ok(whole.zip(prior).map(|(whole, prior)| whole - prior))
    }
}

/// Has the other ranks [`serve`], and fails if one has other parameters.
pub(super) fn engage(link: &Link, parameters: &Parameters) -> Result<()> {
    link.send(link.peers(), &Message::Serve(parameters.clone()));
    // Every answer is taken before any is judged, so that none is left over for later work.
    let answers = Vec::from_iter(link.peers().map(|rank| (rank, link.receive(rank))));
    for (rank, answer) in answers {
        if let Message::Failed { message, .. } = answer? {
            return Err(Error::Rank { rank, message });
        }
    }
    Ok(())
}

/// Answers the leader until it ends the work, with the error that this returns if any.
pub(super) fn serve(link: &Link, mut shard: Shard) -> Result<Option<String>> {
    loop {
        match link.receive(LEADER)? {
            Message::Serve(parameters) => {
                let ready = |()| Message::Evaluated(None, Vec::new());
                link.send([LEADER], &shard.require(&parameters).map_or_else(failure, ready));
            }
            Message::Evaluate { values, with_gradient } => {
                link.send([LEADER], &shard.answer(&values, with_gradient));
            }
            Message::End(error) => return Ok(error),
            _ => return Err(out_of_step(LEADER)),
        }
    }
}

/// A copy of a density without its likelihood, if it can tell the two apart.
fn prior_alone<'c>(density: &(impl LogDensity + Clone + Send + 'c)) -> Option<Density<'c>> {
    let mut copy = density.clone();
    copy.prior()?.set_likelihood_power(0.0);
    Some(Box::new(copy))
}

pub(super) fn evaluate(
    density: &mut dyn LogDensity,
    values: &[f64],
    gradient: Option<&mut [f64]>,
) -> Evaluation<Option<f64>> {
    match gradient {
        Some(gradient) => density.log_density_with_gradient(values, gradient),
        None => density.log_density(values).map(Some),
    }
}

fn failure(error: impl ToString) -> Message {
    Message::Failed { chain: None, message: error.to_string() }
}
