//! Angles: the von Mises distribution, and peaks wherever the circle might be cut.

use std::f64::consts::{PI, TAU};

use super::*;

/// The integral of a function over the circle, by the trapezoid rule.
fn around(function: impl Fn(f64) -> f64) -> f64 {
    (0..4000).map(|k| function(TAU * f64::from(k) / 4000.0)).sum::<f64>() * TAU / 4000.0
}

#[test]
fn von_mises_is_normalised_and_drawn_from() {
    for concentration in [0.0, 0.5, 1.0, 7.0, 19.9, 20.1, 3000.0] {
        let mut model = build(|m| _ = m.param("x", von_mises(3.0, concentration)));
        let height = model.log_density(&[3.0]).unwrap();
        let density = |x: f64| (height + concentration * ((x - 3.0).cos() - 1.0)).exp();
        assert_close("mass", around(density), 1.0, 1e-12);
        let drawn = Chain::prior_predictive(&model, 20_000, 1).unwrap();
        let found = drawn.expectation(|x| (x[0] - 3.0).cos()).unwrap();
        assert!(
            (found.value - around(|x| (x - 3.0).cos() * density(x))).abs()
                < 4.0 * found.standard_error,
            "{concentration}"
        );
        let mut fitted = build(|m| {
            m.observe(
                "y",
                [0.1, 6.2],
                von_mises(m.param("mean", von_mises(0.0, 0.0)), m.param("k", half_flat())),
            )
        });
        assert_gradient("von_mises", &mut fitted, &[0.02, (concentration + 0.01).ln()]);
    }
}

#[test]
fn a_peak_is_sampled_as_well_wherever_it_lies() {
    for (peak, concentration) in [(PI, 400.0), (TAU - 0.01, 1e6), (1.0, 400.0), (-3.1, 1.5)] {
        let model = build(|m| {
            m.observe("y", peak, von_mises(m.param("phase", von_mises(0.0, 0.0)), concentration))
        });
        let closure = density(Parameters::new().circular("phase"), move |x| {
            concentration * ((x[0] - peak).cos() - 1.0)
        });
        let weight = |x: f64| (concentration * (x.cos() - 1.0)).exp();
        let sd = if concentration > 1e5 {
            1e-3
        } else {
            (-2.0 * (around(|x| x.cos() * weight(x)) / around(weight)).ln()).sqrt()
        };
        for chain in
            [sample(&model).seed(1).run().unwrap(), sample(&closure).seed(1).run().unwrap()]
        {
            let row = &chain.summary()["phase"];
            assert!(row.ess_bulk.unwrap() * 40.0 > chain.counts().evaluations as f64, "{row:?}");
            assert!(
                (row.mean - peak).sin().abs() < 4.0 * row.mcse_mean.unwrap()
                    && (row.mean - peak).cos() > 0.0,
                "{row:?}"
            );
            assert!((row.sd - sd).abs() < 4.0 * row.mcse_sd.unwrap(), "{row:?}");
            assert!(
                row.upper - row.lower < 5.0 * sd && row.mean == chain.eap()["phase"],
                "{row:?}"
            );
        }
    }
}

#[test]
fn angles_keep_their_turn_in_blocks_and_on_resuming() {
    let model = build(|m| {
        let phases = m.params("phase", 2, von_mises([PI, 0.3], 50.0));
        m.observe(
            "y",
            0.5,
            normal(m.derived("up", phases.sin().sum()), m.param("sigma", log_normal(1.0, 0.1))),
        );
    });
    let gibbs =
        Gibbs::new().block(["phase[0]"], Slice::new()).block(["phase[1]", "sigma"], Nuts::new());
    let run = || gibbs.on(&model).seed(1);
    let whole = run().draws(600).run().unwrap();
    assert!(whole.summary()["phase[0]"].upper - whole.summary()["phase[0]"].lower < 1.0);
    assert_eq!(
        run().draws(600).resume(&run().draws(200).run().unwrap()).run().unwrap().eap(),
        whole.eap()
    );
}
