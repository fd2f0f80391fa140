//! Some rows of a vector, taken from what it is computed from, so that the rest never are.
//!
//! The copies go into the same graph, and parameters and other arrays stay whole, so the result can be
//! transformed and analysed like any model. An [excerpt](super::excerpt) cuts those too.

use std::collections::HashMap;

use super::{Graph, Id, Op};
use crate::model::Shape;
use crate::model::arrays::Product;

/// Longer expressions are not looked through.
const MOST_NODES: usize = 200;

impl Graph {
    /// The matrix of data that a node is a vector's product with, if it is one.
    pub fn design(&self, id: Id) -> Option<&[f64]> {
        let node = &self[id];
        (node.op.is::<Product>() && self[node.args[0]].shape.rows() == 1).then_some(())?;
        self[node.args[1]].constant().map(|values| &**values)
    }

    /// The part of a node's [`design`](Self::design) that these rows of it need, and its shape.
    pub(super) fn design_of_rows(&self, id: Id, rows: &[usize]) -> Option<(Vec<f64>, Shape)> {
        let predictors = self.design(id)?.chunks(self[id].len());
        let shape = Shape::Matrix(predictors.len(), rows.len());
        let values = predictors.flat_map(|predictor| rows.iter().map(|&row| predictor[row]));
        Some((values.collect(), shape))
    }

    /// A vector of these rows of a node.
    pub fn rows(&mut self, id: Id, rows: &[usize]) -> Id {
        let nodes = self.row_wise(&[id], self[id].len());
        self.with_rows(&nodes, rows)[&id]
    }

    /// The nodes of this length that the `roots` are computed from row by row, in order.
    pub fn row_wise(&self, roots: &[Id], rows: usize) -> Vec<Id> {
        let (mut waiting, mut found) = (roots.to_vec(), Vec::new());
        while let Some(id) = waiting.pop() {
            if self[id].len() == rows && !found.contains(&id) {
                found.push(id);
                if matches!(self[id].op, Op::Map(_)) && found.len() < MOST_NODES {
                    waiting.extend(&self[id].args);
                }
            }
        }
        found.sort_unstable();
        found
    }

    /// A copy of each of the [`row_wise`](Self::row_wise) nodes, with only these rows.
    pub fn with_rows(&mut self, nodes: &[Id], rows: &[usize]) -> HashMap<Id, Id> {
        let (shape, mut copies) = (Shape::Vector(rows.len()), HashMap::new());
        for &id in nodes {
            let node = self[id].clone();
            let args = node
                .args
                .iter()
                .map(|arg| copies.get(arg).copied().or((self[*arg].len() == 1).then_some(*arg)));
            let args = args.collect::<Option<Vec<Id>>>();
            let copy = match (&node.op, args, self.design_of_rows(id, rows)) {
                (Op::Map(_), Some(args), _) => self.add(node.op, &args, shape),
                (.., Some((values, design_shape))) => {
                    let design = self.constant(values, design_shape);
                    self.add(node.op, &[node.args[0], design], shape)
                }
                _ => self.gather(id, rows.iter().copied(), shape),
            };
            copies.insert(id, copy);
        }
        copies
    }
}
