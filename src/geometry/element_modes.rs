//! Single elements of a vector that have two modes given the rest, as an effect has whose rows disagree under heavy tails.
//!
//! Their combinations are too many for any search. But the elements of such a vector hardly depend on each other, so
//! moving them all at once shows the slope of each one's own conditional density, for one gradient.

use std::ops::Range;

use super::Gaussian;
use super::modes::Mode;
use crate::Result;
use crate::density::Target;
use crate::math::special::log_sum_exp;
use crate::stats;

/// A shorter vector is left to the search for modes, and only so many vectors are scanned.
const SHORTEST: usize = 5;
const MOST_VECTORS: usize = 8;
/// The shifts, in standard deviations of the vector's elements, grow from the first by this ratio to about seven.
const FIRST_SHIFT: f64 = 0.1;
const RATIO: f64 = 1.3;
const SHIFTS: i32 = 17;
const BISECTIONS: usize = 6;
/// Each peak costs an evaluation to confirm, and each element one in every transition.
const MOST_PEAKS: usize = 3;
const MOST_ELEMENTS: usize = 64;
/// A peak with less of an element's mass is left out.
const LEAST_SHARE: f64 = 1e-3;

/// Two shifts of an element between which its slope turns from up to down, with the slopes there.
#[derive(Clone, Copy)]
struct Bracket {
    shifts: [f64; 2],
    slopes: [f64; 2],
}

/// For each element that has several modes at this position, those.
pub(crate) fn element_modes(position: &[f64], target: &mut Target) -> Result<Vec<Vec<Mode>>> {
    let variables = target.parameters().variables().iter();
    let vectors =
        variables.filter(|x| x.constraint.is_elementwise() && x.coordinates.len() >= SHORTEST);
    let mut sets = Vec::new();
    for vector in Vec::from_iter(vectors.take(MOST_VECTORS).map(|x| x.coordinates.clone())) {
        let mut elements = scan(vector, position, target)?;
        elements.truncate(MOST_ELEMENTS - sets.len());
        narrow(&mut elements, position, target)?;
        for (coordinate, brackets) in elements {
            let modes = weighed(coordinate, &brackets, position, target)?;
            if modes.len() > 1 {
                sets.push(modes);
            }
        }
    }
    Ok(sets)
}

/// The gradient, or NaNs where the density is not finite.
fn slopes(position: &[f64], target: &mut Target) -> Result<Vec<f64>> {
    let mut gradient = vec![0.0; position.len()];
    if !target.log_density_with_gradient(position, &mut gradient)?.is_finite() {
        gradient.fill(f64::NAN);
    }
    Ok(gradient)
}

/// The coordinates of a vector that show several peaks, with a bracket for each.
fn scan(
    vector: Range<usize>,
    position: &[f64],
    target: &mut Target,
) -> Result<Vec<(usize, Vec<Bracket>)>> {
    let unit = FIRST_SHIFT * stats::sd(&[&position[vector.clone()]]);
    let outwards = (0..SHIFTS).map(|k| unit * RATIO.powi(k));
    let mut found = vec![Vec::new(); vector.len()];
    let mut last = (f64::NAN, vec![f64::NAN; position.len()]);
    for shift in outwards.clone().rev().map(|shift| -shift).chain(outwards) {
        let mut moved = position.to_vec();
        for x in &mut moved[vector.clone()] {
            *x += shift;
        }
        let now = slopes(&moved, target)?;
        let (last_shift, before) = &last;
        for (brackets, k) in found.iter_mut().zip(vector.clone()) {
            if before[k] > 0.0 && now[k] <= 0.0 && brackets.len() < MOST_PEAKS {
                brackets
                    .push(Bracket { shifts: [*last_shift, shift], slopes: [before[k], now[k]] });
            }
        }
        last = (shift, now);
    }
    Ok(vector.zip(found).filter(|(_, brackets)| brackets.len() > 1).collect())
}

/// Bisects the first bracket of every element at once, and so on.
fn narrow(
    elements: &mut [(usize, Vec<Bracket>)],
    position: &[f64],
    target: &mut Target,
) -> Result<()> {
    let most = elements.iter().map(|(_, brackets)| brackets.len()).max().unwrap_or(0);
    for peak in (0..most).flat_map(|peak| [peak; BISECTIONS]) {
        let mut moved = position.to_vec();
        for (k, brackets) in elements.iter() {
            moved[*k] += brackets.get(peak).map_or(0.0, Bracket::middle);
        }
        let now = slopes(&moved, target)?;
        for (k, brackets) in elements.iter_mut() {
            if let Some(bracket) = brackets.get_mut(peak) {
                let end = if now[*k] > 0.0 { 0 } else { 1 };
                bracket.shifts[end] = bracket.middle();
                bracket.slopes[end] = now[*k];
            }
        }
    }
    Ok(())
}

impl Bracket {
    fn middle(&self) -> f64 {
        0.5 * (self.shifts[0] + self.shifts[1])
    }

    /// That of a normal distribution with its curvature.
    fn sd(&self) -> f64 {
        ((self.shifts[1] - self.shifts[0]) / (self.slopes[0] - self.slopes[1])).sqrt()
    }
}

/// The peaks that have mass when only their own element moves, the heaviest first.
fn weighed(
    coordinate: usize,
    brackets: &[Bracket],
    position: &[f64],
    target: &mut Target,
) -> Result<Vec<Mode>> {
    let mut modes = Vec::new();
    for bracket in brackets.iter().filter(|bracket| bracket.sd().is_normal()) {
        let mut moved = position.to_vec();
        moved[coordinate] += bracket.middle();
        let gaussian = Gaussian::diagonal(&[bracket.sd()]).about(&[moved[coordinate]]);
        modes.push(Mode { first: coordinate, ..Mode::new(gaussian, target.log_density(&moved)?) });
    }
    let total = log_sum_exp(&Vec::from_iter(modes.iter().map(Mode::log_mass)));
    for mode in &mut modes {
        mode.share = (mode.log_mass() - total).exp();
    }
    modes.retain(|mode| mode.share > LEAST_SHARE);
    modes.sort_by(|a, b| b.share.total_cmp(&a.share));
    Ok(modes)
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::density::{Point, density_with_gradient};

    #[test]
    fn only_the_element_whose_two_rows_disagree_has_two_modes() {
        let rows = [[-2.0, -1.9], [0.0, 0.1], [-1.0, 3.0], [1.0, 1.1], [2.5, 2.4], [0.5, 0.5]];
        let mut cauchy = density_with_gradient(rows.len(), |x, gradient| {
            let mut total = 0.0;
            for (k, y) in rows.iter().enumerate().flat_map(|(k, pair)| pair.map(|y| (k, y))) {
                let z = (x[k] - y) / 0.1;
                total -= f64::ln_1p(z * z);
                gradient[k] -= 20.0 * z / (1.0 + z * z);
            }
            total
        });
        let position = rows.map(|pair| pair[0]);
        let mut point = Point::new(&mut cauchy, &position).unwrap();
        let sets = element_modes(&position, &mut Target::new(&mut cauchy, &mut point)).unwrap();
        let [modes] = &sets[..] else { panic!("{sets:?}") };
        assert_eq!((modes.len(), modes[0].first), (2, 2));
        assert_abs_diff_eq!(modes[0].centre()[0] + modes[1].centre()[0], 2.0, epsilon = 0.03);
        assert_abs_diff_eq!(modes[0].share, 0.5, epsilon = 0.05);
    }
}
