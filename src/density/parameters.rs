//! Named parameters and their layout in a flat vector.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Constraint;
use crate::error::{Error, Result, list};

/// The most elements that the parameters of one density may have.
pub(crate) const MAX_ELEMENTS: usize = 10_000_000;
/// Beyond this an `f64` no longer holds every whole number.
pub(crate) const MAX_INTEGER: u64 = 1 << 53;

/// The names, shapes and constraints of a density's parameters.
///
/// Their elements form one flat vector, in the order of declaration and matrices row by row.
/// Elements are named from 0: `beta[0]`, `m[1,2]`. A mistake such as a repeated name is
/// reported when the parameters are first used. There may be up to ten million elements.
///
/// ```
/// use ergodic::prelude::*;
///
/// let parameters = Parameters::new()
///     .positive("sigma")
///     .vector("weights", 3, Constraint::Simplex);
/// assert_eq!(parameters.names(), ["sigma", "weights[0]", "weights[1]", "weights[2]"]);
/// assert_eq!(parameters.indices("weights")?, 1..4);
/// assert_eq!(parameters.dimension(), 3); // the weights sum to 1
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters {
    variables: Vec<Variable>,
}

/// One declared parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Variable {
    pub name: String,
    /// Empty for a scalar, the length of a vector, or the rows and columns of a matrix.
    pub shape: Vec<usize>,
    pub constraint: Constraint,
    /// Its place among the values.
    pub values: Range<usize>,
    /// Its place among the unconstrained coordinates.
    pub coordinates: Range<usize>,
}

impl Parameters {
    /// No parameters yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a real number.
    pub fn real(self, name: &str) -> Self {
        self.add(name, &[], Constraint::Real)
    }

    /// Adds a number above zero.
    pub fn positive(self, name: &str) -> Self {
        self.add(name, &[], Constraint::Positive)
    }

    /// Adds a number between two bounds. For a bound on one side, make the other infinite.
    pub fn interval(self, name: &str, lower: f64, upper: f64) -> Self {
        self.add(name, &[], Constraint::Interval(lower, upper))
    }

    /// Adds a whole number from `least` to `most`, both included.
    pub fn integer(self, name: &str, least: i64, most: i64) -> Self {
        self.add(name, &[], Constraint::Integer(least, most))
    }

    /// Adds a vector.
    pub fn vector(self, name: &str, length: usize, constraint: Constraint) -> Self {
        self.add(name, &[length], constraint)
    }

    /// Adds a matrix, stored row by row.
    pub fn matrix(self, name: &str, rows: usize, columns: usize, constraint: Constraint) -> Self {
        self.add(name, &[rows, columns], constraint)
    }

    pub(crate) fn add(mut self, name: &str, shape: &[usize], constraint: Constraint) -> Self {
        let count = shape.iter().fold(1, |count: usize, &n| count.saturating_mul(n));
        let width = shape.last().map_or(1, |&width| width.max(1));
        let free = match constraint {
            Constraint::Simplex => count - count / width,
            Constraint::CorrelationCholesky => count.saturating_sub(width) / 2,
            _ => count,
        };
        let (value, coordinate) = (self.len(), self.dimension());
        self.variables.push(Variable {
            name: name.to_owned(),
            shape: shape.to_vec(),
            constraint,
            values: value..value.saturating_add(count),
            coordinates: coordinate..coordinate.saturating_add(free),
        });
        self
    }

    /// The number of elements, which is the length of the slice that a density gets.
    pub fn len(&self) -> usize {
        self.variables.last().map_or(0, |last| last.values.end)
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of unconstrained coordinates. A simplex and a Cholesky factor have fewer than
    /// they have elements.
    pub fn dimension(&self) -> usize {
        self.variables.last().map_or(0, |last| last.coordinates.end)
    }

    /// The name of each element.
    pub fn names(&self) -> Vec<String> {
        self.variables.iter().flat_map(Variable::element_names).collect()
    }

    /// Where a parameter (`"beta"`) or one element (`"beta[2]"`) is among the values.
    pub fn indices(&self, name: &str) -> Result<Range<usize>> {
        self.variables.iter().find_map(|variable| variable.indices(name)).ok_or_else(|| {
            Error::unknown(name, self.variables.iter().flat_map(Variable::element_names))
        })
    }

    pub(crate) fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The first parameter that takes whole numbers, if any does.
    pub(crate) fn first_integer(&self) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.is_integer())
    }

    /// The name of the element that an unconstrained coordinate belongs to.
    pub(crate) fn coordinate_name(&self, coordinate: usize) -> String {
        let index = self.coordinate_element(coordinate);
        let variable = self.variables.iter().find(|variable| variable.values.contains(&index));
        variable.map(|variable| variable.element_name(index)).unwrap_or_default()
    }

    /// The index of that element among the values.
    pub(crate) fn coordinate_element(&self, coordinate: usize) -> usize {
        self.free_elements().nth(coordinate).unwrap_or(0)
    }

    /// The index among the values of each unconstrained coordinate's element.
    pub(crate) fn free_elements(&self) -> impl Iterator<Item = usize> {
        let rows = self.variables.iter().flat_map(Variable::rows);
        rows.flat_map(|(values, coordinates)| values.start..values.start + coordinates.len())
    }

    /// Works out the other elements from the [free](Self::free_elements) ones. Where no value
    /// fits, they break their constraint.
    pub(crate) fn complete(&self, values: &mut [f64]) {
        for variable in &self.variables {
            for (row, _) in variable.rows() {
                let free = values[row.start..row.end - 1].iter();
                values[row.end - 1] = match variable.constraint {
                    Constraint::Simplex => 1.0 - free.sum::<f64>(),
                    Constraint::CorrelationCholesky => {
                        (1.0 - free.map(|x| x * x).sum::<f64>()).sqrt()
                    }
                    _ => continue,
                };
            }
        }
    }

    /// A point in words, for an error message.
    pub(crate) fn describe(&self, values: &[f64]) -> String {
        let names = self.variables.iter().flat_map(Variable::element_names);
        list(names.zip(values).map(|(name, value)| format!("{name} = {value:?}")))
    }

    /// Checks the declarations.
    pub(crate) fn validate(&self) -> Result<()> {
        if self.len() > MAX_ELEMENTS || self.dimension() == 0 {
            let remedy = format!("declare at least one free element and at most {MAX_ELEMENTS}");
            return Err(Error::invalid("the number of parameter elements", self.len(), remedy));
        }
        self.variables.iter().try_for_each(Variable::validate)?;
        let arrays = self.variables.iter().filter(|variable| !variable.shape.is_empty());
        let mut seen = HashSet::new();
        for name in arrays.map(|variable| variable.name.clone()).chain(self.names()) {
            if let Some(name) = seen.replace(name) {
                let name = format!("the parameter name `{name}`");
                return Err(Error::invalid(name, "used twice", "give each its own name"));
            }
        }
        Ok(())
    }

    /// The first parameter whose constraint `values` break, if any.
    #[inline]
    pub(crate) fn violated(&self, values: &[f64]) -> Option<&Variable> {
        self.variables.iter().find(|variable| !variable.contains(values))
    }

    /// Whether a continuous element is so near a bound, or so vast, that its position is lost.
    pub(crate) fn has_rounded(&self, values: &[f64]) -> bool {
        let mut continuous = self.variables.iter().filter(|variable| !variable.is_integer());
        continuous.any(|variable| {
            let (lower, upper) = variable.constraint.bounds();
            // An element of a simplex may reach 1, as the others keep the digits.
            let upper =
                if variable.constraint == Constraint::Simplex { f64::INFINITY } else { upper };
            variable.values.clone().any(|index| {
                let x = values[index];
                let near = (256.0 * f64::EPSILON * x.abs()).max(1e-300);
                (x.abs() > 1e300 || (x - lower).min(upper - x) < near)
                    && !variable.is_constant(index)
            })
        })
    }

    /// Writes the values at `position` and returns the log Jacobian.
    pub(crate) fn constrain(&self, position: &[f64], values: &mut [f64]) -> f64 {
        let mut log_jacobian = 0.0;
        for variable in &self.variables {
            if variable.constraint == Constraint::CorrelationCholesky {
                values[variable.values.clone()].fill(0.0);
            }
            for (row, free) in variable.rows() {
                log_jacobian += variable.constraint.constrain(&position[free], &mut values[row]);
            }
        }
        log_jacobian
    }

    /// Writes the position of `values`.
    pub(crate) fn unconstrain(&self, values: &[f64], position: &mut [f64]) {
        for variable in &self.variables {
            for (row, free) in variable.rows() {
                variable.constraint.unconstrain(&values[row], &mut position[free]);
            }
        }
    }

    /// Turns a gradient by the values into one by the position, with the log Jacobian's share
    /// if `jacobian` is set.
    pub(crate) fn pull_back(
        &self,
        position: &[f64],
        values: &[f64],
        by_value: &[f64],
        jacobian: bool,
        by_position: &mut [f64],
    ) {
        for variable in &self.variables {
            for (row, free) in variable.rows() {
                variable.constraint.pull_back(
                    &position[free.clone()],
                    &values[row.clone()],
                    &by_value[row],
                    f64::from(u8::from(jacobian)),
                    &mut by_position[free],
                );
            }
        }
    }
}

/// That many real parameters, named `x[0]`, `x[1]` and so on.
impl From<usize> for Parameters {
    fn from(count: usize) -> Self {
        Self::new().vector("x", count, Constraint::Real)
    }
}

impl Variable {
    pub fn is_integer(&self) -> bool {
        matches!(self.constraint, Constraint::Integer(..))
    }

    /// The length of a row.
    pub fn width(&self) -> usize {
        self.shape.last().map_or(1, |&width| width)
    }

    /// The values and coordinates of each stretch that the constraint treats as one.
    #[inline]
    pub fn rows(&self) -> impl Iterator<Item = (Range<usize>, Range<usize>)> + use<> {
        let (count, width) = match self.shape[..] {
            [rows, columns] if !self.constraint.is_elementwise() => (rows, columns),
            _ => (1, self.values.len()),
        };
        let (constraint, first, mut coordinate) =
            (self.constraint, self.values.start, self.coordinates.start);
        (0..count).map(move |row| {
            let (used, free) = match constraint {
                Constraint::Simplex => (width, width - 1),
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
    pub fn contains(&self, values: &[f64]) -> bool {
        self.rows().all(|(row, _)| {
            let above_diagonal = row.end..row.end.max(row.start + self.width());
            values[above_diagonal].iter().all(|&x| x == 0.0)
                && self.constraint.contains(&values[row])
        })
    }

    /// Whether an element has rounded to an open bound, and none lies beyond one.
    pub fn is_saturated(&self, values: &[f64]) -> bool {
        let ((lower, upper), values) = (self.constraint.bounds(), &values[self.values.clone()]);
        !self.is_integer()
            && values.iter().all(|x| (lower..=upper).contains(x))
            && values.iter().any(|&x| x == lower || x == upper)
    }

    /// Says how this variable's share of all the `values` breaks its constraint.
    pub fn violation(&self, values: &[f64]) -> String {
        let given = list(values[self.values.clone()].iter().map(|x| format!("{x:?}")));
        format!("`{}` is {given}, but must be {}", self.name, self.constraint)
    }

    /// Whether the constraint alone fixes the element at this index of all the values.
    pub fn is_constant(&self, index: usize) -> bool {
        let offset = index - self.values.start;
        match self.constraint {
            Constraint::Simplex => self.width() == 1,
            Constraint::CorrelationCholesky => {
                offset == 0 || offset % self.width() > offset / self.width()
            }
            Constraint::Integer(least, most) => least == most,
            _ => false,
        }
    }

    /// The name of the element at this index of all the values.
    pub fn element_name(&self, index: usize) -> String {
        let offset = index - self.values.start;
        match self.shape[..] {
            [] => self.name.clone(),
            [_] => format!("{}[{offset}]", self.name),
            _ => format!("{}[{},{}]", self.name, offset / self.width(), offset % self.width()),
        }
    }

    pub fn element_names(&self) -> impl Iterator<Item = String> {
        self.values.clone().map(|index| self.element_name(index))
    }

    fn indices(&self, name: &str) -> Option<Range<usize>> {
        let subscripts = name.strip_prefix(&self.name)?;
        if subscripts.is_empty() {
            return Some(self.values.clone());
        }
        let mut subscripts = subscripts.strip_prefix('[')?.strip_suffix(']')?.split(',');
        let mut offset: usize = 0;
        for &extent in &self.shape {
            let subscript = subscripts.next()?.trim().parse().ok().filter(|&i| i < extent)?;
            offset = offset.checked_mul(extent)?.checked_add(subscript)?;
        }
        let index = self.values.start.checked_add(offset)?;
        subscripts.next().is_none().then_some(index..index.checked_add(1)?)
    }

    fn validate(&self) -> Result<()> {
        let refuse = |part: &str, value: String, remedy: &str| {
            Err(Error::invalid(format!("the {part} of `{}`", self.name), value, remedy))
        };
        let shape = || format!("{:?}", self.shape);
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
            Constraint::CorrelationCholesky if self.shape != [self.width(); 2] => {
                refuse("shape", shape(), "declare a Cholesky factor as a square matrix")
            }
            _ => Ok(()),
        }
    }
}
