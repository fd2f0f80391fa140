//! An intrinsic autoregression on a square of areas.

use std::f64::consts::PI;

use ergodic::prelude::*;

use super::{Context, Effects, Simulation, Spelling, level};

/// The Laplacian of a square has products of cosines for its eigenvectors. The constant one is left
/// out, where the model gives it a thousandth of the scale.
pub fn draw(effects: &Effects, side: usize, simulation: &mut Simulation) -> Vec<f64> {
    let scale = effects.draw_scale(simulation);
    let eigenvalue = |wave: usize| 2.0 - 2.0 * (PI * wave as f64 / side as f64).cos();
    let eigenvector = |wave: usize, place: usize| {
        let norm = (if wave == 0 { 1.0 } else { 2.0 } / side as f64).sqrt();
        norm * (PI * wave as f64 * (place as f64 + 0.5) / side as f64).cos()
    };
    let mut values = vec![0.0; side * side];
    for pair in 1..side * side {
        let (down, across) = (pair / side, pair % side);
        let sd = scale / (eigenvalue(down) + eigenvalue(across)).sqrt();
        let weight = sd * simulation.random.normal();
        for (area, value) in values.iter_mut().enumerate() {
            *value += weight * eigenvector(down, area / side) * eigenvector(across, area % side);
        }
    }
    simulation.truths.vector(&effects.name, &values);
    simulation.rows.iter().map(|row| values[level(row.place, side * side)]).collect()
}

pub fn state<'m>(effects: &Effects, side: usize, context: &Context<'m, '_>) -> Expr<'m> {
    let m = context.m;
    let areas = side * side;
    let mut borders = Vec::new();
    for area in 0..areas {
        if area % side + 1 < side {
            borders.push((area, area + 1));
        }
        if area + side < areas {
            borders.push((area, area + side));
        }
    }
    let map = Neighbours::new(areas, &borders).unwrap();
    let scale = effects.state_scale(context);
    let values = match context.spelling {
        Spelling::Centred => m.param(&effects.name, icar(&map, scale)),
        Spelling::NonCentred => {
            m.derived(&effects.name, scale * m.param(&effects.standard_name(), icar(&map, 1.0)))
        }
    };
    values.gather(context.each_row(|row| level(row.place, areas)))
}
