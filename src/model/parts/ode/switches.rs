//! The times at which a rate jumps or bends. A step that passed over them could miss a whole pulse.

use std::collections::{BTreeSet, HashMap};

use crate::model::expr::{Expr, Fault};
use crate::model::graph::{Id, Op};
use crate::model::kernel::{Code, FLOOR};
use crate::model::parts::lookup::{StepLookup, is_lookup};

const UNFORESEEN: &str = "the rate of an ODE jumps at times that cannot be foreseen: compare the time with a list of them, or read a series with `step_at(knots, time)`";

pub(super) struct Switches<'m> {
    /// Where something linear in the time is compared, or changes its sign.
    pub comparisons: Vec<Expr<'m>>,
    /// Each node that reads a series at something linear in the time, and when that comes to each knot.
    pub lookups: Vec<(Id, Expr<'m>)>,
}

/// `span` is any two times.
pub(super) fn find<'m>(
    [time, state, rate]: [Expr<'m>; 3],
    span: [f64; 2],
) -> Result<Switches<'m>, Fault> {
    let (tracer, graph) = (time.tracer, time.tracer.graph.borrow());
    let nodes = Vec::from_iter(graph.ancestors([rate.id]).into_iter().filter(|&id| id >= time.id));
    let [mut of_time, mut of_state, mut linear] =
        [time, state, time].map(|x| BTreeSet::from([x.id]));
    // The nodes that change only at switches.
    let mut stepped = BTreeSet::new();
    let (mut pairs, mut lookups) = (Vec::new(), Vec::new());
    for &id in &nodes {
        let (node, count) = (&graph[id], |set: &BTreeSet<Id>| {
            graph[id].args.iter().filter(|arg| set.contains(arg)).count()
        });
        let is_step_lookup = node.op.is::<StepLookup>();
        if is_lookup(&node.op) {
            let when = node.args[2];
            if linear.contains(&when) {
                lookups.push((id, when, node.args[1]));
            } else if is_step_lookup && of_time.contains(&when) && !stepped.contains(&when) {
                return Err(UNFORESEEN.into());
            }
        }
        if count(&of_state) > 0 {
            of_state.insert(id);
        } else if let timed @ 1.. = count(&of_time) {
            let is_of_linear = count(&linear) == timed;
            let is_of_stepped = count(&stepped) == timed;
            let makes_steps =
                node.code() == Code::Less || (is_step_lookup && !of_time.contains(&node.args[0]));
            if is_of_stepped || makes_steps {
                stepped.insert(id);
            }
            match node.code() {
                _ if is_of_stepped => {}
                Code::Less | Code::Max | Code::Min | Code::Abs if is_of_linear => {
                    pairs.push((node.args[0], node.args.get(1).copied()))
                }
                code if code == Code::Less || node.op == Op::Map(&FLOOR) => {
                    return Err(UNFORESEEN.into());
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
    let ends = |id: Id| [&early, &late].map(|copies| tracer.expr(*copies.get(&id).unwrap_or(&id)));
    let root =
        |[early, late]: [Expr<'m>; 2]| span[0] + (span[1] - span[0]) * early / (early - late);
    let comparisons = pairs.into_iter().map(|(a, b)| {
        let (a, b) = (ends(a), b.map_or([time.lift(0.0); 2], ends));
        root([a[0] - b[0], a[1] - b[1]])
    });
    let lookups = lookups.into_iter().map(|(id, when, knots)| {
        let knots = tracer.expr(knots);
        if when == time.id {
            return (id, knots);
        }
        (id, root(ends(when).map(|x| x.reshape((x.len(), 1)) - knots)))
    });
    Ok(Switches { comparisons: comparisons.collect(), lookups: lookups.collect() })
}
