//! Finds a model's effects by what its graph computes, however it was spelt.
//!
//! What is found only shapes a whitening. The density is always that of the model itself, so a mistake
//! here can cost speed but never bias a draw.

mod groups;
mod quadratics;
mod roles;
mod rows;
mod scaling;
mod shifted;
mod states;

use std::collections::HashMap;
use std::sync::Arc;

use self::roles::Role;
use self::rows::Rows;
use self::shifted::Shifted;
use super::arrays::Product;
use super::definition::Definition;
use super::graph::{Id, Range};
use super::kernel;
use super::plan::{Part, Plan, Workspace};
use crate::density::effects::{Effects, MOST_PAIRS, Probe};
use crate::density::{Constraint, Variable};
use crate::math::vector::add_scaled;

/// The fewest effects that are worth a whitening: if it changes with the hyperparameters, and if not.
const FEWEST_VARYING: usize = 2;
const FEWEST_FIXED: usize = 200;

impl Definition {
    /// The nodes of the density, and the role of each node.
    fn roles(&self, left_out: &[usize]) -> (Vec<Id>, Vec<Role>) {
        let terms = self.terms.iter().filter(|term| term.part != Part::Bounds);
        let nodes = self.graph.ancestors(terms.map(|term| term.node));
        let candidates = self.inputs().enumerate().filter(|(place, (id, variable))| {
            matches!(
                variable.constraint,
                Constraint::Real | Constraint::Interval(..) | Constraint::SumToZero
            ) && !left_out.contains(place)
                && nodes.binary_search(id).is_ok()
        });
        let roles = roles::assign(&self.graph, &nodes, candidates.map(|(_, (id, _))| id).collect());
        (nodes, roles)
    }

    /// Each parameter and its node.
    fn inputs(&self) -> impl Iterator<Item = (Id, &Variable)> {
        self.priors.iter().map(|&site| self.sites[site].value).zip(self.parameters.variables())
    }

    pub(super) fn effects(&self, left_out: &[usize]) -> Option<Effects> {
        let terms = Vec::from_iter(self.terms.iter().filter(|term| term.part != Part::Bounds));
        let (nodes, roles) = self.roles(left_out);
        let (mut inputs, mut elements, mut balanced) = (HashMap::new(), Vec::new(), Vec::new());
        for (id, variable) in self.inputs().filter(|x| roles[x.0] == Role::Affine) {
            let is_balanced = variable.constraint == Constraint::SumToZero;
            inputs.insert(id, (elements.len(), is_balanced));
            for (row, free) in variable.rows() {
                elements.extend(row.clone().take(free.len()));
                balanced.extend(is_balanced.then_some(row));
            }
        }
        let priors = terms.iter().filter(|term| term.part == Part::Prior).map(|term| term.node);
        let varies = roles::meet_hyperparameters(&self.graph, &nodes, &roles, priors);
        let fewest = if varies { FEWEST_VARYING } else { FEWEST_FIXED };
        let is_all = elements.len() == self.parameters.dimension();
        let is_dense =
            nodes.iter().any(|&id| roles[id] == Role::Affine && self.is_dense_design(id));
        if elements.len() < fewest || is_all || is_dense {
            return None;
        }

        let mut rows = Rows::new(self.graph.clone(), roles, &nodes, &inputs, elements.len())?;
        let (quadratics, opaque) =
            quadratics::find(&mut rows, &Vec::from_iter(terms.iter().map(|x| x.node)))?;
        let shifted = Shifted::new(&mut rows, &nodes, &opaque, self.parameters.len())?;
        let moved =
            terms.iter().filter_map(|term| Some((*shifted.copies.get(&term.node)?, term.part)));
        let (moved, mut count) = (Vec::from_iter(moved), 0);
        let seeded = Vec::from_iter(rows.leaves.iter().map(|&id| {
            let (graph, start) = (&mut rows.graph, self.parameters.len() + count);
            let seeds = graph.input(start, graph[id].shape, Range::ALL, false);
            count += graph[id].len();
            (graph.map(&kernel::WEIGHTED, &[seeds, id]), Part::Prior)
        }));
        let shapes = shifted.shapes(&rows.graph);
        let model = self.with_terms(rows.graph, Vec::new());
        let plans = Arc::new([
            model.compile(&[], &rows.leaves),
            model.compile(&seeded, &[]),
            model.compile(&moved, &[]),
        ]);
        let probe = Box::new(Plans { plans, count, ..Plans::default() });
        Some(Effects {
            elements,
            balanced,
            factors: rows.factors,
            states: rows.states,
            quadratics,
            predictors: shifted.predictors,
            shapes,
            probe,
        })
    }

    /// Whether a node is a product with so many data that its rows are not worth writing out.
    fn is_dense_design(&self, id: Id) -> bool {
        let node = &self.graph[id];
        let data = node
            .args
            .iter()
            .filter(|_| node.op.is::<Product>())
            .find_map(|&arg| self.graph[arg].constant());
        let entries = data.map_or(0, |data| data.iter().filter(|&&x| x != 0.0).count());
        entries / node.len() * entries > 2 * MOST_PAIRS
    }
}

/// The plans for the leaves, for their gradient and for the scores.
#[derive(Default)]
struct Plans {
    plans: Arc<[Plan; 3]>,
    /// The number of leaves.
    count: usize,
    workspaces: [Workspace; 3],
    inputs: Vec<f64>,
    slopes: Vec<f64>,
}

impl Plans {
    /// The gradient of a plan's sum, by the values and the inputs that follow them.
    fn gradient(&mut self, plan: usize, values: &[f64], others: &[f64]) -> &[f64] {
        values.clone_into(&mut self.inputs);
        self.inputs.extend(others);
        self.slopes.clear();
        self.slopes.resize(self.inputs.len(), 0.0);
        self.plans[plan].sum(
            &mut self.workspaces[plan],
            &self.inputs,
            [1.0, 1.0, 0.0, 0.0],
            Some(&mut self.slopes),
        );
        &self.slopes
    }
}

impl Probe for Plans {
    fn leaves(&mut self, values: &[f64], leaves: &mut Vec<f64>) {
        leaves.resize(self.count, 0.0);
        self.plans[0].write_outputs(&mut self.workspaces[0], values, leaves);
    }

    fn pull_back(&mut self, values: &[f64], seeds: &[f64], gradient: &mut [f64]) {
        add_scaled(gradient, 1.0, self.gradient(1, values, seeds));
    }

    fn cost(&self) -> f64 {
        self.plans[1].cost()
    }

    fn scores(&mut self, values: &[f64], shifts: &[f64]) -> Vec<f64> {
        self.gradient(2, values, shifts)[values.len()..].to_vec()
    }

    fn duplicate(&self) -> Box<dyn Probe> {
        Box::new(Self { plans: Arc::clone(&self.plans), count: self.count, ..Self::default() })
    }
}
