//! Stiff equations, by diffsol's backward differentiation formulas with forward sensitivities.

use std::cell::RefCell;
use std::fmt;

use diffsol::error::OdeSolverError;
use diffsol::{DiffsolError, NalgebraLU, NalgebraMat, OdeBuilder, OdeSolverMethod};

use super::problem::{NEGLIGIBLE, Problem, STEPS_FOR_EACH, inside};
use crate::control::{must_stop, work};
use crate::math::vector::dot;
use crate::model::plan::{Function, Workspace};
use crate::model::{Adjoints, Expr, Inputs, Operation};

/// Beyond this, diffsol's differences may overflow, and it panics on their NaN.
const LARGEST_STATE: f64 = 1e300;
/// Each of these in one step shortens it to 0.3. diffsol's default of 10 allows only a factor of 50,000.
const MOST_NEWTON_FAILURES: usize = 40;

/// Why a solve was given up.
enum Cause {
    NotFinite,
    Steps(usize),
    /// The step was shortened until it no longer moved the time, or the tolerances were still not met.
    Stalled,
    Newton,
    Stopped,
    Other(Box<DiffsolError>),
}

impl From<DiffsolError> for Cause {
    fn from(error: DiffsolError) -> Self {
        use OdeSolverError::{
            StepSizeTooSmall, TooManyErrorTestFailures, TooManyNonlinearSolverFailures,
        };
        match error {
            DiffsolError::OdeSolverError(
                StepSizeTooSmall { .. } | TooManyErrorTestFailures { .. },
            ) => Self::Stalled,
            DiffsolError::OdeSolverError(TooManyNonlinearSolverFailures { .. }) => Self::Newton,
            other => Self::Other(Box::new(other)),
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotFinite => out.write_str("its state or its rate was not finite: check the rate, and that the solution stays finite"),
            Self::Steps(steps) => write!(out, "it took over {steps} steps beyond {STEPS_FOR_EACH} for each time: raise `max_steps`"),
            Self::Stalled => out.write_str("no step was short enough for the tolerances: check for a singularity there, or loosen `tolerances`"),
            Self::Newton => out.write_str("Newton's method did not converge however short the step: check that the rate is smooth in the state there"),
            Self::Stopped => out.write_str("the call was cancelled, or reached its time limit"),
            Self::Other(error) => write!(out, "diffsol failed ({error}): try the default method"),
        }
    }
}

/// The room holds, for each stop, the derivative of the state by each element of the inputs.
pub(super) struct Backward(Problem);

/// The rate, with its Jacobian at the last place where that was wanted.
struct Linearised<'a> {
    rate: Function<'a>,
    place: Vec<f64>,
    jacobian: Vec<f64>,
    /// Whether a rate has not been finite. diffsol takes that for a failure of Newton's method.
    met_nan: bool,
}

impl Linearised<'_> {
    fn call(&mut self, state: &[f64], time: f64, with_slopes: bool) -> &[f64] {
        self.rate.input()[..state.len()].copy_from_slice(state);
        self.rate.input()[state.len()] = time;
        let slopes = self.rate.call(with_slopes);
        self.met_nan |= !slopes.iter().all(|slope| slope.is_finite());
        slopes
    }

    /// Writes the product of `direction` with the Jacobian's columns from `first` on.
    fn times(
        &mut self,
        (state, time): (&[f64], f64),
        first: usize,
        direction: &[f64],
        out: &mut [f64],
    ) {
        if self.place.split_last() != Some((&time, state)) {
            self.call(state, time, true);
            (self.place, self.jacobian) = ([state, &[time]].concat(), Vec::new());
            for row in 0..state.len() {
                out.iter_mut().enumerate().for_each(|(k, seed)| *seed = f64::from(k == row));
                self.rate.gradient().fill(0.0);
                self.rate.pull_back(out);
                self.jacobian.extend_from_slice(self.rate.gradient());
            }
        }
        let rows = self.jacobian.chunks(self.jacobian.len() / state.len());
        out.iter_mut()
            .zip(rows)
            .for_each(|(out, row)| *out = dot(&row[first..][..direction.len()], direction));
    }
}

impl Backward {
    pub fn solve<'m>(problem: Problem, inputs: &[Expr<'m>]) -> Expr<'m> {
        if inputs[2].len() > 0 {
            return inputs[2].fail("the rate of a stiff ODE switches at a time that depends on parameters, or reads a series that varies or at a vector of times: give that time as data and read a fixed series at one time, or use the default method");
        }
        let (shape, operation) = (problem.shape(), Self(problem));
        if let Some((first, args)) = inputs[0].constant().zip(inputs[1].constant())
            && let Some(failure) = operation.diagnose(&first, &args)
        {
            return inputs[0].fail(failure);
        }
        Expr::array(operation, inputs, shape)
    }

    /// Why the solve from this state and with these arguments fails, if it does.
    fn diagnose(&self, first: &[f64], args: &[f64]) -> Option<String> {
        let mut result = vec![0.0; self.0.shape().len() * (1 + first.len() + args.len())];
        let mut reached = self.0.start;
        let cause = self.integrate(first, args, &mut result, &mut reached).err()?;
        Some(format!("the stiff solver gave up on an ODE at the time {reached:.6e}, as {cause}"))
    }

    /// Writes the path and its slopes to `result`, and the time that it has got to to `reached`.
    fn integrate(
        &self,
        first: &[f64],
        args: &[f64],
        result: &mut [f64],
        reached: &mut f64,
    ) -> Result<(), Cause> {
        let Problem { rate, control, start, stops } = &self.0;
        let size = rate.size;
        let end = stops[stops.len() - 1];
        let span = end - start;
        let mut workspace = Workspace::default();
        let mut function = rate.plan.function(&mut workspace);
        function.input()[size + 1..].copy_from_slice(args);
        let rate = RefCell::new(Linearised {
            rate: function,
            place: Vec::new(),
            jacobian: Vec::new(),
            met_nan: false,
        });

        let slopes = rate.borrow_mut().call(first, inside(*start, [*start, end]), false).to_vec();
        if !slopes.iter().chain(first).all(|x| x.is_finite()) {
            return Err(Cause::NotFinite);
        }
        // A state that starts at 0 gets its size from its rate.
        let largest = |values: &[f64]| values.iter().fold(0.0, |most, x| x.abs().max(most));
        let sizes = [largest(first), largest(&slopes) * span * control.relative];
        let peak = sizes.into_iter().find(|&x| x > 0.0).unwrap_or(1.0);
        // diffsol's time runs from 0 to 1, as its first step and its test for the end assume a unit of
        // time. From 0, the first steps may also be far below the rounding of the start.
        let at = |share: f64| {
            (start + share * span)
                .min(inside(end, [*start, end]))
                .max(inside(*start, [*start, *start]).next_up())
        };
        let per_span = |out: &mut [f64]| out.iter_mut().for_each(|slope| *slope *= span);
        // diffsol bounds the root mean square of the errors, where each is to be bounded.
        let strictness = (size as f64).sqrt();
        let mut problem = OdeBuilder::<NalgebraMat<f64>>::new()
            .p(first.iter().chain(args).copied())
            .rtol(control.relative / strictness)
            .atol([control.absolute.unwrap_or(NEGLIGIBLE * peak) / strictness])
            .turn_off_sensitivities_error_control()
            .rhs_sens_implicit(
                |y, _, time, out| {
                    out.copy_from_slice(rate.borrow_mut().call(y, at(time), false));
                    per_span(out);
                },
                |y, _, time, direction, out| {
                    rate.borrow_mut().times((y, at(time)), 0, direction, out);
                    per_span(out);
                },
                |y, _, time, direction, out| {
                    rate.borrow_mut().times((y, at(time)), size + 1, &direction[size..], out);
                    per_span(out);
                },
            )
            .init_sens(
                |p, _, out| out.copy_from_slice(&p[..size]),
                |_, _, direction, out| out.copy_from_slice(&direction[..size]),
                size,
            )
            .build()?;
        // The loop below counts the steps, and sees when one is too short.
        problem.ode_options.max_number_timesteps = usize::MAX;
        problem.ode_options.min_timestep = f64::MIN_POSITIVE;
        problem.ode_options.max_nonlinear_solver_failures = MOST_NEWTON_FAILURES;
        let mut solver = problem.bdf_sens::<NalgebraLU<f64>>()?;
        solver.set_stop_time(1.0)?;

        let (path, room) = result.split_at_mut(stops.len() * size);
        let room_for_each_stop = room.len() / stops.len();
        let slopes_of_stops = room.chunks_mut(room_for_each_stop);
        let mut left = control.most_steps;
        let began = work::Mark::now();
        let step_cost = (room_for_each_stop * self.0.rate.cost) as u64;
        for ((stop, out), slopes) in stops.iter().zip(path.chunks_mut(size)).zip(slopes_of_stops) {
            let share = (stop - start) / span;
            left = left.saturating_add(STEPS_FOR_EACH);
            while solver.state().t == 0.0 || solver.state().t < share * (1.0 - 1e-13) {
                left = left.checked_sub(1).ok_or(Cause::Steps(control.most_steps))?;
                work::add(step_cost);
                if must_stop() || began.is_over_limit() {
                    return Err(Cause::Stopped);
                }
                let before = solver.state().t;
                rate.borrow_mut().met_nan = false;
                let step = solver.step();
                let has_failed = step.is_err() || solver.state().t <= before;
                let state = solver.state().y.batch_as_slice(0);
                if has_failed && rate.borrow().met_nan || largest(state) > LARGEST_STATE {
                    return Err(Cause::NotFinite);
                }
                step?;
                if has_failed {
                    return Err(Cause::Stalled);
                }
                *reached = start + solver.state().t * span;
            }
            let time = solver.state().t.min(share);
            out.copy_from_slice(solver.interpolate(time)?.batch_as_slice(0));
            let sensitivities = solver.interpolate_sens(time)?;
            for (k, out) in slopes.chunks_mut(size).enumerate() {
                out.copy_from_slice(sensitivities.batch_as_slice(k));
            }
        }
        Ok(())
    }
}

impl Operation for Backward {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        if self.integrate(&inputs[0], &inputs[1], result, &mut 0.0).is_err() {
            result.fill(f64::NAN);
        }
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (size, len) = (self.0.rate.size, self.0.shape().len());
        for (seed, slopes) in
            seed[..len].chunks(size).zip(result[len..].chunks(size * (size + inputs[1].len())))
        {
            for (k, slopes) in slopes.chunks(size).enumerate() {
                to.add(
                    usize::from(k >= size),
                    if k < size { k } else { k - size },
                    dot(seed, slopes),
                );
            }
        }
    }

    fn room(&self, inputs: &Inputs) -> usize {
        self.0.shape().len() * (self.0.rate.size + inputs.shape(1).len())
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        1000 * (self.0.rate.size + inputs.shape(1).len()) * self.0.rate.cost
    }

    fn failure(&self) -> Option<String> {
        Some("the stiff solver gave up on an ODE".into())
    }

    fn failure_at(&self, inputs: &Inputs) -> Option<String> {
        self.diagnose(&inputs[0], &inputs[1])
    }
}
