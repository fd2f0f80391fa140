//! Rows that would fill the factor, such as a sum to zero. Each is a correction of rank one instead.
//!
//! With Q = M Mᵀ and y = M⁻¹a, the factor of Q + w a aᵀ is M S, where S stretches along y by
//! √(1 + w |y|²). Its inverse is I − β y yᵀ.

use crate::density::effects::{Entry, OFFSET, Row, predict};
use crate::math::sparse::Pattern;
use crate::math::vector::{add_scaled, dot};

use super::{Site, Weight};

pub(super) struct LongRow {
    pub row: Row,
    pub weight: Weight,
}

#[derive(Clone, Default)]
pub(super) struct Stretch {
    way: Vec<f64>,
    weight: f64,
    /// |y|², and the factor.
    square: f64,
    pub factor: f64,
}

impl Stretch {
    /// x ← S x.
    pub fn multiply(&self, x: &mut [f64]) {
        self.stretch_by(self.factor, x);
    }

    /// x ← S⁻¹x.
    pub fn solve(&self, x: &mut [f64]) {
        self.stretch_by(self.factor.recip(), x);
    }

    /// Working by the factor itself, and not by β, keeps the digits of a strong stretch.
    fn stretch_by(&self, factor: f64, x: &mut [f64]) {
        add_scaled(x, (factor - 1.0) * dot(&self.way, x) / self.square, &self.way);
    }

    /// Takes x = S⁻¹z and a gradient by x back to z, and adds to the gradient by y and by β.
    fn undo(&self, x: &mut [f64], gradient: &mut [f64], by: &mut Self) {
        self.multiply(x);
        let along = dot(&self.way, x);
        let pull = dot(&self.way, gradient);
        let beta = self.beta();
        add_scaled(&mut by.way, -beta * along, gradient);
        add_scaled(&mut by.way, -beta * pull, x);
        by.factor -= along * pull;
        self.solve(gradient);
    }

    fn beta(&self) -> f64 {
        self.weight / (self.factor * (1.0 + self.factor))
    }
}

/// [`Stretch::undo`] for some that were applied in this order.
pub(super) fn undo<'s>(
    applied: impl DoubleEndedIterator<Item = (&'s Stretch, &'s mut Stretch)>,
    x: &mut [f64],
    gradient: &mut [f64],
) {
    for (stretch, by) in applied.rev() {
        stretch.undo(x, gradient, by);
    }
}

/// Makes as many gradients by stretches, all 0.
pub(super) fn clear(by: &mut Vec<Stretch>, like: &[Stretch]) {
    by.resize(like.len(), Stretch::default());
    for (by, like) in by.iter_mut().zip(like) {
        by.way.clear();
        by.way.resize(like.way.len(), 0.0);
        by.factor = 0.0;
    }
}

impl LongRow {
    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.row.iter().filter(|entry| entry.column != OFFSET)
    }

    fn offset(&self, factors: &[f64]) -> f64 {
        self.row
            .iter()
            .filter(|entry| entry.column == OFFSET)
            .map(|entry| predict(&[*entry], factors, &[]))
            .sum()
    }

    /// Works out the last of the `stretches`, and adds the row's share to r.
    pub fn stretch(
        &self,
        (pattern, lower): (&Pattern, &[f64]),
        factors: &[f64],
        sites: &[Site],
        stretches: &mut [Stretch],
        right: &mut [f64],
    ) {
        let [earlier @ .., Stretch { way, weight, square, factor }] = stretches else { return };
        *weight = self.weight.precision(factors, sites).max(0.0);
        way.clear();
        way.resize(right.len(), 0.0);
        for entry in self.entries() {
            way[entry.column as usize] += entry.coefficient(factors);
        }
        add_scaled(right, -*weight * self.offset(factors), way);
        pattern.solve(lower, way);
        for other in earlier {
            other.solve(way);
        }
        *square = dot(way, way);
        if !(square.is_normal() && (*weight * *square).is_finite()) {
            way.fill(0.0);
            *square = 1.0;
            *weight = 0.0;
        }
        *factor = (1.0 + *weight * *square).sqrt();
    }

    /// Passes on the gradient by the last of the `stretches`, with that of its share of the log
    /// Jacobian: to the earlier ones, to L and to the factors. `by_right` is that by r.
    pub fn pull_back(
        &self,
        (pattern, lower, by_lower): (&Pattern, &[f64], &mut [f64]),
        (factors, by_factors): (&[f64], &mut [f64]),
        (stretches, by): (&[Stretch], &mut [Stretch]),
        by_right: &[f64],
        way: &mut [f64],
    ) {
        let [earlier @ .., own] = stretches else { return };
        let [by_earlier @ .., by] = by else { return };
        let factor = own.factor;
        let product = factor * (1.0 + factor);
        // By w |y|², through the factor.
        let by_gain = -(by.factor * own.beta() * (1.0 + 2.0 * factor) / product + factor.recip())
            / (2.0 * factor);
        add_scaled(&mut by.way, 2.0 * by_gain * own.weight, &own.way);
        way.copy_from_slice(&own.way);
        undo(earlier.iter().zip(by_earlier), way, &mut by.way);
        pattern.solve_transposed(lower, &mut by.way);
        pattern.take_products([[&by.way, way]], by_lower);

        let offset = self.offset(factors);
        let pull: f64 =
            self.entries().map(|x| x.coefficient(factors) * by_right[x.column as usize]).sum();
        for entry in &self.row {
            let column = entry.column as usize;
            let slope = if entry.column == OFFSET {
                -own.weight * pull
            } else {
                by.way[column] - own.weight * offset * by_right[column]
            };
            by_factors[entry.factor as usize] += entry.value * slope;
        }
        if let Weight::Exact(weight) = self.weight
            && own.weight > 0.0
        {
            by_factors[weight.factor as usize] -=
                2.0 * weight.value * (by.factor / product + by_gain * own.square - offset * pull);
        }
    }
}
