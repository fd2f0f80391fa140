//! Fits each site by regressing its predictor's score on the predictor.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::density::WhitenedDensity;
use super::tilt::Tilt;
use crate::geometry::stand_in::Site;
use crate::math::variates::fill_normal;
use crate::math::vector::add_scaled;
use crate::sampler::Target;
use crate::{Generator, Result};

/// The shift of a predictor, relative to its size, over which its curvature is taken.
const SHIFT: f64 = 1e-5;
/// Each tilt costs a pass over the rows to measure and to store, so a model with more shapes than this,
/// such as one for each row, gets no tilts.
const MOST_TILTS: usize = 32;
/// The most Newton steps towards the mode, and the most halvings of each.
const MOST_STEPS: usize = 50;
/// A change in the log density that is not worth another step.
const SLIGHT_GAIN: f64 = 0.01;

/// The running moments of one site's predictor and score.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Moments {
    count: f64,
    mean: f64,
    mean_score: f64,
    /// The centred sum of the predictor's squares.
    squares: f64,
    /// The centred sum of its products with the score.
    products: f64,
}

impl Moments {
    fn add(&mut self, predictor: f64, score: f64) {
        let gap = predictor - self.mean;
        self.count += 1.0;
        self.mean += gap / self.count;
        self.mean_score += (score - self.mean_score) / self.count;
        self.squares += gap * (predictor - self.mean);
        self.products += gap * (score - self.mean_score);
    }

    fn site(self) -> Site {
        // In a heavy tail the curvature has the wrong sign. With its absolute value, the site still
        // points towards the peak.
        let curvature = (self.products / self.squares).abs();
        // A predictor that no effect moves has no curvature.
        let weight = if curvature.is_finite() { curvature } else { 0.0 };
        [weight, self.mean_score + weight * self.mean]
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Regression {
    /// One for each site.
    moments: Vec<Moments>,
}

impl Regression {
    pub fn observe(&mut self, predictors: &[f64], scores: &[f64]) {
        self.moments.resize(predictors.len(), Moments::default());
        for ((moments, &predictor), &score) in self.moments.iter_mut().zip(predictors).zip(scores) {
            if score.is_finite() {
                moments.add(predictor, score);
            }
        }
    }

    /// Observes some draws from the stand-in. What the `tilts` account for is taken out of the scores.
    pub fn sample(
        &mut self,
        pairs: usize,
        tilts: &[Tilt],
        density: &mut WhitenedDensity,
        target: &mut Target,
        rng: &mut Generator,
    ) {
        let shifts = vec![0.0; density.stand_in.predictors.len()];
        for values in opposite_draws(pairs, density, rng) {
            let mut scores = density.scores(&values, &shifts, target);
            for tilt in tilts {
                let (amount, _) = tilt.amount(values[tilt.index]);
                add_scaled(&mut scores, -amount, &tilt.slopes);
            }
            self.observe(&density.predictors(&values), &scores);
        }
    }

    pub fn sites(self) -> Vec<Site> {
        self.moments.into_iter().map(Moments::site).collect()
    }
}

/// The values at some draws from the stand-in at the t in use, in opposite pairs.
pub(super) fn opposite_draws(
    pairs: usize,
    density: &mut WhitenedDensity,
    rng: &mut Generator,
) -> Vec<Vec<f64>> {
    let mut u = vec![0.0; density.stand_in.elements.len()];
    let mut draws = Vec::new();
    for _ in 0..pairs {
        fill_normal(&mut u, rng);
        draws.push(density.values_at(&u).to_vec());
        negate(&mut u);
        draws.push(density.values_at(&u).to_vec());
    }
    draws
}

fn negate(values: &mut [f64]) {
    for value in values {
        *value = -*value;
    }
}

/// Measures how the scores change with each shape while the predictors stay at the centre of the stand-in. The
/// target's t must be in use, and is so again afterwards.
pub(super) fn tilts(density: &mut WhitenedDensity, target: &mut Target) -> Vec<Tilt> {
    let shapes = density.stand_in.shapes.clone();
    if shapes.len() > MOST_TILTS {
        return Vec::new();
    }
    let centre = density.values_at(&vec![0.0; density.stand_in.elements.len()]).to_vec();
    let predictors = density.predictors(&centre);
    let scores = density.scores(&centre, &vec![0.0; predictors.len()], target);
    let mut tilts = Vec::new();
    for index in shapes {
        let bounds = target.parameters().variable_at(index).constraint.bounds();
        let mut tilt = Tilt::new(index, bounds, centre[index]);
        let mut moved = centre.clone();
        moved[index] = tilt.nudged(centre[index]);
        density.choose_among(&moved);
        let mut shifts = predictors.clone();
        add_scaled(&mut shifts, -1.0, &density.predictors(&moved));
        let (amount, _) = tilt.amount(moved[index]);
        let mut has_effect = false;
        for (after, before) in density.scores(&moved, &shifts, target).into_iter().zip(&scores) {
            let slope = (after - before) / amount;
            let is_real = slope.is_finite() && slope.abs() > SHIFT * before.abs();
            tilt.slopes.push(if is_real { slope } else { 0.0 });
            has_effect |= is_real;
        }
        if has_effect {
            tilts.push(tilt);
        }
    }
    density.choose_among(&centre);
    tilts
}

/// The sites that match the score and the curvature of each predictor at some values, whose t is in use.
fn local_sites(
    values: &[f64],
    density: &mut WhitenedDensity,
    target: &mut Target,
    rng: &mut Generator,
) -> Vec<Site> {
    let predictors = density.predictors(values);
    let mut sizes = Vec::with_capacity(predictors.len());
    for (predictor, row) in predictors.iter().zip(&density.stand_in.predictors) {
        sizes.push(if row.is_empty() { 0.0 } else { SHIFT * predictor.abs().max(1.0) });
    }
    let mut secants = |sizes: &[f64]| {
        // With random signs, the predictors that one term reads do not shift together.
        let mut shifts = Vec::from_iter(sizes.iter().map(|&x| if rng.random() { x } else { -x }));
        let mut regression = Regression::default();
        for _ in 0..2 {
            let mut shifted = predictors.clone();
            add_scaled(&mut shifted, 1.0, &shifts);
            regression.observe(&shifted, &density.scores(values, &shifts, target));
            negate(&mut shifts);
        }
        regression.sites()
    };
    let mut sites = secants(&sizes);

    // Beside a kink there is a slope and no curvature, so look as far as the log density changes by 1.
    for (size, &[weight, score]) in sizes.iter_mut().zip(&sites) {
        let is_straight = *size > 0.0 && weight == 0.0 && score != 0.0;
        *size = if is_straight { score.abs().recip() } else { 0.0 };
    }
    if sizes.iter().any(|&size| size > 0.0) {
        for (k, [weight, _]) in secants(&sizes).into_iter().enumerate() {
            sites[k][0] += weight;
            sites[k][1] += weight * predictors[k];
        }
    }
    sites
}

/// Moves the effects towards their mode by damped Newton steps. Before each, `refit` makes the stand-in match the
/// density at some values, whose t is in use.
pub(super) fn climb(
    density: &mut WhitenedDensity,
    target: &mut Target,
    refit: &mut dyn FnMut(&[f64], &mut WhitenedDensity, &mut Target),
) -> Result<()> {
    let origin = vec![0.0; density.stand_in.elements.len()];
    for _ in 0..MOST_STEPS {
        let values = target.point().values().to_vec();
        refit(&values, density, target);
        density.choose_among(&values);
        // The mode is that of the effects, which for some are not the values.
        let before = target.point().log_density_of_values() + density.log_jacobian(&values);
        let mut trial = density.values_at(&origin).to_vec();
        let mut gain = 0.0;
        for _ in 0..MOST_STEPS {
            let value = target.log_density_of_values(&trial)?;
            gain = value + density.log_jacobian(&trial) - before;
            if gain > 0.0 {
                target.move_to_values(&trial, value);
            }
            if gain > -SLIGHT_GAIN {
                break;
            }
            for (trial, value) in trial.iter_mut().zip(&values) {
                *trial = 0.5 * (*trial + value);
            }
        }
        if gain.is_nan() || gain < SLIGHT_GAIN {
            break;
        }
    }
    Ok(())
}

/// Moves the effects to their mode, and returns the sites there. The target's t must be in use.
pub(super) fn at_mode(
    density: &mut WhitenedDensity,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Vec<Site>> {
    let mut sites = Vec::new();
    climb(density, target, &mut |values, density, target| {
        sites = local_sites(values, density, target, rng);
        density.set_sites(sites.clone());
    })?;
    Ok(sites)
}
