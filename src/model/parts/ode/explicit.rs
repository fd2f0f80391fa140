//! The Runge-Kutta pair of Dormand and Prince (1980), differentiated backwards through the very
//! steps that it took.

use std::cell::Cell;

use super::{NEGLIGIBLE, Problem};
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

pub(super) struct DormandPrince(Problem);

/// The last solve on a thread. Its length is not known beforehand, so it cannot be in an operation's room.
#[derive(Default)]
struct Record {
    /// It counts the solves, so that the backward pass can tell whether this is still its own.
    ticket: f64,
    workspace: Workspace,
    /// The length of each step, and where the steps to each stop end.
    steps: Vec<f64>,
    ends: Vec<usize>,
    /// The state and the time at each stage.
    stages: Vec<f64>,
    /// For each element of the state: its value, and its slope at each stage. Backwards, their adjoints.
    elements: Vec<(f64, [f64; STAGES + 1])>,
}

thread_local! {
    static RECORD: Cell<Record> = Cell::default();
}

impl DormandPrince {
    pub fn solve<'m>(problem: Problem, inputs: &[Expr<'m>]) -> Expr<'m> {
        let shape = problem.shape();
        Expr::array(Self(problem), inputs, shape)
    }

    /// Evaluates one stage of a step, and notes where.
    #[inline(always)]
    fn stage(
        &self,
        rate: &mut Function,
        stage: usize,
        (time, step): (f64, f64),
        elements: &mut [(f64, [f64; STAGES + 1])],
        stages: &mut Vec<f64>,
    ) {
        let input = &mut rate.input()[..=elements.len()];
        for (input, (value, slopes)) in input.iter_mut().zip(&*elements) {
            *input = value + step * (0..stage).map(|k| WEIGHTS[stage][k] * slopes[k]).sum::<f64>();
        }
        input[elements.len()] = self.0.inside(time + NODES[stage] * step);
        input.iter().for_each(|&x| stages.push(x));
        elements
            .iter_mut()
            .zip(rate.call(false))
            .for_each(|((_, slopes), &slope)| slopes[stage] = slope);
    }

    /// Writes the state at each stop to `out`, if that is not empty. `None` if it gives up.
    fn integrate(&self, inputs: &Inputs, record: &mut Record, out: &mut [f64]) -> Option<()> {
        let (
            Problem { rate, control, start, stops },
            Record { ticket, workspace, steps, ends, stages, elements },
        ) = (&self.0, record);
        let (size, rate, mut time) = (rate.size, &mut rate.plan.function(workspace), *start);
        *ticket += 1.0;
        steps.clear();
        ends.clear();
        stages.clear();
        elements.clear();
        elements.extend(inputs[0].iter().map(|&value| (value, [0.0; STAGES + 1])));
        rate.input()[size + 1..].copy_from_slice(&inputs[1]);
        self.stage(rate, 0, (time, 0.0), elements, stages);
        elements.iter().all(|(value, slopes)| (value + slopes[0]).is_finite()).then_some(())?;
        let largest =
            |least: f64, values: &[f64]| values.iter().fold(least, |most, x| most.max(x.abs()));
        let (mut wanted, mut peak, mut rows) = (
            0.01 * (stops[stops.len() - 1] - time),
            largest(f64::MIN_POSITIVE, &inputs[0]),
            out.chunks_mut(size),
        );
        for &stop in stops {
            for _ in 0..control.most_steps {
                if time >= stop {
                    break;
                }
                // Even steps leave no sliver before the stop.
                let (count, known) = (((stop - time) / wanted).ceil().max(1.0), stages.len());
                let step = (stop - time) / count;
                (time + step > time).then_some(())?;
                // Written out, each stage is compiled with its own weights.
                self.stage(rate, 1, (time, step), elements, stages);
                self.stage(rate, 2, (time, step), elements, stages);
                self.stage(rate, 3, (time, step), elements, stages);
                self.stage(rate, 4, (time, step), elements, stages);
                self.stage(rate, 5, (time, step), elements, stages);
                self.stage(rate, 6, (time, step), elements, stages);
                let next = &rate.input()[..size];
                let absolute = control.absolute.unwrap_or_else(|| NEGLIGIBLE * largest(peak, next));
                let ratios = elements.iter().zip(next).map(|((value, slopes), next)| {
                    let error: f64 =
                        slopes.iter().zip(ERROR).map(|(slope, weight)| slope * weight).sum();
                    (step * error).abs()
                        / (absolute + control.relative * value.abs().max(next.abs()))
                });
                let ratio = ratios
                    .fold(0.0, |worst, x| if x.is_nan() { f64::INFINITY } else { x.max(worst) });
                let fitting = step * (0.9 * (ratio as f32).powf(-0.2) as f64).max(GROWTH.0);
                wanted = fitting.min(GROWTH.1 * wanted);
                if ratio > 1.0 {
                    stages.truncate(known);
                    continue;
                }
                elements.iter_mut().zip(next).for_each(|((value, slopes), &next)| {
                    (*value, slopes[0]) = (next, slopes[STAGES])
                });
                (time, peak) = (if count == 1.0 { stop } else { time + step }, largest(peak, next));
                steps.push(step);
            }
            (time >= stop).then_some(())?;
            ends.push(steps.len());
            rows.next()
                .into_iter()
                .flatten()
                .zip(&*elements)
                .for_each(|(out, (value, _))| *out = *value);
        }
        Some(())
    }
}

impl Operation for DormandPrince {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (mut record, (path, ticket)) =
            (RECORD.take(), result.split_at_mut(self.0.shape().len()));
        if self.integrate(inputs, &mut record, path).is_none() {
            path.fill(f64::NAN);
        }
        ticket[0] = record.ticket;
        RECORD.set(record);
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        if result[0].is_nan() {
            return;
        }
        let (mut record, size) = (RECORD.take(), self.0.rate.size);
        if result.last() != Some(&record.ticket) {
            self.integrate(inputs, &mut record, &mut []);
        }
        let Record { workspace, steps, ends, stages, elements, .. } = &mut record;
        let rate = &mut self.0.rate.plan.function(workspace);
        rate.input()[size + 1..].copy_from_slice(&inputs[1]);
        elements.fill((0.0, [0.0; STAGES + 1]));
        for (stop, seed) in seed.chunks_mut(size).take(ends.len()).enumerate().rev() {
            elements.iter_mut().zip(&*seed).for_each(|((by_value, _), seed)| *by_value += seed);
            for index in (stop.checked_sub(1).map_or(0, |before| ends[before])..ends[stop]).rev() {
                // Each slope is pulled by the stages that were built on it.
                elements.iter_mut().for_each(|(by_value, pulls)| {
                    *pulls =
                        std::array::from_fn(|k| WEIGHTS[STAGES].get(k).unwrap_or(&0.0) * *by_value)
                });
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
        elements.iter().enumerate().for_each(|(k, (by_value, _))| to.add(0, k, *by_value));
        rate.gradient()[size + 1..].iter().enumerate().for_each(|(k, &slope)| to.add(1, k, slope));
        RECORD.set(record);
    }

    fn room(&self, _: &Inputs) -> usize {
        1
    }

    fn cost(&self, _: &Inputs) -> usize {
        (20 + 3 * self.0.stops.len()) * STAGES * self.0.rate.plan.cost() as usize
    }

    fn failure(&self) -> Option<String> {
        Some(self.0.control.failure())
    }
}
