//! Regression by formula: `cargo bench --bench formulas -- [files] [by-hand] [large]`.
//!
//! Pin it to one core. `files` needs `ERGODIC_REGRESSIONS`. `json` serves `formulas.py`, which runs Bambi.

#[path = "../tests/regression/public_models.rs"]
mod public_models;

use std::hint::black_box;
use std::time::Instant;

use ergodic::prelude::*;
use ergodic::regression::Specification;
use ergodic::{Generator, Result};
use public_models::{least_ess, main_rows, models, read};
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;
use serde_json::{Value, json};

const SEEDS: [u64; 3] = [1, 2, 3];

fn main() -> Result<()> {
    let parts = Vec::from_iter(std::env::args().skip(1).filter(|part| !part.starts_with('-')));
    if parts == ["json"] {
        for (data_set, specification) in models("||") {
            println!("{}", from_file(data_set, &specification)?);
        }
        return Ok(());
    }
    let is_wanted = |part: &str| parts.is_empty() || parts.iter().any(|given| given == part);
    // First, so that the peak memory is its own.
    if is_wanted("large") {
        large()?;
    }
    if is_wanted("files") {
        files()?;
    }
    if is_wanted("by-hand") {
        against_models_by_hand()?;
    }
    Ok(())
}

/// The seconds that this thread has waited for a core, where Linux gives them.
fn seconds_waited() -> f64 {
    let line = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    1e-9 * line.split(' ').nth(1).and_then(|field| field.parse().ok()).unwrap_or(0.0)
}

/// A result, and the seconds that it took, less those in which another process had the core.
fn timed<T>(work: impl FnOnce() -> Result<T>) -> Result<(T, f64)> {
    let (waited, began) = (seconds_waited(), Instant::now());
    let result = work()?;
    Ok((result, began.elapsed().as_secs_f64() - (seconds_waited() - waited)))
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The median time from a file to a printed summary, the median least ESS, and the last run's estimates.
fn from_file(data_set: &str, specification: &Specification) -> Result<Value> {
    let (mut times, mut sizes, mut last) = (Vec::new(), Vec::new(), Value::Null);
    for seed in SEEDS {
        let ((model, summary), seconds) = timed(|| {
            let model = specification.on(&read(data_set)?)?;
            let summary =
                sample(&model).chains(4).draws(1000).threads(1).seed(seed).run()?.summary();
            black_box(summary.to_string());
            Ok((model, summary))
        })?;
        let rows = main_rows(&summary);
        times.push(seconds);
        sizes.push(least_ess(rows.iter().copied()));
        last = json!({ "data_set": data_set, "model": format!("{model:#}"), "rows": rows });
    }
    last["seconds"] = median(times).into();
    last["ess"] = median(sizes).into();
    Ok(last)
}

fn files() -> Result<()> {
    println!("| Data | From file to summary | Least ESS |\n|---|--:|--:|");
    for (data_set, specification) in models("|") {
        let result = from_file(data_set, &specification)?;
        let [seconds, ess] = ["seconds", "ess"].map(|key| result[key].as_f64().unwrap_or(f64::NAN));
        println!("| {data_set} | {seconds:.2} s | {ess:.0} |");
    }
    Ok(())
}

/// Simulated rows. The outcomes have no group effects, varying intercepts, and varying slopes too.
struct Simulated {
    x: Vec<f64>,
    z: Vec<f64>,
    groups: Vec<usize>,
    successes: Vec<bool>,
    with_intercepts: Vec<f64>,
    with_slopes: Vec<f64>,
}

impl Simulated {
    fn new(rows: usize, group_count: usize) -> Self {
        let mut rng = Generator::seed_from_u64(1);
        let [x, z, noise, levels, own] = [rows, rows, rows, group_count, group_count]
            .map(|count| Vec::<f64>::from_iter((0..count).map(|_| rng.sample(StandardNormal))));
        let groups = Vec::from_iter((0..rows).map(|k| k % group_count));
        let chance = |k: usize| 1.0 / (1.0 + (0.5 - x[k] + 0.5 * z[k]).exp());
        let successes = (0..rows).map(|k| rng.random_bool(chance(k))).collect();
        let with_intercepts =
            Vec::from_iter((0..rows).map(|k| 1.0 + 0.5 * x[k] + levels[groups[k]] + noise[k]));
        let slope = |group: usize| 0.25 * levels[group] + 0.5 * own[group];
        let with_slopes = (0..rows).map(|k| with_intercepts[k] + slope(groups[k]) * x[k]).collect();
        Self { x, z, groups, successes, with_intercepts, with_slopes }
    }

    fn table(&self) -> Table {
        Table::new().column("x", &self.x).column("z", &self.z).column("g", &self.groups)
    }

    fn logistic(&self) -> Result<Model> {
        let rows = Vec::from_iter(self.x.iter().zip(&self.z).map(|(&x, &z)| vec![x, z]));
        Model::build(|m| {
            let intercept = m.param("intercept", normal(0.0, 2.5));
            let slopes = m.params("slopes", 2, normal(0.0, 2.5));
            m.observe(
                "y",
                &self.successes,
                bernoulli_logit(intercept + m.matrix(&rows).dot(slopes)),
            );
        })
    }

    fn intercepts(&self) -> Result<Model> {
        Model::build(|m| {
            let (b, group) = (m.params("b", 2, normal(0.0, 2.5)), m.factor("g", &self.groups));
            let sd = m.param("sd", half_student_t(3.0, 2.5));
            let effects = m.params("r", group, normal(0.0, sd));
            let mean = b.at(0) + b.at(1) * &self.x + effects.gather(group);
            let sigma = m.param("sigma", half_student_t(3.0, 2.5));
            m.observe("y", &self.with_intercepts, normal(mean, sigma));
        })
    }

    fn slopes(&self) -> Result<Model> {
        Model::build(|m| {
            let (b, group) = (m.params("b", 2, normal(0.0, 2.5)), m.factor("g", &self.groups));
            let sds = m.params("sd", 2, half_student_t(3.0, 2.5));
            let root = sds.diagonal().dot(m.param("L", lkj_cholesky(2, 2.0)));
            let effects = m.params("r", group, multivariate_normal_cholesky(b, root)).gather(group);
            let mean = effects.column(0) + effects.column(1) * &self.x;
            let sigma = m.param("sigma", half_student_t(3.0, 2.5));
            m.observe("y", &self.with_slopes, normal(mean, sigma));
        })
    }
}

/// The least ESS of all quantities for each second of building and sampling, at the defaults.
fn speed<T: LogDensity + Clone + Send + Sync>(
    build: impl FnOnce() -> Result<T>,
    seed: u64,
) -> Result<f64> {
    let (chain, seconds) = timed(|| sample(&build()?).threads(1).seed(seed).run())?;
    Ok(least_ess(&chain.summary().rows) / seconds)
}

fn against_models_by_hand() -> Result<()> {
    println!(
        "| Formula | Rows | Groups | By formula | By hand | Ratio |\n|---|--:|--:|--:|--:|--:|"
    );
    for (rows, groups) in [(200, 20), (20_000, 200)] {
        let data = Simulated::new(rows, groups);
        let with_priors = |formula| {
            regression(formula).prior("b", "normal(0, 2.5)").prior("Intercept", "normal(0, 2.5)")
        };
        let with_scales = |formula| {
            let scale = "half_student_t(3, 2.5)";
            with_priors(formula).prior("sd", scale).prior("sigma", scale)
        };
        let compare = |formula: &str,
                       specification: Specification,
                       table: Table,
                       by_hand: fn(&Simulated) -> Result<Model>|
         -> Result<()> {
            let (mut of_formula, mut of_hand) = (Vec::new(), Vec::new());
            for seed in 1..=5 {
                of_formula.push(speed(|| specification.on(&table), seed)?);
                of_hand.push(speed(|| by_hand(&data), seed)?);
            }
            let [first, second] = [of_formula, of_hand].map(median);
            let groups = if formula.contains('|') { groups.to_string() } else { String::new() };
            let (formula, ratio) = (formula.replace('|', "\\|"), first / second);
            println!("| `{formula}` | {rows} | {groups} | {first:.0} | {second:.0} | {ratio:.2} |");
            Ok(())
        };
        let (formula, table) = ("y ~ x + z", data.table().column("y", &data.successes));
        compare(formula, with_priors(formula), table, Simulated::logistic)?;
        let (formula, table) = ("y ~ x + (1 | g)", data.table().column("y", &data.with_intercepts));
        compare(formula, with_scales(formula), table, Simulated::intercepts)?;
        let (formula, table) = ("y ~ x + (1 + x | g)", data.table().column("y", &data.with_slopes));
        compare(formula, with_scales(formula), table, Simulated::slopes)?;
    }
    Ok(())
}

/// The most memory that the process has held, where Linux gives it.
fn peak_memory() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kilobytes = line.and_then(|line| line.split_whitespace().next()?.parse::<f64>().ok());
    kilobytes.map_or_else(String::new, |kilobytes| format!("{:.0} MB", kilobytes * 1.024e-3))
}

/// Prints the time of a call, and the peak memory of the process during it.
fn report<T>(call: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
    // This resets the peak to what is held now.
    std::fs::write("/proc/self/clear_refs", "5").ok();
    let (result, seconds) = timed(work)?;
    println!("| {call} | {seconds:.3} s | {} |", peak_memory());
    Ok(result)
}

fn large() -> Result<()> {
    const ROWS: usize = 100_000;
    println!("| Call | Time | Peak memory |\n|---|--:|--:|");
    let table = report("Simulating the table", || {
        let data = Simulated::new(ROWS, 10_000);
        let levels = (0..ROWS).map(|k| ["a", "b", "c"][k % 3]);
        Ok(data.table().column("y", &data.with_slopes).column("f", levels))
    })?;
    let model = report("`on`", || regression("y ~ x + f + (1 + x | g)").on(&table))?;
    let run = sample(&model).chains(2).warmup(200).draws(200).threads(1).seed(1);
    let chain = report("`sample`, 2 chains of 200 draws after 200 of warm-up", || run.run())?;
    let summary = report("`summary`", || Ok(chain.summary()))?;
    report("`expected`, all rows", || model.expected(&chain, &table))?;
    report("`predict`, all rows", || model.predict(&chain, &table))?;
    report("`marginal_effect` of `x`", || model.marginal_effect(&chain, "x"))?;
    report("`marginal_effect` of `f`", || model.marginal_effect(&chain, "f"))?;
    report("`plot_effect` of `x`, as SVG", || {
        Ok(model.plot_effect(&chain, "x")?.plot()?.svg().len())
    })?;
    println!("Least ESS, without the group effects: {:.0}", least_ess(main_rows(&summary)));
    Ok(())
}
