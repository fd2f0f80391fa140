//! The doubling trajectory of multinomial NUTS, built without recursion or copies of points.

use std::mem::swap;

use fearless_simd::{f64x8, prelude::*};
use rand::RngExt;

use crate::math::aligned::Aligned;
use crate::math::vector::with_simd;
use crate::sampler::hamiltonian::{Phase, Transition, load};
use crate::{Generator, Result};

/// Weights are plain numbers, rescaled when their logarithm would pass this.
const LARGEST_LOG_WEIGHT: f64 = 300.0;

/// How a step ended.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    /// The end point may join the trajectory.
    Arrived { halved: bool },
    /// The step left the support.
    Outside,
    /// The way back would take a coarser level. This is routine.
    Irreversible,
    /// No level held the energy steady.
    Diverged,
}

/// The dynamics that a tree grows by.
pub(super) trait Stepper {
    /// Writes the point that lies this far in time from `from` to `to`.
    fn step(&mut self, time: f64, from: &Phase, to: &mut Phase) -> Result<Outcome>;
}

/// Buffers that are allocated once and hold nothing between transitions.
#[derive(Clone, Default)]
pub(super) struct Buffers {
    phases: [Phase; 6],
    spans: Vec<Span>,
}

/// What the U-turn checks need of a finished stretch of the trajectory: the momenta at its
/// ends, in the order they were reached, and the sum ρ of all its momenta.
#[derive(Clone)]
struct Span {
    first: Aligned,
    last: Aligned,
    sum: Aligned,
}

/// The trajectory so far. Points are indices into `phases`.
struct Tree<'a, S> {
    stepper: S,
    phases: &'a mut [Phase; 6],

    /// The finished spans of the subtree, largest first.
    spans: &'a mut [Span],
    /// The end that is not growing, the end that the subtree grows from, and the subtree's tip.
    far: usize,
    near: usize,
    tip: usize,
    /// The candidates of the tree and of the subtree, and the total weights behind them.
    chosen: usize,
    candidate: usize,
    weight: f64,
    subtree_weight: f64,
    /// The log of the unit that weights are measured in, against the start's weight.
    log_unit: f64,
    start_energy: f64,
    transition: Transition,
}

/// Grows a trajectory from `current`, and replaces that with the point that is chosen. Returns
/// whether that is another one.
pub(super) fn grow(
    stepper: impl Stepper,
    (step_size, max_depth): (f64, u32),
    current: &mut Phase,
    Buffers { phases, spans }: &mut Buffers,
    rng: &mut Generator,
) -> Result<(bool, Transition)> {
    if spans.len() <= max_depth as usize {
        let [first, last, sum] = [current.momentum.len(); 3].map(Aligned::zeros);
        spans.resize(max_depth as usize + 1, Span { first, last, sum });
        phases.fill(current.clone());
    }
    let (whole, spans) = spans.split_at_mut(1);
    whole[0].sum.copy_from_slice(&current.momentum);
    let start_energy = current.energy;
    swap(current, &mut phases[0]);
    let mut tree = Tree {
        stepper,
        phases,
        spans,
        far: 0,
        near: 0,
        tip: 0,
        chosen: 0,
        candidate: 0,
        weight: 1.0,
        subtree_weight: 0.0,
        log_unit: 0.0,
        start_energy,
        transition: Transition { step_size, ..Default::default() },
    };
    let moved = tree.grow(max_depth, &mut whole[0].sum, rng);
    let Tree { chosen, mut transition, .. } = tree;
    swap(current, &mut phases[chosen]);
    transition.acceptance /= f64::from(transition.steps);
    transition.symmetric_acceptance /= f64::from(transition.steps);
    Ok((moved?, transition))
}

impl<S: Stepper> Tree<'_, S> {
    /// Doubles the trajectory until it turns, and says whether the chain moves.
    fn grow(&mut self, max_depth: u32, sum: &mut Aligned, rng: &mut Generator) -> Result<bool> {
        let coins: u32 = rng.random();
        let mut step = self.transition.step_size;
        let mut moved = false;
        for depth in 0..max_depth {
            if coins >> depth & 1 == 1 {
                step = -step;
                swap(&mut self.far, &mut self.near);
            }
            if !self.grow_subtree(depth, step, rng)? {
                return Ok(moved);
            }
            self.transition.depth += 1;
            // Favouring the new half is valid here only, never inside a subtree.
            if rng.random::<f64>() * self.weight < self.subtree_weight {
                self.chosen = self.candidate;
                moved = true;
            }
            self.weight += self.subtree_weight;
            let [far, near, tip] =
                [self.far, self.near, self.tip].map(|i| &self.phases[i].momentum);
            let Span { first, sum: new_sum, .. } = &self.spans[0];
            let new_sum = if depth == 0 { first } else { new_sum };
            if !with_simd!(simd => join(simd, [far, near, first, tip], sum, new_sum)) {
                return Ok(moved);
            }
            self.near = self.tip;
        }
        self.transition.limited = true;
        Ok(moved)
    }

    /// Adds 2^`depth` points beyond `near`, and says whether they may join the trajectory.
    fn grow_subtree(&mut self, depth: u32, step: f64, rng: &mut Generator) -> Result<bool> {
        self.tip = self.near;
        self.candidate = self.near;
        self.subtree_weight = 0.0;
        for leaf in 0..1_u32 << depth {
            let Some(weight) = self.advance(step)? else { return Ok(false) };
            let tip = &self.phases[self.tip];

            // Reservoir sampling picks each point in proportion to its weight.
            self.subtree_weight += weight;
            if leaf == 0 || rng.random::<f64>() * self.subtree_weight < weight {
                self.candidate = self.tip;
            }
            if !with_simd!(simd => close_spans(simd, leaf, &tip.momentum, self.spans)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Moves the tip one step on and returns its weight, or `None` if the trajectory ends.
    #[inline]
    fn advance(&mut self, step: f64) -> Result<Option<f64>> {
        let in_use = [self.far, self.near, self.tip, self.chosen, self.candidate];
        let free =
            in_use.iter().fold(0_u32, |used, index| used | 1 << index).trailing_ones() as usize;
        let [from, to] =
            self.phases.get_disjoint_mut([self.tip, free]).expect("five are in use at most");
        self.transition.steps += 1;
        let outcome = self.stepper.step(step, from, to)?;
        let Outcome::Arrived { halved } = outcome else {
            self.transition.divergent = outcome == Outcome::Diverged;
            return Ok(None);
        };
        self.tip = free;
        let log_weight = self.start_energy - to.energy;
        let ratio = log_weight.exp();
        self.transition.tally(ratio, halved);
        if log_weight - self.log_unit > LARGEST_LOG_WEIGHT {
            let shrink = (self.log_unit - log_weight).exp();
            self.weight *= shrink;
            self.subtree_weight *= shrink;
            self.log_unit = log_weight;
        }
        Ok(Some(if self.log_unit == 0.0 { ratio } else { (log_weight - self.log_unit).exp() }))
    }
}

/// Files the momentum of leaf number `leaf`, merging each pair of spans that it completes.
/// Returns whether none of them has turned.
#[inline(always)]
fn close_spans<S: Simd>(simd: S, leaf: u32, momentum: &Aligned, spans: &mut [Span]) -> bool {
    // The open spans are the set bits of the count of leaves.
    let mut top = leaf.count_ones() as usize;
    if leaf.is_multiple_of(2) {
        spans[top].first.copy_from_slice(momentum);
        return true;
    }
    top -= 1;
    let Span { first, sum, .. } = &mut spans[top];
    let (mut at_first, mut at_last) = (f64x8::splat(simd, 0.0), f64x8::splat(simd, 0.0));
    for ((sum, first), last) in sum.lanes_mut().iter_mut().zip(first.lanes()).zip(momentum.lanes())
    {
        let (first, last) = (load(simd, first), load(simd, last));
        (first + last).store_array(sum);
        at_first = (first + last).mul_add(first, at_first);
        at_last = (first + last).mul_add(last, at_last);
    }
    let mut straight = at_first.reduce_sum() > 0.0 && at_last.reduce_sum() > 0.0;
    for _ in 1..leaf.trailing_ones() {
        let (earlier, later) = spans.split_at_mut(top);
        top -= 1;
        let Span { first, last, sum } = &mut earlier[top];
        let later = &later[0];
        straight = straight && join(simd, [first, last, &later.first, momentum], sum, &later.sum);
    }
    spans[top].last.copy_from_slice(momentum);
    straight
}

/// Adds the momentum sum of span B to that of span A before it, and says whether three spans
/// are free of U-turns: A with B, A with B's first point, and A's last point with B.
///
/// `ends` are the momenta at A's first and last point and at B's first and last.
#[inline(always)]
fn join<S: Simd>(simd: S, ends: [&Aligned; 4], sum: &mut Aligned, later_sum: &Aligned) -> bool {
    let sum = sum.lanes_mut();
    let count = sum.len();
    let ends = ends.map(|end| &end.lanes()[..count]);
    let later_sum = &later_sum.lanes()[..count];
    let mut products = [f64x8::splat(simd, 0.0); 6];
    for i in 0..count {
        let (a_first, a_last) = (load(simd, &ends[0][i]), load(simd, &ends[1][i]));
        let (b_first, b_last) = (load(simd, &ends[2][i]), load(simd, &ends[3][i]));
        let (a, b) = (load(simd, &sum[i]), load(simd, &later_sum[i]));
        (a + b).store_array(&mut sum[i]);
        let spans = [
            (a + b, a_first, b_last),
            (a + b_first, a_first, b_first),
            (a_last + b, a_last, b_last),
        ];
        for (k, (span, first, last)) in spans.into_iter().enumerate() {
            products[2 * k] = span.mul_add(first, products[2 * k]);
            products[2 * k + 1] = span.mul_add(last, products[2 * k + 1]);
        }
    }
    let mut straight = true;
    for product in products {
        straight &= product.reduce_sum() > 0.0;
    }
    straight
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::SeedableRng;

    use super::*;

    /// Fake dynamics: a script gives the momentum and the weight at each whole time. A weight of 0
    /// is a divergence.
    impl<F: FnMut(i32) -> ([f64; 2], f64)> Stepper for F {
        fn step(&mut self, time: f64, from: &Phase, to: &mut Phase) -> Result<Outcome> {
            to.position[0] = from.position[0] + time;
            let (momentum, weight) = self(to.position[0] as i32);
            to.momentum[..2].copy_from_slice(&momentum);
            to.energy = -weight.ln();
            Ok(if weight > 0.0 { Outcome::Arrived { halved: false } } else { Outcome::Diverged })
        }
    }

    /// The times that a tree from this one visits, the time that it chooses, and its record.
    fn follow(
        script: &dyn Fn(i32) -> ([f64; 2], f64),
        start: i32,
        depth: u32,
        seed: u64,
    ) -> (Vec<i32>, i32, Transition) {
        let (mut current, mut times) = (Phase::new(2), vec![start]);
        (|time| script(time)).step(f64::from(start), &Phase::new(2), &mut current).unwrap();
        let stepper = |time| {
            times.push(time);
            script(time)
        };
        let (buffers, rng) = (&mut Buffers::default(), &mut Generator::seed_from_u64(seed));
        let (_, transition) = grow(stepper, (1.0, depth), &mut current, buffers, rng).unwrap();
        (times, current.position[0] as i32, transition)
    }

    /// The definition: both halves are straight, and so are the three spans across the middle.
    fn is_straight(momenta: &[[f64; 2]]) -> bool {
        let passes = |span: &[[f64; 2]]| {
            let sum = [0, 1].map(|k| span.iter().map(|r| r[k]).sum::<f64>());
            [span[0], span[span.len() - 1]].iter().all(|r| r[0] * sum[0] + r[1] * sum[1] > 0.0)
        };
        let half = momenta.len() / 2;
        half == 0
            || [&momenta[..half], &momenta[half..]].into_iter().all(is_straight)
                && [momenta, &momenta[..=half], &momenta[half - 1..]].into_iter().all(passes)
    }

    #[test]
    fn steps_depths_and_acceptances_are_exact() {
        for seed in 0..20 {
            let (_, _, line) =
                follow(&|time| ([1.0, 0.0], if time == 0 { 1.0 } else { 0.25 }), 0, 5, seed);
            assert_eq!(
                (line.steps, line.depth, line.limited, line.divergent),
                (31, 5, true, false)
            );
            assert_abs_diff_eq!(
                [line.acceptance, line.symmetric_acceptance][..],
                [0.25, 0.4][..],
                epsilon = 1e-12
            );
            // At half a radian a step, the ends of eight points are the first to face apart.
            let (_, _, circle) =
                follow(&|time| (f64::sin_cos(0.5 * f64::from(time)).into(), 1.0), 0, 9, seed);
            assert_eq!((circle.steps, circle.depth, circle.limited), (7, 3, false));
            let (times, chosen, cliff) =
                follow(&|time| ([1.0, 0.0], f64::from(time.abs() < 6)), 0, 9, seed);
            assert!(cliff.divergent && times[..1 << cliff.depth].contains(&chosen));
        }
    }

    #[test]
    fn the_chosen_points_keep_their_weights() {
        // On a ring of eight times, a transition must take the weights to themselves.
        const WEIGHTS: [f64; 8] = [1.0, 3.0, 0.5, 2.0, 6.0, 1.0, 0.2, 4.0];
        let script = |time: i32| ([1.0, 0.0], WEIGHTS[time.rem_euclid(8) as usize]);
        let (mut sums, count) = ([(0.0, 0.0); 8], 40_000);
        for seed in 0..8 * count {
            let (weight, end) =
                (WEIGHTS[seed as usize % 8], follow(&script, seed as i32 % 8, 2, seed).1);
            let (sum, squares) = &mut sums[end.rem_euclid(8) as usize];
            (*sum, *squares) = (*sum + weight, *squares + weight * weight);
        }
        for ((sum, squares), weight) in sums.into_iter().zip(WEIGHTS) {
            assert!((sum - weight * count as f64).abs() < 4.0 * f64::sqrt(squares), "{sums:?}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn a_tree_stops_where_the_recursive_definition_does(
            wander in prop::collection::vec((-1.0..1.0_f64, 0.2..2.0_f64), 64),
            sway in 0.0..1.8,
            seed: u64,
        ) {
            let momentum = |time: i32| {
                let (angle, speed) = wander[time.rem_euclid(64) as usize];
                [speed * f64::cos(sway * angle), speed * f64::sin(sway * angle)]
            };
            let (times, _, Transition { depth, limited, .. }) = follow(&|time| (momentum(time), 1.0), 0, 5, seed);
            let straight = |times: &[i32]| {
                let first = *times.iter().min().unwrap();
                is_straight(&Vec::from_iter((first..first + times.len() as i32).map(momentum)))
            };
            let (kept, dropped) = times.split_at(1 << depth);
            prop_assert!(depth == 0 || straight(&kept[..kept.len() / 2]) && straight(&kept[kept.len() / 2..]));
            prop_assert_eq!(straight(kept), limited || !dropped.is_empty());
            // A subtree is given up as soon as one of its own spans has turned.
            prop_assert!(dropped.is_empty() || !straight(&dropped[dropped.len() - (1 << dropped.len().trailing_zeros())..]));
        }
    }
}
