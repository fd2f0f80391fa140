//! What a gradient costs, and how a run's cost grows with its model.

use std::hint::black_box;
use std::time::Instant;

use ergodic::density::Transform;
use ergodic::prelude::*;

use crate::simulated::{factors, gaussian_process, noisy_walk};

/// Prints the name and the least microseconds of a gradient of each that is chosen.
pub fn print_gradients(is_chosen: impl Fn(&str) -> bool) {
    let processes = [("gp_300", 300), ("gp_1000", 1000)].into_iter().filter(|x| is_chosen(x.0));
    let processes = processes.map(|(name, points)| (name, gaussian_process(points)));
    let posteriors = crate::hard::all().into_iter().chain(crate::more_hard::all());
    for (name, mut model) in posteriors.filter(|x| is_chosen(x.0)).chain(processes) {
        let position = Vec::from_iter(
            (0..model.parameters().dimension()).map(|k| 0.1 * (k as f64).sin() - 1.0),
        );
        let (mut gradient, mut least, started) = (position.clone(), f64::INFINITY, Instant::now());
        while started.elapsed().as_secs_f64() < 0.5 {
            let clock = Instant::now();
            black_box(model.unconstrained_log_density(&position, true, Some(&mut gradient)).ok());
            least = least.min(clock.elapsed().as_secs_f64());
        }
        println!("{name} {:.2}", 1e6 * least);
    }
}

/// Prints the seconds that building and a run take.
pub fn print_growth() {
    let seconds = |build: &dyn Fn() -> Model, draws: Option<usize>| {
        let (started, model) = (Instant::now(), build());
        let run = sample(&model).seed(1).threads(1);
        draws.into_iter().fold(run, |run, draws| run.draws(draws)).run().expect("it converges");
        started.elapsed().as_secs_f64()
    };
    println!("| Seconds for 4 × 250 draws | 1000 | 10,000 | 100,000 |\n|---|--:|--:|--:|");
    let groups: fn(usize) -> Model = |count| factors(5 * count, &[count]);
    for (name, build) in [("groups of five rows", groups), ("steps of a noisy walk", noisy_walk)] {
        let times = [1000, 10_000, 100_000]
            .map(|size| format!("{:.2}", seconds(&|| build(size), Some(250))));
        println!("| {name} | {} |", times.join(" | "));
    }
    let crossed = seconds(&|| factors(70_000, &[2900, 1100]), None);
    println!("\n70,000 rows with 4000 crossed effects converge in {crossed:.1} s.");
    print_levels();
}

/// Prints the seconds of each step from labels to a prediction.
fn print_levels() {
    println!(
        "\n| Seconds, with five rows for each level | Build | Fit | Summary | Predict |\n|---|--:|--:|--:|--:|"
    );
    for levels in [100, 100_000] {
        let model = |rows: usize| {
            Model::build(|m| {
                let town = m.factor("town", (0..rows).map(|row| format!("town {}", row / 5)));
                let level =
                    m.params("level", town, normal(0.0, m.param("spread", half_normal(1.0))));
                let y = (0..rows).map(|row| {
                    (row % 50 > 0).then(|| ((row / 5) as f64).sin() + (row as f64).powi(2).sin())
                });
                m.observe(
                    "y",
                    Vec::from_iter(y),
                    normal(level.gather(town), m.param("sigma", half_normal(1.0))),
                );
            })
            .expect("it is valid")
        };
        let mut clock = Instant::now();
        let mut lap = || {
            format!("{:.3}", std::mem::replace(&mut clock, Instant::now()).elapsed().as_secs_f64())
        };
        let (fitted, build) = (model(5 * levels), lap());
        let (chain, fit) =
            (sample(&fitted).seed(1).threads(1).draws(100).run().expect("it runs"), lap());
        let (_, summary) = (black_box(chain.summary()), lap());
        let (_, predict) =
            (chain.predict(&model(levels), &[]).expect("the levels are known"), lap());
        println!("| {levels} levels, 4 × 100 draws | {build} | {fit} | {summary} | {predict} |");
    }
}
