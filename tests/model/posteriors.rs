//! Whole runs against exact posteriors, and simulation-based calibration.

use crate::*;

#[test]
fn a_discrete_and_a_continuous_parameter_have_their_exact_posterior() {
    let counts = [4.0, 5.0, 3.0, 1.0, 2.0, 0.0, 1.0];
    let model = build(|m| {
        let switch = m.param("switch", discrete_uniform(1, 6));
        let rates = m.params("rates", 2, gamma(2.0, 1.0));
        let period = m.data([0, 1, 2, 3, 4, 5, 6]).ge(switch);
        m.observe("counts", counts, poisson(rates.gather(period)));
    });
    // Given the switch, each period's rate is gamma.
    let period = |counts: &[f64]| (2.0 + counts.iter().sum::<f64>(), 1.0 + counts.len() as f64);
    let mut sums = [0.0; 3];
    for switch in 1..=6 {
        let periods = [period(&counts[..switch]), period(&counts[switch..])];
        let weight: f64 =
            periods.iter().map(|&(shape, rate)| libm::tgamma(shape) / rate.powf(shape)).product();
        let terms = [1.0, switch as f64, periods[0].0 / periods[0].1];
        sums = std::array::from_fn(|k| sums[k] + weight * terms[k]);
    }
    let chain = sample(&model).seed(1).draws(3000).run().unwrap();
    assert_mean(&chain, "switch", sums[1] / sums[0]);
    assert_mean(&chain, "rates[0]", sums[2] / sums[0]);
}

#[test]
fn latent_labels_and_a_mixture_give_one_posterior() {
    let y = [-2.1, -1.0, 0.2, 1.4, 2.2, 3.0, 0.9, -0.4];
    let [summed, labelled] = [false, true].map(|with_labels| {
        let model = build(|m| {
            let weights = m.param("weights", dirichlet([2.0, 2.0]));
            let means = m.params("means", 2, normal(0.0, 2.0).sorted());
            let each = match with_labels {
                true => normal(means.gather(m.params("labels", 8, categorical(weights))), 1.0),
                false => mixture(weights, [0, 1].map(|k| normal(means.at(k), 1.0))),
            };
            m.observe("y", y, each);
        });
        sample(&model).seed(1).draws(3000).run().unwrap().summary()
    });
    for name in ["weights[0]", "means[0]", "means[1]"] {
        let (a, b) = (&summed[name], &labelled[name]);
        assert!(b.ess_bulk.unwrap() > 400.0, "{name}");
        let error = a.mcse_mean.unwrap().hypot(b.mcse_mean.unwrap());
        assert!((a.mean - b.mean).abs() < 4.0 * error, "{name}: {} and {}", a.mean, b.mean);
    }
}

#[test]
fn an_unknown_number_of_trials_is_found() {
    let model = build(|m| {
        let trials = m.param("trials", poisson(30.0));
        m.observe("seen", 25, binomial(trials, 0.5));
    });
    // Those not seen are Poisson with mean 15.
    assert_mean(&sample(&model).seed(1).run().unwrap(), "trials", 40.0);
}

#[test]
fn a_flat_prior_on_a_triangle_is_uniform_on_it() {
    let model = build(|m| {
        let a = m.param("a", flat().restricted(0.0, 1.0));
        m.param("b", flat().restricted(0.0, 1.0 - a));
    });
    let chain = sample(&model).seed(1).run().unwrap();
    assert_mean(&chain, "a", 1.0 / 3.0);
    assert_mean(&chain, "b", 1.0 / 3.0);
}

fn hierarchy(y: &[f64]) -> Model {
    let group: Vec<usize> = (0..y.len()).map(|k| k % 5).collect();
    build(|m| {
        let mu = m.param("mu", normal(0.0, 2.0));
        let tau = m.param("tau", half_normal(1.0));
        let sigma = m.param("sigma", gamma(4.0, 3.0));
        let theta = m.derived("theta", mu + tau * m.params("z", 5, normal(0.0, 1.0)));
        m.observe("y", y, student_t(5.0, theta.gather(&group), sigma));
    })
}

/// Given data simulated from the prior, the true value's rank among posterior draws is uniform
/// (Talts, Betancourt, Simpson, Vehtari and Gelman 2018).
#[test]
#[ignore = "takes a thousand runs"]
fn a_hierarchical_model_is_calibrated() {
    const RUNS: usize = 1000;
    const NAMES: [&str; 4] = ["mu", "tau", "sigma", "theta[0]"];
    let truths = Chain::prior_predictive(&hierarchy(&[0.0; 15]), RUNS, 1).unwrap();
    let mut counts = [[0.0; 10]; NAMES.len()];
    for run in 0..RUNS {
        let truth = |name: &str| truths.draws(name).unwrap()[0][run];
        let model = hierarchy(&(0..15).map(|k| truth(&format!("y[{k}]"))).collect::<Vec<_>>());
        let chain = sample(&model).seed(run as u64).chains(1).draws(450).run().unwrap();
        // Nine draws that are all but independent.
        let chain = chain.thin(50).unwrap();
        for (name, counts) in NAMES.iter().zip(&mut counts) {
            counts[chain.draws(name).unwrap()[0].iter().filter(|&&x| x < truth(name)).count()] +=
                1.0;
        }
    }
    let expected = RUNS as f64 / 10.0;
    for (name, counts) in NAMES.iter().zip(counts) {
        let chi_squared: f64 =
            counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
        // With 9 degrees of freedom this is exceeded once in 10,000.
        assert!(chi_squared < 33.7, "{name}: {counts:?}");
    }
}

#[test]
fn hierarchies_over_classes_and_grades_are_whitened() {
    use ergodic::model::distribution::Distribution;
    const GROUPS: usize = 40;
    const ROWS: usize = 6 * GROUPS;
    type Family = for<'m> fn(Expr<'m>, Expr<'m>) -> Distribution<'m>;
    fn logits<'m>(level: Expr<'m>, cuts: Expr<'m>) -> Expr<'m> {
        level.reshape((ROWS, 1)) * [0.0, 1.0, 2.0] - cuts.cumulative_sum()
    }
    let families: [Family; 4] = [
        |level, cuts| ordered_logistic(level, cuts),
        |level, cuts| ordered_probit(level, cuts),
        |level, cuts| categorical(logits(level, cuts).softmax()),
        |level, cuts| categorical_logit(logits(level, cuts)),
    ];
    let groups = Vec::from_iter((0..ROWS).map(|row| row % GROUPS));
    // The groups hardly differ, so their levels form a funnel.
    let y = Vec::from_iter((0..ROWS).map(|row| row * row % 7 % 3));
    for (index, family) in families.into_iter().enumerate() {
        let model = build(|m| {
            let cuts = m.params("cuts", 3, normal(0.0, 2.0).sorted());
            let levels = m.params("levels", GROUPS, normal(0.0, m.param("sd", half_normal(1.0))));
            m.observe("y", &y, family(levels.gather(&groups), cuts));
        });
        let chain = sample(&model).seed(1).run().unwrap();
        let plain = chain.tuning()[0].get("plain_share").map(|share| share[0]);
        assert!(plain.is_some_and(|share| share < 0.5), "family {index}: {plain:?}");
    }
}
