//! On a model that may have several modes, runs must agree whatever their seeds, and with one that starts at the truth.
//!
//! ```text
//! ERGODIC_MODELS=0..70 cargo test --test trust many_multimodal -- --ignored --nocapture
//! ```

use ergodic::prelude::*;

use super::agreement::disagreements;
use super::seeds::chosen_seeds;
use crate::generated::multimodal::Multimodal;

const MOST_EVALUATIONS: u64 = 400_000;
/// A run that does not converge within the cap is no wrong answer, but most must.
const LEAST_CONVERGED: f64 = 0.8;

fn assert_agreement(seeds: Vec<u64>) {
    let mut faults = Vec::new();
    let mut converged = 0;
    for &seed in &seeds {
        let Multimodal { description, model, truths } = Multimodal::new(seed);
        let run = sample(&model).threads(1).max_evaluations(MOST_EVALUATIONS);
        let started =
            truths.iter().fold(run.clone(), |run, (name, values)| run.start(name, values.clone()));
        let mut chains: Vec<Chain> = Vec::new();
        for (run, run_seed) in [run.clone(), run, started].into_iter().zip(1..) {
            let label = format!("model {seed}, {description}, seed {run_seed}");
            match run.seed(run_seed).run() {
                Ok(chain) => {
                    let chain = chain.select(truths.iter().map(|(name, _)| *name)).unwrap();
                    let found =
                        chains.iter().flat_map(|earlier| disagreements(earlier, &chain)).next();
                    faults.extend(found.map(|worst| format!("{label}: {worst}")));
                    chains.push(chain);
                }
                Err(error) => println!("{label}: {:.200}", error.to_string().replace('\n', " ")),
            }
        }
        converged += chains.len();
    }
    println!("{converged} of {} runs converged", 3 * seeds.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(converged as f64 >= LEAST_CONVERGED * 3.0 * seeds.len() as f64);
}

#[test]
fn one_multimodal_model_of_each_family_agrees() {
    assert_agreement((0..7).collect());
}

#[test]
#[ignore = "about 60 runs"]
fn many_multimodal_models_agree() {
    assert_agreement(chosen_seeds().unwrap_or_else(|| (7..28).collect()));
}
