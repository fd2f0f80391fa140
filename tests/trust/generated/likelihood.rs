//! States the likelihood of a design, with the parameters that it needs.

use ergodic::model::distribution::Distribution;
use ergodic::prelude::*;

use super::data::{Data, Record};
use super::design::{Design, Modifier, Recording};
use super::family::{CUTPOINT_SIZE, CUTPOINTS, Family, Spread, Support, TYPICAL_DEGREES};
use super::predictor::Context;
use super::priors::{Prior, Priors};

/// The weak prior of a constant share of zeros is this beta distribution.
pub const ZERO_SHARE: (f64, f64) = (2.0, 6.0);

pub fn spread_prior(spread: Spread, priors: Priors) -> Prior {
    match spread {
        Spread::Noise(typical) => priors.noise(typical),
        Spread::Shape(typical) => priors.shape(typical),
    }
}

pub fn observe(context: &Context, design: &Design, data: &Data) {
    let m = context.m;
    let predictor = design.main.state(context);
    let distribution = modified(family(predictor, context, design), context, design, &data.records);
    let weights: Vec<f64> = data.records.iter().map(|record| record.weight).collect();
    let distribution = match design.recording {
        Recording::Weighted => distribution.weighted(&weights),
        Recording::Counted => distribution.counted(&weights),
        _ => distribution,
    };

    let mut outcomes: Vec<Vec<Option<f64>>> = Vec::new();
    for record in &data.records {
        let is_known = !(record.is_missing && design.recording == Recording::MissingOutcomes);
        outcomes.push(record.outcome.iter().map(|&y| is_known.then_some(y)).collect());
    }
    if design.family.support() == Support::Vector {
        m.observe("y", &outcomes, distribution);
    } else {
        m.observe("y", outcomes.concat(), distribution);
    }
}

fn family<'m>(predictor: Expr<'m>, context: &Context<'m, '_>, design: &Design) -> Distribution<'m> {
    let m = context.m;
    let priors = context.priors;
    // Each of these declares parameters, so a family calls it at most once.
    let spread = || match &design.log_spread {
        Some(log_spread) => log_spread.state(context).exp(),
        None => context.param("spread", spread_prior(design.spread().unwrap(), priors)),
    };
    let degrees = || context.param("degrees", priors.informed(TYPICAL_DEGREES));
    let second = || design.second.as_ref().unwrap().state(context);
    let probabilities = || {
        let reference = m.data(context.each_row(|_| 0.0));
        m.stack(&[reference, predictor, second()]).transpose().softmax()
    };
    let trials = m.data(context.each_row(|row| row.trials));

    match design.family {
        Family::Normal => normal(predictor, spread()),
        Family::Student => student_t(degrees(), predictor, spread()),
        Family::Cauchy => cauchy(predictor, spread()),
        Family::Laplace => laplace(predictor, spread()),
        Family::Logistic => logistic(predictor, spread()),
        Family::HalfNormal => half_normal(predictor.exp()),
        Family::HalfStudent => half_student_t(degrees(), predictor.exp()),
        Family::HalfCauchy => half_cauchy(predictor.exp()),
        Family::LogNormal => log_normal(predictor, spread()),
        Family::Exponential => exponential((-predictor).exp()),
        Family::Gamma => {
            let shape = spread();
            gamma(shape, shape / predictor.exp())
        }
        Family::InverseGamma => {
            let shape = spread();
            inverse_gamma(shape, shape * predictor.exp())
        }
        Family::Weibull => weibull(spread(), predictor.exp()),
        Family::Beta => {
            let (mean, precision) = (predictor.logistic(), spread());
            beta(mean * precision, (1.0 - mean) * precision)
        }
        Family::VonMises => von_mises(2.0 * predictor.atan(), spread()),
        Family::BernoulliLogit => bernoulli_logit(predictor),
        Family::BernoulliProbit => bernoulli(predictor.normal_cdf()),
        Family::BinomialLogit => binomial_logit(trials, predictor),
        Family::BinomialCloglog => binomial(trials, 1.0 - (-predictor.exp()).exp()),
        Family::PoissonLog => poisson_log(predictor),
        Family::PoissonExposure => poisson(predictor.exp() * &context.each_row(|row| row.exposure)),
        Family::NegativeBinomial => negative_binomial(predictor.exp(), spread()),
        Family::BetaBinomial => {
            let (mean, precision) = (predictor.logistic(), spread());
            beta_binomial(trials, mean * precision, (1.0 - mean) * precision)
        }
        Family::Ordinal => {
            let size = CUTPOINT_SIZE.hypot(design.main.offset_size(&context.units));
            let prior = priors.coefficient(0.0, size).distribution();
            ordered_logistic(predictor, m.params("cutpoints", CUTPOINTS, prior.sorted()))
        }
        Family::Categorical => categorical(probabilities()),
        Family::Multinomial => multinomial(trials, probabilities()),
        Family::Dirichlet => dirichlet(probabilities() * spread()),
        Family::BivariateNormal | Family::BivariateCholesky => {
            let means = m.stack(&[predictor, second()]).transpose();
            let root = m.param("root", lkj_cholesky(2, priors.correlation()));
            m.derived("correlation", root.at(1).at(0));
            let factor = spread() * root;
            if design.family == Family::BivariateCholesky {
                multivariate_normal_cholesky(means, factor)
            } else {
                multivariate_normal(means, factor.dot(factor.transpose()))
            }
        }
    }
}

fn modified<'m>(
    family: Distribution<'m>,
    context: &Context<'m, '_>,
    design: &Design,
    records: &[Record],
) -> Distribution<'m> {
    let (low, high) = design.limits();
    let is_count = design.family.support() == Support::Count;
    let flags: Vec<bool> = records.iter().map(|record| record.is_censored).collect();
    let zero_share = || match (&design.zero_odds, context.priors) {
        (Some(odds), _) => odds.state(context).logistic(),
        (None, Priors::Weak) => context.m.param("zero_share", beta(ZERO_SHARE.0, ZERO_SHARE.1)),
        (None, _) => context.m.param("zero_share", beta(1.0, 1.0)),
    };
    match design.modifier {
        Modifier::None => family,
        Modifier::Censored if is_count => family.censored(f64::NEG_INFINITY, high),
        Modifier::Censored => family.censored(low, high),
        Modifier::RightCensored => family.right_censored(&flags),
        Modifier::LeftCensored => family.left_censored(&flags),
        Modifier::Truncated => family.truncated(low, f64::INFINITY),
        Modifier::LateEntry => {
            let entries: Vec<f64> = records.iter().map(|record| record.entry).collect();
            family.truncated(&entries, f64::INFINITY).right_censored(&flags)
        }
        Modifier::Hurdle if is_count => {
            family.truncated(1.0, f64::INFINITY).zero_inflated(zero_share())
        }
        Modifier::Hurdle | Modifier::ZeroInflated => family.zero_inflated(zero_share()),
    }
}
