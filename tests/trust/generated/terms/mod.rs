//! The terms that have effects. Each is drawn in plain Rust, and stated in both spellings under the
//! same names.

mod curves;
mod field;
mod groups;
mod series;
mod smooths;

use ergodic::prelude::*;

use super::Spelling;
use super::predictor::{Context, Predictor, Simulation};
use super::priors::{Prior, Priors};
use super::table::{Row, level};
pub use curves::CurveKind;

#[derive(Clone, Copy, PartialEq)]
pub enum Factor {
    Group,
    /// Crossed with the groups.
    Rater,
    /// The areas of a field.
    Area,
}

impl Factor {
    pub fn level(self, row: &Row, levels: usize) -> usize {
        match self {
            Self::Group => row.group,
            Self::Rater => level(row.rater, levels),
            Self::Area => level(row.place, levels),
        }
    }
}

#[derive(Clone, Copy)]
pub enum Term {
    Intercepts {
        factor: Factor,
        levels: usize,
    },
    /// An intercept and `width` − 1 slopes for each group, all correlated.
    Slopes {
        levels: usize,
        width: usize,
    },
    /// Intercepts for groups within `outer` larger ones.
    Nested {
        outer: usize,
        levels: usize,
    },
    Walk {
        length: usize,
    },
    Autoregression {
        length: usize,
    },
    /// A penalised B-spline.
    Spline {
        knots: usize,
    },
    /// A Gaussian process on a basis of sine waves.
    Process {
        waves: usize,
    },
    /// An intrinsic autoregression on a square of areas.
    Field {
        side: usize,
    },
    /// A nonlinear curve whose height varies by group.
    Curve {
        kind: CurveKind,
        levels: usize,
    },
}

/// A term's name, and the size that is expected of its scale.
pub struct Effects {
    pub name: String,
    size: f64,
}

impl Effects {
    pub fn scale_name(&self) -> String {
        format!("{}_sd", self.name)
    }

    pub fn scale_prior(&self, priors: Priors) -> Prior {
        priors.scale(self.size)
    }

    fn draw_scale(&self, simulation: &mut Simulation) -> f64 {
        simulation.param(&self.scale_name(), self.scale_prior(Priors::Weak))
    }

    fn state_scale<'m>(&self, context: &Context<'m, '_>) -> Expr<'m> {
        context.param(&self.scale_name(), self.scale_prior(context.priors))
    }

    /// The name of the standardised parameters of the non-centred spelling.
    pub fn standard_name(&self) -> String {
        format!("{}_z", self.name)
    }

    fn state_standard<'m>(&self, context: &Context<'m, '_>, count: usize) -> Expr<'m> {
        context.m.params(&self.standard_name(), count, normal(0.0, 1.0))
    }

    /// Independent normal effects, about 0 unless they have a `mean`.
    fn state_normal<'m>(
        &self,
        context: &Context<'m, '_>,
        count: usize,
        mean: Option<Expr<'m>>,
        sd: Expr<'m>,
    ) -> Expr<'m> {
        let m = context.m;
        match context.spelling {
            Spelling::Centred => {
                m.params(&self.name, count, normal(mean.unwrap_or(m.data(0.0)), sd))
            }
            Spelling::NonCentred => {
                let deviations = sd * self.state_standard(context, count);
                m.derived(&self.name, mean.map_or(deviations, |mean| mean + deviations))
            }
        }
    }
}

impl Term {
    pub fn describe(self) -> String {
        match self {
            Self::Intercepts { factor: Factor::Group, levels } => format!("groups({levels})"),
            Self::Intercepts { factor: Factor::Rater, levels } => format!("crossed({levels})"),
            Self::Intercepts { factor: Factor::Area, levels } => format!("areas({levels})"),
            Self::Slopes { levels, width } => format!("slopes({levels}x{width})"),
            Self::Nested { outer, levels } => format!("nested({outer}/{levels})"),
            Self::Walk { length } => format!("walk({length})"),
            Self::Autoregression { length } => format!("ar1({length})"),
            Self::Spline { knots } => format!("spline({knots})"),
            Self::Process { waves } => format!("process({waves})"),
            Self::Field { side } => format!("field({side}x{side})"),
            Self::Curve { kind, levels } => format!("{}({levels})", kind.name()),
        }
    }

    /// The sizes make each term vary by about half a unit.
    pub fn effects(self, predictor: &Predictor) -> Effects {
        let unit = predictor.unit;
        let (name, size) = match self {
            Self::Intercepts { factor: Factor::Group, .. } => ("group", 0.7 * unit),
            Self::Intercepts { factor: Factor::Rater, .. } => ("rater", 0.5 * unit),
            Self::Intercepts { factor: Factor::Area, .. } => ("area", 0.3 * unit),
            Self::Slopes { .. } => ("group", 0.7 * unit),
            Self::Nested { .. } => ("group", 0.5 * unit),
            Self::Walk { length } => ("walk", 1.2 * unit / (length as f64).sqrt()),
            Self::Autoregression { .. } => ("series", 0.4 * unit),
            Self::Spline { knots } => ("spline", 2.0 * unit / (knots as f64).powf(1.5)),
            Self::Process { .. } => ("wave", 0.7 * unit),
            Self::Field { .. } => ("field", 0.8 * unit),
            // These effects are logarithms.
            Self::Curve { .. } => ("log_height", 0.3),
        };
        Effects { name: format!("{}{name}", predictor.prefix), size }
    }

    /// What it adds to each row.
    pub fn draw(self, predictor: &Predictor, simulation: &mut Simulation) -> Vec<f64> {
        let effects = &self.effects(predictor);
        match self {
            Self::Intercepts { factor, levels } => {
                groups::draw_intercepts(effects, factor, levels, simulation)
            }
            Self::Slopes { levels, width } => {
                groups::draw_slopes(effects, levels, width, simulation)
            }
            Self::Nested { outer, levels } => {
                groups::draw_nested(effects, outer, levels, simulation)
            }
            Self::Walk { length } => series::draw_walk(effects, length, simulation),
            Self::Autoregression { length } => series::draw_ar1(effects, length, simulation),
            Self::Spline { knots } => smooths::draw_spline(effects, knots, simulation),
            Self::Process { waves } => smooths::draw_process(effects, waves, simulation),
            Self::Field { side } => field::draw(effects, side, simulation),
            Self::Curve { kind, levels } => {
                curves::draw(effects, kind, levels, predictor.unit, simulation)
            }
        }
    }

    pub fn state<'m>(self, predictor: &Predictor, context: &Context<'m, '_>) -> Expr<'m> {
        let effects = &self.effects(predictor);
        match self {
            Self::Intercepts { factor, levels } => {
                groups::state_intercepts(effects, factor, levels, context)
            }
            Self::Slopes { levels, width } => groups::state_slopes(effects, levels, width, context),
            Self::Nested { outer, levels } => groups::state_nested(effects, outer, levels, context),
            Self::Walk { length } => series::state_walk(effects, length, context),
            Self::Autoregression { length } => series::state_ar1(effects, length, context),
            Self::Spline { knots } => smooths::state_spline(effects, knots, context),
            Self::Process { waves } => smooths::state_process(effects, waves, context),
            Self::Field { side } => field::state(effects, side, context),
            Self::Curve { kind, levels } => {
                curves::state(effects, kind, levels, predictor.unit, context)
            }
        }
    }
}

fn dot(first: &[f64], second: &[f64]) -> f64 {
    first.iter().zip(second).map(|(a, b)| a * b).sum()
}

fn cumulative_sum(steps: &[f64]) -> Vec<f64> {
    let mut sums = steps.to_vec();
    for t in 1..sums.len() {
        sums[t] += sums[t - 1];
    }
    sums
}
