//! The map that whitens a model's effects: it is found in any spelling, and changes no answer.

use ergodic::Generator;
use ergodic::check::Check;
use ergodic::prelude::*;
use ergodic::sampler::Automatic;
use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};

fn noise(rng: &mut Generator) -> f64 {
    rng.sample(StandardNormal)
}

#[track_caller]
fn mapped(model: &Model, effects: usize) -> Chain {
    let chain = sample(model).seed(1).run().unwrap();
    assert_eq!(
        chain.tuning()[0].get("effects"),
        Some(&[effects as f64][..]),
        "{:?}",
        chain.tuning()[0]
    );
    chain
}

#[test]
fn every_spelling_of_a_noisy_walk_is_mapped_and_gives_the_closed_form() {
    const STEPS: usize = 60;
    let (rng, mut level) = (&mut Generator::seed_from_u64(3), 0.0);
    let y = [(); STEPS].map(|()| {
        level += 0.2 * noise(rng);
        level + noise(rng)
    });
    // The marginal density of the scale, by the Kalman filter.
    let marginal = |scale: f64| {
        let (mut mean, mut variance, mut sum) = (0.0, 0.0, -0.5 * scale * scale);
        for y in y {
            variance += scale * scale;
            sum -= 0.5 * (f64::ln(variance + 1.0) + (y - mean).powi(2) / (variance + 1.0));
            (mean, variance) =
                (mean + variance / (variance + 1.0) * (y - mean), variance / (variance + 1.0));
        }
        sum.exp()
    };
    let grid = || (0..4000).map(|k| 5e-4 * (f64::from(k) + 0.5));
    let truth = |of: fn(f64) -> f64| {
        grid().map(|x| of(x) * marginal(x)).sum::<f64>() / grid().map(marginal).sum::<f64>()
    };

    let spellings: [for<'m> fn(&'m Builder, Expr<'m>) -> Expr<'m>; 5] = [
        |m, scale| (scale * m.params("z", STEPS, normal(0.0, 1.0))).cumulative_sum(),
        |m, scale| m.params("steps", STEPS, normal(0.0, scale)).cumulative_sum(),
        |m, scale| {
            let (z, mut level) = (m.params("z", STEPS, normal(0.0, 1.0)), m.data(0.0));
            m.stack(&Vec::from_iter((0..STEPS).map(|t| {
                level += scale * z.at(t);
                level
            })))
        },
        |m, scale| {
            let mut level = m.data(0.0);
            m.stack(&Vec::from_iter((0..STEPS).map(|t| {
                level = m.param(&format!("level{t}"), normal(level, scale));
                level
            })))
        },
        |m, scale| {
            let levels = m.params("levels", STEPS, flat());
            let steps = levels.slice(1..STEPS) - levels.slice(0..STEPS - 1);
            let squares = steps.dot(steps) + levels.at(0).square();
            m.add_log_prior("walk", -0.5 * squares / scale.square() - STEPS as f64 * scale.ln());
            levels
        },
    ];
    for (number, spelling) in spellings.into_iter().enumerate() {
        let model = Model::build(|m| {
            m.observe("y", y, normal(spelling(m, m.param("scale", half_normal(1.0))), 1.0))
        });
        let chain = mapped(&model.unwrap(), STEPS);
        assert!(chain.summary()["scale"].ess_bulk > Some(1000.0), "spelling {number}");
        for of in [|x: f64| x, |x| x * x, |x| f64::from(x < 0.12)] {
            let estimate = chain.expectation(|x| of(x[0])).unwrap();
            assert!(
                (estimate.value - truth(of)).abs() < 4.0 * estimate.standard_error,
                "spelling {number}: {estimate}, not {}",
                truth(of)
            );
        }
    }
}

#[test]
fn it_is_invariant_with_states_a_long_row_and_heavy_tails() {
    const COUNT: usize = 110;
    let model = Model::build(|m| {
        let scale = m.param("scale", log_normal(0.0, 0.5));
        let walk = (scale * m.params("z", COUNT, normal(0.0, 1.0))).cumulative_sum();
        m.param("mean", normal(walk.mean(), 0.1));
        m.param("last", student_t(2.0, walk.at(COUNT - 1), scale));
    });
    let model = model.unwrap();
    mapped(&model, COUNT + 2);
    let exact = |x: &mut [f64], rng: &mut Generator| {
        let (scale, mut level, mut sum) = (f64::exp(0.5 * noise(rng)), 0.0, 0.0);
        for z in &mut x[1..=COUNT] {
            *z = noise(rng);
            level += scale * *z;
            sum += level;
        }
        let student = noise(rng) / rng.sample::<f64, _>(rand_distr::Exp1).sqrt();
        (x[0], x[COUNT + 1], x[COUNT + 2]) =
            (scale, sum / COUNT as f64 + 0.1 * noise(rng), level + scale * student);
    };
    Check::new().steps(2).invariance(&Automatic::new(), &model, exact).unwrap();
}

#[test]
fn it_is_invariant_against_bounds() {
    let model = Model::build(|m| {
        let scale = m.param("scale", log_normal(0.0, 0.5));
        m.params("x", 4, normal(0.0, scale).truncated(-0.5, 3.0));
    });
    let model = model.unwrap();
    assert!(mapped(&model, 4).tuning()[0].method.contains("elliptical"));
    let exact = |x: &mut [f64], rng: &mut Generator| {
        let scale = f64::exp(0.5 * noise(rng));
        x.fill_with(|| {
            std::iter::repeat_with(|| scale * noise(rng)).find(|x| (-0.5..3.0).contains(x)).unwrap()
        });
        x[0] = scale;
    };
    Check::new().steps(2).invariance(&Automatic::new(), &model, exact).unwrap();
}

/// The sampler is tuned on one set of data and then meets others, so its sites are all wrong.
#[test]
fn it_is_invariant_with_bad_sites() {
    let prior = |rng: &mut Generator| {
        let scale = f64::exp(0.3 * noise(rng));
        vec![scale, scale * noise(rng), scale * noise(rng), scale * noise(rng)]
    };
    let simulate = |x: &[f64], rng: &mut Generator| {
        let counts =
            Vec::from_iter(x[1..].iter().map(|x| rng.sample(Poisson::new(x.exp()).unwrap())));
        let model = Model::build(|m| {
            let effects = m.params("x", 3, normal(0.0, m.param("scale", log_normal(0.0, 0.3))));
            m.observe("counts", &counts, poisson_log(effects));
        });
        let model = model.unwrap();
        (Automatic::new(), model, counts)
    };
    let rng = &mut Generator::seed_from_u64(1);
    // A set warm-up holds no trial, which the plain sampler could win.
    let chain = sample(&simulate(&prior(rng), rng).1).warmup(200).draws(1).seed(1).run().unwrap();
    assert_eq!(chain.tuning()[0].get("blocked_share"), Some(&[1.0][..]));
    Check::new().warmup(200).restarts(10_000).steps(3).joint(prior, simulate).unwrap();
}

#[test]
fn a_mapped_run_resumes_exactly() {
    let model = Model::build(|m| {
        let effects = m.params(
            "x",
            5,
            normal(m.param("mean", normal(0.0, 2.0)), m.param("scale", half_normal(1.0))),
        );
        m.observe("y", [3, 0, 7, 1, 4], binomial_logit(8, effects));
    });
    let model = model.unwrap();
    let run = sample(&model).seed(1);
    let (part, whole) =
        (run.clone().draws(10).run().unwrap(), run.clone().draws(50).run().unwrap());
    assert!(
        whole.tuning()[0].get("effects").is_some()
            && run.resume(&part).draws(50).run().unwrap() == whole
    );
}

#[test]
fn a_smooth_scale_beside_a_smooth_mean_agrees_with_plain_nuts() {
    let rng = &mut Generator::seed_from_u64(2);
    let groups = Vec::from_iter((0..400).map(|k| k % 40));
    let y = Vec::from_iter(
        groups.iter().map(|&k| (k as f64).sin() + (0.5 * (k as f64).cos()).exp() * noise(rng)),
    );
    let model = Model::build(|m| {
        let [mean, log_scale] = ["a", "b"].map(|name| {
            let spread = m.param(&format!("spread_{name}"), half_normal(1.0));
            (spread * m.params(name, 40, normal(0.0, 1.0))).gather(&groups)
        });
        m.observe("y", &y, normal(mean, log_scale.exp()));
    });
    let model = model.unwrap();
    let chains = [mapped(&model, 80), Nuts::new().on(&model).seed(1).run().unwrap()];
    for column in [0, 41] {
        let [a, b] = chains.each_ref().map(|chain| chain.expectation(|x| x[column]).unwrap());
        assert!(
            (a.value - b.value).abs() < 4.0 * a.standard_error.hypot(b.standard_error),
            "{a} and {b}"
        );
    }
}

/// Each effect has a scale of its own, so they move by their gradient.
fn local_scales(m: &Builder, count: usize) -> Expr<'_> {
    m.params("scales", count, log_normal(0.0, 1.0)) * m.params("z", count, normal(0.0, 1.0))
}

#[test]
fn many_hyperparameters_give_the_closed_form() {
    let y = Vec::from_iter((0..16).map(|k| 0.02 * f64::from(k * k)));
    let model = Model::build(|m| m.observe("y", &y, normal(local_scales(m, 16), 0.05))).unwrap();
    let chain = mapped(&model, 16);
    for k in [0, 3, 15] {
        let weight = |v: f64| {
            (-0.5 * (v * v + (y[k] / v.exp().hypot(0.05)).powi(2))).exp() / v.exp().hypot(0.05)
        };
        let grid = || (-3000..3000).map(|k| 0.002 * (f64::from(k) + 0.5));
        for of in [|v: f64| v, |v| v * v, |v| f64::from(v > 1.0)] {
            let truth =
                grid().map(|v| of(v) * weight(v)).sum::<f64>() / grid().map(weight).sum::<f64>();
            let estimate = chain.expectation(|x| of(x[k].ln())).unwrap();
            assert!(
                (estimate.value - truth).abs() < 4.0 * estimate.standard_error,
                "{k}: {estimate}, not {truth}"
            );
        }
    }
    let run = sample(&model).seed(1);
    assert!(
        run.clone().resume(&run.clone().draws(10).run().unwrap()).draws(1000).run().unwrap()
            == run.draws(1000).run().unwrap()
    );
}

/// As above, the sites are those of other data.
#[test]
fn the_joint_kernel_is_invariant_with_bad_sites() {
    const COUNT: usize = 14;
    let prior = |rng: &mut Generator| {
        Vec::from_iter(
            (0..2 * COUNT).map(|k| if k < COUNT { noise(rng).exp() } else { noise(rng) }),
        )
    };
    let simulate = |x: &[f64], rng: &mut Generator| {
        let y = Vec::from_iter((0..COUNT).map(|k| {
            x[k] * x[COUNT + k] + 0.05 * rng.sample(rand_distr::StudentT::new(8.0).unwrap())
        }));
        let model =
            Model::build(|m| m.observe("y", &y, student_t(8.0, local_scales(m, COUNT), 0.05)))
                .unwrap();
        (Automatic::new(), model, y)
    };
    let rng = &mut Generator::seed_from_u64(1);
    mapped(&simulate(&prior(rng), rng).1, COUNT);
    Check::new().restarts(3000).steps(2).joint(prior, simulate).unwrap();
}

#[test]
fn structured_priors_are_mapped_and_invariant() {
    const LEN: usize = 60;
    let map =
        Neighbours::new(LEN, &Vec::from_iter((3..LEN - 2).flat_map(|k| [(k - 1, k), (k / 2, k)])))
            .unwrap();
    let model = Model::build(|m| {
        let scale = m.param("scale", log_normal(0.0, 0.5));
        let level = m.param("level", ar1(LEN, 0.0, 0.8, scale))
            + m.param("shift", sum_to_zero_normal(LEN, scale));
        m.param("y", student_t(5.0, level + m.bym2("area", &map, scale, 0.5), 1.0));
    });
    let model = model.unwrap();
    mapped(&model, 5 * LEN - 1);
    let exact =
        |x: &mut [f64], rng: &mut Generator| model.clone().prior().unwrap().draw(x, rng).unwrap();
    Check::new().restarts(3000).steps(2).invariance(&Automatic::new(), &model, exact).unwrap();
}

#[test]
fn an_improper_hierarchy_is_refused_on_every_seed() {
    let shifted = Model::build(|m| {
        let effects =
            m.params("a", 4, normal(m.param("nu", flat()), m.param("s", half_normal(1.0))));
        m.observe("y", [0.3, -1.0, 2.0, 0.5], normal(m.param("mu", flat()) + effects, 1.0));
    });
    let unheld = Model::build(|m| {
        _ = m.param("x", gaussian_walk(4, flat(), m.param("s", half_normal(1.0))))
    });
    for (model, seed) in
        [shifted, unheld].iter().flat_map(|model| (1..=6).map(move |seed| (model, seed)))
    {
        assert!(
            sample(model.as_ref().unwrap()).seed(seed).max_draws(2000).run().is_err(),
            "seed {seed}"
        );
    }
}

#[test]
fn a_field_keeps_its_map_beside_many_hyperparameters_and_in_a_short_warm_up() {
    let map =
        Neighbours::new(144, &Vec::from_iter((12..144).flat_map(|k| [(k - 12, k), (k - 1, k)])))
            .unwrap();
    for others in [1, 16] {
        let model = Model::build(|m| {
            m.params("others", others, log_normal(0.0, 1.0));
            let field = m.param("field", icar(&map, m.param("scale", half_normal(1.0))));
            m.observe(
                "y",
                Vec::from_iter((0..144).map(|k| k * k % 5)),
                poisson_log(m.param("base", flat()) + field),
            );
        });
        let chain = sample(&model.unwrap()).seed(1).warmup(200).draws(500).run().unwrap();
        assert!(
            chain.tuning()[0].get("effects").is_some()
                && chain.summary()["scale"].ess_bulk > Some(200.0)
        );
    }
}

/// Under vague priors, either the steps or the noise can explain the data, and each is a mode.
#[test]
fn an_exact_whitening_serves_two_modes() {
    let y = [
        0.18, 0.82, 1.55, 1.86, 2.14, 0.87, 1.9, 2.78, 1.62, 2.08, 2.03, 2.17, 2.18, 1.88, 2.51,
        1.79, 2.03, 0.03, 0.08, 1.92, 1.12, 0.84, 1.62, 2.33, 3.34,
    ];
    let model = Model::build(|m| {
        let step = m.derived("step", m.param("v", inverse_gamma(0.001, 0.001)).sqrt());
        let noise = m.param("w", inverse_gamma(0.001, 0.001)).sqrt();
        let level = m.param("x", gaussian_walk(y.len(), normal(0.0, 5.0), step));
        m.observe("y", y, normal(level, noise));
    });
    let chain = mapped(&model.unwrap(), y.len());
    // Only the blocked kernel jumps between the modes of the hyperparameters.
    assert!(chain.tuning()[0].get("blocked_share").unwrap()[0] > 0.3);
    // The exact mean, with the walk integrated out.
    let step = &chain.summary()["step"];
    assert!((chain.eap()["step"] - 0.58792).abs() < 4.0 * step.mcse_mean.unwrap());
}

#[test]
fn failed_solves_refuse_a_run_whichever_kernels_it_mixes() {
    let model = Model::build(|m| {
        let mean = m.param("mean", normal(0.0, 5.0));
        let spread = m.param("spread", half_normal(2.0));
        let levels = m.params("levels", 10, normal(mean, spread));
        m.observe("y", [0, 3, 1, 9, 2, 0, 0, 14, 5, 1], poisson_log(levels));
        // It fails on a tenth of the posterior.
        let path = m.ode([1.0], 0.0, [1.0], |_, y| 0.01 * y * (2.6 - spread).sqrt());
        m.observe("w", [1.0], normal(path.column(0), 100.0));
    });
    let model = model.unwrap();
    for seed in 0..6 {
        let message = sample(&model).seed(seed).run().unwrap_err().to_string();
        assert!(message.contains("solver"), "{message}");
    }
}
