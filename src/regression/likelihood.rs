//! The distribution of each row's outcome, and its expected value.

use super::family::{Auxiliary, Base, Family, Zeros};
use super::link::Link;
use super::response::Conditions;
use super::skewed::{Skewed, boundary_terms};
use crate::model::distribution::{self as d, Distribution};
use crate::model::{Builder, Expr};

/// A family with its arguments in some rows.
pub(super) struct Likelihood<'m> {
    pub m: &'m Builder,
    pub family: Family,
    pub rows: usize,
    /// For a categorical outcome, a column for each category.
    pub predictor: Expr<'m>,
    pub auxiliaries: Vec<(Auxiliary, Expr<'m>)>,
    pub cutpoints: Option<Expr<'m>>,
    pub conditions: Conditions,
}

impl<'m> Likelihood<'m> {
    fn find(&self, wanted: &[Auxiliary]) -> Option<Expr<'m>> {
        self.auxiliaries.iter().find(|(own, _)| wanted.contains(own)).map(|(_, value)| *value)
    }

    fn get(&self, wanted: Auxiliary) -> Expr<'m> {
        self.find(&[wanted]).expect("the family has it")
    }

    fn mean(&self) -> Expr<'m> {
        self.family.link.invert(self.predictor)
    }

    fn trials(&self) -> Expr<'m> {
        self.conditions
            .trials
            .as_ref()
            .map_or_else(|| self.m.data(1.0), |trials| self.m.data(trials))
    }

    /// Whether a row has any noise to draw, as it has not if that was only its standard error.
    pub fn has_noise(&self) -> bool {
        !self.family.auxiliaries().contains(&Auxiliary::Sigma)
            || self.find(&[Auxiliary::Sigma]).is_some()
            || self.conditions.standard_errors.is_some()
    }

    fn sigma(&self) -> Expr<'m> {
        match (self.find(&[Auxiliary::Sigma]), &self.conditions.standard_errors) {
            (Some(sigma), Some(errors)) => (sigma.square() + self.m.data(errors).square()).sqrt(),
            (Some(sigma), None) => sigma,
            (None, errors) => self.m.data(errors.as_ref().expect("it has noise")),
        }
    }

    fn weibull_scale(&self) -> Expr<'m> {
        let log_ratio = (1.0 + 1.0 / self.get(Auxiliary::Shape)).lgamma();
        (self.mean().ln() - log_ratio).exp()
    }

    /// The family with its own arguments, if it is one of the skewed ones.
    fn skewed(&self) -> Option<Skewed<'m>> {
        let mean = self.mean();
        Some(match self.family.base {
            Base::SkewNormal => Skewed::normal(mean, self.sigma(), self.get(Auxiliary::Alpha)),
            Base::ExpModifiedNormal => {
                let delay = self.get(Auxiliary::Beta);
                Skewed::ExpModified([mean - delay, self.sigma(), 1.0 / delay])
            }
            Base::Gumbel => Skewed::Gumbel([mean, self.sigma()]),
            Base::ExtremeValue => {
                Skewed::ExtremeValue([mean, self.sigma(), self.get(Auxiliary::Xi)])
            }
            Base::Pareto => Skewed::Pareto([self.m.data(0.0), mean, self.get(Auxiliary::Xi)]),
            _ => return None,
        })
    }

    /// The distribution before any zeros or bounds.
    fn base(&self) -> Distribution<'m> {
        let Family { base, link, .. } = self.family;
        let (predictor, mean) = (self.predictor, self.mean());
        let shape = || self.get(Auxiliary::Shape);
        let cutpoints = || self.cutpoints.expect("the family has them");
        match (base, link) {
            (Base::Normal, _) => d::normal(mean, self.sigma()),
            (Base::Student, _) => d::student_t(self.get(Auxiliary::Nu), mean, self.sigma()),
            (Base::LogNormal, _) => d::log_normal(predictor, self.sigma()),
            (Base::Gamma, _) => d::gamma(shape(), shape() / mean),
            (Base::Weibull, _) => d::weibull(shape(), self.weibull_scale()),
            (Base::Beta, _) => {
                let phi = self.get(Auxiliary::Phi);
                d::beta(mean * phi, (1.0 - mean) * phi)
            }
            (Base::Bernoulli, Link::Logit) => d::bernoulli_logit(predictor),
            (Base::Bernoulli, _) => d::bernoulli(mean),
            (Base::Binomial, Link::Logit) => d::binomial_logit(self.trials(), predictor),
            (Base::Binomial, _) => d::binomial(self.trials(), mean),
            (Base::Poisson, Link::Log) => d::poisson_log(predictor),
            (Base::Poisson, _) => d::poisson(mean),
            (Base::NegativeBinomial, _) => d::negative_binomial(mean, shape()),
            (Base::Ordinal, Link::Logit) => d::ordered_logistic(predictor, cutpoints()),
            (Base::Ordinal, _) => d::ordered_probit(predictor, cutpoints()),
            (Base::Categorical, _) => d::categorical_logit(predictor),
            (
                Base::SkewNormal
                | Base::ExpModifiedNormal
                | Base::Gumbel
                | Base::ExtremeValue
                | Base::Pareto,
                _,
            ) => self.skewed().expect("it is one of them").distribution(),
        }
    }

    /// Those of the base in each row, with that of a hurdle.
    fn range(&self) -> Option<[Vec<f64>; 2]> {
        if self.family.zeros != Zeros::Hurdle || !self.family.base.is_count() {
            return self.conditions.bounds.clone();
        }
        let everything = [0.0, f64::INFINITY].map(|bound| vec![bound; self.rows]);
        let [lower, upper] = self.conditions.bounds.clone().unwrap_or(everything);
        Some([lower.iter().map(|bound| bound.max(1.0)).collect(), upper])
    }

    /// Bounds that are all alike are one number, which makes a simpler graph.
    fn truncated(&self, distribution: Distribution<'m>, range: &[Vec<f64>; 2]) -> Distribution<'m> {
        let [lower, upper] = range.each_ref().map(|bounds| {
            let are_alike = bounds.iter().all(|&bound| bound == bounds[0]);
            if are_alike { self.m.data(bounds[0]) } else { self.m.data(bounds) }
        });
        distribution.truncated(lower, upper)
    }

    fn zero_share(&self) -> Option<Expr<'m>> {
        self.find(&[Auxiliary::Zi, Auxiliary::Hu])
    }

    pub fn distribution(&self) -> Distribution<'m> {
        let mut distribution = self.base();
        if let Some(range) = self.range() {
            distribution = self.truncated(distribution, &range);
        }
        match self.zero_share() {
            Some(share) => distribution.zero_inflated(share),
            None => distribution,
        }
    }

    /// The mean of each row's outcome, or a row of probabilities if it has categories.
    pub fn expected(&self) -> Expr<'m> {
        let each_row = self.m.data(vec![0.0; self.rows]);
        let mean = match (self.family.base, self.range()) {
            (Base::Categorical, _) => return self.predictor.softmax(),
            (Base::Ordinal, _) => return self.ordinal_probabilities(),
            (_, range) if let Some(skewed) = self.skewed() => match range {
                Some(range) => skewed.truncated_mean(self.m, &range),
                None => skewed.mean(),
            },
            (_, Some(range)) if self.has_noise() => self.truncated_mean(&range),
            (Base::LogNormal, _) if self.has_noise() => {
                (self.predictor + 0.5 * self.sigma().square()).exp()
            }
            (Base::LogNormal, _) => self.predictor.exp(),
            _ => self.trials() * self.mean(),
        };
        self.zero_share().map_or(mean, |share| (1.0 - share) * mean) + each_row
    }

    fn ordinal_probabilities(&self) -> Expr<'m> {
        let categories = 0..=self.cutpoints.expect("the family has them").shape().len();
        let each = categories
            .map(|category| self.m.log_density(vec![category; self.rows], self.base()).exp());
        self.m.stack(&Vec::from_iter(each)).transpose()
    }

    /// For a positive outcome with the density f, y f(y) is a multiple of another density, and that multiple is the
    /// mean. Truncation keeps this, so the mean is a ratio of truncated densities at any point in range.
    fn truncated_mean(&self, range: &[Vec<f64>; 2]) -> Expr<'m> {
        let (m, base) = (self.m, self.family.base);
        if matches!(base, Base::Normal | Base::Student) {
            return self.truncated_mean_on_the_line(range);
        }
        let [lower, upper] = range;
        let inside = |(&lower, &upper): (&f64, &f64)| match base {
            _ if base.is_count() => lower.ceil().max(1.0),
            Base::Beta => 0.5 * (lower.max(0.0) + upper.min(1.0)),
            _ if lower > 0.0 => lower,
            _ => upper.min(1.0),
        };
        let points = Vec::from_iter(lower.iter().zip(upper).map(inside));
        let y = m.data(&points);
        let own = m.log_density(y, self.truncated(self.base(), range));
        let (mean, shape) = (self.mean(), || self.get(Auxiliary::Shape));
        let less_one = || range.each_ref().map(|bounds| bounds.iter().map(|x| x - 1.0).collect());
        let of_count = |biased| m.log_density(y - 1.0, self.truncated(biased, &less_one()));
        let of_real = |biased| m.log_density(y, self.truncated(biased, range));
        let biased = match base {
            Base::Poisson => of_count(d::poisson(mean)),
            Base::Binomial => of_count(d::binomial(self.trials() - 1.0, mean)),
            Base::NegativeBinomial => {
                of_count(d::negative_binomial(mean + mean / shape(), shape() + 1.0))
            }
            Base::LogNormal => {
                of_real(d::log_normal(self.predictor + self.sigma().square(), self.sigma()))
            }
            Base::Gamma => of_real(d::gamma(shape() + 1.0, shape() / mean)),
            Base::Beta => {
                let phi = self.get(Auxiliary::Phi);
                of_real(d::beta(mean * phi + 1.0, (1.0 - mean) * phi))
            }
            _ => {
                // The Weibull's is a gamma distribution of (y / scale) to the power of the shape.
                let power = |x: Expr<'m>| (shape() * (x.ln() - self.weibull_scale().ln())).exp();
                let [lower, upper] = range.each_ref().map(|bounds| power(m.data(bounds).max(0.0)));
                let of_power = d::gamma(1.0 + 1.0 / shape(), 1.0).truncated(lower, upper);
                m.log_density(power(y), of_power) + (shape() * power(y) / y).ln()
            }
        };
        y * (own - biased).exp()
    }

    /// Integration by parts leaves a term for each finite bound.
    fn truncated_mean_on_the_line(&self, range: &[Vec<f64>; 2]) -> Expr<'m> {
        let (centre, variance) = (self.mean(), self.sigma().square());
        let weight = |bound: Expr<'m>| match self.find(&[Auxiliary::Nu]) {
            Some(nu) => (nu * variance + (bound - centre).square()) / (nu - 1.0),
            None => variance,
        };
        let density = |bound| self.m.log_density(bound, self.truncated(self.base(), range)).exp();
        centre + boundary_terms(self.m, range, |bound| weight(bound) * density(bound))
    }
}
