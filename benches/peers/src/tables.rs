//! The results as Markdown.

use std::hint::black_box;
use std::time::Instant;

use ergodic::prelude::*;

use crate::Row;
use crate::answers::MOST_R_HAT;
use crate::contenders::Outcome;
use crate::subject::Subject;

pub fn median(runs: &[Outcome], score: impl Fn(&Outcome) -> f64) -> f64 {
    let mut scores: Vec<f64> = runs.iter().map(score).collect();
    scores.sort_by(f64::total_cmp);
    scores.get(scores.len() / 2).copied().unwrap_or(f64::NAN)
}

pub fn figure(value: f64) -> String {
    match value {
        ..1.0 => format!("{value:.2}"),
        ..100.0 => format!("{value:.1}"),
        100.0.. => format!("{value:.0}"),
        _ => "–".into(),
    }
}

/// The gravest doubt about a contender's answers.
pub fn mark(runs: &[Outcome]) -> &'static str {
    let most =
        |test: fn(&Outcome) -> bool| 2 * runs.iter().filter(|run| test(run)).count() > runs.len();
    if runs.iter().any(|run| run.is_wrong == Some(true)) {
        " ✗"
    } else if most(|run| run.r_hat > MOST_R_HAT) {
        " †"
    } else if most(|run| run.is_wrong.is_none() && run.ess > 0.0) {
        " ?"
    } else {
        ""
    }
}

pub fn print_legend(cap: f64) {
    println!(
        "A run is stopped after {cap} s; a dash had no draws to score by then. ✗: a run's answer \
         was wrong. †: R-hat was mostly above {MOST_R_HAT}. ?: nothing to check the answer against."
    );
}

pub fn print_scores(title: &str, rows: &[Row], score: fn(&Outcome) -> f64) {
    if rows.is_empty() {
        return;
    }
    println!(
        "| {title} | `sample` | `Nuts` | nuts-rs diagonal | nuts-rs low-rank | `sample` / better | `Nuts` / better |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|");
    let mut ratios = [Vec::new(), Vec::new()];
    for Row { subject, runs } in rows {
        let scores = runs.each_ref().map(|runs| median(runs, score));
        let cells = scores.iter().zip(runs).map(|(&score, runs)| figure(score) + mark(runs));
        let own = [0, 1].map(|ours| scores[ours] / scores[2].max(scores[3]));
        let cells = cells.chain(
            own.map(|ratio| if ratio.is_nan() { figure(ratio) } else { format!("{ratio:.2}") }),
        );
        println!("| {} | {} |", subject.name, cells.collect::<Vec<_>>().join(" | "));
        for (all, ratio) in ratios.iter_mut().zip(own) {
            all.extend(ratio.is_normal().then_some(ratio));
        }
    }
    let means = ratios.each_ref().map(|all| {
        let mean = all.iter().map(|ratio| ratio.ln()).sum::<f64>() / all.len() as f64;
        format!("**{:.2}** of {}", mean.exp(), all.len())
    });
    let least = ratios.each_ref().map(|all| all.iter().copied().fold(f64::NAN, f64::min));
    println!("| **geometric mean** | | | | | {} | {} |", means[0], means[1]);
    println!("| **least** | | | | | **{:.2}** | **{:.2}** |\n", least[0], least[1]);
}

/// Each NUTS's time per gradient on the standard normals, less the density's own.
pub fn print_overheads(rows: &[Row]) {
    let normals = rows.iter().filter(|row| row.subject.name.starts_with("standard"));
    for (index, Row { subject, runs }) in normals.enumerate() {
        if index == 0 {
            println!(
                "| Own cost per gradient, ns | `Nuts` | nuts-rs diagonal | ratio |\n|---|--:|--:|--:|"
            );
        }
        let density = seconds_per_gradient(subject.clone());
        let [ours, theirs] =
            [1, 2].map(|i| 1e9 * (median(&runs[i], |run| run.seconds / run.gradients) - density));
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
