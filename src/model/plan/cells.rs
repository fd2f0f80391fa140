//! Rows of a term that differ in nothing, and so need be computed only once.

use crate::math::table::Table;
use crate::model::Shape;

use crate::model::graph::{Graph, Id, Op};
use crate::model::kernel::{self, Code};

/// Shorter terms are not worth it.
const FEWEST_ROWS: usize = 16;

/// A partition of some rows.
pub(super) struct Cells {
    /// The cell of each row. They are numbered as they first appear.
    pub of: Vec<u32>,
    pub count: usize,
}

impl Cells {
    pub fn whole(rows: usize) -> Self {
        Self { of: vec![0; rows], count: 1 }
    }

    /// Parts the rows that differ in `key`. `None` once there are more than `most` cells.
    pub fn split(&mut self, most: usize, key: &dyn Fn(usize) -> u64) -> Option<()> {
        let mut known = Table::default();
        for (row, cell) in self.of.iter_mut().enumerate() {
            let next = known.len() as u32;
            *cell = *known.entry((*cell, key(row))).or_insert(next);
            (known.len() <= most).then_some(())?;
        }
        self.count = known.len();
        Some(())
    }

    /// The first row of each cell.
    pub fn firsts(&self) -> Vec<usize> {
        let mut firsts = Vec::new();
        self.of
            .iter()
            .enumerate()
            .for_each(|(row, &cell)| firsts.extend((cell as usize == firsts.len()).then_some(row)));
        firsts
    }

    fn totals(&self, value: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut totals = vec![0.0; self.count];
        self.of.iter().enumerate().for_each(|(row, &cell)| totals[cell as usize] += value(row));
        totals
    }
}

/// A term over its distinct rows that has the same sum, if those are few.
pub(super) fn merge(graph: &mut Graph, term: Id) -> Option<Id> {
    let node = graph[term].clone();
    let (&Op::Map(function), rows @ FEWEST_ROWS..) = (&node.op, node.len()) else { return None };
    // Data that the term is linear in are added up, and need not be alike.
    let is_count = |&arg: &Id| graph[arg].constant().is_some() && graph[arg].range.lower >= 0.0;
    let summed = match node.code() {
        Code::Weighted => 1,
        Code::Trials => 2,
        _ => 0,
    };
    let summed = if node.args[..summed].iter().all(is_count) { summed } else { 0 };
    let (nodes, mut cells) = (graph.row_wise(&node.args[summed..], rows), Cells::whole(rows));
    // Each row must come from data and from gathered elements alone.
    let is_inside = |arg: &Id| graph[*arg].len() == 1 || nodes.binary_search(arg).is_ok();
    let is_known = |&id: &Id| match graph[id].op {
        Op::Map(_) => graph[id].args.iter().all(is_inside),
        Op::Constant(_) | Op::Gather(_) => true,
        _ => graph.design(id).is_some(),
    };
    nodes.iter().all(is_known).then_some(())?;
    for &id in nodes.iter().rev() {
        match (&graph[id].op, graph.design(id)) {
            (Op::Constant(values), _) => cells.split(rows / 2, &|row| values[row].to_bits())?,
            (Op::Gather(indices), _) => cells.split(rows / 2, &|row| indices.get(row) as u64)?,
            (_, Some(matrix)) => matrix
                .chunks(rows)
                .try_for_each(|x| cells.split(rows / 2, &|row| x[row].to_bits()))?,
            _ => {}
        }
    }
    let (shape, copies) = (Shape::Vector(cells.count), graph.with_rows(&nodes, &cells.firsts()));
    let mut args = Vec::from_iter(node.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)));
    for (arg, &data) in args.iter_mut().zip(&node.args[..summed]) {
        let data = graph[data].constant()?.clone();
        *arg = graph.constant(cells.totals(|row| data[row.min(data.len() - 1)]), shape);
    }
    let (each, counts) = (graph.map(function, &args), graph.constant(cells.totals(|_| 1.0), shape));
    Some(if summed > 0 { each } else { graph.map(&kernel::MULTIPLY, &[counts, each]) })
}
