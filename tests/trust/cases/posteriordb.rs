//! Posteriors of posteriordb that trap chains. Their data are in the folder `ERGODIC_HARD`, so they
//! have no quick test.

use std::sync::LazyLock;

use ergodic::prelude::*;
use serde_json::Value;

use crate::case::Case;
use crate::grid::{Grid, up_to};
use crate::hard;
use crate::truth::{Cut, Known, Truth};

pub const CASES: &[super::Entry] = &[
    ("hmm_drive", || with_reference("bball_drive_event_0-hmm_drive_0", 0.0)),
    // The reference solved the equation, where the model takes fixed steps.
    ("lotka_volterra", || with_reference("hudson_lynx_hare-lotka_volterra", 0.02)),
    ("glmm_poisson", glmm_poisson),
];

fn model(name: &str) -> Model {
    static MODELS: LazyLock<Vec<(&str, Model)>> = LazyLock::new(hard::all);
    MODELS.iter().find(|(known, _)| *known == name).unwrap().1.clone()
}

/// The reference is a sample too, so it is allowed three of its standard errors, and `bias` sds.
fn with_reference(name: &str, bias: f64) -> Case {
    let reference = hard::reference(name).unwrap();
    let draws = reference["n_draws"].as_f64().unwrap();
    let truths = reference["sampled_parameters"].as_array().unwrap().iter().map(|element| {
        let element = element.as_str().unwrap();
        let number = |key: &str| reference["parameters"][element][key].as_f64().unwrap();
        let error = 3.0 * number("mcse_mean") + bias * number("sd");
        let cuts = [("q2.5", 0.025), ("q50", 0.5), ("q97.5", 0.975)].map(|(key, value)| {
            let error = (3.0 / draws.sqrt() + bias) * f64::sqrt(value * (1.0 - value));
            Cut { at: number(key), below: Known { value, error } }
        });
        let (array, index) = element.trim_end_matches(']').split_once('[').unwrap();
        let name = format!("{array}[{}]", index.parse::<usize>().unwrap() - 1);
        Truth::new(&name, Known { value: number("mean"), error }, number("sd"), cuts.into())
    });
    Case::new(model(name), truths.collect::<Vec<_>>())
}

fn glmm_poisson() -> Case {
    let folder = std::path::PathBuf::from(std::env::var_os("ERGODIC_HARD").unwrap());
    let file = std::fs::read(folder.join("data/GLMM_Poisson_data.json")).unwrap();
    let data: Value = serde_json::from_slice(&file).unwrap();
    let [years, counts] =
        ["year", "C"].map(|key| serde_json::from_value::<Vec<f64>>(data[key].clone()).unwrap());
    let grid = Grid::new([up_to(0.5, 500)], |[sigma]| laplace_evidence(&years, &counts, sigma));
    let mut truth = grid.truth("sigma", 0);
    // Laplace's method errs by about one over the counts, which are 22 and more.
    truth.mean.as_mut().unwrap().error += 0.03 * truth.sd.unwrap();
    truth.cuts.iter_mut().for_each(|cut| cut.below.error += 0.01);
    Case::new(model("GLMM_Poisson_data-GLMM_Poisson_model"), [truth])
}

/// Integrates the cubic trend and the yearly effects out, by iterated weighted least squares.
fn laplace_evidence(years: &[f64], counts: &[f64], sigma: f64) -> f64 {
    let mut log_rates: Vec<f64> = counts.iter().map(|count| count.ln()).collect();
    let mut evidence = 0.0;
    for _ in 0..10 {
        let each = || log_rates.iter().zip(counts);
        let working: Vec<f64> = each().map(|(eta, y)| eta + y / eta.exp() - 1.0).collect();
        let weights: Vec<f64> =
            each().map(|(eta, _)| 1.0 / (sigma * sigma + (-eta).exp())).collect();
        let dot =
            |a: &[f64], b: &[f64]| (0..a.len()).map(|i| weights[i] * a[i] * b[i]).sum::<f64>();
        // Gram-Schmidt on the powers of the year leaves the residuals in the last column.
        let mut columns: Vec<Vec<f64>> =
            (0..4).map(|power| years.iter().map(|year| year.powi(power)).collect()).collect();
        columns.push(working.clone());
        evidence = 0.0;
        for k in 0..4 {
            let (done, rest) = columns.split_at_mut(k + 1);
            let norm = dot(&done[k], &done[k]);
            evidence -= 0.5 * norm.ln();
            for column in rest {
                let slope = dot(&done[k], column) / norm;
                column.iter_mut().zip(&done[k]).for_each(|(x, basis)| *x -= slope * basis);
            }
        }
        for (i, residual) in columns[4].iter().enumerate() {
            let score = sigma * weights[i] * residual;
            let eta = working[i] - residual + sigma * score;
            let curvature = (sigma * sigma * eta.exp()).ln_1p();
            evidence += counts[i] * eta - eta.exp() - 0.5 * (score * score + curvature);
            log_rates[i] = eta;
        }
    }
    evidence
}
