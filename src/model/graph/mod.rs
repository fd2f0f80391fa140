//! The graph of array operations that a model is traced into.
//!
//! A node's arguments come before it, so every pass is a loop. Nodes are simplified as they are
//! added, and an operation that is already there is used again.

mod bounds;
pub(super) mod excerpt;
mod logarithms;
mod range;
mod rows;
mod simplify;

use std::any::TypeId;
use std::collections::{BinaryHeap, HashMap};
use std::hash::{BuildHasher, Hash};
use std::ops::Index;
use std::sync::Arc;

pub(super) use range::Range;

use super::Shape;
use super::arrays::Sum;
use super::kernel::{Code, Kernel};
use super::operation::{Applied, Operation};
use super::values::Values;

/// A node's place in its graph.
pub(super) type Id = usize;

/// Places in an array.
#[derive(Clone, PartialEq, Hash)]
pub(super) enum Indices {
    /// Consecutive ones, from this on.
    From(usize),
    List(Arc<[u32]>),
}

impl Indices {
    pub fn get(&self, index: usize) -> usize {
        match self {
            Self::From(start) => start + index,
            Self::List(list) => list[index] as usize,
        }
    }
}

#[derive(Clone, PartialEq, Hash)]
pub(super) enum Op {
    Constant(Values),
    /// A stretch of what the caller passes in. The gradient is wanted if it is `active`.
    Input {
        start: usize,
        active: bool,
    },
    /// An elementwise function; an argument of one element is broadcast.
    Map(&'static Kernel),
    Gather(Indices),
    /// The arguments, one after another.
    Join,
    Array(Applied),
}

impl Op {
    pub fn array(operation: impl Operation) -> Self {
        Self::Array(Applied(Arc::new(operation)))
    }

    /// Whether it is this array operation.
    pub fn is<T: Operation>(&self) -> bool {
        matches!(self, Self::Array(applied) if applied.kind() == TypeId::of::<T>())
    }
}

#[derive(Clone)]
pub(super) struct Node {
    pub op: Op,
    pub args: Box<[Id]>,
    pub shape: Shape,
    pub range: Range,
    /// A continuous input that it varies with, so that it cannot stand for a whole number.
    pub continuous: Option<Id>,
}

impl Node {
    pub fn len(&self) -> usize {
        self.shape.len()
    }

    pub fn constant(&self) -> Option<&Values> {
        if let Op::Constant(values) = &self.op { Some(values) } else { None }
    }

    /// The number, if this is a constant of one element.
    pub fn number(&self) -> Option<f64> {
        self.constant().filter(|values| values.len() == 1).map(|values| values[0])
    }

    pub fn code(&self) -> Code {
        if let Op::Map(kernel) = self.op { kernel.code } else { Code::Other }
    }
}

#[derive(Clone, Default)]
pub(super) struct Graph {
    nodes: Vec<Node>,
    /// Nodes by their hash.
    known: HashMap<u64, Id>,
}

impl Index<Id> for Graph {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id]
    }
}

impl Graph {
    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn constant(&mut self, values: impl IntoIterator<Item = f64>, shape: Shape) -> Id {
        self.insert(Op::Constant(values.into_iter().collect()), &[], shape)
    }

    pub fn number(&mut self, value: f64) -> Id {
        self.constant([value], Shape::Scalar)
    }

    pub fn input(&mut self, start: usize, shape: Shape, range: Range, active: bool) -> Id {
        let id = self.add(Op::Input { start, active }, &[], shape);
        self.nodes[id].range = range;
        id
    }

    /// An elementwise function of arguments that have one length, or one element.
    pub fn map(&mut self, kernel: &'static Kernel, args: &[Id]) -> Id {
        let shapes = args.iter().map(|&arg| self[arg].shape);
        let shape = shapes.max_by_key(|shape| (shape.len() != 1, shape.rank()));
        self.add(Op::Map(kernel), args, shape.unwrap_or(Shape::Scalar))
    }

    pub fn gather(&mut self, from: Id, at: impl IntoIterator<Item = usize>, shape: Shape) -> Id {
        let list = at.into_iter().map(|index| index as u32).collect();
        self.add(Op::Gather(Indices::List(list)), &[from], shape)
    }

    pub fn slice(&mut self, from: Id, start: usize, shape: Shape) -> Id {
        self.add(Op::Gather(Indices::From(start)), &[from], shape)
    }

    /// A vector of all the elements of `parts`.
    pub fn join(&mut self, parts: &[Id]) -> Id {
        let len = parts.iter().map(|&part| self[part].len()).sum();
        self.add(Op::Join, parts, Shape::Vector(len))
    }

    pub fn sum(&mut self, of: Id) -> Id {
        match self[of].len() {
            0 => self.number(0.0),
            1 => self.slice(of, 0, Shape::Scalar),
            _ => self.add(Op::array(Sum), &[of], Shape::Scalar),
        }
    }

    /// The node for an operation, or for something simpler that equals it.
    pub fn add(&mut self, op: Op, args: &[Id], shape: Shape) -> Id {
        self.simplify(&op, args, shape).unwrap_or_else(|| self.insert(op, args, shape))
    }

    fn insert(&mut self, op: Op, args: &[Id], shape: Shape) -> Id {
        let hash = self.known.hasher().hash_one((&op, args, shape));
        let same = |node: &Node| node.op == op && *node.args == *args && node.shape == shape;
        if let Some(&id) = self.known.get(&hash).filter(|&&id| same(&self[id])) {
            return id;
        }
        let range = self.range_of(&op, args, shape);
        let continuous = self.continuous_source(&op, args);
        self.known.insert(hash, self.len());
        self.nodes.push(Node { op, args: args.into(), shape, range, continuous });
        self.len() - 1
    }

    /// The roots and all that they are computed from, in order. The cost follows their number,
    /// not the size of the graph.
    pub fn ancestors(&self, roots: impl IntoIterator<Item = Id>) -> Vec<Id> {
        let (mut waiting, mut found) = (BinaryHeap::from_iter(roots), Vec::new());
        while let Some(id) = waiting.pop() {
            if found.last() != Some(&id) {
                found.push(id);
                waiting.extend(&self[id].args);
            }
        }
        found.reverse();
        found
    }

    /// Ends tracing: frees the constants that the roots do not need, and the table of hashes.
    pub fn finish(&mut self, roots: impl IntoIterator<Item = Id>) {
        let mut live = vec![false; self.len()];
        self.ancestors(roots).into_iter().for_each(|id| live[id] = true);
        for (node, _) in self.nodes.iter_mut().zip(live).filter(|(_, live)| !live) {
            (node.op, node.args) = (Op::Join, Box::default());
        }
        self.known = HashMap::new();
    }

    /// Copies those of the `nodes`, which are in order, that depend on one that has a replacement.
    pub fn substitute(&mut self, nodes: &[Id], replacements: &mut HashMap<Id, Id>) {
        for &id in nodes {
            if !replacements.contains_key(&id)
                && self[id].args.iter().any(|arg| replacements.contains_key(arg))
            {
                let node = self[id].clone();
                let args = Vec::from_iter(
                    node.args.iter().map(|arg| *replacements.get(arg).unwrap_or(arg)),
                );
                replacements.insert(id, self.copy(&node, &args));
            }
        }
    }

    /// Adds the operation of another graph's node, on arguments of this one. The mark of a predictor is dropped.
    pub fn copy(&mut self, node: &Node, args: &[Id]) -> Id {
        match node.op {
            Op::Input { start, active } => self.input(start, node.shape, node.range, active),
            _ if node.code() == Code::Predictor => self.stretch(args[0], node.shape),
            _ => self.add(node.op.clone(), args, node.shape),
        }
    }
}
