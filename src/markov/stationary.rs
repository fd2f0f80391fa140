//! The stationary distribution, by the state reduction of Grassmann, Taksar and Heyman (1985).
//!
//! It never subtracts, so it stays accurate where solving π(P − I) = 0 loses every digit.

use std::iter::Sum;
use std::ops::{Add, Div, Mul};

use crate::math::matrix::Matrix;

/// The stationary distribution that lives on the closed class `states`.
pub fn solve(moves: &Matrix, states: &[usize]) -> Vec<f64> {
    let row = |&from: &usize| states.iter().map(|&to| Wide::new(moves[(from, to)], 0)).collect();
    let mut rows: Vec<Vec<Wide>> = states.iter().map(row).collect();

    // Remove the last state, turning each route through it into a direct move.
    for last in (1..states.len()).rev() {
        let (kept, removed) = rows.split_at_mut(last);
        let exits = &removed[0][..last];
        let leaving: Wide = exits.iter().copied().sum();
        for row in kept.iter_mut().filter(|row| row[last].digits > 0.0) {
            let visits = row[last] / leaving;
            row[last] = visits;
            row.iter_mut().zip(exits).for_each(|(entry, &exit)| *entry = *entry + visits * exit);
        }
    }

    // Put the states back: each gets the visits that those before it send.
    let mut weights = vec![Wide::new(1.0, 0)];
    for state in 1..states.len() {
        weights.push(weights.iter().zip(&rows).map(|(&weight, row)| weight * row[state]).sum());
    }
    let total: Wide = weights.iter().copied().sum();
    let mut distribution = vec![0.0; moves.columns];
    for (&state, weight) in states.iter().zip(weights) {
        let Wide { digits, scale } = weight / total;
        distribution[state] = libm::scalbn(digits, BITS * scale);
    }
    distribution
}

const BITS: i32 = 256;
/// 2 to the power `BITS`.
const BASE: f64 = f64::from_bits((1023 + BITS as u64) << 52);

/// The number `digits` × `BASE`^`scale`, with `digits` 0 or in [1, `BASE`).
///
/// The route between two likely states can be too improbable for an `f64`, and rounding it to 0
/// would give one of them all the mass.
#[derive(Clone, Copy)]
struct Wide {
    digits: f64,
    scale: i32,
}

impl Wide {
    /// Its scale is below any that a product of probabilities reaches.
    const ZERO: Self = Self { digits: 0.0, scale: -(1 << 20) };

    fn new(mut digits: f64, mut scale: i32) -> Self {
        if digits == 0.0 {
            return Self::ZERO;
        }
        while digits < 1.0 {
            (digits, scale) = (digits * BASE, scale - 1);
        }
        if digits >= BASE {
            (digits, scale) = (digits / BASE, scale + 1);
        }
        Self { digits, scale }
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (large, small) = if self.scale >= other.scale { (self, other) } else { (other, self) };
        match large.scale - small.scale {
            0 => Self::new(large.digits + small.digits, large.scale),
            1 => Self::new(large.digits + small.digits / BASE, large.scale),
            _ => large,
        }
    }
}

impl Mul for Wide {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(self.digits * other.digits, self.scale + other.scale)
    }
}

impl Div for Wide {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        Self::new(self.digits / other.digits, self.scale - other.scale)
    }
}

impl Sum for Wide {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}
