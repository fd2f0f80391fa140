//! Targets with gradients and exact draws.

use std::sync::Arc;

use ergodic::Generator;
use ergodic::density::Evaluation;
use ergodic::prelude::*;
use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};
use rand_distr::{Beta, Gamma, StandardNormal, StudentT};

type Function = dyn Fn(&[f64], &mut [f64]) -> f64 + Send + Sync;
type Draw = dyn Fn(&mut [f64], &mut Generator) + Send + Sync;

/// A target that can be drawn from exactly.
#[derive(Clone)]
pub struct Known {
    parameters: Parameters,
    function: Arc<Function>,
    pub draw: Arc<Draw>,
    unused_gradient: Vec<f64>,
}

impl Known {
    pub fn new(
        parameters: impl Into<Parameters>,
        function: impl Fn(&[f64], &mut [f64]) -> f64 + Send + Sync + 'static,
        draw: impl Fn(&mut [f64], &mut Generator) + Send + Sync + 'static,
    ) -> Self {
        let parameters = parameters.into();
        let unused_gradient = vec![0.0; parameters.len()];
        Self { parameters, function: Arc::new(function), draw: Arc::new(draw), unused_gradient }
    }

    /// An exact start for each of so many chains.
    pub fn starts(&self, chains: usize) -> Vec<Vec<f64>> {
        let mut rng = Generator::seed_from_u64(99);
        let mut starts = vec![vec![0.0; self.parameters.len()]; chains];
        starts.iter_mut().for_each(|start| (self.draw)(start, &mut rng));
        starts
    }
}

impl LogDensity for Known {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok((self.function)(values, &mut self.unused_gradient))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        Ok(Some((self.function)(values, gradient)))
    }
}

pub fn gauss(rng: &mut Generator) -> f64 {
    rng.sample(StandardNormal)
}

/// Independent elements, from the log density and slope of one.
fn independent(
    parameters: impl Into<Parameters>,
    term: impl Fn(usize, f64) -> (f64, f64) + Send + Sync + 'static,
    draw: impl Fn(usize, &mut Generator) -> f64 + Send + Sync + 'static,
) -> Known {
    let function = move |x: &[f64], gradient: &mut [f64]| {
        let mut sum = 0.0;
        for (index, (&x, gradient)) in x.iter().zip(gradient).enumerate() {
            let (value, slope) = term(index, x);
            (sum, *gradient) = (sum + value, slope);
        }
        sum
    };
    Known::new(parameters, function, move |x, rng| {
        x.iter_mut().enumerate().for_each(|(index, x)| *x = draw(index, rng));
    })
}

pub fn normals(scales: &[f64]) -> Known {
    let (scales, precisions): (Vec<f64>, Vec<f64>) = scales.iter().map(|s| (s, s.powi(-2))).unzip();
    let term = move |i: usize, x: f64| (-0.5 * x * x * precisions[i], -x * precisions[i]);
    independent(scales.len(), term, move |i, rng| scales[i] * gauss(rng))
}

pub fn standard_normal(dimension: usize) -> Known {
    normals(&vec![1.0; dimension])
}

/// Independent Gamma(shape, 1).
pub fn gammas(dimension: usize, shape: f64) -> Known {
    let gamma = Gamma::new(shape, 1.0).unwrap();
    let term = move |_, x: f64| ((shape - 1.0) * x.ln() - x, (shape - 1.0) / x - 1.0);
    let parameters = Parameters::new().vector("x", dimension, Constraint::Positive);
    independent(parameters, term, move |_, rng| rng.sample(gamma))
}

/// Independent Student's t.
pub fn students(dimension: usize, freedom: f64) -> Known {
    let student = StudentT::new(freedom).unwrap();
    let term = move |_, x: f64| {
        let size = freedom + x * x;
        (-0.5 * (freedom + 1.0) * size.ln(), -(freedom + 1.0) * x / size)
    };
    independent(dimension, term, move |_, rng| rng.sample(student))
}

/// Independent logistic variates, whose curvature is far from constant.
pub fn logistics(dimension: usize) -> Known {
    let term = |_, x: f64| (-x.abs() - 2.0 * (-x.abs()).exp().ln_1p(), -(0.5 * x).tanh());
    independent(dimension, term, |_, rng| {
        let share: f64 = rng.sample(rand_distr::Open01);
        (share / (1.0 - share)).ln()
    })
}

/// Beta(a, b), stretched over an interval.
pub fn stretched_beta(a: f64, b: f64, lower: f64, upper: f64) -> Known {
    let beta = Beta::new(a, b).unwrap();
    let term = move |_, x: f64| {
        let (left, right) = (x - lower, upper - x);
        ((a - 1.0) * left.ln() + (b - 1.0) * right.ln(), (a - 1.0) / left - (b - 1.0) / right)
    };
    let parameters = Parameters::new().vector("x", 1, Constraint::Interval(lower, upper));
    independent(parameters, term, move |_, rng| lower + (upper - lower) * rng.sample(beta))
}

/// 0.7 N(−1.5, 1) + 0.3 N(2, 0.4).
pub fn two_modes() -> Known {
    let term = |_, x: f64| {
        let (left, right) = (x + 1.5, (x - 2.0) / 0.4);
        let [a, b] = [0.7 * (-0.5 * left * left).exp(), 0.75 * (-0.5 * right * right).exp()];
        ((a + b).ln(), -(a * left + b * right / 0.4) / (a + b))
    };
    independent(1, term, |_, rng| match rng.random_bool(0.7) {
        true => gauss(rng) - 1.5,
        false => 2.0 + 0.4 * gauss(rng),
    })
}

/// Neal's funnel: x[0] ~ N(0, spread), and the rest N(0, exp(x[0] / 2)).
pub fn funnel(dimension: usize, spread: f64) -> Known {
    let function = move |x: &[f64], gradient: &mut [f64]| {
        let (precision, half) = ((-x[0]).exp(), 0.5 * (dimension - 1) as f64);
        let squares = 0.5 * precision * x[1..].iter().map(|x| x * x).sum::<f64>();
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -precision * x);
        gradient[0] = squares - half - x[0] / (spread * spread);
        -squares - half * x[0] - 0.5 * (x[0] / spread).powi(2)
    };
    Known::new(dimension, function, move |x, rng| {
        let top = spread * gauss(rng);
        x.fill_with(|| (0.5 * top).exp() * gauss(rng));
        x[0] = top;
    })
}

/// The distribution of `shift + root · x`, for x from a target without constraints.
pub fn mapped(inner: Known, root: &DMatrix<f64>, shift: f64) -> Known {
    let (root, inverse) = (root.clone(), root.clone().try_inverse().unwrap());
    let function = move |x: &[f64], gradient: &mut [f64]| {
        let inside = &inverse * DVector::from_column_slice(x).add_scalar(-shift);
        let value = (inner.function)(inside.as_slice(), gradient);
        let pulled = inverse.tr_mul(&DVector::from_column_slice(gradient));
        gradient.copy_from_slice(pulled.as_slice());
        value
    };
    Known::new(root.nrows(), function, move |x, rng| {
        (inner.draw)(x, rng);
        x.copy_from_slice((&root * DVector::from_column_slice(x)).add_scalar(shift).as_slice());
    })
}

/// Standard normals in which each has this correlation with the next.
pub fn correlated(dimension: usize, correlation: f64) -> Known {
    let variance = 1.0 - correlation * correlation;
    let function = move |x: &[f64], gradient: &mut [f64]| {
        let mut squares = x[0] * x[0];
        gradient[0] = -x[0];
        for i in 1..x.len() {
            let residual = x[i] - correlation * x[i - 1];
            gradient[i] = -residual / variance;
            squares -= residual * gradient[i];
            gradient[i - 1] -= correlation * gradient[i];
        }
        -0.5 * squares
    };
    Known::new(dimension, function, move |x, rng| {
        x[0] = gauss(rng);
        (1..x.len()).for_each(|i| x[i] = correlation * x[i - 1] + variance.sqrt() * gauss(rng));
    })
}

/// Independent logs of Gamma(shape, 1), which lean to the left.
pub fn log_gammas(dimension: usize, shape: f64) -> Known {
    let gamma = Gamma::new(shape, 1.0).unwrap();
    let term = move |_, x: f64| (shape * x - x.exp(), shape - x.exp());
    independent(dimension, term, move |_, rng| rng.sample::<f64, _>(gamma).ln())
}

/// The Cholesky factor of the covariance of [`correlated`].
pub fn correlating(dimension: usize, correlation: f64) -> DMatrix<f64> {
    let entry = |i: usize, j: usize| correlation.powi(i.abs_diff(j) as i32);
    DMatrix::from_fn(dimension, dimension, entry).cholesky().unwrap().unpack()
}

/// Three skewed elements, with strong correlations.
pub fn skewed_and_correlated() -> Known {
    mapped(log_gammas(3, 2.0), &correlating(3, 0.9), 1.0)
}

/// Dirichlet(2, 3, 5).
pub fn three_shares() -> Known {
    const SHAPES: [f64; 3] = [2.0, 3.0, 5.0];
    let parameters = Parameters::new().vector("x", 3, Constraint::Simplex);
    let term = |i: usize, x: f64| ((SHAPES[i] - 1.0) * x.ln(), (SHAPES[i] - 1.0) / x);
    let draw = Arc::new(|x: &mut [f64], rng: &mut Generator| {
        let parts = SHAPES.map(|shape| rng.sample(Gamma::new(shape, 1.0).unwrap()));
        x.copy_from_slice(&parts.map(|part| part / parts.iter().sum::<f64>()));
    });
    Known { draw, ..independent(parameters, term, |_, _| f64::NAN) }
}

/// The order statistics of three standard normals, or of their sizes.
pub fn ordered(constraint: Constraint) -> Known {
    let Known { function, .. } = standard_normal(3);
    let draw = move |x: &mut [f64], rng: &mut Generator| {
        x.fill_with(
            || if constraint == Constraint::Ordered { gauss(rng) } else { gauss(rng).abs() },
        );
        x.sort_by(f64::total_cmp);
    };
    Known::new(Parameters::new().vector("x", 3, constraint), move |x, g| function(x, g), draw)
}

/// The Cholesky factor of a 3 × 3 correlation matrix from LKJ(2), whose correlations have
/// variance 1/6. Row i is the direction of i normals and a chi variate.
pub fn lkj() -> Known {
    let parameters = Parameters::new().matrix("x", 3, 3, Constraint::CorrelationCholesky);
    let function = |x: &[f64], gradient: &mut [f64]| {
        gradient.fill(0.0);
        (gradient[4], gradient[8]) = (3.0 / x[4], 2.0 / x[8]);
        3.0 * x[4].ln() + 2.0 * x[8].ln()
    };
    Known::new(parameters, function, |x, rng| {
        x.fill(0.0);
        for (i, row) in x.chunks_mut(3).enumerate() {
            row[..i].fill_with(|| gauss(rng));
            row[i] = rng.sample(Gamma::new(0.5 * (6 - i) as f64, 2.0).unwrap()).sqrt();
            let length = row.iter().map(|x| x * x).sum::<f64>().sqrt();
            row.iter_mut().for_each(|x| *x /= length);
        }
    })
}
