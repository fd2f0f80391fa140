//! Each element of an affine node as a row of coefficients.

use std::collections::HashMap;

use super::roles::{Role, Roles};
use crate::control::must_stop;
use crate::density::effects::{Entry, Factor, Factors, OFFSET, ONE, Row, State};
use crate::math::order::sorted_by;
use crate::model::Shape;
use crate::model::arrays::{CumulativeSum, Product, SolveLower, Sum, SumBy};
use crate::model::graph::{Graph, Id, Op};
use crate::model::kernel::{self, Arguments, Code};

/// The most entries of all rows together.
const MOST_ENTRIES: usize = 30_000_000;
/// A number that depends on more effects than this, such as their mean, would fill every row that
/// it is added to. It is left out of them.
const MOST_BROADCAST: usize = 64;
/// How far a function of the hyperparameters is taken apart, so that rows can share its factors.
const DEPTH: usize = 4;
/// Sums are a recurrence once this many, each used twice, have fed one another.
const CHAIN: u8 = 3;

pub(super) struct Rows {
    pub graph: Graph,
    roles: Roles,
    pub factors: Factors,
    /// The nodes whose elements are the leaves, and where each one's begin.
    pub leaves: Vec<Id>,
    leaf_starts: (HashMap<Id, usize>, usize),
    known: Vec<Vec<Row>>,
    pub(super) columns: Vec<Column>,
    pub states: Vec<State>,
    entries: usize,
}

/// An effect, or a state that has taken the place of one.
#[derive(Default)]
pub(super) struct Column {
    pub slot: u32,
    /// The rows of recurrences that it has been in.
    pub seen: u32,
    /// Once a state has replaced it, what it equals.
    pub equals: Option<Row>,
}

impl Rows {
    /// Those of all affine nodes. `inputs` gives the first column of each array of effects, and whether
    /// its rows sum to zero. Linearised nodes get their tangents at these `arguments`.
    pub fn new(
        graph: Graph,
        roles: Roles,
        nodes: &[Id],
        inputs: &HashMap<Id, (usize, bool)>,
        arguments: &HashMap<Id, Vec<f64>>,
        count: usize,
    ) -> Option<Self> {
        let (mut uses, mut chains) = (vec![0_u32; graph.len()], vec![0_u8; graph.len()]);
        nodes.iter().flat_map(|&id| &graph[id].args).for_each(|&arg| uses[arg] += 1);
        let (factors, leaves, leaf_starts, states, entries) = Default::default();
        let columns = (0..count as u32).map(|slot| Column { slot, ..Column::default() }).collect();
        let known = vec![Vec::new(); graph.len()];
        let mut rows =
            Self { graph, roles, factors, leaves, leaf_starts, known, columns, states, entries };
        for &id in nodes {
            if rows.roles[id] != Role::Affine {
                continue;
            }
            let node = rows.graph[id].clone();
            let mut own = match inputs.get(&id) {
                Some(&(first, false)) => (first..first + node.len()).map(unit).collect(),
                Some(&(first, true)) => rows.balanced(first, node.shape)?,
                None if rows.roles.linearised.binary_search(&id).is_ok() => {
                    rows.tangents(id, arguments)?
                }
                None => rows.of_operation(id)?,
            };
            if let [row] = &mut own[..] {
                let is_link = matches!(node.code(), Code::Add | Code::Subtract) && uses[id] > 1;
                chains[id] = node
                    .args
                    .iter()
                    .map(|&arg| chains[arg])
                    .max()
                    .unwrap_or(0)
                    .saturating_add(is_link.into());
                *row = rows.collapsed(std::mem::take(row));
                if is_link {
                    *row = rows.as_state(row, &row.clone(), chains[id] >= CHAIN)?;
                }
            }
            rows.known[id] = own;
        }
        Some(rows)
    }

    /// The last element of a row that sums to zero would be a long row. In terms of the running
    /// sums of the others, none is.
    fn balanced(&mut self, first: usize, shape: Shape) -> Option<Vec<Row>> {
        let (mut rows, free) = (Vec::new(), shape.width() - 1);
        for first in (0..shape.rows()).map(|row| first + row * free) {
            let mut sum = Row::new();
            for step in (first..first + free).map(unit) {
                sum = self.running_sum(&sum, &step, free)?;
                rows.push(step);
            }
            rows.push(plus(Row::new(), -1.0, &sum));
        }
        Some(rows)
    }

    /// The next of so many.
    fn running_sum(&mut self, before: &[Entry], step: &[Entry], count: usize) -> Option<Row> {
        let sum = self.collapsed(plus(step.to_vec(), 1.0, before));
        self.as_state(&sum, step, count > usize::from(CHAIN))
    }

    pub fn has_tangents(&self) -> bool {
        !self.roles.linearised.is_empty()
    }

    pub fn role(&self, id: Id) -> Role {
        self.roles[id]
    }

    /// The row of an element of a node that is affine or free. A single number is broadcast.
    pub fn row(&mut self, id: Id, element: usize) -> Row {
        match (self.role(id), self.graph[id].len()) {
            (Role::Affine, 1) => self.known[id][0].clone(),
            (Role::Affine, _) => self.known[id][element].clone(),
            _ => self.free(id, element, DEPTH),
        }
    }

    fn free(&mut self, id: Id, element: usize, depth: usize) -> Row {
        let node = &self.graph[id];
        let element = element.min(node.len() - 1);
        match (&node.op, node.code(), &*node.args) {
            (Op::Constant(values), ..) => {
                Vec::from_iter((values[element] != 0.0).then(|| Entry::number(values[element])))
            }
            _ if node.len() == 1 || depth == 0 => vec![self.leaf(id, element)],
            (Op::Gather(indices), _, &[from]) => self.free(from, indices.get(element), depth - 1),
            (_, code @ (Code::Add | Code::Subtract | Code::Multiply), &[a, b]) => {
                let [a, b] = [a, b].map(|arg| self.free(arg, element, depth - 1));
                if code == Code::Multiply {
                    self.times(&a, &b)
                } else {
                    plus(a, if code == Code::Add { 1.0 } else { -1.0 }, &b)
                }
            }
            _ => vec![self.leaf(id, element)],
        }
    }

    fn leaf(&mut self, id: Id, element: usize) -> Entry {
        let (starts, total) = &mut self.leaf_starts;
        let start = *starts.entry(id).or_insert_with(|| {
            self.leaves.push(id);
            std::mem::replace(total, *total + self.graph[id].len())
        });
        Entry {
            factor: self.factors.add(Factor::Leaf((start + element) as u32)),
            ..Entry::number(1.0)
        }
    }

    /// The product of two rows, of which at least one is free.
    pub fn times(&mut self, a: &[Entry], b: &[Entry]) -> Row {
        let pairs = a.iter().flat_map(|a| b.iter().map(move |b| (a, b)));
        let product = |(a, b): (&Entry, &Entry)| Entry {
            column: a.column.min(b.column),
            factor: self.factors.product(a.factor, b.factor),
            value: a.value * b.value,
        };
        pairs.map(product).collect()
    }

    /// 1 / x for a free node.
    pub fn reciprocal(&mut self, id: Id) -> Id {
        let one = self.graph.number(1.0);
        self.graph.map(&kernel::DIVIDE, &[one, id])
    }

    /// The row with one entry for each column.
    pub fn collapsed(&mut self, row: Row) -> Row {
        let mut row = merged(row);
        row.dedup_by(|next, kept| {
            if next.column == kept.column {
                kept.factor = self.factors.add(Factor::Sum(
                    kept.factor,
                    next.factor,
                    (next.value / kept.value).to_bits(),
                ));
            }
            next.column == kept.column
        });
        row
    }

    /// Counts a new row against the limit. `None` also if the work must stop.
    pub fn afford(&mut self, row: Row) -> Option<Row> {
        self.entries += row.len() + 1;
        (self.entries <= MOST_ENTRIES && !must_stop()).then_some(row)
    }

    /// Those of an elementwise function's first-order expansion.
    fn tangents(&mut self, id: Id, arguments: &HashMap<Id, Vec<f64>>) -> Option<Vec<Row>> {
        let node = self.graph[id].clone();
        let Op::Map(kernel) = node.op else { return None };
        let mut rows = Vec::new();
        for k in 0..node.len() {
            let mut at = Arguments::default();
            for (x, arg) in at.iter_mut().zip(&node.args) {
                *x = arguments[arg][k.min(arguments[arg].len() - 1)];
            }
            let mut slopes = Arguments::default();
            let mut offset = (kernel.value_and_slopes)(at, &mut slopes);
            let mut row = Row::new();
            for (place, &arg) in node.args.iter().enumerate() {
                if self.graph[arg].constant().is_none() {
                    row = plus(row, slopes[place], &self.row(arg, k));
                    offset -= slopes[place] * at[place];
                }
            }
            rows.push(self.afford(plus(row, 1.0, &[Entry::number(offset)]))?);
        }
        Some(rows)
    }

    fn of_operation(&mut self, id: Id) -> Option<Vec<Row>> {
        let node = self.graph[id].clone();
        let (mut args, len, mut rows) = (node.args.to_vec(), node.len(), Vec::<Row>::new());
        let width = self.graph[args[0]].shape.width();
        if node.op.is::<SumBy>() {
            rows.resize(len, Row::new());
            for (k, &group) in self.graph[args[1]].constant()?.clone().iter().enumerate() {
                rows[group as usize].extend(self.row(args[0], k));
            }
            return rows.into_iter().map(|row| self.afford(merged(row))).collect();
        } else if node.code() == Code::Divide {
            args[1] = self.reciprocal(args[1]);
        } else if node.op.is::<SolveLower>() {
            // The rows of the identity, solved, are the transposed inverse, which multiplies from the right.
            let (ones, shape) = (
                (0..width * width).map(|k| f64::from(k % (width + 1) == 0)),
                Shape::Matrix(width, width),
            );
            let identity = self.graph.constant(ones, shape);
            args = vec![args[1], self.graph.add(node.op.clone(), &[args[0], identity], shape)];
        }
        let mut joined = args
            .iter()
            .flat_map(|&arg| std::iter::repeat(arg).zip(0..self.graph[arg].len()))
            .take(if node.op == Op::Join { len } else { 0 })
            .collect::<Vec<_>>()
            .into_iter();
        for k in 0..len {
            let mut arg = |index: usize| {
                let (mut row, is_broadcast) =
                    (self.row(args[index], k), self.graph[args[index]].len() < len);
                if is_broadcast && row.len() > MOST_BROADCAST && len > MOST_BROADCAST {
                    row.retain(|entry| entry.column == OFFSET);
                }
                row
            };
            let row = match (&node.op, node.code()) {
                (_, Code::Add) => plus(arg(0), 1.0, &arg(1)),
                (_, Code::Subtract) => plus(arg(0), -1.0, &arg(1)),
                (_, Code::Select) => {
                    let (yes, no, test) = (arg(1), arg(2), arg(0));
                    // A branch that is not finite only rejects the point.
                    let [yes, no] = [yes, no]
                        .map(|row| Vec::from_iter(row.into_iter().filter(|x| x.value.is_finite())));
                    let test = Vec::from_iter(
                        test.iter().map(|x| if x.factor == ONE { Entry::number(1.0) } else { *x }),
                    );
                    let gap = self.times(&plus(yes, -1.0, &no), &test);
                    plus(no, 1.0, &gap)
                }
                (Op::Map(_), _) => {
                    let (a, b) = (arg(0), arg(1));
                    self.times(&a, &b)
                }
                (Op::Gather(indices), _) => self.row(args[0], indices.get(k)),
                (Op::Join, _) => joined.next().map(|(arg, element)| self.row(arg, element))?,
                (op, _) if op.is::<Sum>() => {
                    let count = self.graph[args[0]].len() / len;
                    merged(
                        (k * count..(k + 1) * count).flat_map(|j| self.row(args[0], j)).collect(),
                    )
                }
                (op, _) if op.is::<CumulativeSum>() => {
                    let (step, before) =
                        (self.row(args[0], k), rows.last().filter(|_| k % width > 0));
                    self.running_sum(before.map_or(&[], Vec::as_slice), &step, width)?
                }
                (op, _) => {
                    (op.is::<Product>() || op.is::<SolveLower>()).then_some(())?;
                    let (columns, mut sum) = (self.graph[args[1]].len() / width, Row::new());
                    let is_triangular = op.is::<SolveLower>();
                    for j in 0..if is_triangular { k % columns + 1 } else { width } {
                        let (a, b) = (
                            self.row(args[0], k / columns * width + j),
                            self.row(args[1], j * columns + k % columns),
                        );
                        sum.extend(self.times(&a, &b));
                    }
                    merged(sum)
                }
            };
            rows.push(self.afford(row)?);
        }
        Some(rows)
    }
}

fn unit(column: usize) -> Row {
    vec![Entry { column: column as u32, ..Entry::number(1.0) }]
}

/// a + sign · b.
pub(super) fn plus(mut a: Row, sign: f64, b: &[Entry]) -> Row {
    a.extend(b.iter().map(|entry| Entry { value: sign * entry.value, ..*entry }));
    merged(a)
}

/// The row in order, with like entries added up.
pub(super) fn merged(mut row: Row) -> Row {
    if !row.is_sorted_by_key(|x| (x.column, x.factor)) {
        row = sorted_by(sorted_by(row, |x| f64::from(x.factor)), |x| f64::from(x.column));
    }
    row.dedup_by(|next, kept| {
        let is_like = (next.column, next.factor) == (kept.column, kept.factor);
        kept.value += if is_like { next.value } else { 0.0 };
        is_like
    });
    row.retain(|entry| entry.value != 0.0);
    row
}
