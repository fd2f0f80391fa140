//! The cost of each sampler's transition.
//!
//! `cargo bench --bench samplers` runs Criterion. With `-- ratios` it prints instead how a random
//! walk compares with a bare loop, and how runs scale with threads and size.

use std::hint::black_box;
use std::time::Instant;

use criterion::Criterion;
use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::run::Run;
use ergodic::sampler::{Automatic, Point, Target, Warmup};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

fn log_normal(x: &[f64]) -> f64 {
    -0.5 * x.iter().map(|x| x * x).sum::<f64>()
}

fn normal(dimension: usize) -> impl LogDensity + Clone + Send + Sync {
    density(dimension, log_normal)
}

/// A function that makes so many transitions of a sampler that has warmed up.
fn stepper(sampler: impl Sampler, mut density: impl LogDensity) -> impl FnMut(usize) {
    let mut rng = Generator::seed_from_u64(1);
    let start = vec![0.5; density.parameters().len()];
    let mut point = Point::new(&mut density, &start).unwrap();
    let target = &mut Target::new(&mut density, &mut point);
    let mut state = sampler.start(target, &mut rng).unwrap();
    for iteration in 0.. {
        if sampler
            .warm_up(&mut state, target, Warmup { iteration, length: None }, &mut rng)
            .unwrap()
        {
            break;
        }
    }
    move |steps| {
        // A run does not know the density's type either.
        let target = &mut Target::new(black_box(&mut density as &mut dyn LogDensity), &mut point);
        (0..steps).for_each(|_| sampler.step(&mut state, target, &mut rng).unwrap());
    }
}

fn transitions(criterion: &mut Criterion) {
    for dimension in [1, 10, 100] {
        let mut group = criterion.benchmark_group(format!("transition, d = {dimension}"));
        let mut bench = |name: &str, step: &mut dyn FnMut(usize)| {
            group.bench_function(name, |bencher| bencher.iter(|| step(1)));
        };
        let smooth = density_with_gradient(dimension, |x, gradient| {
            gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
            log_normal(x)
        });
        let hastings =
            MetropolisHastings::new(TruncatedNormal::new(f64::NEG_INFINITY, f64::INFINITY));
        let gibbs =
            Gibbs::new().exact(["x"], |_, new, rng| new.fill_with(|| rng.sample(StandardNormal)));
        bench("Metropolis-Hastings", &mut stepper(hastings, normal(dimension)));
        bench("random walk", &mut stepper(RandomWalk::new(), normal(dimension)));
        bench("Gibbs", &mut stepper(gibbs, normal(dimension)));
        bench("slice", &mut stepper(Slice::new(), normal(dimension)));
        bench("HMC", &mut stepper(Hmc::new(), smooth.clone()));
        bench("NUTS", &mut stepper(Nuts::new(), smooth.clone()));
        bench("automatic", &mut stepper(Automatic::new(), smooth));
    }
}

/// Random-walk Metropolis as one would write it by hand. It hands each draw to `keep`.
fn bare_walk(dimension: usize, steps: usize, mut keep: impl FnMut(&[f64])) {
    let mut rng = Generator::seed_from_u64(1);
    let (mut point, mut proposal) = (vec![0.5; dimension], vec![0.0; dimension]);
    let (step, mut current) = (2.38 / (dimension as f64).sqrt(), log_normal(&point));
    for _ in 0..steps {
        for (new, old) in proposal.iter_mut().zip(&point) {
            *new = old + step * rng.sample::<f64, _>(StandardNormal);
        }
        let proposed = log_normal(&proposal);
        if rng.random::<f64>().ln() < proposed - current {
            std::mem::swap(&mut point, &mut proposal);
            current = proposed;
        }
        keep(&point);
    }
    black_box(point);
}

/// Prints the ratio of the best times of two jobs, run in turn.
fn compare(label: &str, mut first: impl FnMut(), mut second: impl FnMut()) {
    let time = |job: &mut dyn FnMut()| {
        let start = Instant::now();
        job();
        start.elapsed().as_secs_f64()
    };
    let (mut best, start) = ([f64::INFINITY; 2], Instant::now());
    for round in 0.. {
        best = [best[0].min(time(&mut first)), best[1].min(time(&mut second))];
        if round >= 4 && start.elapsed().as_secs_f64() > 1.5 {
            break;
        }
    }
    let [first, second] = best.map(|seconds| 1e3 * seconds);
    println!("{label:<58} {:5.2}  ({first:.2} ms / {second:.2} ms)", first / second);
}

fn job(run: Run) -> impl FnMut() {
    move || drop(black_box(run.run().unwrap()))
}

/// One chain of a random walk that is tuned already.
fn walk(target: &(impl LogDensity + Clone + Send + Sync), draws: usize) -> Run<'_> {
    let step = 2.38 / (target.parameters().len() as f64).sqrt();
    RandomWalk::new().step_size(step).on(target).chains(1).warmup(0).draws(draws).seed(1)
}

fn ratios() {
    for (dimension, steps) in [(1, 50_000), (100, 2000)] {
        let mut tuned = stepper(RandomWalk::new(), normal(dimension));
        compare(
            &format!("random-walk step / bare loop, d = {dimension}"),
            || tuned(steps),
            || bare_walk(black_box(dimension), steps, |_| {}),
        );
        let label = format!("whole run / bare loop that stores its draws, d = {dimension}");
        compare(&label, job(walk(&normal(dimension), steps)), || {
            let mut draws = Vec::with_capacity(dimension * steps);
            bare_walk(black_box(dimension), steps, |draw| draws.extend_from_slice(draw));
            black_box(draws);
        });
    }

    let [ten, hundred, thousand] = [10, 100, 1000].map(normal);
    let four = Slice::new().on(&ten).draws(5000).seed(1);
    compare("4 chains: 1 thread / 2 threads", job(four.clone().threads(1)), job(four.threads(2)));

    let base = || job(walk(&hundred, 5000));
    compare("storage: 10 times the draws", job(walk(&hundred, 50_000)), base());
    compare("storage: 10 times the parameters", job(walk(&thousand, 5000)), base());
    let fixed = |dimension: usize| {
        stepper(RandomWalk::new().step_size(2.38 / (dimension as f64).sqrt()), normal(dimension))
    };
    for dimension in [100, 1000] {
        let (mut large, mut small) = (fixed(10 * dimension), fixed(dimension));
        let label = format!("diagonal step: d = {} / d = {dimension}", 10 * dimension);
        compare(&label, || large(50), || small(50));
    }

    let mut values = 0;
    let used = allocation_counter::measure(|| {
        let chain = walk(&ten, 100_000).run().unwrap();
        values = chain.total_draws() * (chain.names().len() + chain.statistic_names().len());
    });
    println!(
        "{:<58} {:5.2}",
        "peak bytes for each stored value",
        used.bytes_max as f64 / values as f64
    );
}

fn main() {
    if std::env::args().any(|argument| argument == "ratios") {
        return ratios();
    }
    let mut criterion = Criterion::default().configure_from_args();
    transitions(&mut criterion);
    criterion.final_summary();
}
