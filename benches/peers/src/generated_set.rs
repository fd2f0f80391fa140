//! Generated models: our worse spelling over nuts-rs's better mode on the non-centred one.
//!
//! `sample` runs until it converges. All runs are scored on the same quantities, so effects count
//! where they are derived too.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use crate::contenders::{Contender, Outcome, run_to_convergence};
use crate::generated::{Generated, Spelling};
use crate::subject::Subject;
use crate::tables::{figure, mark, median, print_legend};
use crate::{Options, answers};

/// Ratios are counted between this and its inverse, so that no one model decides a mean.
const MOST_RATIO: f64 = 100.0;

#[derive(Clone, Copy)]
struct Score {
    ratio: f64,
    /// Whether every run of ours converged.
    has_converged: bool,
}

/// `options` may choose among the models by parts of their descriptions.
pub fn print(models: Range<u64>, options: &Options) {
    println!(
        "| Seed | ESS per second | centred | non-centred | nuts-rs diagonal | nuts-rs low-rank | worse / better | Converged |"
    );
    println!("|--:|---|--:|--:|--:|--:|--:|---|");
    let mut by_family: BTreeMap<&str, Vec<Score>> = BTreeMap::new();
    for generated in models.map(Generated::new) {
        if options.chooses(&generated.description()) {
            by_family.entry(generated.family()).or_default().push(measure(&generated, options));
        }
    }

    println!("\n| Family | Models | Geometric mean | Worst | Behind | Not converged |");
    println!("|---|--:|--:|--:|--:|--:|");
    for (family, scores) in &by_family {
        print_summary(family, scores);
    }
    print_summary("**all**", &by_family.into_values().flatten().collect::<Vec<_>>());
    println!();
    print_legend(options.cap);
}

/// The centred and the non-centred one.
pub fn spellings(generated: &Generated) -> [Subject; 2] {
    [(Spelling::Centred, "centred"), (Spelling::NonCentred, "non-centred")].map(
        |(spelling, word)| {
            let name = format!("{} {word}: {}", generated.seed, generated.description());
            Subject::new(&name, generated.model(spelling)).scored_on(&generated.truths().names())
        },
    )
}

/// Runs one model, and prints its row.
fn measure(generated: &Generated, options: &Options) -> Score {
    let cap = Duration::from_secs_f64(options.cap);
    let description = generated.description();
    let [centred, non_centred] = spellings(generated);
    let mut runs: [Vec<Outcome>; 4] = Default::default();
    let mut has_converged = true;
    for seed in 1..=options.seeds.unwrap_or(1) {
        for (subject, runs) in [&centred, &non_centred].into_iter().zip(&mut runs) {
            let (outcome, is_converged) =
                run_to_convergence(ergodic::sample(subject), subject, seed, cap);
            has_converged &= is_converged;
            runs.push(outcome);
        }
        runs[2].push(Contender::PeerDiagonal.run(&non_centred, seed, cap));
        runs[3].push(Contender::PeerLowRank.run(&non_centred, seed, cap));
    }
    answers::check(None, &mut runs);

    // A run without draws has an ESS of NaN, and scores 0.
    let speeds = runs.each_ref().map(|runs| median(runs, |run| run.ess.max(0.0) / run.seconds));
    let ours = speeds[0].min(speeds[1]);
    let theirs = speeds[2].max(speeds[3]);
    let ratio = if ours > 0.0 { ours / theirs } else { 0.0 };
    let ratio = ratio.clamp(1.0 / MOST_RATIO, MOST_RATIO);
    let cells: Vec<String> =
        speeds.iter().zip(&runs).map(|(&speed, runs)| figure(speed) + mark(runs)).collect();
    println!(
        "| {} | {description} | {} | {ratio:.2} | {} |",
        generated.seed,
        cells.join(" | "),
        if has_converged { "yes" } else { "no" },
    );
    Score { ratio, has_converged }
}

fn print_summary(label: &str, scores: &[Score]) {
    let count = scores.len();
    let mean = (scores.iter().map(|score| score.ratio.ln()).sum::<f64>() / count as f64).exp();
    let worst = scores.iter().map(|score| score.ratio).fold(f64::NAN, f64::min);
    let behind = scores.iter().filter(|score| score.ratio < 1.0).count();
    let failed = scores.iter().filter(|score| !score.has_converged).count();
    println!("| {label} | {count} | {mean:.2} | {worst:.2} | {behind} | {failed} |");
}
