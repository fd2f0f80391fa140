//! Drawing an integer from its conditional by evaluating the density at each value.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::compose::layout::{Layout, owned};
use super::{Sampler, Target, Tuning, Warmup};
use crate::{Error, Generator, Result};

/// The longest range that is evaluated in full.
const LONGEST_RANGE: f64 = 1024.0;
/// The values in one window of a longer range.
const WINDOW: u32 = 16;

/// Draws each of some integers in turn, by evaluating the density at all its values: the part
/// that [`Gibbs::enumerate`](super::Gibbs::enumerate) adds.
#[derive(Clone)]
pub struct Enumerate(Vec<String>);

/// The state of an [`Enumerate`] block.
#[derive(Clone, Serialize, Deserialize)]
pub struct EnumerateState {
    layout: Layout,
    /// The spacing of each element's coarse window.
    strides: Vec<f64>,
    weights: Vec<f64>,
}

impl Enumerate {
    /// For these parameters or elements.
    pub fn new(names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self(owned(names))
    }
}

impl Sampler for Enumerate {
    type State = EnumerateState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<EnumerateState> {
        let layout = Layout::new(&self.0, target.parameters())?;
        if let Some(other) = layout.parameters.variables().iter().find(|v| !v.is_integer()) {
            let name = &other.name;
            let cause =
                format!("`{name}` is no integer, so it cannot be enumerated; give it a sampler");
            return Err(Error::InvalidBlocks { cause });
        }
        Ok(EnumerateState { strides: vec![1.0; layout.sorted.len()], layout, weights: Vec::new() })
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        sweep(state, target, None, rng)
    }

    fn warm_up(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        sweep(state, target, Some(warmup), rng)?;
        Ok(warmup.is_last(warmup.iteration + 1 >= Warmup::DEFAULT_LENGTH))
    }

    fn settings(&self) -> String {
        format!("{:?} enumerated", self.0)
    }

    fn tuning(&self, _state: &Self::State) -> Tuning {
        Tuning::new("enumeration")
    }

    fn block(&self) -> Option<&[String]> {
        Some(&self.0)
    }
}

fn sweep(
    EnumerateState { layout, strides, weights }: &mut EnumerateState,
    target: &mut Target,
    warmup: Option<Warmup>,
    rng: &mut Generator,
) -> Result<()> {
    let variables = layout.parameters.variables().iter();
    let bounds = variables.flat_map(|v| std::iter::repeat_n(v.constraint.bounds(), v.values.len()));
    for ((&index, stride), (least, most)) in layout.sorted.iter().zip(strides).zip(bounds) {
        let mut element = Element { index, weights, target };
        if most - least < LONGEST_RANGE {
            element.draw((0..=(most - least) as u32).map(|k| least + f64::from(k)), rng)?;
            continue;
        }
        let jump = element.draw_nearby(stride.round(), (least, most), rng)?;
        // A wider window of random reach can cross a gap, such as that to an inflated zero.
        let wide = *stride * rng.random_range(0.0..8.0_f64).exp2();
        element.draw_nearby(wide.round(), (least, most), rng)?;
        if stride.round() > 1.0 {
            element.draw_nearby(1.0, (least, most), rng)?;
        }
        if let Some(Warmup { iteration, length }) = warmup {
            // The gain falls through the second half, so that the stride settles.
            let late = iteration.saturating_sub(length.unwrap_or(0) / 2);
            let factor = (0.3 / (1.0 + 0.1 * late as f64) * (jump - 3.0)).exp().min(2.0);
            *stride = (*stride * factor).clamp(1.0, (most - least) / f64::from(WINDOW));
        }
    }
    target.refresh()
}

struct Element<'a, 'target> {
    index: usize,

    weights: &'a mut Vec<f64>,
    target: &'a mut Target<'target>,
}

impl Element<'_, '_> {
    fn value(&mut self) -> &mut f64 {
        &mut self.target.point.values_mut()[self.index]
    }

    /// Draws from a window placed at random over the current value, which is as likely from any
    /// of its values and so needs no correction. Returns the number of strides moved.
    fn draw_nearby(
        &mut self,
        stride: f64,
        (least, most): (f64, f64),
        rng: &mut Generator,
    ) -> Result<f64> {
        let (current, place) = (*self.value(), f64::from(rng.random_range(0..WINDOW)));
        let window = (0..WINDOW).map(|k| current + stride * (f64::from(k) - place));
        self.draw(window.filter(|value| (least..=most).contains(value)), rng)?;
        Ok((*self.value() - current).abs() / stride)
    }

    fn draw(
        &mut self,
        candidates: impl Iterator<Item = f64> + Clone,
        rng: &mut Generator,
    ) -> Result<()> {
        let current = *self.value();
        self.weights.clear();
        for candidate in candidates.clone() {
            *self.value() = candidate;
            self.weights.push(self.target.block_log_density(&[self.index])?);
        }
        let largest = self.weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        if !largest.is_finite() {
            *self.value() = current;
            let values = self.target.point().values().to_vec();
            return Err(Error::InvalidPoint { cause: self.target.explain(&values) });
        }
        let mut total = 0.0;
        for weight in self.weights.iter_mut() {
            total += (*weight - largest).exp();
            *weight = total;
        }
        let level = total * rng.random::<f64>();
        let chosen = candidates.zip(&*self.weights).find(|&(_, &sum)| sum > level);
        *self.value() = chosen.map_or(current, |(value, _)| value);
        Ok(())
    }
}
