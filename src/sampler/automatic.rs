//! The sampler that chooses for you.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::erased::{AnySampler, AnyState, Erased};
use super::rotation::Rotation;
use super::{Gibbs, Nuts, Sampler, Slice, Target, Tuning, Warmup};
use crate::density::Parameters;
use crate::{Generator, Result};

/// Chooses by what the target offers: rotation HMC or NUTS with a gradient, slice sampling
/// without, and Gibbs around them if some parameters are integers.
///
/// [`sample`](crate::sample) runs it. Name it only to put it inside another sampler.
#[derive(Clone)]
pub struct Automatic {
    with_gradient: Arc<dyn AnySampler>,
    without_gradient: Arc<dyn AnySampler>,
}

/// The state of an [`Automatic`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct AutomaticState {
    has_gradient: bool,
    inner: AnyState,
}

impl Automatic {
    /// The sampler for a target with these parameters.
    pub fn new(parameters: &Parameters) -> Self {
        let names = |integer: bool| -> Vec<&str> {
            let variables = parameters.variables().iter().filter(|v| v.is_integer() == integer);
            variables.map(|variable| variable.name.as_str()).collect()
        };
        fn choice(sampler: impl Sampler + 'static) -> Arc<dyn AnySampler> {
            Arc::new(Erased(sampler))
        }
        let (integers, continuous) = (names(true), names(false));
        let gibbs = || Gibbs::new().enumerate(&integers);
        let (with_gradient, without_gradient) = match (integers.len(), continuous.len()) {
            (0, _) => (choice(Rotation::default()), choice(Slice::new())),
            (_, 0) => (choice(gibbs()), choice(gibbs())),
            _ => (
                choice(gibbs().block(&continuous, Nuts::new())),
                choice(gibbs().block(&continuous, Slice::new())),
            ),
        };
        Self { with_gradient, without_gradient }
    }

    fn chosen(&self, has_gradient: bool) -> &dyn AnySampler {
        if has_gradient { &*self.with_gradient } else { &*self.without_gradient }
    }
}

impl Sampler for Automatic {
    type State = AutomaticState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<AutomaticState> {
        let has_gradient = target.has_gradient()?;
        Ok(AutomaticState { has_gradient, inner: self.chosen(has_gradient).start(target, rng)? })
    }

    fn step(
        &self,
        state: &mut AutomaticState,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        self.chosen(state.has_gradient).step(&mut state.inner, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut AutomaticState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.chosen(state.has_gradient).warm_up(&mut state.inner, target, warmup, rng)
    }

    fn forget(&self, state: &mut AutomaticState) {
        self.chosen(state.has_gradient).forget(&mut state.inner);
    }

    fn statistics(&self, state: &AutomaticState) -> Vec<String> {
        self.chosen(state.has_gradient).statistics(&state.inner)
    }

    fn record(&self, state: &AutomaticState, statistics: &mut [f64]) {
        self.chosen(state.has_gradient).record(&state.inner, statistics);
    }

    fn settings(&self) -> String {
        "Automatic".into()
    }

    fn tuning(&self, state: &AutomaticState) -> Tuning {
        self.chosen(state.has_gradient).tuning(&state.inner)
    }
}
