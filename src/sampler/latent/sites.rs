//! Fits each site by regressing its predictor's score on the predictor.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::map::Map;
use crate::geometry::stand_in::Site;
use crate::math::variates::fill_normal;
use crate::math::vector::add_scaled;
use crate::sampler::Target;
use crate::{Generator, Result};

/// The shift of a predictor, relative to its size, over which its curvature is taken.
const SHIFT: f64 = 1e-5;

/// For each site: the count, the means of predictor and score, and their centred sums of products.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Regression(Vec<[f64; 5]>);

impl Regression {
    fn observe(&mut self, predictors: &[f64], scores: &[f64]) {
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

    /// Observes some draws from the stand-in at the t in use, in opposite pairs.
    pub fn sample(
        &mut self,
        pairs: usize,
        map: &mut Map,
        target: &mut Target,
        rng: &mut Generator,
    ) {
        let (mut u, shifts) =
            (vec![0.0; map.stand_in.elements.len()], vec![0.0; map.stand_in.predictors.len()]);
        for k in 0..2 * pairs {
            if k % 2 == 0 {
                fill_normal(&mut u, rng)
            } else {
                u.iter_mut().for_each(|x| *x = -*x)
            }
            let values = map.values_at(&u).to_vec();
            self.observe(&map.predictors(&values), &map.scores(&values, &shifts, target));
        }
    }

    pub fn sites(self) -> Vec<Site> {
        let site = |[_, mean, mean_score, squares, products]: [f64; 5]| {
            // In a heavy tail the curvature has the wrong sign, and its size leads back to the peak.
            let weight = Some(products / squares).filter(|x| x.is_finite()).unwrap_or(0.0).abs();
            [weight, mean_score + weight * mean]
        };
        self.0.into_iter().map(site).collect()
    }
}

/// Moves the effects towards their mode by damped Newton steps, and returns the sites there. The
/// target's t must be in use.
pub(super) fn at_mode(
    steps: usize,
    map: &mut Map,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<Vec<Site>> {
    let (mut sites, origin) = (Vec::new(), vec![0.0; map.stand_in.elements.len()]);
    for _ in 0..steps {
        let (values, before) =
            (target.point().values().to_vec(), target.point().log_density_of_values());
        let (predictors, mut regression) = (map.predictors(&values), Regression::default());
        // With random signs, the predictors that one term reads do not shift together.
        let shift = |x: &f64| SHIFT * x.abs().max(1.0) * if rng.random() { 1.0 } else { -1.0 };
        let mut shifts = Vec::from_iter(predictors.iter().map(shift));
        for _ in 0..2 {
            let mut shifted = predictors.clone();
            add_scaled(&mut shifted, 1.0, &shifts);
            regression.observe(&shifted, &map.scores(&values, &shifts, target));
            shifts.iter_mut().for_each(|x| *x = -*x);
        }
        sites = regression.sites();
        map.set_sites(sites.clone());
        map.choose_among(&values);
        let mut trial = map.values_at(&origin).to_vec();
        for _ in 0..30 {
            let value = target.log_density_of_values(&trial)?;
            if value > before {
                target.move_to_values(&trial, value);
                break;
            }
            if value > before - 0.01 {
                break;
            }
            trial.iter_mut().zip(&values).for_each(|(trial, x)| *trial = 0.5 * (*trial + x));
        }
        if target.point().log_density_of_values() < before + 0.01 {
            break;
        }
    }
    Ok(sites)
}
