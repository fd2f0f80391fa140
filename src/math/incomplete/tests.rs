use approx::assert_relative_eq;
use fearless_simd::{f64x8, prelude::*};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use statrs::function::beta::beta_reg;
use statrs::function::gamma::{gamma_lr, gamma_ur};

use super::*;
use crate::math::vector::with_simd;

/// Checks a function against another library's tail, and its slopes against its own differences.
#[track_caller]
fn check<const N: usize>(function: fn([f64; N]) -> Sloped<f64, N>, at: [f64; N], tail: f64) {
    let (value, slopes) = function(at);
    if (1e-200..f64::INFINITY).contains(&tail) {
        assert_relative_eq!(value, tail.ln(), epsilon = 1e-10, max_relative = 1e-10);
    }
    for k in 0..N {
        let size = if k == 2 { 1.0 } else { at[k] };
        let [above, below] = [1e-5, -1e-5].map(|shift| {
            let mut moved = at;
            moved[k] += shift * size;
            function(moved).0
        });
        let expected = (above - below) / 2e-5;
        assert_relative_eq!(slopes[k] * size, expected, epsilon = 1e-6, max_relative = 1e-6);
    }
}

/// Whole shapes end a fraction early, but not its derivative.
fn shapes() -> impl Strategy<Value = f64> {
    prop_oneof![(-4.0..6.0).prop_map(f64::exp), (1..20).prop_map(f64::from)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn gamma_tails_match_another_library(a in shapes(), spread in -4.0..4.0_f64) {
        let x = (a + 1.0) * (spread / (a + 1.0).sqrt()).exp();
        check(|[a, x]| ln_gamma_lower(a, x), [a, x], gamma_lr(a, x));
        let (value, [_, by_x]) = ln_gamma_lower(a, x);
        assert_relative_eq!(ln_gamma_lower_by_x(a, x).0, value, max_relative = 1e-12);
        assert_relative_eq!(ln_gamma_lower_by_x(a, x).1, by_x, max_relative = 1e-12);
        check(|[a, x]| ln_gamma_upper(a, x), [a, x], gamma_ur(a, x));
        check(|[a, x]| ln_scaled_gamma_upper(a, x), [a, x], gamma_ur(a, x) * x.exp());
    }

    #[test]
    fn beta_tails_match_another_library(a in shapes(), b in shapes(), spread in -4.0..4.0_f64) {
        let t = ((a + 1.0) / (b + 1.0)).ln() + spread / (a.min(b) + 1.0).sqrt();
        check(|[a, b, t]| ln_beta_cdf(a, b, t), [a, b, t], beta_reg(a, b, logistic(t)));
    }

    #[test]
    fn a_lane_does_not_depend_on_its_neighbours(a in shapes(), b in shapes(), x in 0.01..9.0) {
        let others = [f64::NAN, 0.0, f64::INFINITY, -1.0, 3e9, 500.0, 0.5];
        let among = |own: f64, turn: usize| -> [f64; 8] {
            std::array::from_fn(|k| if k == 0 { own } else { others[k * turn % 7] })
        };
        let [mixed, alone] = [[among(a, 1), among(b, 2), among(x, 1)], [[a; 8], [b; 8], [x; 8]]].map(|lanes| {
            with_simd!(simd => {
                let [a, b, x] = lanes.map(|lanes| f64x8::load_array(simd, lanes));
                let (gamma, [by_shape, _]) = ln_gamma_upper(a, x);
                let (beta, [by_a, by_b, _]) = ln_beta_cdf(a, b, x);
                for k in 0..8 {
                    let singly = [ln_gamma_upper(a[k], x[k]).0, ln_beta_cdf(a[k], b[k], x[k]).0];
                    for (found, expected) in [gamma[k], beta[k]].into_iter().zip(singly) {
                        if !(found.is_nan() && expected.is_nan()) {
                            assert_relative_eq!(found, expected, epsilon = 1e-11, max_relative = 1e-11);
                        }
                    }
                }
                [gamma[0], by_shape[0], beta[0], by_a[0], by_b[0]]
            })
        });
        prop_assert_eq!(mixed, alone);
    }
}

#[test]
fn the_approximations_for_huge_shapes_join_the_fractions() {
    let [below, above] = [1.0 - 1e-9, 1.0 + 1e-9];
    let gamma = |a: f64| ln_gamma_lower(a, a + a.sqrt());
    assert_relative_eq!(gamma(below * NORMAL_FROM).0, gamma(above * NORMAL_FROM).0, epsilon = 1e-6);
    let [first, second] =
        [below, above].map(|share| ln_beta_cdf(3.0, 3.0 * share * LOPSIDED, -14.0));
    assert_relative_eq!(first.0, second.0, epsilon = 1e-7);
    assert_relative_eq!(first.1[..], second.1[..], max_relative = 1e-6);
}
