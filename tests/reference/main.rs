//! Twelve posteriors against posteriordb's reference. They need `ERGODIC_POSTERIORDB`.

mod posteriors;

use ergodic::prelude::*;
use serde_json::Value;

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
