//! The functions that map a parameter of a family to its linear predictor.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use crate::math::special::{logit, normal_quantile};
use crate::model::Expr;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Link {
    Identity,
    Log,
    Sqrt,
    Inverse,
    Logit,
    Probit,
    Cloglog,
    Cauchit,
    /// ln(x − 1), for degrees of freedom.
    LogAboveOne,
}

impl Link {
    pub fn name(self) -> &'static str {
        match self {
            Self::Identity => "identity",
            Self::Log => "log",
            Self::Sqrt => "sqrt",
            Self::Inverse => "inverse",
            Self::Logit => "logit",
            Self::Probit => "probit",
            Self::Cloglog => "cloglog",
            Self::Cauchit => "cauchit",
            Self::LogAboveOne => "log(nu - 1)",
        }
    }

    pub fn of(self, x: f64) -> f64 {
        match self {
            Self::Identity => x,
            Self::Log => x.ln(),
            Self::Sqrt => x.sqrt(),
            Self::Inverse => x.recip(),
            Self::Logit => logit(x),
            Self::Probit => normal_quantile(x),
            Self::Cloglog => (-(-x).ln_1p()).ln(),
            Self::Cauchit => (PI * (x - 0.5)).tan(),
            Self::LogAboveOne => (x - 1.0).ln(),
        }
    }

    pub fn invert(self, predictor: Expr) -> Expr {
        match self {
            Self::Identity => predictor,
            Self::Log => predictor.exp(),
            // A negative predictor gives an invalid mean, as its square would give a mirrored mode.
            Self::Sqrt => predictor * predictor.abs(),
            Self::Inverse => 1.0 / predictor,
            Self::Logit => predictor.logistic(),
            Self::Probit => predictor.normal_cdf(),
            Self::Cloglog => 1.0 - (-predictor.exp()).exp(),
            Self::Cauchit => 0.5 + predictor.atan() / PI,
            Self::LogAboveOne => 1.0 + predictor.exp(),
        }
    }
}
