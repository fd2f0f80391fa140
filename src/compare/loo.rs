//! How well a model predicts data it has not seen, and comparisons of models by that.
//!
//! Vehtari, Gelman and Gabry (2017), "Practical Bayesian model evaluation using leave-one-out
//! cross-validation and WAIC".

use std::fmt;

use crate::chain::{Chain, Named, check_names};
use crate::error::list;
use crate::math::order::sorted_by;
use crate::math::special::log_sum_exp;
use crate::model::Model;
use crate::stats::{self, Estimate, SplitChains, psis};
use crate::{Error, Result};

/// Above this variance of an observation's log likelihood, WAIC is not to be trusted.
const WAIC_VARIANCE_LIMIT: f64 = 0.4;

/// An estimate of a model's expected log predictive density for new data. Higher is better.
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
#[non_exhaustive]
pub struct Elpd {
    /// The sum over the observations, with the standard error that their spread gives it.
    pub total: Estimate,
    /// How much better the model fits the data that it has seen.
    pub effective_parameters: f64,
    /// Each observation's share of the total.
    pub pointwise: Named<f64>,
    /// How heavy the tail of each observation's importance ratios is. A large k marks one that
    /// sways the posterior so much that the draws cannot tell what it would be without it.
    /// It is −∞ where the model was refitted.
    pub pareto_k: Named<f64>,
    /// The observations whose share cannot be trusted: those with a k above 0.7 (less for under
    /// 2,200 draws) and, for WAIC, also those whose log likelihood has a variance above 0.4.
    pub unreliable: Vec<String>,
    method: Method,
    /// A digest of the data of each observation, as far as they are known.
    observed: Vec<Option<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Method {
    Loo,
    Waic,
    /// So many folds, as good as random.
    Folds(usize),
    /// With a digest of the group of each observation.
    Groups(u64),
}

impl Method {
    /// Whether the two estimate the same thing closely enough to be compared.
    fn goes_with(self, other: Self) -> bool {
        self == other || [self, other].iter().all(|x| matches!(x, Self::Loo | Self::Folds(_)))
    }
}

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
        let mut shares = Shares::default();
        self.stream_log_likelihood(model, &mut |block| shares.add(&block, method))?;
        Ok(Elpd { observed: model.pointwise_data(), ..shares.finish(method)? })
    }
}

/// The sum of independent terms, and its standard error.
fn total(terms: &[f64]) -> Estimate {
    let standard_error = stats::sd(&[terms]) * (terms.len() as f64).sqrt();
    Estimate { value: terms.iter().sum(), standard_error }
}

impl Elpd {
    /// [`Chain::loo`] for a chain whose quantities are the observations' log likelihoods, as
    /// from another program or a density of your own.
    pub fn loo(log_likelihood: &Chain) -> Result<Self> {
        Self::new(log_likelihood, Method::Loo)
    }

    /// [`Chain::waic`] for a chain whose quantities are the observations' log likelihoods.
    pub fn waic(log_likelihood: &Chain) -> Result<Self> {
        Self::new(log_likelihood, Method::Waic)
    }

    fn new(log_likelihood: &Chain, method: Method) -> Result<Self> {
        let mut shares = Shares::default();
        shares.add(log_likelihood, method)?;
        shares.finish(method)
    }

    /// The estimate with the shares of some observations replaced by those of refits.
    pub(crate) fn refitted(mut self, method: Method, shares: &[(usize, f64)]) -> Self {
        let (mut pointwise, mut pareto_k) =
            (self.pointwise.values().to_vec(), self.pareto_k.values().to_vec());
        for &(index, share) in shares {
            self.effective_parameters += std::mem::replace(&mut pointwise[index], share) - share;
            pareto_k[index] = f64::NEG_INFINITY;
        }
        (self.total, self.pointwise, self.pareto_k) = (
            total(&pointwise),
            self.pointwise.with_values(pointwise),
            self.pareto_k.with_values(pareto_k),
        );
        self.unreliable.retain(|name| self.pareto_k[&**name] > f64::NEG_INFINITY);
        Self { method, ..self }
    }

    fn has_data_of(&self, other: &Self) -> bool {
        let mut pairs = self.observed.iter().zip(&other.observed);
        self.observed.len() == other.observed.len()
            && pairs.all(|(own, other)| own.is_none() || other.is_none() || own == other)
    }
}

/// The observations that have been scored so far.
#[derive(Default)]
struct Shares {
    pointwise: Vec<(String, f64)>,
    pareto_k: Vec<f64>,
    unreliable: Vec<String>,
    effective_parameters: f64,
}

impl Shares {
    fn add(&mut self, log_likelihood: &Chain, method: Method) -> Result<()> {
        let count = log_likelihood.total_draws();
        if count < 2 {
            return Err(Error::invalid("the number of draws", count, "give many more"));
        }
        for (index, name) in log_likelihood.names().into_iter().enumerate() {
            let chains = log_likelihood.column(index);
            let draws = chains.concat();
            if let Some(value) = draws.iter().find(|x| !x.is_finite()) {
                let name = format!("the log likelihood of `{name}` in a draw");
                return Err(Error::invalid(name, value, "use draws from this model's posterior"));
            }
            let fitted = log_sum_exp(&draws) - (count as f64).ln();
            // Correlated draws need a longer tail for the same information.
            let ess =
                SplitChains::of(&chains, |x| (x - fitted).exp()).and_then(|halves| halves.ess());
            let ratios: Vec<f64> = draws.iter().map(|x| -x).collect();
            let mut smoothed = psis::smooth(&ratios, ess.map_or(1.0, |ess| ess / count as f64));
            let mut doubtful = smoothed.pareto_k > psis::pareto_k_threshold(count);
            let share = if method == Method::Waic {
                let variance = stats::sd(&chains).powi(2);
                doubtful |= variance > WAIC_VARIANCE_LIMIT;
                fitted - variance
            } else {
                smoothed.log_weights.iter_mut().zip(&draws).for_each(|(sum, x)| *sum += x);
                log_sum_exp(&smoothed.log_weights)
            };
            self.effective_parameters += fitted - share;
            self.pointwise.push((name.to_owned(), share));
            self.pareto_k.push(smoothed.pareto_k);
            self.unreliable.extend(doubtful.then(|| name.to_owned()));
        }
        Ok(())
    }

    fn finish(self, method: Method) -> Result<Elpd> {
        let Self { pointwise, pareto_k, unreliable, effective_parameters } = self;
        if let [(only, _)] = &pointwise[..] {
            let remedy = "to leave it out leaves nothing. Give a term for each independent observation, or compare models by their evidence";
            return Err(Error::invalid(format!("`{only}`"), "the only observation", remedy));
        }
        let (observed, pointwise) = (vec![None; pointwise.len()], Named::new(pointwise));
        let (total, pareto_k) = (total(pointwise.values()), pointwise.with_values(pareto_k));
        Ok(Elpd { total, effective_parameters, pointwise, pareto_k, unreliable, method, observed })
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
        let method = self.method;
        let largest = self.pareto_k.values().iter().copied().fold(f64::NEG_INFINITY, f64::max);
        write!(
            formatter,
            "elpd {:.1} by {method} over {} observations; {:.1} effective parameters; largest \
             Pareto k {largest:.2}",
            self.total,
            self.pointwise.values().len(),
            self.effective_parameters,
        )?;
        if !self.unreliable.is_empty() {
            write!(
                formatter,
                "\nwarning: the estimate is unreliable for {} of them ({}), which sway the \
                 posterior: refit without each, as `loo_with_refits` does, or give the likelihood heavier tails",
                self.unreliable.len(),
                list(self.unreliable.iter().cloned()),
            )?;
        }
        Ok(())
    }
}

/// Models of the same observations, from the one that predicts best to the worst.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// Each model's own estimate.
    pub elpd: Named<Elpd>,
    /// Each model's total minus the best one's. The standard error is that of the paired
    /// differences, so it is usually far below that of either total.
    pub difference: Named<Estimate>,
}

impl Comparison {
    /// Ranks named models. They must have the same observations, in the same order and on the
    /// same scale: a model of y and one of ln y cannot be compared. Nor can LOO with WAIC.
    pub fn new<'a>(models: impl IntoIterator<Item = (&'a str, Elpd)>) -> Result<Self> {
        let models = sorted_by(models, |(_, model)| -model.total.value);
        check_names(&Vec::from_iter(models.iter().map(|(name, _)| name.to_string())))?;
        let Some((best_name, best)) = models.first() else {
            return Err(Error::invalid("the number of models", 0, "give at least one"));
        };
        let mut differences = Vec::new();
        for (rank, (name, model)) in models.iter().enumerate() {
            let (own, top) = (model.pointwise.values(), best.pointwise.values());
            if !model.method.goes_with(best.method) {
                return Err(Error::invalid(
                    format!("the model `{name}`"),
                    format!("scored by {}, but `{best_name}` by {}", model.method, best.method),
                    "use `loo` for all, or `waic` for all, or the same groups for all",
                ));
            }
            // Compare with every better model, since the best one's data may be unknown.
            if let Some((other, _)) = models[..rank].iter().find(|x| !model.has_data_of(&x.1)) {
                return Err(Error::invalid(
                    format!("the model `{name}`"),
                    format!("of other observations than `{other}`"),
                    "fit both to the same data, in the same order and on the same scale",
                ));
            }
            let gaps: Vec<f64> = own.iter().zip(top).map(|(own, top)| own - top).collect();
            differences.push((name.to_string(), total(&gaps)));
        }
        let elpd = Named::new(models.into_iter().map(|(name, elpd)| (name.to_owned(), elpd)));
        Ok(Self { elpd, difference: Named::new(differences) })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.elpd.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        write!(
            formatter,
            "{:width$} {:>18} {:>18} parameters unreliable",
            "", "elpd", "difference"
        )?;
        for ((name, model), difference) in self.elpd.iter().zip(self.difference.values()) {
            write!(
                formatter,
                "\n{name:width$} {:>18} {:>18} {:>10.1} {:>10}",
                format!("{:.1}", model.total),
                format!("{difference:.1}"),
                model.effective_parameters,
                model.unreliable.len(),
            )?;
        }
        Ok(())
    }
}
