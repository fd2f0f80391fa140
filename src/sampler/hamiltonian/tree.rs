//! The doubling trajectory of multinomial NUTS, built without recursion or copies of points.

use std::mem::swap;

use fearless_simd::{f64x8, prelude::*};
use rand::RngExt;

use super::halving::Outcome;
use super::integrator::{Flow, Integrator, Phase, load};
use super::{DIVERGENCE, Dynamics, Transition};
use crate::math::aligned::Aligned;
use crate::math::vector::with_simd;
use crate::sampler::Target;
use crate::{Generator, Result};

/// Weights are plain numbers, rescaled when their logarithm would pass this.
const LARGEST_LOG_WEIGHT: f64 = 300.0;

/// The settings of one trajectory.
#[derive(Clone, Copy)]
pub(crate) struct TreeRule {
    pub step_size: f64,
    pub max_depth: u32,
    pub halving: bool,
}

/// What the U-turn checks need of a finished stretch of the trajectory: the momenta at its
/// ends, in the order they were reached, and the sum ρ of all its momenta.
#[derive(Clone)]
pub(super) struct Span {
    first: Aligned,
    last: Aligned,
    sum: Aligned,
}

/// The trajectory so far. Points are indices into `phases`.
struct Tree<'a, 'target> {
    integrator: Integrator<'a, 'target>,
    rule: TreeRule,
    phases: &'a mut [Phase; 6],
    spare: &'a mut [Phase; 2],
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

impl Dynamics {
    /// One NUTS transition. `visit` sees each new point, with its energy above the start's.
    pub fn grow_tree(
        &mut self,
        rule: TreeRule,
        target: &mut Target,
        rng: &mut Generator,
        visit: &mut dyn FnMut(&Phase, f64),
    ) -> Result<Transition> {
        self.begin(target, rng)?;
        let Self { whitening, current, cached, scratch } = self;
        if scratch.spans.len() <= rule.max_depth as usize {
            let [first, last, sum] = [whitening.dimension; 3].map(Aligned::zeros);
            scratch.spans.resize(rule.max_depth as usize + 1, Span { first, last, sum });
        }
        let (whole, spans) = scratch.spans.split_at_mut(1);
        whole[0].sum.copy_from_slice(&current.momentum);
        let start_energy = current.energy;
        swap(current, &mut scratch.phases[0]);
        *cached = false;
        let mut tree = Tree {
            integrator: Integrator { whitening, stretched: &mut scratch.stretched, target },
            rule,
            phases: &mut scratch.phases,
            spare: &mut scratch.spare,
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
            transition: Transition { step_size: rule.step_size, ..Default::default() },
        };
        let moved = tree.grow(&mut whole[0].sum, rng, visit)?;
        let (chosen, mut transition) = (tree.chosen, tree.transition);
        swap(current, &mut scratch.phases[chosen]);
        *cached = true;
        transition.acceptance /= f64::from(transition.steps);
        transition.accuracy /= f64::from(transition.steps);
        self.finish(moved, &mut transition, target);
        transition.report(target);
        Ok(transition)
    }
}

impl Tree<'_, '_> {
    /// Doubles the trajectory until it turns, and says whether the chain moves.
    fn grow(
        &mut self,
        sum: &mut Aligned,
        rng: &mut Generator,
        visit: &mut dyn FnMut(&Phase, f64),
    ) -> Result<bool> {
        let coins: u32 = rng.random();
        let (mut step, mut moved) = (self.rule.step_size, false);
        for depth in 0..self.rule.max_depth {
            if coins >> depth & 1 == 1 {
                step = -step;
                swap(&mut self.far, &mut self.near);
            }
            if !self.grow_subtree(depth, step, rng, visit)? {
                return Ok(moved);
            }
            self.transition.depth += 1;
            // Favouring the new half is valid here only, never inside a subtree.
            if rng.random::<f64>() * self.weight < self.subtree_weight {
                (self.chosen, moved) = (self.candidate, true);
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
    fn grow_subtree(
        &mut self,
        depth: u32,
        step: f64,
        rng: &mut Generator,
        visit: &mut dyn FnMut(&Phase, f64),
    ) -> Result<bool> {
        (self.tip, self.candidate, self.subtree_weight) = (self.near, self.near, 0.0);
        for leaf in 0..1_u32 << depth {
            let Some(weight) = self.advance(step)? else { return Ok(false) };
            let tip = &self.phases[self.tip];
            visit(tip, tip.energy - self.start_energy);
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
        let outcome = if self.rule.halving {
            self.integrator.halving_step(step, from, to, self.spare)?
        } else {
            self.integrator.step(Flow::leapfrog(step), from, to)?;
            match to.energy - self.start_energy <= DIVERGENCE {
                true => Outcome::Arrived { halved: false },
                false if to.is_outside() => Outcome::Outside,
                false => Outcome::Diverged,
            }
        };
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
        let (Span { first, last, sum }, later) = (&mut earlier[top], &later[0]);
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
    let (ends, later_sum) = (ends.map(|end| &end.lanes()[..count]), &later_sum.lanes()[..count]);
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
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn running_checks_equal_the_recursive_definition(
            depth in 0..6_u32,
            wander in prop::collection::vec((-1.0..1.0_f64, 0.2..2.0_f64), 32),
            sway in 0.0..1.8,
        ) {
            let momenta: Vec<[f64; 2]> = wander[..1 << depth]
                .iter()
                .map(|(angle, speed)| [speed * f64::cos(sway * angle), speed * f64::sin(sway * angle)])
                .collect();
            let [first, last, sum] = [2; 3].map(Aligned::zeros);
            let mut spans = vec![Span { first, last, sum }; 6];
            let straight = (0..).zip(&momenta).all(|(leaf, momentum)| {
                with_simd!(simd => close_spans(simd, leaf, &Aligned::new(momentum), &mut spans))
            });
            prop_assert_eq!(straight, is_straight(&momenta));
        }
    }
}
