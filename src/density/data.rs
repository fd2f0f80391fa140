//! Plain numbers and nested lists of them, as arguments.

use num_traits::AsPrimitive;

/// A number, a vector of numbers, or a matrix as a list of rows.
///
/// It is implemented for every primitive number and `bool`, for an `Option` of one, where `None` is a
/// missing value, and for slices, arrays and `Vec`s of
/// data, by value or by reference.
pub trait Data {
    /// Appends the numbers to `values` and returns the extents, or `None` if rows differ in length.
    #[doc(hidden)]
    fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>>;
}

/// A NaN that no arithmetic yields.
pub(crate) const MISSING: f64 = f64::from_bits(0x7ff8_0000_4e6f_6e65);

macro_rules! numbers {
    ($($number:ty)*) => {$(
        impl Data for $number {
            fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>> {
                values.push(self.as_());
                Some(Vec::new())
            }
        }

        impl Data for Option<$number> {
            fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>> {
                self.map_or(MISSING, |x| x.as_()).flatten(values)
            }
        }
    )*};
}
numbers!(f64 f32 i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

impl Data for bool {
    fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>> {
        u8::from(*self).flatten(values)
    }
}

impl Data for Option<bool> {
    fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>> {
        self.map(u8::from).flatten(values)
    }
}

impl<T: Data> Data for [T] {
    fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>> {
        let mut items = self.iter().map(|item| item.flatten(values));
        let inner = items.next().unwrap_or(Some(Vec::new()))?;
        let even = items.all(|extents| extents.as_ref() == Some(&inner));
        even.then(|| [self.len()].into_iter().chain(inner).collect())
    }
}

impl<T: Data, const N: usize> Data for [T; N] {
    fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>> {
        self[..].flatten(values)
    }
}

impl<T: Data> Data for Vec<T> {
    fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>> {
        self[..].flatten(values)
    }
}

impl<T: Data + ?Sized> Data for &T {
    fn flatten(&self, values: &mut Vec<f64>) -> Option<Vec<usize>> {
        (**self).flatten(values)
    }
}
