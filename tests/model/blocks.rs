//! A block's density is the whole one up to a constant, and leaves out what it does not touch.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use proptest::prelude::*;

use crate::*;

/// Six labels, then 16 real numbers, tied together in every way that elements can be followed.
fn tangle() -> Model {
    build(|m| {
        let labels = m.params("labels", 6, categorical([0.2, 0.3, 0.5]));
        let means = m.params("means", 3, normal(0.0, 2.0));
        let table = m.params("table", (3, 3), normal(means, 1.0));
        let slopes = m.params("slopes", 2, normal(0.0, 1.0));
        let scale = m.param("scale", normal(0.0, 1.0)).exp();
        m.param("capped", normal(0.0, 1.0).restricted(-INFINITY, scale + 2.0));
        let rows: Vec<_> = (0..6).map(|k| [f64::from(k), f64::from(k).cos()]).collect();
        let mean = means.gather(labels) + m.matrix(&rows).dot(slopes);
        m.observe("y", [0.1, 2.0, -1.0, 0.4, 0.9, 1.5], normal(mean, scale));
        m.observe("pairs", [[0.0; 3]; 6], normal(table.gather(labels), 1.0));
        m.add_log_prior("neighbours", labels.slice(1..6).equals(labels.slice(0..5)));
        m.add_log_prior("ends", (labels.at(0) * labels.at(5)).sin() * table.at(1).at(2));
        let moves = table.softmax().gather(labels.slice(0..5));
        m.add_log_prior("moves", m.log_density(labels.slice(1..6), categorical(moves)));
        let joined = m.concat(&[slopes, m.data([1.0, 2.0]), means.gather([2, 2, 0]), scale]);
        m.add_log_prior("joined", (joined * [1, 2, 3, 4, 5, 6, 7, 8]).cos());
        m.add_log_prior("running", -table.column(0).cumulative_sum().square());
    })
}

fn point() -> impl Strategy<Value = Vec<f64>> {
    let labels = prop::collection::vec((0..3).prop_map(f64::from), 6);
    (labels, prop::collection::vec(-1.0..1.0, 16))
        .prop_map(|(labels, rest)| [labels, rest].concat())
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn a_block_changes_by_as_much_as_the_whole(
        block in prop::collection::btree_set(0..22_usize, 1..4),
        first in point(),
        other in point(),
    ) {
        let (mut model, block) = (tangle(), Vec::from_iter(block));
        let mut second = first.clone();
        block.iter().for_each(|&index| second[index] = other[index]);
        let [before, after] = [first, second].map(|values| {
            let (whole, expected) = value_and_gradient(&mut model, &values);
            let mut gradient = vec![f64::NAN; 22];
            let part = model.block_log_density(&block, &values, Some(&mut gradient));
            block.iter().for_each(|&k| assert_close("slope", gradient[k], expected[k], 1e-10));
            whole - part.unwrap().unwrap()
        });
        assert_close("the rest", after, before, 1e-10);
    }
}

#[test]
fn a_block_evaluates_only_the_terms_it_touches() {
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&calls);
    let mut model = build(|m| {
        let (a, b) = (m.param("a", normal(0.0, 1.0)), m.param("b", normal(0.0, 1.0)));
        let counted = b.map(move |x| (x, f64::from(counter.fetch_add(1, Relaxed) < usize::MAX)));
        m.observe("y", 1.0, normal(a, 1.0));
        m.observe("z", 1.0, normal(counted, 1.0));
    });
    for (block, expected) in [(0, 0), (1, 1)] {
        model.block_log_density(&[block], &[0.5, 0.5], None).unwrap();
        assert_eq!(calls.load(Relaxed), expected);
    }
}

#[test]
fn one_label_reads_only_its_own_observation() {
    const COUNT: usize = 5000;
    let y: Vec<f64> = (0..COUNT).map(|k| k as f64 / 1000.0).collect();
    let mut model = build(|m| {
        let means = m.params("means", 2, flat());
        let labels = m.params("labels", COUNT, categorical([0.25, 0.75]));
        m.observe("y", &y, normal(means.gather(labels), 1.0));
    });
    for label in 0..COUNT {
        // Any other label that was read would spoil the result.
        let mut values = vec![f64::NAN; 2 + COUNT];
        (values[0], values[1], values[2 + label]) = (0.0, 3.0, 1.0);
        let found = model.block_log_density(&[2 + label], &values, None).unwrap().unwrap();
        let expected = 0.75_f64.ln() - 0.5 * (y[label] - 3.0).powi(2) - 0.918_938_533_204_672_8;
        assert_close("label", found, expected, 1e-12);
    }
}
