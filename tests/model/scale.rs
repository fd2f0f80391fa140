//! Deep graphs, long data, and memory.

use crate::*;

#[test]
fn a_graph_of_a_million_operations_builds_runs_and_drops_on_a_small_stack() {
    let run = || {
        let mut model = build(|m| {
            let x = m.param("x", normal(0.0, 1.0));
            let (mut state, mut total) = (x, x);
            for _ in 0..333_334 {
                state = 0.5 * state + x;
                total += state;
            }
            m.add_log_prior("total", total);
        });
        let mut gradient = [0.0];
        model.unconstrained_log_density(&[0.0], true, Some(&mut gradient)).unwrap();
        // The state is (2 − 2⁻ᵗ)·x.
        assert_close("slope", gradient[0], 2.0 * 333_334.0, 1e-9);
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

fn logistic_regression(rows: usize) -> Model {
    let x: Vec<[f64; 20]> =
        (0..rows).map(|i| std::array::from_fn(|j| ((i * j) as f64).sin())).collect();
    let y: Vec<bool> = (0..rows).map(|i| i % 3 == 0).collect();
    build(|m| {
        let scale = m.param("scale", half_normal(1.0));
        let beta = m.derived("beta", scale * m.params("z", 20, normal(0.0, 1.0)));
        m.observe("y", &y, bernoulli_logit(m.matrix(&x).dot(beta)));
    })
}

#[test]
fn evaluation_allocates_nothing() {
    let (mut model, point) = (logistic_regression(100), [0.5; 21]);
    let mut evaluate = || {
        let mut out = [0.0; 21];
        model.log_density_with_gradient(&point, &mut out).unwrap();
        model.unconstrained_log_density(&point, true, Some(&mut out)).unwrap();
        model.block_log_density(&[0], &point, None).unwrap();
        model.block_log_density(&[1, 2], &point, Some(&mut out)).unwrap();
        model.constrain(&point, &mut out);
        model.unconstrain(&point, &mut out);
        model.derive(&point, &mut out[..20]);
    };
    evaluate();
    assert_eq!(allocation_counter::measure(evaluate).count_total, 0);
}

#[test]
fn clones_share_the_data() {
    const ROWS: usize = 20_000;
    let mut model = logistic_regression(ROWS);
    let expected = model.log_density(&[0.5; 21]).unwrap();
    let memory = allocation_counter::measure(|| {
        assert_eq!(model.clone().log_density(&[0.5; 21]).unwrap(), expected);
    });
    // A value and an adjoint for each row, against its 21 numbers of data.
    assert!(memory.bytes_max < 3 * 8 * ROWS as u64, "{memory:?}");
}
