//! Operations that mix the elements of arrays, each with its reverse-mode derivative.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use crate::density::Parameters;
use crate::math::special::log_sum_exp;
use crate::math::triangular;
use crate::math::vector::{dot_with, with_simd};

/// The columns of a product worked at a time, so that the result stays in the nearest cache.
const TILE: usize = 1024;

/// Something that is equal only to itself, which lets a node that holds it be compared.
pub(super) struct Unique<T: ?Sized>(pub Arc<T>);

impl<T: ?Sized> Clone for Unique<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T: ?Sized> PartialEq for Unique<T> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl<T: ?Sized> Hash for Unique<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).cast::<()>().hash(state);
    }
}

/// A user's function of one number, giving its value and derivative.
pub(super) type UserMap = dyn Fn(f64) -> (f64, f64) + Send + Sync;
/// A user's function of an array, giving its value and writing its gradient.
pub(super) type UserReduction = dyn Fn(&[f64], &mut [f64]) -> f64 + Send + Sync;

/// An operation on one or two arrays. Those with a width work on each row of that length.
#[derive(Clone, PartialEq, Hash)]
pub(super) enum ArrayOp {
    Sum {
        width: usize,
    },
    CumulativeSum {
        width: usize,
    },
    LogSumExp {
        width: usize,
    },
    LogSoftmax {
        width: usize,
    },
    /// The elements of the first array at the places that the second holds; NaN for a bad place.
    Take,
    /// The product of matrices whose shared extent is `inner`.
    Product {
        inner: usize,
    },
    Cholesky {
        size: usize,
    },
    /// L⁻¹ times each row of the second array.
    SolveLower {
        size: usize,
    },
    /// The values of one parameter at a position, then the log Jacobian.
    Constrain(Unique<Parameters>),
    Map(Unique<UserMap>),
    Reduce(Unique<UserReduction>),
}

fn place(index: f64, len: usize) -> Option<usize> {
    let place = index as usize;
    (place < len && place as f64 == index).then_some(place)
}

fn largest(row: &[f64]) -> f64 {
    row.iter().copied().fold(f64::NEG_INFINITY, f64::max)
}

/// x − top, where equal infinities have no difference.
fn below(x: f64, top: f64) -> f64 {
    if x == top { 0.0 } else { x - top }
}

#[inline(always)]
fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}

impl ArrayOp {
    /// The room needed after the result, given the length of the first argument.
    pub fn scratch(&self, len: usize) -> usize {
        if matches!(self, Self::Constrain(_) | Self::Map(_) | Self::Reduce(_)) { len } else { 0 }
    }

    /// Writes the result to `out`, which ends with the scratch room.
    pub fn forward(&self, a: &[f64], b: &[f64], out: &mut [f64]) {
        match *self {
            Self::Sum { width } => {
                a.chunks(width).zip(out).for_each(|(row, out)| *out = sum(row));
            }
            Self::CumulativeSum { width } => {
                for (row, out) in a.chunks(width).zip(out.chunks_mut(width)) {
                    let mut sum = 0.0;
                    for (x, out) in row.iter().zip(out) {
                        sum += x;
                        *out = sum;
                    }
                }
            }
            Self::LogSumExp { width } => {
                a.chunks(width).zip(out).for_each(|(row, out)| *out = log_sum_exp(row));
            }
            Self::LogSoftmax { width } => {
                for (row, out) in a.chunks(width).zip(out.chunks_mut(width)) {
                    let top = largest(row);
                    out.iter_mut().zip(row).for_each(|(out, x)| *out = x - top);
                    let total = log_sum_exp(out);
                    out.iter_mut().for_each(|out| *out -= total);
                }
            }
            Self::Take => {
                for (out, &index) in out.iter_mut().zip(b) {
                    *out = place(index, a.len()).map_or(f64::NAN, |place| a[place]);
                }
            }
            Self::Product { inner } => product(a, b, inner, out),
            Self::Cholesky { size } => triangular::cholesky(a, size, out),
            Self::SolveLower { size } => {
                out.copy_from_slice(b);
                out.chunks_mut(size).for_each(|row| triangular::solve_lower(a, row));
            }
            Self::Constrain(Unique(ref parameter)) => {
                out[parameter.len()] = parameter.constrain(a, out);
            }
            Self::Map(Unique(ref function)) => {
                let (values, slopes) = out.split_at_mut(a.len());
                for ((&x, value), slope) in a.iter().zip(values).zip(slopes) {
                    (*value, *slope) = function(x);
                }
            }
            Self::Reduce(Unique(ref function)) => {
                out.fill(0.0);
                out[0] = function(a, &mut out[1..]);
            }
        }
    }

    /// Passes on `seed`, the adjoint of `out`, which it may overwrite. The adjoints of the two
    /// arguments start at the places `to` in `adjoints`, where they are wanted.
    pub fn backward(
        &self,
        [a, b, out]: [&[f64]; 3],
        seed: &mut [f64],
        adjoints: &mut [f64],
        to: [Option<usize>; 2],
    ) {
        match (self, to[0]) {
            _ if seed.iter().all(|&seed| seed == 0.0) => {}
            (&Self::Product { inner }, _) => product_pull_back(a, b, inner, seed, adjoints, to),
            (&Self::SolveLower { size }, _) => {
                seed.chunks_mut(size).for_each(|row| triangular::solve_lower_transposed(a, row));
                if let Some(to) = to[1] {
                    add_scaled(&mut adjoints[to..], 1.0, seed);
                }
                let Some(to) = to[0] else { return };
                for (seed, solution) in seed.chunks(size).zip(out.chunks(size)) {
                    for (i, seed) in seed.iter().enumerate() {
                        add_scaled(&mut adjoints[to + i * size..], -seed, &solution[..=i]);
                    }
                }
            }
            (_, Some(to)) => self.pull_back(a, b, out, seed, &mut adjoints[to..to + a.len()]),
            (_, None) => {}
        }
    }

    /// [`backward`](Self::backward) for operations that are smooth in their first argument alone.
    fn pull_back(&self, a: &[f64], b: &[f64], out: &[f64], seed: &mut [f64], by_a: &mut [f64]) {
        match *self {
            Self::Sum { width } => {
                for (row, seed) in by_a.chunks_mut(width).zip(seed) {
                    row.iter_mut().for_each(|adjoint| *adjoint += *seed);
                }
            }
            Self::CumulativeSum { width } => {
                for (row, seed) in by_a.chunks_mut(width).zip(seed.chunks(width)) {
                    let mut later = 0.0;
                    for (adjoint, seed) in row.iter_mut().zip(seed).rev() {
                        later += seed;
                        *adjoint += later;
                    }
                }
            }
            // The shares come from the differences, which a huge result has rounded away.
            Self::LogSumExp { width } => {
                let rows = a.chunks(width).zip(by_a.chunks_mut(width)).zip(seed);
                for ((row, by_row), seed) in rows.filter(|(_, seed)| **seed != 0.0) {
                    let top = largest(row);
                    let scale = *seed / row.iter().map(|&x| below(x, top).exp()).sum::<f64>();
                    for (adjoint, &x) in by_row.iter_mut().zip(row) {
                        *adjoint += scale * below(x, top).exp();
                    }
                }
            }
            Self::LogSoftmax { width } => {
                let rows = by_a.chunks_mut(width).zip(out.chunks(width)).zip(seed.chunks(width));
                for ((by_row, out), seed) in rows {
                    let total = sum(seed);
                    for ((adjoint, out), seed) in by_row.iter_mut().zip(out).zip(seed) {
                        *adjoint += if total == 0.0 { *seed } else { seed - total * out.exp() };
                    }
                }
            }
            Self::Take => {
                for (&index, seed) in b.iter().zip(seed) {
                    if let Some(place) = place(index, a.len()) {
                        by_a[place] += *seed;
                    }
                }
            }
            Self::Cholesky { size } => {
                triangular::cholesky_pull_back(out, size, seed);
                add_scaled(by_a, 1.0, seed);
            }
            Self::Constrain(Unique(ref parameter)) => {
                let (seed, by_position) = seed.split_at_mut(parameter.len() + 1);
                // The log Jacobian is only ever a term, with a weight of 1 or 0.
                parameter.pull_back(a, out, seed, seed[parameter.len()] != 0.0, by_position);
                add_scaled(by_a, 1.0, by_position);
            }
            Self::Map(_) => {
                for ((adjoint, slope), seed) in by_a.iter_mut().zip(&out[a.len()..]).zip(seed) {
                    *adjoint += if *seed == 0.0 { 0.0 } else { *seed * slope };
                }
            }
            Self::Reduce(_) => add_scaled(by_a, seed[0], &out[1..]),
            Self::Product { .. } | Self::SolveLower { .. } => unreachable!("they have two slopes"),
        }
    }
}

/// A sum in four strands, which the compiler can keep in SIMD registers.
fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<4>();
    let strands = chunks.iter().fold([0.0; 4], |sum, x| std::array::from_fn(|k| sum[k] + x[k]));
    strands.iter().chain(rest).sum()
}

fn product(a: &[f64], b: &[f64], inner: usize, out: &mut [f64]) {
    let columns = b.len() / inner;
    with_simd!(simd => for (row, out) in a.chunks(inner).zip(out.chunks_mut(columns)) {
        if columns == 1 {
            out[0] = dot_with(simd, row, b);
            continue;
        }
        for (tile, out) in out.chunks_mut(TILE).enumerate() {
            out.fill(0.0);
            for (k, &factor) in row.iter().enumerate() {
                add_scaled(out, factor, &b[k * columns + tile * TILE..]);
            }
        }
    });
}

fn product_pull_back(
    a: &[f64],
    b: &[f64],
    inner: usize,
    seed: &[f64],
    adjoints: &mut [f64],
    [to_a, to_b]: [Option<usize>; 2],
) {
    let columns = b.len() / inner;
    with_simd!(simd => for (i, (row, seed)) in a.chunks(inner).zip(seed.chunks(columns)).enumerate() {
        match to_a {
            Some(to) if columns == 1 => add_scaled(&mut adjoints[to + i * inner..], seed[0], b),
            Some(to) => for (k, other) in b.chunks(columns).enumerate() {
                adjoints[to + i * inner + k] += dot_with(simd, seed, other);
            },
            None => {}
        }
        match to_b {
            Some(to) if columns == 1 => add_scaled(&mut adjoints[to..], seed[0], row),
            Some(to) => for (k, &factor) in row.iter().enumerate() {
                add_scaled(&mut adjoints[to + k * columns..], factor, seed);
            },
            None => {}
        }
    });
}
