//! Linear differential equations with doses, such as compartment models.

mod exponential;
mod solve;

use self::solve::{LinearOde, Route};
use super::{finite_data, within};
use crate::model::Shape::{Matrix, Scalar, Vector};
use crate::model::distribution::Domain;
use crate::model::expr::Fault;
use crate::model::{Builder, Data, Expr, Operand, Operation};

/// What goes into a compartment of a [`Builder::linear_ode`]. Compartments count from 0.
///
/// Times, amounts, rates and durations may depend on parameters: a lag is `lag + time`, and a
/// bioavailability `share * amount`. Each is one number, or a vector for a list of doses.
///
/// ```
/// use ergodic::prelude::*;
///
/// Model::build(|m| {
///     let (clear, lag) = (m.param("clear", log_normal(-2.0, 1.0)), m.param("lag", uniform(0.0, 1.0)));
///     let doses = [
///         Dose::bolus(0, lag + [0.0, 10.0], [50.0, 25.0]).steady(24.0), // each morning and evening
///         Dose::infusion(0, 24.0, 40.0, 0.5).repeated(3, 8.0),          // then 20 at 24, 32 and 40
///     ];
///     let amount = m.linear_ode(-clear, doses, [2.0, 12.0, 41.0]).column(0);
///     m.observe("amount", [47.0, 38.0, 31.0], normal(amount, 3.0));
/// })?;
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Dose<'m> {
    compartment: usize,
    time: Operand<'m>,
    /// For an infusion, the amount in each unit of time.
    amount: Operand<'m>,
    duration: Option<Operand<'m>>,
    /// The count and the interval of each repetition.
    repeats: Vec<(usize, f64)>,
    steady: Option<f64>,
}

impl<'m> Dose<'m> {
    /// An amount that arrives at once. What is observed at the same time comes after it.
    pub fn bolus(
        compartment: usize,
        time: impl Into<Operand<'m>>,
        amount: impl Into<Operand<'m>>,
    ) -> Self {
        let (time, amount) = (time.into(), amount.into());
        Self { compartment, time, amount, duration: None, repeats: Vec::new(), steady: None }
    }

    /// A constant rate from `time` on. The duration may be infinite, as for the body's own production.
    pub fn infusion(
        compartment: usize,
        time: impl Into<Operand<'m>>,
        rate: impl Into<Operand<'m>>,
        duration: impl Into<Operand<'m>>,
    ) -> Self {
        Self { duration: Some(duration.into()), ..Self::bolus(compartment, time, rate) }
    }

    /// Gives it `count` times in all, `interval` apart. A second call repeats that whole course.
    pub fn repeated(mut self, count: usize, interval: f64) -> Self {
        self.repeats.push((count, interval));
        self
    }

    /// It was also given at every `interval` before its time, without a beginning. Other doses add to that.
    ///
    /// A point where some compartment does not decay has no steady state, and is rejected.
    pub fn steady(self, interval: f64) -> Self {
        Self { steady: Some(interval), ..self }
    }

    /// The time, the amount and the duration of each single dose, with the number that come before any repeat.
    fn listed(self, like: Expr<'m>) -> Result<([Expr<'m>; 3], usize), Fault> {
        let mut intervals = self.repeats.iter().map(|&(_, interval)| interval).chain(self.steady);
        if let Some(interval) = intervals.find(|&x| !(x > 0.0 && x.is_finite())) {
            return Err(format!(
                "the interval of a dose is {interval:?}: give {}",
                Domain::Positive
            ));
        }
        let time = within(Domain::Real, "the time of a dose", like.lift(self.time));
        let amount = within(Domain::Real, "the amount or rate of a dose", like.lift(self.amount));
        let duration = like.lift(self.duration.unwrap_or(0.0.into()));
        let is_bad = |x: f64| x < 0.0 || (self.steady.is_some() && x.is_infinite());
        if let Some(bad) = duration.constant().and_then(|x| x.iter().copied().find(|&x| is_bad(x)))
        {
            return Err(format!(
                "the duration of an infusion is {bad:?}: give 0 or more, and for a constant one at a steady state, its interval"
            ));
        }
        let stated = match (time + amount + duration).shape() {
            shape @ Matrix(..) => {
                return Err(format!("a dose is {shape}: give numbers or vectors"));
            }
            shape => shape.len(),
        };
        let mut len = stated;
        let mut list = [time, amount, duration].map(|x| {
            let is_shared = x.len() == 1;
            x.pick(Vector(len), |k| if is_shared { 0 } else { k })
        });
        for (count, interval) in self.repeats {
            list = list.map(|x| x.pick(Vector(len.saturating_mul(count)), |k| k % len));
            if list[0].is_valid() {
                list[0] += Vec::from_iter((0..len * count).map(|k| (k / len) as f64 * interval));
                len *= count;
            }
        }
        Ok((list, stated))
    }
}

impl Builder {
    /// The solution of y′ = `rates` · y with some doses, with a row for each of `times`, which are data in any order.
    ///
    /// `rates` is a square matrix whose entry (i, j) is the flow into i for each unit in j, or a number for one
    /// compartment. The system is empty before its first dose, so a first state is a bolus into each compartment.
    /// The matrix exponential solves it to rounding, also where rates are equal, stiff or zero.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let clear = m.param("clear", log_normal(-1.0, 1.0));
    ///     // The gut empties into the blood at a rate of 2.
    ///     let rates = clear * [[0.0, 0.0], [0.0, -1.0]] + [[-2.0, 0.0], [2.0, 0.0]];
    ///     let path = m.linear_ode(rates, [Dose::bolus(0, 0.0, 1.0).repeated(3, 12.0)], [6.0, 18.0, 30.0]);
    ///     m.observe("blood", [0.58, 0.75, 0.80], normal(path.column(1), 0.02));
    /// })?;
    /// assert!((sample(&model).seed(1).run()?.eap()["clear"] - 0.1).abs() < 0.005);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn linear_ode<'m>(
        &'m self,
        rates: impl Into<Operand<'m>>,
        doses: impl IntoIterator<Item = Dose<'m>>,
        times: impl Data,
    ) -> Expr<'m> {
        let rates = within(Domain::Real, "a rate of a linear ODE", self.tracer.lift(rates));
        let solved = finite_data("the times of an ODE", self.data(times))
            .and_then(|times| self.dosed(rates, Vec::from_iter(doses), times));
        solved.unwrap_or_else(|fault| self.tracer.fail(fault))
    }

    fn dosed<'m>(
        &'m self,
        rates: Expr<'m>,
        doses: Vec<Dose<'m>>,
        times: Vec<f64>,
    ) -> Result<Expr<'m>, Fault> {
        let compartments = match rates.shape() {
            Scalar => 1,
            Matrix(rows, width @ 1..) if rows == width => width,
            shape => {
                return Err(format!("the rates of a linear ODE are {shape}: give a square matrix"));
            }
        };
        for axis in rates.labels {
            self.tracer.require_order(axis);
        }
        let (mut infused, mut routes, mut lists) = (Vec::new(), Vec::new(), Vec::new());
        for dose in doses {
            let Dose { compartment, steady, .. } = dose;
            if compartment >= compartments {
                return Err(format!(
                    "a dose goes into compartment {compartment} of {compartments}: count them from 0"
                ));
            }
            let mut target = compartment;
            if dose.duration.is_some() {
                if !infused.contains(&compartment) {
                    infused.push(compartment);
                }
                target = compartments + infused.iter().take_while(|&&x| x != compartment).count();
            }
            let (list, stated) = dose.listed(rates)?;
            let route = |k: usize| Route { target, steady: steady.filter(|_| k < stated) };
            routes.extend((0..list[0].len()).map(route));
            lists.push(list);
        }
        let [starts, amounts, durations] =
            [0, 1, 2].map(|k| self.concat(&Vec::from_iter(lists.iter().map(|list| list[k]))));

        let shape = Matrix(times.len(), compartments);
        let first = times.iter().copied().fold(f64::INFINITY, f64::min);
        let last = times.iter().copied().fold(first, f64::max);
        let system = LinearOde { compartments, infused, routes, times, span: [first, last] };
        let failure = system.failure().unwrap_or_default();
        let path = Expr::array(system, &[rates, starts, amounts, durations], shape);
        if path.constant().is_some_and(|values| values.iter().any(|x| !x.is_finite())) {
            return Err(failure);
        }
        Ok(path.with_labels([None, rates.labels[0]]))
    }
}
