//! Each kind of reference is normalised, and is drawn from as its density says.

use std::f64::consts::{PI, TAU};

use ergodic::prelude::*;
use ergodic::sampler::{Automatic, Origin, Tempered};
use rand::{RngExt, SeedableRng};

use crate::assert_near;
use crate::targets::normal_means;

/// Runs with this reference, if any, and checks the evidence and the mean of the last element.
#[track_caller]
fn assert_right<T>(target: &T, reference: Option<Reference>, evidence: f64, mean: f64)
where
    T: LogDensity + Clone + Send + Sync,
{
    let tempering = Tempering::new(Automatic::new());
    let tempering = reference.into_iter().fold(tempering, Tempering::reference);
    let chain = tempering.on(target).chains(2).warmup(400).draws(3000).seed(1).run().unwrap();
    assert_near(chain.log_evidence().unwrap(), evidence, 0.06);
    assert_near(chain.expectation(|x| x[x.len() - 1]).unwrap(), mean, 0.05);
}

#[test]
fn the_uniform_on_intervals_integers_and_simplexes() {
    let parameters = Parameters::new().interval("x", 1.0, 4.0).integer("k", 1, 4).matrix(
        "w",
        2,
        4,
        Constraint::Simplex,
    );
    let target = density(parameters, |v| (v[0] * v[1] * v[9] * v[9]).ln());
    assert_right(&target, None, (7.5f64 * 10.0 / 6.0 / 60.0).ln(), 0.5);
}

#[test]
fn the_uniform_on_a_cholesky_factor() {
    let parameters = Parameters::new().matrix("l", 3, 3, Constraint::CorrelationCholesky);
    // The last diagonal is the height of a hemisphere over the disc of its row.
    assert_right(&density(parameters, |l| l[8].ln()), None, (2.0 * 2.0 * PI / 3.0).ln(), 0.75);
}

#[test]
fn normals_that_are_cut_off_or_sorted() {
    let parameters = Parameters::new()
        .vector("o", 3, Constraint::Ordered)
        .vector("p", 2, Constraint::PositiveOrdered)
        .interval("below", f64::NEG_INFINITY, 0.0);
    let target = density_with_gradient(parameters, |x, gradient| {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        -0.5 * x.iter().map(|x| x * x).sum::<f64>()
    });
    let evidence = 3.0 * TAU.ln() - (6.0f64 * 8.0 * 2.0).ln();
    assert_right(&target, Some(Reference::normal(1.0, 2.0)), evidence, -(2.0 / PI).sqrt());
}

#[test]
fn the_normal_reference_agrees_with_a_model_under_every_constraint() {
    const DRAWS: usize = 20_000;
    let (mean, sd) = (1.0, 2.0);
    let mut model = Model::build(|m| {
        m.params("real", 2, normal(mean, sd));
        m.params("positive", 2, normal(mean, sd).truncated(0.0, f64::INFINITY));
        m.param("far_above", normal(mean, sd).truncated(11.0, f64::INFINITY));
        m.param("below", normal(mean, sd).truncated(f64::NEG_INFINITY, -1.0));
        m.params("between", 2, uniform(-1.0, 4.0));
        m.params("integer", 2, discrete_uniform(-1, 3));
        m.params("angle", 2, von_mises(0.0, 0.0));
        m.params("ordered", (2, 3), normal(mean, sd).sorted());
        m.params("positive_ordered", 3, normal(mean, sd).truncated(0.0, f64::INFINITY).sorted());
        m.params("simplex", 2, dirichlet([1.0; 4]));
        m.params("sum_to_zero", 2, sum_to_zero_normal(3, sd));
        m.param("cholesky", lkj_cholesky(4, 1.0));
    })
    .unwrap();
    let names = model.parameters().names();
    let mut flat = density_with_gradient(model.parameters().clone(), |_, gradient| {
        gradient.fill(0.0);
        0.0
    });
    let reference = Reference::normal(mean, sd);
    let mut origin = Origin::new(&mut flat, Some(&reference)).unwrap();
    let mut path = Tempered::new(&mut flat, &mut origin, Some(&reference)).unwrap();

    let mut rng = ergodic::Generator::seed_from_u64(1);
    let [mut values, mut other, mut slopes, mut expected] = [(); 4].map(|_| vec![0.0; names.len()]);
    // For each element, the differences between the two draws and between their squares.
    let mut differences = vec![[Vec::new(), Vec::new()]; names.len()];
    for _ in 0..DRAWS {
        path.draw(&mut values, &mut rng).unwrap();
        // This sets the power to 0, where the path is the reference.
        path.point(0.0, &values).unwrap();
        let height = path.log_density_with_gradient(&values, &mut slopes).unwrap().unwrap();
        let exact = model.log_density_with_gradient(&values, &mut expected).unwrap().unwrap();
        assert!((height - exact).abs() < 1e-9, "{height} for {exact}");
        model.prior().unwrap().draw(&mut other, &mut rng).unwrap();
        for (k, name) in names.iter().enumerate() {
            assert!((slopes[k] - expected[k]).abs() <= 1e-9 * (1.0 + expected[k].abs()), "{name}");
            differences[k][0].push(values[k] - other[k]);
            differences[k][1].push(values[k].powi(2) - other[k].powi(2));
        }
    }
    for (name, moments) in names.iter().zip(&differences) {
        for terms in moments {
            let error = terms.iter().map(|x| x * x).sum::<f64>().sqrt();
            assert!(terms.iter().sum::<f64>().abs() <= 4.0 * error + 1e-9, "{name}");
        }
    }
}

#[test]
fn a_model_from_the_prior_of_another() {
    let (model, evidence) = normal_means(1, 3.0, 1.0);
    let other = Model::build(|m| {
        let mean = m.param("mean", cauchy(-2.0, 5.0));
        m.observe("ignored", [40.0], normal(mean, 0.1));
    });
    assert_right(&model, Some(Reference::prior_of(&other.unwrap())), evidence, 1.8 * 1f64.sin());
}

#[test]
fn a_reference_that_is_partly_outside_the_target_and_misses_part_of_it() {
    let target = density(Parameters::new().positive("x"), |x| -x[0]);
    let uniform = density(Parameters::new().interval("x", -1.0, 2.0), |_| -(3f64.ln()));
    let reference = Reference::new(uniform, |x, rng| x[0] = rng.random_range(-1.0..2.0));
    assert_right(&target, Some(reference), 0.0, 1.0);
}

#[test]
fn a_reference_that_misses_the_start() {
    let target = density(1, |x| -50.0 * (x[0] - 15.0).powi(2));
    let far = Model::build(|m| {
        m.param("x", uniform(10.0, 20.0));
    });
    assert_right(&target, Some(Reference::prior_of(&far.unwrap())), 0.5 * (0.01 * TAU).ln(), 15.0);
}

#[test]
fn a_likelihood_power_of_the_users_is_kept() {
    use ergodic::density::Prior;
    let mut model =
        Model::build(|m| m.observe("y", 4.0, normal(m.param("x", normal(0.0, 1.0)), 0.5))).unwrap();
    model.set_likelihood_power(0.25);
    let chain = Tempering::new(Nuts::new()).on(&model).seed(1).run().unwrap();
    let row = &chain.summary()["x"];
    assert!(
        row.ess_bulk > Some(400.0) && (row.mean - 2.0).abs() < 4.0 * row.mcse_mean.unwrap(),
        "{row:?}"
    );
    // The likelihood to that power is (π/2)^(-1/8) exp(-(x - 4)²/2).
    let (evidence, exact) = (
        chain.log_evidence().unwrap(),
        -4.0 - 0.5 * 2f64.ln() - std::f64::consts::FRAC_PI_2.ln() / 8.0,
    );
    assert!(
        (evidence.value - exact).abs() < 4.0 * evidence.standard_error,
        "{evidence} for {exact}"
    );
}

#[test]
fn a_run_is_not_resumed_under_another_reference() {
    let target = density(1, |x| -0.5 * x[0] * x[0]);
    let from = |mean: f64| {
        let prior = Model::build(|m| _ = m.param("x", normal(mean, 3.0))).unwrap();
        Tempering::new(Slice::new())
            .reference(Reference::prior_of(&prior))
            .on(&target)
            .seed(1)
            .warmup(50)
    };
    let first = from(0.0).draws(10).run().unwrap();
    assert!(from(0.0).resume(&first).draws(20).run().is_ok());
    assert!(matches!(
        from(1.0).resume(&first).draws(20).run(),
        Err(ergodic::Error::CannotResume { .. })
    ));
}
