//! Densities that are improper, not finite, or that fail: never a hang or a false success.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ergodic::Error;
use ergodic::density::Evaluation;
use ergodic::prelude::*;

use crate::targets::*;
use crate::{assert_mean, cause, every_sampler};

/// A target of one real element, from its log density and slope, that counts its calls.
fn counted<'a>(
    calls: &'a AtomicU64,
    term: impl Fn(f64) -> (f64, f64) + Send + Sync + 'a,
) -> impl LogDensity + Clone + Send + Sync + 'a {
    density_with_gradient(1, move |x, gradient| {
        calls.fetch_add(1, Relaxed);
        let (value, slope) = term(x[0]);
        gradient[0] = slope;
        value
    })
}

#[test]
fn improper_targets_end_with_an_error_or_a_warning() {
    let terms: [fn(f64) -> (f64, f64); 2] =
        [|_| (0.0, 0.0), |x| (x.min(0.0) - (-x.abs()).exp().ln_1p(), 1.0 / (1.0 + x.exp()))];
    for term in terms {
        let calls = AtomicU64::new(0);
        let target = counted(&calls, term);
        for (name, run) in every_sampler(&target) {
            calls.store(0, Relaxed);
            match run.chains(1).warmup(2000).draws(100).run() {
                Ok(chain) => {
                    assert!(
                        chain.eap()["x[0]"].is_finite() && !chain.warnings().is_empty(),
                        "{name}"
                    );
                }
                Err(error) => assert!(error.to_string().contains("improper"), "{name}: {error}"),
            }
            assert!(calls.load(Relaxed) <= 2_200_000, "{name}: {calls:?}");
        }
    }
}

#[test]
fn an_isolated_spike_ends_the_search_for_a_step() {
    let calls = AtomicU64::new(0);
    let spike = counted(&calls, |x| (f64::from(x == 0.0).ln(), 0.0));
    for (name, run) in every_sampler(&spike) {
        calls.store(0, Relaxed);
        let error = cause(run.chains(1).start("x", [0.0]));
        match name.contains("NUTS") || name == "HMC" || name == "automatic" {
            true => assert!(matches!(error, Error::StepSizeCollapsed { .. }), "{name}: {error}"),
            false => assert!(error.to_string().contains("spike"), "{name}: {error}"),
        }
        assert!(calls.load(Relaxed) <= 2000, "{name}: {calls:?}");
    }
}

#[test]
fn slice_updates_are_bounded_on_flat_and_rounded_densities() {
    let terms: [fn(&[f64]) -> f64; 2] = [|_| 0.0, |x| -1e17 - 0.5 * x[0] * x[0]];
    for term in terms {
        for sampler in [Slice::new(), Slice::new().doubling()] {
            let chain = sampler.on(&density(1, term)).warmup(0).draws(50).seed(1).run().unwrap();
            assert!(chain.statistic("evaluations").unwrap().concat().iter().all(|&n| n <= 1e4));
            assert!(chain.sd()["x[0]"] > 0.0);
        }
    }
}

#[test]
fn nan_outside_an_undeclared_support_is_rejected_and_counted() {
    let calls = AtomicU64::new(0);
    let target = counted(&calls, |x| (x.ln() - x, 1.0 / x - 1.0));
    let mut runs = every_sampler(&target);
    runs.push(("fixed step", RandomWalk::new().step_size(2.0).on(&target).seed(1)));
    for (name, run) in runs {
        let chain = run.start("x", [1.0]).draws(4000).run().unwrap();
        assert!(chain.counts().not_finite > 0, "{name}");
        assert_eq!(chain.probability(|x| x[0] > 0.0).unwrap().value, 1.0, "{name}");
        assert_mean(name, &chain, 2.0, |x| x[0]);
    }
}

#[test]
fn an_infinite_density_is_rejected_and_counted() {
    let calls = AtomicU64::new(0);
    let target = counted(&calls, |x| (if x > 2.0 { f64::INFINITY } else { -0.5 * x * x }, -x));
    for (name, run) in every_sampler(&target) {
        let chain = run.draws(2000).run().unwrap();
        assert!(chain.counts().not_finite > 0, "{name}");
        // The mean of a standard normal below 2.
        assert_mean(name, &chain, -0.055_248, |x| x[0]);
    }
}

#[test]
fn a_nan_gradient_is_a_divergence() {
    let calls = AtomicU64::new(0);
    let target = counted(&calls, |x| (-0.5 * x * x, if x > 2.0 { f64::NAN } else { -x }));
    for run in [Hmc::new().on(&target), Nuts::new().on(&target)] {
        let chain = run.seed(1).draws(1000).run().unwrap();
        assert!(chain.counts().divergences > 0);
        assert!(chain.eap()["x[0]"].is_finite());
        for tuning in chain.tuning() {
            assert!(tuning.values.iter().flat_map(|(_, values)| values).all(|x| x.is_finite()));
        }
    }
}

#[test]
fn a_panic_in_the_density_fails_the_run_and_no_later_one() {
    let calls = AtomicU64::new(0);
    let target = density(1, |x| {
        assert!(calls.fetch_add(1, Relaxed) != 499, "the 500th call");
        -0.5 * x[0] * x[0]
    });
    let run = RandomWalk::new().on(&target).seed(1);
    let error = run.run().unwrap_err();
    assert!(matches!(error, Error::ChainFailed { number: 0..4, .. }), "{error}");
    assert!(error.to_string().contains("the 500th call"), "{error}");
    assert_eq!(run.run().unwrap().chain_count(), 4);
}

#[test]
fn an_error_from_the_density_ends_the_run_and_names_the_point() {
    #[derive(Clone)]
    struct Failing(Known);

    impl LogDensity for Failing {
        fn parameters(&self) -> &Parameters {
            self.0.parameters()
        }

        fn log_density(&mut self, values: &[f64]) -> Evaluation {
            if values[0] > 9.0 { Err("no solution".into()) } else { self.0.log_density(values) }
        }
    }

    let target = Failing(gammas(1, 3.0));
    let error = cause(Slice::new().on(&target).seed(1));
    assert!(matches!(&error, Error::Density { point, .. } if point.starts_with("x[0] = ")));
    assert!(error.to_string().contains("no solution"));
}
