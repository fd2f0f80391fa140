//! The mean and the variance of each row of an outcome, given the parameters.

use std::f64::consts::PI;

use super::Model;
use super::distribution::Set;
use super::outcome::Outcome;
use crate::math::special::logistic;
use crate::{Generator, Result};

/// The draws from which the moments of a row are estimated, where they have no closed form.
const SIMULATIONS: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Moments {
    pub mean: f64,
    pub variance: f64,
    /// The squared standard error of the mean, which is 0 unless that was simulated.
    pub variance_of_mean: f64,
}

impl Moments {
    fn exact(mean: f64, variance: f64) -> Self {
        Self { mean, variance, variance_of_mean: 0.0 }
    }

    /// Those of a variable that is this one times an independent 0 or 1, which is 1 with this
    /// `chance`. The reciprocal of a chance undoes that, and so takes zeros away.
    fn with_zeros(self, chance: f64) -> Self {
        let Self { mean, variance, .. } = self;
        Self::exact(chance * mean, chance * (variance + (1.0 - chance) * mean * mean))
    }

    fn of_sample(values: &[f64]) -> Self {
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let variance = values.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / (count - 1.0);
        Self { mean, variance, variance_of_mean: variance / count }
    }
}

/// The moments from the arguments of one row. `None` where they have no closed form.
type Formula = Box<dyn Fn(&[f64]) -> Option<Moments> + Sync>;

/// The formula of the family of this name, if it is a built-in one with so many arguments.
fn formula(name: &str, arguments: usize) -> Option<Formula> {
    if let Some(inner) = name.strip_prefix("censored ") {
        let inner = formula(inner, arguments.checked_sub(2)?)?;
        return Some(Box::new(move |args| inner(&args[2..])));
    }
    if let Some(inner) = name.strip_prefix("zero-inflated ") {
        let inner = formula(inner, arguments.checked_sub(1)?)?;
        return Some(Box::new(move |args| Some(inner(&args[1..])?.with_zeros(1.0 - args[0]))));
    }
    if let Some(inner) = name.strip_prefix("truncated ") {
        return positive_counts(inner, arguments.checked_sub(2)?);
    }
    let moments: fn(&[f64]) -> (f64, f64) = match (name, arguments) {
        ("normal", 2) => |x| (x[0], x[1] * x[1]),
        ("laplace", 2) => |x| (x[0], 2.0 * x[1] * x[1]),
        ("logistic", 2) => |x| (x[0], (PI * x[1]).powi(2) / 3.0),
        ("student_t" | "cauchy", 3) => |x| (x[1], x[2] * x[2] * x[0] / (x[0] - 2.0).max(0.0)),
        ("log_normal", 2) => |x| {
            let mean = (x[0] + 0.5 * x[1] * x[1]).exp();
            (mean, mean * mean * (x[1] * x[1]).exp_m1())
        },
        ("exponential", 1) => |x| (1.0 / x[0], 1.0 / (x[0] * x[0])),
        ("gamma", 2) => |x| (x[0] / x[1], x[0] / (x[1] * x[1])),
        ("weibull", 2) => |x| {
            let mean = x[1] * libm::tgamma(1.0 + 1.0 / x[0]);
            (mean, x[1] * x[1] * libm::tgamma(1.0 + 2.0 / x[0]) - mean * mean)
        },
        ("beta", 2) => |x| {
            let mean = x[0] / (x[0] + x[1]);
            (mean, mean * (1.0 - mean) / (x[0] + x[1] + 1.0))
        },
        ("bernoulli" | "binomial", 2) => |x| binomial(x[0], x[1]),
        ("bernoulli_logit" | "binomial_logit", 2) => |x| binomial(x[0], logistic(x[1])),
        ("beta_binomial", 3) => |x| {
            let size = x[1] + x[2];
            let (mean, variance) = binomial(x[0], x[1] / size);
            (mean, variance * (size + x[0]) / (size + 1.0))
        },
        ("poisson", 1) => |x| (x[0], x[0]),
        ("poisson_log", 1) => |x| (x[0].exp(), x[0].exp()),
        ("negative_binomial", 2) => |x| (x[0], x[0] + x[0] * x[0] / x[1]),
        _ => return None,
    };
    Some(Box::new(move |args| {
        let (mean, variance) = moments(args);
        Some(Moments::exact(mean, variance))
    }))
}

fn binomial(trials: f64, chance: f64) -> (f64, f64) {
    (trials * chance, trials * chance * (1.0 - chance))
}

/// The formula of counts that are truncated, which holds if only 0 is cut off, as in a hurdle model.
fn positive_counts(name: &str, arguments: usize) -> Option<Formula> {
    let whole = formula(name, arguments)?;
    let log_chance_of_zero: fn(&[f64]) -> f64 = match name {
        "poisson" => |x| -x[0],
        "poisson_log" => |x| -x[0].exp(),
        "negative_binomial" => |x| -x[1] * (x[0] / x[1]).ln_1p(),
        _ => return None,
    };
    Some(Box::new(move |args| {
        let (bounds, inner) = args.split_at(2);
        if bounds != [1.0, f64::INFINITY] {
            return None;
        }
        Some(whole(inner)?.with_zeros(-1.0 / log_chance_of_zero(inner).exp_m1()))
    }))
}

/// What gives the moments of an outcome's rows, before any censoring.
pub(crate) struct RowMoments<'o> {
    outcome: &'o Outcome<'o>,
    formula: Option<Formula>,
    is_censored: bool,
}

impl Outcome<'_> {
    /// It is an error if its values are only labels.
    pub fn moments(&self) -> Result<RowMoments<'_>> {
        let arguments = self.distribution.family.arguments();
        // Only categories and grades are counts that have a vector of chances or of cutpoints.
        let vectors =
            arguments.iter().filter(|(name, domain)| domain.rank() > 0 && *name != "weights");
        if self.distribution.set == Set::Integer && vectors.count() > 0 {
            return Err(self.refusal(
                "holds categories or grades, which have no variance to explain: compare models by `loo`",
            ));
        }
        let name = self.distribution.name();
        let is_censored = name.starts_with("censored ") && arguments.len() >= 2;
        Ok(RowMoments { outcome: self, formula: formula(&name, arguments.len()), is_censored })
    }
}

impl RowMoments<'_> {
    /// Those of each row, at these values of the parameters.
    pub fn of_rows(&self, model: &mut Model, values: &[f64], rng: &mut Generator) -> Vec<Moments> {
        let Some((distribution, plan)) = model.definition.distribution(self.outcome.site) else {
            return Vec::new();
        };
        let mut args = Vec::from_iter(plan.outputs(&mut model.workspace, values));
        if self.is_censored {
            args[0] = &[f64::NEG_INFINITY];
            args[1] = &[f64::INFINITY];
        }
        let mut own = vec![0.0; args.len()];
        let mut sample = [0.0; SIMULATIONS];
        let mut rows = Vec::with_capacity(self.outcome.rows.len());
        for row in &self.outcome.rows {
            let exact = self.formula.as_ref().and_then(|formula| {
                for (own, arg) in own.iter_mut().zip(&args) {
                    // A single number stands for all rows.
                    *own = arg[row.draw.min(arg.len() - 1)];
                }
                formula(&own)
            });
            rows.push(exact.unwrap_or_else(|| {
                distribution.draw_at(&args, &[row.draw; SIMULATIONS], &mut sample, rng);
                Moments::of_sample(&sample)
            }));
        }
        rows
    }
}
