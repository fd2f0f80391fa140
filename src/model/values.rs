//! Where the numbers of an array are kept.

use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use crate::math::vector::LANES;

/// The numbers of a constant, shared by all that use it, and followed by slack for SIMD loads.
#[derive(Clone)]
pub(super) struct Values(Arc<[f64]>);

impl Values {
    const SLACK: usize = LANES - 1;

    #[inline(always)]
    pub fn padded(&self) -> &[f64] {
        &self.0
    }
}

impl FromIterator<f64> for Values {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        Self(values.into_iter().chain([1.0; Self::SLACK]).collect())
    }
}

impl Deref for Values {
    type Target = [f64];

    fn deref(&self) -> &[f64] {
        &self.0[..self.0.len() - Self::SLACK]
    }
}

impl PartialEq for Values {
    fn eq(&self, other: &Self) -> bool {
        self.iter().map(|x| x.to_bits()).eq(other.iter().map(|x| x.to_bits()))
    }
}

impl Hash for Values {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.iter().for_each(|x| state.write_u64(x.to_bits()));
    }
}

/// Where an array is: in shared data, or else in the workspace.
#[derive(Clone, Default)]
pub(super) struct Place {
    pub data: Option<Values>,
    /// Where it begins, in either.
    pub slot: usize,
    pub len: usize,
    /// Whether the gradient flows through it.
    pub active: bool,
}

impl Place {
    /// The elements and whatever follows them.
    #[inline(always)]
    pub fn padded<'a>(&'a self, values: &'a [f64]) -> &'a [f64] {
        match &self.data {
            Some(data) => &data.padded()[self.slot..],
            None => &values[self.slot..],
        }
    }

    #[inline]
    pub fn read<'a>(&'a self, values: &'a [f64]) -> &'a [f64] {
        &self.padded(values)[..self.len]
    }
}

/// The rows of a long term that are worked at a time, so that all its steps stay in cache.
pub(super) const TILE: usize = 1024;
