//! A likelihood whose data is spread over ranks.

use std::sync::atomic::{AtomicUsize, Ordering};

use approx::assert_abs_diff_eq;
use ergodic::prelude::*;
use ergodic::run::Cluster;

use crate::{assert_fails, on_every_rank};

fn data() -> Vec<f64> {
    (0..12).map(|index| 3.0 + f64::from(index).sin()).collect()
}

fn own_data(cluster: &Cluster) -> Vec<f64> {
    data().into_iter().skip(cluster.rank()).step_by(cluster.size()).collect()
}

/// The log likelihood of a mean, given data of standard deviation 1.
fn likelihood(data: Vec<f64>) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(1, move |x, gradient| {
        gradient[0] = data.iter().map(|y| y - x[0]).sum();
        -0.5 * data.iter().map(|y| (y - x[0]).powi(2)).sum::<f64>()
    })
}

#[test]
fn it_samples_the_unsharded_posterior_and_repeats_itself() {
    on_every_rank(|cluster, _| {
        // As strong as four data at 0, so that counting it twice would show.
        let (prior, shard) = (likelihood(vec![0.0; 4]), likelihood(own_data(&cluster)));
        let runs = cluster.sharded(&prior, &shard, |posterior| {
            let run = sample(posterior).seed(1).draws(500);
            let chain = run.clone().threads(1).run()?;
            Ok((chain.map_estimate(posterior)?["x[0]"], chain, run.threads(3).run()?))
        });
        let Some((map, chain, again)) = runs.unwrap() else { return assert_ne!(cluster.rank(), 0) };
        let (mean, row) = (data().iter().sum::<f64>() / 16.0, &chain.summary()["x[0]"]);
        assert!(chain == again && row.ess_bulk > Some(400.0));
        assert_abs_diff_eq!(row.mean, mean, epsilon = 4.0 * row.mcse_mean.unwrap());
        assert_abs_diff_eq!(row.sd, 0.25, epsilon = 4.0 * row.mcse_sd.unwrap());
        assert_abs_diff_eq!(map, mean, epsilon = 1e-6);
    });
}

#[test]
fn the_sum_goes_by_rank_however_late_a_rank_answers() {
    on_every_rank(|cluster, _| {
        const TERMS: [f64; 3] = [1e16, -1e16, 0.25];
        let rank = cluster.rank();
        let shard = density(1, |_| {
            std::thread::sleep(std::time::Duration::from_millis(if rank == 1 { 20 } else { 0 }));
            TERMS[rank]
        });
        let sum = cluster.sharded(&density(1, |_| 0.5), &shard, |posterior| {
            let mut posterior = posterior.clone();
            assert_eq!(posterior.log_density_with_gradient(&[0.0], &mut [0.0]).unwrap(), None);
            Ok(posterior.log_density(&[0.0]).unwrap())
        });
        let expected = TERMS[..cluster.size()].iter().fold(0.5, |sum, term| sum + term);
        assert_eq!(sum.unwrap(), (rank == 0).then_some(expected));
    });
}

#[test]
fn a_model_on_each_rank_counts_its_prior_once() {
    let model_of = |y: Vec<f64>| {
        let model = Model::build(|m| {
            let mu = m.param("mu", normal(0.0, 0.5));
            let sigma = m.param("sigma", half_normal(1.0));
            m.derived("variance", sigma * sigma);
            m.observe("y", &y, normal(mu, sigma));
        });
        model.unwrap()
    };
    on_every_rank(|cluster, _| {
        let own = model_of(own_data(&cluster));
        let result = cluster.sharded(&own, &own, |posterior| {
            let (point, mut sharded, mut whole) = ([2.0, 0.7], [0.0; 2], [0.0; 2]);
            let value = posterior.clone().log_density_with_gradient(&point, &mut sharded).unwrap();
            let expected = model_of(data()).log_density_with_gradient(&point, &mut whole).unwrap();
            assert_abs_diff_eq!(value.unwrap(), expected.unwrap(), epsilon = 1e-10);
            assert_abs_diff_eq!(sharded[..], whole[..], epsilon = 1e-10);
            let chain = sample(posterior).chains(1).warmup(20).draws(5).run()?;
            assert_eq!(chain.names(), ["mu", "sigma", "variance"]);
            Ok(())
        });
        result.unwrap();
    });
}

#[test]
fn an_error_on_any_rank_reaches_all_with_its_message() {
    on_every_rank(|cluster, _| {
        let (rank, prior) = (cluster.rank(), likelihood(vec![0.0]));
        for culprit in 0..cluster.size() {
            let calls = AtomicUsize::new(0);
            let shard = density(1, |_| {
                assert!(calls.fetch_add(1, Ordering::Relaxed) != 100 || rank != culprit, "bad row");
                0.0
            });
            let result = cluster.sharded(&prior, &shard, |posterior| sample(posterior).run());
            assert_fails(result, &format!("on rank {culprit}: panic: bad row"));

            let misfit = density(if rank == culprit { 2 } else { 1 }, |_| 0.0);
            let result = cluster.sharded(&prior, &misfit, |posterior| sample(posterior).run());
            assert_fails(result, "other parameters");
        }
        assert_fails(
            cluster.sharded(&prior, &prior, |_| -> ergodic::Result<()> { panic!("in the work") }),
            "in the work",
        );
        if rank != 1 {
            let result = cluster.sharded(&prior, &prior, |posterior| sample(posterior).run());
            assert_fails(result, "on rank 1: it ended before");
        }
    });
}

#[test]
fn a_sharded_model_keeps_its_prior_for_tempering_and_the_evidence() {
    let model_of = |y: Vec<f64>, is_proper: bool| {
        let model = Model::build(|m| {
            let mu = m.param("mu", if is_proper { normal(0.0, 3.0) } else { flat() });
            m.observe("y", &y, normal(mu, 1.0));
        });
        model.unwrap()
    };
    on_every_rank(|cluster, _| {
        let own = model_of(own_data(&cluster), true);
        let stones = cluster.sharded(&own, &own, |posterior| {
            let run = Tempering::new(Nuts::new()).leaps(false).on(posterior);
            run.chains(2).warmup(100).draws(400).seed(1).run()?.log_evidence()
        });
        if let Some(stones) = stones.unwrap() {
            // The data are normal, with the covariance I + 9 in every entry.
            let (sum, squares) = data().iter().fold((0.0, 0.0), |(s, q), y| (s + y, q + y * y));
            let constant = 12.0 * std::f64::consts::TAU.ln() + 109f64.ln();
            let truth = -0.5 * (squares - 9.0 * sum * sum / 109.0 + constant);
            assert!(stones.standard_error < 0.15, "{stones}");
            assert_abs_diff_eq!(stones.value, truth, epsilon = 4.0 * stones.standard_error);
        }
        let own = model_of(own_data(&cluster), false);
        let bridge = cluster.sharded(&own, &own, |posterior| {
            sample(posterior).draws(300).seed(1).run()?.bridge_log_evidence(posterior)
        });
        assert_fails(bridge, "flat prior");
    });
}
