//! The observations that keep a bound of their support from coming closer.
//!
//! Without such an observation the posterior reaches values that the whole fit never draws, and no weights can show it.

use std::collections::BTreeSet;

use super::Model;
use super::expr::Tracer;
use super::plan::Workspace;

impl Model {
    /// Their numbers, as some draws of the parameters show them. An observation counts if a bound comes closer to
    /// it than it is to the next.
    pub(crate) fn bounding_observations(
        &self,
        draws: impl Iterator<Item = Vec<f64>>,
    ) -> BTreeSet<usize> {
        let model = &*self.definition;
        let (firsts, _) = self.first_observations();
        let tracer = Tracer::new();
        tracer.graph.replace(model.graph.clone());
        // For each bound that varies, its term's first observation and its distance from each.
        let mut starts = Vec::new();
        let mut distances = Vec::new();
        for (term, first) in model.terms.iter().zip(firsts).filter(|x| model.is_observation(x.0)) {
            let Some(recorded) = &model.sites[term.site].recorded else { continue };
            let (own, x) = (&recorded.distribution, tracer.expr(recorded.value));
            if x.len() != model.graph[term.node].len() {
                continue;
            }
            let support = own.family.support(&own.args(&tracer));
            for bound in support.bounds(tracer.number(0.0)) {
                if bound.constant().is_none() {
                    starts.push(first);
                    distances.push((x - bound).abs().id);
                }
            }
        }
        let mut found = BTreeSet::new();
        if distances.is_empty() {
            return found;
        }
        let plan = tracer.graph.borrow().compile(&[], &distances);
        let workspace = &mut Workspace::default();
        for values in draws {
            for (first, distances) in starts.iter().zip(plan.outputs(workspace, &values)) {
                found.extend(lone_nearest(distances).map(|row| first + row));
            }
        }
        found
    }
}

/// The row with the least distance, if that is under half of the next. A censored row is at its bound, and is passed over.
fn lone_nearest(distances: &[f64]) -> Option<usize> {
    let mut nearest = None;
    let mut least = [f64::INFINITY; 2];
    for (row, &distance) in distances.iter().enumerate().filter(|&(_, &x)| x > 0.0) {
        if distance < least[0] {
            nearest = Some(row);
            least = [distance, least[0]];
        } else {
            least[1] = least[1].min(distance);
        }
    }
    nearest.filter(|_| 2.0 * least[0] < least[1])
}
