//! The trial that decides between kernels, by their effective draws for each counted operation.
//!
//! The kernels take turns on one chain, so each is judged on all the ground that any of them covers. The turn
//! goes to the one that may yet prove cheapest, and the trial ends when that one is well measured. The result is a
//! mixture: kernels that are close, or that move different coordinates, all keep a share.

mod entrant;
mod jumps;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub(super) use self::entrant::Entrant;
use self::entrant::TURN;
use self::jumps::slowest_jumps;
pub(crate) use self::jumps::{Jumps, Spread};
use super::Target;
use crate::Result;
use crate::density::{Meter, Nesting};
use crate::math::vector::dot;

/// The most transitions of a first trial, which is a tenth of the shortest run.
pub(super) const LONGEST: usize = 400;
/// Storing and checking a draw, with its part of set-up, costs about this many steps.
pub(super) const DRAW_COST: f64 = 2.0;
/// The share of the cost that a safeguard usually keeps.
const SAFE_SHARE: f64 = 0.15;
/// The rounds of weighing. They leave a kernel a share that goes as the sixth power of its speed.
const ROUNDS: usize = 12;
/// A kernel is dropped if it ends with less than this part of an even share.
const LEAST_SHARE: f64 = 0.1;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Trial {
    kernels: Vec<Entrant>,
    /// What keeping a draw costs, beside the transition that makes it.
    draw_cost: f64,
    /// The factor by which the trial is more thorough than a first one.
    effort: f64,
    longest: usize,
    /// Over each half of every kernel's transitions.
    spreads: [Spread; 2],
    /// The kernel whose turn it is, and the transitions left in that.
    current: usize,
    left: usize,
}

/// A kernel that keeps a least share of the cost, as it reaches places that a trial may not have seen.
#[derive(Clone, Copy)]
pub(super) struct Safeguard {
    pub kernel: usize,
    pub share: f64,
}

impl Safeguard {
    pub const fn of(kernel: usize) -> Self {
        Self { kernel, share: SAFE_SHARE }
    }
}

impl Trial {
    pub fn new(kernels: Vec<Entrant>, draw_cost: f64, effort: usize) -> Self {
        Self {
            kernels,
            draw_cost,
            effort: effort as f64,
            longest: LONGEST * effort,
            spreads: Default::default(),
            current: 0,
            left: 0,
        }
    }

    /// Sets the most transitions of a first trial.
    pub fn lasting(mut self, transitions: usize) -> Self {
        self.longest = transitions * self.effort as usize;
        self
    }

    pub fn kernel(&self, index: usize) -> &Entrant {
        &self.kernels[index]
    }

    /// The kernel that makes the next transition, or `None` if the trial is over.
    pub fn next(&mut self) -> Option<usize> {
        if self.left == 0 {
            let hopes =
                self.kernels.iter().map(|kernel| kernel.hoped_cost(self.draw_cost, self.effort));
            let taking_part =
                hopes.enumerate().filter(|&(index, _)| self.kernels[index].takes_part());
            let (best, _) = taking_part.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
            // Kernels that are still close after so long need not be told apart, as they are mixed.
            let is_long = self.transitions() >= self.longest && self.kernels[best].is_known();
            if is_long || self.is_well_measured(best) {
                return None;
            }
            self.current = best;
            self.left = TURN;
        }
        Some(self.current)
    }

    fn transitions(&self) -> usize {
        self.kernels.iter().map(|kernel| kernel.transitions).sum()
    }

    pub fn is_well_measured(&self, index: usize) -> bool {
        let kernel = &self.kernels[index];
        kernel.effective_draws >= kernel.enough * self.effort || kernel.transitions >= self.longest
    }

    /// Counts the cost of a transition of tuning.
    pub fn tune(&mut self, index: usize, cost: f64, is_over: bool) {
        self.kernels[index].tune(cost, is_over);
        self.left = if is_over { 0 } else { self.left.saturating_sub(1) };
    }

    pub fn withdraw(&mut self, index: usize) {
        self.kernels[index].withdraw();
        self.left = 0;
    }

    /// Begins again with a kernel, of which more is now known.
    pub fn replace(&mut self, index: usize, entrant: Entrant) {
        self.kernels[index] = entrant;
        self.left = 0;
    }

    /// Lets the kernel whose turn it is make one more transition, whatever the others promise.
    pub fn extend_turn(&mut self) {
        self.left = self.left.max(1);
    }

    /// Makes and measures one transition of a kernel.
    pub fn run<T>(
        &mut self,
        index: usize,
        target: &mut Target,
        transition: impl FnOnce(&mut Target) -> Result<T>,
    ) -> Result<T> {
        let from = coordinates(target);
        let meter = Meter::start(target);
        let result = transition(target)?;
        let to = coordinates(target);
        let kernel = &mut self.kernels[index];
        let half = 2 * kernel.transitions / TURN % 2;
        self.spreads[half].observe(&to);
        kernel.halves[half].observe(&from, &to);
        kernel.cost += meter.read(target);
        kernel.transitions += 1;
        if from == to {
            kernel.rejections += 1;
        }
        self.left = self.left.saturating_sub(1);
        if kernel.transitions.is_multiple_of(TURN) {
            self.count_effective_draws();
        }
        Ok(result)
    }

    /// Adds a cost that a kernel's last transition has left for another to pay.
    pub fn charge(&mut self, index: usize, cost: f64) {
        self.kernels[index].cost += cost;
    }

    /// All are counted again, as one kernel may have shown that the others saw only a part of the spread.
    fn count_effective_draws(&mut self) {
        for kernel in &mut self.kernels {
            if kernel.is_measured() {
                let jumps = kernel.relative_jumps(&self.spreads);
                let slowest = slowest_jumps(&[jumps], &[1.0], kernel.transitions)[0];
                kernel.effective_draws = kernel.draws_of_jump(slowest) * kernel.transitions as f64;
            }
        }
    }

    /// A kernel's relative jump of one coordinate, for each step of its cost.
    pub fn speed_along(&self, index: usize, coordinate: usize) -> f64 {
        let kernel = &self.kernels[index];
        let halves = kernel.relative_jumps(&self.spreads);
        let total: f64 = halves.iter().filter_map(|jumps| jumps.get(coordinate)).sum();
        0.5 * total / kernel.transition_cost()
    }

    /// The share of the cost that each kernel gets. All are 0 if none was measured.
    pub fn shares(&self) -> Vec<f64> {
        let mut all = vec![0.0; self.kernels.len()];
        let (indices, kernels): (Vec<usize>, Vec<&Entrant>) =
            self.kernels.iter().enumerate().filter(|(_, kernel)| kernel.is_measured()).unzip();
        if kernels.is_empty() {
            return all;
        }
        let jumps =
            Vec::from_iter(kernels.iter().map(|kernel| kernel.relative_jumps(&self.spreads)));
        let costs =
            Vec::from_iter(kernels.iter().map(|kernel| kernel.transition_cost() + self.draw_cost));
        let even = (kernels.len() as f64).recip();
        let mut shares = vec![even; kernels.len()];
        for _ in 0..ROUNDS {
            let numbers =
                Vec::from_iter(shares.iter().zip(&costs).map(|(share, cost)| share / cost));
            let slowest = slowest_jumps(&jumps, &numbers, self.transitions());
            let speeds = Vec::from_iter(
                (0..kernels.len()).map(|k| kernels[k].draws_of_jump(slowest[k]) / costs[k]),
            );
            let mixed = dot(&shares, &speeds);
            if mixed == 0.0 {
                break;
            }
            for (share, speed) in shares.iter_mut().zip(speeds) {
                // A share at most halves or doubles, since other coordinates may be slowest in the next round.
                *share *= (speed / mixed).sqrt().clamp(0.5, 2.0);
            }
            normalise(&mut shares);
        }
        for (index, share) in indices.into_iter().zip(shares) {
            if share >= LEAST_SHARE * even {
                all[index] = share;
            }
        }
        normalise(&mut all);
        all
    }

    /// The share of the transitions that each kernel gets.
    pub fn chances(&self, safeguard: Safeguard) -> Vec<f64> {
        let mut chances = self.shares();
        let mut cost_of_others = 0.0;
        for (index, kernel) in self.kernels.iter().enumerate() {
            chances[index] /= kernel.transition_cost() + self.draw_cost;
            if index != safeguard.kernel {
                cost_of_others += chances[index] * kernel.transition_cost();
            }
        }
        let least_cost = cost_of_others * safeguard.share / (1.0 - safeguard.share);
        let least = least_cost / self.kernels[safeguard.kernel].transition_cost();
        let chance = &mut chances[safeguard.kernel];
        *chance = if cost_of_others > 0.0 { chance.max(least) } else { 1.0 };
        normalise(&mut chances);
        chances
    }
}

/// The position, and the log density, which shows a slow change that is spread over many coordinates.
/// That of a block is left out, as the other blocks change it.
pub(crate) fn coordinates(target: &Target) -> Vec<f64> {
    let point = target.point();
    let mut coordinates = Vec::with_capacity(point.position().len() + 1);
    coordinates.extend_from_slice(point.position());
    if target.nesting == Nesting::Outermost {
        coordinates.push(point.log_density());
    }
    coordinates
}

fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    for weight in weights {
        *weight /= total;
    }
}
