//! `AdaptiveMixture`, and what `sample` does with a density that has no gradient.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use ergodic::chain::Stop;
use ergodic::check::Check;
use ergodic::prelude::*;
use ergodic::sampler::AdaptiveMixture;
use ergodic::{Error, Generator};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

use crate::{assert_mean, assert_refused};

fn noise(rng: &mut Generator) -> f64 {
    rng.sample(StandardNormal)
}

fn banana(x: &[f64]) -> f64 {
    -0.5 * x[0] * x[0]
        - 12.5 * (x[1] - x[0] * x[0]).powi(2)
        - 0.5 * x[2..].iter().map(|x| x * x).sum::<f64>()
}

fn cube(dimension: usize) -> Parameters {
    Parameters::new().vector("x", dimension, Constraint::Interval(-40.0, 40.0))
}

fn calls(chain: &Chain) -> u64 {
    chain.counts().evaluations + chain.warmup_counts().evaluations
}

#[test]
fn it_is_invariant_on_a_curved_ridge_with_every_kind_of_support() {
    let parameters = Parameters::new().real("a").real("b").positive("c").interval("d", 2.0, 3.0);
    let target = density(parameters, |x| banana(&x[..2]) - x[2]);
    let exact = |x: &mut [f64], rng: &mut Generator| {
        x[0] = noise(rng);
        x[1] = x[0] * x[0] + 0.2 * noise(rng);
        x[2] = rng.sample(Exp1);
        x[3] = rng.random_range(2.0..3.0);
    };
    Check::new().steps(4).invariance(&AdaptiveMixture::new(), &target, exact).unwrap();
    // Without a fit, and in a block, it makes jumps and far more local steps.
    Check::new()
        .warmup(0)
        .steps(4)
        .restarts(10_000)
        .invariance(&AdaptiveMixture::new(), &target, exact)
        .unwrap();
    let blocks =
        Gibbs::new().block(["a", "b"], AdaptiveMixture::new()).block(["c", "d"], Slice::new());
    Check::new().steps(2).restarts(10_000).invariance(&blocks, &target, exact).unwrap();
}

#[test]
fn it_is_invariant_where_the_tails_outweigh_the_mixture() {
    // Cauchy tails make heavy draws, and so strides that turn back and many local steps.
    let cauchy = density(2, |x| -(x[0] * x[0]).ln_1p() - (x[1] * x[1]).ln_1p());
    let exact = |x: &mut [f64], rng: &mut Generator| x.fill_with(|| noise(rng) / noise(rng));
    Check::new().steps(4).invariance(&AdaptiveMixture::new(), &cauchy, exact).unwrap();
}

#[test]
fn a_ridge_takes_few_calls_in_a_box_without_bounds_and_between_walls() {
    let walled =
        |x: &[f64]| if x.iter().all(|x| x.abs() < 40.0) { banana(x) } else { f64::NEG_INFINITY };
    let chains = [
        sample(&density(cube(6), banana)).seed(1).run(),
        sample(&density(6, banana)).seed(1).run(),
        sample(&density(6, walled)).seed(1).run(),
    ];
    for chain in chains.map(Result::unwrap) {
        assert!(chain.tuning()[0].method.starts_with("independent draws from a mixture"));
        assert!(calls(&chain) < 20_000, "{}", calls(&chain));
        assert_mean("the mean along the ridge", &chain, 1.0, |x| x[1]);
        assert_mean("the end of an arm", &chain, 0.02275, |x| f64::from(x[0] > 2.0));
    }
}

#[test]
fn starts_make_it_cheaper_and_one_in_a_hidden_mode_is_heeded() {
    let normal = density(cube(10), |x| -50.0 * x.iter().map(|x| (x - 3.0).powi(2)).sum::<f64>());
    let blind = calls(&sample(&normal).seed(1).run().unwrap());
    let started = calls(&sample(&normal).starts(vec![vec![3.1; 10]; 4]).seed(1).run().unwrap());
    assert!(started < blind, "{started} against {blind}");

    // Half the mass is in a peak that no draw or climb from elsewhere comes near.
    let peak = |x: &[f64], centre: f64, sd: f64| {
        x.iter().map(|x| -0.5 * ((x - centre) / sd).powi(2) - sd.ln()).sum()
    };
    let hidden = density(cube(5), |x| f64::max(peak(x, -10.0, 1.0), peak(x, 20.0, 0.01)));
    let starts = [-10.0, -9.0, -11.0, 20.02].map(|x| vec![x; 5]).to_vec();
    assert_mean(
        "the hidden peak",
        &sample(&hidden).starts(starts).seed(1).run().unwrap(),
        0.5,
        |x| f64::from(x[0] > 0.0),
    );
}

#[test]
fn a_later_start_in_a_spike_under_a_broad_mode_is_heeded() {
    let peak = |x: &[f64], centre: f64, sd: f64| {
        x.iter().map(|x| -0.5 * ((x - centre) / sd).powi(2) - sd.ln()).sum()
    };
    let spiked = density(cube(5), |x| f64::max(peak(x, 0.0, 1.0), peak(x, 1.5, 0.01)));
    let starts = [0.0, 0.5, -0.5, 1.51].map(|x| vec![x; 5]).to_vec();
    let chain = sample(&spiked).starts(starts).seed(1).run().unwrap();
    assert_mean("the spike", &chain, 0.75, |x| x[0]);
}

#[test]
fn a_tiny_parameter_is_not_taken_for_an_improper_one() {
    let parameters = Parameters::new().real("a").interval("c", 0.0, 100.0);
    let tiny =
        density(parameters, |x| -50.0 * (1e12 * x[0] - 1.0).powi(2) - 0.5 * (x[1] - 50.0).powi(2));
    for seed in 1..=5 {
        assert_mean("a", &sample(&tiny).seed(seed).run().unwrap(), 1.0, |x| 1e12 * x[0]);
    }
}

#[test]
fn batches_use_the_threads_and_change_no_draw() {
    let threads = Mutex::new(HashSet::new());
    let slow = density(cube(5), |x| {
        // Only the first are slow, which is enough to be worth threads for a few rounds.
        let mut seen = threads.lock().unwrap();
        seen.insert(std::thread::current().id());
        let is_early = seen.len() < 40;
        drop(seen);
        if is_early {
            std::thread::sleep(Duration::from_micros(50));
        }
        banana(x)
    });
    let run = sample(&slow).chains(1).draws(200).seed(1);
    let many = run.clone().threads(8).run().unwrap();
    assert!(threads.lock().unwrap().len() >= 8);
    assert!(
        many == sample(&density(cube(5), banana))
            .chains(1)
            .draws(200)
            .seed(1)
            .threads(1)
            .run()
            .unwrap()
    );
}

#[test]
fn a_cap_on_evaluations_holds_and_the_run_resumes_to_the_same_draws() {
    let count = AtomicU64::new(0);
    let counted = density(cube(5), |x| {
        count.fetch_add(1, Ordering::Relaxed);
        banana(x)
    });
    let run = sample(&counted).seed(1).draws(1000);
    let whole = run.run().unwrap();
    for threads in [1, 8] {
        let capped = run.clone().threads(threads).max_evaluations(1500);
        count.store(0, Ordering::Relaxed);
        let mut chain = capped.run().unwrap();
        assert_eq!(
            (count.load(Ordering::Relaxed), chain.summary().stop),
            (1500, Some(Stop::EvaluationLimit))
        );
        let mut slices = 1;
        while !chain.is_complete() {
            let earlier = chain;
            chain =
                run.clone().threads(threads).max_evaluations(1500).resume(&earlier).run().unwrap();
            slices += 1;
            assert!(slices <= 2 * calls(&whole) / 1500, "it repeats too much");
        }
        assert_eq!(chain.draws("x[1]").unwrap(), whole.draws("x[1]").unwrap());
    }
    assert_refused(
        sample(&counted).max_evaluations(1500),
        "The limit on evaluations came during warm-up",
    );
    assert_refused(sample(&counted).max_evaluations(3), "max_evaluations is 3");
}

#[test]
fn a_density_that_gives_two_values_is_refused_and_rounding_is_not() {
    let count = AtomicU64::new(0);
    let wobbling = |size: f64| {
        let count = &count;
        density(2, move |x| banana(x) + size * (count.fetch_add(1, Ordering::Relaxed) as f64).sin())
    };
    let noisy = wobbling(0.5);
    for run in [sample(&noisy), Gibbs::new().block(["x"], RandomWalk::new()).on(&noisy)] {
        assert!(matches!(run.seed(1).run(), Err(Error::NoisyDensity { .. })));
    }
    assert!(matches!(map_estimate(&noisy), Err(Error::NoisyDensity { .. })));
    sample(&wobbling(1e-12)).seed(1).run().unwrap();
}

#[test]
fn a_declared_noisy_estimate_gives_the_exact_posterior() {
    // The noise grows with x, so a sampler that drew the estimate afresh would shift.
    let noisy = noisy_density(2, |x, rng| {
        let sd = 0.6 + 0.4 * x[0].tanh();
        -0.5 * (x[0] * x[0] + (x[1] - x[0]).powi(2)) + sd * noise(rng) - 0.5 * sd * sd
    });
    let walk = RandomWalk::new().step_size(1.5);
    let gibbs = Gibbs::new().block(["x[0]"], walk.clone()).block(["x[1]"], walk);
    for run in [sample(&noisy), gibbs.on(&noisy)] {
        let chain = run.seed(1).until_ess(3000.0).run().unwrap();
        assert_mean("the mean", &chain, 0.0, |x| x[0]);
        assert_mean("the variance", &chain, 2.0, |x| x[1] * x[1]);
    }
    assert!(map_estimate(&noisy).unwrap_err().to_string().contains("luckiest"));
    assert_refused(
        sample(&noisy_density(Parameters::new().integer("k", 0, 3), |_, _| 0.0)),
        "integers alone",
    );
}

#[test]
fn the_approximation_the_map_and_the_evidence_follow_a_ridge_in_few_calls() {
    let count = AtomicU64::new(0);
    let ridge = density(cube(6), |x| {
        count.fetch_add(1, Ordering::Relaxed);
        banana(x)
    });
    assert_mean("the approximation", &approximate(&ridge, 4000, 1).unwrap(), 1.0, |x| x[1]);
    assert!(count.swap(0, Ordering::Relaxed) < 20_000);
    assert!(map_estimate(&ridge).unwrap().values.iter().all(|(_, x)| x.abs() < 1e-4));
    assert!(count.swap(0, Ordering::Relaxed) < 15_000);
    let evidence = sample(&ridge).seed(1).run().unwrap().bridge_log_evidence(&ridge).unwrap();
    let truth = 3.0 * std::f64::consts::TAU.ln() + 0.2f64.ln();
    assert!(
        evidence.standard_error < 0.02
            && (evidence.value - truth).abs() < 4.0 * evidence.standard_error,
        "{evidence}"
    );
}

#[test]
fn a_slow_gradient_sampler_gets_the_mixture_and_a_failed_fit_is_named() {
    let thin = density_with_gradient(2, |x, gradient| {
        let gap = x[1] - x[0] * x[0];
        gradient.copy_from_slice(&[-x[0] + 8000.0 * gap * x[0], -4000.0 * gap]);
        -0.5 * x[0] * x[0] - 2000.0 * gap * gap
    });
    let chain = sample(&thin).seed(1).run().unwrap();
    assert!(chain.tuning()[0].get("mixture_share").unwrap()[0] > 0.5);
    assert_mean("the mean along the ridge", &chain, 1.0, |x| x[1]);

    let speck =
        density(3, |x| if x.iter().all(|x| x.abs() < 1e-6) { 0.0 } else { f64::NEG_INFINITY });
    let noisy_speck =
        noisy_density(
            3,
            |x, _| if x.iter().all(|x| x.abs() < 1e-6) { 0.0 } else { f64::NEG_INFINITY },
        );
    let starts = vec![vec![0.0; 3]; 4];
    sample(&speck).starts(starts.clone()).seed(1).run().unwrap();
    let chain = sample(&noisy_speck).starts(starts.clone()).seed(1).run().unwrap();
    assert!(chain.tuning()[0].method.ends_with("as no mixture fitted the target"));
    assert_refused(AdaptiveMixture::new().on(&noisy_speck).starts(starts), "unlike every mixture");
    assert_refused(AdaptiveMixture::new().on(&density(31, |_| 0.0)), "from 1 to 30");
}
