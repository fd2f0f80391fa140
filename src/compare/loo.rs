//! How well a model predicts data it has not seen, and comparisons of models by that.
//!
//! Vehtari, Gelman and Gabry (2017), "Practical Bayesian model evaluation using leave-one-out
//! cross-validation and WAIC".

use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::APPROXIMATE;
use super::remedies::Remedies;
use super::runs::{Repeated, paired};
use crate::chain::{Chain, Named};
use crate::control;
use crate::control::Task;
use crate::error::list;
use crate::math::special::{log_sum_exp, scaled_exponentials};
use crate::math::threads::in_parts;
use crate::math::vector::{add_scaled, largest, sum};
#[cfg(feature = "model")]
use crate::model::Model;
use crate::stats::{self, Estimate, SplitChains, psis};
use crate::{Error, Result};

/// Above this variance of an observation's log likelihood, WAIC is not to be trusted.
const WAIC_VARIANCE_LIMIT: f64 = 0.4;

/// An estimate of a model's expected log predictive density for new data. Higher is better.
///
/// Its [parts](ElpdParts) are read as fields, and cannot be changed.
///
/// ```
/// use ergodic::prelude::*;
///
/// let model = Model::build(|m| {
///     let mean = m.param("mean", normal(0.0, 5.0));
///     m.observe("y", [0.3, -0.8, 1.1, 0.5, -0.2], normal(mean, 1.0));
/// })?;
/// let loo = sample(&model).seed(1).run()?.loo(&model)?;
/// println!("{loo}");
/// assert!(loo.unreliable.is_empty() && loo.pareto_k["y[2]"] < 0.7);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Elpd {
    parts: ElpdParts,
    pub(super) method: Method,
    /// A digest of the data of each observation, as far as they are known.
    observed: Vec<Option<u64>>,
    /// How many observations each row stands for, and all the unreliable ones.
    counts: Vec<usize>,
    pub(super) unreliable_count: usize,
    is_refitted: bool,
    remedies: Remedies,
    pub(super) is_approximate: bool,
}

impl Deref for Elpd {
    type Target = ElpdParts;

    fn deref(&self) -> &ElpdParts {
        &self.parts
    }
}

/// What an [`Elpd`] holds.
///
/// ```compile_fail
/// fn forge(mut elpd: ergodic::chain::Elpd) {
///     elpd.total.value = 0.0;
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ElpdParts {
    /// The sum over the observations, with the standard error that their spread gives it, or that of the groups that were left out.
    pub total: Estimate,
    /// How much better the model fits the data that it has seen.
    pub effective_parameters: f64,
    /// Each observation's share of the total. A counted row has one entry, for all its copies.
    pub pointwise: Named<f64>,
    /// How heavy the tail of each observation's importance ratios is. A large k marks one that
    /// sways the posterior so much that the draws cannot tell what it would be without it.
    /// It is −∞ where the model was refitted.
    pub pareto_k: Named<f64>,
    /// The observations whose share cannot be trusted: those with a k above 0.7 (less for under
    /// 2,200 draws) and, for WAIC, also those whose log likelihood has a variance above 0.4.
    /// After a refit, those whose Monte Carlo error is still above 0.1.
    pub unreliable: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Method {
    Loo,
    Waic,
    /// So many folds, as good as random.
    Folds(usize),
    /// With the group of each observation. Groups are numbered as they come, and no run is followed
    /// by another of the same group.
    Groups(Arc<[Repeated<usize>]>),
}

impl Method {
    /// Whether the two estimate the same thing closely enough to be compared.
    pub(super) fn goes_with(&self, other: &Self) -> bool {
        self == other || [self, other].iter().all(|x| matches!(x, Self::Loo | Self::Folds(_)))
    }

    /// The sum of a term for each observation, and its standard error. Those of a group are not independent.
    pub(super) fn total(&self, terms: &[Repeated<f64>]) -> Estimate {
        let value: f64 = terms.iter().map(|&(term, count)| term * count as f64).sum();
        let count = terms.iter().map(|run| run.1).sum::<usize>() as f64;
        let mean = value / count;
        let Self::Groups(groups) = self else {
            let squares: f64 =
                terms.iter().map(|&(x, count)| (x - mean).powi(2) * count as f64).sum();
            return Estimate { value, standard_error: (squares * count / (count - 1.0)).sqrt() };
        };
        let mut excesses = Vec::new();
        for ((term, group), count) in paired(terms.iter().copied(), groups.iter().copied()) {
            excesses.resize(excesses.len().max(group + 1), 0.0);
            excesses[group] += (term - mean) * count as f64;
        }
        let standard_error = stats::sd(&[&excesses]) * (excesses.len() as f64).sqrt();
        Estimate { value, standard_error }
    }
}

#[cfg(feature = "model")]
impl Chain {
    /// Leave-one-out cross-validation, by Pareto smoothed importance sampling of the draws.
    ///
    /// Discrete labels are summed out, or refused, as by [`log_likelihood`](Self::log_likelihood).
    pub fn loo(&self, model: &Model) -> Result<Elpd> {
        self.elpd(model, Method::Loo)
    }

    /// The widely applicable information criterion, on the scale of [`loo`](Self::loo), which is
    /// the more robust of the two.
    pub fn waic(&self, model: &Model) -> Result<Elpd> {
        self.elpd(model, Method::Waic)
    }

    fn elpd(&self, model: &Model, method: Method) -> Result<Elpd> {
        control::long_call(|| self.elpd_of(model, &self.shares(model, &method)?, method))
    }

    /// What the draws say of each observation.
    pub(crate) fn shares(&self, model: &Model, method: &Method) -> Result<Vec<Share>> {
        self.require_fit_of(model)?;
        let names = model.observations().names;
        let rows = Vec::from_iter(0..names.len());
        self.score_observations(model, &model.pointwise()?, &rows, &|row, chains| {
            Share::new(&names[row], chains, method)
        })
    }

    pub(crate) fn elpd_of(&self, model: &Model, shares: &[Share], method: Method) -> Result<Elpd> {
        let mut elpd = Elpd::of(self, model.observations().names, model.counts(), shares, method)?;
        elpd.observed = model.pointwise_data();
        let unreliable = Vec::from_iter((0..shares.len()).filter(|&row| shares[row].is_doubtful));
        if !unreliable.is_empty() {
            elpd.remedies = Remedies::new(model, &unreliable, self.total_draws());
        }
        Ok(elpd)
    }
}

impl Elpd {
    /// [`Chain::loo`] for a chain whose quantities are the observations' log likelihoods, as
    /// from another program or a density of your own.
    pub fn loo(log_likelihood: &Chain) -> Result<Self> {
        control::long_call(|| Self::new(log_likelihood, Method::Loo))
    }

    /// [`Chain::waic`] for a chain whose quantities are the observations' log likelihoods.
    pub fn waic(log_likelihood: &Chain) -> Result<Self> {
        control::long_call(|| Self::new(log_likelihood, Method::Waic))
    }

    fn new(log_likelihood: &Chain, method: Method) -> Result<Self> {
        let names = log_likelihood.quantities.names.clone();
        let task = Task::begin("observations", Some(names.len()));
        let of_row = |row: usize| {
            control::check()?;
            task.add(1);
            Share::new(&names[row], &log_likelihood.column(row), &method)
        };
        let of_part = |rows: Range<usize>| rows.map(of_row).collect::<Result<Vec<_>>>();
        let shares = in_parts(names.len(), names.len().div_ceil(control::threads()), &of_part)
            .into_iter()
            .collect::<Result<Vec<_>>>()?;
        let counts = vec![1; names.len()];
        Self::of(log_likelihood, names, counts, &shares.concat(), method)
    }

    fn of(
        chain: &Chain,
        names: Vec<String>,
        counts: Vec<usize>,
        shares: &[Share],
        method: Method,
    ) -> Result<Self> {
        const ALONE: &str = "to leave it out leaves nothing. Give a term for each independent observation, or compare models by their evidence";
        match &names[..] {
            [] => {
                return Err(Error::invalid(
                    "the number of observations",
                    0,
                    "`observe` some in the model",
                ));
            }
            [only] if counts[0] == 1 => {
                return Err(Error::invalid(format!("`{only}`"), "the only observation", ALONE));
            }
            _ => {}
        }
        let unreliable =
            names.iter().zip(shares).filter(|x| x.1.is_doubtful).map(|x| x.0.clone()).collect();
        let rows = || shares.iter().zip(counts.iter().copied());
        let terms = Vec::from_iter(rows().map(|(share, count)| (share.elpd, count)));
        let sums = terms.iter().map(|&(term, count)| term * count as f64);
        let pointwise = Named::new(names.into_iter().zip(sums));
        let unreliable_count = rows().filter(|row| row.0.is_doubtful).map(|row| row.1).sum();
        let parts = ElpdParts {
            total: method.total(&terms),
            effective_parameters: rows().map(|(x, count)| (x.fitted - x.elpd) * count as f64).sum(),
            pareto_k: pointwise.with_values(shares.iter().map(|x| x.pareto_k).collect()),
            pointwise,
            unreliable,
        };
        Ok(Self {
            parts,
            method,
            observed: vec![None; shares.len()],
            counts,
            unreliable_count,
            is_refitted: shares.iter().any(|x| x.is_refitted),
            remedies: Remedies::without_model(chain.total_draws()),
            is_approximate: chain.view().approximation().is_some(),
        })
    }

    fn observations(&self) -> usize {
        self.counts.iter().sum()
    }

    /// The share of each observation.
    pub(super) fn terms(&self) -> impl Iterator<Item = Repeated<f64>> {
        let rows = self.pointwise.values().iter().zip(&self.counts);
        rows.map(|(sum, &count)| (sum / count as f64, count))
    }

    pub(super) fn has_data_of(&self, other: &Self) -> bool {
        let [own_data, other_data] =
            [self, other].map(|x| x.observed.iter().copied().zip(x.counts.iter().copied()));
        self.observations() == other.observations()
            && paired(own_data, other_data)
                .into_iter()
                .all(|((own, other), _)| own.is_none() || other.is_none() || own == other)
    }
}

/// One observation's part of an estimate.
#[derive(Clone, Copy)]
pub(crate) struct Share {
    elpd: f64,
    /// Its log predictive density under the fit that has seen it.
    fitted: f64,
    pareto_k: f64,
    pub is_doubtful: bool,
    /// Whether it sways the posterior so much that a k within the limit may be luck. The draws
    /// that would have shown a heavy tail are the ones that would have lowered the estimate.
    pub is_influential: bool,
    is_refitted: bool,
}

impl Share {
    /// With the scores of its copies under fits that have not seen them.
    #[cfg(feature = "model")]
    pub fn refitted(self, scores: &[Repeated<super::Score>]) -> Self {
        let count: usize = scores.iter().map(|run| run.1).sum();
        let sum: f64 = scores.iter().map(|&(score, copies)| score.value * copies as f64).sum();
        Self {
            elpd: sum / count as f64,
            pareto_k: f64::NEG_INFINITY,
            is_doubtful: scores.iter().any(|(score, _)| !score.is_reliable()),
            is_refitted: true,
            ..self
        }
    }

    fn new(name: &str, log_likelihood: &[&[f64]], method: &Method) -> Result<Self> {
        let draws = log_likelihood.concat();
        let count = draws.len();
        if count < 2 {
            return Err(Error::invalid("the number of draws", count, "give many more"));
        }
        if let Some(value) = draws.iter().find(|x| !x.is_finite()) {
            let name = format!("the log likelihood of `{name}` in a draw");
            return Err(Error::invalid(name, value, "use draws from this model's posterior"));
        }
        let (mut likelihoods, top) = scaled_exponentials(&draws);
        let fitted = top + (sum(&likelihoods) / count as f64).ln();
        let unweighted = Self {
            elpd: fitted,
            fitted,
            pareto_k: f64::NAN,
            is_doubtful: true,
            is_influential: true,
            is_refitted: false,
        };
        if matches!(method, Method::Folds(_) | Method::Groups(_)) {
            return Ok(unweighted);
        }
        // Correlated draws need a longer tail for the same information.
        let mut rest = &likelihoods[..];
        let chains =
            Vec::from_iter(log_likelihood.iter().filter_map(|chain| rest.split_off(..chain.len())));
        let ess = SplitChains::of(&chains, |x| x).and_then(|halves| halves.ess());
        likelihoods.iter_mut().zip(&draws).for_each(|(ratio, x)| *ratio = -x);
        let mut smoothed = psis::smooth(&likelihoods, ess.map_or(1.0, |ess| ess / count as f64));
        let mut is_doubtful = smoothed.pareto_k > psis::pareto_k_threshold(count);
        let variance = stats::sd(log_likelihood).powi(2);
        let is_influential =
            smoothed.pareto_k > psis::FINITE_VARIANCE_K || variance > WAIC_VARIANCE_LIMIT;
        let elpd = if *method == Method::Waic {
            is_doubtful |= variance > WAIC_VARIANCE_LIMIT;
            fitted - variance
        } else {
            add_scaled(&mut smoothed.log_weights, 1.0, &draws);
            log_sum_exp(&smoothed.log_weights)
        };
        Ok(Self { elpd, pareto_k: smoothed.pareto_k, is_doubtful, is_influential, ..unweighted })
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Loo => write!(formatter, "PSIS-LOO"),
            Self::Waic => write!(formatter, "WAIC"),
            Self::Folds(count) => write!(formatter, "{count}-fold cross-validation"),
            Self::Groups(_) => write!(formatter, "leaving out each group"),
        }
    }
}

impl fmt::Display for Elpd {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (method, largest) = (&self.method, largest(self.pareto_k.values()));
        write!(
            formatter,
            "elpd {:.1} by {method} over {} observations; {:.1} effective parameters",
            self.total,
            self.observations(),
            self.effective_parameters,
        )?;
        if largest > f64::NEG_INFINITY {
            write!(formatter, "; largest Pareto k {largest:.2}")?;
        }
        if !self.unreliable.is_empty() {
            let advice = self.remedies.advice(self.is_refitted);
            write!(
                formatter,
                "\nwarning: the estimate is unreliable for {} of them ({}), which {advice}",
                self.unreliable_count,
                list(self.unreliable.iter().cloned()),
            )?;
        }
        formatter.write_str(if self.is_approximate { APPROXIMATE } else { "" })
    }
}
