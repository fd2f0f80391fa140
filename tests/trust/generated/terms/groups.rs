//! Effects by group: intercepts, correlated slopes and nested factors.

use ergodic::prelude::*;

use super::{Context, Effects, Factor, Priors, Simulation, Spelling, dot};

/// The size of a slope's scale beside the intercept's, on a scaled predictor.
const SLOPE_SHARE: f64 = 0.5;

pub fn draw_intercepts(
    effects: &Effects,
    factor: Factor,
    levels: usize,
    simulation: &mut Simulation,
) -> Vec<f64> {
    let sd = effects.draw_scale(simulation);
    let values = simulation.random.normals(levels, sd);
    simulation.truths.vector(&effects.name, &values);
    simulation.rows.iter().map(|row| values[factor.level(row, levels)]).collect()
}

pub fn state_intercepts<'m>(
    effects: &Effects,
    factor: Factor,
    levels: usize,
    context: &Context<'m, '_>,
) -> Expr<'m> {
    let values = effects.state_normal(context, levels, None, effects.state_scale(context));
    values.gather(context.each_row(|row| factor.level(row, levels)))
}

fn outer_effects(effects: &Effects) -> Effects {
    Effects { name: format!("{}_outer", effects.name), size: effects.size }
}

pub fn draw_nested(
    effects: &Effects,
    outer: usize,
    levels: usize,
    simulation: &mut Simulation,
) -> Vec<f64> {
    let parents = outer_effects(effects);
    let outer_sd = parents.draw_scale(simulation);
    let means = simulation.random.normals(outer, outer_sd);
    simulation.truths.vector(&parents.name, &means);
    let sd = effects.draw_scale(simulation);
    let values: Vec<f64> =
        (0..levels).map(|group| means[group % outer] + sd * simulation.random.normal()).collect();
    simulation.truths.vector(&effects.name, &values);
    simulation.rows.iter().map(|row| values[row.group]).collect()
}

pub fn state_nested<'m>(
    effects: &Effects,
    outer: usize,
    levels: usize,
    context: &Context<'m, '_>,
) -> Expr<'m> {
    let parents = outer_effects(effects);
    let means = parents.state_normal(context, outer, None, parents.state_scale(context));
    let means = means.gather((0..levels).map(|group| group % outer).collect::<Vec<_>>());
    let values = effects.state_normal(context, levels, Some(means), effects.state_scale(context));
    values.gather(context.each_row(|row| row.group))
}

/// The truths are drawn for scaled predictors, and then put in the recorded units.
pub fn draw_slopes(
    effects: &Effects,
    levels: usize,
    width: usize,
    simulation: &mut Simulation,
) -> Vec<f64> {
    let units = simulation.units;
    let mut factor = simulation.random.lkj_cholesky(width, Priors::Weak.correlation());
    for (k, row) in factor.iter_mut().enumerate() {
        let size = if k == 0 { effects.size } else { SLOPE_SHARE * effects.size / units[k - 1].sd };
        let sd = Priors::Weak.scale(size).draw(simulation.random);
        for entry in row {
            *entry *= sd;
        }
    }
    // The intercept moves from the predictors' means to their zeros.
    factor[0] = (0..width)
        .map(|j| factor[0][j] - (1..width).map(|k| units[k - 1].mean * factor[k][j]).sum::<f64>())
        .collect();

    let name = &effects.name;
    let sds: Vec<f64> = factor.iter().map(|row| dot(row, row).sqrt()).collect();
    for i in 0..width {
        simulation.truths.scalar(format!("{name}_sd{i}"), sds[i]);
        for j in 0..i {
            let correlation = dot(&factor[i], &factor[j]) / (sds[i] * sds[j]);
            simulation.truths.scalar(format!("{name}_r{j}{i}"), correlation);
        }
    }
    let mut values: Vec<Vec<f64>> = Vec::new();
    for _ in 0..levels {
        let standard = simulation.random.normals(width, 1.0);
        values.push(factor.iter().map(|row| dot(row, &standard)).collect());
    }
    simulation.truths.matrix(name, &values);
    let parts = simulation.rows.iter().map(|row| {
        let recorded: Vec<f64> =
            units.iter().zip(row.scaled).map(|(u, x)| u.mean + u.sd * x).collect();
        values[row.group][0] + dot(&values[row.group][1..], &recorded)
    });
    parts.collect()
}

pub fn state_slopes<'m>(
    effects: &Effects,
    levels: usize,
    width: usize,
    context: &Context<'m, '_>,
) -> Expr<'m> {
    let m = context.m;
    let name = &effects.name;
    let mut sizes = vec![effects.size];
    for units in &context.units[..width - 1] {
        let size = SLOPE_SHARE * effects.size / units.sd;
        sizes[0] = sizes[0].hypot(size * units.mean);
        sizes.push(size);
    }
    let sds: Vec<Expr> = (0..width)
        .map(|k| context.param(&format!("{name}_sd{k}"), context.priors.scale(sizes[k])))
        .collect();
    let root = m.param(&format!("{name}_root"), lkj_cholesky(width, context.priors.correlation()));
    let correlations = root.dot(root.transpose());
    for i in 0..width {
        for j in 0..i {
            m.derived(&format!("{name}_r{j}{i}"), correlations.at(i).at(j));
        }
    }
    let factor = m.stack(&sds).diagonal().dot(root);
    let values = match context.spelling {
        Spelling::Centred => {
            m.params(name, levels, multivariate_normal_cholesky(m.data(vec![0.0; width]), factor))
        }
        Spelling::NonCentred => {
            let standard = m.params(&effects.standard_name(), (levels, width), normal(0.0, 1.0));
            m.derived(name, standard.dot(factor.transpose()))
        }
    };
    let groups = context.each_row(|row| row.group);
    let mut sum = values.column(0).gather(&groups);
    for k in 1..width {
        sum += values.column(k).gather(&groups) * context.columns[k - 1];
    }
    sum
}
