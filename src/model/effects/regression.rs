//! Whether a model is a regression: each argument of a distribution is a link of one linear predictor, and no
//! likelihood has heavy tails or is a mixture.
//!
//! It then has no symmetry, resonance or conflict among its rows that would give the effects several joint modes.

use super::roles::{Role, Roles, pairings};
use super::view::View;
use crate::density::Constraint;
use crate::model::arrays::{Cholesky, CumulativeSum, LogSoftmax, Product, SolveLower, Sum, SumBy};
use crate::model::definition::Definition;
use crate::model::graph::{Graph, Node, Op};
use crate::model::kernel::{self, Code};
use crate::model::site::SiteKind;

impl Definition {
    /// For a model that has no hierarchy.
    pub(in crate::model) fn is_flat_regression(&self) -> bool {
        let view = View::new(self, &[]);
        self.is_regression(&view, &self.roles(&view, &[]))
    }

    pub(super) fn is_regression(&self, view: &View, roles: &Roles) -> bool {
        if !view.written.is_empty() {
            return false;
        }
        for site in &self.sites {
            let Some(distribution) = &site.distribution else { continue };
            let is_observed = matches!(site.kind, SiteKind::Observed);
            if distribution.is_mixture() || (is_observed && !distribution.has_unimodal_likelihood())
            {
                return false;
            }
        }
        let graph = &view.graph;
        // Whether each node can change its sign with a parameter.
        let mut is_signed = vec![false; graph.len()];
        for (&(id, _), variable) in view.inputs.iter().zip(self.parameters.variables()) {
            is_signed[id] = variable.constraint != Constraint::CorrelationCholesky
                && variable.constraint.bounds().0 < 0.0;
        }
        // Whether each node has come through a link.
        let mut is_curved = vec![false; graph.len()];
        for id in graph.ancestors(view.arguments.iter().copied()) {
            let node = &graph[id];
            let is_inherited = node.args.iter().any(|&arg| is_signed[arg]);
            is_signed[id] |= is_inherited && node.range.lower < 0.0 && !roles.is_imputed(id);
            let has_symmetry = pairings(node).iter().any(|&(a, b)| is_signed[a] && is_signed[b]);
            let is_power = node.code() == Code::Square || node.op == Op::Map(&kernel::POW);
            let is_plain = is_monotone(node) || (is_power && !is_inherited);
            if has_symmetry || !is_plain || (is_power && roles[id] != Role::Free) {
                return false;
            }
            let curved = node.args.iter().filter(|&&arg| is_curved[arg]).count();
            // Two curves can change places, as the rates of two exponentials do.
            if (curved > 0 && is_sum(node, graph)) || (curved > 1 && node.op != Op::Join) {
                return false;
            }
            is_curved[id] = curved > 0 || is_link(node, graph);
        }
        true
    }
}

/// Whether an operation adds up several things that vary.
fn is_sum(node: &Node, graph: &Graph) -> bool {
    match node.code() {
        Code::Add | Code::Subtract | Code::LogAddExp => {
            node.args.iter().all(|&arg| graph[arg].constant().is_none())
        }
        _ => matches!(node.op, Op::Array(_)),
    }
}

/// Whether an operation bends a predictor. The exponential of a parameter is only a positive parameter.
fn is_link(node: &Node, graph: &Graph) -> bool {
    match node.code() {
        Code::Exp => !matches!(graph[node.args[0]].op, Op::Input { .. }),
        Code::Divide => graph[node.args[1]].constant().is_none(),
        Code::Ln | Code::Logistic | Code::LogAddExp => true,
        _ => node.op == Op::Map(&kernel::NORMAL_CDF) || node.op == Op::Map(&kernel::POW),
    }
}

/// Whether an operation is monotone in each argument, or is linear algebra.
fn is_monotone(node: &Node) -> bool {
    use Code::{Add, Divide, Exp, Ln, LogAddExp, Logistic, Multiply, Sqrt, Subtract};
    match &node.op {
        Op::Map(kernel) => {
            matches!(kernel.code, Add | Subtract | Multiply | Divide | Sqrt)
                || matches!(kernel.code, Exp | Ln | Logistic | LogAddExp)
                || **kernel == kernel::NORMAL_CDF
        }
        op @ Op::Array(_) => {
            op.is::<Product>()
                || op.is::<Cholesky>()
                || op.is::<SolveLower>()
                || op.is::<Sum>()
                || op.is::<SumBy>()
                || op.is::<CumulativeSum>()
                || op.is::<LogSoftmax>()
        }
        Op::Constant(_) | Op::Input { .. } | Op::Gather(_) | Op::Join => true,
    }
}
