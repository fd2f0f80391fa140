//! A graph compiled to a list of steps on one buffer, and the sweeps forwards and backwards.

mod branches;
mod cells;
mod compile;
mod function;
mod moves;
mod regression;
mod tape;
mod terms;
mod tiles;

use std::sync::Arc;

use super::kernel::Call;
use super::values::Place;
use super::{Adjoints, Inputs, Operation, Shape};
use crate::math::vector::LANES;
pub(super) use function::Function;
use moves::Move;
use tape::Instruction;

/// The parts of a log density, which are summed apart so that each can have its own weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Part {
    Prior,
    Likelihood,
    Jacobian,
    /// 0 within the bounds that the declared constraints cannot express, and −∞ beyond them.
    Bounds,
}

/// A number for each [`Part`].
pub(super) type Parts = [f64; 4];

/// Consecutive inputs, and the slot that they are copied to.
struct Load {
    from: usize,
    to: usize,
    len: usize,
    active: bool,
}

enum Step {
    Tape(Vec<Instruction>),
    Map(Box<Call>),
    Move {
        from: Move,
        out: usize,
    },
    /// `len` includes the operation's room.
    Array {
        operation: Arc<dyn Operation>,
        places: Box<[(Place, Shape)]>,
        out: usize,
        len: usize,
    },
}

struct Weighted<T> {
    term: T,
    weight: f64,
    part: Part,
}

/// Steps, and the vector terms that read their results.
#[derive(Default)]
struct Pass {
    /// Each with whether the gradient flows through it.
    steps: Vec<(Step, bool)>,
    terms: Vec<Weighted<Call>>,
    /// The end of its slots.
    end: usize,
}

/// What to compute. It never changes, so all chains share it.
#[derive(Default)]
pub(super) struct Plan {
    /// The first slots. The address also tells a workspace whether it holds them already.
    constants: Arc<Vec<f64>>,
    loads: Vec<Load>,
    /// What is computed whole, and the tiles of long terms, whose slots follow the `shared` ones.
    whole: Pass,
    tiles: Vec<Pass>,
    shared: usize,
    /// If not 0, the tiles are summed in so many chunks, which threads can share.
    chunks: usize,
    constant_terms: Parts,
    scalar_terms: Vec<Weighted<usize>>,

    outputs: Vec<Place>,
    slots: usize,
    /// The number of inputs that get a derivative.
    active_inputs: usize,
    size: usize,
}

/// The values and adjoints of whichever plan ran last. It grows to fit the largest.
#[derive(Default)]
pub(super) struct Workspace {
    buffer: Vec<f64>,
    /// Where the buffer first meets a cache line.
    start: usize,
    constants: Arc<Vec<f64>>,
    chunks: Vec<(Workspace, Sum)>,
}

/// The values and the adjoints of a workspace, and the workspace and sum of each chunk.
type Buffers<'a> = (&'a mut [f64], &'a mut [f64], &'a mut Vec<(Workspace, Sum)>);

/// The terms that have been added so far.
#[derive(Clone, Copy, Default)]
struct Sum {
    total: f64,
    bounds: f64,
}

impl Sum {
    /// A part of weight 0 counts for nothing: a likelihood of 0 to the power 0 is 1.
    #[inline]
    fn add(&mut self, part: Part, weights: &Parts, value: f64) {
        match weights[part as usize] {
            _ if part == Part::Bounds => self.bounds += value,
            0.0 => {}
            weight => self.total += weight * value,
        }
    }
}

impl Workspace {
    #[cold]
    fn prepare(&mut self, plan: &Plan) {
        if self.buffer.len() < 2 * plan.slots + LANES {
            self.buffer = vec![0.0; 2 * plan.slots + LANES];
            self.start = self.buffer.as_ptr().align_offset(LANES * size_of::<f64>()).min(LANES);
        }
        self.buffer[self.start..][..plan.constants.len()].copy_from_slice(&plan.constants);
        self.constants = Arc::clone(&plan.constants);
    }

    #[inline]
    fn split(&mut self, plan: &Plan) -> Buffers<'_> {
        if !Arc::ptr_eq(&self.constants, &plan.constants) {
            self.prepare(plan);
        }
        let (values, adjoints) =
            self.buffer[self.start..][..2 * plan.slots].split_at_mut(plan.slots);
        (values, adjoints, &mut self.chunks)
    }
}

impl Plan {
    /// Roughly the number of words that the plan holds.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The rough cost of a gradient, in simple operations.
    pub fn cost(&self) -> f64 {
        (60 + self.tiles.iter().chain([&self.whole]).map(Pass::cost).sum::<usize>()) as f64
    }

    /// The length of the values in its workspace.
    pub fn slots(&self) -> usize {
        self.slots
    }

    /// Whether [`sum`](Self::sum) writes a whole gradient of this length.
    pub fn fills(&self, len: usize) -> bool {
        self.active_inputs == len
    }

    /// The outputs at `inputs`.
    pub fn outputs<'a>(
        &'a self,
        workspace: &'a mut Workspace,
        inputs: &[f64],
    ) -> impl Iterator<Item = &'a [f64]> + use<'a> {
        let (values, ..) = workspace.split(self);
        self.forward(values, inputs, false);
        let values = &*values;
        self.outputs.iter().map(move |output| output.read(values))
    }

    /// The outputs at `inputs`, written one after another.
    pub fn write_outputs(&self, workspace: &mut Workspace, inputs: &[f64], mut out: &mut [f64]) {
        for output in self.outputs(workspace, inputs) {
            let (first, rest) = out.split_at_mut(output.len());
            first.copy_from_slice(output);
            out = rest;
        }
    }

    /// The sum of the terms, each part times its weight. The derivatives by the active inputs
    /// that the plan reads are written to `gradient`.
    #[inline]
    pub fn sum(
        &self,
        workspace: &mut Workspace,
        inputs: &[f64],
        weights: Parts,
        gradient: Option<&mut [f64]>,
    ) -> f64 {
        let (values, adjoints, chunks) = workspace.split(self);
        let seeds = if gradient.is_some() { weights } else { Parts::default() };
        if gradient.is_some() {
            adjoints[self.constants.len()..self.shared].fill(0.0);
        }
        self.forward(values, inputs, gradient.is_some());
        let (mut sum, factors) = (Sum::default(), &[weights, seeds]);
        for part in [Part::Prior, Part::Likelihood, Part::Jacobian, Part::Bounds] {
            sum.add(part, &weights, self.constant_terms[part as usize]);
        }
        self.whole.add_terms(&mut sum, factors, values, adjoints);
        if !self.tiles.is_empty() {
            self.add_tiles(&mut sum, factors, gradient.is_some(), (values, adjoints, chunks));
        }
        for &Weighted { term: slot, weight, part } in &self.scalar_terms {
            sum.add(part, &weights, weight * values[slot]);
            adjoints[slot] += weight * seeds[part as usize];
        }
        if let Some(gradient) = gradient {
            self.whole.backward(values, adjoints);
            for load in self.loads.iter().filter(|load| load.active) {
                gradient[load.from..][..load.len].copy_from_slice(&adjoints[load.to..][..load.len]);
            }
        }
        // Out of bounds the other parts mean nothing.
        if sum.bounds == 0.0 { sum.total } else { sum.bounds }
    }

    #[inline]
    fn forward(&self, values: &mut [f64], inputs: &[f64], with_slopes: bool) {
        for load in &self.loads {
            values[load.to..][..load.len].copy_from_slice(&inputs[load.from..][..load.len]);
        }
        self.whole.forward(values, with_slopes);
    }
}

impl Pass {
    fn cost(&self) -> usize {
        let of_call = |call: &Call| 20 + call.len * call.kernel.cost;
        let steps = self.steps.iter().map(|(step, _)| match step {
            Step::Tape(tape) => 10 * tape.len(),
            Step::Map(call) if call.kernel.keeps_slopes() => of_call(call) + 20 + call.len,
            Step::Map(call) => 2 * of_call(call),
            Step::Move { from, .. } => from.cost(),
            Step::Array { operation, places, len, .. } => {
                let read = places.iter().filter(|x| x.0.data.is_none()).map(|x| x.0.len);
                40 + len + read.sum::<usize>() + operation.cost(&Inputs { places, values: &[] })
            }
        });
        steps.chain(self.terms.iter().map(|x| of_call(&x.term))).sum()
    }

    /// Adds its terms to `sum`, and their slopes times the `seeds` to the adjoints of their arguments.
    #[inline]
    fn add_terms(
        &self,
        sum: &mut Sum,
        [weights, seeds]: &[Parts; 2],
        values: &[f64],
        adjoints: &mut [f64],
    ) {
        for Weighted { term: call, weight, part } in &self.terms {
            let value = call.backward(values, adjoints, Some(weight * seeds[*part as usize]));
            sum.add(*part, weights, weight * value);
        }
    }

    #[inline]
    fn forward(&self, values: &mut [f64], with_slopes: bool) {
        for (step, _) in &self.steps {
            match step {
                Step::Tape(tape) => tape::forward(tape, values, with_slopes),
                Step::Map(call) => call.forward(values, with_slopes),
                Step::Move { from, out } => {
                    let (earlier, out) = values.split_at_mut(*out);
                    from.forward(earlier, out);
                }
                Step::Array { operation, places, out, len } => {
                    let (values, out) = values.split_at_mut(*out);
                    operation.forward(&Inputs { places, values }, &mut out[..*len]);
                }
            }
        }
    }

    #[inline]
    fn backward(&self, values: &[f64], adjoints: &mut [f64]) {
        for (step, _) in self.steps.iter().rev().filter(|(_, active)| *active) {
            match step {
                Step::Tape(tape) => tape::backward(tape, values, adjoints),
                Step::Map(call) => _ = call.backward(values, adjoints, None),
                Step::Move { from, out } => {
                    let (earlier, seeds) = adjoints.split_at_mut(*out);
                    from.backward(earlier, seeds);
                }
                Step::Array { operation, places, out, len } => {
                    let (adjoints, seeds) = adjoints.split_at_mut(*out);
                    let (result, seed) = (&values[*out..][..*len], &mut seeds[..*len]);
                    if seed.iter().any(|&seed| seed != 0.0) {
                        let inputs = Inputs { places, values };
                        operation.pull_back(
                            &inputs,
                            result,
                            seed,
                            &mut Adjoints { places, adjoints },
                        );
                    }
                }
            }
        }
    }
}
