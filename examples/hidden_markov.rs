//! A market that switches between calm and wild days.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::StandardNormal;

fn main() -> ergodic::Result<()> {
    let mut rng = Generator::seed_from_u64(1);
    let mut noise = || rng.sample::<f64, _>(StandardNormal);
    let (mut is_wild, mut returns) = (false, Vec::new());
    for _ in 0..1000 {
        is_wild ^= noise() > 1.645;
        returns.push(noise() * if is_wild { 3.0 } else { 1.0 });
    }

    let model = Model::build(|m| {
        let (moves, spread) = (
            m.params("moves", 2, dirichlet([1.0; 2])),
            m.params("spread", 2, half_normal(5.0).sorted()),
        );
        let emissions = m.log_density(m.data(&returns).reshape((1000, 1)), normal(0.0, spread));
        m.derived("wild_now", m.hidden_markov("state", [0.5; 2], moves, emissions).at(999).at(1));
    })?;
    let chain = sample(&model).seed(1).run()?;
    for (name, truth) in [("spread[0]", 1.0), ("spread[1]", 3.0), ("moves[0,1]", 0.05)] {
        let (mean, sd) = (chain.eap()[name], chain.sd()[name]);
        println!("{name}: {mean:.3} ± {sd:.3}, simulated at {truth}");
        assert!((mean - truth).abs() < 4.0 * sd);
    }
    println!("The last day was wild with probability {:.2}.", chain.eap()["wild_now"]);
    Ok(())
}
