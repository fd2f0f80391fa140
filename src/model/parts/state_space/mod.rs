//! Linear Gaussian state spaces.

mod common;
mod draws;
mod kalman;
mod shocks;
mod vague;

use std::sync::Arc;

use self::draws::Parts;
use self::kalman::{System, Wanted};
use self::shocks::Covariances;
use super::within;
use crate::Generator;
use crate::math::vector::add_scaled;
use crate::model::Shape::{self, Matrix, Scalar, Vector};
use crate::model::distribution::Domain;
use crate::model::expr::Fault;
use crate::model::graph::Op;
use crate::model::observed::with_gaps;
use crate::model::plan::Part;
use crate::model::{Adjoints, Builder, Data, Expr, Inputs, Operand, Operation};

const NO_SERIES: &str =
    "the data of a state space are not a series of finite numbers: give one, with `None` for gaps";

/// A state that moves linearly under normal shocks, and is seen through normal noise, for
/// [`Builder::state_space`]:
///
/// x′ = `input` + `transition` · x + `shocks` · z, and y = `offset` + `design` · x + `noise` · e,
///
/// where z and e are standard normal. For one state or one series, numbers will do.
///
/// Each of these has one value for all steps, or one for each step: matrices one below the other, as from
/// [`Builder::step_matrices`], and numbers or vectors end to end. The transition, shocks and input of step t lead
/// from the state at step t − 1 to that at step t, so those of step 0 have no effect.
#[derive(Clone)]
#[must_use]
pub struct StateSpace<'m> {
    /// The first state's mean and standard deviation, the transition, the shocks, the design, the noise, the offset and the input.
    parts: [Operand<'m>; 8],
}

impl<'m> StateSpace<'m> {
    /// `first` is the mean and the standard deviation of each element of the first state, which may be
    /// as vague as you like. `shocks` is a standard deviation for each element, which may be 0, or a
    /// matrix that mixes them. `design` has a row for each series, and `noise` a standard deviation for each.
    pub fn new(
        first: (impl Into<Operand<'m>>, impl Into<Operand<'m>>),
        transition: impl Into<Operand<'m>>,
        shocks: impl Into<Operand<'m>>,
        design: impl Into<Operand<'m>>,
        noise: impl Into<Operand<'m>>,
    ) -> Self {
        Self {
            parts: [
                first.0.into(),
                first.1.into(),
                transition.into(),
                shocks.into(),
                design.into(),
                noise.into(),
                0.0.into(),
                0.0.into(),
            ],
        }
    }

    /// Adds this to the mean of the data, as for a regression. It stretches to their shape.
    pub fn offset(mut self, offset: impl Into<Operand<'m>>) -> Self {
        self.parts[6] = offset.into();
        self
    }

    /// Adds this to the state at each move, as for a drift or a control. It has a number for each
    /// element of the state, or a row of those for each step.
    pub fn input(mut self, input: impl Into<Operand<'m>>) -> Self {
        self.parts[7] = input.into();
        self
    }

    /// Each part in its full shape, for data of this one.
    fn checked(self, data: Expr<'m>) -> Result<[Expr<'m>; 8], Fault> {
        let [mean, spread, transition, shocks, design, noise, offset, input] =
            self.parts.map(|x| data.lift(x));
        let size = if let Matrix(_, width) = transition.shape() { width } else { 1 };
        let (steps, series) = steps_and_series(data.shape());
        if steps * series == 0 {
            return Err(format!("the data of a state space are {}: give some", data.shape()));
        }
        // A part has one value of this shape, or so many `values`.
        let fitted = |role: &str, domain: Domain, x: Expr<'m>, shape: Shape, values: usize| {
            let own = x.shape();
            let stacked = match shape {
                Matrix(rows, width) if shape.len() > 1 => Matrix(values * rows, width),
                _ => Vector(values * shape.len()),
            };
            let has = |count| own.len() == count * shape.len() && own.width() == shape.width();
            let stretches = own == Scalar && shape.rank() < 2 || role == "offset";
            let is_single = has(1) || stretches && own.broadcast(shape) == Some(shape);
            if stacked.len() > 0 && (is_single || has(values) || own == stacked) {
                let x = within(domain, &format!("the {role} of a state space"), x);
                return Ok(if is_single { x.stretch(shape) } else { x });
            }
            let or_stacked = if values > 1 {
                format!(", or {stacked} for one at each step")
            } else {
                String::new()
            };
            Err(format!(
                "the {role} of a state space is {own}: for {size} states and data that are {}, give {shape}{or_stacked}",
                data.shape()
            ))
        };
        let transition = fitted("transition", Domain::Real, transition, Matrix(size, size), steps)?;
        let shocks = match shocks.shape() {
            Matrix(_, width) => fitted("shocks", Domain::Real, shocks, Matrix(size, width), steps)
                .map_err(|fault| {
                    format!(
                        "{fault}. Standard deviations for each step go end to end in one vector"
                    )
                })?,
            _ => shocks::diagonals(
                fitted("shocks", Domain::NonNegative, shocks, Vector(size), steps)?,
                size,
            ),
        };
        Ok([
            fitted("first mean", Domain::Real, mean, Vector(size), 1)?,
            fitted("first standard deviation", Domain::NonNegative, spread, Vector(size), 1)?,
            transition,
            shocks,
            fitted("design", Domain::Real, design, Matrix(series, size), steps)?,
            fitted("noise", Domain::NonNegative, noise, Vector(series), steps)?,
            fitted("offset", Domain::Real, offset, data.shape(), 1)?,
            fitted("input", Domain::Real, input, Vector(size), steps)?,
        ])
    }
}

fn steps_and_series(data: Shape) -> (usize, usize) {
    if let Matrix(steps, series) = data { (steps, series) } else { (data.len(), 1) }
}

impl Builder {
    /// Observes a [`StateSpace`], whose states the Kalman filter integrates out. The data are a vector,
    /// or have a row for each step and a column for each series. Any of them may be `None`.
    ///
    /// A prediction draws the smoothed states as `name_state`, and the data anew under `name`. To
    /// forecast, add steps that are `None`.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let y = [Some(1.0), Some(2.1), None, Some(3.9), Some(5.0), None];
    /// let trend = Model::build(|m| {
    ///     let shocks = m.stack(&[m.data(0.0), m.param("bend", half_normal(0.1))]);
    ///     m.state_space("y", y, StateSpace::new((0.0, 10.0), [[1, 1], [0, 1]], shocks, [1, 0], 0.1));
    /// })?;
    /// let ahead = sample(&trend).seed(1).run()?.posterior_predictive(&trend)?.eap();
    /// assert!((ahead["y[5]"] - 6.0).abs() < 0.1 && (ahead["y_state[2,1]"] - 1.0).abs() < 0.1);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn state_space<'m>(&'m self, name: &str, data: impl Data, space: StateSpace<'m>) {
        let (data, _) = with_gaps(&self.tracer, data.into());
        let (parts, values) = (
            space.checked(data),
            Arc::<[f64]>::from(data.constant().as_deref().unwrap_or_default()),
        );
        let parts = parts.unwrap_or_else(|fault| [self.tracer.fail(fault); 8]);
        let [mean, spread, transition, shocks, design, noise, offset, input] = parts;
        let (steps, series) = steps_and_series(data.shape());
        let shock_count = shocks.shape().width();
        self.statement(name, || {
            if data.shape() == Scalar || values.iter().any(|x| x.is_infinite()) {
                return Err(NO_SERIES.into());
            }
            let inputs = [
                mean,
                spread,
                transition,
                Covariances::of(shocks, mean.len()),
                design,
                noise.square(),
                input,
                data - offset,
            ];
            // Gaps are NaN, and the offset's NaN must not pass for one.
            let check =
                if offset.constant().is_some() { data.lift(0.0) } else { 0.0 * offset.sum() };
            let term = self.add_term(
                name,
                Part::Likelihood,
                Expr::array(Filter, &inputs, Scalar) + check,
            )?;
            let values = Arc::clone(&values);
            let draw =
                move |args: &[&[f64]], is_given: bool, out: &mut [f64], rng: &mut Generator| {
                    // The states are drawn next, from the same random numbers, so the two belong together.
                    let offset = rng.get_word_pos();
                    let parts = Parts::new(args, series, shock_count);
                    parts.emit(&parts.draw_states(is_given.then_some(&values), rng), out, rng);
                    rng.set_word_pos(offset);
                };
            self.hidden((name, self.tracer.axes(data.shape(), [None; 2])), Some(data), &parts, draw)
                .map(|_| term)
        });
        let name = format!("{name}_state");
        let shape = if mean.len() == 1 { steps.into() } else { (steps, mean.len()).into() };
        let draw = move |args: &[&[f64]], is_given: bool, out: &mut [f64], rng: &mut Generator| {
            let parts = Parts::new(args, series, shock_count);
            out.copy_from_slice(&parts.draw_states(is_given.then_some(&values), rng));
            parts.emit(out, &mut vec![0.0; values.len()], rng);
        };
        self.statement(&name, || {
            self.hidden((&name, self.tracer.axes(shape, [None; 2])), None, &parts, draw)
        });
    }
}

/// The log likelihood, from the fields of a [`System`] and the data.
struct Filter;

fn system<'a>(inputs: &'a Inputs) -> System<'a> {
    let [first_mean, first_sd, transition, shocks, design, noise, input, data] =
        std::array::from_fn(|k| &inputs[k]);
    let (_, series_count) = steps_and_series(inputs.shape(7));
    System {
        first_mean,
        first_sd,
        transition,
        shocks,
        design,
        noise,
        input,
        data,
        series_count,
        pushes: None,
    }
}

impl Operation for Filter {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result[0] = system(inputs).filter(&mut result[1..]);
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let weight = seed[0];
        let wanted = Wanted {
            by_transition: to.of(2).is_some(),
            by_design: to.of(4).is_some(),
            smoothed: None,
        };
        let slopes = system(inputs).reverse(&result[1..], &mut seed[1..], wanted);
        for (input, slopes) in slopes.into_iter().enumerate() {
            to.of(input).into_iter().for_each(|adjoints| add_scaled(adjoints, weight, slopes));
        }
    }

    fn room(&self, inputs: &Inputs) -> usize {
        let parts = (2..7).map(|part| inputs.shape(part).len()).sum();
        kalman::room(inputs.shape(0).len(), inputs.shape(7).len(), parts)
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(7).len() * (40 + 6 * inputs.shape(0).len().pow(2))
    }

    fn failure(&self) -> Option<String> {
        Some("the Kalman filter was given NaN, or met a datum that has no variance: give the state space some noise".into())
    }
}

pub(super) fn each_step_of(op: &Op) -> Option<Op> {
    op.is::<Filter>().then(|| Op::array(EachStep))
}

/// The log density of each step's data, given those before it.
struct EachStep;

impl Operation for EachStep {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (steps, _) = steps_and_series(inputs.shape(7));
        let (out, room) = result.split_at_mut(steps);
        system(inputs).write_each_step(room, out);
    }

    /// Only scores use it, and their model says that it has no gradient.
    fn pull_back(&self, _: &Inputs, _: &[f64], _: &mut [f64], _: &mut Adjoints) {}

    fn room(&self, inputs: &Inputs) -> usize {
        Filter.room(inputs)
    }
}
