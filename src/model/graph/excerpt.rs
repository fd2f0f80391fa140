//! A new graph that computes only some elements of another's nodes.
//!
//! It follows each element back through gathers and joins to single inputs, so its size is that of what
//! is wanted. Parameters are no longer nodes of it, so it can only be compiled. To keep them, take
//! [rows](Graph::rows).

use std::collections::{BTreeMap, HashMap};

use super::{Graph, Id, Node, Op};
use crate::model::Shape;
use crate::model::arrays::Take;

/// Some elements of a node: all of them, or a list.
#[derive(Clone, Default)]
pub(in crate::model) struct Elements {
    pub all: bool,
    pub list: Vec<usize>,
}

impl Elements {
    pub fn extend(&mut self, elements: impl IntoIterator<Item = usize>) {
        if !self.all {
            self.list.extend(elements);
        }
    }

    /// Sorts the list, and notices if it is everything.
    pub fn settle(mut self, len: usize) -> Self {
        self.list.sort_unstable();
        self.list.dedup();
        self.all |= self.list.len() == len;
        self
    }
}

/// Whether element k of a node needs only element k of this argument.
pub(in crate::model) fn is_aligned(graph: &Graph, node: &Node, argument: usize) -> bool {
    match node.op {
        Op::Map(_) => graph[node.args[argument]].len() == node.len(),
        _ => node.op.is::<Take>() && argument == 1,
    }
}

/// Where each of `elements` of a node comes from: an argument, and a place in it.
fn sources(graph: &Graph, node: &Node, elements: &[usize]) -> Vec<(Id, usize)> {
    if let Op::Gather(indices) = &node.op {
        return elements.iter().map(|&k| (node.args[0], indices.get(k))).collect();
    }
    if node.args.len() == node.len() {
        return elements.iter().map(|&k| (node.args[k], 0)).collect();
    }
    let (mut part, mut start) = (0, 0);
    let locate = |&k: &usize| {
        while k >= start + graph[node.args[part]].len() {
            (part, start) = (part + 1, start + graph[node.args[part]].len());
        }
        (node.args[part], k - start)
    };
    elements.iter().map(locate).collect()
}

/// The elements of every node that the wanted ones are computed from, in the graph's order.
fn needs(graph: &Graph, mut wanted: BTreeMap<Id, Elements>) -> Vec<(Id, Elements)> {
    let mut needed = Vec::new();
    while let Some((id, elements)) = wanted.pop_last() {
        let node = &graph[id];
        let mut elements = elements.settle(node.len());
        match node.op {
            // A gather needs only what it picks, even when all of it is wanted.
            Op::Gather(_) | Op::Join => {
                if elements.all {
                    elements.list = (0..node.len()).collect();
                }
                for (arg, place) in sources(graph, node, &elements.list) {
                    wanted.entry(arg).or_default().extend([place]);
                }
            }
            _ if !elements.all && graph.design(id).is_some() => {
                wanted.entry(node.args[0]).or_default().all = true;
            }
            _ => {
                elements.all |= matches!(node.op, Op::Array(_)) && !node.op.is::<Take>();
                for (k, &arg) in node.args.iter().enumerate() {
                    let of_arg = wanted.entry(arg).or_default();
                    of_arg.all |= elements.all || !is_aligned(graph, node, k);
                    of_arg.extend(elements.list.iter().copied());
                }
            }
        }
        needed.push((id, elements));
    }
    needed.reverse();
    needed
}

/// A copy of a graph in which each node has only its needed elements.
#[derive(Default)]
pub(in crate::model) struct Excerpt {
    pub graph: Graph,
    copies: HashMap<Id, (Id, Elements)>,
}

impl Excerpt {
    pub fn new(source: &Graph, wanted: BTreeMap<Id, Elements>) -> Self {
        let mut excerpt = Self::default();
        for (id, elements) in needs(source, wanted) {
            excerpt.add(source, id, elements);
        }
        excerpt
    }

    /// The copy of a node, cut down to `elements`.
    pub fn select(&mut self, id: Id, elements: &[usize]) -> Id {
        let (copy, held) = &self.copies[&id];
        let place = |&k: &usize| if held.all { k } else { held.list.partition_point(|&x| x < k) };
        self.graph.gather(*copy, elements.iter().map(place), elements.len().into())
    }

    fn add(&mut self, source: &Graph, id: Id, elements: Elements) {
        let (node, list) = (&source[id], &elements.list);
        let shape = if elements.all { node.shape } else { Shape::Vector(list.len()) };
        let copy = match &node.op {
            Op::Gather(_) | Op::Join => {
                let sources = sources(source, node, list);
                let runs = sources
                    .chunk_by(|a, b| a.0 == b.0)
                    .map(|run| self.select(run[0].0, &run.iter().map(|x| x.1).collect::<Vec<_>>()));
                let parts: Vec<Id> = runs.collect();
                self.graph.add(Op::Join, &parts, shape)
            }
            _ if elements.all => {
                let args: Vec<Id> = node.args.iter().map(|arg| self.copies[arg].0).collect();
                self.graph.copy(node, &args)
            }
            Op::Constant(values) => self.graph.constant(list.iter().map(|&k| values[k]), shape),
            &Op::Input { start, active } => {
                let input = |k| self.graph.input(start + k, Shape::Scalar, node.range, active);
                let parts: Vec<Id> = list.iter().map(input).collect();
                self.graph.join(&parts)
            }
            op if let Some((values, design_shape)) = source.design_of_rows(id, list) => {
                let design = self.graph.constant(values, design_shape);
                self.graph.add(op.clone(), &[self.copies[&node.args[0]].0, design], shape)
            }
            op => {
                let mut args = Vec::new();
                for (k, &arg) in node.args.iter().enumerate() {
                    if is_aligned(source, node, k) {
                        args.push(self.select(arg, list));
                    } else {
                        args.push(self.copies[&arg].0);
                    }
                }
                self.graph.add(op.clone(), &args, shape)
            }
        };
        self.copies.insert(id, (copy, elements));
    }
}
