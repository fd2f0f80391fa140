//! The multivariate normal distribution by a sparse precision.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::family::*;
use crate::math::precision::Precision;
use crate::math::special::LN_SQRT_TAU;
use crate::model::{Adjoints, Inputs, Operation, Shape, Sparse};

pub(super) const TOO_DENSE: &str = "the precision's factor is too dense: leave out some entries";

/// The normal distribution of a vector by its precision, the inverse of its covariance: a Gaussian
/// Markov random field. The precision is symmetric, so give the entries of both triangles.
///
/// ```
/// use ergodic::prelude::*;
///
/// // A proper conditional autoregression on a path of three areas: (D − αW) / σ².
/// let places = [(0, 0), (1, 1), (2, 2), (0, 1), (1, 0), (1, 2), (2, 1)];
/// let (degrees, links) = ([1, 2, 1, 0, 0, 0, 0], [0, 0, 0, 1, 1, 1, 1]);
/// Model::build(|m| {
///     let (alpha, sigma) = (m.param("alpha", uniform(0.0, 1.0)), m.param("sigma", half_normal(1.0)));
///     let precision = Sparse::new((3, 3), &places, (degrees - alpha * links) / sigma.square());
///     let area = m.param("area", multivariate_normal_sparse(0.0, &precision));
///     m.observe("cases", [2, 5, 4], poisson_log(area));
/// })?;
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn multivariate_normal_sparse<'m>(
    mean: impl Into<Operand<'m>>,
    precision: &Sparse<'m>,
) -> Distribution<'m> {
    let Sparse { shape: (size, columns), places, values } = precision;
    let fault = precision.fault(values.shape()).or_else(|| {
        (size != columns || !(1..=places.len()).contains(size)).then(|| {
            format!(
                "the precision is {} with {} entries: give a square one, with its diagonal",
                Shape::from(precision.shape),
                places.len()
            )
        })
    });
    let fault = fault.or_else(|| {
 let known = HashSet::<_>::from_iter(places.iter().copied());
 let (i, j) = places.iter().find(|&&(i, j)| !known.contains(&(j, i)))?;
 Some(format!("the precision has an entry at ({i}, {j}) and none at ({j}, {i}): give those of both triangles"))
 });
    let (mean, layout) = (
        mean.into(),
        fault.is_none().then(|| Precision::new(*size, places)).flatten().map(Arc::new),
    );
    let fault = fault.or_else(|| layout.is_none().then(|| TOO_DENSE.into()));
    let family = SparseNormal {
        size: *size,
        places: places.clone(),
        layout,
        has_one_mean: mean.shape() == Shape::Scalar,
    };
    Distribution { fault, ..Distribution::new(family, [mean, values.clone()]) }
}

/// Each element's share of the exponent, if this family is ours.
pub(super) fn pieces<'m>(
    family: &dyn Family,
    x: Expr<'m>,
    args: &[Expr<'m>],
) -> Option<Vec<Expr<'m>>> {
    let own = (family as &dyn Any).downcast_ref::<SparseNormal>()?;
    let products = own.products(x - args[0], args[1]);
    let count = own.places.len();
    let rows =
        Vec::from_iter((0..products.len()).map(|k| k / count * own.size + own.places[k % count].0));
    Some(vec![-0.5 * products.reshape(products.len()).sum_into(rows, x.len())])
}

pub(super) struct SparseNormal {
    size: usize,
    places: Vec<(usize, usize)>,
    /// `None` only beside a fault.
    layout: Option<Arc<Precision>>,
    has_one_mean: bool,
}

impl SparseNormal {
    /// One whose mean is a vector, and whose places have this layout.
    pub fn laid_out(size: usize, places: Vec<(usize, usize)>, layout: Arc<Precision>) -> Self {
        Self { size, places, layout: Some(layout), has_one_mean: false }
    }

    /// The terms of the quadratic form: one for each entry of the precision, in a row for each draw.
    pub fn products<'m>(&self, gaps: Expr<'m>, values: Expr<'m>) -> Expr<'m> {
        let count = self.places.len();
        let shape =
            gaps.shape().outer(1).and_then(|batch| batch.of(count.into())).unwrap_or(Shape::Scalar);
        let ends = |end: fn(&(usize, usize)) -> usize| {
            gaps.pick(shape, |k| k / count * self.size + end(&self.places[k % count]))
        };
        values * (ends(|place| place.0) * ends(|place| place.1))
    }

    /// A term that is NaN unless the matrix is symmetric.
    fn symmetry<'m>(&self, values: Expr<'m>) -> Expr<'m> {
        let mut pairs = HashMap::new();
        let groups = Vec::from_iter(self.places.iter().map(|&(i, j)| {
            let next = pairs.len();
            *pairs.entry((i.min(j), i.max(j))).or_insert(next)
        }));
        let sides = Vec::from_iter(self.places.iter().map(|(i, j)| i.cmp(j) as i8));
        let gaps = (values * sides).sum_into(groups, pairs.len()).abs().sum();
        gaps.le(1e-8 * values.abs().sum())
            .require("the precision is not symmetric: give the entries of both triangles")
    }
}

impl Family for SparseNormal {
    fn name(&self) -> String {
        "multivariate_normal_sparse".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![
            ("mean", if self.has_one_mean { Domain::Real } else { Domain::RealVector }),
            ("precision", Domain::RealVector),
        ]
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        Support { set: Set::Vector(self.size), ..Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let [mean, values] = named(args);
        let (Some(layout), gaps) = (&self.layout, x - mean) else { return x };
        let half = Expr::array(HalfLogDeterminant(Arc::clone(layout)), &[values], Shape::Scalar);
        let is_definite = half.constant().is_none_or(|half| !half[0].is_nan());
        let checks = self.symmetry(values)
            + x.lift(is_definite)
                .require("the precision is not positive definite: give one that is, or use `icar`");
        half + checks
            - 0.5 * self.products(gaps, values).row_sums()
            - self.size as f64 * LN_SQRT_TAU
    }

    fn joint_normal<'m>(&self, args: &[Expr<'m>], _: &[usize]) -> Option<JointNormal<'m>> {
        let [mean, values] = named(args);
        Some(JointNormal::Precision { mean, places: self.places.clone(), values })
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let Some(layout) = &self.layout else { return };
        let mut factor = vec![0.0; layout.room()];
        let is_definite = !layout.factor(args[1], &mut factor).is_nan();
        layout.draw(&factor, out, rng);
        out.iter_mut()
            .zip(args[0].iter().cycle())
            .for_each(|(x, mean)| *x += if is_definite { *mean } else { f64::NAN });
    }
}

struct HalfLogDeterminant(Arc<Precision>);

impl Operation for HalfLogDeterminant {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result[0] = self.0.factor(&inputs[0], &mut result[1..]);
    }

    fn pull_back(&self, _: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (weight, slopes) = (seed[0], self.0.slopes(&result[1..], &mut seed[1..]));
        to.of(0)
            .unwrap_or_default()
            .iter_mut()
            .zip(slopes)
            .for_each(|(by_value, slope)| *by_value += weight * slope);
    }

    fn room(&self, _: &Inputs) -> usize {
        self.0.room()
    }

    fn cost(&self, _: &Inputs) -> usize {
        3 * self.0.work() as usize
    }
}
