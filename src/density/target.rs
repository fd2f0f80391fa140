//! A density as samplers see it: in unconstrained space, with a current point.

use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use super::{Constraint, Counts, Evaluation, Event, LogDensity, Parameters};
use crate::{Error, Generator, Result, control};

/// Where a chain stands, on both scales, and what it has counted on the way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Point {
    position: Vec<f64>,
    /// Empty when every parameter is real, as the position then serves for both.
    values: Vec<f64>,
    /// With the Jacobian.
    log_density: f64,
    log_jacobian: f64,
    pub(crate) counts: Counts,
    /// The evaluations that gave a gradient. Only its changes mean anything.
    pub(super) gradients: u64,
    /// Whether only the values are up to date.
    #[serde(skip)]
    is_stale: bool,
    #[serde(skip)]
    pub(crate) trial_values: Vec<f64>,
    #[serde(skip)]
    pub(crate) trial_gradient: Vec<f64>,
}

impl Point {
    /// The point with these values, which must be in the density's support.
    pub fn new(density: &mut dyn LogDensity, values: &[f64]) -> Result<Self> {
        density.parameters().validate()?;
        let mut point = Self::unplaced(density);
        Target::new(density, &mut point).place(values)?;
        Ok(point)
    }

    /// A point of the right size that must be placed before it is used.
    pub(crate) fn unplaced(density: &mut dyn LogDensity) -> Self {
        let mapped = density.transform().is_some();
        let parameters = density.parameters();
        let mapped =
            mapped || parameters.variables().iter().any(|v| v.constraint != Constraint::Real);
        Self {
            position: vec![f64::NAN; parameters.dimension()],
            values: vec![f64::NAN; if mapped { parameters.len() } else { 0 }],
            log_density: f64::NAN,
            log_jacobian: 0.0,
            counts: Counts::default(),
            gradients: 0,
            is_stale: false,
            trial_values: Vec::new(),
            trial_gradient: Vec::new(),
        }
    }

    /// The parameters on their own scale.
    #[inline]
    pub fn values(&self) -> &[f64] {
        if self.values.is_empty() { &self.position } else { &self.values }
    }

    /// The values, to change them. The rest is stale until [`Target::refresh`].
    pub(crate) fn values_mut(&mut self) -> &mut [f64] {
        self.is_stale = true;
        if self.values.is_empty() { &mut self.position } else { &mut self.values }
    }

    /// The unconstrained coordinates.
    #[inline]
    pub fn position(&self) -> &[f64] {
        &self.position
    }

    /// The log density of the position, which includes the Jacobian.
    #[inline]
    pub fn log_density(&self) -> f64 {
        self.log_density
    }

    /// The log density of the values, as the user wrote it.
    #[inline]
    pub fn log_density_of_values(&self) -> f64 {
        self.log_density - self.log_jacobian
    }
}

/// A density and a chain's [`Point`] on it: all that a sampler works with.
///
/// Most samplers use the unconstrained side, [`log_density`](Self::log_density) and
/// [`move_to`](Self::move_to), where constraints do not exist. Every evaluation is counted, and
/// one that is not finite comes back as −∞, so a sampler never meets a NaN.
pub struct Target<'a> {
    pub(crate) density: &'a mut dyn LogDensity,
    pub(crate) point: &'a mut Point,
    pub(crate) nesting: Nesting,
    /// False only for the search for a MAP.
    pub(crate) jacobian: bool,
    /// Whether a sampler of one block may leave the point stale, as the next needs only its values.
    pub(crate) defers: bool,
}

/// What lies between a sampler and the user's density. A sampler that would be wrong there
/// refuses to start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Nesting {
    Outermost,
    /// The density is a conditional, which changes between transitions.
    Block,
    /// The density is tempered, or is a conditional of one that is.
    Rung,
}

impl<'a> Target<'a> {
    /// Joins a density with a point that was made for it.
    #[inline]
    pub fn new(density: &'a mut dyn LogDensity, point: &'a mut Point) -> Self {
        Self { density, point, nesting: Nesting::Outermost, jacobian: true, defers: false }
    }

    /// The density and the point, to build another target from.
    pub fn parts(&mut self) -> (&mut dyn LogDensity, &mut Point) {
        (self.density, self.point)
    }

    /// The density's parameters.
    pub fn parameters(&self) -> &Parameters {
        self.density.parameters()
    }

    /// Where the chain stands.
    #[inline]
    pub fn point(&self) -> &Point {
        self.point
    }

    /// The log density at an unconstrained position, Jacobian included.
    #[inline]
    pub fn log_density(&mut self, position: &[f64]) -> Result<f64> {
        control::check()?;
        let result = if self.point.values.is_empty() {
            self.density.log_density(position).map(Some)
        } else {
            self.evaluate_mapped(position, None)
        };
        self.settle(result, position)
    }

    /// As [`log_density`](Self::log_density), and writes the gradient by the position.
    #[inline]
    pub fn log_density_with_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<f64> {
        control::check()?;
        let result = if self.point.values.is_empty() {
            self.density.log_density_with_gradient(position, gradient)
        } else {
            self.evaluate_mapped(position, Some(gradient))
        };
        if let Ok(Some(_)) = result {
            self.point.gradients += 1;
        }
        self.settle(result, position)
    }

    /// Moves the chain to a position whose [`log_density`](Self::log_density) is known.
    #[inline]
    pub fn move_to(&mut self, position: &[f64], log_density: f64) {
        let point = &mut *self.point;
        point.position.copy_from_slice(position);
        point.log_density = log_density;
        if !point.values.is_empty() {
            point.log_jacobian = constrain(self.density, position, &mut point.values);
        }
    }

    /// The log density of values on the user's scale; −∞ if they break a constraint.
    pub fn log_density_of_values(&mut self, values: &[f64]) -> Result<f64> {
        if let Some(variable) = self.parameters().violated(values) {
            let on_bound = variable.is_saturated(values);
            let counts = &mut self.point.counts;
            *(if on_bound { &mut counts.saturated } else { &mut counts.outside_support }) += 1;
            return Ok(f64::NEG_INFINITY);
        }
        control::check()?;
        let result = self.density.log_density(values);
        result.map(|value| self.count(value)).map_err(|source| self.failure_at(source, values))
    }

    /// The log density of values that are known to satisfy the constraints, and its gradient by them.
    #[inline]
    pub(crate) fn evaluate_values(
        &mut self,
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Result<f64> {
        control::check()?;
        let result = match gradient {
            Some(gradient) => {
                self.point.gradients += 1;
                let value = self.density.log_density_with_gradient(values, gradient);
                value.map(|value| value.unwrap_or(f64::NAN))
            }
            None => self.density.log_density(values),
        };
        result.map(|value| self.count(value)).map_err(|source| self.failure_at(source, values))
    }

    /// Counts a gradient that was taken of the density's graph, and not through this target.
    pub(crate) fn count_gradient(&mut self) {
        self.point.counts.evaluations += 1;
        self.point.gradients += 1;
    }

    /// Gives the point another log density of its values, as the density under it has changed.
    pub(crate) fn revalue(&mut self, log_density: f64) {
        self.point.log_density = log_density + self.point.log_jacobian;
    }

    /// The terms of the log density that depend on these elements, at the point's values.
    pub(crate) fn block_log_density(&mut self, block: &[usize]) -> Result<f64> {
        control::check()?;
        match self.density.block_log_density(block, self.point.values(), None) {
            Ok(log_density) => Ok(self.count(log_density.unwrap_or(f64::NAN))),
            Err(source) => Err(self.failure_at(source, self.point.values())),
        }
    }

    /// Moves the chain to values whose [`log_density_of_values`](Self::log_density_of_values)
    /// is known.
    pub fn move_to_values(&mut self, values: &[f64], log_density: f64) {
        let point = &mut *self.point;
        if point.values.is_empty() {
            point.position.copy_from_slice(values);
        } else {
            unconstrain(self.density, values, &mut point.position);
            point.log_jacobian = constrain(self.density, &point.position, &mut point.values);
            // The round trip may have changed the last bits.
            point.values.copy_from_slice(values);
        }
        point.log_density = log_density + point.log_jacobian;
    }

    /// Counts an event of this transition.
    pub fn report(&mut self, event: Event) {
        match event {
            Event::Divergence => self.point.counts.divergences += 1,
            Event::LimitHit => self.point.counts.limit_hits += 1,
        }
    }

    /// Moves the chain to `values`, or says why it cannot stand there.
    pub(crate) fn place(&mut self, values: &[f64]) -> Result<()> {
        let invalid = |cause| Err(Error::InvalidPoint { cause });
        let parameters = self.parameters();
        if values.len() != parameters.len() {
            let (given, needed) = (values.len(), parameters.len());
            return invalid(format!(
                "the point has length {given}, but the parameters have {needed} elements"
            ));
        }
        if let Some(variable) = parameters.violated(values) {
            return invalid(variable.violation(values));
        }
        let log_density = self.log_density_of_values(values)?;
        if !log_density.is_finite() {
            return invalid(self.explain(values));
        }
        self.move_to_values(values, log_density);
        if !self.point.position.iter().all(|u| u.is_finite()) {
            return invalid(format!("{} lies on a bound", self.parameters().describe(values)));
        }
        Ok(())
    }

    /// Makes the point fit for the next sampler, which needs only its values if it `is_blockwise`.
    pub(crate) fn hand_to(&mut self, is_blockwise: bool) -> Result<()> {
        self.defers = is_blockwise;
        self.refresh()
    }

    /// Brings a stale point up to date with its values, unless that is deferred.
    pub(crate) fn refresh(&mut self) -> Result<()> {
        if !self.defers && std::mem::take(&mut self.point.is_stale) {
            let mut values = std::mem::take(&mut self.point.trial_values);
            self.point.values().clone_into(&mut values);
            self.place(&values)?;
            self.point.trial_values = values;
        }
        Ok(())
    }

    /// Runs `work` on points that are wild on purpose, and so counts only its evaluations: a density
    /// that is not finite there is no cause for a warning.
    pub(crate) fn quietly<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let (before, result) = (self.point.counts, work(self));
        self.point.counts = Counts { evaluations: self.point.counts.evaluations, ..before };
        result
    }

    /// The Metropolis-Hastings test of a proposed position. `correction` is the logarithm of the
    /// Hastings ratio, or of the Jacobian of a deterministic move.
    ///
    /// Returns the logarithm of the acceptance ratio, and whether the chain has moved.
    #[inline]
    pub fn propose(
        &mut self,
        position: &[f64],
        correction: f64,
        rng: &mut Generator,
    ) -> Result<(f64, bool)> {
        let log_density = self.log_density(position)?;
        let log_ratio = log_density - self.point.log_density + correction;
        let is_accepted = log_ratio > -rng.sample::<f64, _>(Exp1);
        if is_accepted {
            self.move_to(position, log_density);
        }
        Ok((log_ratio, is_accepted))
    }

    /// The position of `values`, if they satisfy the constraints.
    pub(crate) fn position_of(&mut self, values: &[f64]) -> Option<Vec<f64>> {
        let mut position = vec![0.0; self.parameters().dimension()];
        unconstrain(self.density, values, &mut position);
        let is_valid = self.parameters().violated(values).is_none();
        (is_valid && position.iter().all(|u| u.is_finite())).then_some(position)
    }

    /// Evaluates the density afresh at the chain's position.
    pub(crate) fn reevaluate(&mut self) -> Result<()> {
        let position = std::mem::take(&mut self.point.position);
        let log_density = self.log_density(&position);
        self.point.log_jacobian = constrain(self.density, &position, &mut self.point.values);
        self.point.position = position;
        self.point.log_density = log_density?;
        if self.point.log_density.is_finite() {
            return Ok(());
        }
        let values = self.point.values.clone();
        Err(Error::InvalidPoint { cause: self.explain(&values) })
    }

    /// Says why the density is not finite at `values`.
    pub(crate) fn explain(&mut self, values: &[f64]) -> String {
        let value = self.density.log_density(values).unwrap_or(f64::NAN);
        let term = self.density.explain(values).map(|term| format!(" ({term})"));
        let point = self.parameters().describe(values);
        if value.is_finite() {
            return format!(
                "the log density was not finite at {point}, but is {value} when evaluated there again: make it \
                 a function of the parameters alone"
            );
        }
        format!("the log density is {value} at {point}{}", term.unwrap_or_default())
    }

    /// The values at an unconstrained position.
    pub(crate) fn values_at(&mut self, position: &[f64]) -> Vec<f64> {
        let mut values = vec![0.0; self.parameters().len()];
        constrain(self.density, position, &mut values);
        values
    }

    /// The current point in words.
    pub(crate) fn describe(&self) -> String {
        self.parameters().describe(self.point.values())
    }

    /// The rough operations in a leapfrog step with a diagonal metric. Without a graph, the gradient
    /// counts as a few passes over the coordinates.
    pub(crate) fn step_cost(&mut self) -> f64 {
        let dimension = self.point.position.len() as f64;
        let gradient = self.density.structure().map(|graph| graph.costs().gradient());
        gradient.unwrap_or(20.0 * dimension) + 150.0 + 6.0 * dimension
    }

    /// Whether the density has a gradient. Finding out costs one evaluation.
    pub fn has_gradient(&mut self) -> Result<bool> {
        let position = self.point.position.clone();
        match self.log_density_with_gradient(&position, &mut vec![0.0; position.len()]) {
            Err(Error::NoGradient { .. }) => Ok(false),
            result => result.map(|_| true),
        }
    }

    /// Refuses integer parameters on behalf of a sampler that moves continuously.
    pub(crate) fn require_continuous(&self, sampler: &str) -> Result<()> {
        self.parameters().first_integer().map_or(Ok(()), |variable| {
            Err(Error::invalid(
                format!("the parameter `{}`", variable.name),
                "an integer",
                format!("{sampler} cannot move it; use `sample`, or `Gibbs` with `enumerate`"),
            ))
        })
    }

    fn evaluate_mapped(
        &mut self,
        position: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        if let Some(transform) = self.density.transform() {
            if gradient.is_some() && !transform.has_gradient() {
                return Ok(None);
            }
            return transform
                .unconstrained_log_density(position, self.jacobian, gradient)
                .map(Some);
        }
        let Point { values, trial_values, trial_gradient, counts, .. } = &mut *self.point;
        trial_values.resize(values.len(), 0.0);
        let parameters = self.density.parameters();
        let log_jacobian = parameters.constrain(position, trial_values);
        let log_jacobian = if self.jacobian { log_jacobian } else { 0.0 };
        if parameters.violated(trial_values).is_some() {
            counts.saturated += 1;
            return Ok(Some(f64::NEG_INFINITY));
        }
        let Some(gradient) = gradient else {
            return Ok(Some(self.density.log_density(trial_values)? + log_jacobian));
        };
        trial_gradient.resize(values.len(), 0.0);
        let value = self.density.log_density_with_gradient(trial_values, trial_gradient)?;
        self.density.parameters().pull_back(
            position,
            trial_values,
            trial_gradient,
            self.jacobian,
            gradient,
        );
        Ok(value.map(|value| value + log_jacobian))
    }

    #[inline]
    fn settle(&mut self, result: Evaluation<Option<f64>>, position: &[f64]) -> Result<f64> {
        match result {
            Ok(Some(log_density)) => Ok(self.count(log_density)),
            Ok(None) => Err(Error::NoGradient { sampler: "this sampler" }),
            Err(source) => {
                let values = self.values_at(position);
                Err(self.failure_at(source, &values))
            }
        }
    }

    #[cold]
    fn failure_at(
        &self,
        source: Box<dyn std::error::Error + Send + Sync>,
        values: &[f64],
    ) -> Error {
        Error::Density { point: self.parameters().describe(values), source }
    }

    #[inline]
    pub(super) fn count(&mut self, log_density: f64) -> f64 {
        let counts = &mut self.point.counts;
        counts.evaluations += 1;
        if log_density.is_finite() {
            return log_density;
        }
        *(if log_density < 0.0 { &mut counts.outside_support } else { &mut counts.not_finite }) +=
            1;
        f64::NEG_INFINITY
    }
}

fn constrain(density: &mut dyn LogDensity, position: &[f64], values: &mut [f64]) -> f64 {
    match density.transform() {
        Some(transform) => transform.constrain(position, values),
        None => density.parameters().constrain(position, values),
    }
}

fn unconstrain(density: &mut dyn LogDensity, values: &[f64], position: &mut [f64]) {
    match density.transform() {
        Some(transform) => transform.unconstrain(values, position),
        None => density.parameters().unconstrain(values, position),
    }
}
