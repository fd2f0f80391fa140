//! Is a straight line enough, or do the data bend? Two models, compared by Bayes factor and by
//! leave-one-out cross-validation.

use ergodic::Estimate;
use ergodic::chain::Comparison;
use ergodic::prelude::*;

/// Made-up measurements.
const X: [f64; 12] = [-2.2, -1.8, -1.4, -1.0, -0.6, -0.2, 0.2, 0.6, 1.0, 1.4, 1.8, 2.2];
const Y: [f64; 12] = [0.3, -0.4, 0.1, 0.4, 0.2, 1.1, 0.9, 1.8, 2.1, 3.0, 3.3, 4.6];

/// A polynomial with this many coefficients.
fn polynomial(terms: usize) -> ergodic::Result<Model> {
    let rows: Vec<Vec<f64>> =
        X.iter().map(|x| (0..terms).map(|power| x.powi(power as i32)).collect()).collect();
    Model::build(|m| {
        // A Bayes factor depends on the width of this prior, however much data there is.
        let beta = m.params("beta", terms, normal(0.0, 2.0));
        let sigma = m.param("sigma", half_normal(1.0));
        m.observe("y", Y, normal(m.matrix(&rows).dot(beta), sigma));
    })
}

fn main() -> ergodic::Result<()> {
    let (mut evidence, mut elpd) = (Vec::new(), Vec::new());
    for (name, terms) in [("line", 2), ("parabola", 3)] {
        let model = polynomial(terms)?;
        let chain = sample(&model).seed(1).run()?;
        let bridge = chain.bridge_log_evidence(&model)?;
        let stones = Tempering::new(Nuts::new()).on(&model).seed(1).run()?.log_evidence()?;
        println!("{name}: log evidence {bridge} by bridge sampling, {stones} by stepping stones");
        evidence.push(bridge);
        elpd.push((name, chain.loo(&model)?));
    }

    let log_factor = Estimate {
        value: evidence[1].value - evidence[0].value,
        standard_error: evidence[1].standard_error.hypot(evidence[0].standard_error),
    };
    let factor = log_factor.value.exp();
    println!("\nThe Bayes factor for the parabola is {factor:.0} (logarithm {log_factor}).\n");
    println!("{}", Comparison::new(elpd)?);
    Ok(())
}
