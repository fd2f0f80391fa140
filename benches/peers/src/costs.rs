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
    for (name, mut model) in
        crate::hard::all().into_iter().filter(|x| is_chosen(x.0)).chain(processes)
    {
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
}
