//! The functions, statistics and operators that a formula can apply to columns.

use serde::{Deserialize, Serialize};

use super::expression::numbers;
use super::formula::Operator;
use super::levels::labels;
use crate::math::special::{logistic, logit};
use crate::stats;
use crate::table::Column;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Function {
    Identity,
    Negative,
    Log,
    Log2,
    Log10,
    Log1p,
    Exp,
    Expm1,
    Sqrt,
    Abs,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Tanh,
    Logit,
    Logistic,
    Floor,
    Ceiling,
    Round,
    Sign,
}

impl Function {
    const NAMES: [(&'static str, Self); 23] = [
        ("as.numeric", Self::Identity),
        ("log", Self::Log),
        ("log2", Self::Log2),
        ("log10", Self::Log10),
        ("log1p", Self::Log1p),
        ("exp", Self::Exp),
        ("expm1", Self::Expm1),
        ("sqrt", Self::Sqrt),
        ("abs", Self::Abs),
        ("sin", Self::Sin),
        ("cos", Self::Cos),
        ("tan", Self::Tan),
        ("asin", Self::Asin),
        ("acos", Self::Acos),
        ("atan", Self::Atan),
        ("tanh", Self::Tanh),
        ("logit", Self::Logit),
        ("qlogis", Self::Logit),
        ("plogis", Self::Logistic),
        ("floor", Self::Floor),
        ("ceiling", Self::Ceiling),
        ("round", Self::Round),
        ("sign", Self::Sign),
    ];

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::NAMES.iter().map(|(name, _)| *name)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|(_, function)| *function)
    }

    pub fn is_stepped(self) -> bool {
        matches!(self, Self::Floor | Self::Ceiling | Self::Round | Self::Sign)
    }

    pub fn of(self, x: f64) -> f64 {
        match self {
            Self::Identity => x,
            Self::Negative => -x,
            Self::Log => x.ln(),
            Self::Log2 => x.log2(),
            Self::Log10 => x.log10(),
            Self::Log1p => x.ln_1p(),
            Self::Exp => x.exp(),
            Self::Expm1 => x.exp_m1(),
            Self::Sqrt => x.sqrt(),
            Self::Abs => x.abs(),
            Self::Sin => x.sin(),
            Self::Cos => x.cos(),
            Self::Tan => x.tan(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Atan => x.atan(),
            Self::Tanh => x.tanh(),
            Self::Logit => logit(x),
            Self::Logistic => logistic(x),
            Self::Floor => x.floor(),
            Self::Ceiling => x.ceil(),
            Self::Round => x.round_ties_even(),
            Self::Sign if x == 0.0 => 0.0,
            Self::Sign => x.signum(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Statistic {
    Mean,
    Sd,
    Median,
    Least,
    Greatest,
}

impl Statistic {
    const NAMES: [(&'static str, Self); 5] = [
        ("mean", Self::Mean),
        ("sd", Self::Sd),
        ("median", Self::Median),
        ("min", Self::Least),
        ("max", Self::Greatest),
    ];

    pub fn names() -> impl Iterator<Item = &'static str> {
        Self::NAMES.iter().map(|(name, _)| *name)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().find(|(known, _)| *known == name).map(|(_, statistic)| *statistic)
    }

    pub fn of(self, values: &[f64]) -> f64 {
        let quantile = |probability| stats::quantile(&stats::sorted(&[values]), probability);
        match self {
            Self::Mean => stats::mean(&[values]),
            Self::Sd => stats::sd(&[values]),
            Self::Median => quantile(0.5),
            Self::Least => quantile(0.0),
            Self::Greatest => quantile(1.0),
        }
    }
}

/// Applies an operator row by row. A gap on either side gives a gap.
pub(super) fn operate(left: Column, operator: Operator, right: Column) -> Result<Column, String> {
    let has_text = matches!(left, Column::Text(_)) || matches!(right, Column::Text(_));
    if has_text && matches!(operator, Operator::Equal | Operator::Unequal) {
        let pairs = labels(&left).into_iter().zip(labels(&right));
        let holds = pairs.map(|(a, b)| Some((a? == b?) == (operator == Operator::Equal)));
        return Ok(Column::Truths(holds.collect()));
    }
    let (left, right) = (numbers(left)?, numbers(right)?);
    let pairs = || left.iter().copied().zip(right.iter().copied());
    let arithmetic =
        |f: fn(f64, f64) -> f64| Column::Numbers(pairs().map(|(a, b)| f(a, b)).collect());
    let test = |holds: fn(f64, f64) -> bool| {
        let each =
            pairs().map(|(a, b)| if a.is_nan() || b.is_nan() { None } else { Some(holds(a, b)) });
        Column::Truths(each.collect())
    };
    Ok(match operator {
        Operator::Plus => arithmetic(|a, b| a + b),
        Operator::Minus => arithmetic(|a, b| a - b),
        Operator::Times => arithmetic(|a, b| a * b),
        Operator::Over => arithmetic(|a, b| a / b),
        Operator::Power => arithmetic(f64::powf),
        Operator::Quotient => arithmetic(|a, b| (a / b).floor()),
        Operator::Remainder => arithmetic(|a, b| a - b * (a / b).floor()),
        Operator::Bar | Operator::DoubleBar => test(|a, b| a != 0.0 || b != 0.0),
        Operator::And => test(|a, b| a != 0.0 && b != 0.0),
        Operator::Equal => test(|a, b| a == b),
        Operator::Unequal => test(|a, b| a != b),
        Operator::AtMost => test(|a, b| a <= b),
        Operator::AtLeast => test(|a, b| a >= b),
        Operator::Less => test(|a, b| a < b),
        Operator::Greater => test(|a, b| a > b),
        Operator::Colon | Operator::In => return Err("use `:` and `%in%` between terms".into()),
    })
}
