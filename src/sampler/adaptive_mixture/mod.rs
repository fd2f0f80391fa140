//! Sampling with independent draws from a mixture that warm-up has fitted to the whole target.

mod kernel;
mod or_plain;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::kernel::Kernel;
pub(super) use self::or_plain::{MixtureOr, MixtureOrState};
use super::{Findings, Sampler, Target, Tuning, Warmup};
use crate::geometry::mixture::{GlobalFit, LARGEST_DIMENSION, Seeding, Survey, Surveyed};
use crate::{Error, Generator, Result};

/// The transitions of warm-up once there is a fit. The first already leaves any start but a very heavy one.
const SETTLING: usize = 20;

/// Independent proposals from a mixture of Student t's that warm-up fits to the whole target, with random-walk steps in
/// the tails. It needs no gradient, and is what [`sample`](crate::sample) runs without one, in up to 30 dimensions.
///
/// Warm-up is adaptive importance sampling, tempered from a broad distribution. It follows curved ridges, and finds and
/// weighs separate modes. The mixture is then frozen, and the chains are exact however rough it is. Nearly all
/// evaluations come in batches, which use every [thread](crate::run::Run::threads).
///
/// It is an error if no mixture comes close to the target. `sample` then goes on with another sampler.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::AdaptiveMixture;
///
/// let parameters = Parameters::new().interval("x", -10.0, 10.0).interval("y", -10.0, 100.0);
/// let banana = density(parameters, |v| -0.5 * v[0] * v[0] - 50.0 * (v[1] - v[0] * v[0]).powi(2));
/// let chain = AdaptiveMixture::new().on(&banana).seed(1).run()?;
/// assert!((chain.eap()["y"] - 1.0).abs() < 0.15);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct AdaptiveMixture(());

/// When a sampler has use for a fitted mixture.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum MixtureUse {
    /// It has none.
    #[default]
    Never,
    /// Before it is tuned. The search for modes then needs only to seed the fit.
    First,
    /// If it proves slow without.
    IfSlow,
    /// It has fitted its own to a hierarchy's exact marginal, and reaches every mode by that. The peaks of the
    /// joint density then say nothing.
    Own,
}

/// The state of an [`AdaptiveMixture`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct AdaptiveMixtureState {
    kernel: Kernel,
    surveyed: Surveyed,
}

impl AdaptiveMixture {
    /// A sampler that tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }
}

fn tuning_of(kernel: &Kernel) -> Tuning {
    let count = kernel.fit.mixture.component_count();
    Tuning::new(format!("independent draws from a mixture of {count} Student t's"))
        .with("efficiency", [kernel.fit.efficiency])
        .with("stride", [kernel.stride()])
}

impl Sampler for AdaptiveMixture {
    type State = AdaptiveMixtureState;

    fn start(&self, target: &mut Target, _: &mut Generator) -> Result<Self::State> {
        target.require_continuous("AdaptiveMixture")?;
        let dimension = target.parameters().dimension();
        if !(1..=LARGEST_DIMENSION).contains(&dimension) {
            let remedy =
                format!("AdaptiveMixture takes from 1 to {LARGEST_DIMENSION}; use `sample`");
            return Err(Error::invalid("the number of dimensions", dimension, remedy));
        }
        let kernel = Kernel::new(Arc::new(GlobalFit::unfitted(target)));
        Ok(AdaptiveMixtureState { kernel, surveyed: Surveyed::No })
    }

    fn adopt(&self, state: &mut Self::State, findings: &Findings) {
        if matches!(state.surveyed, Surveyed::No) {
            state.take(findings.surveyed.clone());
        }
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        state.kernel.step(target, rng)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        // Inside another sampler, no shared warm-up has made the survey.
        if matches!(state.surveyed, Surveyed::No) {
            let seeding = Seeding::from_point(&[], target)?;
            state.take(Survey::new(seeding, target).finish(target, rng)?);
        }
        if matches!(state.surveyed, Surveyed::Failed) {
            let remedy = "use `sample`, which goes on with a sampler that needs no fit";
            return Err(Error::invalid(
                "the target",
                "unlike every mixture that warm-up tried",
                remedy,
            ));
        }
        state.kernel.step(target, rng)?;
        Ok(warmup.is_last(warmup.iteration + 1 >= SETTLING))
    }

    fn forget(&self, state: &mut Self::State) {
        state.kernel.forget();
    }

    fn settings(&self) -> String {
        "AdaptiveMixture".into()
    }

    fn tuning(&self, state: &Self::State) -> Tuning {
        tuning_of(&state.kernel)
    }

    fn mixture_use(&self, _: &Self::State) -> MixtureUse {
        MixtureUse::First
    }
}

impl AdaptiveMixtureState {
    fn take(&mut self, surveyed: Surveyed) {
        if let Some(fit) = surveyed.fit() {
            self.kernel = Kernel::new(Arc::clone(fit));
        }
        self.surveyed = surveyed;
    }
}
