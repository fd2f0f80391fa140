//! Draws from the prior and of the outcomes.

use super::definition::Definition;
use super::distribution::Recipe;
use super::plan::{Part, Workspace};
use super::{Model, transform};
use crate::density::{Evaluation, Prior};
use crate::{Error, Generator, Result};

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
        if let Some(defect) = &self.definition.defect {
            return Err(defect.as_str().into());
        }
        super::check_length(values.len(), self.definition.parameters.len())?;
        for index in 0..self.definition.latents.len() {
            self.draw_parameter(index, values, rng);
            let variable = &self.definition.parameters.variables()[index];
            if values[variable.values.clone()].iter().any(|x| x.is_nan()) {
                return Err(format!(
                    "the prior of `{}` got an invalid argument from the parameters drawn before \
                     it: give those priors that keep it valid",
                    variable.name
                )
                .into());
            }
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

    /// Draws one parameter from its prior, given the earlier ones in `values`.
    pub(crate) fn draw_parameter(&mut self, index: usize, values: &mut [f64], rng: &mut Generator) {
        let model = &*self.definition;
        let (variable, latent) = (&model.parameters.variables()[index], &model.latents[index]);
        let mut drawn = vec![0.0; variable.values.len()];
        model.draw(&latent.recipe, &mut self.workspace, values, &mut drawn, rng);
        if latent.sorted {
            let rows = drawn.chunks_mut(latent.recipe.shape.width());
            rows.for_each(|row| row.sort_by(f64::total_cmp));
        }
        values[variable.values.clone()].copy_from_slice(&drawn);
        if drawn.iter().all(|x| !x.is_nan()) {
            transform::keep_inside(variable, values);
        }
    }

    /// The places of the named parameters in order, if they can be drawn given all the others.
    pub(crate) fn drawable(&self, names: &[&str]) -> Result<Vec<usize>> {
        let (model, mut places) = (&*self.definition, std::collections::BTreeSet::new());
        let variables = model.parameters.variables();
        for &name in names {
            let index = variables.iter().position(|variable| variable.name == name);
            let index =
                index.ok_or_else(|| Error::unknown(name, variables.iter().map(|x| &x.name)))?;
            let block: Vec<usize> = variables[index].values.clone().collect();
            let mut terms = model.touched_elements(&block).map(|(term, _)| &model.terms[term]);
            let kept = terms.find(|x| x.part != Part::Likelihood && !names.contains(&&*x.name));
            let kept = kept.map(|term| {
                format!("`{}` depends on it: make that new too, or leave it out", term.name)
            });
            if let Some(cause) = model.latents[index].defect.clone().or(kept) {
                let name = format!("the new parameter `{name}`");
                return Err(Error::invalid(name, "not one to draw from its prior", cause));
            }
            places.insert(index);
        }
        Ok(places.into_iter().collect())
    }
}
