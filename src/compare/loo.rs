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
    pub pareto_k: Named<f64>,
    /// The observations whose share cannot be trusted: those with a k above 0.7 (less for under
    /// 2,200 draws) and, for WAIC, also those whose log likelihood has a variance above 0.4.
    pub unreliable: Vec<String>,
    method: Method,
    /// The data of each observation, as far as they are known.
    observed: Vec<Option<Vec<f64>>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Method {
    Loo,
    Waic,
}

impl Chain {
    /// Leave-one-out cross-validation, by Pareto smoothed importance sampling of the draws.
    ///
    /// Discrete labels are summed out, or refused, as by [`log_likelihood`](Self::log_likelihood).
    pub fn loo(&self, model: &Model) -> Result<Elpd> {
        Ok(Elpd::loo(&self.log_likelihood(model)?)?.of(model))
    }

    /// The widely applicable information criterion, on the scale of [`loo`](Self::loo), which is
    /// the more robust of the two.
    pub fn waic(&self, model: &Model) -> Result<Elpd> {
        Ok(Elpd::waic(&self.log_likelihood(model)?)?.of(model))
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
        let count = log_likelihood.total_draws();
        if count < 2 {
            return Err(Error::invalid("the number of draws", count, "give many more"));
        }
        if let [only] = log_likelihood.names()[..] {
            let remedy = "to leave it out leaves nothing. Give a term for each independent observation, or compare models by their evidence";
            return Err(Error::invalid(format!("`{only}`"), "the only observation", remedy));
        }
        let (mut pointwise, mut pareto_k, mut unreliable) = (Vec::new(), Vec::new(), Vec::new());
        let mut effective_parameters = 0.0;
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
            let share = match method {
                Method::Loo => {
                    smoothed.log_weights.iter_mut().zip(&draws).for_each(|(sum, x)| *sum += x);
                    log_sum_exp(&smoothed.log_weights)
                }
                Method::Waic => {
                    let variance = stats::sd(&chains).powi(2);
                    doubtful |= variance > WAIC_VARIANCE_LIMIT;
                    fitted - variance
                }
            };
            effective_parameters += fitted - share;
            pointwise.push((name.to_owned(), share));
            pareto_k.push((name.to_owned(), smoothed.pareto_k));
            unreliable.extend(doubtful.then(|| name.to_owned()));
        }
        let (pointwise, pareto_k) = (Named::new(pointwise), Named::new(pareto_k));
        let total = total(pointwise.values());
        Ok(Self {
            total,
            effective_parameters,
            pointwise,
            pareto_k,
            unreliable,
            method,
            observed: vec![None; log_likelihood.quantities.len()],
        })
    }

    fn of(self, model: &Model) -> Self {
        Self { observed: model.pointwise_data(), ..self }
    }

    fn has_data_of(&self, other: &Self) -> bool {
        let mut pairs = self.observed.iter().zip(&other.observed);
        self.observed.len() == other.observed.len()
            && pairs.all(|(own, other)| own.is_none() || other.is_none() || own == other)
    }
}

impl fmt::Display for Method {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(if *self == Self::Loo { "PSIS-LOO" } else { "WAIC" })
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
                 posterior: refit without each, or give the likelihood heavier tails",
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
            if model.method != best.method {
                return Err(Error::invalid(
                    format!("the model `{name}`"),
                    format!("scored by {}, but `{best_name}` by {}", model.method, best.method),
                    "use `loo` for all, or `waic` for all",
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
