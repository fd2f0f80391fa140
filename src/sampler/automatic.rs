//! The sampler that chooses for you.

use serde::{Deserialize, Serialize};

use super::compose::{BoxedState, forward};
use super::{
    BoxedSampler, Gaussian, Gibbs, Nuts, Rotation, Sampler, Slice, Target, Tuning, Warmup,
    WithMoves,
};
use crate::density::{Parameters, Variable};
use crate::{Generator, Result};

/// Chooses by what the target offers: rotation HMC or NUTS with a gradient, slice sampling
/// without, and Gibbs around them if some parameters are integers.
///
/// [`sample`](crate::sample) runs it. Name it only to put it inside another sampler.
#[derive(Clone)]
pub struct Automatic {
    /// For a target without a gradient, and for one with.
    choices: [BoxedSampler<'static>; 2],
}

/// The state of an [`Automatic`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct AutomaticState {
    choice: usize,
    inner: BoxedState,
}

impl Automatic {
    /// The sampler for a target with these parameters.
    pub fn new(parameters: &Parameters) -> Self {
        let [integers, continuous] = [true, false].map(|is_integer| {
            let variables = parameters.variables().iter().filter(|v| v.is_integer() == is_integer);
            Vec::from_iter(variables.map(Variable::name))
        });
        let gibbs = || Gibbs::new().enumerate(&integers);
        let choices = match (integers.len(), continuous.len()) {
            (0, _) => [
                BoxedSampler::new(Slice::new()),
                BoxedSampler::new(WithMoves::new(Rotation::new())),
            ],
            (_, 0) => [gibbs(), gibbs()].map(BoxedSampler::new),
            _ => {
                [gibbs().block(&continuous, Slice::new()), gibbs().block(&continuous, Nuts::new())]
                    .map(BoxedSampler::new)
            }
        };
        Self { choices }
    }
}

impl Sampler for Automatic {
    type State = AutomaticState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<AutomaticState> {
        let choice = usize::from(target.has_gradient()?);
        Ok(AutomaticState { choice, inner: self.choices[choice].start(target, rng)? })
    }

    forward!(self, state => self.choices[state.choice], state.inner; step, warm_up, forget, statistics, tuning, approximation);

    fn settings(&self) -> String {
        "Automatic".into()
    }
}
