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
        let mut sides = Vec::new();
        for (term, first) in model.terms.iter().zip(firsts) {
            let Some(recorded) = &model.sites[term.site].recorded else { continue };
            let are_scalars = model.graph[recorded.value].len() == model.graph[term.node].len();
            for bound in recorded.distribution.bounds {
                if model.is_observation(term)
                    && are_scalars
                    && model.graph[bound].constant().is_none()
                {
                    sides.push((first, recorded.value, bound));
                }
            }
        }
        let mut found = BTreeSet::new();
        if sides.is_empty() {
            return found;
        }
        let tracer = Tracer::new();
        tracer.graph.replace(model.graph.clone());
        let distance = |&(_, value, bound)| (tracer.expr(value) - tracer.expr(bound)).abs().id;
        let distances = Vec::from_iter(sides.iter().map(distance));
        let plan = tracer.graph.borrow().compile(&[], &distances);
        let workspace = &mut Workspace::default();
        for values in draws {
            for (&(first, ..), distances) in sides.iter().zip(plan.outputs(workspace, &values)) {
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
