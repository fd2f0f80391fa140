//! The two parts that a survey refits in each round, and the proposals that it makes of them.

use serde::{Deserialize, Serialize};

use super::matching::Weighted;
use super::part::{Component, Part};
use super::points::select;
use super::scale::{OnEachScale, Scale, Support};
use super::shears::Shears;
use super::student::{Student, usual_freedom};
use super::weights::{normalise, normalise_logs};
use super::{StudentMixture, WIDE_FREEDOM, student_of};
use crate::Result;
use crate::density::Target;
use crate::geometry::modes::Mode;
use crate::math::order::sorted_by;
use crate::math::vector::add_scaled;

/// The wide t has this share of a proposal, and is this many times as wide as the target.
const WIDE_SHARE: f64 = 0.05;
const WIDENING: f64 = 1.3;
/// The share of the next round that goes to a part's new components, and their weight as its fit begins.
const NEW_SHARE: f64 = 0.3;
const NEW_WEIGHT: f64 = 0.03;
/// Seeds get more, so that their points alone let the power leap to 1.
const LEAPING_SHARE: f64 = 0.8;
/// A new component goes to a point where the target is at least this many times the mixture.
const SHORTFALL: f64 = 3.0;
/// Among those, it goes where the weight times the shortfall to this power is greatest.
const SHORTFALL_POWER: i32 = 3;
/// The shortfall counts up to this. A point without mass can have any, and would get a component in every round.
const MOST_SHORTFALL: f64 = 20.0;
/// Without a curvature, it is the nearest one shrunk by this.
const SHRINKING: f64 = 0.7;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Fit {
    pub supports: Vec<Support>,
    parts: [Part; 2],
    /// For each part, the components that no points have been drawn from yet.
    new: [Vec<Student>; 2],
    /// Whether those are seeds that get most of the next round.
    pub is_leaping: bool,
    wide: Option<Student>,
}

/// The points of a pool that have weight under the target or under the last proposal.
pub(super) struct Active<'a> {
    pub all: &'a OnEachScale,
    pub indices: Vec<usize>,
    /// Theirs under the target.
    pub weights: Vec<f64>,
    pub log_proposals: Vec<f64>,
}

impl Fit {
    pub fn new(supports: Vec<Support>) -> Self {
        let parts = [Part::empty(Scale::Own), Part::empty(Scale::Log)];
        Self { supports, parts, new: Default::default(), is_leaping: false, wide: None }
    }

    /// Gives each part a new component for each seed, as wide as that is under the target to this power.
    pub fn sow(&mut self, seeds: &[Mode], power: f64) {
        let widened = |seed: &Mode| student_of(&seed.gaussian)?.widened(power.sqrt().recip());
        for student in seeds.iter().filter_map(widened) {
            for (part, new) in self.parts.iter().zip(&mut self.new) {
                new.extend(student.through(|rows| part.coordinates(&rows, &self.supports)));
            }
        }
    }

    pub fn new_components(&self) -> usize {
        self.new.iter().map(Vec::len).sum()
    }

    /// Fits the components, and first the shears if it is given weights of the whole pool for those.
    pub fn refit(&mut self, active: &Active, for_shears: Option<&[f64]>) {
        let Active { all, indices, weights, log_proposals } = active;
        self.is_leaping = false;
        let positions = all.on(Scale::Unconstrained).points.select(indices);
        let wide = Student::of_points(&positions, weights, WIDE_FREEDOM);
        self.wide = wide.and_then(|wide| wide.widened(WIDENING)).or(self.wide.take());

        for (k, part) in self.parts.iter_mut().enumerate() {
            let scaled = all.on(part.scale).select(indices);
            let weight = NEW_WEIGHT.min((self.new[k].len() as f64).recip());
            part.components.extend(self.new[k].drain(..).map(|x| Component::new(x, weight)));
            part.weigh(1.0);
            if let (Scale::Log, Some(weights)) = (part.scale, for_shears) {
                let mut weights = select(weights, indices);
                normalise(&mut weights);
                part.set_shears(Shears::fit(&scaled.points, &weights));
            }
            let points = part.sheared(&scaled.points).into_owned();
            let log_offsets =
                Vec::from_iter(scaled.log_jacobians.iter().zip(log_proposals).map(|(a, b)| a - b));
            let sample = Weighted { points: &points, weights, log_offsets: &log_offsets };
            part.refit(&sample);
        }
    }

    /// Gives each part a component at a point where the mixture falls short of these weights. Given the `power` of
    /// the target, it measures the curvature there.
    pub fn extend(
        &mut self,
        active: &Active,
        weights: &[f64],
        power: Option<f64>,
        target: &mut Target,
    ) -> Result<()> {
        let Some(mixture) = self.proposal(1.0) else { return Ok(()) };
        let mut own = mixture.log_densities_of(&active.all.select(&active.indices));
        add_scaled(&mut own, -1.0, &active.log_proposals);
        normalise_logs(&mut own);
        let mut urgent = Vec::new();
        for (&index, own) in active.indices.iter().zip(own) {
            let shortfall = weights[index] / own;
            if shortfall > SHORTFALL {
                let urgency = weights[index] * shortfall.min(MOST_SHORTFALL).powi(SHORTFALL_POWER);
                urgent.push((index, urgency));
            }
        }
        let urgent = sorted_by(urgent, |&(_, urgency)| -urgency);
        // The sheared part is the better at following an arm, so it goes first.
        for (part, (index, _)) in [1, 0].into_iter().zip(urgent) {
            self.add_component(part, &active.all.select(&[index]), power, target)?;
        }
        Ok(())
    }

    /// Gives both parts a component at this position.
    pub fn extend_to(&mut self, at: &OnEachScale, target: &mut Target) -> Result<()> {
        (0..self.parts.len()).try_for_each(|part| self.add_component(part, at, Some(1.0), target))
    }

    fn add_component(
        &mut self,
        index: usize,
        at: &OnEachScale,
        power: Option<f64>,
        target: &mut Target,
    ) -> Result<()> {
        let part = &self.parts[index];
        let point = part.sheared(&at.on(part.scale).points);
        let each = part.components.iter().zip(part.evaluate(&point).densities);
        let Some((Component { student: nearest, .. }, _)) =
            each.max_by(|(_, a), (_, b)| a[0].total_cmp(&b[0]))
        else {
            return Ok(());
        };
        let centre = point.point(0);
        self.new[index].extend(match power {
            Some(power) => part.curved_student((centre, nearest), power, &self.supports, target)?,
            None => Student::new(
                centre,
                nearest.lower.clone().scaled(SHRINKING),
                usual_freedom(point.dimension),
            ),
        });
        Ok(())
    }

    /// Each component's share is raised to this `power`, which favours the light ones. `None` before there is a fit.
    pub fn proposal(&self, power: f64) -> Option<StudentMixture> {
        let new_share = if self.is_leaping { LEAPING_SHARE } else { NEW_SHARE };
        let mut parts = Vec::new();
        for (part, new) in self.parts.iter().zip(&self.new) {
            let mut part = part.clone();
            for component in &mut part.components {
                component.weight *= component.share.powf(power - 1.0);
            }
            part.weigh(1.0 - new_share);
            let each = new_share / new.len() as f64;
            part.components.extend(new.iter().map(|x| Component::new(x.clone(), each)));
            if !part.components.is_empty() {
                parts.push(part);
            }
        }
        let each = (1.0 - WIDE_SHARE) / parts.len() as f64;
        parts.first()?;
        for part in &mut parts {
            part.weigh(each);
        }
        let components = vec![Component::new(self.wide.clone()?, WIDE_SHARE)];
        parts.push(Part { components, ..Part::empty(Scale::Unconstrained) });
        Some(StudentMixture { supports: self.supports.clone(), parts })
    }
}

impl<'a> Active<'a> {
    pub fn new(
        all: &'a OnEachScale,
        indices: Vec<usize>,
        weights: &[f64],
        log_proposals: &[f64],
    ) -> Self {
        let mut weights = select(weights, &indices);
        normalise(&mut weights);
        Self { all, log_proposals: select(log_proposals, &indices), weights, indices }
    }
}
