//! One observed outcome whose draws are single numbers, for the checks that go row by row.

use super::Model;
use super::distribution::{BoundDistribution, Set};
use super::site::{Site, SiteKind};
use crate::{Error, Result};

pub(crate) struct Outcome<'m> {
    pub(super) model: &'m Model,
    /// The index of its site.
    pub(super) site: usize,
    pub(super) distribution: &'m BoundDistribution,
    /// Those that are there, and have a count and a weight above 0. There is at least one.
    pub rows: Vec<OutcomeRow>,
}

#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "plot"), expect(dead_code))]
pub(crate) struct OutcomeRow {
    /// Its place among the draws of the statement.
    pub draw: usize,
    /// Its place among the [`observations`](Model::observations) of the model.
    pub observation: usize,
    pub value: f64,
    /// The end of the interval that starts at the value, or else the value.
    pub upper: f64,
    pub count: usize,
    /// That of one copy.
    pub weight: f64,
}

impl Model {
    /// It is an error unless this name was observed, with fixed data that are numbers on a line.
    pub(crate) fn observed_outcome(&self, name: &str) -> Result<Outcome<'_>> {
        let model = &*self.definition;
        let is_observed = |site: &Site| matches!(site.kind, SiteKind::Observed);
        let Some(index) = model.sites.iter().position(|x| is_observed(x) && x.name == name) else {
            let known = Vec::from_iter(model.sites.iter().filter(|site| is_observed(site)));
            if known.is_empty() {
                let remedy = "give the model data with `observe`";
                return Err(Error::invalid("the number of observations", 0, remedy));
            }
            return Err(Error::unknown(name, known.iter().map(|site| &site.name)));
        };
        let site = &model.sites[index];
        let (Some(distribution), Some(recorded), Some(data)) =
            (&site.distribution, &site.recorded, model.graph[site.value].constant())
        else {
            return Err(refusal(name, "depends on a parameter: observe fixed data"));
        };
        if !matches!(distribution.set, Set::Real | Set::Integer | Set::Mixed) {
            let cause = "is made of vectors or angles, and this check is for numbers on a line: \
                         use `plot_predictive_check` and `loo`";
            return Err(refusal(name, cause));
        }
        let earlier = model.likelihood_terms().take_while(|term| term.site != index);
        let first: usize = earlier.map(|term| model.observations_in(term)).sum();
        let mut rows = Vec::new();
        for element in 0..recorded.present.as_ref().map_or(data.len(), |present| present.len()) {
            let draw = site.draw_of(element);
            let weight = recorded.weight_of(draw);
            if weight > 0.0 {
                let count = site.copies(draw).len();
                rows.push(OutcomeRow {
                    draw,
                    observation: first + element,
                    value: data[draw],
                    upper: recorded.intervals.as_ref().map_or(data[draw], |x| x.upper(draw)),
                    count,
                    weight,
                });
            }
        }
        if rows.is_empty() {
            return Err(refusal(name, "has no observations: give it data with a weight above 0"));
        }
        Ok(Outcome { model: self, site: index, distribution, rows })
    }
}

impl Outcome<'_> {
    /// The error for a check that it does not allow. The `cause` follows the word "it".
    pub fn refusal(&self, cause: &str) -> Error {
        refusal(&self.model.definition.sites[self.site].name, cause)
    }
}

fn refusal(name: &str, cause: &str) -> Error {
    Error::invalid("the outcome", format!("`{name}`"), format!("it {cause}"))
}
