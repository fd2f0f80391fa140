//! Samplers: the [`Sampler`] trait and one module for each algorithm.
//!
//! Samplers compose. [`Gibbs`], [`Tempering`] and [`Automatic`] are built from [`BoxedSampler`],
//! [`Cycle`], [`Block`], [`Tempered`] and [`WithMoves`], and yours can be too.

mod adapt;
mod adaptive_mixture;
mod automatic;
pub(crate) mod compose;
mod crank_nicolson;
mod exact;
mod gibbs;
mod hamiltonian;
mod hmc;
pub(crate) mod integers;
mod latent;
mod metric;
mod metropolis_hastings;
mod moves;
mod nuts;
mod proposal;
mod random_walk;
mod rotation;
mod slice;
mod tempering;
pub(crate) mod trial;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use adaptive_mixture::AdaptiveMixture;
pub(crate) use adaptive_mixture::MixtureUse;
pub use automatic::Automatic;
pub use compose::{Block, BoxedSampler, Conditional, Cycle, Mixture};
pub use crank_nicolson::CrankNicolson;
pub use exact::{Exact, Values};
pub use gibbs::Gibbs;
pub use hmc::Hmc;
pub use integers::Enumerate;
pub use metric::Metric;
pub use metropolis_hastings::MetropolisHastings;
pub use moves::{ModeJump, Move, WithMoves};
pub use nuts::Nuts;
pub use proposal::{Independence, Multiplicative, Proposal, TruncatedNormal};
pub use random_walk::RandomWalk;
pub use rotation::Rotation;
pub use slice::Slice;
pub use tempering::{Origin, Reference, Tempered, Tempering};

pub use crate::density::counts::{Counts, Event};
pub use crate::density::target::{Point, Target};
pub use crate::geometry::{Findings, Gaussian};

use crate::{Generator, Result};
pub(crate) use latent::marginal::marginal_maximum;
pub(crate) use latent::{kernel_shares, scale_coordinates};

/// A Markov transition that leaves its target invariant.
///
/// The sampler itself is immutable settings. Whatever changes along a chain is its
/// [`State`](Self::State), which is plain data, so that a run can be saved and continued. All
/// randomness must come from the generator passed in.
///
/// **A position is not a value.** [`Point::position`], [`Target::log_density`] and [`Target::move_to`] are in
/// unconstrained space, where a probability is its logit. A textbook's proposal, such as a uniform one between 0 and 1,
/// converges there to a wrong answer. On the parameters' own scale, use [`Point::values`],
/// [`Target::log_density_of_values`] and [`Target::move_to_values`], or write a [`Proposal`].
pub trait Sampler: Clone + Send + Sync {
    /// One chain's tuning, cached values and scratch space.
    type State: Clone + Send + Serialize + DeserializeOwned + 'static;

    /// Checks the settings against the target and makes the state of a new chain.
    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<Self::State>;

    /// Takes what the search for modes has found, before warm-up, and again after it if that
    /// has shown more. It is only advice.
    fn adopt(&self, _state: &mut Self::State, _findings: &Findings) {}

    /// Makes one transition, moving the target's point. It must not adapt.
    fn step(&self, state: &mut Self::State, target: &mut Target, rng: &mut Generator)
    -> Result<()>;

    /// Makes one warm-up transition, which may adapt, and says whether warm-up is over.
    ///
    /// Where `warmup.length` is set, that many calls are made and the tuning must be final
    /// after the last. The default makes plain steps, 1000 unless a length is set.
    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.step(state, target, rng)?;
        Ok(warmup.is_last(warmup.iteration + 1 >= Warmup::DEFAULT_LENGTH))
    }

    /// Drops values cached from the point or the density, because something else has changed
    /// one of them. The tuning stays.
    fn forget(&self, _state: &mut Self::State) {}

    /// The names of the statistics that [`record`](Self::record) writes for each draw.
    fn statistics(&self, _state: &Self::State) -> Vec<String> {
        Vec::new()
    }

    /// Writes the statistics of the last transition.
    fn record(&self, _state: &Self::State, _statistics: &mut [f64]) {}

    /// The sampler's name and settings. A run is only continued by a sampler that gives the
    /// same text.
    fn settings(&self) -> String {
        std::any::type_name::<Self>().to_owned()
    }

    /// What warm-up chose, for the summary.
    fn tuning(&self, _state: &Self::State) -> Tuning {
        Tuning::new(self.settings())
    }

    /// The normal approximation that warm-up has fitted, if any. [`WithMoves`] looks for the places
    /// where the target departs from it.
    fn approximation<'s>(&self, _state: &'s Self::State) -> Option<&'s Gaussian> {
        None
    }

    /// The parameters that the sampler is confined to, if it reaches the density only through a
    /// [`Conditional`]. A [`Cycle`] then need not evaluate the whole density before it.
    fn block(&self) -> Option<&[String]> {
        None
    }

    /// When the shared warm-up should fit a mixture for it to adopt.
    #[doc(hidden)]
    fn mixture_use(&self, _state: &Self::State) -> MixtureUse {
        MixtureUse::Never
    }
}

/// One transition, of warm-up if that is given. Says whether warm-up is over.
pub(crate) fn advance<S: Sampler>(
    sampler: &S,
    state: &mut S::State,
    target: &mut Target,
    warmup: Option<Warmup>,
    rng: &mut Generator,
) -> Result<bool> {
    if let Some(warmup) = warmup {
        let has_settled = sampler.warm_up(state, target, warmup, rng)?;
        Ok(warmup.is_last(has_settled))
    } else {
        sampler.step(state, target, rng)?;
        Ok(true)
    }
}

/// How far a chain is through warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Warmup {
    /// The number of warm-up transitions made before this one.
    pub iteration: usize,
    /// The number there will be, or `None` if the sampler decides.
    pub length: Option<usize>,
}

impl Warmup {
    pub(crate) const DEFAULT_LENGTH: usize = 1000;

    /// Whether this transition is the last: by the set length, or else if the tuning `has_settled`.
    pub fn is_last(self, has_settled: bool) -> bool {
        self.length.map_or(has_settled, |length| self.iteration + 1 >= length)
    }
}

/// The method that one chain used and the values it was tuned to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// The method in words, such as `NUTS, diagonal metric`.
    pub method: String,
    /// Each tuned setting, under the name of the sampler's method that fixes it.
    pub values: Vec<(String, Vec<f64>)>,
}

impl Tuning {
    /// A method with no tuned values yet.
    pub fn new(method: impl Into<String>) -> Self {
        Self { method: method.into(), values: Vec::new() }
    }

    /// Adds a tuned setting.
    pub fn with(mut self, name: impl Into<String>, values: impl Into<Vec<f64>>) -> Self {
        self.values.push((name.into(), values.into()));
        self
    }

    /// The values of the setting with this name.
    pub fn get(&self, name: &str) -> Option<&[f64]> {
        let (_, values) = self.values.iter().find(|(known, _)| known == name)?;
        Some(values)
    }
}
