//! The columns of an array that is one vector for all draws, or a matrix with a row for each.

use crate::model::{Expr, Shape};

fn with_width(shape: Shape, width: usize) -> Shape {
    match shape {
        Shape::Matrix(rows, _) => Shape::Matrix(rows, width),
        _ => Shape::Vector(width),
    }
}

/// These columns, which may repeat.
pub(in crate::model::distribution) fn columns<'m>(x: Expr<'m>, indices: &[usize]) -> Expr<'m> {
    let (width, count) = (x.shape().width(), indices.len());
    x.pick(with_width(x.shape(), count), |k| k / count * width + indices[k % count])
}

/// The columns of all parts. A scalar is one column.
pub(in crate::model::distribution) fn side_by_side<'m>(parts: &[Expr<'m>]) -> Expr<'m> {
    // For each column, its first element among those of all parts, and the step to its next.
    let mut sources = Vec::new();
    let mut outer = Shape::Scalar;
    let mut start = 0;
    for part in parts {
        let shape = part.shape();
        let mut stride = 0;
        if shape.rank() == 2 {
            (outer, stride) = (shape, shape.width());
        }
        sources.extend((0..shape.width()).map(|column| (start + column, stride)));
        start += shape.len();
    }
    let count = sources.len();
    parts[0].tracer.join(parts, start.into()).pick(with_width(outer, count), |k| {
        let (first, stride) = sources[k % count];
        first + k / count * stride
    })
}

/// The sum of the columns in each of `count` groups, given the group of each.
pub(super) fn column_sums<'m>(x: Expr<'m>, groups: &[usize], count: usize) -> Expr<'m> {
    let (shape, width) = (with_width(x.shape(), count), groups.len());
    let places = Vec::from_iter((0..x.len()).map(|k| k / width * count + groups[k % width]));
    x.reshape(x.len()).sum_into(places, shape.len()).reshape(shape)
}
