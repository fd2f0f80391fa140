//! The Runge-Kutta pair of Dormand and Prince (1980), differentiated backwards through the very
//! steps that it took.

use std::cell::Cell;

use super::problem::{NEGLIGIBLE, Problem, STEPS_FOR_EACH, inside};
use crate::control::{must_stop, work};
use crate::model::plan::{Function, Workspace};
use crate::model::{Adjoints, Expr, Inputs, Operation};

const STAGES: usize = 6;
const NODES: [f64; STAGES + 1] = [0.0, 0.2, 0.3, 0.8, 8.0 / 9.0, 1.0, 1.0];
/// The weights of the earlier slopes in each stage. The last stage is the solution.
const WEIGHTS: [[f64; STAGES]; STAGES + 1] = [
    [0.0; STAGES],
    [0.2, 0.0, 0.0, 0.0, 0.0, 0.0],
    [3.0 / 40.0, 9.0 / 40.0, 0.0, 0.0, 0.0, 0.0],
    [44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0, 0.0, 0.0, 0.0],
    [19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0, 0.0, 0.0],
    [9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0, 0.0],
    [35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0],
];
/// Their weights in the difference from the solution of order 4.
const ERROR: [f64; STAGES + 1] = [
    71.0 / 57600.0,
    0.0,
    -71.0 / 16695.0,
    71.0 / 1920.0,
    -17253.0 / 339200.0,
    22.0 / 525.0,
    -1.0 / 40.0,
];
/// The least and the greatest ratio of a step to the one before.
const GROWTH: (f64, f64) = (0.2, 5.0);
/// The greatest product of a step with the fastest rate of decay. The method is stable to about 3.3.
const STABLE: f64 = 2.0;
/// The error of a step below this share of the wanted one is only rounding, as between a stop and a knot beside it.
const SLIVER: f64 = 1e-6;

pub(super) struct DormandPrince(Problem);

/// A time that a step must end at, by its place among the stops or the switches.
#[derive(Clone, Copy)]
enum Mark {
    Stop(usize),
    Switch(usize),
}

/// The last solve on a thread. Its length is not known beforehand, so it cannot be in an operation's room.
#[derive(Default)]
struct Record {
    /// It counts the solves, so that the backward pass can tell whether this is still its own.
    ticket: f64,
    /// The length of each step.
    steps: Vec<f64>,
    /// Each with its time, and the number of steps that lead to it.
    marks: Vec<(Mark, f64, usize)>,
    /// The state and the time at each stage.
    stages: Vec<f64>,
    /// How far each element's slope drops at each switch.
    drops: Vec<f64>,
    /// For each element of the state: its value, and its slope at each stage. Backwards, their adjoints.
    elements: Vec<(f64, [f64; STAGES + 1])>,
    direction: Vec<f64>,
}

thread_local! {
    static LAST: Cell<(Record, Workspace)> = Cell::default();
}

fn largest(least: f64, values: &[f64]) -> f64 {
    values.iter().fold(least, |most, x| most.max(x.abs()))
}

impl Record {
    /// Evaluates one stage of a step between two switches, and notes where.
    #[inline(always)]
    fn stage(
        &mut self,
        rate: &mut Function,
        stage: usize,
        (time, step, between): (f64, f64, [f64; 2]),
    ) {
        let input = &mut rate.input()[..=self.elements.len()];
        for (input, (value, slopes)) in input.iter_mut().zip(&self.elements) {
            *input = value + step * (0..stage).map(|k| WEIGHTS[stage][k] * slopes[k]).sum::<f64>();
        }
        input[self.elements.len()] = inside(time + NODES[stage] * step, between);
        input.iter().for_each(|&x| self.stages.push(x));
        self.elements
            .iter_mut()
            .zip(rate.call(false))
            .for_each(|((_, slopes), &slope)| slopes[stage] = slope);
    }

    /// The longest stable step where the rate was last called, by power iteration on its Jacobian.
    ///
    /// Near a steady state there is no error to keep the steps so short, yet the gradient needs it.
    fn stable_step(&mut self, rate: &mut Function) -> f64 {
        let (size, mut gains) = (self.elements.len(), [0.0; 4]);
        self.direction.clear();
        self.direction.extend((0..size).map(|k| 1.0 / (1.3 + k as f64)));
        rate.call(true);
        for gain in &mut gains {
            rate.gradient()[..size].fill(0.0);
            rate.pull_back(&self.direction);
            *gain = largest(f64::MIN_POSITIVE, &rate.gradient()[..size]);
            self.direction
                .iter_mut()
                .zip(rate.gradient())
                .for_each(|(x, pulled)| *x = *pulled / *gain);
        }
        // The gains of an oscillation alternate.
        Some(STABLE / (gains[2] * gains[3]).sqrt())
            .filter(|&step| step > 0.0)
            .unwrap_or(f64::INFINITY)
    }

    /// The next switch after `time`, or else the end. The marks before `first` have been passed.
    fn between(&self, first: usize, time: f64, end: f64) -> [f64; 2] {
        let mut later =
            self.marks[first..].iter().filter(|x| matches!(x.0, Mark::Switch(_)) && x.1 > time);
        [time, later.next().map_or(end, |x| x.1)]
    }

    /// Writes the state at each stop to `out`, if that is not empty. `None` if it gives up.
    fn integrate(
        &mut self,
        problem: &Problem,
        inputs: &Inputs,
        rate: &mut Function,
        out: &mut [f64],
    ) -> Option<()> {
        let Problem { control, start, stops, .. } = problem;
        let (size, mut time, end) = (problem.rate.size, *start, stops[stops.len() - 1]);
        self.ticket += 1.0;
        [&mut self.steps, &mut self.stages, &mut self.drops].into_iter().for_each(Vec::clear);
        self.marks.clear();
        self.marks.extend(stops.iter().enumerate().map(|(k, &stop)| (Mark::Stop(k), stop, 0)));
        self.marks.extend(
            inputs[2]
                .iter()
                .enumerate()
                .filter(|x| time < *x.1 && *x.1 < end)
                .map(|(k, &at)| (Mark::Switch(k), at, 0)),
        );
        self.marks.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        self.elements.clear();
        self.elements.extend(inputs[0].iter().map(|&value| (value, [0.0; STAGES + 1])));
        let mut between = self.between(0, time, end);
        self.stage(rate, 0, (time, 0.0, between));
        self.elements.iter().all(|(value, slopes)| (value + slopes[0]).is_finite()).then_some(())?;

        let mut wanted = self.stable_step(rate).min(0.01 * (end - time));
        let (mut peak, mut checked, mut left) = (largest(0.0, &inputs[0]), 0.0, control.most_steps);
        let began = work::Mark::now();
        let step_cost = problem.step_cost() as u64;
        for index in 0..self.marks.len() {
            let (mark, stop, _) = self.marks[index];
            left = left.saturating_add(STEPS_FOR_EACH);
            while time < stop {
                left = left.checked_sub(1)?;
                work::add(step_cost);
                if must_stop() || began.is_over_limit() {
                    return None;
                }
                // Even steps leave no sliver before the stop.
                let (count, known) = (((stop - time) / wanted).ceil().max(1.0), self.stages.len());
                let step = (stop - time) / count;
                (time + step > time).then_some(())?;
                // Written out, each stage is compiled with its own weights.
                self.stage(rate, 1, (time, step, between));
                self.stage(rate, 2, (time, step, between));
                self.stage(rate, 3, (time, step, between));
                self.stage(rate, 4, (time, step, between));
                self.stage(rate, 5, (time, step, between));
                self.stage(rate, 6, (time, step, between));
                let next = &rate.input()[..size];
                let absolute = match control.absolute {
                    Some(absolute) => absolute,
                    // The first step from nothing has no size to go by.
                    None if peak == 0.0 && step < control.relative * (end - start) => f64::MAX,
                    None => NEGLIGIBLE * largest(peak, next) + f64::MIN_POSITIVE,
                };
                let ratios = self.elements.iter().zip(next).map(|((value, slopes), next)| {
                    let error: f64 =
                        slopes.iter().zip(ERROR).map(|(slope, weight)| slope * weight).sum();
                    (step * error).abs()
                        / (absolute + control.relative * value.abs().max(next.abs()))
                });
                let ratio = ratios
                    .fold(0.0, |worst, x| if x.is_nan() { f64::INFINITY } else { x.max(worst) });
                if ratio > 1.0 || step > SLIVER * wanted {
                    wanted = (step * (0.9 * f64::from((ratio as f32).powf(-0.2))).max(GROWTH.0))
                        .min(GROWTH.1 * wanted)
                        .min(end - start);
                }
                if ratio > 1.0 {
                    self.stages.truncate(known);
                    continue;
                }
                self.elements.iter_mut().zip(next).for_each(|((value, slopes), &next)| {
                    (*value, slopes[0]) = (next, slopes[STAGES])
                });
                (time, peak) = (if count == 1.0 { stop } else { time + step }, largest(peak, next));
                self.steps.push(step);
                if ratio < 0.01 && wanted > checked {
                    wanted = wanted.min(self.stable_step(rate));
                    checked = wanted;
                }
            }

            self.marks[index].2 = self.steps.len();
            match mark {
                Mark::Stop(row) => out
                    .iter_mut()
                    .skip(row * size)
                    .zip(&self.elements)
                    .for_each(|(out, x)| *out = x.0),
                Mark::Switch(_) => {
                    let known = self.drops.len();
                    self.drops.extend(self.elements.iter().map(|x| x.1[0]));
                    self.stages.truncate(self.stages.len() - size - 1);
                    (between, checked) = (self.between(index, time, end), 0.0);
                    self.stage(rate, 0, (time, 0.0, between));
                    self.drops[known..]
                        .iter_mut()
                        .zip(&self.elements)
                        .for_each(|(drop, x)| *drop -= x.1[0]);
                }
            }
        }
        Some(())
    }

    /// Takes the state's adjoint back through a step. `seed` is room to work in.
    fn pull_step(&mut self, index: usize, rate: &mut Function, seed: &mut [f64]) {
        let (Self { steps, stages, elements, .. }, size) = (self, seed.len());
        // Each slope is pulled by the stages that were built on it.
        for (by_value, pulls) in &mut *elements {
            pulls
                .iter_mut()
                .zip(WEIGHTS[STAGES])
                .for_each(|(pull, weight)| *pull = weight * *by_value);
        }
        for stage in (0..STAGES).rev() {
            let place = &stages[(index * STAGES + stage) * (size + 1)..][..=size];
            rate.input().iter_mut().zip(place).for_each(|(input, &x)| *input = x);
            seed.iter_mut()
                .zip(&*elements)
                .for_each(|(seed, (_, pulls))| *seed = steps[index] * pulls[stage]);
            rate.call(true);
            rate.pull_back(seed);
            for ((by_value, pulls), by_stage) in elements.iter_mut().zip(rate.gradient()) {
                let by_stage = std::mem::take(by_stage);
                *by_value += by_stage;
                pulls
                    .iter_mut()
                    .zip(WEIGHTS[stage])
                    .for_each(|(pull, weight)| *pull += weight * by_stage);
            }
        }
    }
}

impl DormandPrince {
    pub fn solve<'m>(problem: Problem, inputs: &[Expr<'m>]) -> Expr<'m> {
        let shape = problem.shape();
        Expr::array(Self(problem), inputs, shape)
    }

    fn with_record(&self, inputs: &Inputs, work: impl FnOnce(&mut Record, &mut Function)) {
        let (mut record, mut workspace) = LAST.take();
        let rate = &mut self.0.rate.plan.function(&mut workspace);
        rate.input()[self.0.rate.size + 1..].copy_from_slice(&inputs[1]);
        work(&mut record, rate);
        LAST.set((record, workspace));
    }
}

impl Problem {
    /// The rough operations in a step of the solver.
    fn step_cost(&self) -> usize {
        STAGES * self.rate.cost / 4
    }
}

impl Operation for DormandPrince {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (path, ticket) = result.split_at_mut(self.0.shape().len());
        self.with_record(inputs, |record, rate| {
            if record.integrate(&self.0, inputs, rate, path).is_none() {
                path.fill(f64::NAN);
            }
            ticket[0] = record.ticket;
        });
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let size = self.0.rate.size;
        if result[0].is_nan() {
            return;
        }
        self.with_record(inputs, |record, rate| {
            if result.last() != Some(&record.ticket) {
                record.integrate(&self.0, inputs, rate, &mut []);
            }
            record.elements.fill((0.0, [0.0; STAGES + 1]));
            rate.gradient().fill(0.0);
            let (mut drops, mut direction) =
                (record.drops.len(), std::mem::take(&mut record.direction));
            for index in (0..record.marks.len()).rev() {
                let by_state = record.elements.iter_mut().map(|x| &mut x.0);
                match record.marks[index].0 {
                    Mark::Stop(row) => {
                        by_state.zip(&seed[row * size..]).for_each(|(sum, seed)| *sum += seed)
                    }
                    // A later switch leaves the earlier slope at work for longer.
                    Mark::Switch(k) => {
                        drops -= size;
                        to.add(
                            2,
                            k,
                            by_state.zip(&record.drops[drops..]).map(|(by, drop)| *by * drop).sum(),
                        );
                    }
                }
                let first = index.checked_sub(1).map_or(0, |before| record.marks[before].2);
                (first..record.marks[index].2)
                    .rev()
                    .for_each(|step| record.pull_step(step, rate, &mut direction));
            }
            record.direction = direction;
            record
                .elements
                .iter()
                .enumerate()
                .for_each(|(k, (by_value, _))| to.add(0, k, *by_value));
            rate.gradient()[size + 1..]
                .iter()
                .enumerate()
                .for_each(|(k, &slope)| to.add(1, k, slope));
        });
    }

    fn room(&self, _: &Inputs) -> usize {
        1
    }

    fn cost(&self, _: &Inputs) -> usize {
        (20 + 3 * self.0.stops.len()) * self.0.step_cost()
    }

    fn failure(&self) -> Option<String> {
        Some(self.0.control.failure())
    }
}
