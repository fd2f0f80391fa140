//! The right-hand side of an equation, cut out of the model's graph as a function of its own.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::switches::{self, Switches};
use super::window::Window;
use crate::model::Shape::{self, Scalar, Vector};
use crate::model::expr::{Expr, Fault};
use crate::model::graph::{Graph, Id, Range};
use crate::model::parts::lookup::is_lookup;
use crate::model::plan::Plan;

pub(super) struct Rate {
    /// Its input is the state, the time, the arguments that it takes from the model, and the view of each window.
    pub plan: Plan,
    pub size: usize,
    /// The rough cost of a call and its derivative.
    pub cost: usize,
}

/// What a rate takes from the model.
pub(super) struct Needs<'m> {
    /// As one vector.
    pub args: Expr<'m>,
    pub windows: Vec<Window<'m>>,
    /// The switches that end a stretch.
    pub fixed: Vec<f64>,
    /// Those that the solver is given, as one vector.
    pub moving: Expr<'m>,
}

impl Rate {
    /// The rate of a state like `first`, with windows of at most `most_knots`.
    pub fn trace<'m>(
        first: Expr<'m>,
        rate: impl FnOnce(Expr<'m>, Expr<'m>) -> Expr<'m>,
        span: [f64; 2],
        most_knots: usize,
    ) -> Result<(Self, Needs<'m>), Fault> {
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
        let Switches { comparisons, lookups } = switches::find([time, state, result], span)?;
        let whole = tracer.graph.borrow();
        let mut varying = BTreeSet::from([time.id, state.id]);
        for id in whole.ancestors([result.id]).into_iter().filter(|&id| id > state.id) {
            if whole[id].args.iter().any(|arg| varying.contains(arg)) {
                varying.insert(id);
            }
        }

        let (mut fixed, mut moving, mut windows) = (Vec::new(), Vec::new(), BTreeMap::new());
        for switch in comparisons {
            match switch.constant() {
                Some(times) => fixed.extend_from_slice(&times),
                None => moving.push(switch),
            }
        }
        for (id, switch) in lookups {
            let [series, knots] = [0, 1].map(|k| tracer.expr(whole[id].args[k]));
            let is_plain = switch.len() == knots.len() && !varying.contains(&series.id);
            match switch.constant() {
                Some(crossings) if is_plain && crossings.iter().all(|x| x.is_finite()) => {
                    let window =
                        Window { series, knots, crossings, width: most_knots.min(knots.len()) };
                    fixed.extend(window.ends());
                    windows.insert(id, window);
                }
                _ => moving.push(switch),
            }
        }

        let (plan, args, unread) =
            cut_out(&whole, [state.id, time.id, result.id], &varying, &windows);
        drop(whole);
        let cost = (plan.cost() as usize).saturating_sub(unread);
        let [args, moving] = [Vec::from_iter(args.into_iter().map(|id| tracer.expr(id))), moving]
            .map(|parts| tracer.join(&parts, Vector(parts.iter().map(|x| x.len()).sum())));
        let windows = windows.into_values().collect();
        Ok((Self { plan, size, cost }, Needs { args, windows, fixed, moving }))
    }
}

/// The plan of the `varying` nodes, the arguments that it takes, and the length of the series in its input.
/// A plan's cost counts those whole, though a lookup reads only two values.
fn cut_out(
    whole: &Graph,
    [state, time, result]: [Id; 3],
    varying: &BTreeSet<Id>,
    windows: &BTreeMap<Id, Window>,
) -> (Plan, Vec<Id>, usize) {
    // A window stands for the first two arguments of its lookup.
    let read = |id: Id| &whole[id].args[if windows.contains_key(&id) { 2 } else { 0 }..];
    let outside =
        BTreeSet::from_iter(varying.iter().flat_map(|&id| read(id)).copied().chain([result]));
    let (data, args): (Vec<Id>, Vec<Id>) =
        outside.difference(varying).partition(|&&id| whole[id].constant().is_some());

    let inputs = [&[state, time], &args[..]].concat();
    let lengths = inputs.iter().map(|&id| whole[id].len());
    let in_view = windows.values().flat_map(Window::lengths);
    let (mut graph, mut copies) = (Graph::default(), HashMap::new());
    let input = graph.input(0, Vector(lengths.chain(in_view).sum()), Range::ALL, true);
    let mut next = 0;
    let mut take = |graph: &mut Graph, shape: Shape| {
        next += shape.len();
        graph.slice(input, next - shape.len(), shape)
    };
    for id in inputs {
        copies.insert(id, take(&mut graph, whole[id].shape));
    }
    let mut unread = 0;
    for id in data.into_iter().chain(varying.iter().copied().filter(|&id| id > state)) {
        let mut own = Vec::new();
        if let Some(window) = windows.get(&id) {
            own.extend(window.lengths().map(|len| take(&mut graph, Vector(len))));
        }
        own.extend(read(id).iter().map(|arg| copies[arg]));
        if is_lookup(&whole[id].op) {
            let series = own[..2].iter().filter(|&&arg| graph[arg].constant().is_none());
            unread += series.map(|&arg| graph[arg].len()).sum::<usize>();
        }
        copies.insert(id, graph.copy(&whole[id], &own));
    }
    (Plan::new(graph, &[], &[input, copies[&result]]), args, unread)
}
