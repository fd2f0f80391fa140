//! A finished model: its sites, the graph that they were lowered to, and plans compiled from that.

use std::collections::HashMap;
use std::sync::OnceLock;

use super::data_statistics::{self, DataStatistic};
use super::distribution::BoundDistribution;
use super::expr::Tracer;
use super::graph::{Graph, Id};
use super::levels::Levels;
use super::lower::{Term, lower};
use super::operation::Derivatives;
use super::plan::{Part, Plan};
use super::site::{Site, SiteKind};
use super::stated::Stated;
use crate::Result;
use crate::density::{Parameters, Variable};

/// What all clones of a model share. Each plan is compiled when it is first needed.
pub(super) struct Definition {
    pub graph: Graph,
    pub parameters: Parameters,
    pub sites: Vec<Site>,
    /// The site of each parameter.
    pub priors: Vec<usize>,
    pub terms: Vec<Term>,
    pub derived: Vec<(Variable, Id)>,
    pub factors: Vec<Levels>,
    pub stated: Vec<Stated>,
    pub statistics: Vec<DataStatistic>,
    pub derivatives: Derivatives,
    density_plan: OnceLock<Plan>,
    derived_plan: OnceLock<Plan>,
    argument_plans: Vec<OnceLock<Box<Plan>>>,
}

impl Definition {
    pub fn new(
        tracer: Tracer,
        mut parameters: Parameters,
        sites: Vec<Site>,
        derived: Vec<(Variable, Id)>,
        stated: Vec<Stated>,
    ) -> Result<Self> {
        let terms =
            lower(&sites, &tracer).map_err(|error| tracer.shortage.take().unwrap_or(error))?;
        parameters.validate()?;
        let mut graph = tracer.graph.into_inner();
        let statistics =
            data_statistics::find(&tracer.steps.take(), &tracer.uses.take(), &graph, &parameters);
        data_statistics::attach(&statistics, &mut parameters);
        let others = terms.iter().map(|term| term.node).chain(derived.iter().map(|x| x.1));
        let stated = Stated::in_priors(stated, &graph, &sites);
        let others = others.chain(stated.iter().flat_map(Stated::nodes));
        graph.finish(sites.iter().flat_map(Site::nodes).chain(others));
        let model = Self {
            factors: tracer.factors.take(),
            stated,
            statistics,
            derivatives: tracer.derivatives.get(),
            ..Self::assemble(graph, parameters, sites, terms, derived)
        };
        model.require_room()?;
        model.check().map(|()| model)
    }

    /// A model with the same parameters and other terms, in a graph that extends this one.
    pub fn with_terms(&self, graph: Graph, terms: Vec<Term>) -> Self {
        Self {
            derivatives: self.derivatives,
            ..Self::assemble(graph, self.parameters.clone(), self.sites.clone(), terms, Vec::new())
        }
    }

    fn assemble(
        graph: Graph,
        parameters: Parameters,
        sites: Vec<Site>,
        terms: Vec<Term>,
        derived: Vec<(Variable, Id)>,
    ) -> Self {
        let priors = (0..sites.len()).filter(|&site| sites[site].region().is_some()).collect();
        let argument_plans = sites.iter().map(|_| OnceLock::new()).collect();
        let (density_plan, derived_plan) = Default::default();
        Self {
            graph,
            parameters,
            sites,
            priors,
            terms,
            derived,
            factors: Vec::new(),
            stated: Vec::new(),
            statistics: Vec::new(),
            derivatives: Derivatives::Exact,
            density_plan,
            derived_plan,
            argument_plans,
        }
    }

    /// Why the prior is not normalised, if so.
    pub fn defect(&self) -> Option<String> {
        self.sites.iter().find_map(Site::defect)
    }

    /// A plan over the parameters' own values.
    pub fn compile(&self, terms: &[(Id, Part)], outputs: &[Id]) -> Plan {
        self.graph.compile(terms, outputs)
    }

    pub fn density_plan(&self) -> &Plan {
        self.density_plan.get_or_init(|| {
            let terms: Vec<_> = self.terms.iter().map(|term| (term.node, term.part)).collect();
            self.compile(&terms, &[])
        })
    }

    pub fn derived_plan(&self) -> &Plan {
        let nodes = || self.derived.iter().map(|(_, node)| *node).collect::<Vec<_>>();
        self.derived_plan.get_or_init(|| self.compile(&[], &nodes()))
    }

    /// A site's distribution, if it has one, and the plan that gives its arguments.
    pub fn distribution(&self, site: usize) -> Option<(&BoundDistribution, &Plan)> {
        let distribution = self.sites[site].distribution.as_ref()?;
        let compile = || Box::new(self.compile(&[], &distribution.args));
        Some((distribution, self.argument_plans[site].get_or_init(compile)))
    }

    /// Whether each element of a term is an observation, for cross-validation to leave out.
    pub fn is_observation(&self, term: &Term) -> bool {
        term.part == Part::Likelihood && !matches!(self.sites[term.site].kind, SiteKind::Predictor)
    }

    pub fn likelihood_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| self.is_observation(term))
    }
}

impl Graph {
    /// A plan of only what these nodes need.
    pub fn compile(&self, terms: &[(Id, Part)], outputs: &[Id]) -> Plan {
        let (mut graph, mut copies) = (Graph::default(), HashMap::new());
        for id in self.ancestors(terms.iter().map(|x| x.0).chain(outputs.iter().copied())) {
            let args: Vec<Id> = self[id].args.iter().map(|arg| copies[arg]).collect();
            copies.insert(id, graph.copy(&self[id], &args));
        }
        let terms: Vec<_> = terms.iter().map(|(id, part)| (copies[id], *part)).collect();
        let outputs: Vec<_> = outputs.iter().map(|id| copies[id]).collect();
        Plan::new(graph, &terms, &outputs)
    }
}
