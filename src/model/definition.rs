//! A finished model: its graph, what the nodes mean, and the plans compiled from them.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::block::Blocks;
use super::distribution::Recipe;
use super::graph::{Graph, Id};
use super::plan::{Part, Plan};
use super::transform::{Region, Unconstrained};
use crate::density::Parameters;
use crate::{Error, Result};

/// A parameter. Its name and layout are those of the same place in [`Parameters`].
pub(super) struct Latent {
    pub node: Id,
    pub region: Region,
    pub recipe: Recipe,
    /// Whether a prior draw has each row put in order.
    pub sorted: bool,
    /// Why its prior cannot be drawn from, if so.
    pub defect: Option<String>,
}

/// A variable that is observed or predicted.
pub(super) struct Outcome {
    pub name: String,
    pub recipe: Recipe,
    pub data: Option<Id>,
}

/// A node all of whose elements are added to the log density.
pub(super) struct Term {
    pub name: String,
    /// The distribution, if it comes from one.
    pub family: Option<String>,
    pub node: Id,
    pub part: Part,
}

/// What all clones of a model share. Each plan is compiled when it is first needed.
#[derive(Default)]
pub(super) struct Definition {
    pub graph: Graph,
    pub parameters: Parameters,
    pub latents: Vec<Latent>,
    pub outcomes: Vec<Outcome>,
    pub terms: Vec<Term>,
    pub derived: Vec<(String, Id)>,
    /// Why the prior is not normalised, if so.
    pub defect: Option<String>,
    pub unconstrained: Unconstrained,
    pub blocks: Blocks,
    density_plan: OnceLock<Plan>,
    derived_plan: OnceLock<Plan>,
}

impl Definition {
    pub fn finish(mut self, mut graph: Graph) -> Result<Self> {
        let latents = self.latents.iter().flat_map(|latent| {
            [latent.node, latent.region.lower, latent.region.upper]
                .into_iter()
                .chain(latent.recipe.args.iter().copied())
        });
        let outcomes = self.outcomes.iter().flat_map(|x| x.recipe.args.iter().chain(&x.data));
        let others = self.terms.iter().map(|x| x.node).chain(self.derived.iter().map(|x| x.1));
        graph.finish(latents.chain(outcomes.copied()).chain(others));
        self.graph = graph;
        self.parameters.validate()?;
        self.check_element_names()?;
        Ok(self)
    }

    /// Statements have distinct names, but one may be named like an element of another.
    fn check_element_names(&self) -> Result<()> {
        let terms = self.terms.iter().map(|term| (&term.name, self.graph[term.node].shape));
        let derived = self.derived.iter().map(|(name, node)| (name, self.graph[*node].shape));
        let outcomes = self.outcomes.iter().map(|x| (&x.name, x.recipe.shape));
        let variables = self.parameters.variables().iter().zip(&self.latents);
        let parameters = variables.map(|(variable, latent)| (&variable.name, latent.recipe.shape));
        let all = terms.chain(derived).chain(outcomes).chain(parameters);
        let taken: HashSet<&String> =
            all.clone().map(|x| x.0).filter(|x| x.ends_with(']')).collect();
        let arrays = all.filter(|(_, shape)| !taken.is_empty() && shape.rank() > 0);
        let mut elements = arrays.flat_map(|(name, shape)| shape.element_names(name));
        elements.find(|name| taken.contains(name)).map_or(Ok(()), |name| {
            let cause = "the name is also that of an array's element: choose another".into();
            Err(Error::InvalidModel { variable: Some(name), cause })
        })
    }

    /// A plan over the parameters' own values.
    pub fn compile(&self, terms: &[(Id, Part)], outputs: &[Id]) -> Plan {
        let (mut graph, mut copies) = (Graph::default(), HashMap::new());
        for id in self.graph.ancestors(terms.iter().map(|x| x.0).chain(outputs.iter().copied())) {
            let args: Vec<Id> = self.graph[id].args.iter().map(|arg| copies[arg]).collect();
            copies.insert(id, graph.copy(&self.graph[id], &args));
        }
        let terms: Vec<_> = terms.iter().map(|(id, part)| (copies[id], *part)).collect();
        let outputs: Vec<_> = outputs.iter().map(|id| copies[id]).collect();
        Plan::new(graph, &terms, &outputs)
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

    pub fn likelihood_terms(&self) -> impl Iterator<Item = &Term> {
        self.terms.iter().filter(|term| term.part == Part::Likelihood)
    }
}
