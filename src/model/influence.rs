//! What the graph shows of why an observation may sway the posterior.

use super::Model;
use super::distribution::Set;
use super::lower::Term;
use crate::density::{Constraint, Variable};

/// A variable whose elements enter an observation more often than this, on average, is shared
/// by all of them. Following every element of it would take quadratic time.
const MOST_PER_OBSERVATION: usize = 8;
/// Without one of so few observations, the others cannot hold a parameter in place.
const FEW_OBSERVATIONS: usize = 3;

/// A continuous element of the parameters that enters some of the observations, but not all.
pub(crate) struct LocalElement {
    /// Its index among the parameters' values.
    pub index: usize,
    /// In ascending order.
    pub observations: Vec<usize>,
}

impl Model {
    /// The number of each term's first observation, and the number of all observations.
    pub(super) fn first_observations(&self) -> (Vec<usize>, usize) {
        let model = &*self.definition;
        let mut firsts = Vec::new();
        let mut total = 0;
        for term in &model.terms {
            firsts.push(total);
            if model.is_observation(term) {
                total += model.observations_in(term);
            }
        }
        (firsts, total)
    }

    /// The local elements that can be moved one at a time.
    pub(crate) fn local_elements(&self) -> Vec<LocalElement> {
        let model = &*self.definition;
        let (firsts, total) = self.first_observations();
        let mut found = Vec::new();
        for variable in model.parameters.variables() {
            if !matches!(
                variable.constraint,
                Constraint::Real | Constraint::Positive | Constraint::Interval(..)
            ) {
                continue;
            }
            let known = found.len();
            let mut entries = 0;
            for index in variable.values.clone() {
                let mut observations = Vec::new();
                for (number, elements) in self.plans.blocks.touched_elements(model, &[index]) {
                    let term = &model.terms[number];
                    if model.is_split(term) {
                        observations
                            .extend((0..model.observations_in(term)).map(|k| firsts[number] + k));
                    } else if model.is_observation(term) {
                        observations.extend(elements.iter().map(|k| firsts[number] + k));
                    }
                }
                entries += observations.len();
                if entries > MOST_PER_OBSERVATION * total {
                    found.truncate(known);
                    break;
                }
                if (1..total).contains(&observations.len()) {
                    observations.sort_unstable();
                    found.push(LocalElement { index, observations });
                }
            }
        }
        found
    }

    /// A continuous parameter that has an element for one of these observations nearly alone, or
    /// that has about as many elements as there are observations. They are in ascending order.
    pub(crate) fn own_parameter(&self, observations: &[usize]) -> Option<&str> {
        let model = &*self.definition;
        let variables = model.parameters.variables();
        let (firsts, _) = self.first_observations();
        let counts = self.counts();
        let total: usize = counts.iter().sum();
        for element in self.local_elements() {
            if element.observations.iter().map(|&row| counts[row]).sum::<usize>()
                <= FEW_OBSERVATIONS
                && element.observations.iter().any(|row| observations.binary_search(row).is_ok())
            {
                return Some(variables[model.parameters.variable_of(element.index)].name());
            }
        }
        // The steps of a walk and the weights of a process each enter many observations.
        let nodes = observations.iter().map(|&row| self.term_of(row, &firsts).node);
        let used = model.graph.ancestors(nodes);
        let is_long = |variable: &Variable| {
            !variable.is_integer() && 2 * variable.values.len() > total.max(FEW_OBSERVATIONS)
        };
        for (variable, &site) in variables.iter().zip(&model.priors) {
            if is_long(variable) && used.binary_search(&model.sites[site].value).is_ok() {
                return Some(variable.name());
            }
        }
        None
    }

    /// Whether the likelihood of one of these observations could be given heavier tails.
    pub(crate) fn has_light_tails(&self, observations: &[usize]) -> bool {
        let model = &*self.definition;
        let (firsts, _) = self.first_observations();
        observations.iter().any(|&row| {
            let site = &model.sites[self.term_of(row, &firsts).site];
            let Some(distribution) = &site.distribution else { return true };
            let is_binary = distribution.set == Set::Integer
                && model.graph[distribution.bounds[1]].range.upper <= 1.0;
            let name = distribution.name();
            let has_classes = name.starts_with("categorical") || name.starts_with("ordered_");
            !is_binary && !has_classes && name != "cauchy"
        })
    }

    /// The term that an observation is in, given the first observation of each.
    fn term_of(&self, observation: usize, firsts: &[usize]) -> &Term {
        &self.definition.terms[firsts.partition_point(|&first| first <= observation) - 1]
    }
}
