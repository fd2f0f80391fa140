//! The densities between the reference and the target.

use serde::{Deserialize, Serialize};

use super::reference::{Reference, Source, is_bounded};
use crate::density::{
    Evaluation, LogDensity, Nesting, Parameters, Transform, Variable, prior_defect,
};
use crate::sampler::{Point, Target};
use crate::{Error, Generator, Result, stats};

/// The draws from the reference that show how far it is from the target.
const TRIAL_DRAWS: usize = 100;

/// The hot end of a chain's [`Tempered`] densities, for a sampler to keep in its state.
#[derive(Serialize, Deserialize)]
pub struct Origin {
    /// False if the target's prior has an unknown constant.
    pub(super) has_evidence: bool,
    /// At the target's own prior, or else at a reference.
    is_prior: bool,
    /// The chain's copy of that reference, made when it is first needed.
    #[serde(skip)]
    blend: Option<Blend>,
}

struct Blend {
    source: Source,
    gradient: Vec<f64>,
}

impl Clone for Origin {
    fn clone(&self) -> Self {
        Self { blend: None, ..*self }
    }
}

impl Origin {
    /// The reference that is `given`, or else the target's prior, or the uniform distribution.
    pub fn new(target: &mut dyn LogDensity, given: Option<&Reference>) -> Result<Self> {
        let defect = prior_defect(target);
        let is_prior = given.is_none() && defect.is_none() && target.prior().is_some();
        let variables = target.parameters().variables();
        let unbounded = variables.iter().find(|variable| !is_bounded(variable));
        if given.is_none()
            && !is_prior
            && let Some(Variable { name, .. }) = unbounded
        {
            let cause = defect.unwrap_or_else(|| {
                format!("`{name}` has no prior and no bounds: bound it, write a `Model`")
            });
            return Err(Error::NoReference { cause });
        }
        Ok(Self { has_evidence: defect.is_none(), is_prior, blend: None })
    }
}

/// The densities reference^(1 − power) × target^power. Dropping it leaves the target untempered.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::{Origin, Tempered};
///
/// let mut ramp = density(Parameters::new().interval("x", 0.0, 1.0), |x| 8.0 * x[0]);
/// let mut origin = Origin::new(&mut ramp, None)?;
/// let mut path = Tempered::new(&mut ramp, &mut origin, None)?;
/// let mut point = path.point(0.25, &[0.5])?;
/// assert_eq!(path.at(0.25, &mut point).log_density_of_values(&[0.75])?, 1.5);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub struct Tempered<'a> {
    target: &'a mut dyn LogDensity,
    /// `None` if the target tempers itself, which keeps its own transform and gradient at work.
    blend: Option<&'a mut Blend>,
    power: f64,
    /// The power that the target itself gives its likelihood.
    own_power: f64,
}

/// A point on its way to another rung.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Position(&'a [f64]),
    Values(&'a [f64]),
}

impl<'a> Place<'a> {
    pub fn position(point: &Point, buffer: &'a mut Vec<f64>) -> Self {
        point.position().clone_into(buffer);
        Self::Position(buffer)
    }

    pub fn log_density(self, target: &mut Target) -> Result<f64> {
        match self {
            Self::Position(position) => target.log_density(position),
            Self::Values(values) => target.log_density_of_values(values),
        }
    }

    pub fn receive(self, target: &mut Target, log_density: f64) {
        match self {
            Self::Position(position) => target.move_to(position, log_density),
            Self::Values(values) => target.move_to_values(values, log_density),
        }
    }
}

impl<'a> Tempered<'a> {
    /// `given` must be what the origin was made with.
    pub fn new(
        target: &'a mut dyn LogDensity,
        origin: &'a mut Origin,
        given: Option<&Reference>,
    ) -> Result<Self> {
        if !origin.is_prior && origin.blend.is_none() {
            let source = match given {
                Some(reference) => reference.source(target.parameters())?,
                None => Reference::uniform().source(target.parameters())?,
            };
            origin.blend = Some(Blend { source, gradient: vec![0.0; target.parameters().len()] });
        }
        let own_power = target.prior().map_or(1.0, |prior| prior.likelihood_power());
        Ok(Self { target, blend: origin.blend.as_mut(), power: 1.0, own_power })
    }

    /// The rung with this power and point, as a target.
    pub fn at<'t>(&'t mut self, power: f64, point: &'t mut Point) -> Target<'t> {
        self.set_power(power);
        Target { nesting: Nesting::Rung, ..Target::new(self, point) }
    }

    /// A point with these values, for the rung with this power.
    pub fn point(&mut self, power: f64, values: &[f64]) -> Result<Point> {
        self.set_power(power);
        Point::new(self, values)
    }

    /// A copy of the point that any rung understands. A position keeps more digits near a bound,
    /// but serves only where all rungs share one transform.
    pub(super) fn place<'b>(&self, point: &Point, buffer: &'b mut Vec<f64>) -> Place<'b> {
        if self.blend.is_none() {
            return Place::position(point, buffer);
        }
        point.values().clone_into(buffer);
        Place::Values(buffer)
    }

    /// ln(target / reference) at the point of the rung with this power.
    pub(super) fn log_ratio(
        &mut self,
        power: f64,
        point: &mut Point,
        buffer: &mut Vec<f64>,
    ) -> Result<f64> {
        match self.place(point, buffer) {
            Place::Values(values) => {
                point.counts.evaluations += 1;
                self.log_ratio_of_values(values)
            }
            // One more power of the likelihood gives it at the position, free of rounding.
            place => Ok(place.log_density(&mut self.at(power + 1.0, point))? - point.log_density()),
        }
    }

    /// Draws from the reference, and returns ln(target / reference) there.
    pub fn draw(&mut self, values: &mut Vec<f64>, rng: &mut Generator) -> Result<f64> {
        values.resize(self.parameters().len(), 0.0);
        let drawn = match (&mut self.blend, self.target.prior()) {
            (Some(blend), _) => blend.source.draw(values, rng),
            (None, Some(prior)) => prior.draw(values, rng),
            (None, None) => Err("the target no longer has a prior".into()),
        };
        let invalid = |cause| Error::InvalidReference { cause };
        drawn.map_err(|source| invalid(source.to_string()))?;
        if self.parameters().violated(values).is_some() || !self.could_draw(values) {
            return Ok(f64::NEG_INFINITY);
        }
        match self.log_ratio_of_values(values)? {
            f64::INFINITY => Err(invalid(format!(
                "its density is not finite at its own draw {}; make the two agree",
                self.parameters().describe(values)
            ))),
            log_ratio => Ok(log_ratio),
        }
    }

    /// Whether a draw with these values is exact. A prior's draw that has rounded to a bound
    /// stands for many positions, so such points are left out on both sides of the first gap.
    pub(super) fn could_draw(&self, values: &[f64]) -> bool {
        self.blend.is_some() || !self.parameters().has_rounded(values)
    }

    /// The spread of ln(target / reference) under the reference. The work is counted in `point`.
    pub(super) fn spread(&mut self, point: &mut Point, rng: &mut Generator) -> Result<f64> {
        let mut values = Vec::new();
        let ratios = (0..TRIAL_DRAWS).map(|_| self.draw(&mut values, rng));
        let mut ratios = ratios.collect::<Result<Vec<f64>>>()?;
        point.counts.evaluations += TRIAL_DRAWS as u64;
        ratios.retain(|ratio| ratio.is_finite());
        if ratios.is_empty() {
            return Ok(0.0);
        }
        let middle = stats::equal_tailed_interval(&stats::sorted(&[&ratios]), 0.5);
        Ok(middle.upper - middle.lower)
    }

    /// −∞ outside the target's support, and else +∞ outside the reference's.
    fn log_ratio_of_values(&mut self, values: &[f64]) -> Result<f64> {
        let finite = |x: f64| if x.is_finite() { x } else { f64::NEG_INFINITY };
        let ratio = match &mut self.blend {
            None if self.own_power == 0.0 => Ok(0.0),
            None => {
                let whole = self.target.prior().map_or(Ok(f64::NAN), |p| p.log_likelihood(values));
                whole.map(|whole| finite(self.own_power * whole))
            }
            Some(blend) => self.target.log_density(values).and_then(|target| {
                if !target.is_finite() {
                    return Ok(f64::NEG_INFINITY);
                }
                let reference = blend.source.evaluate(values, None)?.unwrap_or(f64::NAN);
                Ok(target - finite(reference))
            }),
        };
        ratio.map_err(|source| Error::Density { point: self.parameters().describe(values), source })
    }

    fn set_power(&mut self, power: f64) {
        self.power = power;
        if self.blend.is_none()
            && let Some(prior) = self.target.prior()
        {
            prior.set_likelihood_power(power * self.own_power);
        }
    }

    /// Turns the target's log density and gradient into the rung's.
    fn temper(
        &mut self,
        target: Option<f64>,
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        let power = self.power;
        if power >= 1.0 {
            return Ok(target);
        }
        let Some(Blend { source, gradient: slopes }) = &mut self.blend else { return Ok(target) };
        let wanted = if gradient.is_some() { Some(&mut slopes[..]) } else { None };
        let reference = source.evaluate(values, wanted)?;
        let mix = |target: f64, reference: f64| power * target + (1.0 - power) * reference;
        if let Some(gradient) = gradient {
            for (slope, reference) in gradient.iter_mut().zip(&*slopes) {
                *slope = mix(*slope, *reference);
            }
        }
        Ok(target.zip(reference).map(|(target, reference)| mix(target, reference)))
    }
}

impl Drop for Tempered<'_> {
    fn drop(&mut self) {
        self.set_power(1.0);
    }
}

impl LogDensity for Tempered<'_> {
    fn parameters(&self) -> &Parameters {
        self.target.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        let target = self.target.log_density(values)?;
        Ok(self.temper(Some(target), values, None)?.unwrap_or(f64::NAN))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        let target = self.target.log_density_with_gradient(values, gradient)?;
        self.temper(target, values, Some(gradient))
    }

    fn block_log_density(
        &mut self,
        block: &[usize],
        values: &[f64],
        mut gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        let target = self.target.block_log_density(block, values, gradient.as_deref_mut())?;
        self.temper(target, values, gradient)
    }

    /// The target's own transform knows nothing of a reference, so a blend goes without it.
    fn transform(&mut self) -> Option<&mut dyn Transform> {
        if self.blend.is_none() || self.power == 1.0 { self.target.transform() } else { None }
    }

    fn explain(&mut self, values: &[f64]) -> Option<String> {
        self.target.explain(values)
    }
}
