//! Predictions for other rows, levels and times.

use super::*;

#[track_caller]
fn assert_refused(result: ergodic::Result<Chain>, words: &[&str]) {
    let error = result.unwrap_err().to_string();
    assert!(words.iter().all(|words| error.contains(words)), "{error}");
}

#[track_caller]
fn assert_normal(chain: &Chain, name: &str, mean: f64, sd: f64) {
    assert_mean(chain, name, mean);
    let row = &chain.summary()[name];
    assert!((row.sd - sd).abs() < 4.0 * row.mcse_sd.unwrap(), "{name}: sd {}, not {sd}", row.sd);
}

#[test]
fn different_models_get_independent_noise_and_a_call_repeats() {
    let at = |x: f64| build(|m| m.predict("y", 1, normal(m.param("slope", flat()) * x, 1.0)));
    let chain = resting_at(&at(0.0), &[1.0], 4000);
    let draws =
        |predicted: ergodic::Result<Chain>| predicted.unwrap().draws("y[0]").unwrap().concat();
    let first = draws(chain.posterior_predictive(&at(1.0)));
    assert_eq!(first, draws(chain.posterior_predictive(&at(1.0))));
    for other in [
        draws(chain.posterior_predictive(&at(2.0))),
        draws(chain.predict_with_seed(&at(1.0), &[], 5)),
    ] {
        let both = Chain::from_draws(
            ["a", "b"],
            vec![first.iter().zip(other).map(|(&a, b)| vec![a, b]).collect()],
        );
        assert!(both.unwrap().correlation("a", "b").unwrap().abs() < 4.0 / 4000_f64.sqrt());
    }
}

#[test]
fn another_shape_is_refused_with_both() {
    let model = |rows: usize| {
        build(|m| {
            m.observe("y", 0.0, normal(m.params("b", (rows, 2), normal(0.0, 1.0)).sum(), 1.0))
        })
    };
    let chain = resting_at(&model(18), &[0.0; 36], 4000);
    let words = ["a 1 × 2 array in the model", "a 18 × 2 array in the chain"];
    assert_refused(chain.posterior_predictive(&model(1)), &words);
    assert_refused(chain.log_likelihood(&model(1)), &words);
    assert!(chain.map_estimate(&model(1)).unwrap_err().to_string().contains(words[0]));

    let terms = |terms: &[&str]| {
        build(|m| {
            m.predict("y", 1, normal(m.params("b", m.labels("term", terms), flat()).sum(), 1.0))
        })
    };
    let chain = resting_at(&terms(&["u", "v", "w"]), &[1.0, 2.0, 3.0], 4000);
    assert_refused(
        chain.posterior_predictive(&terms(&["u", "v"])),
        &["`w` of `term`", "not in the model"],
    );
}

#[test]
fn known_levels_keep_their_draws_and_new_ones_follow_their_prior() {
    let model = |districts: &[&str], schools: &[&str]| {
        build(|m| {
            let (district, school) = (m.factor("district", districts), m.factor("school", schools));
            let mean = m.params("mean", district, normal(0.0, 3.0)).gather(district);
            let home = mean.sum_by(school) / m.data(vec![1; schools.len()]).sum_by(school);
            m.predict(
                "y",
                schools.len(),
                normal(m.params("level", school, normal(home, 4.0)).gather(school), 0.01),
            );
        })
    };
    let chain = resting_at(
        &model(&["n", "s", "s"], &["ash", "elm", "oak"]),
        &[10.0, 20.0, 1.0, 2.0, 3.0],
        4000,
    );
    let rows = model(&["s", "s", "e", "n", "s"], &["oak", "bay", "yew", "ash", "bay"]);
    let ahead = chain.predict(&rows, &["school", "district"]).unwrap();
    assert_eq!(ahead.names()[..3], ["mean[e]", "level[bay]", "level[yew]"]);
    for (name, mean, sd) in
        [("y[0]", 3.0, 0.01), ("y[1]", 20.0, 4.0), ("y[2]", 0.0, 5.0), ("y[3]", 1.0, 0.01)]
    {
        assert_normal(&ahead, name, mean, sd);
    }
    assert!(ahead.correlation("y[1]", "y[4]").unwrap() > 0.999);

    assert_refused(
        chain.predict(&model(&["s"], &["Oka"]), &[]),
        &["`Oka` of `school`", "the nearest are `oak`"],
    );
    assert_refused(chain.predict(&rows, &["school"]), &["`e` of `district`"]);
    assert_refused(
        chain.predict(&model(&["e"], &["oak"]), &["district"]),
        &["`level` depends on it"],
    );
}

#[test]
fn a_series_goes_on_from_its_last_values() {
    let model = |len: usize| {
        build(|m| {
            m.param("walk", gaussian_walk(len, flat(), 1.0));
            m.params("smooth", 2, second_order_walk(len, normal(0.0, 1.0), flat(), 1.0));
            m.param("ar", ar1(len, 0.0, 0.5, 1.0));
        })
    };
    let chain = resting_at(&model(2), &[0.0, 5.0, 0.0, 1.0, 4.0, 2.0, 0.0, 8.0], 4000);
    let ahead = chain.predict(&model(4), &["walk", "smooth", "ar"]).unwrap();
    for (name, mean, variance) in
        [("walk[3]", 5.0, 2.0), ("smooth[1,3]", -2.0, 5.0), ("ar[3]", 2.0, 1.25_f64)]
    {
        assert_normal(&ahead, name, mean, variance.sqrt());
    }
    assert_refused(
        chain.predict(&model(4), &[]),
        &["length 4 in the model", "to extend the series"],
    );
}

#[test]
fn levels_that_are_tied_together_cannot_be_left_out() {
    let spellings: [for<'m> fn(&'m Builder, Factor<'m>) -> Expr<'m>; 2] = [
        |m, year| m.params("x", year, normal(0.0, 1.0)).cumulative_sum(),
        |m, year| m.param("x", gaussian_walk(year.count(), normal(0.0, 1.0), 1.0).labelled(year)),
    ];
    for (spelling, last) in spellings.into_iter().zip([3.0, 2.0]) {
        let model =
            |years: &[i32]| build(|m| _ = m.derived("level", spelling(m, m.factor("year", years))));
        let chain = resting_at(&model(&[2024, 2025]), &[1.0, 2.0], 4000);
        assert_normal(
            &chain.predict(&model(&[2026, 2024, 2025]), &["year"]).unwrap(),
            "level[2026]",
            last,
            1.0,
        );
        assert_refused(
            chain.predict(&model(&[2026]), &["year"]),
            &["`2024` of `year`", "keep all"],
        );
        assert_refused(
            chain.predict(&model(&[2023, 2024, 2025]), &["year"]),
            &["`2023` of `year`", "put new ones last"],
        );
    }
    let balanced = |groups: &[i32]| {
        build(|m| {
            _ = m.param(
                "x",
                sum_to_zero_normal(groups.len(), 1.0).labelled(m.factor("group", groups)),
            )
        })
    };
    assert_refused(
        resting_at(&balanced(&[1, 2]), &[1.0, -1.0], 4000)
            .predict(&balanced(&[1, 2, 3]), &["group"]),
        &["there can be no more"],
    );
}

#[test]
fn places_that_stand_for_levels_cannot_change_their_meaning() {
    let refused = |words: &str, fit: &Model, other: &Model, new: &[&str]| {
        let error = sample(fit).seed(1).draws(10).run().unwrap().predict(other, new).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    };
    let model = |groups: &[&str], effects: for<'m> fn(&'m Builder, Factor<'m>) -> Expr<'m>| {
        build(|m| {
            let group = m.factor("group", groups);
            m.predict("y", groups.len(), normal(effects(m, group).gather(group), 1.0));
        })
    };
    let unlabelled =
        |groups| model(groups, |m, group| m.params("a", group.count(), normal(0.0, 1.0)));
    refused("other levels", &unlabelled(&["a", "b"]), &unlabelled(&["b", "c"]), &["group"]);
    let centred = |groups| {
        model(groups, |m, group| {
            let a = m.params("a", group, normal(0.0, 1.0));
            a - a.mean()
        })
    };
    refused(
        "change what the others mean",
        &centred(&["a", "b"]),
        &centred(&["a", "b", "c"]),
        &["group"],
    );
    let walk = |groups| {
        model(groups, |m, group| {
            m.param("a", gaussian_walk(group.count(), normal(0.0, 1.0), 1.0).labelled(group))
        })
    };
    refused("no longer than", &walk(&["a", "b"]), &walk(&["b", "c"]), &["group", "a"]);
    let shares = |groups| {
        model(groups, |m, group| m.param("a", dirichlet(vec![1.0; group.count()]).labelled(group)))
    };
    refused("not in the model", &shares(&["a", "b", "c"]), &shares(&["a", "b"]), &[]);

    super::assert_refused("its rows are not", |m| {
        m.observe("y", [10.0, 20.0], normal(m.params("a", m.factor("g", ["z", "a"]), flat()), 1.0))
    });
    super::assert_refused("its rows are not", |m| {
        _ = m.params("a", m.factor("g", ["z", "a"]), normal([1.0, 2.0], 1.0))
    });
}

#[test]
fn a_single_row_can_be_missing() {
    let model = build(|m| m.observe("y", [None::<f64>], normal(m.param("b", flat()) * [6.0], 1.0)));
    assert_mean(
        &resting_at(&model, &[2.0], 4000).posterior_predictive(&model).unwrap(),
        "y[0]",
        12.0,
    );
}

#[test]
fn replicates_of_censored_counts_have_the_mean_of_the_data() {
    use rand::{RngExt, SeedableRng};
    let (rng, count) = (&mut ergodic::Generator::seed_from_u64(1), 200_000);
    let rows = Vec::<(f64, f64)>::from_iter((0..count).map(|_| {
        (rng.sample(rand_distr::Poisson::new(2.0).unwrap()), f64::from(rng.random_range(1..4)))
    }));
    let (y, flags): (Vec<f64>, Vec<bool>) =
        rows.iter().map(|&(y, limit): &(f64, f64)| (limit.min(y), y >= limit)).unzip();
    let model =
        build(|m| m.observe("y", &y, poisson(m.param("rate", flat())).right_censored(&flags)));
    let again = resting_at(&model, &[2.0], 4).posterior_predictive(&model).unwrap();
    let gap = (again.eap().values().iter().sum::<f64>() - y.iter().sum::<f64>()) / f64::from(count);
    // Each count has a standard deviation under 1.
    assert!(gap.abs() < 4.0 * (1.25 / f64::from(count)).sqrt(), "{gap}");
}
