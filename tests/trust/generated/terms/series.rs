//! Effects in time: a random walk and an autoregression.

use ergodic::prelude::*;

use super::{Context, Effects, Priors, Simulation, Spelling, cumulative_sum, level};

/// The weak prior of the persistence is this beta distribution.
const PERSISTENCE: (f64, f64) = (4.0, 2.0);

fn record(effects: &Effects, values: &[f64], simulation: &mut Simulation) -> Vec<f64> {
    simulation.truths.vector(&effects.name, values);
    simulation.rows.iter().map(|row| values[level(row.time, values.len())]).collect()
}

/// The walk takes its first step from 0, as the predictor has an intercept.
pub fn draw_walk(effects: &Effects, length: usize, simulation: &mut Simulation) -> Vec<f64> {
    let step = effects.draw_scale(simulation);
    let values = cumulative_sum(&simulation.random.normals(length, step));
    record(effects, &values, simulation)
}

pub fn state_walk<'m>(effects: &Effects, length: usize, context: &Context<'m, '_>) -> Expr<'m> {
    let m = context.m;
    let step = effects.state_scale(context);
    let values = match context.spelling {
        Spelling::Centred => m.param(&effects.name, gaussian_walk(length, normal(0.0, step), step)),
        Spelling::NonCentred => m.derived(
            &effects.name,
            step * effects.state_standard(context, length).cumulative_sum(),
        ),
    };
    values.gather(context.each_row(|row| level(row.time, length)))
}

pub fn draw_ar1(effects: &Effects, length: usize, simulation: &mut Simulation) -> Vec<f64> {
    let step = effects.draw_scale(simulation);
    let persistence = simulation.random.beta(PERSISTENCE.0, PERSISTENCE.1);
    simulation.truths.scalar(format!("{}_persistence", effects.name), persistence);
    let mut values = simulation.random.normals(length, step);
    values[0] /= (1.0 - persistence * persistence).sqrt();
    for t in 1..length {
        values[t] += persistence * values[t - 1];
    }
    record(effects, &values, simulation)
}

pub fn state_ar1<'m>(effects: &Effects, length: usize, context: &Context<'m, '_>) -> Expr<'m> {
    let m = context.m;
    let step = effects.state_scale(context);
    let prior = match context.priors {
        Priors::Weak => beta(PERSISTENCE.0, PERSISTENCE.1),
        Priors::Broad => uniform(0.0, 1.0),
        Priors::Vague => uniform(-1.0, 1.0),
    };
    let persistence = m.param(&format!("{}_persistence", effects.name), prior);
    let values = match context.spelling {
        Spelling::Centred => m.param(&effects.name, ar1(length, 0.0, persistence, step)),
        Spelling::NonCentred => {
            let shocks = step * effects.state_standard(context, length);
            let mut values = vec![shocks.at(0) / (1.0 - persistence * persistence).sqrt()];
            for t in 1..length {
                values.push(persistence * values[t - 1] + shocks.at(t));
            }
            m.derived(&effects.name, m.stack(&values))
        }
    };
    values.gather(context.each_row(|row| level(row.time, length)))
}
