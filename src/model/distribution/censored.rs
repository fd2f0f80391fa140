//! Censoring: a draw beyond a limit is recorded as the limit.

use std::sync::Arc;

use super::BoundDistribution;
use super::family::*;
use super::mass::Measure;
use super::truncated::{arguments, narrowed};
use crate::model::expr::Tracer;
use std::any::Any;

impl<'m> Distribution<'m> {
    /// Records a draw below `lower` as `lower`, and one above `upper` as `upper`. A value at a
    /// limit then has the probability of the whole tail.
    ///
    /// Limits may be infinite and differ by element. Where they are known only for the values that
    /// reached them, as in most survival data, use [`right_censored`](Self::right_censored).
    pub fn censored(self, lower: impl Into<Operand<'m>>, upper: impl Into<Operand<'m>>) -> Self {
        let limits = vec![lower.into(), upper.into()];
        Self::compound(limits, [self], |mut inner| Censored(inner.remove(0).0))
    }

    /// Where `is_censored`, the observed value is only a lower bound: the patient lived at least so long.
    ///
    /// Replicated data are censored too, at limits drawn from the Kaplan-Meier estimate of their
    /// distribution, so that a predictive check compares like with like. It heeds counts, weights and
    /// late entry, which you state by [`truncated`](Self::truncated) before this. Missing values are predicted
    /// without censoring.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let lifetime = exponential(m.param("rate", gamma(1.0, 1.0)));
    ///     m.observe("months", [4.0, 11.0, 24.0], lifetime.right_censored([false, false, true]));
    /// })?;
    /// assert!((sample(&model).seed(1).run()?.eap()["rate"] - 3.0 / 40.0).abs() < 0.005);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn right_censored(mut self, is_censored: impl Into<Operand<'m>>) -> Self {
        self.recording.censored[1] = Some(is_censored.into());
        self
    }

    /// Where `is_censored`, the observed value is only an upper bound, such as a limit of detection.
    /// It is the mirror image of [`right_censored`](Self::right_censored).
    pub fn left_censored(mut self, is_censored: impl Into<Operand<'m>>) -> Self {
        self.recording.censored[0] = Some(is_censored.into());
        self
    }

    /// The truth lies from the observed value to `upper`, both included: the tooth came through between
    /// two visits. A row whose `upper` is `None`, or is its value, has no interval. An infinite end
    /// makes a row [right](Self::right_censored) or [left](Self::left_censored) censored.
    ///
    /// Replicates are not put into intervals, and a row whose value is `None` is missing.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// // In the first year, in the third, at exactly 2.5 years, and after the fourth.
    /// let (from, to) = ([0.0, 2.0, 2.5, 4.0], [1.0, 3.0, 2.5, f64::INFINITY]);
    /// let model = Model::build(|m| {
    ///     let wait = exponential(m.param("rate", gamma(1.0, 1.0)));
    ///     m.observe("years", from, wait.interval_censored(to));
    /// })?;
    /// assert!((sample(&model).seed(1).run()?.eap()["rate"] - 0.384).abs() < 0.02);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn interval_censored(mut self, upper: impl Into<Operand<'m>>) -> Self {
        self.recording.uppers = Some(upper.into());
        self
    }
}

/// The bounds of the distribution that is censored, if this family is one. Its first two arguments
/// are then the limits.
pub(in crate::model) fn uncensored_bounds<'m>(
    family: &dyn Family,
    args: &[Expr<'m>],
) -> Option<[Expr<'m>; 2]> {
    let Censored(inner) = (family as &dyn Any).downcast_ref()?;
    Some(inner.support(&args[2..]).bounds(args[0]))
}

impl BoundDistribution {
    /// Whether its first two arguments are the limits of censoring.
    pub(in crate::model) fn is_censored(&self) -> bool {
        (&*self.family as &dyn Any).is::<Censored>()
    }

    /// Its family and its arguments before any censoring.
    fn uncensored<'m>(&self, tracer: &'m Tracer) -> (&dyn Family, Vec<Expr<'m>>) {
        let mut args = self.args(tracer);
        match (&*self.family as &dyn Any).downcast_ref() {
            Some(Censored(inner)) => (&**inner, args.split_off(2)),
            None => (&*self.family, args),
        }
    }

    /// The log probability that each draw, before any censoring, lies from `lower` to `upper`.
    pub(in crate::model) fn log_probability<'m>(
        &self,
        lower: Expr<'m>,
        upper: Expr<'m>,
    ) -> Expr<'m> {
        let (family, args) = self.uncensored(lower.tracer);
        self.checked(Measure::whole(family, &args).log_mass(lower, upper))
    }

    /// Where such a range lies beyond an end of the support that is data.
    pub(in crate::model) fn misses<'m>(&self, lower: Expr<'m>, upper: Expr<'m>) -> Expr<'m> {
        let (family, args) = self.uncensored(lower.tracer);
        let support = family.support(&args);
        let [least, most] = support.bounds(lower);
        let beyond = if support.set == Set::Integer {
            [upper.lt(least), lower.gt(most)]
        } else {
            [upper.le(least), lower.ge(most)]
        };
        let known = beyond.into_iter().filter(|side| side.constant().is_some());
        known.fold(lower.lift(0.0).stretch(lower.shape()), |all, side| all + side)
    }
}

fn recorded(x: f64, lower: f64, upper: f64) -> f64 {
    if lower < upper { x.clamp(lower, upper) } else { f64::NAN }
}

struct Censored(Arc<dyn Family>);

impl Family for Censored {
    fn name(&self) -> String {
        format!("censored {}", self.0.name())
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        arguments(&*self.0)
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        let support = narrowed(&*self.0, args);
        Support { set: if support.set == Set::Real { Set::Mixed } else { support.set }, ..support }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let ([lower, upper], inner) = (named(args), &args[2..]);
        let mut apart =
            lower.lt(upper).require("the limits of censoring leave no room: put the lower first");
        if self.0.support(inner).set == Set::Integer {
            let whole = lower.floor().equals(lower) * upper.floor().equals(upper);
            apart += whole.require("a count is censored at a fraction: give whole limits");
        }
        let [at_most, _] = self.0.guarded_log_tails(lower, inner);
        let [_, at_least] = self.0.guarded_log_tails(self.0.just_below(upper, inner), inner);
        let between = self.0.guarded_log_density(x, inner);
        apart + x.le(lower).select(at_most, x.ge(upper).select(at_least, between))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let [lower, upper] = numbers(args);
        self.0.draw(&args[2..], out, rng);
        out[0] = recorded(out[0], lower, upper);
    }

    fn draw_batch(&self, batch: &Batch, out: &mut [f64], rng: &mut Generator) {
        self.0.draw_batch(&batch.after(2), out, rng);
        for (draw, out) in out.iter_mut().enumerate() {
            *out = recorded(*out, batch.number(0, draw), batch.number(1, draw));
        }
    }

    /// They are known where there are no limits.
    fn moments(&self, args: &[f64]) -> Option<[f64; 2]> {
        let (limits, inner) = args.split_at(2);
        if limits == [f64::NEG_INFINITY, f64::INFINITY] { self.0.moments(inner) } else { None }
    }

    fn has_unimodal_likelihood(&self) -> bool {
        self.0.has_unimodal_likelihood()
    }
}
