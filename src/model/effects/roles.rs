//! Which parameters are effects, and how each node depends on them.

use std::collections::HashSet;

use crate::model::arrays::{CumulativeSum, Product, SolveLower, Sum, SumBy};
use crate::model::graph::{Graph, Id, Node, Op};
use crate::model::kernel::Code;

/// Parameters that scale effects are hyperparameters, if there are no more than this many.
const FEW: usize = 32;
const MOST_PASSES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// It depends on hyperparameters and data alone.
    Free,
    Affine,
    Other,
}

/// The role of each node. Inputs that turn out to scale other effects are not `effects` after all.
pub(super) fn assign(graph: &Graph, nodes: &[Id], mut effects: HashSet<Id>) -> Vec<Role> {
    let (mut roles, mut counts) = (vec![Role::Free; graph.len()], vec![0_usize; graph.len()]);
    for pass in 1..=MOST_PASSES {
        // What follows from a product that this pass will mend is judged in the next.
        let (mut scales, mut is_doubtful) = (Vec::new(), vec![false; graph.len()]);
        for &id in nodes {
            let (node, is_effect) = (&graph[id], effects.contains(&id));
            // An upper bound on the effects that it depends on.
            counts[id] = match node.op {
                Op::Input { .. } => usize::from(is_effect) * node.len(),
                _ => node.args.iter().fold(0, |sum: usize, &arg| sum.saturating_add(counts[arg])),
            };
            roles[id] = if is_effect { Role::Affine } else { role(node, &roles) };
            let scales_other = |&(scale, other): &(Id, Id)| {
                let is_lesser = roles[scale] == Role::Other || counts[scale] < counts[other];
                roles[scale] != Role::Free
                    && roles[other] == Role::Affine
                    && counts[scale] <= FEW
                    && is_lesser
                    && !is_doubtful[scale]
            };
            let scale = pairings(node).into_iter().find(scales_other).map(|(scale, _)| scale);
            is_doubtful[id] = scale.is_some() || node.args.iter().any(|&arg| is_doubtful[arg]);
            scales.extend(scale);
        }
        if scales.is_empty() || pass == MOST_PASSES {
            break;
        }
        graph.ancestors(scales).iter().for_each(|id| _ = effects.remove(id));
    }
    roles
}

/// Pairs of arguments of which the first scales the second.
pub(super) fn pairings(node: &Node) -> Vec<(Id, Id)> {
    match (node.code(), &*node.args) {
        (Code::Multiply | Code::Weighted, &[a, b]) => vec![(a, b), (b, a)],
        (Code::Divide, &[a, b]) => vec![(b, a)],
        (Code::Gaussian | Code::LocationScale, &[x, location, scale, ..]) => {
            vec![(scale, x), (scale, location)]
        }
        (Code::Predictor, &[x, scale]) => vec![(scale, x)],
        (_, &[a, b]) if node.op.is::<Product>() => vec![(a, b), (b, a)],
        (_, &[a, b]) if node.op.is::<SolveLower>() => vec![(a, b)],
        _ => Vec::new(),
    }
}

/// Whether hyperparameters multiply any effects, or enter one of the `priors` beside them.
pub(super) fn meet_hyperparameters(
    graph: &Graph,
    nodes: &[Id],
    roles: &[Role],
    mut priors: impl Iterator<Item = Id>,
) -> bool {
    let mut has_hyperparameter = vec![false; graph.len()];
    for &id in nodes {
        let node = &graph[id];
        let is_input = matches!(node.op, Op::Input { .. }) && roles[id] == Role::Free;
        has_hyperparameter[id] = is_input || node.args.iter().any(|&arg| has_hyperparameter[arg]);
        let scales =
            |(scale, other): (Id, Id)| has_hyperparameter[scale] && roles[other] == Role::Affine;
        if roles[id] == Role::Affine && pairings(node).into_iter().any(scales) {
            return true;
        }
    }
    priors.any(|id| roles[id] != Role::Free && has_hyperparameter[id])
}

/// Whether a node is linear in this argument while the others are held.
pub(super) fn is_linear_in(node: &Node, argument: usize) -> bool {
    match node.code() {
        Code::Add | Code::Subtract | Code::Multiply | Code::Weighted => true,
        Code::Divide => argument == 0,
        Code::Select => argument > 0,
        _ if node.op.is::<SolveLower>() => argument == 1,
        _ => {
            matches!(node.op, Op::Gather(_) | Op::Join)
                || node.op.is::<Product>()
                || node.op.is::<Sum>()
                || node.op.is::<SumBy>()
                || node.op.is::<CumulativeSum>()
        }
    }
}

fn role(node: &Node, roles: &[Role]) -> Role {
    let most = node.args.iter().map(|&arg| roles[arg]).max().unwrap_or(Role::Free);
    if most != Role::Affine {
        return most;
    }
    let mut affine = (0..node.args.len()).filter(|&k| roles[node.args[k]] == Role::Affine);
    let multiplies_effects = affine.clone().count() > 1 && !pairings(node).is_empty();
    if !multiplies_effects && affine.all(|k| is_linear_in(node, k)) {
        Role::Affine
    } else {
        Role::Other
    }
}
