//! Counts of a population with random growth. Their likelihood can only be estimated, by a particle filter.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::distr::weighted::WeightedIndex;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::{Poisson, StandardNormal};

const PARTICLES: usize = 200;
const FIRST_SIZE: f64 = 10.0;

/// The size in the next year, given the growth rate, the capacity and the noise.
fn grow(size: f64, x: &[f64], rng: &mut Generator) -> f64 {
    size * (x[0] * (1.0 - size / x[1]) + x[2] * rng.sample::<f64, _>(StandardNormal)).exp()
}

/// The bootstrap filter. The product of its mean weights is unbiased for the likelihood, but for a constant.
fn log_estimate(counts: &[f64], x: &[f64], rng: &mut Generator) -> f64 {
    let mut sizes = vec![FIRST_SIZE; PARTICLES];
    let mut total = 0.0;
    for &count in counts {
        let grown = Vec::from_iter(sizes.iter().map(|&size| grow(size, x, rng)));
        let poisson = |size: &f64| (count * (size / count.max(1.0)).ln() + count - size).exp();
        let Ok(weights) = WeightedIndex::new(grown.iter().map(poisson)) else {
            return f64::NEG_INFINITY;
        };
        total += (weights.total_weight() / PARTICLES as f64).ln();
        sizes.fill_with(|| grown[rng.sample(&weights)]);
    }
    total
}

fn main() -> ergodic::Result<()> {
    let rng = &mut Generator::seed_from_u64(1);
    let mut size = FIRST_SIZE;
    let mut counts = Vec::new();
    for _ in 0..20 {
        size = grow(size, &[0.5, 80.0, 0.15], rng);
        counts.push(rng.sample(Poisson::new(size).expect("a size is positive")));
    }

    let parameters = Parameters::new()
        .interval("rate", 0.0, 2.0)
        .interval("capacity", 20.0, 200.0)
        .interval("noise", 0.0, 0.6);
    let posterior = noisy_density(parameters, |x, rng| log_estimate(&counts, x, rng));
    println!("{}", sample(&posterior).seed(1).run()?.summary());
    Ok(())
}
