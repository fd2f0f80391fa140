//! What a warm start saves: `cargo bench --bench warm_starts`.
//!
//! Each model is fitted to one day's data, and then to wholly new data from the same source.

use std::time::Instant;

use ergodic::density::BoxedDensity;
use ergodic::prelude::*;
use ergodic::rand::SeedableRng;
use ergodic::rand_distr::{Poisson, StandardNormal};
use ergodic::run::Run;
use ergodic::{Generator, Result};

const DAYS: u64 = 5;

/// A target for so many rows of data from this generator.
type Source = fn(usize, &mut Generator) -> Result<BoxedDensity<'static>>;

fn main() -> Result<()> {
    let sources: [(&str, Source); 6] = [
        ("Poisson regression", counts),
        ("dose response curve", curve),
        ("local level", level),
        ("varying intercepts, Poisson", |rows, rng| groups(rows, false, rng)),
        ("varying slopes, normal", |rows, rng| groups(rows, true, rng)),
        ("closure without a gradient", closure),
    ];
    println!(
        "| Warm over cold | Rows | Evaluations of warm-up | Its time | Evaluations for each effective draw after it | Used |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    for (name, source) in sources {
        for rows in [200, 2000] {
            compare(name, source, rows)?;
        }
    }
    Ok(())
}

fn compare(name: &str, source: Source, rows: usize) -> Result<()> {
    let rng = &mut Generator::seed_from_u64(1);
    let mut earlier = sample(&source(rows, rng)?).seed(0).run()?;
    let mut totals = [[0.0; 2]; 3];
    let mut used = 0;
    for day in 1..=DAYS {
        let target = source(rows, rng)?;
        let cold = sample(&target).seed(day).threads(1);
        let (cold_costs, _) = costs(cold.clone())?;
        let (warm_costs, chain) = costs(cold.warm_start(&earlier))?;
        for (k, total) in totals.iter_mut().enumerate() {
            total[0] += warm_costs[k];
            total[1] += cold_costs[k];
        }
        used += usize::from(chain.tuning()[0].get("warm_start") == Some(&[1.0]));
        earlier = chain;
    }
    let ratios = totals.map(|[warm, cold]| format!("{:.2}", warm / cold));
    println!("| {name} | {rows} | {} | {used} of {DAYS} |", ratios.join(" | "));
    Ok(())
}

/// The evaluations and the seconds of warm-up, and the evaluations of an effective draw after it.
fn costs(run: Run) -> Result<([f64; 3], Chain)> {
    let began = Instant::now();
    run.clone().draws(1).run()?;
    let seconds = began.elapsed().as_secs_f64();
    let chain = run.run()?;
    let ess = chain.summary().rows.iter().filter_map(|row| row.ess_bulk).fold(f64::NAN, f64::min);
    let in_warmup = chain.warmup_counts().evaluations as f64;
    Ok(([in_warmup, seconds, chain.counts().evaluations as f64 / ess], chain))
}

fn normals(count: usize, rng: &mut Generator) -> Vec<f64> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

fn count(log_rate: f64, rng: &mut Generator) -> f64 {
    rng.sample(Poisson::new(log_rate.exp()).expect("it is positive"))
}

fn counts(rows: usize, rng: &mut Generator) -> Result<BoxedDensity<'static>> {
    let x = normals(8 * rows, rng);
    let y = Vec::from_iter(x.chunks(8).map(|x| count(0.5 + 0.3 * x[0] - 0.2 * x[1], rng)));
    let model = Model::build(|m| {
        let slopes = m.data(&x).reshape((rows, 8)).dot(m.params("slope", 8, normal(0.0, 1.0)));
        m.observe("y", &y, poisson_log(m.param("base", normal(0.0, 5.0)) + slopes));
    });
    model.map(BoxedDensity::new)
}

/// Doses, and responses that level off at 4.
fn responses(rows: usize, rng: &mut Generator) -> (Vec<f64>, Vec<f64>) {
    let doses = Vec::from_iter((0..rows).map(|row| (row % 20) as f64));
    let means = doses.iter().map(|dose| 1.0 + 3.0 * dose / (4.0 + dose));
    let y = means.zip(normals(rows, rng)).map(|(mean, noise)| mean + 0.5 * noise).collect();
    (doses, y)
}

fn curve(rows: usize, rng: &mut Generator) -> Result<BoxedDensity<'static>> {
    let (doses, y) = responses(rows, rng);
    let model = Model::build(|m| {
        let [base, rise] = ["base", "rise"].map(|name| m.param(name, normal(0.0, 10.0)));
        let mean = base + rise * &doses / (m.param("half", log_normal(1.0, 1.0)) + &doses);
        m.observe("y", &y, normal(mean, m.param("noise", half_normal(2.0))));
    });
    model.map(BoxedDensity::new)
}

fn closure(rows: usize, rng: &mut Generator) -> Result<BoxedDensity<'static>> {
    let (doses, y) = responses(rows, rng);
    let parameters = Parameters::new().real("base").real("rise").positive("half").positive("noise");
    Ok(BoxedDensity::new(density(parameters, move |x| {
        let mut total = -(x[0] * x[0] + x[1] * x[1]) / 200.0 - x[2] / 5.0 - x[3];
        for (dose, y) in doses.iter().zip(&y) {
            total -= 0.5 * ((y - x[0] - x[1] * dose / (x[2] + dose)) / x[3]).powi(2);
        }
        total - rows as f64 * x[3].ln()
    })))
}

fn level(rows: usize, rng: &mut Generator) -> Result<BoxedDensity<'static>> {
    let mut level = 0.0;
    let mut y = normals(rows, rng);
    for (y, step) in y.iter_mut().zip(normals(rows, rng)) {
        level += 0.4 * step;
        *y += level;
    }
    let model = Model::build(|m| {
        let [step, noise] = ["step", "noise"].map(|name| m.param(name, half_normal(2.0)));
        m.state_space("y", &y, StateSpace::new((0.0, 5.0), 1.0, step, 1.0, noise));
    });
    model.map(BoxedDensity::new)
}

/// Groups of ten rows, whose effects stay the same from day to day.
fn groups(rows: usize, has_slopes: bool, rng: &mut Generator) -> Result<BoxedDensity<'static>> {
    let effects = normals(rows / 5, &mut Generator::seed_from_u64(0));
    let group = Vec::from_iter((0..rows).map(|row| row / 10));
    let x = normals(rows, rng);
    let mut y = normals(rows, rng);
    for row in 0..rows {
        let [level, slope] = [0, 1].map(|k| 0.5 * effects[2 * group[row] + k]);
        y[row] = if has_slopes { level + slope * x[row] + y[row] } else { count(1.0 + level, rng) };
    }
    let model = Model::build(|m| {
        let varying = |name: &str| {
            let mean = m.param(&format!("{name}_mean"), normal(0.0, 5.0));
            let spread = m.param(&format!("{name}_sd"), half_normal(1.0));
            m.params(name, rows / 10, normal(mean, spread)).gather(&group)
        };
        if has_slopes {
            let mean = varying("level") + varying("slope") * &x;
            m.observe("y", &y, normal(mean, m.param("noise", half_normal(2.0))));
        } else {
            m.observe("y", &y, poisson_log(varying("level")));
        }
    });
    model.map(BoxedDensity::new)
}
