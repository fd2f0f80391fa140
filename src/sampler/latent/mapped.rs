//! A map with its sites, which warm-up fits, and the kernel that runs on it.

use serde::{Deserialize, Serialize};

use super::blocked::Blocked;
use super::joint::Joint;
use super::map::Map;
use super::refusal::{Failure, Refusal};
use super::sites::{self, Regression};
use super::tilt::Tilt;
use crate::density::Parameters;
use crate::error::list;
use crate::geometry::stand_in::Site;
use crate::math::variates::fill_normal;
use crate::sampler::compose::layout::Layout;
use crate::sampler::hamiltonian::Transition;
use crate::sampler::{Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The transitions with sites at the mode, and those after which they are refitted to draws.
const AT_MODE: usize = 8;
const REFITS: [usize; 2] = [12, 18];

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Mapped {
    /// The parameters that come too near their bounds to be effects, by their places.
    left_out: Vec<usize>,
    sites: Vec<Site>,
    tilts: Vec<Tilt>,
    /// Those that go with the sites of the regression under way.
    next_tilts: Vec<Tilt>,
    regression: Regression,
    /// The transitions of fitting so far.
    fitting: usize,
    /// The number of effects, and the names of the hyperparameters.
    found: (usize, Vec<String>),
    pub least_cost: f64,
    kernel: Kernel,
    #[serde(skip)]
    map: Option<Map>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Kernel {
    Blocked(Box<Blocked>),
    Joint(Box<Joint>),
}

/// A restored state has a map, and the target gives none.
fn changed() -> Error {
    Error::CannotResume { cause: "the model no longer has the effects that were whitened".into() }
}

impl Mapped {
    /// `None` if the target has no effects.
    pub fn new(target: &mut Target, left_out: Vec<usize>) -> Result<Option<Self>, Refusal> {
        let Some(map) = Map::new(target, &left_out)? else { return Ok(None) };
        let all = target.parameters();
        let mut names =
            Vec::from_iter(map.hyperparameters().iter().map(|&k| all.variable_at(k).name.clone()));
        names.dedup();
        let hyper = Layout::new(&names, all).expect("they are whole parameters").parameters;
        let count = map.stand_in.elements.len();
        let kernel = match map.is_joint {
            true => Kernel::Joint(Box::new(Joint::new(hyper, count))),
            false => Kernel::Blocked(Box::new(Blocked::new(hyper, Parameters::from(count)))),
        };
        let (sites, tilts, next_tilts, regression, fitting) = Default::default();
        let (found, least_cost, map) = ((count, names), map.least_cost(), Some(map));
        Ok(Some(Self {
            left_out,
            sites,
            tilts,
            next_tilts,
            regression,
            fitting,
            found,
            least_cost,
            kernel,
            map,
        }))
    }

    /// Whether the effects are exactly normal given the hyperparameters, so that there are no sites.
    pub fn is_exact(&self) -> bool {
        self.map.as_ref().is_some_and(|map| map.stand_in.predictors.is_empty())
    }

    #[cfg(test)]
    pub fn spoil_a_site(&mut self) {
        let mut scores = vec![0.0; self.sites.len()];
        let mut predictors = scores.clone();
        (scores[0], predictors[0]) = (1.0, f64::INFINITY);
        self.regression.observe(&predictors, &scores);
    }

    #[cfg(test)]
    pub fn whitened(&mut self, values: &[f64]) -> Vec<f64> {
        let map = self.map.as_mut().unwrap();
        map.choose_among(values);
        map.whitened(values)
    }

    pub fn forget(&mut self) {
        match &mut self.kernel {
            Kernel::Blocked(kernel) => kernel.joint = None,
            Kernel::Joint(kernel) => kernel.is_loaded = false,
        }
    }

    pub fn take_operations(&mut self) -> f64 {
        self.map.as_mut().map_or(0.0, Map::take_operations)
    }

    /// Puts the target's t in use. After a restore the map is made again, just as it was.
    fn load(&mut self, target: &mut Target) {
        if self.map.is_none() {
            self.map = Map::new(target, &self.left_out).ok().flatten();
            if let Some(map) = &mut self.map
                && !self.sites.is_empty()
            {
                map.set_sites(self.sites.clone());
                map.set_tilts(&self.tilts);
            }
        }
        self.map.iter_mut().for_each(|map| map.choose_among(target.point().values()));
    }

    /// One transition of fitting the sites, in which t moves too. Says whether they are final.
    pub fn fit(&mut self, target: &mut Target, rng: &mut Generator) -> Result<bool, Failure> {
        self.load(target);
        let map = self.map.as_mut().ok_or_else(changed)?;
        let (done, has_sites) = (self.fitting + 1, !map.stand_in.predictors.is_empty());
        if has_sites && done <= AT_MODE {
            self.sites = sites::at_mode(if done == 1 { 30 } else { 10 }, map, target, rng)?;
        } else if has_sites {
            if done == AT_MODE + 1 || done == REFITS[0] + 1 {
                self.next_tilts = sites::tilts(map, target);
            }
            self.regression.sample(2, &self.next_tilts, map, target, rng);
            if REFITS.contains(&done) {
                self.sites = std::mem::take(&mut self.regression).sites();
                self.tilts = std::mem::take(&mut self.next_tilts);
                map.set_sites(self.sites.clone());
                map.set_tilts(&self.tilts);
            }
        }
        map.choose_among(target.point().values());
        let is_last = done == if has_sites { REFITS[1] } else { AT_MODE };
        // On such a map a chain runs off to where rounding hides that nothing holds it.
        if is_last && map.is_singular() {
            return Err(Refusal::Singular.into());
        }
        if is_last && !map.is_finite() {
            return Err(Refusal::NotFinite.into());
        }
        // At u = 0, t follows Laplace's approximation to its marginal.
        let mut u = vec![0.0; self.found.0];
        if map.is_joint {
            fill_normal(&mut u, rng);
        }
        // A bound is a wall to u, so an effect that draws would take beyond one leaves the map, if
        // that can do without it.
        for _ in 0..16 * usize::from(is_last) {
            fill_normal(&mut u, rng);
            map.values_at(&u);
            let Some(index) = map.stray() else { continue };
            let left_out = [&self.left_out[..], &[target.parameters().variable_of(index)]].concat();
            // Walls cost less than so many more hyperparameters that they need the joint kernel.
            let is_better =
                |without: &Self| map.is_joint || matches!(without.kernel, Kernel::Blocked(_));
            match (Self::new(target, left_out).ok().flatten().filter(is_better), &mut self.kernel) {
                (Some(without), _) => *self = without,
                (None, Kernel::Joint(_)) => return Err(Refusal::Bounds.into()),
                (None, Kernel::Blocked(kernel)) => {
                    kernel.is_walled = true;
                    break;
                }
            }
            return Ok(false);
        }
        self.fitting = done;
        if !map.evaluate(&u, None, target)?.is_finite() {
            u = map.whitened(target.point().values());
        }
        match &mut self.kernel {
            Kernel::Blocked(kernel) => kernel.explore(map, &u, is_last, target, rng)?,
            Kernel::Joint(kernel) => kernel.explore(map, &u, is_last, target, rng)?,
        }
        Ok(is_last)
    }

    /// One transition, of warm-up if that is given. Says whether warm-up is over.
    pub fn advance(
        &mut self,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.load(target);
        let map = self.map.as_mut().ok_or_else(changed)?;
        match &mut self.kernel {
            Kernel::Blocked(kernel) => kernel.advance(map, target, warmup, rng),
            Kernel::Joint(kernel) => kernel.advance(map, target, warmup, rng),
        }
    }

    /// The kernel, if it moves the hyperparameters by themselves.
    pub fn blocked(&mut self) -> Option<&mut Blocked> {
        match &mut self.kernel {
            Kernel::Blocked(kernel) => Some(kernel),
            Kernel::Joint(_) => None,
        }
    }

    pub fn record(&self, statistics: &mut [f64]) {
        Transition::NONE.record(statistics);
        match &self.kernel {
            Kernel::Blocked(kernel) => kernel.record(statistics),
            Kernel::Joint(kernel) => kernel.record(statistics),
        }
    }

    pub fn tuning(&self) -> Tuning {
        let (count, names) = &self.found;
        let inner = match &self.kernel {
            Kernel::Blocked(kernel) => kernel.tuning(),
            Kernel::Joint(kernel) => kernel.tuning(),
        };
        let (kernel, hyper) =
            (inner.method.split(',').next(), names.iter().map(|x| format!("`{x}`")));
        let method = format!(
            "{}, on {count} effects whitened given {}",
            kernel.unwrap_or_default(),
            list(hyper)
        );
        // The metric is in coordinates that the user never sees.
        let values = inner
            .values
            .into_iter()
            .filter(|x| !["scales", "covariance", "heavy_axes", "funnel_hubs"].contains(&&*x.0));
        Tuning { method, values: values.collect() }.with("effects", [*count as f64])
    }
}
