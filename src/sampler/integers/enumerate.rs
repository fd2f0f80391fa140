//! Drawing integers from their conditional by evaluating the density at each value.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use super::census::{self, Census};
use super::coupling::Coupling;
use crate::density::Parameters;
use crate::math::variates;
use crate::math::vector::largest;
use crate::sampler::compose::layout::{Layout, owned};
use crate::sampler::{Sampler, Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The most values of one element that are evaluated in full.
const MOST_STATES_OF_ONE: f64 = 1024.0;
/// The same for the joint values of several elements.
const MOST_STATES_OF_SEVERAL: f64 = 64.0;
/// The values in one window of a longer range.
const WINDOW: u32 = 16;
/// The most pairs of a densely coupled group that are tried in a sweep, as each costs the whole.
const MOST_PAIRS: usize = 64;

pub(super) fn is_drawn_exactly(group: &[usize], parameters: &Parameters) -> bool {
    let most = if group.len() == 1 { MOST_STATES_OF_ONE } else { MOST_STATES_OF_SEVERAL };
    parameters.states(group) <= most
}

/// Draws some integers by evaluating the density at their values: the part that
/// [`Gibbs::enumerate`](crate::sampler::Gibbs::enumerate) adds.
///
/// Integers that share a term are drawn together if they have few joint values. Otherwise each is
/// drawn in turn, and pairs of them then try to swap their values or to pass a unit between them.
/// If they have up to 131,072 joint values, warm-up tries them all, and jumps go between the likely ones.
#[derive(Clone)]
pub struct Enumerate {
    names: Vec<String>,
}

/// The state of an [`Enumerate`] block.
#[derive(Clone, Serialize, Deserialize)]
pub struct EnumerateState {
    draws: Vec<JointDraw>,
    pairs: Vec<Pairing>,
    censuses: Vec<Census>,
    weights: Vec<f64>,
}

/// Elements that are drawn together.
#[derive(Clone, Serialize, Deserialize)]
struct JointDraw {
    group: Vec<usize>,
    /// The spacing of the coarse window of a long range.
    stride: f64,
}

/// The elements that pairs are picked from.
#[derive(Clone, Serialize, Deserialize)]
struct Pairing {
    /// One of each pair. With `None`, both come from `others`.
    element: Option<usize>,
    /// The element's few neighbours, or else a whole group.
    others: Vec<usize>,
}

impl Enumerate {
    /// For these parameters or elements.
    pub fn new(names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { names: owned(names) }
    }
}

impl Sampler for Enumerate {
    type State = EnumerateState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<EnumerateState> {
        let layout = Layout::new(&self.names, target.parameters())?;
        if let Some(other) = layout.parameters.variables().iter().find(|v| !v.is_integer()) {
            let name = &other.name;
            let cause =
                format!("`{name}` is no integer, so it cannot be enumerated; give it a sampler");
            return Err(Error::InvalidBlocks { cause });
        }
        let Coupling { groups, mut neighbours } = Coupling::of(&layout.sorted, target.density);
        let mut draws = Vec::new();
        let mut pairs = Vec::new();
        let mut censuses = Vec::new();
        let mut states_left = census::MOST_STATES;
        for group in groups {
            if group.len() == 1 || is_drawn_exactly(&group, target.parameters()) {
                draws.push(JointDraw { group, stride: 1.0 });
                continue;
            }
            draws.extend(group.iter().map(|&index| JointDraw { group: vec![index], stride: 1.0 }));
            let states = target.parameters().states(&group);
            if states <= states_left {
                censuses.push(Census::new(group.clone()));
                states_left -= states;
            }
            if group.iter().all(|index| neighbours.contains_key(index)) {
                for index in group {
                    if let Some(others) = neighbours.remove(&index) {
                        pairs.push(Pairing { element: Some(index), others });
                    }
                }
            } else {
                pairs.push(Pairing { element: None, others: group });
            }
        }
        Ok(EnumerateState { draws, pairs, censuses, weights: Vec::new() })
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        state.sweep(target, None, rng)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        state.sweep(target, Some(warmup), rng)?;
        Ok(warmup.is_last(warmup.iteration + 1 >= Warmup::DEFAULT_LENGTH))
    }

    fn settings(&self) -> String {
        format!("{:?} enumerated", self.names)
    }

    fn tuning(&self, _state: &Self::State) -> Tuning {
        Tuning::new("enumeration")
    }

    fn block(&self) -> Option<&[String]> {
        Some(&self.names)
    }
}

impl EnumerateState {
    fn sweep(
        &mut self,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<()> {
        let weights = &mut self.weights;
        for JointDraw { group, stride } in &mut self.draws {
            let parameters = target.parameters();
            if is_drawn_exactly(group, parameters) {
                let count = parameters.states(group) as usize;
                let set = |parameters: &Parameters, state, values: &mut [f64]| {
                    parameters.set_state(group, state, values)
                };
                draw(group, count, set, weights, target, rng)?;
                continue;
            }
            let states = parameters.states(group);
            let jump = draw_nearby(group[0], stride.round(), weights, target, rng)?;
            // A wider window of random reach can cross a gap, such as that to an inflated zero.
            let wide = *stride * rng.random_range(0.0..8.0_f64).exp2();
            draw_nearby(group[0], wide.round(), weights, target, rng)?;
            if stride.round() > 1.0 {
                draw_nearby(group[0], 1.0, weights, target, rng)?;
            }
            if let Some(Warmup { iteration, length }) = warmup {
                // The gain falls through the second half, so that the stride settles.
                let late = iteration.saturating_sub(length.unwrap_or(0) / 2);
                let factor = (0.3 / (1.0 + 0.1 * late as f64) * (jump - 3.0)).exp().min(2.0);
                *stride = (*stride * factor).clamp(1.0, states / f64::from(WINDOW));
            }
        }
        for Pairing { element, others } in &self.pairs {
            let pick = |rng: &mut Generator| {
                *others.choose(rng).expect("a coupled element has a neighbour")
            };
            if let Some(a) = *element {
                let b = pick(rng);
                let pair = [a.min(b), a.max(b)];
                move_pair(pair, &pair, target, rng)?;
            } else {
                for _ in 0..others.len().min(MOST_PAIRS) {
                    let a = pick(rng);
                    let b = pick(rng);
                    move_pair([a.min(b), a.max(b)], others, target, rng)?;
                }
            }
        }
        for census in &mut self.censuses {
            // Counting begins a quarter of the way through warm-up, when the other parameters have settled somewhat.
            if warmup.is_some_and(|x| x.iteration >= x.length.unwrap_or(0) / 4) {
                census.count(target)?;
            }
            census.jump(target, rng)?;
        }
        target.refresh()
    }
}

/// Draws one of so many settings of a block, in proportion to the density.
fn draw(
    block: &[usize],
    count: usize,
    set: impl Fn(&Parameters, usize, &mut [f64]),
    weights: &mut Vec<f64>,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<()> {
    weights.clear();
    for candidate in 0..count {
        set(target.density.parameters(), candidate, target.point.values_mut());
        weights.push(target.block_log_density(block)?);
    }
    let Some(chosen) = choose(weights, rng) else {
        let values = target.point().values().to_vec();
        return Err(Error::InvalidPoint { cause: target.explain(&values) });
    };
    set(target.density.parameters(), chosen, target.point.values_mut());
    Ok(())
}

/// Picks an index in proportion to the exponentials of the `weights`, which it overwrites.
pub(super) fn choose(weights: &mut [f64], rng: &mut Generator) -> Option<usize> {
    let largest = largest(weights);
    for weight in weights.iter_mut() {
        *weight = (*weight - largest).exp();
    }
    variates::pick(weights.iter().copied(), rng)
}

/// Draws from a window placed at random over the current value, which is as likely from any of
/// its values and so needs no correction. Returns the number of strides moved.
fn draw_nearby(
    index: usize,
    stride: f64,
    weights: &mut Vec<f64>,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<f64> {
    let current = target.point().values()[index];
    let place = f64::from(rng.random_range(0..WINDOW));
    let (least, most) = target.parameters().variable_at(index).constraint.bounds();
    let below = place.min(((current - least) / stride).floor());
    let above = (f64::from(WINDOW - 1) - place).min(((most - current) / stride).floor());
    let set = |_: &Parameters, k: usize, values: &mut [f64]| {
        values[index] = current + stride * (k as f64 - below)
    };
    draw(&[index], (below + above) as usize + 1, set, weights, target, rng)?;
    Ok((target.point().values()[index] - current).abs() / stride)
}

/// Proposes to swap two elements of a block, or to move each by one, and makes the Metropolis test.
fn move_pair(
    pair: [usize; 2],
    block: &[usize],
    target: &mut Target,
    rng: &mut Generator,
) -> Result<()> {
    let old = pair.map(|index| target.point().values()[index]);
    let is_swap: bool = rng.random();
    let new = if is_swap {
        [old[1], old[0]]
    } else {
        old.map(|value| if rng.random() { value + 1.0 } else { value - 1.0 })
    };
    let fits = |k: usize| target.parameters().variable_at(pair[k]).constraint.contains(&new[k..=k]);
    if pair[0] == pair[1] || new == old || !(fits(0) && fits(1)) {
        return Ok(());
    }
    let set = |target: &mut Target, to: [f64; 2]| {
        for (index, value) in pair.into_iter().zip(to) {
            target.point.values_mut()[index] = value;
        }
    };
    let before = target.block_log_density(block)?;
    set(target, new);
    if target.block_log_density(block)? - before < -rng.sample::<f64, _>(Exp1) {
        set(target, old);
    }
    Ok(())
}
