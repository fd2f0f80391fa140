//! The left side of a formula: the outcome, and what is known about it, as in `y | trials(n) + weights(w)`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::categories::Categories;
use super::censoring::Censoring;
use super::expression::Expression;
use super::family::{Base, Family, Zeros};
use super::formula::{Arguments, Form, Node, Operator};
use super::observations::Observations;
use super::rows::Rows;
use crate::Result;
use crate::error::nearest;
use crate::table::Column;

const ADDITIONS: [&str; 6] = ["trials", "weights", "counts", "se", "cens", "trunc"];
const MOST_CATEGORIES: usize = 100;

pub(super) struct LeftSide<'n, 'f> {
    outcome: &'n Node<'f>,
    /// The failures of `cbind(successes, failures)`.
    failures: Option<&'n Node<'f>>,
    additions: Vec<&'n Node<'f>>,
}

impl<'n, 'f> LeftSide<'n, 'f> {
    pub fn new(node: &'n Node<'f>) -> Result<Self> {
        let mut side = Self { outcome: node, failures: None, additions: Vec::new() };
        if let Some((outcome, rest)) = node.bars() {
            side.outcome = outcome;
            for (_, node) in rest {
                match &node.form {
                    Form::Sequence(first, more) if more.iter().all(|x| x.0 == Operator::Plus) => {
                        side.additions.push(first);
                        side.additions.extend(more.iter().map(|x| &x.1));
                    }
                    _ => side.additions.push(node),
                }
            }
        }
        for (place, addition) in side.additions.iter().enumerate() {
            let name = addition.function().map_or_else(|| addition.label(), String::from);
            if !addition.function().is_some_and(|name| ADDITIONS.contains(&name)) {
                let known = nearest(&name, ADDITIONS);
                return Err(addition.mistake(format!("after `|` come calls of {known}")));
            }
            if side.additions[..place].iter().any(|other| other.function() == addition.function()) {
                return Err(addition.mistake(format!("`{name}` is given twice: keep one")));
            }
        }
        if side.outcome.function() == Some("cbind") {
            let pair = Arguments::of(side.outcome, 2..=2, &[])?.inputs;
            (side.outcome, side.failures) = (pair[0], Some(pair[1]));
        }
        Ok(side)
    }

    fn addition(&self, name: &str) -> Option<&'n Node<'f>> {
        self.additions.iter().copied().find(|addition| addition.function() == Some(name))
    }

    /// The columns in which a gap is a missing outcome.
    pub fn outcome_names(&self) -> Vec<(&'n str, &'n Node<'f>)> {
        let mut names = Vec::new();
        if self.failures.is_none() {
            self.outcome.collect_names(&mut names);
        }
        names
    }

    /// Adds the columns that a row cannot do without.
    pub fn collect_names(&self, names: &mut Vec<(&'n str, &'n Node<'f>)>) {
        if let Some(failures) = self.failures {
            self.outcome.collect_names(names);
            failures.collect_names(names);
        }
        for addition in &self.additions {
            match self.interval() {
                Some([status, _]) if addition.function() == Some("cens") => {
                    status.collect_names(names)
                }
                _ => addition.collect_names(names),
            }
        }
    }

    /// The arguments of `cens(status, upper)`.
    fn interval(&self) -> Option<[&'n Node<'f>; 2]> {
        Arguments::of(self.addition("cens")?, 2..=2, &[]).ok()?.inputs.try_into().ok()
    }

    /// The columns of the ends of intervals, which may have gaps in the rows that have none.
    pub fn upper_names(&self) -> Vec<(&'n str, &'n Node<'f>)> {
        let mut names = Vec::new();
        if let Some([_, upper]) = self.interval() {
            upper.collect_names(&mut names);
        }
        names
    }

    /// The family that the outcome's kind calls for.
    pub fn default_family(&self, rows: &Rows) -> Result<Family> {
        if self.failures.is_some() || self.addition("trials").is_some() {
            return Ok(Family::of(Base::Binomial));
        }
        if !self.has_levels(rows)? {
            return Ok(Family::of(Base::Normal));
        }
        Ok(Family::of(if Categories::learn(self.outcome, rows)?.labels.len() <= 2 {
            Base::Bernoulli
        } else if self.outcome.function() == Some("ordered") {
            Base::Ordinal
        } else {
            Base::Categorical
        }))
    }

    fn has_levels(&self, rows: &Rows) -> Result<bool> {
        Ok(Categories::is_declared_by(self.outcome)
            || !matches!(
                Expression::learn(self.outcome, rows)?.evaluate(rows)?,
                Column::Numbers(_)
            ))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Response {
    pub label: String,
    /// Those of an outcome that is coded by their places.
    pub categories: Vec<String>,
    trials: Option<Expression>,
    standard_errors: Option<Expression>,
    /// Whether there is noise beyond any standard errors.
    pub has_sigma: bool,
    bounds: [Option<Expression>; 2],
}

/// What new rows say of outcomes that they lack. A part is `None` if they do not have its columns.
pub(super) struct Conditions {
    pub trials: Option<Vec<f64>>,
    pub standard_errors: Option<Vec<f64>>,
    pub bounds: Option<[Vec<f64>; 2]>,
}

impl Response {
    pub fn learn(side: &LeftSide, family: Family, rows: &Rows) -> Result<(Self, Observations)> {
        let base = family.base;
        let refuse = |name: &str, remedy: &str| {
            let node = side.addition(name).or(side.failures).unwrap_or(side.outcome);
            Err(node.mistake(format!("the family is {family}, {remedy}")))
        };
        let (expression, categories, values) = outcomes(side, family, rows)?;
        let mut response = Self {
            label: expression.label.clone(),
            categories,
            trials: None,
            standard_errors: None,
            has_sigma: true,
            bounds: [None, None],
        };
        if let Some(call) = side.addition("trials") {
            response.trials = Some(Expression::learn_numbers(Arguments::only(call)?, rows)?.0);
        } else if let Some(failures) = side.failures {
            response.trials = Some(expression.plus(Expression::learn_numbers(failures, rows)?.0));
        }
        match (response.trials.is_some(), base == Base::Binomial) {
            (true, false) => return refuse("trials", "which has no trials: choose binomial"),
            (false, true) if values.iter().flatten().any(|&y| y > 1.0) => {
                return refuse("trials", "which needs the trials: write `y | trials(n)`");
            }
            _ => {}
        }
        if let Some(call) = side.addition("se") {
            if !matches!(base, Base::Normal | Base::Student | Base::LogNormal) {
                return refuse("se", "which has no standard error: choose normal or student");
            }
            let arguments = Arguments::of(call, 1..=1, &["sigma"])?;
            let (errors, values) = Expression::learn_numbers(arguments.inputs[0], rows)?;
            if let Some(row) = values.iter().position(|&error| error < 0.0) {
                return Err(errors.fault(
                    rows,
                    row,
                    values[row],
                    "a standard error is not negative",
                ));
            }
            response.standard_errors = Some(errors);
            response.has_sigma = arguments.truth("sigma")?.unwrap_or(false);
        }
        for name in ["trunc", "cens"] {
            let has_scale = !base.has_categories() && base != Base::Bernoulli;
            if side.addition(name).is_some() && (!has_scale || family.zeros == Zeros::Inflated) {
                return refuse(name, "which cannot be truncated or censored: leave this out");
            }
        }
        if let Some(call) = side.addition("trunc") {
            let arguments = Arguments::of(call, 0..=0, &["lb", "ub"])?;
            for (bound, name) in response.bounds.iter_mut().zip(["lb", "ub"]) {
                *bound =
                    arguments.get(name).map(|node| Expression::learn(node, rows)).transpose()?;
            }
        }
        let Censoring { sides, uppers } = Censoring::learn(side.addition("cens"), &values, rows)?;
        let mut present = values.iter().flatten().chain(uppers.iter().flatten());
        let is_constant = present
            .next()
            .is_some_and(|first| present.clone().count() > 0 && present.all(|y| y == first));
        let is_continuous = !base.is_count() && base != Base::Bernoulli && !base.has_categories();
        if is_constant && is_continuous && response.standard_errors.is_none() {
            return Err(side.outcome.mistake(
                "this is the same in every row, so it has no spread to fit: check the column",
            ));
        }
        let multiples = |name: &str| {
            let of_call = |call| Ok(Expression::learn_numbers(Arguments::only(call)?, rows)?.1);
            side.addition(name).map(of_call).transpose()
        };
        let observations = Observations {
            values,
            censoring: sides,
            uppers,
            weights: multiples("weights")?,
            counts: multiples("counts")?,
        };
        Ok((response, observations))
    }

    /// The same for one trial, with no standard error, and only the bounds that are the same in all rows.
    pub fn simplified(&self) -> Self {
        let bounds = self.bounds.clone().map(|bound| bound.filter(|x| x.columns().is_empty()));
        Self { trials: None, standard_errors: None, bounds, ..self.clone() }
    }

    /// The columns that new rows may have.
    pub fn sources(&self) -> BTreeSet<&str> {
        let all = [&self.trials, &self.standard_errors].into_iter().chain(&self.bounds);
        all.flatten().flat_map(Expression::columns).collect()
    }

    pub fn conditions(&self, rows: &Rows) -> Result<Conditions> {
        // With only some of its columns, a part is an error when it is evaluated.
        let has_columns = |x: &&Expression| {
            let columns = x.columns();
            columns.is_empty() || columns.iter().any(|&name| rows.columns.contains_key(name))
        };
        let numbers = |x: &Option<Expression>| {
            x.as_ref().filter(has_columns).map(|x| x.numbers(rows)).transpose()
        };
        let [lower, upper] = self.bounds.each_ref().map(|x| x.as_ref().filter(has_columns));
        let mut bounds = None;
        if lower.is_some() || upper.is_some() {
            let values = |x: Option<&Expression>, none: f64| {
                x.map_or(Ok(vec![none; rows.len()]), |x| x.any_numbers(rows))
            };
            bounds = Some([values(lower, f64::NEG_INFINITY)?, values(upper, f64::INFINITY)?]);
        }
        let trials = numbers(&self.trials)?;
        if let (Some(trials), Some(expression)) = (&trials, &self.trials)
            && let Some(row) = trials.iter().position(|n| *n < 0.0 || n.fract() != 0.0)
        {
            return Err(expression.fault(rows, row, trials[row], "give a whole number of trials"));
        }
        Ok(Conditions { trials, standard_errors: numbers(&self.standard_errors)?, bounds })
    }
}

/// The outcome, its categories if it has any, and its values.
fn outcomes(
    side: &LeftSide,
    family: Family,
    rows: &Rows,
) -> Result<(Expression, Vec<String>, Vec<Option<f64>>)> {
    let node = side.outcome;
    if !family.base.has_categories() && !side.has_levels(rows)? {
        let expression = Expression::learn(node, rows)?;
        let values = expression.any_numbers(rows)?;
        // A NaN that does not come from a gap, such as the logarithm of −1, must not pass for a missing outcome.
        let gaps = rows.gaps(&expression.columns());
        if let Some(row) = (0..rows.len()).find(|&row| !values[row].is_finite() && !gaps[row]) {
            return Err(node.mistake(expression.fault(
                rows,
                row,
                values[row],
                "make it finite, or a gap",
            )));
        }
        let values = values.into_iter().map(|y| if y.is_nan() { None } else { Some(y) });
        return Ok((expression, Vec::new(), values.collect()));
    }
    let mut categories = Categories::learn(node, rows)?;
    if matches!(categories.expression.evaluate(rows)?, Column::Truths(_))
        && !Categories::is_declared_by(node)
    {
        categories.labels = vec!["FALSE".into(), "TRUE".into()];
    }
    let count = categories.labels.len();
    let most = if family.base.has_categories() { MOST_CATEGORIES } else { 2 };
    let takes_levels =
        family.base.has_categories() || matches!(family.base, Base::Bernoulli | Base::Binomial);
    if !takes_levels {
        return Err(node.mistake(format!(
            "the family {family} needs numbers: choose bernoulli, ordinal or categorical"
        )));
    }
    if !(2..=most).contains(&count) {
        let wanted = if most == 2 { "2".into() } else { format!("2 to {most}") };
        return Err(node.mistake(format!("this has {count} levels, and the family {family} takes {wanted}: choose another, or list the levels in `factor`")));
    }
    if family.base == Base::Ordinal {
        categories.require_order(node)?;
    }
    let values = categories.codes_with_gaps(rows)?.into_iter().map(|code| code.map(|k| k as f64));
    Ok((categories.expression, categories.labels, values.collect()))
}
