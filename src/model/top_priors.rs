//! The part of a prior that states the user's beliefs, apart from the lower levels of a hierarchy.
//!
//! Each term of the prior is cut into pieces, such as the start of a walk and its steps. An element
//! of a piece is of a lower level if other parameters shape it, or if it is the density of effects
//! that another parameter scales. Whether one thing depends on another is read from some draws,
//! as a graph cannot show that a product with a matrix leaves an element alone.

use std::collections::{BTreeMap, HashMap};

use super::Model;
use super::arrays::{CumulativeSum, Product, Sum};
use super::definition::Definition;
use super::expr::Tracer;
use super::graph::{Graph, Id, Op};
use super::kernel::{Code, MULTIPLY};
use super::lower::Term;
use super::plan::{Part, Workspace};
use super::site::SiteKind;
use super::stated::Stated;
use crate::{Error, Result};

/// Numbers that differ by less than this share differ by rounding alone.
const ROUNDING: f64 = 1e-10;

/// A node all of whose elements are added to the log prior, each times a factor.
struct Piece {
    site: usize,
    node: Id,
    factor: f64,
    /// For each element, whether it is of a lower level.
    is_lower: Vec<bool>,
}

impl Model {
    /// A model of only the top level of the prior. `draws` are some of the posterior's.
    pub(crate) fn top_priors(&self, draws: &[Vec<f64>]) -> Result<Self> {
        let model = &*self.definition;
        let tracer = Tracer::new();
        tracer.graph.replace(model.graph.clone());
        let stated: HashMap<Id, &Stated> = model.stated.iter().map(|x| (x.density, x)).collect();

        let mut pieces = Vec::new();
        // The site, factor, value and distribution of each density whose family is known.
        let mut densities = Vec::new();
        for term in model.terms.iter().filter(|term| term.part == Part::Prior) {
            let site = &model.sites[term.site];
            if let Some(distribution) = &site.distribution {
                densities.push((term.site, 1.0, site.value, distribution));
                continue;
            }
            let mut by_hand = Vec::new();
            for (node, factor) in summands(&model.graph, term.node, &stated) {
                match stated.get(&node) {
                    Some(own) => densities.push((term.site, factor, own.value, &own.distribution)),
                    None => by_hand.push(Piece::new(term.site, node, factor, &model.graph)),
                }
            }
            let hyperparameters = model.hyperparameters_of(&by_hand);
            mark_lower(&mut by_hand, &model.graph, draws, &hyperparameters);
            pieces.extend(by_hand);
        }

        // With its value held, a density varies only with its arguments.
        let values = Vec::from_iter(densities.iter().map(|density| density.2));
        let values = evaluate(&model.graph, &values, &draws[0]);
        let first = pieces.len();
        let mut held_nodes = Vec::new();
        for (&(site, factor, value, distribution), numbers) in densities.iter().zip(values) {
            let held = tracer.graph.borrow_mut().constant(numbers, model.graph[value].shape);
            held_nodes.extend(distribution.pieces(tracer.expr(held)).iter().map(|x| x.id));
            for piece in distribution.pieces(tracer.expr(value)) {
                pieces.push(Piece::new(site, piece.id, factor, &tracer.graph.borrow()));
            }
        }
        if let Some(cause) = tracer.fault.take() {
            return Err(Error::InvalidModel { variable: None, cause });
        }
        let mut graph = tracer.graph.take();
        for (piece, varies) in pieces[first..].iter_mut().zip(varying(&graph, &held_nodes, draws)) {
            piece.is_lower = varies;
        }
        let groups = model.hierarchy().map_or_else(Vec::new, |hierarchy| hierarchy.groups);
        mark_lower(&mut pieces, &graph, draws, &model.scaled_effects(&groups));

        let mut terms = Vec::new();
        for Piece { site, node, factor, is_lower } in pieces {
            let top = Vec::from_iter((0..is_lower.len()).filter(|&k| !is_lower[k]));
            if !top.is_empty() {
                let node = graph.gather(node, top.iter().copied(), top.len().into());
                let factor = graph.number(factor);
                let node = graph.map(&MULTIPLY, &[factor, node]);
                terms.push(Term { site, node, part: Part::Prior });
            }
        }
        Ok(Self::of(model.with_terms(graph, terms)))
    }
}

impl Piece {
    fn new(site: usize, node: Id, factor: f64, graph: &Graph) -> Self {
        Self { site, node, factor, is_lower: vec![false; graph[node].len()] }
    }
}

/// The nodes that a term is a sum of, each with its factor. Those that were `stated` stay whole.
fn summands(graph: &Graph, term: Id, stated: &HashMap<Id, &Stated>) -> Vec<(Id, f64)> {
    let mut waiting = BTreeMap::from([(term, 1.0)]);
    let mut found = Vec::new();
    while let Some((id, factor)) = waiting.pop_last() {
        let node = &graph[id];
        // A single number counts once for each element that it is added to.
        let stretched = |arg: Id| (arg, (node.len() / graph[arg].len()) as f64);
        let parts = match (node.code(), &*node.args) {
            _ if node.constant().is_some() => Vec::new(),
            _ if stated.contains_key(&id) => {
                found.push((id, factor));
                continue;
            }
            (Code::Add, &[a, b]) => vec![stretched(a), stretched(b)],
            (Code::Subtract, &[a, b]) => vec![stretched(a), (b, -stretched(b).1)],
            (Code::Multiply, &[a, b]) if let Some(number) = graph[a].number() => vec![(b, number)],
            (Code::Multiply, &[a, b]) if let Some(number) = graph[b].number() => vec![(a, number)],
            (Code::Divide, &[a, b]) if let Some(number) = graph[b].number() => {
                vec![(a, 1.0 / number)]
            }
            (_, args) if node.op == Op::Join || node.op.is::<Sum>() => {
                args.iter().map(|&arg| (arg, 1.0)).collect()
            }
            _ => {
                found.push((id, factor));
                continue;
            }
        };
        for (arg, own) in parts {
            *waiting.entry(arg).or_default() += factor * own;
        }
    }
    found
}

impl Definition {
    /// The indices of the parameters that the pieces of a handwritten term tie a longer array to.
    /// A piece that has only those is then taken for part of the array's normalising constant.
    fn hyperparameters_of(&self, pieces: &[Piece]) -> Vec<usize> {
        let mut indices = Vec::new();
        for piece in pieces {
            let mut inputs = Vec::new();
            for id in self.graph.ancestors([piece.node]) {
                if let Op::Input { start, .. } = self.graph[id].op {
                    inputs.push(start..start + self.graph[id].len());
                }
            }
            inputs.sort_by_key(|input| input.len());
            if inputs.pop().is_some_and(|longest| longest.len() > 1) {
                indices.extend(inputs.into_iter().flatten());
            }
        }
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    /// The indices of the elements of these `groups` that the model multiplies by other parameters.
    fn scaled_effects(&self, groups: &[usize]) -> Vec<usize> {
        let graph = &self.graph;
        let varies = |id: Id| graph[id].constant().is_none();
        let roots = self.sites.iter().flat_map(|site| match &site.distribution {
            Some(distribution) => distribution.args.clone(),
            None if matches!(site.kind, SiteKind::Term(Part::Prior)) => Vec::new(),
            None => vec![site.value],
        });
        // The scaled elements of each node, which are passed back to what it is linear in.
        let mut scaled = HashMap::<Id, Vec<bool>>::new();
        for id in graph.ancestors(roots).into_iter().rev() {
            let node = &graph[id];
            let is_product = node.code() == Code::Multiply
                || matches!(node.op, Op::Array(_)) && node.args.len() > 1;
            let is_scaling = is_product && node.args.iter().filter(|&&arg| varies(arg)).count() > 1;
            let own = scaled.get(&id).cloned();
            if own.is_none() && !is_scaling {
                continue;
            }
            let mut offset = 0;
            for &arg in &node.args {
                let len = graph[arg].len();
                let marks = scaled.entry(arg).or_insert_with(|| vec![false; len]);
                let marked = own.iter().flatten().enumerate().filter(|x| *x.1).map(|x| x.0);
                match &node.op {
                    _ if is_scaling && node.code() == Code::Multiply && len == node.len() => {
                        let other = node.args[usize::from(arg == node.args[0])];
                        for (k, mark) in marks.iter_mut().enumerate() {
                            *mark |= !is_fixed_element(graph, other, k);
                        }
                    }
                    _ if is_scaling => marks.fill(true),
                    Op::Gather(indices) => {
                        for k in marked {
                            marks[indices.get(k)] = true;
                        }
                    }
                    Op::Join => {
                        for (mark, &own) in
                            marks.iter_mut().zip(own.iter().flat_map(|own| &own[offset..]))
                        {
                            *mark |= own;
                        }
                    }
                    _ if node.code() == Code::Multiply => {
                        for k in marked {
                            marks[k % len] = true;
                        }
                    }
                    op if (op.is::<CumulativeSum>() || op.is::<Product>())
                        && own.as_ref().is_some_and(|own| own.contains(&true)) =>
                    {
                        marks.fill(true)
                    }
                    _ => {}
                }
                offset += len;
            }
        }
        let mut indices = Vec::new();
        for &place in groups {
            let values = self.parameters.variables()[place].values.clone();
            if let Some(marks) = scaled.get(&self.sites[self.priors[place]].value) {
                indices.extend(values.zip(marks).filter(|x| *x.1).map(|x| x.0));
            }
        }
        indices
    }
}

/// Whether an element of a node is one of the constants that it was stacked from.
fn is_fixed_element(graph: &Graph, id: Id, mut element: usize) -> bool {
    if graph[id].op == Op::Join {
        for &part in &graph[id].args {
            if element < graph[part].len() {
                return graph[part].constant().is_some();
            }
            element -= graph[part].len();
        }
    }
    false
}

/// Marks the elements of the pieces that depend on the parameters with these indices.
fn mark_lower(pieces: &mut [Piece], graph: &Graph, draws: &[Vec<f64>], indices: &[usize]) {
    if indices.is_empty() {
        return;
    }
    let mut points = Vec::new();
    for draw in draws {
        let mut point = draws[0].clone();
        for &index in indices {
            point[index] = draw[index];
        }
        points.push(point);
    }
    let nodes = Vec::from_iter(pieces.iter().map(|piece| piece.node));
    for (piece, varies) in pieces.iter_mut().zip(varying(graph, &nodes, &points)) {
        for (is_lower, varies) in piece.is_lower.iter_mut().zip(varies) {
            *is_lower |= varies;
        }
    }
}

fn evaluate(graph: &Graph, nodes: &[Id], point: &[f64]) -> Vec<Vec<f64>> {
    let plan = graph.compile(&[], nodes);
    plan.outputs(&mut Workspace::default(), point).map(<[f64]>::to_vec).collect()
}

/// For each element of each node, whether it differs among the points.
fn varying(graph: &Graph, nodes: &[Id], points: &[Vec<f64>]) -> Vec<Vec<bool>> {
    let plan = graph.compile(&[], nodes);
    let workspace = &mut Workspace::default();
    let firsts = Vec::from_iter(plan.outputs(workspace, &points[0]).map(<[f64]>::to_vec));
    let mut varies = Vec::from_iter(firsts.iter().map(|first| vec![false; first.len()]));
    for point in &points[1..] {
        for (node, output) in plan.outputs(workspace, point).enumerate() {
            for (k, (x, first)) in output.iter().zip(&firsts[node]).enumerate() {
                let is_same = (x - first).abs() <= ROUNDING * (1.0 + first.abs());
                varies[node][k] |= !is_same;
            }
        }
    }
    varies
}
