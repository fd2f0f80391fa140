//! Reads from a model's sites and graph what warm-up asks of them.

use std::collections::HashMap;
use std::sync::Arc;

use super::Model;
use super::arrays::LogSumExp;
use super::definition::Definition;
use super::graph::{Id, Node, Op};
use super::kernel::{Code, FLOOR};
use super::lower::Term;
use super::operation::Derivatives;
use super::parts::{StepLookup, is_solver};
use super::plan::Part;
use super::site::SiteKind;
use crate::Generator;
use crate::density::effects::Effects;
use crate::density::structure::{
    Angles, Costs, Graphical, LatentEffects, Properties, StartSource, Terms,
};
use crate::density::{Facts, Hierarchy, LogDensity};

/// The most mixtures whose components are tried one by one.
const MOST_MIXTURES: usize = 4;

impl Model {
    pub(super) fn of(definition: Definition) -> Self {
        Self::sharing(Arc::new(definition), Arc::default(), 1.0)
    }
}

impl Graphical for Model {}

impl Properties for Model {
    fn facts(&self) -> Facts {
        let Definition { graph, sites, priors, terms, .. } = &*self.definition;
        let has_prior_term =
            sites.iter().any(|site| matches!(site.kind, SiteKind::Term(Part::Prior)));
        let has_flat_prior = (0..priors.len()).any(|variable| self.has_flat_prior(variable));
        let nodes = graph.ancestors(terms.iter().map(|term| term.node));
        Facts {
            has_proper_priors: !has_prior_term && !has_flat_prior,
            has_ode: nodes.into_iter().any(|id| is_solver(&graph[id].op)),
        }
    }

    fn has_flat_prior(&self, variable: usize) -> bool {
        let site = &self.definition.sites[self.definition.priors[variable]];
        site.distribution.as_ref().is_some_and(|prior| !prior.family.is_proper())
    }

    fn stepped(&self) -> Vec<usize> {
        let Definition { graph, sites, priors, .. } = &*self.definition;
        let (mut is_used, mut is_stepped) = (vec![false; graph.len()], vec![false; graph.len()]);
        sites.iter().flat_map(|site| site.nodes()).for_each(|id| is_used[id] = true);
        for id in (0..graph.len()).rev() {
            let node = &graph[id];
            // A test that only rejects points makes a wall, which trajectories cope with.
            let rejects = |&arg: &Id| graph[arg].number().is_some_and(|x| !x.is_finite());
            let is_guard = node.code() == Code::Select && node.args.iter().any(rejects);
            let is_step = node.code() == Code::Less || node.op == Op::Map(&FLOOR);
            for &arg in node.args.iter().skip(usize::from(is_guard)) {
                let is_step = is_step || (node.op.is::<StepLookup>() && arg == node.args[2]);
                is_used[arg] |= is_used[id];
                is_stepped[arg] |= is_used[id] && (is_step || is_stepped[id]);
            }
        }
        let is_continuous = |k: usize| !self.parameters().variables()[k].is_integer();
        (0..priors.len())
            .filter(|&k| is_continuous(k) && is_stepped[sites[priors[k]].value])
            .collect()
    }

    fn has_supplied_derivatives(&self) -> bool {
        self.definition.derivatives != Derivatives::Exact
    }
}

impl Costs for Model {
    fn gradient(&self) -> f64 {
        self.definition.density_plan().cost()
    }

    fn room(&self) -> usize {
        self.definition.working_room()
    }
}

impl StartSource for Model {
    fn draw(&mut self, values: &mut [f64], rng: &mut Generator) {
        for index in (0..self.definition.priors.len())
            .filter(|&k| !self.has_flat_prior(k))
            .collect::<Vec<_>>()
        {
            let range = self.parameters().variables()[index].values.clone();
            let before = values[range.clone()].to_vec();
            self.draw_parameter(index, None, values, rng);
            // A draw may break a restriction, or have been given an invalid argument.
            let variable = &self.parameters().variables()[index];
            let (lower, upper) = variable.constraint.bounds();
            let is_clamped = |&x: &f64| {
                !variable.is_integer() && (x <= lower.next_up() || x >= upper.next_down())
            };
            if !variable.contains(values)
                || variable.constraint.is_elementwise()
                    && values[range.clone()].iter().any(is_clamped)
            {
                values[range].copy_from_slice(&before);
            }
        }
    }

    fn components(&self) -> Vec<Box<dyn LogDensity>> {
        let model = &*self.definition;
        let nodes = model.graph.ancestors(model.terms.iter().map(|term| term.node));
        let varies = |&arg: &Id| model.graph[arg].constant().is_none();
        let sides = |node: &Node| match node.code() {
            Code::LogAddExp if node.args.iter().all(varies) => 2,
            _ if node.op.is::<LogSumExp>() => {
                model.graph[node.args[0]].shape.width().min(2 * MOST_MIXTURES)
            }
            _ => 0,
        };
        let mixtures =
            Vec::from_iter(nodes.iter().copied().filter(|&id| sides(&model.graph[id]) > 1));
        // Many of them are a recurrence, such as the forward algorithm.
        let mixtures = mixtures.iter().filter(|_| mixtures.len() <= MOST_MIXTURES);
        let component = |(mixture, side): (Id, usize)| -> Box<dyn LogDensity> {
            let mut graph = model.graph.clone();
            let (args, shape) = (&model.graph[mixture].args, model.graph[mixture].shape);
            let chosen = match args[..] {
                [rows] => graph.gather(
                    rows,
                    (side..graph[rows].len()).step_by(graph[rows].shape.width()),
                    shape,
                ),
                _ => graph.stretch(args[side], shape),
            };
            let mut copies = HashMap::from([(mixture, chosen)]);
            graph.substitute(&nodes, &mut copies);
            let copy =
                |term: &Term| Term { node: *copies.get(&term.node).unwrap_or(&term.node), ..*term };
            Box::new(Self::of(model.with_terms(graph, model.terms.iter().map(copy).collect())))
        };
        mixtures
            .flat_map(|&id| (0..sides(&model.graph[id])).map(move |side| (id, side)))
            .map(component)
            .collect()
    }
}

impl Terms for Model {
    fn terms_of(&self, element: usize) -> Vec<usize> {
        let terms = self.definition.terms.len();
        let touched = self.plans.blocks.touched_elements(&self.definition, &[element]);
        touched
            .flat_map(|(term, elements)| elements.into_iter().map(move |k| k * terms + term))
            .collect()
    }

    fn summed(&mut self, groups: &[Vec<usize>]) -> Option<&mut dyn LogDensity> {
        if self.summed.is_none() {
            let sum = || self.definition.summed(&self.plans.blocks, groups).map(Self::of);
            self.summed = self.plans.summed.get_or_init(sum).clone().map(Box::new);
        }
        // A power of the likelihood would belong inside the sum.
        Some(self.summed.as_deref_mut().filter(|_| self.likelihood_power == 1.0)?)
    }
}

impl LatentEffects for Model {
    fn hierarchy(&self) -> Option<Hierarchy> {
        self.definition.hierarchy()
    }

    fn is_regression(&self) -> bool {
        match self.definition.hierarchy() {
            Some(hierarchy) => hierarchy.is_regression,
            None => self.definition.is_flat_regression(),
        }
    }

    fn effects(&self, left_out: &[usize], reference: Option<&[f64]>) -> Option<Effects> {
        self.definition.effects(left_out, reference)
    }
}

impl Angles for Model {
    fn set_centres(&mut self, centres: &[f64]) {
        let old = &*self.definition;
        let mut turned = old.with_terms(old.graph.clone(), old.terms.clone());
        (turned.parameters.centres, turned.derived) = (centres.to_vec(), old.derived.clone());
        *self = Self { likelihood_power: self.likelihood_power, ..Self::of(turned) };
    }
}
