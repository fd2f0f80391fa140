//! How well a model predicts data it has not seen, and comparisons of models by that.
//!
//! Vehtari, Gelman and Gabry (2017), "Practical Bayesian model evaluation using leave-one-out
//! cross-validation and WAIC".

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::ops::{Deref, Range};
use std::sync::Arc;

use super::APPROXIMATE;
use super::remedies::Remedies;
use super::runs::{Repeated, extend_runs, paired};
use super::share::Share;
use crate::chain::{Chain, Named};
use crate::control;
use crate::control::Task;
#[cfg(feature = "model")]
use crate::density::LogDensity;
use crate::error::list;
use crate::math::threads::in_parts;
use crate::math::vector::largest;
#[cfg(feature = "model")]
use crate::model::Model;
use crate::stats::{self, Estimate};
use crate::{Error, Result};

/// The draws that show which observations bound the parameters.
#[cfg(feature = "model")]
const BOUNDING_DRAWS: usize = 500;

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
    pub(super) observed: Vec<Option<u64>>,
    /// How many observations each row stands for, and all the unreliable ones.
    counts: Vec<usize>,
    pub(super) unreliable_count: usize,
    shares: Vec<Share>,
    pub(super) remedies: Remedies,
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
    /// Each observation's share of the total. A counted row has one entry, for all its copies, and
    /// so has a step of a series where the future is left out.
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
    /// Each observation is a step of a series, and is predicted from those before it.
    Future,
}

impl Method {
    /// Whether the two estimate the same thing closely enough to be compared.
    pub(super) fn goes_with(&self, other: &Self) -> bool {
        self == other || [self, other].iter().all(|x| matches!(x, Self::Loo | Self::Folds(_)))
    }

    /// The same for only the observations that are kept.
    fn of_part(&self, is_kept: impl IntoIterator<Item = Repeated<bool>>) -> Self {
        let Self::Groups(groups) = self else { return self.clone() };
        let mut numbers = HashMap::new();
        let mut runs = Vec::<Repeated<usize>>::new();
        for ((is_kept, group), count) in paired(is_kept, groups.iter().copied()) {
            if is_kept {
                let next = numbers.len();
                extend_runs(&mut runs, *numbers.entry(group).or_insert(next), count);
            }
        }
        Self::Groups(runs.into())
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
        let mut shares =
            self.score_observations(model, &model.pointwise()?, &rows, &|row, chains| {
                Share::new(&names[row], chains, method)
            })?;
        let columns = self.parameter_columns(model.parameters())?;
        let stride = self.total_draws().div_ceil(BOUNDING_DRAWS).max(1);
        let draws = self.traces.iter().flat_map(|trace| {
            (0..trace.len()).step_by(stride).map(|draw| trace.draw(draw, &columns))
        });
        for row in model.bounding_observations(draws) {
            shares[row].is_doubtful = true;
        }
        Ok(shares)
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

    pub(super) fn of(
        chain: &Chain,
        names: Vec<String>,
        counts: Vec<usize>,
        shares: &[Share],
        method: Method,
    ) -> Result<Self> {
        let remedies = Remedies::without_model(chain.total_draws());
        let is_approximate = chain.view().approximation().is_some();
        Self::assemble(names, counts, shares, method, remedies, is_approximate)
    }

    /// The part that belongs to one outcome of several, to read or to compare with other models of that outcome.
    ///
    /// Each of its observations was left out by itself, so other outcomes of the same subject stayed in the fit.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let rate = m.param("rate", gamma(2.0, 1.0));
    ///     m.observe("calls", [3, 1, 2], poisson(rate));
    ///     m.observe("waits", [0.4, 0.7], exponential(rate));
    /// })?;
    /// let calls = sample(&model).seed(1).run()?.loo(&model)?.of_outcome("calls")?;
    /// assert_eq!(calls.pointwise.values().len(), 3);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn of_outcome(&self, name: &str) -> Result<Self> {
        let names = Vec::from_iter(self.pointwise.iter().map(|(name, _)| name));
        let is_own = |element: &str| {
            element.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
        };
        let is_kept = Vec::from_iter(names.iter().map(|element| is_own(element)));
        let rows = Vec::from_iter((0..names.len()).filter(|&row| is_kept[row]));
        if rows.is_empty() {
            let outcomes = names.iter().filter_map(|element| element.split('[').next());
            return Err(Error::unknown(name, BTreeSet::from_iter(outcomes)));
        }
        let mut part = Self::assemble(
            rows.iter().map(|&row| names[row].to_owned()).collect(),
            rows.iter().map(|&row| self.counts[row]).collect(),
            &Vec::from_iter(rows.iter().map(|&row| self.shares[row])),
            self.method.of_part(is_kept.into_iter().zip(self.counts.iter().copied())),
            self.remedies.clone(),
            self.is_approximate,
        )?;
        part.observed = rows.iter().map(|&row| self.observed[row]).collect();
        Ok(part)
    }

    fn assemble(
        names: Vec<String>,
        counts: Vec<usize>,
        shares: &[Share],
        method: Method,
        remedies: Remedies,
        is_approximate: bool,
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
            shares: shares.to_vec(),
            remedies,
            is_approximate,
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

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Loo => write!(formatter, "PSIS-LOO"),
            Self::Waic => write!(formatter, "WAIC"),
            Self::Folds(count) => write!(formatter, "{count}-fold cross-validation"),
            Self::Groups(_) => write!(formatter, "leaving out each group"),
            Self::Future => write!(formatter, "leaving out the future"),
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
            let advice = self.remedies.advice(self.shares.iter().any(|x| x.is_refitted));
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
