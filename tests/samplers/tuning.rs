//! Samplers without a gradient tune themselves nearly as well as one who knows the target.
//!
//! Efficiency is the least bulk ESS for each evaluation after warm-up. Each estimate of it is off
//! by about a tenth. Run with `--nocapture` to see the ratios.

use ergodic::prelude::*;
use ergodic::run::Run;
use nalgebra::{DMatrix, DVector};
use rand::SeedableRng;

use crate::normal_step;
use crate::targets::*;

const LEAST_RATIO: f64 = 0.6;

/// Takes about 1000 effective draws of a walk, or of a sampler whose `thin` is 1.
fn efficiency(run: Run, thin: Option<usize>) -> f64 {
    let run = thin.map_or(run.clone().draws(1000), |thin| run.thin(thin).draws(3000));
    let chain = run.chains(2).seed(1).run().unwrap();
    let ess = chain.summary().rows.into_iter().map(|row| row.ess_bulk.unwrap_or(0.0));
    ess.fold(f64::INFINITY, f64::min) / chain.counts().evaluations as f64
}

/// A target, and a root of the covariance that suits it best.
struct Case(&'static str, Known, DMatrix<f64>);

impl Case {
    fn mapped(name: &'static str, inner: Known, sd: f64, root: DMatrix<f64>, shift: f64) -> Self {
        Self(name, mapped(inner, &root, shift), root * sd)
    }

    fn assert_well_tuned(&self, warmup: Option<usize>) {
        let Self(name, target, root) = self;
        let dimension = root.nrows();
        let is_diagonal = *root == DMatrix::from_diagonal(&root.diagonal());
        let metric = match is_diagonal {
            true => Metric::Scales(root.diagonal().as_slice().into()),
            false => Metric::Covariance((root * root.transpose()).as_slice().into()),
        };
        let by_hand = |run: Run, thin| efficiency(run.starts(target.starts(2)).warmup(0), thin);
        let step = 2.38 / (dimension as f64).sqrt();
        let walk = RandomWalk::new().metric(metric.clone()).step_size(step).on(target);
        let walk = by_hand(walk, Some(dimension));
        let slice = by_hand(Slice::new().metric(metric).width(4.0).on(target), None);
        let mut runs = vec![
            ("random walk", RandomWalk::new().on(target), Some(dimension), walk),
            ("slice", Slice::new().on(target), None, slice),
        ];
        if is_diagonal {
            runs.push(("Metropolis-Hastings", normal_step().on(target), Some(dimension), walk));
        }
        for (sampler, run, thin, best) in runs {
            let run = warmup.map_or(run.clone(), |length| run.warmup(length));
            let ratio = efficiency(run, thin) / best;
            println!("{ratio:.2}  {sampler}, {name}, d = {dimension}, warm-up {warmup:?}");
            assert!(ratio > LEAST_RATIO, "{sampler}, {name}, d = {dimension}: {ratio}");
        }
    }
}

/// Scales from 1e-6 to 1e6.
fn twelve_orders(dimension: usize) -> DMatrix<f64> {
    let scale = |index: usize, _| 10f64.powf(12.0 * index as f64 / (dimension - 1) as f64 - 6.0);
    DMatrix::from_diagonal(&DVector::from_fn(dimension, scale))
}

fn round(dimension: usize) -> Case {
    Case("round", standard_normal(dimension), DMatrix::identity(dimension, dimension))
}

fn ridge(dimension: usize) -> Case {
    Case("correlation 0.9999", correlated(dimension, 0.9999), correlating(dimension, 0.9999))
}

#[test]
fn on_normals_of_any_shape() {
    let both = twelve_orders(4) * correlating(4, 0.9999);
    let cases = [
        round(1),
        round(5),
        ridge(2),
        ridge(10),
        Case::mapped("scales 1e-6 to 1e6", standard_normal(4), 1.0, twelve_orders(4), 0.0),
        Case::mapped("1e6 away", standard_normal(3), 1.0, DMatrix::identity(3, 3), 1e6),
        Case::mapped("scaled, correlated and far", standard_normal(4), 1.0, both, 100.0),
    ];
    cases.iter().for_each(|case| case.assert_well_tuned(None));
}

#[test]
fn on_targets_that_are_not_normal() {
    let cases = [
        Case::mapped("skewed", log_gammas(3, 3.0), 0.6, twelve_orders(3), 0.0),
        Case::mapped("t(5) ridge", students(3, 5.0), 1.2, correlating(3, 0.9999), 0.0),
        Case::mapped("far logistic ridge", logistics(4), 1.8, correlating(4, 0.99), 1e3),
    ];
    cases.iter().for_each(|case| case.assert_well_tuned(None));
}

#[test]
fn in_warm_ups_short_and_long() {
    let scaled = Case::mapped("scales 1e-6 to 1e6", standard_normal(3), 1.0, twelve_orders(3), 0.0);
    for length in [200, 20_000] {
        ridge(5).assert_well_tuned(Some(length));
        scaled.assert_well_tuned(Some(length));
    }
}

#[test]
#[ignore = "takes some millions of evaluations"]
fn in_many_dimensions() {
    let heavy = Case::mapped("t(5)", students(20, 5.0), 1.2, correlating(20, 0.99), 0.0);
    [round(100), ridge(50), heavy].iter().for_each(|case| case.assert_well_tuned(None));
}

#[test]
fn a_gibbs_block_learns_its_conditional_shape() {
    // Given x[2], x[0] has sd 0.01 and x[1] has sd 1. Their marginal ones are both near 1.
    let target = density(3, |x| -0.5 * (1e4 * (x[0] - x[2]).powi(2) + x[1] * x[1] + x[2] * x[2]));
    let together = |now: &ergodic::sampler::Values, new: &mut [f64], rng: &mut _| {
        new[1] = gauss(rng);
        new[0] = now["x[0]"] - now["x[2]"] + new[1];
    };
    let rest = Gibbs::new().exact(["x[0]", "x[2]"], together);
    let block = ["x[0]", "x[1]"];
    let samplers = [
        rest.clone().block(block, RandomWalk::new()),
        rest.clone().block(block, Slice::new()),
        rest.block(block, normal_step()),
    ];
    for gibbs in samplers {
        let chain = gibbs.on(&target).seed(1).draws(1).run().unwrap();
        for scales in chain.tuning().iter().map(|tuning| tuning.get("scales[1]").unwrap()) {
            assert!((70.0..140.0).contains(&(scales[1] / scales[0])), "{scales:?}");
        }
    }
}

#[test]
fn walls_outweigh_a_curvature_that_ignores_them() {
    let inside = |x: f64| f64::from(x.abs() < 3.0).ln();
    let target = density(2, |x| inside(x[0]) - 0.5 * ((x[0] / 1e3).powi(2) + x[1] * x[1]));
    let chain = RandomWalk::new().on(&target).seed(1).run().unwrap();
    assert!(chain.tuning().iter().all(|tuning| tuning.get("scales").unwrap()[0] < 3.0));
}

#[test]
#[ignore = "takes a million evaluations of a regression"]
fn a_climb_does_not_jam_on_unscaled_collinear_predictors() {
    let (count, dimension) = (100, 10);
    let rng = &mut ergodic::Generator::seed_from_u64(1);
    let plain = DMatrix::from_fn(count, dimension, |_, _| gauss(rng));
    let signs = plain.column(0).map(|x| (x + 1.6 * gauss(rng)).signum());
    let raw = DMatrix::from_fn(count, dimension, |i, j| {
        2.5f64.powi(j as i32) * (30.0 + 5.0 * plain[(i, 0)] + plain[(i, j)])
    });
    let logistic_regression = density(dimension, |beta| {
        let margins = (&raw * DVector::from_column_slice(beta)).component_mul(&signs);
        margins.iter().map(|m| m.min(0.0) - (-m.abs()).exp().ln_1p()).sum()
    });
    let chain = Slice::new().on(&logistic_regression).max_draws(2000).seed(1).run().unwrap();
    assert!(crate::mean_statistic(&chain, "log_density") > -(count as f64));
}
