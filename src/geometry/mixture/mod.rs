//! The global view of a target in few dimensions: a mixture of Student t's, and the [`Survey`] that fits it.
//!
//! The mixture has three parts. One lives on the parameters' own scale, and one on that of their logarithms, behind
//! shears that straighten curved ridges. The third is one wide t in unconstrained space, which bounds the weights.

mod aims;
mod curvature;
mod envelope;
mod fit;
mod fresh;
mod frontier;
mod matching;
mod outcome;
mod part;
mod points;
mod pool;
mod scale;
mod seeding;
mod shears;
mod student;
mod survey;
#[cfg(test)]
mod tests;
mod weights;

use rand::RngExt;
use serde::{Deserialize, Serialize};

pub(crate) use self::outcome::{GlobalFit, Surveyed};
use self::part::{Component, Part};
use self::scale::{OnEachScale, Scale, Support};
pub(crate) use self::seeding::Seeding;
use self::student::{Student, usual_freedom};
pub(crate) use self::survey::Survey;
use self::weights::{add_logs, normalise_logs};
use super::Gaussian;
use crate::Generator;
use crate::density::Parameters;
use crate::math::matrix::Matrix;
use crate::math::variates::{fill_normal, pick};

/// Beyond this dimension a survey needs more points than a Markov chain needs steps.
pub(crate) const LARGEST_DIMENSION: usize = 30;
/// The degrees of freedom of a wide t.
const WIDE_FREEDOM: u32 = 3;
/// The share of the wide t's in a mixture that is made from normal distributions alone.
const WIDE_SHARE_OF_MODES: f64 = 0.2;
/// A twentieth of the draws are always in the support, so this many tries for each are never needed.
const MOST_TRIES: usize = 1000;
/// The size of a local step lies between the best for a normal target and this share of that.
const SMALLEST_STEP: f64 = 0.1;
/// A point is wild if the other parts have under this share of the wide one's density there.
const WILD: f64 = 1e-3;

/// The rough operations that a survey spends on each point, beside its evaluation.
pub(crate) fn survey_operations(dimension: usize) -> f64 {
    2000.0 + 60.0 * (dimension * dimension) as f64
}

/// The same for drawing from its mixture.
pub(crate) fn draw_operations(dimension: usize) -> f64 {
    0.1 * survey_operations(dimension)
}

/// Whether every coordinate lies between two bounds.
pub(crate) fn is_box(parameters: &Parameters) -> bool {
    Support::of_each(parameters).into_iter().all(Support::is_bounded)
}

/// A distribution of positions. Some of its mass may lie outside the support.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StudentMixture {
    supports: Vec<Support>,
    /// The wide one is last.
    parts: Vec<Part>,
}

/// Draws from a mixture that are in the support.
pub(crate) struct Drawn {
    pub positions: Matrix,
    /// With those that were not.
    pub tries: usize,
}

/// A mixture's log density at some positions.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Densities {
    pub logs: Vec<f64>,
    /// Whether only the wide t reaches there.
    pub is_wild: Vec<bool>,
}

/// A step within one component.
pub(crate) struct LocalStep {
    pub position: Vec<f64>,
    /// The log of the component's density there over that at the start, in its own coordinates.
    pub log_ratio: f64,
}

impl StudentMixture {
    /// With a usual and a wide t for each of some weighted normal distributions. `None` if none is finite.
    pub fn of_normals<'g>(
        normals: impl IntoIterator<Item = (&'g Gaussian, f64)>,
        parameters: &Parameters,
    ) -> Option<Self> {
        let mut parts = [Part::empty(Scale::Unconstrained), Part::empty(Scale::Unconstrained)];
        for (gaussian, weight) in normals {
            let Some(usual) = student_of(gaussian) else { continue };
            let wide = Student::new(usual.centre.clone(), usual.lower.clone(), WIDE_FREEDOM)?;
            parts[0].components.push(Component::new(usual, weight));
            parts[1].components.push(Component::new(wide, weight));
        }
        parts[0].components.first()?;
        parts[0].weigh(1.0 - WIDE_SHARE_OF_MODES);
        parts[1].weigh(WIDE_SHARE_OF_MODES);
        Some(Self { supports: Support::of_each(parameters), parts: parts.into() })
    }

    pub fn dimension(&self) -> usize {
        self.supports.len()
    }

    pub fn component_count(&self) -> usize {
        self.components().count()
    }

    fn components(&self) -> impl Iterator<Item = (&Part, &Component)> + Clone {
        self.parts.iter().flat_map(|part| part.components.iter().map(move |x| (part, x)))
    }

    pub fn draw(&self, count: usize, rng: &mut Generator) -> Drawn {
        let components = Vec::from_iter(self.components());
        let weights = Vec::from_iter(components.iter().map(|(_, component)| component.weight));
        let mut positions = Matrix::zeros(0, self.dimension());
        positions.entries.reserve(count * self.dimension());
        let mut point = vec![0.0; self.dimension()];
        let mut scratch = point.clone();
        let mut tries = 0;
        while positions.height() < count {
            assert!(tries < MOST_TRIES * count, "the wide part is always in the support");
            tries += 1;
            let (part, component) = components[pick(weights.iter().copied(), rng).unwrap_or(0)];
            component.student.draw(&mut point, &mut scratch, rng);
            if part.make_position(&mut point, &self.supports) {
                positions.entries.extend_from_slice(&point);
            }
        }
        Drawn { positions, tries }
    }

    /// The log densities of all parts but the wide one, and of that.
    fn log_parts(&self, all: &OnEachScale) -> [Vec<f64>; 2] {
        let mut each = self.parts.iter().map(|part| part.log_densities(all.on(part.scale)));
        let wide = each.next_back().expect("there is a wide part");
        let mut fitted = each.next().unwrap_or_else(|| vec![f64::NEG_INFINITY; all.count()]);
        for other in each {
            add_logs(&mut fitted, &other, 0.0);
        }
        [fitted, wide]
    }

    fn log_densities_of(&self, all: &OnEachScale) -> Vec<f64> {
        let [mut logs, wide] = self.log_parts(all);
        add_logs(&mut logs, &wide, 0.0);
        logs
    }

    pub fn densities(&self, positions: &Matrix) -> Densities {
        let [mut logs, wide] = self.log_parts(&OnEachScale::new(positions, &self.supports));
        let is_wild =
            logs.iter().zip(&wide).map(|(fitted, wide)| *fitted < wide + WILD.ln()).collect();
        add_logs(&mut logs, &wide, 0.0);
        Densities { logs, is_wild }
    }

    pub fn log_density(&self, position: &[f64]) -> f64 {
        self.densities(&one_row(position)).logs[0]
    }

    /// Picks a component by its share of the density at `position`, and takes a normal step in its
    /// whitened coordinates. `None` if that leaves the support.
    pub fn local_step(&self, position: &[f64], rng: &mut Generator) -> Option<LocalStep> {
        let size = 2.4 / (self.dimension() as f64).sqrt() * SMALLEST_STEP.powf(rng.random());
        let all = OnEachScale::new(&one_row(position), &self.supports);
        let mut shares = Vec::new();
        for part in &self.parts {
            let scaled = all.on(part.scale);
            let each = part.evaluate(&part.sheared(&scaled.points)).densities;
            let densities = Vec::from_iter(each.iter().map(|densities| densities[0]));
            shares.extend(part.to_logs(densities, &vec![scaled.log_jacobians[0]; each.len()]));
        }
        normalise_logs(&mut shares);
        let (part, Component { student, .. }) = self.components().nth(pick(shares, rng)?)?;

        let start = part.sheared(&all.on(part.scale).points).point(0);
        let mut step = vec![0.0; start.len()];
        fill_normal(&mut step, rng);
        for z in &mut step {
            *z *= size;
        }
        let mut end = start.clone();
        student.displace(&mut end, &step);
        let log_ratio = student.log_kernel(&end) - student.log_kernel(&start);
        part.make_position(&mut end, &self.supports)
            .then_some(LocalStep { position: end, log_ratio })
    }
}

fn one_row(position: &[f64]) -> Matrix {
    Matrix { columns: position.len(), entries: position.to_vec() }
}

fn student_of(gaussian: &Gaussian) -> Option<Student> {
    let centre = gaussian.centre[..gaussian.dimension].to_vec();
    Student::of_axes(centre, &gaussian.axes(), usual_freedom(gaussian.dimension))
}
