//! The linear maps that give a normal approximation its correlations.

use fearless_simd::{f64x8, prelude::*};
use serde::{Deserialize, Serialize};

use crate::math::aligned::Aligned;
use crate::math::matrix::Matrix;
use crate::math::triangular::{solve_lower, solve_lower_transposed};
use crate::math::vector::{LANES, add_scaled, dot, dot_with, with_simd};

/// An invertible matrix M, or its transpose where that is asked for.
pub(crate) trait Preconditioner {
    /// output = M input. Every step of a trajectory calls this, so it must be fast.
    fn apply(&self, transposed: bool, input: &Aligned, output: &mut Aligned);

    /// x ← M x.
    fn multiply(&self, transposed: bool, x: &mut [f64]);

    /// x ← M⁻¹x.
    fn solve(&self, transposed: bool, x: &mut [f64]);

    fn log_determinant(&self) -> f64;

    /// The diagonal of M Mᵀ at this index.
    fn variance(&self, index: usize) -> f64;

    /// The form, in a word.
    fn form(&self) -> &'static str;
}

/// The symmetric matrix that stretches each of some orthonormal directions by its factor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct LowRank {
    pub directions: Vec<(Aligned, f64)>,
    /// The matrix written out, where that is cheaper to apply.
    dense: Option<Bands>,
}

impl LowRank {
    pub fn new(dimension: usize, directions: Vec<(Aligned, f64)>) -> Self {
        let mut stretch = Self { directions, dense: None };
        if 2 * stretch.directions.len() > dimension {
            let mut matrix = Matrix::identity(dimension);
            for row in matrix.rows_mut() {
                stretch.multiply(false, row);
            }
            stretch.dense = Some(Bands::new(&matrix));
        }
        stretch
    }

    fn stretch(&self, x: &mut [f64], by: fn(f64) -> f64) {
        for (direction, factor) in &self.directions {
            let direction = &direction[..x.len()];
            add_scaled(x, (by(*factor) - 1.0) * dot(direction, x), direction);
        }
    }
}

impl Preconditioner for LowRank {
    fn apply(&self, _transposed: bool, input: &Aligned, output: &mut Aligned) {
        if let Some(dense) = &self.dense {
            return dense.apply(input, output);
        }
        output.copy_from_slice(input);
        with_simd!(simd => for (direction, factor) in &self.directions {
            let weight = f64x8::splat(simd, (factor - 1.0) * dot_with(simd, direction, input));
            for (output, lane) in output.lanes_mut().iter_mut().zip(direction.lanes()) {
                let sum = f64x8::load_array_ref(simd, output);
                f64x8::load_array_ref(simd, lane).mul_add(weight, sum).store_array(output);
            }
        });
    }

    fn multiply(&self, _transposed: bool, x: &mut [f64]) {
        self.stretch(x, |factor| factor);
    }

    fn solve(&self, _transposed: bool, x: &mut [f64]) {
        self.stretch(x, f64::recip);
    }

    fn log_determinant(&self) -> f64 {
        self.directions.iter().map(|(_, factor)| factor.ln()).sum()
    }

    fn variance(&self, index: usize) -> f64 {
        let extra =
            self.directions.iter().map(|(u, factor)| u[index].powi(2) * (factor * factor - 1.0));
        (1.0 + extra.sum::<f64>()).max(0.0)
    }

    fn form(&self) -> &'static str {
        if self.dense.is_some() { "dense" } else { "low-rank" }
    }
}

/// A lower Cholesky factor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Triangular {
    lower: Matrix,
    bands: Bands,
    transposed_bands: Bands,
}

impl Triangular {
    pub fn new(lower: Matrix) -> Self {
        Self { bands: Bands::new(&lower), transposed_bands: Bands::new(&lower.transpose()), lower }
    }
}

impl Preconditioner for Triangular {
    fn apply(&self, transposed: bool, input: &Aligned, output: &mut Aligned) {
        let bands = if transposed { &self.transposed_bands } else { &self.bands };
        bands.apply(input, output);
    }

    fn multiply(&self, transposed: bool, x: &mut [f64]) {
        let rows = self.lower.rows().enumerate();
        if transposed {
            for (i, row) in rows {
                let own = std::mem::take(&mut x[i]);
                add_scaled(&mut x[..=i], own, row);
            }
        } else {
            for (i, row) in rows.rev() {
                x[i] = dot(&row[..=i], &x[..=i]);
            }
        }
    }

    fn solve(&self, transposed: bool, x: &mut [f64]) {
        if transposed {
            solve_lower_transposed(&self.lower, x)
        } else {
            solve_lower(&self.lower, x)
        }
    }

    fn log_determinant(&self) -> f64 {
        (0..self.lower.columns).map(|i| self.lower[(i, i)].ln()).sum()
    }

    fn variance(&self, index: usize) -> f64 {
        dot(self.lower.row(index), self.lower.row(index))
    }

    fn form(&self) -> &'static str {
        "dense"
    }
}

/// A square matrix in bands of `LANES` rows, each stored column by column.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Bands {
    entries: Aligned,
    size: usize,
}

impl Bands {
    fn new(matrix: &Matrix) -> Self {
        let size = matrix.columns;
        let mut entries = Aligned::zeros(size.next_multiple_of(LANES) * size);
        for (i, row) in matrix.rows().enumerate() {
            let band = &mut entries.lanes_mut()[i / LANES * size..];
            for (lane, entry) in band.iter_mut().zip(row) {
                lane[i % LANES] = *entry;
            }
        }
        Self { entries, size }
    }

    fn apply(&self, input: &Aligned, output: &mut Aligned) {
        let (inputs, last_inputs) = input[..self.size].as_chunks::<4>();
        let bands = self.entries.lanes().chunks_exact(self.size);
        with_simd!(simd => for (output, band) in output.lanes_mut().iter_mut().zip(bands) {
            // Four running sums hide the latency of the multiply-add.
            let mut sums = [f64x8::splat(simd, 0.0); 4];
            let (columns, last_columns) = band.as_chunks::<4>();
            for (columns, inputs) in columns.iter().zip(inputs) {
                for k in 0..4 {
                    sums[k] = f64x8::load_array_ref(simd, &columns[k]).mul_add(inputs[k], sums[k]);
                }
            }
            for (column, &input) in last_columns.iter().zip(last_inputs) {
                sums[0] = f64x8::load_array_ref(simd, column).mul_add(input, sums[0]);
            }
            ((sums[0] + sums[1]) + (sums[2] + sums[3])).store_array(output);
        });
    }
}
