//! The log densities that a user's own terms are built from, kept with their distributions.

use super::distribution::BoundDistribution;
use super::graph::{Graph, Id};
use super::plan::Part;
use super::site::{Site, SiteKind};

/// A log density that the user has asked for, to build a term from.
#[derive(Clone)]
pub(super) struct Stated {
    pub density: Id,
    pub value: Id,
    pub distribution: BoundDistribution,
}

impl Stated {
    /// Those of them that the user's terms of the prior are made of.
    pub fn in_priors(mut all: Vec<Self>, graph: &Graph, sites: &[Site]) -> Vec<Self> {
        let terms = sites.iter().filter(|site| matches!(site.kind, SiteKind::Term(Part::Prior)));
        let used = graph.ancestors(terms.map(|site| site.value));
        all.retain(|stated| used.binary_search(&stated.density).is_ok());
        all
    }

    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        self.distribution.args.iter().copied().chain([self.value])
    }
}
