//! The skewed and the extreme value families, and censoring to intervals.

use ergodic::prelude::*;
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::data::*;

/// Each family, its further parameter, and the truth of that.
const FAMILIES: [(&str, &str, f64); 5] = [
    ("skew_normal", "alpha", 3.0),
    ("exgaussian", "beta", 1.0),
    ("gumbel", "sigma", 0.7),
    ("gen_extreme_value", "xi", -0.2),
    ("generalised_pareto", "xi", 0.2),
];

/// Rows whose predictor is 1 + x/2, with a `sigma` of 0.7.
fn simulated(family: &str, count: usize) -> (Vec<f64>, Vec<f64>) {
    let rng = &mut generator(3);
    let x = normals(count, rng);
    let outcome = |x: &f64| {
        let eta = 1.0 + 0.5 * x;
        let [first, second]: [f64; 2] = [(); 2].map(|()| rng.sample(StandardNormal));
        let wait: f64 = rng.sample(Exp1);
        match family {
            "skew_normal" => {
                let mean = (1.8 / std::f64::consts::PI).sqrt();
                let z = (3.0 * first.abs() + second) / 10.0_f64.sqrt();
                eta + 0.7 * (z - mean) / (1.0 - mean * mean).sqrt()
            }
            "exgaussian" => eta + 0.7 * first + wait - 1.0,
            "gumbel" => eta - 0.7 * wait.ln(),
            "gen_extreme_value" => eta + 0.7 * (wait.powf(0.2) - 1.0) / -0.2,
            _ => eta.exp() * (0.2 * wait).exp_m1() / 0.2,
        }
    };
    let y = x.iter().map(outcome).collect();
    (x, y)
}

#[test]
fn each_family_recovers_its_parameters_and_has_the_mean_of_its_predictions() {
    for (family, name, truth) in FAMILIES {
        let (x, y) = simulated(family, 300);
        let table = Table::new()
            .column("x", x)
            .column("y", y)
            .column("from", [f64::NEG_INFINITY; 300])
            .column("to", [f64::INFINITY; 300]);
        let (model, chain) = fit(regression("y | trunc(from, to) ~ x").family(family), &table);
        assert_recovers(&chain, "b[x]", 0.5, 0.1);
        assert_recovers(&chain, "b[Intercept]", 1.0, 0.15);
        assert_recovers(&chain, name, truth, 0.5 * truth.abs());
        let whole = Table::new().column("x", [-1.0, 0.8, 0.0, 0.3]);
        let cut = whole
            .clone()
            .column("from", [0.4, f64::NEG_INFINITY, 1.5, f64::NEG_INFINITY])
            .column("to", [1.5, 1.2, f64::INFINITY, f64::INFINITY]);
        for new in [whole, cut] {
            let [expected, predicted] =
                [model.expected(&chain, &new), model.predict(&chain, &new)].map(Result::unwrap);
            for name in expected.names() {
                assert_same_mean((&expected, name), (&predicted, name));
            }
        }
    }
}

#[test]
fn further_parameters_take_formulas_and_units_change_nothing() {
    for (family, name, _) in FAMILIES {
        let (x, y) = simulated(family, 200);
        let table =
            Table::new().column("x", x).column("y", Vec::from_iter(y.iter().map(|y| 1000.0 * y)));
        let formulas = regression("y ~ x").formula(&format!("{name} ~ x")).family(family);
        let (_, chain) = fit(formulas, &table);
        let unit = if family == "generalised_pareto" { 1.0 } else { 1000.0 };
        assert_recovers(&chain, "b[x]", 0.5 * unit, 0.15 * unit);
        assert_recovers(
            &chain,
            &format!("b_{name}[x]"),
            0.0,
            if name == "alpha" { 1.5 } else { 0.3 },
        );
    }
}

#[test]
fn intervals_are_fitted_beside_other_rows() {
    let (x, y) = simulated("gumbel", 300);
    let row = |(k, &y): (usize, &f64)| match y {
        ..0.0 => (0.0, "left", None),
        3.0.. => (3.0, "right", None),
        _ if k % 4 == 0 => (y, "none", None),
        _ => (y.floor(), "interval", Some(y.floor() + 1.0)),
    };
    let (y, status, upper): (Vec<_>, Vec<_>, Vec<_>) = y.iter().enumerate().map(row).collect();
    let table =
        Table::new().column("x", x).column("y", y).column("status", status).column("upper", upper);
    let (model, chain) = fit(regression("y | cens(status, upper) ~ .").family("gumbel"), &table);
    let text = model.to_string();
    assert!(text.contains("Rows: 300; ") && text.contains("censored to an interval"), "{text}");
    assert_recovers(&chain, "b[Intercept]", 1.0, 0.06);
    assert_recovers(&chain, "sigma", 0.7, 0.06);
    assert!(chain.loo(&model).unwrap().to_string().contains("300 observations"));

    for (formula, words) in [
        ("y | cens(status) ~ x", "upper ends too"),
        ("y | cens(status, upper - 2) ~ x", "starts at"),
    ] {
        let error = regression(formula).on(&table).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
