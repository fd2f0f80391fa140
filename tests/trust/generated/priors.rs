//! The priors of coefficients, scales and shapes, in three widths.

use ergodic::model::distribution::Distribution;
use ergodic::prelude::*;

use super::random::Random;

/// Truths are always drawn from the weak priors, as the others give absurd data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Priors {
    Weak,
    /// Like the defaults of regression packages.
    Broad,
    /// Like those of older textbooks.
    Vague,
}

impl Priors {
    pub fn name(self) -> &'static str {
        match self {
            Self::Weak => "weak",
            Self::Broad => "broad",
            Self::Vague => "vague",
        }
    }

    /// For a coefficient that is expected within about `size` of `centre`.
    pub fn coefficient(self, centre: f64, size: f64) -> Prior {
        match self {
            Self::Weak => Prior::Normal { mean: centre, sd: size },
            Self::Broad => Prior::Normal { mean: centre, sd: 5.0 * size },
            Self::Vague => Prior::Normal { mean: 0.0, sd: 100.0 * size },
        }
    }

    /// For the sd of effects, which may be near 0.
    pub fn scale(self, size: f64) -> Prior {
        match self {
            Self::Weak => Prior::HalfNormal { scale: size },
            Self::Broad => Prior::HalfStudent { degrees: 3.0, scale: 4.0 * size },
            Self::Vague => Prior::HalfStudent { degrees: 1.0, scale: 10.0 * size },
        }
    }

    /// For the scale of the noise.
    pub fn noise(self, typical: f64) -> Prior {
        match self {
            Self::Weak => Prior::LogNormal { median: typical, log_sd: 0.4 },
            Self::Broad | Self::Vague => self.scale(typical),
        }
    }

    /// For a shape, a dispersion or a concentration.
    pub fn shape(self, typical: f64) -> Prior {
        match self {
            Self::Weak => Prior::LogNormal { median: typical, log_sd: 0.4 },
            Self::Broad => Prior::Gamma { shape: 2.0, rate: 0.5 / typical },
            Self::Vague => Prior::Gamma { shape: 0.01, rate: 0.01 },
        }
    }

    /// For what the data may say little about, such as degrees of freedom, a length or the rate of a
    /// curve. Nobody leaves these vague.
    pub fn informed(self, typical: f64) -> Prior {
        match self {
            Self::Weak => Prior::LogNormal { median: typical, log_sd: 0.4 },
            Self::Broad | Self::Vague => Prior::LogNormal { median: typical, log_sd: 0.8 },
        }
    }

    /// The concentration of an LKJ prior.
    pub fn correlation(self) -> f64 {
        match self {
            Self::Weak => 2.0,
            Self::Broad | Self::Vague => 1.0,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Prior {
    Normal { mean: f64, sd: f64 },
    HalfNormal { scale: f64 },
    HalfStudent { degrees: f64, scale: f64 },
    LogNormal { median: f64, log_sd: f64 },
    Gamma { shape: f64, rate: f64 },
}

impl Prior {
    pub fn draw(self, random: &mut Random) -> f64 {
        match self {
            Self::Normal { mean, sd } => mean + sd * random.normal(),
            Self::HalfNormal { scale } => scale * random.normal().abs(),
            Self::HalfStudent { degrees, scale } => scale * random.student(degrees).abs(),
            Self::LogNormal { median, log_sd } => median * (log_sd * random.normal()).exp(),
            Self::Gamma { shape, rate } => random.gamma(shape) / rate,
        }
    }

    pub fn distribution<'m>(self) -> Distribution<'m> {
        match self {
            Self::Normal { mean, sd } => normal(mean, sd),
            Self::HalfNormal { scale } => half_normal(scale),
            Self::HalfStudent { degrees: 1.0, scale } => half_cauchy(scale),
            Self::HalfStudent { degrees, scale } => half_student_t(degrees, scale),
            Self::LogNormal { median, log_sd } => log_normal(median.ln(), log_sd),
            Self::Gamma { shape, rate } => gamma(shape, rate),
        }
    }

    /// The log density up to a constant, and its derivative.
    pub fn log_density(self, x: f64) -> (f64, f64) {
        match self {
            Self::Normal { mean, sd } => {
                let z = (x - mean) / sd;
                (-0.5 * z * z, -z / sd)
            }
            Self::HalfNormal { scale } => Self::Normal { mean: 0.0, sd: scale }.log_density(x),
            Self::HalfStudent { degrees, scale } => {
                let spread = degrees * scale * scale + x * x;
                (-0.5 * (degrees + 1.0) * spread.ln(), -(degrees + 1.0) * x / spread)
            }
            Self::LogNormal { median, log_sd } => {
                let z = (x / median).ln() / log_sd;
                (-0.5 * z * z - x.ln(), -(z / log_sd + 1.0) / x)
            }
            Self::Gamma { shape, rate } => {
                ((shape - 1.0) * x.ln() - rate * x, (shape - 1.0) / x - rate)
            }
        }
    }
}
