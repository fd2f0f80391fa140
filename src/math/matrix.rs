//! Dense matrices.

use std::ops::{Deref, DerefMut, Index, IndexMut};
use std::slice::{ChunksExact, ChunksExactMut};

use serde::{Deserialize, Serialize};

use super::cholesky::cholesky;
use super::product::{View, multiply_add};
use super::triangular::{solve_lower, solve_lower_transposed};
use super::vector::{add_scaled, dot};

/// A matrix with at least one column. It dereferences to its entries, row by row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Matrix {
    pub columns: usize,
    pub entries: Vec<f64>,
}

impl Matrix {
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { columns, entries: vec![0.0; rows * columns] }
    }

    pub fn from_fn(rows: usize, columns: usize, entry: &dyn Fn(usize, usize) -> f64) -> Self {
        let mut entries = Vec::with_capacity(rows * columns);
        (0..rows).for_each(|i| entries.extend((0..columns).map(|j| entry(i, j))));
        Self { columns, entries }
    }

    pub fn from_diagonal(diagonal: &[f64]) -> Self {
        Self::from_fn(diagonal.len(), diagonal.len(), &|i, j| {
            if i == j { diagonal[i] } else { 0.0 }
        })
    }

    pub fn identity(size: usize) -> Self {
        Self::from_diagonal(&vec![1.0; size])
    }

    pub fn height(&self) -> usize {
        self.entries.len() / self.columns
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.entries[index * self.columns..][..self.columns]
    }

    pub fn rows(&self) -> ChunksExact<'_, f64> {
        self.entries.chunks_exact(self.columns)
    }

    pub fn rows_mut(&mut self) -> ChunksExactMut<'_, f64> {
        self.entries.chunks_exact_mut(self.columns)
    }

    /// A copy of some rows.
    pub fn part(&self, rows: std::ops::Range<usize>) -> Self {
        let entries = self.entries[rows.start * self.columns..rows.end * self.columns].to_vec();
        Self { columns: self.columns, entries }
    }

    pub fn diagonal(&self) -> Vec<f64> {
        self.entries.iter().step_by(self.columns + 1).copied().collect()
    }

    pub fn transpose(&self) -> Self {
        Self::from_fn(self.columns, self.height(), &|i, j| self[(j, i)])
    }

    pub fn view(&self) -> View<'_> {
        View::new(&self.entries, self.columns)
    }

    /// The transpose, without a copy.
    pub fn t(&self) -> View<'_> {
        self.view().transposed()
    }

    pub fn product(a: View, b: View) -> Self {
        let mut product = Self::zeros(a.shape[0], b.shape[1]);
        multiply_add(1.0, a, b, &mut product, b.shape[1]);
        product
    }

    pub fn times(&self, other: &Self) -> Self {
        Self::product(self.view(), other.view())
    }

    /// AᵀA.
    pub fn gram(&self) -> Self {
        Self::product(self.t(), self.view())
    }

    /// A B Aᵀ.
    pub fn sandwich(&self, inner: &Self) -> Self {
        Self::product(self.times(inner).view(), self.t())
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        self.iter_mut().for_each(|x| *x *= factor);
        self
    }

    /// The roots of a covariance's diagonal, and its correlations.
    pub fn correlations(&self) -> (Vec<f64>, Self) {
        let roots: Vec<f64> = self.diagonal().into_iter().map(f64::sqrt).collect();
        let entry = |i, j| self[(i, j)] / roots[i] / roots[j];
        let correlations = Self::from_fn(self.columns, self.columns, &entry);
        (roots, correlations)
    }

    /// Subtracts the mean row from each, and returns it. A constant column becomes exactly zero.
    pub fn centre(&mut self) -> Vec<f64> {
        let (origin, share) = (self.row(0).to_vec(), 1.0 / self.height() as f64);
        let mut mean = vec![0.0; self.columns];
        for row in self.rows_mut() {
            add_scaled(row, -1.0, &origin);
            add_scaled(&mut mean, share, row);
        }
        self.rows_mut().for_each(|row| add_scaled(row, -1.0, &mean));
        add_scaled(&mut mean, 1.0, &origin);
        mean
    }

    /// For each column, its inner product with the same column of `other`.
    pub fn column_products(&self, other: &Self) -> Vec<f64> {
        let mut sums = vec![0.0; self.columns];
        for (a, b) in self.rows().zip(other.rows()) {
            sums.iter_mut().zip(a.iter().zip(b)).for_each(|(sum, (a, b))| *sum += a * b);
        }
        sums
    }

    pub fn sum_of_squares(&self) -> f64 {
        dot(self, self)
    }

    /// The lower Cholesky factor, if this is positive definite.
    pub fn cholesky(&self) -> Option<Self> {
        let mut factor = Self::zeros(self.columns, self.columns);
        cholesky(self, self.columns, &mut factor);
        factor.iter().all(|x| x.is_finite()).then_some(factor)
    }

    /// The inverse of this positive definite matrix, applied to each of the `rows`.
    pub fn solve(&self, mut rows: Self) -> Option<Self> {
        let factor = self.cholesky()?;
        for row in rows.rows_mut() {
            solve_lower(&factor, row);
            solve_lower_transposed(&factor, row);
        }
        Some(rows)
    }
}

impl Deref for Matrix {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.entries
    }
}

impl DerefMut for Matrix {
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.entries
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = f64;

    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.entries[row * self.columns + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut f64 {
        &mut self.entries[row * self.columns + column]
    }
}
