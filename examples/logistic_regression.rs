//! A logistic regression, checked by its predictions and compared with a simpler one by LOO.

use ergodic::Generator;
use ergodic::chain::Comparison;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};

/// The model with a slope for each predictor. Without `outcomes` it serves to predict them.
fn regression(predictors: &[Vec<f64>], outcomes: Option<&[bool]>) -> ergodic::Result<Model> {
    Model::build(|m| {
        let intercept = m.param("intercept", normal(0.0, 2.5));
        let slopes = m.params("slopes", predictors[0].len(), normal(0.0, 2.5));
        let each = bernoulli_logit(intercept + m.matrix(predictors).dot(slopes));
        match outcomes {
            Some(outcomes) => m.observe("y", outcomes, each),
            None => m.predict("y", predictors.len(), each),
        }
    })
}

fn main() -> ergodic::Result<()> {
    // Simulated data, whose true log odds are −0.5 + 1.5·x₀ − x₁.
    let mut rng = Generator::seed_from_u64(1);
    let mut predictor = || rng.random_range(-2.0..2.0);
    let x: Vec<Vec<f64>> = (0..200).map(|_| vec![predictor(), predictor()]).collect();
    let chance = |x: &[f64]| 1.0 / (1.0 + (0.5 - 1.5 * x[0] + x[1]).exp());
    let y: Vec<bool> = x.iter().map(|x| rng.random_bool(chance(x))).collect();

    let model = regression(&x, Some(&y))?;
    let chain = sample(&model).seed(1).run()?;
    println!("{}", chain.summary());

    // Does the model reproduce the successes among the cases with a high second predictor?
    let successes = |y: &[f64]| (0..y.len()).filter(|&k| x[k][1] > 1.0).map(|k| y[k]).sum::<f64>();
    let seen = successes(&y.iter().map(|&y| f64::from(y)).collect::<Vec<_>>());
    let share = chain.posterior_predictive(&model)?.probability(|y| successes(y) >= seen)?;
    println!("\nP(a replication has at least the {seen} successes seen there) = {share}");

    let ahead = chain.posterior_predictive(&regression(&[vec![1.0, 0.0]], None)?)?;
    println!("P(success at x = (1, 0)) = {:.2}", ahead.eap()["y[0]"]);

    let first_only: Vec<Vec<f64>> = x.iter().map(|x| vec![x[0]]).collect();
    let simpler = regression(&first_only, Some(&y))?;
    let scores = [
        ("both predictors", chain.loo(&model)?),
        ("the first only", sample(&simpler).seed(1).run()?.loo(&simpler)?),
    ];
    println!("\n{}", Comparison::new(scores)?);
    Ok(())
}
