//! A level that drifts, seen through noise and with gaps, and its forecast.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::StandardNormal;

fn main() -> ergodic::Result<()> {
    let mut rng = Generator::seed_from_u64(1);
    let mut noise = || rng.sample::<f64, _>(StandardNormal);
    let (mut level, mut y) = (0.0, Vec::new());
    for step in 0..310 {
        level += 0.3 * noise();
        y.push((step % 7 != 3 && step < 300).then(|| level + noise()));
    }

    let model = Model::build(|m| {
        let [step, sigma] = ["step", "sigma"].map(|name| m.param(name, half_normal(2.0)));
        m.state_space("y", &y, StateSpace::new((0.0, 5.0), 1.0, step, 1.0, sigma));
    })?;
    let chain = sample(&model).seed(1).run()?;
    for (name, truth) in [("step", 0.3), ("sigma", 1.0)] {
        let (mean, sd) = (chain.eap()[name], chain.sd()[name]);
        println!("{name}: {mean:.3} ± {sd:.3}, simulated at {truth}");
        assert!((mean - truth).abs() < 4.0 * sd);
    }
    let ahead = chain.posterior_predictive(&model)?.select(["y_state[309]"])?;
    let (mean, sd) = (ahead.eap().values()[0], ahead.sd().values()[0]);
    println!("Ten steps on, the level is {mean:.2} ± {sd:.2}, simulated at {level:.2}.");
    Ok(())
}
