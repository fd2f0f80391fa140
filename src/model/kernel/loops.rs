//! The loops of a kernel over vectors: forwards, and backwards, which for a term also sums.
//!
//! Loops read and write whole SIMD vectors, so every array is followed by slack, and the lanes
//! past the end are masked. A lane whose adjoint is zero passes nothing back, whatever its slope:
//! that keeps a NaN in the branch that `select` did not take out of the gradient.
//!
//! Plain arithmetic is worked again on the way back. Any other kernel keeps its slopes.

use fearless_simd::{f64x8, prelude::*};

use super::{ARITY, Kernel, MOST_REPEATED_COST, MOST_SUMMED_COST};
use crate::math::elementary::Real;
use crate::math::vector::{LANES, with_fused_simd, with_simd};
use crate::model::values::Place;

/// A function of `N` numbers.
pub(in crate::model) trait Formula<const N: usize> {
    /// The rough operations for one element.
    const COST: usize;

    /// The value, and its derivative by each argument.
    fn evaluate<R: Real>(x: [R; N]) -> (R, [R; N]);
}

/// A kernel applied to arrays. An operand of one element is broadcast.
pub(in crate::model) struct Call {
    pub kernel: &'static Kernel,
    pub operands: [Place; ARITY],
    pub len: usize,
    /// The slot of the result, which lies after all operands. A term stores none.
    pub out: usize,
}

/// Each returns `None`, having done nothing, where the processor has no SIMD worth using.
pub(in crate::model) struct Loops {
    forward: Forward,
    backward: Backward,
}

type Forward = fn(&Call, &[f64], &mut [f64], bool) -> Option<()>;
type Backward = fn(&Call, &[f64], &mut [f64], Option<f64>) -> Option<f64>;

impl Loops {
    pub const fn of<F: Formula<N>, const N: usize>() -> Self {
        Self {
            forward: |call, values, out, keeps| with_fused_simd!(simd => forward::<_, F, N>(simd, call, values, out, keeps)),
            backward: |call, values, adjoints, weight| {
                if const { F::COST <= MOST_SUMMED_COST } {
                    with_fused_simd!(simd => backward::<_, F, N>(simd, call, values, adjoints, weight))
                } else {
                    None
                }
            },
        }
    }
}

impl Call {
    /// The slots of a result: its values, and then any slopes that it keeps, for each active operand in turn.
    pub fn room(kernel: &Kernel, operands: &[Place], len: usize) -> usize {
        let kept = operands.iter().filter(|x| x.active && kernel.keeps_slopes()).count();
        len.next_multiple_of(LANES) * (1 + kept)
    }

    /// From the values to the first slopes, and from those to the next.
    #[inline(always)]
    fn stride(&self) -> usize {
        self.len.next_multiple_of(LANES)
    }

    /// Stores the result.
    #[inline]
    pub fn forward(&self, values: &mut [f64], with_slopes: bool) {
        let (values, out) = values.split_at_mut(self.out);
        let keeps = with_slopes && self.kernel.keeps_slopes();
        let loops = self.kernel.loops.as_ref();
        if loops.and_then(|loops| (loops.forward)(self, values, out, keeps)).is_none() {
            self.forward_singly(values, out, keeps);
        }
    }

    fn forward_singly(&self, values: &[f64], out: &mut [f64], keeps: bool) {
        for index in 0..self.len {
            let arguments = self.arguments(values, index);
            if !keeps {
                out[index] = (self.kernel.value)(arguments);
                continue;
            }
            let mut slopes = [0.0; ARITY];
            out[index] = (self.kernel.value_and_slopes)(arguments, &mut slopes);
            let mut place = index;
            for (_, slope) in self.operands.iter().zip(slopes).filter(|(x, _)| x.active) {
                place += self.stride();
                out[place] = slope;
            }
        }
    }

    /// Passes the adjoint of the result on to the operands. A term has its `weight` for an
    /// adjoint, and gets its sum in return.
    #[inline]
    pub fn backward(&self, values: &[f64], adjoints: &mut [f64], weight: Option<f64>) -> f64 {
        if weight.is_none() && self.kernel.keeps_slopes() {
            self.pull_kept(values, adjoints);
            return 0.0;
        }
        let loops = self.kernel.loops.as_ref();
        loops.and_then(|loops| (loops.backward)(self, values, adjoints, weight)).unwrap_or_else(
            || (0..self.len).map(|index| self.pull(values, adjoints, index, weight)).sum(),
        )
    }

    fn pull_kept(&self, values: &[f64], adjoints: &mut [f64]) {
        let (adjoints, seeds) = adjoints.split_at_mut(self.out);
        let seeds = &mut seeds[..self.stride()];
        seeds[self.len..].fill(0.0);
        let seeds = seeds.as_chunks::<LANES>().0;
        let mut kept = &values[self.out..];
        with_simd!(simd => for operand in self.operands.iter().filter(|x| x.active) {
            kept = &kept[self.stride()..];
            let zero = f64x8::splat(simd, 0.0);
            let mut sum = zero;
            for (chunk, (seed, slope)) in seeds.iter().zip(kept.as_chunks::<LANES>().0).enumerate() {
                let seed = f64x8::load_array_ref(simd, seed);
                let share = seed.simd_ne(zero).select(seed * f64x8::load_array_ref(simd, slope), zero);
                if operand.len == 1 {
                    sum += share;
                } else {
                    let adjoint = &mut adjoints[operand.slot + chunk * LANES..][..LANES];
                    (f64x8::from_slice(simd, adjoint) + share).store_slice(adjoint);
                }
            }
            if operand.len == 1 {
                adjoints[operand.slot] += sum.reduce_sum();
            }
        });
    }

    fn arguments(&self, values: &[f64], index: usize) -> [f64; ARITY] {
        self.operands.each_ref().map(|operand| match operand.len {
            0 => 0.0,
            len => operand.padded(values)[index.min(len - 1)],
        })
    }

    fn pull(&self, values: &[f64], adjoints: &mut [f64], index: usize, weight: Option<f64>) -> f64 {
        let seed = weight.unwrap_or_else(|| adjoints[self.out + index]);
        if seed == 0.0 {
            return weight.map_or(0.0, |_| (self.kernel.value)(self.arguments(values, index)));
        }
        let mut slopes = [0.0; ARITY];
        let value = (self.kernel.value_and_slopes)(self.arguments(values, index), &mut slopes);
        for (operand, slope) in self.operands.iter().zip(slopes).filter(|(x, _)| x.active) {
            adjoints[operand.slot + index.min(operand.len - 1)] += seed * slope;
        }
        value
    }
}

/// The operands of a loop, and their current SIMD vectors.
struct Reader<'a, S: Simd, const N: usize> {
    /// `None` for one that is broadcast.
    sources: [Option<&'a [f64]>; N],
    x: [f64x8<S>; N],
}

impl<'a, S: Simd, const N: usize> Reader<'a, S, N> {
    #[inline(always)]
    fn new(simd: S, call: &'a Call, values: &'a [f64]) -> Self {
        let mut reader = Self { sources: [None; N], x: [f64x8::splat(simd, 0.0); N] };
        for k in 0..N {
            match &call.operands[k] {
                Place { len: 1, slot, .. } => reader.x[k] = f64x8::splat(simd, values[*slot]),
                operand => reader.sources[k] = Some(operand.padded(values)),
            }
        }
        reader
    }

    #[inline(always)]
    fn read(&mut self, simd: S, at: usize) -> [f64x8<S>; N] {
        for k in 0..N {
            if let Some(source) = self.sources[k] {
                self.x[k] = f64x8::from_slice(simd, &source[at..at + LANES]);
            }
        }
        self.x
    }
}

#[inline(always)]
fn forward<S: Simd, F: Formula<N>, const N: usize>(
    simd: S,
    call: &Call,
    values: &[f64],
    out: &mut [f64],
    keeps: bool,
) {
    let mut reader = Reader::new(simd, call, values);
    for chunk in 0..call.len.div_ceil(LANES) {
        let at = chunk * LANES;
        let (value, slopes) = F::evaluate(reader.read(simd, at));
        value.store_slice(&mut out[at..at + LANES]);
        if F::COST > MOST_REPEATED_COST && keeps {
            let mut place = at;
            for (slope, operand) in slopes.iter().zip(&call.operands) {
                if operand.active {
                    place += call.stride();
                    slope.store_slice(&mut out[place..place + LANES]);
                }
            }
        }
    }
}

#[inline(always)]
fn backward<S: Simd, F: Formula<N>, const N: usize>(
    simd: S,
    call: &Call,
    values: &[f64],
    adjoints: &mut [f64],
    weight: Option<f64>,
) -> f64 {
    let (mut reader, zero) = (Reader::new(simd, call, values), f64x8::splat(simd, 0.0));
    let (mut sums, mut total, pulls) = ([zero; N], zero, weight != Some(0.0));
    let mut lanes = f64x8::load_array(simd, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    let end = f64x8::splat(simd, f64::from(call.len as u32));
    for chunk in 0..call.len.div_ceil(LANES) {
        let at = chunk * LANES;
        let (value, slopes) = F::evaluate(reader.read(simd, at));
        let mut live = lanes.simd_lt(end);
        lanes += LANES as f64;
        let seed = if let Some(weight) = weight {
            total += live.select(value, zero);
            f64x8::splat(simd, weight)
        } else {
            f64x8::from_slice(simd, &adjoints[call.out + at..][..LANES])
        };
        if !pulls {
            continue;
        }
        live &= seed.simd_ne(zero);
        for k in 0..N {
            if !call.operands[k].active {
                continue;
            }
            let share = live.select(seed * slopes[k], zero);
            if reader.sources[k].is_none() {
                sums[k] += share;
            } else {
                let adjoint = &mut adjoints[call.operands[k].slot + at..][..LANES];
                (f64x8::from_slice(simd, adjoint) + share).store_slice(adjoint);
            }
        }
    }
    for k in 0..N {
        if call.operands[k].active && reader.sources[k].is_none() {
            adjoints[call.operands[k].slot] += sums[k].reduce_sum();
        }
    }
    total.reduce_sum()
}
