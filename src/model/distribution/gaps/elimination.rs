//! Gaps under a sparse precision, at a cost that follows its entries.
//!
//! Given the known elements, the gaps are normal with the block of the precision that is theirs. The
//! density of the known elements is the joint density over that conditional one, at any value of
//! the gaps. At their mean, an error in that mean matters least.

use std::collections::HashMap;
use std::sync::Arc;

use super::super::family::*;
use super::super::sparse_normal::{SparseNormal, TOO_DENSE};
use super::Split;
use super::columns::{column_sums, columns};
use crate::math::precision::Precision;
use crate::math::special::LN_SQRT_TAU;
use crate::math::vector::add_scaled;
use crate::model::expr::Fault;
use crate::model::{Adjoints, Inputs, Operation, Shape};

/// A density that is the product of normal ones, each of a linear combination of a few elements.
pub struct Contrasts<'m> {
    /// The contrast and the element of each term, in the order of the contrasts.
    pub terms: Vec<(usize, usize)>,
    /// One for each term.
    pub coefficients: Expr<'m>,
    /// One for each contrast.
    pub means: Expr<'m>,
    pub spreads: Expr<'m>,
    /// A factor of all spreads: one number, or a column. With data for the rest, nothing is factored again.
    pub scale: Expr<'m>,
}

impl<'m> Contrasts<'m> {
    /// With means of 0, and a `scale` that is one number or one for each draw.
    pub fn about_zero(
        terms: Vec<(usize, usize)>,
        coefficients: Vec<f64>,
        spreads: Vec<f64>,
        scale: Expr<'m>,
    ) -> Self {
        Self {
            terms,
            coefficients: scale.lift(coefficients),
            means: scale.lift(vec![0.0; spreads.len()]),
            spreads: scale.lift(spreads),
            scale: along_rows(scale),
        }
    }
}

/// The log density as a function of a shift d of the gaps: (`pulls`·d − dᵀQ d / 2) / `scale`², but for a constant.
pub(super) struct Quadratic<'m> {
    /// The entries of Q, in both triangles.
    places: Vec<(usize, usize)>,
    values: Expr<'m>,
    /// With a row for each draw.
    pulls: Expr<'m>,
    scale: Expr<'m>,
}

impl<'m> Quadratic<'m> {
    /// About a point with these `offsets` from the mean.
    pub fn of_precision(
        offsets: Expr<'m>,
        entries: &[(usize, usize)],
        values: Expr<'m>,
        gaps: &[usize],
    ) -> Self {
        let (mut inner, mut places) = (Vec::new(), Vec::new());
        let (mut touching, mut owners, mut others) = (Vec::new(), Vec::new(), Vec::new());
        for (entry, (row, column)) in entries.iter().enumerate() {
            let Ok(gap) = gaps.binary_search(row) else { continue };
            touching.push(entry);
            owners.push(gap);
            others.push(*column);
            if let Ok(other) = gaps.binary_search(column) {
                inner.push(entry);
                places.push((gap, other));
            }
        }
        let products = columns(values, &touching) * columns(offsets, &others);
        let pulls = -column_sums(products, &owners, gaps.len());
        Self { places, values: columns(values, &inner), pulls, scale: offsets.lift(1.0) }
    }

    /// About the point `x`.
    pub fn of_contrasts(x: Expr<'m>, contrasts: &Contrasts<'m>, gaps: &[usize]) -> Self {
        let &Contrasts { ref terms, coefficients, means, spreads, scale } = contrasts;
        let (owners, elements): (Vec<usize>, Vec<usize>) = terms.iter().copied().unzip();
        let sums =
            column_sums(coefficients * columns(x, &elements), &owners, means.shape().width());
        // An array with a column for each contrast, at those of some terms.
        let at = |array: Expr<'m>, terms: &[usize]| {
            columns(array, &Vec::from_iter(terms.iter().map(|&term| owners[term])))
        };
        let weighted = |terms: &[usize]| columns(coefficients, terms) / at(spreads, terms).square();

        let of_gap = |term: usize| Some((term, gaps.binary_search(&elements[term]).ok()?));
        let open = Vec::from_iter((0..terms.len()).filter_map(of_gap));
        let (open_terms, open_gaps): (Vec<usize>, Vec<usize>) = open.iter().copied().unzip();
        let residuals = at(means, &open_terms) - at(sums, &open_terms);
        let pulls = column_sums(weighted(&open_terms) * residuals, &open_gaps, gaps.len());

        let (mut firsts, mut seconds, mut entries) = (Vec::new(), Vec::new(), Vec::new());
        let (mut places, mut known) = (Vec::new(), HashMap::new());
        for together in open.chunk_by(|a, b| owners[a.0] == owners[b.0]) {
            for &(first, row) in together {
                for &(second, column) in together {
                    firsts.push(first);
                    seconds.push(second);
                    entries.push(*known.entry((row, column)).or_insert_with(|| {
                        places.push((row, column));
                        places.len() - 1
                    }));
                }
            }
        }
        let products = weighted(&firsts) * columns(coefficients, &seconds);
        Self { values: column_sums(products, &entries, places.len()), places, pulls, scale }
    }

    pub fn split(self, x: Expr<'m>, gaps: &[usize]) -> Result<Split<'m>, Fault> {
        let Self { places, values, pulls, scale } = self;
        let (size, draws) = (gaps.len(), x.shape().rows());
        let layout = Arc::new(Precision::new(size, &places).ok_or(TOO_DENSE)?);
        let factors = values.shape().rows();
        let elimination = Elimination { layout: Arc::clone(&layout), places: places.clone() };
        let both = Expr::array(elimination, &[values, pulls], Shape::Vector(pulls.len() + factors));
        let peak = columns(x, gaps) + both.part(0, pulls.shape());
        let each = |x: Expr<'m>| x.stretch(draws.into());
        let half = each(both.part(pulls.len(), factors.into())) - size as f64 * each(scale.ln());
        let log_height = half - size as f64 * LN_SQRT_TAU;

        let family = Remainder(SparseNormal::laid_out(size, places, layout));
        let args = [peak, values / scale.square(), log_height].map(Operand::from);
        Ok(Split {
            conditional: Distribution::new(family, args),
            peak: Some(peak),
            log_density: -log_height,
        })
    }
}

/// A sparse normal distribution whose log density at its mean is given, so that it is not factored twice.
struct Remainder(SparseNormal);

impl Family for Remainder {
    fn name(&self) -> String {
        self.0.name()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        [self.0.arguments(), vec![("log density at the mean", Domain::Real)]].concat()
    }

    fn support<'m>(&self, args: &[Expr<'m>]) -> Support<'m> {
        self.0.support(args)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [mean, values, log_height] = named(args);
        log_height - 0.5 * self.0.products(x - mean, values).row_sums()
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        self.0.draw(args, out, rng);
    }
}

/// From the values of Q and the pulls, Q⁻¹ times each row of pulls, and then half the log determinant
/// of each Q. There is one Q for all rows, or one for each.
struct Elimination {
    layout: Arc<Precision>,
    places: Vec<(usize, usize)>,
}

impl Operation for Elimination {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (count, size, room) =
            (inputs.shape(0).rows(), inputs.shape(1).width(), self.layout.room());
        let (shifts, rest) = result.split_at_mut(inputs[1].len());
        let (halves, rest) = rest.split_at_mut(count);
        let (work, factors) = rest.split_at_mut(size);
        for (k, values) in inputs[0].chunks(self.places.len()).enumerate() {
            halves[k] = self.layout.factor(values, &mut factors[k * room..][..room]);
        }
        shifts.copy_from_slice(&inputs[1]);
        for (draw, shift) in shifts.chunks_mut(size).enumerate() {
            self.layout.solve(&factors[draw.min(count - 1) * room..][..room], shift, work);
        }
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (count, size, room) =
            (inputs.shape(0).rows(), inputs.shape(1).width(), self.layout.room());
        let factor = |k: usize| &result[inputs[1].len() + count + size + k * room..][..room];
        let (by_pulls, rest) = seed.split_at_mut(inputs[1].len());
        let (by_halves, rest) = rest.split_at_mut(count);
        let (work, scratch) = rest.split_at_mut(size);
        for (draw, by_pull) in by_pulls.chunks_mut(size).enumerate() {
            self.layout.solve(factor(draw.min(count - 1)), by_pull, work);
        }
        if let Some(adjoints) = to.of(1) {
            add_scaled(adjoints, 1.0, by_pulls);
        }
        let Some(by_values) = to.of(0) else { return };
        for (draw, (by_pull, shift)) in by_pulls.chunks(size).zip(result.chunks(size)).enumerate() {
            let own = &mut by_values[draw.min(count - 1) * self.places.len()..];
            for (by_value, &(i, j)) in own.iter_mut().zip(&self.places) {
                *by_value -= 0.5 * (by_pull[i] * shift[j] + by_pull[j] * shift[i]);
            }
        }
        for (k, own) in by_values.chunks_mut(self.places.len()).enumerate() {
            let slopes = self.layout.slopes(factor(k), &mut scratch[..room]);
            for (by_value, slope) in own.iter_mut().zip(slopes) {
                *by_value += by_halves[k] * slope;
            }
        }
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(1).width() + inputs.shape(0).rows() * self.layout.room()
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        3 * inputs.shape(0).rows() * self.layout.work() as usize
            + 4 * inputs.shape(1).rows() * self.layout.room()
    }

    fn failure(&self) -> Option<String> {
        Some("the precision of the gaps in a draw is not positive definite, or is so only within rounding: for a long run of gaps in a smooth series, use `state_space`".into())
    }
}
