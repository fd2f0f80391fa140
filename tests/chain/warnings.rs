//! The causes that warnings name, and when a run gives up.

use approx::assert_abs_diff_eq;
use ergodic::chain::{Stop, Warning};
use ergodic::prelude::*;
use ergodic::{Error, Result};

use crate::targets::{centred_schools, funnel, schools_parameters, standard_normal};
use crate::{autoregressive, chain_of, normals};

/// Checks that a run gave up by this many draws with these words, and returns its warnings.
#[track_caller]
fn assert_gives_up(result: Result<Chain>, most_draws: usize, words: &[&str]) -> Vec<Warning> {
    let Err(Error::NotConverged { cause, chain }) = result else { panic!("{result:?}") };
    assert_eq!(chain.stop(), Some(Stop::GaveUp), "{cause}");
    assert!(chain.draws_per_chain()[0] <= most_draws, "{chain:?}");
    assert!(words.iter().all(|words| cause.contains(words)), "{cause}");
    chain.warnings()
}

fn names(name: &str) -> Vec<String> {
    vec![name.to_owned()]
}

#[test]
fn separate_modes_suggest_tempering() {
    let target = density(2, |x| -50.0 * (x[0].abs() - 5.0).powi(2) - 0.5 * x[1] * x[1]);
    let starts = [5.0, 5.0, -5.0, 5.0].map(|x| vec![x, 0.0]).to_vec();
    let result = Slice::new().width(0.5).on(&target).starts(starts).seed(1).run();
    let warnings = assert_gives_up(result, 1000, &["`Tempering`"]);
    assert_eq!(warnings[0], Warning::SeparateModes { names: names("x[0]") });
}

#[test]
fn a_stuck_chain_is_named() {
    let mut chains: Vec<Vec<f64>> = (0..4).map(|seed| normals(1000, seed)).collect();
    chains[2][300..].fill(0.25);
    assert_eq!(
        chain_of(chains).warnings()[0],
        Warning::Stuck { names: names("x"), chains: vec![2] }
    );

    let result = RandomWalk::new().step_size(1e12).on(&standard_normal(1)).warmup(0).seed(1).run();
    assert_gives_up(result, 1000, &["stuck in chains 0, 1, 2, 3", "`x[0]`"]);
}

#[test]
fn a_flat_direction_is_named_long_before_the_limit_on_draws() {
    let target = density(2, |x| -0.5 * x[0] * x[0]);
    let result = RandomWalk::new().step_size(1.0).on(&target).warmup(0).seed(1).run();
    let warnings = assert_gives_up(result, 27_000, &["improper"]);
    assert_eq!(warnings[0], Warning::Drifting { names: names("x[1]") });
}

#[test]
fn an_unidentified_sum_names_both_terms() {
    let target = density(3, |x| -0.5 * (x[0] + x[2]).powi(2) - 0.5 * x[1] * x[1]);
    let result = RandomWalk::new().step_size(1.0).on(&target).warmup(0).seed(1).run();
    let warnings = assert_gives_up(result, 27_000, &["unidentified", "`x[0]`", "`x[2]`"]);
    assert!(
        matches!(warnings[0], Warning::Unidentified { correlation: ..-0.99, .. }),
        "{warnings:?}"
    );
}

#[test]
fn an_unidentified_product_of_probabilities_names_both_factors() {
    let parameters = Parameters::new().interval("p", 0.0, 1.0).interval("q", 0.0, 1.0);
    let target = density(parameters, |x| 3e5 * (x[0] * x[1]).ln() + 7e5 * (-x[0] * x[1]).ln_1p());
    for seed in 1..=3 {
        let sampler = ergodic::sampler::CrankNicolson::new();
        let error = sampler.on(&target).seed(seed).max_draws(10_000).run().unwrap_err().to_string();
        assert!(error.contains("unidentified"), "{error}");
        // A mixture follows the whole ridge, along which p has a density of 1 / p from 0.3 on.
        let mean = sample(&target).seed(seed).run().unwrap().expectation(|x| x[0]).unwrap();
        assert!((mean.value + 0.7 / 0.3f64.ln()).abs() < 4.0 * mean.standard_error, "{mean}");
    }
}

#[test]
fn the_two_weights_of_a_simplex_are_no_ridge() {
    let target = density(Parameters::new().vector("w", 2, Constraint::Simplex), |_| 0.0);
    let run = RandomWalk::new().step_size(0.1).on(&target).warmup(0).draws(500).seed(1);
    let warnings = run.run().unwrap().warnings();
    assert!(matches!(warnings.last(), Some(Warning::LowEss { least: Some(..100.0), .. })));
    assert!(!warnings.iter().any(|w| matches!(w, Warning::Unidentified { .. })), "{warnings:?}");
}

#[test]
fn an_improper_density_does_not_pass_by_mixing_up_to_overflow() {
    let target = density(Parameters::new().interval("x", 1.0, f64::INFINITY), |x| -x[0].ln());
    let result = Slice::new().width(50.0).on(&target).warmup(0).seed(1).run();
    assert_gives_up(result, 1000, &["improper", "`x`"]);
}

#[test]
fn mass_that_rounds_to_a_bound_fails_the_run() {
    let unit = Parameters::new().interval("x", 0.0, 1.0);
    let beta = density(unit, |x| -0.95 * (x[0] * (1.0 - x[0])).ln());
    let warnings = assert_gives_up(sample(&beta).seed(1).run(), 1000, &["`x`", "bound 1"]);
    assert_eq!(warnings[0], Warning::MassAtBound { name: "x".to_owned(), bound: 1.0 });

    // An element of a simplex may round to 1, so nothing is lost there.
    let simplex = Parameters::new().vector("p", 3, Constraint::Simplex);
    let dirichlet = density(simplex, |p| -0.95 * p.iter().map(|p| p.ln()).sum::<f64>());
    assert_eq!(sample(&dirichlet).seed(1).run().unwrap().warnings(), []);
}

#[test]
fn draws_that_tie_at_the_top_are_judged_by_how_they_mix() {
    let mut chains: Vec<Vec<f64>> = (0..4).map(|seed| normals(1000, seed)).collect();
    let capped = chains.iter().map(|chain| chain.iter().map(|x| x.min(1.0)).collect::<Vec<_>>());
    assert_eq!(chain_of(capped).warnings(), []);

    chains[0][..300].fill(9.0);
    let warnings = chain_of(chains).warnings();
    assert!(matches!(warnings.last(), Some(Warning::LowEss { .. })), "{warnings:?}");
}

#[test]
fn a_model_loses_no_mass_at_a_bound() {
    let model = Model::build(|m| {
        m.param("x", beta(0.05, 0.05));
    });
    let chain = sample(&model.unwrap()).seed(1).run().unwrap();
    let mean = chain.expectation(|x| x[0]).unwrap();
    assert_abs_diff_eq!(mean.value, 0.5, epsilon = 4.0 * mean.standard_error);
}

#[test]
fn divergences_at_a_small_scale_suggest_non_centring() {
    let schools = density_with_gradient(schools_parameters(), centred_schools);
    let run = |seed| Nuts::new().step_halving(false).on(&schools).max_draws(5000).seed(seed).run();
    let words = ["diverged", "small values of `tau`", "non-centred"];
    let is_named = |error: Error| words.iter().all(|words| error.to_string().contains(words));
    let named = (0..8).filter(|&seed| run(seed).is_err_and(is_named)).count();
    assert!(named >= 5, "{named}");
}

#[test]
fn discarded_draws_take_their_divergences_with_them() {
    let schools = density_with_gradient(schools_parameters(), centred_schools);
    let chain = Nuts::new().step_halving(false).on(&schools).draws(1000).seed(1).run().unwrap();
    let rest = chain.discard(900).unwrap();
    let flagged: f64 = rest.statistic("divergent").unwrap().concat().iter().sum();
    assert_eq!(rest.counts().divergences, flagged as u64);
    assert!(rest.counts().divergences < chain.counts().divergences);
}

#[test]
fn a_funnel_is_slow_but_not_hopeless() {
    let target = density_with_gradient(10, funnel);
    for seed in 0..4 {
        let error = Nuts::new().on(&target).max_draws(2000).seed(seed).run().unwrap_err();
        let chain = error.into_chain().unwrap();
        assert_eq!(chain.stop(), Some(Stop::DrawLimit), "{:?}", chain.warnings());
        assert!(chain.warnings().iter().any(|warning| matches!(warning, Warning::LowEBfmi { .. })));
    }
}

#[test]
fn a_random_walk_in_fifty_dimensions_is_slow_but_not_hopeless() {
    let result = RandomWalk::new().on(&standard_normal(50)).max_draws(12_000).seed(1).run();
    assert_eq!(result.unwrap_err().into_chain().unwrap().stop(), Some(Stop::DrawLimit));
}

#[test]
fn the_depth_limit_is_reported() {
    let nuts = Nuts::new().step_size(0.01).max_depth(3);
    let chain = nuts.on(&standard_normal(5)).warmup(0).draws(100).seed(1).run().unwrap();
    let is_hit = |warning: &Warning| {
        matches!(warning, Warning::LimitHits { count: 390.., transitions: 400 })
    };
    assert!(chain.warnings().iter().any(is_hit), "{:?}", chain.warnings());
}

#[test]
fn nan_rejections_are_reported_and_do_not_fail_the_run() {
    let target = density(1, |x| x[0].ln() - x[0]);
    let chain = RandomWalk::new().on(&target).seed(1).run().unwrap();
    assert_eq!(chain.warnings(), [Warning::NonFiniteDensity { count: chain.counts().not_finite }]);
}

#[test]
fn a_failed_run_is_marked_incomplete() {
    let target = density(1, |x| if x[0] > 3.0 { panic!("too far") } else { -0.5 * x[0] * x[0] });
    let result = RandomWalk::new().step_size(0.5).on(&target).warmup(0).threads(1).seed(1).run();
    let summary = result.unwrap_err().into_chain().unwrap().summary();
    assert_eq!(summary.warnings[0], Warning::Incomplete { stop: Stop::Failed });
    assert!(summary.to_string().contains("The run is incomplete"));
}

#[test]
fn the_summary_says_how_the_run_was_made() {
    let chain = Nuts::new().on(&standard_normal(1)).warmup(200).thin(2).seed(77).run().unwrap();
    let text = chain.summary().to_string();
    assert!(text.starts_with(&chain.tuning()[0].method), "{text}");
    let words = ["4 chains of 1000 draws (1 in 2 kept)", "200 of warm-up", "seed 77", "converged"];
    assert!(words.iter().all(|words| text.contains(words)), "{text}");
}

#[test]
fn e_bfmi_is_near_one_for_a_normal_target() {
    let chain = Nuts::new().on(&standard_normal(100)).draws(2000).seed(1).run().unwrap();
    for value in chain.e_bfmi() {
        assert_abs_diff_eq!(value.unwrap(), 1.0, epsilon = 0.2);
    }
    assert_eq!(chain_of([[1.0, 2.0]]).e_bfmi(), [None]);
}

fn false_alarms(run: impl Fn(u64) -> Result<Chain>) -> usize {
    (0..100).filter(|&seed| !run(seed).unwrap().warnings().is_empty()).count()
}

#[test]
fn healthy_runs_of_one_parameter_are_silent() {
    let target = standard_normal(1);
    assert!(false_alarms(|seed| sample(&target).seed(seed).run()) <= 1);
    assert!(false_alarms(|seed| Nuts::new().on(&target).draws(1000).seed(seed).run()) <= 1);
    assert!(false_alarms(|seed| RandomWalk::new().on(&target).draws(1000).seed(seed).run()) <= 1);
}

#[test]
#[ignore = "400 million draws"]
fn healthy_runs_of_a_thousand_parameters_are_silent() {
    let target = standard_normal(1000);
    assert!(false_alarms(|seed| sample(&target).draws(1000).seed(seed).run()) <= 1);
}

#[test]
fn a_high_r_hat_among_many_counts_only_beyond_chance() {
    let mut series: Vec<Vec<f64>> = (0..4000).map(|seed| autoregressive(0.6, 1000, seed)).collect();
    let summarise = |series: &[Vec<f64>]| {
        let rows = |columns: &[Vec<f64>]| {
            (0..1000).map(|draw| columns.iter().map(|column| column[draw]).collect()).collect()
        };
        let names = (0..1000).map(|index| format!("x[{index}]"));
        Chain::from_draws(names, series.chunks(1000).map(rows).collect()).unwrap().summary()
    };
    let healthy = summarise(&series);
    assert!(healthy.rows.iter().any(|row| row.r_hat > Some(1.01)));
    assert_eq!(healthy.warnings, []);

    series[7].iter_mut().for_each(|x| *x += 0.6);
    let warnings = summarise(&series).warnings;
    assert!(matches!(&warnings[0], Warning::HighRHat { names, .. } if names[0] == "x[7]"));
}
