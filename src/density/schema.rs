//! What the columns of a table of draws are: elements of variables.

#[cfg(any(feature = "csv", feature = "zarr"))]
use std::collections::BTreeSet;
use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Axis, LogDensity, Role, Variable, label};
use crate::math::order::sorted_by;
use crate::{Error, Result};

/// Variables, and those of their elements that a table has, in its order.
///
/// A density gives one for its [derived quantities](super::LogDensity::derived).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub(crate) variables: Vec<Variable>,
    pub(crate) names: Vec<String>,
    pub(crate) elements: Vec<Element>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Element {
    pub variable: usize,
    /// Its index, within the variable's `values`.
    pub index: usize,
    pub kind: Kind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Kind {
    Continuous,
    Integer,
    /// Fixed by its constraint, like the zeros of a Cholesky factor.
    Constant,
    /// Computed from the parameters, so it may well be constant or discrete.
    Derived,
    /// A statistic that diagnostics or other programs understand, whichever block recorded it.
    Measured(Measure),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Measure {
    LogDensity,
    Evaluations,
    Acceptance,
    Divergent,
    Energy,
    StepSize,
    Steps,
    Depth,
    RoundTrips,
    Scans,
    LogEvidence,
    /// The Pareto k of draws that are only approximate. It marks them in every copy and file.
    ApproximationK,
}

impl Measure {
    const NAMES: [(Self, &str); 12] = [
        (Self::LogDensity, "log_density"),
        (Self::Evaluations, "evaluations"),
        (Self::Acceptance, "acceptance"),
        (Self::Divergent, "divergent"),
        (Self::Energy, "energy"),
        (Self::StepSize, "step_size"),
        (Self::Steps, "steps"),
        (Self::Depth, "depth"),
        (Self::RoundTrips, "round_trips"),
        (Self::Scans, "scans"),
        (Self::LogEvidence, "log_evidence"),
        (Self::ApproximationK, "approximation_k"),
    ];

    pub fn name(self) -> String {
        Self::NAMES[self as usize].1.to_owned()
    }

    /// What a sampler or a file means by `energy`, or by `energy[2]` for that of block 2.
    pub fn of(name: &str) -> Option<Self> {
        let plain = name.split('[').next()?;
        Self::NAMES.iter().find(|(_, known)| *known == plain).map(|(measure, _)| *measure)
    }
}

/// Some columns that make up a whole scalar or array.
#[cfg(any(feature = "csv", feature = "zarr"))]
pub(crate) struct Array<'a> {
    pub name: &'a str,
    /// Each axis, and the labels or numbers of its places that have columns.
    pub axes: Vec<(&'a Axis, Vec<String>)>,
    /// The columns, the last axis changing fastest.
    pub columns: Vec<usize>,
}

impl Schema {
    /// All elements of these variables.
    pub(crate) fn of(variables: impl IntoIterator<Item = Variable>) -> Self {
        let mut schema = Self::default();
        variables.into_iter().for_each(|variable| schema.add(variable));
        schema
    }

    /// What a run records of a density: its parameters, then its derived quantities.
    pub(crate) fn of_draws(density: &dyn LogDensity) -> Self {
        Self::of(density.parameters().variables().to_vec()).and(density.derived())
    }

    pub(crate) fn add(&mut self, variable: Variable) {
        for index in variable.values.clone() {
            let kind = match variable.role {
                Role::Parameter if variable.is_constant(index) => Kind::Constant,
                Role::Parameter if variable.is_integer() => Kind::Integer,
                Role::Parameter => Kind::Continuous,
                Role::Statistic => {
                    Measure::of(&variable.name).map_or(Kind::Derived, Kind::Measured)
                }
                Role::Derived | Role::Outcome | Role::Strain => Kind::Derived,
            };
            self.names.push(variable.element_name(index));
            self.elements.push(Element { variable: self.variables.len(), index, kind });
        }
        self.variables.push(variable);
    }

    pub(crate) fn statistics(names: &[String]) -> Self {
        Self::of(names.iter().map(|name| Variable::new(name, Vec::new(), Role::Statistic)))
    }

    /// The arrays that names from outside, like `m[1,2]`, imply. Elements stay scalars if they
    /// differ in their number of subscripts, or if their array has the name of something else.
    pub(crate) fn parse(names: Vec<String>, role: Role) -> Self {
        let taken: HashSet<&str> = names.iter().map(String::as_str).collect();
        let (mut groups, mut known) = (Vec::<(&str, Vec<_>)>::new(), HashMap::new());
        for (column, name) in names.iter().enumerate() {
            let parts =
                label::split(name).filter(|(array, _)| !array.is_empty() && !taken.contains(array));
            let (array, labels) = parts.unwrap_or((name, Vec::new()));
            let group = *known.entry(array).or_insert(groups.len());
            groups.resize(groups.len().max(group + 1), (array, Vec::new()));
            groups[group].1.push((column, labels));
        }
        let kind = if role == Role::Parameter { Kind::Continuous } else { Kind::Derived };
        let mut elements = vec![Element { variable: 0, index: 0, kind }; names.len()];
        let mut variables = Vec::new();
        for (array, members) in groups {
            let grid = grid(&members);
            for (member, (column, _)) in members.iter().enumerate() {
                match &grid {
                    None => variables.push(Variable::new(&names[*column], Vec::new(), role)),
                    Some((axes, _)) if member == 0 => {
                        variables.push(Variable::new(array, axes.clone(), role))
                    }
                    Some(_) => {}
                }
                elements[*column].variable = variables.len() - 1;
                elements[*column].index = grid.as_ref().map_or(0, |(_, indices)| indices[member]);
            }
        }
        Self { variables, names, elements }
    }

    /// The same columns, where the derived ones at the end make arrays by their subscripts, unless
    /// an earlier variable has such an array's name.
    pub(crate) fn with_derived_arrays(self) -> Self {
        let first = (0..self.len()).rfind(|&k| self.kind(k) != Kind::Derived).map_or(0, |k| k + 1);
        let (head, tail) = (
            self.select(&Vec::from_iter(0..first)),
            Self::parse(self.names[first..].to_vec(), Role::Derived),
        );
        let taken: HashSet<&str> = head.variables.iter().map(|x| &*x.name).collect();
        if tail.variables.iter().any(|x| taken.contains(&*x.name)) { self } else { head.and(tail) }
    }

    /// These columns, then those of `other`.
    pub(crate) fn and(mut self, other: Self) -> Self {
        let first = self.variables.len();
        self.elements
            .extend(other.elements.iter().map(|x| Element { variable: first + x.variable, ..*x }));
        self.variables.extend(other.variables);
        self.names.extend(other.names);
        self
    }

    /// Only these columns, and the variables that they belong to.
    pub(crate) fn select(&self, columns: &[usize]) -> Self {
        let (mut schema, mut kept) = (Self::default(), vec![None; self.variables.len()]);
        for &column in columns {
            let element = self.elements[column];
            let variable = *kept[element.variable].get_or_insert_with(|| {
                schema.variables.push(self.variable(column).clone());
                schema.variables.len() - 1
            });
            schema.names.push(self.names[column].clone());
            schema.elements.push(Element { variable, ..element });
        }
        schema
    }

    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    pub(crate) fn kind(&self, column: usize) -> Kind {
        self.elements[column].kind
    }

    pub(crate) fn variable(&self, column: usize) -> &Variable {
        &self.variables[self.elements[column].variable]
    }

    pub(crate) fn bounds(&self, column: usize) -> (f64, f64) {
        self.variable(column).constraint.bounds()
    }

    /// The columns of each variable.
    pub(crate) fn groups(&self) -> Vec<Vec<usize>> {
        let mut groups = vec![Vec::new(); self.variables.len()];
        self.elements.iter().enumerate().for_each(|(column, x)| groups[x.variable].push(column));
        groups
    }

    /// For each column, how many of its variable come before it.
    pub(crate) fn places(&self) -> Vec<usize> {
        let mut counts = vec![0..; self.variables.len()];
        self.elements.iter().filter_map(|element| counts[element.variable].next()).collect()
    }

    /// The columns with these names, where the name of an array stands for all its elements, and
    /// `:` for all places along an axis.
    pub(crate) fn find(&self, names: &[&str]) -> Result<Vec<usize>> {
        let (all, groups) = (Vec::from_iter(0..self.len()), self.groups());
        let arrays =
            self.variables.iter().map(Variable::name).zip(groups.iter().map(Vec::as_slice));
        let known: HashMap<_, _> =
            arrays.chain(self.names.iter().map(String::as_str).zip(all.chunks(1))).collect();
        let find = |name: &&str| {
            let picked = || {
                let (variable, columns) = self
                    .variables
                    .iter()
                    .zip(&groups)
                    .find(|x| Some(&*x.0.name) == label::split(name).map(|x| x.0))?;
                let wanted = variable.places(name)?;
                let is_wanted = |&column: &usize| {
                    let places = variable.subscripts(self.elements[column].index);
                    wanted
                        .iter()
                        .zip(places)
                        .all(|(wanted, place)| wanted.is_none_or(|x| x == place))
                };
                Some(Vec::from_iter(columns.iter().copied().filter(is_wanted)))
                    .filter(|x| !x.is_empty())
            };
            known
                .get(name)
                .map(|x| x.to_vec())
                .or_else(picked)
                .ok_or_else(|| Error::unknown(name, &self.names))
        };
        Ok(names.iter().map(find).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The statistics that measure this. One that stands for the whole transition comes first, and
    /// then those of blocks with an energy, so that the first of each measure belong together.
    pub(crate) fn measuring(&self, measure: Measure) -> Vec<usize> {
        let columns =
            (0..self.len()).filter(|&column| self.kind(column) == Kind::Measured(measure));
        sorted_by(columns, |&column| {
            let block = &self.names[column][measure.name().len()..];
            let is_first =
                block.is_empty() || self.names.contains(&(Measure::Energy.name() + block));
            block.len() as f64 + if is_first { 0.0 } else { 1e6 }
        })
    }

    /// The columns as whole arrays, for a format that has those. Elements that do not fill an
    /// array, or whose labels are not `is_fit`, are scalars under their full names.
    #[cfg(any(feature = "csv", feature = "zarr"))]
    pub(crate) fn arrays(&self, is_fit: &dyn Fn(&[String]) -> bool) -> Vec<Array<'_>> {
        let mut arrays = Vec::new();
        for (variable, columns) in self.variables.iter().zip(self.groups()) {
            let mut places = vec![BTreeSet::new(); variable.axes.len()];
            for &column in &columns {
                let subscripts = variable.subscripts(self.elements[column].index);
                places.iter_mut().zip(subscripts).for_each(|(seen, place)| _ = seen.insert(place));
            }
            let labels = |(axis, places): (&Axis, &BTreeSet<usize>)| {
                places.iter().map(|&k| axis.label(k)).collect()
            };
            let axes: Vec<Vec<String>> = variable.axes.iter().zip(&places).map(labels).collect();
            if axes.iter().map(Vec::len).product::<usize>() == columns.len()
                && axes.iter().all(|labels| is_fit(labels))
            {
                let columns = sorted_by(columns, |&column| self.elements[column].index as f64);
                arrays.extend((!columns.is_empty()).then_some(Array {
                    name: &variable.name,
                    axes: variable.axes.iter().zip(axes).collect(),
                    columns,
                }));
            } else {
                arrays.extend(columns.into_iter().map(|column| Array {
                    name: &self.names[column],
                    axes: Vec::new(),
                    columns: vec![column],
                }));
            }
        }
        arrays
    }
}

/// The axes that the labels of an array's elements span, and the index of each element.
fn grid(members: &[(usize, Vec<&str>)]) -> Option<(Vec<Axis>, Vec<usize>)> {
    let rank = members[0].1.len();
    members.iter().all(|(_, labels)| labels.len() == rank).then_some(())?;
    let (mut axes, mut indices, mut size) = (Vec::new(), vec![0; members.len()], 1_usize);
    for axis in 0..rank {
        let mut seen = HashSet::new();
        let labels = members.iter().map(|(_, labels)| labels[axis]).filter(|&x| seen.insert(x));
        // Numbers go in ascending order, and text as it comes.
        let labels =
            sorted_by(labels, |label| label.parse::<u64>().map_or(f64::INFINITY, |x| x as f64));
        let (len, places) = (labels.len(), labels.iter().zip(0..).collect::<HashMap<_, usize>>());
        size = size.checked_mul(len)?;
        indices
            .iter_mut()
            .zip(members)
            .for_each(|(k, (_, own))| *k = *k * len + places[&own[axis]]);
        let is_numbered =
            labels.iter().enumerate().all(|(place, label)| place.to_string() == *label);
        axes.push(Axis {
            len,
            labels: (!is_numbered)
                .then(|| labels.iter().map(|x| label::unquoted(x).into_owned()).collect()),
            ..Axis::default()
        });
    }
    Some((axes, indices))
}
