//! The map from unconstrained coordinates to each constraint's values, one row at a time.
//!
//! A row with a fixed sum and a Cholesky row (which ends at its diagonal) have one coordinate fewer
//! than values. Log Jacobians come from the coordinates, so they stay exact where a value has rounded
//! to its bound.

use std::f64::consts::{LN_2, PI};

use super::Constraint;
use crate::math::special::{logistic, softplus, wrapped};
use crate::math::vector::sum;

/// An angle is mapped as its offset from the middle of its turn.
const TURN: Constraint = Constraint::Interval(-PI, PI);

impl Constraint {
    /// Writes the values at `position` and returns the log Jacobian.
    #[inline]
    pub(crate) fn constrain(self, position: &[f64], values: &mut [f64]) -> f64 {
        let mut log_jacobian = 0.0;
        match self {
            Self::Real | Self::Integer(..) => values.copy_from_slice(position),
            Self::Circular => log_jacobian = TURN.constrain(position, values),
            Self::Positive | Self::Interval(..) => {
                for (value, &u) in values.iter_mut().zip(position) {
                    let (x, log_slope) = constrain_scalar(u, self.bounds());
                    *value = x;
                    log_jacobian += log_slope;
                }
            }
            Self::Ordered | Self::PositiveOrdered => {
                let mut bounds = self.bounds();
                for (value, &u) in values.iter_mut().zip(position) {
                    let (x, log_slope) = constrain_scalar(u, bounds);
                    (*value, bounds.0) = (x, x);
                    log_jacobian += log_slope;
                }
            }
            // Stick breaking, whose Jacobian is the product of all the pieces.
            Self::Simplex => {
                let mut log_rest = 0.0;
                for (index, &u) in position.iter().enumerate() {
                    let odds = u - even_split(position.len(), index);
                    let log_piece = log_rest - softplus(-odds);
                    values[index] = log_piece.exp();
                    log_jacobian += log_piece;
                    log_rest -= softplus(odds);
                }
                values[position.len()] = log_rest.exp();
                log_jacobian += log_rest;
            }
            // A reflection, which keeps lengths and angles.
            Self::SumToZero => {
                let (total, [each, last]) = (sum(position), reflection(position.len()));
                values.iter_mut().zip(position).for_each(|(value, u)| *value = u - each * total);
                values[position.len()] = -last * total;
                log_jacobian = last.ln();
            }
            // Each element takes the share tanh(u) of the length that is left.
            Self::CorrelationCholesky => {
                let mut log_rest: f64 = 0.0;
                for (value, &u) in values.iter_mut().zip(position) {
                    *value = u.tanh() * log_rest.exp();
                    let log_sech = LN_2 - u.abs() - softplus(-2.0 * u.abs());
                    log_jacobian += log_rest + 2.0 * log_sech;
                    log_rest += log_sech;
                }
                values[position.len()] = log_rest.exp();
            }
        }
        log_jacobian
    }

    /// The inverse of [`constrain`](Self::constrain).
    pub(crate) fn unconstrain(self, values: &[f64], position: &mut [f64]) {
        let count = position.len();
        match self {
            Self::Real | Self::Integer(..) => position.copy_from_slice(values),
            Self::Circular => {
                for (u, &x) in position.iter_mut().zip(values) {
                    *u = unconstrain_scalar(
                        wrapped(x).clamp((-PI).next_up(), PI.next_down()),
                        TURN.bounds(),
                    );
                }
            }
            Self::Positive | Self::Interval(..) | Self::Ordered | Self::PositiveOrdered => {
                let mut bounds = self.bounds();
                for (u, &x) in position.iter_mut().zip(values) {
                    *u = unconstrain_scalar(x, bounds);
                    if !self.is_elementwise() {
                        bounds.0 = x;
                    }
                }
            }
            Self::SumToZero => {
                let [each, last] = reflection(count);
                position
                    .iter_mut()
                    .zip(values)
                    .for_each(|(u, x)| *u = x - each / last * values[count]);
            }
            Self::Simplex => {
                let mut rest = values[count];
                for index in (0..count).rev() {
                    position[index] = values[index].ln() - rest.ln() + even_split(count, index);
                    rest += values[index];
                }
            }
            Self::CorrelationCholesky => {
                let mut rest = values[count];
                for index in (0..count).rev() {
                    position[index] = (values[index] / rest).asinh();
                    rest = rest.hypot(values[index]);
                }
            }
        }
    }

    /// The chain rule: turns the gradient `by_value` into the gradient `by_position`, adding
    /// `jacobian` (1 or 0) times that of the log Jacobian.
    #[inline]
    pub(crate) fn pull_back(
        self,
        position: &[f64],
        values: &[f64],
        by_value: &[f64],
        jacobian: f64,
        by_position: &mut [f64],
    ) {
        let count = position.len();
        match self {
            Self::Real => by_position.copy_from_slice(by_value),
            Self::Integer(..) => by_position.fill(0.0),
            Self::Circular => {
                for ((by_u, by_x), &u) in by_position.iter_mut().zip(by_value).zip(position) {
                    let (share, rest) = (logistic(u), logistic(-u));
                    *by_u = by_x * 2.0 * PI * share * rest + jacobian * (rest - share);
                }
            }
            Self::Positive | Self::Interval(..) => {
                for index in 0..count {
                    let (slope, bend) =
                        scalar_slopes(position[index], values[index], self.bounds());
                    by_position[index] = by_value[index] * slope + jacobian * bend;
                }
            }
            Self::Ordered | Self::PositiveOrdered => {
                let mut later = 0.0;
                for index in (0..count).rev() {
                    later += by_value[index];
                    by_position[index] = if index == 0 && self == Self::Ordered {
                        later
                    } else {
                        later * position[index].exp() + jacobian
                    };
                }
            }
            Self::SumToZero => {
                let [each, last] = reflection(count);
                let shared = each * sum(&by_value[..count]) + last * by_value[count];
                by_position.iter_mut().zip(by_value).for_each(|(by_u, by_x)| *by_u = by_x - shared);
            }
            Self::Simplex => {
                let by_log_value = |index: usize| by_value[index] * values[index] + jacobian;
                let mut later = by_log_value(count);
                for index in (0..count).rev() {
                    let odds = position[index] - even_split(count, index);
                    by_position[index] =
                        by_log_value(index) * logistic(-odds) - later * logistic(odds);
                    later += by_log_value(index);
                }
            }
            Self::CorrelationCholesky => {
                let mut rest = values[count];
                let mut later = by_value[count] * rest;
                for index in (0..count).rev() {
                    let u = position[index];
                    let sech_powers = jacobian * (count + 1 - index) as f64;
                    by_position[index] =
                        by_value[index] * rest / u.cosh() - (later + sech_powers) * u.tanh();
                    later += by_value[index] * values[index];
                    rest = rest.hypot(values[index]);
                }
            }
        }
    }
}

/// The shares of the coordinates' sum that each free value gives up, and the last.
fn reflection(coordinates: usize) -> [f64; 2] {
    let root = ((coordinates + 1) as f64).sqrt();
    [(root * (root + 1.0)).recip(), root.recip()]
}

/// The shift in log odds that makes the origin the centre of the simplex.
fn even_split(coordinates: usize, index: usize) -> f64 {
    ((coordinates - index) as f64).ln()
}

/// The value between two bounds and the log of its slope.
#[inline]
fn constrain_scalar(u: f64, (lower, upper): (f64, f64)) -> (f64, f64) {
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => (u, 0.0),
        (true, false) => (lower + u.exp(), u),
        (false, true) => (upper - u.exp(), u),
        (true, true) => {
            // Measuring from the nearer bound keeps all the digits there are.
            let odds = (-u.abs()).exp();
            let share = 1.0 / (1.0 + odds);
            let gap = (upper - lower) * odds * share;
            let value = if u < 0.0 { lower + gap } else { upper - gap };
            (value, ((upper - lower) * share * share).ln() - u.abs())
        }
    }
}

fn unconstrain_scalar(x: f64, (lower, upper): (f64, f64)) -> f64 {
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => x,
        (true, false) => (x - lower).ln(),
        (false, true) => (upper - x).ln(),
        (true, true) => (x - lower).ln() - (upper - x).ln(),
    }
}

/// The derivatives by `u` of the value `x` and of the log Jacobian.
#[inline]
fn scalar_slopes(u: f64, x: f64, (lower, upper): (f64, f64)) -> (f64, f64) {
    match (lower.is_finite(), upper.is_finite()) {
        (false, false) => (1.0, 0.0),
        (true, false) => (x - lower, 1.0),
        (false, true) => (x - upper, 1.0),
        (true, true) => {
            let odds = (-u.abs()).exp();
            let share = 1.0 / (1.0 + odds);
            ((upper - lower) * odds * share * share, ((1.0 - odds) * share).copysign(-u))
        }
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Constraint::{self, *};
    use crate::math::matrix::Matrix;

    const STEP: f64 = 1e-6;

    fn constraints() -> impl Strategy<Value = Constraint> {
        proptest::sample::select(vec![
            Real,
            Positive,
            Interval(-2.0, 8.0),
            Interval(3.0, f64::INFINITY),
            Interval(f64::NEG_INFINITY, -1.0),
            Ordered,
            PositiveOrdered,
            Simplex,
            SumToZero,
            CorrelationCholesky,
        ])
    }

    fn values_at(constraint: Constraint, position: &[f64]) -> (Vec<f64>, f64) {
        let extra = usize::from(matches!(constraint, Simplex | SumToZero | CorrelationCholesky));
        let mut values = vec![0.0; position.len() + extra];
        let log_jacobian = constraint.constrain(position, &mut values);
        (values, log_jacobian)
    }

    fn slope(position: &[f64], index: usize, function: impl Fn(&[f64]) -> f64) -> f64 {
        let at = |shift: f64| {
            let mut moved = position.to_vec();
            moved[index] += shift;
            function(&moved)
        };
        (at(STEP) - at(-STEP)) / (2.0 * STEP)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn values_satisfy_the_constraint_and_map_back(
            constraint in constraints(),
            position in prop::collection::vec(-6.0..6.0, 1..6),
        ) {
            let (values, _) = values_at(constraint, &position);
            prop_assert!(constraint.contains(&values));
            let mut back = vec![0.0; position.len()];
            constraint.unconstrain(&values, &mut back);
            assert_abs_diff_eq!(back[..], position[..], epsilon = 1e-9);
        }

        #[test]
        fn log_jacobian_is_that_of_the_map(
            constraint in constraints(),
            position in prop::collection::vec(-2.0..2.0, 1..5),
        ) {
            let jacobian = Matrix::from_fn(position.len(), position.len(), &|row, column| {
                slope(&position, column, |u| values_at(constraint, u).0[row])
            });
            let expected: f64 = jacobian.gram().cholesky().unwrap().diagonal().iter().map(|x| x.ln()).sum();
            assert_abs_diff_eq!(values_at(constraint, &position).1, expected, epsilon = 1e-5);
        }

        #[test]
        fn chain_rule_matches_finite_differences(
            constraint in constraints(),
            position in prop::collection::vec(-2.0..2.0, 1..6),
            weights in prop::collection::vec(-3.0..3.0, 6),
            jacobian in prop::sample::select(vec![0.0, 1.0]),
        ) {
            let (values, _) = values_at(constraint, &position);
            let mut gradient = vec![0.0; position.len()];
            let by_value = &weights[..values.len()];
            constraint.pull_back(&position, &values, by_value, jacobian, &mut gradient);
            for (index, &derivative) in gradient.iter().enumerate() {
                let expected = slope(&position, index, |u| {
                    let (values, log_jacobian) = values_at(constraint, u);
                    crate::math::vector::dot(&values, by_value) + jacobian * log_jacobian
                });
                assert_abs_diff_eq!(derivative, expected, epsilon = 1e-6);
            }
        }
    }

    #[test]
    fn saturated_interval_keeps_its_jacobian_and_derivative() {
        let unit = Interval(0.0, 1.0);
        for u in [40.0, -40.0, 800.0, -800.0_f64] {
            let (values, log_jacobian) = values_at(unit, &[u]);
            let mut gradient = [0.0];
            unit.pull_back(&[u], &values, &[0.0], 1.0, &mut gradient);
            assert_abs_diff_eq!(log_jacobian, -u.abs(), epsilon = 1e-12);
            assert_abs_diff_eq!(gradient[0], -u.signum(), epsilon = 1e-12);
        }
    }
}
