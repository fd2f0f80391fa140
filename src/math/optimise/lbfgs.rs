//! Limited-memory BFGS (Liu and Nocedal, 1989).

use std::collections::VecDeque;

use super::{Candidate, MOST_TRIALS, Search};
use crate::Result;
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
        let (_, mut slopes) = self.slopes(best.position.clone(), f64::NEG_INFINITY)?;
        let (mut secants, mut stalls) = (VecDeque::new(), 0);
        for _ in 0..self.iterations() {
            let mut step = direction(&slopes, &secants);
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
            let curvature = dot(&step, &slopes);
            let fall = std::mem::replace(&mut slopes, new);
            secants.extend((curvature > 0.0).then_some((step, fall, curvature)));
            secants.drain(..secants.len().saturating_sub(MEMORY));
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

/// The quasi-Newton step, by the two-loop recursion. The first is at most one scale long.
fn direction(slopes: &[f64], secants: &VecDeque<Secant>) -> Vec<f64> {
    let (mut direction, mut shares) = (slopes.to_vec(), Vec::new());
    for (step, fall, curvature) in secants.iter().rev() {
        shares.push(dot(step, &direction) / curvature);
        add_scaled(&mut direction, -shares[shares.len() - 1], fall);
    }
    let scale = match secants.back() {
        Some((_, fall, curvature)) => curvature / dot(fall, fall),
        None => slopes.iter().fold(1.0, |most: f64, slope| most.max(slope.abs())).recip(),
    };
    direction.iter_mut().for_each(|x| *x *= scale);
    for ((step, fall, curvature), share) in secants.iter().zip(shares.iter().rev()) {
        let correction = share - dot(fall, &direction) / curvature;
        add_scaled(&mut direction, correction, step);
    }
    direction
}
