//! The default priors, and those that are set.

use ergodic::prelude::*;

use crate::data::*;

/// The same draws of the prior give the same predictions, so the posteriors do too.
#[test]
fn units_and_origins_change_no_prediction() {
    let table = mixed(60);
    let moved = |name: &str, scale: f64, shift: f64| {
        Vec::from_iter(table.numbers(name).unwrap().iter().map(|x| scale * x + shift))
    };
    let formulas = [
        ("x + z + f", true),
        ("x * z * h", true),
        ("0 + f + f:x", true),
        ("x + (x | g)", true),
        ("x * z + (x * z | g)", true),
        ("poly(x, 3) + s(z, by = f)", true),
        ("s(x, z) + scale(x):h", true),
        ("gp(x) + rw(z)", true),
        ("0 + x + x:z + (x || g)", false),
        ("x + I(x^2)", false),
    ];
    for (terms, allows_shift) in formulas {
        let shift = if allows_shift { 1.0 } else { 0.0 };
        let other = table
            .clone()
            .column("x", moved("x", 1e-3, 2020.0 * shift))
            .column("z", moved("z", 1e7, -3e9 * shift));
        let [first, second] = [&table, &other].map(|table| {
            let model = regression(&format!("y ~ {terms}")).on(table).unwrap();
            let prior = Chain::prior_predictive(&model, 5, 1).unwrap();
            Vec::from_iter((0..60).flat_map(|row| draws(&prior, &format!("y[{row}]"))))
        });
        println!("{terms}");
        assert_close(&first, &second, 1e-4);
    }
}

#[test]
fn a_fit_in_extreme_units_gives_the_same_answers() {
    let table = mixed(80);
    let x = table.numbers("x").unwrap();
    let y = table.numbers("y").unwrap();
    let (_, usual) = fit(regression("y ~ x + (x | g)"), &table);
    let other = table
        .column("x", x.iter().map(|x| 1.7e9 + 1e3 * x))
        .column("y", y.iter().map(|y| 1e-6 * y + 1.0));
    let (_, extreme) = fit(regression("y ~ x + (x | g)"), &other);
    for name in ["b[x]", "sd_g[x]"] {
        let rescaled = extreme.by_name().derive("rescaled", |draw| 1e9 * draw[name]).unwrap();
        assert_same_mean((&usual, name), (&rescaled, "rescaled"));
    }
}

#[test]
fn a_year_and_its_square_are_not_shrunk_to_a_line() {
    let years = Vec::from_iter((0..63).map(|k| f64::from(2000 + k % 21)));
    let y = years
        .iter()
        .zip(normals(63, &mut generator(1)))
        .map(|(year, z)| (year - 2010.0).powi(2) + z);
    let (_, chain) = fit(
        regression("y ~ year + I(year^2)"),
        &Table::new().column("y", y).column("year", &years),
    );
    assert_recovers(&chain, "b[I(year^2)]", 1.0, 0.01);
}

#[test]
fn cell_means_far_from_zero_are_found() {
    let table = mixed(60);
    let y = normals(60, &mut generator(1))
        .into_iter()
        .enumerate()
        .map(|(k, z)| 5000.0 + (k % 3) as f64 + z);
    let (_, chain) = fit(regression("y ~ 0 + f"), &table.column("y", y));
    assert_recovers(&chain, "b[fc]", 5002.0, 0.3);
}

#[test]
fn the_narrowest_name_sets_a_prior_on_the_coefficient_as_written() {
    let table = mixed(30);
    let table = table.clone().column("x", table.numbers("x").unwrap().iter().map(|x| x + 10.0));
    let formula = regression("y ~ x * z + f + (x || g)")
        .prior("b[z]", "uniform(2, 4)")
        .prior("b", "normal(5, 0.5)");
    let formula = formula
        .prior("b[fb]", "exponential(2)")
        .prior("sd_g[x]", "gamma(6, 2)")
        .prior("sd", "normal(0, 1)");
    let model = formula.on(&table).unwrap();
    assert!(model.to_string().contains("~ normal(0, 1), above 0"), "{model}");
    let prior = Chain::prior_predictive(&model, 4000, 1).unwrap();
    let means = [
        ("b[z]", 3.0),
        ("b[x]", 5.0),
        ("b[x:z]", 5.0),
        ("b[fb]", 0.5),
        ("sd_g[x]", 3.0),
        ("sd_g[Intercept]", 0.797_885),
    ];
    for (name, truth) in means {
        let (found, error) = mean(&prior, name);
        assert!((found - truth).abs() < 4.0 * error, "{name} is {found}");
    }
}

#[test]
fn printed_priors_can_be_given_back() {
    let formula = || {
        regression("y ~ x + f + mo(g) + s(z) + gp(x) + ar(z) + (h | g)")
            .family("student")
            .formula("sigma ~ z")
    };
    let printed = formula().on(&mixed(60)).unwrap().to_string();
    let mut again = formula();
    let lines = Vec::from_iter(printed.lines().filter(|line| line.starts_with("  ")));
    for line in &lines {
        let (name, prior) = line.split_once(" ~ ").unwrap();
        again = again.prior(name, &prior[..=prior.find(')').unwrap()]);
    }
    let again = again.on(&mixed(60)).unwrap().to_string();
    assert!(
        lines.len() > 15 && lines.iter().all(|line| again.contains(line)),
        "{printed}\n{again}"
    );
}

#[test]
fn shrinkage_priors_find_the_few_coefficients_that_matter() {
    let rng = &mut generator(12);
    let columns = Vec::from_iter((0..30).map(|_| normals(60, rng)));
    let noise = normals(60, rng);
    let mut table = Table::new()
        .column("y", (0..60).map(|k| 2.0 * columns[0][k] - 1.5 * columns[1][k] + noise[k]));
    for (place, column) in columns.iter().enumerate() {
        table = table.column(format!("x{place}"), column.iter().map(|x| 100.0 * x));
    }
    let errors =
        |chain: &Chain| (2..30).map(|k| chain.eap()[&*format!("b[x{k}]")].powi(2)).sum::<f64>();
    let (_, plain) = fit(regression("y ~ ."), &table);
    for prior in ["horseshoe()", "r2d2(concentration = 0.3)"] {
        let (_, chain) = fit(regression("y ~ .").prior("b", prior), &table);
        assert_recovers(&chain, "b[x0]", 0.02, 0.002);
        assert!(errors(&chain) < 0.5 * errors(&plain), "{prior}");
    }
}

/// Vague priors by name must change a coefficient by less than its sd.
fn assert_weak(formula: ergodic::regression::Specification, table: &Table, name: &str) {
    let (_, default) = fit(formula.clone(), table);
    let (_, vague) =
        fit(formula.prior("b", "normal(0, 1000)").prior("b[Intercept]", "normal(0, 1000)"), table);
    let (shift, sd) = (default.eap()[name] - vague.eap()[name], vague.sd()[name]);
    assert!(shift.abs() < sd, "{name} has moved by {shift}, with an sd of {sd}");
}

#[test]
fn a_few_far_doses_do_not_narrow_the_prior() {
    let table = Table::new()
        .column("dose", [0, 1, 2, 5, 10, 100, 1000])
        .column("dead", [4, 6, 7, 10, 19, 20, 20]);
    assert_weak(regression("dead | trials(20) ~ dose"), &table, "b[dose]");
}

#[test]
fn a_slope_within_many_levels_is_not_shrunk() {
    let rng = &mut generator(3);
    let [between, within, noise] = [30, 300, 300].map(|count| normals(count, rng));
    let table = Table::new()
        .column("x", (0..300).map(|k| 100.0 * between[k % 30] + within[k]))
        .column("f", (0..300).map(|k| format!("f{}", k % 30)))
        .column("y", (0..300).map(|k| within[k] + noise[k]));
    assert_weak(regression("y ~ x + f"), &table, "b[x]");
}

#[test]
fn heavy_censoring_widens_the_priors() {
    let rng = &mut generator(4);
    let [x, noise] = [(); 2].map(|()| normals(400, rng));
    let y = Vec::from_iter(x.iter().zip(noise).map(|(x, z)| 115.0 + 20.0 * x + 20.0 * z));
    let table = Table::new()
        .column("x", x)
        .column("y", y.iter().map(|y| y.min(70.0)))
        .column("above", y.iter().map(|&y| y > 70.0));
    assert_weak(regression("y | cens(above) ~ x"), &table, "b[Intercept]");
}

#[test]
fn raw_powers_that_rounding_confounds_are_refused() {
    let table = mixed(63).column("year", (0..63).map(|k| 2000 + k % 21));
    let error = regression("y ~ year + I(year^2) + I(year^3)").on(&table).unwrap_err();
    assert!(error.to_string().contains("poly(x, degree)"), "{error}");
}
