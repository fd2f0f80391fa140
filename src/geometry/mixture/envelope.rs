//! The broad distribution that a survey tempers from.

use std::f64::consts::PI;

use rand::RngExt;
use rand_distr::{Cauchy, Open01};
use serde::{Deserialize, Serialize};

use super::scale::{Scale, Support};
use crate::Generator;
use crate::geometry::Gaussian;
use crate::math::matrix::Matrix;
use crate::math::special::softplus;

/// A Cauchy is this many times as wide as the seeds.
const WIDENING: f64 = 5.0;

/// Its coordinates are independent: uniform between bounds, and else Cauchy.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Envelope(Vec<Margin>);

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Margin {
    Uniform,
    Cauchy { centre: f64, scale: f64 },
}

impl Envelope {
    /// One that covers the seeds, of which there must be one.
    pub fn new(supports: &[Support], seeds: &[Gaussian]) -> Self {
        let spreads = Vec::from_iter(seeds.iter().map(Gaussian::spreads));
        let mut margins = Vec::new();
        for (k, support) in supports.iter().enumerate() {
            let mut lowest = f64::INFINITY;
            let mut highest = f64::NEG_INFINITY;
            for (seed, spreads) in seeds.iter().zip(&spreads) {
                lowest = lowest.min(seed.centre[k] - WIDENING * spreads[k]);
                highest = highest.max(seed.centre[k] + WIDENING * spreads[k]);
            }
            margins.push(if support.is_bounded() {
                Margin::Uniform
            } else {
                Margin::Cauchy { centre: 0.5 * (lowest + highest), scale: 0.5 * (highest - lowest) }
            });
        }
        Self(margins)
    }

    /// The rough width of each margin, in unconstrained space.
    pub fn scales(&self) -> Vec<f64> {
        let scale = |margin: &Margin| match *margin {
            Margin::Uniform => 1.0,
            Margin::Cauchy { scale, .. } => scale,
        };
        self.0.iter().map(scale).collect()
    }

    pub fn draw(&self, count: usize, rng: &mut Generator) -> Matrix {
        let unit = Support::Interval { offset: 0.0 };
        let standard = Cauchy::new(0.0, 1.0).expect("its scale is positive");
        let mut positions = Matrix::zeros(count, self.0.len());
        for position in positions.rows_mut() {
            for (x, &margin) in position.iter_mut().zip(&self.0) {
                *x = match margin {
                    Margin::Uniform => unit.coordinate(Scale::Own, rng.sample(Open01)),
                    Margin::Cauchy { centre, scale } => {
                        centre + scale * rng.sample::<f64, _>(standard)
                    }
                };
            }
        }
        positions
    }

    pub fn log_density(&self, position: &[f64]) -> f64 {
        let each = position.iter().zip(&self.0).map(|(&x, &margin)| match margin {
            Margin::Uniform => x - 2.0 * softplus(x),
            Margin::Cauchy { centre, scale } => {
                -(PI * scale * (1.0 + ((x - centre) / scale).powi(2))).ln()
            }
        });
        each.sum()
    }
}
