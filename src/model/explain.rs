//! Finds the term that keeps a density from being finite.

use super::definition::Definition;
use super::graph::Op;
use super::plan::{Part, Workspace};
use crate::density::Role;

impl Definition {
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
        let failed = self.graph.ancestors([term.node]).into_iter().find_map(|id| {
            let Op::Array(operation) = &self.graph[id].op else { return None };
            let (failure, plan) = (operation.0.failure()?, self.compile(&[], &[id]));
            plan.outputs(workspace, values).flatten().any(|x| x.is_nan()).then_some(failure)
        });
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
