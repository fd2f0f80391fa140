//! Which parameters are effects, and how each node depends on them.

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use super::view::View;
use crate::model::arrays::{CumulativeSum, Product, SolveLower, Sum, SumBy};
use crate::model::graph::{Graph, Id, Node, Op};
use crate::model::kernel::Code;
use crate::model::plan::Part;

/// Parameters that multiply effects are hyperparameters if there are no more than this many, whatever they are.
pub(super) const FEW_SHAPES: usize = 4;
/// The same for those that set the spread of effects, or may change their sign.
const FEW_SCALES: usize = 32;
const MOST_PASSES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// It depends on hyperparameters and data alone.
    Free,
    Affine,
    Other,
}

/// The role of each node of a [`View`].
pub(super) struct Roles {
    of: Vec<Role>,
    sources: Vec<Sources>,
    /// The nodes that count as affine, by their tangents at some reference.
    pub linearised: Vec<Id>,
}

/// What is known of the effects that a node depends on.
#[derive(Clone, Copy, Default)]
struct Sources {
    /// An upper bound on their number.
    count: usize,
    has_link: bool,
    /// Whether they all fill gaps in data.
    are_imputed: bool,
}

impl Index<Id> for Roles {
    type Output = Role;

    /// Nodes that were added later are free.
    fn index(&self, id: Id) -> &Role {
        self.of.get(id).unwrap_or(&Role::Free)
    }
}

impl Roles {
    /// Inputs that turn out to scale other effects are not `effects` after all.
    pub fn assign(view: &View, mut effects: HashSet<Id>) -> Self {
        let graph = &view.graph;
        let mut roles = Self {
            of: vec![Role::Free; graph.len()],
            sources: vec![Sources::default(); graph.len()],
            linearised: Vec::new(),
        };
        // A product elsewhere is a family's own, and multiplies a predictor by a shape or by the inverse of the noise.
        let priors = view.terms.iter().filter(|x| x.1 == Part::Prior).map(|&(id, _)| id);
        let stated = view.arguments.iter().chain(&view.written).copied();
        let stated = graph.ancestors(priors.chain(stated));
        for pass in 1..=MOST_PASSES {
            // What follows from a product that this pass will mend is judged in the next.
            let mut scales = Vec::new();
            let mut is_doubtful = vec![false; graph.len()];
            for &id in &view.nodes {
                let node = &graph[id];
                roles.update(view, id, effects.contains(&id));
                let is_stated = stated.binary_search(&id).is_ok();
                let scale = pairings(node).into_iter().find(|&(scale, other)| {
                    !is_doubtful[scale] && roles.is_scale(graph, [scale, other], is_stated)
                });
                is_doubtful[id] = scale.is_some() || node.args.iter().any(|&arg| is_doubtful[arg]);
                scales.extend(scale.map(|(scale, _)| scale));
            }
            if scales.is_empty() || pass == MOST_PASSES {
                break;
            }
            for id in graph.ancestors(scales) {
                effects.remove(&id);
            }
        }
        roles
    }

    pub fn is_imputed(&self, id: Id) -> bool {
        self.sources[id].are_imputed
    }

    fn update(&mut self, view: &View, id: Id, is_effect: bool) {
        let node = &view.graph[id];
        if is_effect {
            let has_link = view.inputs.iter().any(|&(input, link)| input == id && link.is_some());
            self.of[id] = Role::Affine;
            self.sources[id] = Sources { count: node.len(), has_link, are_imputed: false };
            return;
        }
        self.of[id] = role(node, &self.of);
        let mut sources = Sources { are_imputed: self.of[id] != Role::Free, ..Sources::default() };
        let mut data = 0;
        for &arg in &node.args {
            let own = self.sources[arg];
            sources.count = sources.count.saturating_add(own.count);
            sources.has_link |= own.has_link;
            sources.are_imputed &= own.are_imputed || self.of[arg] == Role::Free;
            data += view.graph[arg].constant().map_or(0, |data| data.len());
        }
        if node.op == Op::Join && self.of[id] == Role::Affine && data > sources.count {
            sources.are_imputed = true;
        }
        self.sources[id] = sources;
    }

    /// Whether the parameters behind a factor are to be hyperparameters, so that the other stays affine.
    fn is_scale(&self, graph: &Graph, [scale, other]: [Id; 2], is_stated: bool) -> bool {
        let [own, theirs] = [scale, other].map(|id| self.sources[id]);
        let is_lesser = self.of[scale] == Role::Other || own.count < theirs.count;
        if self.of[scale] == Role::Free || self.of[other] != Role::Affine || !is_lesser {
            return false;
        }
        if own.are_imputed || own.count <= FEW_SHAPES {
            return !own.are_imputed;
        }
        // Discriminations, unlike standard deviations, each multiply the same effects. The data fix them well.
        let is_positive = graph[scale].range.lower >= 0.0;
        if !is_stated
            || theirs.are_imputed
            || (is_positive && self.are_crossed(graph, scale, other))
        {
            return false;
        }
        own.count <= FEW_SCALES || own.has_link
    }

    /// Whether some effect behind `other` is multiplied by two different ones behind `scale`.
    fn are_crossed(&self, graph: &Graph, scale: Id, other: Id) -> bool {
        let mut partners = HashMap::new();
        graph[scale].len() == graph[other].len()
            && (0..graph[scale].len()).any(|k| {
                let partner = self.origin(graph, scale, k);
                *partners.entry(self.origin(graph, other, k)).or_insert(partner) != partner
            })
    }

    /// The element that one comes from, back through gathers and through the argument with the most effects.
    fn origin(&self, graph: &Graph, mut id: Id, mut element: usize) -> (Id, usize) {
        // Each step goes to an earlier node.
        while let Some(&arg) = graph[id].args.iter().max_by_key(|&&arg| self.sources[arg].count) {
            element = match &graph[id].op {
                Op::Gather(indices) => indices.get(element),
                Op::Map(_) => element.min(graph[arg].len() - 1),
                _ => break,
            };
            id = arg;
        }
        (id, element)
    }

    /// Takes as affine each curve or product that a statement combines with a linear predictor.
    ///
    /// The row then has one predictor, whose site shows how all its parts trade against each other. Its
    /// curvature is that of Gauss and Newton.
    pub fn linearise(&mut self, view: &View) {
        let graph = &view.graph;
        let mut stated = graph.ancestors(view.arguments.iter().copied());
        stated.retain(|id| view.nodes.binary_search(id).is_ok());
        // The roles if every elementwise function were linearised.
        let mut at_best = self.of.clone();
        let mut junctions = Vec::new();
        for &id in stated.iter().filter(|&&id| self.of[id] == Role::Other) {
            let node = &graph[id];
            let is_elementwise = matches!(node.op, Op::Map(_));
            if !is_elementwise {
                at_best[id] = role(node, &at_best);
            } else if node.args.iter().all(|&arg| at_best[arg] != Role::Other) {
                at_best[id] = Role::Affine;
                let varying = node.args.iter().filter(|&&arg| self.of[arg] != Role::Free);
                if varying.count() > 1 && node.args.iter().any(|&x| self.of[x] == Role::Affine) {
                    junctions.push(id);
                }
            }
        }
        let behind = graph.ancestors(junctions);
        for &id in &view.nodes {
            if self.of[id] == Role::Other {
                self.of[id] = role(&graph[id], &self.of);
            }
            if self.of[id] == Role::Other && behind.binary_search(&id).is_ok() {
                self.of[id] = Role::Affine;
                self.linearised.push(id);
            }
        }
    }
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
    roles: &Roles,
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
