//! Splits the effects into shared ones, and blocks that have no term in common.
//!
//! Their Hessian then has the shape of an arrow. One difference of the gradient gives a column of
//! every block at once, so the number of differences does not grow with the number of blocks.

use std::collections::HashMap;
use std::ops::Range;

use crate::control::must_stop;
use crate::density::{Hierarchy, Target};
use crate::math::order::sorted_by;
use crate::math::sparse::Pattern;

/// The limits on the differences for one Hessian, and on the entries of its factor.
const MOST_DIFFERENCES: usize = 1000;
const MOST_ENTRIES: usize = 30_000_000;

/// Effects are numbered block by block, and the shared ones come last.
pub(super) struct Arrow {
    /// The unconstrained coordinate of each effect.
    pub coordinates: Vec<usize>,
    pub blocks: Vec<Range<usize>>,
    pub shared: Range<usize>,
    /// The length of the longest block.
    pub width: usize,
    pub pattern: Pattern,
}

impl Arrow {
    /// `None` if the Hessian would be too large.
    pub fn new(hierarchy: &Hierarchy, target: &mut Target) -> Option<Self> {
        let links = Links::new(hierarchy, target)?;
        let count = links.coordinates.len();
        let neighbours = links.count_neighbours();
        let order = sorted_by(0..count, |&effect| neighbours[effect] as f64);

        // Those with the most neighbours are shared: as many as makes the fewest differences.
        let (_, widths) = links.join(&order);
        let unshared = (1..=count).rev().min_by_key(|&k| count - k + widths[k - 1])?;
        let width = widths[unshared - 1];
        let differences = count - unshared + width;
        if differences > MOST_DIFFERENCES || differences * count > MOST_ENTRIES {
            return None;
        }
        let (block_of, _) = links.join(&order[..unshared]);
        let mut members = order[..unshared].to_vec();
        members.sort_unstable_by_key(|&effect| (block_of[effect], effect));

        let shared = unshared..count;
        let mut blocks = Vec::new();
        let mut start = 0;
        for block in members.chunk_by(|&a, &b| block_of[a] == block_of[b]) {
            blocks.push(start..start + block.len());
            start += block.len();
        }
        // Eliminating the first effect of a block fills in the rest of it.
        let mut entries = Vec::new();
        for block in blocks.iter().chain([&shared]) {
            let rows = block.clone().chain(shared.clone());
            entries.extend(rows.map(|row| (row as u32, block.start as u32)));
        }
        let pattern = Pattern::new(count, &entries, f64::INFINITY)?;
        let effects = members.iter().chain(&order[unshared..]);
        let coordinates = effects.map(|&effect| links.coordinates[effect]).collect();
        Some(Self { coordinates, blocks, shared, width, pattern })
    }

    pub fn differences(&self) -> usize {
        self.width + self.shared.len()
    }

    /// The cost of a Hessian by central differences.
    pub fn gradients(&self) -> f64 {
        2.0 * self.differences() as f64
    }
}

/// Which effects enter which terms of the log density.
#[derive(Default)]
struct Links {
    coordinates: Vec<usize>,
    terms_of: Vec<Vec<u32>>,
    effects_of: Vec<Vec<u32>>,
}

impl Links {
    /// `None` if one term alone has too many effects.
    fn new(hierarchy: &Hierarchy, target: &mut Target) -> Option<Self> {
        let variables = target.parameters().variables().to_vec();
        let graph = target.density.structure()?.terms();
        let mut links = Self::default();
        let mut numbers = HashMap::new();
        for variable in hierarchy.effects.iter().map(|&place| &variables[place]) {
            // A coordinate of a simplex, say, moves every value in its row.
            let rows = if variable.constraint.is_elementwise() {
                let pairs = variable.values.clone().zip(variable.coordinates.clone());
                Vec::from_iter(pairs.map(|(value, free)| (value..value + 1, free..free + 1)))
            } else {
                Vec::from_iter(variable.rows())
            };
            for (values, coordinates) in rows {
                if coordinates.len() > MOST_DIFFERENCES || must_stop() {
                    return None;
                }
                let mut terms = Vec::new();
                for term in values.flat_map(|element| graph.terms_of(element)) {
                    let next = numbers.len() as u32;
                    terms.push(*numbers.entry(term).or_insert(next));
                }
                terms.sort_unstable();
                terms.dedup();
                links.effects_of.resize(numbers.len(), Vec::new());
                for coordinate in coordinates {
                    links.add(coordinate, &terms)?;
                }
            }
        }
        Some(links)
    }

    fn add(&mut self, coordinate: usize, terms: &[u32]) -> Option<()> {
        for &term in terms {
            let effects = &mut self.effects_of[term as usize];
            effects.push(self.coordinates.len() as u32);
            if effects.len() > MOST_DIFFERENCES {
                return None;
            }
        }
        self.coordinates.push(coordinate);
        self.terms_of.push(terms.to_vec());
        Some(())
    }

    /// For each effect, the number that it has a term in common with, itself among them.
    fn count_neighbours(&self) -> Vec<usize> {
        let count = self.coordinates.len();
        let mut neighbours = vec![0; count];
        let mut last_counted_for = vec![usize::MAX; count];
        for (effect, terms) in self.terms_of.iter().enumerate() {
            for &term in terms {
                for &other in &self.effects_of[term as usize] {
                    if last_counted_for[other as usize] != effect {
                        last_counted_for[other as usize] = effect;
                        neighbours[effect] += 1;
                    }
                }
                if neighbours[effect] == count {
                    break;
                }
            }
        }
        neighbours
    }

    /// Adds these effects in turn, and joins those that have a term in common (union-find). Returns
    /// the block of each effect, and the length of the longest block after each was added.
    fn join(&self, effects: &[usize]) -> (Vec<usize>, Vec<usize>) {
        let count = self.coordinates.len();
        let mut parents = Vec::from_iter(0..count);
        let mut sizes = vec![1; count];
        let mut first_in_term = vec![None; self.effects_of.len()];
        let mut widths = Vec::new();
        let mut width = 1;
        for &effect in effects {
            for &term in &self.terms_of[effect] {
                let first = *first_in_term[term as usize].get_or_insert(effect);
                let (own, other) = (root(&mut parents, effect), root(&mut parents, first));
                if own != other {
                    parents[own] = other;
                    sizes[other] += sizes[own];
                    width = width.max(sizes[other]);
                }
            }
            widths.push(width);
        }
        ((0..count).map(|effect| root(&mut parents, effect)).collect(), widths)
    }
}

fn root(parents: &mut [usize], mut member: usize) -> usize {
    while parents[member] != member {
        parents[member] = parents[parents[member]];
        member = parents[member];
    }
    member
}
