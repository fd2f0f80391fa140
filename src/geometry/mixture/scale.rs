//! The scales on which a mixture can be fitted.
//!
//! Unconstrained space bends a ridge that is straight on the parameters' own scale, or on that of their
//! logarithms. Each scale is a function of the position alone, so it need not match the target's own transform.

use serde::{Deserialize, Serialize};

use super::points::{Points, select};
use crate::density::{Constraint, Parameters};
use crate::math::elementary::{exp_each, ln_each};
use crate::math::matrix::Matrix;
use crate::math::vector::add_scaled;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Scale {
    Unconstrained,
    /// The parameters' own, but for shifts and units.
    Own,
    /// Logarithms of the parameters that are positive, and else their own.
    Log,
}

/// The values that one coordinate stands for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Support {
    Line,
    HalfLine,
    /// With the lower bound in units of the width.
    Interval {
        offset: f64,
    },
}

impl Support {
    pub fn of_each(parameters: &Parameters) -> Vec<Self> {
        let mut supports = Vec::new();
        for variable in parameters.variables() {
            let (lower, upper) = variable.constraint.bounds();
            let support = match (lower.is_finite(), upper.is_finite()) {
                _ if variable.constraint == Constraint::Circular => Self::Interval { offset: -0.5 },
                _ if !variable.constraint.is_elementwise() => Self::Line,
                (false, false) => Self::Line,
                (true, true) => Self::Interval { offset: lower / (upper - lower) },
                _ => Self::HalfLine,
            };
            supports.extend(variable.coordinates.clone().map(|_| support));
        }
        supports
    }

    pub fn is_bounded(self) -> bool {
        matches!(self, Self::Interval { .. })
    }

    /// Whether its logarithm has no lower bound.
    pub fn reaches_zero(self) -> bool {
        matches!(self, Self::HalfLine | Self::Interval { offset: 0.0 })
    }

    /// The unconstrained coordinate of a value on this scale. It is not finite outside the support.
    #[inline]
    pub fn coordinate(self, scale: Scale, value: f64) -> f64 {
        let logit = |share: f64| (share / (1.0 - share)).ln();
        match (self, scale) {
            (Self::HalfLine, Scale::Own) => value.ln(),
            (Self::Interval { offset }, Scale::Log) if offset >= 0.0 => logit(value.exp() - offset),
            (Self::Interval { .. }, Scale::Own | Scale::Log) => logit(value),
            _ => value,
        }
    }
}

/// Some points on one scale.
#[derive(Clone)]
pub(super) struct Scaled {
    pub points: Points,
    /// What turns a log density on this scale into one of the position.
    pub log_jacobians: Vec<f64>,
}

impl Scaled {
    pub fn select(&self, indices: &[usize]) -> Self {
        Self {
            points: self.points.select(indices),
            log_jacobians: select(&self.log_jacobians, indices),
        }
    }
}

/// Some positions on every scale.
pub(super) struct OnEachScale([Scaled; 3]);

impl OnEachScale {
    pub fn new(positions: &Matrix, supports: &[Support]) -> Self {
        let points = Points::of_rows(positions);
        let unconstrained = Scaled { log_jacobians: vec![0.0; points.count], points };
        let mut own = unconstrained.clone();
        let mut log = unconstrained.clone();
        for (k, &support) in supports.iter().enumerate() {
            let coordinates = unconstrained.points.column(k);
            match support {
                Support::Line => {}
                Support::HalfLine => {
                    exp_each(own.points.column_mut(k));
                    add_scaled(&mut own.log_jacobians, 1.0, coordinates);
                }
                Support::Interval { offset } => {
                    let log_slopes = logistic_each(own.points.column_mut(k));
                    add_scaled(&mut own.log_jacobians, 1.0, &log_slopes);
                    add_scaled(&mut log.log_jacobians, 1.0, &log_slopes);
                    let values = log.points.column_mut(k);
                    values.copy_from_slice(own.points.column(k));
                    if offset >= 0.0 {
                        for value in values.iter_mut() {
                            *value += offset;
                        }
                        ln_each(values);
                        add_scaled(&mut log.log_jacobians, -1.0, values);
                    }
                }
            }
        }
        Self([unconstrained, own, log])
    }

    pub fn on(&self, scale: Scale) -> &Scaled {
        &self.0[scale as usize]
    }

    pub fn select(&self, indices: &[usize]) -> Self {
        Self(self.0.each_ref().map(|scaled| scaled.select(indices)))
    }

    pub fn count(&self) -> usize {
        self.0[0].points.count
    }
}

/// Applies the logistic function, and returns the logarithms of its slopes.
fn logistic_each(values: &mut [f64]) -> Vec<f64> {
    let mut sums = Vec::from_iter(values.iter().map(|x| -x.abs()));
    let mut log_slopes = sums.clone();
    exp_each(&mut sums);
    for (value, odds) in values.iter_mut().zip(&mut sums) {
        *value = if *value < 0.0 { *odds } else { 1.0 } / (1.0 + *odds);
        *odds += 1.0;
    }
    ln_each(&mut sums);
    add_scaled(&mut log_slopes, -2.0, &sums);
    log_slopes
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn each_scale_is_inverted_and_has_its_jacobian(coordinate in -8.0..8.0, offset in -1.0..2.0) {
            let positions = Matrix { columns: 1, entries: vec![coordinate, coordinate - 1e-4, coordinate + 1e-4] };
            for support in [Support::Line, Support::HalfLine, Support::Interval { offset }] {
                let all = OnEachScale::new(&positions, &[support]);
                for scale in [Scale::Unconstrained, Scale::Own, Scale::Log] {
                    let Scaled { points, log_jacobians } = all.on(scale);
                    let values = points.column(0);
                    assert_abs_diff_eq!(support.coordinate(scale, values[0]), coordinate, epsilon = 1e-9);
                    assert_abs_diff_eq!(((values[2] - values[1]) / 2e-4).ln(), log_jacobians[0], epsilon = 1e-6);
                }
            }
        }
    }
}
