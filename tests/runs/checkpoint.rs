//! Checkpoints within one process.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

use ergodic::chain::{Stop, Warning};
use ergodic::prelude::*;
use ergodic::run::{Cancel, Run};
use ergodic::sampler::Target;
use ergodic::{Error, Generator, Result};
use rand::RngExt;
use tempfile::TempDir;

use crate::{assert_error, normal};

/// A path in a folder that lasts as long as the first part.
pub fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.checkpoint");
    (folder, path)
}

#[track_caller]
fn assert_refused(run: Run, path: &Path, words: &str) {
    let before = fs::read(path).unwrap();
    assert_error!(run.checkpoint(path).run(), Error::CannotResume { .. }, words);
    assert!(fs::read(path).unwrap() == before, "the file has changed");
}

#[test]
fn running_again_gives_the_same_chain_and_leaves_the_file_alone() {
    let ((_folder, path), target) = (scratch(), normal(2));
    let run = || sample(&target).until_ess(10_000.0).checkpoint(&path).run().unwrap();
    let (first, file) = (run(), fs::read(&path).unwrap());
    assert!(run() == first && fs::read(&path).unwrap() == file);
    assert!(Chain::from_checkpoint(&path).unwrap() == first);
    assert!(
        sample(&target).until_ess(10_000.0).seed(first.seed().unwrap()).run().unwrap() == first
    );
}

#[test]
fn asking_for_more_appends_to_a_finished_run() {
    let ((_folder, path), target) = (scratch(), normal(2));
    let run = sample(&target).seed(1);
    run.clone().draws(100).checkpoint(&path).run().unwrap();
    let before = fs::read(&path).unwrap();
    let longer = run.clone().draws(300).checkpoint(&path).run().unwrap();
    assert!(longer == run.clone().draws(300).run().unwrap());
    assert!(fs::read(&path).unwrap()[32..].starts_with(&before[32..]));
    let precise = run.until_ess(20_000.0);
    assert!(precise.clone().checkpoint(&path).run().unwrap() == precise.run().unwrap());
}

#[test]
fn other_settings_and_parameters_are_refused() {
    let ((_folder, path), target) = (scratch(), normal(2));
    let run = Nuts::new().on(&target).warmup(50).seed(1).draws(10);
    run.clone().checkpoint(&path).run().unwrap();
    assert_refused(run.clone().seed(2), &path, "the seed was 1 and is now 2");
    assert_refused(run.clone().warmup(60), &path, "warm-up was 50");
    assert_refused(Nuts::new().on(&target), &path, "is now automatic");
    assert_refused(run.clone().thin(2), &path, "thinning");
    assert_refused(run.clone().chains(3), &path, "chains");
    assert_refused(run.clone().start("x", [0.0, 0.0]), &path, "starts");
    assert_refused(Nuts::new().max_depth(5).on(&target).warmup(50), &path, "sampler");
    assert_refused(Nuts::new().on(&normal(3)).warmup(50), &path, "`x[2]`");
    assert_error!(
        run.keep_draws(false).checkpoint(&path).run(),
        Error::InvalidArgument { .. },
        "keep_draws"
    );
}

#[test]
fn a_tiny_change_to_one_datum_is_refused() {
    let (_folder, path) = scratch();
    let mean_of = |shift: f64| {
        let mut data: Vec<f64> = (0..1000).map(|index| f64::from(index).sin()).collect();
        data[500] += shift;
        density(1, move |x| -0.5 * data.iter().map(|y| (y - x[0]).powi(2)).sum::<f64>())
    };
    sample(&mean_of(0.0)).seed(1).draws(10).warmup(10).checkpoint(&path).run().unwrap();
    assert_refused(sample(&mean_of(2e-9)).warmup(10), &path, "data have changed");
}

#[test]
fn a_sum_that_rounds_differently_each_time_is_not_refused() {
    let ((_folder, path), calls) = (scratch(), AtomicUsize::new(0));
    let terms: Vec<f64> = (0..300).map(|index| 10.0 * f64::from(index).sin()).collect();
    let target = density(1, |x| {
        let (front, back) = terms.split_at(calls.fetch_add(7, Ordering::Relaxed) % terms.len());
        back.iter().chain(front).map(|term| term - x[0] * x[0] / 600.0).sum()
    });
    for draws in 1..30 {
        sample(&target).warmup(10).seed(1).draws(draws).checkpoint(&path).run().unwrap();
    }
}

/// A random walk whose settings do not tell its step, with a state of so many numbers.
#[derive(Clone)]
struct Secretive(f64, usize);

impl Sampler for Secretive {
    type State = Vec<f64>;

    fn start(&self, _: &mut Target, _: &mut Generator) -> Result<Vec<f64>> {
        Ok(vec![0.5; self.1])
    }

    fn step(&self, _: &mut Vec<f64>, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let proposal = [target.point().position()[0] + rng.random_range(-self.0..self.0)];
        let log_density = target.log_density(&proposal)?;
        if rng.random::<f64>().ln() < log_density - target.point().log_density() {
            target.move_to(&proposal, log_density);
        }
        Ok(())
    }
}

#[test]
fn a_sampler_whose_transitions_have_changed_is_refused() {
    let ((_folder, path), target) = (scratch(), normal(1));
    Secretive(2.0, 0).on(&target).seed(1).draws(10).checkpoint(&path).run().unwrap();
    assert_refused(Secretive(2.001, 0).on(&target), &path, "other transitions");
}

#[test]
fn a_large_state_does_not_make_the_file_grow_without_bound() {
    let ((folder, path), target) = (scratch(), normal(1));
    let run = Secretive(2.0, 1 << 17).on(&target).chains(1).seed(1);
    for draws in 1..=20 {
        run.clone().draws(draws).checkpoint(&path).run().unwrap();
        assert!(fs::metadata(&path).unwrap().len() < 7 << 20, "after {draws} saves of 1 MiB");
    }
    assert!(Chain::from_checkpoint(&path).unwrap() == run.draws(20).run().unwrap());
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_file_in_use_is_refused_to_a_second_run_but_can_be_read() {
    let ((_folder, path), target, cancel) = (scratch(), normal(1), Cancel::new());
    let run = sample(&target).chains(1).checkpoint(&path);
    let first = run.clone().cancel_with(&cancel).on_progress(|_| {
        assert_error!(run.run(), Error::CheckpointInUse { .. }, "run.checkpoint");
        assert_eq!(Chain::from_checkpoint(&path).unwrap().stop(), Some(Stop::Unfinished));
        cancel.cancel();
    });
    assert_eq!(first.run().unwrap().stop(), Some(Stop::Cancelled));
    assert!(run.clone().draws(10).run().unwrap().is_complete());
}

#[test]
fn a_path_that_cannot_hold_a_checkpoint_is_reported_before_sampling() {
    let ((folder, path), target) = (scratch(), normal(1));
    let run = |path: &Path| sample(&target).on_progress(|_| panic!("begun")).checkpoint(path).run();
    assert_error!(run(&path.join("deeper")), Error::Io { .. }, "cannot write");
    assert_error!(run(folder.path()), Error::InvalidCheckpoint { .. }, "folder");
    fs::write(&path, "a,b\n").unwrap();
    assert_error!(run(&path), Error::InvalidCheckpoint { .. }, "other kind of file");
    assert_eq!(fs::read(&path).unwrap(), b"a,b\n");
    fs::write(&path, "").unwrap();
    assert!(sample(&target).draws(10).checkpoint(&path).run().is_ok());
}

#[test]
fn a_failed_run_goes_on_from_its_last_save() {
    let ((_folder, path), calls) = (scratch(), AtomicUsize::new(0));
    let target = density(1, |x| {
        assert!(calls.fetch_add(1, Ordering::Relaxed) != 3000, "once");
        -0.5 * x[0] * x[0]
    });
    let run = RandomWalk::new().on(&target).warmup(100).draws(1000).seed(1);
    assert_error!(run.clone().checkpoint(&path).run(), Error::ChainFailed { .. }, "once");
    assert_eq!(Chain::from_checkpoint(&path).unwrap().stop(), Some(Stop::Failed));
    assert!(run.clone().checkpoint(&path).run().unwrap() == run.run().unwrap());
}

#[test]
fn a_chain_in_memory_can_be_carried_into_a_new_checkpoint() {
    let ((_folder, path), target) = (scratch(), normal(2));
    let short = sample(&target).chains(2).draws(10).run().unwrap();
    let run = sample(&target).resume(&short).draws(30);
    let longer = run.clone().checkpoint(&path).run().unwrap();
    assert!(longer == run.run().unwrap() && longer == run.checkpoint(&path).run().unwrap());
}

#[test]
fn a_file_that_lacks_the_chain_to_resume_is_refused() {
    let ((_folder, path), target) = (scratch(), normal(2));
    let run = sample(&target).seed(1);
    run.clone().draws(10).checkpoint(&path).run().unwrap();
    let longer = run.clone().draws(30).run().unwrap();
    let other = run.clone().start("x", [3.0, 3.0]).draws(5).run().unwrap();
    for chain in [&longer, &other] {
        assert_refused(run.clone().resume(chain).draws(50), &path, "given to `resume`");
    }
}

/// Counts the times that a sampler starts or steps from under 20.
#[derive(Clone)]
struct Wary<'a>(&'a AtomicUsize);

impl Sampler for Wary<'_> {
    type State = ();

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.step(&mut (), target, rng)
    }

    fn step(&self, _: &mut (), target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.0.fetch_add(usize::from(target.point().values()[0] < 20.0), Ordering::Relaxed);
        Secretive(2.0, 0).step(&mut Vec::new(), target, rng)
    }
}

#[test]
fn samplers_and_conditionals_see_only_points_of_the_support() {
    let ((_folder, path), outside) = (scratch(), AtomicUsize::new(0));
    let target = density(2, |x| match x[0] >= 20.0 {
        true => -x[0] - 0.5 * x[1] * x[1],
        false => f64::NEG_INFINITY,
    });
    let gibbs = Gibbs::new()
        .exact(["x[1]"], |now, new, rng| {
            outside.fetch_add(usize::from(now["x[0]"] < 20.0), Ordering::Relaxed);
            new[0] = rng.sample(rand_distr::StandardNormal);
        })
        .block(["x[0]"], Wary(&outside));
    for draws in [10, 20] {
        let run = gibbs.on(&target).start("x", [21.0, 0.0]).warmup(0).draws(draws);
        run.checkpoint(&path).run().unwrap();
    }
    assert_eq!(outside.load(Ordering::Relaxed), 0);
}

#[test]
fn a_gradient_that_rounds_differently_each_time_is_not_refused() {
    let ((_folder, path), calls) = (scratch(), AtomicUsize::new(0));
    let target = density_with_gradient(1, |x, gradient| {
        gradient[0] = 1e-4 * (calls.fetch_add(1, Ordering::Relaxed) as f64).sin() - x[0];
        -0.5 * x[0] * x[0]
    });
    for draws in 1..10 {
        sample(&target).warmup(10).seed(1).draws(draws).checkpoint(&path).run().unwrap();
    }
}

fn fixture_run<T: LogDensity + Clone + Send + Sync>(target: &T) -> Run<'_> {
    RandomWalk::new().step_size(0.8).on(target).chains(2).warmup(20).thin(2).draws(5).seed(11)
}

#[test]
fn a_file_of_format_1_opens_but_is_not_resumed_under_other_kernels() {
    let ((_folder, path), target) = (scratch(), crate::samplers::target());
    fs::write(&path, include_bytes!("../data/checkpoints/format_1.checkpoint")).unwrap();
    let chain = Chain::from_checkpoint(&path).unwrap();
    assert_eq!(
        (chain.names(), chain.seed(), chain.stop()),
        (vec!["x", "y"], Some(11), Some(Stop::Draws))
    );
    assert_eq!((chain.draws_per_chain(), chain.warmup_per_chain()), (vec![5, 5], vec![20, 20]));
    assert_eq!(chain.draws("x").unwrap()[1][3..], [1.2697081854394432, 1.003707737168715]);
    assert_eq!(chain.statistic("log_density").unwrap()[0][0], 9997.07663612052);
    assert_eq!(
        (chain.counts().evaluations, chain.tuning()[1].get("step_size")),
        (20, Some(&[0.8][..]))
    );
    assert_refused(fixture_run(&target), &path, "samplers have changed");
    let in_memory = fixture_run(&target).resume(&chain).run();
    assert_error!(in_memory, Error::CannotResume { .. }, "samplers have changed");
}

#[test]
fn a_file_of_format_2_opens_with_its_variables_and_visits() {
    let (_folder, path) = scratch();
    fs::write(&path, include_bytes!("../data/checkpoints/format_2.checkpoint")).unwrap();
    let chain = Chain::from_checkpoint(&path).unwrap();
    assert_eq!((chain.names(), chain.seed()), (vec!["x", "s[a]", "s[\"b,c\"]"], Some(11)));
    assert_eq!((chain.draws_per_chain(), chain.warmup_per_chain()), (vec![8, 8], vec![20, 20]));
    assert_eq!(chain.draws("x").unwrap()[1][..2], [3.013859969179459, 3.1405006771629447]);
    assert_eq!(chain.variables()[1].constraint(), ergodic::density::Constraint::Positive);
    assert!(chain.warnings().iter().any(|warning| warning.to_string().contains("the mode at `x`")));

    fs::write(&path, include_bytes!("../data/checkpoints/format_2.fit")).unwrap();
    assert_eq!(Chain::open(&path).unwrap(), chain.thin(2).unwrap());
}

/// A model that gives every record of format 3 something to hold.
fn format_3_model(x: &[f64]) -> Model {
    use ergodic::prelude::normal;

    let model = Model::build(|m| {
        let centred = m.data(x) - m.data(x).mean();
        let kernel = Covariance::squared_exponential(1.0, m.param("length", log_normal(0.0, 0.3)));
        let curve = m.hilbert_process("f", &kernel, x, &[(-3.0, 6.0)], 2);
        let rate = m.param("rate", normal(0.0, 1.0)).sqrt();
        let decay = m.ode([1.0], 0.0, [1.0], |_, y| -y * rate);
        m.observe(
            "y",
            x,
            normal(curve + m.param("slope", normal(0.0, 1.0)) * centred + decay.sum(), 1.0),
        );
    });
    model.unwrap()
}

#[test]
fn a_file_of_format_3_opens_with_its_strains_statistics_and_facts() {
    let (_folder, path) = scratch();
    fs::write(&path, include_bytes!("../data/checkpoints/format_3.checkpoint")).unwrap();
    let chain = Chain::from_checkpoint(&path).unwrap();
    assert_eq!((chain.seed(), chain.draws_per_chain()), (Some(11), vec![10, 10]));
    let warnings = chain.warnings();
    assert!(warnings.iter().any(|x| matches!(x, Warning::StrainedBasis { .. })), "{warnings:?}");
    assert!(warnings.iter().any(|x| matches!(x, Warning::SolverFailed { .. })), "{warnings:?}");
    assert!(chain.predict(&format_3_model(&[0.0, 1.0, 3.0]), &[]).is_ok());
    assert!(chain.predict(&format_3_model(&[0.0, 1.0]), &[]).is_err());

    fs::write(&path, include_bytes!("../data/checkpoints/format_3.fit")).unwrap();
    assert_eq!(Chain::open(&path).unwrap(), chain.thin(2).unwrap());
}
