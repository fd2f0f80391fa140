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

/// The most values of one element that are evaluated in full, and of several together.
const MOST_STATES: (f64, f64) = (1024.0, 64.0);
/// The values in one window of a longer range.
const WINDOW: u32 = 16;
/// The most pairs of a densely coupled group that are tried in a sweep, as each costs the whole.
const MOST_PAIRS: usize = 64;

pub(super) fn is_drawn_exactly(group: &[usize], parameters: &Parameters) -> bool {
    parameters.states(group) <= if group.len() == 1 { MOST_STATES.0 } else { MOST_STATES.1 }
}

/// Draws some integers by evaluating the density at their values: the part that
/// [`Gibbs::enumerate`](crate::sampler::Gibbs::enumerate) adds.
///
/// Integers that share a term are drawn together if they have few joint values. Otherwise each is
/// drawn in turn, and pairs of them then try to swap their values or to pass a unit between them.
/// If they have up to 131,072 joint values, warm-up tries them all, and jumps go between the likely ones.
#[derive(Clone)]
pub struct Enumerate(Vec<String>);

/// The state of an [`Enumerate`] block.
#[derive(Clone, Serialize, Deserialize)]
pub struct EnumerateState {
    /// Elements that are drawn together, and the spacing of the coarse window of a long range.
    draws: Vec<(Vec<usize>, f64)>,
    /// An element and its few neighbours, or else none and a whole group to pick both from.
    pairs: Vec<(Option<usize>, Vec<usize>)>,
    censuses: Vec<Census>,
    weights: Vec<f64>,
}

impl Enumerate {
    /// For these parameters or elements.
    pub fn new(names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self(owned(names))
    }
}

impl Sampler for Enumerate {
    type State = EnumerateState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<EnumerateState> {
        let layout = Layout::new(&self.0, target.parameters())?;
        if let Some(other) = layout.parameters.variables().iter().find(|v| !v.is_integer()) {
            let name = &other.name;
            let cause =
                format!("`{name}` is no integer, so it cannot be enumerated; give it a sampler");
            return Err(Error::InvalidBlocks { cause });
        }
        let Coupling { groups, mut neighbours } = Coupling::of(&layout.sorted, target.density);
        let (mut draws, mut pairs, mut censuses, mut room) =
            (Vec::new(), Vec::new(), Vec::new(), census::MOST_STATES);
        for group in groups {
            if group.len() == 1 || is_drawn_exactly(&group, target.parameters()) {
                draws.push((group, 1.0));
                continue;
            }
            draws.extend(group.iter().map(|&index| (vec![index], 1.0)));
            if let left @ 0.0.. = room - target.parameters().states(&group) {
                censuses.push(Census::new(group.clone()));
                room = left;
            }
            match group.iter().all(|index| neighbours.contains_key(index)) {
                true => pairs
                    .extend(group.iter().filter_map(|k| Some((Some(*k), neighbours.remove(k)?)))),
                false => pairs.push((None, group)),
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
        format!("{:?} enumerated", self.0)
    }

    fn tuning(&self, _state: &Self::State) -> Tuning {
        Tuning::new("enumeration")
    }

    fn block(&self) -> Option<&[String]> {
        Some(&self.0)
    }
}

impl EnumerateState {
    fn sweep(
        &mut self,
        target: &mut Target,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<()> {
        for (group, stride) in &mut self.draws {
            let (parameters, weights) = (target.parameters(), &mut self.weights);
            if is_drawn_exactly(group, parameters) {
                let (count, set) =
                    (parameters.states(group) as usize, |x: &Parameters, k, values: &mut _| {
                        x.set_state(group, k, values)
                    });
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
        for (element, others) in &self.pairs {
            for _ in 0..element.map_or(others.len().min(MOST_PAIRS), |_| 1) {
                let mut pick = || *others.choose(rng).expect("a coupled element has a neighbour");
                let (a, b) = (element.unwrap_or_else(&mut pick), pick());
                let pair = [a.min(b), a.max(b)];
                move_pair(pair, if element.is_some() { &pair } else { others }, target, rng)?;
            }
        }
        for census in &mut self.censuses {
            // By then the other parameters have settled somewhat.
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
    weights.iter_mut().for_each(|weight| *weight = (*weight - largest).exp());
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
    let (current, place) = (target.point().values()[index], f64::from(rng.random_range(0..WINDOW)));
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
    let new = match rng.random() {
        true => [old[1], old[0]],
        false => old.map(|value| value + if rng.random() { 1.0 } else { -1.0 }),
    };
    let fits = |k: usize| target.parameters().variable_at(pair[k]).constraint.contains(&new[k..=k]);
    if pair[0] == pair[1] || new == old || !(fits(0) && fits(1)) {
        return Ok(());
    }
    let set = |target: &mut Target, to: [f64; 2]| {
        (0..2).for_each(|k| target.point.values_mut()[pair[k]] = to[k])
    };
    let before = target.block_log_density(block)?;
    set(target, new);
    if target.block_log_density(block)? - before < -rng.sample::<f64, _>(Exp1) {
        set(target, old);
    }
    Ok(())
}
