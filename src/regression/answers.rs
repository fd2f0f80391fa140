//! Expected values, predictions, contrasts and marginal effects.

use super::coding::{Coding, SIGNATURE, Written};
use super::expression::numbers;
use super::likelihood::Likelihood;
use super::rows::Rows;
use super::source::Source;
use crate::chain::Chain;
use crate::model::{Builder, Expr, Factor, Sparse};
use crate::table::{Column, Table};
use crate::{Error, Result};

/// A slope is taken over this share of the predictor's standard deviation.
const STEP: f64 = 1e-6;
/// The most rows that a marginal effect evaluates, which is all of them at each level.
const MOST_ROWS: usize = 10_000_000;

/// Weighted sums of the expected values of some rows.
struct Sums {
    rows: Rows,
    /// The sum, the row and its weight.
    terms: Vec<(usize, usize, f64)>,
    /// Those of the sums, unless there is only one.
    labels: Option<Vec<String>>,
}

/// Adding these labels an axis. Labelling the result itself would tie the parameters behind it to those labels.
fn zeros<'m>(m: &'m Builder, labels: Factor<'m>) -> Expr<'m> {
    m.data(vec![0.0; labels.count()]).labelled(labels)
}

impl Coding {
    /// The mean of the outcome in each new row, at each draw. For an ordinal or a categorical outcome it is the
    /// probability of each category, as in `grade[0,high]`.
    ///
    /// The rows need only the predictors. A group that was not in the fit gets effects drawn from their distribution. Where the
    /// rows lack the columns of `trials`, `se` or `trunc`, there is one trial, no standard error and no such bound.
    pub fn expected(&self, chain: &Chain, new: &Table) -> Result<Chain> {
        self.expected_in(chain, &self.rows_of(new)?)
    }

    pub(super) fn expected_in(&self, chain: &Chain, rows: &Rows) -> Result<Chain> {
        let name = self.free_name(&self.response.label);
        self.replay(chain, rows, &name, &|likelihood| {
            let mut expected = likelihood.expected();
            if let Some(categories) = self.categories(&likelihood) {
                expected += zeros(likelihood.m, categories);
            }
            likelihood.m.derived(&name, expected);
        })
    }

    /// A new outcome for each new row and each draw. A category is given by its place, from 0. Rows are
    /// read as in [`expected`](Self::expected), and nothing is censored.
    pub fn predict(&self, chain: &Chain, new: &Table) -> Result<Chain> {
        let rows = self.rows_of(new)?;
        if !self.response.has_sigma && self.response.conditions(&rows)?.standard_errors.is_none() {
            let remedy = "add their column, or call `expected` for the true values";
            return Err(Error::invalid("the standard error of the new rows", "missing", remedy));
        }
        let name = self.free_name(&self.response.label);
        self.replay(chain, &rows, &name, &|x| x.m.predict(&name, rows.len(), x.distribution()))
    }

    /// The mean expected value in the rows `treated`, less that in the rows `control`, under the name `contrast`.
    /// A new group has the same effects in both.
    pub fn contrast(&self, chain: &Chain, treated: &Table, control: &Table) -> Result<Chain> {
        let [treated, control] = [self.rows_of(treated)?, self.rows_of(control)?];
        if let Some(name) = self
            .response
            .sources()
            .iter()
            .find(|&&x| treated.columns.contains_key(x) != control.columns.contains_key(x))
        {
            return Err(Error::invalid(
                format!("the column `{name}`"),
                "in only one table",
                "give it in both or in neither",
            ));
        }
        let [first, second] = [treated.len(), control.len()];
        let weight =
            |row: usize| if row < first { 1.0 / first as f64 } else { -1.0 / second as f64 };
        let terms = (0..first + second).map(|row| (0, row, weight(row))).collect();
        self.sums(
            chain,
            "contrast",
            Sums { rows: treated.followed_by(&control), terms, labels: None },
        )
    }

    /// The effect of a predictor on the expected value, averaged over some rows. For a number it is the slope. For levels, and for a
    /// column of only two numbers, it is the change from the reference to each other level, as in `drink[tea]`.
    pub fn marginal_effect(&self, chain: &Chain, predictor: &str, over: &Table) -> Result<Chain> {
        let rows = self.rows_of(over)?;
        self.weighted_effect(chain, predictor, &rows, &vec![1.0; rows.len()])
    }

    /// The same coding without its group terms, whose effects are then 0. New rows need no column of groups.
    ///
    /// Under a link other than the identity, this gives a typical group, and not the mean over groups.
    #[must_use]
    pub fn without_groups(&self) -> Self {
        self.edited(|predictor| predictor.drop_groups(&[]))
    }

    /// The columns that the coefficients `b` multiply in some rows, as R's `model.matrix` gives them.
    pub fn design(&self, rows: &Table) -> Result<Table> {
        self.predictors[0].design(rows)
    }

    fn rows_of(&self, table: &Table) -> Result<Rows> {
        Rows::whole(table, &self.needed(), &self.response.sources())
    }

    pub(super) fn source(&self, name: &str) -> Result<&Source> {
        let needed = self.needed();
        let source = self.sources.get(name).filter(|_| needed.contains(name));
        source.ok_or_else(|| {
            let remedy = if needed.is_empty() {
                "this regression has none".into()
            } else {
                format!(
                    "give a column that the formula reads; the nearest are {}",
                    crate::error::nearest(name, needed)
                )
            };
            Error::invalid("the predictor", format!("`{name}`"), remedy)
        })
    }

    pub(super) fn weighted_effect(
        &self,
        chain: &Chain,
        name: &str,
        rows: &Rows,
        weights: &[f64],
    ) -> Result<Chain> {
        let source = self.source(name)?;
        let (rows, count) = (rows.only(&self.needed()), rows.len());
        let total: f64 = weights.iter().sum();
        // Those of the change from the first block of rows to another, for each unit of a row's step.
        let changes = |sum: usize, steps: &[f64]| {
            let mut terms = Vec::new();
            for (row, (weight, step)) in weights.iter().zip(steps).enumerate() {
                let weight = weight / (total * step);
                terms.extend([(sum, row, -weight), (sum, (sum + 1) * count + row, weight)]);
            }
            terms
        };
        let refuse = |fault: &str, remedy: &str| {
            Err(Error::invalid(format!("the predictor `{name}`"), fault, remedy))
        };
        let sums = match source {
            Source::Continuous { is_stepped: true, .. } => {
                return refuse(
                    "read through a step, or as the time of a series",
                    "it has no slope, so use `contrast`",
                );
            }
            &Source::Continuous { mean, sd, .. } => {
                let Ok(from) = numbers(rows.columns[name].clone()) else {
                    return refuse("text", "give numbers");
                };
                // Towards the mean, so that no step leaves the domain of a root or a logarithm.
                let to = Vec::from_iter(
                    from.iter().map(|x| x + (STEP * sd).max(1e-13 * x.abs()).copysign(mean - x)),
                );
                let steps = Vec::from_iter(to.iter().zip(&from).map(|(to, from)| to - from));
                let moved = rows.clone().with(name, Column::Numbers(to));
                Sums { rows: rows.followed_by(&moved), terms: changes(0, &steps), labels: None }
            }
            Source::Levels(levels) if levels.len() < 2 => {
                return refuse("constant", "it has no effect to show");
            }
            Source::Levels(levels) if levels.len().saturating_mul(count) > MOST_ROWS => {
                return refuse(
                    "of too many levels for so many rows",
                    "average over fewer rows, or use `contrast`",
                );
            }
            Source::Levels(levels) => {
                let at = |level: usize| rows.clone().with(name, levels[level].repeated(count));
                let mut sums = Sums { rows: at(0), terms: Vec::new(), labels: Some(Vec::new()) };
                for (level, value) in levels.iter().enumerate().skip(1) {
                    sums.rows = sums.rows.followed_by(&at(level));
                    sums.terms.extend(changes(level - 1, &vec![1.0; count]));
                    sums.labels.get_or_insert_default().push(value.label());
                }
                sums
            }
        };
        self.simplified().sums(chain, name, sums)
    }

    fn categories<'m>(&self, likelihood: &Likelihood<'m>) -> Option<Factor<'m>> {
        let has_categories = self.family.base.has_categories();
        has_categories.then(|| likelihood.m.labels("outcome_category", &self.response.categories))
    }

    fn sums(&self, chain: &Chain, name: &str, Sums { rows, terms, labels }: Sums) -> Result<Chain> {
        let name = self.free_name(name);
        let places = Vec::from_iter(terms.iter().map(|&(sum, row, _)| (sum, row)));
        let weights = Vec::from_iter(terms.iter().map(|term| term.2));
        let count = labels.as_ref().map_or(1, Vec::len);
        self.replay(chain, &rows, &name, &|likelihood| {
            let (m, expected) = (likelihood.m, likelihood.expected());
            let matrix = Sparse::new((count, rows.len()), &places, &weights);
            let levels = labels.as_ref().map(|labels| m.labels("compared_level", labels));
            let result: Expr = match (self.categories(&likelihood), levels) {
                (None, None) => matrix.dot(expected).at(0),
                (None, Some(levels)) => matrix.dot(expected) + zeros(m, levels),
                (Some(categories), levels) => {
                    let each = (0..categories.count()).map(|k| matrix.dot(expected.column(k)));
                    let all = m.stack(&Vec::from_iter(each)).transpose();
                    match levels {
                        Some(levels) => {
                            all + zeros(m, levels).reshape((count, 1)) + zeros(m, categories)
                        }
                        None => all.at(0) + zeros(m, categories),
                    }
                }
            };
            m.derived(&name, result);
        })
    }

    /// The draws of the variable that `finish` adds to a model of some rows.
    fn replay(
        &self,
        chain: &Chain,
        rows: &Rows,
        name: &str,
        finish: &dyn Fn(Likelihood),
    ) -> Result<Chain> {
        let signatures = chain.draws(SIGNATURE).unwrap_or_default();
        if !signatures.iter().flat_map(|draws| draws.first()).any(|&own| own == self.signature) {
            let remedy =
                "give a whole chain that was sampled with the same formulas, priors and data";
            return Err(Error::invalid("the chain", "not one of this regression", remedy));
        }
        let Written { model, new } = self.write(rows, false, finish)?;
        let all = chain.predict(&model, &Vec::from_iter(new.iter().map(String::as_str)))?;
        Ok(all.into_variable(name))
    }
}
