//! When did a rate change? The year is a discrete parameter, so `sample` runs Gibbs around NUTS.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::Poisson;

fn main() -> ergodic::Result<()> {
    // Simulated yearly counts, whose mean falls from 3 to 1 in 1990.
    let mut rng = Generator::seed_from_u64(1);
    let years: Vec<i32> = (1950..2030).collect();
    let mean = |year| if year < 1990 { 3.0 } else { 1.0 };
    let draw = |&year| rng.sample(Poisson::new(mean(year)).expect("the mean is positive"));
    let counts: Vec<f64> = years.iter().map(draw).collect();

    let model = Model::build(|m| {
        let change = m.param("change", discrete_uniform(1951, 2029));
        let before = m.param("before", exponential(0.5));
        let after = m.param("after", exponential(0.5));
        m.observe("counts", &counts, poisson(change.gt(&years).select(before, after)));
    })?;
    let chain = sample(&model).seed(1).run()?;
    println!("{}", chain.summary());
    let near = chain.probability(|x| (1988.0..=1992.0).contains(&x[0]))?;
    println!("P(the change came from 1988 to 1992) = {near}");
    Ok(())
}
