//! A generated formula must converge at the defaults, and its expected values must cover the true ones.
//!
//! ```text
//! ERGODIC_MODELS=0..64 cargo test --test trust many_formulas -- --ignored --nocapture
//! ```

use ergodic::prelude::*;

use super::seeds::chosen_seeds;
use crate::generated::formulas::Formula;

const MOST_EVALUATIONS: u64 = 1_000_000;
/// A run that does not converge within the cap is no wrong answer, but nearly all must.
const LEAST_CONVERGED: f64 = 0.9;

/// The share of the rows whose truth lies in its 90% interval.
fn coverage(seed: u64) -> Option<f64> {
    let Formula { description, specification, table, truths } = Formula::new(seed);
    let model = specification.on(&table).unwrap_or_else(|error| panic!("{description}: {error}"));
    let start = std::time::Instant::now();
    let chain = match sample(&model).seed(1).threads(1).max_evaluations(MOST_EVALUATIONS).run() {
        Ok(chain) => chain,
        Err(error) => {
            println!("{seed}, {description}: {:.300}", error.to_string().replace('\n', " "));
            return None;
        }
    };
    let seconds = start.elapsed().as_secs_f64();
    let expected = model.expected(&chain.thin(4).unwrap(), &table).unwrap();
    let intervals = expected.equal_tailed_interval(0.9).unwrap();
    let firsts = intervals.values().iter().step_by(intervals.values().len() / truths.len());
    let covered =
        firsts.zip(&truths).filter(|(x, truth)| (x.lower..x.upper).contains(truth)).count();
    let share = covered as f64 / truths.len() as f64;
    println!("{seed}, {description}: {seconds:.2} s, covers {share:.2}");
    Some(share)
}

fn assert_covered(seeds: Vec<u64>) {
    let shares = Vec::from_iter(seeds.iter().filter_map(|&seed| coverage(seed)));
    let count = shares.len() as f64;
    assert!(count >= LEAST_CONVERGED * seeds.len() as f64, "only {count} converged");
    let mean = shares.iter().sum::<f64>() / count;
    let variance = shares.iter().map(|share| (share - mean).powi(2)).sum::<f64>() / (count - 1.0);
    let error = (variance / count).sqrt();
    println!("{count} of {} converged, and cover {mean:.3} ± {error:.3}", seeds.len());
    assert!((mean - 0.9).abs() < 4.0 * error && error < 0.05, "they cover {mean} ± {error}");
}

#[test]
fn one_formula_of_each_family_covers_its_truths() {
    assert_covered((0..16).collect());
}

#[test]
#[ignore = "takes half a minute"]
fn many_formulas_cover_their_truths() {
    assert_covered(chosen_seeds().unwrap_or_else(|| (16..64).collect()));
}
