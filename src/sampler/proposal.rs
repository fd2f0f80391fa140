//! Proposals for [`MetropolisHastings`](super::MetropolisHastings).

use std::sync::Arc;

use rand::RngExt;
use rand_distr::{Distribution, Open01, StandardNormal};

use crate::density::Constraint;
use crate::math::special::{normal_cdf, normal_quantile};
use crate::{Error, Generator, Result};

/// A way to propose the next values, on the parameters' own scale.
///
/// `steps` holds a step size for each element, tuned in warm-up; a proposal may ignore it. Make
/// one proposal and return it even if it is out of bounds: it will be rejected. Drawing again
/// until it fits changes its density, and so the answer.
///
/// ```
/// use ergodic::Generator;
/// use ergodic::prelude::*;
///
/// #[derive(Clone)]
/// struct Boxcar;
///
/// impl Proposal for Boxcar {
///     fn propose(&self, from: &[f64], steps: &[f64], to: &mut [f64], rng: &mut Generator) {
///         to[0] = from[0] + steps[0] * rng.random_range(-1.0..1.0);
///     }
///     fn log_density(&self, _from: &[f64], _steps: &[f64], _to: &[f64]) -> f64 {
///         0.0 // the same in both directions
///     }
/// }
///
/// let normal = density(1, |x| -0.5 * x[0] * x[0]);
/// let chain = MetropolisHastings::new(Boxcar).on(&normal).seed(1).run()?;
/// assert!(chain.eap()["x[0]"].abs() < 0.2);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub trait Proposal: Clone + Send + Sync {
    /// Writes a proposal to `to`, which starts as a copy of `from`.
    fn propose(&self, from: &[f64], steps: &[f64], to: &mut [f64], rng: &mut Generator);

    /// log q(`to` | `from`). Terms that stay the same when the two swap places may be left out.
    fn log_density(&self, from: &[f64], steps: &[f64], to: &[f64]) -> f64;

    /// A value on the scale that steps are measured on. Warm-up makes each element's step
    /// proportional to its spread on this scale.
    fn step_scale(&self, value: f64) -> f64 {
        value
    }

    /// Whether each element is proposed without regard to the others. If so, the proposal is not
    /// shown those that follow from the rest: the last of a simplex, and all of a Cholesky factor
    /// but its part below the diagonal.
    fn is_elementwise(&self) -> bool {
        false
    }

    /// Checks that the proposal can reach all values of the parameter `name`.
    fn check(&self, _name: &str, _constraint: Constraint) -> Result<()> {
        Ok(())
    }

    /// The proposal's name and settings.
    fn settings(&self) -> String {
        std::any::type_name::<Self>().to_owned()
    }
}

/// Proposes each element afresh from one distribution, whatever the current values.
///
/// The distribution must cover the target's support, and should have heavier tails.
///
/// ```
/// use ergodic::prelude::*;
///
/// let gamma = density(Parameters::new().positive("x"), |x| 2.0 * x[0].ln() - x[0]);
/// let wide = Independence::new(ergodic::rand_distr::Exp::new(0.25).unwrap(), |x| -0.25 * x);
/// let chain = MetropolisHastings::new(wide).on(&gamma).seed(1).run()?;
/// assert!((chain.eap()["x"] - 3.0).abs() < 0.3);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
pub struct Independence<'a, D> {
    distribution: D,
    log_density: Arc<dyn Fn(f64) -> f64 + Send + Sync + 'a>,
}

impl<'a, D: Distribution<f64>> Independence<'a, D> {
    /// From a distribution and its log density, up to a constant.
    pub fn new(distribution: D, log_density: impl Fn(f64) -> f64 + Send + Sync + 'a) -> Self {
        Self { distribution, log_density: Arc::new(log_density) }
    }
}

impl<D: Distribution<f64> + Clone + Send + Sync + std::fmt::Debug> Proposal
    for Independence<'_, D>
{
    fn propose(&self, _from: &[f64], _steps: &[f64], to: &mut [f64], rng: &mut Generator) {
        to.fill_with(|| self.distribution.sample(rng));
    }

    fn log_density(&self, _from: &[f64], _steps: &[f64], to: &[f64]) -> f64 {
        to.iter().map(|&value| (self.log_density)(value)).sum()
    }

    fn is_elementwise(&self) -> bool {
        true
    }

    fn settings(&self) -> String {
        format!("Independence({:?})", self.distribution)
    }
}

/// Multiplies each element by exp(step · z), with z standard normal. For parameters that are
/// declared positive, or bounded to one side of zero.
#[derive(Clone, Copy, Debug)]
pub struct Multiplicative;

impl Proposal for Multiplicative {
    fn propose(&self, _from: &[f64], steps: &[f64], to: &mut [f64], rng: &mut Generator) {
        for (value, step) in to.iter_mut().zip(steps) {
            *value *= (step * rng.sample::<f64, _>(StandardNormal)).exp();
        }
    }

    fn log_density(&self, _from: &[f64], _steps: &[f64], to: &[f64]) -> f64 {
        -to.iter().map(|&value| self.step_scale(value)).sum::<f64>()
    }

    fn step_scale(&self, value: f64) -> f64 {
        value.abs().ln()
    }

    fn is_elementwise(&self) -> bool {
        true
    }

    fn check(&self, name: &str, constraint: Constraint) -> Result<()> {
        let (lower, upper) = continuous_bounds(name, constraint)?;
        if lower >= 0.0 || upper <= 0.0 {
            return Ok(());
        }
        let remedy = "a multiplicative proposal never changes sign; declare the parameter positive";
        Err(Error::invalid(format!("the range of `{name}`"), format!("({lower}, {upper})"), remedy))
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }
}

/// A normal step from each element, confined to an interval, with the correction for the mass
/// that the interval cuts off.
#[derive(Clone, Copy, Debug)]
pub struct TruncatedNormal {
    lower: f64,
    upper: f64,
}

impl TruncatedNormal {
    /// Proposes between these bounds, which must hold the declared ones. Either may be infinite.
    pub fn new(lower: f64, upper: f64) -> Self {
        Self { lower, upper }
    }

    /// The step in effect, and the normal distribution function at both bounds.
    fn cut(&self, from: f64, step: f64) -> (f64, f64, f64) {
        // A wider normal is flat across the interval anyway, and would only lose digits.
        let step = step.min(10.0 * (self.upper - self.lower));
        (step, normal_cdf((self.lower - from) / step), normal_cdf((self.upper - from) / step))
    }
}

impl Proposal for TruncatedNormal {
    fn propose(&self, _from: &[f64], steps: &[f64], to: &mut [f64], rng: &mut Generator) {
        for (value, &step) in to.iter_mut().zip(steps) {
            let (step, low, high) = self.cut(*value, step);
            *value += step * normal_quantile(low + (high - low) * rng.sample::<f64, _>(Open01));
        }
    }

    fn log_density(&self, from: &[f64], steps: &[f64], _to: &[f64]) -> f64 {
        let cuts = from.iter().zip(steps).map(|(&from, &step)| self.cut(from, step));
        -cuts.map(|(_, low, high)| (high - low).ln()).sum::<f64>()
    }

    fn is_elementwise(&self) -> bool {
        true
    }

    fn check(&self, name: &str, constraint: Constraint) -> Result<()> {
        let (lower, upper) = continuous_bounds(name, constraint)?;
        if self.lower <= lower && upper <= self.upper {
            return Ok(());
        }
        Err(Error::invalid(
            "the interval of the truncated normal proposal",
            format!("({}, {})", self.lower, self.upper),
            format!(
                "it must hold the range of `{name}`, ({lower}, {upper}); declare the same bounds for both"
            ),
        ))
    }

    fn settings(&self) -> String {
        format!("{self:?}")
    }
}

/// The bounds of a parameter, for a proposal that never lands on a whole number.
fn continuous_bounds(name: &str, constraint: Constraint) -> Result<(f64, f64)> {
    if let Constraint::Integer(..) = constraint {
        let remedy = "this proposal cannot move it; use `Gibbs` with `enumerate`";
        return Err(Error::invalid(format!("the parameter `{name}`"), "an integer", remedy));
    }
    Ok(constraint.bounds())
}
