//! Which elements a block holds.

use serde::{Deserialize, Serialize};

use crate::density::{Constraint, Parameters, Variable};
use crate::error::{Error, Result, list};
use crate::sampler::Sampler;

/// One block's place among the target's values.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::sampler) struct Layout {
    /// Its elements, in the order they were named.
    pub named: Vec<usize>,
    /// The same, ascending.
    pub sorted: Vec<usize>,
    /// The block as parameters of its own, in the order of `sorted`.
    pub parameters: Parameters,
    /// Whether the block holds every continuous element and no integer.
    pub is_all_that_is_continuous: bool,
    /// The target's variables that the block has elements of.
    touched: Vec<usize>,
    /// Those that are ordered and partly outside the block, so `parameters` cannot express it.
    split: Vec<usize>,
}

fn invalid<T>(cause: String) -> Result<T> {
    Err(Error::InvalidBlocks { cause })
}

impl Layout {
    pub fn new(names: &[String], all: &Parameters) -> Result<Self> {
        let mut named = Vec::new();
        for name in names {
            named.extend(all.indices(name)?);
        }
        let mut sorted = named.clone();
        sorted.sort_unstable();
        sorted.dedup();
        if sorted.is_empty() || sorted.len() < named.len() {
            return invalid(format!(
                "the block {names:?} must name at least one element, and none twice"
            ));
        }
        let mut parameters = Parameters::new();
        let mut touched = Vec::new();
        let mut split = Vec::new();
        for (number, variable) in all.variables().iter().enumerate() {
            let position = |bound| sorted.partition_point(|&index| index < bound);
            let held = &sorted[position(variable.values.start)..position(variable.values.end)];
            if held.len() == variable.values.len() {
                parameters =
                    parameters.with(&variable.name, variable.axes.clone(), variable.constraint);
            } else if !held.is_empty() {
                parameters = add_part(parameters, variable, held)?;
                if !variable.constraint.is_elementwise() {
                    split.push(number);
                }
            }
            if !held.is_empty() {
                touched.push(number);
            }
        }
        parameters.centres =
            sorted.iter().filter_map(|&index| all.centres.get(index).copied()).collect();
        let continuous = all.variables().iter().filter(|variable| !variable.is_integer());
        let is_all_that_is_continuous =
            continuous.flat_map(|v| v.values.clone()).eq(sorted.iter().copied());
        Ok(Self { named, sorted, parameters, is_all_that_is_continuous, touched, split })
    }

    /// Whether `values` keep the orderings that reach beyond the block.
    pub fn keeps_order(&self, all: &Parameters, values: &[f64]) -> bool {
        self.split.iter().all(|&number| all.variables()[number].contains(values))
    }

    /// Whether the draw of an exact conditional can stand. One that has rounded to a bound cannot,
    /// and one that is out of bounds is an error.
    pub fn admits(&self, all: &Parameters, values: &[f64]) -> Result<bool> {
        let mut touched = self.touched.iter().map(|&number| &all.variables()[number]);
        match touched.find(|variable| !variable.contains(values)) {
            None => Ok(true),
            Some(variable)
                if variable.constraint != Constraint::CorrelationCholesky
                    && variable.is_saturated(values) =>
            {
                Ok(false)
            }
            Some(variable) => {
                invalid(format!("after an exact conditional, {}", variable.violation(values)))
            }
        }
    }
}

/// Declares the elements `held` of a variable that the block holds only part of.
fn add_part(mut parameters: Parameters, variable: &Variable, held: &[usize]) -> Result<Parameters> {
    let (constraint, width) = match variable.constraint {
        Constraint::Ordered => (Constraint::Real, 1),
        Constraint::PositiveOrdered => (Constraint::Positive, 1),
        Constraint::Simplex | Constraint::SumToZero => (variable.constraint, variable.width()),
        Constraint::CorrelationCholesky => (variable.constraint, variable.values.len()),
        elementwise => (elementwise, 1),
    };
    for row in held.chunks(width) {
        let offset = row[0] - variable.values.start;
        if !offset.is_multiple_of(width) || row.get(width - 1) != Some(&(row[0] + width - 1)) {
            let kind = match constraint {
                Constraint::Simplex => "simplex",
                Constraint::SumToZero => "sum-to-zero vector",
                _ => "Cholesky factor",
            };
            return invalid(format!(
                "the {kind} `{}` is split between blocks; keep it in one",
                variable.name
            ));
        }
        parameters = match constraint {
            Constraint::Simplex | Constraint::SumToZero => parameters.vector(
                &format!("{}[{}]", variable.name, offset / width),
                width,
                constraint,
            ),
            _ => parameters.with(&variable.element_name(row[0]), Vec::new(), constraint),
        };
    }
    Ok(parameters)
}

/// Names as a block keeps them.
pub(in crate::sampler) fn owned(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

/// Refuses a sampler that is confined to a block, if that leaves out some of the parameters.
pub(crate) fn require_covered(sampler: &impl Sampler, parameters: &Parameters) -> Result<()> {
    let mut covered = vec![sampler.block().is_none(); parameters.len()];
    for name in sampler.block().unwrap_or_default() {
        covered[parameters.indices(name)?].fill(true);
    }
    if !covered.contains(&false) {
        return Ok(());
    }
    let missing = parameters.names().into_iter().zip(covered).filter(|(_, is)| !is);
    let missing = list(missing.map(|(name, _)| format!("`{name}`")));
    Err(Error::InvalidBlocks { cause: format!("no block covers {missing}; add one that does") })
}
