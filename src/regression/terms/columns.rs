//! How widely the columns of a design vary, alone and given each other.

use super::design::{Design, Entries, dense};
use crate::Result;
use crate::math::matrix::Matrix;
use crate::regression::learner::{Extent, Learner};

/// A term that is spread over more columns is picked row by row, and never written out.
pub(super) const WIDEST_DENSE: usize = 12;
/// The most columns that are checked for collinearity, which costs their cube.
const MOST_COMPARED: usize = 1000;
/// A column with less than this share of its variance left by the others is collinear with them.
const COLLINEAR: f64 = 1e-11;

pub(super) struct Spreads {
    pub whole: Vec<Extent>,
    /// Those of the bulk of each column that is written out. The others have their whole ones.
    pub bulk: Vec<Extent>,
    /// The share of each column's variance that the others leave, beyond chance. Without an intercept it is that of its
    /// mean square. `None` if there are too many columns to tell.
    pub unexplained: Option<Vec<f64>>,
}

/// The mean and the standard deviation of each column.
fn extents(sets: &[Entries], width: usize, counts: &[f64]) -> Vec<Extent> {
    let total: f64 = counts.iter().sum();
    let mut means = vec![0.0; width];
    let mut zeros = vec![total; width];
    for (row, column, value) in sets.iter().flat_map(Entries::each) {
        means[column] += counts[row] * value / total;
        zeros[column] -= counts[row];
    }
    let mut squares =
        Vec::from_iter(means.iter().zip(zeros).map(|(mean, zeros)| zeros * mean * mean));
    for (row, column, value) in sets.iter().flat_map(Entries::each) {
        squares[column] += counts[row] * (value - means[column]).powi(2);
    }
    let each = means.into_iter().zip(squares);
    let extent = |(centre, squares): (f64, f64)| {
        // Rounding in the mean must not give a constant column a spread.
        let spread = (squares / total).sqrt();
        Extent { centre, spread: if spread > 1e-11 * centre.abs() { spread } else { 0.0 } }
    };
    each.map(extent).collect()
}

/// The ascending columns of the terms that are written out, without the intercept.
pub(super) fn dense_columns(sets: &[Entries], design: &Design) -> Vec<usize> {
    let mut is_dense = vec![false; design.width()];
    for (_, column, _) in
        sets.iter().filter(|set| set.width <= WIDEST_DENSE).flat_map(Entries::each)
    {
        is_dense[column] = true;
    }
    (usize::from(design.has_intercept())..design.width()).filter(|&k| is_dense[k]).collect()
}

impl Spreads {
    pub fn of(design: &Design, learner: &Learner) -> Result<Self> {
        let sets = design.entries(learner.rows)?;
        let whole = extents(&sets, design.width(), &learner.counts);
        let mut bulk = whole.clone();
        let columns = dense_columns(&sets, design);
        let mut matrix = None;
        if !columns.is_empty() {
            let written = matrix.insert(dense(&sets, &columns, learner.rows.len())?);
            for (values, &column) in written.transpose().rows().zip(&columns) {
                if whole[column].spread > 0.0 {
                    bulk[column] = Extent::of_bulk(values, &learner.counts);
                }
            }
        }
        let observations: f64 = learner.counts.iter().sum();
        let mut unexplained = None;
        if design.width() <= MOST_COMPARED && observations > design.width() as f64 {
            let centre = |extent: &Extent| if design.has_intercept() { extent.centre } else { 0.0 };
            let centres = Vec::from_iter(whole.iter().map(centre));
            let size = |extent: &Extent| {
                if design.has_intercept() { extent.spread } else { extent.size() }
            };
            let varying = Vec::from_iter((0..whole.len()).filter(|&k| size(&whole[k]) > 0.0));
            let mut shares = vec![1.0; whole.len()];
            if varying.len() > 1 {
                let products =
                    products(&sets, matrix.map(|x| (x, &columns[..])), &centres, &learner.counts);
                let chance = 1.0 - varying.len() as f64 / (observations + 1.0);
                for (&column, share) in varying.iter().zip(shares_left(&products, &varying)) {
                    shares[column] =
                        if share > COLLINEAR { (share / chance).min(1.0) } else { 0.0 };
                }
            }
            unexplained = Some(shares);
        }
        Ok(Self { whole, bulk, unexplained })
    }
}

/// The sums of the products of all columns about their `centres`. Some are `written` out, as the columns of a matrix.
fn products(
    sets: &[Entries],
    written: Option<(Matrix, &[usize])>,
    centres: &[f64],
    counts: &[f64],
) -> Matrix {
    let width = centres.len();
    let mut products = Matrix::zeros(width, width);
    let wide = Vec::from_iter(sets.iter().filter(|set| set.width > WIDEST_DENSE));
    let mut is_wide = vec![false; width];
    for (row, column, value) in wide.iter().flat_map(|set| set.each()) {
        is_wide[column] = true;
        for other in &wide {
            if let Some(k) = other.columns[row] {
                products.entries[column * width + k] += counts[row] * value * other.values[row];
            }
        }
    }
    let total: f64 = counts.iter().sum();
    for (place, product) in products.entries.iter_mut().enumerate() {
        let (i, j) = (place / width, place % width);
        if is_wide[i] && is_wide[j] {
            *product -= total * centres[i] * centres[j];
        }
    }
    let Some((mut matrix, columns)) = written else { return products };
    for (row, count) in matrix.rows_mut().zip(counts) {
        for (value, &column) in row.iter_mut().zip(columns) {
            *value = count.sqrt() * (*value - centres[column]);
        }
    }
    for (row, column, value) in wide.iter().flat_map(|set| set.each()) {
        for (other, &k) in matrix.row(row).iter().zip(columns) {
            let product = counts[row].sqrt() * value * other;
            products.entries[column * width + k] += product;
            products.entries[k * width + column] += product;
        }
    }
    for (row, &i) in matrix.gram().rows().zip(columns) {
        for (&product, &j) in row.iter().zip(columns) {
            products.entries[i * width + j] = product;
        }
    }
    products
}

/// For each of some columns, the share of its sum of squares that the others among them leave unexplained.
fn shares_left(products: &Matrix, columns: &[usize]) -> Vec<f64> {
    let size = columns.len();
    let (_, correlations) =
        Matrix::from_fn(size, size, &|i, j| products.row(columns[i])[columns[j]]).correlations();
    let ridge = |i: usize, j: usize| if i == j { 0.01 * COLLINEAR } else { 0.0 };
    let invertible = Matrix::from_fn(size, size, &|i, j| correlations.row(i)[j] + ridge(i, j));
    match invertible.solve(Matrix::identity(size)) {
        Some(inverse) => inverse.diagonal().into_iter().map(f64::recip).collect(),
        None => vec![0.0; size],
    }
}
