//! The summary as text and as data.

use ergodic::chain::Summary;
use ergodic::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{chain_of, normals};

fn scales() -> Chain {
    let row = |z: f64| vec![z, 1e9 + z, 3e-12 * z.exp(), 2e7 * z, f64::from(z > 0.5), 0.25];
    let draws = (0..4).map(|seed| normals(500, seed).into_iter().map(row).collect());
    Chain::from_draws(["z", "offset", "tiny", "huge", "flag", "fixed"], draws.collect()).unwrap()
}

#[test]
fn the_table_is_aligned_and_its_digits_follow_the_spread() {
    let text = scales().summary().to_string();
    let expected = "\
4 chains of 500 draws

                  mean     mcse        sd           2.5%         median           97.5%  ess_bulk  ess_tail  r_hat
z                0.012    0.023     0.993         -1.874         -0.026           2.024      1865      1965  1.000  ▁▂▄▆███▆▄▂▂▁
offset  1000000000.012    0.023     0.993  999999998.126  999999999.974  1000000002.024      1865      1965  1.000  ▁▂▄▆███▆▄▂▂▁
tiny          5.06e-12  1.5e-13  6.67e-12        4.6e-13       2.92e-12       2.271e-11      1865      1965  1.000  █▃▂▁▁▁▁▁▁▁▁▁
huge               2e5    4.6e5    1.99e7        -3.75e7           -5e5          4.05e7      1865      1965  1.000  ▁▂▄▆███▆▄▂▂▁
flag             0.305    0.011     0.461          0.000          0.000           1.000      1731         -  1.000  █▄
fixed            0.250        -      0.00          0.250          0.250           0.250         -         -      -  █

Warning: The sampler is stuck";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn a_long_table_is_shortened_and_keeps_the_worst_row() {
    let mut columns: Vec<Vec<f64>> = (0..200).map(|seed| normals(100, seed)).collect();
    columns[150].sort_by(f64::total_cmp);
    let names = (0..199).map(|index| format!("b[{index}]")).chain(["sigma".to_owned()]);
    let rows = (0..100).map(|draw| columns.iter().map(|column| column[draw]).collect());
    let summary = Chain::from_draws(names, vec![rows.collect()]).unwrap().summary();
    let text = summary.to_string();
    assert!(text.lines().count() < 25, "{text}");
    assert!(["\nb[0] ", "\nb[150] ", "\nsigma ", "of 200 rows"].iter().all(|s| text.contains(s)));
    assert_eq!(format!("{summary:#}").matches("\nb[").count(), 199);
}

#[test]
fn a_summary_survives_json() {
    let through_json = |summary: &Summary| -> Summary {
        serde_json::from_str(&serde_json::to_string(summary).unwrap()).unwrap()
    };
    let summary = scales().summary();
    assert_eq!(through_json(&summary), summary);
    assert!(through_json(&chain_of([[]]).summary())["x"].mean.is_nan());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_draws_cause_a_panic(chains in prop_oneof![
        chains_of(prop::num::f64::ANY.boxed()),
        chains_of((prop::num::f64::NORMAL | prop::num::f64::SUBNORMAL).boxed()),
        chains_of((0..3_u8).prop_map(|k| 1.5 + f64::from(k) * f64::EPSILON).boxed()),
        chains_of(prop::sample::select(vec![f64::MIN, f64::MAX, 0.0, -0.0]).boxed()),
    ]) {
        let chain = chain_of(&chains);
        prop_assert!(chain.summary().to_string().contains("r_hat"));
        prop_assert_eq!(chain.autocorrelation("x", usize::MAX).unwrap().len(), chains.len());
        prop_assert!(chain.mcse_quantile(0.01).unwrap()["x"].is_none_or(|error| error >= 0.0));
        if let Ok(range) = chain.highest_density_interval(0.999) {
            let mode = chain.marginal_mode()["x"];
            prop_assert!(mode.is_nan() || (range["x"].lower..=range["x"].upper).contains(&mode));
        }
    }
}

fn chains_of(draw: BoxedStrategy<f64>) -> impl Strategy<Value = Vec<Vec<f64>>> {
    prop::collection::vec(prop::collection::vec(draw, 0..120), 1..4)
}

#[test]
fn a_quantity_that_is_constant_to_rounding_is_a_constant() {
    let model = Model::build(|m| {
        let factor = m.param("factor", lkj_cholesky(4, 2.0));
        m.derived("correlation", factor.dot(factor.transpose()));
    })
    .unwrap();
    let chain = sample(&model).seed(1).run().unwrap();
    let (name, summary) = ("correlation[3,3]", chain.summary());
    assert!(chain.draws(name).unwrap()[0].iter().any(|&x| x != 1.0));
    let row = &summary[name];
    assert_eq!((row.sd, row.upper - row.lower), (0.0, 0.0));
    assert_eq!([row.ess_bulk, row.ess_tail, row.r_hat, row.mcse_mean, row.mcse_sd], [None; 5]);
    assert_eq!(chain.mcse_quantile(0.5).unwrap()[name], None);
    assert_eq!(chain.autocorrelation(name, 1).unwrap()[0], None);
    assert!(chain.correlation(name, "correlation[0,1]").unwrap().is_nan());
    assert!(!summary.to_string().contains("1.00000"), "{summary}");

    // Chains that round in their own ways do not disagree, but counts that differ in their last digit do.
    let apart = |low: f64, high: f64| {
        let chains = [low, high].map(|x| vec![vec![x]; 100]).to_vec();
        Chain::from_draws(["x"], chains).unwrap().summary()["x"].r_hat
    };
    assert_eq!(apart(1.0, 1.0_f64.next_up()), None);
    assert_eq!(apart(1e15, 1e15 + 1.0), Some(f64::INFINITY));
}
