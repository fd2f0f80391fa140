//! What a regression remembers of each column that its predictors read, to vary it or to hold it at a typical value.

use serde::{Deserialize, Serialize};

use super::learner::{Extent, Learner};
use super::levels::Level;
use crate::table::Column;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Source {
    /// The first is the reference.
    Levels(Vec<Level>),
    Continuous {
        mean: f64,
        sd: f64,
        least: f64,
        greatest: f64,
        /// Whether it passes through a step, so that the outcome has no slope along it.
        is_stepped: bool,
    },
}

impl Source {
    /// A column with only two numbers has levels too.
    pub fn learn(name: &str, learner: &Learner) -> Self {
        let column = &learner.rows.columns[name];
        let mut levels = Level::distinct(column);
        if let Some(order) = learner.discrete.get(name) {
            let places: std::collections::HashMap<&String, usize> = order.iter().zip(0..).collect();
            levels.sort_by_cached_key(|level| places.get(&level.label()).copied());
            return Self::Levels(levels);
        }
        match (column, &levels[..]) {
            (Column::Numbers(values), &[Level::Number(least), _, .., Level::Number(greatest)]) => {
                let Extent { centre, spread } = learner.extent(values);
                let is_stepped = learner.stepped.contains(name);
                Self::Continuous { mean: centre, sd: spread, least, greatest, is_stepped }
            }
            _ => Self::Levels(levels),
        }
    }

    /// Its mean, or its reference level.
    #[cfg(feature = "plot")]
    pub fn typical(&self) -> Level {
        match self {
            Self::Levels(levels) => levels[0].clone(),
            Self::Continuous { mean, .. } => Level::Number(*mean),
        }
    }
}
