//! Metropolis moves to where a sampler gets only slowly: heavy tails, the necks of funnels and
//! other modes. A sampler can miss such a region for a whole run while every diagnostic passes.

mod mode_jump;
mod rescaling;
mod tail_jump;
mod with_moves;

pub use mode_jump::ModeJump;
pub use with_moves::WithMoves;
pub(super) use with_moves::WithMovesState;

use super::Target;
use crate::{Generator, Result};

/// A Metropolis-Hastings proposal in unconstrained space, for [`WithMoves`] to carry.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::sampler::{Move, WithMoves};
///
/// struct Mirror;
///
/// impl Move for Mirror {
///     fn propose(&self, from: &[f64], to: &mut [f64], _rng: &mut ergodic::Generator) -> f64 {
///         to[0] = -from[0];
///         0.0
///     }
/// }
///
/// let peaks = density(1, |x| -50.0 * (x[0].abs() - 5.0).powi(2) + 0.1 * x[0]);
/// let chain = WithMoves::new(Slice::new()).and(Mirror).on(&peaks).seed(1).run()?;
/// assert!((chain.eap()["x[0]"] - 5.0 * 0.5f64.tanh()).abs() < 0.3);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub trait Move: Send + Sync {
    /// Writes a proposal to `to`, which starts as a copy of `from`.
    ///
    /// Returns ln q(from | to) − ln q(to | from), or the log Jacobian of a move that is its own
    /// inverse, or −∞ to propose nothing.
    fn propose(&self, from: &[f64], to: &mut [f64], rng: &mut Generator) -> f64;

    /// The number of coordinates that it was made for, if it matters. Any other target is refused.
    fn dimension(&self) -> Option<usize> {
        None
    }
}

/// Tries a move, with `buffer` as room for its proposal. Says whether it was made.
pub(super) fn attempt(
    extra: &dyn Move,
    target: &mut Target,
    buffer: &mut Vec<f64>,
    rng: &mut Generator,
) -> Result<bool> {
    target.point().position().clone_into(buffer);
    let correction = extra.propose(target.point().position(), buffer, rng);
    if correction == f64::NEG_INFINITY {
        return Ok(false);
    }
    let (_, has_moved) = target.quietly(|target| target.propose(buffer, correction, rng))?;
    Ok(has_moved)
}
