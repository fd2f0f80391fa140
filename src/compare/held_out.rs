//! How well a refit predicts the observations that it has not seen.
//!
//! The score of one is the mean of its likelihood over the refit's draws. Where it has a parameter
//! of its own and little noise, few draws land where that likelihood is large. So each draw is
//! joined by a copy in which that parameter has been moved there, and the two are weighted by the
//! balance heuristic (Veach and Guibas, 1995). A poor move costs precision, but adds no bias.

use std::sync::OnceLock;

use super::share::in_chains;
use crate::chain::Chain;
use crate::control;
use crate::density::LogDensity;
use crate::math::special::{log_sum_exp, scaled_exponentials};
use crate::model::{LocalElement, Model, Pointwise};
use crate::{Result, stats};

/// A score with a larger error than this is unreliable. The error itself is then understated.
const LARGEST_ERROR: f64 = 0.1;
/// A score with a smaller error than this gains too little from moving a parameter.
const SMALL_ERROR: f64 = 0.02;
/// The parabolas that are fitted to find a peak. One is exact for a normal density.
const PARABOLAS: usize = 2;
/// The draws that are read from a trace at a time.
const BATCH: usize = 64;

/// The log predictive density of an observation.
#[derive(Clone, Copy)]
pub(crate) struct Score {
    pub value: f64,
    /// Its Monte Carlo standard error, which is near 1 if a single draw accounts for it.
    pub error: f64,
}

impl Score {
    /// A refit draws on until the error of each score is this small.
    pub const TARGET_ERROR: f64 = 0.05;

    pub fn is_reliable(self) -> bool {
        self.error <= LARGEST_ERROR
    }

    /// From the log likelihoods, chain by chain.
    fn new(log_likelihoods: &[&[f64]]) -> Self {
        let logarithms = Vec::from_iter(log_likelihoods.concat().into_iter().map(unless_invalid));
        let (likelihoods, top) = scaled_exponentials(&logarithms);
        if !top.is_finite() {
            return Self { value: top, error: f64::INFINITY };
        }
        let chains = in_chains(&likelihoods, log_likelihoods);
        let mean = stats::mean(&chains);
        Self { value: top + mean.ln(), error: error_of_mean(&chains) / mean }
    }

    /// The same under weights that sum to 1, given as logarithms for all chains end to end.
    pub(super) fn weighted(log_likelihoods: &[&[f64]], log_weights: &[f64]) -> Self {
        let pairs = log_likelihoods.concat().into_iter().zip(log_weights);
        let products = Vec::from_iter(pairs.map(|(own, weight)| unless_invalid(own) + weight));
        let value = log_sum_exp(&products);
        if !value.is_finite() {
            return Self { value, error: f64::INFINITY };
        }
        // To first order, the relative error of a ratio of two sums is the sum of these.
        let pairs = products.iter().zip(log_weights);
        let terms = Vec::from_iter(pairs.map(|(own, weight)| (own - value).exp() - weight.exp()));
        let error = error_of_mean(&in_chains(&terms, log_likelihoods)) * terms.len() as f64;
        Self { value, error }
    }
}

fn error_of_mean(chains: &[&[f64]]) -> f64 {
    // A constant has no effective sample size, and no error either.
    stats::mcse_mean(chains).unwrap_or_else(|| stats::sd(chains))
}

/// An invalid argument rules a point out, as it does in the fit to all observations.
pub(super) fn unless_invalid(log_likelihood: f64) -> f64 {
    if log_likelihood.is_nan() { f64::NEG_INFINITY } else { log_likelihood }
}

/// The observations that a refit leaves out.
#[derive(Clone, Default)]
pub(crate) struct Fold {
    /// In ascending order.
    pub rows: Vec<usize>,
    /// How many copies of each.
    pub copies: Vec<usize>,
}

impl Fold {
    /// Adds copies of the last row so far, or of a later one.
    pub fn add(&mut self, row: usize, copies: usize) {
        match self.copies.last_mut() {
            Some(last) if self.rows.last() == Some(&row) => *last += copies,
            _ if copies == 0 => {}
            _ => {
                self.rows.push(row);
                self.copies.push(copies);
            }
        }
    }

    pub fn copies_of(&self, row: usize) -> usize {
        self.rows.binary_search(&row).map_or(0, |place| self.copies[place])
    }
}

/// Scores observations of a model under refits.
pub(crate) struct Scorer<'a> {
    /// The fit to all observations.
    fit: &'a Chain,
    model: &'a Model,
    pointwise: Pointwise<'a>,
    local_elements: OnceLock<Vec<LocalElement>>,
}

impl<'a> Scorer<'a> {
    pub fn new(fit: &'a Chain, model: &'a Model) -> Result<Self> {
        Ok(Self::with_pointwise(fit, model, model.pointwise()?))
    }

    pub(super) fn with_pointwise(
        fit: &'a Chain,
        model: &'a Model,
        pointwise: Pointwise<'a>,
    ) -> Self {
        Self { fit, model, pointwise, local_elements: OnceLock::new() }
    }

    /// The scores of a fold's rows under the `refit` of the `rest`.
    pub fn scores(&self, fold: &Fold, rest: &Model, refit: &Chain) -> Result<Vec<Score>> {
        let held = &fold.rows;
        let pointwise = self.pointwise.unseen(&|row| fold.copies_of(row));
        let mut scores = refit.score_observations(self.model, &pointwise, held, &|_, chains| {
            Ok(Score::new(chains))
        })?;
        if scores.iter().all(|score| score.error <= SMALL_ERROR) {
            return Ok(scores);
        }
        let mut moves = self.moves(held, &scores, refit, &pointwise)?;
        let columns = refit.parameter_columns(rest.parameters())?;
        let mut rest = rest.clone();
        let mut model = self.model.clone();
        for trace in &refit.traces {
            for own in &mut moves {
                own.log_likelihoods.push(Vec::new());
            }
            for first in (0..trace.len()).step_by(BATCH) {
                let batch = first..trace.len().min(first + BATCH);
                let mut draws = Vec::from_iter(batch.map(|draw| trace.draw(draw, &columns)));
                for own in &mut moves {
                    for values in &mut draws {
                        control::check()?;
                        let estimate = own.estimate(&mut rest, &mut model, values)?;
                        let last = own.log_likelihoods.len() - 1;
                        own.log_likelihoods[last].push(estimate);
                    }
                }
            }
        }
        for own in moves {
            scores[own.place] =
                Score::new(&Vec::from_iter(own.log_likelihoods.iter().map(Vec::as_slice)));
        }
        Ok(scores)
    }

    /// For each imprecise score, a move of the element that the refit has loosened most.
    fn moves(
        &self,
        held: &[usize],
        scores: &[Score],
        refit: &Chain,
        pointwise: &Pointwise<'a>,
    ) -> Result<Vec<Move<'a>>> {
        let parameters = self.model.parameters();
        let fit_columns = self.fit.parameter_columns(parameters)?;
        let refit_columns = refit.parameter_columns(parameters)?;
        let mut chosen: Vec<Option<(usize, Peak, Peak)>> = vec![None; held.len()];
        for element in self.local_elements.get_or_init(|| self.model.local_elements()) {
            let places = element.observations.iter().filter_map(|row| held.binary_search(row).ok());
            let places = Vec::from_iter(places.filter(|&place| scores[place].error > SMALL_ERROR));
            if places.is_empty() {
                continue;
            }
            let unseen = Peak::of_draws(&refit.column(refit_columns[element.index]));
            let seen = Peak::of_draws(&self.fit.column(fit_columns[element.index]));
            for place in places {
                let best = chosen[place].map_or(0.0, |(_, unseen, seen)| unseen.width / seen.width);
                if seen.width > 0.0 && unseen.width / seen.width > best {
                    chosen[place] = Some((element.index, unseen, seen));
                }
            }
        }
        let mut moves = Vec::new();
        for (place, choice) in chosen.into_iter().enumerate() {
            if let Some((index, unseen, seen)) = choice {
                moves.push(Move {
                    place,
                    index,
                    bounds: parameters.variables()[parameters.variable_of(index)]
                        .constraint
                        .bounds(),
                    unseen,
                    seen,
                    observation: pointwise.part(&held[place..=place]),
                    log_likelihoods: Vec::new(),
                });
            }
        }
        Ok(moves)
    }
}

/// The centre and the width of a density of one number.
#[derive(Clone, Copy)]
struct Peak {
    centre: f64,
    width: f64,
}

impl Peak {
    fn of_draws(chains: &[&[f64]]) -> Self {
        Self { centre: stats::mean(chains), width: stats::sd(chains) }
    }

    /// A better guess at the peak of a log density, as far as parabolas through it have one.
    fn refined(mut self, log_density: &mut dyn FnMut(f64) -> Result<f64>) -> Result<Self> {
        let mut guess = self;
        for _ in 0..PARABOLAS {
            let below = log_density(guess.centre - guess.width)?;
            let middle = log_density(guess.centre)?;
            let above = log_density(guess.centre + guess.width)?;
            let curvature = 2.0 * middle - below - above;
            if !(curvature > 0.0 && curvature.is_finite()) {
                break;
            }
            // The density is now known to be finite about this guess.
            self = guess;
            guess = Self {
                centre: guess.centre + guess.width * 0.5 * (above - below) / curvature,
                width: guess.width / curvature.sqrt(),
            };
        }
        Ok(if log_density(guess.centre)?.is_finite() { guess } else { self })
    }

    /// The point that lies under `other` as `x` does under this.
    fn carry(self, x: f64, other: Self) -> f64 {
        other.centre + (x - self.centre) * other.width / self.width
    }
}

/// Moves one element of the parameters to where it explains one observation.
struct Move<'a> {
    /// The observation's place among those that are held out.
    place: usize,
    /// The element's index among the parameters' values.
    index: usize,
    bounds: (f64, f64),
    /// The element's posterior without the observation, and with it.
    unseen: Peak,
    seen: Peak,
    observation: Pointwise<'a>,
    /// The estimates so far, chain by chain.
    log_likelihoods: Vec<Vec<f64>>,
}

impl Move<'_> {
    /// The logarithm of a number whose mean over the draws is that of the likelihood. It leaves
    /// `values` as they were.
    fn estimate(&self, rest: &mut Model, model: &mut Model, values: &mut [f64]) -> Result<f64> {
        let drawn = values[self.index];
        // The peaks must not depend on the value that was drawn, or the move would not be linear.
        let unseen = self.unseen.refined(&mut |x| Ok(self.density(rest, values, x)))?;
        let seen = self.seen.refined(&mut |x| match self.density(rest, values, x) {
            f64::NEG_INFINITY => Ok(f64::NEG_INFINITY),
            density => Ok(density + self.likelihood(model, values, x)?),
        })?;
        let log_stretch = (seen.width / unseen.width).ln();
        let moved = unseen.carry(drawn, seen);
        let at_drawn = self.density(rest, values, drawn);
        let at_moved = self.density(rest, values, moved);
        let at_origin = self.density(rest, values, seen.carry(drawn, unseen));

        // Each point counts by the refit's share of the two densities that could have given it.
        let mut terms = [f64::NEG_INFINITY; 2];
        let points = [(drawn, at_drawn, at_origin), (moved, at_moved, at_drawn)];
        for (term, (x, density, origin)) in terms.iter_mut().zip(points) {
            if density > f64::NEG_INFINITY {
                let share = density - log_sum_exp(&[density, origin - log_stretch]);
                *term = share + self.likelihood(model, values, x)?;
            }
        }
        values[self.index] = drawn;
        Ok(log_sum_exp(&terms))
    }

    /// The log density of the element at `x` under the refit, given the others, up to a constant.
    fn density(&self, rest: &mut Model, values: &mut [f64], x: f64) -> f64 {
        if !(self.bounds.0 < x && x < self.bounds.1) {
            return f64::NEG_INFINITY;
        }
        values[self.index] = x;
        match rest.block_log_density(&[self.index], values, None) {
            Ok(Some(density)) if density.is_finite() => density,
            _ => f64::NEG_INFINITY,
        }
    }

    fn likelihood(&self, model: &mut Model, values: &mut [f64], x: f64) -> Result<f64> {
        values[self.index] = x;
        let mut out = [0.0];
        self.observation.write(model, values, &mut out)?;
        Ok(unless_invalid(out[0]))
    }
}
