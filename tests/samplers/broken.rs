//! The checks reject samplers with real mistakes, and accept them once mended.

use ergodic::check::{Check, Passed, Statistic};
use ergodic::prelude::*;
use ergodic::sampler::Target;
use ergodic::{Error, Generator, Result};
use rand::RngExt;
use rand_distr::{Exp1, Gamma};

use crate::targets::*;

fn check(sampler: impl Sampler, target: Known) -> Result<Passed> {
    Check::new().invariance(&sampler, &target, &*target.draw)
}

#[track_caller]
fn failure(result: Result<Passed>) -> (Statistic, f64) {
    match result {
        Err(Error::NotInvariant { statistic, z_score, .. }) => (statistic, z_score),
        other => panic!("expected a failed check, got {other:?}"),
    }
}

/// A proposal for one element that claims to be symmetric.
#[derive(Clone)]
struct Symmetric(fn(f64, &mut Generator) -> f64);

impl Proposal for Symmetric {
    fn propose(&self, from: &[f64], _: &[f64], to: &mut [f64], rng: &mut Generator) {
        to[0] = self.0(from[0], rng);
    }

    fn log_density(&self, _: &[f64], _: &[f64], _: &[f64]) -> f64 {
        0.0
    }
}

#[test]
fn a_proposal_redrawn_until_it_is_in_bounds_is_rejected() {
    let redrawn = Symmetric(|x, rng| {
        let mut tries = (0..1000).map(|_| x + 0.1 * gauss(rng));
        tries.find(|y| (0.0..1.0).contains(y)).unwrap()
    });
    let (statistic, _) =
        failure(check(MetropolisHastings::new(redrawn), stretched_beta(2.0, 2.0, 0.0, 1.0)));
    assert!(!matches!(statistic, Statistic::Location(name) if name == "x[0]"), "the mean is right");
    let once = Symmetric(|x, rng| x + 0.1 * gauss(rng));
    check(MetropolisHastings::new(once), stretched_beta(2.0, 2.0, 0.0, 1.0)).unwrap();
}

#[test]
fn a_missing_hastings_correction_is_rejected() {
    let scaled = Symmetric(|x, rng| x * gauss(rng).exp());
    let (statistic, z_score) = failure(check(MetropolisHastings::new(scaled), gammas(1, 3.0)));
    assert_eq!(statistic, Statistic::Location("x[0]".into()));
    assert!(z_score < 0.0);
}

/// A sampler without state, from its step.
#[derive(Clone)]
struct Kernel(fn(&mut Target, &mut Generator) -> Result<()>);

impl Sampler for Kernel {
    type State = ();

    fn start(&self, _: &mut Target, _: &mut Generator) -> Result<()> {
        Ok(())
    }

    fn step(&self, _: &mut (), target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.0(target, rng)
    }
}

#[test]
fn keeping_only_accepted_points_is_rejected() {
    let insistent = Kernel(|target, rng| {
        for _ in 0..1000 {
            let proposal = [target.point().position()[0] + 2.4 * gauss(rng)];
            let log_density = target.log_density(&proposal)?;
            if target.point().log_density() - log_density < rng.sample(Exp1) {
                target.move_to(&proposal, log_density);
                break;
            }
        }
        Ok(())
    });
    failure(check(insistent, standard_normal(1)));
}

#[test]
fn langevin_steps_without_an_accept_test_are_rejected() {
    let unadjusted = Kernel(|target, rng| {
        let (x, mut slope) = (target.point().position()[0], [0.0]);
        target.log_density_with_gradient(&[x], &mut slope)?;
        let next = [x + 0.125 * slope[0] + 0.5 * gauss(rng)];
        let log_density = target.log_density(&next)?;
        target.move_to(&next, log_density);
        Ok(())
    });
    // Their variance is 7% too large.
    failure(check(unadjusted, standard_normal(1)));
}

#[test]
fn a_sampler_that_does_not_move_is_rejected() {
    let frozen = Gibbs::new().block(["x[0]"], Slice::new()).exact(["x[1]"], |_, _, _| {});
    let results = [
        (check(Kernel(|_, _| Ok(())), standard_normal(1)), "x[0]"),
        (check(RandomWalk::new().step_size(1e-3), standard_normal(1)), "x[0]"),
        (check(frozen, standard_normal(2)), "x[1]"),
    ];
    for (result, stuck) in results {
        assert!(matches!(&result, Err(Error::NotMoving { name }) if name == stuck), "{result:?}");
    }
}

#[test]
fn conditionals_that_read_the_previous_sweep_are_rejected() {
    let stale = Gibbs::new().exact(["x"], |now, new, rng| {
        new[0] = 0.9 * now["x[1]"] + 0.19f64.sqrt() * gauss(rng);
        new[1] = 0.9 * now["x[0]"] + 0.19f64.sqrt() * gauss(rng);
    });
    // Both marginals stay right.
    let (statistic, _) = failure(check(stale, correlated(2, 0.9)));
    let name = statistic.to_string();
    assert!(name.contains("dependence") || name.contains("log_density"), "{name}");
}

/// The joint test of a Gamma(2, 1) precision of three normal data, whose conditional adds
/// `shape` to the prior's shape and `share` of the sum of squares to its rate.
fn precision_test(shape: f64, share: f64) -> Result<Passed> {
    Check::new().steps(5).joint(
        |rng| vec![rng.sample(Gamma::new(2.0, 1.0).unwrap())],
        |precision, rng| {
            let squares = (0..3).map(|_| gauss(rng).powi(2)).sum::<f64>() / precision[0];
            let conditional = Gamma::new(2.0 + shape, 1.0 / (1.0 + share * squares)).unwrap();
            let gibbs =
                Gibbs::new().exact(["tau"], move |_, new, rng| new[0] = rng.sample(conditional));
            let posterior = move |x: &[f64]| 2.5 * x[0].ln() - x[0] * (1.0 + 0.5 * squares);
            (gibbs, density(Parameters::new().positive("tau"), posterior), vec![squares])
        },
    )
}

#[test]
fn the_joint_test_finds_a_wrong_conditional() {
    precision_test(1.5, 0.5).unwrap();
    let (statistic, _) = failure(precision_test(1.0, 0.5));
    assert_eq!(statistic, Statistic::Location("tau".into()), "3 / 2 in integers");
    failure(precision_test(0.0, 0.0));
}

#[test]
fn the_joint_test_finds_a_density_that_does_not_fit_the_simulation() {
    let test = |sd: f64| {
        Check::new().steps(5).joint(
            |rng| vec![gauss(rng)],
            |mu, rng| {
                let y = mu[0] + 2.0 * gauss(rng);
                let posterior = move |x: &[f64]| -0.5 * (x[0] * x[0] + ((y - x[0]) / sd).powi(2));
                (Slice::new(), density(1, posterior), vec![y])
            },
        )
    };
    test(2.0).unwrap();
    failure(test(2f64.sqrt()));
}

/// The joint test of a standard normal parameter and three observations from `observe`, of which
/// the density has only the first `used`.
fn observations_test(
    used: usize,
    observe: fn(f64, f64) -> f64,
    log_likelihood: fn(f64, f64) -> f64,
) -> Result<Passed> {
    Check::new().steps(3).joint(
        |rng| vec![gauss(rng)],
        |x, rng| {
            let y = [(); 3].map(|()| observe(x[0], gauss(rng)));
            let posterior = density(1, move |x| {
                y[..used].iter().map(|&y| log_likelihood(x[0], y)).sum::<f64>() - 0.5 * x[0] * x[0]
            });
            (Slice::new(), posterior, y.to_vec())
        },
    )
}

#[test]
fn the_joint_test_names_an_observation_that_the_density_drops() {
    let location = |used| observations_test(used, |x, z| x + z, |x, y| -0.5 * (y - x).powi(2));
    let scale =
        |used| observations_test(used, |x, z| x.exp() * z, |x, y| -x - 0.5 * (y / x.exp()).powi(2));
    for test in [location, scale] as [fn(usize) -> Result<Passed>; 2] {
        test(3).unwrap();
        assert_eq!(failure(test(2)).0, Statistic::Dependence("x[0]".into(), "data[2]".into()));
        assert!(matches!(failure(test(0)).0, Statistic::Dependence(..)));
    }
}

#[test]
fn the_joint_test_refuses_data_that_are_missing_or_change_in_number() {
    let refusal = |data: fn(f64) -> Vec<f64>| {
        let simulate = |x: &[f64], _: &mut Generator| {
            (Slice::new(), density(1, |x| -0.5 * x[0] * x[0]), data(x[0]))
        };
        Check::new().joint(|rng| vec![gauss(rng)], simulate).unwrap_err().to_string()
    };
    assert!(refusal(|_| Vec::new()).contains("number of simulated data"));
    assert!(refusal(|x| vec![x, x.sqrt()]).contains("`data[1]`"));
    assert!(refusal(|x| vec![x; 1 + usize::from(x > 0.0)]).contains("changing"));
}

#[test]
fn an_exact_draw_that_leaves_an_element_unwritten_is_refused() {
    let target = density(2, |x| -0.5 * (x[0] * x[0] + x[1] * x[1]));
    for written in [0, 5] {
        let mut calls = 0;
        let result = Check::new().invariance(&Slice::new(), &target, |x, rng| {
            calls += 1;
            x[..if calls > written { 1 } else { 2 }].fill_with(|| gauss(rng));
        });
        let message = result.unwrap_err().to_string();
        assert!(message.contains("`x[1]`") && message.contains("unwritten"), "{message}");
    }
}

#[test]
fn a_correct_sampler_passes_for_many_seeds() {
    let target = gammas(2, 0.5);
    let exact = Gibbs::new().exact(["x"], |_, new, rng| (target.draw)(new, rng));
    for seed in 0..200 {
        let check = Check::new().restarts(1000).steps(1).warmup(0).seed(seed);
        check.invariance(&exact, &target, &*target.draw).unwrap();
    }
}

#[test]
fn bad_checks_are_refused() {
    let (target, slice) = (gammas(1, 2.0), Slice::new());
    for (check, name) in [(Check::new().steps(0), "steps"), (Check::new().restarts(9), "restarts")]
    {
        let error = check.invariance(&slice, &target, &*target.draw).unwrap_err();
        assert!(error.to_string().starts_with(name), "{error}");
    }
    let outside = Check::new().invariance(&slice, &target, |x, _| x[0] = -1.0);
    assert!(matches!(outside, Err(Error::InvalidPoint { .. })));
}
