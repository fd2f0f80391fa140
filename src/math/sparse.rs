//! The Cholesky factor of a sparse matrix whose pattern stays while its values change.

use super::vector::with_simd;

/// Runs of at least this many consecutive rows are worked as dense ones.
const DENSE_RUN: usize = 8;
/// A pivot that has lost all but this share of its diagonal entry is rounding error.
const LEAST_PIVOT: f64 = 1e-12;

/// The places of the entries of L, column by column, each with its diagonal first.
pub struct Pattern {
    starts: Vec<usize>,
    rows: Vec<u32>,
    /// Where each column's last run of consecutive rows begins, if that is long, or else its end.
    runs: Vec<usize>,
    /// For each row, the earlier columns that have an entry in it, and that entry's place.
    reach_starts: Vec<usize>,
    reach: Vec<(u32, u32)>,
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
            work += (column.len() as f64).powi(2) / 8.0;
            (work <= most_work && rows.len() < u32::MAX as usize / 2).then_some(())?;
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
        Some(Self { starts, rows, runs, reach_starts, reach: reach.concat() })
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// The rough cost of [`factor`](Self::factor), in simple operations.
    pub fn work(&self) -> f64 {
        let each = self.starts.windows(2).zip(&self.runs).map(|(ends, &run)| {
            let (sparse, dense) = ((run - ends[0]) as f64, (ends[1] - run) as f64);
            sparse * sparse + 0.2 * dense * (2.0 * sparse + dense) + 12.0 * (sparse + dense)
        });
        each.sum()
    }

    /// The place of an entry of the matrix.
    pub fn place(&self, i: usize, j: usize) -> usize {
        let column = self.starts[i.min(j)]..self.starts[i.min(j) + 1];
        column.start + self.rows[column].partition_point(|&row| (row as usize) < i.max(j))
    }

    /// Turns the lower triangle of a matrix into L, with the reciprocals on its diagonal, and
    /// returns ln det L. `work` holds zeros, and is left so.
    ///
    /// It never fails: where the matrix is not positive definite, L is that of one that is.
    pub fn factor(&self, lower: &mut [f64], work: &mut [f64]) -> f64 {
        let (mut log_determinant, mut product) = (0.0, 1.0_f64);
        with_simd!(_simd => for (index, ends) in self.starts.windows(2).enumerate() {
            let (done, rest) = lower.split_at_mut(ends[0]);
            let (own, rows) = (&mut rest[..ends[1] - ends[0]], &self.rows[ends[0]..ends[1]]);
            for &(column, place) in &self.reach[self.reach_starts[index]..self.reach_starts[index + 1]] {
                let (column, place) = (column as usize, place as usize);
                self.subtract(done, column, place, done[place], work);
            }
            let pivot = (own[0] + work[index]).max(LEAST_PIVOT * own[0].abs());
            let is_sound = (1e-280..1e280).contains(&pivot);
            let root = if is_sound { pivot.sqrt() } else { 1.0 };
            let inverse = root.recip();
            for (entry, &row) in own.iter_mut().zip(rows) {
                let value = (*entry + std::mem::take(&mut work[row as usize])) * inverse;
                *entry = if is_sound && value.is_finite() { value } else { 0.0 };
            }
            (own[0], product) = (inverse, product * root);
            if !(1e-100..1e100).contains(&product) {
                log_determinant += std::mem::replace(&mut product, 1.0).ln();
            }
        });
        log_determinant + product.ln()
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

    /// The inner product of x with a column's entries below the diagonal.
    #[inline(always)]
    fn below(&self, lower: &[f64], column: usize, x: &[f64]) -> f64 {
        let places = self.starts[column] + 1..self.starts[column + 1];
        let (rows, entries) =
            (self.rows[places.clone()].as_chunks::<2>(), lower[places].as_chunks::<2>());
        // In two strands, so that each addition need not wait for the last.
        let pairs = rows.0.iter().zip(entries.0);
        let [a, b] = pairs.fold([0.0; 2], |sum, (rows, entries)| {
            [0, 1].map(|k| sum[k] + entries[k] * x[rows[k] as usize])
        });
        rows.1.iter().zip(entries.1).fold(a + b, |sum, (&row, entry)| sum + entry * x[row as usize])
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
        for column in (0..x.len()).rev() {
            x[column] = (x[column] - self.below(lower, column, x)) * lower[self.starts[column]];
        }
    }

    /// x ← Lᵀx.
    pub fn multiply_transposed(&self, lower: &[f64], x: &mut [f64]) {
        for column in 0..x.len() {
            x[column] = x[column] / lower[self.starts[column]] + self.below(lower, column, x);
        }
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
        fn it_agrees_with_dense_algebra(size in 1..40_usize, links in prop::collection::vec((0..40_u32, 0..40_u32, -1.0..1.0_f64), 0..200)) {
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
            let log_determinant = pattern.factor(&mut lower, &mut vec![0.0; size]);
            assert_abs_diff_eq!(2.0 * log_determinant, dense.determinant().ln(), epsilon = 1e-9);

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
