//! Reverse differentiation: numbers that note on their thread's tape how they were made.

use std::cell::RefCell;

use super::scalar::{Scalar, arithmetic};

/// A multiple of the number at a place on the tape. Sums and products with data then need no entry.
#[derive(Clone, Copy, Debug)]
pub struct Taped {
    value: f64,
    slope: f64,
    /// 0 for a constant.
    place: usize,
}

/// The two places that an entry was made from, each with the slope by it.
type Entry = [(usize, f64); 2];

thread_local! {
    static TAPE: RefCell<Vec<Entry>> = const { RefCell::new(Vec::new()) };
}

impl From<f64> for Taped {
    #[inline(always)]
    fn from(value: f64) -> Self {
        Self { value, slope: 0.0, place: 0 }
    }
}

impl Taped {
    #[inline(always)]
    fn unary(self, value: f64, slope: f64) -> Self {
        Self { value, slope: self.slope * slope, ..self }
    }

    #[inline(always)]
    fn binary(self, other: Self, value: f64, slope: f64, by_other: f64) -> Self {
        let entry = [(self.place, self.slope * slope), (other.place, other.slope * by_other)];
        let place = TAPE.with_borrow_mut(|tape| {
            tape.push(entry);
            tape.len() - 1
        });
        Self { value, slope: 1.0, place }
    }

    /// The value of a function, with its gradient.
    pub fn differentiate(
        function: impl FnOnce(&[Self]) -> Self,
        x: &[f64],
        gradient: &mut [f64],
    ) -> f64 {
        TAPE.with_borrow_mut(|tape| {
            tape.clear();
            tape.resize(x.len() + 1, Entry::default());
        });
        let result = function(&Vec::from_iter(x.iter().zip(1..).map(|(&value, place)| Self {
            value,
            slope: 1.0,
            place,
        })));
        TAPE.with_borrow(|tape| {
            let mut adjoints = vec![0.0; tape.len()];
            adjoints[result.place] = result.slope;
            for (place, entry) in tape.iter().enumerate().skip(x.len() + 1).rev() {
                let seed = adjoints[place];
                if seed != 0.0 {
                    entry.iter().for_each(|&(from, slope)| adjoints[from] += seed * slope);
                }
            }
            gradient.copy_from_slice(&adjoints[1..=x.len()]);
        });
        result.value
    }
}

impl Scalar for Taped {
    #[inline(always)]
    fn value(self) -> f64 {
        self.value
    }

    #[inline(always)]
    fn chain(self, value: f64, slope: f64) -> Self {
        if slope == 0.0 { value.into() } else { self.unary(value, slope) }
    }
}

arithmetic!([] Taped);
