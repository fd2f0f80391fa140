//! Stiff equations, by diffsol's backward differentiation formulas with forward sensitivities.

use std::cell::RefCell;

use diffsol::{NalgebraLU, NalgebraMat, OdeBuilder, OdeSolverMethod};

use super::{NEGLIGIBLE, Problem, STEPS_FOR_EACH, inside};
use crate::math::vector::dot;
use crate::model::plan::{Function, Workspace};
use crate::model::{Adjoints, Expr, Inputs, Operation};

/// The room holds, for each stop, the derivative of the state by each element of the inputs.
pub(super) struct Backward(Problem);

/// The rate, with its Jacobian at the last place where that was wanted.
struct Linearised<'a> {
    rate: Function<'a>,
    place: Vec<f64>,
    jacobian: Vec<f64>,
}

impl Linearised<'_> {
    fn call(&mut self, state: &[f64], time: f64, with_slopes: bool) -> &[f64] {
        self.rate.input()[..state.len()].copy_from_slice(state);
        self.rate.input()[state.len()] = time;
        self.rate.call(with_slopes)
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
            return inputs[2].fail("the rate of a stiff ODE switches at a time that depends on parameters: give that time as data, or use the default method");
        }
        let shape = problem.shape();
        Expr::array(Self(problem), inputs, shape)
    }

    fn integrate(&self, inputs: &Inputs, result: &mut [f64]) -> Option<()> {
        let (Problem { rate, control, start, stops }, workspace) =
            (&self.0, &mut Workspace::default());
        let (size, mut function) = (rate.size, rate.plan.function(workspace));
        function.input()[size + 1..].copy_from_slice(&inputs[1]);
        let (rate, end) = (
            RefCell::new(Linearised { rate: function, place: Vec::new(), jacobian: Vec::new() }),
            stops[stops.len() - 1],
        );
        // A state that starts at 0 gets its size from its rate.
        let largest = |values: &[f64]| values.iter().fold(0.0, |most, x| x.abs().max(most));
        let slopes =
            rate.borrow_mut().call(&inputs[0], inside(*start, [*start, end]), false).to_vec();
        slopes.iter().chain(&inputs[0]).all(|x| x.is_finite()).then_some(())?;
        let peak = [largest(&inputs[0]), largest(&slopes) * (end - start) * control.relative, 1.0]
            .into_iter()
            .find(|&x| x > 0.0)?;
        // Time is counted from the start, where the first steps may be far below its rounding.
        let at = |elapsed: f64| {
            (start + elapsed)
                .min(inside(end, [*start, end]))
                .max(inside(*start, [*start, *start]).next_up())
        };
        let problem = OdeBuilder::<NalgebraMat<f64>>::new()
            .p(inputs[0].iter().chain(&inputs[1]).copied())
            .rtol(control.relative)
            .atol([control.absolute.unwrap_or(NEGLIGIBLE * peak)])
            .turn_off_sensitivities_error_control()
            .rhs_sens_implicit(
                |y, _, time, out| out.copy_from_slice(rate.borrow_mut().call(y, at(time), false)),
                |y, _, time, direction, out| {
                    rate.borrow_mut().times((y, at(time)), 0, direction, out)
                },
                |y, _, time, direction, out| {
                    rate.borrow_mut().times((y, at(time)), size + 1, &direction[size..], out)
                },
            )
            .init_sens(
                |p, _, out| out.copy_from_slice(&p[..size]),
                |_, _, direction, out| out.copy_from_slice(&direction[..size]),
                size,
            )
            .build()
            .ok()?;
        let mut solver = problem.bdf_sens::<NalgebraLU<f64>>().ok()?;
        solver.set_stop_time(end - start).ok()?;
        let ((path, room), mut left) =
            (result.split_at_mut(stops.len() * size), control.most_steps);
        for ((stop, out), slopes) in
            stops.iter().zip(path.chunks_mut(size)).zip(room.chunks_mut(room.len() / stops.len()))
        {
            let has_arrived = |now: f64| now > 0.0 && now >= (stop - start) * (1.0 - 1e-13);
            left = left.saturating_add(STEPS_FOR_EACH);
            while !has_arrived(solver.state().t) {
                left = left.checked_sub(1)?;
                solver.step().ok()?;
            }
            let time = solver.state().t.min(stop - start);
            out.copy_from_slice(solver.interpolate(time).ok()?.batch_as_slice(0));
            let sensitivities = solver.interpolate_sens(time).ok()?;
            slopes
                .chunks_mut(size)
                .enumerate()
                .for_each(|(k, out)| out.copy_from_slice(sensitivities.batch_as_slice(k)));
        }
        Some(())
    }
}

impl Operation for Backward {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        if self.integrate(inputs, result).is_none() {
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
        1000 * (self.0.rate.size + inputs.shape(1).len()) * self.0.rate.plan.cost() as usize
    }

    fn failure(&self) -> Option<String> {
        Some(self.0.control.failure())
    }
}
