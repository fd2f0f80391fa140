//! Simulated columns, and comparisons in standard errors.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::regression::{Regression, Specification};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

pub fn generator(seed: u64) -> Generator {
    Generator::seed_from_u64(seed)
}

pub fn normals(count: usize, rng: &mut Generator) -> Vec<f64> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

/// Numbers `x` and `z`, a factor `f` of three levels, a factor `h` of two, groups `g`, and an outcome `y`.
pub fn mixed(rows: usize) -> Table {
    let rng = &mut generator(7);
    let [x, z, noise] = [(); 3].map(|()| normals(rows, rng));
    let y = (0..rows).map(|k| {
        1.0 + x[k] * (0.5 + z[k])
            + (k % 3) as f64
            + ((k % 8) as f64).sin() * (1.0 + 0.5 * x[k])
            + 0.5 * noise[k]
    });
    Table::new()
        .column("y", y)
        .column("x", &x)
        .column("z", &z)
        .column("f", (0..rows).map(|k| ["a", "b", "c"][k % 3]))
        .column("h", (0..rows).map(|k| k / 3 % 2 == 1))
        .column("g", (0..rows).map(|k| k % 8))
}

pub fn fit(specification: Specification, table: &Table) -> (Regression, Chain) {
    let model = specification.on(table).unwrap();
    let chain = sample(&model).seed(1).run().unwrap_or_else(|error| panic!("{model}\n{error}"));
    (model, chain)
}

/// A mean, and its Monte Carlo error.
pub fn mean(chain: &Chain, name: &str) -> (f64, f64) {
    let summary = chain.select([name]).unwrap().summary();
    let row = &summary.rows[0];
    assert!(row.ess_bulk.unwrap() > 200.0, "{summary}");
    (row.mean, row.mcse_mean.unwrap())
}

#[track_caller]
pub fn assert_same_mean((a, of_a): (&Chain, &str), (b, of_b): (&Chain, &str)) {
    let [(first, error), (second, other_error)] = [mean(a, of_a), mean(b, of_b)];
    assert!(
        (first - second).abs() < 4.5 * error.hypot(other_error),
        "{of_a} is {first}, and {of_b} {second}, ± {error}"
    );
}

/// The posterior must cover a truth within four standard deviations, and these must be under `width`.
#[track_caller]
pub fn assert_recovers(chain: &Chain, name: &str, truth: f64, width: f64) {
    let own = chain.select([name]).unwrap();
    let (mean, sd) = (own.eap()[name], own.sd()[name]);
    assert!((mean - truth).abs() < 4.0 * sd && sd < width, "{name} is {mean} ± {sd}, for {truth}");
}

/// The draws of the first chain.
pub fn draws(chain: &Chain, name: &str) -> Vec<f64> {
    chain.draws(name).unwrap()[0].to_vec()
}

#[track_caller]
pub fn assert_close(found: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(found.len(), expected.len());
    for (a, b) in found.iter().zip(expected) {
        assert!((a - b).abs() <= tolerance * (1.0 + b.abs()), "{a} is not {b}");
    }
}
