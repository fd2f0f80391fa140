//! The warm-up that chains share: it repeats exactly, and tells the gate what it has found.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ergodic::Error;
use ergodic::chain::Warning;
use ergodic::prelude::*;
use ergodic::run::Cancel;
use ergodic::sampler::Automatic;

use crate::assert_error;

/// 30% of the mass is at 0, and the rest at 15.
fn two_modes(x: &[f64]) -> f64 {
    let near = |centre: f64| (-0.5 * (x[0] - centre).powi(2)).exp();
    (0.3 * near(0.0) + 0.7 * near(15.0)).ln() - 0.5 * x[1] * x[1]
}

#[test]
fn a_stop_at_any_point_of_it_changes_no_draw() {
    let plain = density(2, two_modes);
    let whole = sample(&plain).seed(1).draws(20).run().unwrap();
    assert!(whole.tuning()[0].method.contains("mixture"), "{:?}", whole.tuning());
    let length = whole.warmup_counts().evaluations as usize;
    for fuse in (0..length).step_by(length / 40) {
        let (cancel, calls) = (Cancel::new(), AtomicUsize::new(0));
        let fused = density(2, |x| {
            if calls.fetch_add(1, Ordering::Relaxed) == fuse {
                cancel.cancel();
            }
            two_modes(x)
        });
        let (first, then) =
            (sample(&fused).seed(1).cancel_with(&cancel).draws(20), sample(&plain).draws(20));
        #[cfg(feature = "checkpoint")]
        if fuse / (length / 40) % 2 == 1 {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("run.checkpoint");
            assert!(!first.checkpoint(&path).run().unwrap().is_complete());
            assert!(then.checkpoint(&path).run().unwrap() == whole, "after {fuse}");
            continue;
        }
        let part = first.run().unwrap();
        assert!(!part.is_complete() && then.resume(&part).run().unwrap() == whole, "after {fuse}");
    }
}

#[test]
fn threads_and_jobs_change_no_draw() {
    let target = density(2, two_modes);
    let run = sample(&target).seed(2).draws(200);
    let whole = run.clone().threads(1).run().unwrap();
    assert!(run.clone().threads(3).run().unwrap() == whole);
    for number in 0..4 {
        let job = run.clone().chain_numbers([number]).run().unwrap();
        assert_eq!(job.draws("x[0]").unwrap()[0], whole.draws("x[0]").unwrap()[number]);
    }
}

#[test]
fn given_starts_are_kept_and_a_mode_that_they_miss_fails_the_gate() {
    let target = density(2, two_modes);
    let result = RandomWalk::new().step_size(0.5).on(&target).start("x", [0.0, 0.0]).seed(1).run();
    let chain = assert_error!(result, Error::NotConverged { .. }, "the mode at `x[0]` = 15")
        .into_chain()
        .unwrap();
    assert!(chain.draws("x[0]").unwrap().concat().iter().all(|&x| x < 7.0));
    let is_missed = |x: &Warning| matches!(x, Warning::Unvisited { share, entries: 0, .. } if (share - 0.7).abs() < 0.05);
    assert!(chain.warnings().iter().any(is_missed), "{:?}", chain.warnings());
}

#[test]
fn more_modes_than_the_search_can_find_are_crossed_by_coordinate_or_refused() {
    // Both of a pair must change sign at once.
    let pairs = density(20, |x| {
        x.chunks(2)
            .map(|x| -8.0 * ((x[0].abs() - 3.0).powi(2) + (x[1] - x[0]).powi(2)))
            .sum::<f64>()
    });
    assert_error!(sample(&pairs).seed(1).run(), Error::NotConverged { .. }, "more modes than");

    let corners = density(10, |x| x.iter().map(|x| -8.0 * (x.abs() - 3.0).powi(2)).sum::<f64>());
    let chain = sample(&corners).seed(1).run().unwrap();
    for k in 0..10 {
        let positive = chain.probability(|x| x[k] > 0.0).unwrap();
        assert!((positive.value - 0.5).abs() < 4.0 * positive.standard_error, "{k}: {positive}");
    }
}

#[test]
fn burn_in_among_the_draws_fails_the_gate() {
    let target = crate::normal(1);
    let run = RandomWalk::new().step_size(2.4).on(&target).warmup(0).seed(1);
    let starts = [60.0, 0.0, 0.0, 0.0].map(|x| vec![x]).to_vec();
    let chain = assert_error!(run.starts(starts).run(), Error::NotConverged { .. }, "burn-in")
        .into_chain()
        .unwrap();
    let Warning::BurnIn { chains, draws } = &chain.warnings()[0] else {
        panic!("{:?}", chain.warnings())
    };
    assert_eq!(chains, &[0]);
    assert!(
        !chain
            .discard(*draws)
            .unwrap()
            .warnings()
            .iter()
            .any(|x| matches!(x, Warning::BurnIn { .. }))
    );
}

#[test]
fn a_run_that_ends_in_it_says_where_the_time_went() {
    let slow = density(2, |x| {
        std::thread::sleep(Duration::from_millis(1));
        two_modes(x)
    });
    let result = sample(&slow).seed(1).time_limit(Duration::from_millis(20)).run();
    let error = assert_error!(result, Error::NotConverged { .. }, "during warm-up, in the search");
    assert!(!error.to_string().contains("more draws"), "{error}");
}

#[test]
fn a_density_that_fails_far_from_its_mass_does_not_fail_the_run() {
    #[derive(Clone)]
    struct Picky(Parameters);

    impl LogDensity for Picky {
        fn parameters(&self) -> &Parameters {
            &self.0
        }

        fn log_density(&mut self, x: &[f64]) -> ergodic::density::Evaluation {
            if x[0].abs() < 100.0 { Ok(-0.5 * x[0] * x[0]) } else { Err("out of range".into()) }
        }
    }

    let picky = Picky(Parameters::new().real("x"));
    assert!(sample(&picky).seed(1).run().unwrap().warnings().is_empty());
}

#[test]
fn an_improper_posterior_is_named_even_where_other_parameters_must_follow() {
    let y = [3.0, 9.0, 1.0, 15.0, 7.0, 12.0];
    let models = [
        Model::build(|m| {
            m.observe(
                "y",
                y,
                beta_binomial(20, m.param("a", half_flat()), m.param("b", half_flat())),
            )
        }),
        Model::build(|m| {
            let odds = m.param("a", flat()) + m.param("b", flat()) * m.data(y);
            m.observe("y", [0, 1, 0, 1, 0, 1], bernoulli_logit(odds));
        }),
        Model::build(|m| {
            let effects = m.params("z", 6, normal(0.0, m.param("a", flat()).exp()));
            m.observe("y", y, normal(effects, 3.0));
        }),
    ];
    for (model, seed) in models.iter().flat_map(|model| (1..=5).map(move |seed| (model, seed))) {
        assert_error!(
            sample(model.as_ref().unwrap()).seed(seed).run(),
            Error::Improper { .. },
            "`a`"
        );
    }
}

#[test]
fn one_mode_with_very_different_scales_is_not_taken_for_two() {
    let target = density_with_gradient(100, |x, gradient| {
        let precisions = (0..100).map(|k| 1e4 * 0.83_f64.powi(k));
        gradient
            .iter_mut()
            .zip(x)
            .zip(precisions)
            .for_each(|((g, x), precision)| *g = -precision * x);
        0.5 * gradient.iter().zip(x).map(|(g, x)| g * x).sum::<f64>()
    });
    let chain = sample(&target).seed(1).draws(1).run().unwrap();
    assert!(!chain.tuning()[0].method.contains("modes"), "{:?}", chain.tuning()[0].method);
}

#[test]
fn the_search_is_linear_in_the_dimension() {
    for dimension in [3, 30, 100, 300, 3000] {
        let chain = sample(&crate::normal(dimension)).seed(1).draws(1).run().unwrap();
        assert!(
            chain.warmup_counts().evaluations < 2000,
            "{dimension}: {:?}",
            chain.warmup_counts()
        );
    }
}

#[test]
fn divergences_are_counted_against_the_transitions_that_can_diverge() {
    // Rotations do nearly all the work, and only trees notice the wall.
    let walled = density_with_gradient(1, |x, gradient| {
        gradient[0] = -x[0];
        if x[0] > 1.8 { -1e6 - 0.5 * x[0] * x[0] } else { -0.5 * x[0] * x[0] }
    });
    let chain = ergodic::sampler::Rotation::new().on(&walled).seed(1).draws(2000).run().unwrap();
    let trees =
        chain.statistic("depth").unwrap().concat().iter().filter(|&&depth| depth > 0.0).count()
            as u64;
    let warnings = chain.warnings();
    let Warning::Divergences { count, transitions, .. } = warnings[0] else {
        panic!("{warnings:?}")
    };
    assert!((trees..=trees + count).contains(&transitions) && transitions < 4000, "{warnings:?}");
}

#[test]
fn sample_tunes_again_if_its_chains_do_not_mix_and_a_stop_then_changes_no_draw() {
    let banana = |x: &[f64]| -0.5 * (x[0] * x[0] + ((x[1] - x[0] * x[0]) / 0.005).powi(2));
    // The integer keeps a survey, which would fit the ridge, out of it.
    let parameters = Parameters::new().real("a").real("b").integer("k", 0, 1);
    let plain = density(parameters.clone(), banana);
    let once = Automatic::new().on(&plain).seed(1).draws(20).run().unwrap();
    let whole = sample(&plain).seed(1).draws(20).run().unwrap();
    let (first, all) = (once.warmup_counts().evaluations, whole.warmup_counts().evaluations);
    assert!(all > 2 * first, "{all} evaluations, and {first} for one attempt");

    for fuse in (first..all).step_by((all - first) as usize / 8) {
        let (cancel, calls) = (Cancel::new(), AtomicUsize::new(0));
        let fused = density(parameters.clone(), |x| {
            if calls.fetch_add(1, Ordering::Relaxed) as u64 == fuse {
                cancel.cancel();
            }
            banana(x)
        });
        let part = sample(&fused).seed(1).threads(1).cancel_with(&cancel).draws(20).run().unwrap();
        assert!(sample(&plain).draws(20).resume(&part).run().unwrap() == whole, "after {fuse}");
    }
}
