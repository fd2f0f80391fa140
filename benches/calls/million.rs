//! A logistic regression of a million rows and ten predictors.

use std::time::Instant;

use ergodic::prelude::*;
use ergodic::{Generator, Result};
use rand::{RngExt, SeedableRng};

const ROWS: usize = 1_000_000;

/// Prints the time of a call, and the most memory that the process has held so far, where Linux tells.
fn timed<T>(name: &str, call: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let start = Instant::now();
    let (result, seconds) = (call()?, start.elapsed().as_secs_f64());
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    println!(
        "{name}: {seconds:.1} s; {}",
        status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default()
    );
    Ok((result, seconds))
}

pub fn report() -> Result<()> {
    let rng = &mut Generator::seed_from_u64(1);
    let x = Vec::from_iter((0..ROWS).map(|_| rng.random::<[f64; 10]>().map(|x| 2.0 * x - 1.0)));
    let y = Vec::from_iter(
        x.iter().map(|x| f64::from(rng.random_bool(1.0 / (1.0 + (x[0] - x[1]).exp())))),
    );
    let build = || {
        Model::build(|m| {
            m.observe("y", &y, bernoulli_logit(m.data(&x).dot(m.params("b", 10, normal(0.0, 1.0)))))
        })
    };
    let (model, _) = timed("build", build)?;
    drop((x, y));

    let run = sample(&model).seed(1).progress_bars(false);
    let on = |threads| {
        timed(&format!("one chain on {threads}"), || {
            run.clone().chains(1).draws(1000).threads(threads).run()
        })
    };
    let [one, two] = [on(1)?, on(2)?];
    assert_eq!(one.0, two.0);
    println!("two threads are {:.2} times as fast as one", one.1 / two.1);
    let (chain, _) = timed("sample", || run.run())?;
    timed("plot_predictive_check", || chain.plot_predictive_check(&model))?;
    timed("loo", || chain.loo(&model)).map(drop)
}
