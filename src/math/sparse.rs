//! The Cholesky factor of a sparse matrix whose pattern stays while its values change.

use super::cholesky::factor_upper;
use super::vector::{add_scaled_inline, dot_with, with_simd};
use crate::control::must_stop;
use fearless_simd::Simd;
use std::cell::RefCell;
use std::ops::Range;

/// Runs of at least this many consecutive rows are worked as dense ones.
const DENSE_RUN: usize = 8;
/// A pivot that has lost all but this share of its diagonal entry is rounding error.
const LEAST_PIVOT: f64 = 1e-12;
/// So many full columns at the end are factored in blocks.
const DENSE_END: usize = 48;

thread_local!(static SQUARE: RefCell<Vec<f64>> = RefCell::default());

/// The places of the entries of L, column by column, each with its diagonal first.
pub struct Pattern {
    starts: Vec<usize>,
    rows: Vec<u32>,
    /// Where each column's last run of consecutive rows begins, if that is long, or else its end.
    runs: Vec<usize>,
    /// For each row, the earlier columns that have an entry in it, and that entry's place.
    reach_starts: Vec<usize>,
    reach: Vec<(u32, u32)>,
    /// The columns from this one on are full, and enough to be factored as a dense matrix.
    dense_from: usize,
}

/// The place of each row and column that keeps the factor sparse, by approximate minimum degree.
pub fn fill_reducing_order(size: usize, entries: &[(u32, u32)]) -> Option<Vec<usize>> {
    let (mut starts, mut rows) = (vec![0], Vec::new());
    for column in by_column(size, entries) {
        rows.extend(column.into_iter().map(|row| row as usize));
        starts.push(rows.len());
    }
    Some(amd::order(size, &starts, &rows, &amd::Control::default()).ok()?.1)
}

/// The rows of the lower triangle in each column, the diagonal among them, in order.
fn by_column(size: usize, entries: &[(u32, u32)]) -> Vec<Vec<u32>> {
    let mut columns = Vec::from_iter((0..size as u32).map(|k| vec![k]));
    entries.iter().for_each(|&(i, j)| columns[i.min(j) as usize].push(i.max(j)));
    for column in &mut columns {
        column.sort_unstable();
        column.dedup();
    }
    columns
}

/// A pivot to go on with. A column that has none is emptied.
#[cold]
fn repair(pivot: f64, column: &mut [f64], rows: &[u32], work: &mut [f64]) -> f64 {
    let raised = if pivot.is_nan() { pivot } else { pivot.max(LEAST_PIVOT * column[0].abs()) };
    if (1e-280..1e280).contains(&raised) {
        return raised;
    }
    column.fill(0.0);
    rows.iter().for_each(|&row| work[row as usize] = 0.0);
    1.0
}

impl Pattern {
    /// For a symmetric matrix with these entries. `None` if factoring would take more than `most_work`.
    pub fn new(size: usize, entries: &[(u32, u32)], most_work: f64) -> Option<Self> {
        let (mut columns, mut work) = (by_column(size, entries), 0.0);
        let (mut starts, mut rows, mut runs, mut reach) =
            (vec![0], Vec::new(), Vec::new(), vec![Vec::new(); size]);
        for index in 0..size {
            let mut column = std::mem::take(&mut columns[index]);
            column.sort_unstable();
            column.dedup();
            // Eliminating a column joins all its rows, which the first of them inherits.
            if let [_, parent, rest @ ..] = &column[..] {
                columns[*parent as usize].extend(rest);
            }
            work += (column.len() as f64).powi(2) / 40.0;
            (work <= most_work && rows.len() < u32::MAX as usize / 2 && !must_stop())
                .then_some(())?;
            for (place, &row) in column.iter().enumerate().skip(1) {
                reach[row as usize].push((index as u32, (rows.len() + place) as u32));
            }
            let run = column[1..].chunk_by(|a, b| a + 1 == *b).next_back().map_or(0, <[u32]>::len);
            rows.extend(column);
            starts.push(rows.len());
            runs.push(rows.len() - if run >= DENSE_RUN { run } else { 0 });
        }
        let ends = reach.iter().scan(0, |end, row| {
            *end += row.len();
            Some(*end)
        });
        let reach_starts = [0].into_iter().chain(ends).collect();
        let full = (0..size).rev().take_while(|&k| starts[k + 1] - starts[k] == size - k).count();
        let dense_from = size - if full >= DENSE_END { full } else { 0 };
        Some(Self { starts, rows, runs, reach_starts, reach: reach.concat(), dense_from })
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The rough cost of [`factor`](Self::factor), in simple operations.
    pub fn work(&self) -> f64 {
        let each =
            self.starts.windows(2).zip(&self.runs).enumerate().map(|(column, (ends, &run))| {
                let (sparse, dense) = ((run - ends[0]) as f64, (ends[1] - run) as f64);
                match column < self.dense_from {
                    true => {
                        sparse * sparse
                            + 0.2 * dense * (2.0 * sparse + dense)
                            + 12.0 * (sparse + dense)
                    }
                    false => (0.04 * dense + 8.0) * dense,
                }
            });
        each.sum()
    }

    /// The place of an entry of the matrix.
    pub fn place(&self, i: usize, j: usize) -> usize {
        let column = self.starts[i.min(j)]..self.starts[i.min(j) + 1];
        column.start + self.rows[column].partition_point(|&row| (row as usize) < i.max(j))
    }

    /// Turns the lower triangle of a matrix into L, with the reciprocals on its diagonal, and
    /// returns ln det L and the number of pivots that were not positive. `work` holds zeros, and is left so.
    ///
    /// It never fails: where the matrix is not positive definite, L is that of one that is.
    pub fn factor(&self, lower: &mut [f64], work: &mut [f64]) -> (f64, usize) {
        let (sparse, repairs) = self.factor_columns(0..self.dense_from, lower, work);
        let rest = self.factor_densely(lower, work).map(|rest| (rest, 0));
        let rest =
            rest.unwrap_or_else(|| self.factor_columns(self.dense_from..work.len(), lower, work));
        (sparse + rest.0, repairs + rest.1)
    }

    /// The full columns at the end, if they are positive definite.
    fn factor_densely(&self, lower: &mut [f64], work: &mut [f64]) -> Option<f64> {
        let (first, size) =
            (self.dense_from, Some(work.len() - self.dense_from).filter(|&size| size > 0)?);
        SQUARE.with_borrow_mut(|square| {
            square.resize(size * size, 0.0);
            with_simd!(_simd => for (row, index) in square.chunks_mut(size).zip(first..) {
                let earlier = self.reach(index).iter().take_while(|x| (x.0 as usize) < first);
                earlier.for_each(|&(column, place)| self.subtract(lower, column as usize, place as usize, lower[place as usize], work));
                let own = lower[self.starts[index]..].iter().zip(&mut work[index..]);
                row[index - first..].iter_mut().zip(own).for_each(|(x, (entry, work))| *x = entry + std::mem::take(work));
            });
            factor_upper(square, size).then_some(())?;
            let roots = || square.iter().step_by(size + 1);
            roots().zip(&self.starts[first..]).all(|(root, &start)| root * root > LEAST_PIVOT * lower[start] && root.is_finite()).then_some(())?;
            for ((k, row), ends) in square.chunks(size).enumerate().zip(self.starts[first..].windows(2)) {
                lower[ends[0]..ends[1]].copy_from_slice(&row[k..]);
                lower[ends[0]] = row[k].recip();
            }
            Some(roots().map(|root| root.ln()).sum())
        })
    }

    #[inline(always)]
    fn reach(&self, row: usize) -> &[(u32, u32)] {
        &self.reach[self.reach_starts[row]..self.reach_starts[row + 1]]
    }

    fn factor_columns(
        &self,
        columns: Range<usize>,
        lower: &mut [f64],
        work: &mut [f64],
    ) -> (f64, usize) {
        let (mut log_determinant, mut product, mut repairs) = (0.0, 1.0_f64, 0);
        with_simd!(_simd => for (ends, index) in self.starts[columns.start..].windows(2).zip(columns) {
            let (done, rest) = lower.split_at_mut(ends[0]);
            let (own, rows) = (&mut rest[..ends[1] - ends[0]], &self.rows[ends[0]..ends[1]]);
            for &(column, place) in self.reach(index) {
                self.subtract(done, column as usize, place as usize, done[place as usize], work);
            }
            // Branches keep the repairs, which are rare, out of the chain from pivot to pivot.
            let mut pivot = own[0] + std::mem::take(&mut work[index]);
            let is_sound = pivot >= LEAST_PIVOT * own[0].abs() && (1e-280..1e280).contains(&pivot);
            if !is_sound {
                (pivot, repairs) = (repair(pivot, own, rows, work), repairs + 1);
            }
            let root = pivot.sqrt();
            let inverse = root * pivot.recip();
            for (entry, &row) in own[1..].iter_mut().zip(&rows[1..]) {
                *entry = (*entry + std::mem::take(&mut work[row as usize])) * inverse;
            }
            if !own[1..].iter().fold(true, |all, x| all & x.is_finite()) {
                (_, repairs) = (repair(f64::NAN, own, rows, work), repairs + 1);
            }
            (own[0], product) = (inverse, product * root);
            if !(1e-100..1e100).contains(&product) {
                log_determinant += std::mem::replace(&mut product, 1.0).ln();
            }
        });
        (log_determinant + product.ln(), repairs)
    }

    /// Turns a gradient by the entries of L into one by the lower triangle of the matrix, in place.
    /// `work` holds zeros, and is left so.
    pub fn pull_back(&self, lower: &[f64], gradient: &mut [f64], work: &mut [f64]) {
        with_simd!(simd => for (index, ends) in self.starts.windows(2).enumerate().rev() {
            let (earlier, rest) = gradient.split_at_mut(ends[0]);
            let (own, entries) = (&mut rest[..ends[1] - ends[0]], &lower[ends[0]..ends[1]]);
            for k in 1..own.len() {
                own[k] *= entries[0];
                own[0] -= own[k] * entries[k];
            }
            own[0] *= 0.5 * entries[0];
            let rows = &self.rows[ends[0]..ends[1]];
            rows.iter().zip(&*own).for_each(|(&row, &x)| work[row as usize] = x);
            for &(column, place) in self.reach(index) {
                let (column, place) = (column as usize, place as usize);
                let (run, end) = (self.runs[column].max(place), self.starts[column + 1]);
                let (factor, mut sum) = (lower[place], 0.0);
                let sparse = self.rows[place..run].iter().zip(&lower[place..run]);
                for ((&row, entry), by_entry) in sparse.zip(&mut earlier[place..run]) {
                    *by_entry -= factor * work[row as usize];
                    sum += entry * work[row as usize];
                }
                if run < end {
                    let seeds = &work[self.rows[run] as usize..][..end - run];
                    earlier[run..end].iter_mut().zip(seeds).for_each(|(x, seed)| *x -= factor * seed);
                    sum += dot_with(simd, &lower[run..end], seeds);
                }
                earlier[place] -= sum;
            }
            rows.iter().for_each(|&row| work[row as usize] = 0.0);
        });
    }

    /// Writes the gradient of `weight` · ln det L by the entries of L.
    pub fn seed(&self, lower: &[f64], weight: f64, gradient: &mut [f64]) {
        gradient.fill(0.0);
        self.starts[..self.starts.len() - 1]
            .iter()
            .for_each(|&start| gradient[start] = weight * lower[start]);
    }

    /// Takes from such a gradient that of aᵀL b, for each pair [a, b].
    pub fn take_products<const N: usize>(&self, pairs: [[&[f64]; 2]; N], gradient: &mut [f64]) {
        for (column, ends) in self.starts.windows(2).enumerate() {
            let (own, factors) =
                (&mut gradient[ends[0]..ends[1]], pairs.map(|[a, b]| (a, b[column])));
            for (entry, &row) in own.iter_mut().zip(&self.rows[ends[0]..ends[1]]) {
                *entry = factors.iter().fold(*entry, |sum, (a, b)| sum - a[row as usize] * b);
            }
        }
    }

    /// Adds `weight` · x xᵀ to the lower triangle of a matrix, for an x that is 0 but in these `columns`.
    pub fn add_square(&self, columns: &[u32], weight: f64, x: &[f64], lower: &mut [f64]) {
        with_simd!(_simd => for column in columns.iter().map(|&column| column as usize) {
            let (start, run, end) = (self.starts[column], self.runs[column], self.starts[column + 1]);
            let factor = weight * x[column];
            if factor == 0.0 {
                continue;
            }
            for (entry, &row) in lower[start..run].iter_mut().zip(&self.rows[start..run]) {
                *entry += factor * x[row as usize];
            }
            if run < end {
                add_scaled_inline(&mut lower[run..end], factor, &x[self.rows[run] as usize..]);
            }
        });
    }

    /// The inner product of `gradient` with the lower triangle of x xᵀ, for such an x. Its slopes by x
    /// are written in those columns of `slopes`, of which the others are spoilt.
    pub fn square_slopes(
        &self,
        columns: &[u32],
        x: &[f64],
        gradient: &[f64],
        slopes: &mut [f64],
    ) -> f64 {
        columns.iter().for_each(|&column| slopes[column as usize] = 0.0);
        let mut total = 0.0;
        with_simd!(simd => for column in columns.iter().map(|&column| column as usize) {
            let (start, run, end) = (self.starts[column], self.runs[column], self.starts[column + 1]);
            let mut sum = 0.0;
            for (entry, &row) in gradient[start..run].iter().zip(&self.rows[start..run]) {
                sum += entry * x[row as usize];
                slopes[row as usize] += entry * x[column];
            }
            if run < end {
                let first = self.rows[run] as usize;
                sum += dot_with(simd, &gradient[run..end], &x[first..][..end - run]);
                add_scaled_inline(&mut slopes[first..], x[column], &gradient[run..end]);
            }
            slopes[column] += sum;
            total += sum * x[column];
        });
        total
    }

    /// Takes from x a multiple of a column's entries, from this place on.
    #[inline(always)]
    fn subtract(&self, lower: &[f64], column: usize, from: usize, factor: f64, x: &mut [f64]) {
        let (run, end) = (self.runs[column].max(from), self.starts[column + 1]);
        for (&row, entry) in self.rows[from..run].iter().zip(&lower[from..run]) {
            x[row as usize] -= factor * entry;
        }
        if run < end {
            let x = &mut x[self.rows[run] as usize..];
            x.iter_mut().zip(&lower[run..end]).for_each(|(x, entry)| *x -= factor * entry);
        }
    }

    /// `start`, less the inner product of x with a column's entries below the diagonal.
    #[inline(always)]
    fn less_below<S: Simd>(
        &self,
        simd: S,
        mut start: f64,
        lower: &[f64],
        column: usize,
        x: &[f64],
    ) -> f64 {
        let (first, run, end) =
            (self.starts[column] + 1, self.runs[column], self.starts[column + 1]);
        if run < end {
            start -= dot_with(simd, &lower[run..end], &x[self.rows[run] as usize..][..end - run]);
        }
        // The nearest row was solved last, so it comes last.
        let sparse = self.rows[first..run].iter().zip(&lower[first..run]);
        sparse.rfold(start, |rest, (&row, entry)| rest - entry * x[row as usize])
    }

    /// x ← L⁻¹x.
    pub fn solve(&self, lower: &[f64], x: &mut [f64]) {
        with_simd!(_simd => for (column, &start) in self.starts[..x.len()].iter().enumerate() {
            x[column] *= lower[start];
            self.subtract(lower, column, start + 1, x[column], x);
        });
    }

    /// x ← L⁻ᵀx.
    pub fn solve_transposed(&self, lower: &[f64], x: &mut [f64]) {
        with_simd!(simd => for column in (0..x.len()).rev() {
            x[column] = self.less_below(simd, x[column], lower, column, x) * lower[self.starts[column]];
        });
    }

    /// x ← Lᵀx.
    pub fn multiply_transposed(&self, lower: &[f64], x: &mut [f64]) {
        with_simd!(simd => for column in 0..x.len() {
            x[column] = -self.less_below(simd, -x[column] / lower[self.starts[column]], lower, column, x);
        });
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use nalgebra::{DMatrix, DVector};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

        #[test]
        fn it_agrees_with_dense_algebra(size in 1..120_usize, links in prop::collection::vec((0..9999_u32, 0..9999_u32, -1.0..1.0_f64), 0..1500)) {
            let entries = Vec::from_iter(links.iter().map(|x| (x.0 % size as u32, x.1 % size as u32)));
            let order = fill_reducing_order(size, &entries).unwrap();
            let entries = Vec::from_iter(entries.iter().map(|&(i, j)| (order[i as usize] as u32, order[j as usize] as u32)));
            let mut dense = DMatrix::identity(size, size);
            for (&(i, j), link) in entries.iter().zip(&links) {
                let row = DVector::from_fn(size, |k, _| f64::from(k == i as usize) + link.2 * f64::from(k == j as usize));
                dense += &row * row.transpose();
            }
            let pattern = Pattern::new(size, &entries, f64::INFINITY).unwrap();
            let mut lower = vec![0.0; pattern.len()];
            for (i, j) in entries.iter().map(|x| (x.0 as usize, x.1 as usize)).chain((0..size).map(|k| (k, k))) {
                lower[pattern.place(i, j)] = dense[(i, j)];
            }
            let (log_determinant, repairs) = pattern.factor(&mut lower, &mut vec![0.0; size]);
            prop_assert_eq!(repairs, 0);
            assert_abs_diff_eq!(2.0 * log_determinant, dense.determinant().ln(), epsilon = 1e-9);

            // The gradient of ln det is the inverse.
            let (mut gradient, inverse) = (lower.clone(), dense.clone().try_inverse().unwrap());
            pattern.seed(&lower, 1.0, &mut gradient);
            pattern.pull_back(&lower, &mut gradient, &mut vec![0.0; size]);
            for (i, j) in entries.iter().map(|x| (x.0 as usize, x.1 as usize)) {
                assert_abs_diff_eq!(gradient[pattern.place(i, j)], inverse[(i, j)] * if i == j { 0.5 } else { 1.0 }, epsilon = 1e-9);
            }

            let right = DVector::from_fn(size, |k, _| (k as f64).sin());
            let mut x = right.as_slice().to_vec();
            pattern.solve(&lower, &mut x);
            let half = x.clone();
            pattern.solve_transposed(&lower, &mut x);
            assert_abs_diff_eq!((dense * DVector::from_row_slice(&x)).as_slice(), right.as_slice(), epsilon = 1e-9);
            pattern.multiply_transposed(&lower, &mut x);
            assert_abs_diff_eq!(x[..], half[..], epsilon = 1e-9);
        }
    }
}
