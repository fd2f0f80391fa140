//! Repeated rows are computed once, and change neither the density nor its gradient.

use approx::assert_relative_eq;
use ergodic::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Two groups, a predictor with few values, one with many, and a count.
type Row = (usize, usize, u8, f64, u8);

/// A model that observes its rows in one statement or, so that none can be merged, one by one.
fn model(rows: &[Row], kind: usize, batch: usize) -> Model {
    let model = Model::build(|m| {
        let (a, b) = (m.params("a", 3, normal(0.0, 1.0)), m.params("b", 2, normal(0.0, 1.0)));
        let (beta, scale) =
            (m.params("beta", 2, normal(0.0, 1.0)), m.param("scale", half_normal(1.0)));
        for (number, rows) in rows.chunks(batch).enumerate() {
            let column = |of: fn(&Row) -> f64| Vec::from_iter(rows.iter().map(of));
            let design = Vec::from_iter(rows.iter().map(|row| vec![1.0, f64::from(row.2)]));
            let score = a.gather(column(|x| x.0 as f64))
                + b.gather(column(|x| x.1 as f64)) * column(|x| x.2.into())
                + m.matrix(&design).dot(beta);
            let distribution = match kind {
                0 => normal(score + beta.at(0) * column(|x| x.3), scale),
                1 => binomial_logit(3, score),
                2 => poisson_log(score),
                3 => student_t(4.0, score, scale),
                4 => ordered_logistic(score, scale * [0.0, 1.0, 2.5, 4.0]),
                5 => ordered_probit(score, scale * [0.0, 1.0, 2.5, 4.0]),
                6 => categorical_logit(
                    score.reshape((rows.len(), 1)) * (scale * [0.0, 1.0, 2.0, 3.0])
                        - scale * [0.0, 1.0, 3.0, 6.0],
                ),
                7 => student_t(3.0 + scale, score, scale).truncated(-1.0, f64::INFINITY),
                8 => negative_binomial(score.exp(), scale).truncated(0, 5),
                _ => normal(score.exp(), scale),
            };
            m.observe(&format!("y{number}"), column(|x| x.4.into()), distribution);
        }
    });
    model.unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 80, ..Default::default() })]

    #[test]
    fn merged_rows_give_the_same_density(
        mut rows in prop::collection::vec((0..3_usize, 0..2_usize, 0..2_u8, -1.0..1.0, 0..4_u8), 100..200),
        kind in 0..10_usize,
        is_sorted: bool,
        values in prop::collection::vec(0.1..1.0, 8),
    ) {
        if is_sorted {
            rows.sort_by_key(|row| row.0);
        }
        let [merged, apart] = [rows.len(), 1].map(|batch| {
            let mut gradient = vec![0.0; 8];
            let value = model(&rows, kind, batch).log_density_with_gradient(&values, &mut gradient).unwrap();
            gradient.extend(value);
            gradient
        });
        assert_relative_eq!(merged[..], apart[..], epsilon = 1e-9, max_relative = 1e-10);
    }
}
