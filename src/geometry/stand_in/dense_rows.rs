//! Rows whose entries have factors of their own, as those of a latent process have.
//!
//! No two products of such entries share a term, so n rows of n would make n³ terms. Each is added
//! to Q as numbers instead, whenever the factors are known.

use std::collections::BTreeSet;

use super::{Site, Weight};
use crate::density::effects::{Entry, OFFSET, Row};
use crate::math::sparse::Pattern;

/// A row with this many factors that no other row has would add over a hundred terms.
const FEWEST_OWN_FACTORS: usize = 16;

/// Tells the rows that are dense, among all the squared `rows`.
pub(super) fn detector<'r>(
    rows: impl Iterator<Item = &'r Row>,
    factors: usize,
) -> impl Fn(&Row) -> bool + 'static {
    let mut uses = vec![0_u8; factors];
    for entry in rows.flatten() {
        uses[entry.factor as usize] = uses[entry.factor as usize].saturating_add(1);
    }
    move |row| row.iter().filter(|x| uses[x.factor as usize] == 1).count() >= FEWEST_OWN_FACTORS
}

pub(super) struct DenseRow {
    entries: Row,
    offset: Row,
    /// Those of the entries, each once.
    columns: Vec<u32>,
    weight: Weight,
}

/// The places of Q that the rows fill.
pub(super) fn links(rows: &[DenseRow]) -> Vec<(u32, u32)> {
    let mut links = Vec::new();
    for columns in BTreeSet::from_iter(rows.iter().map(|row| &row.columns)) {
        for (place, &column) in columns.iter().enumerate() {
            links.extend(columns[..place].iter().map(|&other| (column, other)));
        }
    }
    links
}

impl DenseRow {
    pub fn new(row: &[Entry], weight: Weight) -> Self {
        let (offset, entries): (Row, Row) = row.iter().partition(|x| x.column == OFFSET);
        let columns = BTreeSet::from_iter(entries.iter().map(|x| x.column));
        Self { entries, offset, columns: Vec::from_iter(columns), weight }
    }

    /// Moves each entry to its column's place in the factor's order.
    pub fn reorder(&mut self, place: impl Fn(u32) -> u32) {
        for entry in &mut self.entries {
            entry.column = place(entry.column);
        }
        for column in &mut self.columns {
            *column = place(*column);
        }
    }

    /// The rough cost of [`add`](Self::add), in simple operations.
    pub fn cost(&self) -> usize {
        self.columns.len().pow(2) / 4 + 12 * self.entries.len()
    }

    /// The w of its term −w η²/2.
    pub fn precision(&self, factors: &[f64], sites: &[Site]) -> f64 {
        self.weight.precision(factors, sites)
    }

    /// Writes the coefficients over the zeros of `work`, and returns the offset.
    fn spread(&self, factors: &[f64], work: &mut [f64]) -> f64 {
        for entry in &self.entries {
            work[entry.column as usize] += entry.coefficient(factors);
        }
        self.offset.iter().map(|entry| entry.coefficient(factors)).sum()
    }

    /// Adds its share to Q, and to r after it. `work` holds zeros, and is left so.
    pub fn add(
        &self,
        pattern: &Pattern,
        precision: f64,
        factors: &[f64],
        numbers: &mut [f64],
        work: &mut [f64],
    ) {
        let (lower, right) = numbers.split_at_mut(pattern.len());
        let offset = self.spread(factors, work);
        pattern.add_square(&self.columns, precision, work, lower);
        for &column in &self.columns {
            right[column as usize] -=
                precision * offset * std::mem::take(&mut work[column as usize]);
        }
    }

    /// Passes a gradient by Q and r on to the factors. `work` holds zeros, and is left so.
    pub fn pull_back(
        &self,
        pattern: &Pattern,
        precision: f64,
        (factors, by_factors): (&[f64], &mut [f64]),
        by_numbers: &[f64],
        [work, slopes]: [&mut [f64]; 2],
    ) {
        let (by_lower, by_right) = by_numbers.split_at(pattern.len());
        let offset = self.spread(factors, work);
        let square = pattern.square_slopes(&self.columns, work, by_lower, slopes);
        let mut along = 0.0;
        for &column in &self.columns {
            along += by_right[column as usize] * std::mem::take(&mut work[column as usize]);
        }
        for entry in &self.entries {
            let slope = slopes[entry.column as usize] - offset * by_right[entry.column as usize];
            by_factors[entry.factor as usize] += precision * slope * entry.value;
        }
        for entry in &self.offset {
            by_factors[entry.factor as usize] -= precision * along * entry.value;
        }
        if let Weight::Exact(weight) = self.weight {
            by_factors[weight.factor as usize] -= 2.0 * weight.value * (square - offset * along);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::geometry::stand_in::StandIn;
    use crate::prelude::*;

    #[test]
    fn the_terms_of_a_latent_process_grow_as_its_covariance_does() {
        const POINTS: usize = 100;
        let x = Vec::from_iter((0..POINTS).map(|k| k as f64));
        let mut model = Model::build(|m| {
            let kernel = Covariance::matern(1.5, 1.0, m.param("length", half_normal(1.0)));
            let f = m.latent_process("f", &kernel, &x);
            m.observe("counts", &x, poisson_log(f));
        })
        .unwrap();
        let effects = model.structure().unwrap().latent().effects(&[], None).unwrap();
        let (stand_in, _) = StandIn::new(effects, f64::INFINITY).unwrap();
        assert!(stand_in.terms.len() + stand_in.shares.len() < 3 * POINTS * POINTS);
    }
}
