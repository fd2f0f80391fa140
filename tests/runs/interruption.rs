//! A run stops within one evaluation in every stage, and what it has done is not done again.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::sleep;
use std::time::Duration;

use ergodic::chain::Stop;
use ergodic::prelude::*;
use ergodic::run::{Cancel, Run};

/// Longer than a run lets a step go on after a cancel.
const PAUSE: Duration = Duration::from_millis(60);

fn banana(x: &[f64]) -> f64 {
    -0.5 * (x[0] * x[0] + (x[1] - 0.5 * x[0] * x[0]).powi(2))
}

/// Counts the calls of a density, and cancels within one of them.
#[derive(Default)]
struct Trigger {
    calls: AtomicUsize,
    at: AtomicUsize,
    cancel: Mutex<Cancel>,
}

impl Trigger {
    fn note(&self) {
        if self.calls.fetch_add(1, Ordering::Relaxed) + 1 == self.at.load(Ordering::Relaxed) {
            sleep(PAUSE);
            self.cancel.lock().unwrap().cancel();
        }
    }

    fn arm(&self, at: usize) -> Cancel {
        self.calls.store(0, Ordering::Relaxed);
        self.at.store(at, Ordering::Relaxed);
        *self.cancel.lock().unwrap() = Cancel::new();
        self.cancel.lock().unwrap().clone()
    }
}

/// Cancels at calls that are spread over all stages.
fn require_prompt_and_resumable(run: Run, trigger: &Trigger) {
    let run = run.seed(1).chains(2).threads(1).draws(60);
    let unbroken = run.run().unwrap();
    let all = trigger.calls.load(Ordering::Relaxed);
    let late = (1..6).map(|k| all - 20 * k * k);
    for at in [1, 2, 5, 20, 100].into_iter().chain((1..8).map(|k| k * all / 8)).chain(late) {
        let cancel = trigger.arm(at);
        let part = run.clone().cancel_with(&cancel).run().unwrap();
        assert_eq!(part.stop(), Some(Stop::Cancelled), "at call {at} of {all}");
        assert_eq!(trigger.calls.load(Ordering::Relaxed), at, "of {all}");
        assert!(run.clone().resume(&part).run().unwrap() == unbroken, "at call {at} of {all}");
    }
}

#[test]
fn a_cancel_without_a_gradient_allows_no_further_call() {
    let trigger = Trigger::default();
    let target = density(2, |x| {
        trigger.note();
        banana(x)
    });
    require_prompt_and_resumable(sample(&target), &trigger);
}

#[test]
fn a_cancel_with_a_gradient_and_starts_allows_no_further_call() {
    let trigger = Trigger::default();
    let target = density_with_gradient(2, |x, gradient| {
        trigger.note();
        let miss = x[1] - 0.5 * x[0] * x[0];
        gradient.copy_from_slice(&[-x[0] + miss * x[0], -miss]);
        banana(x)
    });
    require_prompt_and_resumable(sample(&target).start("x", [0.5, 0.5]), &trigger);
}

#[test]
fn the_search_for_an_angle_is_cancelled_and_is_not_made_again() {
    let trigger = Trigger::default();
    let target = density(Parameters::new().circular("phase").real("x"), |x| {
        trigger.note();
        8.0 * (x[0] - 3.1).cos() - 0.5 * x[1] * x[1]
    });
    require_prompt_and_resumable(sample(&target), &trigger);

    let run = sample(&target).seed(1).chains(2).threads(1).draws(60);
    let whole = run.run().unwrap();
    trigger.arm(0);
    run.resume(&whole).run().unwrap();
    assert_eq!(trigger.calls.load(Ordering::Relaxed), 2, "each chain checks its point");
}

#[test]
fn slices_of_no_time_at_all_finish_a_run() {
    let target = density(2, banana);
    let run = sample(&target).seed(1).chains(2).warmup(40).draws(10);
    let sliced = run.clone().time_limit(Duration::ZERO);
    let mut chain = sliced.run().unwrap();
    for _ in 0..2000 {
        if chain.is_complete() {
            break;
        }
        let further = sliced.clone().resume(&chain).run().unwrap();
        chain = further;
    }
    assert!(chain == run.run().unwrap());
}

/// The points that a slow density has been called at, and how many of them it had met before.
#[derive(Default)]
struct Calls {
    seen: HashSet<Vec<u64>>,
    repeated: usize,
}

impl Calls {
    fn note(&mut self, x: &[f64]) -> usize {
        let is_new = self.seen.insert(x.iter().map(|x| x.to_bits()).collect());
        self.repeated += usize::from(!is_new);
        self.seen.len()
    }
}

#[test]
fn slices_that_are_shorter_than_a_transition_repeat_next_to_nothing() {
    let calls = Mutex::new(Calls::default());
    let target = density(12, |x| {
        sleep(Duration::from_millis(4));
        calls.lock().unwrap().note(x);
        -0.5 * x.iter().map(|x| x * x).sum::<f64>()
    });
    let run = Slice::new().on(&target).seed(1).chains(1).warmup(0).draws(3);
    let sliced = run.clone().time_limit(Duration::from_millis(10));
    let (mut chain, mut slices) = (sliced.run().unwrap(), 1);
    while !chain.is_complete() && slices < 500 {
        let further = sliced.clone().resume(&chain).run().unwrap();
        (chain, slices) = (further, slices + 1);
    }
    // Each resume checks the density at its point, and the start is checked three times.
    assert!(slices > 8 && calls.lock().unwrap().repeated <= slices + 4, "{slices}");
    assert!(chain == run.run().unwrap());
}

#[cfg(feature = "checkpoint")]
#[test]
fn a_kill_within_a_long_climb_loses_little_of_it() {
    const KILLED_AT: usize = 150;
    let folder = tempfile::tempdir().unwrap();
    let [path, as_killed] = ["run", "killed"].map(|name| folder.path().join(name));
    let (calls, cancel) = (Mutex::new(Calls::default()), Mutex::new(Cancel::new()));
    let target = density(30, |x| {
        sleep(Duration::from_millis(20));
        let distinct = calls.lock().unwrap().note(x);
        if distinct == KILLED_AT && !as_killed.exists() {
            std::fs::copy(&path, &as_killed).unwrap();
            cancel.lock().unwrap().cancel();
        } else if distinct > KILLED_AT {
            cancel.lock().unwrap().cancel();
        }
        -x.iter().zip(1..).map(|(x, k)| (f64::from(k) * x).cosh().ln()).sum::<f64>()
    });
    for file in [&path, &as_killed] {
        let fresh = Cancel::new();
        *cancel.lock().unwrap() = fresh.clone();
        calls.lock().unwrap().repeated = 0;
        sample(&target).seed(1).cancel_with(&fresh).checkpoint(file).run().unwrap();
    }
    // It was saved after two seconds, which is at most 100 calls, and perhaps again since.
    let repeated = calls.lock().unwrap().repeated;
    assert!(repeated < 110, "{repeated}");
}

#[test]
fn the_time_limit_counts_the_calls_of_an_unfinished_climb() {
    let calls = AtomicUsize::new(0);
    let target = density(30, |x| {
        sleep(Duration::from_millis(10));
        calls.fetch_add(1, Ordering::Relaxed);
        -0.5 * x.iter().map(|x| x * x).sum::<f64>()
    });
    let error = sample(&target).seed(1).time_limit(Duration::from_millis(200)).run().unwrap_err();
    let expected = format!("{} evaluations", calls.load(Ordering::Relaxed));
    assert!(error.to_string().contains(&expected), "{expected}: {error}");
}

#[test]
fn a_hierarchy_with_a_shape_resumes_from_every_step_of_its_warm_up() {
    let counts = [3, 0, 7, 2, 1, 0, 12, 5, 9, 4, 4, 1, 0, 2, 1, 8, 15, 6];
    let groups = Vec::from_iter((0..counts.len()).map(|row| row / 3));
    let model = Model::build(|m| {
        let levels = m.params("levels", 6, normal(1.0, m.param("spread", half_normal(1.0))));
        m.observe(
            "y",
            counts,
            negative_binomial(levels.gather(&groups).exp(), m.param("shape", gamma(2.0, 0.5))),
        );
    });
    let model = model.unwrap();
    let run = sample(&model).seed(1).chains(1).draws(5);
    let whole = run.run().unwrap();
    assert!(whole.tuning()[0].method.contains("effects whitened"));
    let sliced = run.time_limit(Duration::ZERO);
    let mut chain = sliced.run().unwrap();
    for _ in 0..10_000 {
        if chain.is_complete() {
            break;
        }
        let further = sliced.clone().resume(&chain).run().unwrap();
        chain = further;
    }
    assert!(chain.is_complete());
    assert!(chain == whole);
}
