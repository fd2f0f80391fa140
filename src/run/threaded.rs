//! A density whose batches are spread over copies of it, one for each thread.

use std::sync::Mutex;
use std::time::Duration;

use super::settings::Run;
use crate::control::clock::Instant;
use crate::control::{self, Inherited, guard, lock};
use crate::density::wrapper::{forward_density, forward_evaluations};
use crate::density::{Batching, Evaluation, LogDensity, Parameters, Transform};
use crate::math::threads::allowed;

/// A thread is started for a batch only if it gets work of this length.
const WORTH_A_THREAD: Duration = Duration::from_micros(200);

type Copy<'a> = Box<dyn LogDensity + Send + 'a>;

struct Threaded<'a> {
    density: Copy<'a>,
    run: &'a Run<'a>,
    copies: Vec<Copy<'a>>,
    /// What an evaluation took in the last batch.
    time_of_each: Option<Duration>,
}

impl<'a> Run<'a> {
    /// A copy of the target to sample, with its angles [centred](Self::centred).
    pub(super) fn density(&'a self, centres: &[f64]) -> Copy<'a> {
        let mut density = self.centred(centres);
        // A batch is of values, and a density's own transform is more precise than those.
        if density.transform().is_some() {
            return density;
        }
        Box::new(Threaded { density, run: self, copies: Vec::new(), time_of_each: None })
    }
}

impl Batching for Threaded<'_> {
    /// The threads are its own, as there may be more of them than cores: a simulator may wait on another program.
    fn evaluate_batch(&mut self, values: &[f64], log_densities: &mut [Option<f64>]) {
        let rows = values.chunks_exact(self.density.parameters().len()).zip(log_densities);
        let rows = Vec::from_iter(rows.filter(|(_, known)| known.is_none()));
        let count = rows.len();
        let mut threads = allowed().min(count);
        if let Some(time) = self.time_of_each {
            threads = threads.min((count as f64 * time.div_duration_f64(WORTH_A_THREAD)) as usize);
        }
        let helpers = threads.saturating_sub(1);
        while self.copies.len() < helpers {
            self.copies.push(self.run.target.copy());
        }
        let queue = Mutex::new(rows.into_iter());
        let work = |density: &mut dyn LogDensity| {
            let began = Instant::now();
            let mut done = 0;
            let next = || if control::must_stop() { None } else { lock(&queue).next() };
            for (row, log_density) in std::iter::from_fn(next) {
                *log_density = guard(|| Ok(density.log_density(row).ok())).unwrap_or(None);
                done += 1;
            }
            began.elapsed().checked_div(done)
        };
        let inherited = Inherited::from_this_thread();
        let time = std::thread::scope(|scope| {
            for copy in &mut self.copies[..helpers] {
                let help = || inherited.enter(|| work(&mut **copy));
                // If the system refuses a thread, the others do its work.
                std::thread::Builder::new().spawn_scoped(scope, help).ok();
            }
            work(&mut *self.density)
        });
        self.time_of_each = time.or(self.time_of_each);
    }
}

impl LogDensity for Threaded<'_> {
    forward_density!();
    forward_evaluations!();

    fn parameters(&self) -> &Parameters {
        self.density.parameters()
    }

    fn batching(&mut self) -> Option<&mut dyn Batching> {
        if allowed() > 1 { Some(self) } else { None }
    }
}
