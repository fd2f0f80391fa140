//! The t-preconditioned Crank-Nicolson sampler, mixed with slice sweeps.
//!
//! In whitened coordinates z, with s = (ν + |z|²) / χ²(ν + d), the proposal
//! ρ z + √((1 − ρ²) s) N(0, I) keeps a Student t with ν degrees of freedom. So the Metropolis test
//! weighs only the target's departure from that t. With ρ = 0 it is an independence sampler.

use rand::RngExt;
use rand_distr::{ChiSquared, Exp1};
use serde::{Deserialize, Serialize};

use super::compose::forward;
use super::slice::SliceState;
use super::{Findings, Gaussian, Sampler, Slice, Target, Tuning, Warmup};
use crate::geometry::Window;
use crate::geometry::skew::Skew;
use crate::math::variates::fill_normal;
use crate::math::vector::{add_scaled, dot};
use crate::{Generator, Result};

/// Beyond this dimension, no t fitted to a warm-up's draws is close enough to be of use.
const LARGEST_DIMENSION: usize = 60;
/// A chain takes turns between two neighbours of these values of ρ.
const CORRELATIONS: [f64; 3] = [0.0, 0.7, 0.93];
/// The transitions of each part of warm-up.
struct Lengths {
    /// Those of the slice sampler, where there is an approximation to begin from.
    shortcut: usize,
    /// Those after which the t is refitted, and those in all, with the trial that follows.
    refits: [usize; 2],
    all: usize,
}

/// The shorter serve a benign target of a few dimensions.
const WARY: Lengths = Lengths { shortcut: 48, refits: [20, 60], all: 140 };
const TRUSTING: Lengths = Lengths { shortcut: 20, refits: [10, 36], all: 52 };
/// The proposals for each ρ at each point of the trial.
const PROPOSALS: usize = 4;
/// Slice sweeps get this many evaluations for each of the others, since those can stick in a tail.
const SLICE_COST: f64 = 0.25;

/// t-preconditioned Crank-Nicolson steps (Karamanis and others, 2022) mixed with sweeps of
/// [`Slice`], where warm-up finds that they pay, and `Slice` alone where not. It needs no gradient,
/// and is what [`sample`](crate::sample) runs without one.
///
/// On a target that is not far from normal, an effective draw takes a few evaluations, where a
/// slice sweep takes about five for each dimension.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::CrankNicolson;
///
/// let normal = density(5, |x| -0.5 * x.iter().map(|x| x * x).sum::<f64>());
/// let chain = CrankNicolson::new().on(&normal).seed(1).run()?;
/// assert!(chain.counts().evaluations < 5 * chain.total_draws() as u64);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct CrankNicolson {
    slice: Slice,
    /// Whether the target is a marginal that is known to be benign, so that no doubt calls for sweeps.
    is_trusting: bool,
}

/// The state of a [`CrankNicolson`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct CrankNicolsonState {
    inner: SliceState,
    dimension: usize,
    /// `None` before the slice sampler has warmed up, and if the steps do not pay.
    kernel: Option<Kernel>,
    /// The transitions since it has.
    learnt: Option<usize>,
    /// The sweeps of a first, short attempt, which a mode's approximation allows.
    shortcut: Option<usize>,
    /// The transitions of that attempt, if it has failed.
    lost: usize,
    draws: Window,
    /// Over the trial: the sum of the inverse squared jumps of each pair of ρ, which a few points
    /// to stick at make large, and the squared jumps and the evaluations of the sweeps.
    stickiness: [f64; 2],
    sweeps: (f64, f64),
    /// Whether a sweep follows the steps of every transition, and not just of a share.
    pub(super) always_sweeps: bool,
}

#[derive(Clone, Serialize, Deserialize)]
struct Kernel {
    gaussian: Gaussian,
    /// What follows it, for each whitened coordinate, and the product of the slopes at the point and
    /// at the proposal.
    skews: Vec<Skew>,
    slopes: [f64; 2],
    /// The first of the two correlations, the steps in a transition, and the chance of a sweep.
    pair: usize,
    steps: usize,
    slice_share: f64,
    /// The point and a proposal in whitened coordinates, and the proposal's position.
    buffers: [Vec<f64>; 3],
}

impl Kernel {
    /// Proposes from the whitened point in the first buffer. Returns the log density there and
    /// the log of the acceptance ratio.
    fn propose(
        &mut self,
        correlation: f64,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<(f64, f64)> {
        let ([z, new, position], dimension) = (&mut self.buffers, self.gaussian.dimension as f64);
        let freedom = dimension.max(5.0);
        let (before, power) = (freedom + dot(z, z), freedom + dimension);
        let chi_square = rng.sample(ChiSquared::new(power).expect("the power is positive"));
        let spread = ((1.0 - correlation * correlation) * before / chi_square).sqrt();
        fill_normal(new, rng);
        new.iter_mut().zip(&*z).for_each(|(new, z)| *new = correlation * z + spread * *new);
        self.slopes[1] = 1.0;
        for ((x, &image), skew) in position.iter_mut().zip(&*new).zip(&self.skews) {
            let (z, slope) = skew.invert(image);
            (*x, self.slopes[1]) = (z, self.slopes[1] * slope);
        }
        self.gaussian.unwhiten(position);
        let log_density = target.log_density(position)?;
        let correction = 0.5 * power * ((freedom + dot(new, new)) / before).ln()
            + (self.slopes[0] / self.slopes[1]).ln();
        Ok((log_density, log_density - target.point().log_density() + correction))
    }

    /// Puts a position in one of the first two buffers.
    fn load(&mut self, which: usize, position: &[f64]) {
        self.gaussian.squared_distance(position, &mut self.buffers[which]);
        self.slopes[which] = 1.0;
        for (z, skew) in self.buffers[which].iter_mut().zip(&self.skews) {
            let (image, slope) = skew.apply(*z);
            (*z, self.slopes[which]) = (image, self.slopes[which] * slope);
        }
    }

    fn walk(&mut self, steps: usize, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.load(0, target.point().position());
        for _ in 0..steps {
            // Mostly the bolder of the two, as that does the work where the t fits well.
            let correlation = CORRELATIONS[self.pair + usize::from(rng.random_bool(1.0 / 3.0))];
            let (log_density, log_ratio) = self.propose(correlation, target, rng)?;
            if log_ratio > -rng.sample::<f64, _>(Exp1) {
                target.move_to(&self.buffers[2], log_density);
                self.buffers.swap(0, 1);
                self.slopes.swap(0, 1);
            }
        }
        Ok(())
    }

    /// The squared distance from the point to the second buffer, where independent draws have 1.
    fn jump(&mut self) -> f64 {
        let [z, other, _] = &mut self.buffers;
        add_scaled(other, -1.0, z);
        0.5 * dot(other, other) / z.len() as f64
    }
}

impl CrankNicolson {
    /// A sampler that tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }

    pub(super) fn trusting() -> Self {
        Self { is_trusting: true, ..Self::new() }
    }

    fn lengths(&self, state: &CrankNicolsonState) -> &'static Lengths {
        if self.is_trusting && state.dimension <= 5 { &TRUSTING } else { &WARY }
    }

    /// One transition of the warm-up that follows the slice sampler's.
    fn learn(
        &self,
        state: &mut CrankNicolsonState,
        done: usize,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let lengths = self.lengths(state);
        let CrankNicolsonState { inner, kernel, draws, stickiness, sweeps, .. } = state;
        let Some(kernel) = kernel else { return self.slice.step(inner, target, rng) };
        let (before, dimension) = (target.point().clone(), kernel.gaussian.dimension);
        self.slice.step(inner, target, rng)?;
        if done <= lengths.refits[1] {
            for _ in 0..16 {
                kernel.walk(dimension.div_ceil(2), target, rng)?;
                draws.offer(&[target.point().position()]);
            }
            if lengths.refits.contains(&done) {
                refit(&mut kernel.gaussian, draws);
                let mut whitened = draws.columns(0, dimension);
                whitened.rows_mut().for_each(|draw| kernel.gaussian.whiten(draw));
                kernel.skews = whitened.transpose().rows().map(Skew::fit).collect();
            }
            return Ok(());
        }
        kernel.load(0, target.point().position());
        kernel.load(1, before.position());
        let evaluations = target.point().counts.evaluations - before.counts.evaluations;
        *sweeps = (sweeps.0 + kernel.jump(), sweeps.1 + evaluations as f64);
        let mut jumps = [1e-3; 3];
        for k in (0..3).cycle().take(3 * PROPOSALS) {
            let chance = kernel.propose(CORRELATIONS[k], target, rng)?.1.min(0.0).exp();
            jumps[k] += chance * kernel.jump() / PROPOSALS as f64;
        }
        // A benign target has no points to stick at, and the floor leaves their noise out.
        let floor = if self.is_trusting { 0.25 } else { 0.0 };
        (0..2).for_each(|pair| {
            stickiness[pair] += 3.0 / (2.0 * jumps[pair] + jumps[pair + 1]).max(3.0 * floor)
        });
        Ok(())
    }
}

/// Fits the centre and the scales to the draws, and their correlations if they are worth it.
fn refit(gaussian: &mut Gaussian, draws: &Window) {
    let mut draws = draws.columns(0, gaussian.dimension);
    let centre = draws.centre();
    draws.rows_mut().for_each(|draw| gaussian.solve(draw));
    let axes = gaussian.axes();
    let fitted =
        Gaussian::of_draws(draws).and_then(|x| Gaussian::dense(&x.axes().times(&axes).gram()));
    *gaussian = fitted.unwrap_or_else(|| gaussian.clone()).about(&centre);
}

impl CrankNicolsonState {
    /// Keeps the steps if they cost far fewer evaluations for an effective draw than sweeps do.
    fn choose(&mut self, trials: f64, is_trusting: bool) {
        let pair = usize::from(self.stickiness[1] < self.stickiness[0]);
        // A mean squared jump j gives an autocorrelation time of about 2 / j − 1.
        let cost = (2.0 * self.stickiness[pair] / trials - 1.0).max(1.0);
        let sweep = self.sweeps.1 / trials;
        let pays = 2.0 * cost < sweep * (2.0 * trials / self.sweeps.0 - 1.0).clamp(1.0, 2.0);
        // Only a close fit shows that a short warm-up has seen enough.
        let is_close = |x: &Kernel| pair == 0 && cost < 5.0 + 0.5 * x.gaussian.dimension as f64;
        let pays = pays && (self.shortcut.is_none() || self.kernel.as_ref().is_some_and(is_close));
        let pays = pays || is_trusting;
        let steps = if is_trusting { (0.5 * cost).round().max(1.0) } else { cost.ceil() };
        let (steps, slice_share) = (steps as usize, (SLICE_COST * steps / sweep).min(1.0));
        self.kernel =
            self.kernel.take().filter(|_| pays).map(|x| Kernel { pair, steps, slice_share, ..x });
        self.draws.release();
    }
}

impl Sampler for CrankNicolson {
    type State = CrankNicolsonState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<Self::State> {
        let (kernel, learnt, shortcut, lost, stickiness, sweeps) = Default::default();
        let draws = Window::new(target.parameters().dimension(), 1024);
        Ok(CrankNicolsonState {
            inner: self.slice.start(target, rng)?,
            dimension: target.parameters().dimension(),
            kernel,
            learnt,
            shortcut,
            lost,
            draws,
            stickiness,
            sweeps,
            always_sweeps: false,
        })
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        if let Some(kernel) = &mut state.kernel {
            kernel.walk(kernel.steps, target, rng)?;
            if !state.always_sweeps && rng.random::<f64>() >= kernel.slice_share {
                return Ok(());
            }
        }
        self.slice.step(&mut state.inner, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        let lengths = self.lengths(state);
        if let Some(done) = state.learnt.as_mut().map(|done| {
            *done += 1;
            *done
        }) {
            self.learn(state, done, target, rng)?;
            if done == lengths.all {
                state.choose((lengths.all - lengths.refits[1]) as f64, self.is_trusting);
                if state.kernel.is_none() && state.shortcut.is_some() && !self.is_trusting {
                    *state = CrankNicolsonState {
                        lost: warmup.iteration + 1,
                        ..self.start(target, rng)?
                    };
                    return Ok(false);
                }
            }
            return Ok(warmup.is_last(done >= lengths.all));
        }
        let dimension = target.parameters().dimension();
        let has_room = dimension <= LARGEST_DIMENSION
            && warmup.length.is_none_or(|length| {
                2 * length >= if self.is_trusting { 3 } else { 6 } * lengths.all
            });
        state.shortcut = state.shortcut.filter(|_| has_room && warmup.length.is_none());
        let length = warmup.length.map(|length| length - usize::from(has_room) * lengths.all);
        let own =
            Warmup { iteration: warmup.iteration - state.lost, length: length.or(state.shortcut) };
        let is_over = own.is_last(self.slice.warm_up(&mut state.inner, target, own, rng)?);
        if is_over && has_room {
            let kernel = |gaussian: &Gaussian| Kernel {
                gaussian: gaussian.clone(),
                skews: vec![Skew::default(); dimension],
                slopes: [1.0; 2],
                pair: 0,
                steps: 1,
                slice_share: 1.0,
                buffers: [dimension; 3].map(|len| vec![0.0; len]),
            };
            (state.kernel, state.learnt) =
                (self.slice.approximation(&state.inner).map(kernel), Some(0));
        }
        Ok(is_over && !has_room)
    }

    fn adopt(&self, state: &mut Self::State, findings: &Findings) {
        self.slice.adopt(&mut state.inner, findings);
        state.shortcut = (self.is_trusting || findings.approximation().is_some())
            .then_some(self.lengths(state).shortcut);
    }

    forward!(self, state => self.slice, state.inner; approximation);

    fn settings(&self) -> String {
        "CrankNicolson".into()
    }

    fn tuning(&self, state: &Self::State) -> Tuning {
        let mut tuning = self.slice.tuning(&state.inner);
        let Some(Kernel { pair, steps, slice_share, .. }) = state.kernel else { return tuning };
        tuning.method.insert_str(0, "Crank-Nicolson with ");
        tuning
            .with("correlations", &CORRELATIONS[pair..pair + 2])
            .with("steps", [steps as f64])
            .with("slice_share", [slice_share])
    }
}
