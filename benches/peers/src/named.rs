//! `sample` over the better of `Nuts` and `Rotation`, in ESS a second, each run until it converges.

use std::time::Duration;

use ergodic::prelude::*;
use ergodic::sampler::Rotation;

use crate::contenders::run_to_convergence;
use crate::subject::Subject;
use crate::tables::figure;

/// A target with a lower ratio is run on more seeds, and judged by the medians.
const LEAST_RATIO: f64 = 0.7;
const MORE_SEEDS: u64 = 5;
/// A named sampler is stopped at this many times what `sample` took, by when it would have shown a lead.
const PATIENCE: f64 = 2.0;
/// A target on which no sampler gets this far within the cap has no ratio.
const LEAST_ESS: f64 = 100.0;
/// Ratios are counted up to this, so that no one target decides the mean.
const MOST_RATIO: f64 = 100.0;

pub fn print(subjects: impl Iterator<Item = Subject>, cap: f64) {
    println!("| ESS per second | Seeds | `sample` | `Nuts` | `Rotation` | `sample` / better |");
    println!("|---|--:|--:|--:|--:|--:|");
    let mut ratios = Vec::new();
    let mut unscored = 0;
    for subject in subjects {
        let Some(first) = speeds(&subject, 1, cap) else {
            println!("| {} | 1 | – | – | – | – |", subject.name);
            unscored += 1;
            continue;
        };
        let mut runs = vec![first];
        if ratio(first) < LEAST_RATIO {
            runs.extend(
                (2..=MORE_SEEDS).map(|seed| speeds(&subject, seed, cap).unwrap_or_default()),
            );
        }
        let medians = [0, 1, 2].map(|sampler| {
            let mut speeds = Vec::from_iter(runs.iter().map(|run| run[sampler]));
            speeds.sort_by(f64::total_cmp);
            speeds[speeds.len() / 2]
        });
        let cells = medians.map(figure).join(" | ");
        println!("| {} | {} | {cells} | {:.2} |", subject.name, runs.len(), ratio(medians));
        ratios.push(ratio(medians));
    }
    let logs = ratios.iter().map(|ratio| ratio.max(1.0 / MOST_RATIO).ln());
    let mean = (logs.sum::<f64>() / ratios.len() as f64).exp();
    let least = ratios.iter().copied().fold(f64::NAN, f64::min);
    let short = ratios.iter().filter(|&&ratio| ratio < LEAST_RATIO).count();
    println!(
        "\n{} ratios: geometric mean {mean:.2}, least {least:.2}, {short} under {LEAST_RATIO}. \
         {unscored} more targets had no ESS of {LEAST_ESS} within {cap} s.",
        ratios.len()
    );
}

fn ratio([ours, nuts, rotation]: [f64; 3]) -> f64 {
    (ours / nuts.max(rotation)).min(MOST_RATIO)
}

/// Those of `sample`, `Nuts` and `Rotation`, where a run without draws has 0.
fn speeds(subject: &Subject, seed: u64, cap: f64) -> Option<[f64; 3]> {
    let (ours, _) =
        run_to_convergence(sample(subject), subject, seed, Duration::from_secs_f64(cap));
    let cap = Duration::from_secs_f64(cap.min(PATIENCE * ours.seconds));
    let (nuts, _) = run_to_convergence(Nuts::new().on(subject), subject, seed, cap);
    let (rotation, _) = run_to_convergence(Rotation::new().on(subject), subject, seed, cap);
    let outcomes = [ours, nuts, rotation];
    let is_scored = outcomes.iter().any(|outcome| outcome.ess >= LEAST_ESS);
    is_scored.then(|| outcomes.map(|outcome| outcome.ess.max(0.0) / outcome.seconds))
}
