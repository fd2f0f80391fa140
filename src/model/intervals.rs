//! Data that are known only to lie between two bounds.

use std::sync::Arc;

use super::Shape;
use super::distribution::{BoundDistribution, Recording, Set};
use super::expr::{Expr, Fault};
use super::observed::with_gaps;

/// The upper end of each draw of a site, whose value is the lower end. They are equal where there is no interval.
#[derive(Clone)]
pub(super) struct Intervals {
    uppers: Arc<[f64]>,
}

impl Intervals {
    /// The intervals that a recording states, if any, and the data. One with an infinite end becomes
    /// censoring on that side, of a value that is its other end.
    pub fn read<'m>(
        name: &str,
        data: Expr<'m>,
        recording: &mut Recording<'m>,
    ) -> Result<(Option<Self>, Expr<'m>), Fault> {
        let (Some(uppers), Some(values)) = (recording.uppers.take(), data.constant()) else {
            return Ok((None, data));
        };
        let (uppers, shape) = (with_gaps(data.tracer, uppers).0, data.shape());
        if uppers.shape().broadcast(shape) != Some(shape) {
            return Err(format!(
                "the upper bounds are {}, but the data are {shape}: give one for each",
                uppers.shape()
            ));
        }
        let uppers = uppers.stretch(shape).constant();
        let mut uppers =
            uppers.ok_or("the upper bounds depend on a parameter: give data")?.to_vec();
        let mut lowers = values.to_vec();
        let mut are_open = [vec![false; lowers.len()], vec![false; lowers.len()]];
        for (k, (lower, upper)) in lowers.iter_mut().zip(&mut uppers).enumerate() {
            if lower.is_nan() || upper.is_nan() {
                *upper = *lower;
            } else if *upper < *lower || lower.is_infinite() && upper.is_infinite() {
                return Err(format!(
                    "`{}` is from {lower:?} to {upper:?}: give the lower bound as the value, and at least one that is finite",
                    shape.element_name(name, k)
                ));
            } else if lower.is_infinite() {
                (*lower, are_open[0][k]) = (*upper, true);
            } else if upper.is_infinite() {
                (*upper, are_open[1][k]) = (*lower, true);
            }
        }

        let array = |flags: &[bool]| data.lift(flags).reshape(shape);
        let is_interval = Vec::from_iter(lowers.iter().zip(&uppers).map(|(a, b)| a < b));
        for (flags, is_open) in recording.censored.iter_mut().zip(&are_open) {
            let given = data.lift(flags.clone().unwrap_or(false.into()));
            let both = (given * array(&is_interval)).constant();
            if let Some(k) = both.and_then(|both| both.iter().position(|&x| x != 0.0)) {
                return Err(format!(
                    "`{}` is censored on one side and has an interval too: give `None` for its upper bound, or leave it unflagged",
                    shape.element_name(name, k % lowers.len())
                ));
            }
            if is_open.contains(&true) {
                *flags = Some(array(is_open).select(1.0, given).into());
            }
        }
        let mut values = data;
        if are_open[0].contains(&true) {
            let id = data.tracer.graph.borrow_mut().constant(lowers, shape);
            values = data.tracer.expr(id).with_labels(data.labels);
        }
        Ok((is_interval.contains(&true).then(|| Self { uppers: uppers.into() }), values))
    }

    pub fn upper(&self, draw: usize) -> f64 {
        self.uppers[draw]
    }

    /// What stands for a draw with this value where one number must: the middle of its interval.
    pub fn middle(&self, draw: usize, value: f64, set: Set) -> f64 {
        let middle = value.midpoint(self.uppers[draw]);
        if set == Set::Integer && value < middle { middle.floor() } else { middle }
    }

    /// Checks these `draws`, which have the values `x` and this distribution, and gives the log
    /// likelihood and the [`middle`](Self::middle) of each. `name` gives the name of one of them.
    pub fn likelihood<'m>(
        &self,
        distribution: &BoundDistribution,
        (x, draws): (Expr<'m>, &[usize]),
        name: &dyn Fn(usize) -> String,
    ) -> Result<[Expr<'m>; 2], Fault> {
        if distribution.set.shape() != Shape::Scalar {
            return Err(format!(
                "{} cannot be censored: its draws are vectors",
                distribution.name()
            ));
        }
        let values = x.constant().map_or_else(Vec::new, |values| values.to_vec());
        let uppers = Vec::from_iter(draws.iter().map(|&draw| self.uppers[draw]));
        let is_interval = Vec::from_iter(values.iter().zip(&uppers).map(|(a, b)| a < b));
        let exact = Vec::from_iter((0..draws.len()).filter(|&k| !is_interval[k]));
        if !exact.is_empty() {
            distribution
                .of_draws(x.tracer, &exact)
                .check_data(&|k| name(exact[k]), x.rows(&exact, Shape::Scalar))?;
        }
        let array = |numbers: &[f64]| x.lift(numbers).reshape(x.shape());
        let [lower, upper] = [array(&values), array(&uppers)];
        let is_empty = distribution.misses(lower, upper).constant();
        for k in (0..draws.len()).filter(|&k| is_interval[k]) {
            let refuse = |remedy: &str| {
                Err(format!("{} is from {:?} to {:?}: {remedy}", name(k), values[k], uppers[k]))
            };
            if distribution.set == Set::Integer
                && (values[k].fract() != 0.0 || uppers[k].fract() != 0.0)
            {
                return refuse("give whole numbers, of which both are included");
            }
            if is_empty.as_ref().is_some_and(|is_empty| is_empty[k] != 0.0) {
                return refuse(&format!(
                    "give an interval that reaches into the support of {}",
                    distribution.name()
                ));
            }
        }
        let middles =
            draws.iter().zip(&values).map(|(&draw, &x)| self.middle(draw, x, distribution.set));
        let middles = array(&Vec::from_iter(middles));
        let is_interval = x.lift(is_interval).reshape(x.shape());
        let mass = distribution.log_probability(lower, upper);
        Ok([is_interval.select(mass, distribution.guarded_log_density(middles)), middles])
    }
}
