//! Named parameters and their layout in a flat vector.

use std::collections::HashSet;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Axis, Constraint, Role, Variable};
use crate::error::{Error, Result, list};
use crate::memory::{NUMBERS_PER_NAME, require_room};

/// The most elements that the parameters of one density may have.
pub(crate) const MAX_ELEMENTS: usize = 10_000_000;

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
    /// For each element, the middle of its turn if it is an angle, and else 0. Empty if all are 0.
    #[serde(default)]
    pub(crate) centres: Vec<f64>,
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

    /// Adds an [angle](Constraint::Circular) in radians.
    pub fn circular(self, name: &str) -> Self {
        self.add(name, &[], Constraint::Circular)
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

    fn add(self, name: &str, shape: &[usize], constraint: Constraint) -> Self {
        self.with(name, Axis::numbered(shape), constraint)
    }

    pub(crate) fn with(mut self, name: &str, axes: Vec<Axis>, constraint: Constraint) -> Self {
        let variable = Variable::new(name, axes, Role::Parameter);
        let (count, width) = (variable.values.len(), variable.width().max(1));
        let free = match constraint {
            Constraint::Simplex | Constraint::SumToZero => count - count / width,
            Constraint::CorrelationCholesky => count.saturating_sub(width) / 2,
            _ => count,
        };
        let span = |start: usize, len| start..start.saturating_add(len);
        let (values, coordinates) = (span(self.len(), count), span(self.dimension(), free));
        self.variables.push(Variable { constraint, values, coordinates, ..variable });
        self
    }

    /// Notes that an array without labels means what it does only under the levels with this digest.
    pub(crate) fn tie_to(&mut self, place: usize, levels: u64) {
        let axes = &mut self.variables[place].axes;
        if axes.iter().all(|axis| axis.labels.is_none())
            && let Some(axis) = axes.first_mut()
        {
            axis.data = Some(axis.data.unwrap_or(0).rotate_left(1) ^ levels);
        }
    }

    /// Notes a statistic of the data beside the variable at this place.
    pub(crate) fn note_statistic(&mut self, place: usize, statistic: super::FittedStatistic) {
        self.variables[place].statistics.push(statistic);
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

    /// The parameters, in the order of declaration.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The first parameter that takes whole numbers, if any does.
    pub(crate) fn first_integer(&self) -> Option<&Variable> {
        self.variables.iter().find(|variable| variable.is_integer())
    }

    /// Says whether there is such a variable.
    pub(crate) fn hide(&mut self, name: &str) -> bool {
        let Some(variable) = self.variables.iter_mut().rfind(|x| x.name == name) else {
            return false;
        };
        variable.is_hidden = true;
        true
    }

    /// The unconstrained coordinates of the parameters that are not integers.
    pub(crate) fn continuous_coordinates(&self) -> impl Iterator<Item = usize> {
        self.variables.iter().filter(|v| !v.is_integer()).flat_map(|v| v.coordinates.clone())
    }

    /// The parameter that the element at this index belongs to, by its place among them.
    pub(crate) fn variable_of(&self, index: usize) -> usize {
        self.variables.partition_point(|variable| variable.values.end <= index)
    }

    pub(crate) fn variable_at(&self, index: usize) -> &Variable {
        &self.variables[self.variable_of(index)]
    }

    /// The number of ways to set some integer elements.
    pub(crate) fn states(&self, group: &[usize]) -> f64 {
        group.iter().map(|&index| self.variable_at(index).states()).product()
    }

    /// Sets some integer elements in the way with this number.
    pub(crate) fn set_state(&self, group: &[usize], mut state: usize, values: &mut [f64]) {
        for &index in group {
            let variable = self.variable_at(index);
            values[index] =
                variable.constraint.bounds().0 + (state % variable.states() as usize) as f64;
            state /= variable.states() as usize;
        }
    }

    /// The names of the integer parameters, or of the others.
    pub(crate) fn variable_names(&self, is_integer: bool) -> Vec<String> {
        self.variables
            .iter()
            .filter(|v| v.is_integer() == is_integer)
            .map(|v| v.name.clone())
            .collect()
    }

    /// The name of the element that an unconstrained coordinate belongs to.
    pub(crate) fn coordinate_name(&self, coordinate: usize) -> String {
        let index = self.coordinate_element(coordinate);
        self.variables[self.variable_of(index)].element_name(index)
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
                    Constraint::SumToZero => -free.sum::<f64>(),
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
        let job = format_args!("{} parameters", self.len());
        require_room(NUMBERS_PER_NAME * self.len(), job, "declare fewer")?;
        let arrays = self.variables.iter().filter(|variable| !variable.axes.is_empty());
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
        values.iter_mut().zip(&self.centres).for_each(|(value, centre)| *value += centre);
        log_jacobian
    }

    /// Writes the position of `values`.
    pub(crate) fn unconstrain(&self, values: &[f64], position: &mut [f64]) {
        let offsets =
            Vec::from_iter(values.iter().zip(&self.centres).map(|(value, centre)| value - centre));
        let values = if offsets.is_empty() { values } else { &offsets };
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
