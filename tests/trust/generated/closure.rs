//! A design as a density with a gradient written by hand, which has no graph for warm-up to read.
//!
//! It covers the families with simple derivatives, under intercepts by group. As an analyst would, it
//! centres a factor whose groups are thick, and not one whose groups are thin.

use std::sync::Arc;

use ergodic::density::Evaluation;
use ergodic::prelude::*;

use super::data::Data;
use super::design::{Design, Modifier, Recording};
use super::family::Family;
use super::likelihood::spread_prior;
use super::outcomes::inverse_logit;
use super::priors::Prior;
use super::table;
use super::terms::Term;

/// The rows to a level from which a factor is centred.
const THICK: usize = 15;

/// The log likelihood of a row up to a constant, and its derivatives by the predictor and the spread.
type Likelihood = fn(&Observation, f64, f64) -> [f64; 3];

#[derive(Clone)]
pub struct Closure {
    parameters: Parameters,
    /// Those of the first elements: the intercept, the slopes, any spread, and each factor's scale.
    priors: Vec<Prior>,
    spread: Option<usize>,
    factors: Vec<Intercepts>,
    observations: Arc<[Observation]>,
    likelihood: Likelihood,
}

#[derive(Clone)]
struct Intercepts {
    name: String,
    is_centred: bool,
    levels: usize,
    /// The places among the values of its scale and of its first effect.
    scale: usize,
    first: usize,
}

struct Observation {
    /// A 1 for the intercept, and then the predictors.
    columns: Vec<f64>,
    /// Its level of each factor.
    levels: Vec<usize>,
    outcome: f64,
    trials: f64,
    exposure: f64,
    weight: f64,
}

fn normal_row(residual: f64, sd: f64) -> [f64; 3] {
    let z = residual / sd;
    [-0.5 * z * z - sd.ln(), z / sd, (z * z - 1.0) / sd]
}

fn binomial_row(successes: f64, trials: f64, log_odds: f64) -> [f64; 3] {
    let softplus = log_odds.max(0.0) + (-log_odds.abs()).exp().ln_1p();
    [successes * log_odds - trials * softplus, successes - trials * inverse_logit(log_odds), 0.0]
}

fn poisson_row(count: f64, exposure: f64, log_rate: f64) -> [f64; 3] {
    let mean = exposure * log_rate.exp();
    [count * log_rate - mean, count - mean, 0.0]
}

fn likelihood(family: Family) -> Option<Likelihood> {
    Some(match family {
        Family::Normal => |row, mean, sd| normal_row(row.outcome - mean, sd),
        Family::LogNormal => |row, mean, sd| normal_row(row.outcome.ln() - mean, sd),
        Family::BernoulliLogit => |row, log_odds, _| binomial_row(row.outcome, 1.0, log_odds),
        Family::BinomialLogit => |row, log_odds, _| binomial_row(row.outcome, row.trials, log_odds),
        Family::PoissonLog => |row, log_rate, _| poisson_row(row.outcome, 1.0, log_rate),
        Family::PoissonExposure => {
            |row, log_rate, _| poisson_row(row.outcome, row.exposure, log_rate)
        }
        Family::Exponential => |row, log_mean, _| {
            let ratio = row.outcome * (-log_mean).exp();
            [-log_mean - ratio, ratio - 1.0, 0.0]
        },
        _ => return None,
    })
}

impl Closure {
    pub(super) fn of(design: &Design, data: &Data) -> Option<Self> {
        let likelihood = likelihood(design.family)?;
        if design.modifier != Modifier::None
            || design.recording == Recording::MissingPredictor
            || design.log_spread.is_some()
        {
            return None;
        }
        let main = &design.main;
        let units = table::units(design.is_raw);
        let mut parameters = Parameters::new().real(&main.intercept_name());
        let mut priors = vec![main.intercept_prior(design.priors, &units)];
        for (k, &units) in units[..main.slopes].iter().enumerate() {
            parameters = parameters.real(&main.slope_name(k));
            priors.push(main.slope_prior(design.priors, units));
        }
        let mut spread = None;
        if let Some(kind) = design.spread() {
            spread = Some(priors.len());
            parameters = parameters.positive("spread");
            priors.push(spread_prior(kind, design.priors));
        }

        let mut terms = Vec::new();
        for term in &main.terms {
            let Term::Intercepts { factor, levels } = *term else { return None };
            let effects = term.effects(main);
            parameters = parameters.positive(&effects.scale_name());
            priors.push(effects.scale_prior(design.priors));
            terms.push((factor, levels, effects, priors.len() - 1));
        }
        let mut factors = Vec::new();
        for &(_, levels, ref effects, scale) in &terms {
            let is_centred = data.rows.len() >= THICK * levels;
            let name = effects.name.clone();
            let declared = if is_centred { name.clone() } else { effects.standard_name() };
            factors.push(Intercepts { name, is_centred, levels, scale, first: parameters.len() });
            parameters = parameters.vector(&declared, levels, Constraint::Real);
        }

        let known = data.rows.iter().zip(&data.records).filter(|(_, record)| !record.is_missing);
        let observations = known.map(|(row, record)| {
            let recorded = (0..main.slopes).map(|k| units[k].mean + units[k].sd * row.scaled[k]);
            Observation {
                columns: [1.0].into_iter().chain(recorded).collect(),
                levels: terms
                    .iter()
                    .map(|(factor, levels, ..)| factor.level(row, *levels))
                    .collect(),
                outcome: record.outcome[0],
                trials: row.trials,
                exposure: row.exposure,
                weight: record.weight,
            }
        });
        let observations = observations.collect();
        Some(Self { parameters, priors, spread, factors, observations, likelihood })
    }

    fn log_prior(&self, values: &[f64], gradient: &mut [f64]) -> f64 {
        let mut total = 0.0;
        for (k, prior) in self.priors.iter().enumerate() {
            let (value, slope) = prior.log_density(values[k]);
            total += value;
            gradient[k] += slope;
        }
        for factor in &self.factors {
            let sd = if factor.is_centred { values[factor.scale] } else { 1.0 };
            for k in factor.first..factor.first + factor.levels {
                let [value, by_mean, by_sd] = normal_row(values[k], sd);
                total += value;
                gradient[k] -= by_mean;
                if factor.is_centred {
                    gradient[factor.scale] += by_sd;
                }
            }
        }
        total
    }

    fn log_likelihood(&self, values: &[f64], gradient: &mut [f64]) -> f64 {
        let spread = self.spread.map_or(f64::NAN, |k| values[k]);
        let mut total = 0.0;
        for row in self.observations.iter() {
            let mut predictor: f64 = row.columns.iter().zip(values).map(|(x, b)| x * b).sum();
            for (factor, level) in self.factors.iter().zip(&row.levels) {
                let multiple = if factor.is_centred { 1.0 } else { values[factor.scale] };
                predictor += multiple * values[factor.first + level];
            }
            let [value, by_predictor, by_spread] =
                (self.likelihood)(row, predictor, spread).map(|part| row.weight * part);
            total += value;
            for (entry, x) in gradient.iter_mut().zip(&row.columns) {
                *entry += by_predictor * x;
            }
            if let Some(k) = self.spread {
                gradient[k] += by_spread;
            }
            for (factor, level) in self.factors.iter().zip(&row.levels) {
                if factor.is_centred {
                    gradient[factor.first + level] += by_predictor;
                } else {
                    gradient[factor.first + level] += by_predictor * values[factor.scale];
                    gradient[factor.scale] += by_predictor * values[factor.first + level];
                }
            }
        }
        total
    }

    fn evaluate(&self, values: &[f64], gradient: &mut [f64]) -> f64 {
        gradient.fill(0.0);
        self.log_prior(values, gradient) + self.log_likelihood(values, gradient)
    }

    /// The effects that are not parameters.
    fn derived_effects(&self) -> impl Iterator<Item = (&Intercepts, usize)> {
        let factors = self.factors.iter().filter(|factor| !factor.is_centred);
        factors.flat_map(|factor| (0..factor.levels).map(move |level| (factor, level)))
    }
}

/// `density_with_gradient` would do, but for the derived effects.
impl LogDensity for Closure {
    fn parameters(&self) -> &Parameters {
        &self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok(self.evaluate(values, &mut vec![0.0; values.len()]))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        Ok(Some(self.evaluate(values, gradient)))
    }

    fn derived_names(&self) -> Vec<String> {
        self.derived_effects().map(|(factor, level)| format!("{}[{level}]", factor.name)).collect()
    }

    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        for (effect, (factor, level)) in derived.iter_mut().zip(self.derived_effects()) {
            *effect = values[factor.scale] * values[factor.first + level];
        }
    }
}
