//! Components whose labels mean nothing, so that every mode has too many copies to find.

use ergodic::prelude::*;

/// Two places for four components. In the first, two of them overlap, so a chain passes between its copies by itself.
const PLACES: [[f64; 4]; 2] = [[-6.0, -2.0, 2.0, 2.8], [-6.0, -2.0, 2.0, 7.0]];
const SHARES: [f64; 2] = [0.7, 0.3];
const SD: f64 = 0.3;

/// Normal distributions about every relabelling of each place. `tilt` is added to its log density.
fn two_places(tilt: fn(&[f64]) -> f64) -> impl LogDensity + Clone + Send + Sync {
    let digits = (0..256_usize).map(|code| [0, 2, 4, 6].map(|shift| code >> shift & 3));
    let orders = Vec::from_iter(digits.filter(|order| (0..4).all(|k| order.contains(&k))));
    density_with_gradient(4, move |x, gradient| {
        let mut terms = Vec::new();
        for (place, share) in PLACES.into_iter().zip(SHARES) {
            for order in &orders {
                let gaps = [0, 1, 2, 3].map(|k| (x[k] - place[order[k]]) / SD);
                terms.push((share.ln() - 0.5 * gaps.iter().map(|z| z * z).sum::<f64>(), gaps));
            }
        }
        let top = terms.iter().map(|term| term.0).fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = terms.iter().map(|term| (term.0 - top).exp()).sum();
        for (log_term, gaps) in terms {
            for k in 0..4 {
                gradient[k] -= (log_term - top).exp() / total * gaps[k] / SD;
            }
        }
        top + total.ln() + tilt(x)
    })
}

#[test]
fn modes_keep_their_weights_however_many_copies_a_chain_visits() {
    for seed in 1..=4 {
        let chain = sample(&two_places(|_| 0.0)).seed(seed).draws(4000).run().unwrap();
        assert_eq!(chain.tuning()[0].get("exchangeable"), Some(&[0.0][..]));
        let far = chain.probability(|x| x[..4].iter().any(|&x| x > 5.0)).unwrap();
        assert!(far.standard_error < 0.01, "{far}");
        assert!((far.value - SHARES[1]).abs() < 4.0 * far.standard_error, "{far}");
        let lowest = chain.probability(|x| x[2] < -4.0).unwrap();
        assert!((lowest.value - 0.25).abs() < 4.0 * lowest.standard_error, "{lowest}");
    }
}

#[test]
fn the_labels_do_not_depend_on_threads_or_interruptions() {
    let target = two_places(|_| 0.0);
    let run = sample(&target).seed(1);
    let half = run.clone().draws(50).threads(2).run().unwrap();
    let resumed = run.clone().resume(&half).draws(100).run().unwrap();
    assert_eq!(
        resumed.draws("x[0]").unwrap(),
        run.draws(100).threads(1).run().unwrap().draws("x[0]").unwrap()
    );
}

#[test]
fn a_bound_on_one_component_is_no_symmetry() {
    for tilt in [
        |x: &[f64]| if x[0] < -6.5 { f64::NEG_INFINITY } else { 0.0 },
        |x: &[f64]| if x[1] < -6.5 { f64::NEG_INFINITY } else { 0.0 },
    ] {
        let chain = sample(&two_places(tilt)).seed(1).draws(10).run().unwrap();
        assert_eq!(chain.tuning()[0].get("exchangeable"), None);
    }
}

#[test]
fn a_symmetry_that_holds_only_near_one_mode_is_an_error() {
    let uneven = two_places(|x| if x[0] > 7.3 { -1.0 } else { 0.0 });
    let error = sample(&uneven).seed(1).run().unwrap_err().to_string();
    assert!(error.contains("exchangeable at the mode but not here"), "{error}");
}

#[test]
fn six_clusters_have_the_posterior_of_the_ordered_model() {
    let y = Vec::from_iter((0..150).map(|i| f64::from(5 * (i % 6)) + f64::from(i * i).sin()));
    let model = |is_ordered: bool| {
        let prior = || normal(12.0, 10.0);
        let build = Model::build(|m| {
            let means = m.params("means", 6, if is_ordered { prior().sorted() } else { prior() });
            let weights = m.param("weights", dirichlet([4.0; 6]));
            let sd = m.param("sd", half_normal(2.0));
            m.observe("y", &y, mixture(weights, (0..6).map(|k| normal(means.at(k), sd))));
        });
        build.unwrap()
    };
    let [free, ordered] = [false, true].map(|x| sample(&model(x)).seed(1).run().unwrap());
    assert_eq!(free.warnings(), []);
    let tests: [fn(&[f64]) -> bool; 3] = [
        |x| x[..6].iter().any(|&mean| mean < 0.0),
        |x| (0..6).any(|k| x[k] > 22.0 && x[6 + k] > 0.16),
        |x| x[12] < 0.72,
    ];
    for test in tests {
        let [a, b] = [&free, &ordered].map(|chain| chain.probability(test).unwrap());
        let error = a.standard_error.hypot(b.standard_error);
        assert!(error < 0.02 && (a.value - b.value).abs() < 4.0 * error, "{a} against {b}");
    }
    let first = free.probability(|x| x[0] < 2.5).unwrap();
    assert!((first.value - 1.0 / 6.0).abs() < 4.0 * first.standard_error, "{first}");
}

#[test]
fn ten_clusters_are_found_to_be_exchangeable_though_few_climbs_part_them() {
    let y = Vec::from_iter((0..80).map(|i| f64::from(5 * (i % 10)) + 0.6 * f64::from(i * i).sin()));
    let model = Model::build(|m| {
        let means = m.params("means", 10, normal(22.0, 20.0));
        let weights = m.param("weights", dirichlet([2.0; 10]));
        let sd = m.param("sd", half_normal(2.0));
        m.observe("y", &y, mixture(weights, (0..10).map(|k| normal(means.at(k), sd))));
    });
    let model = model.unwrap();
    for seed in 1..=12 {
        let chain = sample(&model).seed(seed).draws(100).run().unwrap();
        assert!(chain.eap()["sd"] < 0.6 && chain.sd()["means[0]"] > 12.0, "seed {seed}");
    }
}
