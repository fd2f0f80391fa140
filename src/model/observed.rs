//! Data as they were recorded: with gaps, weights and censoring.

use std::sync::Arc;

use rand::RngExt;

use super::distribution::{BoundDistribution, Distribution, is_censored};
use super::expr::{Expr, Fault, Form, Operand, Tracer};
use super::graph::Id;
use super::site::{Site, SiteKind};
use crate::Generator;
use crate::density::{Role, Variable};
use crate::math::order::sorted_by;

const NO_INDICATOR: &str =
    "an indicator of censoring is neither true nor false: give data that are 0 or 1";

/// The draws of a site that are there, with their own distribution.
#[derive(Clone)]
pub(super) struct Recorded {
    pub value: Id,
    pub distribution: BoundDistribution,
    pub weights: Option<Id>,
    /// Which they are, unless they are all.
    pub present: Option<Arc<[usize]>>,
    limits: Arc<[Limits]>,
}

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
        let (tracer, (mut distribution, recording)) = (data.tracer, distribution.into_likelihood());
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
        let mut weights =
            recording.weights.map(|weights| checked(data.lift(weights), &whole)).transpose()?;

        let (draw, mut own, mut value) = (whole.set.shape(), whole.clone(), data);
        let present = data
            .constant()
            .filter(|_| have_gaps)
            .map(|x| present(&x, draw.len(), &variable))
            .transpose()?;
        if let Some(present) = &present {
            (own, value) = (whole.of_draws(tracer, present), data.rows(present, draw));
            weights = weights.map(|x| x.stretch(whole.batch).rows(present, super::Shape::Scalar));
        }
        let index = |k: usize| {
            present.as_ref().map_or(k, |x| x[k / draw.len()] * draw.len() + k % draw.len())
        };
        own.check_data(&|k| format!("`{}`", variable.element_name(index(k))), value)?;

        let limit = |side: usize| {
            Limits::find(side, &value.constant()?, &tracer.expr(own.args[side]).constant()?, &index)
        };
        let limits = (0..2).filter(|_| is_censored(&*own.family)).filter_map(limit).collect();
        let (weights, present) = (weights.map(|x| x.id), present.map(Arc::from));
        let recorded =
            Some(Recorded { value: value.id, distribution: own, weights, present, limits });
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
}

/// The draws that are there.
fn present(values: &[f64], width: usize, variable: &Variable) -> Result<Vec<usize>, Fault> {
    let is_partial = |draw: &[f64]| draw.iter().any(|x| x.is_nan() != draw[0].is_nan());
    if let Some(draw) = values.chunks(width).position(is_partial) {
        let gap = (draw * width..).find(|&k| values[k].is_nan()).unwrap_or(0);
        return Err(format!(
            "`{}` is missing, but the rest of its draw is not: observe the elements that are there under their own distribution",
            variable.element_name(gap)
        ));
    }
    Ok((0..values.len() / width).filter(|draw| !values[draw * width].is_nan()).collect())
}

fn checked<'m>(weights: Expr<'m>, distribution: &BoundDistribution) -> Result<Expr<'m>, Fault> {
    let (shape, batch) = (weights.shape(), distribution.batch);
    let values = weights.constant().ok_or("the weights depend on a parameter: give data")?;
    match values.iter().position(|x| !(0.0..f64::INFINITY).contains(x)) {
        Some(k) => Err(format!(
            "the {} is {:?}: give a finite number, 0 or more",
            shape.element_name("weight", k),
            values[k]
        )),
        None if shape.broadcast(batch) == Some(batch) => Ok(weights),
        None => Err(format!(
            "the weights are {shape}, but the draws make up {batch}: give one for each draw"
        )),
    }
}

impl Recorded {
    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        self.distribution.args.iter().copied().chain([self.value]).chain(self.weights)
    }

    /// Censors replicated data as the real ones may have been.
    pub fn censor(&self, replicate: &mut [f64], rng: &mut Generator) {
        for Limits { sign, steps, open } in &*self.limits {
            for &(index, survival) in open {
                let level = survival * rng.random::<f64>();
                if let Some((limit, _)) = steps.get(steps.partition_point(|step| step.1 > level)) {
                    replicate[index] = if sign * replicate[index] > *limit {
                        sign * limit
                    } else {
                        replicate[index]
                    };
                }
            }
        }
    }
}

/// Limits on one side that are known only where a value has reached its own.
///
/// Had the others none, replicates would outlive the data. So each gets one from the Kaplan-Meier
/// estimate, given that it lies beyond the value. All numbers are times `sign`.
struct Limits {
    sign: f64,
    /// Each known limit, and the chance that a limit lies beyond it.
    steps: Vec<(f64, f64)>,
    /// Each uncensored value's index, and that chance at it.
    open: Vec<(usize, f64)>,
}

impl Limits {
    /// `None` unless the uncensored values share one limit that stands for none.
    fn find(
        side: usize,
        values: &[f64],
        limits: &[f64],
        index: &dyn Fn(usize) -> usize,
    ) -> Option<Self> {
        let (sign, is_censored) = ([-1.0, 1.0][side], |k: usize| limits.get(k) == Some(&values[k]));
        let mut others = (0..limits.len()).filter(|&k| !is_censored(k)).map(|k| limits[k]);
        let none = others.next()?;
        (others.all(|limit| limit == none) && values.iter().all(|x| sign * x < sign * none))
            .then_some(())?;
        let (order, mut survival) = (sorted_by(0..values.len(), |&k| sign * values[k]), 1.0);
        let (mut steps, mut open, mut left) = (Vec::new(), Vec::new(), values.len());
        for ties in order.chunk_by(|&a, &b| values[a] == values[b]) {
            let censored = ties.iter().filter(|&&k| is_censored(k)).count();
            left -= ties.len();
            if censored > 0 {
                survival *= 1.0 - censored as f64 / (left + ties.len()) as f64;
                steps.push((sign * values[ties[0]], survival));
            }
            open.extend(ties.iter().filter(|&&k| !is_censored(k)).map(|&k| (index(k), survival)));
        }
        (!steps.is_empty()).then_some(Self { sign, steps, open })
    }
}
