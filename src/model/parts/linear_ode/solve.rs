//! The sweep through doses and times, forwards and backwards.
//!
//! The state has an element for each compartment, and then one for the rate of infusion into each that
//! has any. An infusion then starts and ends with a jump in the state, as a bolus does.

use std::cell::RefCell;

use super::exponential::{Exponential, apply, apply_transposed, grow, multiply};
use crate::math::vector::add_scaled_inline;
use crate::model::{Adjoints, Inputs, Operation};

/// The inputs: the matrix, and a number for each dose.
const RATES: usize = 0;
const TIMES: usize = 1;
const AMOUNTS: usize = 2;
const DURATIONS: usize = 3;

/// A steady state must be reached within 2⁴⁰ doses. Rounding would pass for decay at about 2⁵⁰.
const MOST_DOUBLINGS: usize = 40;
/// Once so little is left of the oldest doses, the next doubling would add only rounding.
const NEGLIGIBLE_SHARE: f64 = 1e-9;
/// The most doses of one steady series that may be under way between the first time and the last.
const MOST_STEADY_DOSES: f64 = 1e5;

/// What is fixed about a dose.
#[derive(Clone, Copy)]
pub(super) struct Route {
    /// The element of the state that it adds to.
    pub target: usize,
    /// The interval at which it was also given before, without a first time.
    pub steady: Option<f64>,
}

pub(super) struct LinearOde {
    pub compartments: usize,
    /// The compartments that get infusions.
    pub infused: Vec<usize>,
    pub routes: Vec<Route>,
    /// The time of each row of the result, and the least and the greatest of them.
    pub times: Vec<f64>,
    pub span: [f64; 2],
}

/// What happens at some time, with the place of its dose or its row.
#[derive(Clone, Copy)]
enum Event {
    Start(usize),
    End(usize),
    /// What remains of all the doses of a steady series that are over by now.
    Past(usize),
    Row(usize),
}

/// Why there is no solution.
#[derive(Clone, Copy)]
enum Cause {
    BadInput,
    TooFast,
    NoSteadyState,
    TooManyDoses,
}

/// The last solve on a thread. Its length depends on the parameters, so it cannot be in an operation's room.
#[derive(Default)]
struct Sweep {
    /// The matrix of the whole state.
    matrix: Vec<f64>,
    by_matrix: Vec<f64>,
    exponential: Exponential,
    events: Vec<(f64, Event)>,
    /// The state. Backwards, its adjoint.
    state: Vec<f64>,
    /// For each past: the state after one dose, the sum Σ exp(A τ)ᵏ, and their product.
    pasts: Vec<f64>,
    scratch: Vec<f64>,
}

thread_local!(static SWEEP: RefCell<Sweep> = RefCell::default());

/// `left`ᵀ · `matrix` · `right`, where a short vector is padded with zeros.
fn bilinear(left: &[f64], matrix: &[f64], size: usize, right: &[f64]) -> f64 {
    let image = |row: &[f64]| row.iter().zip(right).map(|(a, b)| a * b).sum::<f64>();
    left.iter().zip(matrix.chunks(size)).map(|(weight, row)| weight * image(row)).sum()
}

impl LinearOde {
    fn size(&self) -> usize {
        self.compartments + self.infused.len()
    }

    fn is_infusion(&self, dose: usize) -> bool {
        self.routes[dose].target >= self.compartments
    }

    /// Lists what happens up to the last time, in order. At one time, doses come before rows.
    fn schedule(&self, inputs: &Inputs, events: &mut Vec<(f64, Event)>) -> Result<(), Cause> {
        let [first, last] = self.span;
        events.clear();
        let each = self.routes.iter().zip(&inputs[TIMES]).zip(&inputs[DURATIONS]);
        for (dose, ((route, &time), &duration)) in each.enumerate() {
            if !(time.is_finite() && duration >= 0.0) {
                return Err(Cause::BadInput);
            }
            // The doses to give one by one, counted back from the stated one.
            let (mut latest, mut count) = (0.0, 1.0);
            let interval = route.steady.unwrap_or(0.0);
            if route.steady.is_some() {
                let over = (((time + duration - first) / interval).ceil() + 1.0).max(0.0);
                latest = (((time - last) / interval).floor() - 1.0).clamp(0.0, over);
                count = over - latest;
                if !(0.0..=MOST_STEADY_DOSES).contains(&count) {
                    return Err(Cause::TooManyDoses);
                }
                let end = time - over * interval + duration;
                events.push((end.min(first), Event::Past(dose)));
            }
            for back in (0..count as usize).rev() {
                let start = time - (latest + back as f64) * interval;
                if start <= last {
                    events.push((start, Event::Start(dose)));
                }
                if self.is_infusion(dose) && start + duration <= last {
                    events.push((start + duration, Event::End(dose)));
                }
            }
        }
        events.extend(self.times.iter().enumerate().map(|(row, &time)| (time, Event::Row(row))));
        // Adding 0 makes −0 equal to 0.
        events.sort_by(|a, b| (a.0 + 0.0).total_cmp(&(b.0 + 0.0)));
        Ok(())
    }

    /// Writes the compartments at each time to `path`.
    fn solve(&self, inputs: &Inputs, sweep: &mut Sweep, path: &mut [f64]) -> Result<(), Cause> {
        let (compartments, size) = (self.compartments, self.size());
        if !inputs[RATES].iter().chain(&inputs[AMOUNTS]).all(|x| x.is_finite()) {
            return Err(Cause::BadInput);
        }
        self.schedule(inputs, &mut sweep.events)?;
        sweep.matrix.clear();
        sweep.matrix.resize(size * size, 0.0);
        let mut norm = 0.0;
        for (row, rates) in sweep.matrix.chunks_mut(size).zip(inputs[RATES].chunks(compartments)) {
            row[..compartments].copy_from_slice(rates);
            norm = rates.iter().map(|rate| rate.abs()).sum::<f64>().max(norm);
        }
        // Infusions do not feed back, so the series converges as fast without them in the norm.
        for (k, compartment) in self.infused.iter().enumerate() {
            sweep.matrix[compartment * size + compartments + k] = 1.0;
        }
        let mut now = sweep.events[0].0;
        let intervals = self.routes.iter().filter_map(|route| route.steady);
        let longest = intervals.fold(self.span[1] - now, f64::max);
        sweep.exponential.start(&sweep.matrix, size, norm, longest);
        sweep.pasts.clear();
        sweep.state.clear();
        sweep.state.resize(size, 0.0);

        let mut running = 0;
        for index in 0..sweep.events.len() {
            let (time, event) = sweep.events[index];
            sweep.exponential.advance(time - now, &mut sweep.state).ok_or(Cause::TooFast)?;
            now = time;
            match event {
                Event::Start(dose) => {
                    sweep.state[self.routes[dose].target] += inputs[AMOUNTS][dose];
                    if self.is_infusion(dose) {
                        running += 1;
                    }
                }
                Event::End(dose) => {
                    sweep.state[self.routes[dose].target] -= inputs[AMOUNTS][dose];
                    running -= 1;
                    // Overlapping infusions would leave a rate of one rounding error.
                    if running == 0 {
                        sweep.state[compartments..].fill(0.0);
                    }
                }
                Event::Past(dose) => self.add_past(dose, inputs, sweep)?,
                Event::Row(row) => {
                    let out = &mut path[row * compartments..][..compartments];
                    out.copy_from_slice(&sweep.state[..compartments]);
                }
            }
        }
        Ok(())
    }

    /// Adds Σ Eᵏ w to the state, where w is what one dose leaves, and E is the matrix of one interval.
    ///
    /// The number of terms is doubled until the rest is negligible, which also shows that the sum exists.
    fn add_past(&self, dose: usize, inputs: &Inputs, sweep: &mut Sweep) -> Result<(), Cause> {
        let Sweep { exponential, state, pasts, scratch, .. } = sweep;
        let (compartments, size) = (self.compartments, self.size());
        let area = compartments * compartments;
        let Route { target, steady } = self.routes[dose];
        let (single, rest) = grow(pasts, size + area + compartments).1.split_at_mut(size);
        let (sum, total) = rest.split_at_mut(area);
        single[target] = inputs[AMOUNTS][dose];
        exponential.advance(inputs[DURATIONS][dose], single).ok_or(Cause::TooFast)?;

        scratch.resize(size + 2 * area, 0.0);
        let (column, rest) = scratch.split_at_mut(size);
        let (power, product) = rest.split_at_mut(area);
        for j in 0..compartments {
            column.fill(0.0);
            column[j] = 1.0;
            exponential.advance(steady.unwrap_or(0.0), column).ok_or(Cause::TooFast)?;
            for i in 0..compartments {
                power[i * compartments + j] = column[i];
            }
            sum[j * (compartments + 1)] = 1.0;
        }
        for _ in 0..MOST_DOUBLINGS {
            multiply(compartments, 1.0, power, sum, product);
            add_scaled_inline(sum, 1.0, product);
            if power.iter().all(|x| x.abs() < NEGLIGIBLE_SHARE) {
                apply(compartments, sum, single, total);
                add_scaled_inline(state, 1.0, total);
                return Ok(());
            }
            multiply(compartments, 1.0, power, power, product);
            power.copy_from_slice(product);
        }
        Err(Cause::NoSteadyState)
    }

    /// The derivatives through the last [`add_past`](Self::add_past).
    fn pull_past(&self, dose: usize, sweep: &mut Sweep, to: &mut Adjoints) {
        let Sweep { matrix, exponential, state: adjoint, pasts, scratch, .. } = sweep;
        let (compartments, size) = (self.compartments, self.size());
        let area = compartments * compartments;
        let start = pasts.len() - (size + area + compartments);
        let (single, rest) = pasts[start..].split_at(size);
        let (sum, total) = rest.split_at(area);
        scratch.clear();
        let (by_single, by_column) = grow(scratch, 2 * size).1.split_at_mut(size);
        apply_transposed(compartments, sum, adjoint, by_single);
        // The total solves z = w + E z.
        for &weight in total.iter().rev() {
            by_column.fill(0.0);
            add_scaled_inline(by_column, weight, by_single);
            exponential.pull_back(by_column);
        }
        let by_time = -bilinear(adjoint, matrix, size, total);
        to.add(TIMES, dose, by_time);
        to.add(DURATIONS, dose, by_time + bilinear(by_single, matrix, size, single));
        exponential.pull_back(by_single);
        to.add(AMOUNTS, dose, by_single[self.routes[dose].target]);
        pasts.truncate(start);
    }

    /// The derivatives of the solve that `sweep` holds.
    fn sweep_back(&self, inputs: &Inputs, sweep: &mut Sweep, seed: &[f64], to: &mut Adjoints) {
        let (compartments, size) = (self.compartments, self.size());
        sweep.exponential.turn_back();
        sweep.state.fill(0.0);
        for index in (0..sweep.events.len()).rev() {
            match sweep.events[index].1 {
                event @ (Event::Start(dose) | Event::End(dose)) => {
                    let is_end = matches!(event, Event::End(_));
                    let sign = if is_end { -1.0 } else { 1.0 };
                    let target = self.routes[dose].target;
                    to.add(AMOUNTS, dose, sign * sweep.state[target]);
                    // A later jump has had less time to act.
                    let effect = bilinear(&sweep.state, &sweep.matrix[target..], size, &[sign]);
                    let by_time = -inputs[AMOUNTS][dose] * effect;
                    to.add(TIMES, dose, by_time);
                    if is_end {
                        to.add(DURATIONS, dose, by_time);
                    }
                }
                Event::Past(dose) => self.pull_past(dose, sweep, to),
                Event::Row(row) => {
                    let seed = &seed[row * compartments..][..compartments];
                    add_scaled_inline(&mut sweep.state, 1.0, seed);
                }
            }
            sweep.exponential.pull_back(&mut sweep.state);
        }
        if let Some(by_rates) = to.of(RATES) {
            sweep.by_matrix.clear();
            sweep.by_matrix.resize(size * size, 0.0);
            sweep.exponential.finish(&sweep.matrix, &mut sweep.by_matrix);
            for (by_rates, row) in
                by_rates.chunks_mut(compartments).zip(sweep.by_matrix.chunks(size))
            {
                add_scaled_inline(by_rates, 1.0, row);
            }
        }
    }
}

impl Operation for LinearOde {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        if SWEEP.with_borrow_mut(|sweep| self.solve(inputs, sweep, result)).is_err() {
            result.fill(f64::NAN);
        }
    }

    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        // Other systems have been solved since, so it is solved again.
        let (seed, path) = seed.split_at_mut(self.times.len() * self.compartments);
        SWEEP.with_borrow_mut(|sweep| {
            if self.solve(inputs, sweep, path).is_ok() {
                self.sweep_back(inputs, sweep, seed, to);
            }
        });
    }

    fn room(&self, _: &Inputs) -> usize {
        self.times.len() * self.compartments
    }

    fn cost(&self, _: &Inputs) -> usize {
        let (size, events) = (self.size(), self.times.len() + self.routes.len());
        30 * size.pow(3) + events * (60 + 12 * size * size)
    }

    fn failure(&self) -> Option<String> {
        Some("a linear ODE has no finite solution: check its rates, and that any steady state exists".into())
    }

    fn failure_at(&self, inputs: &Inputs) -> Option<String> {
        let path = &mut vec![0.0; self.times.len() * self.compartments];
        Some(match self.solve(inputs, &mut Sweep::default(), path) {
            Ok(()) => "the solution of a linear ODE overflows: bound its rates of growth".into(),
            Err(Cause::BadInput) => "a linear ODE has a rate, a dose or a time that is not finite, or a negative duration: bound them".into(),
            Err(Cause::TooFast) => "a rate of a linear ODE times a gap between its times is over 1e18: bound the rates and the lags".into(),
            Err(Cause::NoSteadyState) => "a linear ODE has no steady state, as something in it does not decay: leave out any compartment that only accumulates, or give the doses with `repeated`".into(),
            Err(Cause::TooManyDoses) => format!("over {MOST_STEADY_DOSES} doses of a steady state are under way between the first time and the last: give a longer interval, or a shorter duration"),
        })
    }
}
