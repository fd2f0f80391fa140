//! Seeded data.

use ergodic::Generator;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Poisson, StandardNormal, StudentT};

/// `count` evenly spaced numbers.
pub fn steps(first: f64, step: f64, count: usize) -> Vec<f64> {
    (0..count).map(|i| first + step * i as f64).collect()
}

pub struct Simulator(Generator);

impl Simulator {
    pub fn new(seed: u64) -> Self {
        Self(Generator::seed_from_u64(seed))
    }

    pub fn normal(&mut self, mean: f64, sd: f64) -> f64 {
        mean + sd * self.0.sample::<f64, _>(StandardNormal)
    }

    pub fn t4(&mut self, location: f64, scale: f64) -> f64 {
        location + scale * self.0.sample(StudentT::new(4.0).unwrap())
    }

    pub fn uniform(&mut self, lower: f64, upper: f64) -> f64 {
        self.0.random_range(lower..upper)
    }

    pub fn poisson(&mut self, rate: f64) -> f64 {
        self.0.sample(Poisson::new(rate).unwrap())
    }

    pub fn binomial(&mut self, trials: f64, probability: f64) -> f64 {
        self.0.sample(Binomial::new(trials as u64, probability).unwrap()) as f64
    }

    /// `curve(x)` with normal noise.
    pub fn noisy(&mut self, x: &[f64], sd: f64, curve: impl Fn(f64) -> f64) -> Vec<f64> {
        x.iter().map(|&x| self.normal(curve(x), sd)).collect()
    }

    /// Poisson counts at `rate(x)`.
    pub fn counts(&mut self, x: &[f64], rate: impl Fn(f64) -> f64) -> Vec<f64> {
        x.iter().map(|&x| self.poisson(rate(x))).collect()
    }

    /// Draws from normal clusters, each given as its size, mean and sd.
    pub fn clusters(&mut self, clusters: &[(usize, f64, f64)]) -> Vec<f64> {
        let each = clusters.iter().flat_map(|&(size, mean, sd)| vec![(mean, sd); size]);
        each.map(|(mean, sd)| self.normal(mean, sd)).collect()
    }
}
