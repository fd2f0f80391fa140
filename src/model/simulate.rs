//! Draws from the prior and of the outcomes.

use super::distribution::{Conditional, Order};
use super::site::Site;
use super::{Model, transform};
use crate::Generator;
use crate::density::{Evaluation, Prior, Role, Schema};

/// How many of the first elements of a draw are known, by its index, if any are.
type Known<'k> = Option<&'k dyn Fn(usize) -> usize>;

/// The data of an outcome that are there and have a weight, written out.
#[cfg_attr(not(feature = "plot"), expect(dead_code))]
pub(crate) struct Observed {
    pub name: String,
    /// The place of each among all outcomes.
    pub places: Vec<usize>,
    /// An interval has its middle here.
    pub values: Vec<f64>,
    pub weights: Vec<f64>,
}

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
            self.draw_parameter(index, None, values, rng);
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
    /// [Counted](super::distribution::Distribution::counted) rows are written out, as their replicates are.
    pub fn observed(&self) -> Vec<(String, f64)> {
        let (schema, values) = self.observed_data();
        schema.names.into_iter().zip(values).filter(|x| !x.1.is_nan()).collect()
    }

    /// Missing values are NaN.
    pub(crate) fn observed_data(&self) -> (Schema, Vec<f64>) {
        let mut schema = Schema::default();
        let mut values = Vec::new();
        for site in self.definition.sites.iter().filter(|site| site.is_outcome()) {
            if let Some(data) = self.written_data(site) {
                schema.add(site.written_out(site.variable(Role::Outcome)));
                values.extend(data.map(|(value, _)| value));
            }
        }
        (schema, values)
    }

    /// Each element of an outcome's data with its weight, written out, if it has data.
    fn written_data(&self, site: &Site) -> Option<impl Iterator<Item = (f64, f64)>> {
        let data = self.definition.graph[site.value].constant()?;
        let width = site.distribution.as_ref()?.set.shape().len();
        Some(site.written_draws().flat_map(move |draw| {
            let weight = site.recorded.as_ref().map_or(1.0, |recorded| recorded.weight_of(draw));
            data[draw * width..][..width].iter().map(move |&value| (value, weight))
        }))
    }

    /// Each outcome that has data.
    pub(crate) fn observed_outcomes(&self) -> Vec<Observed> {
        let model = &*self.definition;
        let mut start = 0;
        let mut found = Vec::new();
        for site in model.sites.iter().filter(|site| site.is_outcome()) {
            let mut observed = Observed {
                name: site.name.clone(),
                places: Vec::new(),
                values: Vec::new(),
                weights: Vec::new(),
            };
            let intervals = site
                .recorded
                .as_ref()
                .and_then(|x| x.intervals.as_ref())
                .zip(site.distribution.as_ref());
            let mut draws = site.written_draws();
            for (k, (mut value, weight)) in
                self.written_data(site).into_iter().flatten().enumerate()
            {
                if let Some((intervals, distribution)) = intervals
                    && let Some(draw) = draws.next()
                {
                    value = intervals.middle(draw, value, distribution.set);
                }
                if !value.is_nan() && weight > 0.0 {
                    observed.places.push(start + k);
                    observed.values.push(value);
                    observed.weights.push(weight);
                }
            }
            if !observed.places.is_empty() {
                found.push(observed);
            }
            start += model.written_len(site);
        }
        found
    }

    /// Whether the outcome of this name was given weights.
    #[cfg(feature = "plot")]
    pub(crate) fn is_weighted(&self, name: &str) -> bool {
        let sites = self.definition.sites.iter().filter(|site| site.name == name);
        sites.filter_map(|site| site.recorded.as_ref()).any(|x| x.copy_weights.is_some())
    }

    /// The length of [`outcomes`](Self::outcomes), without the memory for a name of each.
    pub(crate) fn outcome_count(&self) -> usize {
        let model = &*self.definition;
        model
            .sites
            .iter()
            .filter(|site| site.is_outcome())
            .map(|site| model.written_len(site))
            .sum()
    }

    /// What [`draw_outcomes`](Self::draw_outcomes) writes.
    pub(crate) fn outcomes(&self) -> Schema {
        let outcomes = self.definition.sites.iter().filter(|site| site.is_outcome());
        Schema::of(outcomes.map(|site| site.written_out(site.variable(Role::Outcome))))
    }

    /// Draws a site's value given the parameters, but for what is `known` of each draw. One whose
    /// arguments are invalid is NaN. Limits that were only estimated are not applied.
    pub(super) fn draw_site(
        &mut self,
        site: usize,
        values: &[f64],
        known: Known,
        is_given_data: bool,
        out: &mut [f64],
        rng: &mut Generator,
    ) {
        if let Some((distribution, plan)) = self.definition.distribution(site) {
            let mut args = Vec::from_iter(plan.outputs(&mut self.workspace, values));
            let site = &self.definition.sites[site];
            let written;
            if site.counts().is_some() {
                written = distribution.written_out(&args, &Vec::from_iter(site.written_draws()));
                args = written.iter().map(Vec::as_slice).collect();
            }
            match known {
                Some(known) => distribution.draw_singly(&args, known, is_given_data, out, rng),
                None => distribution.draw_all(&args, is_given_data, out, rng),
            }
        }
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
                let own = out.split_off_mut(..self.definition.written_len(site));
                let own = own.unwrap_or_default();
                self.draw_site(index, values, None, is_given_data, own, rng);
                self.definition.sites[index].censor(own, rng);
                if is_given_data {
                    self.draw_gaps(index, values, own, rng);
                }
            }
        }
    }

    /// Overwrites the gaps within the draws of a site's `replicate`, given the data of the same draws.
    fn draw_gaps(
        &mut self,
        site: usize,
        values: &[f64],
        replicate: &mut [f64],
        rng: &mut Generator,
    ) {
        let model = &*self.definition;
        let site = &model.sites[site];
        let gaps = site.recorded.as_ref().and_then(|recorded| recorded.gaps.as_ref());
        let (Some(gaps), Some(data)) = (gaps, model.graph[site.value].constant()) else { return };
        let plan = gaps.plan.get_or_init(|| model.compile(&[], &Vec::from_iter(gaps.arguments())));
        let mut outputs = plan.outputs(&mut self.workspace, values);
        for Conditional { pattern, distribution } in &gaps.conditionals {
            let (width, count) = (pattern.width, pattern.free.len());
            let (mut rows, mut copies) = (Vec::new(), Vec::new());
            for (row, &draw) in pattern.draws.iter().enumerate() {
                copies.extend(site.copies(draw));
                rows.resize(copies.len(), row);
            }
            let mut drawn = vec![0.0; rows.len() * count];
            if let Some(distribution) = distribution {
                let args = Vec::from_iter(outputs.by_ref().take(distribution.args.len()));
                distribution.draw_at(&args, &rows, &mut drawn, rng);
            }
            for (k, (row, copy)) in rows.into_iter().zip(copies).enumerate() {
                let (drawn, out) = (&drawn[k * count..][..count], &mut replicate[copy * width..]);
                for (&gap, &value) in pattern.free.iter().zip(drawn) {
                    out[gap] = value;
                }
                if let Some(closing) = pattern.closing {
                    let known =
                        data[pattern.draws[row] * width..][..width].iter().filter(|x| !x.is_nan());
                    out[closing] = -known.chain(drawn).sum::<f64>();
                }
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
