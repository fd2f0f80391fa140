//! A population that a plain loop computes, under a model's priors and predictive checks.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::StandardNormal;

fn population(args: &[f64]) -> impl Iterator<Item = f64> {
    std::iter::successors(Some(5.0), |size| Some(size * (args[0] * (1.0 - size / args[1])).exp()))
}

fn simulate(args: &[f64], counts: &mut [f64], rng: &mut Generator) {
    for (count, mean) in counts.iter_mut().zip(population(args)) {
        *count = mean + 3.0 * rng.sample::<f64, _>(StandardNormal);
    }
}

fn main() -> ergodic::Result<()> {
    let mut counts = [0.0; 20];
    simulate(&[0.4, 80.0], &mut counts, &mut Generator::seed_from_u64(1));

    let fit = |counts: &[f64], args: &[f64]| {
        counts.iter().zip(population(args)).map(|(y, mean)| -0.5 * ((y - mean) / 3.0).powi(2)).sum()
    };
    let census = BlackBox::new(fit).simulated_by(simulate).of_length(counts.len());
    let model = Model::build(|m| {
        let args =
            [m.param("growth", uniform(0.0, 1.0)), m.param("capacity", log_normal(4.0, 1.0))];
        m.observe("counts", counts, census.of(m.stack(&args)));
    })?;
    let chain = sample(&model).seed(1).run()?;
    for (name, truth) in [("growth", 0.4), ("capacity", 80.0)] {
        let (mean, sd) = (chain.eap()[name], chain.sd()[name]);
        println!("{name}: {mean:.3} ± {sd:.3}, simulated at {truth}");
        assert!((mean - truth).abs() < 4.0 * sd);
    }
    println!(
        "Replicates of the last count have a mean of {:.1}.",
        chain.posterior_predictive(&model)?.eap()["counts[19]"]
    );
    Ok(())
}
