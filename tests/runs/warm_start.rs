//! Runs that start from an earlier fit.

use ergodic::Error;
use ergodic::prelude::*;
use ergodic::rand::SeedableRng;
use ergodic::rand_distr::StandardNormal;

use crate::assert_error;

fn normals(count: usize, seed: u64) -> Vec<f64> {
    ergodic::Generator::seed_from_u64(seed).sample_iter(StandardNormal).take(count).collect()
}

#[track_caller]
fn assert_mean(chain: &Chain, name: &str, truth: f64) {
    let row = &chain.summary()[name];
    assert!(row.ess_bulk.unwrap() >= 400.0);
    let error = row.mcse_mean.unwrap();
    assert!((row.mean - truth).abs() < 4.0 * error, "{name}: {} ± {error}, not {truth}", row.mean);
}

fn was_used(chain: &Chain) -> bool {
    chain.tuning()[0].get("warm_start").expect("it says what became of it") == [1.0]
}

/// Normal data under the prior 1 / sd, and the posterior means of the level and the variance.
fn level_and_spread(y: Vec<f64>) -> (Model, [f64; 2]) {
    let count = y.len() as f64;
    let mean = y.iter().sum::<f64>() / count;
    let squares: f64 = y.iter().map(|y| (y - mean).powi(2)).sum();
    let model = Model::build(|m| {
        let variance = m.param("log_variance", flat()).exp();
        m.derived("variance", variance);
        m.observe("y", &y, normal(m.param("level", flat()), variance.sqrt()));
    });
    (model.unwrap(), [mean, squares / (count - 3.0)])
}

fn logistic_regression(day: u64) -> Model {
    let (x, noise) = (normals(1200, 2 * day), normals(200, 2 * day + 1));
    let y = Vec::from_iter(
        x.chunks(6).zip(noise).map(|(x, noise)| u8::from(x[0] - x[1] > 2.0 * noise)),
    );
    let model = Model::build(|m| {
        let slopes = m.params("slope", 6, normal(0.0, 2.0));
        m.observe("y", &y, bernoulli_logit(m.data(&x).reshape((200, 6)).dot(slopes)));
    });
    model.unwrap()
}

fn groups(day: u64, shift: f64) -> Model {
    let effects = normals(30, 0);
    let group = Vec::from_iter((0..180).map(|row| row / 6));
    let y =
        Vec::from_iter(normals(180, day).iter().zip(&group).map(|(x, &k)| shift + effects[k] + x));
    let model = Model::build(|m| {
        let (mean, spread) =
            (m.param("mean", normal(0.0, 1000.0)), m.param("spread", half_normal(2.0)));
        let effects = m.params("effect", 30, normal(mean, spread));
        m.observe("y", &y, normal(effects.gather(&group), m.param("sd", half_normal(2.0))));
    });
    model.unwrap()
}

#[track_caller]
fn assert_agree(warm: &Chain, cold: &Chain) {
    for (warm, cold) in warm.summary().rows.iter().zip(&cold.summary().rows) {
        assert!(warm.ess_bulk.unwrap() >= 400.0 && cold.ess_bulk.unwrap() >= 400.0);
        let error = warm.mcse_mean.unwrap().hypot(cold.mcse_mean.unwrap());
        assert!((warm.mean - cold.mean).abs() < 4.5 * error, "{}", warm.name);
    }
}

/// The share of a cold warm-up's evaluations that a week of warm starts takes, each from the last.
fn share_of_cold(model: impl Fn(u64) -> Model) -> f64 {
    let mut fit = sample(&model(1)).seed(1).run().unwrap();
    let mut evaluations = [0.0; 2];
    for day in 2..9 {
        let today = model(day);
        let cold = sample(&today).seed(day).run().unwrap();
        let warm = sample(&today).warm_start(&fit).seed(100 + day).run().unwrap();
        assert!(was_used(&warm));
        assert_agree(&warm, &cold);
        evaluations[0] += warm.warmup_counts().evaluations as f64;
        evaluations[1] += cold.warmup_counts().evaluations as f64;
        fit = warm;
    }
    evaluations[0] / evaluations[1]
}

#[test]
fn wholly_new_data_cost_about_a_third_of_a_cold_warm_up() {
    let share = share_of_cold(logistic_regression);
    assert!(share < 0.4, "{share}");
}

#[test]
fn a_hierarchy_saves_its_survey_and_its_trial() {
    let share = share_of_cold(|day| groups(day, 0.0));
    assert!(share < 0.6, "{share}");
}

#[test]
fn a_posterior_is_right_however_far_it_has_moved() {
    let earlier = sample(&level_and_spread(normals(50, 1)).0).seed(1).run().unwrap();
    let changes = [
        (0.0, 1.0, 50),
        (0.5, 1.0, 50),
        (1e6, 1.0, 50),
        (0.0, 1e4, 50),
        (0.0, 1e-4, 50),
        (0.0, 1.0, 20_000),
        (0.0, 1.0, 12),
    ];
    for (case, (shift, scale, count)) in (0..).zip(changes) {
        let y = normals(count, 2 + case).iter().map(|x| shift + scale * x).collect();
        let (model, [level, variance]) = level_and_spread(y);
        let chain = sample(&model).warm_start(&earlier).seed(case).run().unwrap();
        assert_mean(&chain, "level", level);
        assert_mean(&chain, "variance", variance);
        if shift > 1.0 || scale != 1.0 {
            assert!(!was_used(&chain) && chain.tuning()[0].method.contains("full warm-up"));
        }
    }
}

#[test]
fn a_hierarchy_that_has_moved_far_is_warmed_up_in_full() {
    let earlier = sample(&groups(1, 0.0)).seed(1).run().unwrap();
    let moved = groups(2, 300.0);
    let warm = sample(&moved).warm_start(&earlier).seed(2).run().unwrap();
    assert!(!was_used(&warm));
    assert_agree(&warm, &sample(&moved).seed(3).run().unwrap());
}

/// Normal modes at 0 and 20, of which the second has this share.
fn two_modes(share: f64) -> Model {
    let components = || [normal(0.0, 1.0), normal(20.0, 1.0)];
    Model::build(|m| _ = m.param("x", mixture([1.0 - share, share], components()))).unwrap()
}

#[test]
fn a_new_mode_is_found_although_the_old_one_stays_where_it_was() {
    let student = |rows: usize| {
        let y = (0..rows)
            .map(|row| [-1.0, 0.0, 1.0, 0.5, -0.5][row % 5] + if row < 20 { 0.0 } else { 25.0 });
        let y = Vec::from_iter(y);
        Model::build(|m| m.observe("y", y, student_t(3.0, m.param("x", normal(0.0, 10.0)), 1.0)))
            .unwrap()
    };
    let either = |y: f64| {
        let prior = || mixture([0.5, 0.5], [normal(0.0, 0.1), normal(8.0, 0.1)]);
        Model::build(|m| m.observe("y", y, normal(m.param("x", prior()), 1.0))).unwrap()
    };
    for (before, after, least) in [
        (two_modes(1e-100), two_modes(0.9), 17.0),
        (student(20), student(50), 24.0),
        (either(0.0), either(6.0), 7.5),
    ] {
        let earlier = sample(&before).seed(1).run().unwrap();
        for seed in 0..20 {
            let chain = sample(&after).warm_start(&earlier).seed(seed).run().unwrap();
            assert!(chain.eap()["x"] > least, "seed {seed}: {}", chain.summary());
        }
    }
}

#[test]
fn bare_draws_serve_and_keep_their_modes() {
    let bare = |chain: Chain| {
        let draws = chain.draws("x").unwrap();
        let rows = draws.iter().map(|draws| draws.iter().map(|&x| vec![x]).collect());
        Chain::from_draws(["x"], rows.collect()).unwrap()
    };
    // No random start leads to the narrow mode.
    let hidden = density_with_autodiff(Parameters::new().real("x"), Hidden);
    let starts = vec![vec![0.0], vec![500.0], vec![0.0], vec![500.0]];
    let earlier = bare(sample(&hidden).starts(starts).seed(1).run().unwrap());
    assert_mean(&sample(&hidden).warm_start(&earlier).seed(2).run().unwrap(), "x", 250.0);

    let one = Model::build(|m| _ = m.param("x", normal(3.0, 1.0))).unwrap();
    let earlier = bare(sample(&one).seed(1).run().unwrap());
    for run in [sample(&one), Slice::new().on(&one), RandomWalk::new().on(&one)] {
        let chain = run.warm_start(&earlier).seed(2).run().unwrap();
        assert!(was_used(&chain));
        assert_mean(&chain, "x", 3.0);
    }
    let few = sample(&one).draws(3).seed(1).run().unwrap();
    assert!(sample(&one).warm_start(&few).run().unwrap().tuning()[0].method.contains("too few"));
}

/// Half of the mass is about 0, and half in a peak at 500 that is a hundred times narrower.
struct Hidden;

impl Differentiable for Hidden {
    fn log_density<S: Scalar>(&self, x: &[S]) -> S {
        let narrow = 100_f64.ln() - 0.5 * (100.0 * (x[0] - 500.0)).powi(2);
        narrow.log_add_exp(-0.5 * x[0] * x[0])
    }
}

#[test]
fn a_fit_of_other_parameters_and_clashing_settings_are_refused() {
    let model = logistic_regression(1);
    let earlier = sample(&model).seed(1).draws(50).run().unwrap();
    let other = groups(1, 0.0);
    assert_error!(
        sample(&other).warm_start(&earlier).run(),
        Error::InvalidArgument { .. },
        "`mean`"
    );
    let run = sample(&model).warm_start(&earlier);
    assert_error!(
        run.clone().start("slope", [0.0; 6]).run(),
        Error::InvalidArgument { .. },
        "either"
    );
    assert_error!(run.warmup(0).run(), Error::InvalidArgument { .. }, "some warm-up");
}

#[test]
fn it_resumes_exactly_from_within_warm_up() {
    let earlier = sample(&groups(1, 0.0)).seed(1).run().unwrap();
    let today = groups(2, 0.0);
    let run = sample(&today).warm_start(&earlier).seed(2).draws(20);
    let mut chain = run.clone().max_evaluations(300).run().unwrap();
    for _ in 0..1000 {
        if !chain.is_complete() {
            chain = run.clone().max_evaluations(300).resume(&chain.clone()).run().unwrap();
        }
    }
    assert!(chain == run.run().unwrap());
}
