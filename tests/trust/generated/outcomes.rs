//! One outcome from each family, in plain Rust.

use std::f64::consts::{PI, TAU};

use super::family::Family;
use super::random::Random;
use super::table::Row;

/// The true parameters of one row. A family reads those that it has.
#[derive(Clone, Copy)]
pub struct Arguments<'a> {
    pub predictor: f64,
    pub second: f64,
    pub spread: f64,
    pub degrees: f64,
    pub correlation: f64,
    pub cutpoints: &'a [f64],
}

pub fn inverse_logit(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// It has one element, unless the family draws vectors.
pub fn draw(family: Family, arguments: Arguments, row: &Row, random: &mut Random) -> Vec<f64> {
    let Arguments { predictor, second, spread, degrees, correlation, cutpoints } = arguments;
    let size = predictor.exp();
    let share = inverse_logit(predictor);
    let odds = [1.0, size, second.exp()];
    let value = match family {
        Family::Normal => predictor + spread * random.normal(),
        Family::Student => predictor + spread * random.student(degrees),
        Family::Cauchy => predictor + spread * random.student(1.0),
        Family::Laplace => predictor + spread * (random.exponential() - random.exponential()),
        Family::Logistic => predictor + spread * random.logistic(),
        Family::HalfNormal => size * random.normal().abs(),
        Family::HalfStudent => size * random.student(degrees).abs(),
        Family::HalfCauchy => size * random.student(1.0).abs(),
        Family::LogNormal => size * (spread * random.normal()).exp(),
        Family::Exponential => size * random.exponential(),
        Family::Gamma => size * random.gamma(spread) / spread,
        Family::InverseGamma => size * spread / random.gamma(spread),
        Family::Weibull => size * random.exponential().powf(1.0 / spread),
        Family::Beta => random.beta(share * spread, (1.0 - share) * spread),
        Family::VonMises => {
            (2.0 * predictor.atan() + random.von_mises(spread) + PI).rem_euclid(TAU) - PI
        }
        Family::BernoulliLogit => f64::from(random.chance(share)),
        Family::BernoulliProbit => f64::from(random.normal() < predictor),
        Family::BinomialLogit => random.binomial(row.trials, share),
        Family::BinomialCloglog => random.binomial(row.trials, -(-size).exp_m1()),
        Family::PoissonLog => random.poisson(size),
        Family::PoissonExposure => random.poisson(row.exposure * size),
        Family::NegativeBinomial => {
            let rate = size * random.gamma(spread) / spread;
            random.poisson(rate)
        }
        Family::BetaBinomial => {
            let probability = random.beta(share * spread, (1.0 - share) * spread);
            random.binomial(row.trials, probability)
        }
        Family::Ordinal => {
            let latent = predictor + random.logistic();
            cutpoints.iter().filter(|&&cutpoint| cutpoint < latent).count() as f64
        }
        Family::Categorical => random.category(&odds) as f64,
        Family::Multinomial => {
            let mut counts = vec![0.0; odds.len()];
            for _ in 0..row.trials as usize {
                counts[random.category(&odds)] += 1.0;
            }
            return counts;
        }
        Family::Dirichlet => {
            let total: f64 = odds.iter().sum();
            let parts = odds.map(|odds| random.gamma(spread * odds / total));
            return parts.iter().map(|part| part / parts.iter().sum::<f64>()).collect();
        }
        Family::BivariateNormal | Family::BivariateCholesky => {
            let first = random.normal();
            let other = correlation * first + (1.0 - correlation.powi(2)).sqrt() * random.normal();
            return vec![predictor + spread * first, second + spread * other];
        }
    };
    vec![value]
}
