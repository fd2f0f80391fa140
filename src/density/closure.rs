//! Densities made from closures.

use std::sync::Arc;

use super::{Evaluation, LogDensity, Parameters};

/// A target from a closure that returns the log density, up to a constant.
///
/// The closure gets the elements of all parameters in the order they were declared. A number in
/// place of [`Parameters`] stands for that many real ones, named `x[0]`, `x[1]` and so on.
///
/// ```
/// use ergodic::prelude::*;
///
/// let mut gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
/// assert_eq!(gamma.log_density(&[1.0]).unwrap(), -1.0);
/// ```
pub fn density<F>(
    parameters: impl Into<Parameters>,
    log_density: F,
) -> impl LogDensity + Clone + Send + Sync
where
    F: Fn(&[f64]) -> f64 + Send + Sync,
{
    WithoutGradient { parameters: parameters.into(), function: Arc::new(log_density) }
}

/// A target from a closure that returns the log density and writes its gradient.
///
/// Both are on the parameters' own scale. The gradient starts as zeros, so terms can be added to
/// it. For a simplex or a Cholesky factor, differentiate as if every element were free.
///
/// ```
/// use ergodic::prelude::*;
///
/// let mut gamma = density_with_gradient(Parameters::new().positive("x"), |x, gradient| {
///     gradient[0] = 2.0 / x[0] - 1.0;
///     2.0 * x[0].ln() - x[0]
/// });
/// let mut gradient = [0.0];
/// gamma.log_density_with_gradient(&[1.0], &mut gradient).unwrap();
/// assert_eq!(gradient, [1.0]);
/// ```
pub fn density_with_gradient<F>(
    parameters: impl Into<Parameters>,
    log_density: F,
) -> impl LogDensity + Clone + Send + Sync
where
    F: Fn(&[f64], &mut [f64]) -> f64 + Send + Sync,
{
    WithGradient {
        parameters: parameters.into(),
        function: Arc::new(log_density),
        unused_gradient: Vec::new(),
    }
}

// Chains share the closure, and with it any data that it owns.
#[derive(Clone)]
struct WithoutGradient<Shared> {
    parameters: Parameters,
    function: Shared,
}

impl<F: Fn(&[f64]) -> f64> LogDensity for WithoutGradient<Arc<F>> {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok((self.function)(values))
    }
}

#[derive(Clone)]
struct WithGradient<Shared> {
    parameters: Parameters,
    function: Shared,
    unused_gradient: Vec<f64>,
}

impl<F: Fn(&[f64], &mut [f64]) -> f64> LogDensity for WithGradient<Arc<F>> {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.unused_gradient.clear();
        self.unused_gradient.resize(values.len(), 0.0);
        Ok((self.function)(values, &mut self.unused_gradient))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        gradient.fill(0.0);
        Ok(Some((self.function)(values, gradient)))
    }
}
