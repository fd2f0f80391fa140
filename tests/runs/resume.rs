//! Resuming from a chain in memory.

use ergodic::Error;
use ergodic::chain::Stop;
use ergodic::density::Evaluation;
use ergodic::prelude::*;

use crate::{assert_error, normal, samplers};

#[test]
fn every_sampler_resumes_exactly_from_automatic_warmup_and_between_thinned_draws() {
    let target = samplers::target();
    for name in samplers::NAMES {
        let run = |fuse| samplers::run(name, &target, fuse).chains(2).thin(3).draws(50).seed(1);
        let whole = run(usize::MAX).run().unwrap();
        let mut chain = run(1).threads(1).run().unwrap();
        for _ in 0..10_000 {
            if !chain.is_complete() {
                let resumed = run(37).threads(1).resume(&chain).run();
                chain = resumed.unwrap();
            }
        }
        assert!(chain == whole, "{name}");
    }
}

#[test]
fn a_run_until_precise_ends_as_an_unbroken_one_wherever_it_was_broken() {
    let target = samplers::target();
    let run =
        |fuse| samplers::run("random walk", &target, fuse).warmup(500).seed(2).until_ess(3000.0);
    let whole = run(usize::MAX).run().unwrap();
    assert!(whole.draws_per_chain()[0] > 3000, "it should take several rounds");
    // Some of these fall exactly on the end of a round.
    for fuse in [250, 1000, 1501, 6000, 7777] {
        let mut chain = run(fuse).threads(1).run().unwrap();
        for _ in 0..10_000 {
            if chain.stop() == Some(Stop::Cancelled) {
                let resumed = run(fuse).threads(1).resume(&chain).run();
                chain = resumed.unwrap();
            }
        }
        assert!(chain == whole, "broken every {fuse} transitions");
    }
    assert!(run(usize::MAX).resume(&whole).run().unwrap() == whole);
}

#[test]
fn what_a_resumed_run_does_not_set_is_taken_from_the_chain() {
    let target = normal(2);
    let run = sample(&target).chains(3).warmup(100).thin(2).seed(3);
    let short = run.clone().draws(10).run().unwrap();
    assert!(
        sample(&target).resume(&short).draws(30).run().unwrap() == run.draws(30).run().unwrap()
    );
}

#[test]
fn an_edited_chain_or_a_shorter_run_is_refused() {
    let target = normal(2);
    let chain = sample(&target).draws(50).run().unwrap();
    let edited = chain.thin(2).unwrap();
    assert_error!(sample(&target).resume(&edited).run(), Error::CannotResume { .. }, "edited");
    let shorter = sample(&target).resume(&chain).draws(20).run();
    assert_error!(shorter, Error::InvalidArgument { .. }, "already has 50");
}

#[test]
fn slightly_changed_data_is_refused() {
    let shifted = |mean: f64| density(1, move |x| -0.5 * (x[0] - mean).powi(2));
    let (before, after) = (shifted(0.0), shifted(1e-8));
    let chain = sample(&before).seed(4).draws(10).run().unwrap();
    assert_error!(
        sample(&after).resume(&chain).run(),
        Error::CannotResume { .. },
        "data have changed"
    );
}

#[test]
fn a_gradient_path_that_rounds_differently_is_no_change() {
    #[derive(Clone)]
    struct TwoPaths(Parameters, f64);

    impl LogDensity for TwoPaths {
        fn parameters(&self) -> &Parameters {
            &self.0
        }
        fn log_density(&mut self, x: &[f64]) -> Evaluation {
            Ok(f64::from((-0.5 * x[0] * x[0]) as f32))
        }
        fn log_density_with_gradient(
            &mut self,
            x: &[f64],
            g: &mut [f64],
        ) -> Evaluation<Option<f64>> {
            g[0] = -x[0];
            Ok(Some(-0.5 * x[0] * x[0]))
        }
        fn derived_names(&self) -> Vec<String> {
            vec!["multiple".into()]
        }
        fn derive(&mut self, x: &[f64], derived: &mut [f64]) {
            derived[0] = self.1 * x[0];
        }
    }

    let (double, triple) = (TwoPaths(1.into(), 2.0), TwoPaths(1.into(), 3.0));
    let chain = Nuts::new().on(&double).seed(5).draws(10).run().unwrap();
    assert!(Nuts::new().on(&double).resume(&chain).draws(20).run().is_ok());
    let changed = Nuts::new().on(&triple).resume(&chain).draws(20).run();
    assert_error!(changed, Error::CannotResume { .. }, "`multiple`");
}
