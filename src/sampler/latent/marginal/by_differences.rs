//! The normal approximation in unconstrained coordinates, with a Hessian from differences of the gradient.
//!
//! There a share or a rate has a peak even where its own density rises towards a bound.

use std::sync::Arc;

use super::arrow::Arrow;
use super::normal::Normal;
use super::refusal;
use crate::Result;
use crate::density::{Parameters, Target};
use crate::math::vector::dot;
use crate::sampler::compose::layout::Layout;

const MOST_HESSIANS: usize = 60;
const MOST_HALVINGS: usize = 60;
/// After a Newton step whose square is this small, in standard deviations, only rounding is left.
const LAST_STEP: f64 = 1e-13;
/// The factor by which the squares of the steps must fall for one Hessian to go on serving.
const SHRINKAGE: f64 = 0.1;
/// The step of a difference, in standard deviations given the other effects.
const DIFFERENCE: f64 = 1e-4;
/// Shares of its diagonal that are added in turn to a Hessian that is not definite.
const DAMPINGS: [f64; 7] = [0.0, 1e-3, 1e-1, 1.0, 1e1, 1e3, 1e6];

#[derive(Clone)]
pub(super) struct ByDifferences {
    arrow: Arc<Arrow>,
    outer: Parameters,
    /// The coordinates of the hyperparameters, and their log Jacobian, which a MAP leaves out.
    outer_coordinates: Vec<usize>,
    outer_log_jacobian: f64,
    /// The position of the mode.
    mode: Vec<f64>,
    /// L, where L Lᵀ is minus the Hessian, and ln det L.
    lower: Vec<f64>,
    log_determinant: f64,
}

impl ByDifferences {
    pub fn new(arrow: Arrow, outer: &Layout, target: &mut Target) -> Result<Self> {
        if !target.has_gradient()? {
            return Err(refusal("with no gradient"));
        }
        let mode = target.point().position().to_vec();
        let mut is_outer = vec![true; mode.len()];
        for &coordinate in &arrow.coordinates {
            is_outer[coordinate] = false;
        }
        let mut normal = Self {
            arrow: Arc::new(arrow),
            outer: outer.parameters.clone(),
            outer_coordinates: (0..mode.len()).filter(|&k| is_outer[k]).collect(),
            outer_log_jacobian: 0.0,
            mode,
            lower: Vec::new(),
            log_determinant: 0.0,
        };
        // A model maps a parameter in its own way if its bounds move, and that Jacobian is not known here.
        let mut expected = vec![0.0; outer.sorted.len()];
        outer.parameters.constrain(&vec![0.5; normal.outer_coordinates.len()], &mut expected);
        normal.set_hyperparameters(&expected);
        let values = target.values_at(&normal.mode);
        for (&index, expected) in outer.sorted.iter().zip(expected) {
            if (values[index] - expected).abs() > 1e-9 * expected.abs().max(1.0) {
                let name = &target.parameters().variable_at(index).name;
                return Err(refusal(format!(
                    "in which other parameters set the bounds of `{name}`"
                )));
            }
        }
        Ok(normal)
    }

    fn set_hyperparameters(&mut self, values: &[f64]) {
        let mut position = vec![0.0; self.outer_coordinates.len()];
        self.outer.unconstrain(values, &mut position);
        self.outer_log_jacobian = self.outer.constrain(&position, &mut values.to_vec());
        for (&coordinate, x) in self.outer_coordinates.iter().zip(position) {
            self.mode[coordinate] = x;
        }
    }

    /// The position at which the effects are `length` times `change` from the mode.
    fn moved(&self, length: f64, change: &[f64]) -> Vec<f64> {
        let mut position = self.mode.clone();
        for (&coordinate, change) in self.arrow.coordinates.iter().zip(change) {
            position[coordinate] += length * change;
        }
        position
    }

    fn position_at(&self, u: &[f64]) -> Vec<f64> {
        let mut change = u.to_vec();
        self.arrow.pattern.solve_transposed(&self.lower, &mut change);
        self.moved(1.0, &change)
    }

    /// The log density, and its gradient by the effects.
    fn evaluate(&self, position: &[f64], target: &mut Target) -> Result<(f64, Vec<f64>)> {
        let mut gradient = vec![0.0; position.len()];
        let value = target.log_density_with_gradient(position, &mut gradient)?;
        Ok((value, self.arrow.coordinates.iter().map(|&k| gradient[k]).collect()))
    }

    /// How much the gradient falls across a step to either side in each of the `effects`.
    fn gradient_fall(
        &self,
        effects: impl Iterator<Item = usize>,
        steps: &[f64],
        target: &mut Target,
    ) -> Result<Vec<f64>> {
        let mut change = vec![0.0; steps.len()];
        for effect in effects {
            change[effect] = steps[effect];
        }
        let (_, before) = self.evaluate(&self.moved(-1.0, &change), target)?;
        let (_, after) = self.evaluate(&self.moved(1.0, &change), target)?;
        Ok(before.iter().zip(after).map(|(before, after)| before - after).collect())
    }

    /// Minus the Hessian at the mode, laid out as the pattern has it. `spreads` set the steps.
    fn curvature(&self, spreads: &[f64], target: &mut Target) -> Result<Vec<f64>> {
        let Arrow { coordinates, blocks, shared, width, pattern } = &*self.arrow;
        // Each step is one that the coordinate can take exactly.
        let step = |(&coordinate, spread): (&usize, &f64)| {
            let x = self.mode[coordinate];
            (x + (DIFFERENCE * spread).max(1e-12 * x.abs())) - x
        };
        let steps = Vec::from_iter(coordinates.iter().zip(spreads).map(step));
        let mut curvature = vec![0.0; pattern.len()];
        for offset in 0..*width {
            let long_enough = || blocks.iter().filter(|block| block.len() > offset);
            let columns = long_enough().map(|block| block.start + offset);
            let fall = self.gradient_fall(columns, &steps, target)?;
            for block in long_enough() {
                let column = block.start + offset;
                for row in column..block.end {
                    curvature[pattern.place(row, column)] = fall[row] / (2.0 * steps[column]);
                }
            }
        }
        for column in shared.clone() {
            let fall = self.gradient_fall([column].into_iter(), &steps, target)?;
            for row in 0..=column {
                curvature[pattern.place(row, column)] = fall[row] / (2.0 * steps[column]);
            }
        }
        Ok(curvature)
    }

    /// Factors the curvature, and returns the damping that made it definite. It updates the `spreads`.
    fn factor(&mut self, curvature: &[f64], spreads: &mut [f64]) -> Option<f64> {
        let pattern = &self.arrow.pattern;
        for (effect, spread) in spreads.iter_mut().enumerate() {
            let precision = curvature[pattern.place(effect, effect)].abs();
            if precision.is_normal() {
                *spread = precision.sqrt().recip();
            }
        }
        let mut work = vec![0.0; spreads.len()];
        for damping in DAMPINGS {
            curvature.clone_into(&mut self.lower);
            if damping > 0.0 {
                for (effect, spread) in spreads.iter().enumerate() {
                    self.lower[pattern.place(effect, effect)] = (1.0 + damping) / (spread * spread);
                }
            }
            let (log_determinant, repairs) = pattern.factor(&mut self.lower, &mut work);
            if repairs == 0 {
                self.log_determinant = log_determinant;
                return Some(damping);
            }
        }
        None
    }

    /// Moves the mode along `step`, as far as the density does not fall. Returns what `evaluate` gives there.
    fn line_search(
        &mut self,
        step: &[f64],
        value: f64,
        target: &mut Target,
    ) -> Result<Option<(f64, Vec<f64>)>> {
        let rounding = 1e-13 * value.abs().max(step.len() as f64);
        let mut length = 1.0;
        for _ in 0..MOST_HALVINGS {
            let position = self.moved(length, step);
            let (new_value, gradient) = self.evaluate(&position, target)?;
            if new_value >= value - rounding {
                self.mode = position;
                return Ok(Some((new_value, gradient)));
            }
            length *= 0.5;
        }
        Ok(None)
    }
}

impl Normal for ByDifferences {
    fn dimension(&self) -> usize {
        self.arrow.coordinates.len()
    }

    fn fit(&mut self, hyperparameters: &[f64], start: &[f64], target: &mut Target) -> Result<bool> {
        let Some(position) = target.position_of(start) else { return Ok(false) };
        self.mode = position;
        self.set_hyperparameters(hyperparameters);
        let (mut value, mut gradient) = self.evaluate(&self.mode, target)?;
        if !value.is_finite() {
            return Ok(false);
        }
        let mut spreads = vec![1.0; self.dimension()];
        let mut has_arrived = false;
        for _ in 0..MOST_HESSIANS {
            let curvature = self.curvature(&spreads, target)?;
            let Some(damping) = self.factor(&curvature, &mut spreads) else { return Ok(false) };
            if has_arrived {
                return Ok(damping == 0.0);
            }
            // A Hessian is dear, so it serves for as long as the steps shrink fast.
            let mut longest = f64::INFINITY;
            while !has_arrived {
                let mut step = gradient.clone();
                self.arrow.pattern.solve(&self.lower, &mut step);
                let square = dot(&step, &step);
                if square >= longest {
                    break;
                }
                self.arrow.pattern.solve_transposed(&self.lower, &mut step);
                has_arrived = square < LAST_STEP;
                longest = SHRINKAGE * square;
                match self.line_search(&step, value, target)? {
                    Some(next) => (value, gradient) = next,
                    None => return Ok(has_arrived && damping == 0.0),
                }
            }
        }
        Ok(false)
    }

    fn log_density(
        &mut self,
        u: &[f64],
        gradient: Option<&mut [f64]>,
        target: &mut Target,
    ) -> Result<f64> {
        let position = self.position_at(u);
        let value = match gradient {
            Some(gradient) => {
                let (value, by_effects) = self.evaluate(&position, target)?;
                gradient.copy_from_slice(&by_effects);
                self.arrow.pattern.solve(&self.lower, gradient);
                value
            }
            None => target.log_density(&position)?,
        };
        Ok(value - self.log_determinant - self.outer_log_jacobian)
    }

    fn values_at(&mut self, u: &[f64], target: &mut Target) -> Vec<f64> {
        target.values_at(&self.position_at(u))
    }

    fn duplicate(&self) -> Box<dyn Normal> {
        Box::new(self.clone())
    }
}
