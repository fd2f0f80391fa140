//! A model with its integers summed out.
//!
//! The terms that they enter are copied for each state, with the integers as constants. Groups
//! that share no term take their states side by side, so labels of k values cost k copies.

use std::collections::{BTreeMap, HashMap};

use super::block::Blocks;
use super::definition::Definition;
use super::graph::Op;
use super::lower::Term;
use super::plan::Part;
use super::{Adjoints, Inputs, Operation, Shape};
use crate::math::special::log_sum_exp;

/// With more states than this, all copies together may compute only so many numbers...
const FEW_STATES: usize = 16;
const MOST_NUMBERS: usize = 200_000;
/// ...where each node counts for this many beside its own.
const NODE_COST: usize = 10;

impl Definition {
    pub(super) fn summed(&self, blocks: &Blocks, groups: &[Vec<usize>]) -> Option<Self> {
        let counts =
            Vec::from_iter(groups.iter().map(|group| self.parameters.states(group) as usize));
        let mut owners = BTreeMap::new();
        for (number, group) in groups.iter().enumerate() {
            for (term, elements) in blocks.touched_elements(self, group) {
                let len = self.graph[self.terms[term].node].len();
                let owners = owners.entry(term).or_insert_with(|| vec![groups.len(); len]);
                elements.into_iter().for_each(|k| owners[k] = number);
            }
        }
        let bounds = self.sites.iter().filter_map(|site| site.region()).flat_map(|x| x.bounds);
        let in_bounds = self.graph.ancestors(bounds);
        let nodes = self.graph.ancestors(owners.keys().map(|&term| self.terms[term].node));
        let (states, mut graph) = (*counts.iter().max()?, self.graph.clone());
        let cost: usize = nodes.iter().map(|&id| graph[id].len() + NODE_COST).sum();
        let is_bound = |&id: &usize| matches!(graph[id].op, Op::Input { active: false, .. });
        if states > FEW_STATES && states * cost > MOST_NUMBERS || in_bounds.iter().any(is_bound) {
            return None;
        }
        let (mut values, mut copies) = (vec![0.0; self.parameters.len()], Vec::new());
        for state in 0..states {
            for (group, count) in groups.iter().zip(&counts) {
                self.parameters.set_state(group, state.min(count - 1), &mut values);
            }
            let mut replacements = HashMap::new();
            for (variable, &site) in self.parameters.variables().iter().zip(&self.priors) {
                let (node, own) = (self.sites[site].value, &values[variable.values.clone()]);
                if variable.is_integer() {
                    replacements.insert(node, graph.constant(own.to_vec(), graph[node].shape));
                }
            }
            graph.substitute(&nodes, &mut replacements);
            copies.extend(owners.keys().map(|&term| replacements[&self.terms[term].node]));
        }
        let kept = (0..self.terms.len()).filter(|term| !owners.contains_key(term));
        let mut terms = Vec::from_iter(kept.map(|term| self.terms[term]));
        // What no group owns is a group of one state.
        let sum = SumOut {
            owners: owners.into_values().flatten().collect(),
            counts: [&counts[..], &[1]].concat(),
            states,
        };
        let (joined, shape) = (graph.join(&copies), Shape::Vector(groups.len() + 1));
        terms.push(Term {
            site: 0,
            node: graph.add(Op::array(sum), &[joined], shape),
            part: Part::Prior,
        });
        Some(self.with_terms(graph, terms))
    }
}

/// For each group, ln Σ over its states of exp Σ its terms. The input has a row for each state.
struct SumOut {
    /// The group of each term.
    owners: Vec<usize>,
    counts: Vec<usize>,
    states: usize,
}

impl Operation for SumOut {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (totals, weights) = result.split_at_mut(self.counts.len());
        weights.fill(0.0);
        for (state, terms) in inputs[0].chunks(self.owners.len()).enumerate() {
            self.owners
                .iter()
                .zip(terms)
                .for_each(|(k, term)| weights[k * self.states + state] += term);
        }
        for ((total, weights), &count) in
            totals.iter_mut().zip(weights.chunks_mut(self.states)).zip(&self.counts)
        {
            // A state with an invalid argument is rejected, as it is by any sampler.
            let ruled_out =
                weights.iter_mut().enumerate().filter(|(k, x)| *k >= count || !x.is_finite());
            ruled_out.for_each(|(_, weight)| *weight = f64::NEG_INFINITY);
            *total = log_sum_exp(weights);
            weights.iter_mut().for_each(|weight| *weight = (*weight - *total).exp());
        }
    }

    fn pull_back(&self, _: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let weights = &result[self.counts.len()..];
        for (state, by_terms) in
            to.of(0).unwrap_or_default().chunks_mut(self.owners.len()).enumerate()
        {
            for (by_term, &k) in by_terms.iter_mut().zip(&self.owners) {
                *by_term += seed[k] * weights[k * self.states + state];
            }
        }
    }

    fn room(&self, _: &Inputs) -> usize {
        self.counts.len() * self.states
    }
}
