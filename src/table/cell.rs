//! The Rust values of which a column can be made.

use super::{Column, LARGEST_EXACT_INTEGER};
use sealed::{Kind, Sealed, Value};

/// A value in a column of a [`Table`](super::Table): a float, an integer of up to 64 bits, a
/// `bool`, a `&str` or a `String`, or a reference to or an `Option` of one.
pub trait Cell: Sealed {}

impl<T: Sealed + ?Sized> Cell for T {}

mod sealed {
    pub enum Kind {
        Number,
        Text,
        Truth,
    }

    pub enum Value<'a> {
        Gap,
        Float(f64),
        Integer(i128),
        Text(&'a str),
        Truth(bool),
    }

    pub trait Sealed {
        /// Known from the type, so that a column of nothing but gaps has a kind too.
        const KIND: Kind;

        fn value(&self) -> Value<'_>;
    }
}

macro_rules! cells {
    ($($type:ty),+ => $kind:ident, |$cell:ident| $value:expr) => {$(
        impl Sealed for $type {
            const KIND: Kind = Kind::$kind;

            fn value(&self) -> Value<'_> {
                let $cell = self;
                $value
            }
        }
    )+};
}

cells!(f64 => Number, |x| Value::Float(*x));
cells!(f32 => Number, |x| Value::Float(f64::from(*x)));
cells!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize => Number, |x| Value::Integer(*x as i128));
cells!(str, String => Text, |x| Value::Text(x));
cells!(bool => Truth, |x| Value::Truth(*x));

impl<T: Sealed + ?Sized> Sealed for &T {
    const KIND: Kind = T::KIND;

    fn value(&self) -> Value<'_> {
        T::value(self)
    }
}

impl<T: Sealed> Sealed for Option<T> {
    const KIND: Kind = T::KIND;

    fn value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Gap, T::value)
    }
}

/// The column, and its first integer that is too large to be held exactly.
pub(super) fn collect<T: Cell>(cells: impl IntoIterator<Item = T>) -> (Column, Option<i128>) {
    let mut column = match T::KIND {
        Kind::Number => Column::Numbers(Vec::new()),
        Kind::Text => Column::Text(Vec::new()),
        Kind::Truth => Column::Truths(Vec::new()),
    };
    let mut inexact = None;
    for cell in cells {
        match (&mut column, cell.value()) {
            (Column::Numbers(values), Value::Float(value)) => values.push(value),
            (Column::Numbers(values), Value::Integer(value)) => {
                if value.unsigned_abs() > LARGEST_EXACT_INTEGER {
                    inexact.get_or_insert(value);
                }
                values.push(value as f64);
            }
            (Column::Numbers(values), _) => values.push(f64::NAN),
            (Column::Text(values), Value::Text(text)) => values.push(Some(text.to_owned())),
            (Column::Text(values), _) => values.push(None),
            (Column::Truths(values), Value::Truth(truth)) => values.push(Some(truth)),
            (Column::Truths(values), _) => values.push(None),
        }
    }
    (column, inexact)
}
