//! A line with a bend, as plain Rust with a branch, and its exact gradient.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::StandardNormal;

struct Hinge(Vec<(f64, f64)>);

impl Differentiable for Hinge {
    fn log_density<S: Scalar>(&self, values: &[S]) -> S {
        let (bend, slope, sigma) = (values[0], values[1], values[2]);
        let fit = |x: f64| if bend < x { -slope * (bend - x) } else { S::from(0.0) };
        let squares: S = self.0.iter().map(|&(x, y)| (fit(x) - y).powi(2)).sum();
        -squares * 0.5 / sigma.powi(2) - sigma.ln() * self.0.len() as f64
    }
}

fn main() -> ergodic::Result<()> {
    let mut rng = Generator::seed_from_u64(1);
    let mut noise = || rng.sample::<f64, _>(StandardNormal);
    let points = (0..100)
        .map(|k| f64::from(k) / 10.0)
        .map(|x| (x, 0.5 * (x - 4.0).max(0.0) + 0.3 * noise()));
    let parameters = Parameters::new().interval("bend", 1.0, 9.0).real("slope").positive("sigma");
    let model = density_with_autodiff(parameters, Hinge(points.collect()));
    let chain = sample(&model).seed(1).run()?;
    for (name, truth) in [("bend", 4.0), ("slope", 0.5), ("sigma", 0.3)] {
        let (mean, sd) = (chain.eap()[name], chain.sd()[name]);
        println!("{name}: {mean:.3} ± {sd:.3}, simulated at {truth}");
        assert!((mean - truth).abs() < 4.0 * sd);
    }
    Ok(())
}
