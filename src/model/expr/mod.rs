//! Expressions, and the functions that apply to each of their elements.

mod arrays;
mod history;
mod labels;
mod operand;
mod outer;
mod predictor;
mod tracer;

use std::fmt;

pub(super) use history::{Event, History, Reduction, Use, rough_digest};
pub(super) use operand::Form;
pub use operand::Operand;
pub(super) use tracer::{Fault, SMALLER_MODEL, Tracer};

use super::Operation;
use super::Shape;
use super::arrays::{UserMap, UserReduction};
use super::graph::{Id, Op, Range};
use super::kernel::{self, ARITY, Kernel};
use super::levels::Labels;
use super::operation::Derivatives;
use super::values::Values;

/// A scalar, vector or matrix that is computed from a model's parameters and data.
///
/// It is `Copy`, and has a shape but no value while the model is built. So it cannot steer an
/// `if`; [`select`](Self::select) does that. `+`, `-`, `*` and `/` work element by element, with
/// an expression, a number or [`Data`](super::Data) on either side. A scalar stretches to any shape, a vector
/// to each row of a matrix, and a one-column matrix to each column.
///
/// ```
/// use ergodic::prelude::*;
///
/// let (dose, group, died) = ([0.1, 0.4, 0.9, 1.3], [0, 1, 0, 1], [0, 0, 1, 1]);
/// Model::build(|m| {
///     let level = m.params("level", 2, normal(0.0, 2.0));
///     let slope = m.param("slope", normal(0.0, 2.0));
///     let risk = (level.gather(&group) + slope * m.data(&dose).ln()).logistic();
///     m.observe("died", &died, bernoulli(risk));
/// })?;
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Expr<'m> {
    pub(super) tracer: &'m Tracer,
    pub(super) id: Id,
    pub(super) labels: Labels,
    pub(super) history: History,
}

impl fmt::Debug for Expr<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Expr({})", self.shape())
    }
}

macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident: $kernel:ident;)*) => {$(
        $(#[$doc])*
        pub fn $name(self) -> Self {
            Self::apply(&kernel::$kernel, &[self])
        }
    )*};
}

impl<'m> Expr<'m> {
    functions! {
        /// eˣ.
        exp: EXP;
        /// eˣ − 1, exact near 0.
        exp_m1: EXP_M1;
        /// The natural logarithm. That of a link, such as `exp`, `logistic`, `normal_cdf` or `softmax`,
        /// is worked from its argument, so it loses nothing where the link rounds to 0 or 1.
        ln: LN;
        /// The square root.
        sqrt: SQRT;
        /// x².
        square: SQUARE;
        /// The absolute value, whose derivative at 0 is taken as 0.
        abs: ABS;
        /// The greatest whole number that is not above x.
        floor: FLOOR;
        /// The sine.
        sin: SIN;
        /// The cosine.
        cos: COS;
        /// The tangent.
        tan: TAN;
        /// The inverse sine.
        asin: ASIN;
        /// The inverse cosine.
        acos: ACOS;
        /// The hyperbolic sine.
        sinh: SINH;
        /// The hyperbolic cosine.
        cosh: COSH;
        /// The hyperbolic tangent.
        tanh: TANH;
        /// 1 / (1 + e⁻ˣ), the inverse of [`logit`](Self::logit).
        logistic: LOGISTIC;
        /// ln |Γ(x)|.
        lgamma: LN_GAMMA;
        /// The standard normal distribution function Φ.
        normal_cdf: NORMAL_CDF;
        /// ln Φ(x), accurate far into both tails.
        ln_normal_cdf: LN_NORMAL_CDF;
    }

    /// ln(1 + x), exact near 0.
    pub fn ln_1p(self) -> Self {
        (-self).ln_one_minus()
    }

    /// ln(1 − eˣ) for x ≤ 0: the logarithm of the other tail.
    pub fn ln_one_minus_exp(self) -> Self {
        Self::apply(&kernel::LN_ONE_MINUS_EXP, &[self])
    }

    /// ln Γ(x + n) − ln Γ(x), without the cancellation that a large x brings.
    pub fn ln_rising(self, n: impl Into<Operand<'m>>) -> Self {
        self.with(&kernel::LN_RISING, n)
    }

    /// x times a logarithm, which is 0 where x is, even if the logarithm is −∞.
    pub fn weighting(self, logarithm: Self) -> Self {
        self.with(&kernel::WEIGHTED, logarithm)
    }

    /// ln(x / (1 − x)).
    pub fn logit(self) -> Self {
        self.ln() - self.ln_one_minus()
    }

    /// ln(1 + eˣ), without overflow.
    pub fn softplus(self) -> Self {
        self.log_add_exp(0.0)
    }

    /// ln(eˣ + e^`other`), without overflow.
    pub fn log_add_exp(self, other: impl Into<Operand<'m>>) -> Self {
        self.with(&kernel::LOG_ADD_EXP, other)
    }

    /// x to a real power.
    pub fn pow(self, exponent: impl Into<Operand<'m>>) -> Self {
        let exponent = self.lift(exponent);
        if exponent.shape() == Shape::Scalar && exponent.is(2.0) {
            return self.square();
        }
        self.with(&kernel::POW, exponent)
    }

    /// x to a whole power.
    pub fn powi(self, exponent: i32) -> Self {
        match exponent {
            1 => self,
            -1 => 1.0 / self,
            3 | 4 => self.square() * self.powi(exponent - 2),
            _ => self.pow(exponent),
        }
    }

    /// The inverse tangent.
    pub fn atan(self) -> Self {
        self.atan2(1.0)
    }

    /// The angle of the point (`x`, `self`).
    pub fn atan2(self, x: impl Into<Operand<'m>>) -> Self {
        self.with(&kernel::ATAN2, x)
    }

    /// The greater of the two, element by element.
    pub fn max(self, other: impl Into<Operand<'m>>) -> Self {
        self.with(&kernel::MAX, other)
    }

    /// The lesser of the two, element by element.
    pub fn min(self, other: impl Into<Operand<'m>>) -> Self {
        self.with(&kernel::MIN, other)
    }

    /// 1 where x < `other`, and 0 elsewhere.
    pub fn lt(self, other: impl Into<Operand<'m>>) -> Self {
        self.with(&kernel::LESS, other)
    }

    /// 1 where x > `other`, and 0 elsewhere.
    pub fn gt(self, other: impl Into<Operand<'m>>) -> Self {
        self.lift(other).lt(self)
    }

    /// 1 where x ≤ `other`, and 0 elsewhere.
    pub fn le(self, other: impl Into<Operand<'m>>) -> Self {
        1.0 - self.gt(other)
    }

    /// 1 where x ≥ `other`, and 0 elsewhere.
    pub fn ge(self, other: impl Into<Operand<'m>>) -> Self {
        1.0 - self.lt(other)
    }

    /// 1 where x = `other`, and 0 elsewhere.
    pub fn equals(self, other: impl Into<Operand<'m>>) -> Self {
        self.with(&kernel::EQUAL, other)
    }

    /// `yes` where x is not 0, and `no` where it is. A NaN in the branch that is not taken
    /// reaches neither the value nor the gradient.
    pub fn select(self, yes: impl Into<Operand<'m>>, no: impl Into<Operand<'m>>) -> Self {
        Self::apply(&kernel::SELECT, &[self, self.lift(yes), self.lift(no)])
    }

    /// A function of your own, applied to each element. It returns its value and its derivative.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # Model::build(|m| {
    /// # let x = m.param("x", normal(0.0, 1.0));
    /// let asinh = x.map(|x| (x.asinh(), 1.0 / x.hypot(1.0)));
    /// # })?;
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn map(self, function: impl Fn(f64) -> (f64, f64) + Send + Sync + 'static) -> Self {
        self.tracer.admit(Derivatives::Supplied);
        Self::array(UserMap(Box::new(function)), &[self], self.shape()).with_labels(self.labels)
    }

    /// A function of your own, from all the elements to one number. It returns its value and
    /// writes its gradient. [`stack`](super::Builder::stack) gathers several arguments for it.
    pub fn reduce(
        self,
        function: impl Fn(&[f64], &mut [f64]) -> f64 + Send + Sync + 'static,
    ) -> Self {
        self.labels.into_iter().for_each(|axis| self.tracer.require_order(axis));
        self.tracer.admit(Derivatives::Supplied);
        Self::array(UserReduction(Box::new(function)), &[self], Shape::Scalar)
            .statistic_of(self, "reduce")
    }

    /// Whether this is a scalar, a vector or a matrix, and how large.
    pub fn shape(self) -> Shape {
        self.tracer.graph.borrow()[self.id].shape
    }
}

/// What distributions and transforms are written with.
impl<'m> Expr<'m> {
    pub(super) fn lift(self, operand: impl Into<Operand<'m>>) -> Self {
        self.tracer.lift(operand)
    }

    pub(super) fn is_valid(self) -> bool {
        self.id != tracer::INVALID
    }

    pub(super) fn fail(self, fault: impl Into<Fault>) -> Self {
        self.tracer.fail(fault)
    }

    pub(super) fn len(self) -> usize {
        self.shape().len()
    }

    pub(super) fn range(self) -> Range {
        self.tracer.graph.borrow()[self.id].range
    }

    /// The numbers, if they do not depend on any parameter.
    pub(super) fn constant(self) -> Option<Values> {
        self.tracer.graph.borrow()[self.id].constant().filter(|_| self.is_valid()).cloned()
    }

    /// Whether every element is the constant `number`.
    pub(super) fn is(self, number: f64) -> bool {
        self.constant().is_some_and(|values| values.iter().all(|&x| x == number))
    }

    pub(super) fn with(self, kernel: &'static Kernel, other: impl Into<Operand<'m>>) -> Self {
        let other = other.into();
        // Data go with any model, and an empty sum belongs to none.
        let host = match other.0 {
            Form::Expr(other)
                if self.tracer.graph.borrow()[self.id].constant().is_some() && self.is_valid() =>
            {
                other
            }
            _ => self,
        };
        Self::apply(kernel, &[host.lift(self), host.lift(other)])
    }

    pub(super) fn apply(kernel: &'static Kernel, args: &[Self]) -> Self {
        let mut shape = Shape::Scalar;
        for arg in args {
            let Some(common) = shape.broadcast(arg.shape()) else {
                let other = arg.shape();
                return arg.fail(format!(
                    "{shape} is combined element by element with {other}: give them equal lengths"
                ));
            };
            shape = common;
        }
        let mut labels = [None; 2];
        for (arg, axis) in args.iter().flat_map(|arg| [(arg, 0), (arg, 1)]) {
            match arg.tracer.common_labels(labels[axis], arg.labels[axis]) {
                Ok(common) => labels[axis] = common,
                Err(fault) => return arg.fail(fault),
            }
        }
        let is_plain = |arg: &Self| arg.shape().width() > 1 && arg.labels[1].is_none();
        if let Err(fault) =
            args[0].tracer.require_unmistakable(labels[1].filter(|_| args.iter().any(is_plain)))
        {
            return args[0].fail(fault);
        }
        if let [a, b] = *args {
            a.note_combination(b, kernel.code == kernel::Code::Subtract);
            b.note_combination(a, false);
        }
        let mut stretched = [args[0]; ARITY];
        for (stretched, &arg) in stretched.iter_mut().zip(args) {
            *stretched = if arg.len() == 1 { arg } else { arg.stretch(shape) };
        }
        let ids = stretched.map(|arg| arg.id);
        let add =
            |graph: &mut super::graph::Graph| graph.add(Op::Map(kernel), &ids[..args.len()], shape);
        args[0]
            .tracer
            .make(&stretched[..args.len()], shape, add)
            .with_labels(labels)
            .made_from(&stretched[..args.len()])
    }

    pub(super) fn array(operation: impl Operation, args: &[Self], shape: Shape) -> Self {
        Self::node(Op::array(operation), args, shape)
    }

    fn node(op: Op, args: &[Self], shape: Shape) -> Self {
        let ids: Vec<Id> = args.iter().map(|arg| arg.id).collect();
        args[0].tracer.make(args, shape, |graph| graph.add(op, &ids, shape))
    }

    pub(super) fn ln_one_minus(self) -> Self {
        Self::apply(&kernel::LN_ONE_MINUS, &[self])
    }

    pub(super) fn ln_logistic(self) -> Self {
        -(-self).softplus()
    }

    /// A term that is 0 where this condition holds and NaN elsewhere. If it is known to fail,
    /// that is a mistake in the model.
    pub(super) fn require(self, fault: &str) -> Self {
        if self.constant().is_some_and(|values| values.iter().any(|&x| x != 1.0)) {
            return self.fail(fault);
        }
        self.select(0.0, self.tracer.number(f64::NAN))
    }
}
