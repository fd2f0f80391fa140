//! A Gaussian process as a sum of sine waves, after Solin and Särkkä (2020).

mod reach;

use std::f64::consts::PI;

use super::finite_data;
use super::process::{Covariance, Form, inputs, per_input, variance};
use crate::density::{Axis, Role, Variable};
use crate::math::stream::digest;
use crate::model::distribution::normal;
use crate::model::expr::Fault;
use crate::model::{Builder, Data, Expr};

const NO_SPECTRUM: &str = "only squared-exponential and Matérn kernels and their sums have a Hilbert basis: use `latent_process`";
/// The most numbers in the basis.
const MOST_ENTRIES: usize = 200_000_000;

/// The walls along one input, and the number of waves between them.
#[derive(Clone, Copy)]
struct Side {
    low: f64,
    high: f64,
    waves: usize,
}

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
    /// The values of a Gaussian process at many points, approximated by sine waves that are chosen to
    /// show the lengths that the kernel's prior makes likely. The cost is linear in the points. The
    /// parameters, under `name`, are the waves' whitened weights.
    ///
    /// `ranges` has two ends for each input, and takes in all points, those to be predicted too. With
    /// the prior it fixes the basis, so a prediction with other ranges or another prior is an error.
    ///
    /// Each draw records `name_strain[waves]` and `name_strain[walls]`, which are above 1 where its
    /// length is too short or too long for the basis. If over a tenth of the draws are, the chain has the
    /// warning [`StrainedBasis`](crate::chain::Warning::StrainedBasis).
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let curve = |x: &[f64], y: &[Option<f64>]| Model::build(|m| {
    ///     let kernel = Covariance::squared_exponential(1.0, m.param("length", log_normal(0.5, 0.3)));
    ///     m.observe("y", y, normal(m.hilbert_process_within("wave", &kernel, x, &[(0.0, 10.0)]), 0.1));
    /// });
    /// let x = Vec::from_iter((0..100).map(|k| f64::from(k) / 10.0));
    /// let chain = sample(&curve(&x, &Vec::from_iter(x.iter().map(|x| Some(x.sin()))))?).seed(1).run()?;
    /// assert!((chain.predict(&curve(&[1.57], &[None])?, &[])?.eap()["y[0]"] - 1.0).abs() < 0.05);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn hilbert_process_within<'m>(
        &'m self,
        name: &str,
        kernel: &Covariance<'m>,
        points: impl Data,
        ranges: &[(f64, f64)],
    ) -> Expr<'m> {
        let layout = coordinates(self.data(points), ranges.len(), "ranges").and_then(|points| {
            for (along, &(low, high)) in points.iter().zip(ranges) {
                let is_within = |x: &f64| (low..=high).contains(x) && (high - low).is_finite();
                if let Some(x) = along.iter().find(|x| !is_within(x)) {
                    return Err(format!(
                        "the point {x:?} is not in a finite range from {low:?} to {high:?}: fit with a range that takes in all points, those to be predicted too"
                    ));
                }
            }
            Ok((points, reach::choose(self, kernel, ranges)?))
        });
        self.sum_of_waves(name, kernel, layout)
    }

    /// [`hilbert_process_within`](Self::hilbert_process_within) on a basis of your own, with `waves`
    /// sine waves along each input.
    ///
    /// `walls` has two ends for each input, at which the function is 0. Put them two lengths or more
    /// beyond the points, and take at least as many waves as there are lengths between them; for a
    /// Matérn kernel twice that, or for the roughest eleven times. To predict at new points, keep both.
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
        let sides = walls.iter().map(|&(low, high)| Side { low, high, waves }).collect();
        let points = coordinates(self.data(points), walls.len(), "pairs of walls");
        self.sum_of_waves(name, kernel, points.map(|points| (points, sides)))
    }

    /// `layout` is the points' coordinates along each input, and the basis along it.
    fn sum_of_waves<'m>(
        &'m self,
        name: &str,
        kernel: &Covariance<'m>,
        layout: Result<(Vec<Vec<f64>>, Vec<Side>), Fault>,
    ) -> Expr<'m> {
        let like = self.data(0.0);
        let found = layout.and_then(|(points, sides)| {
            let (basis, frequencies) = basis(like, &points, &sides)?;
            let spread = (0.5 * kernel.log_spectrum(&frequencies)).exp();
            if spread.is_valid() { Ok((points, sides, basis, spread)) } else { Err(Fault::new()) }
        });
        let (points, sides, basis, spread) = match found {
            Ok(found) => found,
            Err(fault) => return self.statement(name, || Err(fault)),
        };
        let white = self.params(name, spread.len(), normal(0.0, 1.0));
        let mut identity = Vec::from_iter(sides.iter().flat_map(|side| [side.low, side.high]));
        // The number of weights tells the waves, unless those differ by input.
        if sides.iter().any(|side| side.waves != sides[0].waves) {
            identity.extend(sides.iter().map(|side| side.waves as f64));
        }
        let identity = digest(identity.into_iter().flat_map(f64::to_le_bytes));
        self.tracer.positional.borrow_mut().insert((white.id, identity));
        self.record_strains(name, self.stack(&reach::strains(kernel, like, &points, &sides)));
        basis.dot(spread * white)
    }

    /// Records them in every draw, unless they are known to be harmless.
    fn record_strains<'m>(&'m self, name: &str, strains: Expr<'m>) {
        if strains.constant().is_some_and(|strains| strains.iter().all(|&strain| strain <= 1.0)) {
            return;
        }
        let name = format!("{name}_strain");
        self.statement(&name, || {
            let labels = Some(["waves", "walls"].map(String::from).into());
            let axes = vec![Axis { len: 2, labels, ..Axis::default() }];
            self.derived.borrow_mut().push((Variable::new(&name, axes, Role::Strain), strains.id));
            Ok(strains)
        });
    }
}

/// The coordinates of the points along each input, of which there must be as many as there are `things`.
fn coordinates(points: Expr, count: usize, things: &str) -> Result<Vec<Vec<f64>>, Fault> {
    let inputs = inputs(points);
    if inputs.len() != count {
        return Err(format!(
            "the points have {} inputs, but there are {count} {things}: give one for each",
            inputs.len()
        ));
    }
    inputs.into_iter().map(|input| finite_data("the points of a Hilbert basis", input)).collect()
}

/// The waves at the points, and their frequencies along each input.
fn basis<'m>(
    like: Expr<'m>,
    points: &[Vec<f64>],
    sides: &[Side],
) -> Result<(Expr<'m>, Vec<Expr<'m>>), Fault> {
    let rows = points[0].len();
    let count = sides.iter().fold(1, |count: usize, side| count.saturating_mul(side.waves));
    if !(1..=MOST_ENTRIES / rows).contains(&count) {
        return Err(format!(
            "there are {count} waves in all: for these points, give from 1 to {}",
            MOST_ENTRIES / rows
        ));
    }
    like.tracer.require_room((rows, count).into())?;
    let mut entries = vec![1.0; rows * count];
    let mut frequencies = Vec::new();
    let mut stride = 1;
    for (along, &Side { low, high, waves }) in points.iter().zip(sides) {
        let width = high - low;
        if let Some(x) = along.iter().find(|&&x| !(low < x && x < high && width.is_finite())) {
            return Err(format!(
                "the point {x:?} is not between the walls {low:?} and {high:?}: put those well beyond all points"
            ));
        }
        let own =
            Vec::from_iter((0..count).map(|wave| (wave / stride % waves + 1) as f64 * PI / width));
        for (row, x) in entries.chunks_mut(count).zip(along) {
            for (entry, frequency) in row.iter_mut().zip(&own) {
                *entry *= (2.0 / width).sqrt() * (frequency * (x - low)).sin();
            }
        }
        frequencies.push(like.lift(own));
        stride *= waves;
    }
    Ok((like.lift(entries).reshape((rows, count)), frequencies))
}
