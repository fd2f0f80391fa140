//! The rungs of one chain, and the scan that moves and swaps them.

use rand::RngExt;
use rand_distr::Exp1;
use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::tempered::{Place, Tempered};
use crate::sampler::compose::BoxedState;
use crate::sampler::moves::attempt;
use crate::sampler::{BoxedSampler, ModeJump, Point, Sampler, Warmup};
use crate::{Error, Generator, Result};

/// The draws from the reference that are tried as a rung's start, if it cannot take another's.
const START_DRAWS: usize = 100;

/// Gap k lies below `rungs[k]`. The reference, below gap 0, needs no state: it is drawn afresh.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Rungs {
    rungs: Vec<Rung>,
    /// Whether the next scan offers swaps across the odd gaps, or the even ones.
    is_odd: bool,
    /// Whether the density may have changed under the points.
    is_stale: bool,
    /// Whether a draw of the reference has been to the cold rung of this ladder and back.
    has_toured: bool,
    pub mode_jump: ModeJump,
    pub tally: Tally,
    pub round_trips: u64,
    /// In the last scan.
    pub hot_divergences: u64,
    #[serde(skip)]
    scratch: [Vec<f64>; 2],
}

#[derive(Clone, Serialize, Deserialize)]
struct Rung {
    power: f64,
    /// `None` for the cold rung, which moves the chain's own point.
    point: Option<Point>,
    state: BoxedState,
    is_tuned: bool,
    /// ln(target / reference) at the point, before the swaps of this scan.
    log_ratio: f64,
    /// Whether the point has been on the cold rung since it was drawn from the reference.
    has_arrived: bool,
    /// Whether the point stems from a draw of the reference, and not from the ladder's start.
    was_drawn: bool,
}

impl Rung {
    fn new(power: f64, point: Option<Point>, state: BoxedState) -> Self {
        Self {
            power,
            point,
            state,
            is_tuned: false,
            log_ratio: 0.0,
            has_arrived: false,
            was_drawn: false,
        }
    }

    /// A hot rung, which starts from `values` if it can.
    fn hot(
        power: f64,
        values: &[f64],
        sampler: &BoxedSampler,
        path: &mut Tempered,
        rng: &mut Generator,
    ) -> Result<Self> {
        let mut values = values.to_vec();
        for _ in 0..START_DRAWS {
            let started = path.point(power, &values).and_then(|mut point| {
                Ok((sampler.start(&mut path.at(power, &mut point), rng)?, point))
            });
            match started {
                Ok((state, point)) => return Ok(Self::new(power, Some(point), state)),
                Err(Error::InvalidPoint { .. }) => drop(path.draw(&mut values, rng)?),
                // The cold rung has started, so the target has one.
                Err(Error::NoGradient { sampler }) => {
                    let cause = format!(
                        "it has no gradient, which {sampler} needs; supply one, or temper `Slice`"
                    );
                    return Err(Error::InvalidReference { cause });
                }
                Err(other) => return Err(other),
            }
        }
        let cause = "it is zero at the chain's start, and the target is zero at its draws; give \
                     one that covers the target";
        Err(Error::InvalidReference { cause: cause.into() })
    }

    fn point<'p>(&'p mut self, cold: &'p mut Point) -> &'p mut Point {
        self.point.as_mut().unwrap_or(cold)
    }
}

impl Rungs {
    /// Rungs at these `powers`, each at the point of the next colder one of the `earlier` rungs.
    pub fn new(
        powers: &[f64],
        earlier: Option<&Self>,
        sampler: &BoxedSampler,
        path: &mut Tempered,
        cold: &mut Point,
        rng: &mut Generator,
    ) -> Result<Self> {
        let state = sampler.start(&mut path.at(1.0, cold), rng)?;
        let mode_jump = earlier.map(|earlier| earlier.mode_jump.clone()).unwrap_or_default();
        let earlier = earlier.map_or(&[][..], |earlier| &earlier.rungs);
        let mut rungs = Vec::with_capacity(powers.len() - 1);
        for &power in &powers[1..powers.len() - 1] {
            let colder = earlier.iter().find(|rung| rung.power >= power);
            let point = colder.and_then(|rung| rung.point.as_ref()).unwrap_or(cold);
            rungs.push(Rung::hot(power, point.values(), sampler, path, rng)?);
        }
        rungs.push(Rung::new(1.0, None, state));
        Ok(Self {
            tally: Tally::new(rungs.len()),
            rungs,
            mode_jump,
            is_odd: false,
            is_stale: false,
            has_toured: false,
            round_trips: 0,
            hot_divergences: 0,
            scratch: Default::default(),
        })
    }

    /// The reference's 0, then the power of each rung.
    pub fn powers(&self) -> Vec<f64> {
        [0.0].into_iter().chain(self.rungs.iter().map(|rung| rung.power)).collect()
    }

    pub fn cold_state(&self) -> &BoxedState {
        &self.rungs[self.rungs.len() - 1].state
    }

    /// Whether the sampler has ended an automatic warm-up on every rung.
    pub fn are_tuned(&self) -> bool {
        self.rungs.iter().all(|rung| rung.is_tuned)
    }

    pub fn forget(&mut self, sampler: &BoxedSampler) {
        for rung in &mut self.rungs {
            sampler.forget(&mut rung.state);
        }
        self.is_stale = true;
    }

    /// Moves every rung, and offers swaps across every other gap. Taking the even and the odd
    /// gaps in strict turn keeps a point going the same way until a swap is refused.
    pub fn scan(
        &mut self,
        sampler: &BoxedSampler,
        path: &mut Tempered,
        cold: &mut Point,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<()> {
        self.explore(sampler, path, cold, warmup, rng)?;
        let drawn = path.draw(&mut self.scratch[0], rng)?;
        cold.counts.evaluations += 1;
        // The weight of a point that is still on its way from the start can outweigh all others.
        if !self.has_toured {
            self.tally.clear_weights();
        }
        let mut lower_power = 0.0;
        let mut below = drawn;
        for gap in 0..self.rungs.len() {
            let rung = &mut self.rungs[gap];
            let Rung { power, log_ratio, .. } = *rung;
            let is_barred = gap == 0 && !path.could_draw(rung.point(cold).values());
            let above = if is_barred { f64::INFINITY } else { log_ratio };
            let log_acceptance = self.tally.add(gap, power - lower_power, below, above);
            if (gap % 2 == 1) == self.is_odd && log_acceptance > -rng.sample::<f64, _>(Exp1) {
                match gap {
                    0 => self.take_draw(sampler, path, cold)?,
                    _ => self.swap(gap, sampler, path, cold)?,
                }
            }
            lower_power = power;
            below = log_ratio;
        }
        self.is_odd = !self.is_odd;
        self.tally.scans += 1;
        self.hot_divergences = 0;
        for rung in &mut self.rungs {
            match &mut rung.point {
                // Only the work is passed up: the run is judged by the cold rung's events.
                Some(point) => {
                    let counts = std::mem::take(&mut point.counts);
                    cold.counts.evaluations += counts.evaluations;
                    self.hot_divergences += counts.divergences;
                }
                None => rung.has_arrived = true,
            }
        }
        Ok(())
    }

    /// Makes one transition on each rung, and tries one jump between modes.
    fn explore(
        &mut self,
        sampler: &BoxedSampler,
        path: &mut Tempered,
        cold: &mut Point,
        warmup: Option<Warmup>,
        rng: &mut Generator,
    ) -> Result<()> {
        let is_stale = std::mem::take(&mut self.is_stale);
        let scratch = &mut self.scratch;
        for Rung { power, point, state, is_tuned, log_ratio, .. } in &mut self.rungs {
            let must_refresh = is_stale && point.is_some();
            let point = point.as_mut().unwrap_or(&mut *cold);
            let mut target = path.at(*power, point);
            if must_refresh {
                let place = Place::position(target.point(), &mut scratch[0]);
                let log_density = place.log_density(&mut target)?;
                place.receive(&mut target, log_density);
            }
            let warmup = if *is_tuned { None } else { warmup };
            let is_over = sampler.advance(state, &mut target, warmup, rng)?;
            if is_over && warmup.is_some_and(|warmup| warmup.length.is_none()) {
                *is_tuned = true;
            }
            if attempt(&self.mode_jump, &mut target, &mut scratch[0], rng)? {
                sampler.forget(state);
            }
            *log_ratio = path.log_ratio(*power, point, &mut scratch[0])?;
        }
        Ok(())
    }

    /// Gives the hottest rung the reference's draw. Its own point goes to the reference.
    fn take_draw(
        &mut self,
        sampler: &BoxedSampler,
        path: &mut Tempered,
        cold: &mut Point,
    ) -> Result<()> {
        let rung = &mut self.rungs[0];
        let place = Place::Values(&self.scratch[0]);
        let target = &mut path.at(rung.power, rung.point(cold));
        let log_density = place.log_density(target)?;
        if log_density.is_finite() {
            place.receive(target, log_density);
            sampler.forget(&mut rung.state);
            if rung.has_arrived {
                self.round_trips += 1;
                if rung.was_drawn {
                    self.has_toured = true;
                }
            }
            rung.has_arrived = false;
            rung.was_drawn = true;
        }
        Ok(())
    }

    /// Exchanges the points on the two sides of a gap. The tuning stays with the rung.
    fn swap(
        &mut self,
        gap: usize,
        sampler: &BoxedSampler,
        path: &mut Tempered,
        cold: &mut Point,
    ) -> Result<()> {
        let (lower, upper) = self.rungs.split_at_mut(gap);
        let (lower, upper) = (&mut lower[gap - 1], &mut upper[0]);
        let [down, up] = &mut self.scratch;
        let (down, up) = (path.place(upper.point(cold), down), path.place(lower.point(cold), up));
        let below = down.log_density(&mut path.at(lower.power, lower.point(cold)))?;
        let above = up.log_density(&mut path.at(upper.power, upper.point(cold)))?;
        if below.is_finite() && above.is_finite() {
            std::mem::swap(&mut lower.has_arrived, &mut upper.has_arrived);
            std::mem::swap(&mut lower.was_drawn, &mut upper.was_drawn);
            for (rung, place, log_density) in [(lower, down, below), (upper, up, above)] {
                place.receive(&mut path.at(rung.power, rung.point(cold)), log_density);
                sampler.forget(&mut rung.state);
            }
        }
        Ok(())
    }
}
