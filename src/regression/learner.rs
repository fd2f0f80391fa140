//! What the terms of a regression share while they learn their coding from the data.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::categories::Categories;
use super::expression::Expression;
use super::formula::Node;
use super::prior::Priors;
use super::rows::Rows;
use crate::Result;
use crate::math::order::sorted_by;
use crate::table::Column;

/// A median is taken of up to so many rows.
const MOST_SORTED: usize = 5000;
/// For a normal distribution.
const SDS_PER_MEDIAN_DISTANCE: f64 = 1.4826;

pub(super) struct Learner<'a> {
    pub rows: &'a Rows,
    /// How many observations each row stands for.
    pub counts: Vec<f64>,
    pub priors: Priors,
    /// What the printed model says of the terms.
    pub notes: Vec<String>,
    /// The columns that are read as levels, with the order of those.
    pub discrete: HashMap<String, Vec<String>>,
    /// The columns that pass through a step.
    pub stepped: BTreeSet<String>,
    /// The number of levels of each grouping.
    pub group_sizes: BTreeMap<String, usize>,
    /// The names that variables of the model have.
    pub names: HashSet<String>,
}

/// Where a linear predictor lies and how widely it varies, as far as the outcome shows.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub centre: f64,
    pub spread: f64,
}

impl Extent {
    /// The mean and the standard deviation of the finite values, which are NaN if there are none.
    pub fn of(values: &[f64], counts: &[f64]) -> Self {
        let finite = || values.iter().zip(counts).filter(|(value, _)| value.is_finite());
        let total: f64 = finite().map(|(_, count)| count).sum();
        // About the first value, so that equal values have a spread of exactly 0.
        let first = finite().next().map_or(0.0, |(value, _)| *value);
        let centre = first + finite().map(|(x, count)| count * (x - first)).sum::<f64>() / total;
        let squares: f64 = finite().map(|(x, count)| count * (x - centre).powi(2)).sum();
        Self { centre, spread: (squares / total).sqrt() }
    }

    /// As [`of`](Self::of), but near the bulk of skewed values. Under a link that saturates, a few far values say
    /// nothing of the slope, and must not narrow its prior. The values are finite.
    pub fn of_bulk(values: &[f64], counts: &[f64]) -> Self {
        let whole = Self::of(values, counts);
        let step = values.len().div_ceil(MOST_SORTED);
        let some = || values.iter().copied().zip(counts.iter().copied()).step_by(step);
        let Some(middle) = median(some()) else { return whole };
        let distances = some().map(|(value, count)| ((value - middle).abs(), count));
        let Some(distance) = median(distances.filter(|pair| pair.0 > 0.0)) else { return whole };
        let reach = SDS_PER_MEDIAN_DISTANCE * distance;
        Self {
            centre: whole.centre.clamp(middle - reach, middle + reach),
            spread: whole.spread.min(reach),
        }
    }

    /// The root mean square.
    pub fn size(self) -> f64 {
        self.centre.hypot(self.spread)
    }
}

/// That of values with their counts. At a tie it is midway, so that it does not depend on their sign.
fn median(pairs: impl Iterator<Item = (f64, f64)>) -> Option<f64> {
    let sorted = sorted_by(pairs.filter(|pair| pair.1 > 0.0), |pair| pair.0);
    let half = 0.5 * sorted.iter().map(|pair| pair.1).sum::<f64>();
    let mut below = 0.0;
    for (place, &(value, count)) in sorted.iter().enumerate() {
        below += count;
        if below >= half {
            let next = sorted.get(place + 1).filter(|_| below == half);
            return Some(next.map_or(value, |next| value.midpoint(next.0)));
        }
    }
    None
}

/// The linear predictor that a term belongs to.
#[derive(Clone)]
pub(super) struct Owner {
    /// What follows `b` or `sd` in its names: nothing for the mean, or else something such as `_sigma`.
    pub suffix: String,
    /// Whether it is, or is a part of, the main formula. Priors on plain `b` and `sd` are for those.
    pub is_main: bool,
    pub extent: Extent,
}

impl Owner {
    /// The names by which a prior can be set on a variable or its element, from the narrowest. The variable's name
    /// is made of its `class`, the owner's suffix and a `part`.
    pub fn selectors(&self, class: &str, part: &str, label: Option<&str>) -> Vec<String> {
        self.term_selectors(class, part, label, class)
    }

    /// The same for a variable that belongs to another class than its name begins with.
    pub fn term_selectors(
        &self,
        start: &str,
        part: &str,
        label: Option<&str>,
        class: &str,
    ) -> Vec<String> {
        let mut suffixes = vec![self.suffix.as_str()];
        if self.is_main {
            suffixes.push("");
        }
        let wholes = Vec::from_iter(suffixes.iter().map(|suffix| format!("{start}{suffix}{part}")));
        let mut selectors = Vec::new();
        if let Some(label) = label {
            selectors.extend(wholes.iter().map(|whole| element(whole, label)));
        }
        selectors.extend(wholes);
        selectors.extend(suffixes.iter().map(|suffix| format!("{class}{suffix}")));
        selectors
    }
}

/// The name that a chain gives an element of a vector.
pub(super) fn element(vector: &str, label: &str) -> String {
    format!("{vector}[{}]", crate::density::label::subscript(label))
}

/// Text as a part of a variable's name, with `_` for each run of other signs.
pub(super) fn word(text: &str) -> String {
    let pieces = text.split(|letter: char| !letter.is_alphanumeric() && !".:".contains(letter));
    Vec::from_iter(pieces.filter(|piece| !piece.is_empty())).join("_")
}

impl<'a> Learner<'a> {
    pub fn new(rows: &'a Rows, counts: Vec<f64>, priors: Priors) -> Self {
        Self {
            rows,
            counts,
            priors,
            notes: Vec::new(),
            discrete: HashMap::new(),
            stepped: BTreeSet::new(),
            group_sizes: BTreeMap::new(),
            names: HashSet::new(),
        }
    }

    /// What follows `sd` in the names of a term's variables. It ends with a number if another term has the same.
    pub fn claim(&mut self, owner: &Owner, text: &str) -> String {
        let first = format!("_{}", word(text));
        let mut part = first.clone();
        let mut number = 1;
        while !self.names.insert(format!("sd{}{part}", owner.suffix)) {
            number += 1;
            part = format!("{first}_{number}");
        }
        part
    }

    /// A predictor that is a finite number in each row, and those.
    pub fn numbers(&mut self, node: &Node) -> Result<(Expression, Vec<f64>)> {
        let (expression, values) = Expression::learn_numbers(node, self.rows)?;
        self.stepped.extend(expression.stepped_columns().into_iter().map(String::from));
        Ok((expression, values))
    }

    /// As [`numbers`](Self::numbers), for one that must vary.
    pub fn varying_numbers(&mut self, node: &Node) -> Result<(Expression, Vec<f64>)> {
        let (expression, values) = self.numbers(node)?;
        if values.iter().all(|&value| value == values[0]) {
            return Err(node.mistake(format!("this is {} in every row: leave it out", values[0])));
        }
        Ok((expression, values))
    }

    pub fn is_factor(&self, node: &Node) -> Result<bool> {
        if Categories::is_declared_by(node) {
            return Ok(true);
        }
        Ok(!matches!(Expression::learn(node, self.rows)?.evaluate(self.rows)?, Column::Numbers(_)))
    }

    pub fn categories(&mut self, node: &Node) -> Result<Categories> {
        let categories = Categories::learn_predictor(node, self.rows)?;
        self.mark_discrete(&categories);
        Ok(categories)
    }

    /// The variable of a grouping, whose levels need not be those of the fit.
    pub fn groups(&mut self, node: &Node) -> Result<Expression> {
        let categories = Categories::learn(node, self.rows)?;
        self.mark_discrete(&categories);
        Ok(categories.expression)
    }

    pub fn mark_discrete(&mut self, Categories { expression, labels, .. }: &Categories) {
        if let Some(name) = expression.column() {
            self.discrete.entry(name.to_owned()).or_insert_with(|| labels.clone());
        } else {
            self.stepped.extend(expression.columns().into_iter().map(String::from));
        }
    }

    pub fn extent(&self, values: &[f64]) -> Extent {
        Extent::of(values, &self.counts)
    }
}
