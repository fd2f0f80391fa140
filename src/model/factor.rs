//! Factors: named groups, whose levels label the axes that they shape.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::sync::Arc;

use super::expr::{Expr, Fault, Tracer};
use super::{Builder, Shape};
use crate::density::{Axis, label};
use crate::error::nearest;
use crate::math::stream::digest;

/// The group of each row of some data, from [`Builder::factor`], or the plain
/// [labels](Builder::labels) of an axis. It is `Copy`.
///
/// It shapes parameters in [`params`](Builder::params), picks each row's own in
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

/// What a tracer knows of a factor.
#[derive(Clone)]
pub(super) struct Levels {
    pub name: String,
    pub labels: Arc<[String]>,
    /// The level of each row.
    pub codes: Arc<[u32]>,
    /// Whether the model's meaning depends on which levels there are, as under a sum over them.
    pub is_whole: bool,
    /// Whether it depends on their order, as under a running sum.
    pub is_ordered: bool,
}

/// The factors that label an array's rows and columns. A vector is one row.
pub(super) type Labels = [Option<u32>; 2];

/// The shape of an array, with its labels. It converts from a length, a [`Factor`], or a pair of
/// those for rows and columns.
#[derive(Clone, Copy)]
pub struct Axes<'m> {
    pub(super) shape: Shape,
    factors: [Option<Factor<'m>>; 2],
}

impl<T: Into<Shape>> From<T> for Axes<'_> {
    fn from(shape: T) -> Self {
        Self { shape: shape.into(), factors: [None; 2] }
    }
}

impl<'m> From<Factor<'m>> for Axes<'m> {
    fn from(factor: Factor<'m>) -> Self {
        Self { shape: factor.count().into(), factors: [None, Some(factor)] }
    }
}

impl<'m> From<(Factor<'m>, Factor<'m>)> for Axes<'m> {
    fn from((rows, columns): (Factor<'m>, Factor<'m>)) -> Self {
        Self { shape: (rows.count(), columns.count()).into(), factors: [Some(rows), Some(columns)] }
    }
}

impl<'m> From<(Factor<'m>, usize)> for Axes<'m> {
    fn from((rows, columns): (Factor<'m>, usize)) -> Self {
        Self { shape: (rows.count(), columns).into(), factors: [Some(rows), None] }
    }
}

impl<'m> From<(usize, Factor<'m>)> for Axes<'m> {
    fn from((rows, columns): (usize, Factor<'m>)) -> Self {
        Self { shape: (rows, columns.count()).into(), factors: [None, Some(columns)] }
    }
}

impl Axes<'_> {
    pub(super) fn labels(&self, tracer: &Tracer) -> Result<Labels, Fault> {
        let [rows, columns] = self.factors.map(|factor| factor.map(|x| x.of(tracer)).transpose());
        Ok([rows?, columns?])
    }
}

impl Builder {
    /// A factor from the group of each row: strings, integers or anything else that can be sorted
    /// and shown. Its levels are the distinct ones, in ascending order.
    pub fn factor<T: Ord + Display>(
        &self,
        name: &str,
        groups: impl IntoIterator<Item = T>,
    ) -> Factor<'_> {
        let (labels, codes) = levels(groups);
        self.tracer.factor(name, labels.iter().map(T::to_string).collect(), codes, false)
    }

    /// Labels for an axis, in this order, such as the names of a regression's coefficients.
    pub fn labels(&self, name: &str, labels: impl IntoIterator<Item: Display>) -> Factor<'_> {
        let labels = Vec::from_iter(labels.into_iter().map(|label| label.to_string()));
        let codes = (0..labels.len() as u32).collect();
        self.tracer.factor(name, labels, codes, true)
    }
}

/// The distinct values in order, and the place of each value among them.
fn levels<T: Ord>(values: impl IntoIterator<Item = T>) -> (Vec<T>, Vec<u32>) {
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
        let fault = || "a factor belongs to another model: make it in this one".into();
        std::ptr::eq(self.tracer, tracer).then_some(self.index).ok_or_else(fault)
    }

    /// Without labels, a place means one level only as long as the levels stay the same.
    pub(super) fn name_places_of(self, array: Expr) {
        let levels =
            digest(self.levels().labels.iter().flat_map(|label| label.bytes().chain([0xff])));
        self.tracer.positional.borrow_mut().insert((array.id, levels));
    }

    /// The place of each row's level along an axis of this length, which may have labels of its own.
    pub(super) fn places(
        self,
        of: Expr,
        len: usize,
        axis: Option<u32>,
    ) -> Result<Vec<usize>, Fault> {
        if axis.is_none() {
            self.name_places_of(of);
        }
        let own = self.levels();
        let places = match axis
            .filter(|&axis| axis != self.index)
            .map(|axis| self.tracer.levels(axis))
        {
            Some(other) => {
                let known: HashMap<&String, usize> = other.labels.iter().zip(0..).collect();
                let missing = |label: &String| {
                    format!(
                        "`{label}` of `{}` is no level of `{}`: choose from {}",
                        own.name,
                        other.name,
                        nearest(label, &*other.labels)
                    )
                };
                own.labels
                    .iter()
                    .map(|x| known.get(x).copied().ok_or_else(|| missing(x)))
                    .collect::<Result<_, _>>()?
            }
            None if len == own.labels.len() => Vec::from_iter(0..len),
            None => {
                let (name, count) = (&own.name, own.labels.len());
                return Err(format!(
                    "`{name}` has {count} levels, but picks from {len}: shape those by the factor too"
                ));
            }
        };

        Ok(own.codes.iter().map(|&code| places[code as usize]).collect())
    }
}

impl Tracer {
    fn factor(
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

    pub(super) fn levels(&self, index: u32) -> Levels {
        self.factors.borrow()[index as usize].clone()
    }

    /// Notes that the model combines all the levels along an axis.
    pub(super) fn require_all(&self, axis: Option<u32>) {
        axis.into_iter()
            .for_each(|index| self.factors.borrow_mut()[index as usize].is_whole = true);
    }

    /// Notes that it tells them by their position.
    pub(super) fn require_order(&self, axis: Option<u32>) {
        self.require_all(axis);
        axis.into_iter()
            .for_each(|index| self.factors.borrow_mut()[index as usize].is_ordered = true);
    }

    /// Refuses to pair an axis with an array without labels, if that may well be in the order of the rows.
    pub(super) fn require_unmistakable(&self, axis: Option<u32>) -> Result<(), Fault> {
        let is_shuffled = |x: &Levels| x.codes.len() == x.labels.len() && !x.codes.is_sorted();
        axis.map(|index| self.levels(index)).filter(is_shuffled).map_or(Ok(()), |Levels { name, .. }| {
        Err(format!("the levels of `{name}` are sorted and its rows are not, so it is unclear which an array without labels follows: `gather` by it to get rows, or make it with `labels` to keep their order"))
    })
    }

    /// The labels of two axes that are combined place by place.
    pub(super) fn common_labels(
        &self,
        a: Option<u32>,
        b: Option<u32>,
    ) -> Result<Option<u32>, Fault> {
        match a.zip(b).filter(|(a, b)| a != b).map(|(a, b)| (self.levels(a), self.levels(b))) {
            Some((a, b)) if a.labels != b.labels => Err(format!(
                "the levels of `{}` are combined place by place with those of `{}`: `gather` each by its factor first",
                a.name, b.name
            )),
            _ => Ok(a.or(b)),
        }
    }

    /// The axes of a variable.
    pub(super) fn axes(&self, shape: Shape, labels: Labels) -> Vec<Axis> {
        let axis =
            |(len, factor): (usize, &Option<u32>)| match factor.map(|index| self.levels(index)) {
                Some(levels) if levels.labels.len() == len => {
                    Axis { len, labels: Some(levels.labels), name: Some(levels.name), data: None }
                }
                _ => Axis { len, ..Axis::default() },
            };
        shape.extents().into_iter().zip(&labels[2 - shape.rank()..]).map(axis).collect()
    }
}

impl<'m> Expr<'m> {
    /// The same array with these labels, which it passes on to what is computed from it.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let model = Model::build(|m| {
    ///     let x = m.param("x", normal(0.0, 1.0));
    ///     m.derived("range", m.stack(&[x - 1.0, x + 1.0]).labelled(m.labels("end", ["low", "high"])));
    /// })?;
    /// assert_eq!(model.derived_names(), ["range[low]", "range[high]"]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn labelled(self, axes: impl Into<Axes<'m>>) -> Self {
        let (axes, own) = (axes.into(), self.shape());
        match axes.labels(self.tracer) {
            Ok(labels) if axes.shape == own => {
                let fresh = axes.factors.into_iter().zip(self.labels).filter(|x| x.1.is_none());
                fresh.filter_map(|x| x.0).for_each(|factor| factor.name_places_of(self));
                self.with_labels(labels)
            }
            Ok(_) => self.fail(format!(
                "the labels are for {}, but this is {own}: give one for each place",
                axes.shape
            )),
            Err(fault) => self.fail(fault),
        }
    }

    pub(super) fn with_labels(self, labels: Labels) -> Self {
        Self { labels, ..self }
    }
}
