//! Agreement with ArviZ and R's posterior package.

use approx::relative_eq;
use serde_json::Value;

use crate::chain_of;

fn read(file: &str) -> String {
    std::fs::read_to_string(format!("{}/tests/data/draws/{file}", env!("CARGO_MANIFEST_DIR")))
        .unwrap()
}

fn draws(set: &str) -> Vec<Vec<f64>> {
    let mut chains = Vec::new();
    for line in read(&format!("{set}.csv")).lines().skip(1) {
        let fields: Vec<f64> = line.split(',').map(|field| field.parse().unwrap()).collect();
        chains.resize(fields[0] as usize, Vec::new());
        chains.last_mut().unwrap().push(fields[2]);
    }
    chains
}

#[test]
fn every_statistic_matches_the_reference() {
    let sets: serde_json::Map<String, Value> =
        serde_json::from_str(&read("expected.json")).unwrap();
    assert_eq!(sets.len(), 14);
    for (set, expected) in &sets {
        // Near 1e9 the mean itself is rounded by 1e-7.
        let (tolerance, epsilon) = if set == "large_offset" { (1e-6, 1e-8) } else { (1e-9, 1e-14) };
        let check = |what: &str, ours: Option<f64>, theirs: &Value| {
            let agree = match (ours, theirs.as_f64()) {
                (Some(a), Some(b)) => {
                    relative_eq!(a, b, max_relative = tolerance, epsilon = epsilon)
                }
                (a, b) => a == b,
            };
            assert!(agree, "{what} of {set}: {ours:?} against {theirs}");
        };
        let chain = chain_of(draws(set));
        let row = &chain.summary()["x"];
        for (what, ours) in [
            ("mean", Some(row.mean)),
            ("sd", Some(row.sd)),
            ("median", Some(row.median)),
            ("q2.5", Some(row.lower)),
            ("q97.5", Some(row.upper)),
            ("rhat", row.r_hat),
            ("ess_bulk", row.ess_bulk),
            ("ess_tail", row.ess_tail),
            ("mcse_mean", row.mcse_mean),
            ("mcse_sd", row.mcse_sd),
            ("mcse_median", chain.mcse_quantile(0.5).unwrap()["x"]),
            ("mcse_q2.5", chain.mcse_quantile(0.025).unwrap()["x"]),
        ] {
            check(what, ours, expected.get(what).unwrap());
        }
        let interval = chain.highest_density_interval(0.95).unwrap()["x"];
        check("HDI", Some(interval.lower), &expected["hdi95"][0]);
        check("HDI", Some(interval.upper), &expected["hdi95"][1]);
        for (number, ours) in chain.autocorrelation("x", 5).unwrap().into_iter().enumerate() {
            for lag in 1..=5 {
                let ours = ours.as_ref().and_then(|lags| lags.get(lag).copied());
                check("autocorrelation", ours, &expected["autocorr_by_chain"][number][lag - 1]);
            }
        }
    }
}

#[test]
fn only_the_faulty_sets_get_a_warning_about_r_hat() {
    let is_flagged = |set| {
        let warnings = chain_of(draws(set)).warnings();
        warnings.iter().any(|warning| matches!(warning, ergodic::chain::Warning::HighRHat { .. }))
    };
    assert_eq!(["shifted_chain", "scaled_chain", "trending"].map(is_flagged), [true; 3]);
    for set in ["iid_normal", "ar1_antithetic", "cauchy", "integer_ties", "binary", "large_offset"]
    {
        assert_eq!(chain_of(draws(set)).warnings(), [], "{set}");
    }
}
