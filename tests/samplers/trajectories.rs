//! Trajectory lengths, and the end of warm-up.

use ergodic::chain::Warning;
use ergodic::prelude::*;

use crate::targets::*;
use crate::{assert_mean, every_sampler, mean_statistic, normal_step};

#[test]
fn nuts_misses_no_u_turn_in_many_dimensions() {
    let target = standard_normal(200);
    for (step, most) in [(0.1, 64.0), (0.2, 32.0), (0.4, 16.0)] {
        let run = Nuts::new().step_halving(false).step_size(step).on(&target);
        let chain = run.starts(target.starts(1)).warmup(0).draws(500).seed(1).run().unwrap();
        assert!(mean_statistic(&chain, "steps") < most, "step {step}");
        assert_eq!(chain.counts().limit_hits, 0);
    }
}

#[test]
fn jitter_frees_hmc_from_a_periodic_path() {
    let (target, step) = (standard_normal(1), 2.0 * (std::f64::consts::PI / 20.0).sin());
    let periodic = Hmc::new().step_size(step).path_length(20.0 * step);
    let run = |hmc: Hmc| hmc.on(&target).start("x", [1.0]).warmup(0).draws(2000).seed(1).run();
    assert_mean("variance", &run(periodic.clone()).unwrap(), 1.0, |x| x[0] * x[0]);
    let fixed = run(periodic.jitter(0.0)).unwrap();
    assert!(mean_statistic(&fixed, "acceptance") > 0.999);
    assert!(!fixed.warnings().is_empty());
}

#[test]
fn nuts_learns_scales_nine_orders_apart() {
    let scales = [1e-6, 1.0, 1e3];
    let chain = Nuts::new().on(&normals(&scales)).warmup(1000).draws(1000).seed(1).run().unwrap();
    for (sd, truth) in chain.sd().values().iter().zip(scales) {
        assert!((sd / truth - 1.0).abs() < 0.15, "{sd} for {truth}");
    }
    assert!(mean_statistic(&chain, "steps") < 30.0);
}

#[test]
fn any_length_of_warm_up_leaves_usable_tuning() {
    let target = normals(&[0.01]);
    for length in [0, 1, 2, 3, 19, 20, 149, 150, 151] {
        for (name, run) in every_sampler(&target) {
            let chain = run.start("x", [0.0]).warmup(length).draws(20).run().unwrap();
            assert_eq!(chain.warmup_per_chain(), [length; 4], "{name}");
            let tuned = chain.tuning()[0].values.iter().flat_map(|(_, values)| values);
            assert!(
                tuned.clone().all(|value| value.is_finite() && *value > 0.0),
                "{name}, {length}"
            );
            assert!(chain.draws("x[0]").unwrap().concat().iter().all(|x| x.abs() < 0.1), "{name}");
        }
    }
}

#[test]
fn settings_fixed_by_hand_outlast_warm_up() {
    let (target, metric) = (normals(&[0.01]), || Metric::Scales(vec![2.0]));
    let runs = [
        (Nuts::new().step_size(0.005).metric(metric()).on(&target), "step_size"),
        (Hmc::new().step_size(0.005).metric(metric()).on(&target), "step_size"),
        (RandomWalk::new().step_size(0.005).metric(metric()).on(&target), "step_size"),
        (normal_step().step_size(0.005).scales(vec![2.0]).on(&target), "step_size"),
        (Slice::new().width(0.005).metric(metric()).on(&target), "width"),
    ];
    for (run, setting) in runs {
        for length in [0, 150] {
            let chain =
                run.clone().start("x", [0.0]).warmup(length).draws(5).seed(1).run().unwrap();
            assert_eq!(chain.tuning()[0].get(setting), Some(&[0.005][..]));
            assert_eq!(chain.tuning()[0].get("scales"), Some(&[2.0][..]));
        }
    }
}

#[test]
fn adaptation_stops_with_warm_up() {
    let target = standard_normal(2);
    let blocks = Gibbs::new().block(["x[0]"], Slice::new()).block(["x[1]"], normal_step());
    let more = [blocks.on(&target), Gibbs::new().block(["x"], Hmc::new()).on(&target)];
    for (name, run) in every_sampler(&target).into_iter().chain(more.map(|run| ("blocks", run))) {
        let run = run.seed(1).warmup(500).start("x", [50.0, 50.0]);
        let [first, last] = [1, 500].map(|draws| run.clone().draws(draws).run().unwrap());
        assert_eq!(first.tuning(), last.tuning(), "{name}");
        assert_eq!(last.total_draws(), 2000);
        assert_eq!(last.probability(|x| x[0] > 6.0).unwrap().value, 0.0, "{name}");
    }
}

#[test]
fn a_path_of_a_billion_steps_is_capped_and_reported() {
    let target = normals(&[1e-9]);
    let run = Hmc::new().metric(Metric::Unit).path_length(1.0).on(&target).start("x", [1e-9]);
    let chain = run.chains(1).warmup(100).draws(50).seed(1).run().unwrap();
    assert!(mean_statistic(&chain, "steps") <= 1024.0);
    assert!(chain.warnings().iter().any(|w| matches!(w, Warning::LimitHits { .. })));
}
