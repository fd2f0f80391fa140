//! Models: priors and likelihoods written as expressions, with an exact gradient.
//!
//! [`Model::build`] runs your closure once, to collect its sites: each value with its
//! distribution. They are lowered to a graph of array operations, which is compiled and evaluated
//! forwards and backwards in one buffer.
//! [`Builder`] has the statements, [`Expr`] the operations, and [`distribution`] the
//! distributions, which the prelude exports too.

mod arrays;
mod axes;
mod block;
mod bounding;
mod builder;
mod checks;
mod counts;
mod data_statistics;
mod definition;
pub mod distribution;
mod effects;
mod explain;
mod expr;
mod factor;
mod forecast;
mod graph;
mod imputed;
mod influence;
mod intervals;
mod kernel;
mod levels;
mod limits;
mod lower;
mod moments;
mod observed;
mod operation;
mod outcome;
mod parts;
mod plan;
mod pointwise;
mod prior_draws;
mod recorded;
mod room;
mod shape;
mod simulate;
mod site;
mod sparse;
mod stated;
mod steps;
mod structure;
mod summed;
#[cfg(feature = "plot")]
mod survival;
#[cfg(feature = "plot")]
mod tail_chances;
mod top_priors;
mod transform;
mod values;
mod variants;

use std::fmt;
use std::sync::{Arc, OnceLock};

pub use crate::density::Data;
pub use axes::Axes;
pub use builder::Builder;
pub use expr::{Expr, Operand};
pub use factor::Factor;
pub(crate) use forecast::Forecast;
pub(crate) use influence::LocalElement;
pub(crate) use moments::Moments;
pub use operation::{Adjoints, Inputs, Operation};
#[cfg(feature = "plot")]
pub(crate) use outcome::{Outcome, OutcomeRow};
pub use parts::{Covariance, Dose, Ode, StateSpace};
pub(crate) use pointwise::Pointwise;
pub use shape::Shape;
#[cfg(feature = "plot")]
pub(crate) use simulate::Observed;
pub use sparse::Sparse;
pub(crate) use steps::Steps;

use crate::Result;
use crate::density::{Evaluation, LogDensity, Parameters, Prior, Schema, Structure, Transform};
use block::{BlockPlan, Blocks};
use definition::Definition;
use plan::{Parts, Plan, Workspace};

/// A prior and a likelihood, compiled to a [`LogDensity`] with an exact gradient.
///
/// Clones share the program and the data, and own only their buffers. After its first call of a
/// kind, a clone evaluates without allocating.
///
/// ```
/// use ergodic::prelude::*;
///
/// let (x, y) = ([0.2, 0.9, 1.4], [0.3, 1.1, 1.2]);
/// let mut line = Model::build(|m| {
///     let intercept = m.param("intercept", normal(0.0, 10.0));
///     let slope = m.param("slope", normal(0.0, 10.0));
///     let sigma = m.param("sigma", half_normal(1.0));
///     m.observe("y", &y, normal(intercept + slope * &x, sigma));
/// })?;
/// assert_eq!(line.parameters().names(), ["intercept", "slope", "sigma"]);
/// assert!(line.log_density(&[0.0, 1.0, 0.5]).unwrap().is_finite());
/// # Ok::<(), ergodic::Error>(())
/// ```
pub struct Model {
    definition: Arc<Definition>,

    plans: Arc<Plans>,
    workspace: Workspace,
    likelihood_power: f64,
    /// The block that was evaluated last, and its plan.
    block: (Vec<usize>, BlockPlan),
    /// This clone's copy of the model without its integers.
    summed: Option<Box<Model>>,
}

/// What is made of a definition when it is first needed, for all clones.
#[derive(Default)]
struct Plans {
    blocks: Blocks,
    unconstrained: Unconstrained,
    summed: OnceLock<Option<Model>>,
}

/// The plans that work on, or lead to, the unconstrained scale.
#[derive(Default)]
struct Unconstrained {
    density: OnceLock<Plan>,
    /// Gives the log Jacobian, then each parameter.
    values: OnceLock<Plan>,
    /// Gives each parameter's two bounds, from the values.
    bounds: OnceLock<Plan>,
}

impl Model {
    /// Traces the statements that `define` makes.
    ///
    /// A mistake in them is an [`InvalidModel`](crate::Error::InvalidModel) error that names the
    /// variable: lengths that differ, a name used twice, an index out of range, data that are NaN
    /// or outside the support, or a constant such as a negative scale. The expressions may
    /// compute up to 500 million numbers.
    pub fn build(define: impl FnOnce(&Builder)) -> Result<Self> {
        let builder = Builder::new();
        define(&builder);
        Ok(Self::sharing(Arc::new(builder.finish()?), Arc::default(), 1.0))
    }

    fn sharing(definition: Arc<Definition>, plans: Arc<Plans>, likelihood_power: f64) -> Self {
        let (workspace, block) = Default::default();
        Self { definition, plans, workspace, likelihood_power, block, summed: None }
    }

    fn weights(&self) -> Parts {
        [1.0, self.likelihood_power, 0.0, 0.0]
    }

    fn evaluate(
        &mut self,
        values: &[f64],
        weights: Parts,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation {
        let (plan, len) = (self.definition.density_plan(), self.definition.parameters.len());
        evaluate(plan, &mut self.workspace, values, len, weights, gradient)
    }
}

#[inline]
fn check_length(given: usize, needed: usize) -> Evaluation<()> {
    if given == needed {
        return Ok(());
    }
    Err(format!("the model was given {given} numbers, but needs {needed}").into())
}

/// Sums a plan over `len` inputs, and writes the whole gradient.
#[inline]
fn evaluate(
    plan: &Plan,
    workspace: &mut Workspace,
    inputs: &[f64],
    len: usize,
    weights: Parts,
    mut gradient: Option<&mut [f64]>,
) -> Evaluation {
    check_length(inputs.len(), len)?;
    if let Some(gradient) = &mut gradient {
        check_length(gradient.len(), len)?;
        if !plan.fills(len) {
            gradient.fill(0.0);
        }
    }
    Ok(plan.sum(workspace, inputs, weights, gradient))
}

impl Clone for Model {
    fn clone(&self) -> Self {
        Self::sharing(Arc::clone(&self.definition), Arc::clone(&self.plans), self.likelihood_power)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Model")
            .field("parameters", self.parameters())
            .finish_non_exhaustive()
    }
}

impl LogDensity for Model {
    fn parameters(&self) -> &Parameters {
        &self.definition.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.evaluate(values, self.weights(), None)
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.has_gradient()
            .then(|| self.evaluate(values, self.weights(), Some(gradient)))
            .transpose()
    }

    fn block_log_density(
        &mut self,
        block: &[usize],
        values: &[f64],
        mut gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        if gradient.is_some() && !self.has_gradient() {
            return Ok(None);
        }
        let (len, weights) = (self.parameters().len(), self.weights());
        check_length(values.len(), len)?;
        if self.block.0 != block {
            if let Some(index) = block.iter().find(|&&index| index >= len) {
                return Err(format!("the block has element {index}, but there are {len}").into());
            }
            self.block.1 = self.plans.blocks.plan(&self.definition, block);
            block.clone_into(&mut self.block.0);
        }
        let Some(plan) = &self.block.1 else {
            return self.evaluate(values, weights, gradient).map(Some);
        };
        if let Some(gradient) = &mut gradient {
            check_length(gradient.len(), len)?;
            block.iter().for_each(|&index| gradient[index] = 0.0);
        }
        Ok(Some(plan.sum(&mut self.workspace, values, weights, gradient)))
    }

    fn transform(&mut self) -> Option<&mut dyn Transform> {
        Some(self)
    }

    fn prior(&mut self) -> Option<&mut dyn Prior> {
        Some(self)
    }

    fn structure(&mut self) -> Option<Structure<'_>> {
        Some(Structure::new(self))
    }

    fn derived_names(&self) -> Vec<String> {
        self.derived().names
    }

    fn derived(&self) -> Schema {
        let model = &*self.definition;
        Schema::of(model.derived.iter().map(|(variable, _)| variable.clone()))
    }

    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        self.definition.derived_plan().write_outputs(&mut self.workspace, values, derived);
    }

    fn explain(&mut self, values: &[f64]) -> Option<String> {
        self.definition.explain(values)
    }
}
