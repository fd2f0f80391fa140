//! What a check compares.

use std::fmt;

/// A feature of a distribution that a [`Check`](super::Check) compares, with the name of its
/// quantity: an element of the parameters, `log_density`, or in the joint test `data[0]` and so on.
///
/// Moments are those of normal scores (ranks among exact draws, mapped to a standard normal), so
/// they exist however heavy the tails are.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Statistic {
    /// The first moment.
    Location(String),
    /// The second moment.
    Spread(String),
    /// The share of draws among the lowest 2.5%.
    LowerTail(String),
    /// The share of draws among the highest 2.5%.
    UpperTail(String),
    /// The mean product of two elements that are at most ten places apart, or of the
    /// location or spread of an element and of a datum.
    Dependence(String, String),
}

impl fmt::Display for Statistic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Location(name) => write!(formatter, "the location of `{name}`"),
            Self::Spread(name) => write!(formatter, "the spread of `{name}`"),
            Self::LowerTail(name) => write!(formatter, "the lower tail of `{name}`"),
            Self::UpperTail(name) => write!(formatter, "the upper tail of `{name}`"),
            Self::Dependence(first, second) => {
                write!(formatter, "the dependence of `{first}` and `{second}`")
            }
        }
    }
}
