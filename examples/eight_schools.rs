//! The eight schools (Rubin 1981): a hierarchical model, from its definition to a summary.

// The data are borrowed, as they would be from a `Vec`.
#![allow(clippy::needless_borrows_for_generic_args)]

use ergodic::prelude::*;

fn main() -> ergodic::Result<()> {
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let model = Model::build(|m| {
        let mu = m.param("mu", normal(0.0, 5.0));
        let tau = m.param("tau", half_cauchy(5.0)); // the prior's support is the constraint
        let z = m.params("z", 8, normal(0.0, 1.0));
        let theta = m.derived("theta", mu + tau * z);
        m.observe("y", &y, normal(theta, &sigma));
    })?;
    let chain = sample(&model).seed(1).run()?;
    println!("{}", chain.summary());
    Ok(())
}
