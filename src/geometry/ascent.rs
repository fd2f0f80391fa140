//! One climb towards a mode, and the normal distribution that fits where it ends.

use super::Gaussian;
use super::hessian::{Bend, curvature};
use crate::Result;
use crate::density::Target;
use crate::math::eigen::symmetric_eigen;
use crate::math::matrix::Matrix;
use crate::math::optimise::{Axis, Candidate, Objective, climb};
use crate::math::vector::add_scaled;

const MOST_ITERATIONS: usize = 200;
/// Curvatures are trusted down to this share of the greatest. A flatter direction is stretched as
/// if it had that, and measured again.
const FLATTEST: f64 = 1e-4;

/// A climb from one start.
pub(crate) struct Ascent {
    pub best: Candidate,
    /// Where its gains first became as small as the fluctuations of a chain's log density. A chain
    /// should start here, because a hierarchy goes on rising into a narrow peak that has no mass.
    pub entry: Option<Candidate>,
    pub is_at_rest: bool,
}

impl Ascent {
    pub fn new(start: Candidate) -> Self {
        Self { best: start, entry: None, is_at_rest: false }
    }

    /// Climbs in the coordinates that `frame` whitens, until it is at rest or `is_over`.
    pub fn climb(
        &mut self,
        target: &mut Target,
        frame: &Gaussian,
        is_over: &mut dyn FnMut(&Self) -> bool,
    ) -> Result<()> {
        let origin = self.best.position.clone();
        let dimension = frame.dimension;
        let axes = vec![Axis { centre: 0.0, scale: 1.0, is_whole: false }; dimension];
        let mut best = Candidate { position: vec![0.0; dimension], value: self.best.value };
        let mut values = vec![best.value];
        self.is_at_rest = true;
        climb(
            &mut Whitened { target, frame, origin: &origin, position: Vec::new() },
            &axes,
            &mut best,
            &mut |reached| {
                place(frame, &origin, &reached.position, &mut self.best.position);
                self.best.value = reached.value;
                values.push(reached.value);
                let gain = |back: usize| {
                    values.iter().rev().nth(back).map_or(f64::INFINITY, |x| reached.value - x)
                };
                if self.entry.is_none() && gain(3) < 1.0 + 0.25 * dimension as f64 {
                    self.entry = Some(self.best.clone());
                }
                self.is_at_rest = values.len() < MOST_ITERATIONS;
                !self.is_at_rest || gain(4) < 1e-3 || is_over(self)
            },
        )
    }

    /// The place for a chain to start.
    pub fn entry(self) -> Candidate {
        self.entry.unwrap_or(self.best)
    }
}

/// The position at these whitened offsets from an origin.
fn place(frame: &Gaussian, origin: &[f64], offsets: &[f64], position: &mut Vec<f64>) {
    offsets.clone_into(position);
    frame.multiply(position);
    add_scaled(position, 1.0, origin);
}

struct Whitened<'a, 'target> {
    target: &'a mut Target<'target>,
    frame: &'a Gaussian,
    origin: &'a [f64],
    position: Vec<f64>,
}

impl Objective for Whitened<'_, '_> {
    fn value(&mut self, offsets: &[f64]) -> Result<f64> {
        place(self.frame, self.origin, offsets, &mut self.position);
        self.target.value(&self.position)
    }

    fn values(&mut self, offsets: &Matrix) -> Result<Vec<f64>> {
        let mut positions = Matrix::zeros(0, offsets.columns);
        for offsets in offsets.rows() {
            place(self.frame, self.origin, offsets, &mut self.position);
            positions.entries.extend_from_slice(&self.position);
        }
        self.target.values(&positions)
    }

    fn value_with_gradient(
        &mut self,
        offsets: &[f64],
        gradient: &mut [f64],
    ) -> Result<Option<f64>> {
        place(self.frame, self.origin, offsets, &mut self.position);
        let value = self.target.value_with_gradient(&self.position, gradient)?;
        self.frame.multiply_transposed(gradient);
        Ok(value)
    }
}

/// The curvature at the end of a climb.
pub(super) struct TopFit {
    pub gaussian: Gaussian,
    /// Whether the density falls away in every direction.
    pub is_top: bool,
    /// The ratio of the greatest curvature to the least, along the axes that it was measured on.
    pub condition: f64,
    /// What the slopes along those axes say is still to be gained.
    pub gain: f64,
    /// A step along which the density is all but level, if there is one.
    pub ridge: Option<Vec<f64>>,
}

impl TopFit {
    /// Measures along the axes of `frame`.
    pub fn new(
        target: &mut Target,
        at: &Candidate,
        frame: &Gaussian,
        with_gradient: bool,
    ) -> Result<Option<Self>> {
        let mut steps = frame.axes().scaled(0.5);
        let mut bends = Vec::new();
        for step in steps.rows_mut() {
            let Some(bend) = Bend::fit(target, at, step, with_gradient)? else { return Ok(None) };
            bends.push(bend);
        }
        let curvature = curvature(target, at, &steps, &bends)?;
        let is_top = bends.iter().all(|bend| bend.rise < 0.01);
        let gain = bends.iter().map(|x| (2.0 * x.rise + x.value).powi(2) / (8.0 * x.value)).sum();
        let (roots, correlations) = curvature.correlations();
        if frame.preconditioner().is_none()
            && correlations.sum_of_squares() < roots.len() as f64 + 0.01
        {
            let scales =
                Vec::from_iter(steps.diagonal().iter().zip(roots).map(|(x, root)| x / root));
            return Ok(Some(Self {
                gaussian: Gaussian::diagonal(&scales),
                is_top,
                condition: 1.0,
                gain,
                ridge: None,
            }));
        }
        let Some((values, vectors)) = symmetric_eigen(curvature) else { return Ok(None) };
        let least = values.iter().copied().fold(f64::INFINITY, f64::min);
        let most = values.iter().copied().fold(0.0, f64::max);
        let widths = Vec::from_iter(values.iter().map(|x| x.abs().max(FLATTEST * most).powf(-0.5)));
        let axes = vectors.times(&steps);
        let ridge =
            values.iter().position(|x| x.abs() < FLATTEST * most).map(|k| axes.row(k).to_vec());
        let covariance = Matrix::from_diagonal(&widths).times(&axes).gram();
        let Some(gaussian) = Gaussian::principal(&covariance) else { return Ok(None) };
        Ok(Some(Self {
            gaussian,
            is_top: is_top && least > 0.0,
            condition: most / least,
            gain,
            ridge,
        }))
    }
}
