//! The kernel on a map: the hyperparameters at fixed u, and then u at fixed hyperparameters.
//!
//! Where the stand-in is close, u is nearly independent of them. So the first block needs no
//! derivative of the factor, and the second is a standard normal, for rotation.

use serde::{Deserialize, Serialize};

use super::ellipse;
use super::map::Map;
use super::sites::{self, Regression};
use crate::density::{Chart, Parameters};
use crate::geometry::stand_in::Site;
use crate::math::variates::fill_normal;
use crate::sampler::compose::layout::Layout;
use crate::sampler::crank_nicolson::CrankNicolsonState;
use crate::sampler::rotation::RotationState;
use crate::sampler::{
    CrankNicolson, Findings, Metric, Nuts, Point, Rotation, Sampler, Target, Tuning, Warmup,
};
use crate::{Error, Generator, Result};

/// The transitions with sites at the mode, and those after which they are refitted to draws.
const AT_MODE: usize = 8;
const REFITS: [usize; 2] = [12, 18];
/// The elliptical slices in a transition, where bounds call for them.
const ELLIPSES: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Blocked {
    /// The parameters that come too near their bounds to be effects, by their places.
    left_out: Vec<usize>,
    sites: Vec<Site>,
    regression: Regression,
    fitting: usize,
    /// Whether effects that stay in the map press against their bounds.
    is_walled: bool,
    /// The parameters, point and sampler state of t, and of u.
    hyper: (Parameters, Option<Point>, Option<CrankNicolsonState>),
    effects: (Parameters, Option<Point>, Option<RotationState>),
    /// Whether those points are the target's, and the log density there.
    joint: Option<f64>,
    #[serde(skip)]
    map: Option<Map>,
}

fn rotation() -> Rotation {
    Rotation { nuts: Nuts::new().metric(Metric::Unit) }
}

fn unfit() -> Error {
    Error::State { cause: "the map does not fit the target".into() }
}

impl Blocked {
    pub fn new(target: &mut Target, left_out: Vec<usize>) -> Option<Self> {
        let map = Map::new(target, &left_out)?;
        let mut names = Vec::from_iter(
            map.hyperparameters().iter().map(|&k| target.parameters().variable_at(k).name.clone()),
        );
        names.dedup();
        let hyper = (Layout::new(&names, target.parameters()).ok()?.parameters, None, None);
        let effects = (map.stand_in.elements.len().into(), None, None);
        Some(Self {
            left_out,
            sites: Vec::new(),
            regression: Regression::default(),
            fitting: 0,
            is_walled: false,
            hyper,
            effects,
            joint: None,
            map: Some(map),
        })
    }

    pub fn forget(&mut self) {
        self.joint = None;
    }

    pub fn take_operations(&mut self) -> f64 {
        self.map.as_mut().map_or(0.0, Map::take_operations)
    }

    /// The map with the target's t in use. After a restore it is made again, just as it was.
    fn map<'m>(
        map: &'m mut Option<Map>,
        left_out: &[usize],
        sites: &[Site],
        target: &mut Target,
    ) -> Result<(&'m mut Map, Vec<f64>)> {
        if map.is_none() {
            *map = Map::new(target, left_out);
            map.iter_mut()
                .filter(|_| !sites.is_empty())
                .for_each(|map| map.set_sites(sites.to_vec()));
        }
        let map = map.as_mut().ok_or_else(unfit)?;
        let t = Vec::from_iter(
            map.hyperparameters().iter().map(|&index| target.point().values()[index]),
        );
        map.choose(&t, true);
        Ok((map, t))
    }

    /// One transition of fitting the sites, in which t follows Laplace's approximation to its
    /// marginal. Says whether they are final.
    pub fn fit(&mut self, target: &mut Target, rng: &mut Generator) -> Result<bool> {
        let (map, _) = Self::map(&mut self.map, &self.left_out, &self.sites, target)?;
        let (done, has_sites) = (self.fitting + 1, !map.stand_in.predictors.is_empty());
        if has_sites && done <= AT_MODE {
            self.sites = sites::at_mode(if done == 1 { 30 } else { 3 }, map, target, rng)?;
        } else if has_sites {
            self.regression.sample(2, map, target, rng);
            if REFITS.contains(&done) {
                self.sites = std::mem::take(&mut self.regression).sites();
                map.set_sites(self.sites.clone());
            }
        }
        let (map, t) = Self::map(&mut self.map, &self.left_out, &self.sites, target)?;
        let (is_last, mut u) =
            (done == if has_sites { REFITS[1] } else { AT_MODE }, vec![0.0; self.effects.0.len()]);
        // A bound is a wall to u, so an effect that draws would take beyond one leaves the map, if that can
        // do without it.
        for _ in 0..16 * usize::from(is_last) {
            fill_normal(&mut u, rng);
            map.values_at(&u);
            if let Some(index) = map.stray() {
                let left_out =
                    [&self.left_out[..], &[target.parameters().variable_of(index)]].concat();
                let Some(without) = Self::new(target, left_out) else {
                    self.is_walled = true;
                    break;
                };
                *self = without;
                return Ok(false);
            }
        }
        self.fitting = done;
        if !map.evaluate(&u, None, target)?.is_finite() {
            u = map.whitened(target.point().values());
        }
        let (parameters, point, state) = &mut self.hyper;
        let sampler = CrankNicolson::trusting();
        let mut evaluate = |t: &[f64], _: Option<&mut [f64]>| {
            map.choose(t, false);
            map.evaluate(&u, None, target)
        };
        Chart::with(parameters, point, &mut evaluate, |given| {
            given.place(&t)?;
            // The sweeps so far have found the scales, which a new start takes over.
            let approximation =
                state.as_ref().and_then(|state| sampler.approximation(state)).cloned();
            let mut fresh = sampler.start(given, rng)?;
            sampler.adopt(&mut fresh, &Findings { approximation, ..Findings::default() });
            let own = state.insert(fresh);
            if !is_last {
                sampler.warm_up(own, given, Warmup { iteration: 0, length: Some(1) }, rng)?;
            }
            Ok(())
        })?;
        let point = point.as_ref().expect("the chart has made it");
        map.choose(point.values(), true);
        let log_density = point.log_density_of_values() - map.log_jacobian();
        target.move_to_values(map.values_at(&u), log_density);
        Ok(is_last)
    }

    /// Updates t and then u, each as a transition of warm-up if it has one. Says for each whether
    /// its warm-up is over.
    pub fn advance(
        &mut self,
        target: &mut Target,
        warmups: [Option<Warmup>; 2],
        rng: &mut Generator,
    ) -> Result<[bool; 2]> {
        let (map, t) = Self::map(&mut self.map, &self.left_out, &self.sites, target)?;
        let (hyper, effects, is_loaded) =
            (&mut self.hyper, &mut self.effects, self.joint.is_some());
        let mut joint = self
            .joint
            .unwrap_or_else(|| target.point().log_density_of_values() + map.log_jacobian());
        let u = match &effects.1 {
            Some(point) if is_loaded => point.position().to_vec(),
            _ => map.whitened(target.point().values()),
        };

        let mut evaluate = |t: &[f64], _: Option<&mut [f64]>| {
            map.choose(t, false);
            map.evaluate(&u, None, target)
        };
        let is_hyper_over = Chart::with(&hyper.0, &mut hyper.1, &mut evaluate, |given| {
            if is_loaded {
                given.revalue(joint)
            } else {
                given.move_to_values(&t, joint)
            }
            let is_over = advance(
                &CrankNicolson::trusting(),
                hyper.2.as_mut().ok_or_else(unfit)?,
                given,
                warmups[0],
                rng,
            )?;
            joint = given.point().log_density_of_values();
            Ok(is_over)
        })?;
        let new = hyper.1.as_ref().expect("the chart has made it").values();
        map.choose(new, true);

        let (sampler, has_moved) = (rotation(), new != t || !is_loaded);
        let mut evaluate =
            |u: &[f64], gradient: Option<&mut [f64]>| map.evaluate(u, gradient, target);
        let is_over = Chart::with(&effects.0, &mut effects.1, &mut evaluate, |given| {
            given.move_to(&u, joint);
            if self.is_walled {
                return (0..ELLIPSES).try_for_each(|_| ellipse::update(given, rng)).map(|()| true);
            }
            let state = match &mut effects.2 {
                Some(state) => state,
                none => none.insert(sampler.start(given, rng)?),
            };
            if has_moved {
                sampler.forget(state);
            }
            advance(&sampler, state, given, warmups[1], rng)
        })?;
        let point = effects.1.as_mut().expect("the chart has made it");
        target.take_events(point);
        self.joint = Some(point.log_density());
        let log_density = point.log_density() - map.log_jacobian();
        target.move_to_values(map.values_at(point.position()), log_density);
        Ok([is_hyper_over, is_over])
    }

    pub fn record(&self, statistics: &mut [f64]) {
        statistics.fill(0.0);
        self.effects.2.iter().for_each(|state| rotation().record(state, statistics));
    }

    pub fn tuning(&self) -> Tuning {
        let (count, hyper) = (
            self.effects.0.len(),
            self.hyper.0.variables().iter().map(|x| format!("`{}`", x.name)),
        );
        let inner = self
            .effects
            .2
            .as_ref()
            .map(|state| rotation().tuning(state))
            .unwrap_or_else(|| Tuning::new("elliptical slice sampling"));
        let kernel = inner.method.split(',').next().unwrap_or_default();
        let method =
            format!("{kernel}, on {count} effects whitened given {}", crate::error::list(hyper));
        let values = inner.values.into_iter().filter(|(name, _)| name != "scales").collect();
        Tuning { method, values }.with("effects", [count as f64])
    }
}

fn advance<S: Sampler>(
    sampler: &S,
    state: &mut S::State,
    target: &mut Target,
    warmup: Option<Warmup>,
    rng: &mut Generator,
) -> Result<bool> {
    match warmup {
        Some(warmup) => {
            sampler.warm_up(state, target, warmup, rng).map(|is_over| warmup.is_last(is_over))
        }
        None => sampler.step(state, target, rng).map(|()| true),
    }
}
