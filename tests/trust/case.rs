//! A target of any type, with what is known about it.

use ergodic::chain::MapEstimate;
use ergodic::prelude::*;
use ergodic::run::Run;
use ergodic::{Estimate, Result};

use crate::truth::{Known, Truth};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Sample,
    Nuts,
    Hmc,
    Slice,
    RandomWalk,
}

/// What the harness needs of a target.
pub trait Subject {
    fn run_with(&self, method: Method) -> Run<'_>;
    fn map(&self, chain: &Chain) -> Result<MapEstimate>;
    fn bridge(&self, chain: &Chain) -> Result<Estimate>;
}

impl<T: LogDensity + Clone + Send + Sync> Subject for T {
    fn run_with(&self, method: Method) -> Run<'_> {
        match method {
            Method::Sample => sample(self),
            Method::Nuts => Nuts::new().on(self),
            Method::Hmc => Hmc::new().on(self),
            Method::Slice => Slice::new().on(self),
            Method::RandomWalk => RandomWalk::new().on(self),
        }
    }

    fn map(&self, chain: &Chain) -> Result<MapEstimate> {
        chain.map_estimate(self)
    }

    fn bridge(&self, chain: &Chain) -> Result<Estimate> {
        chain.bridge_log_evidence(self)
    }
}

pub struct Case {
    pub target: Box<dyn Subject>,
    pub truths: Vec<Truth>,
    pub log_evidence: Option<Known>,
    /// One element of the MAP.
    pub map: Option<(&'static str, Known)>,
    /// The parameter in which the posterior has no finite integral.
    pub improper_in: Option<&'static str>,
    gradient: bool,
    integers: bool,
}

impl Case {
    /// A target that has a gradient.
    pub fn new(
        target: impl LogDensity + Clone + Send + Sync + 'static,
        truths: impl Into<Vec<Truth>>,
    ) -> Self {
        let variables = target.parameters().variables();
        let integers = variables.iter().any(|v| matches!(v.constraint(), Constraint::Integer(..)));
        Self {
            target: Box::new(target),
            truths: truths.into(),
            log_evidence: None,
            map: None,
            improper_in: None,
            gradient: true,
            integers,
        }
    }

    pub fn model(truths: impl Into<Vec<Truth>>, define: impl FnOnce(&Builder)) -> Self {
        Self::new(Model::build(define).unwrap(), truths)
    }

    /// A closure with no gradient.
    pub fn closure(
        truths: impl Into<Vec<Truth>>,
        parameters: Parameters,
        log_density: impl Fn(&[f64]) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self { gradient: false, ..Self::new(density(parameters, log_density), truths) }
    }

    pub fn with_gradient(
        truths: impl Into<Vec<Truth>>,
        parameters: Parameters,
        log_density: impl Fn(&[f64], &mut [f64]) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self::new(density_with_gradient(parameters, log_density), truths)
    }

    pub fn improper(parameter: &'static str, define: impl FnOnce(&Builder)) -> Self {
        Self { improper_in: Some(parameter), ..Self::model([], define) }
    }

    pub fn log_evidence(self, known: Known) -> Self {
        Self { log_evidence: Some(known), ..self }
    }

    /// Adds an element of the MAP, which must be found to a tenth of its posterior sd.
    pub fn map(self, name: &'static str, value: f64) -> Self {
        let sd = self.truths.iter().find(|truth| truth.name == name).and_then(|truth| truth.sd);
        Self { map: Some((name, Known { value, error: 0.1 * sd.unwrap() })), ..self }
    }

    pub fn admits(&self, method: Method) -> bool {
        match method {
            Method::Sample => true,
            Method::Nuts | Method::Hmc => self.gradient && !self.integers,
            Method::Slice | Method::RandomWalk => !self.integers,
        }
    }
}
