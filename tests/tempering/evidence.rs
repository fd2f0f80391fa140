//! Both estimates of the evidence against closed forms.

use ergodic::Estimate;
use ergodic::prelude::*;
use ergodic::sampler::Automatic;

use crate::assert_near;
use crate::targets::{normal_means, normal_precision, regression};

/// Checks runs with default settings.
fn assert_both_within_a_tenth((model, truth): (Model, f64)) {
    let tempering = Tempering::new(Automatic::new());
    let chain = tempering.on(&model).seed(1).run().unwrap();
    let stones = chain.log_evidence().unwrap();
    let bridge = sample(&model).seed(1).run().unwrap().bridge_log_evidence(&model).unwrap();
    for estimate in [stones, bridge] {
        assert_near(estimate, truth, 0.05);
        assert!((estimate.value - truth).abs() < 0.1, "{estimate} for {truth}");
    }
}

#[test]
fn small_conjugate_models() {
    assert_both_within_a_tenth(normal_means(3, 10.0, 0.5));
    assert_both_within_a_tenth(normal_precision(2.0, 0.1));
    assert_both_within_a_tenth(regression(3, 12));
}

#[test]
#[ignore = "takes several seconds"]
fn conjugate_models_with_fifty_parameters() {
    assert_both_within_a_tenth(normal_means(50, 2.0, 1.0));
    assert_both_within_a_tenth(regression(49, 60));
}

#[test]
#[ignore = "takes a quarter of a minute"]
fn intervals_cover_the_truth() {
    let (model, truth) = normal_precision(2.0, 0.1);
    let covers =
        |estimate: Estimate| (estimate.value - truth).abs() <= 1.96 * estimate.standard_error;
    let (mut stones, mut bridge) = (0, 0);
    for seed in 0..500 {
        // A random walk makes the autocorrelation count.
        let run = Tempering::new(RandomWalk::new()).on(&model).warmup(400).draws(500);
        stones +=
            u32::from(covers(run.threads(1).seed(seed).run().unwrap().log_evidence().unwrap()));
        let chain = RandomWalk::new().on(&model).draws(1000).threads(1).seed(seed).run().unwrap();
        bridge += u32::from(covers(chain.bridge_log_evidence(&model).unwrap()));
    }
    println!("of 500, stepping stones cover {stones} and bridge sampling {bridge}");
    assert!((450..=495).contains(&stones) && (450..=495).contains(&bridge), "{stones}, {bridge}");
}

#[test]
fn a_prior_whose_draws_underflow() {
    let (model, truth) = normal_precision(0.001, 0.001);
    let chain = Tempering::new(Slice::new()).on(&model).draws(4000).seed(1).run().unwrap();
    assert_near(chain.log_evidence().unwrap(), truth, 0.06);
}

#[test]
fn a_likelihood_that_is_zero_on_most_of_the_prior() {
    let model = Model::build(|m| {
        let most = m.param("most", uniform(0.0, 10.0));
        m.observe("y", [9.0, 2.0], uniform(0.0, most));
    })
    .unwrap();
    let chain = Tempering::new(Slice::new()).on(&model).draws(4000).seed(1).run().unwrap();
    assert_near(chain.log_evidence().unwrap(), (0.1f64 * (1.0 / 9.0 - 0.1)).ln(), 0.04);
}

#[test]
fn a_model_with_an_integer_parameter() {
    let model = Model::build(|m| {
        let k = m.param("k", discrete_uniform(0.0, 3.0));
        let mean = m.param("mean", normal(5.0 * k, 0.3));
        m.observe("y", [7.4], normal(mean, 0.4));
    })
    .unwrap();
    let tempering = Tempering::new(Automatic::new());
    let chain = tempering.on(&model).draws(2000).seed(1).run().unwrap();
    let terms = [2.4f64, 2.6].map(|distance| (-2.0 * distance * distance).exp());
    let constant = 0.25 / (0.5 * std::f64::consts::TAU.sqrt());
    assert_near(chain.log_evidence().unwrap(), (constant * (terms[0] + terms[1])).ln(), 0.1);
    let share = chain.expectation(|x| f64::from(x[0] == 1.0)).unwrap();
    assert_near(share, terms[0] / (terms[0] + terms[1]), 0.03);
}

#[test]
fn bridge_sampling_keeps_the_constants_of_the_target_it_is_given() {
    let weights = Parameters::new().vector("w", 3, Constraint::Simplex);
    let shifted = |shift: f64| density(weights.clone(), move |w| shift + (w[0] * w[1] * w[1]).ln());
    let chain = sample(&shifted(0.0)).seed(1).run().unwrap();
    let estimate = chain.bridge_log_evidence(&shifted(-1e4)).unwrap();
    assert_near(estimate, (2.0f64 / 120.0).ln() - 1e4, 0.01);
}

#[test]
fn the_start_does_not_weigh_on_a_run_with_next_to_no_warmup() {
    let (model, truth) = normal_means(5, 10.0, 0.1);
    for (seed, warmup) in [(1, 0), (2, 0), (3, 2), (4, 10)] {
        let run = Tempering::new(Slice::new()).on(&model).warmup(warmup).draws(2000);
        let chain = run.seed(seed).run().unwrap();
        assert_near(chain.log_evidence().unwrap(), truth, 0.3);
        assert_near(chain.thin(10).unwrap().log_evidence().unwrap(), truth, 0.3);
    }
}
