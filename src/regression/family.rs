//! The families of outcomes: their names, links and further parameters.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::learner::Extent;
use super::link::Link;
use super::prior::{Domain, Kind, Prior};
use crate::error::{list, nearest};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Base {
    Normal,
    Student,
    LogNormal,
    Gamma,
    Weibull,
    Beta,
    Bernoulli,
    Binomial,
    Poisson,
    NegativeBinomial,
    Ordinal,
    Categorical,
    SkewNormal,
    ExpModifiedNormal,
    Gumbel,
    ExtremeValue,
    Pareto,
}

/// The first name of each is the one that is printed. The others are those of the distributions and of brms.
const BASES: [(&str, Base); 24] = [
    ("normal", Base::Normal),
    ("student", Base::Student),
    ("log_normal", Base::LogNormal),
    ("gamma", Base::Gamma),
    ("weibull", Base::Weibull),
    ("beta", Base::Beta),
    ("bernoulli", Base::Bernoulli),
    ("binomial", Base::Binomial),
    ("poisson", Base::Poisson),
    ("negative_binomial", Base::NegativeBinomial),
    ("ordinal", Base::Ordinal),
    ("categorical", Base::Categorical),
    ("skew_normal", Base::SkewNormal),
    ("exp_modified_normal", Base::ExpModifiedNormal),
    ("gumbel", Base::Gumbel),
    ("generalised_extreme_value", Base::ExtremeValue),
    ("generalised_pareto", Base::Pareto),
    ("gaussian", Base::Normal),
    ("student_t", Base::Student),
    ("lognormal", Base::LogNormal),
    ("negbinomial", Base::NegativeBinomial),
    ("cumulative", Base::Ordinal),
    ("exgaussian", Base::ExpModifiedNormal),
    ("gen_extreme_value", Base::ExtremeValue),
];

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Zeros {
    Usual,
    /// Some are added to those of the base.
    Inflated,
    /// The base gives none.
    Hurdle,
}

const PREFIXES: [(&str, Zeros); 3] =
    [("zero_inflated_", Zeros::Inflated), ("hurdle_", Zeros::Hurdle), ("", Zeros::Usual)];

/// A parameter of a family beside its mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Auxiliary {
    Sigma,
    Nu,
    Shape,
    Phi,
    Zi,
    Hu,
    Alpha,
    Beta,
    Xi,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Family {
    pub base: Base,
    pub zeros: Zeros,
    pub link: Link,
}

impl Base {
    /// The first is the default.
    fn links(self) -> &'static [Link] {
        use Link::*;
        match self {
            Self::Normal
            | Self::Student
            | Self::SkewNormal
            | Self::ExpModifiedNormal
            | Self::Gumbel
            | Self::ExtremeValue => &[Identity, Log],
            Self::Pareto => &[Log],
            Self::LogNormal => &[Identity],
            Self::Gamma | Self::Weibull => &[Log, Inverse, Identity],
            Self::Poisson | Self::NegativeBinomial => &[Log, Sqrt, Identity],
            Self::Beta | Self::Bernoulli | Self::Binomial => &[Logit, Probit, Cloglog, Cauchit],
            Self::Ordinal => &[Logit, Probit],
            Self::Categorical => &[Logit],
        }
    }

    pub fn has_categories(self) -> bool {
        matches!(self, Self::Ordinal | Self::Categorical)
    }

    pub fn is_count(self) -> bool {
        matches!(self, Self::Binomial | Self::Poisson | Self::NegativeBinomial)
    }

    fn admits(self, zeros: Zeros) -> bool {
        let is_positive = matches!(
            self,
            Self::LogNormal | Self::Gamma | Self::Weibull | Self::Beta | Self::Pareto
        );
        zeros == Zeros::Usual || self.is_count() || is_positive
    }
}

impl Family {
    pub fn of(base: Base) -> Self {
        Self { base, zeros: Zeros::Usual, link: base.links()[0] }
    }

    pub fn named(name: &str) -> Result<Self> {
        let mut known = Vec::new();
        for (own, base) in BASES {
            for (prefix, zeros) in PREFIXES.into_iter().filter(|prefix| base.admits(prefix.1)) {
                let family = Self { zeros, ..Self::of(base) };
                if name.trim().eq_ignore_ascii_case(&format!("{prefix}{own}")) {
                    return Ok(family);
                }
                known.push(family.to_string());
            }
        }
        known.sort();
        known.dedup();
        let remedy = format!("the nearest are {}", nearest(name, known));
        Err(Error::invalid("the family", format!("`{name}`"), remedy))
    }

    pub fn with_link(self, name: &str) -> Result<Self> {
        let links = self.base.links();
        match links.iter().find(|link| link.name().eq_ignore_ascii_case(name.trim())) {
            Some(&link) => Ok(Self { link, ..self }),
            None => {
                let known = list(links.iter().map(|link| format!("`{}`", link.name())));
                Err(Error::invalid(
                    "the link",
                    format!("`{name}`"),
                    format!("for {self}, choose from {known}"),
                ))
            }
        }
    }

    pub fn auxiliaries(self) -> Vec<Auxiliary> {
        let mut auxiliaries = match self.base {
            Base::Normal | Base::LogNormal | Base::Gumbel => vec![Auxiliary::Sigma],
            Base::SkewNormal => vec![Auxiliary::Sigma, Auxiliary::Alpha],
            Base::ExpModifiedNormal => vec![Auxiliary::Sigma, Auxiliary::Beta],
            Base::ExtremeValue => vec![Auxiliary::Sigma, Auxiliary::Xi],
            Base::Pareto => vec![Auxiliary::Xi],
            Base::Student => vec![Auxiliary::Sigma, Auxiliary::Nu],
            Base::Gamma | Base::Weibull | Base::NegativeBinomial => vec![Auxiliary::Shape],
            Base::Beta => vec![Auxiliary::Phi],
            _ => Vec::new(),
        };
        match self.zeros {
            Zeros::Usual => {}
            Zeros::Inflated => auxiliaries.push(Auxiliary::Zi),
            Zeros::Hurdle => auxiliaries.push(Auxiliary::Hu),
        }
        auxiliaries
    }
}

impl fmt::Display for Family {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = PREFIXES.iter().find(|x| x.1 == self.zeros).expect("all are listed").0;
        let base = BASES.iter().find(|x| x.1 == self.base).expect("all are listed").0;
        write!(out, "{prefix}{base}")
    }
}

impl Auxiliary {
    pub fn name(self) -> &'static str {
        match self {
            Self::Sigma => "sigma",
            Self::Nu => "nu",
            Self::Shape => "shape",
            Self::Phi => "phi",
            Self::Zi => "zi",
            Self::Hu => "hu",
            Self::Alpha => "alpha",
            Self::Beta => "beta",
            Self::Xi => "xi",
        }
    }

    /// That of a formula for it.
    pub fn link(self) -> Link {
        match self {
            Self::Sigma | Self::Shape | Self::Phi | Self::Beta => Link::Log,
            Self::Alpha | Self::Xi => Link::Identity,
            Self::Nu => Link::LogAboveOne,
            Self::Zi | Self::Hu => Link::Logit,
        }
    }

    pub fn domain(self) -> Domain {
        match self {
            Self::Sigma | Self::Shape | Self::Phi | Self::Beta => Domain::POSITIVE,
            Self::Alpha | Self::Xi => Domain::REAL,
            Self::Nu => Domain::Between(1.0, f64::INFINITY),
            Self::Zi | Self::Hu => Domain::Between(0.0, 1.0),
        }
    }

    /// Where it is expected to lie, on the scale of its link. `noise` is the spread of the outcome.
    pub fn extent(self, base: Base, noise: f64) -> Extent {
        let (centre, spread) = match (self, base) {
            (Self::Sigma | Self::Beta, _) => (noise.ln(), 1.0),
            (Self::Alpha, _) => (0.0, 1.6),
            (Self::Xi, _) => (0.0, 0.1),
            (Self::Nu, _) => (2.5, 0.5),
            (Self::Shape, Base::Weibull) => (0.5, 0.6),
            (Self::Shape, Base::NegativeBinomial) => (1.0, 0.8),
            (Self::Shape | Self::Phi, _) => (1.0, 1.0),
            (Self::Zi | Self::Hu, _) => (0.0, 0.7),
        };
        Extent { centre, spread }
    }

    /// That of one value for all rows.
    pub fn default_prior(self, base: Base, noise: f64) -> Prior {
        let Extent { centre, spread } = self.extent(base, noise);
        match self {
            Self::Sigma | Self::Beta => Prior::of_sd(noise),
            Self::Alpha | Self::Xi => {
                Prior::new(Kind::Normal, [centre, super::terms::WIDTH * spread])
            }
            Self::Nu => Prior::new(Kind::Gamma, [2.0, 0.1]),
            Self::Shape | Self::Phi => {
                Prior::new(Kind::LogNormal, [centre, super::terms::WIDTH * spread])
            }
            Self::Zi | Self::Hu => Prior::new(Kind::Beta, [1.0, 1.0]),
        }
    }
}
