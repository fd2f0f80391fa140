//! A model's graph with some parameters on the scale of a link, on which they may be effects.

use std::collections::HashMap;

use super::roles::FEW_SHAPES;
use crate::density::effects::Link;
use crate::density::{Constraint, Variable};
use crate::model::definition::Definition;
use crate::model::graph::{Graph, Id, Node, Op, Range};
use crate::model::kernel::{self, Code};
use crate::model::plan::Part;
use crate::model::site::SiteKind;

pub(super) struct View {
    pub graph: Graph,
    /// The terms of the density, with the Jacobians of the links.
    pub terms: Vec<(Id, Part)>,
    /// The nodes of those, in order.
    pub nodes: Vec<Id>,
    /// The arguments of the distributions, and the terms of the user's own.
    pub arguments: Vec<Id>,
    pub written: Vec<Id>,
    /// For each parameter, its node and its link.
    pub inputs: Vec<(Id, Option<Link>)>,
}

impl View {
    /// `links` has an entry for each parameter, or none at all.
    pub fn new(model: &Definition, links: &[Option<Link>]) -> Self {
        let mut view = Self {
            graph: model.graph.clone(),
            terms: Vec::new(),
            nodes: Vec::new(),
            arguments: Vec::new(),
            written: Vec::new(),
            inputs: model.inputs().map(|(id, _)| (id, None)).collect(),
        };
        for term in model.terms.iter().filter(|term| term.part != Part::Bounds) {
            view.terms.push((term.node, term.part));
        }
        for site in model.sites.iter().filter(|site| !matches!(site.kind, SiteKind::Predicted)) {
            match &site.distribution {
                Some(distribution) => view.arguments.extend(&distribution.args),
                None => view.written.push(site.value),
            }
        }
        if links.iter().any(Option::is_some) {
            view.link(links);
        }
        view.nodes = view.graph.ancestors(view.terms.iter().map(|&(id, _)| id));
        view
    }

    fn link(&mut self, links: &[Option<Link>]) {
        let terms = self.terms.iter().map(|&(id, _)| id);
        let nodes = self.graph.ancestors(terms.chain(self.arguments.iter().copied()));
        let mut copies = HashMap::new();
        for (place, &link) in links.iter().enumerate() {
            let Some(link) = link else { continue };
            let (id, _) = self.inputs[place];
            let Node { op: Op::Input { start, .. }, shape, .. } = self.graph[id] else { continue };
            let linked = self.graph.input(start, shape, Range::ALL, true);
            let inverse = if link == Link::Log { &kernel::EXP } else { &kernel::LOGISTIC };
            let value = self.graph.map(inverse, &[linked]);
            self.terms.push((self.graph.map(&kernel::LN, &[value]), Part::Prior));
            if link == Link::Logit {
                self.terms.push((self.graph.map(&kernel::LN_ONE_MINUS, &[value]), Part::Prior));
            }
            self.inputs[place] = (linked, Some(link));
            copies.insert(id, value);
        }
        for id in nodes {
            let node = self.graph[id].clone();
            let args = Vec::from_iter(node.args.iter().map(|arg| *copies.get(arg).unwrap_or(arg)));
            if args[..] != node.args[..] {
                let copy = self.graph.add(node.op, &args, node.shape);
                copies.insert(id, self.as_exponential(copy));
            }
        }
        let terms = self.terms.iter_mut().map(|(id, _)| id);
        for id in terms.chain(&mut self.arguments).chain(&mut self.written) {
            *id = *copies.get(id).unwrap_or(id);
        }
    }

    /// A product of positive factors as the exponential of one predictor, as a frailty times a rate is.
    fn as_exponential(&mut self, id: Id) -> Id {
        let node = &self.graph[id];
        let is_product = matches!(node.code(), Code::Multiply | Code::Divide);
        if !is_product || node.args.iter().any(|&arg| self.graph[arg].range.lower < 0.0) {
            return id;
        }
        let logarithm = self.graph.map(&kernel::LN, &[id]);
        if self.graph[logarithm].code() == Code::Ln {
            return id;
        }
        self.graph.map(&kernel::EXP, &[logarithm])
    }
}

impl Definition {
    /// The link on whose scale each parameter might be an effect, if the density reads it on that scale.
    pub(super) fn links(&self) -> Vec<Option<Link>> {
        let graph = &self.graph;
        let (mut have_logarithms, mut have_logits) = (Vec::new(), Vec::new());
        for id in graph.ancestors(self.terms.iter().map(|term| term.node)) {
            if graph[id].code() == Code::Ln {
                have_logarithms.push(graph[id].args[0]);
            }
            if let (Code::Subtract, &[a, b]) = (graph[id].code(), &*graph[id].args)
                && [a, b].map(|arg| graph[arg].code()) == [Code::Ln, Code::LnOneMinus]
                && graph[a].args == graph[b].args
            {
                have_logits.push(graph[a].args[0]);
            }
        }
        let link = |(id, variable): (Id, &Variable)| match variable.constraint {
            Constraint::Positive
                if variable.values.len() > FEW_SHAPES && have_logarithms.contains(&id) =>
            {
                Some(Link::Log)
            }
            Constraint::Interval(0.0, 1.0) if have_logits.contains(&id) => Some(Link::Logit),
            _ => None,
        };
        self.inputs().map(link).collect()
    }
}
