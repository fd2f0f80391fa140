//! BFGS, with limited memory (Liu and Nocedal, 1989) and in full.

use std::collections::VecDeque;

use super::{Candidate, MOST_TRIALS, Search};
use crate::Result;
use crate::math::matrix::Matrix;
use crate::math::variates::patternless;
use crate::math::vector::{add_scaled, dot};

/// The steps that the curvature is estimated from.
const MEMORY: usize = 40;

/// A step, the fall of the slopes over it, and their inner product.
type Secant = (Vec<f64>, Vec<f64>, f64);

impl Search<'_> {
    pub(super) fn follow_gradient(
        &mut self,
        best: &mut Candidate,
        is_over: &mut dyn FnMut(&Candidate) -> bool,
    ) -> Result<()> {
        self.follow(&mut VecDeque::new(), best, is_over)
    }

    /// Full BFGS converges where kinks cross, as it never forgets one (Lewis and Overton, 2013).
    pub(super) fn follow_kinks(&mut self, best: &mut Candidate) -> Result<()> {
        // It must start off the kinks.
        let offsets = Vec::from_iter((0..self.free.len()).map(patternless));
        let mut trial = self.evaluate(self.moved(&best.position, 0.1, &offsets))?;
        if trial.value.is_finite() {
            self.follow(&mut Matrix::identity(offsets.len()), &mut trial, &mut |_| false)?;
        }
        if trial.value > best.value {
            *best = trial;
        }
        Ok(())
    }

    fn follow(
        &mut self,
        curvature: &mut dyn Curvature,
        best: &mut Candidate,
        is_over: &mut dyn FnMut(&Candidate) -> bool,
    ) -> Result<()> {
        let (_, mut slopes) = self.slopes(best.position.clone(), f64::NEG_INFINITY)?;
        let mut stalls = 0;
        for _ in 0..self.iterations() {
            let mut step = curvature.direction(&slopes);
            let Some((length, end, new)) = self.line_search(best, &step, dot(&step, &slopes))?
            else {
                break;
            };
            stalls = if end.value - best.value > best.tolerance() { 0 } else { stalls + 1 };
            *best = end;
            if stalls > 2 || is_over(best) {
                break;
            }
            step.iter_mut().for_each(|x| *x *= length);
            add_scaled(&mut slopes, -1.0, &new);
            let (product, fall) = (dot(&step, &slopes), std::mem::replace(&mut slopes, new));
            if product > 0.0 {
                curvature.learn((step, fall, product));
            }
        }
        Ok(())
    }

    /// A length that meets the weak Wolfe conditions, or else the longest that gained. Bisection
    /// copes with kinks and with values of −∞, where interpolation would not.
    fn line_search(
        &mut self,
        from: &Candidate,
        step: &[f64],
        rise: f64,
    ) -> Result<Option<(f64, Candidate, Vec<f64>)>> {
        let (mut short, mut long, mut length, mut found) = (0.0, f64::INFINITY, 1.0, None);
        for _ in 0..MOST_TRIALS {
            let position = self.moved(&from.position, length, step);
            if !(rise > 0.0 && rise.is_finite()) || position == from.position || short > 0.99 * long
            {
                break;
            }
            let floor = from.value + 1e-4 * length * rise;
            let (end, slopes) = self.slopes(position, floor)?;
            let slope = dot(&slopes, step);
            if end.value < floor || !slope.is_finite() {
                long = length;
            } else {
                (short, found) = (length, Some((length, end, slopes)));
                if slope < 0.9 * rise {
                    break;
                }
            }
            length =
                if short == 0.0 { 0.25 * long } else { (0.5 * (short + long)).min(4.0 * short) };
        }
        Ok(found)
    }
}

/// An estimate of the inverse of minus the Hessian.
trait Curvature {
    /// The quasi-Newton step.
    fn direction(&self, slopes: &[f64]) -> Vec<f64>;
    fn learn(&mut self, secant: Secant);
}

impl Curvature for Matrix {
    fn direction(&self, slopes: &[f64]) -> Vec<f64> {
        self.rows().map(|row| dot(row, slopes)).collect()
    }

    fn learn(&mut self, (step, fall, product): Secant) {
        let expected = self.direction(&fall);
        let factor = 1.0 + dot(&fall, &expected) / product;
        for (row, (own_step, own_expected)) in self.rows_mut().zip(step.iter().zip(&expected)) {
            add_scaled(row, (factor * own_step - own_expected) / product, &step);
            add_scaled(row, -own_step / product, &expected);
        }
    }
}

impl Curvature for VecDeque<Secant> {
    /// By the two-loop recursion. The first is at most one scale long.
    fn direction(&self, slopes: &[f64]) -> Vec<f64> {
        let (mut direction, mut shares) = (slopes.to_vec(), Vec::new());
        for (step, fall, curvature) in self.iter().rev() {
            shares.push(dot(step, &direction) / curvature);
            add_scaled(&mut direction, -shares[shares.len() - 1], fall);
        }
        let scale = match self.back() {
            Some((_, fall, curvature)) => curvature / dot(fall, fall),
            None => slopes.iter().fold(1.0, |most: f64, slope| most.max(slope.abs())).recip(),
        };
        direction.iter_mut().for_each(|x| *x *= scale);
        for ((step, fall, curvature), share) in self.iter().zip(shares.iter().rev()) {
            let correction = share - dot(fall, &direction) / curvature;
            add_scaled(&mut direction, correction, step);
        }
        direction
    }

    fn learn(&mut self, secant: Secant) {
        self.push_back(secant);
        self.drain(..self.len().saturating_sub(MEMORY));
    }
}
