//! Truncation: a distribution confined to a range and scaled back up to 1.

use std::sync::{Arc, OnceLock};

use super::family::*;
use super::mass::Measure;
use super::variates;
use crate::model::Shape;
use crate::model::expr::Tracer;
use crate::model::graph::Range;
use crate::model::plan::{Plan, Workspace};

/// Plain draws are tried this often before the distribution function is inverted.
const TRIES: usize = 30;
/// Below this, rounding in the logarithm of the range's mass would reach the density's sixth digit.
const LEAST_LOG_MASS: f64 = -1e10;

impl<'m> Distribution<'m> {
    /// The distribution given that a draw lies from `lower` to `upper`, both included.
    ///
    /// The density is divided by the probability of that range, which is accurate however narrow
    /// it is or far in a tail. A bound may be infinite, or depend on earlier parameters.
    ///
    /// A mixture, a skewed or extreme value family, or one of your own is refused where the range has a log
    /// probability under −1e10, as are those that get there only by a shape or a count in the millions.
    pub fn truncated(self, lower: impl Into<Operand<'m>>, upper: impl Into<Operand<'m>>) -> Self {
        Self::compound(vec![lower.into(), upper.into()], [self], |mut inner| Truncated {
            inner: inner.remove(0).0,
            mass: OnceLock::new(),
        })
    }
}

struct Truncated {
    inner: Arc<dyn Family>,
    /// Gives the log mass from the lower bound to a value, from one draw's arguments and then that value.
    mass: OnceLock<Plan>,
}

/// Two bounds, then the arguments of `inner`.
pub(super) fn arguments(inner: &dyn Family) -> Vec<(&'static str, Domain)> {
    [vec![("lower bound", Domain::Bound), ("upper bound", Domain::Bound)], inner.arguments()]
        .concat()
}

/// The support of `inner` within the two bounds that `args` start with.
pub(super) fn narrowed<'m>(inner: &dyn Family, args: &[Expr<'m>]) -> Support<'m> {
    let ([lower, upper], support) = (named(args), inner.support(&args[2..]));
    let [least, most] = support.bounds(lower);
    let closed = [
        support.closed[0] || !lower.le(least).is(1.0),
        support.closed[1] || !upper.ge(most).is(1.0),
    ];
    Support { closed, ..Support::new(support.set, lower.max(least), upper.min(most)) }
}

/// The index of `x` among all floats in ascending order, with 0 for zero.
fn rank(x: f64) -> i64 {
    let size = x.abs().to_bits() as i64;
    if x < 0.0 { -size } else { size }
}

fn unrank(rank: i64) -> f64 {
    f64::from_bits(rank.unsigned_abs()).copysign(rank as f64)
}

impl Truncated {
    fn measure<'a, 'm>(&'a self, args: &'a [Expr<'m>]) -> Measure<'a, 'm> {
        Measure::within(&*self.inner, &args[2..], named(args))
    }

    fn compile_mass(&self, args: &[&[f64]]) -> Plan {
        let (tracer, mut start) = (Tracer::new(), 0);
        let input = |(arg, (_, domain)): (&&[f64], (_, Domain))| {
            let shape = if domain.rank() == 0 { Shape::Scalar } else { arg.len().into() };
            start += arg.len();
            tracer.expr(tracer.graph.borrow_mut().input(
                start - arg.len(),
                shape,
                Range::ALL,
                false,
            ))
        };
        let inputs: Vec<_> = args.iter().zip(self.arguments()).map(input).collect();
        let value = tracer.graph.borrow_mut().input(start, Shape::Scalar, Range::ALL, false);
        let mass = self.measure(&inputs).log_mass(inputs[0], tracer.expr(value)).id;
        Plan::new(tracer.graph.into_inner(), &[], &[mass])
    }

    /// The least x whose probability up from the lower bound reaches `share` of the whole. Halving
    /// the floats between the bounds takes at most 64 steps.
    fn quantile(&self, share: f64, args: &[&[f64]]) -> f64 {
        let plan = self.mass.get_or_init(|| self.compile_mass(args));
        let (mut workspace, mut inputs) = (Workspace::default(), args.concat());
        let [lower, upper] = numbers(args);
        let last = inputs.len();
        inputs.push(upper);
        let mut mass_until = |x: f64| {
            inputs[last] = x;
            plan.outputs(&mut workspace, &inputs).next().map_or(f64::NAN, |mass| mass[0])
        };
        let target = mass_until(upper) + share.ln();
        if !target.is_finite() {
            return f64::NAN;
        }
        let (mut short, mut enough) = (rank(lower) - 1, rank(upper));
        while short + 1 < enough {
            let middle = short.midpoint(enough);
            *(if mass_until(unrank(middle)) < target { &mut short } else { &mut enough }) = middle;
        }
        unrank(enough)
    }
}

impl Family for Truncated {
    fn name(&self) -> String {
        format!("truncated {}", self.inner.name())
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        arguments(&*self.inner)
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        narrowed(&*self.inner, args)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let args = &self.with_predictor(x, args);
        let [lower, upper] = named(args);
        let measure = self.measure(args);
        let mass = measure.log_mass(lower, upper);
        let empty =
            "the range of truncation has no probability: widen it, with the lower bound first";
        if !mass.gt(f64::NEG_INFINITY).require(empty).is_valid() {
            return x.fail(empty);
        }
        let far = "the range of truncation is too far in a tail for its probability to keep any digits: move it nearer";
        let checks = lower.le(upper).require(empty) + mass.gt(LEAST_LOG_MASS).require(far);
        measure.log_density(x) + (checks - mass)
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let args = &self.with_predictor(x, args);
        let [lower, upper] = named(args);
        let measure = self.measure(args);
        let mass = measure.log_mass(lower, upper);
        Some([measure.log_mass(lower, x) - mass, measure.log_between(x, upper) - mass])
    }

    fn with_predictor<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Vec<Expr<'m>> {
        // The mass of the range takes curvature away from the density, so the two share a stand-in.
        if x.constant().is_none() {
            return args.to_vec();
        }
        [&args[..2], &self.inner.with_predictor(x, &args[2..])].concat()
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [lower, upper] = numbers(args);
        for _ in 0..TRIES {
            self.inner.draw(&args[2..], out, rng);
            if (lower..=upper).contains(&out[0]) {
                return;
            }
        }
        out[0] = self.quantile(variates::uniform(rng), args);
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        self.inner.draw_batch(&batch.after(2), out, rng);
        let mut own = batch.args.to_vec();
        for (draw, out) in out.chunks_exact_mut(1).enumerate() {
            if !(batch.number(0, draw)..=batch.number(1, draw)).contains(&out[0]) {
                batch.select(draw, &mut own);
                self.draw(&own, out, rng);
            }
        }
    }

    /// They are known where only the count 0 is cut off, as in a hurdle model.
    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let (bounds, inner) = args.split_at(2);
        if bounds != [1.0, f64::INFINITY] {
            return None;
        }
        let chance = -self.inner.log_chance_of_zero(inner)?.exp_m1();
        Some(with_zeros(self.inner.moments(inner)?, 1.0 / chance))
    }

    fn has_unimodal_likelihood(&self) -> bool {
        self.inner.has_unimodal_likelihood()
    }
}
