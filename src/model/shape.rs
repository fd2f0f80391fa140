//! The shapes of arrays, which are stored row by row.

use std::fmt;

/// The shape of an expression. A number converts to that of a vector, and `(rows, columns)` to
/// that of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// One number.
    Scalar,
    /// A vector of this length.
    Vector(usize),
    /// A matrix with this many rows and columns.
    Matrix(usize, usize),
}

/// No axes, for one draw.
impl From<()> for Shape {
    fn from((): ()) -> Self {
        Self::Scalar
    }
}

impl From<usize> for Shape {
    fn from(len: usize) -> Self {
        Self::Vector(len)
    }
}

impl From<(usize, usize)> for Shape {
    fn from((rows, columns): (usize, usize)) -> Self {
        Self::Matrix(rows, columns)
    }
}

impl Shape {
    pub(crate) fn len(self) -> usize {
        self.rows().saturating_mul(self.width())
    }

    pub(crate) fn rank(self) -> usize {
        match self {
            Self::Scalar => 0,
            Self::Vector(_) => 1,
            Self::Matrix(..) => 2,
        }
    }

    /// The number of rows, of which a vector has one.
    pub(crate) fn rows(self) -> usize {
        if let Self::Matrix(rows, _) = self { rows } else { 1 }
    }

    /// The length of a row.
    pub(crate) fn width(self) -> usize {
        match self {
            Self::Scalar => 1,
            Self::Vector(width) | Self::Matrix(_, width) => width,
        }
    }

    pub(crate) fn extents(self) -> Vec<usize> {
        [self.rows(), self.width()][2 - self.rank()..].to_vec()
    }

    pub(crate) fn from_extents(extents: &[usize]) -> Option<Self> {
        match *extents {
            [] => Some(Self::Scalar),
            [len] => Some(Self::Vector(len)),
            [rows, columns] => Some(Self::Matrix(rows, columns)),
            _ => None,
        }
    }

    /// The shape of an array of this shape whose elements have the shape `inner`.
    pub(crate) fn of(self, inner: Self) -> Option<Self> {
        Self::from_extents(&[self.extents(), inner.extents()].concat())
    }

    /// What is left without the last `rank` axes, if there are that many.
    pub(crate) fn outer(self, rank: usize) -> Option<Self> {
        Self::from_extents(&self.extents()[..self.rank().checked_sub(rank)?])
    }

    /// The shape of an elementwise result. A scalar stretches to anything, a vector to each row
    /// of a matrix, and a one-column matrix to each column. A vector of one element does not
    /// stretch, since that is more often a mistake.
    pub(crate) fn broadcast(self, other: Self) -> Option<Self> {
        use Shape::{Matrix, Scalar, Vector};
        match (self, other) {
            _ if self == other => Some(self),
            (Scalar, shape) | (shape, Scalar) => Some(shape),
            (Vector(len), Matrix(rows, columns)) | (Matrix(rows, columns), Vector(len)) => {
                (columns == len || columns == 1).then_some(Matrix(rows, len))
            }
            (Matrix(column, 1), Matrix(rows, width)) | (Matrix(rows, width), Matrix(column, 1)) => {
                (column == rows).then_some(Matrix(rows, width))
            }
            _ => None,
        }
    }

    /// `name`, `name[2]` or `name[1,0]`.
    pub(crate) fn element_name(self, name: &str, index: usize) -> String {
        match self {
            Self::Scalar => name.to_owned(),
            Self::Vector(_) => format!("{name}[{index}]"),
            Self::Matrix(_, width) => format!("{name}[{},{}]", index / width, index % width),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar => write!(formatter, "a scalar"),
            Self::Vector(len) => write!(formatter, "a vector of length {len}"),
            Self::Matrix(rows, columns) => write!(formatter, "a {rows} × {columns} matrix"),
        }
    }
}
