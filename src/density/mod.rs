//! Targets: a log density over named, constrained [`Parameters`].
//!
//! You write the value and, if you like, the gradient on the parameters' own scale. The library
//! maps them to unconstrained space, adds the Jacobian and applies the chain rule.

mod autodiff;
mod batch;
mod boxed;
mod chart;
mod closure;
mod constraint;
pub(crate) mod counts;
pub(crate) mod data;
pub(crate) mod effects;
pub(crate) mod label;
mod links;
pub(crate) mod matching;
mod meter;
mod noisy;
mod parameters;
mod schema;
pub(crate) mod structure;
pub(crate) mod target;
mod transform;
mod variable;
pub(crate) mod wrapper;

pub use crate::math::scalar::Scalar;
pub use autodiff::{Differentiable, density_with_autodiff};
pub(crate) use batch::Batching;
pub use boxed::BoxedDensity;
pub(crate) use chart::Chart;
pub use closure::{density, density_with_gradient};
pub use constraint::Constraint;
pub(crate) use counts::{Counts, Event};
pub use data::Data;
pub(crate) use meter::{Meter, VALUE_COST};
pub use noisy::noisy_density;
pub(crate) use parameters::MAX_ELEMENTS;
pub use parameters::Parameters;
pub use schema::Schema;
pub(crate) use schema::{Kind, Measure};
pub use structure::Structure;
pub(crate) use structure::{Facts, Hierarchy};
pub(crate) use target::{Nesting, Point, Target};
pub(crate) use variable::{Axis, FittedStatistic, MAX_INTEGER};
pub use variable::{Role, Variable};

use rand::SeedableRng;

use crate::Generator;

/// What a density returns. An `Err` ends the run; to reject a single point, return `Ok` with −∞.
pub type Evaluation<T = f64> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// A log density, known up to an additive constant.
///
/// [`density`] and [`density_with_gradient`] make one from a closure. Implement the trait when
/// the density needs scratch space or can fail. Each chain works on its own clone, so keep large
/// data behind a reference or an `Arc`.
///
/// `values` holds the elements of all parameters in the order they were declared, matrices row
/// by row, and always satisfies their constraints. A result of −∞, +∞ or NaN rejects the point.
///
/// ```
/// use ergodic::density::Evaluation;
/// use ergodic::prelude::*;
///
/// #[derive(Clone)]
/// struct Waits { parameters: Parameters, count: f64, total: f64 }
///
/// impl LogDensity for Waits {
///     fn parameters(&self) -> &Parameters {
///         &self.parameters
///     }
///     fn log_density(&mut self, values: &[f64]) -> Evaluation {
///         Ok(self.count * values[0].ln() - self.total * values[0])
///     }
/// }
///
/// let mut waits = Waits { parameters: Parameters::new().positive("rate"), count: 9.0, total: 5.0 };
/// assert_eq!(waits.log_density(&[1.0]).unwrap(), -5.0);
/// ```
pub trait LogDensity {
    /// The names, shapes and constraints of what is sampled.
    fn parameters(&self) -> &Parameters;

    /// The log density at `values`.
    fn log_density(&mut self, values: &[f64]) -> Evaluation;

    /// The log density, with its derivative by each of `values` written to `gradient`. Write
    /// every entry, as the buffer is reused and does not start as zeros.
    ///
    /// The default returns `None`: this density has no gradient.
    fn log_density_with_gradient(
        &mut self,
        _values: &[f64],
        _gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        Ok(None)
    }

    /// The log density for a Gibbs update of the elements in `block` (ascending indices into
    /// `values`). Terms that do not depend on them may be left out, and only their entries of
    /// `gradient` are read. `None` means that a gradient was asked for and there is none.
    fn block_log_density(
        &mut self,
        _block: &[usize],
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        match gradient {
            Some(gradient) => self.log_density_with_gradient(values, gradient),
            None => self.log_density(values).map(Some),
        }
    }

    /// The density's own map to unconstrained space, used in place of the one that its
    /// [`Parameters`] imply.
    fn transform(&mut self) -> Option<&mut dyn Transform> {
        None
    }

    /// The prior apart from the likelihood, where the density knows the difference.
    fn prior(&mut self) -> Option<&mut dyn Prior> {
        None
    }

    /// The graph behind the density, if it is a model's.
    fn structure(&mut self) -> Option<Structure<'_>> {
        None
    }

    /// The names of the quantities that [`derive`](Self::derive) adds to every draw.
    fn derived_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// The variables that those quantities make up. The default takes `b[0]` and `b[1]` for a
    /// vector `b`. A density that wraps another should pass this on.
    fn derived(&self) -> Schema {
        Schema::parse(self.derived_names(), Role::Derived)
    }

    /// Computes the derived quantities at `values`.
    fn derive(&mut self, _values: &[f64], _derived: &mut [f64]) {}

    /// Says which term is at fault at a point where the density is not finite.
    fn explain(&mut self, _values: &[f64]) -> Option<String> {
        None
    }

    /// Whether it is a [`noisy_density`], whose slopes and curvatures mean nothing.
    #[doc(hidden)]
    fn is_noisy(&self) -> bool {
        false
    }

    /// Its threads, if it has any to spare.
    #[doc(hidden)]
    fn batching(&mut self) -> Option<&mut dyn Batching> {
        None
    }
}

/// A density's own map between its values and unconstrained space, for bounds that depend on
/// other parameters or for precision near a bound.
///
/// A position has [`Parameters::dimension`] coordinates, in the order of the parameters; an
/// integer parameter is its own coordinate.
pub trait Transform {
    /// Writes the values at `position` and returns the log Jacobian of the map.
    fn constrain(&mut self, position: &[f64], values: &mut [f64]) -> f64;

    /// Writes the position of `values`; it is not finite if they are outside the support.
    fn unconstrain(&mut self, values: &[f64], position: &mut [f64]);

    /// The log density at `position`, with the log Jacobian if `jacobian` is set, and its
    /// gradient by `position` if asked for.
    fn unconstrained_log_density(
        &mut self,
        position: &[f64],
        jacobian: bool,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation;

    /// Whether a gradient may be asked for.
    fn has_gradient(&mut self) -> bool {
        true
    }
}

/// A density that is a prior times a likelihood, as tempering and evidence need it.
pub trait Prior {
    /// Why the prior is not a proper, normalised distribution that can be drawn from, if so.
    fn defect(&self) -> Option<String>;

    /// Writes an exact draw from the prior to `values`.
    fn draw(&mut self, values: &mut [f64], rng: &mut Generator) -> Evaluation<()>;

    /// The log likelihood at `values`, with all its constants.
    fn log_likelihood(&mut self, values: &[f64]) -> Evaluation;

    /// Makes every later evaluation of the density that of prior × likelihood^`power`.
    fn set_likelihood_power(&mut self, power: f64);

    /// The power that was last set. Tempering leads up to it, and puts it back.
    fn likelihood_power(&self) -> f64 {
        1.0
    }
}

/// Why the density's prior, if it has one, is not a normalised distribution.
pub(crate) fn prior_defect(density: &mut dyn LogDensity) -> Option<String> {
    const TRIAL_DRAWS: usize = 200;
    let mut values = vec![0.0; density.parameters().len()];
    let (prior, mut rng) = (density.prior()?, Generator::seed_from_u64(0));
    // Only draws show a prior that loses mass to invalid arguments, such as a negative scale.
    prior.defect().or_else(|| {
        let failure = (0..TRIAL_DRAWS).find_map(|_| prior.draw(&mut values, &mut rng).err());
        failure.map(|failure| failure.to_string())
    })
}
