//! Running until precise, and the limits on that.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use ergodic::Error;
use ergodic::chain::Stop;
use ergodic::prelude::*;

use crate::{assert_error, normal};

#[test]
fn it_stops_soon_after_every_quantity_has_the_ess() {
    let target = normal(3);
    let chain = RandomWalk::new().on(&target).seed(1).until_ess(5000.0).run().unwrap();
    let summary = chain.summary();
    let rows = chain.names().into_iter().map(|name| &summary[name]);
    let least =
        rows.flat_map(|row| [row.ess_bulk, row.ess_tail]).map(Option::unwrap).reduce(f64::min);
    assert!((5000.0..8000.0).contains(&least.unwrap()), "{least:?}");
    assert_eq!(chain.stop(), Some(Stop::Converged));
}

#[test]
fn it_reaches_the_mcse_of_each_named_quantity() {
    let parameters = Parameters::new().real("wide").vector("narrow", 2, Constraint::Real);
    let target =
        density(parameters, |x| -0.5 * ((x[0] / 100.0).powi(2) + x[1] * x[1] + x[2] * x[2]));
    let chain = sample(&target).seed(2).until_mcse("narrow", 0.006).until_mcse("wide", 5.0).run();
    let summary = chain.unwrap().summary();
    let worst =
        summary["narrow[0]"].mcse_mean.unwrap().max(summary["narrow[1]"].mcse_mean.unwrap());
    assert!((0.004..=0.006).contains(&worst), "{worst}");
}

#[test]
fn a_loose_precision_still_needs_convergence() {
    let target = normal(1);
    let run = RandomWalk::new().step_size(0.3).on(&target).seed(3);
    assert!(run.clone().until_mcse("x", 10.0).until_ess(1.0).run().unwrap() == run.run().unwrap());
}

#[test]
fn the_limit_on_draws_is_an_error_that_says_what_is_lacking() {
    let target = normal(1);
    let run = sample(&target).seed(4).until_ess(50_000.0);
    let error = assert_error!(
        run.clone().max_draws(2500).run(),
        Error::NotConverged { .. },
        "short of the 50000"
    );
    let chain = error.into_chain().unwrap();
    assert_eq!((chain.stop(), chain.draws_per_chain()), (Some(Stop::DrawLimit), vec![2500; 4]));
    assert_eq!(run.resume(&chain).run().unwrap().stop(), Some(Stop::Converged));
}

#[test]
fn a_precision_far_out_of_reach_is_given_up_at_once() {
    let target = normal(1);
    let result = sample(&target).seed(5).until_mcse("x", 1e-9).run();
    let error = assert_error!(result, Error::NotConverged { .. }, "`x[0]` has an MCSE");
    assert!(error.into_chain().unwrap().total_draws() < 20_000);
}

fn beyond(edge: f64) -> Model {
    let model = Model::build(|m| {
        let x = m.param("x", ergodic::prelude::normal(0.0, 1.0));
        m.derived("rare", x.gt(edge));
    });
    model.unwrap()
}

#[test]
fn an_event_that_was_never_seen_is_not_known_exactly() {
    let model = beyond(9.0);
    let run = sample(&model).seed(1).until_mcse("rare", 1e-4);
    let result = run.clone().max_draws(2000).run();
    assert_error!(result, Error::NotConverged { .. }, "`rare` has had one value, 0, in every draw");
    assert!(run.run().unwrap().total_draws() >= 30_000);
}

#[test]
fn a_rare_event_is_as_precise_as_was_asked() {
    let (model, truth, mcse) = (beyond(3.5), 2.326e-4, 5e-5);
    let squares = (0..20).map(|seed| {
        let chain = sample(&model).seed(seed).until_mcse("rare", mcse).run().unwrap();
        ((chain.eap()["rare"] - truth) / mcse).powi(2)
    });
    // Chi-squared with 20 degrees of freedom passes this once in a thousand.
    let sum: f64 = squares.sum();
    assert!(sum < 45.3, "{sum}");
}

#[test]
fn an_element_that_its_constraint_fixes_is_known_exactly() {
    let target = density(Parameters::new().real("x").integer("k", 2, 2), |x| -0.5 * x[0] * x[0]);
    let run = sample(&target).seed(1);
    assert!(run.clone().until_mcse("k", 1e-9).run().unwrap() == run.run().unwrap());
}

#[test]
fn a_time_limit_before_the_first_check_names_the_cause() {
    let (limit, calls) = (Duration::from_secs(1), AtomicUsize::new(0));
    let spike = density(1, |x| {
        if calls.fetch_add(1, Ordering::Relaxed) == 500 {
            std::thread::sleep(limit);
        }
        if x[0] == 0.0 { 0.0 } else { f64::NEG_INFINITY }
    });
    let run = RandomWalk::new().on(&spike).starts(vec![vec![0.0]]).warmup(0).time_limit(limit);
    let error = assert_error!(run.run(), Error::NotConverged { .. }, "stuck");
    assert_eq!(error.into_chain().unwrap().stop(), Some(Stop::TimeLimit));
}

#[test]
fn a_time_limit_leaves_draws_of_every_chain_and_says_so() {
    let slow = density(1, |x| {
        std::thread::sleep(Duration::from_micros(100));
        -0.5 * x[0] * x[0]
    });
    let run = RandomWalk::new().on(&slow).warmup(0).threads(1).time_limit(Duration::from_secs(1));
    let chain = run.clone().draws(1_000_000).run().unwrap();
    assert_eq!((chain.stop(), chain.is_complete()), (Some(Stop::TimeLimit), false));
    assert!(!chain.draws_per_chain().contains(&0), "{:?}", chain.draws_per_chain());

    let result = run.time_limit(Duration::ZERO).run();
    let error = assert_error!(result, Error::NotConverged { .. }, "time limit");
    assert_eq!(error.into_chain().unwrap().stop(), Some(Stop::TimeLimit));
    assert!(sample(&normal(1)).seed(1).time_limit(Duration::MAX).run().is_ok());
}

#[test]
#[ignore = "makes 2000 runs"]
fn intervals_still_cover_after_stopping_on_precision() {
    const REPEATS: u64 = 2000;
    // An exponential, skewed so that the mean and its error are correlated, with about 50
    // transitions to an effective draw.
    let target = density(Parameters::new().positive("x"), |x| -x[0]);
    let run = RandomWalk::new().step_size(0.4).on(&target).warmup(300).threads(1);
    let covers = |seed: &u64| {
        let chain = run.clone().seed(*seed).until_mcse("x", 0.04).run().unwrap();
        let mean = chain.expectation(|x| x[0]).unwrap();
        (mean.value - 1.0).abs() <= 1.96 * mean.standard_error
    };
    let coverage = (0..REPEATS).filter(covers).count() as f64 / REPEATS as f64;
    println!("95% intervals cover {:.1}%", 100.0 * coverage);
    assert!((0.92..0.98).contains(&coverage), "{coverage}");
}
