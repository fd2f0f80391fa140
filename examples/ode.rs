//! An epidemic, from the share of people who are ill on each day.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::StandardNormal;

fn main() -> ergodic::Result<()> {
    let mut rng = Generator::seed_from_u64(1);
    let mut noise = || rng.sample::<f64, _>(StandardNormal);
    let days = Vec::from_iter((1..=30).map(f64::from));
    let (mut well, mut ill, mut seen) = (0.99, 0.01, Vec::new());
    for _ in &days {
        for _ in 0..10_000 {
            (well, ill) = (well - 1e-4 * 0.6 * well * ill, ill + 1e-4 * (0.6 * well - 0.2) * ill);
        }
        seen.push(ill * (0.1 * noise()).exp());
    }

    let model = Model::build(|m| {
        let [contact, recovery] =
            ["contact", "recovery"].map(|name| m.param(name, log_normal(-1.0, 1.0)));
        let path = m.ode([0.99, 0.01], 0.0, &days, |_, y| {
            let infections = contact * y.at(0) * y.at(1);
            m.stack(&[-infections, infections - recovery * y.at(1)])
        });
        m.observe(
            "ill",
            &seen,
            log_normal(path.column(1).ln(), m.param("sigma", half_normal(0.5))),
        );
    })?;
    let chain = sample(&model).seed(1).run()?;
    for (name, truth) in [("contact", 0.6), ("recovery", 0.2), ("sigma", 0.1)] {
        let (mean, sd) = (chain.eap()[name], chain.sd()[name]);
        println!("{name}: {mean:.3} ± {sd:.3}, simulated at {truth}");
        assert!((mean - truth).abs() < 4.0 * sd);
    }
    Ok(())
}
