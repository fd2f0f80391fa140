//! What the priors so far make of an expression, while a model is still being built.

use std::collections::BTreeSet;

use super::distribution::Order;
use super::expr::Fault;
use super::plan::Workspace;
use super::site::SiteKind;
use super::{Builder, Expr};
use crate::math::stream::generator;

const TRIES: usize = 4000;
/// Restrictions may refuse all but so many of the tries.
const FEWEST_DRAWS: usize = 200;

impl Builder {
    /// Draws of `value` under the priors of the parameters that it depends on. They are the same
    /// whenever those priors are, whatever else the model has.
    pub(super) fn prior_draws(&self, value: Expr) -> Result<Vec<Vec<f64>>, Fault> {
        if !value.is_valid() {
            return Err(Fault::new());
        }
        if let Some(values) = value.constant() {
            return Ok(vec![values.to_vec()]);
        }
        let graph = self.tracer.graph.borrow();
        let sites = self.sites.borrow();
        let parameters = self.parameters.borrow();
        let mut needed = BTreeSet::from_iter(graph.ancestors([value.id]));
        let mut priors = Vec::new();
        for site in sites.iter().rev() {
            if let (SiteKind::Parameter(place, region), Some(prior)) =
                (site.kind, &site.distribution)
                && needed.contains(&site.value)
            {
                if !prior.family.is_proper() {
                    return Err(format!("that of `{}` is flat: give it a proper one", site.name));
                }
                needed.extend(graph.ancestors(site.nodes()));
                let plan = graph.compile(&[], &[&region.bounds[..], &prior.args].concat());
                priors.push((&parameters.variables()[place], region.order, prior, plan));
            }
        }

        let plan = graph.compile(&[], &[value.id]);
        let mut workspace = Workspace::default();
        let mut rng = generator(0, 0);
        let mut values = vec![0.0; parameters.len()];
        let mut draws = Vec::new();
        'tries: for _ in 0..TRIES {
            for (variable, order, prior, plan) in priors.iter().rev() {
                let outputs = Vec::from_iter(plan.outputs(&mut workspace, &values));
                let drawn = &mut values[variable.values.clone()];
                prior.draw_all(&outputs[2..], false, drawn, &mut rng);
                if *order != Order::Any {
                    drawn.chunks_mut(variable.width()).for_each(|row| row.sort_by(f64::total_cmp));
                }
                let bound = |side: usize, k: usize| outputs[side][k.min(outputs[side].len() - 1)];
                if !(0..drawn.len()).all(|k| (bound(0, k)..=bound(1, k)).contains(&drawn[k])) {
                    continue 'tries;
                }
            }
            let draw = plan.outputs(&mut workspace, &values).next().unwrap_or_default();
            if !draw.iter().any(|x| x.is_nan()) {
                draws.push(draw.to_vec());
            }
        }
        if draws.len() < FEWEST_DRAWS {
            let count = draws.len();
            return Err(format!(
                "only {count} of {TRIES} draws from it are valid: bound it by `truncated`"
            ));
        }
        Ok(draws)
    }
}
