//! Where a chain starts.

use rand::RngExt;

use crate::density::{LogDensity, Parameters};
use crate::sampler::compose::BoxedState;
use crate::sampler::{BoxedSampler, Point, Sampler, Target};
use crate::{Error, Generator, Result};

/// Random starts tried for one chain. Half are drawn from the prior, if there is one.
const TRIES: u32 = 100;

/// The reach of the later ones, which seek the support.
const RADII: [f64; 6] = [3.0, 0.1, 3.0, 10.0, 1e-3, 100.0];
/// A longer range of integers is searched outwards from one value.
const SHORT_RANGE: f64 = 1e4;

/// The starting values that the user gave.
#[derive(Clone, Default, serde::Serialize)]
pub(super) struct Starts {
    /// All values of each chain.
    pub points: Option<Vec<Vec<f64>>>,
    /// Some values of all chains.
    pub named: Vec<(String, Vec<f64>)>,
}

impl Starts {
    /// Whether the user gave none.
    pub fn are_random(&self) -> bool {
        self.points.is_none() && self.named.is_empty()
    }

    /// The point and sampler state that chain `number` starts with.
    pub fn find(
        &self,
        number: usize,
        density: &mut dyn LogDensity,
        sampler: &BoxedSampler,
        rng: &mut Generator,
    ) -> Result<(Point, BoxedState)> {
        let given = self.given(number, density.parameters())?;
        let tries = if given.contains(&None) { TRIES } else { 1 };
        let mut point = Point::unplaced(density);
        let mut cause = String::new();
        for attempt in 0..tries {
            let mut target = Target::new(density, &mut point);
            let mut values = random_values(attempt, &mut target, rng);
            values
                .iter_mut()
                .zip(&given)
                .for_each(|(value, given)| *value = given.unwrap_or(*value));
            repair_integers(&mut target, &mut values, &given)?;
            match target.place(&values).and_then(|()| sampler.start(&mut target, rng)) {
                Ok(state) => return Ok((point, state)),
                Err(Error::InvalidPoint { cause: latest }) => cause = latest,
                Err(other) => return Err(other),
            }
        }
        if tries > 1 {
            cause = format!(
                "none of {TRIES} random starts is valid; at the last, {cause}. Give a start with \
                 `.start(name, values)` or `.starts(..)`, or declare the bounds of the support"
            );
        }
        Err(Error::InvalidStart { chain: number, cause })
    }

    /// The value given for each element, if any.
    fn given(&self, number: usize, parameters: &Parameters) -> Result<Vec<Option<f64>>> {
        let mut given = vec![None; parameters.len()];
        let mut fill = |what: &str, indices: std::ops::Range<usize>, values: &[f64]| {
            if values.len() != indices.len() {
                let cause =
                    format!("{what} has length {}, but needs {}", values.len(), indices.len());
                return Err(Error::InvalidStart { chain: number, cause });
            }
            given[indices].iter_mut().zip(values).for_each(|(slot, &value)| *slot = Some(value));
            Ok(())
        };
        if let Some(values) = self.points.as_ref().and_then(|points| points.get(number)) {
            fill("its start", 0..parameters.len(), values)?;
        }
        for (name, values) in &self.named {
            fill(&format!("the start of `{name}`"), parameters.indices(name)?, values)?;
        }
        // The other elements are random, and would seldom fit these.
        let is_partial =
            |given: &[Option<f64>]| given.contains(&None) && given.iter().any(Option::is_some);
        let mut linked = parameters.variables().iter().filter(|v| !v.constraint.is_elementwise());
        if let Some(variable) = linked.find(|v| v.rows().any(|(row, _)| is_partial(&given[row]))) {
            let cause = format!(
                "the elements of `{}` constrain each other, so give all of them a start",
                variable.name
            );
            return Err(Error::InvalidStart { chain: number, cause });
        }
        Ok(given)
    }
}

/// Values at random coordinates, or from the prior if it can be drawn from.
///
/// A vague prior starts a chain far out, so it is the second choice. With integers it is the
/// first: they often pick between modes, and R-hat sees only those that chains start in.
fn random_values(attempt: u32, target: &mut Target, rng: &mut Generator) -> Vec<f64> {
    let radius = if attempt < 10 { 1.0 } else { RADII[attempt as usize % RADII.len()] };
    let mut position = Vec::with_capacity(target.parameters().dimension());
    for variable in target.parameters().variables() {
        position.extend(variable.coordinates.clone().map(|_| {
            if !variable.is_integer() {
                return rng.random_range(-1.0..1.0) * radius;
            }
            // A long range is searched outwards from its value nearest to 0.
            let (least, most) = variable.constraint.bounds();
            let reach = if most - least <= SHORT_RANGE {
                SHORT_RANGE
            } else {
                8.0 * 1.5_f64.powi(attempt as i32)
            };
            let middle = 0.0_f64.clamp(least, most);
            rng.random_range(least.max(middle - reach) as i64..=most.min(middle + reach) as i64)
                as f64
        }));
    }
    let mut values = target.values_at(&position);
    if (2 * attempt < TRIES) == target.parameters().first_integer().is_some() {
        draw_from_prior(target, &mut values, rng);
    }
    values
}

/// Overwrites the values that have a prior to draw from, and says whether there is one.
pub(super) fn draw_from_prior(
    target: &mut Target,
    values: &mut [f64],
    rng: &mut Generator,
) -> bool {
    if let Some(structure) = target.density.structure() {
        structure.starts().draw(values, rng);
        return true;
    }
    let (prior, mut drawn) =
        (target.density.prior().filter(|prior| prior.defect().is_none()), values.to_vec());
    let is_drawn = prior.is_some_and(|prior| prior.draw(&mut drawn, rng).is_ok());
    if is_drawn {
        values.copy_from_slice(&drawn);
    }
    is_drawn
}

/// Changes the integers that make the density impossible, except those that are `given`.
///
/// A graph shows which terms each enters. Without one, they are all tried at their bounds.
pub(super) fn repair_integers(
    target: &mut Target,
    values: &mut [f64],
    given: &[Option<f64>],
) -> Result<()> {
    let variables = target.parameters().variables().iter().filter(|variable| variable.is_integer());
    let integers =
        variables.flat_map(|x| x.values.clone().map(|index| (index, x.constraint.bounds())));
    let free =
        Vec::from_iter(integers.filter(|(index, _)| given.get(*index).is_none_or(Option::is_none)));
    if free.is_empty()
        || target.parameters().violated(values).is_some()
        || target.log_density_of_values(values)?.is_finite()
    {
        return Ok(());
    }
    for &(index, (least, most)) in
        free.iter().take(if target.density.structure().is_some() { usize::MAX } else { 0 })
    {
        let first = values[index];
        let steps = (0..60).map(|k| (f64::from(k) + 1.0).max(1.5_f64.powi(k - 4).round()));
        let others = steps
            .flat_map(|step| [first + step, first - step])
            .filter(|x| (least..=most).contains(x));
        for value in [first].into_iter().chain(others).chain([first]) {
            values[index] = value;
            if matches!(target.density.block_log_density(&[index], values, None), Ok(Some(x)) if x.is_finite())
            {
                break;
            }
        }
    }
    for side in [0, 1] {
        if !target.log_density_of_values(values)?.is_finite() {
            free.iter()
                .filter(|(_, (least, most))| most - least <= SHORT_RANGE)
                .for_each(|&(index, (least, most))| values[index] = [most, least][side]);
        }
    }
    Ok(())
}
