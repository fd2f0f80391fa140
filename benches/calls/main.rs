//! The seconds that each public call takes on a small, a long and a wide problem, as a `Model` and as a
//! closure. With the argument `million`, what threads gain and memory is needed at a million rows.

mod counts;
mod million;

use std::hint::black_box;
use std::time::Instant;

use counts::Counts;
use ergodic::chain::Elpd;
use ergodic::markov::TransitionMatrix;
use ergodic::prelude::*;
use ergodic::{Generator, Result, integrate};
use rand::SeedableRng;

/// A cell for each call and problem.
#[derive(Default)]
struct Table(Vec<(&'static str, Vec<String>)>);

impl Table {
    fn time<T>(&mut self, name: &'static str, call: impl FnOnce() -> Result<T>) -> Option<T> {
        let start = Instant::now();
        let result = black_box(call());
        let cell = format!(
            "{:.1}{}",
            1e3 * start.elapsed().as_secs_f64(),
            if result.is_ok() { "" } else { " refused" }
        );
        match self.0.iter_mut().find(|row| row.0 == name) {
            Some(row) => row.1.push(cell),
            None => self.0.push((name, vec![cell])),
        }
        result.ok()
    }

    fn print(&self, columns: &[&str]) {
        println!(
            "\n| Milliseconds | {} |\n|---|{}",
            columns.join(" | "),
            "--:|".repeat(columns.len())
        );
        self.0.iter().for_each(|(name, cells)| println!("| {name} | {} |", cells.join(" | ")));
    }
}

fn of_target(table: &mut Table, target: &(impl LogDensity + Clone + Send + Sync)) -> Chain {
    let chain = table
        .time("`sample`", || sample(target).seed(1).progress_bars(false).run())
        .expect("it converges");
    table.time("`map_estimate`", || map_estimate(target));
    table.time("`Chain::map_estimate`", || chain.map_estimate(target));
    table.time("`approximate`", || approximate(target, 1000, 1));
    table.time("`variance_reduced_eap`", || chain.variance_reduced_eap(target));
    table.time("`bridge_log_evidence`", || chain.bridge_log_evidence(target));
    chain
}

fn of_model(table: &mut Table, chain: &Chain, model: &Model) {
    table.time("`prior_predictive`", || Chain::prior_predictive(model, 1000, 1));
    table.time("`posterior_predictive`", || chain.posterior_predictive(model));
    table.time("`predict`", || chain.predict(model, &[]));
    let pointwise = table.time("`log_likelihood`", || chain.log_likelihood(model));
    table.time("`Elpd::loo`", || Elpd::loo(&pointwise.expect("it fits")));
    table.time("`loo`", || chain.loo(model));
    table.time("`waic`", || chain.waic(model));
    table.time("`k_fold`, 4 folds", || chain.k_fold(model, 4));
    table.time("`sensitivity`", || chain.sensitivity(model));
    table.time("`r_squared`", || chain.r_squared(model, "y"));
    table.time("`plot_loo_pit`", || chain.plot_loo_pit(model, "y"));
    table.time("`plot_predictive_check`", || chain.plot_predictive_check(model));
    table.time("`report_with_model`", || chain.report_with_model(model));
}

fn of_chain(table: &mut Table, chain: &Chain) {
    let folder = tempfile::tempdir().expect("there is room");
    let [csv, fit] = ["draws.csv", "draws.fit"].map(|name| folder.path().join(name));
    table.time("`summary`", || Ok(chain.summary().to_string()));
    table.time("`warnings`", || Ok(chain.warnings()));
    table.time("`eap` and `sd`", || Ok((chain.eap(), chain.sd())));
    table.time("`median`", || Ok(chain.median()));
    table.time("`equal_tailed_interval`", || chain.equal_tailed_interval(0.9));
    table.time("`highest_density_interval`", || chain.highest_density_interval(0.9));
    table.time("`marginal_mode`", || Ok(chain.marginal_mode()));
    table.time("`mcse_quantile`", || chain.mcse_quantile(0.05));
    table.time("`expectation`", || chain.expectation(|x| x[0] * x[1]));
    table.time("`derive`, `thin` and `select`", || {
        chain.derive("sum", |x| x[0] + x[1])?.thin(2)?.select(["sum"])
    });
    table.time("`plot_trace`", || Ok(chain.plot_trace()));
    table.time("`plot_forest`", || Ok(chain.plot_forest()));
    table.time("`plot_pairs`", || Ok(chain.plot_pairs()));
    table.time("`report`", || Ok(chain.report().html()));
    table.time("`save`", || chain.save(&fit));
    table.time("`open`", || Chain::open(&fit));
    table.time("`write_csv`", || chain.write_csv(&csv));
    table.time("`read_csv`", || Chain::read_csv(&csv));
    let paths = table.time("`write_stan_csv`", || chain.write_stan_csv(&csv));
    table.time("`read_stan_csv`", || Chain::read_stan_csv(paths.unwrap_or_default()));
}

fn of_size(table: &mut Table, size: usize) {
    let rng = &mut Generator::seed_from_u64(1);
    let (cube, points, bump) =
        ([0.0..1.0, 0.0..1.0, 0.0..1.0], 1000 * size, |x: &[f64]| (-x[0] * x[1] - x[2]).exp());
    table.time("`integrate::plain`", || integrate::plain(&cube, bump, points, rng));
    table.time("`integrate::sobol`", || integrate::sobol(&cube, bump, points, rng));
    let row = |from: usize| {
        Vec::from_iter((0..size).map(|to| if (to + size - from) % size < 4 { 0.25 } else { 0.0 }))
    };
    let ring =
        TransitionMatrix::new(&Vec::from_iter((0..size).map(row))).expect("its rows sum to 1");
    table.time("`stationary_distribution`", || ring.stationary_distribution());
    table.time("`mixing_time`", || ring.mixing_time(0.01));
}

/// The calls on a series of so many steps, and on a table of a thousand times as many rows.
fn of_length(table: &mut Table, steps: usize) -> Result<()> {
    let y =
        Vec::from_iter((0..steps).map(|t| (0.1 * t as f64).sin() + 0.3 * ((t * t) as f64).sin()));
    let model = Model::build(|m| {
        let [step, noise] = ["step", "noise"].map(|name| m.param(name, half_normal(1.0)));
        m.state_space("y", &y, StateSpace::new((0.0, 5.0), 1.0, step, 1.0, noise));
    })?;
    let chain = table.time("`sample` of a local level", || sample(&model).seed(1).run());
    let chain = chain.expect("it converges");
    table.time("`leave_future_out` from step 20", || chain.leave_future_out(&model, 20));

    let folder = tempfile::tempdir().expect("there is room");
    let path = folder.path().join("table.csv");
    let row = |k: usize| format!("town {},{},{}\n", k % 97, k % 1000, y[k % steps]);
    let text = "town,count,level\n".to_owned() + &String::from_iter((0..1000 * steps).map(row));
    std::fs::write(&path, text).expect("there is room");
    table.time("`Table::read_csv`, 1000 rows for each step", || ergodic::Table::read_csv(&path));
    Ok(())
}

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == "million") {
        return million::report();
    }
    let [mut targets, mut models, mut chains, mut sizes, mut lengths] =
        std::array::from_fn(|_| Table::default());
    for counts in [Counts::new(60, 3, 0), Counts::new(20_000, 8, 0), Counts::new(8000, 2, 1000)] {
        let model = models.time("`Model::build`", || counts.model()).expect("it is valid");
        let chain = of_target(&mut targets, &model);
        of_target(&mut targets, &counts.closure());
        of_model(&mut models, &chain, &model);
        of_chain(&mut chains, &chain);
    }
    [10, 500].into_iter().for_each(|size| of_size(&mut sizes, size));
    for steps in [100, 1000] {
        of_length(&mut lengths, steps)?;
    }
    targets.print(&["small", "as a closure", "long", "as a closure", "wide", "as a closure"]);
    [models, chains].iter().for_each(|table| table.print(&["small", "long", "wide"]));
    sizes.print(&["10,000 points or 10 states", "500,000 points or 500 states"]);
    lengths.print(&["100 steps", "1000 steps"]);
    Ok(())
}
