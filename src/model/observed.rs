//! Makes the site of some data, which may have gaps, counts, weights and censoring.

use std::sync::{Arc, OnceLock};

use super::Shape;
use super::distribution::{BoundDistribution, Distribution, Set, uncensored_bounds};
use super::expr::{Expr, Fault, Form, Operand, Tracer};
use super::intervals::Intervals;
use super::limits::{FollowUp, Limits};
use super::recorded::{Gaps, Recorded, RowCounts};
use super::site::{Site, SiteKind};
use crate::Generator;
use crate::density::{Role, Variable};

const NO_INDICATOR: &str =
    "an indicator of censoring is neither true nor false: give data that are 0 or 1";

/// Data as an expression in which gaps are NaN.
pub(super) fn with_gaps<'m>(tracer: &'m Tracer, data: Operand<'m>) -> (Expr<'m>, bool) {
    match data {
        Operand(Form::Gapped(values, shape)) => {
            (tracer.lift(Operand(Form::Data(values, shape))), true)
        }
        whole => (tracer.lift(whole), false),
    }
}

impl Site {
    /// The site of some data, which are NaN where they are missing if they `have_gaps`.
    pub fn observed<'m>(
        name: &str,
        (data, have_gaps): (Expr<'m>, bool),
        distribution: Distribution<'m>,
    ) -> Result<Self, Fault> {
        let (tracer, (mut distribution, mut recording)) =
            (data.tracer, distribution.into_likelihood());
        let (intervals, data) = Intervals::read(name, data, &mut recording)?;
        if recording.censored.iter().any(Option::is_some) {
            let [lower, upper] = [0, 1].map(|side| {
                let (flags, none) =
                    (recording.censored[side].clone(), [-1.0, 1.0][side] * f64::INFINITY);
                let flags = data.lift(flags.unwrap_or(false.into()));
                if flags.constant().is_none_or(|x| x.iter().any(|&x| x != 0.0 && x != 1.0)) {
                    return data.fail(NO_INDICATOR);
                }
                // A gap is no limit.
                let values = data
                    .constant()
                    .filter(|_| have_gaps)
                    .map(|x| Vec::from_iter(x.iter().map(|&x| if x.is_nan() { none } else { x })));
                flags.select(values.map_or(data, |x| data.lift(x).reshape(data.shape())), none)
            });
            distribution = distribution.plain()?.censored(lower, upper);
        }
        let mut whole = BoundDistribution::of(data, distribution)?;
        whole.label(tracer, data.labels, false)?;
        let variable = Variable::new(name, tracer.axes(whole.shape, whole.labels), Role::Outcome);
        let each = |name: &str, numbers: Option<Operand<'m>>| {
            numbers.map(|numbers| for_each_draw(name, data.lift(numbers), whole.batch)).transpose()
        };
        let copy_weights = each("weight", recording.weights)?;
        let counts = each("count", recording.counts)?;
        let mut weights = match (copy_weights, counts) {
            (Some(weights), Some(counts)) => {
                Some(weights.stretch(whole.batch) * counts.stretch(whole.batch))
            }
            (weights, counts) => weights.or(counts),
        };
        let numbers = |x: Option<Expr>| x.and_then(|x| x.stretch(whole.batch).constant());
        let copy_weights = numbers(copy_weights).map(|x| Arc::from(&*x));
        let counts = numbers(counts);

        let (draw, mut own, mut value) = (whole.set.shape(), whole.clone(), data);
        let gapped = data.constant().filter(|_| have_gaps);
        let inner_gaps = gapped.as_ref().map_or_else(Vec::new, |values| whole.inner_gaps(values));
        if let Some(&gap) = inner_gaps.first()
            && !whole.is_normal_at(tracer, &inner_gaps)
        {
            return Err(not_normal(&variable.element_name(gap), &whole));
        }
        let mut present = gapped.and_then(|values| present(&values, draw.len()));
        if let Some(counts) = counts.as_ref().filter(|counts| counts.contains(&0.0)) {
            let draws = present.get_or_insert_with(|| (0..counts.len()).collect());
            draws.retain(|&draw| counts[draw] > 0.0);
        }
        if let Some(present) = &present {
            (own, value) = (whole.of_draws(tracer, present), data.rows(present, draw));
            weights = weights.map(|x| x.stretch(whole.batch).rows(present, Shape::Scalar));
        }
        let index = |k: usize| {
            present.as_ref().map_or(k, |x| x[k / draw.len()] * draw.len() + k % draw.len())
        };
        let element = |k: usize| format!("`{}`", variable.element_name(index(k)));
        let draws = || present.clone().unwrap_or_else(|| (0..whole.batch.len()).collect());
        let (mut likelihood, mut gaps, mut middles) = (None, None, value);
        if own.batch.len() == 0 || intervals.is_none() && inner_gaps.is_empty() {
            own.check_data(&element, value)?;
        } else if let Some(intervals) = &intervals {
            let both = intervals.likelihood(&own, (value, &draws()), &element)?;
            (likelihood, middles) = (Some(both[0]), both[1]);
        } else {
            own.check_known(&element, value)?;
            let (density, conditionals) = whole.marginal(data, &draws())?;
            likelihood = Some(density.reshape(own.batch));
            gaps = Some(Arc::new(Gaps { conditionals, plan: OnceLock::new() }));
        }
        if likelihood.is_some_and(|likelihood| !likelihood.is_valid()) {
            return Err(Fault::new());
        }

        let limits =
            (0..2).filter_map(|side| limits(side, middles, &own, weights, &index)).collect();
        let recorded = Some(Recorded {
            value: value.id,
            distribution: own,
            likelihood: likelihood.map(|x| x.id),
            weights: weights.map(|x| x.id),
            present: present.map(Arc::from),
            counts: counts.map(|counts| whole_numbers(&counts, whole.batch)).transpose()?,
            copy_weights,
            limits,
            intervals,
            gaps,
        });
        let (name, axes) = (variable.name, variable.axes);
        Ok(Self {
            name,
            axes,
            kind: SiteKind::Observed,
            value: data.id,
            distribution: Some(whole),
            recorded,
        })
    }

    /// Censors replicated data as the real ones may have been.
    pub fn censor(&self, replicate: &mut [f64], rng: &mut Generator) {
        for limits in self.recorded.iter().flat_map(|recorded| &*recorded.limits) {
            limits.censor(replicate, |draw| self.copies(draw), rng);
        }
    }
}

/// The draws of which some element is there, unless they are all.
fn present(values: &[f64], width: usize) -> Option<Vec<usize>> {
    let is_there = |draw: &usize| !values[draw * width..][..width].iter().all(|x| x.is_nan());
    let draws = Vec::from_iter((0..values.len() / width).filter(is_there));
    (draws.len() * width < values.len()).then_some(draws)
}

/// The fault of a gap that cannot be integrated out of its draw.
fn not_normal(gap: &str, distribution: &BoundDistribution) -> Fault {
    let remedy = if matches!(distribution.set, Set::Vector(_)) {
        "make the gaps parameters with `impute`"
    } else {
        "observe the elements that are there under their own distribution"
    };
    format!(
        "`{gap}` is missing, but the rest of its draw is not, and under this {} the gaps are not jointly normal: {remedy}",
        distribution.name()
    )
}

/// Checks weights or counts, by that `name`, for an array of draws.
fn for_each_draw<'m>(name: &str, numbers: Expr<'m>, batch: Shape) -> Result<Expr<'m>, Fault> {
    let shape = numbers.shape();
    let values =
        numbers.constant().ok_or(format!("the {name}s depend on a parameter: give data"))?;
    match values.iter().position(|x| !(0.0..f64::INFINITY).contains(x)) {
        Some(k) => Err(format!(
            "the {} is {:?}: give a finite number, 0 or more",
            shape.element_name(name, k),
            values[k]
        )),
        None if shape.broadcast(batch) == Some(batch) => Ok(numbers),
        None => Err(format!(
            "the {name}s are {shape}, but the draws make up {batch}: give one for each draw"
        )),
    }
}

fn whole_numbers(counts: &[f64], batch: Shape) -> Result<RowCounts, Fault> {
    if let Some(k) = counts.iter().position(|count| count.fract() != 0.0) {
        let name = batch.element_name("count", k);
        return Err(format!(
            "the {name} is {:?}: give a whole number, or use `weighted`",
            counts[k]
        ));
    }
    RowCounts::new(counts).ok_or_else(|| "the counts add up to 2^53 or more: use `weighted`".into())
}

/// The limits below the values, or above them. `None` unless they are censored there, and the
/// uncensored ones share one limit that stands for none. `draw` gives that of each value.
fn limits(
    side: usize,
    values: Expr,
    distribution: &BoundDistribution,
    weights: Option<Expr>,
    draw: &dyn Fn(usize) -> usize,
) -> Option<Limits> {
    let args = distribution.args(values.tracer);
    let entries = uncensored_bounds(&*distribution.family, &args)?[1 - side].constant();
    let limits = args[side].constant()?;
    let values = values.constant().filter(|values| !values.is_empty())?;
    let weights = weights.and_then(Expr::constant);
    let sign = [-1.0, 1.0][side];

    let is_censored = |k: usize| limits.get(k) == Some(&values[k]);
    let mut others = (0..limits.len()).filter(|&k| !is_censored(k)).map(|k| limits[k]);
    let none = others.next()?;
    if others.any(|limit| limit != none) || values.iter().any(|x| sign * x >= sign * none) {
        return None;
    }
    // A single number stands for all.
    let at = |numbers: &[f64], k: usize| numbers[k.min(numbers.len() - 1)];
    let rows = (0..values.len()).map(|k| FollowUp {
        draw: draw(k),
        entry: entries.as_ref().map_or(f64::NEG_INFINITY, |entries| sign * at(entries, k)),
        exit: sign * values[k],
        is_censored: is_censored(k),
        weight: weights.as_ref().map_or(1.0, |weights| at(weights, k)),
    });
    Limits::estimate(sign, &Vec::from_iter(rows.filter(|row| row.weight > 0.0)))
}
