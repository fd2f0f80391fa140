//! The times at which a rate jumps or bends. A step that passed over them could miss a whole pulse.

use std::collections::{BTreeSet, HashMap};

use crate::model::expr::{Expr, Fault};
use crate::model::graph::{Id, Op};
use crate::model::kernel::{Code, FLOOR};

/// Each is where something linear in the time is compared, or changes its sign. `span` is two times.
pub(super) fn find<'m>(
    [time, state, rate]: [Expr<'m>; 3],
    span: [f64; 2],
) -> Result<Vec<Expr<'m>>, Fault> {
    let (tracer, graph) = (time.tracer, time.tracer.graph.borrow());
    let nodes = Vec::from_iter(graph.ancestors([rate.id]).into_iter().filter(|&id| id >= time.id));
    let [mut of_time, mut of_state, mut linear] =
        [time, state, time].map(|x| BTreeSet::from([x.id]));
    let mut pairs = Vec::new();
    for &id in &nodes {
        let (node, count) = (&graph[id], |set: &BTreeSet<Id>| {
            graph[id].args.iter().filter(|arg| set.contains(arg)).count()
        });
        if count(&of_state) > 0 {
            of_state.insert(id);
        } else if let timed @ 1.. = count(&of_time) {
            let is_of_linear = count(&linear) == timed;
            match node.code() {
                Code::Less | Code::Max | Code::Min | Code::Abs if is_of_linear => {
                    pairs.push((node.args[0], node.args.get(1).copied()))
                }
                code if code == Code::Less || node.op == Op::Map(&FLOOR) => {
                    return Err("the rate of an ODE jumps at times that cannot be foreseen: compare the time with a list of them, as in `time.ge(&starts).sum()`".into());
                }
                _ => {}
            }
            let keeps_linear = match node.code() {
                Code::Add | Code::Subtract => true,
                Code::Multiply => timed == 1,
                Code::Divide => !of_time.contains(&node.args[1]),
                _ => matches!(node.op, Op::Gather(_) | Op::Join),
            };
            of_time.insert(id);
            linear.extend((is_of_linear && keeps_linear).then_some(id));
        }
    }
    drop(graph);
    let linear = Vec::from_iter(linear);
    let [early, late] = span.map(|when| {
        let mut copies = HashMap::from([(time.id, time.lift(when).id)]);
        tracer.graph.borrow_mut().substitute(&linear, &mut copies);
        copies
    });
    let gap = |copies: &HashMap<Id, Id>, (a, b): (Id, Option<Id>)| {
        let [a, b] = [Some(a), b]
            .map(|id| id.map_or(time.lift(0.0), |id| tracer.expr(*copies.get(&id).unwrap_or(&id))));
        a - b
    };
    let root = |pair| {
        span[0] + (span[1] - span[0]) * gap(&early, pair) / (gap(&early, pair) - gap(&late, pair))
    };
    Ok(pairs.into_iter().map(root).collect())
}
