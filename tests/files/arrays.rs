//! Conversions to and from `ndarray`.

use crate::*;

#[test]
fn an_array_in_any_memory_order_returns_the_same_draws() {
    let chain = hamiltonian_run();
    let array = chain.to_ndarray().unwrap();
    assert_eq!(array.dim(), (2, 50, 7));
    assert_eq!(array[[1, 3, 4]], chain.draws("m[1,0]").unwrap()[1][3]);
    let transposed = array.t().as_standard_layout().into_owned();
    assert_eq!(bits(&Chain::from_ndarray(chain.names(), transposed.t()).unwrap()), bits(&chain));
}

#[test]
fn shapes_that_do_not_fit_are_refused() {
    let ragged = Chain::from_draws(["x"], vec![vec![vec![1.0]; 2], vec![vec![1.0]]]).unwrap();
    assert!(ragged.to_ndarray().unwrap_err().to_string().contains("2 in one chain and 1"));
    let wide = ndarray::Array3::<f64>::zeros((1, 1, 2));
    assert!(Chain::from_ndarray(["x"], wide.view()).unwrap_err().to_string().contains("last axis"));
}
