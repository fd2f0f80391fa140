//! Factors: named groups, whose levels label the axes that they shape.

use std::collections::{BTreeMap, HashSet};

use super::Shape;
use super::expr::{Expr, Fault, Form, Operand, Tracer};
use super::levels::Levels;
use crate::density::label;

/// The group of each row of some data, from [`Builder::factor`](super::Builder::factor), or the plain
/// [labels](super::Builder::labels) of an axis. It is `Copy`.
///
/// It shapes parameters in [`params`](super::Builder::params), picks each row's own in
/// [`gather`](Expr::gather), and adds rows up in [`sum_by`](Expr::sum_by). Its levels then name the
/// elements, as in `level[bo]`.
///
/// ```
/// use ergodic::prelude::*;
///
/// let model = Model::build(|m| {
///     let town = m.factor("town", ["Ely", "Rye", "Ely"]);
///     let rate = m.params("rate", town, gamma(2.0, 1.0));
///     m.observe("cases", [3, 9, 4], poisson(rate.gather(town)));
/// })?;
/// assert_eq!(model.parameters().names(), ["rate[Ely]", "rate[Rye]"]);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Factor<'m> {
    pub(super) tracer: &'m Tracer,
    pub(super) index: u32,
}

/// The distinct values in order, and the place of each value among them.
pub(super) fn levels<T: Ord>(values: impl IntoIterator<Item = T>) -> (Vec<T>, Vec<u32>) {
    let mut seen = BTreeMap::new();
    let arrivals = Vec::from_iter(values.into_iter().map(|value| {
        let next = seen.len();
        *seen.entry(value).or_insert(next)
    }));
    let mut places = vec![0; seen.len()];
    seen.values().zip(0..).for_each(|(&arrival, place)| places[arrival] = place);
    (seen.into_keys().collect(), arrivals.into_iter().map(|arrival| places[arrival]).collect())
}

impl<'m> Factor<'m> {
    /// The label of each level, in the order that they shape an array.
    pub fn labels(self) -> Vec<String> {
        self.levels().labels.to_vec()
    }

    /// The number of levels.
    pub fn count(self) -> usize {
        self.levels().labels.len()
    }

    /// The interaction with another factor of the same rows. It has a level such as `Ely:young` for
    /// each pair that occurs, and a name such as `town:age`.
    pub fn cross(self, other: Self) -> Self {
        let [a, b] = [self, other].map(Self::levels);
        if a.codes.len() != b.codes.len() {
            let rows =
                [&a, &b].map(|x| format!("`{}` has {}", x.name, x.codes.len())).join(" rows, and ");
            self.tracer.fail(format!("{rows}: cross factors of the same rows"));
        }
        let (pairs, codes) = levels(a.codes.iter().zip(&*b.codes));
        let part =
            |of: &Levels, code: u32| label::quoted(&of.labels[code as usize], ":").into_owned();
        let labels = pairs.into_iter().map(|(&i, &j)| format!("{}:{}", part(&a, i), part(&b, j)));
        self.tracer.factor(&format!("{}:{}", a.name, b.name), labels.collect(), codes, false)
    }

    pub(super) fn levels(self) -> Levels {
        self.tracer.levels(self.index)
    }

    pub(super) fn of(self, tracer: &Tracer) -> Result<u32, Fault> {
        tracer.require_own_factor(self.tracer)?;
        Ok(self.index)
    }
}

impl<'m> From<Factor<'m>> for Operand<'m> {
    fn from(factor: Factor<'m>) -> Self {
        Self(Form::Factor { tracer: factor.tracer, index: factor.index })
    }
}

impl<'m> Expr<'m> {
    /// The sum of a vector's elements for each level of a factor. It is the counterpart of
    /// [`gather`](Self::gather).
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # Model::build(|m| {
    /// let region = m.factor("region", ["north", "south", "south", "north", "south"]);
    /// m.observe("cases", [3, 7], poisson(m.params("towns", 5, exponential(1.0)).sum_by(region)));
    /// # })?;
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn sum_by(self, factor: Factor<'m>) -> Self {
        let levels = factor.levels();
        if self.shape() != Shape::Vector(levels.codes.len()) {
            let (own, rows) = (self.shape(), levels.codes.len());
            return self.fail(format!(
                "`sum_by` got {own} for the {rows} rows of `{}`: give a number for each",
                levels.name
            ));
        }
        self.sum_into(&*levels.codes, levels.labels.len())
            .with_labels([None, factor.of(self.tracer).ok()])
            .statistic_of(self, "sum_by")
    }
}

impl Tracer {
    pub(super) fn factor(
        &self,
        name: &str,
        labels: Vec<String>,
        codes: Vec<u32>,
        is_whole: bool,
    ) -> Factor<'_> {
        let mut seen = HashSet::new();
        if let Some(twice) = labels.iter().find(|&label| !seen.insert(label)) {
            self.fail(format!("`{name}` has the label `{twice}` twice: give each place its own"));
        }
        let new = Levels {
            name: name.to_owned(),
            labels: labels.into(),
            codes: codes.into(),
            is_whole,
            is_ordered: false,
        };
        let mut factors = self.factors.borrow_mut();
        let index = factors.iter().position(|known| known.name == name).unwrap_or(factors.len());
        match factors.get(index) {
            Some(known) if (&known.labels, &known.codes) == (&new.labels, &new.codes) => {}
            Some(_) => {
                _ = self.fail(format!("two factors are named `{name}`: give each its own name"))
            }
            None => factors.push(new),
        }
        Factor { tracer: self, index: index as u32 }
    }
}
