//! Eight schools in every format that other programs read, in the folder given as an argument.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::{env, fs};

use ergodic::prelude::*;

fn main() -> Result<(), Box<dyn Error>> {
    let folder = env::args_os().nth(1).map_or(env::temp_dir().join("schools"), PathBuf::from);

    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let model = Model::build(|m| {
        let mu = m.param("mu", normal(0.0, 5.0));
        let tau = m.param("tau", half_cauchy(5.0));
        let z = m.params("z", 8, normal(0.0, 1.0));
        let theta = m.derived("theta", mu + tau * z);
        m.observe("y", y, normal(theta, sigma));
        m.predict("y_new", 2, normal(mu, tau));
    })?;
    let mut chain =
        sample(&model).seed(1).run()?.derive("tau/mu, squared", |x| (x[1] / x[0]).powi(2))?;
    chain = chain.derive("sample", |x| x[0] + x[1])?.derive("σ[north east]", |x| x[0] - x[1])?;
    // Names with subscripts make an array: here, two schools' effects less those of three others.
    for (row, column) in (0..2).flat_map(|row| (0..3).map(move |column| (row, column))) {
        chain = chain.derive(&format!("gap[{row},{column}]"), |x| x[10 + row] - x[12 + column])?;
    }

    write(&folder.join("sample"), &chain, &model)?;

    let gibbs = Gibbs::new().block(["tau"], Slice::new()).block(["mu", "z"], Nuts::new());
    write(&folder.join("gibbs"), &gibbs.on(&model).seed(1).run()?, &model)?;
    write(&folder.join("hmc"), &Hmc::new().on(&model).seed(1).run()?, &model)?;
    write(&folder.join("slice"), &Slice::new().on(&model).seed(1).run()?, &model)?;
    write_labelled(&folder)?;
    let counting = |draws| Vec::from_iter((0..draws).map(|x| vec![x]));
    Chain::from_draws(["x"], vec![counting(100), counting(120)])?
        .write_zarr(folder.join("unequal.zarr"))?;
    println!("The files are in {}", folder.display());
    Ok(())
}

fn write(folder: &Path, chain: &Chain, model: &Model) -> Result<(), Box<dyn Error>> {
    fs::create_dir_all(folder)?;
    chain.write_csv(folder.join("draws.csv"))?;
    chain.write_stan_csv(folder.join("stan.csv"))?;
    chain.write_zarr_with_model(folder.join("fit.zarr"), model)?;
    let loo = chain.loo(model)?;
    let results = serde_json::json!({
        "summary": chain.summary(),
        "divergences": chain.counts().divergences,
        "e_bfmi": chain.e_bfmi(),
        "elpd": loo.pointwise.values(),
        "pareto_k": loo.pareto_k.values(),
    });
    Ok(fs::write(folder.join("results.json"), results.to_string())?)
}

/// Labels that could be taken for numbers or subscripts, and a missing outcome.
fn write_labelled(folder: &Path) -> ergodic::Result<()> {
    let model = Model::build(|m| {
        let (town, year) =
            (m.factor("town", ["Ely, Cambs", "Zürich [2]"]), m.factor("year", [2025, 2026]));
        let rate = m.params("rate", (town, year), gamma(2.0, 1.0));
        m.observe("cases", [[Some(3), None], [Some(5), Some(4)]], poisson(rate));
    })?;
    let chain = sample(&model).seed(1).run()?;
    chain.write_csv(folder.join("labelled.csv"))?;
    chain.write_zarr_with_model(folder.join("labelled.zarr"), &model)
}
