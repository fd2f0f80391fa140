//! A target in other coordinates, given by a closure that evaluates the real one.

use super::{Evaluation, LogDensity, Parameters, Point, Target};
use crate::{Error, Result};

/// Takes values, writes the gradient if asked, and gives the log density.
type Evaluate<'a> = &'a mut dyn FnMut(&[f64], Option<&mut [f64]>) -> Result<f64>;

pub(crate) struct Chart<'a> {
    parameters: &'a Parameters,
    evaluate: Evaluate<'a>,
    /// Kept whole, since it names the point in the user's own terms.
    error: Option<Error>,
}

impl<'a> Chart<'a> {
    /// Gives `work` the target. Without a `point` it gets a new one, which is not yet placed.
    pub fn with<T>(
        parameters: &'a Parameters,
        point: &mut Option<Point>,
        evaluate: Evaluate<'a>,
        work: impl FnOnce(&mut Target) -> Result<T>,
    ) -> Result<T> {
        let mut chart = Self { parameters, evaluate, error: None };
        let point = point.get_or_insert_with(|| Point::unplaced(&mut chart));
        work(&mut Target::new(&mut chart, point)).map_err(|error| chart.error.unwrap_or(error))
    }

    fn call(&mut self, values: &[f64], gradient: Option<&mut [f64]>) -> Evaluation<Option<f64>> {
        match (self.evaluate)(values, gradient) {
            Ok(value) => Ok(Some(value)),
            Err(Error::NoGradient { .. }) => Ok(None),
            Err(error) => Err(self.error.insert(error).to_string().into()),
        }
    }
}

impl LogDensity for Chart<'_> {
    fn parameters(&self) -> &Parameters {
        self.parameters
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        Ok(self.call(values, None)?.unwrap_or(f64::NAN))
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.call(values, Some(gradient))
    }
}

impl Parameters {
    /// Real parameters, one for each coordinate but that `left_out`. A few keep their names.
    pub(crate) fn of_coordinates(&self, left_out: Option<usize>) -> Self {
        let kept = (0..self.dimension()).filter(|&k| Some(k) != left_out);
        match self.dimension() {
            ..=100 => kept.fold(Self::new(), |all, k| all.real(&self.coordinate_name(k))),
            _ => kept.count().into(),
        }
    }
}

impl Target<'_> {
    /// Takes over what a sampler has reported on a chart. Evaluations were counted here already.
    pub(crate) fn take_events(&mut self, point: &mut Point) {
        let theirs = std::mem::take(&mut point.counts);
        let own = &mut self.point.counts;
        own.trajectories += theirs.trajectories;
        own.divergences += theirs.divergences;
        own.limit_hits += theirs.limit_hits;
    }
}
