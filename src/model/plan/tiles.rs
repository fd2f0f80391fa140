//! Finds what a long term can compute a tile of rows at a time.
//!
//! All tiles use the same slots, so the workspace does not grow with the rows, and each goes
//! forwards and backwards while it is in cache.

use super::Weighted;

use crate::model::graph::{Graph, Id, Indices, Op};
use crate::model::values::TILE;

/// Whether a term is long enough for tiles. A shorter one stays in cache as it is.
pub(super) fn is_tiled(graph: &Graph, term: Id) -> bool {
    matches!(graph[term].op, Op::Map(_)) && graph[term].len() >= 4 * TILE
}

/// Whether each node is read only row by row, by tiled terms or by other such nodes. `uses` counts all
/// its readers.
pub(super) fn within_tiles(graph: &Graph, terms: &[Weighted<Id>], uses: &[u32]) -> Vec<bool> {
    let (mut by_rows, mut is_within) = (vec![0; graph.len()], vec![false; graph.len()]);
    let read = |by_rows: &mut [u32], id: Id| {
        graph[id]
            .args
            .iter()
            .filter(|&&arg| graph[arg].len() == graph[id].len())
            .for_each(|&arg| by_rows[arg] += 1);
    };
    terms.iter().filter(|x| is_tiled(graph, x.term)).for_each(|x| read(&mut by_rows, x.term));
    for id in (0..graph.len()).rev().filter(|&id| uses[id] > 0) {
        let node = &graph[id];
        is_within[id] = by_rows[id] == uses[id]
            && match &node.op {
                Op::Map(_) | Op::Gather(Indices::List(_)) => true,
                _ => graph.design(id).is_some(),
            };
        if is_within[id] && matches!(node.op, Op::Map(_)) {
            read(&mut by_rows, id);
        }
    }
    is_within
}
