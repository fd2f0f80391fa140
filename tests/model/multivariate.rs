//! Distributions of vectors and matrices.

use std::f64::consts::PI;

use proptest::prelude::*;

use crate::*;

const COVARIANCE: [[f64; 2]; 2] = [[4.0, 1.2], [1.2, 1.0]];
const FACTOR: [[f64; 2]; 2] = [[2.0, 0.0], [0.6, 0.8]];

#[test]
fn densities_have_their_constants() {
    // The residual (2, 1.4) is the factor times (1, 1).
    let normal = -1.0 - (2.0 * PI * 1.6).ln();
    // Correlation matrices of size 3 fill a volume of π²/2, and L's second diagonal is the Jacobian.
    let factor = [[1.0, 0.0, 0.0], [0.6, 0.8, 0.0], [0.0, 0.6, 0.8]];
    let cases = [
        (log_density_at([3.0, 0.4], multivariate_normal([1.0, -1.0], COVARIANCE)), normal),
        (log_density_at([[3.0, 0.4]], multivariate_normal_cholesky([1.0, -1.0], FACTOR)), normal),
        (log_density_at([0.2, 0.3, 0.5], dirichlet([1.0, 2.0, 3.0])), (60.0_f64 * 0.3 * 0.25).ln()),
        (log_density_at([2, 0, 1], multinomial(3, [0.4, 0.0, 0.6])), (3.0_f64 * 0.16 * 0.6).ln()),
        (log_density_at(factor, lkj_cholesky(3, 1.0)), (0.8 * 2.0 / (PI * PI)).ln()),
        (log_density_at([[1.0, 0.0], [0.6, 0.8]], lkj_cholesky(2, 2.0)), (0.75_f64 * 0.64).ln()),
    ];
    for (index, (found, expected)) in cases.into_iter().enumerate() {
        assert_eq!(found.len(), 1);
        assert_close(&format!("case {index}"), found[0], expected, 1e-12);
    }
}

#[test]
fn rows_of_arguments_go_with_rows_of_data() {
    let probabilities = [[0.9, 0.1], [0.3, 0.7], [0.5, 0.5]];
    let found = log_density_at([1, 0, 1], categorical(probabilities));
    assert_eq!(found, [0.1, 0.3, 0.5].map(f64::ln));
    let found = log_density_at([[1, 0], [0, 2], [1, 1]], multinomial([1, 2, 2], probabilities));
    found.iter().zip([0.9, 0.49, 0.5]).for_each(|(x, p)| assert_close("counts", x.exp(), p, 1e-12));
    let found = log_density_at([1, 1, 1], mixture(probabilities, [bernoulli(1.0), bernoulli(0.0)]));
    found.iter().zip([0.9, 0.3, 0.5]).for_each(|(x, p)| assert_close("mixture", x.exp(), p, 1e-12));
}

#[test]
fn multinomial_draws_have_their_probabilities() {
    let model = build(|m| {
        m.param("unused", normal(0.0, 1.0));
        m.observe("y", [2, 0, 1, 1], multinomial(4, [0.5, 0.0, 0.2, 0.3]));
    });
    let draws = Chain::prior_predictive(&model, 20_000, 1).unwrap().select(["y"]).unwrap();
    assert_eq!(draws.probability(|y| y.iter().sum::<f64>() == 4.0).unwrap().value, 1.0);
    for (counts, expected) in [([2.0, 0.0, 1.0, 1.0], 0.18), ([0.0, 0.0, 1.0, 3.0], 0.0216)] {
        let share = draws.probability(|y| y == counts).unwrap();
        assert!((share.value - expected).abs() < 4.0 * share.standard_error, "{share}");
    }
}

proptest! {
    #![proptest_config(cases(16))]

    #[test]
    fn gradients_match_finite_differences(position in prop::collection::vec(-1.0..1.0, 23)) {
        let mut model = build(|m| {
            let concentrations = m.params("concentrations", 3, half_flat());
            let shares = m.params("shares", 2, dirichlet(concentrations));
            let correlation = m.param("correlation", lkj_cholesky(3, m.param("eta", half_flat())));
            let factor = m.params("scales", 3, half_flat()).diagonal().dot(correlation);
            let mean = m.params("mean", 3, flat());
            let effects = m.params("effects", 2, multivariate_normal_cholesky(mean, factor));
            let covariance = factor.dot(factor.transpose());
            let data = [[0.1, 0.5, -1.0], [2.0, 0.0, 0.3]];
            m.observe("y", data, multivariate_normal(effects, covariance));
            let components = [mean, -mean].map(|mean| multivariate_normal(mean, covariance));
            m.observe("mixed", data, mixture([0.4, 0.6], components));
            m.observe("counts", [[1, 0, 3], [2, 2, 1]], multinomial([4, 5], shares));
            m.observe("picks", [2, 0], categorical(shares));
            m.observe("mix", [0.2, 0.3, 0.5], dirichlet(concentrations));
        });
        assert_gradient("multivariate", &mut model, &position);
    }
}
