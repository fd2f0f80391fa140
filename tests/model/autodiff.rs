//! Gradients of plain Rust, and sums of expressions.

use proptest::prelude::*;

use super::*;

/// Uses every function, with a branch, a loop and a zero.
struct Everything;

impl Differentiable for Everything {
    fn log_density<S: Scalar>(&self, x: &[S]) -> S {
        let mut total: S = x.iter().sum::<S>().sin() + x.iter().map(|&x| x.cos()).product::<S>();
        for (&a, &b) in x.iter().zip(x.iter().cycle().skip(1)) {
            let p = a.logistic();
            total += a.exp() / b.cosh() - p.ln() * p.sqrt()
                + p.powf(b)
                + p.powf(1.5)
                + a.powi(3)
                + a.atan2(b + 5.0);
            total -= p.asin() * p.acos()
                + p.tan()
                + a.atan()
                + a.sinh() * b.tanh()
                + a.erf()
                + (p + 1.0).lgamma()
                + p.recip();
            total += a.softplus()
                + a.log_add_exp(b)
                + a.normal_cdf()
                + b.ln_normal_cdf()
                + a.exp_m1()
                + p.ln_1p()
                + (-p).ln_one_minus_exp();
            total *= if a > b || a < -1.0 { 0.9 } else { 0.8 };
            total += (1.0 - p).ln() + 2.0 * a + 3.0 / (2.0 + p);
            total += S::from(1.0) / ((p / 0.0).powf(p) + 1.0)
                + (p * 0.0).sqrt()
                + ((p * 0.0).ln() * p).exp()
                + a.abs().max(0.5).min(b + 3.0);
        }
        total
    }
}

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn both_directions_agree_with_differences(x in prop::collection::vec(-2.0..2.0, 1..30)) {
        let (mut target, mut gradient) = (density_with_autodiff(x.len(), Everything), vec![f64::NAN; x.len()]);
        let value = target.log_density_with_gradient(&x, &mut gradient).unwrap().unwrap();
        assert_close("value", value, Everything.log_density(&x), 1e-14);
        for (k, &found) in gradient.iter().enumerate() {
            assert_close("slope", found, slope(|shift| Everything.log_density(&moved(&x, k, shift))), 1e-7);
        }
    }
}

#[test]
fn expressions_sum_and_take_whole_powers() {
    let mut model = build(|m| {
        let x = m.param("x", flat());
        let none = std::iter::empty().sum::<Expr>();
        m.add_log_likelihood(
            "powers",
            none + (-2..6).map(|n| x.powi(n)).sum::<Expr>() + 2.0 * none,
        );
    });
    assert_eq!(value_and_gradient(&mut model, &[-2.0]), (-21.25, vec![57.0]));
}
