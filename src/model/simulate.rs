//! Draws from the prior and of the outcomes.

use super::distribution::Order;
use super::plan::Part;
use super::{Model, transform};
use crate::density::{Evaluation, Prior, Role, Schema};
use crate::{Error, Generator, Result};

impl Prior for Model {
    fn defect(&self) -> Option<String> {
        self.definition.defect()
    }

    fn draw(&mut self, values: &mut [f64], rng: &mut Generator) -> Evaluation<()> {
        if let Some(defect) = self.defect() {
            return Err(defect.into());
        }
        super::check_length(values.len(), self.definition.parameters.len())?;
        for index in 0..self.definition.priors.len() {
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
        let (schema, values) = self.observed_data();
        schema.names.into_iter().zip(values).collect()
    }

    pub(crate) fn observed_data(&self) -> (Schema, Vec<f64>) {
        let (model, mut schema, mut values) = (&*self.definition, Schema::default(), Vec::new());
        for site in model.sites.iter().filter(|site| site.is_outcome()) {
            if let Some(data) = model.graph[site.value].constant() {
                schema.add(model.variable(&site.name, site.value, Role::Outcome));
                values.extend_from_slice(data);
            }
        }
        (schema, values)
    }

    /// What [`draw_outcomes`](Self::draw_outcomes) writes.
    pub(crate) fn outcomes(&self) -> Schema {
        let outcomes = self.definition.sites.iter().filter(|site| site.is_outcome());
        Schema::of(
            outcomes.map(|site| self.definition.variable(&site.name, site.value, Role::Outcome)),
        )
    }

    /// Draws a site's value given the parameters. A draw whose arguments are invalid is NaN.
    fn draw_site(&mut self, site: usize, values: &[f64], out: &mut [f64], rng: &mut Generator) {
        if let Some((distribution, plan)) = self.definition.distribution(site) {
            distribution.draw(&Vec::from_iter(plan.outputs(&mut self.workspace, values)), out, rng);
        }
    }

    /// Draws every observed and predicted variable, given the parameters.
    pub(crate) fn draw_outcomes(
        &mut self,
        values: &[f64],
        mut out: &mut [f64],
        rng: &mut Generator,
    ) {
        for index in 0..self.definition.sites.len() {
            let site = &self.definition.sites[index];
            if site.is_outcome() {
                let own = out.split_off_mut(..self.definition.graph[site.value].len());
                self.draw_site(index, values, own.unwrap_or_default(), rng);
            }
        }
    }

    /// Draws one parameter from its prior, given the earlier ones in `values`.
    pub(crate) fn draw_parameter(&mut self, index: usize, values: &mut [f64], rng: &mut Generator) {
        let site = self.definition.priors[index];
        let mut drawn = vec![0.0; self.definition.parameters.variables()[index].values.len()];
        self.draw_site(site, values, &mut drawn, rng);
        let variable = &self.definition.parameters.variables()[index];
        if self.definition.sites[site].region().is_some_and(|region| region.order != Order::Any) {
            let rows = drawn.chunks_mut(variable.width());
            rows.for_each(|row| row.sort_unstable_by(f64::total_cmp));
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
            let terms = self
                .plans
                .blocks
                .touched_elements(model, &block)
                .map(|(term, _)| &model.terms[term]);
            let mut priors =
                terms.filter(|x| x.part != Part::Likelihood).map(|x| &*model.sites[x.site].name);
            let kept = priors
                .find(|name| !names.contains(name))
                .map(|name| format!("`{name}` depends on it: make that new too, or leave it out"));
            if let Some(cause) = model.sites[model.priors[index]].defect().or(kept) {
                let name = format!("the new parameter `{name}`");
                return Err(Error::invalid(name, "not one to draw from its prior", cause));
            }
            places.insert(index);
        }
        Ok(places.into_iter().collect())
    }
}
