//! A target of any type that counts its evaluations, so that every sampler runs the same code.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use ergodic::density::{Evaluation, Prior, Schema, Structure, Transform};
use ergodic::prelude::*;

use crate::answers::Answers;

trait Inner: LogDensity + Send + Sync {
    fn copy(&self) -> Box<dyn Inner>;
}

impl<T: LogDensity + Clone + Send + Sync + 'static> Inner for T {
    fn copy(&self) -> Box<dyn Inner> {
        Box::new(self.clone())
    }
}

pub struct Subject {
    pub name: String,
    pub reference: Option<Answers>,
    /// The quantities to score, which may be derived. Without them all parameters are scored, and
    /// nothing is derived.
    pub scored: Option<Arc<[String]>>,
    inner: Box<dyn Inner>,
    evaluations: Arc<AtomicU64>,
}

impl Subject {
    pub fn new(name: &str, density: impl LogDensity + Clone + Send + Sync + 'static) -> Self {
        Self {
            name: name.into(),
            reference: None,
            scored: None,
            inner: Box::new(density),
            evaluations: Arc::default(),
        }
    }

    pub fn with_reference(self, reference: Option<Answers>) -> Self {
        Self { reference, ..self }
    }

    pub fn scored_on(self, names: &[&str]) -> Self {
        Self { scored: Some(names.iter().map(ToString::to_string).collect()), ..self }
    }

    /// The evaluations of all clones since this was last called.
    pub fn take_evaluations(&self) -> u64 {
        self.evaluations.swap(0, Relaxed)
    }

    /// Everything runs on one thread, so counting needs no locked instruction.
    fn count(&self) {
        self.evaluations.store(self.evaluations.load(Relaxed) + 1, Relaxed);
    }

    fn own_transform(&mut self) -> &mut dyn Transform {
        self.inner.transform().expect("it is offered only if there is one")
    }
}

impl Clone for Subject {
    fn clone(&self) -> Self {
        Self {
            name: self.name.clone(),
            reference: None,
            scored: self.scored.clone(),
            inner: (*self.inner).copy(),
            evaluations: self.evaluations.clone(),
        }
    }
}

impl LogDensity for Subject {
    fn parameters(&self) -> &Parameters {
        self.inner.parameters()
    }

    fn log_density(&mut self, values: &[f64]) -> Evaluation {
        self.count();
        self.inner.log_density(values)
    }

    fn log_density_with_gradient(
        &mut self,
        values: &[f64],
        gradient: &mut [f64],
    ) -> Evaluation<Option<f64>> {
        self.count();
        self.inner.log_density_with_gradient(values, gradient)
    }

    fn transform(&mut self) -> Option<&mut dyn Transform> {
        self.inner.transform().is_some().then_some(self)
    }

    fn structure(&mut self) -> Option<Structure<'_>> {
        self.inner.structure()
    }

    fn prior(&mut self) -> Option<&mut dyn Prior> {
        self.inner.prior()
    }

    fn derived(&self) -> Schema {
        if self.scored.is_some() { self.inner.derived() } else { Schema::default() }
    }

    fn derived_names(&self) -> Vec<String> {
        if self.scored.is_some() { self.inner.derived_names() } else { Vec::new() }
    }

    fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
        if self.scored.is_some() {
            self.inner.derive(values, derived);
        }
    }
}

impl Transform for Subject {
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
}
