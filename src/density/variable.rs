//! A variable: a named scalar or array, and the part that it plays.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Constraint, label};
use crate::error::{Error, Result, list};

/// Beyond this an `f64` no longer holds every whole number.
pub(crate) const MAX_INTEGER: u64 = 1 << 53;

/// A named scalar or array. [`Parameters`](super::Parameters) and a
/// [`Chain`](crate::chain::Chain) both describe their elements by these.
///
/// ```
/// use ergodic::prelude::*;
///
/// let parameters = Parameters::new().matrix("w", 2, 3, Constraint::Simplex);
/// assert_eq!(parameters.variables()[0].shape(), [2, 3]);
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    pub(crate) name: String,
    pub(crate) axes: Vec<Axis>,
    pub(crate) constraint: Constraint,
    pub(crate) role: Role,
    /// A parameter's place among the density's values. Any other variable starts at 0.
    pub(crate) values: Range<usize>,
    /// A parameter's place among the unconstrained coordinates.
    pub(crate) coordinates: Range<usize>,
    /// Statistics of the data that a model combines with this parameter.
    pub(crate) statistics: Vec<FittedStatistic>,
    /// Whether printed tables and plots leave it out.
    #[serde(default)]
    pub(crate) is_hidden: bool,
}

/// What a fit keeps of a statistic that its model took of the data, such as a predictor's mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct FittedStatistic {
    /// A digest of the parameters that it is combined with.
    pub role: u64,
    /// A digest of its value.
    pub digest: u64,
    /// Whether the parameters take their meaning from it.
    pub is_binding: bool,
}

/// The part that a [`Variable`] plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Role {
    /// It is sampled, or was imported.
    Parameter,
    /// It is computed from each draw.
    Derived,
    /// It is observed or predicted.
    Outcome,
    /// A sampler records it with each draw.
    Statistic,
    /// It is computed from each draw, and is above 1 where that asks more of an approximation, such
    /// as a [Hilbert basis](crate::model::Builder::hilbert_process), than it can show.
    Strain,
}

/// One axis of an array. Without labels, its places are numbered from 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Axis {
    pub len: usize,
    pub labels: Option<Arc<[String]>>,
    /// That of the factor whose levels they are.
    pub name: Option<String>,
    /// A digest of the data whose gaps the labels are or, without labels, of what the places stand for.
    pub data: Option<u64>,
}

impl Axis {
    pub fn numbered(shape: &[usize]) -> Vec<Self> {
        shape.iter().map(|&len| Self { len, ..Self::default() }).collect()
    }

    pub fn label(&self, place: usize) -> String {
        self.labels.as_ref().map_or_else(|| place.to_string(), |labels| labels[place].clone())
    }

    /// The place that a subscript names. Along a labelled axis a number is a label, and no position.
    pub fn place(&self, subscript: &str) -> Option<usize> {
        let label = label::unquoted(subscript);
        match &self.labels {
            Some(labels) => labels.iter().position(|known| *known == label),
            None => label.parse().ok().filter(|&place| place < self.len),
        }
    }
}

impl Variable {
    /// Its name, without subscripts.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The length of each axis, of which a scalar has none.
    pub fn shape(&self) -> Vec<usize> {
        self.axes.iter().map(|axis| axis.len).collect()
    }

    /// The labels along an axis, if it has any.
    pub fn labels(&self, axis: usize) -> Option<&[String]> {
        self.axes.get(axis)?.labels.as_deref()
    }

    /// The set that it lives in, as far as that is known.
    pub fn constraint(&self) -> Constraint {
        self.constraint
    }

    /// The part that it plays.
    pub fn role(&self) -> Role {
        self.role
    }

    pub(crate) fn new(name: &str, axes: Vec<Axis>, role: Role) -> Self {
        let count = axes.iter().fold(1, |count: usize, axis| count.saturating_mul(axis.len));
        let (name, constraint) = (name.to_owned(), Constraint::Real);
        Self {
            name,
            axes,
            constraint,
            role,
            values: 0..count,
            coordinates: 0..0,
            statistics: Vec::new(),
            is_hidden: false,
        }
    }

    /// The place along each axis of the element at this index of all the values.
    pub(crate) fn subscripts(&self, index: usize) -> Vec<usize> {
        let (mut offset, mut subscripts) = (index - self.values.start, self.shape());
        for place in subscripts.iter_mut().rev() {
            (offset, *place) = (offset / *place, offset % *place);
        }
        subscripts
    }
    pub(crate) fn is_integer(&self) -> bool {
        matches!(self.constraint, Constraint::Integer(..))
    }

    /// The number of values that an integer element can take.
    pub(crate) fn states(&self) -> f64 {
        let (least, most) = self.constraint.bounds();
        most - least + 1.0
    }

    /// The length of a row.
    pub(crate) fn width(&self) -> usize {
        self.axes.last().map_or(1, |axis| axis.len)
    }

    /// The values and coordinates of each stretch that the constraint treats as one.
    #[inline]
    pub(crate) fn rows(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + use<> {
        let (count, width) = match &self.axes[..] {
            [rows, columns] if !self.constraint.is_elementwise() => (rows.len, columns.len),
            _ => (1, self.values.len()),
        };
        let (constraint, first, mut coordinate) =
            (self.constraint, self.values.start, self.coordinates.start);
        (0..count).map(move |row| {
            let (used, free) = match constraint {
                Constraint::Simplex | Constraint::SumToZero => (width, width - 1),
                Constraint::CorrelationCholesky => (row + 1, row),
                _ => (width, width),
            };
            let start = first + row * width;
            coordinate += free;
            (start..start + used, coordinate - free..coordinate)
        })
    }

    /// Whether this variable's share of all the `values` satisfies its constraint.
    #[inline]
    pub(crate) fn contains(&self, values: &[f64]) -> bool {
        self.rows().all(|(row, _)| {
            let above_diagonal = row.end..row.end.max(row.start + self.width());
            values[above_diagonal].iter().all(|&x| x == 0.0)
                && self.constraint.contains(&values[row])
        })
    }

    /// Whether an element has rounded to an open bound, and none lies beyond one.
    pub(crate) fn is_saturated(&self, values: &[f64]) -> bool {
        let ((lower, upper), values) = (self.constraint.bounds(), &values[self.values.clone()]);
        !self.is_integer()
            && values.iter().all(|x| (lower..=upper).contains(x))
            && values.iter().any(|&x| x == lower || x == upper)
    }

    /// Says how this variable's share of all the `values` breaks its constraint.
    pub(crate) fn violation(&self, values: &[f64]) -> String {
        let given = list(values[self.values.clone()].iter().map(|x| format!("{x:?}")));
        format!("`{}` is {given}, but must be {}", self.name, self.constraint)
    }

    /// Whether the constraint alone fixes the element at this index of all the values.
    pub(crate) fn is_constant(&self, index: usize) -> bool {
        let offset = index - self.values.start;
        match self.constraint {
            Constraint::Simplex | Constraint::SumToZero => self.width() == 1,
            Constraint::CorrelationCholesky => {
                offset == 0 || offset % self.width() > offset / self.width()
            }
            Constraint::Integer(least, most) => least == most,
            _ => false,
        }
    }

    /// The name of the element at this index of all the values.
    pub(crate) fn element_name(&self, index: usize) -> String {
        let labels = self
            .axes
            .iter()
            .zip(self.subscripts(index))
            .map(|(axis, k)| label::subscript(&axis.label(k)).into_owned());
        match self.axes.len() {
            0 => self.name.clone(),
            _ => format!("{}[{}]", self.name, labels.collect::<Vec<_>>().join(",")),
        }
    }

    pub(crate) fn element_names(&self) -> impl Iterator<Item = String> {
        self.values.clone().map(|index| self.element_name(index))
    }

    pub(super) fn indices(&self, name: &str) -> Option<Range<usize>> {
        if name.strip_prefix(&self.name)?.is_empty() {
            return Some(self.values.clone());
        }
        let places = self.places(name)?.into_iter().zip(&self.axes);
        let offset = { places }.try_fold(0_usize, |offset, (place, axis)| {
            offset.checked_mul(axis.len)?.checked_add(place?)
        })?;
        let index = self.values.start.checked_add(offset)?;
        Some(index..index.checked_add(1)?)
    }

    /// The place along each axis that a name picks, where `:` picks all.
    pub(super) fn places(&self, name: &str) -> Option<Vec<Option<usize>>> {
        let (_, subscripts) =
            label::split(name).filter(|x| x.0 == self.name && x.1.len() == self.axes.len())?;
        let place = |(axis, subscript): (&Axis, &str)| match subscript.trim() {
            ":" => Some(None),
            _ => axis.place(subscript).map(Some),
        };
        self.axes.iter().zip(subscripts).map(place).collect()
    }

    /// Its shape in words.
    pub(crate) fn extents(&self) -> String {
        match self.shape()[..] {
            [] => "a scalar".into(),
            [len] => format!("a vector of length {len}"),
            _ => format!(
                "a {} array",
                Vec::from_iter(self.axes.iter().map(|x| x.len.to_string())).join(" × ")
            ),
        }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let refuse = |part: &str, value: String, remedy: &str| {
            Err(Error::invalid(format!("the {part} of `{}`", self.name), value, remedy))
        };
        let shape = || format!("{:?}", self.shape());
        match self.constraint {
            _ if self.name.is_empty() => refuse("name", "empty".into(), "give it a name"),
            _ if self.values.is_empty() => refuse("shape", shape(), "give it at least one element"),
            Constraint::Interval(lower, upper)
                if !(lower < upper && lower.next_up() < upper)
                    || (lower.is_finite()
                        && upper.is_finite()
                        && (upper - lower).is_infinite()) =>
            {
                let remedy = "put the lower bound below the upper, a finite distance apart \
                              unless one is infinite";
                refuse("interval", format!("({lower:?}, {upper:?})"), remedy)
            }
            Constraint::Integer(least, most)
                if least > most || least.unsigned_abs().max(most.unsigned_abs()) > MAX_INTEGER =>
            {
                let remedy = "put the least value first, and keep both within ±2^53";
                refuse("range", format!("{least} to {most}"), remedy)
            }
            Constraint::CorrelationCholesky if self.shape() != [self.width(); 2] => {
                refuse("shape", shape(), "declare a Cholesky factor as a square matrix")
            }
            _ => Ok(()),
        }
    }
}
