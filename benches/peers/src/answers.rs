//! Whether a run's means and standard deviations are right.

use std::collections::HashMap;

use ergodic::chain::Summary;
use serde_json::Value;

use crate::contenders::Outcome;

/// Among thousands of parameters, chance gives an error this large in under one run of 400.
const STANDARD_ERRORS: f64 = 5.5;
/// Above this R-hat a run's own standard errors mean nothing.
pub const MOST_R_HAT: f64 = 1.05;

/// The mean, its standard error, the sd and its standard error, by parameter.
#[derive(Clone, Default)]
pub struct Answers(HashMap<String, [f64; 4]>);

impl Answers {
    pub fn of(summary: &Summary) -> Self {
        let rows = summary.rows.iter().filter_map(|row| {
            Some((row.name.clone(), [row.mean, row.mcse_mean?, row.sd, row.mcse_sd?]))
        });
        Self(rows.collect())
    }

    /// From a reference file of posteriordb, which counts elements from 1.
    pub fn published(reference: &Value) -> Self {
        let rows = reference["parameters"].as_object().expect("a reference").iter();
        let rows = rows.map(|(name, row)| {
            let name = match name.strip_suffix(']').and_then(|name| name.split_once('[')) {
                Some((array, index)) => {
                    format!("{array}[{}]", index.parse().map_or(0, |index: usize| index - 1))
                }
                None => name.clone(),
            };
            (name, ["mean", "mcse_mean", "sd", "mcse_sd"].map(|key| row[key].as_f64().unwrap()))
        });
        Self(rows.collect())
    }

    /// An sd must also be off by a quarter, as its standard error is too small under heavy tails.
    fn contradicts(&self, known: &Self) -> bool {
        self.0.iter().filter_map(|(name, own)| Some((own, known.0.get(name)?))).any(|(a, b)| {
            let differs =
                |k: usize| (a[k] - b[k]).abs() > STANDARD_ERRORS * a[k + 1].hypot(b[k + 1]);
            differs(0) || differs(2) && (a[2] / b[2]).ln().abs() > 1.25_f64.ln()
        })
    }
}

/// Marks the runs that contradict the reference or, where there is none, the other library's
/// best converged run.
pub fn check(reference: Option<&Answers>, runs: &mut [Vec<Outcome>; 4]) {
    let best = |runs: &[Vec<Outcome>]| {
        let converged = runs.iter().flatten().filter(|run| run.r_hat <= 1.01);
        converged.max_by(|a, b| a.ess.total_cmp(&b.ess)).map(|run| run.answers.clone())
    };
    let yardsticks = [best(&runs[2..]), best(&runs[..2])];
    for (library, yardstick) in runs.chunks_mut(2).zip(&yardsticks) {
        for run in library.iter_mut().flatten().filter(|run| run.r_hat <= MOST_R_HAT) {
            run.is_wrong = reference.or(yardstick.as_ref()).map(|x| run.answers.contradicts(x));
        }
    }
}
