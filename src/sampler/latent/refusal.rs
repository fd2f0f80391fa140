//! Why a model's effects are not whitened.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Error;

/// The reason that [`Tuning::method`](crate::sampler::Tuning::method) gives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Refusal {
    NotLinear,
    TooCostly,
    NotFinite,
    Singular,
    NotConcave,
    UnreadScale,
    Bounds,
    SeveralModes,
    ShortWarmup,
    PlainIsCheaper,
    /// The kernel failed with this message.
    Failed(String),
}

impl Refusal {
    /// A climb may end where the effects have no typical values.
    pub fn may_be_due_to_start(&self) -> bool {
        matches!(self, Self::NotFinite | Self::Singular | Self::Failed(_))
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotLinear => out.write_str("they enter through no sparse linear predictor"),
            Self::TooCostly => out.write_str("a factorisation would cost too much"),
            Self::NotFinite => out.write_str("their stand-in is not finite"),
            Self::Singular => out.write_str("their precision is singular"),
            Self::NotConcave => out.write_str("the log density is not concave in them"),
            Self::UnreadScale => out.write_str("some have a scale that the gradient does not show"),
            Self::Bounds => out.write_str("they press against their bounds"),
            Self::SeveralModes => out.write_str("one stand-in cannot fit several modes"),
            Self::ShortWarmup => out.write_str("warm-up is too short"),
            Self::PlainIsCheaper => out.write_str("the plain sampler was cheaper in a trial"),
            Self::Failed(message) => write!(out, "their sampler failed ({message})"),
        }
    }
}

/// What can end the fitting of a whitening.
pub(super) enum Failure {
    Refused(Refusal),
    /// The run must end.
    Fatal(Error),
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Density { .. } => Self::Fatal(error),
            // It is a fault of the whitening, or will show again without that.
            other => Self::Refused(Refusal::Failed(other.to_string())),
        }
    }
}
