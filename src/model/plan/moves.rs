//! Copies of slots to consecutive ones, as gathers, joins and broadcasts need. A pattern in the slots gets a quicker loop.

use crate::math::vector::{LANES, add_scaled, add_scaled_inline, sum};
use crate::model::arrays::with_width;

pub(super) enum Move {
    /// Any slots.
    Slots(Box<[u32]>),
    /// Each slot so many times. Its adjoint is then a sum, and no chain of stores.
    Repeats(Box<[(u32, u32)]>),
    /// Stretches of consecutive slots, each given by its first and its length.
    Stretches(Box<[(u32, u32)]>),
    /// The slots from `first` on, each along a row of a narrow matrix.
    Column { first: usize, rows: usize, width: usize },
    /// The slots from `first` on, as every row of a narrow matrix.
    Row { first: usize, rows: usize, width: usize },
}

impl Move {
    /// Of at least two slots.
    pub fn new(from: Box<[u32]>) -> Self {
        let runs = |stride: u32| from.chunk_by(move |a, b| a + stride == *b);
        let long_runs = |stride: u32| {
            (runs(stride).count() * LANES <= from.len())
                .then(|| runs(stride).map(|run| (run[0], run.len() as u32)).collect())
        };
        if let Some(runs) = long_runs(0) {
            return Self::Repeats(runs);
        } else if let Some(runs) = long_runs(1) {
            return Self::Stretches(runs);
        }
        let first = from[0] as usize;
        let first_run = |stride: u32| runs(stride).next().map_or(1, <[u32]>::len);
        let width = first_run(0).max(first_run(1));
        let rows = from.len() / width;
        let follows = |offset: &dyn Fn(usize) -> usize| {
            rows * width == from.len()
                && (0..from.len()).all(|k| from[k] as usize == first + offset(k))
        };
        if follows(&|k| k / width) {
            Self::Column { first, rows, width }
        } else if follows(&|k| k % width) {
            Self::Row { first, rows, width }
        } else {
            Self::Slots(from)
        }
    }

    pub fn cost(&self) -> usize {
        match self {
            Self::Slots(from) => 3 * from.len(),
            Self::Repeats(runs) | Self::Stretches(runs) => {
                runs.iter().map(|run| 10 + run.1 as usize / 2).sum()
            }
            Self::Column { rows, width, .. } | Self::Row { rows, width, .. } => rows * width,
        }
    }

    #[inline]
    pub fn forward(&self, earlier: &[f64], mut out: &mut [f64]) {
        match *self {
            Self::Slots(ref from) => {
                for (out, &slot) in out.iter_mut().zip(from) {
                    *out = earlier[slot as usize];
                }
            }
            Self::Repeats(ref runs) => {
                for &(slot, len) in runs {
                    out.split_off_mut(..len as usize)
                        .unwrap_or_default()
                        .fill(earlier[slot as usize]);
                }
            }
            Self::Stretches(ref runs) => {
                for &(slot, len) in runs {
                    let from = &earlier[slot as usize..][..len as usize];
                    out.split_off_mut(..from.len()).unwrap_or_default().copy_from_slice(from);
                }
            }
            Self::Column { first, rows, width } => with_width!(width = width => {
                for (out, &value) in out.chunks_exact_mut(width).zip(&earlier[first..][..rows]) {
                    out.fill(value);
                }
            }),
            Self::Row { first, rows, width } => with_width!(width = width => {
                for out in out[..rows * width].chunks_exact_mut(width) {
                    out.copy_from_slice(&earlier[first..][..width]);
                }
            }),
        }
    }

    /// Adds the adjoints of the copies, which are the `seeds`, to those of the `earlier` slots.
    #[inline]
    pub fn backward(&self, earlier: &mut [f64], mut seeds: &[f64]) {
        match *self {
            Self::Slots(ref from) => {
                for (&slot, seed) in from.iter().zip(seeds) {
                    earlier[slot as usize] += seed;
                }
            }
            Self::Repeats(ref runs) => {
                for &(slot, len) in runs {
                    earlier[slot as usize] +=
                        sum(seeds.split_off(..len as usize).unwrap_or_default());
                }
            }
            Self::Stretches(ref runs) => {
                for &(slot, len) in runs {
                    let seeds = seeds.split_off(..len as usize).unwrap_or_default();
                    add_scaled(&mut earlier[slot as usize..], 1.0, seeds);
                }
            }
            Self::Column { first, rows, width } => with_width!(width = width => {
                for (adjoint, seeds) in earlier[first..][..rows].iter_mut().zip(seeds.chunks_exact(width)) {
                    *adjoint += seeds.iter().sum::<f64>();
                }
            }),
            Self::Row { first, rows, width } => with_width!(width = width => {
                let adjoints = &mut earlier[first..][..width];
                for seeds in seeds[..rows * width].chunks_exact(width) {
                    add_scaled_inline(adjoints, 1.0, seeds);
                }
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_pattern_moves_what_a_plain_list_does(width in 1..12_u32, rows in 2..9_u32, extra in 0..2_u32) {
            let patterns: [&dyn Fn(u32) -> u32; 3] = [&|k| k / width, &|k| k % width, &|k| k * k % width];
            for pattern in patterns {
                let from = Box::from_iter((0..rows * width + extra).map(|k| 3 + pattern(k)));
                let numbers = Vec::from_iter((0..120).map(|k| f64::from(k * k)));
                let [quick, plain] = [Move::new(from.clone()), Move::Slots(from)].map(|copy| {
                    let (mut out, mut adjoints) = (vec![0.0; 120], vec![1.0; 120]);
                    copy.forward(&numbers, &mut out);
                    copy.backward(&mut adjoints, &numbers);
                    (out, adjoints)
                });
                prop_assert_eq!(quick, plain);
            }
        }
    }
}
