//! A bounded, evenly spaced sample of the points seen in warm-up.

use serde::{Deserialize, Serialize};

use crate::math::matrix::Matrix;

/// Rows of equal width, oldest first. When full, it drops every other row and takes half as many from then on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Window {
    width: usize,
    capacity: usize,
    rows: Vec<f64>,
    stride: usize,
    offered: usize,
}

impl Window {
    pub fn new(width: usize, capacity: usize) -> Self {
        Self { width, capacity, rows: Vec::new(), stride: 1, offered: 0 }
    }

    pub fn len(&self) -> usize {
        self.rows.len() / self.width
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Offers a row, given in parts.
    pub fn offer(&mut self, parts: &[&[f64]]) {
        self.offered += 1;
        if self.offered < self.stride {
            return;
        }
        self.offered = 0;
        for part in parts {
            self.rows.extend_from_slice(part);
        }
        if self.rows.len() >= self.capacity * self.width {
            let kept = self.len() / 2;
            for row in 0..kept {
                let start = (2 * row + 1) * self.width;
                self.rows.copy_within(start..start + self.width, row * self.width);
            }
            self.rows.truncate(kept * self.width);
            self.stride *= 2;
        }
    }

    /// Drops this share of the rows, from the oldest on.
    pub fn drop_oldest(&mut self, share: f64) {
        self.rows.drain(..(share * self.len() as f64) as usize * self.width);
        if self.rows.is_empty() {
            self.stride = 1;
        }
    }

    /// Gives the memory back once warm-up is over.
    pub fn release(&mut self) {
        *self = Self::new(self.width, self.capacity);
    }

    pub fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f64]> {
        self.rows.chunks_exact_mut(self.width)
    }

    /// The `count` entries from `start` on of each row.
    pub fn columns(&self, start: usize, count: usize) -> Matrix {
        let rows = self.rows.chunks_exact(self.width).map(|row| &row[start..start + count]);
        Matrix { columns: count, entries: rows.collect::<Vec<_>>().concat() }
    }
}
