//! Time series in which each value is normal about a linear function of the last few.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use super::family::*;
use super::gaps::{Contrasts, columns, side_by_side};
use super::normal::Normal;
use super::variates;
use crate::model::Shape;

/// The lags of a longer period would make the graph grow with the period times the length, and the
/// analysis of its effects with the period squared.
const LONGEST_WRITTEN_OUT: usize = 12;

/// A random walk of `len` values: the first is drawn from `first`, and each later one is normal
/// about the one before, with the standard deviation `step`. For uneven times, that may be a vector
/// with a number for each step.
///
/// ```
/// use ergodic::prelude::*;
///
/// let y = [0.1, 0.3, 0.2, 0.6, 0.9, 0.8, 1.3];
/// let trend = Model::build(|m| {
///     let step = m.param("step", half_normal(1.0));
///     let level = m.param("level", gaussian_walk(y.len(), normal(0.0, 5.0), step));
///     m.observe("y", &y, normal(level, 0.1));
/// })?;
/// assert!((sample(&trend).seed(1).run()?.eap()["level[6]"] - 1.24).abs() < 0.05);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn gaussian_walk<'m>(
    len: usize,
    first: Distribution<'m>,
    step: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    series(len, Kind::Walk, step.into(), vec![first])
}

/// A smooth walk of `len` values, whose slope is a [`gaussian_walk`] that starts from `slope`. So the
/// second differences are normal, with the standard deviation `step`.
pub fn second_order_walk<'m>(
    len: usize,
    first: Distribution<'m>,
    slope: Distribution<'m>,
    step: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    series(len, Kind::SecondOrder, step.into(), vec![first, slope])
}

/// A seasonal pattern of `len` values that drifts: any `period` of them in a row have a sum that is
/// normal about 0, with the standard deviation `step`. The first `period` − 1 are each drawn from `first`.
pub fn seasonal<'m>(
    len: usize,
    period: usize,
    first: Distribution<'m>,
    step: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    let mut seasonal = series(len, Kind::Seasonal(period.max(2)), step.into(), vec![first]);
    if period < 2 {
        seasonal.fault = Some(format!("the period of seasonal is {period}: give 2 or more"));
    }
    seasonal
}

/// A stationary autoregression of `len` values. Each is normal about `mean` + `persistence` · (the one
/// before − `mean`), with the standard deviation `step`. The persistence lies between −1 and 1.
pub fn ar1<'m>(
    len: usize,
    mean: impl Into<Operand<'m>>,
    persistence: impl Into<Operand<'m>>,
    step: impl Into<Operand<'m>>,
) -> Distribution<'m> {
    let family = Series { len, kind: Kind::Autoregressive, starts: Vec::new(), is_uneven: false };
    Distribution::new(family, [step.into(), mean.into(), persistence.into()]).at_least(len, 1)
}

fn series<'m>(
    len: usize,
    kind: Kind,
    step: Operand<'m>,
    starts: Vec<Distribution<'m>>,
) -> Distribution<'m> {
    let is_uneven = step.shape() != Shape::Scalar;
    Distribution::of_parts(vec![step], starts, |starts| Series { len, kind, starts, is_uneven })
        .at_least(len, 1)
}

/// The mean and the standard deviation of any value of an autoregression.
fn stationary<'m>(args: &[Expr<'m>]) -> [Expr<'m>; 2] {
    let [step, mean, persistence] = named(args);
    [mean, step / ((1.0 - persistence) * (1.0 + persistence)).sqrt()]
}

#[derive(Clone, Copy)]
enum Kind {
    Walk,
    SecondOrder,
    Seasonal(usize),
    Autoregressive,
}

struct Series {
    len: usize,
    kind: Kind,
    /// The distributions of the first values, with the places of their arguments.
    starts: Vec<(Arc<dyn Family>, Range<usize>)>,
    /// Whether `step` has a row with a number for each step, or with one for all.
    is_uneven: bool,
}

impl Series {
    /// The values that come before the first step.
    fn order(&self) -> usize {
        self.len.min(match self.kind {
            Kind::Walk | Kind::Autoregressive => 1,
            Kind::SecondOrder => 2,
            Kind::Seasonal(period) => period - 1,
        })
    }

    /// The log density of the value at a place before the first step.
    fn start<'m>(
        &self,
        place: usize,
        at: impl Fn(usize) -> Expr<'m>,
        args: &[Expr<'m>],
    ) -> Expr<'m> {
        let (which, x) = match (self.kind, place) {
            (Kind::Autoregressive, _) => {
                let [_, _, persistence] = named(args);
                let check = persistence
                    .abs()
                    .lt(1.0)
                    .require("the persistence of ar1 is not between −1 and 1: give one that is");
                return Normal.log_density(at(0), &stationary(args)) + check;
            }
            (Kind::SecondOrder, 1) => (1, at(1) - at(0)),
            _ => (0, at(place)),
        };
        let (family, args) = (&self.starts[which].0, &args[self.starts[which].1.clone()]);
        match family.support(args).set {
            Set::Real => family.guarded_log_density(x, args),
            _ => x.fail(format!(
                "{} cannot start {}: give a distribution of one real number",
                family.name(),
                self.name()
            )),
        }
    }

    /// The mean and the standard deviation of the contrast at a place before the first step. One that
    /// is not normal is stood in for, if it has no gap.
    fn normal_start<'m>(
        &self,
        place: usize,
        args: &[Expr<'m>],
        gaps: &[usize],
    ) -> Option<[Expr<'m>; 2]> {
        let (which, elements) = match (self.kind, place) {
            (Kind::Autoregressive, _) => return Some(stationary(args)),
            (Kind::SecondOrder, 1) => (1, 0..=1),
            _ => (0, place..=place),
        };
        let (family, own) = &self.starts[which];
        if (&**family as &dyn Any).is::<Normal>() {
            return Some(named(&args[own.clone()]));
        }
        let has_gap = elements.into_iter().any(|k| gaps.binary_search(&k).is_ok());
        if has_gap { None } else { Some([0.0, 1.0].map(|x| args[0].lift(x))) }
    }

    /// The log density of each value before the first step, and those of the steps if there are any.
    fn log_densities<'m>(
        &self,
        x: Expr<'m>,
        args: &[Expr<'m>],
    ) -> (Vec<Expr<'m>>, Option<Expr<'m>>) {
        let (order, len, batch) =
            (self.order(), self.len, x.shape().outer(1).unwrap_or(Shape::Scalar));
        let at = |place: usize| x.pick(batch, |row| row * len + place);
        let starts = Vec::from_iter((0..order).map(|place| self.start(place, at, args)));
        let Some(shape) = batch.of(Shape::Vector(len - order)).filter(|_| len > order) else {
            return (starts, None);
        };
        let lagged = |lag: usize| {
            x.pick(shape, |k| k / (len - order) * len + k % (len - order) + order - lag)
        };
        let mean = match self.kind {
            Kind::Walk => lagged(1),
            Kind::SecondOrder => 2.0 * lagged(1) - lagged(2),
            Kind::Seasonal(period) if period > LONGEST_WRITTEN_OUT => {
                // Each sum over a period is the difference of two running sums.
                let sums = x.cumulative_sum();
                let padded = x.tracer.join(&[sums, x.lift(0.0)], Shape::Vector(x.len() + 1));
                let zero = x.len();
                let sum_until = |lag: usize| {
                    padded.pick(shape, |k| match (k % (len - order) + order).checked_sub(lag) {
                        Some(place) => k / (len - order) * len + place,
                        None => zero,
                    })
                };
                sum_until(period) - sum_until(1)
            }
            Kind::Seasonal(_) => -(2..=order).fold(lagged(1), |sum, lag| sum + lagged(lag)),
            Kind::Autoregressive => {
                along_rows(args[1]) + along_rows(args[2]) * (lagged(1) - along_rows(args[1]))
            }
        };
        let step = if self.is_uneven { args[0] } else { along_rows(args[0]) };
        if step.shape().broadcast(shape) != Some(shape) {
            let invalid = x.fail(format!(
                "the step of {} is {}, but it takes {} steps: give one number, or one for each",
                self.name(),
                step.shape(),
                len - order
            ));
            return (vec![invalid], None);
        }
        (starts, Some(Normal.log_density(lagged(0), &[mean, step])))
    }
}

/// The log densities of the first values and of the steps, if this family is ours.
pub(super) fn pieces<'m>(
    family: &dyn Family,
    x: Expr<'m>,
    args: &[Expr<'m>],
) -> Option<Vec<Expr<'m>>> {
    let (mut pieces, steps) = (family as &dyn Any).downcast_ref::<Series>()?.log_densities(x, args);
    pieces.extend(steps);
    Some(pieces)
}

impl Family for Series {
    fn name(&self) -> String {
        match self.kind {
            Kind::Walk => "gaussian_walk",
            Kind::SecondOrder => "second_order_walk",
            Kind::Seasonal(_) => "seasonal",
            Kind::Autoregressive => "ar1",
        }
        .into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        let step = if self.is_uneven { Domain::PositiveVector } else { Domain::Positive };
        let own = [("step", step), ("mean", Domain::Real), ("persistence", Domain::Real)];
        let own = own.into_iter().take(if self.starts.is_empty() { 3 } else { 1 });
        own.chain(self.starts.iter().flat_map(|(family, _)| family.arguments())).collect()
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        Support { set: Set::Vector(self.len), ..Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let (starts, steps) = self.log_densities(x, args);
        let starts = starts.into_iter().fold(x.lift(0.0), |sum, start| sum + start);
        steps.map_or(starts, |steps| starts + steps.row_sums())
    }

    fn joint_normal<'m>(&self, args: &[Expr<'m>], gaps: &[usize]) -> Option<JointNormal<'m>> {
        let (order, zero) = (self.order(), args[0].lift(0.0));
        // The coefficient of each lag in a step, and the mean of the step.
        let (lags, drift) = match self.kind {
            Kind::Walk => (zero.lift([1.0, -1.0]), zero),
            Kind::SecondOrder => (zero.lift([1.0, -2.0, 1.0]), zero),
            Kind::Seasonal(_) => (zero.lift(vec![1.0; order + 1]), zero),
            Kind::Autoregressive => {
                let [_, mean, persistence] = named(args);
                (
                    side_by_side(&[zero.lift(1.0), -along_rows(persistence)]),
                    mean * (1.0 - persistence),
                )
            }
        };
        let (mut means, mut spreads) = (Vec::new(), Vec::new());
        for place in 0..order {
            let [mean, spread] = self.normal_start(place, args, gaps)?;
            means.push(along_rows(mean));
            spreads.push(along_rows(spread));
        }
        means.push(along_rows(drift));
        spreads.push(if self.is_uneven { args[0] } else { along_rows(args[0]) });

        // A term's coefficient is in the column of its lag, and that of a first slope comes last.
        let (mut terms, mut sources) = (Vec::new(), Vec::new());
        for t in 0..self.len {
            for lag in 0..=if t < order { 0 } else { order } {
                terms.push((t, t - lag));
                sources.push(lag);
            }
            if matches!((self.kind, t), (Kind::SecondOrder, 1)) {
                terms.push((1, 0));
                sources.push(lags.shape().width());
            }
        }
        // The last column stands for all later steps.
        let for_each_value = |parts: &[Expr<'m>]| {
            let all = side_by_side(parts);
            let last = all.shape().width() - 1;
            columns(all, &Vec::from_iter((0..self.len).map(|t| t.min(last))))
        };
        Some(JointNormal::Contrasts(Contrasts {
            terms,
            coefficients: columns(side_by_side(&[lags, zero.lift(-1.0)]), &sources),
            means: for_each_value(&means),
            spreads: for_each_value(&spreads),
            scale: zero.lift(1.0),
        }))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        self.draw_rest(args, 0, out, rng);
    }

    fn is_series(&self) -> bool {
        true
    }

    fn draw_rest(&self, args: &[&[f64]], known: usize, out: &mut [f64], rng: &mut Generator) {
        let order = self.order();
        for t in known..out.len() {
            let step = args[0][t.saturating_sub(order).min(args[0].len() - 1)];
            let mut start = |which: usize| {
                let ((family, places), mut value) = (&self.starts[which], [0.0]);
                family.draw(&args[places.clone()], &mut value, rng);
                value[0]
            };
            out[t] = match (self.kind, t) {
                (Kind::Autoregressive, _) => match numbers(args) {
                    [_, mean, persistence] if t > 0 => {
                        mean + persistence * (out[t - 1] - mean) + step * variates::normal(rng)
                    }
                    [_, mean, persistence] => {
                        mean + step / (1.0 - persistence * persistence).sqrt()
                            * variates::normal(rng)
                    }
                },
                (Kind::SecondOrder, 1) => out[0] + start(1),
                _ if t < order => start(0),
                (Kind::Walk, _) => out[t - 1] + step * variates::normal(rng),
                (Kind::SecondOrder, _) => {
                    2.0 * out[t - 1] - out[t - 2] + step * variates::normal(rng)
                }
                (Kind::Seasonal(_), _) => {
                    step * variates::normal(rng) - out[t - order..t].iter().sum::<f64>()
                }
            };
        }
    }

    fn is_proper(&self) -> bool {
        self.starts.iter().all(|(family, _)| family.is_proper())
    }
}
