//! What a column's heading says about it.

use super::cells::{is_open, number};
use crate::density::Measure;
use crate::io::names::{escape, unescape};

/// Stan's statistics, in its order, each with what it measures.
pub const STAN_STATISTICS: [(&str, Measure); 7] = [
    ("lp", Measure::LogDensity),
    ("accept_stat", Measure::Acceptance),
    ("stepsize", Measure::StepSize),
    ("treedepth", Measure::Depth),
    ("n_leapfrog", Measure::Steps),
    ("divergent", Measure::Divergent),
    ("energy", Measure::Energy),
];

pub const FORMAT_VERSION: &str = "format_version__";
pub const LIMIT_HIT_RATE: &str = "limit_hit_rate__";

#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    Nothing,
    /// The column that holds the format's version, from format 2 on.
    Version,
    /// A chain's hits of the limit on depth or steps, for each transition.
    LimitHitRate,
    Chain,
    Draw,
    Statistic(String),
    Quantity(String),
}

impl Role {
    pub fn of(heading: &str) -> Self {
        let guarded = |text: &str| Some(unescape(text.strip_prefix('\'')?.strip_suffix('\'')?));
        match heading.to_ascii_lowercase().as_str() {
            "" => Self::Nothing,
            FORMAT_VERSION => Self::Version,
            LIMIT_HIT_RATE => Self::LimitHitRate,
            "chain" | ".chain" | "chain__" => Self::Chain,
            "draw" | ".draw" | "draw__" | "iteration" | ".iteration" | "iter__" => Self::Draw,
            lower => match heading.strip_suffix("__") {
                Some(name) => {
                    let mut known = STAN_STATISTICS.iter();
                    let known = known.find(|(stan, _)| Some(*stan) == lower.strip_suffix("__"));
                    let plain = known.map_or(name.to_owned(), |(_, measure)| measure.name());
                    Self::Statistic(guarded(name).unwrap_or(plain))
                }
                None => Self::Quantity(guarded(heading).unwrap_or_else(|| heading.to_owned())),
            },
        }
    }
}

/// The cell that heads a quantity's or a statistic's column. A name goes in single quotes if it
/// could be taken for something else: a formula, a number, a comment or a column of another role.
pub fn heading(name: &str, is_statistic: bool) -> String {
    let (role, suffix) = match is_statistic {
        true => (Role::Statistic(name.to_owned()), "__"),
        false => (Role::Quantity(name.to_owned()), ""),
    };
    let text = format!("{name}{suffix}");
    let is_plain = name.starts_with(|first: char| first.is_alphabetic() || first == '_')
        && name == name.trim()
        && !is_open(name)
        && !name.contains(|c: char| c.is_control() || c == ';')
        && number(name).is_none()
        && Role::of(&text) == role;
    // Where cells are split at semicolons, a formula could start after one.
    if is_plain {
        text
    } else {
        format!("'{}'{suffix}", escape(name, |_, c| c == ';' || c == '[' && is_open(name)))
    }
}
