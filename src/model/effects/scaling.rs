//! Which parameters a model's statements multiply by a common scale, as non-centred effects are.
//!
//! In `tau * z`, few numbers multiply many parameters, so it could as well be written in their prior.
//! In `a * exp(-k * t)`, many numbers multiply one parameter: that is a curve, and `a` its amplitude.
//! Products are counted over the whole graph, so a loop over scalars counts as a vector does.
//!
//! It reads the statements as they were made. The lowered densities also multiply predictors, by a
//! shape or by the inverse of the noise, and that makes no hierarchy.

use std::collections::{HashMap, HashSet};

use super::roles::{is_linear_in, pairings};
use crate::density::Constraint;
use crate::model::definition::Definition;
use crate::model::graph::{Graph, Id, Op};
use crate::model::kernel::Code;
use crate::model::site::SiteKind;

/// How a node depends on the parameters.
#[derive(Clone, Copy, Default)]
struct Form {
    /// An upper bound on the elements that it is linear in.
    linear_in: usize,
    /// Whether data are added to those, as in a residual.
    has_offset: bool,
    /// The parameter that it is a transform of, element by element, such as its logit. It then stands for that.
    transformed: Option<Id>,
    /// The node that it only repeats, or multiplies by data.
    core: Id,
    /// The shortest node that it has as a factor.
    factor: Id,
}

pub(super) struct Scaling<'a> {
    graph: &'a Graph,
    /// What the statements were given, and all that those nodes are computed from.
    roots: Vec<Id>,
    nodes: Vec<Id>,
    forms: Vec<Form>,
    /// The nodes that are, or go into, the arguments of a distribution. The others serve only terms of the user's own.
    in_arguments: HashSet<Id>,
    /// For each core, how many numbers multiply it.
    multipliers: HashMap<Id, usize>,
    /// For each factor, how many elements it multiplies.
    multiplied: HashMap<Id, usize>,
}

impl<'a> Scaling<'a> {
    pub fn new(model: &'a Definition) -> Self {
        let mut roots = Vec::new();
        let mut terms = Vec::new();
        for site in model.sites.iter().filter(|site| !matches!(site.kind, SiteKind::Predicted)) {
            match &site.distribution {
                Some(distribution) => roots.extend(&distribution.args),
                None => terms.push(site.value),
            }
        }
        let in_arguments = HashSet::from_iter(model.graph.ancestors(roots.iter().copied()));
        roots.extend(terms);
        let mut scaling = Self {
            graph: &model.graph,
            nodes: model.graph.ancestors(roots.iter().copied()),
            roots,
            forms: vec![Form::default(); model.graph.len()],
            in_arguments,
            multipliers: HashMap::new(),
            multiplied: HashMap::new(),
        };
        for (id, variable) in model.inputs() {
            let is_scalable = !matches!(
                variable.constraint,
                Constraint::Integer(..)
                    | Constraint::Circular
                    | Constraint::Simplex
                    | Constraint::CorrelationCholesky
            );
            if is_scalable {
                scaling.forms[id].linear_in = variable.values.len();
                scaling.forms[id].transformed = Some(id);
            }
        }
        for id in 0..model.graph.len() {
            scaling.forms[id] = scaling.form(id);
        }
        scaling.count_products();
        scaling
    }

    /// The shortest node that this one has as a factor: `tau`, for `1 / (tau * weights)`.
    pub fn factor(&self, id: Id) -> Id {
        self.forms[id].factor
    }

    /// The inputs that are scaled, and the nodes that scale them. An input must be scaled wherever it
    /// is used, unless it is an array that is scaled as a whole.
    pub fn scaled_inputs(&self) -> (HashSet<Id>, Vec<Id>) {
        let mut has_scaled_use = vec![false; self.graph.len()];
        let mut has_plain_use = vec![false; self.graph.len()];
        for &root in &self.roots {
            has_plain_use[root] = true;
        }
        let mut scaled = HashSet::new();
        let mut scales = Vec::new();
        for &id in self.nodes.iter().rev() {
            let node = &self.graph[id];
            let mut pairs = self.products(id);
            pairs.retain(|&(scale, other)| self.is_common_scale(scale, other));
            for (k, &arg) in node.args.iter().enumerate() {
                if pairs.iter().any(|&(_, other)| other == arg) {
                    has_scaled_use[arg] = true;
                } else if pairs.is_empty()
                    && (is_linear_in(node, k) || self.forms[id].transformed.is_some())
                {
                    has_scaled_use[arg] |= has_scaled_use[id];
                    has_plain_use[arg] |= has_plain_use[id];
                } else {
                    has_plain_use[arg] = true;
                }
            }
            for (scale, other) in pairs {
                scales.push(scale);
                let core = self.forms[other].core;
                if self.is_input(core) && self.graph[core].len() > 1 {
                    scaled.insert(core);
                }
            }
            if self.is_input(id) && has_scaled_use[id] && !has_plain_use[id] {
                scaled.insert(id);
            }
        }
        (scaled, scales)
    }

    /// Whether `scale` multiplies two or more elements, and no more numbers than that multiply `other`.
    fn is_common_scale(&self, scale: Id, other: Id) -> bool {
        let elements = self.multiplied[&self.forms[scale].factor];
        elements > 1 && self.multipliers[&self.forms[other].core] <= elements
    }

    fn count_products(&mut self) {
        let mut seen = HashSet::new();
        for &id in &self.nodes {
            for (scale, other) in self.products(id) {
                let factor = self.forms[scale].factor;
                let core = self.forms[other].core;
                if seen.insert((factor, core)) {
                    // A square matrix, such as a Cholesky factor, only turns and scales a vector.
                    let numbers = self.graph[factor].len().min(self.graph[id].len());
                    *self.multipliers.entry(core).or_default() += numbers;
                    let elements = self.multiplied.entry(factor).or_default();
                    *elements = elements.saturating_add(self.forms[core].linear_in);
                }
            }
        }
    }

    /// The pairs of a node's arguments of which the first may be a scale of parameters in the second.
    fn products(&self, id: Id) -> Vec<(Id, Id)> {
        let node = &self.graph[id];
        // A term of the user's own may hold a family's density, in which a scale divides a residual.
        let is_residual = match node.code() {
            Code::Gaussian | Code::LocationScale => node.args[..2].iter().any(|&x| self.is_data(x)),
            Code::Predictor => true,
            _ => false,
        };
        let mut pairs = if is_residual { Vec::new() } else { pairings(node) };
        pairs.retain(|&(scale, other)| {
            let form = self.forms[other];
            let may_be_residual = form.has_offset && !self.in_arguments.contains(&id);
            self.graph[scale].constant().is_none()
                && form.linear_in >= self.forms[scale].linear_in.max(1)
                && !may_be_residual
        });
        pairs
    }

    /// The form of a node, from those of its arguments.
    fn form(&self, id: Id) -> Form {
        let node = &self.graph[id];
        let mut form = Form { core: id, factor: id, ..self.forms[id] };
        let is_product = !pairings(node).is_empty();
        for (_, &arg) in node.args.iter().enumerate().filter(|&(k, _)| is_linear_in(node, k)) {
            let of_arg = self.forms[arg];
            form.linear_in = if is_product {
                form.linear_in.max(of_arg.linear_in)
            } else {
                form.linear_in.saturating_add(of_arg.linear_in)
            };
            let is_offset = matches!(node.code(), Code::Add | Code::Subtract) && self.is_data(arg);
            form.has_offset |= is_offset || of_arg.has_offset;
        }

        let varying = node.args.iter().copied().filter(|&arg| self.graph[arg].constant().is_none());
        let varying = Vec::from_iter(varying);
        match (&node.op, node.code(), &varying[..]) {
            (Op::Gather(_), _, &[from]) if node.len() < self.graph[from].len() => {
                form.linear_in = form.linear_in.min(node.len());
            }
            (Op::Gather(_), _, &[from]) => form = self.forms[from],
            (_, Code::Multiply | Code::Divide | Code::Sqrt | Code::Square | Code::Abs, _) => {
                let factors = varying.iter().map(|&arg| self.forms[arg].factor);
                form.factor = factors.min_by_key(|&id| (self.graph[id].len(), id)).unwrap_or(id);
                if let [only] = varying[..]
                    && form.linear_in > 0
                {
                    form.core = self.forms[only].core;
                }
            }
            // A function of repeated numbers has no more values than they have.
            (Op::Map(_), _, &[only]) if node.args.len() == 1 => {
                if let Op::Gather(_) = self.graph[only].op {
                    form.factor = self.graph[only].args[0];
                }
            }
            _ => {}
        }
        if !self.is_input(id) {
            form.transformed = self.transformed(id, &varying);
        }
        if let Some(input) = form.transformed {
            form.linear_in = node.len();
            form.core = input;
            // An array with a datum for each element is no shorter than its residuals.
            form.has_offset &= node.len() == 1;
        }
        form
    }

    /// The parameter that a node with these `varying` arguments is an elementwise transform of.
    fn transformed(&self, id: Id, varying: &[Id]) -> Option<Id> {
        let node = &self.graph[id];
        let input = self.forms[*varying.first()?].transformed?;
        let is_step = matches!(node.code(), Code::Less | Code::Equal);
        let is_elementwise = matches!(node.op, Op::Map(_)) && node.len() == self.graph[input].len();
        let has_one_source = varying.iter().all(|&arg| self.forms[arg].transformed == Some(input));
        (is_elementwise && has_one_source && !is_step).then_some(input)
    }

    /// Whether a node is constant, and not just zeros.
    fn is_data(&self, id: Id) -> bool {
        self.graph[id].constant().is_some_and(|data| data.iter().any(|&x| x != 0.0))
    }

    fn is_input(&self, id: Id) -> bool {
        matches!(self.graph[id].op, Op::Input { .. })
    }
}
