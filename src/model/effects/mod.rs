//! Finds a model's effects by what its graph computes, however it was spelt.
//!
//! What is found only shapes a whitening. The density is always that of the model itself, so a mistake
//! here can cost speed but never bias a draw.

mod groups;
mod quadratics;
mod regression;
mod roles;
mod rows;
mod scaling;
mod shifted;
mod states;
mod view;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use self::roles::{Role, Roles};
use self::rows::Rows;
use self::shifted::Shifted;
use self::view::View;
use super::arrays::Product;
use super::definition::Definition;
use super::graph::{Graph, Id, Range};
use super::kernel;
use super::plan::{Part, Plan, Workspace};
use crate::density::effects::{Effects, Links, MOST_PAIRS, Probe};
use crate::density::{Constraint, Variable};
use crate::math::vector::add_scaled;

/// The fewest effects that are worth a whitening: if it changes with the hyperparameters, and if not.
const FEWEST_VARYING: usize = 2;
const FEWEST_FIXED: usize = 200;

impl Definition {
    /// The roles in a view, where the parameters at the places `left_out` are no effects.
    fn roles(&self, view: &View, left_out: &[usize]) -> Roles {
        let mut candidates = HashSet::new();
        for (place, variable) in self.parameters.variables().iter().enumerate() {
            let (id, link) = view.inputs[place];
            let is_linear = matches!(
                variable.constraint,
                Constraint::Real | Constraint::Interval(..) | Constraint::SumToZero
            );
            let is_used = view.nodes.binary_search(&id).is_ok();
            if (is_linear || link.is_some()) && is_used && !left_out.contains(&place) {
                candidates.insert(id);
            }
        }
        Roles::assign(view, candidates)
    }

    /// The view in which only effects have links, and its roles.
    fn linked_view(&self, left_out: &[usize]) -> (View, Roles) {
        let mut links = self.links();
        // Each round but the last takes a link away.
        loop {
            let view = View::new(self, &links);
            let roles = self.roles(&view, left_out);
            let mut is_settled = true;
            for (link, &(id, _)) in links.iter_mut().zip(&view.inputs) {
                if link.is_some() && roles[id] != Role::Affine {
                    *link = None;
                    is_settled = false;
                }
            }
            if is_settled {
                return (view, roles);
            }
        }
    }

    /// Each parameter and its node.
    fn inputs(&self) -> impl Iterator<Item = (Id, &Variable)> {
        self.priors.iter().map(|&site| self.sites[site].value).zip(self.parameters.variables())
    }

    pub(super) fn effects(&self, left_out: &[usize], reference: Option<&[f64]>) -> Option<Effects> {
        let (view, roles) = match reference {
            Some(_) => {
                let (view, mut roles) = self.linked_view(left_out);
                roles.linearise(&view);
                (view, roles)
            }
            None => {
                let view = View::new(self, &[]);
                let roles = self.roles(&view, left_out);
                (view, roles)
            }
        };
        let mut inputs = HashMap::new();
        let mut elements = Vec::new();
        let mut balanced = Vec::new();
        let mut links = Links::default();
        for (&(id, link), variable) in view.inputs.iter().zip(self.parameters.variables()) {
            if roles[id] != Role::Affine {
                continue;
            }
            let is_balanced = variable.constraint == Constraint::SumToZero;
            inputs.insert(id, (elements.len(), is_balanced));
            for (row, free) in variable.rows() {
                elements.extend(row.clone().take(free.len()));
                balanced.extend(is_balanced.then_some(row));
            }
            if let Some(link) = link {
                links.add(variable.values.clone(), link);
            }
        }
        if !self.is_worth_whitening(&view, &roles, elements.len()) {
            return None;
        }

        let View { graph, terms, nodes, .. } = view;
        let is_linearised = !roles.linearised.is_empty();
        let arguments = arguments_at(&graph, &roles, &links.linked(reference.unwrap_or_default()));
        let mut rows = Rows::new(graph, roles, &nodes, &inputs, &arguments, elements.len())?;
        let (quadratics, opaque) =
            quadratics::find(&mut rows, &Vec::from_iter(terms.iter().map(|&(id, _)| id)))?;
        let shifted = Shifted::new(&mut rows, &nodes, &opaque, self.parameters.len())?;
        let moved = terms.iter().filter_map(|(id, part)| Some((*shifted.copies.get(id)?, *part)));
        let moved = Vec::from_iter(moved);
        let mut count = 0;
        let seeded = Vec::from_iter(rows.leaves.iter().map(|&id| {
            let (graph, start) = (&mut rows.graph, self.parameters.len() + count);
            let seeds = graph.input(start, graph[id].shape, Range::ALL, false);
            count += graph[id].len();
            (graph.map(&kernel::WEIGHTED, &[seeds, id]), Part::Prior)
        }));
        let graph = &rows.graph;
        let plans = Arc::new([
            graph.compile(&[], &rows.leaves),
            graph.compile(&seeded, &[]),
            graph.compile(&moved, &[]),
        ]);
        Some(Effects {
            elements,
            balanced,
            links,
            is_linearised,
            shapes: shifted.shapes(graph),
            factors: rows.factors,
            states: rows.states,
            quadratics,
            predictors: shifted.predictors,
            probe: Box::new(Plans { plans, count, ties: shifted.ties.into(), ..Plans::default() }),
        })
    }

    fn is_worth_whitening(&self, view: &View, roles: &Roles, effects: usize) -> bool {
        let View { graph, terms, nodes, .. } = view;
        let priors = terms.iter().filter(|x| x.1 == Part::Prior).map(|&(id, _)| id);
        let varies = roles::meet_hyperparameters(graph, nodes, roles, priors);
        let fewest = if varies { FEWEST_VARYING } else { FEWEST_FIXED };
        let is_dense =
            nodes.iter().any(|&id| roles[id] == Role::Affine && is_dense_design(graph, id));
        effects >= fewest && effects < self.parameters.dimension() && !is_dense
    }
}

/// The arguments of each linearised node at the `reference`.
fn arguments_at(graph: &Graph, roles: &Roles, reference: &[f64]) -> HashMap<Id, Vec<f64>> {
    let args = roles.linearised.iter().flat_map(|&id| graph[id].args.iter().copied());
    let args = Vec::from_iter(args);
    if args.is_empty() {
        return HashMap::new();
    }
    let plan = graph.compile(&[], &args);
    let workspace = &mut Workspace::default();
    args.into_iter().zip(plan.outputs(workspace, reference).map(<[f64]>::to_vec)).collect()
}

/// Whether a node is a product with so many data that its rows are not worth writing out.
fn is_dense_design(graph: &Graph, id: Id) -> bool {
    let node = &graph[id];
    let data =
        node.args.iter().filter(|_| node.op.is::<Product>()).find_map(|&arg| graph[arg].constant());
    let entries = data.map_or(0, |data| data.iter().filter(|&&x| x != 0.0).count());
    entries / node.len() * entries > 2 * MOST_PAIRS
}

/// The plans for the leaves, for their gradient and for the scores.
#[derive(Default)]
struct Plans {
    plans: Arc<[Plan; 3]>,
    /// The number of leaves.
    count: usize,
    /// See [`Shifted::ties`].
    ties: Arc<[(usize, f64)]>,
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
        let ties = Arc::clone(&self.ties);
        let each = Vec::from_iter(ties.iter().map(|&(place, multiple)| multiple * shifts[place]));
        let mut scores = vec![0.0; shifts.len()];
        let slopes = &self.gradient(2, values, &each)[values.len()..];
        for (&(place, multiple), slope) in ties.iter().zip(slopes) {
            scores[place] += multiple * slope;
        }
        scores
    }

    fn duplicate(&self) -> Box<dyn Probe> {
        let (plans, ties) = (Arc::clone(&self.plans), Arc::clone(&self.ties));
        Box::new(Self { plans, ties, count: self.count, ..Self::default() })
    }
}
