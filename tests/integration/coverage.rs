//! Intervals cover, or are infinite, on integrands that hide their variance.

use ergodic::{Generator, integrate};
use rand::SeedableRng;

const SEEDS: u64 = 300;
const METHODS: [&str; 3] = ["plain", "antithetic", "sobol"];

#[test]
fn steps_spikes_and_singularities_are_covered_or_flagged() {
    // Each with its integral, and whether the error must nearly always be finite.
    type Case = (fn(f64) -> f64, f64, bool);
    let cases: [Case; 14] = [
        (|x| f64::from(x < 0.4999), 0.4999, true),
        (|x| x + f64::from(x < 0.25003), 0.75003, false),
        (|x| x.exp(), f64::exp_m1(1.0), true),
        (|x| f64::from(x < 1e-6), 1e-6, false),
        (|x| f64::from(x > 0.999), 1e-3, false),
        (|x| (-0.5 * ((x - 0.3) / 2e-4).powi(2)).exp(), 2e-4 * std::f64::consts::TAU.sqrt(), false),
        (|x| x.powf(-0.9), 10.0, false),
        (|x| x.powf(-0.8), 5.0, false),
        (|x| x.powf(-0.7), 1.0 / 0.3, false),
        (|x| x.powf(-0.6), 2.5, false),
        (|x| x.powf(-0.5), 2.0, false),
        (|x| x.powf(-0.4), 1.0 / 0.6, false),
        (|x| x.powf(-0.25), 1.0 / 0.75, false),
        (|x| -x.ln(), 1.0, true),
    ];
    for (number, (integrand, truth, is_ordinary)) in cases.into_iter().enumerate() {
        for (method, points) in
            METHODS.into_iter().flat_map(|x| [12, 40, 200, 10_000].map(|points| (x, points)))
        {
            let (side, integrand) =
                (std::slice::from_ref(&(0.0..1.0)), |x: &[f64]| integrand(x[0]));
            let mut counts = [0; 2];
            for seed in 0..SEEDS {
                let rng = &mut Generator::seed_from_u64(seed);
                let found = match method {
                    "plain" => integrate::plain(side, integrand, points, rng),
                    "antithetic" => integrate::antithetic(side, integrand, points, rng),
                    _ => integrate::sobol(side, integrand, points.max(32), rng),
                }
                .unwrap();
                counts[0] += u64::from((found.value - truth).abs() < 1.96 * found.standard_error);
                counts[1] += u64::from(found.standard_error.is_finite());
            }
            // Mirrored points cancel a step in the middle, and leave no variance to see.
            let is_ordinary =
                is_ordinary && points == 10_000 && (number, method) != (0, "antithetic");
            assert!(
                10 * counts[0] >= 9 * SEEDS && (!is_ordinary || 10 * counts[1] >= 9 * SEEDS),
                "case {number}, {method} with {points} points: {counts:?}"
            );
        }
    }
}
