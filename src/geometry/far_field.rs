//! Following a coordinate far out, to see whether the density has a finite integral along it.

pub(super) use super::ridge::require_finite_ridge;
use super::search::Search;
use crate::density::{Chart, Constraint, Target};
use crate::math::optimise::Candidate;
use crate::math::vector::add_scaled;
use crate::{Error, Result};

/// A density that has fallen this far is done with, even if it were to level off later.
const DEEP: f64 = 500.0;
/// A fall of less than this at the first probe is slow.
const SLOW: f64 = 20.0;
/// No power of the distance rises by this much in one stage.
const STEEP: f64 = 60.0;

/// Fails if the mass beyond some point never shrinks as the point moves out, either way, while the
/// other coordinates stay. Says whether it falls so slowly that they should be let go too.
pub(crate) fn require_proper(
    target: &mut Target,
    from: &Candidate,
    coordinate: usize,
    scale: f64,
) -> Result<bool> {
    let mut is_slow = false;
    let parameters = target.parameters();
    let constraint = parameters.variable_at(parameters.coordinate_element(coordinate)).constraint;
    for side in [1.0, -1.0] {
        let (mut position, mut levels) = (from.position.clone(), Vec::new());
        for k in 0..6 {
            // Any other coordinate is a logarithm already. A real one is judged on that scale too.
            let (distance, log_width) = match constraint {
                Constraint::Real => {
                    let factor = 100_f64.powi(1 << k);
                    (scale * factor, factor.ln())
                }
                _ => (8.0 * f64::from(1 << k), 0.0),
            };
            position[coordinate] = from.position[coordinate] + side * distance;
            let value = target.log_density(&position)?;
            is_slow |= k == 0 && side > 0.0 && value > from.value - SLOW;
            if value < from.value - DEEP {
                levels.truncate(if value.is_finite() { 0 } else { levels.len() });
                break;
            }
            levels.push(value + log_width);
        }
        let is_level = |pair: &[f64]| pair[1] > pair[0] - 1e-6 - 1e-12 * pair[0].abs();
        // Only overflow may end the probes early, and not a wall that is near.
        if levels.len() >= 5 && levels[3..].windows(2).all(is_level) {
            return Err(endless(target, coordinate, side));
        }
    }
    Ok(is_slow)
}

fn endless(target: &Target, coordinate: usize, side: f64) -> Error {
    let (name, way) = (
        target.parameters().coordinate_name(coordinate),
        if side > 0.0 { "grows" } else { "falls" },
    );
    Error::Improper { symptom: format!("it does not die away as `{name}` {way}") }
}

/// Fails if the marginal density of a coordinate, by Laplace's formula, has no finite integral.
pub(crate) fn require_proper_margin(
    target: &mut Target,
    from: &Candidate,
    coordinate: usize,
    scales: &[f64],
) -> Result<()> {
    let (all, others) = (target.parameters(), target.parameters().of_coordinates(Some(coordinate)));
    let is_real =
        all.variable_at(all.coordinate_element(coordinate)).constraint == Constraint::Real;
    // A real coordinate may be a logarithm too, so it is followed in both ways.
    let ways = [(1.0, true), (-1.0, true), (1.0, false), (-1.0, false)];
    'ways: for (side, is_logarithm) in
        ways.into_iter().filter(|&(_, is_logarithm)| is_logarithm || is_real)
    {
        let without = |all: &[f64]| [&all[..coordinate], &all[coordinate + 1..]].concat();
        let (mut scales_now, mut rest, mut drift) =
            (without(scales), without(&from.position), vec![0.0; others.len()]);
        let (mut levels, mut heights) = (Vec::new(), Vec::new());
        for stage in 1..=4 {
            let (distance, growth) = if is_logarithm {
                (4.0 * f64::from(stage), 1.0)
            } else {
                (scales[coordinate] * 1e3_f64.powi(stage), 1e3)
            };
            let mut slopes = from.position.clone();
            let mut evaluate = |rest: &[f64], gradient: Option<&mut [f64]>| {
                let position = [
                    &rest[..coordinate],
                    &[from.position[coordinate] + side * distance],
                    &rest[coordinate..],
                ]
                .concat();
                let value =
                    target.evaluate(&position, gradient.is_some().then_some(&mut slopes))?;
                gradient
                    .into_iter()
                    .for_each(|gradient| gradient.copy_from_slice(&without(&slopes)));
                Ok(value)
            };
            let mut carried = rest.clone();
            add_scaled(&mut carried, growth, &drift);
            let search = Chart::with(&others, &mut None, &mut evaluate, |given| {
                given.move_to(&rest, f64::NEG_INFINITY);
                let mut search = Search::new(given, &scales_now)?;
                search.climb_from_best(given, vec![rest.clone(), carried]).map(|()| search)
            })?;
            // Without a top, only a single width can be trusted.
            let Some(log_mass) = search.log_mass().filter(|_| {
                search.base.value > from.value - DEEP && (search.is_closed() || others.len() == 1)
            }) else {
                continue 'ways;
            };
            levels.push(log_mass + if is_logarithm { 0.0 } else { distance.ln() });
            if stage > 2 && levels[stage as usize - 1] < levels[stage as usize - 2] - 0.5 {
                continue 'ways;
            }
            drift = search.base.position.iter().zip(&rest).map(|(new, old)| new - old).collect();
            heights.push(search.base.value);
            (scales_now, rest) = (search.frame.spreads(), search.base.position);
        }
        // Steps of a few units show nothing of a real coordinate, unless it is a funnel's log scale.
        // A steep rise leads to mass that the search has not reached.
        let (rise, is_funnel) = (levels[3] - levels[2], heights[3] > heights[2] + 2.0);
        let is_endless =
            if is_real && is_logarithm { is_funnel && rise < 1.0 } else { rise < STEEP };
        if is_endless {
            return Err(endless(target, coordinate, side));
        }
    }
    Ok(())
}
