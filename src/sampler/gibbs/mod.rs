//! Gibbs sampling over named blocks.

mod conditional;
mod enumerate;
mod layout;

use std::mem::swap;
use std::ops::Index;
use std::sync::Arc;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use self::conditional::{Buffers, Conditional};
use self::layout::Layout;
use super::erased::{AnySampler, AnyState, Erased};
use super::target::Nesting;
use super::{Point, Sampler, Target, Tuning, Warmup};
use crate::density::Parameters;
use crate::{Error, Generator, Result};

type Draw<'a> = dyn Fn(&Values, &mut [f64], &mut Generator) + Send + Sync + 'a;

/// Gibbs sampling: a transition updates each block of parameters in turn, while the others stay
/// fixed on their own scale.
///
/// A block names parameters (`"beta"`) or elements (`"beta[0]"`). Every element must be in some
/// block, and a simplex or a Cholesky factor cannot be split. Warm-up takes 1000 transitions
/// unless the run sets its length.
///
/// The statistics of block 0's sampler are recorded as `acceptance[0]` and so on, and `divergent`
/// is 1 if any block diverged.
///
/// ```
/// use ergodic::prelude::*;
/// use rand::RngExt;
/// use rand_distr::StandardNormal;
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
pub struct Gibbs<'a> {
    blocks: Vec<(Vec<String>, Update<'a>)>,
    random_order: bool,
}

#[derive(Clone)]
enum Update<'a> {
    Exact(Arc<Draw<'a>>),
    Enumerate,
    Sampler(Arc<dyn AnySampler + 'a>),
}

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
        self.add(names, Update::Sampler(Arc::new(Erased(sampler))))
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
        self.add(names, Update::Exact(Arc::new(draw)))
    }

    /// Adds a block of integers, each drawn in turn by evaluating the density at all its values.
    ///
    /// A range of more than 1024 values is covered by windows around the current one, with
    /// tuned and random spacings. That is exact too, but may take long to cross a wide gap.
    pub fn enumerate(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.add(names, Update::Enumerate)
    }

    /// Updates the blocks in a fresh random order each time, not in the order they were added.
    pub fn random_order(mut self) -> Self {
        self.random_order = true;
        self
    }

    fn add(mut self, names: impl IntoIterator<Item: AsRef<str>>, update: Update<'a>) -> Self {
        self.blocks
            .push((names.into_iter().map(|name| name.as_ref().to_owned()).collect(), update));
        self
    }

    /// The blocks that samplers update: their number, sampler and state.
    fn samplers<'s>(
        &'s self,
        state: &'s GibbsState,
    ) -> impl Iterator<Item = (usize, &'s dyn AnySampler, &'s Nested)> {
        self.blocks.iter().zip(&state.blocks).enumerate().filter_map(
            |(number, block)| match block {
                ((_, Update::Sampler(sampler)), BlockState { nested: Some(nested), .. }) => {
                    Some((number, &**sampler as _, nested))
                }
                _ => None,
            },
        )
    }

    fn sweep(
        &self,
        state: &mut GibbsState,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<()> {
        let GibbsState { blocks, order, values, buffers, divergent } = state;
        values.copy_from_slice(target.point().values());
        let divergences = target.point.counts.divergences;
        if self.random_order {
            order.shuffle(rng);
        }
        for &number in order.iter() {
            let BlockState { layout, nested, strides } = &mut blocks[number];
            match (&self.blocks[number].1, nested) {
                (Update::Exact(draw), _) => {
                    let scratch = &mut buffers.block;
                    scratch.clear();
                    scratch.extend(layout.named.iter().map(|&index| values[index]));
                    draw(&Values { parameters: target.parameters(), values }, scratch, rng);
                    let mut exchange = |values: &mut [f64]| {
                        layout
                            .named
                            .iter()
                            .zip(&mut *scratch)
                            .for_each(|(&index, other)| swap(&mut values[index], other));
                    };
                    exchange(values);
                    // Keeping the old values is a Metropolis rejection, so it is exact.
                    if !layout.admits(target.parameters(), values)? {
                        exchange(values);
                        target.point.counts.saturated += 1;
                    }
                }
                (Update::Sampler(sampler), Some(Nested { point, state, .. })) => {
                    let mut conditional = Conditional::new(target.density, layout, values, buffers);
                    let mut block = conditional.target(point)?;
                    sampler.forget(state);
                    match warmup {
                        Some(warmup) => sampler.warm_up(state, &mut block, warmup, rng).map(drop),
                        None => sampler.step(state, &mut block, rng),
                    }?;
                    conditional.set(point.values());
                    target.point.counts += std::mem::take(&mut point.counts);
                }
                _ => enumerate::update(
                    layout,
                    strides,
                    warmup,
                    values,
                    &mut buffers.block,
                    target,
                    rng,
                )?,
            }
        }
        *divergent = target.point.counts.divergences > divergences;
        target.place(values)
    }
}

/// The current values of all parameters, as an exact conditional sees them: `now["mu"]` or
/// `now["beta[2]"]` is one element, and `now.all("beta")` a whole parameter.
///
/// Like a map, it panics on an unknown name; a run returns that as an error.
pub struct Values<'a> {
    parameters: &'a Parameters,
    values: &'a [f64],
}

impl Values<'_> {
    /// All elements of a parameter, a matrix row by row.
    pub fn all(&self, name: &str) -> &[f64] {
        &self.values[self.parameters.indices(name).unwrap_or_else(|error| panic!("{error}"))]
    }
}

impl Index<&str> for Values<'_> {
    type Output = f64;

    fn index(&self, name: &str) -> &f64 {
        match self.all(name) {
            [value] => value,
            _ => panic!("`{name}` has several elements: name one, or use `all(\"{name}\")`"),
        }
    }
}

/// The state of a [`Gibbs`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct GibbsState {
    blocks: Vec<BlockState>,
    order: Vec<usize>,
    values: Vec<f64>,
    divergent: bool,
    #[serde(skip)]
    buffers: Buffers,
}

#[derive(Clone, Serialize, Deserialize)]
struct BlockState {
    layout: Layout,
    nested: Option<Nested>,
    /// The spacing of each enumerated element's coarse window.
    strides: Vec<f64>,
}

/// The chain that a block's sampler runs on the block's conditional.
#[derive(Clone, Serialize, Deserialize)]
struct Nested {
    point: Point,
    state: AnyState,
    statistics: usize,
}

impl GibbsState {
    fn can_diverge(&self, gibbs: &Gibbs) -> bool {
        gibbs.samplers(self).any(|(_, sampler, nested)| {
            sampler.statistics(&nested.state).iter().any(|name| name == "divergent")
        })
    }
}

impl Sampler for Gibbs<'_> {
    type State = GibbsState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<GibbsState> {
        let layouts = Layout::of_blocks(
            self.blocks.iter().map(|(names, _)| &names[..]),
            target.parameters(),
        )?;
        let (mut values, mut buffers) = (target.point().values().to_vec(), Buffers::default());
        let mut blocks = Vec::new();
        for (layout, (names, update)) in layouts.into_iter().zip(&self.blocks) {
            let (mut nested, mut strides) = (None, Vec::new());
            match update {
                Update::Exact(_) if target.nesting == Nesting::Rung => {
                    let cause = format!(
                        "the exact conditional of {names:?} is that of the untempered target, so \
                         `Tempering` cannot use it; give the block a sampler"
                    );
                    return Err(Error::InvalidBlocks { cause });
                }
                Update::Exact(_) => {}
                Update::Enumerate => {
                    if let Some(other) =
                        layout.parameters.variables().iter().find(|v| !v.is_integer())
                    {
                        let cause = format!(
                            "`{}` is no integer, so it cannot be enumerated; give it a sampler",
                            other.name
                        );
                        return Err(Error::InvalidBlocks { cause });
                    }
                    strides = vec![1.0; layout.sorted.len()];
                }
                Update::Sampler(sampler) => {
                    let mut conditional =
                        Conditional::new(target.density, &layout, &mut values, &mut buffers);
                    let mut point = Point::unplaced(&mut conditional);
                    let mut block = conditional.target(&mut point)?;
                    block.nesting = target.nesting.max(Nesting::Block);
                    let state = sampler.start(&mut block, rng)?;
                    conditional.set(point.values());
                    nested =
                        Some(Nested { point, statistics: sampler.statistics(&state).len(), state });
                }
            }
            blocks.push(BlockState { layout, nested, strides });
        }
        Ok(GibbsState {
            order: (0..blocks.len()).collect(),
            blocks,
            values,
            divergent: false,
            buffers,
        })
    }

    fn step(&self, state: &mut GibbsState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.sweep(state, target, None, rng)
    }

    fn warm_up(
        &self,
        state: &mut GibbsState,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        // One block's tuning depends on where the others are, so none may stop early.
        let length = warmup.length.unwrap_or(Warmup::DEFAULT_LENGTH);
        self.sweep(state, target, Some(Warmup { length: Some(length), ..warmup }), rng)?;
        Ok(warmup.iteration + 1 >= length)
    }

    fn statistics(&self, state: &GibbsState) -> Vec<String> {
        let own = self.samplers(state).flat_map(|(number, sampler, nested)| {
            sampler
                .statistics(&nested.state)
                .into_iter()
                .map(move |name| format!("{name}[{number}]"))
        });
        own.chain(state.can_diverge(self).then(|| "divergent".into())).collect()
    }

    fn record(&self, state: &GibbsState, mut statistics: &mut [f64]) {
        for (_, sampler, nested) in self.samplers(state) {
            let (own, rest) = statistics.split_at_mut(nested.statistics);
            sampler.record(&nested.state, own);
            statistics = rest;
        }
        statistics.fill(f64::from(u8::from(state.divergent)));
    }

    fn settings(&self) -> String {
        let blocks = self.blocks.iter().map(|(names, update)| match update {
            Update::Exact(_) => format!("{names:?} exact"),
            Update::Enumerate => format!("{names:?} enumerated"),
            Update::Sampler(sampler) => format!("{names:?} {}", sampler.settings()),
        });
        format!(
            "Gibbs({}, random_order: {})",
            blocks.collect::<Vec<_>>().join("; "),
            self.random_order
        )
    }

    fn tuning(&self, state: &GibbsState) -> Tuning {
        let mut tuning = Tuning::default();
        let mut methods: Vec<String> = (self.blocks.iter())
            .map(|(_, update)| {
                if matches!(update, Update::Exact(_)) { "exact draws" } else { "enumeration" }
                    .into()
            })
            .collect();
        for (number, sampler, nested) in self.samplers(state) {
            let Tuning { method, values } = sampler.tuning(&nested.state);
            methods[number] = method;
            tuning.values.extend(
                values.into_iter().map(|(name, values)| (format!("{name}[{number}]"), values)),
            );
        }
        methods.dedup();
        tuning.method = format!("Gibbs ({})", methods.join("; "));
        tuning
    }
}
