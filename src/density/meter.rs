//! What a piece of sampling has cost, by counted operations.

use super::Target;
use crate::control::work::Mark;

/// The cost of a value without its gradient, in steps.
pub(crate) const VALUE_COST: f64 = 0.5;

/// Measures cost in steps: a step is a typical gradient, and the leapfrog step that it serves.
pub(crate) struct Meter {
    evaluations: u64,
    gradients: u64,
    work: Mark,
}

impl Meter {
    pub fn start(target: &Target) -> Self {
        let point = target.point();
        Self {
            evaluations: point.counts.evaluations,
            gradients: point.gradients,
            work: Mark::now(),
        }
    }

    /// The cost since the start.
    pub fn read(&self, target: &mut Target) -> f64 {
        let evaluations = (target.point.counts.evaluations - self.evaluations) as f64;
        let gradients = (target.point.gradients - self.gradients) as f64;
        let mut cost = gradients + VALUE_COST * (evaluations - gradients);
        // A target in other coordinates has no graph, and the same operations in each evaluation.
        let operations = self.work.operations_since();
        if operations > 0 && target.density.structure().is_some() {
            cost += operations as f64 / target.step_cost();
        }
        cost
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::control::work;
    use crate::density::Point;
    use crate::prelude::*;

    #[test]
    fn gradients_values_and_other_operations_each_have_their_cost() {
        let mut model = Model::build(|m| _ = m.param("x", half_normal(1.0))).unwrap();
        let mut point = Point::new(&mut model, &[1.0]).unwrap();
        let target = &mut Target::new(&mut model, &mut point);
        let meter = Meter::start(target);
        target.log_density_with_gradient(&[0.3], &mut [0.0]).unwrap();
        assert_eq!(meter.read(target), 1.0);
        target.log_density(&[0.3]).unwrap();
        assert_eq!(meter.read(target), 1.5);
        work::add(3 * target.step_cost() as u64);
        assert_eq!(meter.read(target), 4.5);
    }
}
