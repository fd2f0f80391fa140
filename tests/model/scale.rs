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

#[test]
fn threads_that_share_a_likelihood_change_no_draw() {
    const ROWS: usize = 150_000;
    let x = Vec::from_iter((0..ROWS).map(|k| (k as f64).sin()));
    let (y, group) = (
        Vec::from_iter((0..ROWS).map(|k| f64::from(k * k % 7 < 3))),
        Vec::from_iter((0..ROWS).map(|k| k % 3)),
    );
    let mut model = Model::build(|m| {
        let (levels, slope) = (m.params("levels", 3, flat()), m.param("slope", flat()));
        m.observe("y", &y, bernoulli_logit(levels.gather(&group) + slope * &x));
    })
    .unwrap();
    let (values, mut exact, mut gradient) = ([0.1, -0.2, 0.3, 0.5], [0.0; 5], [0.0; 4]);
    for k in 0..ROWS {
        let odds = (values[k % 3] + values[3] * x[k]).exp();
        let residual = y[k] - odds / (1.0 + odds);
        (exact[k % 3], exact[3]) = (exact[k % 3] + residual, exact[3] + residual * x[k]);
        exact[4] += y[k] * odds.ln() - odds.ln_1p();
    }
    let value = model.log_density_with_gradient(&values, &mut gradient).unwrap().unwrap();
    assert!(
        gradient
            .iter()
            .chain([&value])
            .zip(exact)
            .all(|(found, exact)| (found - exact).abs() < 1e-6)
    );

    let run = Nuts::new()
        .step_size(0.001)
        .max_depth(2)
        .on(&model)
        .chains(1)
        .seed(1)
        .warmup(0)
        .draws(20)
        .starts(vec![values.to_vec()]);
    let [one, two, five] = [1, 2, 5].map(|threads| run.clone().threads(threads).run().unwrap());
    assert!(one == two && one == five && one.sd()["slope"] > 0.0);
}

#[test]
fn observations_that_are_scored_in_blocks_score_as_they_do_at_once() {
    let y = Vec::from_iter((0..900).map(|k| 3.0 * f64::from(k / 3 % 2) + f64::from(k * k).sin()));
    let model = Model::build(|m| {
        let labels = m.params("z", 300, bernoulli(m.param("share", beta(2.0, 2.0))));
        let shift = labels.gather(Vec::from_iter((0..900).map(|k| k % 300)))
            * m.param("shift", normal(3.0, 1.0));
        m.observe("y", &y, normal(shift, 2.0));
    })
    .unwrap();
    let chain = sample(&model).seed(1).draws(1000).run().unwrap();
    let (streamed, whole) = (
        chain.loo(&model).unwrap(),
        ergodic::chain::Elpd::loo(&chain.log_likelihood(&model).unwrap()).unwrap(),
    );
    approx::assert_abs_diff_eq!(
        streamed.pointwise.values(),
        whole.pointwise.values(),
        epsilon = 1e-9
    );
}
