//! A sampler confined to some of the parameters.

use serde::{Deserialize, Serialize};

use super::layout::owned;
use super::{BoxedSampler, BoxedState, Conditional, forward, require_covered};
use crate::sampler::{Findings, Sampler, Target, Tuning, Warmup};
use crate::{Generator, Result};

/// Runs a sampler on the [`Conditional`] of some parameters, as a part of a
/// [`Cycle`](super::Cycle).
#[derive(Clone)]
pub struct Block<'a> {
    names: Vec<String>,
    sampler: BoxedSampler<'a>,
}

/// The state of a [`Block`].
#[derive(Clone, Serialize, Deserialize)]
pub struct BlockState {
    conditional: Conditional,
    inner: BoxedState,
}

impl<'a> Block<'a> {
    /// The sampler sees only these parameters or elements, in the order of their declaration.
    pub fn new(names: impl IntoIterator<Item: AsRef<str>>, sampler: impl Sampler + 'a) -> Self {
        Self { names: owned(names), sampler: BoxedSampler::new(sampler) }
    }

    fn advance(
        &self,
        state: &mut BlockState,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.sampler.forget(&mut state.inner);
        state
            .conditional
            .with(target, |block| self.sampler.advance(&mut state.inner, block, warmup, rng))
    }
}

impl Sampler for Block<'_> {
    type State = BlockState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<BlockState> {
        let mut conditional = Conditional::new(&self.names, target.parameters())?;
        let inner = conditional.with(target, |block| {
            require_covered(&self.sampler, block.parameters())?;
            self.sampler.start(block, rng)
        })?;
        Ok(BlockState { conditional, inner })
    }

    fn step(&self, state: &mut BlockState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.advance(state, target, None, rng).map(drop)
    }

    fn warm_up(
        &self,
        state: &mut BlockState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.advance(state, target, Some(warmup), rng)
    }

    fn adopt(&self, state: &mut BlockState, findings: &Findings) {
        if state.conditional.layout.is_all_that_is_continuous {
            self.sampler.adopt(&mut state.inner, findings);
        }
    }

    forward!(self, state => self.sampler, state.inner; statistics, tuning);

    fn settings(&self) -> String {
        format!("{:?} {}", self.names, self.sampler.settings())
    }

    fn block(&self) -> Option<&[String]> {
        Some(&self.names)
    }
}
