//! `ar(time)` and `rw(time)`: an autoregression or a random walk, with a value at each distinct time of each group.
//!
//! Over a gap of g units an autoregression keeps the share `cor`ᵍ of its value, and a walk adds g times the variance of a
//! step. New times are drawn given the values on either side.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use super::coefficients::WIDTH;
use super::markov::markov;
use crate::Result;
use crate::math::digits::rounded;
use crate::model::{Builder, Expr};
use crate::regression::expression::Expression;
use crate::regression::formula::{Arguments, Node};
use crate::regression::learner::{Learner, Owner};
use crate::regression::levels::{distinct_numbers, labels};
use crate::regression::prior::{Domain, Kind, Prior};
use crate::regression::rows::Rows;

/// A gap within this of a whole number of units counts as that, as a month of any length does.
const ROUNDING: f64 = 0.15;

/// The ascending times of each group.
type Times = BTreeMap<String, Vec<f64>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::regression) struct Series {
    suffix: String,
    time: Expression,
    group: Option<Expression>,
    times: Times,
    /// The median gap.
    unit: f64,
    /// Whether all gaps are whole numbers of units. Only then can the correlation be negative.
    is_regular: bool,
    sd: Prior,
    /// `None` for a walk.
    correlation: Option<Prior>,
    /// The sd of a walk's first value, if no intercept can stand for that. Otherwise it is that of a step.
    start: Option<f64>,
}

/// A point that is to be drawn, and what is known on either side of it. A gap of 0 means that nothing is.
struct Point {
    gap_before: f64,
    /// The index of the fitted value before it, or `None` if the point before it is drawn too.
    before: Option<usize>,
    gap_after: f64,
    after: usize,
}

fn is_whole(gap: f64) -> bool {
    (gap - gap.round()).abs() < ROUNDING && (0.5..f64::from(i32::MAX)).contains(&gap)
}

fn times_by_group(points: impl Iterator<Item = (String, f64)>) -> Times {
    let mut times = Times::new();
    for (group, time) in points {
        times.entry(group).or_default().push(time);
    }
    for own in times.values_mut() {
        *own = distinct_numbers(own);
    }
    times
}

/// The index among all values of each group's first.
fn starts(times: &Times) -> HashMap<&str, usize> {
    let mut starts = HashMap::new();
    let mut count = 0;
    for (group, own) in times {
        starts.insert(group.as_str(), count);
        count += own.len();
    }
    starts
}

/// The place of a time among some, or else that of the first later one.
fn place(times: &[f64], time: f64) -> Result<usize, usize> {
    times.binary_search_by(|other| other.partial_cmp(&time).expect("they are finite"))
}

impl Series {
    pub fn learn(
        call: &Node,
        owner: &Owner,
        has_intercept: bool,
        learner: &mut Learner,
    ) -> Result<Self> {
        let arguments = Arguments::of(call, 1..=1, &["gr"])?;
        let (time, _) = learner.varying_numbers(arguments.inputs[0])?;
        learner.stepped.extend(time.columns().into_iter().map(String::from));
        let group = arguments.get("gr").map(|node| learner.groups(node)).transpose()?;
        let times = times_by_group(points_of(&time, &group, learner.rows)?.into_iter());
        let mut gaps =
            Vec::from_iter(times.values().flat_map(|own| own.windows(2).map(|x| x[1] - x[0])));
        if gaps.is_empty() {
            return Err(call.mistake("no group has two times: write `(1 | group)`"));
        }
        gaps.sort_unstable_by(f64::total_cmp);
        let unit = gaps[(gaps.len() - 1) / 2];
        let is_regular = gaps.iter().all(|gap| is_whole(gap / unit));

        let kind = call.function().unwrap_or_default();
        let part = learner.claim(owner, &format!("{kind}_{}", time.label));
        let class = format!("sd{kind}");
        let selectors = owner.term_selectors("sd", &part, None, &class);
        let sd = learner.priors.choose(
            selectors,
            Domain::POSITIVE,
            Prior::of_sd(owner.extent.spread),
        )?;
        let suffix = format!("{}{part}", owner.suffix);
        let mut series = Self {
            suffix,
            time,
            group,
            times,
            unit,
            is_regular,
            sd,
            correlation: None,
            start: None,
        };
        if kind == "ar" {
            let default = Prior::new(Kind::Uniform, [series.least_correlation(), 1.0]);
            let domain = Domain::Between(series.least_correlation(), 1.0);
            let selectors = owner.term_selectors("cor", &part, None, "ar");
            series.correlation = Some(learner.priors.choose(selectors, domain, default)?);
            if !is_regular {
                learner
                    .notes
                    .push(format!("The times are uneven, so `cor{}` is above 0.", series.suffix));
            }
        } else if !has_intercept || series.group.is_some() {
            let start =
                WIDTH * if has_intercept { owner.extent.spread } else { owner.extent.size() };
            learner.notes.push(format!(
                "`r{}` starts from normal(0, {}).",
                series.suffix,
                rounded(start, start)
            ));
            series.start = Some(start);
        }
        let step = if kind == "ar" { "cor" } else { "sd" };
        let (name, gap) = (&series.time.label, rounded(unit, unit));
        learner.notes.push(format!("`{step}{}` is for a gap of {gap} in `{name}`.", series.suffix));
        Ok(series)
    }

    fn least_correlation(&self) -> f64 {
        if self.is_regular { -1.0 } else { 0.0 }
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.group.iter().chain([&self.time]).flat_map(Expression::columns)
    }

    /// Its value in each row. It adds to `new` the name of any parameter that the fit did not have.
    pub fn write<'m>(
        &self,
        m: &'m Builder,
        rows: &Rows,
        new: &mut Vec<String>,
    ) -> Result<Expr<'m>> {
        let [sd, correlation, name] =
            ["sd", "cor", "r"].map(|class| format!("{class}{}", self.suffix));
        let sd = m.param(&sd, self.sd.distribution(Domain::POSITIVE));
        let domain = Domain::Between(self.least_correlation(), 1.0);
        let correlation = self
            .correlation
            .as_ref()
            .map(|prior| m.param(&correlation, prior.distribution(domain)));
        let first = self.start.map_or_else(|| m.data(1.0), |start| (start / sd).square());
        let dynamics = Dynamics { m, sd, first, correlation, is_regular: self.is_regular };

        let label = |group: &str, time: f64| {
            if self.group.is_some() { format!("{group}:{time}") } else { time.to_string() }
        };
        let all =
            self.times.iter().flat_map(|(group, own)| own.iter().map(|&time| label(group, time)));
        let prior = dynamics.prior(&self.points(&self.times, &Times::new()), m.data([0.0]));
        let fitted = m.param(&name, prior.labelled(m.labels(&format!("{name}_time"), all)));
        m.hide(&name);

        let wanted = points_of(&self.time, &self.group, rows)?;
        let index_in =
            |times: &Times, starts: &HashMap<&str, usize>, (group, time): &(String, f64)| {
                let within = place(times.get(group)?, *time).ok()?;
                Some(starts[group.as_str()] + within)
            };
        let fitted_starts = starts(&self.times);
        let known =
            Vec::from_iter(wanted.iter().map(|point| index_in(&self.times, &fitted_starts, point)));
        let unknown = wanted.iter().zip(&known).filter(|(_, index)| index.is_none());
        let others = times_by_group(unknown.map(|(point, _)| point.clone()));
        let mut values = m.concat(&[fitted]);
        if !others.is_empty() {
            let points = self.points(&others, &self.times);
            let is_off_grid = |gap: f64| gap > 0.0 && !is_whole(gap);
            if self.is_regular
                && correlation.is_some()
                && points.iter().any(|x| is_off_grid(x.gap_before) || is_off_grid(x.gap_after))
            {
                let remedy = format!(
                    "give times that are whole steps of {} from the fitted ones",
                    self.unit
                );
                return Err(crate::Error::invalid(
                    format!("a new `{}`", self.time.label),
                    "between two steps",
                    remedy,
                ));
            }
            let name = format!("{name}_new");
            values = m.concat(&[values, m.param(&name, dynamics.prior(&points, values))]);
            new.push(name);
        }
        let other_starts = starts(&others);
        let index = |(point, known): (_, Option<usize>)| {
            known.unwrap_or_else(|| {
                fitted.shape().len()
                    + index_in(&others, &other_starts, point).expect("it is among them")
            })
        };
        Ok(values.gather(Vec::from_iter(wanted.iter().zip(known).map(index))))
    }

    /// Each of some times in order, with its neighbours among those and the `fitted` ones.
    fn points(&self, times: &Times, fitted: &Times) -> Vec<Point> {
        let starts = starts(fitted);
        let mut points = Vec::new();
        for (group, own) in times {
            let known = fitted.get(group).map_or(&[][..], Vec::as_slice);
            let start = starts.get(group.as_str()).copied().unwrap_or(0);
            for (k, &time) in own.iter().enumerate() {
                let next = place(known, time).unwrap_or_else(|next| next);
                let mut point = Point { gap_before: 0.0, before: None, gap_after: 0.0, after: 0 };
                if let Some(later) = known.get(next) {
                    point.gap_after = (later - time) / self.unit;
                    point.after = start + next;
                }
                if k > 0 && (next == 0 || own[k - 1] > known[next - 1]) {
                    point.gap_before = (time - own[k - 1]) / self.unit;
                } else if next > 0 {
                    point.gap_before = (time - known[next - 1]) / self.unit;
                    point.before = Some(start + next - 1);
                }
                points.push(point);
            }
        }
        points
    }
}

/// The group and the time of each row.
fn points_of(
    time: &Expression,
    group: &Option<Expression>,
    rows: &Rows,
) -> Result<Vec<(String, f64)>> {
    let groups = match group {
        Some(group) => labels(&group.evaluate(rows)?)
            .into_iter()
            .map(|x| x.unwrap_or_default().into())
            .collect(),
        None => vec![String::new(); rows.len()],
    };
    Ok(groups.into_iter().zip(time.numbers(rows)?).collect())
}

struct Dynamics<'m> {
    m: &'m Builder,
    sd: Expr<'m>,
    /// The variance of a first value, over `sd`².
    first: Expr<'m>,
    correlation: Option<Expr<'m>>,
    is_regular: bool,
}

impl<'m> Dynamics<'m> {
    /// The share of a value that is left after each gap, and the variance that is added, over `sd`². With no gap
    /// they are those that start a series.
    fn transitions(&self, gaps: &[f64]) -> [Expr<'m>; 2] {
        let m = self.m;
        let mut distinct = distinct_numbers(gaps);
        distinct.retain(|&gap| gap > 0.0);
        if distinct.is_empty() {
            return [m.data(0.0), self.first].map(|value| value + vec![0.0; gaps.len()]);
        }
        let (shares, variances) = match self.correlation {
            None => (m.data(vec![1.0; distinct.len()]), m.data(&distinct)),
            Some(correlation) if self.is_regular => {
                let shares = m.stack(&Vec::from_iter(
                    distinct.iter().map(|gap| correlation.powi(gap.round() as i32)),
                ));
                (shares, (1.0 - shares) * (1.0 + shares))
            }
            Some(correlation) => {
                let logarithms = correlation.ln() * &distinct;
                (logarithms.exp(), -(2.0 * logarithms).exp_m1())
            }
        };
        let picks =
            Vec::from_iter(gaps.iter().map(|&gap| place(&distinct, gap).map_or(0, |k| k + 1)));
        [(m.data(0.0), shares), (self.first, variances)]
            .map(|(first, rest)| m.concat(&[first, rest]).gather(&picks))
    }

    /// The distribution of some points, given the `fitted` values beside them.
    fn prior(
        &self,
        points: &[Point],
        fitted: Expr<'m>,
    ) -> crate::model::distribution::Distribution<'m> {
        let each = |read: fn(&Point) -> f64| Vec::from_iter(points.iter().map(read));
        let [share_before, variance_before] = self.transitions(&each(|x| x.gap_before));
        if points.iter().all(|point| point.before.is_none() && point.gap_after == 0.0) {
            return markov(
                self.m.data(vec![0.0; points.len()]),
                share_before,
                self.sd * variance_before.sqrt(),
            );
        }
        let [share_after, variance_after] = self.transitions(&each(|x| x.gap_after));
        let mut from_before = 1.0 / variance_before;
        if self.correlation.is_none() {
            // A walk has no level of its own, so before its start only the later value says anything.
            from_before *= each(|x| f64::from(x.gap_before > 0.0 || x.gap_after == 0.0));
        }
        let from_after = share_after / variance_after;
        let precision = from_before + from_after * share_after;
        let slopes = from_before * share_before / precision;
        let before = fitted.gather(Vec::from_iter(points.iter().map(|x| x.before.unwrap_or(0))));
        let after = fitted.gather(Vec::from_iter(points.iter().map(|x| x.after)));
        let follows_fitted = self.m.data(each(|x| f64::from(x.before.is_some())));
        let offsets = follows_fitted * slopes * before + from_after * after / precision;
        markov(offsets, (1.0 - follows_fitted) * slopes, self.sd / precision.sqrt())
    }
}
