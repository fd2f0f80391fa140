//! The global view of a hierarchy: a survey of its hyperparameters, with the effects integrated out by Laplace's method.
//!
//! The joint density has a spike in every funnel and too many dimensions, so no search of it shows these modes.

use crate::density::{Chart, Parameters, Target};
use crate::geometry::Gaussian;
use crate::geometry::mixture::{Seeding, Survey, Surveyed};
use crate::geometry::modes::{Mode, nearest};
use crate::geometry::valley::Valley;
use crate::math::order::sorted_by;
use crate::{Error, Generator, Result};

/// The draws that show the spread of the prior.
const PRIOR_DRAWS: usize = 16;
/// Climbs from so many of them must end in the one mode of an earlier fit, for the survey to stay near that.
const PRIOR_CLIMBS: usize = 4;

/// The log marginal density at some values of the hyperparameters.
pub(super) type Marginal<'a> = &'a mut dyn FnMut(&[f64], &mut Target) -> Result<f64>;

/// Some hyperparameters, and their indices among the target's values.
#[derive(Clone, Copy)]
pub(super) struct Hyperparameters<'a> {
    pub parameters: &'a Parameters,
    pub indices: &'a [usize],
    /// Whether an earlier fit has shown that they have one mode.
    pub had_one_mode: bool,
}

pub(super) struct Found {
    pub surveyed: Surveyed,
    /// The values of some draws, from the highest down.
    pub draws: Vec<Vec<f64>>,
    /// Whether a deep valley parts the start from the highest point.
    pub has_left_start: bool,
    /// Between some draws and the highest point.
    pub valleys: Vec<Valley>,
}

impl Hyperparameters<'_> {
    /// Surveys as far as the prior reaches, from the values `start`. `limit` may restrict the survey. `None` if it fails.
    pub fn survey(
        self,
        start: &[f64],
        marginal: Marginal,
        limit: impl FnOnce(Survey) -> Survey,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<Option<Found>> {
        let mut draws = Vec::new();
        for _ in 0..PRIOR_DRAWS {
            let mut values = target.point().values().to_vec();
            let Some(graph) = target.density.structure() else { break };
            graph.starts().draw(&mut values, rng);
            draws.push(Vec::from_iter(self.indices.iter().map(|&index| values[index])));
        }
        let mut evaluate = |values: &[f64], gradient: Option<&mut [f64]>| match gradient {
            Some(_) => Err(Error::NoGradient { sampler: "a survey" }),
            None => target.quietly(|target| marginal(values, target)),
        };
        Chart::with(self.parameters, &mut None, &mut evaluate, |chart| {
            if chart.place(start).is_err() {
                return crate::control::check().map(|()| None);
            }
            let positions = Vec::from_iter(draws.iter().filter_map(|draw| chart.position_of(draw)));
            let climbs = if self.had_one_mode { positions.len().min(PRIOR_CLIMBS) } else { 0 };
            let mut seeding =
                Seeding::from_point(&positions[..climbs], chart)?.covering(middle_of(&positions));
            let is_local = self.had_one_mode && seeding.seeds.len() == 1;
            seeding.are_all_known |= is_local;
            let own = seeding.seeds.get(nearest(&seeding.seeds, chart.point().position()));
            let first = own.map_or(chart.point().candidate(), Mode::top);
            let mut survey = Survey::new(seeding, chart);
            if is_local {
                survey = survey.local();
            }
            let surveyed = limit(survey).finish(chart, rng)?;
            let Some(fit) = surveyed.fit() else { return Ok(None) };
            let pairs =
                Vec::from_iter(fit.draws.iter().map(|draw| [draw.clone(), fit.top.clone()]));
            Ok(Some(Found {
                draws: fit.draws.iter().map(|draw| chart.values_at(&draw.position)).collect(),
                has_left_start: Valley::between(&[[first, fit.top.clone()]], chart)?[0].is_deep(),
                valleys: Valley::between(&pairs, chart)?,
                surveyed,
            }))
        })
    }
}

/// A normal distribution whose five standard deviations to either side span the middle half of some positions.
fn middle_of(positions: &[Vec<f64>]) -> Option<Gaussian> {
    let mut centre = Vec::new();
    let mut scales = Vec::new();
    for k in 0..positions.first()?.len() {
        let sorted = sorted_by(positions.iter().map(|position| position[k]), |&x| x);
        let [lower, upper] = [1, 3].map(|quarter| sorted[quarter * sorted.len() / 4]);
        centre.push(0.5 * (lower + upper));
        scales.push(0.1 * (upper - lower));
    }
    Some(Gaussian::diagonal(&scales).about(&centre))
}
