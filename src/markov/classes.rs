//! Which states lead to which. This depends only on which moves are possible, so it is exact.

use std::collections::VecDeque;

use crate::math::matrix::Matrix;

use crate::error::{Error, Result};

/// States that all lead to each other and to no others.
pub struct ClosedClass {
    pub states: Vec<usize>,
    /// The greatest common divisor of the lengths of all round trips.
    pub period: usize,
}

impl ClosedClass {
    /// The chain's one closed class. Each has its own stationary distribution, so two are an error.
    pub fn only(moves: &Matrix) -> Result<Self> {
        let count = moves.columns;
        let forwards = |from: usize, to: usize| moves[(from, to)] > 0.0;
        let backwards = |to: usize, from: usize| forwards(from, to);

        // Strike out a state and all that lead to it, until none is left. The last one chosen leads
        // to no state struck out earlier, so every state it leads to leads back: it is recurrent.
        let mut struck = vec![None; count];
        let mut recurrent = 0;
        for state in 0..count {
            if struck[state].is_none() {
                recurrent = state;
                struck = search(state, backwards, struck);
            }
        }
        let leading_there = search(recurrent, backwards, vec![None; count]);
        if let Some(other) = leading_there.iter().position(Option::is_none) {
            return Err(Error::StationaryNotUnique { states: [other, recurrent] });
        }

        let depths = search(recurrent, forwards, vec![None; count]);
        let members = || (0..count).filter_map(|state| Some((state, depths[state]?)));
        let mut period = 0;
        for (from, depth) in members() {
            for (_, next_depth) in members().filter(|&(to, _)| forwards(from, to)) {
                period = greatest_common_divisor(period, depth + 1 - next_depth);
            }
        }
        Ok(Self { states: members().map(|(state, _)| state).collect(), period })
    }
}

/// Fills in the fewest moves from `root` to each state, by way of states that have no depth yet.
fn search(
    root: usize,
    linked: impl Fn(usize, usize) -> bool,
    mut depths: Vec<Option<usize>>,
) -> Vec<Option<usize>> {
    depths[root] = Some(0);
    let mut queue = VecDeque::from([(root, 0)]);
    while let Some((state, depth)) = queue.pop_front() {
        for (next, found) in depths.iter_mut().enumerate() {
            if found.is_none() && linked(state, next) {
                *found = Some(depth + 1);
                queue.push_back((next, depth + 1));
            }
        }
    }
    depths
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
