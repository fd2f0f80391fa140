//! The columns that terms make of their variables, coded as R's `model.matrix` codes them.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::variable::{Values, Variable};
use crate::math::matrix::Matrix;
use crate::regression::formula::{Node, Terms};
use crate::regression::learner::Learner;
use crate::regression::rows::Rows;
use crate::{Error, Result};

pub(in crate::regression) const INTERCEPT: &str = "Intercept";
const MOST_COLUMNS: usize = 20_000;
/// The most numbers that the rows of one design may take.
const MOST_ENTRIES: usize = 200_000_000;

/// A column is a product. It has the place of each variable in that, and which of its columns or levels it takes.
pub(super) type Monomial = Vec<(usize, usize)>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Design {
    pub variables: Vec<Variable>,
    /// The intercept is a first term with no parts.
    terms: Vec<Vec<Part>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Part {
    variable: usize,
    /// 1 for a factor whose reference level has no column, and else 0.
    first: usize,
}

/// Entries of some columns of one term, at most one in each row. A factor of any size takes only one set of these.
#[derive(Clone)]
pub(super) struct Entries {
    /// `None` where a row has none.
    pub columns: Vec<Option<usize>>,
    pub values: Vec<f64>,
    /// How many columns they are spread over.
    pub width: usize,
}

impl Design {
    /// `at` is the formula that the terms came from.
    pub fn learn(terms: &Terms, at: &Node, learner: &mut Learner) -> Result<Self> {
        let used = BTreeSet::from_iter(terms.terms.iter().flatten().copied());
        let places: HashMap<usize, usize> = used.iter().copied().zip(0..).collect();
        let mut design = Self { variables: Vec::new(), terms: Vec::new() };
        for &variable in &used {
            design.variables.push(Variable::learn(&terms.variables[variable], learner)?);
        }
        if terms.has_intercept {
            design.terms.push(Vec::new());
        }
        let mut lacks_constant = !terms.has_intercept;
        for (place, term) in terms.terms.iter().enumerate() {
            let mut parts = Vec::new();
            for &own in term {
                let mut part = Part { variable: places[&own], first: 0 };
                if design.variables[part.variable].is_factor() {
                    // The reference level is implied if an earlier term has all the other variables.
                    let holds = |earlier: &Vec<usize>| {
                        term.iter().all(|k| *k == own || earlier.contains(k))
                    };
                    let is_implied = term.len() == 1 || terms.terms[..place].iter().any(holds);
                    // Without an intercept, the first factor stands in for it.
                    if is_implied && !lacks_constant {
                        part.first = 1;
                    }
                    lacks_constant = false;
                }
                parts.push(part);
            }
            design.terms.push(parts);
        }
        if design.width() > MOST_COLUMNS {
            return Err(at.mistake(format!(
                "this makes over {MOST_COLUMNS} coefficients: for a factor of many levels write `(1 | factor)`"
            )));
        }
        let mut labels = HashSet::new();
        if let Some(twice) = design.labels().into_iter().find(|label| !labels.insert(label.clone()))
        {
            let remedy = "leave out a repeated variable, or rename a column";
            return Err(at.mistake(format!("two coefficients would be named `{twice}`: {remedy}")));
        }
        Ok(design)
    }

    pub fn has_intercept(&self) -> bool {
        self.terms.first().is_some_and(Vec::is_empty)
    }

    fn part_width(&self, part: &Part) -> usize {
        self.variables[part.variable].width() - part.first
    }

    fn term_width(&self, parts: &[Part]) -> usize {
        parts.iter().map(|part| self.part_width(part)).fold(1, usize::saturating_mul)
    }

    pub fn width(&self) -> usize {
        self.terms.iter().map(|parts| self.term_width(parts)).fold(0, usize::saturating_add)
    }

    /// Within a term, the first variable changes fastest.
    pub fn monomials(&self) -> Vec<Monomial> {
        let mut monomials = Vec::new();
        for parts in &self.terms {
            for mut rest in 0..self.term_width(parts) {
                let mut monomial = Vec::new();
                for part in parts {
                    monomial.push((part.variable, part.first + rest % self.part_width(part)));
                    rest /= self.part_width(part);
                }
                monomials.push(monomial);
            }
        }
        monomials
    }

    pub fn labels(&self) -> Vec<String> {
        let label = |monomial: Monomial| {
            let parts =
                monomial.iter().map(|&(variable, index)| self.variables[variable].label(index));
            if monomial.is_empty() { INTERCEPT.into() } else { Vec::from_iter(parts).join(":") }
        };
        self.monomials().into_iter().map(label).collect()
    }

    /// The columns of the table that it reads.
    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().flat_map(|variable| variable.expression().columns())
    }

    pub fn entries(&self, rows: &Rows) -> Result<Vec<Entries>> {
        let sets_of = |parts: &Vec<Part>| -> usize {
            let numeric = parts.iter().filter(|part| !self.variables[part.variable].is_factor());
            numeric.map(|part| self.part_width(part)).product()
        };
        require_room(rows.len(), self.terms.iter().map(sets_of).sum())?;
        let values = self.variables.iter().map(|x| x.values(rows)).collect::<Result<Vec<_>>>()?;
        let mut all = Vec::new();
        let mut first_column = 0;
        for parts in &self.terms {
            let columns = vec![Some(first_column); rows.len()];
            let mut sets = vec![Entries { columns, values: vec![1.0; rows.len()], width: 1 }];
            let mut stride = 1;
            for part in parts {
                match &values[part.variable] {
                    Values::Codes(codes) => {
                        for set in &mut sets {
                            set.split(codes, part.first, stride);
                            set.width *= self.part_width(part);
                        }
                    }
                    Values::Columns(factors) => {
                        let mut products = Vec::new();
                        for (index, factor) in factors.iter().enumerate() {
                            products
                                .extend(sets.iter().map(|set| set.times(factor, index * stride)));
                        }
                        sets = products;
                    }
                }
                stride *= self.part_width(part);
            }
            all.extend(sets);
            first_column += stride;
        }
        Ok(all)
    }

    /// All its columns, written out. It has at least one.
    pub fn matrix(&self, rows: &Rows) -> Result<Matrix> {
        dense(&self.entries(rows)?, &Vec::from_iter(0..self.width()), rows.len())
    }
}

impl Entries {
    fn split(&mut self, codes: &[usize], first: usize, stride: usize) {
        for (column, code) in self.columns.iter_mut().zip(codes) {
            *column = column.zip(code.checked_sub(first)).map(|(old, level)| old + level * stride);
        }
    }

    fn times(&self, factor: &[f64], shift: usize) -> Self {
        Self {
            columns: self.columns.iter().map(|column| column.map(|k| k + shift)).collect(),
            values: self.values.iter().zip(factor).map(|(a, b)| a * b).collect(),
            width: self.width,
        }
    }

    /// The row, the column and the value of each.
    pub fn each(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let rows = self.columns.iter().zip(&self.values).enumerate();
        rows.filter_map(|(row, (column, &value))| Some((row, (*column)?, value)))
    }
}

pub(super) fn require_room(rows: usize, columns: usize) -> Result<()> {
    if rows.saturating_mul(columns) <= MOST_ENTRIES {
        return Ok(());
    }
    let remedy = format!("keep it to {MOST_ENTRIES} numbers, with fewer terms or rows");
    Err(Error::invalid("the design", format!("{rows} rows by {columns} columns"), remedy))
}

/// A matrix of these ascending columns. Entries in others are left out.
pub(super) fn dense(sets: &[Entries], columns: &[usize], rows: usize) -> Result<Matrix> {
    require_room(rows, columns.len())?;
    let mut matrix = Matrix::zeros(rows, columns.len());
    for (row, column, value) in sets.iter().flat_map(Entries::each) {
        if let Ok(place) = columns.binary_search(&column) {
            matrix.entries[row * columns.len() + place] = value;
        }
    }
    Ok(matrix)
}
