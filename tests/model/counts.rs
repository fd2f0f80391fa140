//! Counted rows against the same rows written out, and replicates under weights and late entry.

use ergodic::chain::{Comparison, Elpd};
use ergodic::run::calibrate;
use rand::{RngExt, SeedableRng};

use super::*;

const GOALS: [f64; 6] = [0.0, 1.0, 2.0, 9.0, 3.0, 4.0];
const COUNTS: [usize; 6] = [22, 33, 25, 0, 13, 7];

fn written<T: Copy>(rows: &[T], counts: &[usize]) -> Vec<T> {
    rows.iter().zip(counts).flat_map(|(&row, &count)| vec![row; count]).collect()
}

fn goals(y: impl ergodic::model::Data, counts: impl ergodic::model::Data) -> Model {
    build(|m| m.observe("y", y, poisson(m.param("rate", gamma(1.0, 1.0))).counted(counts)))
}

fn plain_goals(y: impl ergodic::model::Data) -> Model {
    build(|m| m.observe("y", y, poisson(m.param("rate", gamma(1.0, 1.0)))))
}

#[track_caller]
fn assert_alike(counted: Elpd, plain: Elpd, tolerance: f64) {
    assert_close("total", counted.total.value, plain.total.value, tolerance);
    assert_close("sum", counted.pointwise.values().iter().sum(), counted.total.value, 1e-12);
    assert_close(
        "error",
        counted.total.standard_error,
        plain.total.standard_error,
        30.0 * tolerance,
    );
    assert_close(
        "parameters",
        counted.effective_parameters,
        plain.effective_parameters,
        150.0 * tolerance,
    );
    let ranked = Comparison::new([("counted", counted), ("plain", plain)]).unwrap();
    assert!(ranked.difference.values()[1].standard_error < 1000.0 * tolerance, "{ranked}");
}

#[test]
fn counted_rows_are_cross_validated_as_if_written_out() {
    let (counted, plain) = (goals(GOALS, COUNTS), plain_goals(written(&GOALS, &COUNTS)));
    let chain = sample(&counted).seed(1).run().unwrap();
    let loo = chain.loo(&counted).unwrap();
    assert!(
        (loo.total.value + 153.0).abs() < 0.5 && loo.to_string().contains("100 observations"),
        "{loo}"
    );
    assert_alike(loo, chain.loo(&plain).unwrap(), 1e-9);
    assert_alike(chain.waic(&counted).unwrap(), chain.waic(&plain).unwrap(), 1e-9);
    // The refits have the same folds, and differ by Monte Carlo error at most.
    assert_alike(chain.k_fold(&counted, 4).unwrap(), chain.k_fold(&plain, 4).unwrap(), 1e-3);
    let groups = ['a', 'b', 'a', 'c', 'b', 'a'];
    assert_alike(
        chain.leave_group_out(&counted, groups).unwrap(),
        chain.leave_group_out(&plain, written(&groups, &COUNTS)).unwrap(),
        3e-3,
    );
    let weighted = build(|m| {
        m.observe("y", GOALS, poisson(m.param("rate", gamma(1.0, 1.0))).weighted(COUNTS))
    });
    assert!(chain.loo(&weighted).unwrap().total.value < -158.0);
}

#[test]
fn counted_rows_with_gaps_are_written_out_where_each_has_a_number() {
    let (y, counts) = ([Some(2.0), None, Some(7.0), Some(1.0)], [2, 3, 0, 4]);
    let (counted, plain) = (goals(y, counts), plain_goals(written(&y, &counts)));
    let chain = sample(&counted).seed(1).run().unwrap();
    assert_eq!(counted.observed(), plain.observed());
    let [own, other] = [&counted, &plain].map(|model| chain.log_likelihood(model).unwrap().eap());
    for ((name, own), (other_name, other)) in own.iter().zip(other.iter()) {
        assert_eq!(name, other_name);
        assert_close(name, *own, *other, 1e-12);
    }
    let [own, other] =
        [&counted, &plain].map(|model| Chain::prior_predictive(model, 50, 1).unwrap());
    assert_eq!(own, other);
    let found = calibrate(&goals([0, 0], [3, 2]), |y| Ok(plain_goals(y)), 40, 1).unwrap();
    assert!(found.passes(), "{found}");
}

#[test]
fn one_copy_is_left_out_of_a_label_and_of_a_refit() {
    let labelled = |y: &[f64], groups: &[usize], counts: &[usize]| {
        build(|m| {
            let mean = 2.0 * m.params("label", 3, bernoulli(0.3)).gather(groups);
            m.observe(
                "y",
                y,
                normal(mean + m.param("shift", normal(0.0, 0.1)), 1.0).counted(counts),
            );
        })
    };
    let (y, groups, counts) = ([1.2, 0.7, 2.0], [0, 1, 2], [2, 3, 2]);
    let counted = labelled(&y, &groups, &counts);
    let plain = labelled(&written(&y, &counts), &written(&groups, &counts), &[1; 7]);
    let chain = sample(&counted).seed(1).run().unwrap();
    assert_alike(chain.loo(&counted).unwrap(), chain.loo(&plain).unwrap(), 1e-9);

    let twins = build(|m| {
        m.observe(
            "y",
            [1.0, -2.0],
            normal(m.params("own", 2, normal(0.0, 1.0)), 0.5).counted([2, 1]),
        )
    });
    let elpd = sample(&twins).seed(1).run().unwrap().k_fold(&twins, 3).unwrap();
    let expected = 2.0 * log_density_at(1.0, normal(0.8, 0.45_f64.sqrt()))[0];
    assert!((elpd.pointwise["y[0]"] - expected).abs() < 0.1, "{elpd}");
}

#[test]
fn a_billion_observations_cost_only_their_rows() {
    let model = goals(GOALS, COUNTS.map(|count| count * 10_000_000));
    let chain = sample(&model).seed(1).run().unwrap();
    let each = log_density_at(written(&GOALS, &COUNTS), poisson(1.5));
    for elpd in [chain.loo(&model), chain.k_fold(&model, 2)] {
        assert_close("total", elpd.unwrap().total.value, 1e7 * each.iter().sum::<f64>(), 1e-7);
    }
    let error = chain.posterior_predictive(&model).unwrap_err();
    assert!(error.to_string().contains("the sum of the counts of `y`"), "{error}");
    #[cfg(feature = "plot")]
    assert!(
        chain
            .thin(400)
            .unwrap()
            .plot_predictive_check(&model)
            .unwrap()
            .svg()
            .contains("1000000000 observations")
    );
}

#[test]
fn bad_counts_are_refused() {
    let bad = [
        ([1.0, 2.5], "count[1] is 2.5"),
        ([-1.0, 2.0], "count[0] is -1.0"),
        ([1e16; 2], "2^53"),
        ([0.0; 2], "empty"),
    ];
    for (counts, words) in bad {
        assert_refused(words, |m| {
            m.observe("y", [0, 1], poisson(m.param("rate", gamma(1.0, 1.0))).counted(counts))
        });
    }
    assert_refused("only in `observe`", |m| _ = m.param("x", normal(0.0, 1.0).counted(2)));
}

/// The weighted mean of the replicates at these parameters.
fn mean_replicate(model: &Model, values: &[f64], weights: &[f64]) -> f64 {
    let means = resting_at(model, values, 1000).posterior_predictive(model).unwrap().eap();
    assert_eq!(means.values().len(), weights.len());
    let sum: f64 = means.values().iter().zip(weights).map(|(mean, weight)| mean * weight).sum();
    sum / weights.iter().sum::<f64>()
}

#[test]
fn the_limits_of_replicates_heed_counts_and_weights() {
    let times = [0.1, 0.3, 0.5, 0.7, 0.9, 1.0, 0.2, 0.4, 0.6, 0.8];
    let counts = [18, 18, 18, 18, 18, 900, 1, 1, 1, 1];
    let are_censored: [bool; 10] = std::array::from_fn(|row| row >= 5);
    fn lifetime(m: &Builder) -> ergodic::model::distribution::Distribution<'_> {
        exponential(m.param("rate", gamma(1.0, 1.0)))
    }
    let plain = build(|m| {
        m.observe(
            "t",
            written(&times, &counts),
            lifetime(m).right_censored(written(&are_censored, &counts)),
        )
    });
    let counted =
        build(|m| m.observe("t", times, lifetime(m).right_censored(are_censored).counted(counts)));
    let weighted =
        build(|m| m.observe("t", times, lifetime(m).right_censored(are_censored).weighted(counts)));
    // One replicate has a standard deviation of 0.18, and under weights nearly all rests on one.
    let expected = mean_replicate(&plain, &[0.095], &[1.0; 994]);
    assert!((expected - 0.952).abs() < 0.002, "{expected}");
    assert!((mean_replicate(&counted, &[0.095], &[1.0; 994]) - expected).abs() < 0.001);
    let found = mean_replicate(&weighted, &[0.095], &counts.map(|count| count as f64));
    assert!((found - expected).abs() < 4.0 * 0.18 / 1000_f64.sqrt(), "{found}");
}

#[test]
fn the_limits_of_replicates_heed_late_entry() {
    const ROWS: usize = 1500;
    // Follow-up ends at a steady rate, five years after entry, or at the age of 88.
    let ends: [fn(f64, f64) -> f64; 3] =
        [|entry, wait| entry + 6.0 * wait, |entry, _| entry + 5.0, |_, _| 88.0];
    for end in ends {
        let rng = &mut ergodic::Generator::seed_from_u64(1);
        let entries = Vec::from_iter((0..ROWS).map(|_| rng.random_range(50.0..85.0)));
        let limits =
            Vec::from_iter(entries.iter().map(|&entry| end(entry, -rng.random::<f64>().ln())));
        let death =
            |entry: &f64| 82.0 * ((entry / 82.0).powi(8) - rng.random::<f64>().ln()).powf(0.125);
        let ages = Vec::from_iter(
            entries.iter().map(death).zip(&limits).map(|(age, &limit)| age.min(limit)),
        );
        let are_censored =
            Vec::from_iter(ages.iter().zip(&limits).map(|(age, limit)| age == limit));
        let replicate = |is_known: bool| {
            let model = build(|m| {
                let lifetime =
                    weibull(8.0, m.param("scale", half_flat())).truncated(&entries, INFINITY);
                let seen = if is_known {
                    lifetime.censored(0.0, &limits)
                } else {
                    lifetime.right_censored(&are_censored)
                };
                m.observe("age", &ages, seen);
            });
            mean_replicate(&model, &[82.0], &[1.0; ROWS])
        };
        // The unknown limits of a quarter of the rows each move a mean replicate by under 2 years.
        let [found, expected] = [false, true].map(replicate);
        assert!(
            (found - expected).abs() < 4.0 * 1.0 / (ROWS as f64).sqrt(),
            "{found} for {expected}"
        );
    }
}

#[cfg(feature = "plot")]
#[test]
fn the_predictive_plot_shows_weighted_shares() {
    let (y, counts) = ([0, 1, 2], [70, 20, 10]);
    let chain = Chain::from_draws(["unused"], vec![vec![vec![0.0]; 50]]).unwrap();
    // With a sure outcome the replicates add nothing random to the picture.
    let svg = |define: &dyn Fn(&Builder)| {
        let model = build(|m| {
            m.param("unused", normal(0.0, 1.0));
            define(m);
        });
        chain.plot_predictive_check(&model).unwrap().svg().to_string()
    };
    let plain = svg(&|m| m.observe("y", written(&y, &counts), binomial(written(&y, &counts), 1.0)));
    assert_eq!(svg(&|m| m.observe("y", y, binomial(y, 1.0).counted(counts))), plain);
    let weighted = svg(&|m| m.observe("y", y, binomial(y, 1.0).weighted(counts)));
    assert!(weighted.contains("total weight 100 against"));
    let band = |svg: &str| svg.lines().find(|line| line.contains("<polygon")).unwrap().to_owned();
    assert_eq!(band(&weighted), band(&plain));
    assert_ne!(band(&weighted), band(&svg(&|m| m.observe("y", y, binomial(y, 1.0)))));
}
