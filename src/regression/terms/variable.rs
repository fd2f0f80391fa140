//! A variable of a design: a number, a polynomial or a factor.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::math::vector::dot;
use crate::regression::categories::Categories;
use crate::regression::expression::Expression;
use crate::regression::formula::{Arguments, Node};
use crate::regression::learner::Learner;
use crate::regression::levels::distinct_numbers;
use crate::regression::rows::Rows;

const HIGHEST_DEGREE: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Variable {
    /// The design holds it less its `origin`, which is 0 or its centre.
    Number {
        expression: Expression,
        origin: f64,
    },
    Polynomial(Polynomial),
    Factor(Categories),
}

/// The polynomials of degree 1 and up, by the recurrence p(k + 1) = (x − shift(k)) p(k) − weight(k) p(k − 1).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Polynomial {
    expression: Expression,
    steps: Vec<Step>,
}

/// One step of the recurrence, whose result is divided by `norm`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Step {
    shift: f64,
    weight: f64,
    norm: f64,
}

impl Step {
    fn next(self, x: &[f64], current: &[f64], previous: &[f64]) -> Vec<f64> {
        let each = x.iter().zip(current).zip(previous);
        each.map(|((x, p), q)| ((x - self.shift) * p - self.weight * q) / self.norm).collect()
    }
}

impl Polynomial {
    /// Unless they are raw, they are orthonormal over the rows, and orthogonal to a constant.
    fn learn(call: &Node, learner: &mut Learner) -> Result<Self> {
        let arguments = Arguments::of(call, 1..=1, &["degree", "raw"])?;
        let (expression, x) = learner.varying_numbers(arguments.inputs[0])?;
        let highest = HIGHEST_DEGREE.min(distinct_numbers(&x).len() - 1);
        let degree = arguments.count("degree", 1..=highest)?.unwrap_or(1);
        if arguments.truth("raw")? == Some(true) {
            return Ok(Self {
                expression,
                steps: vec![Step { shift: 0.0, weight: 0.0, norm: 1.0 }; degree],
            });
        }
        let mut steps = Vec::new();
        let mut previous = vec![0.0; x.len()];
        let mut current = vec![1.0; x.len()];
        for _ in 0..degree {
            let weighted = Vec::from_iter(current.iter().map(|p| p * p));
            let shift = dot(&x, &weighted) / dot(&current, &current);
            let mut step = Step { shift, weight: 0.0, norm: 1.0 };
            if !steps.is_empty() {
                step.weight =
                    dot(&step.next(&x, &current, &previous), &previous) / dot(&previous, &previous);
            }
            let unscaled = step.next(&x, &current, &previous);
            step.norm = dot(&unscaled, &unscaled).sqrt();
            let next = step.next(&x, &current, &previous);
            previous = std::mem::replace(&mut current, next);
            steps.push(step);
        }
        Ok(Self { expression, steps })
    }

    fn columns(&self, rows: &Rows) -> Result<Vec<Vec<f64>>> {
        let x = self.expression.numbers(rows)?;
        let mut columns = vec![vec![0.0; x.len()], vec![1.0; x.len()]];
        for (k, step) in self.steps.iter().enumerate() {
            columns.push(step.next(&x, &columns[k + 1], &columns[k]));
        }
        Ok(columns.split_off(2))
    }
}

/// The values of a variable in some rows.
pub(super) enum Values {
    Columns(Vec<Vec<f64>>),
    Codes(Vec<usize>),
}

impl Variable {
    pub fn learn(node: &Node, learner: &mut Learner) -> Result<Self> {
        if node.function() == Some("poly") {
            return Polynomial::learn(node, learner).map(Self::Polynomial);
        }
        if node.function() == Some("ordered") {
            let cause =
                "for a predictor write `mo(..)` if its effect is monotonic, or else `factor(..)`";
            return Err(node.mistake(cause));
        }
        if learner.is_factor(node)? {
            return learner.categories(node).map(Self::Factor);
        }
        Ok(Self::Number { expression: learner.varying_numbers(node)?.0, origin: 0.0 })
    }

    pub fn expression(&self) -> &Expression {
        match self {
            Self::Number { expression, .. }
            | Self::Polynomial(Polynomial { expression, .. })
            | Self::Factor(Categories { expression, .. }) => expression,
        }
    }

    pub fn is_factor(&self) -> bool {
        matches!(self, Self::Factor(_))
    }

    /// The number of its columns, or of its levels.
    pub fn width(&self) -> usize {
        match self {
            Self::Number { .. } => 1,
            Self::Polynomial(polynomial) => polynomial.steps.len(),
            Self::Factor(categories) => categories.labels.len(),
        }
    }

    /// That of one of its columns or levels.
    pub fn label(&self, index: usize) -> String {
        let name = &self.expression().label;
        match self {
            Self::Number { .. } => name.clone(),
            Self::Polynomial(_) => format!("poly({name}){}", index + 1),
            Self::Factor(categories) => format!("{name}{}", categories.labels[index]),
        }
    }

    pub fn values(&self, rows: &Rows) -> Result<Values> {
        Ok(match self {
            Self::Number { expression, origin } => Values::Columns(vec![
                expression.numbers(rows)?.iter().map(|x| x - origin).collect(),
            ]),
            Self::Polynomial(polynomial) => Values::Columns(polynomial.columns(rows)?),
            Self::Factor(categories) => Values::Codes(categories.codes(rows)?),
        })
    }
}
