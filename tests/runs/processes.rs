//! Runs in other processes: resumed, killed, or short of disk or memory.
//!
//! Each test starts this program again to run itself alone, with its task in a variable.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use ergodic::Error;
use ergodic::chain::Stop;
use ergodic::prelude::*;
use ergodic::run::Run;

use crate::checkpoint::scratch;
use crate::{assert_error, assert_prefix, normal, samplers};

const TASK: &str = "ERGODIC_TEST_TASK";

/// The current test in a new process, which a shell sets up with `prelude`.
fn child(prelude: &str, task: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{prelude} exec \"$0\" \"$@\"")).arg(env::current_exe().unwrap());
    command.args([thread::current().name().unwrap(), "--exact", "--include-ignored"]);
    command.env(TASK, task);
    command
}

#[track_caller]
fn assert_succeeds(mut command: Command) {
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

#[test]
fn every_sampler_resumes_exactly_in_a_new_process() {
    const BREAKS: [usize; 4] = [1, 137, 300, 451];
    let target = samplers::target();
    let run = |name, fuse| samplers::run(name, &target, fuse).chains(1).warmup(300).draws(300);
    let cases = samplers::NAMES.into_iter().flat_map(|name| BREAKS.map(|fuse| (name, fuse)));
    if let Some(folder) = env::var_os(TASK) {
        for (name, fuse) in cases {
            let path = Path::new(&folder).join(format!("{name} {fuse}"));
            run(name, fuse).seed(1).checkpoint(path).run().unwrap();
        }
        return;
    }
    let folder = tempfile::tempdir().unwrap();
    assert_succeeds(child("", folder.path()));
    for (name, fuse) in cases {
        let path = folder.path().join(format!("{name} {fuse}"));
        let part = Chain::from_checkpoint(&path).unwrap();
        assert_eq!(part.warmup_per_chain()[0] + part.total_draws(), fuse, "{name}");
        let resumed = run(name, usize::MAX).checkpoint(&path).run().unwrap();
        assert!(resumed == run(name, usize::MAX).seed(1).run().unwrap(), "{name} after {fuse}");
    }
}

#[test]
fn a_run_that_is_killed_at_any_moment_ends_as_an_unbroken_one() {
    let target = normal(40);
    let run = Nuts::new().on(&target).chains(2).warmup(150).seed(1).until_ess(12_000.0);
    if let Some(path) = env::var_os(TASK) {
        // Short time limits make it spend most of its time opening, writing and compacting.
        let brief = run.checkpoint(path).time_limit(Duration::from_micros(300));
        for attempt in 0..10_000 {
            brief.clone().time_limit(Duration::from_micros(300 << (attempt % 7))).run().ok();
        }
        return;
    }
    let ((_folder, path), whole) = (scratch(), run.run().unwrap());
    let mut saved = 0;
    for moment in 0..60 {
        let mut process = child("", &path).stdout(Stdio::null()).spawn().unwrap();
        thread::sleep(Duration::from_micros(2000 + 531 * moment));
        process.kill().unwrap();
        process.wait().unwrap();
        match Chain::from_checkpoint(&path) {
            Ok(part) => {
                assert_prefix(&part, &whole);
                assert!(part.total_draws() >= saved, "draws were lost");
                saved = part.total_draws();
            }
            Err(error) => assert!(saved == 0 && !error.to_string().contains("damaged"), "{error}"),
        }
    }
    assert!(run.checkpoint(&path).run().unwrap() == whole);
}

#[test]
fn a_kill_loses_at_most_five_seconds() {
    let is_slow = AtomicBool::new(true);
    let target = density(1, |x| {
        if is_slow.load(Ordering::Relaxed) {
            thread::sleep(Duration::from_millis(2));
        }
        -0.5 * x[0] * x[0]
    });
    let run = RandomWalk::new().on(&target).chains(5).threads(2).warmup(0).draws(20_000).seed(1);
    if let Some(path) = env::var_os(TASK) {
        let mut made = Vec::new();
        let run = run.checkpoint(&path).on_draw(|_| {
            made.push(Instant::now());
            if made[0].elapsed() > Duration::from_secs(7) {
                let old = made.iter().filter(|at| at.elapsed() > Duration::from_secs(5)).count();
                fs::write(Path::new(&path).with_extension("old"), old.to_string()).unwrap();
                std::process::exit(9);
            }
        });
        return drop(run.run());
    }
    let (_folder, path) = scratch();
    assert_eq!(child("", &path).output().unwrap().status.code(), Some(9));
    let old: usize = fs::read_to_string(path.with_extension("old")).unwrap().parse().unwrap();
    let part = Chain::from_checkpoint(&path).unwrap();
    assert!(part.total_draws() >= old && old > 0, "{} of {old}", part.total_draws());
    assert_eq!((part.stop(), part.is_complete()), (Some(Stop::Unfinished), false));
    is_slow.store(false, Ordering::Relaxed);
    assert!(run.clone().checkpoint(&path).run().unwrap() == run.run().unwrap());
}

#[test]
fn a_full_disk_costs_neither_the_draws_in_memory_nor_the_last_save() {
    let target = normal(1);
    let run: Run = RandomWalk::new().on(&target).draws(20_000).seed(1);
    let whole = run.run().unwrap();
    if let Some(path) = env::var_os(TASK) {
        let error = assert_error!(
            run.clone().checkpoint(path).run(),
            Error::CheckpointFailed { .. },
            "cannot write"
        );
        let part = error.into_chain().unwrap();
        assert!(part.total_draws() >= 20_000 && run.resume(&part).run().unwrap() == whole);
        return;
    }
    let (_folder, path) = scratch();
    assert_succeeds(child("trap '' XFSZ; ulimit -f 100;", &path));
    assert!(run.checkpoint(&path).run().unwrap() == whole);
}

#[test]
#[cfg(target_os = "linux")]
fn thinned_and_streamed_draws_take_no_memory() {
    if env::var_os(TASK).is_none() {
        return assert_succeeds(child("", "measure"));
    }
    let peak_kilobytes = || {
        let status = fs::read_to_string("/proc/self/status").unwrap();
        let line = status.lines().find(|line| line.starts_with("VmHWM")).unwrap();
        line.split_whitespace().nth(1).unwrap().parse::<usize>().unwrap()
    };
    let (target, mut streamed) = (normal(100), 0);
    let run = RandomWalk::new().step_size(0.24).on(&target).chains(1).warmup(0);
    assert_eq!(run.clone().thin(1000).draws(1000).run().unwrap().total_draws(), 1000);
    run.draws(200_000).keep_draws(false).on_draw(|_| streamed += 1).run().unwrap();
    assert_eq!(streamed, 200_000);
    assert!(peak_kilobytes() < 20_000, "{} kB", peak_kilobytes());
}

#[test]
#[cfg(target_os = "linux")]
fn what_cannot_fit_in_memory_is_an_error() {
    if env::var_os(TASK).is_none() {
        return assert_succeeds(child("ulimit -v 700000; export MALLOC_ARENA_MAX=1;", "allocate"));
    }
    #[track_caller]
    fn assert_too_large<T>(result: ergodic::Result<T>) {
        let error = result.err().expect("it has no room");
        assert!(matches!(error, Error::OutOfMemory { .. }), "{error}");
    }
    use ergodic::model::distribution::normal as gaussian;
    let process = |len: u32| {
        let x = Vec::from_iter((0..len).map(f64::from));
        Model::build(|m| {
            let kernel = Covariance::squared_exponential(1.0, m.param("length", half_normal(1.0)));
            m.observe("y", &x, m.marginal_process(&kernel, &x, 0.0, 0.1));
        })
    };
    assert_too_large(process(8000));
    assert_too_large(sample(&process(600).unwrap()).chains(100).run());
    assert_too_large(Model::build(|m| _ = m.params("x", 9_000_000, gaussian(0.0, 1.0))));
    assert_too_large(Model::build(|m| {
        let kernel = Covariance::squared_exponential(1.0, 1.0);
        m.hilbert_process("w", &kernel, vec![0.0; 100_000], &[(-9.0, 9.0)], 1000);
    }));

    let target = normal(20);
    assert_too_large(approximate(&target, 5_000_000, 1));
    assert_too_large(sample(&target).draws(5_000_000).run());
    assert_too_large(sample(&normal(5_000_000)).run());
    let metric = ergodic::sampler::Metric::Covariance(vec![0.0; 3000 * 3000]);
    assert_too_large(Nuts::new().metric(metric).on(&normal(3000)).run());

    let outcomes = |count: usize| {
        Model::build(|m| m.predict("y", count, gaussian(m.param("x", gaussian(0.0, 1.0)), 1.0)))
            .unwrap()
    };
    let chain = Chain::from_draws(["x"], vec![vec![vec![0.5]; 10_000]]).unwrap();
    assert_too_large(chain.posterior_predictive(&outcomes(20_000)));
    assert_too_large(Chain::prior_predictive(&outcomes(20_000), 10_000, 1));
    assert_too_large(Chain::prior_predictive(&outcomes(8_000_000), 1, 1));

    let rng = &mut rand::rng();
    let flat = |_: &f64| 0.0;
    assert_too_large(ergodic::integrate::importance(
        rand::distr::Open01,
        flat,
        flat,
        50_000_000,
        rng,
    ));
    let moves = ergodic::markov::TransitionMatrix::new(&[[1.0]]).unwrap();
    assert_too_large(moves.simulate(0, 100_000_000, rng));

    // What does fit still runs.
    assert_eq!(chain.posterior_predictive(&outcomes(500)).unwrap().total_draws(), 10_000);
}
