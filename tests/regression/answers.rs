//! Predictions, contrasts and marginal effects.

use ergodic::prelude::*;

use crate::data::*;

#[test]
fn contrasts_and_marginal_effects_are_those_of_the_coefficients() {
    let table = mixed(60);
    let (model, chain) = fit(regression("y ~ x * z + relevel(f, ref = 'b') + (1 | g)"), &table);
    let mean_z = table.numbers("z").unwrap().iter().sum::<f64>() / 60.0;
    let slopes = draws(&chain, "b[x]")
        .into_iter()
        .zip(draws(&chain, "b[x:z]"))
        .map(|(b, product)| b + product * mean_z);
    assert_close(
        &draws(&model.marginal_effect(&chain, "x").unwrap(), "x"),
        &Vec::from_iter(slopes),
        1e-6,
    );
    let levels = model.marginal_effect(&chain, "f").unwrap();
    assert_eq!(levels.names(), ["f[a]", "f[c]"]);
    assert_close(&draws(&levels, "f[c]"), &draws(&chain, "b[fc]"), 1e-10);

    // The effect of a new group cancels.
    let row = |level: &str| {
        Table::new().column("x", [1]).column("z", [2]).column("f", [level]).column("g", ["new"])
    };
    let contrast = model.contrast(&chain, &row("a"), &row("b")).unwrap();
    assert_close(&draws(&contrast, "contrast"), &draws(&chain, "b[fa]"), 1e-10);
}

#[test]
fn a_marginal_effect_passes_through_the_link_and_the_offset() {
    let table = Table::new()
        .column("cases", [3, 9, 4, 22, 15])
        .column("dose", [0.5, 1.0, 2.0, 4.0, 8.0])
        .column("years", [10, 20, 5, 20, 10]);
    let (model, chain) =
        fit(regression("cases ~ log(dose) + offset(log(years))").family("poisson"), &table);
    let [doses, years] = ["dose", "years"].map(|name| table.numbers(name).unwrap());
    let of_draw = |(a, b): (f64, f64)| {
        (0..5).map(|k| years[k] * a.exp() * b * doses[k].powf(b - 1.0)).sum::<f64>() / 5.0
    };
    let slopes =
        draws(&chain, "b[Intercept]").into_iter().zip(draws(&chain, "b[log(dose)]")).map(of_draw);
    assert_close(
        &draws(&model.marginal_effect(&chain, "dose").unwrap(), "dose"),
        &Vec::from_iter(slopes),
        1e-5,
    );
}

#[test]
fn new_rows_may_lack_levels_and_groups_and_keep_the_fitted_scaling() {
    let table = mixed(60);
    let (model, chain) = fit(regression("y ~ scale(x) + I(z - mean(z)) + f + (1 | g)"), &table);
    let value = |name: &str| [table.numbers(name).unwrap()[5]];
    let row = Table::new().column("x", value("x")).column("z", value("z")).column("f", ["c"]);
    let all = draws(&model.expected(&chain, &table).unwrap(), "y[5]");
    assert_close(
        &draws(&model.expected(&chain, &row.clone().column("g", ["5"])).unwrap(), "y[0]"),
        &all,
        1e-12,
    );
    let typical = draws(&model.without_groups().expected(&chain, &row).unwrap(), "y[0]");
    let with_own =
        typical.iter().zip(draws(&chain, "r_g[5,Intercept]")).map(|(mean, effect)| mean + effect);
    assert_close(&Vec::from_iter(with_own), &all, 1e-12);
}

#[test]
fn gaps_leave_rows_out_or_are_predicted() {
    let table = Table::new()
        .column("x", [Some(0.0), None, Some(2.0), Some(3.0), Some(4.0), Some(5.0), Some(6.0)])
        .column("y", [Some(0.1), Some(50.0), Some(1.9), None, Some(4.1), Some(4.9), Some(6.05)])
        .column("unused", [None::<f64>; 7]);
    let (model, chain) = fit(regression("y ~ x"), &table);
    assert!(
        model
            .to_string()
            .contains("Rows: 6; 1 more left out for a missing predictor; 1 with a missing outcome"),
        "{model}"
    );
    assert_recovers(&chain.posterior_predictive(&model).unwrap(), "y[3]", 3.0, 0.5);
    assert_eq!(model.observed_rows(), [0, 2, 4, 5, 6]);
    assert!(chain.loo(&model).unwrap().to_string().contains("5 observations"));
}

#[test]
fn a_column_may_have_the_name_of_a_parameter() {
    let table =
        Table::new().column("sigma", [1, 2, 3, 4, 5]).column("b", [1.1, 1.9, 3.2, 3.9, 5.1]);
    let (model, chain) = fit(regression("b ~ sigma"), &table);
    assert_recovers(&model.expected(&chain, &table).unwrap(), "b_[2]", 3.0, 0.3);
    assert_recovers(&model.marginal_effect(&chain, "sigma").unwrap(), "sigma_", 1.0, 0.3);
}

#[test]
fn users_text_stays_text_in_a_plot() {
    let table = Table::new()
        .column("a <b>", ["<x>", "&y"].repeat(4))
        .column("y", [1.0, 2.0, 1.2, 2.3, 0.8, 1.9, 1.1, 2.2]);
    let (model, chain) = fit(regression("y ~ `a <b>`"), &table);
    let plot = model.plot_effect(&chain, "a <b>").unwrap().plot().unwrap();
    let document = roxmltree::Document::parse(plot.svg()).unwrap();
    for label in ["<x>", "&y", "a <b>"] {
        assert!(
            document.descendants().any(|node| node.text().is_some_and(|text| text.trim() == label)),
            "{label}"
        );
    }
}

#[test]
fn labels_of_rows_and_categories_do_not_hinder_a_process() {
    let table = mixed(30).column("z", (0..30).map(|k| if k == 3 { None } else { Some(k) }));
    let model = regression("f ~ h + gp(z, k = 4)").on(&table).unwrap();
    assert_eq!(model.observed_rows()[3], 4);
    let prior = Chain::prior_predictive(&model, 10, 1).unwrap();
    let row = Table::new().column("z", [5]).column("h", [true]);
    assert_eq!(model.expected(&prior, &row).unwrap().names(), ["f[0,a]", "f[0,b]", "f[0,c]"]);
    assert_eq!(model.marginal_effect(&prior, "h").unwrap().names()[1], "h[TRUE,b]");
}

#[test]
fn trials_come_from_the_new_rows_and_a_marginal_effect_is_for_one() {
    let table = Table::new().column("x", [0, 1, 2]).column("k", [2, 5, 8]).column("n", [10; 3]);
    let [(fixed, of_fixed), (paired, of_paired)] =
        ["k | trials(10) ~ x", "cbind(k, n - k) ~ x"].map(|x| fit(regression(x), &table));
    let effects = [fixed.marginal_effect(&of_fixed, "x"), paired.marginal_effect(&of_paired, "x")]
        .map(Result::unwrap);
    assert_same_mean((&effects[0], "x"), (&effects[1], "x"));
    let row = Table::new().column("x", [1]);
    assert_recovers(&paired.expected(&of_paired, &row).unwrap(), "k[0]", 0.5, 0.15);
    let error = paired.expected(&of_paired, &row.column("n", [10])).unwrap_err();
    assert!(error.to_string().contains("add the column `k`"), "{error}");
}
