//! Each kind of term, against a closed form or the same model by hand.

use ergodic::prelude::*;

use crate::data::*;

fn labels(formula: &str) -> Vec<String> {
    let table = mixed(48);
    let design = regression(formula).on(&table).unwrap().coding().design(&table).unwrap();
    design.names().map(String::from).collect()
}

#[test]
fn operators_expand_and_factors_are_coded_as_in_r() {
    let cases: [(&str, &[&str]); 9] = [
        ("y ~ x * f", &["Intercept", "x", "fb", "fc", "x:fb", "x:fc"]),
        ("y ~ f / x", &["Intercept", "fb", "fc", "fa:x", "fb:x", "fc:x"]),
        ("y ~ 0 + x + f + h", &["x", "fa", "fb", "fc", "hTRUE"]),
        ("y ~ (x + z + h)^2 - x:z - 1", &["x", "z", "hFALSE", "hTRUE", "x:hTRUE", "z:hTRUE"]),
        (
            "y ~ h + f %in% h",
            &["Intercept", "hTRUE", "hFALSE:fb", "hTRUE:fb", "hFALSE:fc", "hTRUE:fc"],
        ),
        ("y ~ relevel(factor(f), ref = 'c') + I(x^2)", &["Intercept", "fa", "fb", "I(x^2)"]),
        ("y ~ poly(x, 2) + log(abs(`z`))", &["Intercept", "poly(x)1", "poly(x)2", "log(abs(z))"]),
        ("y ~ . - g - f", &["Intercept", "x", "z", "hTRUE"]),
        ("y ~ 1 + offset(x) + (1 | g)", &["Intercept"]),
    ];
    for (formula, expected) in cases {
        assert_eq!(labels(formula), expected, "{formula}");
    }
}

/// The sampler works on centred columns, so this checks the way back to the coefficients.
#[test]
fn the_coefficients_times_the_design_give_the_expected_values() {
    let table = mixed(96);
    let shifted =
        |name: &str, by: f64| Vec::from_iter(table.numbers(name).unwrap().iter().map(|x| x + by));
    let table = table
        .clone()
        .column("x", shifted("x", 5.0))
        .column("z", shifted("z", -3.0))
        .column("many", (0..96).map(|k| format!("m{}", k % 16)));
    let formulas = [
        "x * z * f",
        "f / x",
        "0 + f * x",
        "0 + x + h:z",
        "x:z + x",
        "f * h + f:h:x",
        "poly(x, 2) * z",
        "many * x",
    ];
    for formula in formulas {
        let model = regression(&format!("y ~ {formula}")).on(&table).unwrap();
        let chain = Nuts::new().on(&model).chains(1).warmup(20).draws(3).seed(1).run().unwrap();
        let design = model.coding().design(&table).unwrap();
        let mut products = vec![0.0; table.rows()];
        for name in design.names() {
            let coefficient = draws(&chain, &format!("b[{name}]"))[2];
            for (sum, x) in products.iter_mut().zip(design.numbers(name).unwrap()) {
                *sum += coefficient * x;
            }
        }
        let expected = model.expected(&chain, &table).unwrap();
        assert_close(
            &Vec::from_iter((0..table.rows()).map(|k| draws(&expected, &format!("y[{k}]"))[2])),
            &products,
            1e-9,
        );
    }
}

#[test]
fn an_orthogonal_polynomial_is_orthonormal() {
    let table = mixed(50);
    let design =
        regression("y ~ poly(exp(x), 4)").on(&table).unwrap().coding().design(&table).unwrap();
    let columns = Vec::from_iter(design.names().map(|name| design.numbers(name).unwrap()));
    for (i, a) in columns.iter().enumerate().skip(1) {
        let products = Vec::from_iter(
            columns.iter().map(|b| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>()),
        );
        assert_close(&products, &Vec::from_iter((0..5).map(|j| f64::from(i == j))), 1e-10);
    }
}

#[test]
fn correlated_slopes_agree_with_the_same_model_by_hand() {
    let table = mixed(80);
    let (x, y) = (
        Vec::from_iter(table.numbers("x").unwrap().iter().map(|x| x + 1.0)),
        table.numbers("y").unwrap(),
    );
    let groups = Vec::from_iter((0..80).map(|k| k % 8));
    let formula = regression("y ~ x + (x | g)")
        .prior("b", "normal(0, 2)")
        .prior("b[Intercept]", "normal(0, 3)");
    let formula = formula
        .prior("sd", "half_normal(1)")
        .prior("cor", "lkj(1)")
        .prior("sigma", "exponential(1)");
    let (_, chain) = fit(formula, &table.column("x", &x));
    let by_hand = Model::build(|m| {
        let sds = m.params("sds", 2, half_normal(1.0));
        let correlation = m.param("correlation", uniform(-1.0, 1.0));
        let [first, second] = ["first", "second"].map(|name| m.params(name, 8, normal(0.0, 1.0)));
        let levels = m.derived("levels", sds.at(0) * first);
        let slopes =
            sds.at(1) * (correlation * first + (1.0 - correlation.square()).sqrt() * second);
        let line = m.param("a", normal(0.0, 3.0))
            + levels.gather(&groups)
            + (m.param("b", normal(0.0, 2.0)) + slopes.gather(&groups)) * &x;
        m.observe("y", &y, normal(line, m.param("sigma", exponential(1.0))));
    });
    let reference = sample(&by_hand.unwrap()).seed(2).run().unwrap();
    let pairs = [
        ("b[Intercept]", "a"),
        ("b[x]", "b"),
        ("sd_g[x]", "sds[1]"),
        ("cor_g[Intercept,x]", "correlation"),
        ("r_g[3,Intercept]", "levels[3]"),
    ];
    for (own, theirs) in pairs {
        assert_same_mean((&chain, own), (&reference, theirs));
    }
}

#[test]
fn centred_group_effects_are_reported_at_the_origin() {
    let table = mixed(80);
    let table = table.clone().column("x", table.numbers("x").unwrap().iter().map(|x| x + 4.0));
    let (model, chain) = fit(regression("y ~ x + (x | g)"), &table);
    let expected =
        model.expected(&chain, &Table::new().column("x", [0.0, 0.0]).column("g", [3, 99])).unwrap();
    let sums = draws(&chain, "b[Intercept]").into_iter().zip(draws(&chain, "r_g[3,Intercept]"));
    assert_close(&draws(&expected, "y[0]"), &Vec::from_iter(sums.map(|(b, r)| b + r)), 1e-9);
    // A new group's effect at the origin has the reported sd.
    let [new, fixed, sd] =
        [(&expected, "y[1]"), (&chain, "b[Intercept]"), (&chain, "sd_g[Intercept]")]
            .map(|(chain, name)| draws(chain, name));
    let squares: f64 = (0..new.len()).map(|k| ((new[k] - fixed[k]) / sd[k]).powi(2)).sum();
    let count = new.len() as f64;
    assert!((squares / count - 1.0).abs() < 4.0 * (2.0 / count).sqrt());
}

#[test]
fn group_terms_have_the_usual_names() {
    let names = |formula: &str| {
        let model = regression(formula).on(&mixed(48)).unwrap();
        let all = [model.parameters().names(), model.derived_names()].concat();
        Vec::from_iter(
            all.into_iter().filter(|name| name.starts_with("sd_") || name.starts_with("cor_")),
        )
    };
    assert_eq!(names("y ~ (1 | f/g)"), ["sd_f[Intercept]", "sd_f:g[Intercept]"]);
    assert_eq!(names("y ~ (x || g)"), ["sd_g[Intercept]", "sd_g[x]"]);
    assert_eq!(names("y ~ (1 | g) + (0 + x | g)"), names("y ~ (x || g)"));
    assert!(names("y ~ (0 + h | g)").contains(&"cor_g[hFALSE,hTRUE]".into()));
}

fn curve(truth: impl Fn(f64, usize) -> f64) -> Table {
    let rng = &mut generator(4);
    let x = Vec::from_iter((0..200).map(|k| 100.0 + f64::from(k) / 20.0));
    let y = Vec::from_iter(
        x.iter()
            .zip(normals(200, rng))
            .enumerate()
            .map(|(k, (x, z))| truth(x - 100.0, k % 2) + 0.2 * z),
    );
    Table::new()
        .column("x", x)
        .column("y", y)
        .column("f", (0..200).map(|k| ["a", "b"][k % 2]))
        .column("w", (0..200).map(|k| 1 + k % 2))
}

#[test]
fn smooths_and_processes_follow_a_curve() {
    let table = curve(|x, _| 3.0 + x.sin());
    for term in ["s(x)", "s(x, k = 20)", "gp(x)"] {
        let (model, chain) = fit(regression(&format!("y ~ {term}")), &table);
        let expected = model.expected(&chain, &Table::new().column("x", [101.5, 104.7])).unwrap();
        assert_recovers(&expected, "y[0]", 3.0 + 1.5_f64.sin(), 0.06);
        assert_recovers(&expected, "y[1]", 3.0 + 4.7_f64.sin(), 0.06);
        if term == "s(x)" {
            // The smooth is centred, so the intercept is the mean of the curve.
            assert_recovers(&chain, "b[Intercept]", 3.0 + (1.0 - 10_f64.cos()) / 10.0, 0.02);
        }
    }
}

#[test]
fn a_smooth_varies_by_a_factor_or_multiplies_a_number() {
    let table = curve(|x, level| (1.0 + level as f64) * (1.0 + (0.6 * x).sin()));
    for terms in ["f + s(x, by = f)", "0 + s(x, by = w)"] {
        let (model, chain) = fit(regression(&format!("y ~ {terms}")), &table);
        let new =
            Table::new().column("x", [102.5, 102.5]).column("f", ["a", "b"]).column("w", [1, 2]);
        let expected = model.expected(&chain, &new).unwrap();
        assert_recovers(&expected, "y[0]", 1.0 + 1.5_f64.sin(), 0.08);
        assert_recovers(&expected, "y[1]", 2.0 + 2.0 * 1.5_f64.sin(), 0.08);
    }
}

#[test]
fn a_smooth_of_two_variables_follows_a_surface() {
    let rng = &mut generator(9);
    let [x, z, noise] = [(); 3].map(|()| normals(300, rng));
    let y = (0..300).map(|k| (x[k] * z[k]).tanh() + 0.2 * noise[k]);
    let table =
        Table::new().column("y", y).column("x", &x).column("z", z.iter().map(|z| 1000.0 * z));
    let (model, chain) = fit(regression("y ~ s(x, z)"), &table);
    let expected = model
        .expected(&chain, &Table::new().column("x", [0.8, 0.8]).column("z", [800, -800]))
        .unwrap();
    assert_recovers(&expected, "y[0]", 0.64_f64.tanh(), 0.08);
    assert_recovers(&expected, "y[1]", -0.64_f64.tanh(), 0.08);
}

#[test]
fn a_monotonic_effect_finds_its_steps() {
    let levels = ["never", "seldom", "often", "daily"];
    let y = normals(400, &mut generator(2))
        .into_iter()
        .enumerate()
        .map(|(k, z)| [1.0, 1.3, 3.4, 4.0][k % 4] + 0.5 * z);
    let table = Table::new().column("y", y).column("use", (0..400).map(|k| levels[k % 4]));
    let (_, chain) = fit(
        regression("y ~ mo(factor(use, levels = c('never', 'seldom', 'often', 'daily')))"),
        &table,
    );
    assert_recovers(&chain, "b[Intercept]", 1.0, 0.07);
    assert_recovers(&chain, "b_mo_use", 1.0, 0.03);
    assert_recovers(&chain, "steps_mo_use[often]", 0.7, 0.04);
}

/// A series against the Gaussian process with its covariance, at fitted times and before, between and after them.
fn check_series(term: &str, times: &[f64], new: &[f64], kernel: impl Fn(f64, f64) -> f64) {
    let y = Vec::from_iter(times.iter().map(|t| (0.7 * t).sin()));
    let table = Table::new().column("t", times).column("y", &y).column("se", vec![0.3; y.len()]);
    let mut formula = regression(&format!("y | se(se) ~ {term}(t)"))
        .prior("Intercept", "normal(0, 0.000001)")
        .prior(&format!("sd_{term}_t"), "uniform(0.99999, 1.00001)");
    if term == "ar" {
        formula = formula.prior("ar", "uniform(0.59999, 0.60001)");
    }
    let (model, chain) = fit(formula, &table);
    let expected = model.expected(&chain, &Table::new().column("t", new)).unwrap();
    let covariance = |a: &[f64], b: &[f64]| {
        nalgebra::DMatrix::from_fn(a.len(), b.len(), |i, j| kernel(a[i], b[j]))
    };
    let noise = 0.09 * nalgebra::DMatrix::<f64>::identity(y.len(), y.len());
    let gain: nalgebra::DMatrix<f64> =
        covariance(new, times) * (covariance(times, times) + noise).try_inverse().unwrap();
    let means: nalgebra::DVector<f64> = &gain * nalgebra::DVector::from_vec(y);
    let covariances = covariance(new, new) - gain * covariance(times, new);
    for k in 0..new.len() {
        let next = (k + 1) % new.len();
        let moments =
            expected.derive("product", |y| (y[k] - means[k]) * (y[next] - means[next])).unwrap();
        let moments = moments.derive("square", |y| (y[k] - means[k]).powi(2)).unwrap();
        for (name, truth) in [
            (&*format!("y[{k}]"), means[k]),
            ("square", covariances[(k, k)]),
            ("product", covariances[(k, next)]),
        ] {
            let (found, error) = mean(&moments, name);
            assert!(
                (found - truth).abs() < 4.5 * error,
                "{term}, {name} at {}: {found} for {truth}",
                new[k]
            );
        }
    }
}

#[test]
fn series_heed_their_gaps_and_are_filled_in_at_new_times() {
    let stationary = |a: f64, b: f64| 0.6_f64.powf((a - b).abs());
    check_series(
        "ar",
        &[0.0, 1.0, 2.0, 6.0, 7.0],
        &[-2.0, -1.0, 1.0, 3.0, 4.0, 8.0, 10.0],
        stationary,
    );
    let uneven = [0.0, 1.0, 1.25, 4.5, 5.5];
    check_series("ar", &uneven, &[-0.5, 1.25, 2.0, 2.5, 6.0, 8.0], stationary);
    // A walk is at 0 one unit before its first time, and goes backwards from its first value.
    let walk = |a: f64, b: f64| 1.0 + if a * b > 0.0 { a.abs().min(b.abs()) } else { 0.0 };
    check_series("rw", &uneven, &[-2.0, -0.5, 1.25, 2.0, 2.5, 6.0, 8.0], walk);
}

#[test]
fn an_autoregression_within_groups_finds_a_negative_correlation() {
    let rng = &mut generator(11);
    let (mut y, mut last) = (Vec::new(), 0.0);
    for (k, z) in normals(300, rng).into_iter().enumerate() {
        last = if k % 30 == 0 { z } else { -0.6 * last + 0.8 * z };
        y.push(last);
    }
    let y = Vec::from_iter(y.iter().zip(normals(300, rng)).map(|(y, z)| y + 0.3 * z));
    let table = Table::new()
        .column("y", y)
        .column("year", (0..300).map(|k| 1990 + 2 * (k % 30)))
        .column("g", (0..300).map(|k| k / 30));
    let (_, chain) = fit(regression("y ~ ar(year, gr = g)"), &table);
    assert_recovers(&chain, "cor_ar_year", -0.6, 0.12);
    assert_recovers(&chain, "sd_ar_year", 1.0, 0.15);
}

#[test]
fn each_group_walks_from_its_own_level() {
    let rng = &mut generator(13);
    let (mut y, mut last) = (Vec::new(), 0.0);
    for (k, z) in normals(200, rng).into_iter().enumerate() {
        last = if k % 20 == 0 { 10.0 * z } else { last + 0.3 * z };
        y.push(last);
    }
    let table = Table::new()
        .column("y", y)
        .column("t", (0..200).map(|k| k % 20))
        .column("g", (0..200).map(|k| k / 20));
    assert_recovers(
        &fit(regression("y | se(0.05) ~ rw(t, gr = g)"), &table).1,
        "sd_rw_t",
        0.3,
        0.03,
    );
}
