//! The trial finds the kernel that suits a model.

use ergodic::prelude::*;

use crate::generated::{Generated, Spelling};

/// The share of the transitions that a kernel gets on the centred spelling.
fn share(model: u64, kernel: &str) -> f64 {
    let model = Generated::new(model).model(Spelling::Centred);
    let chain = sample(&model).seed(1).chains(1).draws(1).run().unwrap();
    chain.tuning()[0].get(kernel).map_or(0.0, |share| share[0])
}

#[test]
fn a_series_with_normal_rows_gets_the_blocked_kernel() {
    assert!(share(47, "blocked_share") > 0.5);
}

#[test]
fn a_curve_whose_stand_in_is_poor_gets_the_joint_kernel() {
    assert!(share(41, "joint_share") > 0.5);
}
