//! Jointly normal draws of which some elements are missing.
//!
//! Such a draw splits into the marginal density of the elements that are known, and the distribution of
//! the gaps given those. The first is a likelihood. The second predicts the gaps, or is their prior.

mod columns;
mod covariance;
mod elimination;
mod stacked;

use std::collections::BTreeMap;

pub(super) use self::columns::{columns, side_by_side};
pub(super) use self::elimination::Contrasts;
use self::elimination::Quadratic;
pub(in crate::model) use self::stacked::stacked;
use super::BoundDistribution;
use super::family::*;
use crate::model::Shape;
use crate::model::expr::{Fault, Tracer};

/// A normal distribution of vectors, in the form that its family has at hand. Unless said otherwise, an
/// expression is one vector for all draws, or a matrix with a row for each.
pub enum JointNormal<'m> {
    /// With one covariance matrix for all draws.
    Covariance {
        mean: Expr<'m>,
        matrix: Expr<'m>,
    },
    /// With the entries of both triangles of a sparse precision.
    Precision {
        mean: Expr<'m>,
        places: Vec<(usize, usize)>,
        values: Expr<'m>,
    },
    Contrasts(Contrasts<'m>),
}

/// Draws that have their gaps in the same places, and so share a factorisation.
#[derive(Clone)]
pub(in crate::model) struct Pattern {
    pub draws: Vec<usize>,
    /// The length of a draw.
    pub width: usize,
    /// The gaps that are left to chance, in ascending order.
    pub free: Vec<usize>,
    /// The last gap of draws that sum to 0, which follows from the other elements.
    pub closing: Option<usize>,
}

/// The gaps of some draws, given their other elements.
#[derive(Clone)]
pub(in crate::model) struct Conditional {
    pub pattern: Pattern,
    /// That of the free gaps, if there are any, with a row for each draw.
    pub distribution: Option<BoundDistribution>,
}

/// What becomes of the draws of one pattern.
struct Split<'m> {
    conditional: Distribution<'m>,
    /// The mean of the gaps, if the joint log density there is still to be added to `log_density`.
    peak: Option<Expr<'m>>,
    /// That of the known elements of each draw.
    log_density: Expr<'m>,
}

impl Pattern {
    /// The place of each free gap among the elements of all draws.
    pub fn places(&self) -> impl Iterator<Item = usize> {
        self.draws
            .iter()
            .flat_map(move |draw| self.free.iter().map(move |gap| draw * self.width + gap))
    }
}

/// The `data` with `values` at some `places`, and with the closing gaps of these patterns filled.
pub(in crate::model) fn filled<'m, 'p>(
    data: Expr<'m>,
    (places, values): (&[usize], Expr<'m>),
    patterns: impl Iterator<Item = &'p Pattern>,
) -> Expr<'m> {
    let mut is_closing = vec![false; data.len()];
    for pattern in patterns {
        if let Some(closing) = pattern.closing {
            for draw in &pattern.draws {
                is_closing[draw * pattern.width + closing] = true;
            }
        }
    }
    let mut sources = vec![None; data.len()];
    for (k, &place) in places.iter().enumerate() {
        sources[place] = Some(k);
    }
    // The known values come first. Any other gap counts as a known 0.
    let numbers = data.constant();
    let others = numbers.iter().flat_map(|x| x.iter().zip(&sources)).filter(|x| x.1.is_none());
    let known = Vec::from_iter(others.map(|(&x, _)| if x.is_nan() { 0.0 } else { x }));
    let mut next = 0..;
    let order = Vec::from_iter(sources.iter().filter_map(|source| match source {
        Some(k) => Some(known.len() + k),
        None => next.next(),
    }));
    let all = data.tracer.join(&[data.lift(known), values], data.len().into());
    let all = all.pick(data.shape(), |k| order[k]);
    if !is_closing.contains(&true) {
        return all;
    }
    let closed = all - all.lift(is_closing).reshape(all.shape()) * along_rows(all.row_sums());
    closed.with_history(all.history)
}

/// A draw with each gap taken from the finite element before it, or else from the first after it.
fn bridged(draw: &[f64]) -> impl Iterator<Item = f64> {
    let mut last = draw.iter().copied().find(|x| x.is_finite()).unwrap_or(0.0);
    draw.iter().map(move |&x| {
        if x.is_finite() {
            last = x;
        }
        if x.is_nan() { last } else { x }
    })
}

impl BoundDistribution {
    /// The place of each gap in the draws that also have elements which are known. Gaps are NaN.
    pub(in crate::model) fn inner_gaps(&self, values: &[f64]) -> Vec<usize> {
        let width = self.set.shape().len();
        let mut places = Vec::new();
        for (draw, elements) in values.chunks(width).enumerate() {
            if !elements.iter().all(|x| x.is_nan()) {
                let gaps = (0..width).filter(|&k| elements[k].is_nan());
                places.extend(gaps.map(|gap| draw * width + gap));
            }
        }
        places
    }

    /// Whether the gaps at these places are normal, given the other elements of their draws.
    pub(in crate::model) fn is_normal_at(&self, tracer: &Tracer, places: &[usize]) -> bool {
        let width = self.set.shape().len();
        let mut gaps = Vec::from_iter(places.iter().map(|place| place % width));
        gaps.sort_unstable();
        gaps.dedup();
        self.family.joint_normal(&self.args(tracer), &gaps).is_some()
    }

    /// Some draws of the `data`, with numbers in their gaps that the support admits.
    pub(in crate::model) fn completed<'m>(&self, data: Expr<'m>, draws: &[usize]) -> Expr<'m> {
        let (values, width) = (data.constant(), self.set.shape().len());
        let mut all = Vec::with_capacity(draws.len() * width);
        for draw in draws {
            let own = &values.as_deref().unwrap_or_default()[draw * width..][..width];
            let start = all.len();
            all.extend(bridged(own));
            if let Some(closing) = self.closing(own) {
                let finite = all[start..].iter().filter(|x| x.is_finite());
                all[start + closing] -= finite.sum::<f64>();
            }
        }
        data.lift(all).reshape((draws.len(), width))
    }

    fn closing(&self, draw: &[f64]) -> Option<usize> {
        if let Set::SumToZero(_) = self.set { draw.iter().rposition(|x| x.is_nan()) } else { None }
    }

    /// Those of the draws that have gaps.
    fn patterns(&self, values: &[f64], draws: &[usize]) -> Vec<Pattern> {
        let width = self.set.shape().len();
        let mut patterns = BTreeMap::new();
        for &draw in draws {
            let own = &values[draw * width..][..width];
            let closing = self.closing(own);
            let free = Vec::from_iter((0..closing.unwrap_or(width)).filter(|&k| own[k].is_nan()));
            if closing.is_some() || !free.is_empty() {
                patterns.entry((free, closing)).or_insert_with(Vec::new).push(draw);
            }
        }
        let each = patterns.into_iter();
        each.map(|((free, closing), draws)| Pattern { draws, width, free, closing }).collect()
    }

    /// The log density of what is known of some draws of the `data`, given in ascending order, and
    /// the distributions of their gaps. Those [are normal](Self::is_normal_at).
    pub(in crate::model) fn marginal<'m>(
        &self,
        data: Expr<'m>,
        draws: &[usize],
    ) -> Result<(Expr<'m>, Vec<Conditional>), Fault> {
        let (tracer, values) = (data.tracer, data.constant());
        let count = self.batch.len();
        // The density checks the arguments against each other.
        let first =
            self.of_draws(tracer, &draws[..1]).log_density(self.completed(data, &draws[..1]));
        if !first.is_valid() {
            return Err(Fault::new());
        }

        let mut conditionals = Vec::new();
        let mut peaks = (Vec::new(), Vec::new());
        let mut densities = (Vec::new(), Vec::new());
        let mut needs_joint = vec![true; count];
        for pattern in self.patterns(values.as_deref().unwrap_or_default(), draws) {
            let own = self.of_draws(tracer, &pattern.draws);
            let mut distribution = None;
            if pattern.free.len() == pattern.width {
                distribution = Some(own);
            } else if !pattern.free.is_empty() {
                let split = own.split(self.completed(data, &pattern.draws), &pattern)?;
                distribution = Some(Self::new(tracer, split.conditional, Some(own.batch))?);
                densities.0.extend(&pattern.draws);
                densities.1.push(own.checked(split.log_density));
                if let Some(peak) = split.peak {
                    peaks.0.extend(pattern.places());
                    peaks.1.push(peak);
                } else {
                    for &draw in &pattern.draws {
                        needs_joint[draw] = false;
                    }
                }
            }
            conditionals.push(Conditional { pattern, distribution });
        }

        let mut density = scattered(tracer, &densities.1, &densities.0, draws);
        let joint = Vec::from_iter(draws.iter().copied().filter(|&draw| needs_joint[draw]));
        if !joint.is_empty() {
            let at_peaks = (&peaks.0[..], tracer.join(&peaks.1, peaks.0.len().into()));
            let x = filled(data, at_peaks, conditionals.iter().map(|x| &x.pattern));
            let own = self.of_draws(tracer, &joint).log_density(x.rows(&joint, self.set.shape()));
            density += scattered(tracer, &[own], &joint, draws);
        } else if conditionals.len() > 1 {
            // The blocks of a matrix may all be positive definite while it is not.
            density += 0.0 * first.sum();
        }
        Ok((density, conditionals))
    }

    /// `x` is its draws, [`completed`](Self::completed).
    fn split<'m>(&self, x: Expr<'m>, pattern: &Pattern) -> Result<Split<'m>, Fault> {
        let gaps = Vec::from_iter(pattern.free.iter().copied().chain(pattern.closing));
        let form = self.family.joint_normal(&self.args(x.tracer), &gaps);
        match form.expect("the gaps are normal") {
            JointNormal::Covariance { mean, matrix } => {
                Ok(covariance::split(x, mean, matrix, &gaps))
            }
            JointNormal::Precision { mean, places, values } => {
                Quadratic::of_precision(x - mean, &places, values, &pattern.free)
                    .split(x, &pattern.free)
            }
            JointNormal::Contrasts(contrasts) => {
                Quadratic::of_contrasts(x, &contrasts, &pattern.free).split(x, &pattern.free)
            }
        }
    }
}

/// A number for each of the `wanted` draws, from `parts` that have those of their `owners`. The others are 0.
fn scattered<'m>(
    tracer: &'m Tracer,
    parts: &[Expr<'m>],
    owners: &[usize],
    wanted: &[usize],
) -> Expr<'m> {
    let mut sources = vec![owners.len(); wanted.len()];
    for (k, owner) in owners.iter().enumerate() {
        sources[wanted.partition_point(|draw| draw < owner)] = k;
    }
    let padded = tracer.join(&[parts, &[tracer.number(0.0)]].concat(), (owners.len() + 1).into());
    padded.pick(Shape::Vector(wanted.len()), |k| sources[k])
}
