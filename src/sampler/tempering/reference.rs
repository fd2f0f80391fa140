//! The distribution at the hot end of a ladder.

use std::f64::consts::{PI, TAU};
use std::fmt;
use std::sync::Arc;

use rand::RngExt;
use rand_distr::{Exp1, Open01, StandardNormal};

use crate::density::{Constraint, Evaluation, LogDensity, Parameters, Variable, prior_defect};
use crate::error::require_positive;
use crate::math::special::{LN_SQRT_TAU, ln_rising, normal_cdf, normal_quantile};
use crate::math::stream::generator;
use crate::{Error, Generator, Result};

/// A normal with less of its mass inside a bound was not meant for that parameter.
const LEAST_MASS: f64 = 1e-9;

/// A normalised distribution that can be drawn from, as one chain uses it.
pub(super) struct Source {
    density: Box<dyn LogDensity + Send>,
    /// `None` for the density's prior.
    draw: Option<Arc<DrawReference>>,
}

type Make = dyn Fn(&Parameters) -> Result<Source> + Send + Sync;
type DrawReference = dyn Fn(&mut [f64], &mut Generator) + Send + Sync;

/// A distribution for [`Tempering`](super::Tempering) to start from: normalised, easy to draw
/// from, and wide enough to cover every mode of the target.
///
/// ```
/// use ergodic::prelude::*;
///
/// let peaks = density(1, |x| -50.0 * (x[0].abs() - 5.0).powi(2));
/// let tempering = Tempering::new(Slice::new()).reference(Reference::normal(0.0, 10.0));
/// let chain = tempering.on(&peaks).seed(1).run()?;
/// assert!(chain.eap()["x[0]"].abs() < 0.5);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
pub struct Reference {
    name: String,
    make: Arc<Make>,
}

impl Reference {
    /// Independent normals, all with this mean and standard deviation.
    ///
    /// It keeps to the target's constraints: a normal is cut off at a single bound and sorted in
    /// an ordered vector, and a parameter that is bounded on both sides is uniform.
    pub fn normal(mean: f64, sd: f64) -> Self {
        Self::named(format!("normal({mean}, {sd})"), move |parameters| {
            require_positive("the reference's standard deviation", sd)?;
            if !mean.is_finite() {
                return Err(Error::invalid("the reference's mean", mean, "give a finite number"));
            }
            let is_missed =
                |x: &&Variable| !is_bounded(x) && mass_within(x.constraint, mean, sd) < LEAST_MASS;
            if let Some(Variable { name, constraint, .. }) =
                parameters.variables().iter().find(is_missed)
            {
                let cause = format!(
                    "`{name}` must be {constraint}, where normal({mean}, {sd}) has next to no \
                     mass; move it or widen it"
                );
                return Err(Error::InvalidReference { cause });
            }
            let normals = ConstrainedNormals::new(parameters, mean, sd);
            let density = Box::new(normals.clone());
            Ok(Source {
                density,
                draw: Some(Arc::new(move |values, rng| normals.draw(values, rng))),
            })
        })
    }

    /// The prior of a `Model` that declares the target's elements in the target's order. Anything
    /// that it observes is ignored.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let wide = Model::build(|m| {
    ///     m.param("location", student_t(3.0, 100.0, 20.0));
    ///     m.param("scale", exponential(0.1));
    /// })?;
    /// Tempering::new(Nuts::new()).reference(Reference::prior_of(&wide));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn prior_of(model: &(impl LogDensity + Clone + Send + Sync + 'static)) -> Self {
        let mut model = model.clone();
        let defect = prior_defect(&mut model);
        match (model.prior(), defect) {
            (Some(prior), None) => prior.set_likelihood_power(0.0),
            (_, defect) => {
                let cause = defect.unwrap_or("it has no prior; use `Reference::new`".into());
                let refuse = move |_: &_| Err(Error::InvalidReference { cause: cause.clone() });
                return Self::named("invalid".into(), refuse);
            }
        }
        Self::given("a prior", model, None)
    }

    /// Any distribution, by its log density with all constants and a function that writes an
    /// exact draw. It needs a gradient if the inner sampler does.
    ///
    /// Nothing in a run can tell whether the two agree, so test them with
    /// [`Check::invariance`](crate::check::Check::invariance).
    ///
    /// ```
    /// # use ergodic::prelude::*;
    ///
    /// let exponential = density(Parameters::new().positive("x"), |x| -x[0]);
    /// Reference::new(exponential, |x, rng| x[0] = rng.sample(ergodic::rand_distr::Exp1));
    /// ```
    pub fn new(
        density: impl LogDensity + Clone + Send + Sync + 'static,
        draw: impl Fn(&mut [f64], &mut Generator) + Send + Sync + 'static,
    ) -> Self {
        Self::given("a density", density, Some(Arc::new(draw)))
    }

    /// For parameters that are all bounded, on which no normal comes into play.
    pub(super) fn uniform() -> Self {
        Self::normal(0.0, 1.0)
    }

    /// A copy for one chain on a target with these parameters.
    pub(super) fn source(&self, parameters: &Parameters) -> Result<Source> {
        (self.make)(parameters)
    }

    fn given<D>(name: &str, density: D, draw: Option<Arc<DrawReference>>) -> Self
    where
        D: LogDensity + Clone + Send + Sync + 'static,
    {
        let mut source = Source { density: Box::new(density.clone()), draw: draw.clone() };
        Self::named(
            format!("{name}{}", source.signature().unwrap_or_default()),
            move |parameters| {
                require_alike(density.parameters(), parameters)?;
                Ok(Source { density: Box::new(density.clone()), draw: draw.clone() })
            },
        )
    }

    fn named(
        name: String,
        make: impl Fn(&Parameters) -> Result<Source> + Send + Sync + 'static,
    ) -> Self {
        Self { name, make: Arc::new(make) }
    }
}

impl fmt::Debug for Reference {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Reference({})", self.name)
    }
}

/// Checks that two densities are over the same kind of space, so that their ratio has a meaning.
fn require_alike(reference: &Parameters, target: &Parameters) -> Result<()> {
    reference.validate()?;
    let kinds = |parameters: &Parameters| -> Vec<(&str, usize)> {
        let each = parameters.variables().iter().map(|variable| {
            let kind = match variable.constraint {
                Constraint::Integer(..) => ("an integer", 1),
                Constraint::Simplex => ("in a simplex", variable.width()),
                Constraint::SumToZero => ("in a sum to zero", variable.width()),
                Constraint::CorrelationCholesky => ("in a Cholesky factor", variable.width()),
                _ => ("continuous", 1),
            };
            std::iter::repeat_n(kind, variable.values.len())
        });
        each.flatten().collect()
    };
    let (given, needed) = (kinds(reference), kinds(target));
    let cause = if given.len() != needed.len() {
        format!("it has {} elements, and the target {}", given.len(), needed.len())
    } else if let Some(index) = (0..needed.len()).find(|&index| given[index] != needed[index]) {
        let (kind, _) = needed[index];
        format!("`{}` is {kind} in the target, and differs in it", target.names()[index])
    } else {
        return Ok(());
    };
    Err(Error::InvalidReference {
        cause: cause + "; declare the same parameters in the same order",
    })
}

impl Source {
    /// What tells a run that is resumed whether this is still the same distribution.
    fn signature(&mut self) -> Option<String> {
        self.density.parameters().validate().ok()?;
        let mut values = vec![0.0; self.density.parameters().len()];
        self.draw(&mut values, &mut generator(0, 0)).ok()?;
        let sum: f64 = values.iter().zip(1..).map(|(x, place)| x / f64::from(place)).sum();
        let height = self.evaluate(&values, None).ok()??;
        Some(format!(" that starts with {sum:.5e} at height {height:.5e}"))
    }

    /// The log density; `None` if a gradient is asked for and there is none.
    pub fn evaluate(
        &mut self,
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        if self.density.parameters().violated(values).is_some() {
            return Ok(Some(f64::NEG_INFINITY));
        }
        match gradient {
            Some(gradient) => self.density.log_density_with_gradient(values, gradient),
            None => self.density.log_density(values).map(Some),
        }
    }

    pub fn draw(&mut self, values: &mut [f64], rng: &mut Generator) -> Evaluation<()> {
        if let Some(draw) = &self.draw {
            draw(values, rng);
        } else if let Some(prior) = self.density.prior() {
            prior.draw(values, rng)?;
        }
        Ok(())
    }
}

pub(super) fn is_bounded(variable: &Variable) -> bool {
    let (lower, upper) = variable.constraint.bounds();
    lower.is_finite() && upper.is_finite() || variable.constraint == Constraint::Circular
}

/// The mass that a normal has within a constraint that has at most one bound.
fn mass_within(constraint: Constraint, mean: f64, sd: f64) -> f64 {
    let (lower, upper) = constraint.bounds();
    normal_cdf((mean - lower).min(upper - mean) / sd)
}

fn ln_factorial(count: f64) -> f64 {
    ln_rising(1.0, count)
}

/// Uniform on each bounded parameter, and normal within the constraint of any other. For a Cholesky
/// factor it is the correlation matrix that is uniform.
#[derive(Clone)]
struct ConstrainedNormals {
    parameters: Parameters,
    mean: f64,
    sd: f64,
    /// The terms of the log density that do not depend on the values.
    constant: f64,
}

impl ConstrainedNormals {
    fn new(parameters: &Parameters, mean: f64, sd: f64) -> Self {
        let ln_scale = sd.ln() + LN_SQRT_TAU;
        let mut constant = 0.0;
        for variable in parameters.variables() {
            let (lower, upper) = variable.constraint.bounds();
            let ln_cut_scale = || ln_scale + mass_within(variable.constraint, mean, sd).ln();
            for (row, _) in variable.rows() {
                let len = row.len() as f64;
                constant += match variable.constraint {
                    Constraint::Integer(..) => -len * variable.states().ln(),
                    Constraint::Circular => -len * TAU.ln(),
                    Constraint::Simplex => ln_factorial(len - 1.0),
                    Constraint::SumToZero => 0.5 * len.ln() - (len - 1.0) * ln_scale,
                    Constraint::CorrelationCholesky => {
                        // The row's free elements lie in the unit ball, with a density
                        // proportional to (1 − r²)^(shape − 1).
                        let shape = 1.0 + 0.5 * (variable.width() - row.len()) as f64;
                        let half_dimension = 0.5 * (len - 1.0);
                        ln_rising(shape, half_dimension) - half_dimension * PI.ln()
                    }
                    Constraint::Ordered | Constraint::PositiveOrdered => {
                        ln_factorial(len) - len * ln_cut_scale()
                    }
                    _ if is_bounded(variable) => -len * (upper - lower).ln(),
                    _ => -len * ln_cut_scale(),
                };
            }
        }
        Self { parameters: parameters.clone(), mean, sd, constant }
    }

    /// The log density of values that satisfy their constraints. Only slopes that are not 0 are written.
    fn evaluate(&self, values: &[f64], mut write_slope: impl FnMut(usize, f64)) -> f64 {
        let mut total = self.constant;
        for variable in self.parameters.variables() {
            if variable.constraint == Constraint::CorrelationCholesky {
                for (row, _) in variable.rows() {
                    let diagonal = row.end - 1;
                    let power = (variable.width() - row.len()) as f64;
                    total += power * values[diagonal].ln();
                    write_slope(diagonal, power / values[diagonal]);
                }
            } else if !is_bounded(variable) {
                let mean =
                    if variable.constraint == Constraint::SumToZero { 0.0 } else { self.mean };
                for index in variable.values.clone() {
                    let z = (values[index] - mean) / self.sd;
                    total -= 0.5 * z * z;
                    write_slope(index, -z / self.sd);
                }
            }
        }
        total
    }

    fn draw(&self, values: &mut [f64], rng: &mut Generator) {
        // The rows of a Cholesky factor end at its diagonal.
        values.fill(0.0);
        for variable in self.parameters.variables() {
            for (row, _) in variable.rows() {
                let row = &mut values[row];
                self.draw_row(variable, row, rng);
                if matches!(variable.constraint, Constraint::Ordered | Constraint::PositiveOrdered)
                {
                    row.sort_by(f64::total_cmp);
                }
            }
        }
    }

    fn draw_row(&self, variable: &Variable, row: &mut [f64], rng: &mut Generator) {
        let uniform = |rng: &mut Generator| rng.sample::<f64, _>(Open01);
        let normal = |rng: &mut Generator| rng.sample::<f64, _>(StandardNormal);
        let (lower, upper) = variable.constraint.bounds();
        match variable.constraint {
            Constraint::Integer(least, most) => {
                row.fill_with(|| rng.random_range(least..=most) as f64);
            }
            Constraint::Circular => row.fill_with(|| TAU * uniform(rng) - PI),
            Constraint::Simplex => {
                row.fill_with(|| rng.sample(Exp1));
                let sum: f64 = row.iter().sum();
                for x in row {
                    *x /= sum;
                }
            }
            Constraint::SumToZero => {
                row.fill_with(|| self.sd * normal(rng));
                let mean = row.iter().sum::<f64>() / row.len() as f64;
                for x in row {
                    *x -= mean;
                }
            }
            Constraint::CorrelationCholesky => {
                // Normals, then a chi variate on the diagonal, scaled to a length of 1.
                let degrees = variable.width() - row.len() + 2;
                let diagonal = row.len() - 1;
                row[..diagonal].fill_with(|| normal(rng));
                row[diagonal] = (0..degrees).map(|_| normal(rng).powi(2)).sum::<f64>().sqrt();
                let length = row.iter().map(|x| x * x).sum::<f64>().sqrt();
                for x in row {
                    *x /= length;
                }
            }
            _ if is_bounded(variable) => row.fill_with(|| lower + (upper - lower) * uniform(rng)),
            _ if lower.is_finite() || upper.is_finite() => {
                // Inversion from the open end, so that a bound far in a tail loses no digits.
                let mass = mass_within(variable.constraint, self.mean, self.sd);
                let scale = if upper.is_finite() { self.sd } else { -self.sd };
                row.fill_with(|| self.mean + scale * normal_quantile(mass * uniform(rng)));
            }
            _ => row.fill_with(|| self.mean + self.sd * normal(rng)),
        }
    }
}

impl LogDensity for ConstrainedNormals {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok(self.evaluate(values, |_, _| {}))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        gradient.fill(0.0);
        Ok(Some(self.evaluate(values, |index, slope| gradient[index] = slope)))
    }
}
