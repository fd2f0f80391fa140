//! The exact gradient of a density in plain Rust.

use std::sync::Arc;

use super::{Evaluation, LogDensity, Parameters, Scalar};
use crate::math::dual::Dual;
use crate::math::taped::Taped;

/// Up to so many derivatives are carried forwards in one pass. More are cheaper in reverse.
const FEW: usize = 4;
const SEVERAL: usize = 12;

/// A log density that is generic over its numbers, for [`density_with_autodiff`].
pub trait Differentiable {
    /// The log density at the elements of all parameters, in the order they were declared. It must
    /// compute with them on the calling thread, and keep none for later.
    fn log_density<S: Scalar>(&self, values: &[S]) -> S;
}

/// A target with the exact gradient of a function in plain Rust, branches and loops included.
///
/// ```
/// use ergodic::prelude::*;
///
/// /// A location under Huber's loss.
/// struct Huber(Vec<f64>);
///
/// impl Differentiable for Huber {
///     fn log_density<S: Scalar>(&self, x: &[S]) -> S {
///         let loss = |gap: S| if gap < 1.0 { 0.5 * gap.powi(2) } else { gap - 0.5 };
///         -self.0.iter().map(|&y| loss((y - x[0]).abs())).sum::<S>()
///     }
/// }
///
/// let target = density_with_autodiff(Parameters::new().real("centre"), Huber(vec![1.0, 2.0, 3.0]));
/// assert!((sample(&target).seed(1).run()?.eap()["centre"] - 2.0).abs() < 0.1);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn density_with_autodiff(
    parameters: impl Into<Parameters>,
    function: impl Differentiable + Send + Sync,
) -> impl LogDensity + Clone + Send + Sync {
    Autodiff { parameters: parameters.into(), function: Arc::new(function) }
}

#[derive(Clone)]
struct Autodiff<Shared> {
    parameters: Parameters,
    function: Shared,
}

fn forwards<const N: usize>(
    function: &impl Differentiable,
    x: &[f64],
    gradient: &mut [f64],
) -> f64 {
    let duals: [Dual<N>; N] =
        std::array::from_fn(|k| Dual::argument(x.get(k).copied().unwrap_or(0.0), k));
    let Dual(value, slopes) = function.log_density(&duals[..x.len()]);
    gradient.copy_from_slice(&slopes[..x.len()]);
    value
}

impl<F: Differentiable> LogDensity for Autodiff<Arc<F>> {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok(self.function.log_density(values))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        let value = match values.len() {
            ..=FEW => Some(forwards::<FEW>(&*self.function, values, gradient)),
            len => (len <= SEVERAL).then(|| forwards::<SEVERAL>(&*self.function, values, gradient)),
        };
        // Only in reverse is it known that an infinite slope on the way is of no account.
        let value =
            value.filter(|value| !value.is_finite() || gradient.iter().all(|x| x.is_finite()));
        Ok(value.or_else(|| {
            Some(Taped::differentiate(|x| self.function.log_density(x), values, gradient))
        }))
    }
}
