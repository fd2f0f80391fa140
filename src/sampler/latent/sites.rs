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
/// Each tilt costs a pass over the rows to measure and to store, so a shape for each row gets none.
const MOST_TILTS: usize = 32;
/// The most Newton steps towards the mode, and the most halvings of each.
const MOST_STEPS: usize = 50;
/// A change in the log density that is not worth another step.
const SLIGHT_GAIN: f64 = 0.01;

/// For each site: the count, the means of predictor and score, and their centred sums of products.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Regression(Vec<[f64; 5]>);

impl Regression {
    pub fn observe(&mut self, predictors: &[f64], scores: &[f64]) {
        self.0.resize(predictors.len(), [0.0; 5]);
        for ((sums, &x), &score) in
            self.0.iter_mut().zip(predictors).zip(scores).filter(|x| x.1.is_finite())
        {
            let [count, mean, mean_score, squares, products] = sums;
            let gap = x - *mean;
            *count += 1.0;
            (*mean, *mean_score) =
                (*mean + gap / *count, *mean_score + (score - *mean_score) / *count);
            (*squares, *products) =
                (*squares + gap * (x - *mean), *products + gap * (score - *mean_score));
        }
    }

    /// Observes some draws from the stand-in at the t in use, in opposite pairs. What the `tilts`
    /// account for is taken out of the scores.
    pub fn sample(
        &mut self,
        pairs: usize,
        tilts: &[Tilt],
        density: &mut WhitenedDensity,
        target: &mut Target,
        rng: &mut Generator,
    ) {
        let (mut u, shifts) = (
            vec![0.0; density.stand_in.elements.len()],
            vec![0.0; density.stand_in.predictors.len()],
        );
        for k in 0..2 * pairs {
            if k % 2 == 0 {
                fill_normal(&mut u, rng)
            } else {
                u.iter_mut().for_each(|x| *x = -*x)
            }
            let values = density.values_at(&u).to_vec();
            let mut scores = density.scores(&values, &shifts, target);
            for tilt in tilts {
                add_scaled(&mut scores, -tilt.amount(values[tilt.index]).0, &tilt.slopes);
            }
            self.observe(&density.predictors(&values), &scores);
        }
    }

    pub fn sites(self) -> Vec<Site> {
        let site = |[_, mean, mean_score, squares, products]: [f64; 5]| {
            // In a heavy tail the curvature has the wrong sign, and its size leads back to the peak.
            let curvature = (products / squares).abs();
            // A predictor that no effect moves has none.
            let weight = if curvature.is_finite() { curvature } else { 0.0 };
            [weight, mean_score + weight * mean]
        };
        self.0.into_iter().map(site).collect()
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
            shifts.iter_mut().for_each(|x| *x = -*x);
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

/// Moves the effects towards their mode by damped Newton steps, and returns the sites there. The
/// target's t must be in use.
pub(super) fn at_mode(
    density: &mut WhitenedDensity,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Vec<Site>> {
    let (mut sites, origin) = (Vec::new(), vec![0.0; density.stand_in.elements.len()]);
    for _ in 0..MOST_STEPS {
        let (values, before) =
            (target.point().values().to_vec(), target.point().log_density_of_values());
        sites = local_sites(&values, density, target, rng);
        density.set_sites(sites.clone());
        density.choose_among(&values);
        let mut trial = density.values_at(&origin).to_vec();
        for _ in 0..MOST_STEPS {
            let value = target.log_density_of_values(&trial)?;
            if value > before {
                target.move_to_values(&trial, value);
                break;
            }
            if value > before - SLIGHT_GAIN {
                break;
            }
            trial.iter_mut().zip(&values).for_each(|(trial, x)| *trial = 0.5 * (*trial + x));
        }
        if target.point().log_density_of_values() < before + SLIGHT_GAIN {
            break;
        }
    }
    Ok(sites)
}
