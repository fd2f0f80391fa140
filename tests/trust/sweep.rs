//! Every case on many seeds. No run may be wrong, and `sample` must be right on nine in ten.
//!
//! ```text
//! ERGODIC_HARD=folder cargo test --test trust sweep -- --ignored --nocapture --test-threads 1
//! ```
//!
//! | Variable | Sets | Default |
//! |---|---|---|
//! | `ERGODIC_CASES` | parts of `group::name`, with commas between | all |
//! | `ERGODIC_SEEDS` | the number of seeds | 20 |
//! | `ERGODIC_SAMPLERS` | some of `sample,nuts,hmc,slice,random_walk` | all |
//! | `ERGODIC_CAP` | the seconds a run may take | 30 for `sample`, 0.3 for the others |
//! | `ERGODIC_HARD` | the folder of the posteriordb cases | they are left out |

use std::sync::Mutex;
use std::time::Duration;

use crate::case::{Case, Method};
use crate::cases;
use crate::judge::{self, Outcome, Verdict};
use crate::settings::{list, setting};

const METHODS: [(&str, Method); 5] = [
    ("sample", Method::Sample),
    ("nuts", Method::Nuts),
    ("hmc", Method::Hmc),
    ("slice", Method::Slice),
    ("random_walk", Method::RandomWalk),
];

#[test]
#[ignore = "takes minutes"]
fn sample_is_right() {
    sweep(&METHODS[..1], cap(30.0));
}

#[test]
#[ignore = "takes minutes"]
fn named_samplers_are_never_wrong() {
    sweep(&METHODS[1..], cap(0.3));
}

/// The quick form. Its cap is loose, as other tests share the machine.
pub fn once(case: &Case) {
    let outcome = judge::run(case, Method::Sample, 1, cap(30.0));
    assert!(outcome.verdict == Verdict::Right, "{outcome:#?}");
}

fn cap(default: f64) -> Duration {
    Duration::from_secs_f64(setting("ERGODIC_CAP").unwrap_or(default))
}

/// The runs of one sampler on one case.
struct Row {
    label: String,
    method: Method,
    outcomes: Vec<Outcome>,
}

impl Row {
    /// How many runs were right, refused and wrong.
    fn counts(&self) -> [usize; 3] {
        let mut counts = [0; 3];
        for outcome in &self.outcomes {
            counts[match outcome.verdict {
                Verdict::Right => 0,
                Verdict::Refused(_) => 1,
                Verdict::Wrong(_) => 2,
            }] += 1;
        }
        counts
    }

    fn passes(&self) -> bool {
        let [right, _, wrong] = self.counts();
        wrong == 0 && (self.method != Method::Sample || 10 * right >= 9 * self.outcomes.len())
    }

    fn median_and_max(&self, of: impl Fn(&Outcome) -> f64) -> (f64, f64) {
        let mut values: Vec<f64> = self.outcomes.iter().map(of).collect();
        values.sort_by(f64::total_cmp);
        (values[values.len() / 2], values[values.len() - 1])
    }

    /// The first wrong answer, or else the first refusal, on one line.
    fn complaint(&self) -> String {
        let complaints =
            self.outcomes.iter().zip(1..).filter_map(|(outcome, seed)| match &outcome.verdict {
                Verdict::Right => None,
                Verdict::Wrong(what) => Some((0, format!("seed {seed} WRONG: {what}"))),
                Verdict::Refused(why) => Some((1, format!("seed {seed}: {why}"))),
            });
        let text = complaints.min_by_key(|(rank, _)| *rank).unwrap_or_default().1;
        text.split_whitespace().collect::<Vec<_>>().join(" ").chars().take(140).collect()
    }

    fn print(&self) {
        let [right, refused, wrong] = self.counts();
        let warned = self.outcomes.iter().filter(|outcome| !outcome.warnings.is_empty()).count();
        let (median, max) = self.median_and_max(|outcome| outcome.seconds);
        let (evaluations, _) = self.median_and_max(|outcome| outcome.evaluations as f64);
        println!(
            "{:62} {right:5} {refused:7} {wrong:5} {warned:6} {median:8.3} {max:7.3} \
             {evaluations:11}  {}",
            self.label,
            self.complaint()
        );
    }
}

fn sweep(methods: &[(&str, Method)], cap: Duration) {
    let seeds: u64 = setting("ERGODIC_SEEDS").unwrap_or(20).max(1);
    let mut methods = methods.to_vec();
    if let Some(names) = list("ERGODIC_SAMPLERS") {
        for name in &names {
            assert!(METHODS.iter().any(|method| method.0 == name), "no sampler is named `{name}`");
        }
        methods.retain(|method| names.iter().any(|name| name == method.0));
    }
    if methods.is_empty() {
        return;
    }
    let mut cases = cases::all();
    if let Some(parts) = list("ERGODIC_CASES") {
        cases.retain(|(name, _)| parts.iter().any(|part| name.contains(part)));
        assert!(!cases.is_empty(), "ERGODIC_CASES matches no case");
    }

    println!("\n{:62} right refused wrong warned median s   max s evaluations", "case");
    let (queue, rows) = (Mutex::new(cases.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    let work = || {
        while let Some((name, build)) = next() {
            let case = build();
            for &(sampler, method) in methods.iter().filter(|method| case.admits(method.1)) {
                let outcomes = (1..=seeds).map(|s| judge::run(&case, method, s, cap)).collect();
                let row = Row { label: format!("{name} {sampler}"), method, outcomes };
                row.print();
                rows.lock().unwrap().push(row);
            }
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(work);
        work();
    });

    let rows = rows.into_inner().unwrap();
    let [right, refused, wrong] =
        [0, 1, 2].map(|kind| rows.iter().map(|row| row.counts()[kind]).sum::<usize>());
    let seconds: f64 = rows.iter().flat_map(|row| &row.outcomes).map(|run| run.seconds).sum();
    println!("{:62} {right:5} {refused:7} {wrong:5} in {seconds:.1} s", "total");
    let failed: Vec<_> = rows.iter().filter(|row| !row.passes()).map(|row| &*row.label).collect();
    assert!(failed.is_empty(), "{} of {} fail: {}", failed.len(), rows.len(), failed.join(", "));
}
