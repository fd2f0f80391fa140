//! Takes the sum of a density apart into the fewest and cheapest terms.
//!
//! A distribution states its log density element by element. Only the total is needed, so the
//! sum is pushed through additions and constant factors. What depends on data alone then becomes
//! one number, and what is the same for every element is computed once.

use std::collections::{BTreeMap, HashMap};

use super::{Part, Weighted, cells, regression};
use crate::model::Shape;
use crate::model::arrays::Sum;
use crate::model::graph::{Graph, Id, Indices, Op};
use crate::model::kernel::{self, Code};

/// From this many on, scalar terms of one kernel are faster as one vector term.
const BATCH_FROM: usize = 8;

/// Weighted nodes, all of whose elements add up to what those of `roots` do.
pub(super) fn split(graph: &mut Graph, roots: &[(Id, Part)]) -> Vec<Weighted<Id>> {
    let mut waiting = BTreeMap::new();
    roots.iter().for_each(|&root| *waiting.entry(root).or_insert(0.0) += 1.0);
    let mut terms = Vec::new();
    // From the last node down, so that each is met once, with its whole weight.
    while let Some(((id, part), weight)) = waiting.pop_last() {
        let Some(summands) = summands(graph, id) else {
            let term = count_gathered(graph, id).unwrap_or_else(|| factor_out(graph, id));
            terms.push(Weighted { term, weight, part });
            continue;
        };
        for (summand, factor) in summands {
            *waiting.entry((summand, part)).or_insert(0.0) += weight * factor;
        }
    }
    terms.reverse();
    let mut terms = batch(graph, terms);
    for Weighted { term, .. } in &mut terms {
        let shorter = regression::compress(graph, *term).or_else(|| cells::merge(graph, *term));
        *term = shorter.or_else(|| absorb_mean(graph, *term)).unwrap_or(*term);
    }
    read_stored(graph, &mut terms);
    terms
}

/// A term is computed as it is summed, unless this makes it read a stored result. That is done for the
/// costliest kernels, and where another node needs the result, as the check of a range needs its mass.
fn read_stored(graph: &mut Graph, terms: &mut [Weighted<Id>]) {
    let mut is_read = vec![false; graph.len()];
    for id in graph.ancestors(terms.iter().map(|x| x.term)) {
        for &arg in &graph[id].args {
            is_read[arg] = true;
        }
    }
    for Weighted { term, weight, .. } in terms {
        let Op::Map(kernel) = graph[*term].op else { continue };
        let is_stored = !kernel.is_summed_directly() || (kernel.keeps_slopes() && is_read[*term]);
        if is_stored && graph[*term].len() > 1 {
            // A factor of 1 would be simplified away.
            *term = graph.negate(*term);
            *weight = -*weight;
        }
    }
}

/// The nodes and factors of which a node's sum is a linear combination, if it is one.
fn summands(graph: &Graph, id: Id) -> Option<Vec<(Id, f64)>> {
    let node = &graph[id];
    let share = |k: usize, factor: f64| {
        let repeats = node.len() / graph[node.args[k]].len();
        (node.args[k], factor * repeats as f64)
    };
    let factor = |k: usize| graph[node.args[k]].number().filter(|x| x.is_normal());
    match (&node.op, node.code()) {
        (op, _) if *op == Op::Join || op.is::<Sum>() => {
            Some(node.args.iter().map(|&arg| (arg, 1.0)).collect())
        }
        (Op::Gather(indices), _)
            if is_permutation(indices, node.len(), graph[node.args[0]].len()) =>
        {
            Some(vec![(node.args[0], 1.0)])
        }
        (_, Code::Add) => Some(vec![share(0, 1.0), share(1, 1.0)]),
        (_, Code::Subtract) => Some(vec![share(0, 1.0), share(1, -1.0)]),
        (_, Code::Multiply | Code::Weighted) => {
            (0..2).find_map(|k| Some(vec![share(1 - k, factor(k)?)]))
        }
        _ => None,
    }
}

/// Whether so many indices take each of the elements of a `source` once.
fn is_permutation(indices: &Indices, count: usize, source: usize) -> bool {
    if count != source {
        return false;
    }
    let mut is_taken = vec![false; count];
    (0..count).all(|k| !std::mem::replace(&mut is_taken[indices.get(k)], true))
}

/// The sum of elements that are gathered many times over, as each one times its count.
fn count_gathered(graph: &mut Graph, id: Id) -> Option<Id> {
    let node = &graph[id];
    let (Op::Gather(Indices::List(list)), &[source]) = (&node.op, &*node.args) else { return None };
    if node.len() < 2 * graph[source].len() {
        return None;
    }
    let mut counts = vec![0.0; graph[source].len()];
    for &index in list.iter() {
        counts[index as usize] += 1.0;
    }
    // An element that is never taken may be NaN.
    let taken = Vec::from_iter((0..counts.len()).filter(|&index| counts[index] > 0.0));
    let shape = Shape::Vector(taken.len());
    let counts = graph.constant(taken.iter().map(|&index| counts[index]), shape);
    let elements = graph.gather(source, taken, shape);
    Some(graph.map(&kernel::MULTIPLY, &[counts, elements]))
}

/// Σ s·xᵢ = s·Σ xᵢ for data x, which turns them into their sufficient statistic.
fn factor_out(graph: &mut Graph, id: Id) -> Id {
    let node = &graph[id];
    if let (&Op::Map(kernel), Code::Multiply | Code::Weighted) = (&node.op, node.code())
        && node.len() > 1
        && node.args.iter().all(|&arg| graph[arg].len() == 1 || graph[arg].constant().is_some())
    {
        let sums = [node.args[0], node.args[1]].map(|arg| graph.sum(arg));
        return graph.map(kernel, &sums);
    }
    id
}

/// A normal vector term that works out the last product and sum of its mean as it goes, which
/// saves a loop each way.
fn absorb_mean(graph: &mut Graph, id: Id) -> Option<Id> {
    let (Code::Gaussian, &[x, mean, inverse_scale]) = (graph[id].code(), &*graph[id].args) else {
        return None;
    };
    let (Code::Add, &[left, right]) = (graph[mean].code(), &*graph[mean].args) else { return None };
    let is_product = |id: Id| graph[id].code() == Code::Multiply && graph[id].len() > 1;
    let (product, rest) = [(right, left), (left, right)].into_iter().find(|x| is_product(x.0))?;
    let args = [x, graph[product].args[0], graph[product].args[1], rest, inverse_scale];
    Some(graph.map(&kernel::GAUSSIAN_ON_LINE, &args))
}

/// Joins scalar terms that have the same kernel and weight.
fn batch(graph: &mut Graph, terms: Vec<Weighted<Id>>) -> Vec<Weighted<Id>> {
    let (mut groups, mut places) = (Vec::<Vec<Weighted<Id>>>::new(), HashMap::new());
    for term in terms {
        let place = match graph[term.term].op {
            Op::Map(kernel) if graph[term.term].len() == 1 && kernel.loops.is_some() => {
                *places.entry((kernel, term.weight.to_bits(), term.part)).or_insert(groups.len())
            }
            _ => groups.len(),
        };
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(term);
    }
    let mut terms = Vec::new();
    for group in groups {
        let first = &graph[group[0].term];
        let (&Op::Map(kernel), BATCH_FROM..) = (&first.op, group.len()) else {
            terms.extend(group);
            continue;
        };
        let args: Vec<Id> = (0..first.args.len())
            .map(|k| {
                let column: Vec<Id> = group.iter().map(|x| graph[x.term].args[k]).collect();
                // One argument keeps the full length even if all are the same.
                let shared = k > 0 && column.iter().all(|&arg| arg == column[0]);
                if shared { column[0] } else { graph.join(&column) }
            })
            .collect();
        terms.push(Weighted { term: graph.map(kernel, &args), ..group[0] });
    }
    terms
}
