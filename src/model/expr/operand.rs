//! Expressions and data as arguments, and the arithmetic operators.

use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Neg, Sub, SubAssign};

use super::Tracer;
use super::{Expr, Fault};
use crate::density::data::{Data, MISSING};
use crate::model::Shape;
use crate::model::kernel;

/// An argument in a model: [`Data`] or an [`Expr`], both of which convert to it.
#[derive(Clone)]
pub struct Operand<'m>(pub(in crate::model) Form<'m>);

#[derive(Clone)]
pub(in crate::model) enum Form<'m> {
    Expr(Expr<'m>),
    Data(Vec<f64>, Shape),
    /// Data whose missing values are NaN.
    Gapped(Vec<f64>, Shape),
    /// The factor with this index in a tracer.
    Factor {
        tracer: &'m Tracer,
        index: u32,
    },
    Invalid(Fault),
}

impl Operand<'_> {
    pub(in crate::model) fn shape(&self) -> Shape {
        match &self.0 {
            Form::Expr(expr) => expr.shape(),
            Form::Data(_, shape) | Form::Gapped(_, shape) => *shape,
            Form::Factor { .. } | Form::Invalid(_) => Shape::Scalar,
        }
    }
}

impl<'m> From<Expr<'m>> for Operand<'m> {
    fn from(expr: Expr<'m>) -> Self {
        Self(Form::Expr(expr))
    }
}

impl<T: Data> From<T> for Operand<'_> {
    fn from(data: T) -> Self {
        let mut values = Vec::new();
        let extents = data.flatten(&mut values);
        Self(checked(values, extents).unwrap_or_else(Form::Invalid))
    }
}

fn checked<'m>(values: Vec<f64>, extents: Option<Vec<usize>>) -> Result<Form<'m>, Fault> {
    let extents = extents.ok_or("the rows of a matrix differ in length: make them equal")?;
    let shape = Shape::from_extents(&extents)
        .ok_or("the data have more than two axes: pass a number, a vector or a list of rows")?;
    match values.iter().position(|x| x.is_nan() && x.to_bits() != MISSING.to_bits()) {
        None if values.iter().any(|x| x.is_nan()) => Ok(Form::Gapped(values, shape)),
        None => Ok(Form::Data(values, shape)),
        Some(_) if shape == Shape::Scalar => Err("a constant is NaN: give a number".into()),
        Some(index) => Err(format!(
            "element {} of the data, {shape}, is NaN: give a number, or `None` for a missing value",
            shape.element_name("", index)
        )),
    }
}

macro_rules! operator {
    ($name:ident $method:ident, $assign:ident $assign_method:ident, $kernel:ident) => {
        impl<'m, T: Into<Operand<'m>>> $name<T> for Expr<'m> {
            type Output = Self;
            fn $method(self, other: T) -> Self {
                self.with(&kernel::$kernel, other)
            }
        }

        impl<'m, T: Into<Operand<'m>>> $assign<T> for Expr<'m> {
            fn $assign_method(&mut self, other: T) {
                *self = self.$method(other);
            }
        }

        operator!(@left $name $method, [] f64);
        operator!(@left $name $method, [T: Data] &[T]);
        operator!(@left $name $method, [T: Data] Vec<T>);
        operator!(@left $name $method, [T: Data] &Vec<T>);
        operator!(@left $name $method, [T: Data, const N: usize] [T; N]);
        operator!(@left $name $method, [T: Data, const N: usize] &[T; N]);
    };
    (@left $name:ident $method:ident, [$($generics:tt)*] $data:ty) => {
        impl<'m, $($generics)*> $name<Expr<'m>> for $data {
            type Output = Expr<'m>;
            fn $method(self, other: Expr<'m>) -> Expr<'m> {
                other.lift(self).$method(other)
            }
        }
    };
}
operator!(Add add, AddAssign add_assign, ADD);
operator!(Sub sub, SubAssign sub_assign, SUBTRACT);
operator!(Mul mul, MulAssign mul_assign, MULTIPLY);
operator!(Div div, DivAssign div_assign, DIVIDE);

impl Neg for Expr<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        -1.0 * self
    }
}

/// Adds the terms element by element. The sum of none is 0.
impl<'m> std::iter::Sum for Expr<'m> {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        thread_local! {
            static NO_MODEL: &'static Tracer = Box::leak(Box::new(Tracer::new()));
        }
        terms.reduce(Self::add).unwrap_or_else(|| NO_MODEL.with(|tracer| tracer.number(0.0)))
    }
}

/// Nothing has this trait. It is here for the compiler's message.
#[diagnostic::on_unimplemented(
    message = "an `Expr` has no value while the model is built, so it cannot be compared with `{Self}`",
    label = "write `x.lt(y).select(yes, no)` in place of `if x < y`",
    note = "`gt`, `le`, `ge` and `equals` are the other comparisons"
)]
pub trait Comparable {}

impl<T: Comparable> PartialEq<T> for Expr<'_> {
    fn eq(&self, _: &T) -> bool {
        false
    }
}

impl<T: Comparable> PartialOrd<T> for Expr<'_> {
    fn partial_cmp(&self, _: &T) -> Option<std::cmp::Ordering> {
        None
    }
}
