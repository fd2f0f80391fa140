//! Centres the numeric variables of a design wherever that only renames its coefficients.
//!
//! In `a + b x + c z + d x z`, a shift of x is made up for by a and c. Priors and sampling then work on the centred
//! columns, so that nothing depends on the origin of x, and results are converted back.

use std::collections::{BTreeMap, HashMap};

use super::design::{Design, Monomial};
use super::variable::Variable;
use crate::Result;
use crate::math::digits::rounded;
use crate::regression::learner::{Extent, Learner};

/// A sum of multiples of columns.
type Combination = BTreeMap<usize, f64>;

/// An entry of the matrix that turns centred coefficients into those of the variables as they are written.
pub(super) struct Conversion {
    pub written: usize,
    pub centred: usize,
    pub multiple: f64,
}

struct Columns<'d> {
    design: &'d Design,
    monomials: Vec<Monomial>,
    places: HashMap<Monomial, usize>,
}

fn add(sum: &mut Combination, multiple: f64, other: Combination) {
    for (column, value) in other {
        *sum.entry(column).or_default() += multiple * value;
    }
}

fn without(monomial: &Monomial, variable: usize) -> Monomial {
    monomial.iter().copied().filter(|part| part.0 != variable).collect()
}

impl<'d> Columns<'d> {
    fn new(design: &'d Design) -> Self {
        let monomials = design.monomials();
        Self { design, places: monomials.iter().cloned().zip(0..).collect(), monomials }
    }

    /// A product as a combination of the design's columns, if it is one.
    fn express(&self, monomial: &Monomial) -> Option<Combination> {
        if let Some(&column) = self.places.get(monomial) {
            return Some([(column, 1.0)].into());
        }
        let variables = &self.design.variables;
        if monomial.is_empty() {
            // Without an intercept, the levels of a factor may add up to one.
            let is_reference =
                |x: &&Monomial| x.len() == 1 && x[0].1 == 0 && variables[x[0].0].is_factor();
            let factor = self.monomials.iter().find(is_reference)?[0].0;
            let levels = 0..variables[factor].width();
            return levels
                .map(|level| Some((*self.places.get(&vec![(factor, level)])?, 1.0)))
                .collect();
        }
        // A reference level is 1 less the other levels.
        let place =
            monomial.iter().position(|&(k, index)| index == 0 && variables[k].is_factor())?;
        let factor = monomial[place].0;
        let mut sum = self.express(&without(monomial, factor))?;
        for level in 1..variables[factor].width() {
            let mut other = monomial.clone();
            other[place].1 = level;
            add(&mut sum, -1.0, self.express(&other)?);
        }
        Some(sum)
    }

    /// For each column that has the variable, the combination that it gains when the variable gains 1.
    fn gains(&self, variable: usize) -> Option<Vec<(usize, Combination)>> {
        let mut gains = Vec::new();
        for (column, monomial) in self.monomials.iter().enumerate() {
            if monomial.iter().any(|part| part.0 == variable) {
                gains.push((column, self.express(&without(monomial, variable))?));
            }
        }
        Some(gains)
    }
}

impl Design {
    /// Centres each variable whose shift the other columns can make up for, unless one of those `is_pinned`
    /// to its written meaning by a prior. Returns a note for each that it centres and that a column other than the
    /// intercept makes up for, and for every one if `notes_all`.
    pub(super) fn centre(
        &mut self,
        is_pinned: &[bool],
        notes_all: bool,
        learner: &Learner,
    ) -> Result<Vec<String>> {
        let columns = Columns::new(self);
        let mut means = Vec::new();
        let mut notes = Vec::new();
        for (place, variable) in self.variables.iter().enumerate() {
            let Variable::Number { expression, .. } = variable else { continue };
            let Some(gains) = columns.gains(place) else { continue };
            let changed = || gains.iter().flat_map(|(_, gain)| gain.keys().copied());
            if changed().any(|column| is_pinned[column]) {
                continue;
            }
            let extent = Extent::of_bulk(&expression.numbers(learner.rows)?, &learner.counts);
            means.push((place, extent.centre));
            if notes_all || changed().any(|column| !columns.monomials[column].is_empty()) {
                notes.push(format!(
                    "{} = {}",
                    expression.label,
                    rounded(extent.centre, extent.spread)
                ));
            }
        }
        for (place, mean) in means {
            if let Variable::Number { origin, .. } = &mut self.variables[place] {
                *origin = mean;
            }
        }
        Ok(notes)
    }

    pub(super) fn uncentred(&self) -> Self {
        let mut design = self.clone();
        for variable in &mut design.variables {
            if let Variable::Number { origin, .. } = variable {
                *origin = 0.0;
            }
        }
        design
    }

    pub(super) fn is_centred(&self) -> bool {
        self.variables
            .iter()
            .any(|x| matches!(x, Variable::Number { origin, .. } if *origin != 0.0))
    }

    /// The combination of columns that is 1 in every row, if there is one.
    pub(super) fn constant(&self) -> Option<Combination> {
        Columns::new(self).express(&Vec::new())
    }

    pub(super) fn conversions(&self) -> Vec<Conversion> {
        let columns = Columns::new(self);
        // Each centred column as a combination of written ones, and the columns in which each of those has a part.
        let mut combinations =
            Vec::from_iter((0..self.width()).map(|k| Combination::from([(k, 1.0)])));
        let mut holders = Vec::from_iter((0..self.width()).map(|k| vec![k]));
        for (place, variable) in self.variables.iter().enumerate() {
            let &Variable::Number { origin, .. } = variable else { continue };
            if origin == 0.0 {
                continue;
            }
            for (column, gain) in columns.gains(place).expect("it was centred for having them") {
                for holder in holders[column].clone() {
                    let multiple = -origin * combinations[holder][&column];
                    for &other in gain.keys().filter(|k| !combinations[holder].contains_key(k)) {
                        holders[other].push(holder);
                    }
                    add(&mut combinations[holder], multiple, gain.clone());
                }
            }
        }
        let mut conversions = Vec::new();
        for (centred, combination) in combinations.into_iter().enumerate() {
            let each = combination.into_iter();
            conversions.extend(each.map(|(written, multiple)| Conversion {
                written,
                centred,
                multiple,
            }));
        }
        conversions
    }
}
