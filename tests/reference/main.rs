//! Twelve posteriors against posteriordb's reference. They need `ERGODIC_POSTERIORDB`.

mod posteriors;

use ergodic::density::Evaluation;
use ergodic::prelude::*;
use serde_json::Value;
use std::sync::atomic::{AtomicU64, Ordering};

/// An element's name in the reference files, which count from 1.
fn reference_name(name: &str) -> String {
    match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
        Some((array, index)) => format!("{array}[{}]", index.parse::<usize>().unwrap() + 1),
        None => name.to_owned(),
    }
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
#[ignore = "needs ERGODIC_POSTERIORDB"]
fn log_densities_match_up_to_a_constant() {
    for (name, mut model) in posteriors::all() {
        let reference = posteriors::read(name, "reference.json");
        assert_eq!(reference["unconstrained_dimension"], model.parameters().dimension(), "{name}");
        let names = model.parameters().names();
        let offset = |check: &Value| {
            let point = names.iter().map(|name| number(&check["point"][reference_name(name)]));
            model.log_density(&point.collect::<Vec<_>>()).unwrap() - number(&check["log_density"])
        };
        let checks = reference["log_density_checks"].as_array().unwrap();
        let offsets: Vec<f64> = checks.iter().map(offset).collect();
        assert_eq!(offsets.len(), 3);
        assert!(offsets.iter().all(|x| (x - offsets[0]).abs() < 1e-6), "{name}: {offsets:?}");
    }
}

/// There are about 600 comparisons, of which one would pass this by chance in one run of 200.
const STANDARD_ERRORS: f64 = 4.5;

#[test]
#[ignore = "needs ERGODIC_POSTERIORDB"]
fn default_runs_match_the_reference_summaries() {
    let mut failures = Vec::new();
    for (posterior, model) in posteriors::all() {
        let reference = &posteriors::read(posterior, "reference.json")["parameters"];
        let chain = match sample(&model).seed(1).run() {
            Ok(chain) => chain,
            Err(error) => {
                failures.push(format!("{posterior}: {error}"));
                continue;
            }
        };
        let summary = chain.summary();
        assert_eq!(summary.rows.len(), reference.as_object().unwrap().len(), "{posterior}");
        for (index, row) in summary.rows.iter().enumerate() {
            let (name, known) = (row.name.as_str(), &reference[reference_name(&row.name)]);
            let moment = |statistic: &str, found: f64, error: Option<f64>| {
                let error = error.unwrap().hypot(number(&known[format!("mcse_{statistic}")]));
                (found - number(&known[statistic])) / error
            };
            // A quantile's own MCSE is small when the quantile comes out too near the centre, so
            // its errors are far from normal. The share of draws below the reference's is not.
            let quantile = |statistic: &str, share: f64| {
                let cut = number(&known[statistic]);
                let below = chain.probability(|draw| draw[index] <= cut).unwrap();
                let ess = below.value * (1.0 - below.value) / below.standard_error.powi(2);
                let reference_ess =
                    number(&known[if share == 0.5 { "ess_bulk" } else { "ess_tail" }]);
                (below.value - share)
                    / (share * (1.0 - share) * (1.0 / ess + 1.0 / reference_ess)).sqrt()
            };
            for (statistic, z) in [
                ("mean", moment("mean", row.mean, row.mcse_mean)),
                ("sd", moment("sd", row.sd, row.mcse_sd)),
                ("q2.5", quantile("q2.5", 0.025)),
                ("q50", quantile("q50", 0.5)),
                ("q97.5", quantile("q97.5", 0.975)),
            ] {
                if z.is_nan() || z.abs() > STANDARD_ERRORS {
                    failures.push(format!(
                        "{posterior}: {statistic} of {name} is off by {z:.1} errors"
                    ));
                }
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// A model that counts its gradients.
#[derive(Clone)]
struct Counted<'a>(Model, &'a AtomicU64);

impl LogDensity for Counted<'_> {
    fn parameters(&self) -> &Parameters {
        self.0.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.0.log_density(values)
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.1.fetch_add(1, Ordering::Relaxed);
        self.0.log_density_with_gradient(values, gradient)
    }
}

#[test]
#[ignore = "needs ERGODIC_POSTERIORDB"]
fn approximate_draws_of_regressions_are_right_for_a_tenth_of_the_gradients() {
    let regressions = ["kidiq", "arK", "sblrc", "earnings", "mesquite", "diamonds", "kilpisjarvi"];
    let models = posteriors::all()
        .into_iter()
        .filter(|x| regressions.iter().any(|name| x.0.starts_with(name)));
    let check = |(posterior, model): (&str, Model)| {
        let [quick, full] = [0, 0].map(AtomicU64::new);
        let chain = approximate(&Counted(model.clone(), &quick), 4000, 1).unwrap();
        sample(&Counted(model, &full)).seed(1).run().unwrap();
        let share = quick.into_inner() as f64 / full.into_inner() as f64;
        println!("{posterior}: {share:.3} of the gradients");
        assert!(share <= 0.1, "{posterior}");
        let reference = &posteriors::read(posterior, "reference.json")["parameters"];
        for row in chain.summary().rows {
            let known = &reference[reference_name(&row.name)];
            let error = row.mcse_mean.unwrap().hypot(number(&known["mcse_mean"]));
            assert!(
                row.ess_bulk > Some(400.0)
                    && (row.mean - number(&known["mean"])).abs() < STANDARD_ERRORS * error,
                "{posterior}: {row:?}"
            );
        }
    };
    assert_eq!(models.map(check).count(), regressions.len());
}
