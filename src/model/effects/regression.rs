//! Whether a model is a regression: its distributions read the effects only through links of linear predictors.
//!
//! It then has no symmetry or resonance that would give the effects several joint modes.

use super::roles::{Role, Roles, pairings};
use super::view::View;
use crate::density::Constraint;
use crate::model::arrays::{Cholesky, CumulativeSum, LogSoftmax, Product, SolveLower, Sum, SumBy};
use crate::model::definition::Definition;
use crate::model::graph::{Node, Op};
use crate::model::kernel::{self, Code};

impl Definition {
    pub(super) fn is_regression(&self, view: &View, roles: &Roles) -> bool {
        let mut distributions = self.sites.iter().filter_map(|site| site.distribution.as_ref());
        if !view.written.is_empty() || distributions.any(|x| x.is_mixture()) {
            return false;
        }
        let graph = &view.graph;
        // Whether each node can change its sign with an unbounded parameter.
        let mut is_signed = vec![false; graph.len()];
        for (&(id, _), variable) in view.inputs.iter().zip(self.parameters.variables()) {
            is_signed[id] = matches!(variable.constraint, Constraint::Real | Constraint::SumToZero);
        }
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
        }
        true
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
