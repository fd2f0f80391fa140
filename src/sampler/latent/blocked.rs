//! The kernel for a few hyperparameters: they move at fixed u, and then u at fixed hyperparameters.
//!
//! Where the stand-in is close, u is nearly independent of them. So the first block needs no
//! derivative of the factor, and the second is a standard normal, for rotation.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::density::WhitenedDensity;
use super::ellipse;
use crate::density::{Chart, Nesting, Parameters};
use crate::geometry::mixture::Surveyed;
use crate::sampler::adaptive_mixture::{MixtureOr, MixtureOrState, MixtureUse};
use crate::sampler::crank_nicolson::CrankNicolsonState;
use crate::sampler::rotation::RotationState;
use crate::sampler::{
    CrankNicolson, Findings, Gaussian, Metric, Nuts, Point, Rotation, Sampler, Target, Tuning,
    Warmup, advance,
};
use crate::{Generator, Result};

/// The elliptical slices in a transition, where bounds call for them.
const ELLIPSES: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Blocked {
    /// Whether some whitened effects press against their bounds.
    pub is_walled: bool,
    hyper: Block<MixtureOrState<CrankNicolsonState>>,
    /// A fit to t's marginal. It comes first if that is t's distribution given any u.
    surveyed: Surveyed,
    mixture_use: MixtureUse,
    effects: Block<RotationState>,
    /// The log density of t and u, while the blocks' points are the target's.
    log_density: Option<f64>,
    failed_attempts: u32,
}

/// The point and the state are made at the first transition.
#[derive(Clone, Serialize, Deserialize)]
struct Block<State> {
    parameters: Parameters,
    point: Option<Point>,
    state: Option<State>,
    is_tuned: bool,
}

impl<State> Block<State> {
    fn new(parameters: Parameters) -> Self {
        Self { parameters, point: None, state: None, is_tuned: false }
    }

    fn warmup(&self, warmup: Option<Warmup>) -> Option<Warmup> {
        if self.is_tuned { None } else { warmup }
    }

    fn point(&mut self) -> &mut Point {
        self.point.as_mut().expect("the chart has made it")
    }
}

fn rotation() -> Rotation {
    Rotation { nuts: Nuts::new().metric(Metric::Unit) }
}

impl Blocked {
    pub fn new(hyper: Parameters, effects: usize, failed_attempts: u32) -> Self {
        Self {
            is_walled: false,
            hyper: Block::new(hyper),
            surveyed: Surveyed::No,
            mixture_use: MixtureUse::IfSlow,
            effects: Block::new(effects.into()),
            log_density: None,
            failed_attempts,
        }
    }

    pub fn hyperparameters(&self) -> &Parameters {
        &self.hyper.parameters
    }

    /// Takes a fit to t's marginal, which may be t's distribution given any u too.
    pub fn adopt(&mut self, surveyed: Surveyed, is_for_any_u: bool) {
        self.surveyed = surveyed;
        self.mixture_use = if is_for_any_u { MixtureUse::First } else { MixtureUse::IfSlow };
    }

    pub fn forget(&mut self) {
        self.log_density = None;
    }

    /// Moves t by a slice sweep at this u, under sites that may have changed.
    pub fn explore(
        &mut self,
        density: &mut WhitenedDensity,
        u: &[f64],
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let t = density.t().to_vec();
        let mut evaluate = |t: &[f64], _: Option<&mut [f64]>| {
            density.choose(t, false);
            density.evaluate(u, None, target)
        };
        Chart::with(&self.hyper.parameters, &mut self.hyper.point, &mut evaluate, |given| {
            given.place(&t)?;
            let sampler = crate::sampler::Slice::new();
            sampler.step(&mut sampler.start(given, rng)?, given, rng)
        })?;
        let point = self.hyper.point();
        density.choose(point.values(), true);
        density.move_target(u, point.log_density_of_values(), target);
        Ok(())
    }

    /// Updates t and then u, each as a transition of warm-up until it is tuned. Says whether both are.
    pub fn advance(
        &mut self,
        density: &mut WhitenedDensity,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        let is_loaded = self.log_density.is_some();
        let mut log_density = self.log_density.unwrap_or_else(|| {
            let point = target.point();
            point.log_density_of_values() + density.log_jacobian(point.values())
        });
        let findings = Findings { failed_attempts: self.failed_attempts, ..Findings::default() };
        let Self { hyper, effects, is_walled, surveyed, mixture_use, .. } = self;
        let hyper_warmup = hyper.warmup(warmup);
        let effects_warmup = effects.warmup(warmup);
        let (t, u) = match &effects.point {
            Some(point) if is_loaded => (Vec::new(), Cow::Borrowed(point.position())),
            _ => (density.t().to_vec(), Cow::Owned(density.whitened(target.point().values()))),
        };

        let mut evaluate = |t: &[f64], _: Option<&mut [f64]>| {
            density.choose(t, false);
            density.evaluate(&u, None, target)
        };
        hyper.is_tuned =
            Chart::with(&hyper.parameters, &mut hyper.point, &mut evaluate, |given| {
                given.nesting = Nesting::Block;
                if is_loaded {
                    given.revalue(log_density);
                } else {
                    given.move_to_values(&t, log_density);
                }
                let sampler = MixtureOr { plain: CrankNicolson::new(), mixture_use: *mixture_use };
                let state = match &mut hyper.state {
                    Some(state) => state,
                    none => {
                        // Fitting has found the bulk, so the short warm-up will do.
                        let unit = Gaussian::diagonal(&vec![1.0; given.point().position().len()]);
                        let state = none.insert(sampler.start(given, rng)?);
                        sampler.adopt(
                            state,
                            &Findings {
                                approximation: Some(unit),
                                surveyed: std::mem::take(surveyed),
                                ..findings.clone()
                            },
                        );
                        state
                    }
                };
                let is_over = advance(&sampler, state, given, hyper_warmup, rng)?;
                log_density = given.point().log_density_of_values();
                Ok(is_over)
            })?;
        let has_moved = density.choose(hyper.point().values(), true);

        let new_u = if is_loaded { None } else { Some(u.into_owned()) };
        let mut evaluate =
            |u: &[f64], gradient: Option<&mut [f64]>| density.evaluate(u, gradient, target);
        let Block { parameters, point, state, is_tuned } = effects;
        *is_tuned = Chart::with(parameters, point, &mut evaluate, |given| {
            given.nesting = Nesting::Block;
            match &new_u {
                Some(u) => given.move_to(u, log_density),
                None => given.revalue(log_density),
            }
            if *is_walled {
                for _ in 0..ELLIPSES {
                    ellipse::update(given, rng)?;
                }
                return Ok(true);
            }
            let sampler = rotation();
            let state = match state {
                Some(state) => state,
                none => {
                    let state = none.insert(sampler.start(given, rng)?);
                    // The stand-in has made u about standard normal.
                    sampler.adopt(state, &Findings { is_shape_known: true, ..findings.clone() });
                    state
                }
            };
            if has_moved || !is_loaded {
                sampler.forget(state);
            }
            advance(&sampler, state, given, effects_warmup, rng)
        })?;
        let point = effects.point();
        target.take_events(point);
        self.log_density = Some(point.log_density());
        density.move_target(point.position(), point.log_density(), target);
        Ok(hyper.is_tuned && effects.is_tuned)
    }

    pub fn record(&self, statistics: &mut [f64]) {
        if let Some(state) = &self.effects.state {
            rotation().record(state, statistics);
        }
    }

    pub fn tuning(&self) -> Tuning {
        match &self.effects.state {
            Some(state) => state.tuning_without_metric(),
            None => Tuning::new("elliptical slice sampling"),
        }
    }
}
