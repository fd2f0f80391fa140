//! The skewed and the extreme value families, and their means with and without truncation.

use std::f64::consts::{FRAC_2_PI, PI};

use crate::math::special::{EULER_GAMMA, logistic};
use crate::model::distribution::{self as d, Distribution};
use crate::model::{Builder, Expr};

/// The step of the tanh-sinh rule, and how many it takes towards the upper and the lower end. The heavy
/// tail at the upper end is followed to a probability of 1e-275.
const STEP: f64 = 0.2;
const STEPS: [i32; 2] = [30, 15];

/// A family with the arguments of its distribution.
#[derive(Clone, Copy)]
pub(super) enum Skewed<'m> {
    Normal([Expr<'m>; 3]),
    ExpModified([Expr<'m>; 3]),
    Gumbel([Expr<'m>; 2]),
    ExtremeValue([Expr<'m>; 3]),
    Pareto([Expr<'m>; 3]),
}

/// The mean of a standard skew normal variable.
fn skew_mean(shape: Expr) -> Expr {
    FRAC_2_PI.sqrt() * shape / (1.0 + shape.square()).sqrt()
}

/// In each row, the first of these numbers that is finite, or else 0.
fn first_finite<'m>(m: &'m Builder, first: &[f64], second: &[f64]) -> Expr<'m> {
    let finite =
        |(&first, &second): (&f64, &f64)| [first, second, 0.0].into_iter().find(|x| x.is_finite());
    m.data(Vec::from_iter(first.iter().zip(second).filter_map(finite)))
}

/// A `term` at each row's lower bound less that at its upper. An infinite bound has none.
pub(super) fn boundary_terms<'m>(
    m: &'m Builder,
    range: &[Vec<f64>; 2],
    term: impl Fn(Expr<'m>) -> Expr<'m>,
) -> Expr<'m> {
    let [lower, upper] = [0, 1].map(|side| {
        let is_finite = Vec::from_iter(range[side].iter().map(|x| x.is_finite()));
        m.data(is_finite).select(term(first_finite(m, &range[side], &range[1 - side])), 0.0)
    });
    lower - upper
}

impl<'m> Skewed<'m> {
    /// The skew normal with this mean and standard deviation.
    pub fn normal(mean: Expr<'m>, sd: Expr<'m>, shape: Expr<'m>) -> Self {
        let scale = sd / (1.0 - skew_mean(shape).square()).sqrt();
        Self::Normal([mean - scale * skew_mean(shape), scale, shape])
    }

    pub fn distribution(self) -> Distribution<'m> {
        match self {
            Self::Normal([location, scale, shape]) => d::skew_normal(location, scale, shape),
            Self::ExpModified([location, scale, rate]) => {
                d::exp_modified_normal(location, scale, rate)
            }
            Self::Gumbel([location, scale]) => d::gumbel(location, scale),
            Self::ExtremeValue([location, scale, shape]) => {
                d::generalised_extreme_value(location, scale, shape)
            }
            Self::Pareto([location, scale, shape]) => d::generalised_pareto(location, scale, shape),
        }
    }

    /// It is infinite from an extreme value shape of 1 on.
    pub fn mean(self) -> Expr<'m> {
        match self {
            Self::Normal([location, scale, shape]) => location + scale * skew_mean(shape),
            Self::ExpModified([location, _, rate]) => location + 1.0 / rate,
            Self::Gumbel([location, scale]) => location + EULER_GAMMA * scale,
            Self::ExtremeValue([location, scale, shape]) => {
                // Near 0, ln Γ(1 − shape) / shape has lost more digits than that limit lacks.
                let usual = (1.0 - shape).lgamma().exp_m1() / shape;
                let mean = shape.abs().lt(1e-8).select(EULER_GAMMA, usual);
                shape.lt(1.0).select(location + scale * mean, f64::INFINITY)
            }
            Self::Pareto([location, scale, shape]) => location + scale / (1.0 - shape).max(0.0),
        }
    }

    /// For the first two, integration by parts leaves the density at the bounds.
    pub fn truncated_mean(self, m: &'m Builder, range: &[Vec<f64>; 2]) -> Expr<'m> {
        let [lower, upper] = range;
        let within =
            |x: Expr<'m>, whole: Distribution<'m>| m.log_density(x, whole.truncated(lower, upper));
        let inside = first_finite(m, lower, upper);
        let log_mass =
            |whole: Distribution<'m>| m.log_density(inside, whole.clone()) - within(inside, whole);
        let height = |x: Expr<'m>| within(x, self.distribution()).exp();
        match self {
            Self::Normal([location, scale, shape]) => {
                let narrower = d::normal(location, scale / (1.0 + shape.square()).sqrt());
                let share = (log_mass(narrower) - log_mass(self.distribution())).exp();
                location
                    + scale * skew_mean(shape) * share
                    + scale.square() * boundary_terms(m, range, height)
            }
            Self::ExpModified([location, scale, rate]) => {
                let term = |x: Expr<'m>| {
                    let of_normal = m.log_density(x, d::normal(location, scale))
                        - log_mass(self.distribution());
                    scale.square() * of_normal.exp() + (x - location) * height(x) / rate
                };
                self.mean() + boundary_terms(m, range, term)
            }
            Self::Gumbel([location, scale]) => {
                self.mean_of_quantiles(m, [location, scale, m.data(0.0)], range)
            }
            Self::ExtremeValue(args) | Self::Pareto(args) => self.mean_of_quantiles(m, args, range),
        }
    }

    /// The outcome is location + scale · (w^(−shape) − 1) / shape, for a w that is uniform up to 1 in the Pareto
    /// family and exponential in the others. This integrates it over the quantiles of w within the range.
    fn mean_of_quantiles(
        self,
        m: &'m Builder,
        [location, scale, shape]: [Expr<'m>; 3],
        range: &[Vec<f64>; 2],
    ) -> Expr<'m> {
        let is_flat = shape.equals(0.0);
        let [most, least] = range.each_ref().map(|bounds| {
            let z = (m.data(bounds) - location) / scale;
            (-is_flat.select(z, (shape * z).max(-1.0).ln_1p() / shape)).exp()
        });
        let mut mean = m.data(0.0);
        for step in -STEPS[0]..=STEPS[1] {
            let place = STEP * f64::from(step);
            let log_odds = PI * place.sinh();
            let share = logistic(log_odds);
            let w = match self {
                Self::Pareto(_) => least + share * (most.min(1.0) - least),
                _ => least - (share * (least - most).exp_m1()).ln_1p(),
            };
            let z = is_flat.select(-w.ln(), (-shape * w.ln()).exp_m1() / shape);
            mean += STEP * PI * place.cosh() * share * logistic(-log_odds) * z;
        }
        let is_endless = shape.ge(1.0) * m.data(&range[1]).equals(f64::INFINITY);
        is_endless.select(f64::INFINITY, location + scale * mean)
    }
}
