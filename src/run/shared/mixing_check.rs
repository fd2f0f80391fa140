//! The check that the tuned sampler mixes: a few chains from dispersed starts must come to agree.
//!
//! They go in rounds, each twice as long as the last and judged by itself, so the earlier ones are burn-in.

use serde::{Deserialize, Serialize};

use super::pilots::lag_margin;
use crate::control::guard;
use crate::density::{Counts, LogDensity, Meter, Point, Target};
use crate::geometry::relabelling::Relabelling;
use crate::math::order::ascending;
use crate::sampler::compose::BoxedState;
use crate::sampler::trial::{Jumps, Spread, coordinates};
use crate::sampler::{BoxedSampler, Findings, Sampler};
use crate::stats::{self, SplitChains};
use crate::{Generator, Result};

/// It does not depend on the run's chains, so that each of those is a function of the seed and its number.
pub(super) const CHAINS: usize = 4;
/// The first round is not judged. It only shows which coordinates are slowest.
pub(super) const FIRST_ROUND: usize = 8;
/// A stray must tune itself, which costs about as much as the rounds up to one of this length.
const TIME_TO_JOIN: usize = 8 * FIRST_ROUND;
/// The slowest coordinates of a round are those by which the next is judged, with the log density.
const FOLLOWED: usize = 8;
/// With fewer effective draws in a round, the chains may not yet have forgotten their starts.
const ENOUGH: f64 = 20.0;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct MixingCheck {
    /// The pilots, and then copies of their tuning at other starts.
    pub chains: Vec<CheckedChain>,
    pilots: usize,
    /// For each chain, where it was if it failed to join its pilot. A copy of that then took its place.
    pub strays: [Option<Point>; CHAINS],
    /// The transitions of each chain in the rounds that are over, and the most that it may make.
    pub transitions: usize,
    most_transitions: usize,
    round: Round,
    relabelling: Option<Relabelling>,
    /// As of the last round.
    pub cost_of_effective_draw: f64,
    pub verdict: Option<Verdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Verdict {
    Mixed,
    NotMixed,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct CheckedChain {
    pub point: Point,
    pub state: BoxedState,
    /// In this round, the draws of each followed coordinate, and the log densities.
    followed: Vec<Vec<f64>>,
    log_densities: Vec<f64>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Round {
    length: usize,
    /// The transitions of all chains so far.
    made: usize,
    cost: f64,
    followed: Vec<usize>,
    spread: Spread,
    jumps: Jumps,
}

impl CheckedChain {
    fn new(point: Point, state: BoxedState) -> Self {
        Self { point, state, followed: Vec::new(), log_densities: Vec::new() }
    }

    fn level(&self) -> f64 {
        stats::mean(&[&self.log_densities])
    }

    fn is_apart_from(&self, other: &Self) -> bool {
        let lies_below = |low: &[f64], high: &[f64]| {
            let highest = low.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            high.iter().all(|&x| x > highest)
        };
        let mut pairs = self.followed.iter().zip(&other.followed);
        pairs.any(|(own, theirs)| lies_below(own, theirs) || lies_below(theirs, own))
    }
}

/// The quantities by which mixing can be judged. It does not matter which component has which label.
fn followable(target: &Target, relabelling: &Option<Relabelling>) -> Vec<f64> {
    let Some(relabelling) = relabelling else { return coordinates(target) };
    let mut values = target.point().values().to_vec();
    relabelling.sort(&mut values);
    values
}

impl MixingCheck {
    /// It lacks chains until they are [added](Self::add).
    pub fn new<'p>(
        pilots: impl IntoIterator<Item = (&'p Point, &'p BoxedState)>,
        most_transitions: usize,
        relabelling: Option<Relabelling>,
    ) -> Self {
        let mut chains = Vec::new();
        for (point, state) in pilots {
            let mut point = point.clone();
            point.counts = Counts::default();
            chains.push(CheckedChain::new(point, state.clone()));
        }
        Self {
            pilots: chains.len(),
            chains,
            strays: Default::default(),
            transitions: 0,
            most_transitions,
            round: Round { length: FIRST_ROUND, ..Round::default() },
            relabelling,
            cost_of_effective_draw: f64::INFINITY,
            verdict: None,
        }
    }

    /// The pilot whose tuning the next chain gets, if one is lacking.
    pub fn lacking(&self) -> Option<usize> {
        (self.chains.len() < CHAINS).then_some(self.chains.len() % self.pilots)
    }

    /// Adds a chain at this point, or else where its pilot is.
    pub fn add(&mut self, point: Option<Point>, findings: Findings, sampler: &BoxedSampler) {
        let pilot = &self.chains[self.chains.len() % self.pilots];
        let mut state = pilot.state.clone();
        sampler.forget(&mut state);
        if point.is_some() {
            sampler.adopt(&mut state, &Findings { has_new_start: true, ..findings });
        }
        let point = point.unwrap_or_else(|| pilot.point.clone());
        self.chains.push(CheckedChain::new(point, state));
    }

    /// Whether a chain was replaced in the last round, and so is where an earlier one is.
    pub fn is_copy(&self, index: usize) -> bool {
        let position = self.chains[index].point.position();
        self.chains[..index].iter().any(|chain| chain.point.position() == position)
    }

    pub fn is_cheaper_than(&self, other: &Self) -> bool {
        self.cost_of_effective_draw < other.cost_of_effective_draw
    }

    pub fn counts(&self) -> Counts {
        self.chains.iter().map(|chain| chain.point.counts).sum()
    }

    /// Where each chain has got to by its own path.
    pub fn points(&self) -> Vec<Point> {
        let each = self.chains.iter().zip(&self.strays);
        each.map(|(chain, stray)| stray.as_ref().unwrap_or(&chain.point).clone()).collect()
    }

    /// Makes one transition of one chain, and says of which.
    pub fn advance(
        &mut self,
        density: &mut dyn LogDensity,
        sampler: &BoxedSampler,
        rng: &mut Generator,
    ) -> Result<usize> {
        let index = self.round.made % CHAINS;
        let mut result = self.transition(index, density, sampler, rng);
        // A dispersed start can be a wild place, and what fails there is no fault of the model.
        if result.is_err() && index >= self.pilots && self.transitions == 0 {
            self.move_to_pilot(index);
            result = self.transition(index, density, sampler, rng);
        }
        result?;
        self.round.made += 1;
        if self.round.made == CHAINS * self.round.length {
            self.end_round();
        }
        Ok(index)
    }

    fn transition(
        &mut self,
        index: usize,
        density: &mut dyn LogDensity,
        sampler: &BoxedSampler,
        rng: &mut Generator,
    ) -> Result<()> {
        let chain = &mut self.chains[index];
        let target = &mut Target::new(density, &mut chain.point);
        let from = followable(target, &self.relabelling);
        let meter = Meter::start(target);
        guard(|| sampler.step(&mut chain.state, target, rng))?;
        let to = followable(target, &self.relabelling);
        let round = &mut self.round;
        round.cost += meter.read(target);
        round.spread.observe(&to);
        round.jumps.observe(&from, &to);
        chain.followed.resize(round.followed.len(), Vec::new());
        for (draws, &coordinate) in chain.followed.iter_mut().zip(&round.followed) {
            draws.push(to[coordinate]);
        }
        chain.log_densities.push(chain.point.log_density());
        Ok(())
    }

    fn end_round(&mut self) {
        let is_judged = self.transitions > 0;
        self.transitions += self.round.length;
        let length = (2 * self.round.length).min(self.most_transitions - self.transitions);
        if is_judged {
            let effective_draws = self.effective_draws();
            self.cost_of_effective_draw = self.round.cost / effective_draws;
            if effective_draws >= ENOUGH {
                self.verdict = Some(Verdict::Mixed);
                return;
            }
            let is_last = length < self.round.length;
            self.replace_stuck_chains(is_last || self.round.length >= TIME_TO_JOIN);
            if is_last {
                self.verdict = Some(Verdict::NotMixed);
                return;
            }
        }
        let mut followed = ascending(&self.round.jumps.relative_to(&self.round.spread));
        followed.truncate(FOLLOWED);
        self.round = Round { length, followed, ..Round::default() };
        for chain in &mut self.chains {
            chain.followed.clear();
            chain.log_densities.clear();
        }
    }

    /// Those of the slowest coordinate in this round. One that is constant, as a rare label is, shows nothing.
    fn effective_draws(&self) -> f64 {
        let mut columns = vec![Vec::from_iter(self.chains.iter().map(|x| &x.log_densities[..]))];
        for k in 0..self.round.followed.len() {
            columns.push(self.chains.iter().map(|chain| &chain.followed[k][..]).collect());
        }
        let each = columns.iter().filter_map(|chains| SplitChains::of(chains, |x| x)?.ess());
        each.reduce(f64::min).unwrap_or(0.0)
    }

    /// A chain far below its pilot is in a place of no mass. One that has had time, and still has no value of some
    /// coordinate in common with its pilot, is a stray: it is in another mode, or only where the tuning does not fit.
    fn replace_stuck_chains(&mut self, have_had_time: bool) {
        for index in self.pilots..CHAINS {
            let (chain, pilot) = (&self.chains[index], &self.chains[index % self.pilots]);
            if chain.level() < pilot.level() - lag_margin(&pilot.point) {
                self.move_to_pilot(index);
            } else if have_had_time && self.strays[index].is_none() && chain.is_apart_from(pilot) {
                let mut point = chain.point.clone();
                point.counts = Counts::default();
                self.strays[index] = Some(point);
                self.move_to_pilot(index);
            }
        }
    }

    fn move_to_pilot(&mut self, index: usize) {
        let counts = self.chains[index].point.counts;
        self.chains[index] = self.chains[index % self.pilots].clone();
        self.chains[index].point.counts = counts;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::density::density;
    use crate::math::stream::generator;
    use crate::sampler::RandomWalk;

    /// A check of a random walk with this step, whose pilot is at 0. The last chain starts at 30, where there is a
    /// mode of this log height.
    fn checked(step_size: f64, other_height: f64) -> MixingCheck {
        let mut target = density(1, move |x| {
            f64::max(-0.5 * x[0] * x[0], other_height - 0.5 * (x[0] - 30.0).powi(2))
        });
        let sampler = BoxedSampler::new(RandomWalk::new().step_size(step_size));
        let rng = &mut generator(1, 0);
        let mut point = Point::new(&mut target, &[0.0]).unwrap();
        let state = sampler.start(&mut Target::new(&mut target, &mut point), rng).unwrap();
        let mut check = MixingCheck::new([(&point, &state)], 256, None);
        for start in [-1.0, 1.0, 30.0] {
            let point = Point::new(&mut target, &[start]).unwrap();
            check.add(Some(point), Findings::default(), &sampler);
        }
        while check.verdict.is_none() {
            check.advance(&mut target, &sampler, rng).unwrap();
        }
        check
    }

    fn strays(check: &MixingCheck) -> [bool; CHAINS] {
        check.strays.each_ref().map(Option::is_some)
    }

    #[test]
    fn a_chain_in_a_mode_of_no_mass_is_replaced() {
        let check = checked(2.4, -40.0);
        assert_eq!(check.verdict, Some(Verdict::Mixed));
        assert_eq!(strays(&check), [false; CHAINS]);
        assert!(check.points().iter().all(|point| point.position()[0] < 10.0));
    }

    #[test]
    fn a_chain_in_a_mode_of_weight_is_kept_as_a_stray() {
        let check = checked(2.4, -2.0);
        assert_eq!(check.verdict, Some(Verdict::Mixed));
        assert_eq!(strays(&check), [false, false, false, true]);
        assert!(check.points()[3].position()[0] > 20.0);
    }

    #[test]
    fn a_slow_sampler_does_not_pass_and_is_found_dearer() {
        let slow = checked(0.05, -40.0);
        assert_eq!(slow.verdict, Some(Verdict::NotMixed));
        assert!(slow.transitions <= 256);
        assert!(checked(2.4, -40.0).is_cheaper_than(&slow));
    }
}
