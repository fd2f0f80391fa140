//! Finds the term that keeps a density from being finite.

use super::Inputs;
use super::definition::Definition;
use super::graph::{Id, Op};
use super::plan::{Part, Workspace};
use super::values::Place;
use crate::density::Role;

impl Definition {
    /// What a node has to say, if it is an operation that gives NaN at `values`.
    fn failure(&self, id: Id, values: &[f64]) -> Option<String> {
        let node = &self.graph[id];
        let Op::Array(operation) = &node.op else { return None };
        operation.0.failure()?;
        let plan = self.compile(&[], &[&[id], &node.args[..]].concat());
        let workspace = &mut Workspace::default();
        let mut outputs = plan.outputs(workspace, values);
        if !outputs.next()?.iter().any(|x| x.is_nan()) {
            return None;
        }
        let (mut places, mut numbers) = (Vec::new(), Vec::new());
        for (&arg, output) in node.args.iter().zip(outputs) {
            let place = Place { slot: numbers.len(), len: output.len(), ..Place::default() };
            places.push((place, self.graph[arg].shape));
            numbers.extend_from_slice(output);
        }
        operation.0.failure_at(&Inputs { places: &places, values: &numbers })
    }

    /// The first term that is not finite at `values`, in words.
    pub(super) fn explain(&self, values: &[f64]) -> Option<String> {
        let workspace = &mut Workspace::default();
        let nodes: Vec<_> = self.terms.iter().map(|term| term.node).collect();
        let plan = self.compile(&[], &nodes);
        let faults =
            self.terms.iter().zip(plan.outputs(workspace, values)).filter_map(|(term, x)| {
                let index = x.iter().position(|x| !x.is_finite())?;
                Some((term, index, x[index]))
            });
        // Beyond a bound the other terms mean nothing.
        let (term, index, value) = faults.min_by_key(|(term, ..)| term.part != Part::Bounds)?;
        let mut nodes = self.graph.ancestors([term.node]).into_iter();
        let failed = nodes.find_map(|id| self.failure(id, values));
        if let Some(failure) = failed {
            return Some(format!("under `{}`, {failure}", self.sites[term.site].name));
        }
        let (site, index) = (&self.sites[term.site], self.sites[term.site].draw_of(index));
        let element =
            if term.part == Part::Bounds { site.variable(Role::Parameter) } else { site.draws() }
                .element_name(index);
        let Some((distribution, plan)) =
            self.distribution(term.site).filter(|_| term.part != Part::Bounds)
        else {
            return Some(match term.part {
                Part::Bounds => format!("`{element}` is outside its bounds"),
                _ => format!("the term `{element}` is {value}"),
            });
        };
        let family = distribution.name();
        let arguments =
            distribution.describe(&plan.outputs(workspace, values).collect::<Vec<_>>(), index);
        let role = if term.part == Part::Prior { "prior" } else { "likelihood" };
        Some(format!("the log {role} of `{element}` is {value} under {family}({arguments})"))
    }
}
