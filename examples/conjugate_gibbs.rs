//! Gibbs sampling of a normal's mean and precision, each from its exact conditional.
//!
//! The model is mu ~ Normal(0, sd 10), tau ~ Gamma(shape 2, rate 1), y ~ Normal(mu, 1 / √tau).

use ergodic::check::Check;
use ergodic::prelude::*;
use ergodic::rand_distr::{Gamma, Normal};

/// The sampler and the posterior for some data.
fn model(y: [f64; 8]) -> (Gibbs<'static>, impl LogDensity + Clone + Send + Sync) {
    let (count, sum) = (y.len() as f64, y.iter().sum::<f64>());
    let squares = move |mu: f64| y.iter().map(|y| (y - mu).powi(2)).sum::<f64>();
    let posterior = density(Parameters::new().real("mu").positive("tau"), move |x| {
        let (mu, tau) = (x[0], x[1]);
        -0.005 * mu * mu + (1.0 + 0.5 * count) * tau.ln() - tau * (1.0 + 0.5 * squares(mu))
    });
    let gibbs = Gibbs::new()
        .exact(["mu"], move |now, new, rng| {
            let precision = 0.01 + count * now["tau"];
            new[0] = rng.sample(normal(now["tau"] * sum / precision, precision));
        })
        .exact(["tau"], move |now, new, rng| {
            new[0] = rng.sample(gamma(2.0 + 0.5 * count, 1.0 + 0.5 * squares(now["mu"])));
        });
    (gibbs, posterior)
}

fn main() -> ergodic::Result<()> {
    // A slip in a conditional would go unseen in a run, so test them on simulated data first.
    let passed = Check::new().steps(5).joint(
        |rng| vec![rng.sample(normal(0.0, 0.01)), rng.sample(gamma(2.0, 1.0))],
        |x, rng| {
            let y = std::array::from_fn(|_| rng.sample(normal(x[0], x[1])));
            let (gibbs, posterior) = model(y);
            (gibbs, posterior, y.to_vec())
        },
    )?;
    println!("The joint test {passed}.\n");

    let (gibbs, posterior) = model([4.9, 5.6, 3.8, 5.1, 6.3, 4.4, 5.0, 5.8]);
    let chain = gibbs.on(&posterior).seed(1).run()?;
    println!("{}", chain.derive("sigma", |x| x[1].sqrt().recip())?.summary());
    Ok(())
}

fn normal(mean: f64, precision: f64) -> Normal<f64> {
    Normal::new(mean, precision.sqrt().recip()).expect("the precision is positive")
}

fn gamma(shape: f64, rate: f64) -> Gamma<f64> {
    Gamma::new(shape, rate.recip()).expect("the shape and rate are positive")
}
