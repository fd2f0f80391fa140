//! A costly density that every rank can evaluate, each at another point.
//!
//! Only the leader samples, with a thread for each rank. A thread takes a free rank for each evaluation.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::Cluster;
use super::link::{LEADER, Link, Message, ended, out_of_step};
use super::shards::{Shard, engage, evaluate, serve};
use crate::control::{Control, guard, lock};
use crate::density::{Evaluation, LogDensity, Parameters, Schema};
use crate::{Error, Result};

/// The time between two looks for an answer.
const NAP: Duration = Duration::from_micros(100);

impl Cluster {
    /// Calls `work` on rank 0 with a density whose evaluations are shared out among all ranks. Each is one evaluation
    /// of a rank's own `density`, so this pays from about a millisecond for one.
    ///
    /// Every rank must call it. Rank 0 gets the result of `work` and the others `None`; after an error on any rank,
    /// all get an error with its message. `work` runs with a thread for each rank, and its draws are those of a local run.
    ///
    /// ```no_run
    /// use ergodic::prelude::*;
    /// use ergodic::run::Cluster;
    ///
    /// let cluster = Cluster::join()?;
    /// let simulator = density(Parameters::new().interval("rate", 0.0, 9.0), |x| -x[0]);
    /// if let Some(chain) = cluster.pooled(&simulator, |posterior| sample(posterior).run())? {
    ///     println!("{}", chain.summary());
    /// }
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn pooled<D: LogDensity + Clone + Send + Sync, T>(
        &self,
        density: &D,
        work: impl FnOnce(&Pooled<D>) -> Result<T>,
    ) -> Result<Option<T>> {
        let link = &self.link;
        if link.rank != LEADER {
            return serve(link, Shard::whole(Box::new(density.clone()))).and_then(ended);
        }
        link.end(guard(|| {
            engage(link, density.parameters())?;
            let free = Mutex::new((0..link.size).rev().collect());
            let ranks = Arc::new(Ranks { link: Mutex::new(link), free, freed: Condvar::new() });
            Control::new().threads(link.size).run(|| work(&Pooled { own: density.clone(), ranks }))
        }))
    }
}

/// A density that is evaluated on whichever rank is free, as [`Cluster::pooled`] offers it.
///
/// It has the gradient and the derived quantities of the one inside it, but not its own transform, prior or graph.
#[derive(Clone)]
pub struct Pooled<'c, D> {
    own: D,
    ranks: Arc<Ranks<'c>>,
}

struct Ranks<'c> {
    /// MPI takes one thread at a time.
    link: Mutex<&'c Link>,
    free: Mutex<Vec<usize>>,
    freed: Condvar,
}

/// A rank that is in use until this is dropped.
struct Taken<'r, 'c> {
    ranks: &'r Ranks<'c>,
    rank: usize,
}

impl Drop for Taken<'_, '_> {
    fn drop(&mut self) {
        lock(&self.ranks.free).push(self.rank);
        self.ranks.freed.notify_one();
    }
}

impl<D: LogDensity> Pooled<'_, D> {
    fn evaluate(
        &mut self,
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        let ranks = &*self.ranks;
        let free = ranks.freed.wait_while(lock(&ranks.free), |free| free.is_empty());
        let rank = free.unwrap_or_else(PoisonError::into_inner).pop().expect("one is free");
        let taken = Taken { ranks, rank };
        if taken.rank == LEADER {
            return evaluate(&mut self.own, values, gradient);
        }
        let request =
            Message::Evaluate { values: values.to_vec(), with_gradient: gradient.is_some() };
        lock(&ranks.link).send([rank], &request);
        // A rank that goes away says so.
        let answer = loop {
            if let Some(answer) = lock(&ranks.link).poll(rank) {
                break answer?;
            }
            std::thread::sleep(NAP);
        };
        match answer {
            Message::Evaluated(value, slopes) => {
                if let Some(gradient) = gradient {
                    gradient.copy_from_slice(&slopes);
                }
                Ok(value)
            }
            Message::Failed { message, .. } => Err(Error::Rank { rank, message }.into()),
            _ => Err(out_of_step(rank).into()),
        }
    }
}

impl<D: LogDensity> LogDensity for Pooled<'_, D> {
    fn parameters(&self) -> &Parameters {
        self.own.parameters()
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

    fn derived_names(&self) -> Vec<String> {
        self.own.derived_names()
    }

    fn derived(&self) -> Schema {
        self.own.derived()
    }

    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        self.own.derive(values, derived);
    }

    fn is_noisy(&self) -> bool {
        self.own.is_noisy()
    }
}
