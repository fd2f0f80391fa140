//! Truncation: a distribution confined to a range and scaled back up to 1.

use std::f64::consts::LN_2;
use std::sync::{Arc, OnceLock};

use super::family::*;
use super::variates;
use crate::model::Shape;
use crate::model::expr::Tracer;
use crate::model::graph::Range;
use crate::model::plan::{Plan, Workspace};

/// Plain draws are tried this often before the distribution function is inverted.
const TRIES: usize = 30;

impl<'m> Distribution<'m> {
    /// The distribution given that a draw lies from `lower` to `upper`, both included.
    ///
    /// The density is divided by the probability of that range, which is accurate however far in
    /// a tail it lies. A bound may be infinite, or depend on earlier parameters.
    pub fn truncated(self, lower: impl Into<Operand<'m>>, upper: impl Into<Operand<'m>>) -> Self {
        Self::compound(vec![lower.into(), upper.into()], [self], |mut inner| Truncated {
            inner: inner.remove(0).0,
            mass: OnceLock::new(),
        })
    }
}

struct Truncated {
    inner: Arc<dyn Family>,
    /// Gives [`log_mass`] from the numbers of one draw's arguments.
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

/// ln(eᵃ − eᵇ), for a ≥ b.
fn log_difference<'m>(a: Expr<'m>, b: Expr<'m>) -> Expr<'m> {
    b.equals(f64::NEG_INFINITY).select(a, a + (b - a).min(0.0).ln_one_minus_exp())
}

/// ln P(`after` < X ≤ `upper`), from whichever tail keeps more digits.
fn log_between<'m>(
    inner: &dyn Family,
    after: Expr<'m>,
    upper: Expr<'m>,
    args: &[Expr<'m>],
) -> Expr<'m> {
    let [before, from] = inner.guarded_log_tails(after, args);
    let [until, beyond] = inner.guarded_log_tails(upper, args);
    if beyond.is(f64::NEG_INFINITY) {
        return from;
    }
    before.lt(-LN_2).select(log_difference(until, before), log_difference(from, beyond))
}

/// The log probability of the range that `args` start with.
fn log_mass<'m>(inner: &dyn Family, args: &[Expr<'m>]) -> Expr<'m> {
    log_between(inner, inner.just_below(args[0], &args[2..]), args[1], &args[2..])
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
        let mass = log_mass(&*self.inner, &inputs).id;
        Plan::new(tracer.graph.into_inner(), &[], &[mass])
    }

    /// The least x whose probability up from the lower bound reaches `share` of the whole. Halving
    /// the floats between the bounds takes at most 64 steps.
    fn quantile(&self, share: f64, args: &[&[f64]]) -> f64 {
        let plan = self.mass.get_or_init(|| self.compile_mass(args));
        let (mut workspace, mut inputs) = (Workspace::default(), args.concat());
        let [lower, upper] = numbers(args);
        let mut mass_until = |x: f64| {
            inputs[1] = x;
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
        let mass = log_mass(&*self.inner, args);
        let empty =
            "the range of truncation has no probability: widen it, with the lower bound first";
        let checks = lower.le(upper).require(empty) + mass.gt(f64::NEG_INFINITY).require(empty);
        self.inner.log_density(x, &args[2..]) + (checks - mass)
    }

    fn log_tails<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Option<[Expr<'m>; 2]> {
        let args = &self.with_predictor(x, args);
        let (inner, rest) = (&*self.inner, &args[2..]);
        let ranges = [(inner.just_below(args[0], rest), x), (x, args[1])];
        Some(
            ranges.map(|(after, upper)| {
                log_between(inner, after, upper, rest) - log_mass(inner, args)
            }),
        )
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
}
