//! The random choices and variates of the generator.

use std::f64::consts::PI;

use ergodic::Generator;
use rand::{RngExt, SeedableRng};
use rand_distr::{Binomial, Gamma, Poisson, StandardNormal};

pub struct Random(Generator);

impl Random {
    pub fn new(seed: u64) -> Self {
        // A run with the same seed must not share these numbers.
        let mut generator = Generator::seed_from_u64(seed);
        generator.set_stream(0x6d6f_6465_6c73);
        Self(generator)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.uniform(0.0, 1.0) < probability
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.integer(0, options.len() - 1)]
    }

    /// Both ends are included.
    pub fn integer(&mut self, least: usize, most: usize) -> usize {
        self.0.random_range(least..=most)
    }

    /// An index, with a probability in proportion to its weight.
    pub fn category(&mut self, weights: &[f64]) -> usize {
        let mut left = self.uniform(0.0, weights.iter().sum());
        for (index, weight) in weights.iter().enumerate() {
            left -= weight;
            if left < 0.0 {
                return index;
            }
        }
        weights.len() - 1
    }

    pub fn uniform(&mut self, lower: f64, upper: f64) -> f64 {
        self.0.random_range(lower..upper)
    }

    pub fn normal(&mut self) -> f64 {
        self.0.sample(StandardNormal)
    }

    pub fn normals(&mut self, count: usize, sd: f64) -> Vec<f64> {
        (0..count).map(|_| sd * self.normal()).collect()
    }

    /// With a rate of 1.
    pub fn gamma(&mut self, shape: f64) -> f64 {
        self.0.sample(Gamma::new(shape, 1.0).unwrap())
    }

    pub fn exponential(&mut self) -> f64 {
        self.gamma(1.0)
    }

    pub fn student(&mut self, degrees: f64) -> f64 {
        self.normal() / (2.0 * self.gamma(0.5 * degrees) / degrees).sqrt()
    }

    pub fn logistic(&mut self) -> f64 {
        (self.exponential() / self.exponential()).ln()
    }

    pub fn beta(&mut self, a: f64, b: f64) -> f64 {
        let first = self.gamma(a);
        first / (first + self.gamma(b))
    }

    pub fn poisson(&mut self, rate: f64) -> f64 {
        self.0.sample(Poisson::new(rate.clamp(f64::MIN_POSITIVE, 1e15)).unwrap())
    }

    pub fn binomial(&mut self, trials: f64, probability: f64) -> f64 {
        self.0.sample(Binomial::new(trials as u64, probability).unwrap()) as f64
    }

    /// An angle about 0, by rejection from the uniform distribution.
    pub fn von_mises(&mut self, concentration: f64) -> f64 {
        for _ in 0..1_000_000 {
            let angle = self.uniform(-PI, PI);
            if self.exponential() > concentration * (1.0 - angle.cos()) {
                return angle;
            }
        }
        panic!("a concentration of {concentration} is too high to simulate");
    }

    /// The rows of the Cholesky factor of an LKJ correlation matrix, from its partial correlations.
    pub fn lkj_cholesky(&mut self, size: usize, concentration: f64) -> Vec<Vec<f64>> {
        let mut factor = vec![vec![0.0; size]; size];
        for (i, row) in factor.iter_mut().enumerate() {
            let mut variance_left: f64 = 1.0;
            for (j, entry) in row[..i].iter_mut().enumerate() {
                let shape = concentration + 0.5 * (size - 2 - j) as f64;
                *entry = (2.0 * self.beta(shape, shape) - 1.0) * variance_left.sqrt();
                variance_left -= *entry * *entry;
            }
            row[i] = variance_left.sqrt();
        }
        factor
    }
}
