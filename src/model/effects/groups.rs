//! Whether a model is a hierarchy, and which of its arrays are the groups.

use std::collections::HashSet;

use super::roles::{Role, pairings};
use crate::density::Constraint;
use crate::model::definition::Definition;
use crate::model::graph::{Id, Op};
use crate::model::kernel::Code;
use crate::model::plan::Part;

impl Definition {
    /// Whether other parameters enter the prior of the one at this place.
    pub(in crate::model) fn has_hyperparameters(&self, variable: usize) -> bool {
        let mut args = self.sites[self.priors[variable]].distribution.iter().flat_map(|x| &x.args);
        args.any(|&arg| self.graph[arg].constant().is_none())
    }

    pub(in crate::model) fn groups(&self) -> Vec<usize> {
        let (nodes, roles) = self.roles(&[]);
        let fewest = self.hierarchy(&nodes, &roles).1;
        let multiplied =
            nodes.iter().map(|&id| &self.graph[id]).filter(|node| node.code() == Code::Multiply);
        let is_scale = |id: Id| self.graph[id].len() == 1 && self.graph[id].constant().is_none();
        let scaled = multiplied.flat_map(pairings).filter(|&(scale, _)| is_scale(scale));
        let scaled = HashSet::<Id>::from_iter(scaled.map(|(_, other)| other));
        let groups = self.inputs().enumerate().filter(|&(place, (id, variable))| {
            let length = variable.values.len();
            let is_pooled = length > 1 && !variable.is_integer() && self.has_hyperparameters(place);
            match roles[id] {
                // Effects that share only a location are as harmless as coefficients.
                Role::Affine => fewest.is_some_and(|fewest| is_pooled || length >= fewest),
                _ if variable.constraint == Constraint::Positive && length > 2 => {
                    is_pooled || scaled.contains(&id)
                }
                _ => is_pooled,
            }
        });
        groups.map(|(place, _)| place).collect()
    }

    /// Whether hyperparameters enter the prior of some effects, or scale several of them, and from what length an
    /// array of effects is then groups.
    pub(super) fn hierarchy(&self, nodes: &[Id], roles: &[Role]) -> (bool, Option<usize>) {
        let (graph, mut has_hyperparameter) = (&self.graph, vec![false; self.graph.len()]);
        let (mut is_scaled, mut fewest) = (false, None);
        for &id in nodes {
            let is_input = matches!(graph[id].op, Op::Input { .. }) && roles[id] == Role::Free;
            has_hyperparameter[id] =
                is_input || graph[id].args.iter().any(|&arg| has_hyperparameter[arg]);
            let scales = |(scale, other): (Id, Id)| {
                has_hyperparameter[scale] && roles[other] == Role::Affine
            };
            for (scale, other) in pairings(&graph[id])
                .into_iter()
                .filter(|&pair| roles[id] == Role::Affine && scales(pair))
            {
                let node = &graph[other];
                let is_array =
                    node.len() > 1 && matches!(node.op, Op::Input { .. } | Op::Gather(_));
                let is_residual = matches!(node.code(), Code::Add | Code::Subtract)
                    && node.args.iter().any(|&arg| graph[arg].constant().is_some());
                // The scale of a likelihood makes no groups. Nor do a pair of amplitudes, each with its own curve.
                let own = (!is_residual).then_some(if is_array && graph[scale].len() == 1 {
                    2
                } else {
                    3
                });
                (is_scaled, fewest) = (true, fewest.into_iter().chain(own).min());
            }
        }
        let mut priors = self.terms.iter().filter(|term| term.part == Part::Prior);
        let is_pooled =
            priors.any(|term| roles[term.node] != Role::Free && has_hyperparameter[term.node]);
        (is_scaled || is_pooled, fewest.or(is_pooled.then_some(3)))
    }
}
