//! Linear Gaussian state spaces.

mod common;
mod kalman;
mod vague;

use std::sync::Arc;

use self::kalman::{System, Wanted};
use super::within;
use crate::Generator;
use crate::math::matrix::Matrix;
use crate::math::vector::{add_scaled, dot};
use crate::model::Shape::{self, Scalar};
use crate::model::distribution::{Domain, variates};
use crate::model::expr::Fault;
use crate::model::observed::with_gaps;
use crate::model::plan::Part;
use crate::model::{Adjoints, Builder, Data, Expr, Inputs, Operand, Operation};

const NO_SERIES: &str =
    "the data of a state space are not a series of finite numbers: give one, with `None` for gaps";

/// A state that moves linearly under normal shocks, and is seen through normal noise, for
/// [`Builder::state_space`]:
///
/// x′ = `transition` · x + `shocks` · z, and y = `offset` + `design` · x + `noise` · e,
///
/// where z and e are standard normal. For one state or one series, numbers will do.
#[derive(Clone)]
#[must_use]
pub struct StateSpace<'m> {
    /// The first state's mean and standard deviation, the transition, the shocks, the design, the noise and the offset.
    parts: [Operand<'m>; 7],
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
            ],
        }
    }

    /// Adds this to the mean of the data, as for a regression. It stretches to their shape.
    pub fn offset(mut self, offset: impl Into<Operand<'m>>) -> Self {
        self.parts[6] = offset.into();
        self
    }

    /// Each part in its full shape, for data of this one.
    fn checked(self, data: Expr<'m>) -> Result<[Expr<'m>; 7], Fault> {
        let [mean, spread, transition, shocks, design, noise, offset] =
            self.parts.map(|x| data.lift(x));
        let (size, series) = (
            transition.shape().rows(),
            if data.shape().rank() == 2 { data.shape().width() } else { 1 },
        );
        let fitted = |role: &str, domain: Domain, x: Expr<'m>, shape: Shape| {
            let stretches = x.shape() == Scalar && shape.rank() < 2 || role == "offset";
            match x.len() == shape.len() && x.shape().width() == shape.width()
                || stretches && x.shape().broadcast(shape) == Some(shape)
            {
                true if shape.len() > 0 => {
                    Ok(within(domain, &format!("the {role} of a state space"), x).stretch(shape))
                }
                _ => Err(format!(
                    "the {role} of a state space is {}: for {size} states and data that are {}, give {shape}",
                    x.shape(),
                    data.shape()
                )),
            }
        };
        let transition = fitted("transition", Domain::Real, transition, (size, size).into())?;
        let shocks = match shocks.shape() {
            Shape::Matrix(_, width) => {
                fitted("shocks", Domain::Real, shocks, (size, width).into())?
            }
            _ => fitted("shocks", Domain::NonNegative, shocks, size.into())?.diagonal(),
        };
        Ok([
            fitted("first mean", Domain::Real, mean, size.into())?,
            fitted("first standard deviation", Domain::NonNegative, spread, size.into())?,
            transition,
            shocks,
            fitted("design", Domain::Real, design, (series, size).into())?,
            fitted("noise", Domain::NonNegative, noise, series.into())?,
            fitted("offset", Domain::Real, offset, data.shape())?,
        ])
    }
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
        let parts = parts.unwrap_or_else(|fault| [self.tracer.fail(fault); 7]);
        let [mean, spread, transition, shocks, design, noise, offset] = parts;
        self.statement(name, || {
            if data.shape() == Scalar || values.iter().any(|x| x.is_infinite()) {
                return Err(NO_SERIES.into());
            }
            let inputs = [
                mean,
                spread,
                transition,
                shocks.dot(shocks.transpose()),
                design,
                noise.square(),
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
                    emit(args, &draw_states(args, is_given.then_some(&values), rng), out, rng);
                    rng.set_word_pos(offset);
                };
            self.hidden((name, self.tracer.axes(data.shape(), [None; 2])), Some(data), &parts, draw)
                .map(|_| term)
        });
        let (name, steps) = (format!("{name}_state"), data.len() / noise.len().max(1));
        let shape = if mean.len() == 1 { steps.into() } else { (steps, mean.len()).into() };
        let draw = move |args: &[&[f64]], is_given: bool, out: &mut [f64], rng: &mut Generator| {
            out.copy_from_slice(&draw_states(args, is_given.then_some(&values), rng));
            emit(args, out, &mut vec![0.0; values.len()], rng);
        };
        self.statement(&name, || {
            self.hidden((&name, self.tracer.axes(shape, [None; 2])), None, &parts, draw)
        });
    }
}

/// The log likelihood, from the fields of a [`System`] and the data.
struct Filter;

fn system<'a>(inputs: &'a Inputs) -> System<'a> {
    let [first_mean, first_sd, transition, shocks, design, noise, data] =
        std::array::from_fn(|k| &inputs[k]);
    System { first_mean, first_sd, transition, shocks, design, noise, data, pushes: None }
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
        kalman::room(inputs.shape(0).len(), inputs.shape(5).len(), inputs.shape(6).len())
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(6).len() * (40 + 6 * inputs.shape(2).len())
    }

    fn failure(&self) -> Option<String> {
        Some("the Kalman filter was given NaN, or met a datum that has no variance: give the state space some noise".into())
    }
}

/// Writes data for these states, from the parts of a [`StateSpace`].
fn emit(parts: &[&[f64]], states: &[f64], out: &mut [f64], rng: &mut Generator) {
    let (size, design, noise) = (parts[0].len(), parts[4], parts[5]);
    for (k, (out, offset)) in out.iter_mut().zip(parts[6]).enumerate() {
        let (state, series) = (&states[k / noise.len() * size..][..size], k % noise.len());
        *out = offset
            + dot(&design[series * size..][..size], state)
            + noise[series] * variates::normal(rng);
    }
}

/// A path of the states, given the data if there are any.
///
/// It is the smoothed mean once the first state, each move and each datum have been pushed by a draw
/// of their own noise. Unlike a free path that is then corrected, that never strays far from the data.
fn draw_states(parts: &[&[f64]], data: Option<&[f64]>, rng: &mut Generator) -> Vec<f64> {
    let [first_mean, first_sd, transition, shocks, design, noise, offset] =
        std::array::from_fn(|k| parts[k]);
    let size = first_mean.len();
    let mut kicks = vec![0.0; shocks.len() / size];
    let mut pushes = Vec::from_iter((0..size).map(|_| variates::normal(rng)));
    for _ in 1..offset.len() / noise.len() {
        kicks.fill_with(|| variates::normal(rng));
        pushes.extend(shocks.chunks(kicks.len()).map(|row| dot(row, &kicks)));
    }
    let mut states = vec![0.0; pushes.len()];
    let Some(data) = data else {
        for k in 0..states.len() {
            let (step, i) = (k / size, k % size);
            states[k] = if step == 0 {
                first_mean[i] + first_sd[i] * pushes[i]
            } else {
                pushes[k]
                    + dot(&transition[i * size..][..size], &states[(step - 1) * size..][..size])
            };
        }
        return states;
    };
    let mut pushed_data = Vec::with_capacity(data.len());
    for (k, (y, offset)) in data.iter().zip(offset).enumerate() {
        pushed_data.push(y - offset - noise[k % noise.len()] * variates::normal(rng));
    }
    let covariance = Matrix::from_fn(kicks.len(), size, &|k, i| shocks[i * kicks.len() + k]).gram();
    let system = System {
        first_mean,
        first_sd,
        transition,
        shocks: &Vec::from_iter(covariance.rows().flatten().copied()),
        design,
        noise: &Vec::from_iter(noise.iter().map(|sd| sd * sd)),
        data: &pushed_data,
        pushes: Some(&pushes),
    };
    let mut room = vec![0.0; kalman::room(size, noise.len(), data.len())];
    let mut scratch = room.clone();
    system.filter(&mut room);
    system.reverse(
        &room,
        &mut scratch,
        Wanted { smoothed: Some(&mut states), ..Wanted::default() },
    );
    states
}
