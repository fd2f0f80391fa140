//! What would be silently wrong is an error.

use std::sync::atomic::{AtomicUsize, Ordering};

use ergodic::density::{Evaluation, Prior};
use ergodic::prelude::*;
use ergodic::sampler::{Point, Target};
use ergodic::{Error, Generator};
use rand::{RngExt, SeedableRng};

use crate::targets::{normal_means, three_modes};

/// Asserts that a result is this variant of the error, and that its message has these words.
macro_rules! assert_refused {
    ($result:expr, $variant:ident, $words:expr) => {{
        let error = $result.expect_err("it should have failed");
        assert!(matches!(error, Error::$variant { .. }), "another error: {error}");
        assert!(error.to_string().contains($words), "no `{}` in: {error}", $words);
    }};
}

/// Models with a proper posterior and a prior that is not normalised.
fn defective() -> [Model; 5] {
    [0, 1, 2, 3, 4].map(|kind| {
        let model = Model::build(|m| {
            let prior = match kind {
                0 => flat(),
                1 => normal(0.0, 1.0).restricted(0.0, f64::INFINITY),
                2 => normal(0.0, 1.0).ordered(),
                3 => normal(0.0, m.param("scale", normal(1.0, 1.0))),
                _ => normal(0.0, 1.0),
            };
            let x = m.params("x", 2, prior);
            if kind == 4 {
                m.add_log_prior("penalty", -x * x);
            }
            m.observe("y", [1.0, 2.0], normal(x, 0.5));
        });
        model.unwrap()
    })
}

#[test]
fn a_target_without_a_reference_says_what_to_supply() {
    let tempering = Tempering::new(Slice::new());
    let half_open = density(Parameters::new().interval("p", 0.0, 1.0).positive("s"), |x| -x[1]);
    assert_refused!(tempering.on(&half_open).run(), NoReference, "`s` has no prior");
    for model in defective() {
        assert_refused!(tempering.on(&model).run(), NoReference, "Reference::normal");
    }
}

#[test]
fn a_prior_that_is_not_normalised_gives_draws_but_no_evidence() {
    for model in defective() {
        let tempering = Tempering::new(Slice::new()).reference(Reference::normal(0.0, 3.0));
        let chain = tempering.on(&model).warmup(100).draws(300).seed(1).run().unwrap();
        assert!(chain.round_trips() > Some(10));
        assert_refused!(chain.log_evidence(), NoEvidence, "not normalised");
        assert_refused!(chain.bridge_log_evidence(&model), NoEvidence, "prior");
    }
}

#[test]
fn references_that_do_not_fit_the_target() {
    let target = density_with_gradient(Parameters::new().positive("x"), |x, gradient| {
        gradient[0] = -1.0;
        -x[0]
    });
    let run =
        |reference| Tempering::new(Nuts::new()).reference(reference).on(&target).seed(1).run();
    let unit = |parameters: Parameters, least: f64| {
        let draw = move |x: &mut [f64], rng: &mut Generator| x[0] = least + rng.random::<f64>();
        Reference::new(density(parameters, |_| 0.0), draw)
    };
    let between = |lower, upper| Parameters::new().interval("x", lower, upper);
    for (reference, words) in [
        (Reference::prior_of(&defective()[0]), "flat prior"),
        (Reference::prior_of(&density(1, |_| 0.0)), "no prior"),
        (Reference::prior_of(&normal_means(3, 1.0, 1.0).0), "3 elements"),
        (Reference::normal(-50.0, 1.0), "next to no mass"),
        (unit(Parameters::new().integer("x", 0, 1), 0.0), "`x` is continuous"),
        (unit(between(0.0, 1.0), 0.0), "no gradient"),
        (unit(between(0.0, 1.0), 0.5), "its own draw"),
        (unit(between(-2.0, -1.0), -2.0), "covers the target"),
    ] {
        assert_refused!(run(reference), InvalidReference, words);
    }
    assert_refused!(run(Reference::normal(0.0, 0.0)), InvalidArgument, "standard deviation");
    assert_refused!(run(Reference::normal(f64::NAN, 1.0)), InvalidArgument, "mean");
}

#[test]
fn ladders_that_do_not_lead_from_the_reference_to_the_target() {
    let (target, tempering) = (three_modes(2), || Tempering::new(Slice::new()));
    for count in [0, 1, usize::MAX] {
        assert_refused!(tempering().rungs(count).on(&target).run(), InvalidArgument, "rungs");
    }
    for powers in
        [&[][..], &[1.0], &[0.1, 1.0], &[0.0, 0.5], &[0.0, f64::NAN, 1.0], &[0.0, 0.0, 1.0]]
    {
        assert_refused!(tempering().powers(powers).on(&target).run(), InvalidArgument, "powers");
    }
}

#[test]
fn nestings_that_would_be_wrong() {
    let (target, tempering) = (three_modes(2), || Tempering::new(Slice::new()));
    let exact = Gibbs::new().block(["x[0]"], Slice::new()).exact(["x[1]"], |_, _, _| {});
    for gibbs in [exact.clone(), Gibbs::new().block(["x"], exact)] {
        assert_refused!(Tempering::new(gibbs).on(&target).run(), InvalidBlocks, "untempered");
    }
    let block = Gibbs::new().block(["x[0]"], tempering()).block(["x[1]"], Slice::new());
    assert_refused!(block.on(&target).run(), InvalidArgument, "a Gibbs block");
    assert_refused!(Tempering::new(tempering()).on(&target).run(), InvalidArgument, "another");
}

#[test]
fn evidence_from_the_wrong_kind_of_chain() {
    let (model, _) = normal_means(2, 3.0, 1.0);
    let chain = sample(&model).seed(1).run().unwrap();
    assert_eq!(chain.round_trips(), None);
    assert_refused!(chain.log_evidence(), NoEvidence, "not tempered");
    let other = normal_means(2, 3.0, 0.9).0;
    assert_refused!(chain.bridge_log_evidence(&other), NoEvidence, "another target");
    assert_refused!(chain.bridge_log_evidence(&three_modes(2)), UnknownName, "x[0]");
    assert_refused!(
        chain.discard(995).unwrap().bridge_log_evidence(&model),
        NoEvidence,
        "converged"
    );

    let die = density(Parameters::new().integer("k", 1, 6), |_| 0.0);
    let chain = sample(&die).seed(1).run().unwrap();
    assert_refused!(chain.bridge_log_evidence(&die), NoEvidence, "integer");
}

#[test]
fn stepping_stones_with_a_chain_that_the_reference_does_not_reach() {
    let peaks = density(1, |x| -50.0 * (x[0].abs() - 5.0).powi(2));
    let positive = Model::build(|m| {
        m.param("x", exponential(0.2));
    });
    let evidence = |reference| {
        let tempering = Tempering::new(RandomWalk::new().step_size(0.2)).reference(reference);
        let tempering = tempering.rungs(2).leaps(false);
        let run = tempering.on(&peaks).chains(2).starts(vec![vec![5.0], vec![-5.0]]);
        run.warmup(0).draws(2000).seed(1).run().unwrap().log_evidence()
    };
    assert_refused!(evidence(Reference::prior_of(&positive.unwrap())), NoEvidence, "covers");
    assert_refused!(evidence(Reference::normal(5.0, 0.5)), NoEvidence, "first round trip");
}

#[test]
fn stepping_stones_from_chains_that_disagree() {
    // The target moves during the run, which changes neither its integral nor the round trips.
    let calls = AtomicUsize::new(0);
    let moving = density(Parameters::new().interval("x", -3.0, 3.0), |x| {
        let centre = if calls.fetch_add(1, Ordering::Relaxed) < 5000 { -1.0 } else { 1.0 };
        -2.0 * (x[0] - centre).powi(2)
    });
    let tempering = Tempering::new(RandomWalk::new()).rungs(2).leaps(false);
    let chain = tempering.on(&moving).threads(1).warmup(0).draws(1000).seed(1).run().unwrap();
    assert_refused!(chain.log_evidence(), NoEvidence, "not converged");
}

#[test]
fn stepping_stones_that_a_single_weight_rules() {
    // A few evaluations in mid-run are far off, as at a point that a rung should hardly ever hold.
    let calls = AtomicUsize::new(0);
    let flat = density(Parameters::new().interval("x", 0.0, 1.0), |_| {
        if (1000..1010).contains(&calls.fetch_add(1, Ordering::Relaxed)) { -60.0 } else { 0.0 }
    });
    let tempering = Tempering::new(RandomWalk::new()).rungs(2).leaps(false);
    let chain = tempering.on(&flat).chains(1).warmup(0).draws(1000).seed(1).run().unwrap();
    assert_refused!(chain.log_evidence(), NoEvidence, "standard error");
}

#[test]
fn bridge_sampling_to_a_target_unlike_any_normal() {
    let mut rng = Generator::seed_from_u64(1);
    let mut corner = |_| [-1.0, 1.0][rng.random_range(0..2)] + rng.random_range(-1e-3..1e-3);
    let draws: Vec<Vec<f64>> = (0..2000).map(|_| (0..3).map(&mut corner).collect()).collect();
    let is_near = |x: &f64| (x.abs() - 1.0).abs() <= 1e-3;
    let corners = density(3, |x| f64::from(x.iter().all(is_near)).ln());
    let chain = Chain::from_draws(corners.parameters().names(), vec![draws]).unwrap();
    assert_refused!(chain.bridge_log_evidence(&corners), NoEvidence, "overlaps");
}

/// A model that fails after so many evaluations.
struct Failing(Model, usize);

impl LogDensity for Failing {
    fn parameters(&self) -> &Parameters {
        self.0.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.1 = self.1.checked_sub(1).ok_or("worn out")?;
        self.0.log_density(values)
    }

    fn prior(&mut self) -> Option<&mut dyn Prior> {
        self.0.prior()
    }
}

#[test]
fn a_failure_on_any_rung_leaves_the_model_untempered() {
    let (mut model, _) = normal_means(1, 3.0, 1.0);
    let tempering = Tempering::new(RandomWalk::new()).rungs(4);
    for evaluations in 1..30 {
        let (mut failing, mut rng) =
            (Failing(model.clone(), evaluations), Generator::seed_from_u64(1));
        let mut point = Point::new(&mut failing, &[0.0]).unwrap();
        let target = &mut Target::new(&mut failing, &mut point);
        let result = tempering.start(target, &mut rng).and_then(|mut state| {
            (0..30).try_for_each(|_| tempering.step(&mut state, target, &mut rng))
        });
        assert_refused!(result, Density, "worn out");
        assert_eq!(failing.0.log_density(&[0.3]).unwrap(), model.log_density(&[0.3]).unwrap());
    }
}
