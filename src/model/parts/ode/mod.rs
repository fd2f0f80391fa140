//! Ordinary differential equations.

mod explicit;
mod problem;
mod rate;
#[cfg(feature = "stiff")]
mod stiff;
mod switches;
mod window;

use std::sync::Arc;

use self::explicit::DormandPrince;
use self::problem::{Control, NEGLIGIBLE, Problem};
use self::rate::{Needs, Rate};
use super::finite_data;
use crate::model::Shape::{Matrix, Vector};
use crate::model::expr::Fault;
use crate::model::graph::Op;
use crate::model::{Builder, Data, Expr, Operand};

/// Each stretch copies so many knots of a series, which costs about as much as to start the solver anew.
const KNOTS_IN_VIEW: usize = 256;

type Jump<'m> = Box<dyn FnOnce(Expr<'m>) -> Expr<'m> + 'm>;

/// How to solve an ordinary differential equation, for [`Builder::ode_with`].
///
/// ```
/// use ergodic::prelude::*;
///
/// let model = Model::build(|m| {
///     let clear = m.param("clear", log_normal(-1.0, 1.0));
///     let doses = Ode::new().jump(12.0, |blood| blood + 1.0).jump(24.0, |blood| blood + 1.0);
///     let blood = m.ode_with(doses, 1.0, 0.0, [6.0, 18.0, 30.0], |_, blood| -clear * blood);
///     m.observe("blood", [0.55, 0.71, 0.76], normal(blood.column(0), 0.02));
/// })?;
/// assert!((sample(&model).seed(1).run()?.eap()["clear"] - 0.1).abs() < 0.005);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[must_use]
pub struct Ode<'m> {
    control: Control,
    jumps: Vec<(f64, Jump<'m>)>,
    solve: fn(Problem, &[Expr<'m>]) -> Expr<'m>,
    /// The most knots of a series that one stretch may span, with those at its ends.
    most_knots: usize,
}

impl Default for Ode<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'m> Ode<'m> {
    /// The method of Dormand and Prince, of order 5, with the defaults below.
    pub fn new() -> Self {
        let control = Control { relative: 1e-6, absolute: None, most_steps: 3000 };
        Self { control, jumps: Vec::new(), solve: DormandPrince::solve, most_knots: KNOTS_IN_VIEW }
    }

    /// Keeps each step's error in each element under `absolute` + `relative` times its size. By
    /// default the relative tolerance is 1e-6, and the absolute 1e-12 of the largest element so far.
    pub fn tolerances(mut self, relative: f64, absolute: f64) -> Self {
        (self.control.relative, self.control.absolute) = (relative, Some(absolute));
        self
    }

    /// Rejects a point that needs more steps than this, beyond 100 for each time. The default is 3000.
    /// The count starts anew at each jump.
    pub fn max_steps(mut self, steps: usize) -> Self {
        self.control.most_steps = steps;
        self
    }

    /// Replaces the state at this time with a function of it, as a dose does. What is observed at
    /// the same time comes after the jump.
    pub fn jump(mut self, time: f64, change: impl FnOnce(Expr<'m>) -> Expr<'m> + 'm) -> Self {
        self.jumps.push((time, Box::new(change)));
        self
    }

    /// Uses backward differentiation formulas, from the crate diffsol, for rates that differ by many
    /// orders. It needs the feature `stiff`.
    #[cfg(feature = "stiff")]
    pub fn stiff(self) -> Self {
        // It cannot stop within a stretch, and its cost grows with each value in view.
        Self { solve: stiff::Backward::solve, most_knots: 2, ..self }
    }

    fn check(&self, start: f64, times: &[f64]) -> Result<(), Fault> {
        let Control { relative, absolute, most_steps } = self.control;
        if !(1e-14..1.0).contains(&relative)
            || absolute.is_some_and(|x| !(x > 0.0 && x.is_finite()))
        {
            let absolute = absolute.unwrap_or(NEGLIGIBLE);
            return Err(format!(
                "the tolerances of an ODE are {relative:?} and {absolute:?}: give a relative one from 1e-14 to below 1, and an absolute one above 0"
            ));
        } else if most_steps == 0 || times.is_empty() || !start.is_finite() {
            return Err(
                "an ODE has no times, no finite start or no steps to take: give it each".into()
            );
        }
        let mut pairs = [start].into_iter().chain(times.iter().copied()).zip(times);
        if let Some((before, time)) = pairs.find(|&(before, &time)| time < before) {
            return Err(format!(
                "the time {time:?} of an ODE comes after {before:?}: sort the times, and put the start first"
            ));
        }
        match self.jumps.iter().find(|jump| !(start..f64::INFINITY).contains(&jump.0)) {
            Some((time, _)) => Err(format!(
                "an ODE that starts at {start:?} has a jump at {time:?}: give a later time"
            )),
            None => Ok(()),
        }
    }
}

impl Builder {
    /// The solution of y′ = `rate(time, y)` from `first` at the time `start`, with a row for each of `times`.
    ///
    /// The times are ascending data. `rate` is called once, and may use the model's parameters. Steps
    /// adapt as [`Ode`] says, and stop wherever `rate` compares the time with data or a parameter, and at the knots of a
    /// series that it reads by [`step_at`](Expr::step_at) or [`linear_at`](Expr::linear_at). A solve that fails rejects the point, which is counted and warned of.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let stiffness = m.param("stiffness", log_normal(0.0, 0.2));
    ///     let path = m.ode([1.0, 0.0], 0.0, [1.0, 2.0], |_, y| m.stack(&[y.at(1), -stiffness * y.at(0)]));
    ///     m.observe("place", [0.54, -0.42], normal(path.column(0), 0.01));
    /// })?;
    /// assert!((sample(&model).seed(1).run()?.eap()["stiffness"] - 1.0).abs() < 0.01);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn ode<'m>(
        &'m self,
        first: impl Into<Operand<'m>>,
        start: f64,
        times: impl Data,
        rate: impl FnOnce(Expr<'m>, Expr<'m>) -> Expr<'m>,
    ) -> Expr<'m> {
        self.ode_with(Ode::new(), first, start, times, rate)
    }

    /// [`ode`](Self::ode) with other tolerances, with jumps, or by the stiff method.
    pub fn ode_with<'m>(
        &'m self,
        ode: Ode<'m>,
        first: impl Into<Operand<'m>>,
        start: f64,
        times: impl Data,
        rate: impl FnOnce(Expr<'m>, Expr<'m>) -> Expr<'m>,
    ) -> Expr<'m> {
        let first = self.tracer.lift(first);
        let solved = finite_data("the times of an ODE", self.data(times)).and_then(|times| {
            ode.check(start, &times)?;
            let span = [start, times[times.len() - 1]];
            let traced = Rate::trace(first, rate, span, ode.most_knots)?;
            self.path(ode, first, start, &times, traced)
        });
        solved.unwrap_or_else(|fault| self.tracer.fail(fault))
    }

    /// The rate's arguments for one stretch, and the switches that may lie within it.
    fn needed_between<'m>(&'m self, needs: &Needs<'m>, from: f64, to: f64) -> [Expr<'m>; 2] {
        let (mut args, mut knots) = (vec![needs.args], Vec::new());
        for window in &needs.windows {
            let (view, crossings) = window.view(from, to);
            args.extend(view);
            knots.extend(crossings);
        }
        knots.sort_by(f64::total_cmp);
        knots.dedup();
        [self.concat(&args), self.concat(&[needs.moving, self.data(knots)])]
    }

    /// Solves from each jump or switch to the next.
    fn path<'m>(
        &'m self,
        ode: Ode<'m>,
        first: Expr<'m>,
        mut start: f64,
        mut times: &[f64],
        (rate, needs): (Rate, Needs<'m>),
    ) -> Result<Expr<'m>, Fault> {
        let (size, rows, end) = (rate.size, times.len(), times[times.len() - 1]);
        let switches = needs
            .fixed
            .iter()
            .copied()
            .filter(|&time| time > start)
            .chain([end])
            .map(|time| (time, Box::new(|y| y) as Jump));
        let mut breaks =
            Vec::from_iter(ode.jumps.into_iter().chain(switches).filter(|jump| jump.0 <= end));
        breaks.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (rate, mut state, mut parts) = (Arc::new(rate), first, Vec::new());
        for (time, change) in breaks {
            if time > start {
                let before =
                    times.split_off(..times.partition_point(|&x| x < time)).unwrap_or_default();
                let problem = Problem {
                    rate: Arc::clone(&rate),
                    control: ode.control,
                    start,
                    stops: [before, &[time]].concat(),
                };
                let [args, switches] = self.needed_between(&needs, start, time);
                let path = (ode.solve)(problem, &[state, args, switches]);
                parts.push(path.part(0, Vector(before.len() * size)));
                (state, start) = (path.part(before.len() * size, first.shape()), time);
            }
            state = self.tracer.lift(change(state));
            if state.shape() != first.shape() {
                return Err(format!(
                    "a jump makes {} of a state that is {}: keep its shape",
                    state.shape(),
                    first.shape()
                ));
            }
        }
        parts.extend(times.iter().map(|_| state));
        let path = self.tracer.join(&parts, Matrix(rows, size));
        match path.constant().is_some_and(|values| values.iter().any(|x| x.is_nan())) {
            true => Err(ode.control.failure()),
            false => Ok(path.with_labels([None, first.labels[1]])),
        }
    }
}

/// Whether an operation solves a differential equation.
pub(in crate::model) fn is_solver(op: &Op) -> bool {
    #[cfg(feature = "stiff")]
    if op.is::<stiff::Backward>() {
        return true;
    }
    op.is::<DormandPrince>()
}
