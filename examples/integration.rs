//! Monte Carlo integration, beside the exact answers.

use std::f64::consts::PI;

use ergodic::rand::SeedableRng;
use ergodic::rand_distr::{Exp1, StandardNormal};
use ergodic::{Generator, integrate};

fn main() -> ergodic::Result<()> {
    let rng = &mut Generator::seed_from_u64(1);
    let points = 100_000;

    let bounds = [1.0..3.0, 0.0..1.0];
    let height = |x: &[f64]| x[0] * x[0] + x[1];
    println!("x² + y over [1, 3] × [0, 1] is {:.6}", 29.0 / 3.0);
    println!("  plain       {}", integrate::plain(&bounds, height, points, rng)?);
    println!("  antithetic  {}", integrate::antithetic(&bounds, height, points, rng)?);
    println!("  Sobol       {}", integrate::sobol(&bounds, height, points, rng)?);

    let distance = integrate::expectation(StandardNormal, |z: &f64| z.abs(), points, rng)?;
    println!("\nE|Z| for a standard normal Z is {:.4}", (2.0 / PI).sqrt());
    println!("  estimate    {distance}");

    // No plain draw would ever land beyond 6, so propose 6 plus an exponential excess.
    let log_normal = |z: f64| -0.5 * (z * z + (2.0 * PI).ln());
    let tail = integrate::importance(Exp1, |x: &f64| -x, |x| log_normal(6.0 + x), points, rng)?;
    println!("\nP(Z > 6) is 9.866e-10, and E[Z | Z > 6] is 6.1585");
    println!("  plain            {}", tail.integral(|_| 1)?);
    println!("  self-normalised  {}", tail.expectation(|x| 6.0 + x)?);
    println!("  ESS {:.0}, Pareto k {:.2}", tail.ess(), tail.pareto_k());
    Ok(())
}
