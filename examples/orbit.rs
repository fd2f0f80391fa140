//! A star's wobble, whose phase lies where 2π meets 0.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::StandardNormal;

fn main() -> ergodic::Result<()> {
    let mut rng = Generator::seed_from_u64(1);
    let mut noise = || rng.sample::<f64, _>(StandardNormal);
    let times = Vec::from_iter((0..40).map(|k| 0.37 * f64::from(k)));
    let speeds = Vec::from_iter(times.iter().map(|t| 5.0 * (t + 6.27).sin() + noise()));

    let model = Model::build(|m| {
        let (size, phase) =
            (m.param("size", half_normal(10.0)), m.param("phase", von_mises(0.0, 0.0)));
        m.observe("speed", &speeds, normal(size * (phase + &times).sin(), 1.0));
    })?;
    let chain = sample(&model).seed(1).run()?;
    for (name, truth) in [("size", 5.0), ("phase", -0.013)] {
        let (mean, sd) = (chain.eap()[name], chain.sd()[name]);
        println!("{name}: {mean:.3} ± {sd:.3}, simulated at {truth}");
        assert!((mean - truth).abs() < 4.0 * sd);
    }
    Ok(())
}
