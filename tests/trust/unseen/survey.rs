//! How fast the samplers are on generated models. It prints, and judges nothing.
//!
//! ```text
//! ERGODIC_MODELS=0..48 cargo test --test trust survey -- --ignored --nocapture
//! ```
//!
//! | Variable | Sets | Default |
//! |---|---|---|
//! | `ERGODIC_MODELS` | seeds and ranges of seeds, as in `0..48,60` | none, so nothing runs |
//! | `ERGODIC_SAMPLERS` | some of `sample,nuts,rotation` | `sample` |
//! | `ERGODIC_SPELLINGS` | some of `centred,non-centred,graphless,closure` | all |
//! | `ERGODIC_RUN_SEED` | the seed of every run | 1 |
//! | `ERGODIC_EVALUATIONS` | the cap on a run's evaluations | 500,000 |

use std::collections::BTreeMap;

use super::fit::{Fit, Method, least_ess, spellings};
use super::seeds::chosen_seeds;
use crate::generated::Generated;
use crate::settings::{list, setting};

const METHODS: [(&str, Method); 3] =
    [("sample", Method::Sample), ("nuts", Method::Nuts), ("rotation", Method::Rotation)];

#[derive(Default)]
struct Tally {
    runs: usize,
    converged: usize,
    log_speeds: f64,
    log_evaluations: f64,
    seconds: f64,
}

impl Tally {
    fn add(&mut self, fit: &Fit, ess: f64) {
        self.runs += 1;
        self.converged += usize::from(fit.refusal.is_none());
        // A run without draws is scored as one effective draw, so that it counts against the mean.
        self.log_speeds += (ess.max(1.0) / fit.seconds).ln();
        self.log_evaluations += (fit.evaluations.max(1) as f64).ln();
        self.seconds += fit.seconds;
    }

    fn print(&self, sampler: &str, label: &str) {
        let Self { runs, converged, seconds, .. } = *self;
        let speed = (self.log_speeds / runs as f64).exp();
        let evaluations = (self.log_evaluations / runs as f64).exp();
        println!(
            "{sampler:8} {label:28} {converged:4} of {runs:<4} {speed:8.0} {evaluations:11.0} {seconds:8.1}"
        );
    }
}

#[test]
#[ignore = "a measurement, which needs ERGODIC_MODELS"]
fn survey() {
    let Some(seeds) = chosen_seeds() else {
        println!("set ERGODIC_MODELS to a range of seeds, such as 0..48");
        return;
    };
    let mut methods = Vec::new();
    for name in list("ERGODIC_SAMPLERS").unwrap_or(vec!["sample".into()]) {
        let method = METHODS.iter().find(|(known, _)| *known == name);
        methods.push(*method.unwrap_or_else(|| panic!("no sampler is named `{name}`")));
    }
    let chosen_spellings = list("ERGODIC_SPELLINGS");
    let run_seed = setting("ERGODIC_RUN_SEED").unwrap_or(1);
    let cap = setting("ERGODIC_EVALUATIONS").unwrap_or(500_000);

    let mut by_family: BTreeMap<_, Tally> = BTreeMap::new();
    let mut by_spelling: BTreeMap<_, Tally> = BTreeMap::new();
    let mut in_all: BTreeMap<_, Tally> = BTreeMap::new();
    println!("\nseed spelling    sampler  converged    ESS  draws evaluations  seconds    ESS/s");
    for seed in seeds {
        let generated = Generated::new(seed);
        for (spelling, target) in spellings(&generated) {
            if chosen_spellings.as_ref().is_some_and(|names| !names.contains(&spelling.into())) {
                continue;
            }
            for &(sampler, method) in &methods {
                let fit = Fit::new(&generated, &*target, method, run_seed, cap);
                let ess = fit.chain.as_ref().map_or(0.0, least_ess);
                println!("{seed:4} {spelling:11} {sampler:8} {}", line(&generated, &fit, ess));
                by_family.entry((sampler, generated.family())).or_default().add(&fit, ess);
                by_spelling.entry((sampler, spelling)).or_default().add(&fit, ess);
                in_all.entry((sampler, "all")).or_default().add(&fit, ess);
            }
        }
    }
    println!("\nsampler  geometric means                 converged    ESS/s evaluations  total s");
    for ((sampler, label), tally) in by_family.iter().chain(&by_spelling).chain(&in_all) {
        tally.print(sampler, label);
    }
}

fn line(generated: &Generated, fit: &Fit, ess: f64) -> String {
    let Fit { evaluations, seconds, method, .. } = fit;
    let draws = fit.chain.as_ref().map_or(0, |chain| chain.total_draws());
    let converged = if fit.refusal.is_none() { "yes" } else { "NO" };
    let mut line = format!(
        "{converged:9} {ess:6.0} {draws:6} {evaluations:11} {seconds:8.3} {:8.0} | {} | {method}",
        ess / seconds,
        generated.description(),
    );
    if let Some(refusal) = &fit.refusal {
        line += &format!(" | {refusal:.160}");
    }
    line
}
