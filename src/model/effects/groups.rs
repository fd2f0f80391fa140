//! Whether a model is a hierarchy, and which of its parameters are the effects.
//!
//! Parameters are *groups* if a hyperparameter sets the spread of two or more of them: in their prior
//! (centred), or by multiplying them (non-centred). The joint mode then depends on which was written. They are also groups
//! if there are enough of them to fit every row under an unknown noise, as the joint mode then has no noise at all.

use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet};

use super::roles::{Role, pairings};
use super::scaling::Scaling;
use super::view::View;
use crate::density::{Constraint, Hierarchy};
use crate::model::definition::Definition;
use crate::model::graph::{Id, Op};
use crate::model::kernel::Code;
use crate::model::plan::Part;
use crate::model::site::SiteKind;

/// The parameters whose spread others set, and the nodes that set it.
#[derive(Default)]
struct Spreads {
    groups: BTreeSet<usize>,
    setters: Vec<Id>,
}

impl Definition {
    /// The effects are the groups, and the unbounded coefficients that the roles find beside them.
    pub(in crate::model) fn hierarchy(&self) -> Option<Hierarchy> {
        let scaling = Scaling::new(self);
        let mut spreads = self.centred_groups(&scaling);
        self.add_groups_that_fit_every_row(&mut spreads);
        let has_neck = !spreads.groups.is_empty();
        self.add_non_centred_groups(&scaling, &mut spreads);
        let Spreads { groups, setters } = spreads;

        let mut scales = self.parameters_behind(setters);
        scales.retain(|place| !groups.contains(place));
        if groups.is_empty() || scales.is_empty() {
            return None;
        }
        let view = View::new(self, &[]);
        let roles = self.roles(&view, &scales);
        let mut effects = Vec::new();
        for (place, (id, variable)) in self.inputs().enumerate() {
            let is_unbounded =
                matches!(variable.constraint, Constraint::Real | Constraint::SumToZero);
            if groups.contains(&place) || (is_unbounded && roles[id] == Role::Affine) {
                effects.push(place);
            }
        }
        let is_regression = self.is_regression(&view, &roles);
        let prior = |&place: &usize| self.sites[self.priors[place]].distribution.as_ref();
        let has_mixed_prior = groups.iter().filter_map(prior).any(|prior| prior.is_mixture());
        let groups = groups.into_iter().collect();
        Some(Hierarchy { groups, effects, scales, has_neck, has_mixed_prior, is_regression })
    }

    /// The parameters whose prior has a spread or a shape that another one sets.
    fn centred_groups(&self, scaling: &Scaling) -> Spreads {
        let variables = self.parameters.variables();
        // For each common factor: the parameters under it, and the nodes that it is a factor of.
        let mut by_factor = HashMap::<Id, Spreads>::new();
        let mut note = |setter: Id, place: usize| {
            if !variables[place].is_integer() {
                let spreads = by_factor.entry(scaling.factor(setter)).or_default();
                spreads.groups.insert(place);
                spreads.setters.push(setter);
            }
        };
        for term in self.terms.iter().filter(|term| term.part == Part::Prior) {
            let site = &self.sites[term.site];
            if let SiteKind::Parameter(place, region) = site.kind {
                let bounds = region.bounds.into_iter().filter(|&id| self.varies(id));
                for setter in self.spread_setters(term.node, site.value).into_iter().chain(bounds) {
                    note(setter, place);
                }
            } else {
                for (setter, place) in self.scaled_in_written_prior(term.node) {
                    note(setter, place);
                }
            }
        }
        let mut all = Spreads::default();
        for spreads in by_factor.into_values() {
            if self.count_elements(spreads.groups.iter().copied()) > 1 {
                all.groups.extend(spreads.groups);
                all.setters.extend(spreads.setters);
            }
        }
        all
    }

    /// The functions of other parameters that meet `x` in its prior, other than as a location.
    fn spread_setters(&self, prior: Id, x: Id) -> Vec<Id> {
        // Only later nodes can depend on x.
        let mut later = Vec::new();
        let mut waiting = BinaryHeap::from([prior]);
        while let Some(id) = waiting.pop().filter(|&id| id > x) {
            if later.last() != Some(&id) {
                later.push(id);
                waiting.extend(&self.graph[id].args);
            }
        }
        let mut dependent = HashSet::from([x]);
        let mut setters = Vec::new();
        for id in later.into_iter().rev() {
            let node = &self.graph[id];
            if !node.args.iter().any(|arg| dependent.contains(arg)) {
                continue;
            }
            dependent.insert(id);
            let others = match node.code() {
                Code::Add | Code::Subtract | Code::Select | Code::Less | Code::Equal => &[],
                Code::Gaussian | Code::LocationScale => &node.args[2..],
                _ if node.op == Op::Join => &[],
                _ => &node.args[..],
            };
            setters
                .extend(others.iter().filter(|&&id| !dependent.contains(&id) && self.varies(id)));
        }
        setters
    }

    /// Each factor in a term of the user's own, with each parameter that it multiplies a function of.
    /// Of two factors, the scale is the one that depends on fewer elements.
    fn scaled_in_written_prior(&self, term: Id) -> Vec<(Id, usize)> {
        let mut scaled = Vec::new();
        for id in self.graph.ancestors([term]) {
            for (scale, other) in pairings(&self.graph[id]) {
                if !self.varies(scale) || !self.varies(other) {
                    continue;
                }
                let own = self.parameters_behind([scale]);
                let mut others = self.parameters_behind([other]);
                others.retain(|place| !own.contains(place));
                if self.count_elements(own) <= self.count_elements(others.iter().copied()) {
                    scaled.extend(others.into_iter().map(|place| (scale, place)));
                }
            }
        }
        scaled
    }

    /// Adds the parameters that are multiplied by a common scale, if two or more have like priors.
    /// That leaves out a nonlinear curve, whose few unlike parameters may multiply one another.
    fn add_non_centred_groups(&self, scaling: &Scaling, spreads: &mut Spreads) {
        let (scaled, setters) = scaling.scaled_inputs();
        let scales = HashSet::<usize>::from_iter(self.parameters_behind(setters.iter().copied()));
        let mut by_prior = HashMap::<_, Vec<usize>>::new();
        for (place, (id, variable)) in self.inputs().enumerate() {
            let Some(prior) = &self.sites[self.priors[place]].distribution else { continue };
            if scaled.contains(&id) {
                // The weights of a basis may each have their own width.
                let is_weight = variable.constraint == Constraint::Real && !scales.contains(&place);
                let arguments = if is_weight { None } else { Some(&prior.args) };
                by_prior.entry((prior.name(), arguments)).or_default().push(place);
            }
        }
        by_prior.retain(|_, places| self.count_elements(places.iter().copied()) > 1);
        if !by_prior.is_empty() {
            spreads.groups.extend(by_prior.into_values().flatten());
            spreads.setters.extend(setters);
        }
    }

    /// Adds the unbounded parameters in the residuals under one unknown scale, if they are as many as those residuals.
    fn add_groups_that_fit_every_row(&self, spreads: &mut Spreads) {
        let likelihood = self.terms.iter().filter(|term| term.part == Part::Likelihood);
        let mut residuals_by_scale = BTreeMap::<Id, Vec<Id>>::new();
        for id in self.graph.ancestors(likelihood.map(|term| term.node)) {
            let node = &self.graph[id];
            if matches!(node.code(), Code::Gaussian | Code::LocationScale)
                && self.varies(node.args[2])
            {
                residuals_by_scale.entry(node.args[2]).or_default().push(id);
            }
        }
        for (scale, residuals) in residuals_by_scale {
            let rows: usize = residuals.iter().map(|&id| self.graph[id].len()).sum();
            let own = self.parameters_behind([scale]);
            let mut places = self.parameters_behind(
                residuals.iter().flat_map(|&id| self.graph[id].args[..2].to_vec()),
            );
            let is_unbounded = |place: usize| {
                matches!(
                    self.parameters.variables()[place].constraint,
                    Constraint::Real | Constraint::SumToZero
                )
            };
            places.retain(|&place| is_unbounded(place) && !own.contains(&place));
            if rows > 1 && self.count_elements(places.iter().copied()) >= rows {
                spreads.groups.extend(places);
                spreads.setters.push(scale);
            }
        }
    }

    /// The places of the parameters that these nodes depend on.
    fn parameters_behind(&self, nodes: impl IntoIterator<Item = Id>) -> Vec<usize> {
        let place = |id: Id| match self.graph[id].op {
            Op::Input { start, .. } if start < self.parameters.len() => {
                Some(self.parameters.variable_of(start))
            }
            _ => None,
        };
        self.graph.ancestors(nodes).into_iter().filter_map(place).collect()
    }

    fn count_elements(&self, places: impl IntoIterator<Item = usize>) -> usize {
        places.into_iter().map(|place| self.parameters.variables()[place].values.len()).sum()
    }

    fn varies(&self, id: Id) -> bool {
        self.graph[id].constant().is_none()
    }
}
