//! Long terms, which are computed a tile of rows at a time.
//!
//! All tiles use the same slots, so the workspace does not grow with the rows, and each goes
//! forwards and backwards while it is in cache.

use super::{Buffers, Parts, Pass, Plan, Sum, Weighted};
use crate::math::threads::for_each;
use crate::math::vector::add_scaled;

use crate::model::graph::{Graph, Id, Indices, Op};
use crate::model::values::TILE;

/// The least operations in a chunk, which pay for waking a thread, and the least for each slot that it copies.
const CHUNK_COST: (usize, usize) = (250_000, 40);
const MOST_CHUNKS: usize = 32;

impl Plan {
    /// It depends on the plan alone, so that no sum depends on the threads. A power of two suits most machines.
    pub(super) fn count_chunks(&self) -> usize {
        let cost: usize = self.tiles.iter().map(Pass::cost).sum();
        match (cost / CHUNK_COST.0.max(CHUNK_COST.1 * self.shared))
            .min(self.tiles.len())
            .min(MOST_CHUNKS)
        {
            0 | 1 => 0,
            count => 1 << count.ilog2(),
        }
    }

    pub(super) fn add_tiles(
        &self,
        sum: &mut Sum,
        factors: &[Parts; 2],
        with_gradient: bool,
        (values, adjoints, chunks): Buffers,
    ) {
        let add = |tile: &Pass, sum: &mut Sum, values: &mut [f64], adjoints: &mut [f64]| {
            tile.forward(values, with_gradient);
            if with_gradient {
                adjoints[self.shared..tile.end].fill(0.0);
            }
            tile.add_terms(sum, factors, values, adjoints);
            if with_gradient {
                tile.backward(values, adjoints);
            }
        };
        if self.chunks == 0 {
            return self.tiles.iter().for_each(|tile| add(tile, sum, values, adjoints));
        }
        chunks.resize_with(chunks.len().max(self.chunks), Default::default);
        let (chunks, shared) = (&mut chunks[..self.chunks], self.constants.len()..self.shared);
        for_each(chunks.iter_mut().enumerate(), &|(chunk, (workspace, own))| {
            let ((own_values, own_adjoints, _), mut sum) = (workspace.split(self), Sum::default());
            own_values[shared.clone()].copy_from_slice(&values[shared.clone()]);
            own_adjoints[shared.clone()].fill(0.0);
            let [first, end] = [chunk, chunk + 1].map(|k| k * self.tiles.len() / self.chunks);
            self.tiles[first..end]
                .iter()
                .for_each(|tile| add(tile, &mut sum, own_values, own_adjoints));
            *own = sum;
        });
        for (workspace, own) in chunks {
            *sum = Sum { total: sum.total + own.total, bounds: sum.bounds + own.bounds };
            if with_gradient {
                add_scaled(
                    &mut adjoints[shared.clone()],
                    1.0,
                    &workspace.split(self).1[shared.clone()],
                );
            }
        }
    }
}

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
