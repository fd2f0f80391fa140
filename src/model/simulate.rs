//! Draws from the prior and of the outcomes, and the likelihood of each observation.

use super::definition::Definition;
use super::distribution::Recipe;
use super::plan::Workspace;
use super::{Model, transform};
use crate::Generator;
use crate::density::{Evaluation, Prior};

impl Definition {
    /// Draws a variable given the parameters' `values`. A draw whose arguments are invalid is NaN.
    fn draw(
        &self,
        recipe: &Recipe,
        workspace: &mut Workspace,
        values: &[f64],
        out: &mut [f64],
        rng: &mut Generator,
    ) {
        let plan = recipe.plan.get_or_init(|| Box::new(self.compile(&[], &recipe.args)));
        recipe.draw(&plan.outputs(workspace, values).collect::<Vec<_>>(), out, rng);
    }
}

impl Prior for Model {
    fn defect(&self) -> Option<String> {
        self.definition.defect.clone()
    }

    fn draw(&mut self, values: &mut [f64], rng: &mut Generator) -> Evaluation<()> {
        let model = &*self.definition;
        if let Some(defect) = &model.defect {
            return Err(defect.as_str().into());
        }
        super::check_length(values.len(), model.parameters.len())?;
        let mut drawn = Vec::new();
        for (variable, latent) in model.parameters.variables().iter().zip(&model.latents) {
            drawn.resize(variable.values.len(), 0.0);
            model.draw(&latent.recipe, &mut self.workspace, values, &mut drawn, rng);
            if latent.sorted {
                let rows = drawn.chunks_mut(latent.recipe.shape.width());
                rows.for_each(|row| row.sort_by(f64::total_cmp));
            }
            if drawn.iter().any(|x| x.is_nan()) {
                return Err(format!(
                    "the prior of `{}` got an invalid argument from the parameters drawn before \
                     it: give those priors that keep it valid",
                    variable.name
                )
                .into());
            }
            values[variable.values.clone()].copy_from_slice(&drawn);
            transform::keep_inside(variable, values);
        }
        Ok(())
    }

    fn log_likelihood(&mut self, values: &[f64]) -> Evaluation {
        self.evaluate(values, [0.0, 1.0, 0.0, 0.0], None)
    }

    fn set_likelihood_power(&mut self, power: f64) {
        self.likelihood_power = power;
    }
}

impl Model {
    /// The name and value of each observed element, in the order of the `observe` statements.
    pub fn observed(&self) -> Vec<(String, f64)> {
        let model = &*self.definition;
        let observed = model.outcomes.iter().filter_map(|outcome| {
            let data = model.graph[outcome.data?].constant()?;
            Some(outcome.recipe.shape.element_names(&outcome.name).zip(data.iter().copied()))
        });
        observed.flatten().collect()
    }

    /// The names of the elements that [`draw_outcomes`](Self::draw_outcomes) writes.
    pub(crate) fn outcome_names(&self) -> Vec<String> {
        let outcomes = self.definition.outcomes.iter();
        outcomes.flat_map(|outcome| outcome.recipe.shape.element_names(&outcome.name)).collect()
    }

    /// Draws every observed and predicted variable, given the parameters.
    pub(crate) fn draw_outcomes(
        &mut self,
        values: &[f64],
        mut out: &mut [f64],
        rng: &mut Generator,
    ) {
        for outcome in &self.definition.outcomes {
            let (own, rest) = out.split_at_mut(outcome.recipe.shape.len());
            self.definition.draw(&outcome.recipe, &mut self.workspace, values, own, rng);
            out = rest;
        }
    }

    /// The names of the observations that [`pointwise`](Self::pointwise) writes.
    pub(crate) fn pointwise_names(&self) -> Vec<String> {
        let model = &*self.definition;
        let terms = model.likelihood_terms();
        terms.flat_map(|term| model.graph[term.node].shape.element_names(&term.name)).collect()
    }

    /// Writes the log likelihood of each observation.
    pub(crate) fn pointwise(&mut self, values: &[f64], out: &mut [f64]) {
        self.definition.pointwise_plan().write_outputs(&mut self.workspace, values, out);
    }
}
