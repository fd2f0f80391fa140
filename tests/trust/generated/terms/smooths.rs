//! Smooth functions of the dose, as weights on a basis.

use std::f64::consts::PI;

use ergodic::prelude::*;

use super::{Context, Effects, Priors, Simulation, Spelling, cumulative_sum, dot};

/// The process is 0 at walls this far apart, with the doses in the middle.
const WIDTH: f64 = 2.5;
const TYPICAL_LENGTH: f64 = 0.25;

/// The heights of cubic B-splines with even knots.
fn spline_basis(dose: f64, knots: usize) -> Vec<f64> {
    let position = dose * (knots - 3) as f64 + 1.0;
    let cube = |x: f64| x.max(0.0).powi(3);
    let height = |distance: f64| (cube(2.0 - distance) - 4.0 * cube(1.0 - distance)) / 6.0;
    (0..knots).map(|knot| height((position - knot as f64).abs())).collect()
}

/// The weights are a second-order walk. The first has the sd of a step, as the predictor has an
/// intercept, and the first slope has this sd.
fn first_slope_sd(effects: &Effects) -> f64 {
    2.0 * effects.size
}

pub fn draw_spline(effects: &Effects, knots: usize, simulation: &mut Simulation) -> Vec<f64> {
    let bend = effects.draw_scale(simulation);
    let mut steps = vec![bend * simulation.random.normal()];
    let mut changes = vec![first_slope_sd(effects) * simulation.random.normal()];
    changes.extend(simulation.random.normals(knots - 2, bend));
    steps.extend(cumulative_sum(&changes));
    let weights = cumulative_sum(&steps);
    simulation.truths.vector(&effects.name, &weights);
    simulation.rows.iter().map(|row| dot(&spline_basis(row.dose, knots), &weights)).collect()
}

pub fn state_spline<'m>(effects: &Effects, knots: usize, context: &Context<'m, '_>) -> Expr<'m> {
    let m = context.m;
    let bend = effects.state_scale(context);
    let slope_sd = first_slope_sd(effects);
    let weights = match context.spelling {
        Spelling::Centred => {
            let prior = second_order_walk(knots, normal(0.0, bend), normal(0.0, slope_sd), bend);
            m.param(&effects.name, prior)
        }
        Spelling::NonCentred => {
            let z = effects.state_standard(context, knots);
            let changes = m.concat(&[slope_sd * z.slice(1..2), bend * z.slice(2..knots)]);
            let steps = m.concat(&[bend * z.slice(0..1), changes.cumulative_sum()]);
            m.derived(&effects.name, steps.cumulative_sum())
        }
    };
    m.matrix(&context.each_row(|row| spline_basis(row.dose, knots))).dot(weights)
}

fn frequencies(waves: usize) -> Vec<f64> {
    (1..=waves).map(|wave| wave as f64 * PI / WIDTH).collect()
}

fn wave_basis(dose: f64, waves: usize) -> Vec<f64> {
    let from_wall = dose + 0.5 * (WIDTH - 1.0);
    frequencies(waves).iter().map(|rate| (2.0 / WIDTH).sqrt() * (rate * from_wall).sin()).collect()
}

/// The Matérn 3/2 spectrum is scale² · 4λ³ / (λ² + frequency²)², where λ is √3 over the length.
pub fn draw_process(effects: &Effects, waves: usize, simulation: &mut Simulation) -> Vec<f64> {
    let scale = effects.draw_scale(simulation);
    let prior = Priors::Weak.informed(TYPICAL_LENGTH);
    let decay = 3_f64.sqrt() / simulation.param(&format!("{}_length", effects.name), prior);
    let mut weights = Vec::new();
    for rate in frequencies(waves) {
        let sd = 2.0 * scale * decay.powf(1.5) / (decay * decay + rate * rate);
        weights.push(sd * simulation.random.normal());
    }
    simulation.truths.vector(&effects.name, &weights);
    simulation.rows.iter().map(|row| dot(&wave_basis(row.dose, waves), &weights)).collect()
}

pub fn state_process<'m>(effects: &Effects, waves: usize, context: &Context<'m, '_>) -> Expr<'m> {
    let m = context.m;
    let scale = effects.state_scale(context);
    let prior = context.priors.informed(TYPICAL_LENGTH);
    let decay = 3_f64.sqrt() / context.param(&format!("{}_length", effects.name), prior);
    let rates = m.data(frequencies(waves));
    let sds = 2.0 * scale * decay.pow(1.5) / (decay * decay + rates * rates);
    let weights = effects.state_normal(context, waves, None, sds);
    m.matrix(&context.each_row(|row| wave_basis(row.dose, waves))).dot(weights)
}
