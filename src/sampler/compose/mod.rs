//! Samplers made of other samplers.

mod block;
mod boxed;
mod conditional;
mod cycle;
pub(super) mod layout;

pub use block::Block;
pub use boxed::BoxedSampler;
pub(crate) use boxed::{BoxedState, decode, encode};
pub use conditional::Conditional;
pub(super) use cycle::CycleState;
pub use cycle::{Cycle, Mixture};
pub(crate) use layout::require_covered;

/// Implements these methods of `Sampler` by those of an inner sampler, on a field of the state.
macro_rules! forward {
    ($this:ident, $state:ident => $sampler:expr, $inner:expr; $($method:ident),+) => {
        $($crate::sampler::compose::forward!(@$method $this, $state, $sampler, $inner);)+
    };
    (@step $this:ident, $state:ident, $sampler:expr, $inner:expr) => {
        fn step(&$this, $state: &mut Self::State, target: &mut Target, rng: &mut Generator) -> Result<()> {
            $sampler.step(&mut $inner, target, rng)
        }
    };
    (@warm_up $this:ident, $state:ident, $sampler:expr, $inner:expr) => {
        fn warm_up(&$this, $state: &mut Self::State, target: &mut Target, warmup: Warmup, rng: &mut Generator) -> Result<bool> {
            $sampler.warm_up(&mut $inner, target, warmup, rng)
        }
    };
    (@adopt $this:ident, $state:ident, $sampler:expr, $inner:expr) => {
        fn adopt(&$this, $state: &mut Self::State, findings: &$crate::sampler::Findings) {
            $sampler.adopt(&mut $inner, findings);
        }
    };
    (@forget $this:ident, $state:ident, $sampler:expr, $inner:expr) => {
        fn forget(&$this, $state: &mut Self::State) {
            $sampler.forget(&mut $inner);
        }
    };
    (@statistics $this:ident, $state:ident, $sampler:expr, $inner:expr) => {
        fn statistics(&$this, $state: &Self::State) -> Vec<String> {
            $sampler.statistics(&$inner)
        }

        fn record(&$this, $state: &Self::State, statistics: &mut [f64]) {
            $sampler.record(&$inner, statistics);
        }
    };
    (@tuning $this:ident, $state:ident, $sampler:expr, $inner:expr) => {
        fn tuning(&$this, $state: &Self::State) -> Tuning {
            $sampler.tuning(&$inner)
        }
    };
    (@mixture_use $this:ident, $state:ident, $sampler:expr, $inner:expr) => {
        fn mixture_use(&$this, $state: &Self::State) -> $crate::sampler::MixtureUse {
            $sampler.mixture_use(&$inner)
        }
    };
    (@approximation $this:ident, $state:ident, $sampler:expr, $inner:expr) => {
        fn approximation<'s>(&$this, $state: &'s Self::State) -> Option<&'s Gaussian> {
            $sampler.approximation(&$inner)
        }
    };
}
pub(super) use forward;
