//! Gibbs sampling over named blocks.

use super::compose::{CycleState, forward, require_covered};
use super::{Block, Cycle, Enumerate, Exact, Sampler, Target, Tuning, Values, Warmup};
use crate::{Generator, Result};

/// Gibbs sampling: a transition updates each block of parameters in turn, while the others stay
/// fixed on their own scale.
///
/// A block names parameters (`"beta"`) or elements (`"beta[0]"`). Every element must be in some
/// block, and a simplex or a Cholesky factor cannot be split. It warms up and records its
/// statistics as the [`Cycle`] that it is.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::rand_distr::StandardNormal;
///
/// let pair = density(Parameters::new().real("x").real("y"), |v| {
///     -0.5 * v[0] * v[0] - 0.5 * (v[1] - v[0]).powi(2)
/// });
/// let gibbs = Gibbs::new().block(["x"], Slice::new()).exact(["y"], |now, new, rng| {
///     new[0] = now["x"] + rng.sample::<f64, _>(StandardNormal);
/// });
/// let chain = gibbs.on(&pair).seed(1).run()?;
/// assert!((chain.summary()["y"].sd - 2f64.sqrt()).abs() < 0.15);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Gibbs<'a>(pub(super) Cycle<'a>);

impl<'a> Gibbs<'a> {
    /// A sampler with no blocks yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a block that another sampler updates. That sampler sees only the block's elements,
    /// in the order that the target declares them.
    pub fn block(
        self,
        names: impl IntoIterator<Item: AsRef<str>>,
        sampler: impl Sampler + 'a,
    ) -> Self {
        Self(self.0.then(Block::new(names, sampler)))
    }

    /// Adds a block that is drawn from its exact conditional distribution.
    ///
    /// `draw` gets the current [`Values`] of all parameters and writes the block's new ones, in
    /// the order of `names`. Nothing in a run can tell whether they fit the density, so test it.
    pub fn exact(
        self,
        names: impl IntoIterator<Item: AsRef<str>>,
        draw: impl Fn(&Values, &mut [f64], &mut Generator) + Send + Sync + 'a,
    ) -> Self {
        Self(self.0.then(Exact::new(names, draw)))
    }

    /// Adds a block of integers, drawn by evaluating the density at all their values, as
    /// [`Enumerate`] describes.
    ///
    /// A range of more than 1024 values is covered by windows around the current one, with
    /// tuned and random spacings. That is exact too, but may take long to cross a wide gap.
    pub fn enumerate(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self(self.0.then(Enumerate::new(names)))
    }

    /// Updates the blocks in a fresh random order each time, not in the order they were added.
    pub fn random_order(self) -> Self {
        Self(self.0.random_order())
    }
}

impl Sampler for Gibbs<'_> {
    type State = CycleState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<CycleState> {
        require_covered(&self.0, target.parameters())?;
        self.0.start(target, rng)
    }

    forward!(self, state => self.0, *state; adopt, step, warm_up, statistics);

    fn settings(&self) -> String {
        format!("Gibbs({})", self.0.settings())
    }

    fn tuning(&self, state: &CycleState) -> Tuning {
        self.0.report("Gibbs", state)
    }
}
