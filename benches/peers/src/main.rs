//! Prints how `ergodic` compares with nuts-rs, as Markdown tables.
//!
//! `cargo run --release --manifest-path benches/peers/Cargo.toml [-- PART_OF_A_NAME]`
//!
//! With `ERGODIC_POSTERIORDB` set, the reference posteriors are included.

mod contenders;
#[path = "../../../tests/reference/posteriors.rs"]
mod posteriors;
mod subject;
mod targets;

use std::hint::black_box;
use std::time::Instant;

use contenders::{Contender, Outcome, TIME_LIMIT};
use ergodic::prelude::*;
use subject::Subject;

const SEEDS: u64 = 7;

/// The outcomes of each contender, seed by seed; empty if one passed the time limit.
type Outcomes = [Vec<Outcome>; 4];

fn main() {
    let filter = std::env::args().nth(1).unwrap_or_default();
    let mut subjects = targets::all();
    if std::env::var_os("ERGODIC_POSTERIORDB").is_some() {
        let posteriors = posteriors::all().into_iter();
        subjects.extend(
            posteriors
                .map(|(name, model)| Subject::new(name.split('-').next().unwrap_or(name), model)),
        );
    }
    subjects.retain(|subject| subject.name.contains(&filter));
    let outcomes: Vec<Outcomes> = subjects.iter().map(measure).collect();
    let results: Vec<_> = subjects.iter().zip(&outcomes).collect();
    print_scores("ESS per 1000 gradients", &results, |run| 1e3 * run.ess / run.gradients);
    print_scores("ESS per millisecond", &results, |run| 1e-3 * run.ess / run.seconds);
    print_overheads(&results);
    println!("A dash is a run that passed {} s.", TIME_LIMIT.as_secs());
}

fn measure(subject: &Subject) -> Outcomes {
    eprintln!("{}", subject.name);
    let mut outcomes = Outcomes::default();
    for seed in 1..=SEEDS {
        for (contender, runs) in Contender::ALL.into_iter().zip(&mut outcomes) {
            if seed == 1 || !runs.is_empty() {
                match contender.run(subject, seed) {
                    Some(outcome) => runs.push(outcome),
                    None => runs.clear(),
                }
            }
        }
    }
    outcomes
}

fn median(runs: &[Outcome], score: impl Fn(&Outcome) -> f64) -> f64 {
    let mut scores: Vec<f64> = runs.iter().map(score).collect();
    scores.sort_by(f64::total_cmp);
    scores.get(scores.len() / 2).copied().unwrap_or(f64::NAN)
}

fn figure(value: f64) -> String {
    match value {
        ..1.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        100.0.. => format!("{value:.0}"),
        _ => "–".into(),
    }
}

fn print_scores(title: &str, results: &[(&Subject, &Outcomes)], score: fn(&Outcome) -> f64) {
    println!(
        "| {title} | `sample` | `Nuts` | nuts-rs diagonal | nuts-rs low-rank | `sample` / better | `Nuts` / better |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut ratios = [Vec::new(), Vec::new()];
    for (subject, outcomes) in results {
        let scores = outcomes.each_ref().map(|runs| median(runs, score));
        let [sample, nuts] = [0, 1].map(|ours| scores[ours] / scores[2].max(scores[3]));
        println!(
            "| {} | {} | {sample:.2} | {nuts:.2} |",
            subject.name,
            scores.map(figure).join(" | ")
        );
        ratios[0].push(sample);
        ratios[1].push(nuts);
    }
    let means = ratios
        .each_ref()
        .map(|all| (all.iter().map(|r| r.ln()).sum::<f64>() / all.len() as f64).exp());
    let least = ratios.each_ref().map(|all| all.iter().copied().fold(f64::INFINITY, f64::min));
    println!("| **geometric mean** | | | | | **{:.2}** | **{:.2}** |", means[0], means[1]);
    println!("| **least** | | | | | **{:.2}** | **{:.2}** |\n", least[0], least[1]);
}

/// Each NUTS's time per gradient on the standard normals, less the density's own.
fn print_overheads(results: &[(&Subject, &Outcomes)]) {
    println!(
        "| Own cost per gradient, ns | `Nuts` | nuts-rs diagonal | ratio |\n|---|--:|--:|--:|"
    );
    for (subject, outcomes) in
        results.iter().filter(|(subject, _)| subject.name.starts_with("standard"))
    {
        let density = seconds_per_gradient((*subject).clone());
        let [ours, theirs] = [1, 2]
            .map(|i| 1e9 * (median(&outcomes[i], |run| run.seconds / run.gradients) - density));
        println!("| {} | {ours:.0} | {theirs:.0} | {:.2} |", subject.name, ours / theirs);
    }
    println!();
}

fn seconds_per_gradient(mut subject: Subject) -> f64 {
    const CALLS: u32 = 2000;
    let dimension = subject.parameters().len();
    let (values, mut gradient) = (vec![0.5; dimension], vec![0.0; dimension]);
    let times = (0..20).map(|_| {
        let started = Instant::now();
        for _ in 0..CALLS {
            black_box(subject.log_density_with_gradient(black_box(&values), &mut gradient).ok());
        }
        started.elapsed().as_secs_f64() / f64::from(CALLS)
    });
    times.fold(f64::INFINITY, f64::min)
}
