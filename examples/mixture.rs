//! A mixture of two normals, with the labels summed out and then recovered as probabilities.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::StandardNormal;

fn main() -> ergodic::Result<()> {
    // Simulated data: 30% from N(−2, 0.7) and the rest from N(1.5, 1).
    let mut rng = Generator::seed_from_u64(1);
    let draw = |_| {
        let (mean, scale) = if rng.random_bool(0.3) { (-2.0, 0.7) } else { (1.5, 1.0) };
        mean + scale * rng.sample::<f64, _>(StandardNormal)
    };
    let y: Vec<f64> = (0..300).map(draw).collect();

    let model = Model::build(|m| {
        let weights = m.param("weights", dirichlet([2.0, 2.0]));
        // Sorting the means tells the two components apart.
        let means = m.params("means", 2, normal(0.0, 3.0).sorted());
        let scales = m.params("scales", 2, log_normal(0.0, 0.5));
        m.observe("y", &y, mixture(weights, [0, 1].map(|k| normal(means.at(k), scales.at(k)))));
        // Which component would a value of −0.5 have come from?
        m.derived("source", (weights.ln() + m.log_density(-0.5, normal(means, scales))).softmax());
    })?;
    println!("{}", sample(&model).seed(1).run()?.summary());
    Ok(())
}
