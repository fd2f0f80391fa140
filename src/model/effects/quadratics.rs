//! The terms of a log density that are quadratic in the effects.
//!
//! The weight of each element in the total is pushed down through sums and free factors, until it
//! meets a square, a product of two predictors, or something else.

use std::collections::BTreeMap;

use super::roles::Role;
use super::rows::{Rows, plus};
use crate::density::effects::{Entry, Quadratic, Row};
use crate::model::arrays::Sum;
use crate::model::graph::{Graph, Id, Op};
use crate::model::kernel::Code;

/// Those terms, and the nodes at which weights have met something else.
pub(super) fn find(rows: &mut Rows, terms: &[Id]) -> Option<(Vec<Quadratic>, Vec<Id>)> {
    let (mut waiting, mut quadratics, mut opaque) = (Weights::default(), Vec::new(), Vec::new());
    for &term in terms {
        (0..rows.graph[term].len()).for_each(|k| waiting.add(rows, term, k, &[Entry::number(1.0)]));
    }
    let mut is_read_by_opaque = vec![false; rows.graph.len()];
    while let Some((id, weights)) = waiting.0.pop_last() {
        // Its predictors get sites, which take in all that it adds to the density.
        if rows.role(id) == Role::Other && is_read_by_opaque[id] {
            continue;
        }
        let node = rows.graph[id].clone();
        let roles = Vec::from_iter(node.args.iter().map(|&arg| rows.role(arg)));
        let (mut args, is_affine) =
            (node.args.to_vec(), roles.iter().all(|&role| role <= Role::Affine));
        let free = roles.iter().position(|&role| role == Role::Free);
        if node.code() == Code::Divide && roles[1] == Role::Free {
            args[1] = rows.reciprocal(args[1]);
        }
        let (mut part, mut start) = (0, 0);
        for (k, weight) in weights.into_iter().enumerate().filter(|x| !x.1.is_empty()) {
            let (mut weight, left, right) = match (&node.op, node.code()) {
                _ if rows.role(id) == Role::Affine => {
                    (weight, rows.row(id, k), Some(vec![Entry::number(1.0)]))
                }
                (_, Code::Square) if is_affine => (weight, rows.row(args[0], k), None),
                (_, Code::Multiply) if is_affine => {
                    (weight, rows.row(args[0], k), Some(rows.row(args[1], k)))
                }
                (_, Code::Gaussian) if is_affine && roles[2] == Role::Free => {
                    let scale = rows.row(args[2], k);
                    let (square, half) =
                        (rows.times(&scale, &scale), rows.times(&weight, &[Entry::number(-0.5)]));
                    (
                        rows.times(&half, &square),
                        plus(rows.row(args[0], k), -1.0, &rows.row(args[1], k)),
                        None,
                    )
                }
                (op, code) => {
                    match (op, code, free) {
                        (_, Code::Add | Code::Subtract, _) => {
                            waiting.add(rows, args[0], k, &weight);
                            waiting.add(
                                rows,
                                args[1],
                                k,
                                &plus(
                                    Row::new(),
                                    if code == Code::Add { 1.0 } else { -1.0 },
                                    &weight,
                                ),
                            );
                        }
                        (_, Code::Multiply | Code::Weighted, Some(free))
                        | (_, Code::Divide, Some(free @ 1)) => {
                            let factor = rows.row(args[free], k);
                            let weight = rows.times(&weight, &factor);
                            waiting.add(rows, args[1 - free], k, &weight);
                        }
                        (_, Code::Select, _) => {
                            // Unless the data choose, one branch is a guard, and the other the density.
                            let test = rows.graph[args[0]]
                                .constant()
                                .map(|x| x[k.min(x.len() - 1)] != 0.0);
                            let taken = test.unwrap_or(rows.role(args[2]) == Role::Free);
                            waiting.add(rows, args[2 - usize::from(taken)], k, &weight);
                        }
                        (Op::Gather(indices), ..) => {
                            waiting.add(rows, args[0], indices.get(k), &weight)
                        }
                        (Op::Join, ..) => {
                            while k >= start + rows.graph[args[part]].len() {
                                (part, start) = (part + 1, start + rows.graph[args[part]].len());
                            }
                            waiting.add(rows, args[part], k - start, &weight);
                        }
                        _ if op.is::<Sum>() => {
                            let count = rows.graph[args[0]].len() / node.len();
                            (k * count..(k + 1) * count)
                                .for_each(|j| waiting.add(rows, args[0], j, &weight));
                        }
                        _ => {
                            opaque.push(id);
                            mark_ancestors(&rows.graph, id, &mut is_read_by_opaque);
                            break;
                        }
                    }
                    continue;
                }
            };
            weight = rows.collapsed(weight);
            let (left, right) = (
                rows.finished(left)?,
                right.map_or(Some(None), |row| rows.finished(row).map(Some))?,
            );
            quadratics.extend(weight.first().map(|&weight| Quadratic { weight, left, right }));
        }
    }
    Some((quadratics, opaque))
}

fn mark_ancestors(graph: &Graph, id: Id, is_marked: &mut [bool]) {
    let mut waiting = vec![id];
    while let Some(id) = waiting.pop() {
        if !std::mem::replace(&mut is_marked[id], true) {
            waiting.extend(&graph[id].args);
        }
    }
}

/// For each node that is still to be looked at, the weight of each element.
#[derive(Default)]
struct Weights(BTreeMap<Id, Vec<Row>>);

impl Weights {
    fn add(&mut self, rows: &Rows, id: Id, element: usize, weight: &[Entry]) {
        if rows.role(id) != Role::Free {
            let len = rows.graph[id].len();
            let own = &mut self.0.entry(id).or_insert_with(|| vec![Row::new(); len])
                [element.min(len - 1)];
            *own = plus(std::mem::take(own), 1.0, weight);
        }
    }
}
