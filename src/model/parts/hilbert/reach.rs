//! The lengths that a Hilbert basis can show, and the basis that shows those of a prior.

use std::f64::consts::PI;

use super::Side;
use crate::math::order::sorted_by;
use crate::model::expr::Fault;
use crate::model::parts::process::{Covariance, Form, per_input};
use crate::model::{Builder, Expr};

/// The share of a length's prior that a chosen basis may leave out at either end.
const TAIL: f64 = 0.025;
/// A signal that is too fine for the basis passes for noise, and leaves no strain. So the waves go on into this
/// tail of the prior, where that takes at most [`LEAST_ROOM`] times as many.
const FAR_TAIL: f64 = 0.001;
/// A narrow prior still gets this much room about its median. Precise data would show the little
/// that a basis misses at its very limit.
const LEAST_ROOM: f64 = 2.0;
/// A basis that is chosen has no more waves than this, as it could hardly be sampled.
const MOST_WAVES: f64 = 10_000.0;

/// A kernel's length along one input, and what it asks of a basis. At these limits the basis misses
/// 2% of the variance of the roughest kernel, and 0.5% of that of the smoothest.
struct Demand<'m> {
    input: usize,
    length: Expr<'m>,
    /// The least product of the highest frequency and the length.
    frequency: f64,
    /// The fewest lengths from a point to a wall.
    clearance: f64,
}

/// One for each input of each term of a kernel that has a spectrum.
fn demands<'m>(kernel: &Covariance<'m>, like: Expr<'m>, inputs: usize) -> Vec<Demand<'m>> {
    match &kernel.0 {
        Form::Sum(pair) => pair.iter().flat_map(|term| demands(term, like, inputs)).collect(),
        Form::Radial(smoothness, [_, length]) => {
            // The spectrum is Student's t with twice the smoothness for its degrees.
            let (frequency, clearance) = match *smoothness {
                f64::INFINITY => (3.0, 1.6),
                2.5.. => (4.8, 1.8),
                1.5.. => (5.8, 1.9),
                _ => (32.0, 2.0),
            };
            let lengths = per_input("length", like.lift(length.clone()), inputs);
            let each = lengths.into_iter().enumerate();
            each.map(|(input, length)| Demand { input, length, frequency, clearance }).collect()
        }
        _ => Vec::new(),
    }
}

/// How far the kernel strains the waves, and how far the walls. Above 1, it is more than they can show.
pub(super) fn strains<'m>(
    kernel: &Covariance<'m>,
    like: Expr<'m>,
    points: &[Vec<f64>],
    sides: &[Side],
) -> [Expr<'m>; 2] {
    let [mut of_waves, mut of_walls] = [like.lift(0.0); 2];
    for demand in demands(kernel, like, sides.len()) {
        let Side { low, high, waves } = sides[demand.input];
        let highest = PI * waves as f64 / (high - low);
        let gaps = points[demand.input].iter().map(|x| (x - low).min(high - x));
        let nearest = gaps.fold(f64::INFINITY, f64::min);
        of_waves = of_waves.max(demand.frequency / highest / demand.length);
        of_walls = of_walls.max(demand.clearance / nearest * demand.length);
    }
    [of_waves, of_walls]
}

/// The walls and waves that show, within these ranges, the lengths that the prior makes likely.
pub(super) fn choose<'m>(
    builder: &'m Builder,
    kernel: &Covariance<'m>,
    ranges: &[(f64, f64)],
) -> Result<Vec<Side>, Fault> {
    let demands = demands(kernel, builder.data(0.0), ranges.len());
    let lengths = builder.stack(&Vec::from_iter(demands.iter().map(|demand| demand.length)));
    let draws = builder.prior_draws(lengths).map_err(|cause| {
        format!("a Hilbert basis is chosen by the prior of the length, but {cause}. Or give `hilbert_process` the walls and the waves")
    })?;
    let mut margins = vec![0.0_f64; ranges.len()];
    let mut frequencies = vec![0.0_f64; ranges.len()];
    for (k, demand) in demands.iter().enumerate() {
        let lengths = sorted_by(draws.iter().map(|draw| draw[k]), |&length| length);
        let quantile = |share: f64| lengths[(share * lengths.len() as f64) as usize];
        let shortest =
            quantile(FAR_TAIL).max(quantile(TAIL) / LEAST_ROOM).min(quantile(0.5) / LEAST_ROOM);
        let longest = quantile(1.0 - TAIL).max(quantile(0.5) * LEAST_ROOM);
        margins[demand.input] = margins[demand.input].max(demand.clearance * longest);
        frequencies[demand.input] = frequencies[demand.input].max(demand.frequency / shortest);
    }

    let mut sides = Vec::new();
    let mut count = 1.0;
    for ((&(low, high), margin), frequency) in ranges.iter().zip(margins).zip(frequencies) {
        // With two digits, the walls do not depend on how a platform rounds.
        let margin = format!("{:.1e}", 1.05 * margin).parse().unwrap_or(margin);
        let waves = (frequency * (high - low + 2.0 * margin) / PI).ceil().max(1.0);
        count *= waves;
        sides.push(Side { low: low - margin, high: high + margin, waves: waves as usize });
    }
    if count > MOST_WAVES {
        return Err(format!(
            "the prior of the length needs {count:.0} waves, and the limit is {MOST_WAVES}: keep it from very short and very long lengths, as `inverse_gamma` does, or give `hilbert_process` the walls and the waves"
        ));
    }
    Ok(sides)
}
