//! A normal linear regression on fixed predictors, at a cost that does not grow with the rows.
//!
//! With R the triangular factor in the QR decomposition of [X y], ‖y − Xβ‖ = ‖R·(−β, 1)‖. So
//! the k + 1 rows of R can stand in for the data. Unlike XᵀX, R loses no digits to the squaring.
//! Where coefficients are gathered by group, each combination of groups gets its own R.

use super::cells::Cells;
use crate::math::triangular::rotate_into;
use crate::model::Shape;
use crate::model::arrays::Product;
use crate::model::graph::{Graph, Id, Indices, Op};
use crate::model::kernel::{self, Code};
use crate::model::values::Values;

/// R costs as much as about this many gradients, which any run repays.
const MAX_COLUMNS: usize = 500;
/// Short data are not worth it: at least this many rows, and four for each column.
const MIN_ROWS: usize = 32;
/// The factors of all groups may take this many numbers for each row.
const MOST_ROOM: usize = 16;

/// One column of a design: `factor` times the elementwise product of stretches of data.
#[derive(Clone)]
struct Column {
    factor: f64,
    data: Vec<(Values, usize)>,
}

impl Column {
    fn at(&self, row: usize) -> f64 {
        self.data.iter().fold(self.factor, |product, (data, start)| product * data[start + row])
    }

    fn scaled(&self, factor: f64) -> Self {
        Self { factor: self.factor * factor, data: self.data.clone() }
    }

    fn times(&self, data: &Values, start: usize) -> Self {
        if data.len() == 1 {
            return self.scaled(data[0]);
        }
        Self { factor: self.factor, data: [&self.data[..], &[(data.clone(), start)]].concat() }
    }
}

/// A linear predictor: the sum of `offsets`, and of `columns` times the elements of `coefficients`.
#[derive(Default)]
struct Design {
    coefficients: Vec<Id>,
    columns: Vec<Column>,
    /// Gathers, each with the column that it multiplies.
    by_group: Vec<(Id, Column)>,
    offsets: Vec<Column>,
}

/// Writes `column` times a vector node as a linear predictor, if it is one of a bounded size.
fn design(graph: &Graph, root: Id, column: Column) -> Option<Design> {
    let (mut design, mut waiting) = (Design::default(), vec![(root, column)]);
    for _ in 0..4 * MAX_COLUMNS {
        let Some((id, column)) = waiting.pop() else { return Some(design) };
        let node = &graph[id];
        let data = |k: usize| graph[node.args[k]].constant();
        match (&node.op, node.code()) {
            (Op::Constant(values), _) => design.offsets.push(column.times(values, 0)),
            _ if node.len() == 1 => {
                design.coefficients.push(id);
                design.columns.push(column);
            }
            (Op::Gather(Indices::List(_)), _) => design.by_group.push((id, column)),
            (_, Code::Add) => waiting.extend(node.args.iter().map(|&arg| (arg, column.clone()))),
            (_, Code::Subtract) => {
                waiting.extend([(node.args[1], column.scaled(-1.0)), (node.args[0], column)]);
            }
            (_, Code::Multiply) => {
                let k = (0..2).find(|&k| data(k).is_some())?;
                waiting.push((node.args[1 - k], column.times(data(k)?, 0)));
            }
            (op, _) if op.is::<Product>() && graph[node.args[0]].shape.rows() == 1 => {
                let inner =
                    Some(graph[node.args[0]].len()).filter(|&inner| inner <= MAX_COLUMNS)?;
                let matrix = data(1)?;
                design.coefficients.push(node.args[0]);
                design.columns.extend((0..inner).map(|k| column.times(matrix, k * node.len())));
            }
            _ => return None,
        }
    }
    None
}

/// A short term with the same sum as `term`, if that is the exponent of such a regression.
pub(super) fn compress(graph: &mut Graph, term: Id) -> Option<Id> {
    let rows = graph[term].len();
    let (Code::Gaussian, &[y, mean, mut inverse_scale], MIN_ROWS..) =
        (graph[term].code(), &*graph[term].args, rows)
    else {
        return None;
    };
    let y = graph[y].constant()?.clone();
    let mut weights = Column { factor: 1.0, data: Vec::new() };
    if graph[inverse_scale].len() > 1 {
        weights = weights.times(graph[inverse_scale].constant()?, 0);
        inverse_scale = graph.number(1.0);
    }
    let Design { coefficients, columns, by_group, offsets } = design(graph, mean, weights.clone())?;
    let all = Vec::from_iter(by_group.iter().map(|x| &x.1).chain(&columns));
    let (outcome, count, mut cells) = (weights.times(&y, 0), all.len(), Cells::whole(rows));
    if count > MAX_COLUMNS || rows < 4 * count {
        return None;
    }
    let size = count + 1;
    for (id, _) in &by_group {
        let Op::Gather(indices) = &graph[*id].op else { return None };
        cells.split((rows / 3).min(MOST_ROOM * rows / (size * size)), &|row| {
            indices.get(row) as u64
        })?;
    }
    let (mut uppers, mut row) = (vec![0.0; cells.count * size * size], vec![0.0; size]);
    for (index, &cell) in cells.of.iter().enumerate() {
        row.iter_mut().zip(&all).for_each(|(x, column)| *x = column.at(index));
        row[count] = offsets.iter().fold(outcome.at(index), |y, offset| y - offset.at(index));
        rotate_into(&mut uppers[cell as usize * size * size..][..size * size], &mut row);
    }
    // What no coefficient can explain is one number for all groups.
    let (firsts, mut kept, mut rest) = (cells.firsts(), Vec::new(), 0.0_f64);
    for (index, row) in uppers.chunks(size).enumerate() {
        match row[..count].iter().all(|&x| x == 0.0) {
            true => rest = rest.hypot(row[count]),
            false => kept.push((firsts[index / size], row)),
        }
    }
    let last = Vec::from_iter((0..size).map(|k| if k == count { rest } else { 0.0 }));
    kept.push((0, &last));
    if 2 * kept.len() > rows || !uppers.iter().all(|x| x.is_finite()) {
        return None;
    }
    let (shape, column) =
        (Shape::Vector(kept.len()), |k: usize| kept.iter().map(move |(_, row)| row[k]));
    let (y, mut mean) = (graph.constant(column(count), shape), graph.number(0.0));
    if !columns.is_empty() {
        let x = graph.constant(
            (by_group.len()..count).flat_map(column),
            Shape::Matrix(columns.len(), kept.len()),
        );
        let coefficients = graph.join(&coefficients);
        mean = graph.add(Op::array(Product), &[coefficients, x], shape);
    }
    for (k, (id, _)) in by_group.iter().enumerate() {
        let factors =
            [graph.constant(column(k), shape), graph.gather(*id, kept.iter().map(|x| x.0), shape)];
        let product = graph.map(&kernel::MULTIPLY, &factors);
        mean = graph.map(&kernel::ADD, &[mean, product]);
    }
    Some(graph.map(&kernel::GAUSSIAN, &[y, mean, inverse_scale]))
}
