//! The weights of separate modes.

use ergodic::Error;
use ergodic::chain::Warning;
use ergodic::check::Check;
use ergodic::prelude::*;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::assert_near;
use crate::targets::{WEIGHTS, centre, mode_of, normal_precision, three_modes};

/// Checks a run that chooses its own length.
fn assert_finds_three_modes(tempering: Tempering, dimension: usize) {
    let target = three_modes(dimension);
    let chain = tempering.on(&target).seed(1).run().unwrap();
    println!("{}{:?}", chain.summary(), chain.counts());
    for (mode, weight) in WEIGHTS.into_iter().enumerate() {
        let estimate = chain.expectation(|x| f64::from(mode_of(x) == mode)).unwrap();
        assert_near(estimate, weight, 0.012);
        assert!((estimate.value - weight).abs() < 0.03, "{estimate} for {weight}");
    }
    assert_near(chain.log_evidence().unwrap(), 0.0, 0.06);
    let map = chain.map_estimate(&target).unwrap();
    for element in 0..dimension {
        assert!((map[&format!("x[{element}]")] - centre(0, element)).abs() < 1e-4, "{map}");
    }
}

#[test]
fn three_modes_in_two_dimensions() {
    assert_finds_three_modes(Tempering::new(Nuts::new()), 2);
    assert_finds_three_modes(Tempering::new(Slice::new()), 2);
    assert_finds_three_modes(Tempering::new(RandomWalk::new()), 2);
}

#[test]
fn three_modes_by_swaps_alone() {
    assert_finds_three_modes(Tempering::new(Slice::new()).leaps(false), 2);
}

#[test]
#[ignore = "takes several seconds"]
fn three_modes_in_ten_dimensions() {
    assert_finds_three_modes(Tempering::new(Nuts::new()), 10);
}

#[test]
fn leaps_between_skewed_modes_that_lean_different_ways_are_exact() {
    // Each mode is a log-gamma variate with a normal one sheared along it.
    const MODES: [(f64, f64, f64); 2] = [(-2.0, 0.6, 1.5), (2.0, -0.3, -2.0)];
    let target = density(2, |x| {
        let each = MODES.map(|(centre, scale, shear)| {
            let u = (x[0] - centre) / scale;
            (2.0 * u - u.exp() - 0.5 * (x[1] - shear * u).powi(2)).exp() / scale.abs()
        });
        (each[0] + 3.0 * each[1]).ln()
    });
    let tempering =
        Tempering::new(RandomWalk::new()).reference(Reference::normal(0.0, 30.0)).rungs(2);
    let chain = tempering.on(&target).chains(1).draws(1).seed(1).run().unwrap();
    assert_eq!(chain.tuning()[0].get("peaks"), Some(&[2.0][..]));
    let gamma = rand_distr::Gamma::new(2.0, 1.0).unwrap();
    let passed = Check::new().invariance(&tempering, &target, |x, rng| {
        let (centre, scale, shear) = MODES[usize::from(rng.random_bool(0.75))];
        let u = f64::ln(rng.sample(gamma));
        x.copy_from_slice(&[centre + scale * u, shear * u + rng.sample::<f64, _>(StandardNormal)]);
    });
    passed.unwrap();
}

#[test]
fn a_narrow_peak_that_is_found_inside_a_wide_one_gets_its_weight() {
    let squares = |x: &[f64], centre: f64| x.iter().map(|x| (x - centre).powi(2)).sum::<f64>();
    let target = density(6, |x| {
        let spike = 9.0 * (-0.5 * squares(x, 0.3) / 0.02f64.powi(2)).exp() / 0.02f64.powi(6);
        ((-0.5 * squares(x, 0.0)).exp() + spike).ln()
    });
    let tempering = Tempering::new(Slice::new()).reference(Reference::normal(0.0, 1.5)).rungs(2);
    let chain = tempering.on(&target).start("x", [0.3; 6]).draws(4000).seed(1).run().unwrap();
    assert_near(chain.expectation(|x| f64::from(squares(x, 0.3) < 0.02)).unwrap(), 0.9, 0.01);
    assert_near(chain.log_evidence().unwrap(), 10f64.ln() + 3.0 * std::f64::consts::TAU.ln(), 0.1);
}

#[test]
fn every_labelling_of_a_mixture_is_visited_equally() {
    let y: Vec<f64> =
        (0..18).map(|i| f64::from(i % 3 - 1) * 4.0 + 0.5 * f64::from(i).sin()).collect();
    let model = Model::build(|m| {
        let means = m.params("mean", 3, normal(0.0, 5.0));
        let weights = m.param("weight", dirichlet([2.0; 3]));
        m.observe("y", &y, mixture(weights, [0, 1, 2].map(|k| normal(means.at(k), 0.5))));
    })
    .unwrap();
    let chain = Tempering::new(Nuts::new()).on(&model).seed(1).run().unwrap();
    println!("{}{:?}", chain.summary(), chain.counts());
    for [a, b, c] in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let share = chain.expectation(|x| f64::from(x[a] < x[b] && x[b] < x[c])).unwrap();
        assert_near(share, 1.0 / 6.0, 0.01);
    }
}

#[test]
fn an_untempered_run_in_separate_modes_suggests_tempering() {
    let starts = (0..3).map(|mode| vec![centre(mode, 0), centre(mode, 1)]).collect();
    let target = three_modes(2);
    let error = Nuts::new().on(&target).starts(starts).seed(1).run().unwrap_err();
    assert!(error.to_string().contains("`Tempering`"), "{error}");
    let evidence = error.into_chain().unwrap().bridge_log_evidence(&target);
    assert!(matches!(evidence, Err(Error::NoEvidence { reason }) if reason.contains("separate")));
}

#[test]
fn chains_that_agree_on_one_mode_fail_for_lack_of_round_trips() {
    let target = three_modes(6);
    let start = (0..6).map(|element| centre(2, element)).collect::<Vec<_>>();
    let tempering = Tempering::new(Nuts::new()).powers([0.0, 1.0]).leaps(false);
    let error = tempering.on(&target).start("x", start).seed(1).run().unwrap_err();
    assert!(matches!(error, Error::NotConverged { .. }), "{error}");
    let chain = error.into_chain().unwrap();
    assert_eq!(chain.warnings(), [Warning::FewRoundTrips { count: 0 }]);
    assert!(matches!(chain.log_evidence(), Err(Error::NoEvidence { .. })));
}

#[test]
fn round_trips_take_two_scans_a_rung_where_no_swap_is_refused() {
    let flat = density(Parameters::new().interval("x", 0.0, 2.0), |_| 1.0);
    let chain =
        Tempering::new(Slice::new()).rungs(5).on(&flat).chains(1).draws(1001).run().unwrap();
    // Five points each go round in ten scans.
    assert_eq!(chain.round_trips(), Some(500));
    assert!(chain.summary().to_string().contains("tempered on 5 rungs"));
    assert_near(chain.log_evidence().unwrap(), 1.0 + 2f64.ln(), 1e-9);
}

#[test]
fn the_ladder_makes_swaps_equally_likely_however_vague_the_prior() {
    let (model, evidence) = crate::targets::normal_means(4, 1e6, 1e-3);
    let chain = Tempering::new(Nuts::new()).on(&model).chains(1).draws(8000).seed(1).run().unwrap();
    let acceptance = chain.tuning()[0].get("swap_acceptance").unwrap();
    assert!(acceptance.iter().all(|rate| (0.35..0.7).contains(rate)), "{acceptance:?}");
    assert_near(chain.log_evidence().unwrap(), evidence, 0.3);
}

#[test]
fn tempering_keeps_its_target_invariant() {
    let check = Check::new().steps(6).restarts(10_000);
    let peaks = density_with_gradient(1, |x, gradient| {
        let (mean, sd, weight) = if x[0] > 0.0 { (4.0, 0.2, 0.25f64) } else { (-4.0, 0.5, 0.75) };
        gradient[0] = (mean - x[0]) / (sd * sd);
        (weight / sd).ln() - 0.5 * ((x[0] - mean) / sd).powi(2)
    });
    let tempering = Tempering::new(Nuts::new()).reference(Reference::normal(1.0, 4.0)).leaps(false);
    let passed = check.invariance(&tempering, &peaks, |x, rng| {
        let z: f64 = rng.sample(StandardNormal);
        x[0] = if rng.random_bool(0.25) { 4.0 + 0.2 * z } else { -4.0 + 0.5 * z };
    });
    passed.unwrap();

    let posterior = rand_distr::Gamma::new(2.0 + 2.5, 1.0 / (0.1 + 5.23)).unwrap();
    let (model, tempering) = (normal_precision(2.0, 0.1).0, Tempering::new(RandomWalk::new()));
    check.invariance(&tempering, &model, |x, rng| x[0] = rng.sample(posterior)).unwrap();
}
