//! Runs a model at each draw of a chain.

use super::Chain;
use crate::control;
use crate::diagnostics::Trace;
use crate::math::stream::{POSTERIOR_PREDICTIVE, generator};
use crate::math::vector::LANES;
use crate::model::{Forecast, Model};
use crate::{Generator, Result};

/// Writes a row from one draw's parameters.
pub(crate) type Write<'w> =
    dyn Fn(&mut Model, &mut [f64], &mut [f64], &mut Generator) -> Result<()> + Sync + 'w;

pub(crate) struct Replay<'a> {
    model: &'a Model,
    pub forecast: Forecast,
    seed: u64,
}

impl<'a> Replay<'a> {
    /// With the parameters that are `new` drawn afresh. The noise follows from the `seed` and the model.
    pub fn new(chain: &Chain, model: &'a Model, new: &[&str], seed: u64) -> Result<Self> {
        model.require_room(
            control::threads().min(chain.traces.len()) * model.drawing_room(),
            "a prediction",
        )?;
        let mut replay =
            Self { model, forecast: Forecast::new(model, &chain.quantities, new)?, seed };
        let mut values = vec![0.0; replay.forecast.columns.len()];
        chain
            .traces
            .iter()
            .find(|trace| trace.len() > 0)
            .inspect(|trace| replay.load(trace, 0, &mut values));
        replay.seed ^= replay.forecast.digest(&mut model.clone(), &mut values);
        Ok(replay)
    }

    /// For what draws nothing, and needs every parameter from the chain.
    pub fn exact(chain: &Chain, model: &'a Model) -> Result<Self> {
        model.require_room(
            control::threads() * model.working_room(),
            "the likelihood of each draw",
        )?;
        let forecast = Forecast::new(model, &chain.quantities, &[])?;
        forecast.require_kept(model).map(|()| Self { model, forecast, seed: 0 })
    }

    fn load(&self, trace: &Trace, draw: usize, values: &mut [f64]) {
        let kept = values.iter_mut().zip(&self.forecast.columns);
        kept.for_each(|(value, column)| *value = column.map_or(0.0, |k| trace.columns[k][draw]));
    }

    /// What writes the row of a draw of this chain, given in order.
    pub fn rows(
        &self,
        trace: &Trace,
        write: &Write,
    ) -> impl FnMut(usize, &mut [f64]) -> Result<()> {
        let (mut values, mut model) = (vec![0.0; self.forecast.columns.len()], self.model.clone());
        let mut rng = generator(self.seed, POSTERIOR_PREDICTIVE | trace.number as u64);
        move |draw, row| {
            control::check()?;
            self.load(trace, draw, &mut values);
            self.forecast.complete(&mut model, &mut values, &mut rng);
            write(&mut model, &mut values, row, &mut rng)
        }
    }

    pub fn columns(&self, trace: &Trace, width: usize, write: &Write) -> Result<Vec<Vec<f64>>> {
        tabulate(trace.len(), width, &mut self.rows(trace, write))
    }
}

/// The columns of the rows that `fill` writes, given each row's number.
pub(super) fn tabulate(
    rows: usize,
    width: usize,
    fill: &mut dyn FnMut(usize, &mut [f64]) -> Result<()>,
) -> Result<Vec<Vec<f64>>> {
    let mut columns: Vec<_> = (0..width).map(|_| Vec::with_capacity(rows)).collect();
    // Each visit to a column fills a cache line.
    let mut batch = vec![0.0; LANES * width];
    for first in (0..rows).step_by(LANES) {
        let batch = &mut batch[..LANES.min(rows - first) * width];
        batch.chunks_mut(width).zip(first..).try_for_each(|(row, index)| fill(index, row))?;
        let count = LANES.min(rows - first);
        for (k, column) in columns.iter_mut().enumerate() {
            column.extend((0..count).map(|row| batch[row * width + k]));
        }
    }
    Ok(columns)
}
