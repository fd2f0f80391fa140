//! Runs of scalar operations, such as a recurrence, as compact instructions.

use crate::model::kernel::{Code, Kernel, resized, unless_zero};

/// Kernels with more arguments than this serve only vector terms.
const ARITY: usize = 4;

/// One scalar operation on slots of the workspace.
pub(super) struct Instruction {
    code: Code,
    arity: u8,
    out: u32,
    args: [u32; ARITY],
    kernel: &'static Kernel,
}

impl Instruction {
    /// The instruction, and the number of slots that it fills from `out` on. A kernel that is
    /// called, not inlined, leaves its slopes after its value.
    pub fn new(kernel: &'static Kernel, slots: &[usize], out: usize) -> (Self, usize) {
        use Code::*;
        assert!(slots.len() <= ARITY, "a kernel has too many arguments for a scalar");
        let inlined =
            [Add, Subtract, Multiply, MultiplyAdd, Divide, Square, SquaredDifference, Sqrt, Exp];
        let code = if inlined.contains(&kernel.code) { kernel.code } else { Other };
        let args = std::array::from_fn(|k| slots[k.min(slots.len() - 1)] as u32);
        let instruction = Self { code, arity: slots.len() as u8, out: out as u32, args, kernel };
        (instruction, if code == Other { 1 + ARITY } else { 1 })
    }
}

#[inline]
pub(super) fn forward(tape: &[Instruction], values: &mut [f64], with_slopes: bool) {
    for instruction in tape {
        let (out, [a, b, c, d]) = (instruction.out as usize, instruction.args.map(|x| x as usize));
        values[out] = match instruction.code {
            Code::Add => values[a] + values[b],
            Code::Subtract => values[a] - values[b],
            Code::Multiply => values[a] * values[b],
            Code::MultiplyAdd => values[a] * values[b] + values[c],
            Code::Divide => values[a] / values[b],
            Code::Square => values[a] * values[a],
            Code::SquaredDifference => (values[a] - values[b]) * (values[a] - values[b]),
            Code::Sqrt => values[a].sqrt(),
            Code::Exp => values[a].exp(),
            _ if with_slopes => {
                let x = [values[a], values[b], values[c], values[d]];
                (instruction.kernel.value_and_slopes)(resized(x), &mut values[out + 1..])
            }
            _ => (instruction.kernel.value)(resized([values[a], values[b], values[c], values[d]])),
        };
    }
}

#[inline]
pub(super) fn backward(tape: &[Instruction], values: &[f64], adjoints: &mut [f64]) {
    // With one length for both, a slot is checked once.
    let values = &values[..adjoints.len()];
    for instruction in tape.iter().rev() {
        let (out, [a, b, c, d]) = (instruction.out as usize, instruction.args.map(|x| x as usize));
        let seed = adjoints[out];
        if seed == 0.0 {
            continue;
        }
        match instruction.code {
            Code::Add => {
                adjoints[a] += seed;
                adjoints[b] += seed;
            }
            Code::Subtract => {
                adjoints[a] += seed;
                adjoints[b] -= seed;
            }
            Code::Multiply => {
                adjoints[a] += seed * values[b];
                adjoints[b] += seed * values[a];
            }
            Code::MultiplyAdd => {
                adjoints[a] += seed * values[b];
                adjoints[b] += seed * values[a];
                adjoints[c] += seed;
            }
            Code::Divide => {
                let share = seed / values[b];
                adjoints[a] += share;
                adjoints[b] -= share * values[out];
            }
            Code::Square => adjoints[a] += seed * (2.0 * values[a]),
            Code::SquaredDifference => {
                let share = seed * (2.0 * (values[a] - values[b]));
                adjoints[a] += share;
                adjoints[b] -= share;
            }
            Code::Sqrt => adjoints[a] += seed * unless_zero(values[a], 0.5 / values[out]),
            Code::Exp => adjoints[a] += seed * values[out],
            _ => {
                let slopes = &values[out + 1..][..usize::from(instruction.arity)];
                for (slot, slope) in [a, b, c, d].into_iter().zip(slopes) {
                    adjoints[slot] += seed * slope;
                }
            }
        }
    }
}
