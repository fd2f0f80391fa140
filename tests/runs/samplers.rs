//! Every sampler on one target, ready to be cancelled after an exact number of transitions.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use ergodic::prelude::*;
use ergodic::run::{Cancel, Run};
use ergodic::sampler::{Automatic, Target, Tuning, Warmup};
use ergodic::{Generator, Result};
use rand::RngExt;
use rand_distr::StandardNormal;

pub const NAMES: [&str; 8] = [
    "random walk",
    "Metropolis-Hastings",
    "slice",
    "HMC",
    "NUTS",
    "automatic",
    "Gibbs",
    "tempering",
];

/// `x` is gamma, with an infinite bound, and `y` is normal about it.
pub fn target() -> impl LogDensity + Clone + Send + Sync {
    let parameters = Parameters::new().interval("x", 0.0, f64::INFINITY).real("y");
    density_with_gradient(parameters, |v, gradient| {
        gradient.copy_from_slice(&[2.0 / v[0] - 1.0 + v[1] - v[0], v[0] - v[1]]);
        1e4 + 2.0 * v[0].ln() - v[0] - 0.5 * (v[1] - v[0]).powi(2)
    })
}

/// A run of the sampler with this name that is cancelled after so many transitions in all.
pub fn run<'a, T>(name: &str, target: &'a T, transitions: usize) -> Run<'a>
where
    T: LogDensity + Clone + Send + Sync,
{
    fn fused<'a, S: Sampler + 'a, T>(inner: S, target: &'a T, transitions: usize) -> Run<'a>
    where
        T: LogDensity + Clone + Send + Sync,
    {
        let (cancel, left) = (Cancel::new(), Arc::new(AtomicUsize::new(transitions)));
        Fused { inner, cancel: cancel.clone(), left }.on(target).cancel_with(&cancel)
    }
    let gibbs = Gibbs::new().block(["x"], Nuts::new()).exact(["y"], |now, new, rng| {
        new[0] = now["x"] + rng.sample::<f64, _>(StandardNormal);
    });
    let shift = Independence::new(rand_distr::Normal::new(3.0, 3.0).unwrap(), |x: f64| {
        -(x - 3.0).powi(2) / 18.0
    });
    match name {
        "random walk" => fused(RandomWalk::new(), target, transitions),
        "Metropolis-Hastings" => fused(MetropolisHastings::new(shift), target, transitions),
        "slice" => fused(Slice::new(), target, transitions),
        "HMC" => fused(Hmc::new(), target, transitions),
        "NUTS" => fused(Nuts::new(), target, transitions),
        "automatic" => fused(Automatic::new(), target, transitions),
        "Gibbs" => fused(gibbs, target, transitions),
        "tempering" => {
            let tempering = Tempering::new(Nuts::new()).reference(Reference::normal(0.0, 5.0));
            fused(tempering, target, transitions)
        }
        _ => panic!("no sampler is named {name}"),
    }
}

#[derive(Clone)]
struct Fused<S> {
    inner: S,
    cancel: Cancel,
    left: Arc<AtomicUsize>,
}

impl<S> Fused<S> {
    fn burn(&self, rng: &Generator) {
        // A checkpoint tries the sampler on a random stream that no chain has.
        let is_real = rng.get_stream() < 10_000;
        if is_real && self.left.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.cancel.cancel();
        }
    }
}

impl<S: Sampler> Sampler for Fused<S> {
    type State = S::State;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<S::State> {
        self.inner.start(target, rng)
    }

    fn step(&self, state: &mut S::State, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.burn(rng);
        self.inner.step(state, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut S::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.burn(rng);
        self.inner.warm_up(state, target, warmup, rng)
    }

    fn statistics(&self, state: &S::State) -> Vec<String> {
        self.inner.statistics(state)
    }

    fn record(&self, state: &S::State, statistics: &mut [f64]) {
        self.inner.record(state, statistics);
    }

    fn tuning(&self, state: &S::State) -> Tuning {
        self.inner.tuning(state)
    }
}
