//! Densities with their types erased.

use super::wrapper::{forward_density, forward_evaluations};
use super::{Batching, Evaluation, LogDensity, Parameters, Transform};

/// Any density under one type, for a choice that is made at run time. It samples just as the density in it does.
///
/// ```
/// use ergodic::density::BoxedDensity;
/// use ergodic::prelude::*;
///
/// fn target(name: &str) -> BoxedDensity<'static> {
///     if name == "normal" {
///         BoxedDensity::new(density(1, |x| -0.5 * x[0] * x[0]))
///     } else {
///         BoxedDensity::new(density(1, |x| -x[0].abs()))
///     }
/// }
///
/// let chain = sample(&target("laplace")).seed(1).run()?;
/// assert!((chain.sd()["x[0]"] - 2f64.sqrt()).abs() < 0.15);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub struct BoxedDensity<'a> {
    density: Box<dyn Erased<'a> + 'a>,
}

trait Erased<'a>: LogDensity + Send + Sync {
    fn duplicate(&self) -> BoxedDensity<'a>;
}

impl<'a, T: LogDensity + Clone + Send + Sync + 'a> Erased<'a> for T {
    fn duplicate(&self) -> BoxedDensity<'a> {
        BoxedDensity::new(self.clone())
    }
}

impl<'a> BoxedDensity<'a> {
    /// Takes a closure's density, a model or a type of your own.
    pub fn new(density: impl LogDensity + Clone + Send + Sync + 'a) -> Self {
        Self { density: Box::new(density) }
    }
}

impl Clone for BoxedDensity<'_> {
    fn clone(&self) -> Self {
        self.density.duplicate()
    }
}

impl LogDensity for BoxedDensity<'_> {
    forward_density!();
    forward_evaluations!();

    fn parameters(&self) -> &Parameters {
        self.density.parameters()
    }

    fn batching(&mut self) -> Option<&mut dyn Batching> {
        self.density.batching()
    }
}
