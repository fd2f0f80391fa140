//! Rows that would fill the factor, such as a sum to zero. Each is a correction of rank one instead.
//!
//! With Q = M Mᵀ and y = M⁻¹a, the factor of Q + w a aᵀ is M S, where S stretches along y by
//! √(1 + w |y|²). Its inverse is I − β y yᵀ.

use crate::density::effects::{Entry, OFFSET, Row, predict};
use crate::math::sparse::Pattern;
use crate::math::vector::{add_scaled, dot};

use super::Site;

/// A row, and its weight in the log density or else the index of its site.
pub(super) struct LongRow(pub Row, pub Result<Entry, usize>);

#[derive(Clone, Default)]
pub(super) struct Stretch {
    way: Vec<f64>,
    weight: f64,
    /// |y|², and the factor.
    square: f64,
    pub factor: f64,
}

impl Stretch {
    /// x ← S x, or S⁻¹x. Working by the factor itself keeps the digits of a strong stretch.
    pub fn apply(&self, is_inverse: bool, x: &mut [f64]) {
        let factor = if is_inverse { self.factor.recip() } else { self.factor };
        add_scaled(x, (factor - 1.0) * dot(&self.way, x) / self.square, &self.way);
    }

    /// Takes x = S⁻¹z and a gradient by x back to z, and adds to the gradient by y and by β.
    fn undo(&self, x: &mut [f64], gradient: &mut [f64], by: &mut Self) {
        self.apply(false, x);
        let (along, pull, beta) = (dot(&self.way, x), dot(&self.way, gradient), self.beta());
        add_scaled(&mut by.way, -beta * along, gradient);
        add_scaled(&mut by.way, -beta * pull, x);
        by.factor -= along * pull;
        self.apply(true, gradient);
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
    applied.rev().for_each(|(stretch, by)| stretch.undo(x, gradient, by));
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
        self.0.iter().filter(|entry| entry.column != OFFSET)
    }

    fn offset(&self, factors: &[f64]) -> f64 {
        self.0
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
        *weight =
            self.1.map_or_else(|site| sites[site][0], |x| -2.0 * x.coefficient(factors)).max(0.0);
        way.clear();
        way.resize(right.len(), 0.0);
        self.entries().for_each(|x| way[x.column as usize] += x.coefficient(factors));
        add_scaled(right, -*weight * self.offset(factors), way);
        pattern.solve(lower, way);
        earlier.iter().for_each(|other| other.apply(true, way));
        *square = dot(way, way);
        if !(square.is_normal() && (*weight * *square).is_finite()) {
            way.fill(0.0);
            (*square, *weight) = (1.0, 0.0);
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
        let ([earlier @ .., own], [by_earlier @ .., by]) = (stretches, by) else { return };
        let (factor, product) = (own.factor, own.factor * (1.0 + own.factor));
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
        for entry in &self.0 {
            let column = entry.column as usize;
            let slope = by
                .way
                .get(column)
                .map_or(-own.weight * pull, |x| x - own.weight * offset * by_right[column]);
            by_factors[entry.factor as usize] += entry.value * slope;
        }
        if let (Ok(weight), true) = (self.1, own.weight > 0.0) {
            by_factors[weight.factor as usize] -=
                2.0 * weight.value * (by.factor / product + by_gain * own.square - offset * pull);
        }
    }
}
