//! Finding a jump in a density, where its change is not the integral of its gradient.

use crate::Result;
use crate::density::Target;
use crate::math::vector::dot;

/// A segment is cut into this many pieces, and the worst is then halved at most so many times.
const PIECES: u32 = 16;
const HALVINGS: u32 = 36;

/// The log density at some share of the way along a segment, and its slope by that share.
#[derive(Clone, Copy)]
struct Station {
    share: f64,
    value: f64,
    slope: f64,
}

/// What the gradient fails to explain between two stations. For a smooth density, or across a
/// kink, it shrinks with the distance between them; across a jump it does not.
fn mismatch([a, middle, b]: [Station; 3]) -> f64 {
    if [a, middle, b].iter().any(|station| !station.value.is_finite()) {
        return f64::INFINITY;
    }
    let simpson = (b.share - a.share) / 6.0 * (a.slope + 4.0 * middle.slope + b.slope);
    let mismatch = (b.value - a.value - simpson).abs();
    // A gradient that is not finite is another fault, which tells nothing of a jump.
    if mismatch.is_finite() { mismatch } else { 0.0 }
}

/// Whether the log density jumps by more than `least` between two unconstrained positions.
pub(crate) fn has_jump(from: &[f64], to: &[f64], least: f64, target: &mut Target) -> Result<bool> {
    let direction = Vec::from_iter(to.iter().zip(from).map(|(b, a)| b - a));
    let mut gradient = to.to_vec();
    let mut station = |share: f64| -> Result<Station> {
        let position =
            Vec::from_iter(from.iter().zip(&direction).map(|(x, step)| x + share * step));
        let value = target.log_density_with_gradient(&position, &mut gradient)?;
        Ok(Station { share, value, slope: dot(&gradient, &direction) })
    };
    let shares = (0..=2 * PIECES).map(|k| f64::from(k) / f64::from(2 * PIECES));
    let mut stations = shares.map(&mut station).collect::<Result<Vec<_>>>()?;
    let sizes = stations.iter().map(|x| x.value.abs()).filter(|x| x.is_finite());
    let tolerance = least + 1e-11 * sizes.fold(0.0, f64::max);
    for _ in 0..HALVINGS {
        let pieces = stations.array_windows().step_by(2).copied();
        let worst = pieces.max_by(|&a, &b| mismatch(a).total_cmp(&mismatch(b)));
        let Some([a, middle, b]) = worst.filter(|&piece| mismatch(piece) > tolerance) else {
            return Ok(false);
        };
        let quarters = [a, b].map(|end| 0.5 * (end.share + middle.share));
        stations = vec![a, station(quarters[0])?, middle, station(quarters[1])?, b];
    }
    Ok(true)
}
