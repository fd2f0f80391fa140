//! Draws from the prior and of the outcomes.

use super::distribution::Order;

use super::{Model, transform};
use crate::Generator;
use crate::density::{Evaluation, Prior, Role, Schema};

/// How many of the first elements of a draw are known, by its index.
type Known<'k> = &'k dyn Fn(usize) -> usize;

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
            self.draw_parameter(index, &|_| 0, values, rng);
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

    fn likelihood_power(&self) -> f64 {
        self.likelihood_power
    }
}

impl Model {
    /// The name and value of each observed element that is not missing, in the order of the `observe` statements.
    pub fn observed(&self) -> Vec<(String, f64)> {
        let (schema, values) = self.observed_data();
        schema.names.into_iter().zip(values).filter(|x| !x.1.is_nan()).collect()
    }

    /// Missing values are NaN.
    pub(crate) fn observed_data(&self) -> (Schema, Vec<f64>) {
        let (model, mut schema, mut values) = (&*self.definition, Schema::default(), Vec::new());
        for site in model.sites.iter().filter(|site| site.is_outcome()) {
            if let Some(data) = model.graph[site.value].constant() {
                schema.add(site.variable(Role::Outcome));
                values.extend_from_slice(data);
            }
        }
        (schema, values)
    }

    /// The name of each outcome that has data, and each datum with its place among all outcomes.
    pub(crate) fn observed_outcomes(&self) -> Vec<(String, Vec<(usize, f64)>)> {
        let (model, mut start, mut found) = (&*self.definition, 0, Vec::new());
        for site in model.sites.iter().filter(|site| site.is_outcome()) {
            let data =
                model.graph[site.value].constant().into_iter().flat_map(|x| x.iter().copied());
            let data = Vec::from_iter((start..).zip(data).filter(|x| !x.1.is_nan()));
            found.extend((!data.is_empty()).then(|| (site.name.clone(), data)));
            start += model.graph[site.value].len();
        }
        found
    }

    /// The length of [`outcomes`](Self::outcomes), without the memory for a name of each.
    #[cfg(feature = "plot")]
    pub(crate) fn outcome_count(&self) -> usize {
        let model = &*self.definition;
        model
            .sites
            .iter()
            .filter(|site| site.is_outcome())
            .map(|site| model.graph[site.value].len())
            .sum()
    }

    /// What [`draw_outcomes`](Self::draw_outcomes) writes.
    pub(crate) fn outcomes(&self) -> Schema {
        let outcomes = self.definition.sites.iter().filter(|site| site.is_outcome());
        Schema::of(outcomes.map(|site| site.variable(Role::Outcome)))
    }

    /// Draws a site's value given the parameters, but for what is `known` of each draw. One whose
    /// arguments are invalid is NaN.
    fn draw_site(
        &mut self,
        site: usize,
        values: &[f64],
        known: Known,
        is_given_data: bool,
        out: &mut [f64],
        rng: &mut Generator,
    ) {
        if let Some((distribution, plan)) = self.definition.distribution(site) {
            distribution.draw(
                &Vec::from_iter(plan.outputs(&mut self.workspace, values)),
                known,
                is_given_data,
                out,
                rng,
            );
        }
        self.definition.sites[site].recorded.iter().for_each(|recorded| recorded.censor(out, rng));
    }

    /// Draws every observed and predicted variable, given the parameters.
    pub(crate) fn draw_outcomes(
        &mut self,
        values: &[f64],
        is_given_data: bool,
        mut out: &mut [f64],
        rng: &mut Generator,
    ) {
        for index in 0..self.definition.sites.len() {
            let site = &self.definition.sites[index];
            if site.is_outcome() {
                let own = out.split_off_mut(..self.definition.graph[site.value].len());
                self.draw_site(index, values, &|_| 0, is_given_data, own.unwrap_or_default(), rng);
            }
        }
    }

    /// Draws one parameter from its prior, given the earlier ones in `values`.
    pub(super) fn draw_parameter(
        &mut self,
        index: usize,
        known: Known,
        values: &mut [f64],
        rng: &mut Generator,
    ) {
        let site = self.definition.priors[index];
        let mut drawn =
            values[self.definition.parameters.variables()[index].values.clone()].to_vec();
        self.draw_site(site, values, known, false, &mut drawn, rng);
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
}
