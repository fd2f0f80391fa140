//! Many points, stored so that one SIMD vector holds a coordinate of eight.

use crate::math::matrix::Matrix;
use crate::math::vector::LANES;

/// Each coordinate is a column, padded with zeros to whole vectors.
#[derive(Clone)]
pub(super) struct Points {
    pub count: usize,
    pub dimension: usize,
    entries: Vec<f64>,
}

impl Points {
    fn zeros(count: usize, dimension: usize) -> Self {
        Self { count, dimension, entries: vec![0.0; dimension * count.next_multiple_of(LANES)] }
    }

    pub fn of_rows(rows: &Matrix) -> Self {
        let mut points = Self::zeros(rows.height(), rows.columns);
        for coordinate in 0..rows.columns {
            for (entry, row) in points.column_mut(coordinate).iter_mut().zip(rows.rows()) {
                *entry = row[coordinate];
            }
        }
        points
    }

    /// The length of a column with its padding.
    pub fn padded(&self) -> usize {
        self.count.next_multiple_of(LANES)
    }

    pub fn column(&self, coordinate: usize) -> &[f64] {
        &self.entries[coordinate * self.padded()..][..self.count]
    }

    pub fn column_mut(&mut self, coordinate: usize) -> &mut [f64] {
        let start = coordinate * self.padded();
        &mut self.entries[start..][..self.count]
    }

    /// One coordinate of the eight points of a block.
    #[inline(always)]
    pub fn lanes(&self, coordinate: usize, block: usize) -> &[f64; LANES] {
        &self.entries.as_chunks().0[coordinate * self.count.div_ceil(LANES) + block]
    }

    pub fn point(&self, index: usize) -> Vec<f64> {
        (0..self.dimension).map(|coordinate| self.column(coordinate)[index]).collect()
    }

    pub fn select(&self, indices: &[usize]) -> Self {
        let mut chosen = Self::zeros(indices.len(), self.dimension);
        for coordinate in 0..self.dimension {
            let column = self.column(coordinate);
            for (entry, &index) in chosen.column_mut(coordinate).iter_mut().zip(indices) {
                *entry = column[index];
            }
        }
        chosen
    }

    /// The weighted mean and standard deviation of a coordinate. The weights sum to 1.
    pub fn mean_and_sd(&self, coordinate: usize, weights: &[f64]) -> (f64, f64) {
        let weighted = || self.column(coordinate).iter().zip(weights).filter(|&(_, &w)| w > 0.0);
        let mean: f64 = weighted().map(|(x, weight)| weight * x).sum();
        let variance: f64 = weighted().map(|(x, weight)| weight * (x - mean).powi(2)).sum();
        (mean, variance.sqrt())
    }
}

pub(super) fn select(values: &[f64], indices: &[usize]) -> Vec<f64> {
    indices.iter().map(|&index| values[index]).collect()
}
