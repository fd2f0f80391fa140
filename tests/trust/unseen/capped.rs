//! A target of any type that cancels its run after so many evaluations.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ergodic::density::{Evaluation, Prior, Schema, Structure, Transform};
use ergodic::prelude::*;
use ergodic::run::Cancel;

pub trait Target: LogDensity + Send + Sync {
    fn boxed(&self) -> Box<dyn Target>;
}

impl<T: LogDensity + Clone + Send + Sync + 'static> Target for T {
    fn boxed(&self) -> Box<dyn Target> {
        Box::new(self.clone())
    }
}

/// Clones share the count.
pub struct Capped {
    target: Box<dyn Target>,
    cap: u64,
    evaluations: Arc<AtomicU64>,
    pub cancel: Cancel,
}

impl Capped {
    pub fn new(target: &dyn Target, cap: u64) -> Self {
        Self { target: target.boxed(), cap, evaluations: Arc::default(), cancel: Cancel::new() }
    }

    pub fn evaluations(&self) -> u64 {
        self.evaluations.load(Relaxed)
    }

    fn count(&self) {
        if self.evaluations.fetch_add(1, Relaxed) == self.cap {
            self.cancel.cancel();
        }
    }

    fn own_transform(&mut self) -> &mut dyn Transform {
        self.target.transform().expect("it is offered only if there is one")
    }
}

impl Clone for Capped {
    fn clone(&self) -> Self {
        Self {
            target: (*self.target).boxed(),
            cap: self.cap,
            evaluations: self.evaluations.clone(),
            cancel: self.cancel.clone(),
        }
    }
}

impl LogDensity for Capped {
    fn parameters(&self) -> &Parameters {
        self.target.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.count();
        self.target.log_density(values)
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.count();
        self.target.log_density_with_gradient(values, gradient)
    }

    fn block_log_density(
        &mut self,
        block: &[usize],
        values: &[f64],
        gradient: Option<&mut [f64]>,
    ) -> Evaluation<Option<f64>> {
        self.count();
        self.target.block_log_density(block, values, gradient)
    }

    fn transform(&mut self) -> Option<&mut dyn Transform> {
        self.target.transform()?;
        Some(self)
    }

    fn prior(&mut self) -> Option<&mut dyn Prior> {
        self.target.prior()
    }

    fn structure(&mut self) -> Option<Structure<'_>> {
        self.target.structure()
    }

    fn derived_names(&self) -> Vec<String> {
        self.target.derived_names()
    }

    fn derived(&self) -> Schema {
        self.target.derived()
    }

    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        self.target.derive(values, derived);
    }

    fn explain(&mut self, values: &[f64]) -> Option<String> {
        self.target.explain(values)
    }
}

impl Transform for Capped {
    fn constrain(&mut self, position: &[f64], values: &mut [f64]) -> f64 {
        self.own_transform().constrain(position, values)
    }

    fn unconstrain(&mut self, values: &[f64], position: &mut [f64]) {
        self.own_transform().unconstrain(values, position);
    }

    fn unconstrained_log_density(
        &mut self,
        position: &[f64],
        jacobian: bool,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation {
        self.count();
        self.own_transform().unconstrained_log_density(position, jacobian, gradient)
    }

    fn has_gradient(&mut self) -> bool {
        self.own_transform().has_gradient()
    }
}
