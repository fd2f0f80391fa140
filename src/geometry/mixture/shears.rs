//! A sparse triangular map that straightens curved ridges (Parno and Marzouk, 2018).
//!
//! Each shear subtracts from one coordinate a few squares, products and cubes of others that are not yet sheared. So the
//! map keeps volumes, and is inverted by going backwards.

use serde::{Deserialize, Serialize};

use super::points::Points;
use super::weights::{ess, resample};
use crate::math::matrix::Matrix;
use crate::math::order::sorted_by;
use crate::math::product::multiply_add_upper;
use crate::math::vector::add_scaled;

/// Beyond so many standard deviations an input stays level, as a polynomial would run away.
const REACH: f64 = 5.0;
const MOST_TERMS: usize = 10;
/// The points that the regressions are fitted to.
const MOST_POINTS: usize = 800;
/// A term must lower the log of the residual variance by this, and by `NOISE` over the effective sample size.
const LEAST_GAIN: f64 = 0.03;
const NOISE: f64 = 20.0;
/// A feature with less of its variance left than this is a combination of those already chosen.
const COLLINEAR: f64 = 1e-10;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Shears {
    /// The mean and the standard deviation of each coordinate.
    standards: Vec<(f64, f64)>,
    shears: Vec<Shear>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Shear {
    coordinate: usize,
    /// The coordinates that each term multiplies, and its coefficient.
    terms: Vec<(Vec<usize>, f64)>,
}

impl Shears {
    pub fn fit(points: &Points, weights: &[f64]) -> Self {
        let size = points.dimension;
        let standards = Vec::from_iter((0..size).map(|k| points.mean_and_sd(k, weights)));
        let mut fitted = Self { standards, shears: Vec::new() };
        if size < 2 || !fitted.standards.iter().all(|(_, sd)| sd.is_normal()) {
            return fitted;
        }
        let features = features(size);
        let products = fitted.products(&features, points, weights);
        let regression =
            Regression { features, products, penalty: LEAST_GAIN + NOISE / ess(weights) };

        // The coordinate that gains most may use all the others, and so on down.
        let mut inputs = Vec::from_iter(0..size);
        let gains = (0..size).map(|k| (k, regression.select(k, &inputs).1));
        for (coordinate, gain) in sorted_by(gains, |&(_, gain)| -gain) {
            if gain <= 0.0 {
                break;
            }
            let (chosen, _) = regression.select(coordinate, &inputs);
            let (_, sd) = fitted.standards[coordinate];
            let terms = regression.nonlinear_terms(coordinate, &chosen, sd);
            if !terms.is_empty() {
                fitted.shears.push(Shear { coordinate, terms });
                inputs.retain(|&input| input != coordinate);
            }
        }
        fitted
    }

    pub fn is_identity(&self) -> bool {
        self.shears.is_empty()
    }

    #[inline]
    fn standardised(&self, coordinate: usize, value: f64) -> f64 {
        let (mean, sd) = self.standards[coordinate];
        (value - mean) / sd
    }

    /// What the terms multiply.
    fn inputs(&self, points: &Points) -> Points {
        let mut inputs = points.clone();
        for coordinate in 0..points.dimension {
            for value in inputs.column_mut(coordinate) {
                *value = self.standardised(coordinate, *value).clamp(-REACH, REACH);
            }
        }
        inputs
    }

    pub fn apply(&self, points: &mut Points) {
        if self.is_identity() {
            return;
        }
        let inputs = self.inputs(points);
        let mut term = vec![0.0; points.count];
        for shear in &self.shears {
            for (factors, coefficient) in &shear.terms {
                multiply(&inputs, factors, &mut term);
                add_scaled(points.column_mut(shear.coordinate), -coefficient, &term);
            }
        }
    }

    pub fn undo(&self, point: &mut [f64]) {
        for shear in self.shears.iter().rev() {
            for (factors, coefficient) in &shear.terms {
                let input = |&k: &usize| self.standardised(k, point[k]).clamp(-REACH, REACH);
                point[shear.coordinate] += coefficient * factors.iter().map(input).product::<f64>();
            }
        }
    }

    /// The weighted mean product of each two features.
    fn products(&self, features: &[Vec<usize>], points: &Points, weights: &[f64]) -> Matrix {
        let drawn = resample(weights, MOST_POINTS);
        let copies = Vec::from_iter(drawn.chunk_by(|a, b| a == b));
        let points = points.select(&Vec::from_iter(copies.iter().map(|same| same[0])));
        let roots =
            Vec::from_iter(copies.iter().map(|x| (x.len() as f64 / drawn.len() as f64).sqrt()));
        let inputs = self.inputs(&points);
        let mut design = Matrix::zeros(features.len(), points.count);
        for (row, factors) in design.rows_mut().zip(features) {
            if let [only] = factors[..] {
                for (entry, &value) in row.iter_mut().zip(points.column(only)) {
                    *entry = self.standardised(only, value);
                }
            } else {
                multiply(&inputs, factors, row);
            }
            for (entry, root) in row.iter_mut().zip(&roots) {
                *entry *= root;
            }
        }
        let count = features.len();
        let mut products = Matrix::zeros(count, count);
        multiply_add_upper(1.0, design.view(), design.t(), &mut products, count);
        for i in 0..count {
            for j in 0..i {
                products[(i, j)] = products[(j, i)];
            }
        }
        products
    }
}

fn multiply(inputs: &Points, factors: &[usize], product: &mut [f64]) {
    product.fill(1.0);
    for &factor in factors {
        for (entry, input) in product.iter_mut().zip(inputs.column(factor)) {
            *entry *= input;
        }
    }
}

/// Each as the coordinates that it multiplies. Coordinate k is feature k, and the constant follows those.
fn features(size: usize) -> Vec<Vec<usize>> {
    let mut features = Vec::from_iter((0..size).map(|k| vec![k]));
    features.push(Vec::new());
    for i in 0..size {
        features.extend((0..=i).map(|j| vec![i, j]));
        features.push(vec![i; 3]);
    }
    features
}

struct Regression {
    features: Vec<Vec<usize>>,
    products: Matrix,
    penalty: f64,
}

impl Regression {
    /// Regresses a coordinate on all linear features of the other `inputs`, and then on the best others one at a time.
    /// Returns the features, and what the nonlinear ones gain beyond their penalties.
    fn select(&self, coordinate: usize, inputs: &[usize]) -> (Vec<usize>, f64) {
        let mut is_input = vec![false; self.features.len()];
        for &input in inputs {
            is_input[input] = input != coordinate;
        }
        let (linear, nonlinear): (Vec<usize>, Vec<usize>) = (0..self.features.len())
            .filter(|&k| self.features[k].iter().all(|&factor| is_input[factor]))
            .partition(|&k| self.features[k].len() < 2);
        let mut left = Residuals::new(&self.products, coordinate);
        for feature in linear {
            if left.is_new(feature) {
                left.take_out(feature);
            }
        }
        let mut total_gain = 0.0;
        for _ in 0..MOST_TERMS {
            let candidates = nonlinear.iter().copied().filter(|&k| left.is_new(k));
            let Some(best) = candidates.max_by(|&a, &b| left.share(a).total_cmp(&left.share(b)))
            else {
                break;
            };
            let gain = -(-left.share(best).min(1.0)).ln_1p() - self.penalty;
            if gain.is_nan() || gain <= 0.0 || !left.is_new(coordinate) {
                break;
            }
            total_gain += gain;
            left.take_out(best);
        }
        (left.chosen, total_gain)
    }

    /// The components absorb whatever is linear. `sd` is the coordinate's unit.
    fn nonlinear_terms(
        &self,
        coordinate: usize,
        chosen: &[usize],
        sd: f64,
    ) -> Vec<(Vec<usize>, f64)> {
        let count = chosen.len();
        let among = Matrix::from_fn(count, count, &|i, j| self.products[(chosen[i], chosen[j])]);
        let with_outcome =
            Matrix::from_fn(1, count, &|_, j| self.products[(coordinate, chosen[j])]);
        let Some(coefficients) = among.solve(with_outcome) else { return Vec::new() };
        let mut terms = Vec::new();
        for (&feature, coefficient) in chosen.iter().zip(coefficients.iter()) {
            if self.features[feature].len() > 1 {
                terms.push((self.features[feature].clone(), sd * coefficient));
            }
        }
        terms
    }
}

/// What is left of all features once some are taken out, by the rows of a Cholesky factor.
struct Residuals<'a> {
    products: &'a Matrix,
    outcome: usize,
    chosen: Vec<usize>,
    rows: Vec<Vec<f64>>,
    variances: Vec<f64>,
    /// With the outcome.
    covariances: Vec<f64>,
}

impl<'a> Residuals<'a> {
    fn new(products: &'a Matrix, outcome: usize) -> Self {
        Self {
            products,
            outcome,
            chosen: Vec::new(),
            rows: Vec::new(),
            variances: products.diagonal(),
            covariances: products.row(outcome).to_vec(),
        }
    }

    fn is_new(&self, feature: usize) -> bool {
        self.variances[feature] > COLLINEAR * self.products[(feature, feature)]
    }

    /// The share of the outcome's variance that a feature would explain.
    fn share(&self, feature: usize) -> f64 {
        self.covariances[feature].powi(2) / (self.variances[feature] * self.variances[self.outcome])
    }

    fn take_out(&mut self, feature: usize) {
        let mut row = self.products.row(feature).to_vec();
        for earlier in &self.rows {
            add_scaled(&mut row, -earlier[feature], earlier);
        }
        let unit = self.variances[feature].sqrt().recip();
        for (entry, variance) in row.iter_mut().zip(&mut self.variances) {
            *entry *= unit;
            *variance -= *entry * *entry;
        }
        add_scaled(&mut self.covariances, -row[self.outcome], &row);
        self.rows.push(row);
        self.chosen.push(feature);
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::math::stream::generator;
    use crate::math::variates::fill_normal;

    const COUNT: usize = 600;

    fn fitted(bend: f64) -> (Points, Shears) {
        let mut rows = Matrix::zeros(COUNT, 4);
        fill_normal(&mut rows, &mut generator(1, 0));
        for row in rows.rows_mut() {
            row[2] = 0.1 * row[2] + bend * row[0] * row[1];
            row[3] = 0.1 * row[3] + bend * row[0].powi(3);
        }
        let points = Points::of_rows(&rows);
        let shears = Shears::fit(&points, &[1.0 / COUNT as f64; COUNT]);
        (points, shears)
    }

    #[test]
    fn a_normal_cloud_is_left_alone() {
        assert!(fitted(0.0).1.is_identity());
    }

    #[test]
    fn curved_ridges_are_straightened_and_restored() {
        let (points, shears) = fitted(1.0);
        let mut straight = points.clone();
        shears.apply(&mut straight);
        for coordinate in [2, 3] {
            // Standardising leaves a little that is linear.
            let (_, sd) = straight.mean_and_sd(coordinate, &[1.0 / COUNT as f64; COUNT]);
            assert!(sd < 0.15, "{sd}");
        }
        for index in 0..COUNT {
            let mut point = straight.point(index);
            shears.undo(&mut point);
            assert_abs_diff_eq!(point[..], points.point(index)[..], epsilon = 1e-10);
        }
    }
}
