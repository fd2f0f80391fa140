//! Monte Carlo integration. Each result is an [`Estimate`], with its standard error.
//!
//! | To find | Use |
//! |---|---|
//! | an expectation under a distribution you can draw from | [`expectation`] |
//! | an integral over a box | [`sobol`], or [`plain`] or [`antithetic`] |
//! | expectations under a density you can only evaluate, and its integral | [`importance`] |
//!
//! Every function takes the caller's generator, and an integrand may return any primitive number.
//!
//! ```
//! use ergodic::{Generator, integrate};
//! use ergodic::rand::SeedableRng;
//!
//! let mut rng = Generator::seed_from_u64(1);
//! let area = integrate::sobol(&[1.0..3.0], |x| x[0] * x[0], 100_000, &mut rng)?;
//! assert!((area.value - 26.0 / 3.0).abs() < 4.0 * area.standard_error);
//! # Ok::<(), ergodic::Error>(())
//! ```

mod average;
mod boxes;
mod importance;

use std::fmt::Debug;

use num_traits::AsPrimitive;
use rand::Rng;
use rand::distr::Distribution;

pub use boxes::{antithetic, plain, sobol};
pub use importance::{ImportanceSample, importance};

use crate::control;
use crate::error::{Error, Result, require_count};
use crate::stats::Estimate;
use average::{Average, scaled};

/// The most evaluations of an integrand that one call makes.
const MOST_POINTS: usize = u32::MAX as usize;

/// The mean of `integrand` over independent draws from `distribution`.
///
/// The draws may be of any type. It is an error to ask for fewer than 2 or more than 2³² − 1, or
/// for the integrand not to be finite at one.
///
/// ```
/// use ergodic::{Generator, integrate};
/// use ergodic::rand::SeedableRng;
/// use ergodic::rand_distr::Exp1;
///
/// let mut rng = Generator::seed_from_u64(1);
/// let tail = integrate::expectation(Exp1, |&x: &f64| u8::from(x > 2.0), 10_000, &mut rng)?;
/// assert!((tail.value - f64::exp(-2.0)).abs() < 4.0 * tail.standard_error);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn expectation<T: Debug, V: AsPrimitive<f64>>(
    distribution: impl Distribution<T>,
    mut integrand: impl FnMut(&T) -> V,
    draws: usize,
    rng: &mut (impl Rng + ?Sized),
) -> Result<Estimate> {
    control::long_call(|| {
        require_count("draws", draws, 2, MOST_POINTS)?;
        let mut average = Average::default();
        for _ in 0..draws {
            average.add(evaluate(&mut integrand, &distribution.sample(rng))?);
        }
        scaled(average.checked_by(&average), 1.0)
    })
}

/// Calls the integrand and checks that its value is finite.
fn evaluate<T: Debug + ?Sized, V: AsPrimitive<f64>>(
    integrand: &mut impl FnMut(&T) -> V,
    point: &T,
) -> Result<f64> {
    control::check()?;
    let value = integrand(point).as_();
    if value.is_finite() { Ok(value) } else { Err(not_finite("the integrand", value, &point)) }
}

#[cold]
fn not_finite(function: &'static str, value: f64, point: &dyn Debug) -> Error {
    const LONGEST: usize = 300;
    let mut point = format!("{point:?}");
    if point.len() > LONGEST {
        point.replace_range(point.floor_char_boundary(LONGEST).., "...");
    }
    Error::NotFinite { function, value, point }
}
