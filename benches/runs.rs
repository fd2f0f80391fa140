//! What a run adds to its transitions: `cargo bench --bench runs`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use ergodic::prelude::*;
use ergodic::run::{Phase, Run};
use ergodic::sampler::{Point, Target};
use ergodic::{Generator, Result};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

fn main() -> Result<()> {
    driving()?;
    checks(500, 10)?;
    checks(1000, 25)?;
    checkpoints()
}

/// The best time of each of two ways, taken in turn.
fn race(repeats: usize, ways: [&dyn Fn() -> Result<()>; 2]) -> Result<[f64; 2]> {
    let mut best = [f64::INFINITY; 2];
    for index in (0..2 * repeats).map(|turn| turn % 2) {
        let began = Instant::now();
        ways[index]()?;
        best[index] = best[index].min(began.elapsed().as_secs_f64());
    }
    Ok(best)
}

fn driving() -> Result<()> {
    const TRANSITIONS: usize = 100_000;
    let (normal, sampler) = (density(1, |x| -0.5 * x[0] * x[0]), RandomWalk::new().step_size(2.4));
    let bare = || {
        let (mut density, mut rng) = (normal.clone(), Generator::seed_from_u64(1));
        let mut point = Point::new(&mut density, &[0.0])?;
        let mut target = Target::new(black_box(&mut density), &mut point);
        let mut state = sampler.start(&mut target, &mut rng)?;
        (0..TRANSITIONS).try_for_each(|_| sampler.step(&mut state, &mut target, &mut rng))
    };
    let run = sampler.on(&normal).chains(1).warmup(0).draws(TRANSITIONS);
    let [bare, kept] =
        race(100, [&bare, &|| run.run().map(drop)])?.map(|time| 1e9 * time / TRANSITIONS as f64);
    println!(
        "random walk: {bare:.1} ns a transition in a bare loop, {kept:.1} ns in a run that keeps it"
    );
    Ok(())
}

fn checks(count: usize, size: usize) -> Result<()> {
    let mut rng = Generator::seed_from_u64(1);
    let row = |_| (0..size).map(|_| rng.sample(StandardNormal)).collect();
    let rows: Vec<Vec<f64>> = (0..count).map(row).collect();
    let outcome = |x: &Vec<f64>| f64::from(rng.random_bool(1.0 / (1.0 + (x[1] - x[0]).exp())));
    let y: Vec<f64> = rows.iter().map(outcome).collect();
    let model = Model::build(|m| {
        let beta = m.params("beta", size, normal(0.0, 2.5));
        m.observe("y", &y, bernoulli_logit(m.matrix(&rows).dot(beta)));
    })?;
    for (threads, ess) in [(1, 400.0), (1, 10_000.0), (2, 400.0), (2, 10_000.0)] {
        let run = sample(&model).threads(threads).until_ess(ess);
        let shares = (0..21).map(|seed| share_of_checks(run.clone().seed(seed)));
        let mut shares = shares.collect::<Result<Vec<_>>>()?;
        shares.sort_by(f64::total_cmp);
        println!(
            "logistic regression, {count} × {size}, to an ESS of {ess} on {threads} thread(s): \
             checks take {:.1}% (median of 21 seeds)",
            100.0 * shares[10]
        );
    }
    Ok(())
}

/// The share of a run's time that passes between its rounds and after the last.
fn share_of_checks(run: Run) -> Result<f64> {
    let mut reports = Vec::new();
    let began = Instant::now();
    run.on_progress(|now| {
        reports.extend((now.phase == Phase::Sampling).then_some((now.total, now.elapsed)))
    })
    .run()?;
    let total = began.elapsed();
    let between =
        reports.windows(2).filter(|two| two[0].0 != two[1].0).map(|two| two[1].1 - two[0].1);
    let after = reports.last().map(|last| total - last.1);
    Ok(between.chain(after).sum::<Duration>().div_duration_f64(total))
}

fn checkpoints() -> Result<()> {
    let normal = |size: usize| {
        density_with_gradient(size, |x, gradient| {
            gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
            -0.5 * x.iter().map(|x| x * x).sum::<f64>()
        })
    };
    let (small, large) = (normal(25), normal(5000));
    let cases: [(&str, Run); 2] = [
        ("25 parameters, many draws", Nuts::new().on(&small).thin(100).draws(30_000)),
        ("5000 parameters, in warm-up", Nuts::new().on(&large).warmup(15_000).draws(1)),
    ];
    for (name, run) in cases {
        let (run, folder) = (run.chains(1).seed(1), tempfile::tempdir().expect("a scratch folder"));
        let path = folder.path().join("run.checkpoint");
        let saved = || {
            std::fs::remove_file(&path).ok();
            run.clone().checkpoint(&path).run().map(drop)
        };
        let [plain, saved] = race(7, [&|| run.run().map(drop), &saved])?;
        let megabytes = std::fs::metadata(&path).map_or(0, |file| file.len()) as f64 / 1e6;
        let share = 100.0 * (saved / plain - 1.0);
        println!("{name}: a checkpoint of {megabytes:.1} MB adds {share:.1}% to {plain:.1} s");
    }
    Ok(())
}
