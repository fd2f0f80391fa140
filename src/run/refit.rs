//! Cross-validation by fitting the model again.

use std::collections::BTreeMap;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::Binomial;

use super::sample::sample;
use super::settings::Run;
use crate::chain::{Chain, Elpd};
use crate::compare::{Fold, Method, Score, Scorer, Share, extend_runs};
use crate::control;
use crate::control::Task;
use crate::error::require_count;
use crate::math::stream::generator;
use crate::math::threads::in_parallel;
use crate::model::Model;
use crate::{Error, Result};

const MOST_REFITS: usize = 10_000;
/// Counted rows are dealt one copy at a time if they have no more than this many.
const MOST_SHUFFLED: usize = 1 << 22;
/// A refit draws on for precise scores, but to at most this many times its first length...
const MOST_GROWTH: usize = 16;
/// ...and this many numbers: 200 MB.
const MOST_VALUES: usize = 25_000_000;

impl Chain {
    /// K-fold cross-validation: the observations are dealt at random into so many `folds`, and each
    /// fold is predicted by a fit to the others.
    ///
    /// The folds depend only on the number of observations, so all models of the same data get the
    /// same. Each refit is a run of [`sample`] with this chain as its [warm start](Run::warm_start). It is an error if one does not converge.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| m.observe("y", [0.3, -0.8, 1.1, 0.5], normal(m.param("mean", normal(0.0, 5.0)), 1.0)))?;
    /// let chain = sample(&model).seed(1).run()?;
    /// assert!((chain.k_fold(&model, 4)?.total.value - chain.loo(&model)?.total.value).abs() < 0.2);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn k_fold(&self, model: &Model, folds: usize) -> Result<Elpd> {
        control::long_call(|| {
            let counts = model.counts();
            let total: usize = counts.iter().sum();
            require_count("the number of folds", folds, 2, total.clamp(2, MOST_REFITS))?;
            let held = deal(&counts, folds);
            let method = Method::Folds(folds);
            self.refit(model, self.shares(model, &method)?, method, &held)
        })
    }

    /// Predicts each group's observations by a fit to the other groups, which scores the model on
    /// groups that it has not seen. `groups` has that of each observation that is not missing, or of
    /// each such row if they are counted.
    ///
    /// Each observation is scored by itself, and the standard error is that of the groups.
    pub fn leave_group_out<T: Ord>(
        &self,
        model: &Model,
        groups: impl IntoIterator<Item = T>,
    ) -> Result<Elpd> {
        control::long_call(|| {
            let counts = model.counts_with_zeros();
            let needed = counts.len();
            let groups = Vec::from_iter(groups.into_iter().take(needed + 1));
            let given = groups.len();
            if given != needed {
                let given =
                    if given > needed { format!("over {needed}") } else { given.to_string() };
                return Err(Error::invalid(
                    "the length of `groups`",
                    given,
                    format!(
                        "give one for each of the {needed} observations or counted rows that are not missing"
                    ),
                ));
            }
            let mut numbers = BTreeMap::new();
            let mut held = Vec::<Fold>::new();
            let mut runs = Vec::<(usize, usize)>::new();
            let rows = groups.into_iter().zip(counts).filter(|&(_, count)| count > 0);
            for (row, (group, count)) in rows.enumerate() {
                let number = *numbers.entry(group).or_insert(held.len());
                held.resize_with(held.len().max(number + 1), Fold::default);
                held[number].add(row, count);
                extend_runs(&mut runs, number, count);
            }
            require_count("the number of groups", held.len(), 2, MOST_REFITS)?;
            let method = Method::Groups(runs.into());
            self.refit(model, self.shares(model, &method)?, method, &held)
        })
    }

    /// [`loo`](Self::loo), with a refit in place of each estimate that is unreliable, or that may
    /// only seem reliable: where k is above 0.5, or the log likelihood has a variance above 0.4.
    pub fn loo_with_refits(&self, model: &Model) -> Result<Elpd> {
        control::long_call(|| {
            let shares = self.shares(model, &Method::Loo)?;
            let can_refit = model.can_be_refitted();
            let mut held = Vec::new();
            for (row, share) in shares.iter().enumerate() {
                if share.is_doubtful || (can_refit && share.is_influential) {
                    // All copies of a counted row have the same score.
                    held.push(Fold { rows: vec![row], copies: vec![1] });
                }
            }
            require_count("the number of observations to refit", held.len(), 0, MOST_REFITS)?;
            self.refit(model, shares, Method::Loo, &held)
        })
    }

    fn refit(
        &self,
        model: &Model,
        mut shares: Vec<Share>,
        method: Method,
        held: &[Fold],
    ) -> Result<Elpd> {
        let scorer = Scorer::new(self, model)?;
        let task = Task::begin("refits", Some(held.len()));
        let scores_of = |fold: usize| {
            control::check()?;
            let rest = model.without(&|row| held[fold].copies_of(row))?;
            let seed = self.seed().unwrap_or(0).wrapping_add(1 + fold as u64);
            let run = sample(&rest).warm_start(self).seed(seed);
            precise_scores(&run, &|refit| scorer.scores(&held[fold], &rest, refit))
                .map(|(scores, _)| scores)
                .inspect(|_| task.add(1))
                .map_err(|error| {
                    let first = &model.observations().names[held[fold].rows[0]];
                    in_refit(error, &format!("the fold of `{first}`"))
                })
        };
        let mut by_row = BTreeMap::<usize, Vec<(Score, usize)>>::new();
        for (fold, scores) in held.iter().zip(in_parallel(held.len(), &scores_of)) {
            for (place, score) in scores?.into_iter().enumerate() {
                by_row.entry(fold.rows[place]).or_default().push((score, fold.copies[place]));
            }
        }
        for (row, scores) in by_row {
            shares[row] = shares[row].refitted(&scores);
        }
        self.elpd_of(model, &shares, method)
    }
}

/// Deals the copies of rows with these counts into folds, at random.
fn deal(counts: &[usize], folds: usize) -> Vec<Fold> {
    let rng = &mut generator(0, 0);
    let total: usize = counts.iter().sum();
    let mut dealt = vec![Fold::default(); folds];
    if total <= MOST_SHUFFLED.max(counts.len()) {
        let mut order = Vec::with_capacity(total);
        for (row, &count) in counts.iter().enumerate() {
            order.resize(order.len() + count, row);
        }
        order.shuffle(rng);
        for (number, fold) in dealt.iter_mut().enumerate() {
            let mut rows = Vec::from_iter(order.iter().copied().skip(number).step_by(folds));
            rows.sort_unstable();
            for row in rows {
                fold.add(row, 1);
            }
        }
        return dealt;
    }
    // Each copy picks its own fold. With so many, the folds come out nearly equal.
    for (row, &count) in counts.iter().enumerate() {
        let mut left = count;
        for (number, fold) in dealt.iter_mut().enumerate() {
            let chance = 1.0 / (folds - number) as f64;
            let picks = Binomial::new(left as u64, chance).expect("the chance is from 0 to 1");
            let copies = rng.sample(picks) as usize;
            fold.add(row, copies);
            left -= copies;
        }
    }
    dealt
}

/// Runs a refit, and lengthens it while that can bring a score to the precision that is wanted.
pub(super) fn precise_scores(
    run: &Run,
    score: &dyn Fn(&Chain) -> Result<Vec<Score>>,
) -> Result<(Vec<Score>, Chain)> {
    let mut refit = run.run_nested()?;
    let mut length = refit.view().common_length();
    let room = MOST_VALUES / (refit.chain_count() * refit.quantities.len());
    let longest = room.min(MOST_GROWTH * length);
    // Each round at least doubles the length, or reaches the longest.
    loop {
        let scores = score(&refit)?;
        let least_share = (length as f64 / longest as f64).sqrt();
        let mut worst: f64 = 0.0;
        for score in &scores {
            if (Score { error: score.error * least_share, ..*score }).is_reliable() {
                worst = worst.max(score.error);
            }
        }
        if worst <= Score::TARGET_ERROR || length >= longest {
            return Ok((scores, refit));
        }
        let growth = (worst / Score::TARGET_ERROR).powi(2).ceil() as usize;
        length = longest.min(growth.max(2) * length);
        let longer = run.clone().resume(&refit).draws(length).run_nested()?;
        refit = longer;
    }
}

/// Says which refit an error is of.
pub(super) fn in_refit(error: Error, left_out: &str) -> Error {
    match error {
        Error::Improper { symptom } => {
            Error::Improper { symptom: format!("without {left_out}, {symptom}") }
        }
        Error::NotConverged { cause, chain } => {
            let cause = format!("{cause}\nThis was the refit without {left_out}.");
            Error::NotConverged { cause, chain }
        }
        other => other,
    }
}
