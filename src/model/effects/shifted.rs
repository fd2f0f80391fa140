//! A copy of the density in which each predictor is shifted by a new input, whose derivative is then its score.

use std::collections::HashMap;

use super::roles::Role;
use super::rows::{Rows, plus};
use crate::density::effects::{OFFSET, ONE, Row};
use crate::math::table::Table;
use crate::model::graph::{Graph, Id, Node, Op, Range};
use crate::model::kernel::{self, Code};

#[derive(Default)]
pub(super) struct Shifted {
    /// The index of the first new input.
    start: usize,
    /// The copy of each node that reads a predictor, directly or not.
    pub copies: HashMap<Id, Id>,
    /// Each affine node that is a predictor as it stands, plus its shift.
    plain: HashMap<Id, Id>,
    pub predictors: Vec<Row>,
    /// For each shift, its predictor and the multiple of that which it is.
    pub ties: Vec<(usize, f64)>,
    /// The place of each predictor and its first coefficient, by its [`direction`].
    known: Table<Direction, (usize, f64)>,
    /// The free nodes that are read beside the predictors.
    beside: Vec<Id>,
}

impl Shifted {
    /// Shifts the predictors behind the `opaque` nodes, which are those that are not quadratic.
    pub fn new(rows: &mut Rows, nodes: &[Id], opaque: &[Id], start: usize) -> Option<Self> {
        let mut shifted = Self { start, ..Self::default() };
        let opaque = rows.graph.ancestors(opaque.iter().copied());
        for &id in nodes {
            if rows.role(id) != Role::Other {
                continue;
            }
            let node = rows.graph[id].clone();
            let copy_of = |arg: &Id| *shifted.copies.get(arg).unwrap_or(arg);
            let mut args = Vec::from_iter(node.args.iter().map(copy_of));
            if opaque.binary_search(&id).is_ok() {
                shifted.shift_arguments(rows, id, &node, &mut args)?;
            }
            if args[..] != node.args[..] {
                let free = node.args.iter().filter(|&&arg| rows.role(arg) == Role::Free);
                shifted.beside.extend(free);
                shifted.copies.insert(id, rows.graph.copy(&node, &args));
            }
        }
        Some(shifted)
    }

    /// The indices among the values of the hyperparameters that are read beside the predictors.
    pub fn shapes(&self, graph: &Graph) -> Vec<usize> {
        let mut indices = Vec::new();
        for id in graph.ancestors(self.beside.iter().copied()) {
            if let Op::Input { start, active: true } = graph[id].op {
                indices.extend(start..start + graph[id].len());
            }
        }
        indices
    }

    fn shift_arguments(
        &mut self,
        rows: &mut Rows,
        id: Id,
        node: &Node,
        args: &mut [Id],
    ) -> Option<()> {
        let roles = Vec::from_iter(node.args.iter().map(|&arg| rows.role(arg)));
        match node.code() {
            Code::Less | Code::Equal => {}
            Code::Gaussian | Code::LocationScale if roles[0].max(roles[1]) == Role::Affine => {
                args[0] = self.shift_residual(rows, id, [args[0], args[1], node.args[2]])?;
            }
            // The scale of a mark adds nothing to the density, so it has no score.
            Code::Predictor => {
                if roles[0] == Role::Affine {
                    let zero = rows.graph.number(0.0);
                    args[0] = self.shift_residual(rows, id, [args[0], zero, node.args[1]])?;
                }
            }
            _ => {
                for (arg, role) in args.iter_mut().zip(roles) {
                    if role == Role::Affine {
                        *arg = self.shift_plain(rows, *arg)?;
                    }
                }
            }
        }
        Some(())
    }

    /// `x`, shifted. The predictor is its distance from the location, in scales unless those depend on effects.
    fn shift_residual(
        &mut self,
        rows: &mut Rows,
        like: Id,
        [x, location, mut inverse_scale]: [Id; 3],
    ) -> Option<Id> {
        if rows.role(inverse_scale) != Role::Free {
            inverse_scale = rows.graph.number(1.0);
        }
        let residual = |rows: &mut Rows, k: usize| {
            let gap = plus(rows.row(x, k), -1.0, &rows.row(location, k));
            let factor = rows.row(inverse_scale, k);
            rows.times(&gap, &factor)
        };
        let shift = self.new_input(rows, like, &residual)?;
        let shift = rows.graph.map(&kernel::DIVIDE, &[shift, inverse_scale]);
        Some(rows.graph.map(&kernel::ADD, &[x, shift]))
    }

    fn shift_plain(&mut self, rows: &mut Rows, predictor: Id) -> Option<Id> {
        if !self.plain.contains_key(&predictor) {
            let shift = self.new_input(rows, predictor, &|rows, k| rows.row(predictor, k))?;
            self.plain.insert(predictor, rows.graph.map(&kernel::ADD, &[predictor, shift]));
        }
        Some(self.plain[&predictor])
    }

    /// A new input in the shape of a node, for predictors with these rows.
    fn new_input(
        &mut self,
        rows: &mut Rows,
        like: Id,
        row: &dyn Fn(&mut Rows, usize) -> Row,
    ) -> Option<Id> {
        let start = self.start + self.ties.len();
        let shape = rows.graph[like].shape;
        // The sites must keep their places when tangents are taken elsewhere.
        let may_share = !rows.has_tangents();
        for k in 0..shape.len() {
            let mut row = row(rows, k);
            // No effect moves an infinite predictor, such as the distance to a limit that stands for none.
            if row.iter().any(|entry| !entry.value.is_finite()) {
                row.clear();
            }
            self.tie(rows.finished(row)?, may_share);
        }
        Some(rows.graph.input(start, shape, Range::ALL, true))
    }

    /// Rows that differ only by a constant multiple and a constant offset share one predictor. Their curvatures may
    /// have opposite signs, and only the sum means anything.
    fn tie(&mut self, row: Row, may_share: bool) {
        let first = row.first().map_or(1.0, |entry| entry.value);
        let next = self.predictors.len();
        let (place, of_known) = if may_share {
            *self.known.entry(direction(&row, first)).or_insert((next, first))
        } else {
            (next, first)
        };
        if place == next {
            self.predictors.push(row);
        }
        self.ties.push((place, first / of_known));
    }
}

/// For each entry of a row, its column, its factor and the bits of its coefficient.
type Direction = Vec<(u32, u32, u32)>;

/// The entries of a row over its `first` coefficient, without its constant. Single precision hides rounding.
fn direction(row: &Row, first: f64) -> Direction {
    let varying = row.iter().filter(|entry| (entry.column, entry.factor) != (OFFSET, ONE));
    varying.map(|x| (x.column, x.factor, ((x.value / first) as f32).to_bits())).collect()
}
