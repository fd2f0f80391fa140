//! Arithmetic on columns. A statistic such as a mean is taken of the fitted rows, and is a constant from then on.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::formula::{Arguments, Form, Node, Operator};
use super::functions::{Function, Statistic, operate};
use super::levels::{Level, labels};
use super::rows::Rows;
use crate::error::nearest;
use crate::table::Column;
use crate::{Error, Result};

/// The functions that are neither a [`Function`] nor a [`Statistic`].
const OTHER_FUNCTIONS: [&str; 5] = ["I", "scale", "ifelse", "pmin", "pmax"];
/// Those that make a whole term.
const TERM_FUNCTIONS: [&str; 11] =
    ["factor", "as.factor", "ordered", "relevel", "poly", "offset", "s", "gp", "mo", "ar", "rw"];

/// A value for each row, with the name that results and messages give it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Expression {
    pub label: String,
    tree: Tree,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Constant(Level),
    Column(String),
    Function(Function, Box<Tree>),
    Sequence(Box<Tree>, Vec<(Operator, Tree)>),
    /// A condition, the value where it holds, and that elsewhere.
    Choice(Box<[Tree; 3]>),
    /// The lesser or the greater of two.
    Extreme(Operator, Box<[Tree; 2]>),
    /// Whether the value has one of these labels.
    Among(Box<Tree>, Vec<String>),
}

impl Expression {
    pub fn learn(node: &Node, rows: &Rows) -> Result<Self> {
        let tree = Tree::learn(node, rows)?;
        tree.evaluate(rows).map_err(|cause| node.mistake(cause))?;
        Ok(Self { label: node.label(), tree })
    }

    /// One that must give a finite number in each row, and those.
    pub fn learn_numbers(node: &Node, rows: &Rows) -> Result<(Self, Vec<f64>)> {
        let expression = Self::learn(node, rows)?;
        let values = expression.numbers(rows).map_err(|error| node.mistake(error))?;
        Ok((expression, values))
    }

    pub fn plus(self, other: Self) -> Self {
        let label = format!("{}+{}", self.label, other.label);
        Self { label, tree: Tree::Sequence(self.tree.into(), vec![(Operator::Plus, other.tree)]) }
    }

    pub fn evaluate(&self, rows: &Rows) -> Result<Column> {
        let refuse = |cause| Error::invalid(format!("`{}`", self.label), "undefined", cause);
        self.tree.evaluate(rows).map_err(refuse)
    }

    /// Its values, which may be infinite, and are NaN in the gaps.
    pub fn any_numbers(&self, rows: &Rows) -> Result<Vec<f64>> {
        let refuse = |remedy| Error::invalid(format!("`{}`", self.label), "text", remedy);
        numbers(self.evaluate(rows)?).map_err(|_| refuse("give numbers here"))
    }

    /// Its values, which must be finite.
    pub fn numbers(&self, rows: &Rows) -> Result<Vec<f64>> {
        let values = self.any_numbers(rows)?;
        match values.iter().position(|value| !value.is_finite()) {
            Some(row) => {
                Err(self.fault(rows, row, values[row], "make it finite, or leave that row out"))
            }
            None => Ok(values),
        }
    }

    /// The error for its value in one of the rows.
    pub fn fault(&self, rows: &Rows, row: usize, value: impl ToString, remedy: &str) -> Error {
        Error::invalid(
            format!("`{}[{}]`", self.label, rows.origins[row]),
            value.to_string(),
            remedy,
        )
    }

    /// The name of the column, if it is nothing else.
    pub fn column(&self) -> Option<&str> {
        match &self.tree {
            Tree::Column(name) => Some(name),
            _ => None,
        }
    }

    /// The columns that it reads.
    pub fn columns(&self) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        self.tree.collect_columns(true, &mut names);
        names
    }

    /// Those that it reads through a step, such as a comparison.
    pub fn stepped_columns(&self) -> BTreeSet<&str> {
        let mut names = BTreeSet::new();
        self.tree.collect_columns(false, &mut names);
        names
    }
}

/// Truths count as 0 and 1.
pub(super) fn numbers(column: Column) -> Result<Vec<f64>, String> {
    match column {
        Column::Numbers(values) => Ok(values),
        Column::Truths(values) => {
            Ok(values.iter().map(|x| x.map_or(f64::NAN, f64::from)).collect())
        }
        Column::Text(values) => {
            let example = values.iter().flatten().next().cloned().unwrap_or_default();
            Err(format!("the text {example:?} is used as a number: give a column of numbers"))
        }
    }
}

/// The labels of a constant, or of several in `c()`.
pub(super) fn listed_labels(node: &Node) -> Result<Vec<String>> {
    let label = |node: &Node| match (&node.form, node.number()) {
        (_, Some(value)) => Ok(Level::Number(value).label()),
        (Form::Text(text), _) => Ok(text.clone()),
        (Form::Truth(truth), _) => Ok(Level::Truth(*truth).label()),
        _ => Err(node.mistake("expected a level: give text in quotes, or a number")),
    };
    if node.function() != Some("c") {
        return Ok(vec![label(node)?]);
    }
    Arguments::of(node, 1..=usize::MAX, &[])?.inputs.into_iter().map(label).collect()
}

impl Tree {
    fn number(value: f64) -> Self {
        Self::Constant(Level::Number(value))
    }

    fn learn(node: &Node, rows: &Rows) -> Result<Self> {
        let boxed = |node: &Node| Self::learn(node, rows).map(Box::new);
        Ok(match &node.form {
            Form::Number(value) => Self::number(*value),
            Form::Text(text) => Self::Constant(Level::Text(text.clone())),
            Form::Truth(truth) => Self::Constant(Level::Truth(*truth)),
            Form::Name(name) => Self::Column(name.clone()),
            Form::Brackets(inner) => Self::learn(inner, rows)?,
            Form::Negative(inner) => Self::Function(Function::Negative, boxed(inner)?),
            Form::Not(inner) => {
                Self::Sequence(boxed(inner)?, vec![(Operator::Equal, Self::number(0.0))])
            }
            Form::Call(function, _) => Self::learn_call(function, node, rows)?,
            Form::Sequence(first, rest) => {
                if let [(Operator::In, among)] = &rest[..] {
                    return Ok(Self::Among(boxed(first)?, listed_labels(among)?));
                }
                let mut operations = Vec::new();
                for (operator, operand) in rest {
                    if matches!(operator, Operator::Colon | Operator::In) {
                        let symbol = operator.symbol();
                        let cause = format!("`{symbol}` is no arithmetic: use it between terms");
                        return Err(node.mistake(cause));
                    }
                    operations.push((*operator, Self::learn(operand, rows)?));
                }
                Self::Sequence(boxed(first)?, operations)
            }
        })
    }

    fn learn_call(name: &str, call: &Node, rows: &Rows) -> Result<Self> {
        let inputs = |count: usize| -> Result<Vec<Self>> {
            let arguments = Arguments::of(call, count..=count, &[])?;
            arguments.inputs.iter().map(|input| Self::learn(input, rows)).collect()
        };
        if let Some(function) = Function::named(name) {
            return Ok(Self::Function(function, inputs(1)?.remove(0).into()));
        }
        if let Some(statistic) = Statistic::named(name) {
            return Ok(Self::number(statistic.of(&inputs(1)?[0].present(call, rows)?)));
        }
        match name {
            "I" => Ok(inputs(1)?.remove(0)),
            "scale" => Self::learn_scale(call, rows),
            "ifelse" => Ok(Self::Choice(inputs(3)?.try_into().expect("there are three"))),
            "pmin" | "pmax" => {
                let order = if name == "pmin" { Operator::Less } else { Operator::Greater };
                Ok(Self::Extreme(order, inputs(2)?.try_into().expect("there are two")))
            }
            _ if TERM_FUNCTIONS.contains(&name) => Err(call.mistake(format!(
                "`{name}` makes a whole term: put it outside of all other functions"
            ))),
            _ => {
                let known = Function::names().chain(Statistic::names());
                let known = nearest(name, known.chain(OTHER_FUNCTIONS).chain(TERM_FUNCTIONS));
                Err(call.mistake(format!("no function is named `{name}`: the nearest are {known}")))
            }
        }
    }

    /// As in R, the spread is the root mean square about the centre.
    fn learn_scale(call: &Node, rows: &Rows) -> Result<Self> {
        let arguments = Arguments::of(call, 1..=1, &["center", "scale"])?;
        let inner = Self::learn(arguments.inputs[0], rows)?;
        let values = inner.present(call, rows)?;
        let mut centre = 0.0;
        if arguments.truth("center")?.unwrap_or(true) {
            centre = Statistic::Mean.of(&values);
        }
        let mut spread = 1.0;
        if arguments.truth("scale")?.unwrap_or(true) {
            let squares: f64 = values.iter().map(|x| (x - centre).powi(2)).sum();
            spread = (squares / (values.len() as f64 - 1.0)).sqrt();
        }
        let steps =
            vec![(Operator::Minus, Self::number(centre)), (Operator::Over, Self::number(spread))];
        Ok(Self::Sequence(inner.into(), steps))
    }

    /// Its numbers without the gaps, for a statistic.
    fn present(&self, call: &Node, rows: &Rows) -> Result<Vec<f64>> {
        let mut values =
            self.evaluate(rows).and_then(numbers).map_err(|cause| call.mistake(cause))?;
        values.retain(|value| !value.is_nan());
        Ok(values)
    }

    /// The error is the cause with its remedy.
    fn evaluate(&self, rows: &Rows) -> Result<Column, String> {
        Ok(match self {
            Self::Constant(level) => level.repeated(rows.len()),
            Self::Column(name) => {
                rows.columns.get(name).ok_or_else(|| format!("add the column `{name}`"))?.clone()
            }
            Self::Function(function, inner) => {
                let values = numbers(inner.evaluate(rows)?)?;
                Column::Numbers(values.into_iter().map(|x| function.of(x)).collect())
            }
            Self::Sequence(first, rest) => {
                let mut result = first.evaluate(rows)?;
                for (operator, operand) in rest {
                    result = operate(result, *operator, operand.evaluate(rows)?)?;
                }
                result
            }
            Self::Choice(parts) => {
                let conditions = numbers(parts[0].evaluate(rows)?)?;
                choose(&conditions, parts[1].evaluate(rows)?, parts[2].evaluate(rows)?)?
            }
            Self::Extreme(order, pair) => {
                let mut values = numbers(pair[0].evaluate(rows)?)?;
                for (value, other) in values.iter_mut().zip(numbers(pair[1].evaluate(rows)?)?) {
                    let replaces =
                        if *order == Operator::Less { other < *value } else { other > *value };
                    if replaces || other.is_nan() {
                        *value = other;
                    }
                }
                Column::Numbers(values)
            }
            Self::Among(inner, known) => {
                let is_known = |label: &str| known.iter().any(|other| other == label);
                let column = inner.evaluate(rows)?;
                Column::Truths(labels(&column).iter().map(|x| x.as_deref().map(is_known)).collect())
            }
        })
    }

    /// Adds the columns under any step, and all others too if they `are_wanted`.
    fn collect_columns<'t>(&'t self, are_wanted: bool, names: &mut BTreeSet<&'t str>) {
        use Operator::{Minus, Over, Plus, Power, Times};
        match self {
            Self::Constant(_) => {}
            Self::Column(name) => {
                if are_wanted {
                    names.insert(name);
                }
            }
            Self::Function(function, inner) => {
                inner.collect_columns(are_wanted || function.is_stepped(), names);
            }
            Self::Sequence(first, rest) => {
                let is_smooth =
                    rest.iter().all(|x| matches!(x.0, Plus | Minus | Times | Over | Power));
                for operand in rest.iter().map(|x| &x.1).chain([&**first]) {
                    operand.collect_columns(are_wanted || !is_smooth, names);
                }
            }
            Self::Choice(parts) => {
                for (place, part) in parts.iter().enumerate() {
                    part.collect_columns(are_wanted || place == 0, names);
                }
            }
            Self::Extreme(_, pair) => {
                for part in pair.iter() {
                    part.collect_columns(are_wanted, names);
                }
            }
            Self::Among(inner, _) => inner.collect_columns(true, names),
        }
    }
}

fn choose(conditions: &[f64], yes: Column, no: Column) -> Result<Column, String> {
    fn each<T: Clone>(conditions: &[f64], yes: &[T], no: &[T], gap: T) -> Vec<T> {
        let pick = |(row, &condition): (usize, &f64)| match condition {
            0.0 => no[row].clone(),
            _ if condition.is_nan() => gap.clone(),
            _ => yes[row].clone(),
        };
        conditions.iter().enumerate().map(pick).collect()
    }
    Ok(match (yes, no) {
        (Column::Text(yes), Column::Text(no)) => Column::Text(each(conditions, &yes, &no, None)),
        (yes, no) => Column::Numbers(each(conditions, &numbers(yes)?, &numbers(no)?, f64::NAN)),
    })
}
