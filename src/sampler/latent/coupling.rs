//! How much the whitened effects u say about the hyperparameters t. It is nothing where the stand-in is exact.

use super::density::WhitenedDensity;
use crate::math::variates::fill_normal;
use crate::sampler::Target;
use crate::{Generator, Result, stats};

const DRAWS: usize = 8;
/// The coupling where the density is not finite at some draws, or the fit is so poor that t has not moved.
const GREATEST: f64 = 100.0;

/// The variance over u of the change in the log density between two `typical` t, for a middling pair.
/// The t in use stays so.
pub(super) fn coupling(
    typical: &[Vec<f64>],
    density: &mut WhitenedDensity,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<f64> {
    let own = density.t().to_vec();
    let mut draws = vec![vec![0.0; density.stand_in.elements.len()]; DRAWS];
    for u in &mut draws {
        fill_normal(u, rng);
    }
    let mut log_densities: Vec<Vec<f64>> = Vec::new();
    for t in typical {
        density.choose(t, false);
        let each = draws.iter().map(|u| density.evaluate(u, None, target));
        log_densities.push(each.collect::<Result<_>>()?);
    }
    density.choose(&own, true);

    let mut variances = Vec::new();
    for (k, later) in log_densities.iter().enumerate() {
        for (earlier, t) in log_densities[..k].iter().zip(typical) {
            if !t.is_empty() && *t == typical[k] {
                variances.push(GREATEST);
                continue;
            }
            let changes = Vec::from_iter(later.iter().zip(earlier).map(|(a, b)| a - b));
            variances.push(stats::sd(&[&changes]).powi(2).min(GREATEST));
        }
    }
    variances.sort_by(f64::total_cmp);
    Ok(variances[variances.len() / 2])
}
