//! Nonlinear curves in the dose, whose heights are log-normal by group.

use ergodic::prelude::*;

use super::{Context, Effects, Priors, Simulation};

/// In the predictor's unit.
const TYPICAL_HEIGHT: f64 = 1.5;
/// The dose over which a curve makes much of its change.
const TYPICAL_DOSE: f64 = 0.3;
const SIGMOID_SLOPE: f64 = 10.0;

#[derive(Clone, Copy)]
pub enum CurveKind {
    Decay,
    Saturation,
    Sigmoid,
}

impl CurveKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Decay => "decay",
            Self::Saturation => "saturation",
            Self::Sigmoid => "sigmoid",
        }
    }
}

pub fn draw(
    effects: &Effects,
    kind: CurveKind,
    levels: usize,
    unit: f64,
    simulation: &mut Simulation,
) -> Vec<f64> {
    let height = simulation.param("height", Priors::Weak.informed(TYPICAL_HEIGHT * unit));
    let half = simulation.param("half_dose", Priors::Weak.informed(TYPICAL_DOSE));
    let sd = effects.draw_scale(simulation);
    let log_heights: Vec<f64> =
        (0..levels).map(|_| height.ln() + sd * simulation.random.normal()).collect();
    simulation.truths.vector(&effects.name, &log_heights);
    let shape = |dose: f64| match kind {
        CurveKind::Decay => (-dose / half).exp(),
        CurveKind::Saturation => dose / (half + dose),
        CurveKind::Sigmoid => 1.0 / (1.0 + (SIGMOID_SLOPE * (half - dose)).exp()),
    };
    simulation.rows.iter().map(|row| log_heights[row.group].exp() * shape(row.dose)).collect()
}

pub fn state<'m>(
    effects: &Effects,
    kind: CurveKind,
    levels: usize,
    unit: f64,
    context: &Context<'m, '_>,
) -> Expr<'m> {
    let height = context.param("height", context.priors.informed(TYPICAL_HEIGHT * unit));
    let half = context.param("half_dose", context.priors.informed(TYPICAL_DOSE));
    // A heavy tail on the sd of a logarithm would leave the heights without a mean.
    let sd = context.param(&effects.scale_name(), effects.scale_prior(Priors::Weak));
    let log_heights = effects.state_normal(context, levels, Some(height.ln()), sd);
    let dose = context.m.data(context.each_row(|row| row.dose));
    let shape = match kind {
        CurveKind::Decay => (-dose / half).exp(),
        CurveKind::Saturation => dose / (half + dose),
        CurveKind::Sigmoid => (SIGMOID_SLOPE * (dose - half)).logistic(),
    };
    log_heights.exp().gather(context.each_row(|row| row.group)) * shape
}
