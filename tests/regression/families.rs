//! Each family recovers what its data were simulated from, and its expected values are the means of its predictions.

use ergodic::prelude::*;
use rand::RngExt;
use rand_distr::{Beta, Binomial, Distribution, Gamma, Poisson, StandardNormal, StudentT, Weibull};

use crate::data::*;

const ROWS: usize = 400;
const SLOPE: f64 = 0.5;

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

/// One outcome whose predictor is `eta`.
fn draw(family: &str, eta: f64, rng: &mut ergodic::Generator) -> f64 {
    let noise: f64 = rng.sample(StandardNormal);
    if let Some(base) = family.strip_prefix("zero_inflated_") {
        return if rng.random_bool(0.3) { 0.0 } else { draw(base, eta, rng) };
    }
    if let Some(base) = family.strip_prefix("hurdle_") {
        if rng.random_bool(0.3) {
            return 0.0;
        }
        return (0..10_000).map(|_| draw(base, eta, rng)).find(|&y| y > 0.0).unwrap();
    }
    let gamma = |shape: f64| Gamma::new(shape, eta.exp() / shape).unwrap();
    match family {
        "normal" => eta + 0.7 * noise,
        "student" => eta + 0.7 * StudentT::new(4.0).unwrap().sample(rng),
        "log_normal" => (eta + 0.7 * noise).exp(),
        "gamma" => gamma(3.0).sample(rng),
        // Γ(1 + 1/2) is √π / 2.
        "weibull" => Weibull::new(eta.exp() / 0.886_226_925, 2.0).unwrap().sample(rng),
        "beta" => Beta::new(10.0 * logistic(eta), 10.0 * logistic(-eta)).unwrap().sample(rng),
        "bernoulli" => f64::from(rng.random_bool(logistic(eta))),
        "binomial" => Binomial::new(6, logistic(eta)).unwrap().sample(rng) as f64,
        "poisson" => Poisson::new(eta.exp()).unwrap().sample(rng),
        _ => Poisson::new(gamma(3.0).sample(rng)).unwrap().sample(rng),
    }
}

fn simulated(family: &str, keeps: impl Fn(f64) -> bool) -> Table {
    let rng = &mut generator(3);
    let x = normals(ROWS, rng);
    let mut outcome =
        |x: &f64| (0..10_000).map(|_| draw(family, 1.0 + SLOPE * x, rng)).find(|&y| keeps(y));
    Table::new().column("y", Vec::from_iter(x.iter().map(&mut outcome))).column("x", x)
}

fn check(family: &str, additions: &[&str], table: &Table) -> Chain {
    let mut additions = additions.to_vec();
    if family.ends_with("binomial") && !family.contains("negative") {
        additions.push("trials(6)");
    }
    let left =
        if additions.is_empty() { "y".into() } else { format!("y | {}", additions.join(" + ")) };
    let (model, chain) = fit(regression(&format!("{left} ~ x")).family(family), table);
    println!("{model}\n{}", chain.summary());
    assert_recovers(&chain, "b[x]", SLOPE, 0.2);
    assert_recovers(&chain, "b[Intercept]", 1.0, 0.25);
    let new = Table::new().column("x", [-1.0, 0.8]);
    let [expected, predicted] =
        [model.expected(&chain, &new), model.predict(&chain, &new)].map(Result::unwrap);
    for name in ["y[0]", "y[1]"] {
        assert_same_mean((&expected, name), (&predicted, name));
    }
    chain
}

#[test]
fn every_family_recovers_its_parameters() {
    let further = [
        ("normal", "sigma", 0.7),
        ("student", "sigma", 0.7),
        ("log_normal", "sigma", 0.7),
        ("gamma", "shape", 3.0),
        ("weibull", "shape", 2.0),
        ("beta", "phi", 10.0),
        ("bernoulli", "b[x]", SLOPE),
        ("binomial", "b[x]", SLOPE),
        ("poisson", "b[x]", SLOPE),
        ("negative_binomial", "shape", 3.0),
        ("zero_inflated_poisson", "zi", 0.3),
        ("zero_inflated_negative_binomial", "zi", 0.3),
        ("zero_inflated_binomial", "zi", 0.3),
        ("zero_inflated_beta", "zi", 0.3),
        ("hurdle_poisson", "hu", 0.3),
        ("hurdle_negative_binomial", "hu", 0.3),
        ("hurdle_gamma", "hu", 0.3),
        ("hurdle_log_normal", "hu", 0.3),
    ];
    for (family, name, truth) in further {
        let chain = check(family, &[], &simulated(family, |_| true));
        assert_recovers(&chain, name, truth, 0.3 * truth);
    }
}

#[test]
fn truncation_is_fitted_and_changes_the_expected_value() {
    let ranges = [
        ("normal", 0.3, f64::INFINITY),
        ("student", -0.5, 2.5),
        ("log_normal", 1.0, 12.0),
        ("gamma", 1.0, f64::INFINITY),
        ("weibull", 1.0, f64::INFINITY),
        ("weibull", f64::NEG_INFINITY, 6.0),
        ("beta", 0.4, 0.95),
        ("binomial", 2.0, 5.0),
        ("poisson", 2.0, 8.0),
        ("negative_binomial", 1.0, f64::INFINITY),
    ];
    for (family, lower, upper) in ranges {
        let table = simulated(family, |y| (lower..=upper).contains(&y));
        check(family, &[&format!("trunc({lower}, {upper})").replace("inf", "Inf")], &table);
    }
}

#[test]
fn censoring_on_both_sides_is_fitted() {
    let table = simulated("log_normal", |_| true);
    let y = table.numbers("y").unwrap();
    let side = |&y: &f64| {
        if y < 1.5 {
            "left"
        } else if y > 4.0 {
            "Right"
        } else {
            "none"
        }
    };
    let table =
        table.column("side", y.iter().map(side)).column("y", y.iter().map(|y| y.clamp(1.5, 4.0)));
    assert_recovers(&check("log_normal", &["cens(side)"], &table), "sigma", 0.7, 0.1);
}

#[test]
fn other_links_recover_their_slopes() {
    let rng = &mut generator(5);
    let x = Vec::from_iter((0..1500).map(|_| rng.random_range(-1.0..1.0)));
    type Inverse = fn(f64) -> f64;
    let links: [(&str, &str, Inverse); 6] = [
        ("bernoulli", "cloglog", |eta| 1.0 - (-eta.exp()).exp()),
        ("bernoulli", "cauchit", |eta| 0.5 + eta.atan() / std::f64::consts::PI),
        ("poisson", "identity", |eta| eta),
        ("poisson", "sqrt", |eta| eta * eta),
        ("gamma", "inverse", f64::recip),
        ("normal", "log", f64::exp),
    ];
    for (family, link, inverse) in links {
        let of_mean = |mean: f64| match family {
            "bernoulli" => (mean / (1.0 - mean)).ln(),
            "normal" => mean,
            _ => mean.ln(),
        };
        let y =
            Vec::from_iter(x.iter().map(|x| draw(family, of_mean(inverse(0.8 + SLOPE * x)), rng)));
        let table = Table::new().column("x", &x).column("y", y);
        let (_, chain) = fit(regression("y ~ x").family(family).link(link), &table);
        assert_recovers(&chain, "b[x]", SLOPE, 0.2);
        assert_recovers(&chain, "b[Intercept]", 0.8, 0.2);
    }
}

#[test]
fn an_ordinal_outcome_has_cutpoints_at_the_origin() {
    let rng = &mut generator(6);
    let x = Vec::from_iter(normals(800, rng).iter().map(|x| x + 4.0));
    let latent = x.iter().zip(normals(800, rng)).map(|(x, noise)| SLOPE * x + noise);
    let grades = latent.map(|y| {
        if y < 1.5 {
            "low"
        } else if y < 2.5 {
            "middle"
        } else {
            "high"
        }
    });
    let table = Table::new().column("grade", grades).column("x", &x);
    let formula = "ordered(grade, levels = c('low', 'middle', 'high')) ~ x";
    let (model, chain) = fit(regression(formula).link("probit"), &table);
    assert_recovers(&chain, "b[x]", SLOPE, 0.06);
    assert_recovers(&chain, "cutpoint[low|middle]", 1.5, 0.25);
    assert_recovers(&chain, "cutpoint[middle|high]", 2.5, 0.25);
    let expected = model.expected(&chain, &Table::new().column("x", [3.0])).unwrap();
    assert_recovers(&expected, "grade[0,low]", 0.5, 0.03);
    assert_close(&[expected.eap().values().iter().sum()], &[1.0], 1e-12);
    let slopes = model.marginal_effect(&chain, "x").unwrap().eap();
    assert!(slopes["x[low]"] < -0.1 && slopes["x[high]"] > 0.1);
    assert!(model.plot_effect(&chain, "x").unwrap().plot().unwrap().svg().contains("middle"));
}

#[test]
fn counted_categories_have_their_observed_shares() {
    let table = Table::new()
        .column("choice", ["bus", "car", "on foot"].repeat(2))
        .column("rich", [[false; 3], [true; 3]].concat())
        .column("people", [500, 200, 300, 100, 800, 100]);
    let (model, chain) = fit(regression("choice | counts(people) ~ rich"), &table);
    assert_recovers(&chain, "b_car[richTRUE]", 20_f64.ln(), 0.2);
    assert_recovers(&chain, "b_on_foot[Intercept]", 0.6_f64.ln(), 0.1);
    let expected = model.expected(&chain, &Table::new().column("rich", [true])).unwrap();
    assert_recovers(&expected, "choice[0,car]", 0.8, 0.02);
    assert_recovers(&model.marginal_effect(&chain, "rich").unwrap(), "rich[TRUE,bus]", -0.4, 0.03);
}

#[test]
fn a_binary_outcome_may_be_text_or_a_pair_of_counts() {
    let arms =
        Table::new().column("dose", [0, 1]).column("cured", [30, 60]).column("ill", [70, 40]);
    let (_, paired) = fit(regression("cbind(cured, ill) ~ dose"), &arms);
    let outcomes = [vec!["yes"; 30], vec!["no"; 70], vec!["yes"; 60], vec!["no"; 40]].concat();
    let people =
        Table::new().column("dose", [[0; 100], [1; 100]].concat()).column("cured", outcomes);
    let (model, written_out) = fit(regression("cured ~ dose"), &people);
    assert!(model.to_string().contains("0 for no, 1 for yes"));
    assert_same_mean((&paired, "b[dose]"), (&written_out, "b[dose]"));
}

#[test]
fn known_standard_errors_give_the_eight_schools() {
    let (y, se) = (
        [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0],
        [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0],
    );
    let table = Table::new().column("y", y).column("se", se).column("school", 0..8);
    let formula = regression("y | se(se) ~ 1 + (1 | school)");
    let (_, chain) =
        fit(formula.prior("Intercept", "normal(0, 5)").prior("sd", "cauchy(0, 5)"), &table);
    let by_hand = Model::build(|m| {
        let (mu, tau) = (m.param("mu", normal(0.0, 5.0)), m.param("tau", half_cauchy(5.0)));
        m.observe("y", y, normal(m.params("theta", 8, normal(mu, tau)), se));
    });
    let reference = sample(&by_hand.unwrap()).seed(2).run().unwrap();
    assert_same_mean((&chain, "b[Intercept]"), (&reference, "mu"));
    assert_same_mean((&chain, "sd_school[Intercept]"), (&reference, "tau"));
}

#[test]
fn a_further_formula_gives_the_noise_a_slope() {
    let rng = &mut generator(8);
    let x = normals(ROWS, rng);
    let y = Vec::from_iter(
        x.iter().zip(normals(ROWS, rng)).map(|(x, z)| x + (0.2 + SLOPE * x).exp() * z),
    );
    let table = Table::new().column("x", x).column("y", y).column("g", (0..ROWS).map(|k| k % 10));
    let (_, chain) = fit(regression("y ~ x").formula("sigma ~ x + (1 | g)"), &table);
    assert_recovers(&chain, "b_sigma[x]", SLOPE, 0.05);
    assert!(chain.eap()["sd_sigma_g[Intercept]"] < 0.15);
}

#[test]
fn a_weight_of_two_is_a_row_written_twice() {
    let with_priors = |formula| {
        regression(formula)
            .prior("b", "normal(0, 1)")
            .prior("b[Intercept]", "normal(0, 1)")
            .prior("sigma", "exponential(1)")
    };
    let table =
        Table::new().column("x", [0, 1, 2]).column("y", [0.3, 0.9, 2.4]).column("w", [1, 2, 1]);
    let twice = Table::new().column("x", [0, 1, 1, 2]).column("y", [0.3, 0.9, 0.9, 2.4]);
    let mut models =
        [with_priors("y | weights(w) ~ x").on(&table), with_priors("y ~ x").on(&twice)]
            .map(Result::unwrap);
    let [weighted, written_out] =
        models.each_mut().map(|model| model.log_density(&[0.7, 0.2, 0.5]).unwrap());
    assert_close(&[weighted], &[written_out], 1e-12);
}
