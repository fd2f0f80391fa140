//! A Gaussian process as a sum of sine waves, after Solin and Särkkä (2020).

use std::f64::consts::PI;

use super::finite_data;
use super::process::{Covariance, Form, inputs, per_input, variance};
use crate::math::stream::digest;
use crate::model::distribution::normal;
use crate::model::expr::Fault;
use crate::model::{Builder, Data, Expr};

const NO_SPECTRUM: &str = "only squared-exponential and Matérn kernels and their sums have a Hilbert basis: use `latent_process`";
/// The most numbers in the basis.
const MOST_ENTRIES: usize = 200_000_000;

impl<'m> Covariance<'m> {
    /// The logarithm of the spectral density at these frequencies, which are a vector for each input.
    fn log_spectrum(&self, frequencies: &[Expr<'m>]) -> Expr<'m> {
        let (like, half) = (frequencies[0], 0.5 * frequencies.len() as f64);
        match &self.0 {
            Form::Sum(pair) => {
                pair[0].log_spectrum(frequencies).log_add_exp(pair[1].log_spectrum(frequencies))
            }
            &Form::Radial(smoothness, [ref scale, ref length]) if smoothness > 0.0 => {
                let length = per_input("length", like.lift(length.clone()), frequencies.len());
                let square: Expr = frequencies
                    .iter()
                    .zip(&length)
                    .map(|(&x, &length)| (x * length).square())
                    .sum();
                let size = variance(like.lift(scale.clone())).ln()
                    + length.iter().map(|x| x.ln()).sum::<Expr>()
                    + half * (2.0 * PI).ln();
                size + match smoothness {
                    f64::INFINITY => -0.5 * square,
                    _ => {
                        like.lift(smoothness).ln_rising(half)
                            - half * smoothness.ln()
                            - (smoothness + half) * (square * (0.5 / smoothness)).ln_1p()
                    }
                }
            }
            _ => like.fail(NO_SPECTRUM),
        }
    }
}

impl Builder {
    /// The values of a Gaussian process at many points, approximated by `waves` sine waves along each
    /// input. The cost is linear in the points. The parameters, under `name`, are the waves' whitened weights.
    ///
    /// `walls` has two ends for each input, at which the function is 0. Put them two lengths or more
    /// beyond the points, and take at least as many waves as there are lengths between them; for a
    /// Matérn kernel, twice that. To predict at new points, keep the walls.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let x = Vec::from_iter((0..500).map(|k| f64::from(k) / 50.0));
    /// let y = Vec::from_iter(x.iter().map(|x| x.sin()));
    /// let model = Model::build(|m| {
    ///     let f = m.hilbert_process("wave", &Covariance::squared_exponential(1.0, 1.5), &x, &[(-4.0, 14.0)], 16);
    ///     m.observe("y", &y, normal(f, 0.3));
    ///     m.derived("top", f.at(79));
    /// })?;
    /// assert!((sample(&model).seed(1).run()?.eap()["top"] - 1.0).abs() < 0.05);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn hilbert_process<'m>(
        &'m self,
        name: &str,
        kernel: &Covariance<'m>,
        points: impl Data,
        walls: &[(f64, f64)],
        waves: usize,
    ) -> Expr<'m> {
        let found = basis(&inputs(self.data(points)), walls, waves);
        let (basis, frequencies) =
            found.unwrap_or_else(|fault| (self.tracer.fail(fault), vec![self.data(0.0)]));
        let spread = (0.5 * kernel.log_spectrum(&frequencies)).exp();
        // A mistake so far reaches the statement through its argument, and so gets its name.
        let unit =
            if basis.is_valid() && spread.is_valid() { self.data(1.0) } else { basis + spread };
        let white = self.params(name, spread.len(), normal(0.0, unit));
        let ends = walls.iter().flat_map(|&(low, high)| [low, high]).flat_map(f64::to_le_bytes);
        self.tracer.positional.borrow_mut().insert((white.id, digest(ends)));
        basis.dot(spread * white)
    }
}

/// The waves at the points, and their frequencies along each input.
fn basis<'m>(
    inputs: &[Expr<'m>],
    walls: &[(f64, f64)],
    waves: usize,
) -> Result<(Expr<'m>, Vec<Expr<'m>>), Fault> {
    let (like, count) = (inputs[0], waves.saturating_pow(inputs.len() as u32));
    if walls.len() != inputs.len() {
        return Err(format!(
            "the points have {} inputs, but there are {} pairs of walls: give a pair for each",
            inputs.len(),
            walls.len()
        ));
    } else if !(1..=MOST_ENTRIES / like.len()).contains(&count) {
        return Err(format!(
            "there are {count} waves in all: for these points, give from 1 to {}",
            MOST_ENTRIES / like.len()
        ));
    }
    let (mut entries, mut frequencies) = (vec![1.0; like.len() * count], Vec::new());
    for (k, (&input, &(low, high))) in inputs.iter().zip(walls).enumerate() {
        let (points, width) = (finite_data("the points of a Hilbert basis", input)?, high - low);
        if let Some(x) = points.iter().find(|&&x| !(low < x && x < high && width.is_finite())) {
            return Err(format!(
                "the point {x:?} is not between the walls {low:?} and {high:?}: put those well beyond all points"
            ));
        }
        let own = Vec::from_iter(
            (0..count).map(|wave| (wave / waves.pow(k as u32) % waves + 1) as f64 * PI / width),
        );
        for (row, x) in entries.chunks_mut(count).zip(points) {
            row.iter_mut().zip(&own).for_each(|(entry, rate)| {
                *entry *= (2.0 / width).sqrt() * (rate * (x - low)).sin()
            });
        }
        frequencies.push(like.lift(own));
    }
    Ok((like.lift(entries).reshape((like.len(), count)), frequencies))
}
