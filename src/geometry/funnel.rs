//! Whether a peak lies in a funnel, where one coordinate sets the width of many others.
//!
//! That is the shape of a hierarchy, and it shows even where there is no graph to read. The mass lies
//! towards the funnel's mouth, and the density may rise without limit in its neck.

use rand::RngExt;

use crate::math::optimise::{Axis, Candidate, Objective, climb, slopes};
use crate::math::order::sorted_by;
use crate::math::stream::generator;
use crate::{Generator, Result};

/// The directions along which curvature is measured, and the most times that widths are fitted to it.
const PROBES: usize = 3;
const MOST_FITS: usize = 8;
/// A pull that is more than rounding.
const LEAST_PULL: f64 = 1e-6;
const MOST_SUSPECTS: usize = 4;
/// Any curved posterior has a few widths that change.
const FEWEST_WIDENED: usize = 4;
/// How far a suspect is moved down the neck, in turn.
const DEPTHS: [f64; 4] = [2.0, 6.0, 14.0, 30.0];
/// A gain in log density that is beyond doubt.
const CLEAR: f64 = 3.0;
/// The most iterations of one climb. One that is cut short can only fail to show a funnel.
const MOST_ITERATIONS: usize = 200;

pub(super) struct Funnel {
    /// The coordinate that sets the widths.
    pub scale: usize,
    /// A point in the neck that is higher than the peak. If there is none, the scale's marginal density
    /// is clearly higher one or two units away. A unit is a factor of e for a positive parameter.
    pub higher: Option<Candidate>,
}

/// Takes a failure for zero density. The probes go to wild places, where that is no fault of the density.
struct Forgiving<'a>(&'a mut dyn Objective);

impl Objective for Forgiving<'_> {
    fn value(&mut self, position: &[f64]) -> Result<f64> {
        Ok(self.0.value(position).unwrap_or(f64::NEG_INFINITY))
    }

    fn value_with_gradient(
        &mut self,
        position: &[f64],
        gradient: &mut [f64],
    ) -> Result<Option<f64>> {
        Ok(self.0.value_with_gradient(position, gradient).unwrap_or(Some(f64::NEG_INFINITY)))
    }
}

/// Looks along the coordinates that are not held, as those on a bound must be.
pub(super) fn find(
    objective: &mut dyn Objective,
    axes: &[Axis],
    peak: &Candidate,
) -> Result<Option<Funnel>> {
    let (objective, mut axes) = (&mut Forgiving(objective), axes.to_vec());
    fit_widths(objective, &mut axes, &peak.position)?;
    let pulls = pulls(objective, &axes, &peak.position)?;
    let suspects = (0..axes.len()).filter(|&k| pulls[k].abs() > LEAST_PULL);
    for k in sorted_by(suspects, |&k| -pulls[k].abs()).into_iter().take(MOST_SUSPECTS) {
        let mut others = axes.clone();
        others[k].is_whole = true;
        let mouth = pulls[k].signum();

        let mut point = peak.clone();
        for depth in DEPTHS {
            point.position[k] = peak.position[k] - mouth * depth;
            settle(objective, &others, &mut point)?;
            if point.value > peak.value + CLEAR {
                return Ok(Some(Funnel { scale: k, higher: Some(point) }));
            }
            // Each coordinate that is squeezed adds at most 1 for each unit of depth.
            if peak.value - point.value > DEPTHS[3] * axes.len() as f64 {
                break;
            }
        }

        for distance in [1.0, 2.0] {
            point.clone_from(peak);
            point.position[k] += mouth * distance;
            let settling = settle(objective, &others, &mut point)?;
            let fall = peak.value - point.value;
            if fall >= distance * axes.len() as f64 {
                break;
            }
            // The noise of a wide regression moves the mass by one unit too, but its coefficients stay in place.
            let least = if distance > 1.0 {
                0.5
            } else if settling > CLEAR {
                CLEAR
            } else {
                continue;
            };
            if widening(objective, &others, peak, &point, distance)? > fall + least {
                return Ok(Some(Funnel { scale: k, higher: None }));
            }
        }
    }
    Ok(None)
}

/// Climbs from a point that has been moved, and returns the gain.
fn settle(objective: &mut dyn Objective, axes: &[Axis], point: &mut Candidate) -> Result<f64> {
    point.value = objective.value(&point.position)?;
    let (start, mut iterations) = (point.value, 0..MOST_ITERATIONS);
    if !start.is_finite() {
        return Ok(0.0);
    }
    climb(objective, axes, point, &mut |_| iterations.next().is_none())?;
    Ok(point.value - start)
}

/// The log of the ratio of the volumes about two points, as Laplace's method gives it for a diagonal Hessian.
/// It is 0 if too few widths change to make a funnel.
fn widening(
    objective: &mut dyn Objective,
    axes: &[Axis],
    from: &Candidate,
    to: &Candidate,
    distance: f64,
) -> Result<f64> {
    let before = bends(objective, axes, &from.position)?;
    let Some((before, after)) = before.zip(bends(objective, axes, &to.position)?) else {
        return Ok(0.0);
    };
    let bent = before.iter().zip(after).filter(|(before, _)| **before > 0.0);
    // A scale explains no more than a factor of e for each unit. Beyond that the point has left a kink.
    let changes = bent.map(|(before, after)| (0.5 * (before / after).ln()).min(distance));
    let widened = changes.clone().filter(|&change| change > 0.05 * distance).count();
    Ok(if widened < FEWEST_WIDENED { 0.0 } else { changes.sum() })
}

/// Sets each scale to the width along its axis, or less where axes are coupled, by equilibrating the Hessian.
fn fit_widths(objective: &mut dyn Objective, axes: &mut [Axis], position: &[f64]) -> Result<()> {
    for _ in 0..MOST_FITS {
        // A wall is as a sharp bend.
        let bends = bends(objective, axes, position)?.unwrap_or_else(|| vec![16.0; axes.len()]);
        if axes.iter().zip(&bends).all(|(axis, bend)| axis.is_whole || (0.5..2.0).contains(bend)) {
            break;
        }
        for (axis, bend) in axes.iter_mut().zip(bends).filter(|(axis, _)| !axis.is_whole) {
            axis.scale /= bend.sqrt().clamp(0.25, 100.0);
        }
    }
    Ok(())
}

/// The length of each row of the Hessian, in scales. `None` if a wall is in the way.
fn bends(
    objective: &mut dyn Objective,
    axes: &[Axis],
    position: &[f64],
) -> Result<Option<Vec<f64>>> {
    let mut squares = vec![0.0; axes.len()];
    // The same directions everywhere, so that a normal density has exactly one shape.
    let rng = &mut generator(0, 0);
    for _ in 0..PROBES {
        let Some(sides) = probe(objective, axes, position, &|_| true, rng)? else {
            return Ok(None);
        };
        for (k, up, down) in sides {
            squares[k] += (0.5 * (up - down)).powi(2) / PROBES as f64;
        }
    }
    Ok(Some(squares.into_iter().map(f64::sqrt).collect()))
}

/// The mean slope along each axis, per scale, when the other coordinates are spread over their widths.
/// By Stein's identity it is the slope of the log of their volume.
fn pulls(objective: &mut dyn Objective, axes: &[Axis], position: &[f64]) -> Result<Vec<f64>> {
    let (mut pulls, rng) = (vec![0.0; axes.len()], &mut generator(0, 1));
    for _ in 0..PROBES {
        // Each half is moved while the other is read, or a coordinate's own skew would count.
        let halves = Vec::from_iter(axes.iter().map(|_| rng.random::<bool>()));
        for half in [false, true] {
            let sides = probe(objective, axes, position, &|k| halves[k] == half, rng)?;
            for (k, up, down) in sides.into_iter().flatten().filter(|x| halves[x.0] != half) {
                pulls[k] += (up + down) / PROBES as f64;
            }
        }
    }
    Ok(pulls)
}

/// Each free coordinate and its slopes to either side of a point, when some move by their scales at random.
fn probe(
    objective: &mut dyn Objective,
    axes: &[Axis],
    position: &[f64],
    moves: &dyn Fn(usize) -> bool,
    rng: &mut Generator,
) -> Result<Option<Vec<(usize, f64, f64)>>> {
    let free = (0..axes.len()).filter(|&k| !axes[k].is_whole);
    let (mut up, mut down) = (position.to_vec(), position.to_vec());
    for k in free.clone().filter(|&k| moves(k)) {
        let step = if rng.random() { axes[k].scale } else { -axes[k].scale };
        (up[k], down[k]) = (up[k] + step, down[k] - step);
    }
    let sides = slopes(objective, axes, up)?.zip(slopes(objective, axes, down)?);
    Ok(sides
        .map(|(up, down)| free.zip(up).zip(down).map(|((k, up), down)| (k, up, down)).collect()))
}
