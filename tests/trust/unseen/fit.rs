//! One run to convergence on one spelling, under a cap on its operations.

use std::time::Instant;

use ergodic::prelude::*;
use ergodic::sampler::Rotation;

use super::capped::{Capped, Target};
use super::graphless::Graphless;
use crate::generated::{Generated, Spelling};

/// The cap on each chain's draws. A step of whitened effects may not call the density at all.
const MOST_DRAWS: usize = 20_000;
/// The cap on a check's run. A typical run takes a fifth of this.
const CHECK_EVALUATIONS: u64 = 150_000;
/// What a converged run promises. With less, its standard errors could excuse any answer.
const LEAST_ESS: f64 = 400.0;
/// The share of a check's runs that must converge within the cap. About one run in seven does not, and
/// they come a model at a time, so the share among a few models varies widely.
const LEAST_CONVERGED: f64 = 0.6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Sample,
    Nuts,
    Rotation,
}

/// Every spelling of a model, by name.
pub fn spellings(generated: &Generated) -> Vec<(&'static str, Box<dyn Target>)> {
    let mut spellings = vec![
        ("centred", generated.model(Spelling::Centred).boxed()),
        ("non-centred", generated.model(Spelling::NonCentred).boxed()),
        ("graphless", Graphless(generated.model(Spelling::Centred)).boxed()),
    ];
    if let Some(closure) = generated.closure() {
        spellings.push(("closure", closure.boxed()));
    }
    spellings
}

pub struct Fit {
    /// Its draws of the quantities that all spellings share, if it made any.
    pub chain: Option<Chain>,
    /// Why it did not converge.
    pub refusal: Option<String>,
    /// With warm-up.
    pub evaluations: u64,
    pub seconds: f64,
    pub method: String,
}

impl Fit {
    pub fn new(
        generated: &Generated,
        target: &dyn Target,
        method: Method,
        seed: u64,
        cap: u64,
    ) -> Self {
        let capped = Capped::new(target, cap);
        let run = match method {
            Method::Sample => sample(&capped),
            Method::Nuts => Nuts::new().on(&capped),
            Method::Rotation => Rotation::new().on(&capped),
        };
        let run = run.seed(seed).threads(1).max_draws(MOST_DRAWS).cancel_with(&capped.cancel);
        #[cfg(feature = "progress")]
        let run = run.progress_bars(false);
        let (result, seconds) = timed(|| run.run());

        let (chain, mut refusal) = match result {
            Ok(chain) => (Some(chain), None),
            Err(error) => {
                let words = error.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
                (error.into_chain(), Some(words))
            }
        };
        // Even if the run ended before it saw the cancel, so that no verdict depends on timing.
        if capped.cancel.is_cancelled() {
            refusal = Some(format!("it reached the cap of {cap} evaluations"));
        }
        let mut evaluations = capped.evaluations();
        let mut method = String::new();
        if let Some(chain) = &chain {
            let counted = chain.counts().evaluations + chain.warmup_counts().evaluations;
            evaluations = evaluations.max(counted);
            method = chain.tuning().first().map_or(method, |tuning| tuning.method.clone());
        }
        let chain = chain.filter(|chain| chain.total_draws() > 0);
        let chain = chain.map(|chain| chain.select(generated.truths().names()).unwrap());
        Self { chain, refusal, evaluations, seconds, method }
    }
}

/// The least bulk or tail ESS of any quantity, where one that is undefined counts as 0.
pub fn least_ess(chain: &Chain) -> f64 {
    let rows = chain.summary().rows;
    let each = rows.iter().flat_map(|row| [row.ess_bulk, row.ess_tail]);
    each.map(|ess| ess.unwrap_or(0.0)).fold(f64::INFINITY, f64::min)
}

/// The seconds of this thread's CPU time where Linux gives it, and else those that have elapsed.
fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let cpu_seconds = || {
        // The kernel brings the figure up to date when it schedules the thread.
        std::thread::yield_now();
        let text = std::fs::read_to_string("/proc/thread-self/schedstat").ok()?;
        let nanoseconds: f64 = text.split_whitespace().next()?.parse().ok()?;
        Some(1e-9 * nanoseconds)
    };
    let before = cpu_seconds();
    let began = Instant::now();
    let result = work();
    let elapsed = began.elapsed().as_secs_f64();
    match (before, cpu_seconds()) {
        (Some(before), Some(after)) if after > before => (result, after - before),
        _ => (result, elapsed),
    }
}

/// Runs `sample` for a check, and counts the runs that do not converge.
#[derive(Default)]
pub struct Runs {
    made: usize,
    refused: usize,
}

impl Runs {
    /// The draws, if the run converged. One that did not is no wrong answer, so it is only printed.
    pub fn converged(
        &mut self,
        generated: &Generated,
        spelling: &str,
        target: &dyn Target,
        seed: u64,
    ) -> Option<Chain> {
        let fit = Fit::new(generated, target, Method::Sample, seed, CHECK_EVALUATIONS);
        let label = format!("model {} {spelling}, {}", generated.seed, generated.description());
        self.made += 1;
        if let Some(refusal) = fit.refusal {
            self.refused += 1;
            println!("{label}: not converged: {refusal:.200}");
            return None;
        }
        let chain = fit.chain.unwrap();
        let ess = least_ess(&chain);
        assert!(ess >= LEAST_ESS, "{label}: converged with an ESS of {ess:.0}");
        Some(chain)
    }

    pub fn assert_most_converged(&self) {
        let converged = self.made - self.refused;
        println!("{converged} of {} runs converged", self.made);
        assert!(converged > 0 && converged as f64 >= LEAST_CONVERGED * self.made as f64);
    }
}
