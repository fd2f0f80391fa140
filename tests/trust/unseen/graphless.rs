//! A model as a closure would give it: a density and a gradient, with no graph to read.

use ergodic::density::{Evaluation, Schema};
use ergodic::prelude::*;

#[derive(Clone)]
pub struct Graphless(pub Model);

impl LogDensity for Graphless {
    fn parameters(&self) -> &Parameters {
        self.0.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.0.log_density(values)
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.0.log_density_with_gradient(values, gradient)
    }

    fn derived_names(&self) -> Vec<String> {
        self.0.derived_names()
    }

    fn derived(&self) -> Schema {
        self.0.derived()
    }

    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        self.0.derive(values, derived);
    }
}
