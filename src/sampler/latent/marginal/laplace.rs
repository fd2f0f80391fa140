//! Laplace's approximation of the marginal density of the hyperparameters.

use super::super::hyper_survey::Hyperparameters;
use super::normal::Normal;
use super::refusal;
use crate::density::{Chart, Hierarchy, Parameters, Target};
use crate::geometry::maximum::highest_point;
use crate::geometry::mixture::{LARGEST_DIMENSION, Survey};
use crate::math::stream::generator;
use crate::math::variates::fill_normal;
use crate::math::vector::dot;
use crate::sampler::compose::layout::Layout;
use crate::{Error, Result};

/// The draws from its prior that are tried as a start for a scale, which seldom has two peaks.
const SCALE_TRIALS: usize = 4;
/// The most rounds of a survey.
const SURVEY_ROUNDS: usize = 15;
/// The effects count as normal if their log density is a normal's to within this, at draws of these spreads.
const NORMAL_WITHIN: f64 = 1e-4;
const TESTED_SPREADS: [f64; 6] = [1.0, 1.0, 2.0, 2.0, 4.0, 4.0];

/// The optimiser takes a value to be good to its last digit, and would chase the rounding in a
/// determinant. Beside this it disregards changes of under about 1e-8.
const OFFSET: f64 = 1e7;

pub(super) struct Laplace<'a> {
    /// Fitted at the hyperparameters that were evaluated last.
    pub normal: Box<dyn Normal>,
    outer: &'a Layout,
    /// The values that each fit climbs from, and the log marginal density there. They are the best so
    /// far, so that one wild trial does not spoil the next.
    start: Vec<f64>,
    height: f64,
    pub uses_mean_curvature: bool,
}

impl<'a> Laplace<'a> {
    /// Starts from the target's point or from the origin, whichever is higher. A search for the joint
    /// mode may have ended deep in a funnel.
    pub fn new(normal: Box<dyn Normal>, outer: &'a Layout, target: &mut Target) -> Result<Self> {
        let given = target.point().values().to_vec();
        let origin = target.values_at(&vec![0.0; target.parameters().dimension()]);
        let mut laplace = Self {
            normal,
            outer,
            start: given.clone(),
            height: f64::NEG_INFINITY,
            uses_mean_curvature: false,
        };
        for start in [given, origin] {
            laplace.log_marginal_from(&laplace.hyperparameters_among(&start), &start, target)?;
        }
        Ok(laplace)
    }

    pub fn parameters(&self) -> &'a Parameters {
        &self.outer.parameters
    }

    /// The hyperparameters with the highest density since the last `move_to`.
    pub fn best(&self) -> Vec<f64> {
        self.hyperparameters_among(&self.start)
    }

    /// The log marginal density, up to a constant. It is −∞ where the effects have no peak.
    pub fn log_marginal(&mut self, hyperparameters: &[f64], target: &mut Target) -> Result<f64> {
        self.log_marginal_from(hyperparameters, &self.start.clone(), target)
    }

    /// As [`log_marginal`](Self::log_marginal), and later fits start from here.
    pub fn move_to(&mut self, hyperparameters: &[f64], target: &mut Target) -> Result<f64> {
        self.height = f64::NEG_INFINITY;
        self.log_marginal(hyperparameters, target)?;
        if self.uses_mean_curvature && self.height.is_finite() {
            self.normal.hold_mean_curvature(target);
            self.height = f64::NEG_INFINITY;
            self.log_marginal(hyperparameters, target)?;
        }
        self.require_peak()?;
        Ok(self.height)
    }

    /// From now on, each `move_to` takes the mean curvature there, and other fits keep it. False if
    /// the normal approximation cannot do that.
    pub fn use_mean_curvature(&mut self, target: &mut Target) -> Result<bool> {
        let best = self.best();
        self.log_marginal(&best, target)?;
        self.uses_mean_curvature = self.normal.hold_mean_curvature(target);
        if self.uses_mean_curvature {
            self.height = f64::NEG_INFINITY;
            self.uses_mean_curvature = self.log_marginal(&best, target)?.is_finite();
        }
        Ok(self.uses_mean_curvature)
    }

    /// Makes the mode the best point, from some draws of each chain and from the best so far.
    pub fn climb(&mut self, chains: &[Vec<Vec<f64>>], target: &mut Target) -> Result<()> {
        let parameters = self.parameters();
        let mut chains = chains.to_vec();
        chains[0].push(self.best());
        let mut evaluate = |hyperparameters: &[f64], gradient: Option<&mut [f64]>| match gradient {
            Some(_) => Err(Error::NoGradient { sampler: "this sampler" }),
            None => Ok(self.log_marginal(hyperparameters, target)? - OFFSET),
        };
        let maximum = Chart::with(parameters, &mut None, &mut evaluate, |chart| {
            highest_point(chart.density, chains)
        });
        match maximum {
            Ok(_) => Ok(()),
            Err(Error::NoMode { name, value, symptom }) => {
                let symptom = format!(
                    "{symptom} when the effects are integrated out by Laplace's method, which needs \
                     them to have one smooth peak"
                );
                Err(Error::NoMode { name, value, symptom })
            }
            Err(other) => Err(other),
        }
    }

    /// The values with the effects at their mode, in the last fit.
    pub fn mode(&mut self, target: &mut Target) -> Vec<f64> {
        self.normal.values_at(&vec![0.0; self.normal.dimension()], target)
    }

    /// Whether the effects are normal given the hyperparameters of the last `move_to`.
    pub fn is_exact(&mut self, target: &mut Target) -> Result<bool> {
        let rng = &mut generator(0, 0);
        let mut u = vec![0.0; self.normal.dimension()];
        for spread in TESTED_SPREADS {
            fill_normal(&mut u, rng);
            for x in &mut u {
                *x *= spread;
            }
            let fall = self.height - self.normal.log_density(&u, None, target)?;
            if (fall - 0.5 * dot(&u, &u)).abs() > NORMAL_WITHIN * spread * spread {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Looks around, and keeps the best point. The given starts come from the joint density, whose peaks may lie elsewhere.
    ///
    /// Each scale is tried at some draws from its prior. Any other hyperparameter, such as a frequency, calls for a survey.
    pub fn look_around(&mut self, hierarchy: &Hierarchy, target: &mut Target) -> Result<()> {
        let all = target.parameters().clone();
        let rng = &mut generator(0, 0);
        for _ in 0..SCALE_TRIALS {
            let mut drawn = self.start.clone();
            if let Some(graph) = target.density.structure() {
                graph.starts().draw(&mut drawn, rng);
            }
            for place in hierarchy.hyperparameters(&all) {
                let elements = all.variables()[place].values.clone();
                let mut values = self.start.clone();
                values[elements.clone()].copy_from_slice(&drawn[elements]);
                if values != self.start {
                    self.log_marginal(&self.hyperparameters_among(&values), target)?;
                }
            }
        }
        self.require_peak()?;
        let hyper = Hyperparameters {
            parameters: self.parameters(),
            indices: &self.outer.sorted,
            had_one_mode: false,
        };
        let dimension = hyper.parameters.dimension();
        let are_scales =
            hierarchy.hyperparameters(&all).all(|place| hierarchy.scales.contains(&place));
        if !are_scales && dimension <= LARGEST_DIMENSION {
            let start = self.best();
            let marginal =
                &mut |values: &[f64], target: &mut Target| self.log_marginal(values, target);
            let limit = |survey: Survey| {
                survey.rough().within(SURVEY_ROUNDS * Survey::round_size(dimension))
            };
            hyper.survey(&start, marginal, limit, target, rng)?;
        }
        Ok(())
    }

    fn log_marginal_from(
        &mut self,
        hyperparameters: &[f64],
        start: &[f64],
        target: &mut Target,
    ) -> Result<f64> {
        let is_valid = self.outer.parameters.violated(hyperparameters).is_none();
        if !is_valid || !self.normal.fit(hyperparameters, start, target)? {
            return Ok(f64::NEG_INFINITY);
        }
        let height = self.normal.log_density(&vec![0.0; self.normal.dimension()], None, target)?;
        if !height.is_finite() {
            return Ok(f64::NEG_INFINITY);
        }
        if height > self.height {
            self.start = self.mode(target);
            self.height = height;
        }
        Ok(height)
    }

    fn require_peak(&self) -> Result<()> {
        if self.height.is_finite() {
            return Ok(());
        }
        Err(refusal("whose effects have no smooth peak given the hyperparameters"))
    }

    fn hyperparameters_among(&self, values: &[f64]) -> Vec<f64> {
        self.outer.sorted.iter().map(|&index| values[index]).collect()
    }
}
