//! Finding funnels: a coordinate that sets the scale of several others.

use super::window::{Window, row_products};
use crate::sampler::hamiltonian::Funnel;

/// The search costs the square of the dimension for each point.
const LARGEST_DIMENSION: usize = 2000;
const FEWEST_MEMBERS: usize = 2;
const MOST_FUNNELS: usize = 4;
/// The least correlation between a hub and the log size of a member's gradient.
const LEAST_CORRELATION: f64 = 0.28;

/// The funnels that a window of positions and gradients shows, those with most members first.
///
/// Where a funnel narrows, the gradients of its members grow. A false find costs only the
/// evaluations of moves that are rejected.
pub(super) fn find(window: &Window, dimension: usize) -> Vec<Funnel> {
    if dimension > LARGEST_DIMENSION || window.len() < 50 {
        return Vec::new();
    }
    let (positions, _) = window.centred(0, dimension);
    let (mut sizes, mean_score) = window.centred(dimension, dimension);
    for column in sizes.as_mut_slice().chunks_exact_mut(dimension) {
        column.iter_mut().zip(&mean_score).for_each(|(g, mean)| *g = (*g + mean).abs().ln());
    }
    let mean = sizes.column_mean();
    sizes.column_iter_mut().for_each(|mut column| column -= &mean);
    let products = &sizes * positions.transpose();
    let [of_positions, of_sizes] = [&positions, &sizes].map(|matrix| row_products(matrix, matrix));
    let mut funnels = Vec::new();
    for (hub, widening) in (0..dimension).flat_map(|hub| [(hub, 1.0), (hub, -1.0)]) {
        let correlation = |i: usize| products[(i, hub)] / (of_sizes[i] * of_positions[hub]).sqrt();
        let members =
            (0..dimension).filter(|&i| i != hub && -widening * correlation(i) > LEAST_CORRELATION);
        let funnel = Funnel { hub, widening, members: members.collect() };
        funnels.extend((funnel.members.len() >= FEWEST_MEMBERS).then_some(funnel));
    }
    funnels.sort_by_key(|funnel| std::cmp::Reverse(funnel.members.len()));
    funnels.truncate(MOST_FUNNELS);
    funnels
}
