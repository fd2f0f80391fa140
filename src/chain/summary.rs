//! The estimates, diagnostics and warnings of a run in one value.

use std::ops::Index;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Chain, Stop, Warning, is_discrete};
use crate::Error;
use crate::diagnostics::Health;
use crate::stats::{self, NormalScores, Ranked};

const BARS: [char; 9] = [' ', '▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const BINS: f64 = 12.0;

/// What [`Chain::summary`] returns. It prints as a table followed by the warnings.
///
/// A table of very many rows is shortened; `{:#}` prints them all.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// One row for each quantity; `summary["name"]` finds one.
    pub rows: Vec<Row>,
    /// As from [`Chain::warnings`].
    pub warnings: Vec<Warning>,
    /// The method that each chain used; empty texts for imported draws.
    pub methods: Vec<String>,
    /// The number of draws in each chain.
    pub draws: Vec<usize>,
    /// The number of warm-up transitions of each chain.
    pub warmup: Vec<usize>,
    /// The number of transitions for each draw that was kept.
    pub thin: usize,
    /// The seed that repeats the run.
    pub seed: Option<u64>,
    /// Why the run stopped.
    pub stop: Option<Stop>,
    /// For each row, how many elements of its variable come before it.
    #[serde(default)]
    pub(crate) places: Vec<usize>,
    /// The rows that are printed, in their order, if a model has hidden others.
    #[serde(default)]
    pub(crate) shown: Option<Vec<usize>>,
}

/// The estimates and diagnostics of one quantity. What is undefined is NaN or `None`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// The quantity.
    pub name: String,
    /// The mean, or EAP.
    #[serde(with = "nullable")]
    pub mean: f64,
    /// The standard deviation.
    #[serde(with = "nullable")]
    pub sd: f64,
    /// The 2.5% quantile.
    #[serde(with = "nullable")]
    pub lower: f64,
    /// The median.
    #[serde(with = "nullable")]
    pub median: f64,
    /// The 97.5% quantile.
    #[serde(with = "nullable")]
    pub upper: f64,
    /// The Monte Carlo standard error of the mean.
    pub mcse_mean: Option<f64>,
    /// The Monte Carlo standard error of the standard deviation.
    pub mcse_sd: Option<f64>,
    /// The effective sample size of the rank-normalised draws.
    pub ess_bulk: Option<f64>,
    /// The lesser of the effective sample sizes of the 5% and 95% quantiles.
    pub ess_tail: Option<f64>,
    /// Rank-normalised split R-hat: the greater of the bulk and the folded one.
    pub r_hat: Option<f64>,
    /// A histogram of the middle 99% of the draws, in block characters.
    pub histogram: String,
}

/// JSON writes NaN as null, which a plain `f64` cannot be read back from.
mod nullable {
    use super::*;

    pub fn serialize<S: Serializer>(value: &f64, serializer: S) -> Result<S::Ok, S::Error> {
        Some(value).serialize(serializer)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(deserializer: D) -> Result<f64, D::Error> {
        Ok(Option::deserialize(deserializer)?.unwrap_or(f64::NAN))
    }
}

impl Summary {
    /// The row with this name, if there is one.
    pub fn get(&self, name: &str) -> Option<&Row> {
        self.rows.iter().find(|row| row.name == name)
    }
}

/// Panics if no row has this name, as a map does; [`Summary::get`] does not.
impl Index<&str> for Summary {
    type Output = Row;

    fn index(&self, name: &str) -> &Row {
        let names = self.rows.iter().map(|row| &row.name);
        self.get(name).unwrap_or_else(|| panic!("{}", Error::unknown(name, names)))
    }
}

impl Chain {
    /// The estimates and diagnostics of every quantity, how the run was made, and its warnings.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["x"], vec![(1..=100).map(|x| vec![x]).collect()])?;
    /// let summary = chain.summary();
    /// assert_eq!(summary["x"].mean, 50.5);
    /// assert!(summary["x"].r_hat > Some(2.0)); // a steady climb is no sample
    /// println!("{summary}");
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn summary(&self) -> Summary {
        let mut scores = NormalScores::default();
        let describe = |index: usize| {
            let chains = self.column(index);
            let ranked = Ranked::new(&chains, &mut scores);
            let health = Health::new(self.view(), index, &ranked);
            let errors = match self.is_angle(index) {
                true => stats::circular_errors(&chains),
                false => [stats::mcse_mean(&chains), stats::mcse_sd(&chains)],
            };
            let row = Row {
                name: self.quantities.names[index].clone(),
                mean: self.centre_of(index),
                sd: self.spread_of(index),
                lower: stats::quantile(&ranked.sorted, 0.025),
                median: stats::quantile(&ranked.sorted, 0.5),
                upper: stats::quantile(&ranked.sorted, 0.975),
                mcse_mean: errors[0],
                mcse_sd: errors[1],
                ess_bulk: health.mixing.ess_bulk,
                ess_tail: health.mixing.ess_tail,
                r_hat: health.mixing.r_hat,
                histogram: histogram(&ranked.sorted),
            };
            (row, health)
        };
        let (rows, health): (_, Vec<_>) = (0..self.quantities.len()).map(describe).unzip();
        Summary {
            rows,
            warnings: self.view().warnings_given(&health),
            methods: self.traces.iter().map(|trace| trace.tuning.method.clone()).collect(),
            draws: self.draws_per_chain(),
            warmup: self.warmup_per_chain(),
            thin: self.provenance.as_ref().map_or(1, |provenance| provenance.thin),
            seed: self.seed(),
            stop: self.stop(),
            places: self.quantities.places(),
            shown: self.shown_columns(),
        }
    }
}

fn histogram(sorted: &[f64]) -> String {
    let middle = &sorted[sorted.len() / 200..sorted.len() - sorted.len() / 200];
    let (Some(least), Some(greatest)) = (middle.first(), middle.last()) else {
        return String::new();
    };
    let range = greatest - least;
    if !range.is_finite() {
        return String::new();
    }
    // Bins over whole numbers must each hold equally many of them.
    let (width, bins) = if range == 0.0 || is_discrete(&[middle]) {
        let width = ((range + 1.0) / BINS).ceil();
        (width, ((range + 1.0) / width).ceil() as usize)
    } else {
        (range / BINS, BINS as usize)
    };
    let below = |bin: usize| match bin == bins {
        true => middle.len(),
        false => middle.partition_point(|x| x - least < bin as f64 * width),
    };
    let counts: Vec<usize> = (0..bins).map(|bin| below(bin + 1) - below(bin)).collect();
    let tallest = counts.iter().copied().fold(1, usize::max);
    counts.iter().map(|count| BARS[(count * (BARS.len() - 1)).div_ceil(tallest)]).collect()
}
