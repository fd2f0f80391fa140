//! Where data choose between costly branches, as censoring does, each is computed only for the rows that take it.

use std::collections::HashMap;

use crate::model::Shape;
use crate::model::graph::{Graph, Id, Op};
use crate::model::kernel::Code;

/// Gathering a branch's rows and putting them back costs about this many operations for each.
const PARTING_COST: usize = 20;

/// For each node that only some rows are needed of, which those are.
type Needed = HashMap<Id, Vec<bool>>;

/// Nodes that equal the `roots`.
pub(super) fn separate(graph: &mut Graph, roots: &[Id]) -> Vec<Id> {
    let nodes = graph.ancestors(roots.iter().copied());
    let choices: HashMap<Id, Vec<bool>> =
        nodes.iter().filter_map(|&id| Some((id, costly_choice(graph, id)?))).collect();
    if choices.is_empty() {
        return roots.to_vec();
    }
    let needed = needed_rows(graph, &nodes, roots, &choices);
    let mut copies = Copies { graph, needed: &needed, of: HashMap::new() };
    for &id in &nodes {
        copies.make(id, choices.get(&id));
    }
    roots.iter().map(|root| copies.get(*root)).collect()
}

/// Which rows take the first branch, if the node is a choice that is worth parting.
fn costly_choice(graph: &Graph, id: Id) -> Option<Vec<bool>> {
    let node = &graph[id];
    let (Code::Select, &[test, yes, no]) = (node.code(), &*node.args) else { return None };
    let test = graph[test].constant()?;
    if test.len() != node.len() || test.iter().any(|x| x.is_nan()) {
        return None;
    }
    let branches = [yes, no].map(|branch| graph.row_wise(&[branch], node.len()));
    let mut cost = 0;
    for (own, other) in [(&branches[0], &branches[1]), (&branches[1], &branches[0])] {
        for id in own.iter().filter(|id| other.binary_search(id).is_err()) {
            if let Op::Map(kernel) = graph[*id].op {
                cost += kernel.cost;
            }
        }
    }
    (cost > PARTING_COST).then(|| test.iter().map(|&x| x != 0.0).collect())
}

fn needed_rows(
    graph: &Graph,
    nodes: &[Id],
    roots: &[Id],
    choices: &HashMap<Id, Vec<bool>>,
) -> Needed {
    let mut needed = Needed::new();
    let mut is_whole = vec![false; graph.len()];
    for &root in roots {
        is_whole[root] = true;
    }
    for &id in nodes.iter().rev() {
        let node = &graph[id];
        if is_whole[id] || !matches!(node.op, Op::Map(_)) {
            needed.remove(&id);
        }
        let own = needed.get(&id).cloned();
        let choice = choices.get(&id);
        for (place, &arg) in node.args.iter().enumerate() {
            if graph[arg].len() == 1 || (own.is_none() && choice.is_none()) {
                is_whole[arg] = true;
                continue;
            }
            let rows = needed.entry(arg).or_insert_with(|| vec![false; node.len()]);
            for (row, is_needed) in rows.iter_mut().enumerate() {
                let is_taken = choice.is_none_or(|is_first| is_first[row] == (place == 1));
                *is_needed |= is_taken && own.as_ref().is_none_or(|own| own[row]);
            }
            is_whole[arg] |= !rows.contains(&false);
        }
    }
    needed
}

/// Copies of nodes that have only the needed rows.
struct Copies<'a> {
    graph: &'a mut Graph,
    needed: &'a Needed,
    of: HashMap<Id, Id>,
}

impl Copies<'_> {
    fn get(&self, id: Id) -> Id {
        *self.of.get(&id).unwrap_or(&id)
    }

    fn rows_of(&self, id: Id) -> Vec<usize> {
        let needed = self.needed.get(&id);
        (0..self.graph[id].len()).filter(|&row| needed.is_none_or(|rows| rows[row])).collect()
    }

    /// Some of a node's needed rows, in order. A single number stays one.
    fn restricted(&mut self, id: Id, rows: &[usize]) -> Id {
        if self.graph[id].len() == 1 {
            return self.get(id);
        }
        let kept = self.rows_of(id);
        let places = rows.iter().map(|row| kept.partition_point(|other| other < row));
        self.graph.gather(self.get(id), places, Shape::Vector(rows.len()))
    }

    fn make(&mut self, id: Id, choice: Option<&Vec<bool>>) {
        let node = self.graph[id].clone();
        if choice.is_none() && !self.needed.contains_key(&id) {
            let args = Vec::from_iter(node.args.iter().map(|&arg| self.get(arg)));
            if args[..] != node.args[..] {
                self.of.insert(id, self.graph.add(node.op, &args, node.shape));
            }
            return;
        }
        let rows = self.rows_of(id);
        let shape = if rows.len() == node.len() { node.shape } else { Shape::Vector(rows.len()) };
        let Some(is_first) = choice else {
            let args = Vec::from_iter(node.args.iter().map(|&arg| self.restricted(arg, &rows)));
            self.of.insert(id, self.graph.add(node.op, &args, shape));
            return;
        };
        let (first, second): (Vec<usize>, Vec<usize>) = rows.iter().partition(|&&x| is_first[x]);
        let parts = [(node.args[1], &first), (node.args[2], &second)].map(|(branch, rows)| {
            let part = self.restricted(branch, rows);
            self.graph.stretch(part, Shape::Vector(rows.len()))
        });
        let joined = self.graph.join(&parts);
        let places = rows.iter().map(|row| match first.binary_search(row) {
            Ok(place) => place,
            Err(_) => first.len() + second.partition_point(|other| other < row),
        });
        self.of.insert(id, self.graph.gather(joined, places, shape));
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn parted_rows_have_the_density_and_the_gradient_of_single_ones(counts in prop::collection::vec(0..7_u32, 2..40)) {
            let build = |stretch: usize| {
                Model::build(|m| {
                    let means = m.params("mean", counts.len(), log_normal(1.0, 1.0));
                    let dispersion = m.param("dispersion", exponential(1.0));
                    for (k, counts) in counts.chunks(stretch).enumerate() {
                        let means = means.slice(k * stretch..k * stretch + counts.len());
                        let family = negative_binomial(means, dispersion).truncated(2.0, f64::INFINITY);
                        let seen = Vec::from_iter(counts.iter().map(|&x| if x < 2 { 0 } else { x }));
                        m.observe(&format!("y{k}"), seen, family.censored(0.0, 6.0).zero_inflated(0.2));
                    }
                })
                .unwrap()
            };
            let values = Vec::from_iter((0..=counts.len()).map(|k| 2.5 + (k as f64).sin()));
            let [together, singly] = [counts.len(), 1].map(|stretch| {
                let mut gradient = values.clone();
                let value = build(stretch).log_density_with_gradient(&values, &mut gradient);
                gradient.push(value.unwrap().unwrap());
                gradient
            });
            assert_relative_eq!(together[..], singly[..], epsilon = 1e-10);
        }
    }

    #[test]
    fn a_tail_is_computed_only_for_the_censored_rows() {
        let cost = |censored: usize| {
            let flags = Vec::from_iter((0..100).map(|row| row < censored));
            let mut model = Model::build(|m| {
                let times = gamma(2.5, m.params("rate", 100, exponential(1.0)));
                m.observe("time", vec![1.0; 100], times.right_censored(&flags));
            })
            .unwrap();
            model.structure().unwrap().costs().gradient()
        };
        assert!(cost(5) < 0.2 * cost(100));
    }
}
