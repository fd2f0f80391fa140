//! The product of exp(A t) with a vector, for one matrix A and many times t, and its derivative.
//!
//! A time is a whole number of short steps and a fraction of one. Taylor's series covers the fraction,
//! and repeated squares of one step's matrix cover the bits of the number. No eigenvalue is used, so
//! equal, complex and zero ones are no special case.

use crate::model::arrays::with_width;

/// The greatest product of a step with the norm of A.
const STEP_NORM: f64 = 0.125;
/// The terms of Taylor's series. At that norm, the first that is left out is 3e-18.
const TERMS: usize = 11;
/// The steps of one time are counted in 63 bits.
const MOST_STEPS: f64 = 9e18;

/// Matrices are stored row by row, and lists of them one after another.
#[derive(Default)]
pub(super) struct Exponential {
    size: usize,
    /// The step h is a power of 2, so that round times leave no fraction.
    step: f64,
    /// (A h)ᵏ / k! for each k.
    terms: Vec<f64>,
    /// exp(2ʲ A h) for each j that has been needed.
    squares: Vec<f64>,
    /// The diagonal of the last square, less 1. A slow rate beside a fast one would be lost in the rounding of that 1.
    excess: Vec<f64>,
    /// The steps and the fraction of each advance that has not been pulled back.
    advances: Vec<(u64, f64)>,
    /// The matrix of each fraction, and the vector before each product, and the end of those.
    tape: Vec<f64>,
    taped: usize,
    by_terms: Vec<f64>,
    by_squares: Vec<f64>,
}

/// Σ `term(k)`. An iterator's sum is not always inlined, and its loop is then not unrolled.
#[inline(always)]
fn sum_over(size: usize, term: impl Fn(usize) -> f64) -> f64 {
    let mut sum = term(0);
    for k in 1..size {
        sum += term(k);
    }
    sum
}

/// `out` = `factor` · a · b.
#[inline(always)]
pub(super) fn multiply(size: usize, factor: f64, a: &[f64], b: &[f64], out: &mut [f64]) {
    let (a, b, out) = (&a[..size * size], &b[..size * size], &mut out[..size * size]);
    for i in 0..size {
        for j in 0..size {
            let sum = sum_over(size, |k| a[i * size + k] * b[k * size + j]);
            out[i * size + j] = factor * sum;
        }
    }
}

/// Adds the derivative by a of `factor` · a · b, whose own is `seed`.
#[inline(always)]
fn pull_left(size: usize, factor: f64, seed: &[f64], b: &[f64], by_a: &mut [f64]) {
    let (seed, b, by_a) = (&seed[..size * size], &b[..size * size], &mut by_a[..size * size]);
    for i in 0..size {
        for j in 0..size {
            let sum = sum_over(size, |k| seed[i * size + k] * b[j * size + k]);
            by_a[i * size + j] += factor * sum;
        }
    }
}

/// Adds that by b.
#[inline(always)]
fn pull_right(size: usize, factor: f64, seed: &[f64], a: &[f64], by_b: &mut [f64]) {
    let (seed, a, by_b) = (&seed[..size * size], &a[..size * size], &mut by_b[..size * size]);
    for i in 0..size {
        for j in 0..size {
            let sum = sum_over(size, |k| a[k * size + i] * seed[k * size + j]);
            by_b[i * size + j] += factor * sum;
        }
    }
}

/// `out` = `matrix` · `vector`.
#[inline(always)]
pub(super) fn apply(size: usize, matrix: &[f64], vector: &[f64], out: &mut [f64]) {
    let (matrix, vector, out) = (&matrix[..size * size], &vector[..size], &mut out[..size]);
    for i in 0..size {
        out[i] = sum_over(size, |j| matrix[i * size + j] * vector[j]);
    }
}

/// `out` = `matrix`ᵀ · `vector`.
#[inline(always)]
pub(super) fn apply_transposed(size: usize, matrix: &[f64], vector: &[f64], out: &mut [f64]) {
    let (matrix, vector, out) = (&matrix[..size * size], &vector[..size], &mut out[..size]);
    for j in 0..size {
        out[j] = sum_over(size, |i| matrix[i * size + j] * vector[i]);
    }
}

/// `matrix` += `factor` · `left` · `right`ᵀ.
#[inline(always)]
fn add_outer(size: usize, factor: f64, left: &[f64], right: &[f64], matrix: &mut [f64]) {
    let (left, right, matrix) = (&left[..size], &right[..size], &mut matrix[..size * size]);
    for i in 0..size {
        for j in 0..size {
            matrix[i * size + j] += factor * (left[i] * right[j]);
        }
    }
}

/// Σ xᵏ times each of the terms.
#[inline(always)]
fn sum_series(area: usize, terms: &[f64], x: f64, out: &mut [f64]) {
    let (terms, out) = (&terms[..TERMS * area], &mut out[..area]);
    let powers = powers_of(x);
    for entry in 0..area {
        out[entry] = sum_over(TERMS, |k| powers[k] * terms[k * area + entry]);
    }
}

/// Adds the derivative by the terms of that sum times `vector`, whose own is `seed`.
#[inline(always)]
fn pull_series(size: usize, x: f64, seed: &[f64], vector: &[f64], by_terms: &mut [f64]) {
    let by_terms = &mut by_terms[..TERMS * size * size];
    let powers = powers_of(x);
    for k in 1..TERMS {
        add_outer(size, powers[k], seed, vector, &mut by_terms[k * size * size..]);
    }
}

/// Each is the product of two halves, so that few wait for each other.
#[inline(always)]
fn powers_of(x: f64) -> [f64; TERMS] {
    let mut powers = [x; TERMS];
    powers[0] = 1.0;
    for k in 2..TERMS {
        powers[k] = powers[k / 2] * powers[k - k / 2];
    }
    powers
}

/// Appends so many zeros, and returns the older numbers and the new ones.
#[inline(always)]
pub(super) fn grow(list: &mut Vec<f64>, count: usize) -> (&mut [f64], &mut [f64]) {
    let known = list.len();
    list.resize(known + count, 0.0);
    list.split_at_mut(known)
}

impl Exponential {
    /// Starts on a matrix of this size and norm. `span` is about the longest time to come.
    pub fn start(&mut self, matrix: &[f64], size: usize, norm: f64, span: f64) {
        const EXPONENT: u64 = 0x7ff << 52;
        let longest = (STEP_NORM / norm).min(span).max(f64::MIN_POSITIVE);
        self.step = f64::from_bits(longest.to_bits() & EXPONENT);
        self.size = size;
        self.taped = 0;
        self.advances.clear();
        for list in [&mut self.terms, &mut self.squares, &mut self.excess] {
            list.clear();
        }
        with_width!(size = size => self.expand(size, matrix));
    }

    /// Works out the terms, and their sum for a whole step.
    #[inline(always)]
    fn expand(&mut self, size: usize, matrix: &[f64]) {
        let area = size * size;
        self.terms.resize(TERMS * area, 0.0);
        for i in 0..size {
            self.terms[i * (size + 1)] = 1.0;
        }
        for k in 1..TERMS {
            let (before, term) = self.terms[(k - 1) * area..].split_at_mut(area);
            multiply(size, self.step / k as f64, before, matrix, term);
        }
        sum_series(area, &self.terms, 1.0, grow(&mut self.squares, area).1);
        for i in 0..size {
            self.excess.push(sum_over(TERMS - 1, |k| self.terms[(k + 1) * area + i * (size + 1)]));
        }
    }

    #[inline(always)]
    fn add_square(&mut self, size: usize) {
        let (earlier, square) = grow(&mut self.squares, size * size);
        let last = &earlier[earlier.len() - size * size..];
        multiply(size, 1.0, last, last, square);
        for (i, excess) in self.excess[..size].iter_mut().enumerate() {
            let returning =
                sum_over(
                    size,
                    |k| if k == i { 0.0 } else { last[i * size + k] * last[k * size + i] },
                );
            *excess = *excess * (2.0 + *excess) + returning;
            // Far from 1 the plain square is the more exact.
            if excess.abs() < 0.5 {
                square[i * (size + 1)] = 1.0 + *excess;
            }
        }
    }

    /// Multiplies `state` by exp(A · `time`), for a time of 0 or more. `None` if that is too many steps.
    pub fn advance(&mut self, time: f64, state: &mut [f64]) -> Option<()> {
        let steps = time / self.step;
        if !(0.0..MOST_STEPS).contains(&steps) {
            return None;
        }
        // Signed numbers convert faster.
        let whole = steps as i64;
        let (whole, fraction) = (whole as u64, steps - whole as f64);
        self.advances.push((whole, fraction));
        with_width!(size = self.size => self.advance_by(size, whole, fraction, state));
        Some(())
    }

    #[inline(always)]
    fn advance_by(&mut self, size: usize, mut steps: u64, fraction: f64, state: &mut [f64]) {
        let area = size * size;
        let state = &mut state[..size];
        let room = self.taped + area + size * (1 + u64::BITS as usize);
        if self.tape.len() < room {
            self.tape.resize(room, 0.0);
        }
        if fraction > 0.0 {
            let (matrix, before) = self.tape[self.taped..][..area + size].split_at_mut(area);
            self.taped += area + size;
            sum_series(area, &self.terms, fraction, matrix);
            before.copy_from_slice(state);
            apply(size, matrix, before, state);
        }
        while steps != 0 {
            let bit = steps.trailing_zeros() as usize;
            while self.squares.len() <= bit * area {
                self.add_square(size);
            }
            let before = &mut self.tape[self.taped..][..size];
            self.taped += size;
            before.copy_from_slice(state);
            apply(size, &self.squares[bit * area..], before, state);
            steps &= steps - 1;
        }
    }

    /// Comes between the last advance and the first [`pull_back`](Self::pull_back).
    pub fn turn_back(&mut self) {
        self.by_terms.clear();
        self.by_terms.resize(self.terms.len(), 0.0);
        self.by_squares.clear();
        self.by_squares.resize(self.squares.len(), 0.0);
    }

    /// Takes the adjoint of a state back through the last advance, which is then forgotten.
    pub fn pull_back(&mut self, adjoint: &mut [f64]) {
        let (steps, fraction) = self.advances.pop().unwrap_or_default();
        with_width!(size = self.size => self.pull_back_by(size, steps, fraction, adjoint));
    }

    #[inline(always)]
    fn pull_back_by(&mut self, size: usize, mut steps: u64, fraction: f64, adjoint: &mut [f64]) {
        let area = size * size;
        let adjoint = &mut adjoint[..size];
        let mut end = self.taped;
        while steps != 0 {
            let bit = steps.ilog2() as usize;
            end -= size;
            let before = &mut self.tape[end..][..size];
            add_outer(size, 1.0, adjoint, before, &mut self.by_squares[bit * area..]);
            before.copy_from_slice(adjoint);
            apply_transposed(size, &self.squares[bit * area..], before, adjoint);
            steps ^= 1 << bit;
        }
        if fraction > 0.0 {
            end -= area + size;
            let (matrix, before) = self.tape[end..][..area + size].split_at_mut(area);
            pull_series(size, fraction, adjoint, before, &mut self.by_terms);
            before.copy_from_slice(adjoint);
            apply_transposed(size, matrix, before, adjoint);
        }
        self.taped = end;
    }

    /// Adds the derivative by the matrix, once all advances have been pulled back.
    pub fn finish(&mut self, matrix: &[f64], by_matrix: &mut [f64]) {
        with_width!(size = self.size => self.finish_by(size, matrix, by_matrix));
    }

    #[inline(always)]
    fn finish_by(&mut self, size: usize, matrix: &[f64], by_matrix: &mut [f64]) {
        let area = size * size;
        for j in (0..self.squares.len() / area - 1).rev() {
            let (by_root, seed) = self.by_squares[j * area..].split_at_mut(area);
            pull_left(size, 1.0, seed, &self.squares[j * area..], by_root);
            pull_right(size, 1.0, seed, &self.squares[j * area..], by_root);
        }
        for k in (1..TERMS).rev() {
            let (by_before, seed) = self.by_terms[(k - 1) * area..].split_at_mut(area);
            for (seed, by_sum) in seed.iter_mut().zip(&self.by_squares[..area]) {
                *seed += by_sum;
            }
            let factor = self.step / k as f64;
            pull_left(size, factor, seed, matrix, by_before);
            pull_right(size, factor, seed, &self.terms[(k - 1) * area..], by_matrix);
        }
    }
}
