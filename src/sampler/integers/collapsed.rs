//! Sampling the continuous parameters with the integers summed out, then drawing those back.

use serde::{Deserialize, Serialize};

use super::Enumerate;
use super::enumerate::EnumerateState;
use crate::density::{Evaluation, LogDensity, Parameters};
use crate::math::special::log_sum_exp;
use crate::math::vector::add_scaled;
use crate::sampler::compose::{BoxedState, forward};
use crate::sampler::{BoxedSampler, Conditional, Gaussian, Sampler, Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// Without a graph, each state costs a whole evaluation.
const MOST_STATES: f64 = 128.0;

/// Gives `work` the density with its integers summed out, if that is cheap.
pub(crate) fn with_summed<T>(
    density: &mut dyn LogDensity,
    groups: &[Vec<usize>],
    work: impl FnOnce(&mut dyn LogDensity) -> T,
) -> Option<T> {
    if let Some(structure) = density.structure() {
        return structure.terms().summed(groups).map(work);
    }
    let is_cheap =
        density.transform().is_none() && density.parameters().states(&groups[0]) <= MOST_STATES;
    if !is_cheap {
        return None;
    }
    Some(work(&mut Summed { whole: density, integers: &groups[0], buffers: Default::default() }))
}

/// The sum of a density over all states of its integers.
struct Summed<'a> {
    whole: &'a mut dyn LogDensity,
    integers: &'a [usize],
    /// The values and the gradient of one state.
    buffers: [Vec<f64>; 2],
}

impl Summed<'_> {
    fn sum(&mut self, values: &[f64], mut gradient: Option<&mut [f64]>) -> Evaluation<Option<f64>> {
        let [own, slopes] = &mut self.buffers;
        values.clone_into(own);
        slopes.resize(values.len(), 0.0);
        if let Some(gradient) = &mut gradient {
            gradient.fill(0.0);
        }
        let mut total = f64::NEG_INFINITY;
        for state in 0..self.whole.parameters().states(self.integers) as usize {
            self.whole.parameters().set_state(self.integers, state, own);
            let term = match gradient {
                Some(_) => self.whole.log_density_with_gradient(own, slopes)?,
                None => Some(self.whole.log_density(own)?),
            };
            let Some(term) = term else { return Ok(None) };
            if term.is_finite() {
                total = log_sum_exp(&[total, term]);
                // The gradient is a running mean of the states' gradients, weighted by their shares.
                let share = (term - total).exp();
                if let Some(gradient) = &mut gradient
                    && share >= f64::MIN_POSITIVE
                {
                    add_scaled(slopes, -1.0, gradient);
                    add_scaled(gradient, share, slopes);
                }
            }
        }
        Ok(Some(total))
    }
}

impl LogDensity for Summed<'_> {
    fn parameters(&self) -> &Parameters {
        self.whole.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok(self.sum(values, None)?.unwrap_or(f64::NAN))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.sum(values, Some(gradient))
    }
}

/// Runs a sampler on the marginal of the continuous parameters.
#[derive(Clone)]
pub(crate) struct Collapsed {
    /// The integers, in groups that [`Enumerate`] draws exactly.
    pub groups: Vec<Vec<usize>>,
    pub integers: Enumerate,
    pub sampler: BoxedSampler<'static>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CollapsedState {
    continuous: Conditional,
    inner: BoxedState,
    integers: EnumerateState,
}

impl Collapsed {
    /// Gives `work` the marginal. It leaves the integers to be drawn.
    fn marginal<T>(
        &self,
        continuous: &mut Conditional,
        target: &mut Target,
        work: impl FnOnce(&mut Target) -> Result<T>,
    ) -> Result<T> {
        let nesting = target.nesting;
        let point = &mut *target.point;
        let on_summed = |summed: &mut dyn LogDensity| {
            continuous
                .with(&mut Target { nesting, defers: true, ..Target::new(summed, point) }, work)
        };
        let changed = || Err(Error::State { cause: "the target can no longer be summed".into() });
        with_summed(target.density, &self.groups, on_summed).unwrap_or_else(changed)
    }

    fn advance(
        &self,
        state: &mut CollapsedState,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<bool> {
        let CollapsedState { continuous, inner, integers } = state;
        let is_over =
            self.marginal(continuous, target, |x| self.sampler.advance(inner, x, warmup, rng))?;
        self.integers.step(integers, target, rng)?;
        Ok(is_over)
    }
}

impl Sampler for Collapsed {
    type State = CollapsedState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<CollapsedState> {
        let mut continuous =
            Conditional::new(target.parameters().variable_names(false), target.parameters())?;
        let inner = self.marginal(&mut continuous, target, |x| self.sampler.start(x, rng))?;
        target.refresh()?;
        Ok(CollapsedState { continuous, inner, integers: self.integers.start(target, rng)? })
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        self.advance(state, target, None, rng).map(drop)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.advance(state, target, Some(warmup), rng)
    }

    forward!(self, state => self.sampler, state.inner; adopt, forget, statistics, approximation);

    fn tuning(&self, state: &CollapsedState) -> Tuning {
        let mut tuning = self.sampler.tuning(&state.inner);
        tuning.method += ", integers summed out";
        tuning
    }
}
