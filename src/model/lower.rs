//! From sites to the terms of the log density: passes rewrite the sites, and then each is expanded.

use super::distribution::{Order, by_log_odds};
use super::expr::{Expr, Tracer};
use super::graph::{Graph, Id};
use super::kernel::Code;
use super::plan::Part;
use super::site::{Site, SiteKind};
use crate::{Error, Result};

/// Each leaves the density as it is. Draws and messages still come from the sites as stated.
const PASSES: [fn(&mut Site, &Graph); 1] = [fuse_link];

/// A node all of whose elements are added to the log density.
#[derive(Clone, Copy)]
pub(super) struct Term {
    pub site: usize,
    pub node: Id,
    pub part: Part,
}

pub(super) fn lower(sites: &[Site], tracer: &Tracer) -> Result<Vec<Term>> {
    let mut terms = Vec::new();
    for (index, site) in sites.iter().enumerate() {
        let mut site = site.clone();
        if let Some(recorded) = &site.recorded {
            (site.value, site.distribution) = (recorded.value, Some(recorded.distribution.clone()));
        }
        PASSES.iter().for_each(|pass| pass(&mut site, &tracer.graph.borrow()));
        let expanded = expand(&site, tracer).into_iter();
        terms.extend(expanded.map(|(term, part)| Term { site: index, node: term.id, part }));
        if let Some(cause) = tracer.fault.take() {
            return Err(Error::InvalidModel { variable: Some(site.name), cause });
        }
    }
    Ok(terms)
}

/// A binomial whose probability is a logistic becomes one by log odds, which has a fused kernel.
fn fuse_link(site: &mut Site, graph: &Graph) {
    if let Some(distribution) = &mut site.distribution
        && let Some(family) = by_log_odds(&*distribution.family)
        && graph[distribution.args[1]].code() == Code::Logistic
    {
        (distribution.family, distribution.args[1]) = (family, graph[distribution.args[1]].args[0]);
    }
}

fn expand<'m>(site: &Site, tracer: &'m Tracer) -> Vec<(Expr<'m>, Part)> {
    let x = tracer.expr(site.value);
    match (site.kind, &site.distribution) {
        (SiteKind::Term(part), _) => vec![(x, part)],
        (SiteKind::Observed | SiteKind::Predictor, Some(own)) => {
            let weights = site.recorded.as_ref().and_then(|x| x.weights);
            let density = match site.recorded.as_ref().and_then(|x| x.likelihood) {
                Some(likelihood) => tracer.expr(likelihood),
                None => own.guarded_log_density(x),
            };
            vec![(
                weights.map_or(density, |weights| tracer.expr(weights).weighting(density)),
                Part::Likelihood,
            )]
        }
        (SiteKind::Parameter(_, region), Some(prior)) => {
            let (mut density, width) = (prior.log_density(x), prior.shape.width() as f64);
            if region.order == Order::Sorted {
                density += libm::lgamma(width + 1.0) / width;
            }
            // This folds away where the declared constraint says as much.
            let [lower, upper] = region.bounds.map(|id| tracer.expr(id));
            let bounds = (x.lt(lower) + x.gt(upper)).select(f64::NEG_INFINITY, 0.0);
            let bounds = (!bounds.is(0.0)).then_some((bounds, Part::Bounds));
            [(density, Part::Prior)].into_iter().chain(bounds).collect()
        }
        // A prediction adds nothing, but its density checks the arguments against each other.
        (_, distribution) => {
            distribution.iter().for_each(|distribution| _ = distribution.log_density(x));
            Vec::new()
        }
    }
}
