//! Buffers that SIMD kernels can cover with whole, aligned vectors.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

use super::vector::LANES;

/// Numbers that start on a cache line and are padded with zeros to a multiple of [`LANES`].
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<f64>", into = "Vec<f64>")]
pub struct Aligned {
    storage: Vec<f64>,
    start: usize,
}

impl Aligned {
    pub fn zeros(length: usize) -> Self {
        let length = length.next_multiple_of(LANES);
        let mut storage = vec![0.0; length + LANES];
        let start = storage.as_ptr().align_offset(size_of::<[f64; LANES]>()) % LANES;
        storage.truncate(start + length);
        Self { storage, start }
    }

    pub fn new(values: &[f64]) -> Self {
        let mut aligned = Self::zeros(values.len());
        aligned[..values.len()].copy_from_slice(values);
        aligned
    }

    #[inline(always)]
    pub fn lanes(&self) -> &[[f64; LANES]] {
        self.as_chunks().0
    }

    #[inline(always)]
    pub fn lanes_mut(&mut self) -> &mut [[f64; LANES]] {
        self.as_chunks_mut().0
    }
}

impl Deref for Aligned {
    type Target = [f64];

    #[inline(always)]
    fn deref(&self) -> &[f64] {
        &self.storage[self.start..]
    }
}

impl DerefMut for Aligned {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f64] {
        &mut self.storage[self.start..]
    }
}

impl Clone for Aligned {
    fn clone(&self) -> Self {
        Self::new(self)
    }
}

impl From<Vec<f64>> for Aligned {
    fn from(values: Vec<f64>) -> Self {
        Self::new(&values)
    }
}

impl From<Aligned> for Vec<f64> {
    fn from(aligned: Aligned) -> Self {
        aligned.to_vec()
    }
}
