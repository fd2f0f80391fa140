//! The right-hand side of an equation, cut out of the model's graph as a function of its own.

use std::collections::{BTreeSet, HashMap};

use crate::model::Shape::{self, Scalar, Vector};
use crate::model::expr::{Expr, Fault};
use crate::model::graph::{Graph, Id, Range};

use crate::model::plan::Plan;

pub(super) struct Rate {
    /// Its input is the state, the time, and then the arguments that it takes from the model.
    pub plan: Plan,
    pub size: usize,
}

impl Rate {
    /// The rate of a state like `first`, its arguments as one vector, and the times of its switches.
    pub fn trace<'m>(
        first: Expr<'m>,
        rate: impl FnOnce(Expr<'m>, Expr<'m>) -> Expr<'m>,
        span: [f64; 2],
    ) -> Result<(Self, Expr<'m>, Vec<Expr<'m>>), Fault> {
        let (tracer, size) = (first.tracer, first.len());
        if first.shape().rank() > 1 || size == 0 {
            return Err(format!(
                "the first state of an ODE is {}: give a number or a vector",
                first.shape()
            ));
        }
        // Each is a new node, as no other input starts there.
        let unknown = |shape: Shape| {
            tracer.make(&[first], shape, |graph| {
                graph.input(usize::MAX - graph.len(), shape, Range::ALL, true)
            })
        };
        let (time, state) = (unknown(Scalar), unknown(first.shape()));
        let result = tracer.lift(rate(time, state.with_labels(first.labels)));
        if !result.is_valid() || result.len() != size {
            return Err(format!(
                "the rate of an ODE is {}, but its state is {}: give a rate for each element",
                result.shape(),
                first.shape()
            ));
        }
        let switches = super::switches::find([time, state, result], span)?;
        let (whole, mut varying, mut outside) = (
            tracer.graph.borrow(),
            BTreeSet::from([time.id, state.id]),
            BTreeSet::from([result.id]),
        );
        for id in whole.ancestors([result.id]).into_iter().filter(|&id| id > state.id) {
            if whole[id].args.iter().any(|arg| varying.contains(arg)) {
                varying.insert(id);
                outside.extend(&whole[id].args);
            }
        }
        let (data, args): (Vec<Id>, Vec<Id>) =
            outside.difference(&varying).partition(|&&id| whole[id].constant().is_some());

        let (mut graph, mut copies, mut next) = (Graph::default(), HashMap::new(), 0);
        let inputs = Vec::from_iter([state.id, time.id].into_iter().chain(args.iter().copied()));
        let input = graph.input(
            0,
            Vector(inputs.iter().map(|&id| whole[id].len()).sum()),
            Range::ALL,
            true,
        );
        for id in inputs {
            copies.insert(id, graph.slice(input, next, whole[id].shape));
            next += whole[id].len();
        }
        for id in data.into_iter().chain(varying.into_iter().filter(|&id| id > state.id)) {
            let args = Vec::from_iter(whole[id].args.iter().map(|arg| copies[arg]));
            copies.insert(id, graph.copy(&whole[id], &args));
        }
        drop(whole);
        let (plan, args) = (
            Plan::new(graph, &[], &[input, copies[&result.id]]),
            Vec::from_iter(args.into_iter().map(|id| tracer.expr(id))),
        );
        Ok((Self { plan, size }, tracer.join(&args, Vector(next - size - 1)), switches))
    }
}
