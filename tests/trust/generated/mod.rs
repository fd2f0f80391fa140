//! Models that nobody chose: a seed gives a multilevel regression, its true values and its data.
//!
//! The data are simulated in plain Rust, without the library's distributions, so that a fault in one
//! cannot cancel itself. No choice here may depend on how a sampler does on the result.

mod closure;
mod data;
mod design;
mod family;
pub mod formulas;
mod likelihood;
pub mod multimodal;
mod outcomes;
mod predictor;
mod priors;
mod random;
mod table;
mod terms;
mod truths;

use ergodic::prelude::*;

pub use closure::Closure;
use data::Data;
use design::{Design, Recording};
use predictor::Context;
use priors::Priors;
use random::Random;
pub use truths::Truths;

/// How a `Model` states its effects.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Spelling {
    /// As parameters whose prior has the scale.
    Centred,
    /// As derived quantities: the scale times standard normal parameters.
    NonCentred,
}

pub struct Generated {
    pub seed: u64,
    design: Design,
    data: Data,
}

impl Generated {
    pub fn new(seed: u64) -> Self {
        let mut random = Random::new(seed);
        let design = Design::choose(seed, &mut random);
        let data = Data::simulate(&design, &mut random);
        Self { seed, design, data }
    }

    /// The name of the likelihood's family, without its modifiers.
    pub fn family(&self) -> &'static str {
        self.design.family.name()
    }

    pub fn rows(&self) -> usize {
        self.data.rows.len()
    }

    /// One line.
    pub fn description(&self) -> String {
        self.design.describe(self.rows())
    }

    /// The quantities that every spelling reports, with the values that made the data.
    pub fn truths(&self) -> &Truths {
        &self.data.truths
    }

    /// Whether the truths are a draw from the posterior. That needs them to be drawn from the
    /// model's own prior, and the data from its likelihood, which weights change.
    pub fn is_calibrated(&self) -> bool {
        let design = &self.design;
        design.priors == Priors::Weak && !design.is_raw && design.recording != Recording::Weighted
    }

    pub fn model(&self, spelling: Spelling) -> Model {
        self.model_with(spelling, |_, _| {})
    }

    /// The model, with the statements that `amend` adds given the slope `b0`.
    pub fn model_with(
        &self,
        spelling: Spelling,
        amend: impl for<'m> FnOnce(&'m Builder, Expr<'m>),
    ) -> Model {
        let model = Model::build(|m| {
            let context = Context::new(m, &self.design, &self.data, spelling);
            likelihood::observe(&context, &self.design, &self.data);
            amend(m, context.declared("b0"));
        });
        model.unwrap_or_else(|error| panic!("seed {}, {}: {error}", self.seed, self.description()))
    }

    /// The density with a gradient written by hand, where that is easy.
    pub fn closure(&self) -> Option<Closure> {
        Closure::of(&self.design, &self.data)
    }
}
