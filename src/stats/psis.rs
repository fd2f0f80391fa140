//! Pareto smoothing of importance ratios.
//!
//! The method is that of Vehtari, Simpson, Gelman, Yao and Gabry (2024), with the generalised
//! Pareto fit of Zhang and Stephens (2009).

use crate::math::order::sorted_by;
use crate::math::special::log_sum_exp;
use crate::math::vector::largest;

/// Above this Pareto k, importance ratios have no finite variance.
pub const FINITE_VARIANCE_K: f64 = 0.5;

/// The fewest ratios that a tail is fitted to.
const SHORTEST_TAIL: usize = 5;
/// Log ratios closer than this differ by rounding alone.
const ROUNDING: f64 = 1e-8;

/// Smoothed importance weights and their diagnostic.
#[derive(Clone, Debug)]
pub struct Smoothed {
    /// The shape of the ratios' upper tail: they have about 1/k finite moments. It is −∞ where the
    /// largest ratios are all equal, and +∞ where too few draws carry weight for a fit.
    pub pareto_k: f64,
    /// The logarithms of weights that sum to 1, in the order of the ratios.
    pub log_weights: Vec<f64>,
}

/// The largest Pareto k at which this many draws give a reliable estimate.
pub fn pareto_k_threshold(draws: usize) -> f64 {
    (1.0 - 1.0 / (draws as f64).log10()).min(0.7)
}

/// Replaces the largest ratios by quantiles of a generalised Pareto distribution fitted to them.
///
/// `r_eff` is the effective sample size over the number of draws: 1 for independent ones. Ratios
/// may be infinite; a NaN makes every weight NaN.
pub fn smooth(log_ratios: &[f64], r_eff: f64) -> Smoothed {
    let largest = largest(log_ratios);
    // The comparison keeps ∞ − ∞ out.
    let shifted = |&ratio: &f64| if ratio == largest { 0.0 } else { ratio - largest };
    let mut log_weights: Vec<f64> = log_ratios.iter().map(shifted).collect();
    let pareto_k = if largest.is_finite() && !log_weights.iter().any(|weight| weight.is_nan()) {
        smooth_tail(&mut log_weights, r_eff)
    } else {
        f64::INFINITY
    };
    let total = log_sum_exp(&log_weights);
    log_weights.iter_mut().for_each(|weight| *weight -= total);
    Smoothed { pareto_k, log_weights }
}

/// Smooths log ratios whose largest is 0, and returns k. Without a fit they stay as they are.
fn smooth_tail(log_ratios: &mut [f64], r_eff: f64) -> f64 {
    let draws = log_ratios.len() as f64;
    let length = (draws / 5.0).min(3.0 * (draws / r_eff).sqrt()).ceil() as usize;
    if length < SHORTEST_TAIL {
        return f64::INFINITY;
    }
    let mut ranked: Vec<(f64, usize)> = log_ratios.iter().copied().zip(0..).collect();
    let ascending = |a: &(f64, usize), b: &(f64, usize)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1));
    let (_, &mut (log_cutoff, _), tail) =
        ranked.select_nth_unstable_by(log_ratios.len() - length - 1, ascending);
    if log_cutoff > -ROUNDING {
        return f64::NEG_INFINITY;
    }
    let tail = sorted_by(sorted_by(tail.to_vec(), |x| x.1 as f64), |x| x.0);
    // Ratios tied with the cutoff do not exceed it.
    let tail = &tail[tail.partition_point(|&(ratio, _)| ratio <= log_cutoff + ROUNDING)..];
    if tail.len() < SHORTEST_TAIL {
        return f64::INFINITY;
    }
    if tail[0].0 > -ROUNDING {
        return f64::NEG_INFINITY;
    }

    let cutoff = log_cutoff.exp();
    let excesses: Vec<f64> = tail.iter().map(|(ratio, _)| ratio.exp() - cutoff).collect();
    let Some(pareto) = Pareto::fit(&excesses) else {
        return f64::INFINITY;
    };
    for (rank, &(_, draw)) in tail.iter().enumerate() {
        let probability = (rank as f64 + 0.5) / tail.len() as f64;
        log_ratios[draw] = (cutoff + pareto.quantile(probability)).ln().min(0.0);
    }
    pareto.shape
}

/// A generalised Pareto distribution that starts at 0.
struct Pareto {
    shape: f64,
    scale: f64,
}

impl Pareto {
    /// Fits sorted values; `None` if they span more than the range of an `f64`.
    fn fit(values: &[f64]) -> Option<Self> {
        let count = values.len() as f64;
        let (quartile, largest) = (values[(values.len() + 2) / 4 - 1], values[values.len() - 1]);
        // Given the rate b = −shape / scale, the likeliest shape has a closed form.
        let given = |rate: f64| {
            // One logarithm serves eight values, where their product neither overflows nor loses digits.
            let logarithms: f64 = match (rate * largest).abs() {
                0.01..1e30 => values
                    .chunks(8)
                    .map(|x| x.iter().map(|x| 1.0 - rate * x).product::<f64>().ln())
                    .sum(),
                _ => values.iter().map(|x| (-rate * x).ln_1p()).sum(),
            };
            let shape = logarithms / count;
            Self {
                shape,
                scale: if rate == 0.0 { values.iter().sum::<f64>() / count } else { -shape / rate },
            }
        };

        let grid = 30 + values.len().isqrt();
        let (rates, log_likelihoods): (Vec<f64>, Vec<f64>) = (0..grid)
            .map(|index| {
                let spread = 1.0 - (grid as f64 / (index as f64 + 0.5)).sqrt();
                let rate = 1.0 / largest + spread / (3.0 * quartile);
                let Self { shape, scale } = given(rate);
                (rate, -count * (scale.ln() + shape + 1.0))
            })
            .unzip();
        let total = log_sum_exp(&log_likelihoods);
        let weighted = rates.iter().zip(&log_likelihoods).map(|(rate, l)| rate * (l - total).exp());
        let Self { shape, scale } = given(weighted.sum());

        // A prior worth ten draws at 0.5 steadies the shape of a short tail.
        let shape = (count * shape + 5.0) / (count + 10.0);
        (shape.is_finite() && scale > 0.0).then_some(Self { shape, scale })
    }

    fn quantile(&self, probability: f64) -> f64 {
        let exponential = -(-probability).ln_1p();
        if self.shape == 0.0 {
            return self.scale * exponential;
        }
        self.scale * (self.shape * exponential).exp_m1() / self.shape
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// The logarithms of evenly spaced quantiles of a Pareto distribution with this shape.
    fn pareto_ratios(shape: f64, draws: usize) -> Vec<f64> {
        (0..draws).map(|i| -shape * ((i as f64 + 0.5) / draws as f64).ln()).collect()
    }

    #[test]
    fn weights_and_k_match_arviz_at_any_offset() {
        let rows: Vec<Vec<f64>> = include_str!("../../tests/data/psis/weights.csv")
            .lines()
            .skip(1)
            .map(|line| line.split(',').map(|field| field.parse().unwrap()).collect())
            .collect();
        let expected = include_str!("../../tests/data/psis/weights_expected.json");
        let expected: serde_json::Value = serde_json::from_str(expected).unwrap();
        for offset in [0.0, 1000.0, -1000.0] {
            let ratios: Vec<f64> = rows.iter().map(|row| row[2] + offset).collect();
            let Smoothed { pareto_k, log_weights } = smooth(&ratios, 1.0);
            assert_abs_diff_eq!(pareto_k, expected["pareto_k"].as_f64().unwrap(), epsilon = 1e-10);
            assert_eq!(log_weights.len(), 1000);
            for (weight, row) in log_weights.iter().zip(&rows) {
                assert_abs_diff_eq!(*weight, row[3], epsilon = 1e-10);
            }
        }
    }

    #[test]
    fn known_shapes_are_recovered() {
        for shape in [0.2, 0.7, 1.5] {
            let found = smooth(&pareto_ratios(shape, 100_000), 1.0).pareto_k;
            assert_abs_diff_eq!(found, shape, epsilon = 0.02);
        }
    }

    #[test]
    fn correlated_draws_get_a_longer_tail() {
        let ratios = pareto_ratios(0.9, 1000);
        for (r_eff, length) in [(1.0, 95), (0.5, 135), (0.01, 200)] {
            let weights = smooth(&ratios, r_eff).log_weights;
            let shift = weights[999] - ratios[999];
            let last_changed = (0..1000).rfind(|&i| (weights[i] - ratios[i] - shift).abs() > 1e-12);
            assert_eq!(last_changed, Some(length - 1));
        }
    }

    #[test]
    fn equal_largest_ratios_have_no_tail() {
        let rounded: Vec<f64> = (0..1000).map(|i| 7.0 + f64::from(i) * 1e-15).collect();
        let two_valued: Vec<f64> = (0..1000).map(|i| f64::from(i < 50)).collect();
        for ratios in [vec![-3.0; 1000], rounded, two_valued] {
            let Smoothed { pareto_k, log_weights } = smooth(&ratios, 1.0);
            assert_eq!(pareto_k, f64::NEG_INFINITY);
            assert_abs_diff_eq!(log_weights[0], ratios[0] - log_sum_exp(&ratios), epsilon = 1e-12);
        }
    }

    #[test]
    fn too_few_draws_with_weight_give_infinite_k() {
        let mut three = vec![f64::NEG_INFINITY; 1000];
        three[..3].copy_from_slice(&[0.0, 1.0, 2.0]);
        let vast = (0..1000).map(|i| f64::from(i) * 100.0).collect();
        let none = vec![f64::NEG_INFINITY; 100];
        for ratios in [vec![], pareto_ratios(0.1, 20), three, vast, none, vec![f64::NAN; 100]] {
            assert_eq!(smooth(&ratios, 1.0).pareto_k, f64::INFINITY);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn weights_sum_to_one_and_keep_their_order(
            ratios in prop::collection::vec(
                prop_oneof![Just(f64::NEG_INFINITY), (0..4).prop_map(f64::from), -5.0..5.0],
                1..300,
            ),
            scale in prop::sample::select(vec![1e-12, 1e-8, 1.0, 150.0, 1e300]),
        ) {
            let ratios: Vec<f64> = ratios.iter().map(|ratio| ratio * scale).collect();
            let Smoothed { pareto_k, log_weights } = smooth(&ratios, 1.0);
            prop_assert!(!pareto_k.is_nan());
            prop_assert!(log_sum_exp(&log_weights).abs() < 1e-12);
            let mut order: Vec<usize> = (0..ratios.len()).collect();
            order.sort_by(|&a, &b| ratios[a].total_cmp(&ratios[b]));
            prop_assert!(order.is_sorted_by(|&a, &b| log_weights[a] <= log_weights[b] + ROUNDING));
        }
    }
}
