//! A tour of the public surface, which must keep running as it is written.

use ergodic::prelude::*;
use rand::RngExt;
use rand_distr::StandardNormal;

#[rustfmt::skip]
fn main() -> ergodic::Result<()> {
    // A number stands for that many unconstrained parameters, x[0], x[1], ...
    let round = density_with_gradient(2, |x, gradient| {
        gradient.copy_from_slice(&[-x[0], -x[1]]);
        -0.5 * (x[0] * x[0] + x[1] * x[1])
    });
    let starts = vec![vec![-1.0, 0.0], vec![1.0, 0.0]];
    let chain = Nuts::new().on(&round).chains(2).starts(starts).warmup(500).draws(1000).threads(2).run()?;
    let per_chain: Vec<&[f64]> = chain.draws("x[0]")?;
    let row = &chain.summary()["x[0]"]; // mean, sd: f64; mcse_mean, ess_bulk, ess_tail, r_hat: Option<f64>
    println!("{} {:?} {}", per_chain.len(), row.r_hat, chain.warnings().len());

    sample(&round).until_ess(10_000.0).checkpoint("run.checkpoint").run()?; // run it again to resume
    RandomWalk::new().step_size(2.4).on(&round).warmup(0).draws(100).run()?;
    Chain::from_draws(["x"], vec![vec![vec![0.1], vec![0.2]]])?; // chain, draw, parameter

    let pair = density(Parameters::new().real("x").real("y"), |v| {
        -0.5 * v[0] * v[0] - 0.5 * (v[1] - v[0]).powi(2)
    });
    let gibbs = Gibbs::new().block(["x"], Slice::new()).exact(["y"], |now, new, rng| {
        new[0] = now["x"] + rng.sample::<f64, _>(StandardNormal);
    });
    gibbs.on(&pair).run()?;

    let (rows, y) = (vec![vec![1.0, 0.2], vec![1.0, 0.9], vec![1.0, 1.4]], vec![0.3, 1.1, 1.2]);
    let line = Model::build(|m| {
        let beta = m.params("beta", 2, normal(0.0, 10.0)); // flat() and half_flat() are the improper priors
        let sigma = m.param("sigma", half_normal(1.0));
        m.derived("steps", m.stack(&[beta.at(0), 2.0 * beta.at(1)]));
        m.observe("y", &y, normal(m.matrix(&rows).dot(beta), sigma));
    })?;
    let chain = Tempering::new(Nuts::new()).on(&line).run()?;
    println!("{:?}", chain.log_evidence().map(|z| z.value));
    Ok(())
}

#[test]
fn the_tour_runs_and_then_resumes() {
    // No other test of this binary depends on the working folder.
    let folder = tempfile::tempdir().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    main().unwrap();
    assert!(folder.path().join("run.checkpoint").exists());
    main().unwrap();
    std::env::set_current_dir(std::env::temp_dir()).unwrap();
}
