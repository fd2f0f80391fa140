//! Cross-validation by fitting the model again.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;

use super::shared::Guide;
use super::{Run, sample};
use crate::chain::{Chain, Elpd};
use crate::compare::{Method, Share};
use crate::error::require_count;
use crate::math::order::sorted_by;
use crate::math::stream::generator;
use crate::math::threads::in_parallel;
use crate::model::Model;
use crate::{Error, Result};

const MOST_REFITS: usize = 10_000;

impl Chain {
    /// K-fold cross-validation: the observations are dealt at random into so many `folds`, and each
    /// fold is predicted by a fit to the others.
    ///
    /// The folds depend only on the number of observations, so all models of the same data get the
    /// same. Each refit is a run of [`sample`] that starts from the centre and the metric of this chain. It is an error if one does not converge.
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
        let mut order = Vec::from_iter(0..model.observations().len());
        require_count("the number of folds", folds, 2, order.len().clamp(2, MOST_REFITS))?;
        order.shuffle(&mut generator(0, 0));
        let fold =
            |fold| sorted_by(order.iter().copied().skip(fold).step_by(folds), |&row| row as f64);
        let (held, method) = (Vec::from_iter((0..folds).map(fold)), Method::Folds(folds));
        self.refit(model, self.shares(model, &method)?, method, &held)
    }

    /// Predicts each group's observations by a fit to the other groups, which scores the model on
    /// groups that it has not seen. `groups` has that of each observation that is not missing.
    ///
    /// Each observation is scored by itself, and the standard error is that of the groups.
    pub fn leave_group_out<T: Ord>(
        &self,
        model: &Model,
        groups: impl IntoIterator<Item = T>,
    ) -> Result<Elpd> {
        let (mut members, needed) = (BTreeMap::<T, Vec<usize>>::new(), model.observations().len());
        groups
            .into_iter()
            .take(needed + 1)
            .enumerate()
            .for_each(|(row, group)| members.entry(group).or_default().push(row));
        let mut held = Vec::from_iter(members.into_values());
        let given: usize = held.iter().map(Vec::len).sum();
        if given != needed {
            let given = if given > needed { format!("over {needed}") } else { given.to_string() };
            return Err(Error::invalid(
                "the length of `groups`",
                given,
                format!("give one for each of the {needed} observations that are not missing"),
            ));
        }
        require_count("the number of groups", held.len(), 2, MOST_REFITS)?;
        held.sort_unstable();
        let method = Method::Groups(held.clone().into());
        self.refit(model, self.shares(model, &method)?, method, &held)
    }

    /// [`loo`](Self::loo), with a refit in place of each observation's estimate that is unreliable.
    pub fn loo_with_refits(&self, model: &Model) -> Result<Elpd> {
        let shares = self.shares(model, &Method::Loo)?;
        let held = Vec::from_iter(
            (0..shares.len()).filter(|&row| shares[row].is_doubtful).map(|row| vec![row]),
        );
        require_count("the number of unreliable observations", held.len(), 0, MOST_REFITS)?;
        self.refit(model, shares, Method::Loo, &held)
    }

    /// Each of the `held` folds has its observations in ascending order.
    fn refit(
        &self,
        model: &Model,
        mut shares: Vec<Share>,
        method: Method,
        held: &[Vec<usize>],
    ) -> Result<Elpd> {
        let guide = Guide::of(self, &mut model.clone());
        let shares_of = |fold: usize| {
            let rest = model.without(&|row| held[fold].binary_search(&row).is_ok())?;
            let seed = self.seed().unwrap_or(0).wrapping_add(1 + fold as u64);
            let run = Run { guide: guide.as_ref(), ..sample(&rest) }.seed(seed).nested();
            let chain = run.run().map_err(|error| match error {
                Error::Improper { symptom } => {
                    let first = &model.observations().names[held[fold][0]];
                    Error::Improper { symptom: format!("without the fold of `{first}`, {symptom}") }
                }
                other => other,
            })?;
            chain.score_observations(model, &held[fold], &|row, chains| {
                Ok((row, shares[row].refitted(&chains.concat())))
            })
        };
        for fold in in_parallel(held.len(), &shares_of) {
            fold?.into_iter().for_each(|(row, share)| shares[row] = share);
        }
        self.elpd_of(model, &shares, method)
    }
}
