//! The basis of a thin-plate spline on a few knots (Wood, 2003).
//!
//! A spline is a plane plus a sum of radial functions, one at each knot. The penalty is its bending energy. In the
//! eigenvectors of that, the weights are independent with one standard deviation.

use crate::math::eigen::symmetric_eigen;
use crate::math::matrix::Matrix;
use crate::math::order::sorted_by;
use crate::math::vector::dot;

fn radial(a: &[f64], b: &[f64]) -> f64 {
    let square: f64 = a.iter().zip(b).map(|(a, b)| (a - b).powi(2)).sum();
    if a.len() == 1 {
        square * square.sqrt()
    } else if square > 0.0 {
        0.5 * square * square.ln()
    } else {
        0.0
    }
}

/// Up to so many of the points, each as far as can be from those before it. In one dimension they are at quantiles.
pub(super) fn choose_knots(points: &Matrix, count: usize) -> Matrix {
    let mut distinct = Vec::from_iter(points.rows());
    distinct.sort_unstable_by(|a, b| a.partial_cmp(b).expect("they are finite"));
    distinct.dedup();
    let count = count.min(distinct.len());
    let mut knots = Matrix::zeros(0, points.columns);
    let mut distances = vec![f64::INFINITY; distinct.len()];
    let mut next = 0;
    for k in 0..count {
        if points.columns == 1 {
            next = k * (distinct.len() - 1) / (count - 1);
        }
        let knot = distinct[next];
        knots.entries.extend(knot);
        for (place, point) in distinct.iter().enumerate() {
            let square: f64 = point.iter().zip(knot).map(|(a, b)| (a - b).powi(2)).sum();
            distances[place] = distances[place].min(square);
        }
        // On a grid many are equally far, and rounding must not choose among them.
        let farthest = distances.iter().copied().fold(0.0, f64::max);
        next = distances.iter().position(|&x| x >= farthest * (1.0 - 1e-6)).unwrap_or(0);
    }
    knots
}

/// For each point: 1, its coordinates, and the radial function of each knot.
pub(super) fn features(points: &Matrix, knots: &Matrix) -> Matrix {
    let mut features = Matrix::zeros(0, 1 + points.columns + knots.height());
    for point in points.rows() {
        features.entries.push(1.0);
        features.entries.extend(point);
        features.entries.extend(knots.rows().map(|knot| radial(point, knot)));
    }
    features
}

/// A row for each wiggle: its weights on the radial functions. Each has a penalty of 1, and no part in any plane.
pub(super) fn wiggles(knots: &Matrix) -> Option<Matrix> {
    let (count, flat) = (knots.height(), 1 + knots.columns);
    let all = features(knots, knots);
    let planes = Matrix::from_fn(count, flat, &|i, j| all.row(i)[j]);
    let fitted = planes.gram().solve(planes.clone())?.times(&planes.transpose());
    let projection = Matrix::from_fn(count, count, &|i, j| f64::from(i == j) - fitted.row(i)[j]);
    let energy = Matrix::from_fn(count, count, &|i, j| all.row(i)[flat + j]);
    let (values, vectors) = symmetric_eigen(projection.times(&energy).times(&projection))?;
    let mut wiggles = Matrix::zeros(0, count);
    let order = sorted_by(0..count, |&k| -values[k]);
    for &k in order[..count - flat].iter().filter(|&&k| values[k] > 1e-12 * values[order[0]]) {
        // The sign of an eigenvector is arbitrary, and may differ between processors.
        let ramp: f64 =
            vectors.row(k).iter().zip(1..).map(|(x, place)| x * f64::from(place).sqrt()).sum();
        wiggles.entries.extend(vectors.row(k).iter().map(|x| ramp.signum() * x / values[k].sqrt()));
    }
    Some(wiggles)
}

/// The rows of weights on the features that give a curve's plane and then its wiggles. `moments` are the mean products
/// of the features over its rows. Over those the plane has a mean of 0, and the wiggles are orthogonal to every plane.
pub(super) fn curve(moments: &Matrix, wiggles: &Matrix, has_constant: bool) -> Option<Matrix> {
    let flat = moments.columns - wiggles.columns;
    let mut weights = Matrix::zeros(0, moments.columns);
    for feature in usize::from(!has_constant)..flat {
        let mut row = vec![0.0; moments.columns];
        row[0] = -moments.row(0)[feature];
        row[feature] = 1.0;
        weights.entries.extend(row);
    }
    // A level may have too few points to fix a plane.
    let ridge = |i: usize, j: usize| if i == j && i > 0 { 1e-9 } else { 0.0 };
    let planes = Matrix::from_fn(flat, flat, &|i, j| moments.row(i)[j] + ridge(i, j));
    let products = Matrix::from_fn(wiggles.height(), flat, &|k, j| {
        dot(wiggles.row(k), &moments.row(j)[flat..])
    });
    for (fitted, wiggle) in planes.solve(products)?.rows().zip(wiggles.rows()) {
        weights.entries.extend(fitted.iter().map(|x| -x).chain(wiggle.iter().copied()));
    }
    Some(weights)
}
