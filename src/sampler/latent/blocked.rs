//! The kernel for a few hyperparameters: they move at fixed u, and then u at fixed hyperparameters.
//!
//! Where the stand-in is close, u is nearly independent of them. So the first block needs no
//! derivative of the factor, and the second is a standard normal, for rotation.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::ellipse;
use super::map::Map;
use crate::density::{Chart, Parameters};
use crate::sampler::crank_nicolson::CrankNicolsonState;
use crate::sampler::rotation::RotationState;
use crate::sampler::{
    CrankNicolson, Metric, Nuts, Point, Rotation, Sampler, Target, Tuning, Warmup, advance, restart,
};
use crate::{Generator, Result};

/// The elliptical slices in a transition, where bounds call for them.
const ELLIPSES: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Blocked {
    /// Whether effects that stay in the map press against their bounds.
    pub is_walled: bool,
    /// The parameters, point and sampler state of t, and of u.
    hyper: (Parameters, Option<Point>, Option<CrankNicolsonState>),
    effects: (Parameters, Option<Point>, Option<RotationState>),
    are_tuned: [bool; 2],
    /// Whether those points are the target's, and the log density there.
    pub joint: Option<f64>,
}

fn rotation() -> Rotation {
    Rotation { nuts: Nuts::new().metric(Metric::Unit) }
}

impl Blocked {
    pub fn new(hyper: Parameters, effects: Parameters) -> Self {
        let (hyper, effects) = ((hyper, None, None), (effects, None, None));
        Self { is_walled: false, hyper, effects, are_tuned: [false; 2], joint: None }
    }

    /// Moves t by a slice sweep at this u, under sites that may have changed.
    pub fn explore(
        &mut self,
        map: &mut Map,
        u: &[f64],
        is_last: bool,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let ((parameters, point, state), t) = (&mut self.hyper, map.t().to_vec());
        let mut evaluate = |t: &[f64], _: Option<&mut [f64]>| {
            map.choose(t, false);
            map.evaluate(u, None, target)
        };
        Chart::with(parameters, point, &mut evaluate, |given| {
            given.place(&t)?;
            let sampler = CrankNicolson::trusting();
            let own = state.insert(restart(&sampler, state.as_ref(), given, rng)?);
            if !is_last {
                sampler.warm_up(own, given, Warmup { iteration: 0, length: Some(1) }, rng)?;
            }
            Ok(())
        })?;
        let point = point.as_ref().expect("the chart has made it");
        map.choose(point.values(), true);
        map.move_target(u, point.log_density_of_values(), target);
        Ok(())
    }

    /// Updates t and then u, each as a transition of warm-up until it is tuned.
    pub fn advance(
        &mut self,
        map: &mut Map,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        let (hyper, effects, is_loaded) =
            (&mut self.hyper, &mut self.effects, self.joint.is_some());
        let warmups = self.are_tuned.map(|is_tuned| warmup.filter(|_| !is_tuned));
        let mut joint = self
            .joint
            .unwrap_or_else(|| target.point().log_density_of_values() + map.log_jacobian());
        let (t, u) = match &effects.1 {
            Some(point) if is_loaded => (Vec::new(), Cow::Borrowed(point.position())),
            _ => (map.t().to_vec(), Cow::Owned(map.whitened(target.point().values()))),
        };

        let mut evaluate = |t: &[f64], _: Option<&mut [f64]>| {
            map.choose(t, false);
            map.evaluate(&u, None, target)
        };
        self.are_tuned[0] = Chart::with(&hyper.0, &mut hyper.1, &mut evaluate, |given| {
            if is_loaded {
                given.revalue(joint)
            } else {
                given.move_to_values(&t, joint)
            }
            let state = hyper.2.as_mut().expect("fitting has made it");
            let is_over = advance(&CrankNicolson::trusting(), state, given, warmups[0], rng)?;
            joint = given.point().log_density_of_values();
            Ok(is_over)
        })?;
        let has_moved = map.choose(hyper.1.as_ref().expect("the chart has made it").values(), true);

        let (sampler, fresh) = (rotation(), if is_loaded { None } else { Some(u.into_owned()) });
        let mut evaluate =
            |u: &[f64], gradient: Option<&mut [f64]>| map.evaluate(u, gradient, target);
        self.are_tuned[1] = Chart::with(&effects.0, &mut effects.1, &mut evaluate, |given| {
            match &fresh {
                Some(u) => given.move_to(u, joint),
                None => given.revalue(joint),
            }
            if self.is_walled {
                return (0..ELLIPSES).try_for_each(|_| ellipse::update(given, rng)).map(|()| true);
            }
            let state = match &mut effects.2 {
                Some(state) => state,
                none => none.insert(sampler.start(given, rng)?),
            };
            if has_moved || !is_loaded {
                sampler.forget(state);
            }
            advance(&sampler, state, given, warmups[1], rng)
        })?;
        let point = effects.1.as_mut().expect("the chart has made it");
        target.take_events(point);
        self.joint = Some(point.log_density());
        map.move_target(point.position(), point.log_density(), target);
        Ok(self.are_tuned == [true; 2])
    }

    /// Sets whether the hyperparameters get a slice sweep in every transition.
    pub fn set_sweeps(&mut self, always: bool) {
        if let Some(state) = &mut self.hyper.2 {
            state.always_sweeps = always;
        }
    }

    pub fn record(&self, statistics: &mut [f64]) {
        self.effects.2.iter().for_each(|state| rotation().record(state, statistics));
    }

    pub fn tuning(&self) -> Tuning {
        let rotating = self.effects.2.as_ref().map(|state| rotation().tuning(state));
        rotating.unwrap_or_else(|| Tuning::new("elliptical slice sampling"))
    }
}
