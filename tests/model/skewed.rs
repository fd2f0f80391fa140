//! The skewed and the extreme value families: their far tails, their shapes near 0, and their moving supports.

use ergodic::model::distribution::Distribution;
use proptest::prelude::*;

use crate::*;

/// A family with the location 0 and the scale 1, at a shape or a rate.
type Standard = for<'m> fn(Expr<'m>) -> Distribution<'m>;
/// A value and a shape, then the logarithms of the density and of both tails, as mpmath gives them.
type Case = (f64, f64, [f64; 3]);

const SKEW_NORMAL: &[Case] = &[
    (0.0, 3.0, [-0.91893853320467, -2.2787085952903, -0.10804899566097]),
    (-0.5, 0.4, [-1.2165308753263, -1.5978507161739, -0.22606145121168]),
    (-0.3, 5.0, [-2.9767357534686, -5.4386257516964, -0.0043549198106636]),
    (0.3, 5.0, [-0.33993480825696, -1.4264153710717, -0.27465831137575]),
    (-1.9, 0.2, [-3.0749929943307, -3.9833556424996, -0.018798634405672]),
    (-2.1, 0.01, [-3.1408348192152, -4.0447821403685, -0.017668695871981]),
    (1.5, 2.0, [-1.3521421626095, -0.14337821902089, -2.0131019534888]),
    (1e-06, 100000.0, [-0.84229636276025, -12.535148157195, -3.5979498593953e-06]),
    (-0.001, 1900.0, [-3.7760731781869, -12.280332394171, -4.6421632946064e-06]),
    (-0.001, 2100.0, [-4.2507360748887, -12.916324634499, -2.4576046406801e-06]),
    (-3.0, 4.0, [-80.136464354214, -84.081030209902, -3.0484041704205e-37]),
    (-40.0, 2.0, [-4005.5269127095, -4010.8254799434, 0.0]),
    (40.0, 2.0, [-800.22579135264, 0.0, -803.91529483319]),
    (-300.0, -0.001, [-45000.707201514, -45006.410993042, 0.0]),
];
const EXP_MODIFIED: &[Case] = &[
    (0.5, 1.0, [-1.1759117615936, -0.95991633369562, -0.48276458103367]),
    (-1.0, 0.2, [-3.5516554184778, -4.1818903420056, -0.015387396569749]),
    (3.0, 40.0, [-5.3417061227767, -0.0014706713223009, -6.522771546143]),
    (-40.0, 0.5, [-805.3139964246, -809.00411510363, 0.0]),
    (900.0, 0.5, [-450.56814718056, 0.0, -449.875]),
    (0.3, 1e-09, [-21.204675999452, -21.291082991319, -5.6676124188385e-10]),
    (-2.0, 3e-05, [-14.197508706399, -15.183106891428, -2.5471851504312e-07]),
    (1.0, 10000000.0, [-1.4189384332047, -0.17275380778345, -1.8410214924957]),
    (-3000.0, 0.01, [-4500013.5304797, -4500021.5368475, 0.0]),
];
const EXTREME_VALUE: &[Case] = &[
    (1.0, 0.0, [-1.3678794411714, -0.36787944117144, -1.1783070964207]),
    (1.0, 1e-12, [-1.3678794411721, -0.36787944117163, -1.1783070964203]),
    (-2.0, -1e-07, [-5.3890550211197, -7.3890546211198, -0.00061817093087299]),
    (2.0, 0.3, [-2.2454196915765, -0.20873729817831, -1.6692326028196]),
    (-3.0, 0.3, [-2144.4568212956, -2154.4346900319, 0.0]),
    (3.3, -0.3, [-10.745397316082, -2.1544346900319e-07, -15.350567394349]),
    (-8.0, -0.3, [-56.245736402122, -59.10121240924, -2.1511444623956e-26]),
    (1000000000.0, 0.2, [-114.68296757707, -3.124999921875e-42, -95.569139647562]),
    (900.0, 1e-05, [-895.98309688856, 0.0, -895.97413714719]),
];
const PARETO: &[Case] = &[
    (2.0, 0.0, [-2.0, -0.14541345786886, -2.0]),
    (2.0, -1e-12, [-2.0, -0.14541345786855, -2.000000000002]),
    (1e-12, 0.4, [-1.3999999999997e-12, -27.631021115929, -9.999999999998e-13]),
    (1.99, -0.5, [-5.298317366548, -2.5000312505208e-05, -10.596634733096]),
    (1000000000000.0, 1.5, [-46.727477040062, -7.6314283128048e-09, -18.690990816025]),
    (900.0, 1e-05, [-895.98309688856, 0.0, -895.97413714719]),
];

const FAMILIES: [(Standard, &[Case]); 4] = [
    (|shape| skew_normal(0.0, 1.0, shape), SKEW_NORMAL),
    (|rate| exp_modified_normal(0.0, 1.0, rate), EXP_MODIFIED),
    (|shape| generalised_extreme_value(0.0, 1.0, shape), EXTREME_VALUE),
    (|shape| generalised_pareto(0.0, 1.0, shape), PARETO),
];

/// The density or a tail at a value, with that and the shape as parameters. There are enough copies to fill a SIMD vector.
fn part_of(family: Standard, part: usize) -> Model {
    build(|m| {
        let x = m.param("x", flat()) + [0.0; 9];
        let whole = family(m.param("shape", flat()));
        let own =
            [whole.clone(), whole.clone().censored(x, INFINITY), whole.censored(-INFINITY, x)];
        m.add_log_likelihood("part", m.log_density(x, own[part].clone()) / 9.0);
    })
}

#[test]
fn densities_and_tails_keep_their_digits() {
    for (family, cases) in FAMILIES {
        for part in 0..3 {
            let mut model = part_of(family, part);
            for &(x, shape, expected) in cases {
                let found = model.log_density(&[x, shape]).unwrap();
                assert_close(&format!("part {part} at {x}, {shape}"), found, expected[part], 1e-10);
            }
        }
    }
    let expected = -1.0 - (-1.0_f64).exp() - 2.0_f64.ln();
    assert_close("gumbel", log_density_at(3.0, gumbel(1.0, 2.0))[0], expected, 1e-14);
}

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn gradients_hold_far_out_and_through_a_shape_of_zero(x in -12.0..12.0_f64, size in -14.0..2.0_f64, sign in -1..=1) {
        let shape = f64::from(sign) * size.exp();
        let small = shape.clamp(-0.07, 0.07);
        let points = [[x, shape], [x, 0.02 + size.exp()], [x / 3.0, small], [x.abs() + 0.1, small]];
        for ((family, _), point) in FAMILIES.into_iter().zip(points) {
            for part in 0..3 {
                assert_gradient(&format!("part {part} at {point:?}"), &mut part_of(family, part), &point);
            }
        }
    }
}

#[test]
fn beyond_its_end_a_family_has_no_density_and_spoils_no_gradient() {
    for (x, shape, expected) in
        [(-3.0, 0.5, [-INFINITY, -INFINITY, 0.0]), (3.0, -1.5, [-INFINITY, 0.0, -INFINITY])]
    {
        // The Pareto family ends at its location, whatever its shape.
        for (family, _) in &FAMILIES[2..if x < 0.0 { 3 } else { 4 }] {
            let found =
                [0, 1, 2].map(|part| part_of(*family, part).log_density(&[x, shape]).unwrap());
            assert_eq!(found, expected);
        }
        let mut model = build(|m| {
            let [location, shape] = ["location", "shape"].map(|name| m.param(name, flat()));
            let own = || generalised_extreme_value(location, 1.0, shape);
            m.observe("mixed", [x, 0.2].repeat(5), mixture([0.5, 0.5], [own(), normal(0.0, 3.0)]));
            m.observe("cut", [0.1, 0.2], own().truncated(-4.0, 4.0));
            m.observe("between", [-4.0, 0.1], own().interval_censored([0.0, 4.0]));
            m.observe(
                "excess",
                [0.1, 0.2],
                generalised_pareto(location - 0.1, 1.0, shape).truncated(0.0, 4.0),
            );
        });
        assert_gradient("beyond the end", &mut model, &[0.0, shape]);
    }
    assert_refused("a value below 2", |m| m.observe("y", 3.0, generalised_pareto(0.0, 1.0, -0.5)));
}

#[test]
fn as_priors_they_have_their_means() {
    let model = build(|m| {
        m.param("bounded", generalised_extreme_value(1.0, 2.0, -0.5));
        m.param("excess", generalised_pareto(1.0, 2.0, m.param("negative", uniform(-0.5, -0.1))));
        m.param("either", generalised_pareto(0.0, 1.0, m.param("shape", uniform(-0.1, 0.1))));
    });
    for chain in
        [sample(&model).seed(1).run().unwrap(), Chain::prior_predictive(&model, 4000, 1).unwrap()]
    {
        assert_mean(&chain, "bounded", 1.0 + 4.0 * (1.0 - libm::tgamma(1.5)));
        assert_mean(&chain, "excess", 1.0 + 5.0 * (1.5_f64 / 1.1).ln());
        assert_mean(&chain, "either", 5.0 * (1.1_f64 / 0.9).ln());
        assert_mean(&chain, "shape", 0.0);
    }
}

/// A family at a location, a scale and a shape.
type Extreme = for<'m> fn([Expr<'m>; 3]) -> Distribution<'m>;

const EXTREMES: [Extreme; 2] = [
    |[location, scale, shape]| generalised_extreme_value(location, scale, shape),
    |[_, scale, shape]| generalised_pareto(3000.0, scale, shape),
];

fn simulated(family: Extreme, shape: f64, count: usize) -> Vec<f64> {
    let truth = build(|m| {
        m.param("unused", normal(0.0, 1.0));
        m.predict("y", count, family([3000.0, 800.0, shape].map(|x| m.data(x))));
    });
    Chain::prior_predictive(&truth, 1, 1).unwrap().eap().values()[1..].to_vec()
}

#[test]
fn extremes_in_raw_units_are_fitted_at_the_defaults() {
    for family in EXTREMES {
        for shape in [-0.25, 0.25] {
            let y = simulated(family, shape, 150);
            let model = build(|m| {
                let location = m.param("location", normal(0.0, 1e4));
                let scale = m.param("scale", half_normal(1e4));
                m.observe("y", &y, family([location, scale, m.param("shape", normal(0.0, 0.5))]));
            });
            let summary = sample(&model).seed(1).run().unwrap().summary();
            for (name, truth) in [("scale", 800.0), ("shape", shape)] {
                assert!((summary[name].mean - truth).abs() < 4.0 * summary[name].sd, "{summary}");
            }
            assert!(summary["shape"].sd < 0.15, "{summary}");
        }
    }
}

#[test]
fn r_squared_has_the_moments_of_the_draws() {
    let families: [for<'m> fn(Expr<'m>) -> Distribution<'m>; 6] = [
        |x| skew_normal(x, 1.0 + x, 4.0 * x - 2.0),
        |x| exp_modified_normal(x, 0.5, 2.0 - x),
        |x| gumbel(x, 1.0 + x),
        |x| generalised_extreme_value(x, 1.0, 0.4 * x - 0.3),
        |x| generalised_extreme_value(x, 1.0 + x, 1e-7),
        |x| generalised_pareto(x, 1.0, 0.4 * x - 0.3),
    ];
    for family in families {
        let model =
            build(|m| m.observe("y", [1.0, 2.0], family(m.param("x", flat()) * [0.0, 1.0])));
        let drawn = resting_at(&model, &[1.0], 40_000).posterior_predictive(&model).unwrap();
        let share =
            resting_at(&model, &[1.0], 1).r_squared(&model, "y").unwrap().eap()["r_squared"];
        let (means, squares) = (drawn.eap(), drawn.by_name());
        let step = means["y[1]"] - means["y[0]"];
        let variances = squares.derive("sum", |draw| {
            ["y[0]", "y[1]"].map(|y| (draw[y] - means[y]).powi(2)).iter().sum::<f64>()
        });
        let variances = variances.unwrap().select(["sum"]).unwrap().summary();
        let (sum, error) = (variances["sum"].mean, variances["sum"].mcse_mean.unwrap());
        // The odds of R² are the squared step over the sum of the variances.
        let relative = (error / sum).hypot(2.0 * (sum / 40_000.0).sqrt() / step);
        assert_close("odds", share / (1.0 - share) * sum / (step * step), 1.0, 2.0 * relative);
    }
}

#[test]
fn the_observation_that_bounds_the_scale_is_refitted() {
    let y = [0.2, 0.5, 0.9, 0.1, 0.4, 1.0, 0.3, 0.7, 0.6, 3.0];
    let model =
        build(|m| m.observe("y", y, generalised_pareto(0.0, m.param("s", half_normal(2.0)), -0.5)));
    let evidence = |data: &[f64]| -> f64 {
        let at = |s: f64| {
            data.iter().map(|y| (1.0 - 0.5 * y / s).max(0.0) / s).product::<f64>()
                * (-s * s / 8.0).exp()
        };
        (1..20_000).map(|k| at(1e-3 * f64::from(k))).sum()
    };
    let chain = sample(&model).seed(1).run().unwrap();
    assert_eq!(chain.loo(&model).unwrap().unreliable, ["y[9]"]);
    let refitted = chain.loo_with_refits(&model).unwrap();
    // A score that is not listed has a Monte Carlo error of 0.1 at most.
    assert!(refitted.unreliable.is_empty(), "{refitted}");
    assert!((refitted.pointwise["y[9]"] - (evidence(&y) / evidence(&y[..9])).ln()).abs() < 0.4);
}
