//! The value of a series at any time.

use super::{finite_data, within};
use crate::model::Shape::{Matrix, Scalar, Vector};
use crate::model::distribution::Domain;
use crate::model::expr::Fault;
use crate::model::graph::Op;
use crate::model::{Adjoints, Data, Expr, Inputs, Operand, Operation};

/// Its inputs are the series, with a number or a row for each knot; the knots; and the times.
pub(in crate::model) struct Lookup<const IS_LINEAR: bool>;
pub(in crate::model) type StepLookup = Lookup<false>;
type LinearLookup = Lookup<true>;

pub(super) fn is_lookup(op: &Op) -> bool {
    op.is::<StepLookup>() || op.is::<LinearLookup>()
}

/// A time among the knots. Where the series is level, `before` and `after` are one knot.
struct Bracket {
    before: usize,
    after: usize,
    /// The weight of the later knot, and its derivative by the time.
    share: f64,
    slope: f64,
}

impl<const IS_LINEAR: bool> Lookup<IS_LINEAR> {
    fn bracket(knots: &[f64], time: f64) -> Bracket {
        let last = knots.len() - 1;
        let level = |knot: usize| Bracket { before: knot, after: knot, share: 0.0, slope: 0.0 };
        if time.is_nan() {
            return Bracket { share: f64::NAN, ..level(0) };
        } else if time < knots[0] {
            return level(0);
        } else if time >= knots[last] {
            return level(last);
        }
        // Evenly spaced knots need no search.
        let guess = (time - knots[0]) / (knots[last] - knots[0]) * last as f64;
        let mut before = (guess as usize).min(last - 1);
        if !(knots[before]..knots[before + 1]).contains(&time) {
            before = knots.partition_point(|&knot| knot <= time) - 1;
        }
        if !IS_LINEAR {
            return level(before);
        }
        let slope = 1.0 / (knots[before + 1] - knots[before]);
        Bracket { before, after: before + 1, share: (time - knots[before]) * slope, slope }
    }

    fn read<'m>(series: Expr<'m>, knots: Expr<'m>, time: Expr<'m>) -> Result<Expr<'m>, Fault> {
        let places = finite_data("the knots of a series", knots)?;
        if let Some(pair) = places.windows(2).find(|pair| pair[0] >= pair[1]) {
            return Err(format!(
                "the knot {:?} of a series comes after {:?}: give increasing knots",
                pair[1], pair[0]
            ));
        }
        let (item, labels) = match series.shape() {
            Vector(len @ 1..) if knots.shape() == Vector(len) => (Scalar, time.labels),
            Matrix(len @ 1.., width) if knots.shape() == Vector(len) => {
                (Vector(width), [time.labels[1], series.labels[1]])
            }
            shape => {
                return Err(format!(
                    "a series is {shape}, and its knots are {}: give a number or a row for each of one or more knots",
                    knots.shape()
                ));
            }
        };
        let shape = time
            .shape()
            .of(item)
            .ok_or("a series of rows is read at a matrix of times: pass a vector")?;
        let series = series.by_position();
        let time = within(Domain::Bound, "the time at which a series is read", time);
        let Some(times) = time.constant() else {
            return Ok(Expr::array(Self, &[series, knots, time], shape).with_labels(labels));
        };
        // Written out, it shows the sampler that each result is linear in two elements.
        let brackets = Vec::from_iter(times.iter().map(|&time| Self::bracket(&places, time)));
        let width = item.len();
        let mut result = series.pick(shape, |k| brackets[k / width].before * width + k % width);
        if IS_LINEAR && result.is_valid() {
            let after = series.pick(shape, |k| brackets[k / width].after * width + k % width);
            let shares = series.lift(Vec::from_iter(brackets.iter().map(|x| x.share)));
            result += shares.pick(shape, |k| k / width) * (after - result);
        }
        let history = series.tracer.both(result.history, time.history);
        Ok(result.with_labels(labels).with_history(history))
    }
}

impl<const IS_LINEAR: bool> Operation for Lookup<IS_LINEAR> {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (series, knots, times) = (&inputs[0], &inputs[1], &inputs[2]);
        let width = series.len() / knots.len();
        for (row, &time) in times.iter().enumerate() {
            let Bracket { before, after, share, .. } = Self::bracket(knots, time);
            for k in 0..width {
                let (from, to) = (series[before * width + k], series[after * width + k]);
                // An infinite value has no difference from itself.
                result[row * width + k] =
                    if share == 0.0 { from } else { from + share * (to - from) };
            }
        }
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (series, knots, times) = (&inputs[0], &inputs[1], &inputs[2]);
        let width = series.len() / knots.len();
        for (row, &time) in times.iter().enumerate() {
            let Bracket { before, after, share, slope } = Self::bracket(knots, time);
            for k in 0..width {
                let (seed, from, next) =
                    (seed[row * width + k], before * width + k, after * width + k);
                to.add(0, from, seed * (1.0 - share));
                if after != before {
                    to.add(0, next, seed * share);
                    to.add(2, row, seed * slope * (series[next] - series[from]));
                }
            }
        }
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        15 * inputs.shape(2).len()
    }
}

impl<'m> Expr<'m> {
    /// The value of a series at a time, where each value holds from its knot until the next.
    ///
    /// The series has a number or a row for each of the `knots`, which are increasing data. Beyond them
    /// it keeps its first or last value. `time` may be a vector, or depend on parameters. In the rate of an
    /// [ODE](crate::model::Builder::ode), the solver stops at each knot.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let growth = m.params("growth", 3, normal(0.0, 1.0));
    ///     let path = m.ode(1.0, 0.0, [1.0, 2.0, 3.0], |time, y| growth.step_at([0.0, 1.0, 2.0], time) * y);
    ///     m.observe("size", [0.5, 0.7, 0.4], normal(path.column(0).ln(), 0.01));
    /// })?;
    /// assert!((sample(&model).seed(1).run()?.eap()["growth[2]"] + 0.3).abs() < 0.01);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn step_at(self, knots: impl Data, time: impl Into<Operand<'m>>) -> Self {
        let read = StepLookup::read(self, self.lift(knots), self.lift(time));
        read.unwrap_or_else(|fault| self.fail(fault))
    }

    /// [`step_at`](Self::step_at), with straight lines between the knots.
    pub fn linear_at(self, knots: impl Data, time: impl Into<Operand<'m>>) -> Self {
        let read = LinearLookup::read(self, self.lift(knots), self.lift(time));
        read.unwrap_or_else(|fault| self.fail(fault))
    }
}
