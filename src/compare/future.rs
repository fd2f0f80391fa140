//! How well a model predicts each step of a series from the steps before it.
//!
//! Bürkner, Gabry and Vehtari (2020), "Approximate leave-future-out cross-validation for Bayesian time
//! series models", in the forward direction. The draws of a fit to the steps before i stand for one to
//! the steps before t, once each is weighted by its likelihood of the steps from i to t − 1.

use std::ops::{ControlFlow, Range};

use super::held_out::{Fold, Score, Scorer, unless_invalid};
use super::loo::{Elpd, Method};
use super::remedies::Remedies;
use super::share::{Share, efficiency, in_chains};
use crate::chain::Chain;
use crate::control;
use crate::density::LogDensity;
use crate::math::special::scaled_exponentials;
use crate::model::{Model, Steps};
use crate::stats::psis;
use crate::{Error, Result};

/// The fewest steps that are evaluated together. A refit often serves no more.
const SHORTEST_BLOCK: usize = 32;
/// The most log likelihoods that are held at a time: 64 MB.
const MOST_VALUES: usize = 1 << 23;
/// A fit stands for a later one only if no more than this share of the later draws lie beyond its own.
const MOST_BEYOND: f64 = 0.05;

/// Takes a step's place among those that were asked for, and its log likelihoods chain by chain.
type Visit<'v> = dyn FnMut(usize, &[&[f64]]) -> Result<ControlFlow<()>> + 'v;

/// The scores of the steps that have data.
pub(crate) struct FutureScores<'a> {
    fit: &'a Chain,
    steps: &'a Steps,
    scorer: Scorer<'a>,
    scored: Vec<usize>,
    names: Vec<String>,
    shares: Vec<Share>,
}

impl<'a> FutureScores<'a> {
    /// For the steps from `first` on, given the `fit` to all steps.
    pub fn new(fit: &'a Chain, steps: &'a Steps, first: usize) -> Result<Self> {
        let later = Vec::from_iter(first..steps.len());
        let mut all_names = steps.names(&later);
        let mut scored = Vec::new();
        let mut names = Vec::new();
        let mut shares = Vec::new();
        visit_steps(fit, &steps.model, &later, &mut |place, chains| {
            if chains.iter().any(|chain| chain.iter().any(|&x| x != 0.0)) {
                shares.push(Share::new(&all_names[place], chains, &Method::Future)?);
                names.push(std::mem::take(&mut all_names[place]));
                scored.push(later[place]);
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if scored.len() < 2 {
            let name = "the number of steps with data to score";
            return Err(Error::invalid(name, scored.len(), "start earlier, to leave at least 2"));
        }
        let scorer =
            Scorer::with_pointwise(fit, &steps.model, steps.model.pointwise_given_labels());
        Ok(Self { fit, steps, scorer, scored, names, shares })
    }

    pub fn len(&self) -> usize {
        self.scored.len()
    }

    /// The step at this place among the scored ones, and its name.
    pub fn step(&self, place: usize) -> (usize, &str) {
        (self.scored[place], &self.names[place])
    }

    /// The score at a place, under the `refit` of the model of its `past`.
    pub fn score_at(&self, place: usize, past: &Model, refit: &Chain) -> Result<Vec<Score>> {
        let fold = Fold { rows: vec![self.scored[place]], copies: vec![1] };
        self.scorer.scores(&fold, past, refit)
    }

    /// Records that score for the first of some places, and scores the others by weighting the refit for as long as
    /// that is reliable. Returns the place after the last that it has scored.
    pub fn advance(&mut self, places: Range<usize>, score: Score, refit: &Chain) -> Result<usize> {
        let mut log_ratios = vec![0.0; refit.total_draws()];
        let largest_k = psis::pareto_k_threshold(log_ratios.len());
        let mut reached = places.start;
        visit_steps(refit, &self.steps.model, &self.scored[places], &mut |place, chains| {
            let share = &mut self.shares[reached];
            if place == 0 {
                *share = share.refitted(&[(score, 1)]);
            } else {
                let (ratios, _) = scaled_exponentials(&log_ratios);
                let smoothed = psis::smooth(&log_ratios, efficiency(&in_chains(&ratios, chains)));
                let score = Score::weighted(chains, &smoothed.log_weights);
                // Sound weights do not yet say that enough draws predict this step.
                if !(smoothed.pareto_k <= largest_k && score.error <= Score::TARGET_ERROR) {
                    return Ok(ControlFlow::Break(()));
                }
                *share = share.weighted(score.value, smoothed.pareto_k);
            }
            for (ratio, &own) in log_ratios.iter_mut().zip(chains.iter().copied().flatten()) {
                *ratio += unless_invalid(own);
            }
            reached += 1;
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(reached)
    }

    /// Whether the draws of a fit reach as far as those of a `later` one. If not, the mass may have moved to a new
    /// mode on the way, which no weights can show.
    pub fn covers(&self, fit: &Chain, later: &Chain) -> Result<bool> {
        let [own, theirs] =
            [fit, later].map(|x| x.parameter_columns(self.steps.model.parameters()));
        for (own, theirs) in own?.into_iter().zip(theirs?) {
            let draws = fit.column(own).concat();
            let least = draws.iter().copied().fold(f64::INFINITY, f64::min);
            let range = least..=draws.iter().copied().fold(least, f64::max);
            let beyond = later.column(theirs).into_iter().flatten().filter(|x| !range.contains(x));
            if beyond.count() as f64 > MOST_BEYOND * later.total_draws() as f64 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn finish(self) -> Result<Elpd> {
        let counts = vec![1; self.scored.len()];
        let mut elpd = Elpd::of(self.fit, self.names, counts, &self.shares, Method::Future)?;
        elpd.observed = self.scored.iter().map(|&step| self.steps.data(step)).collect();
        let doubtful = self.scored.iter().zip(&self.shares).filter(|(_, share)| share.is_doubtful);
        let unreliable = Vec::from_iter(doubtful.map(|(&step, _)| step));
        if !unreliable.is_empty() {
            elpd.remedies = Remedies::new(&self.steps.model, &unreliable, self.fit.total_draws());
        }
        Ok(elpd)
    }
}

/// Visits these steps in turn, until told to stop. Each block of steps costs a pass over the whole
/// series, so the blocks grow.
fn visit_steps(chain: &Chain, model: &Model, steps: &[usize], visit: &mut Visit) -> Result<()> {
    let columns = chain.parameter_columns(model.parameters())?;
    let pointwise = model.pointwise_given_labels();
    let longest = (MOST_VALUES / chain.total_draws().max(1)).max(1);
    let mut evaluated = model.clone();
    let mut start = 0;
    while start < steps.len() {
        let len = (8 * start).max(SHORTEST_BLOCK).min(longest).min(steps.len() - start);
        let part = pointwise.part(&steps[start..start + len]);
        let mut of_draw = vec![0.0; len];
        let mut by_step = Vec::from_iter((0..len).map(|_| Vec::with_capacity(chain.total_draws())));
        for trace in &chain.traces {
            for draw in 0..trace.len() {
                control::check()?;
                part.write(&mut evaluated, &trace.draw(draw, &columns), &mut of_draw)?;
                for (values, &value) in by_step.iter_mut().zip(&of_draw) {
                    values.push(value);
                }
            }
        }
        for (place, values) in by_step.iter().enumerate() {
            control::check()?;
            if visit(start + place, &in_chains(values, &chain.column(0)))?.is_break() {
                return Ok(());
            }
        }
        start += len;
    }
    Ok(())
}
