//! Kaplan-Meier curves of a censored outcome, and of its replicates.

use super::Model;
use super::distribution::{Set, uncensored_bounds};
use super::expr::Tracer;
use super::limits::{FollowUp, for_each_exit};
use super::outcome::Outcome;
use crate::Generator;

/// A censored outcome. Times are its values times the `sign`, so that the limits are upper ones.
pub(crate) struct Survival {
    site: usize,
    /// 1 for censoring on the right, and −1 on the left.
    pub sign: f64,
    /// What is added to the time of a censored row. A whole number that is censored may equal its
    /// limit, so it leaves before the events there.
    offset: f64,
    /// One for each copy of each row.
    subjects: Vec<Subject>,
}

struct Subject {
    /// Its place in a replicate of the outcome.
    place: usize,
    limit: f64,
    observed: FollowUp,
}

impl Outcome<'_> {
    /// `None` unless some row is censored, at limits and after entries that are data, and none has an interval. If rows are censored on
    /// both sides it is of the right, and a value at a left limit is an event there.
    pub fn survival(&self) -> Option<Survival> {
        if self.rows.iter().any(|row| row.value < row.upper) {
            return None;
        }
        let model = &*self.model.definition;
        let tracer = Tracer::new();
        tracer.graph.replace(model.graph.clone());
        let args = self.distribution.args(&tracer);
        let bounds = uncensored_bounds(&*self.distribution.family, &args)?;
        let offset = if self.distribution.set == Set::Integer { -0.5 } else { 0.0 };
        // A single number stands for all.
        let at = |numbers: &[f64], k: usize| numbers[k.min(numbers.len() - 1)];

        let of_side = |(side, sign): (usize, f64)| {
            let limits = args[side].constant()?;
            let entries = bounds[1 - side].constant()?;
            let mut survival = Survival { site: self.site, sign, offset, subjects: Vec::new() };
            for row in &self.rows {
                let limit = sign * at(&limits, row.draw);
                // A whole number may equal its entry too, and must enter before it can leave.
                let entry = sign * at(&entries, row.draw) + 1.5 * offset;
                let unknown = FollowUp {
                    draw: row.draw,
                    entry,
                    exit: entry,
                    is_censored: false,
                    weight: row.weight,
                };
                let time = sign * row.value;
                let observed = survival.ended(unknown, time, time >= limit);
                let copies = model.sites[self.site].copies(row.draw);
                survival.subjects.extend(copies.map(|place| Subject { place, limit, observed }));
            }
            (survival.censored() > 0.0).then_some(survival)
        };
        [(1, 1.0), (0, -1.0)].into_iter().find_map(of_side)
    }
}

impl Survival {
    fn ended(&self, row: FollowUp, time: f64, is_censored: bool) -> FollowUp {
        let exit = if is_censored { time + self.offset } else { time };
        FollowUp { exit, is_censored, ..row }.since(0.0)
    }

    fn observed_rows(&self) -> impl Iterator<Item = FollowUp> {
        self.subjects.iter().map(|subject| subject.observed)
    }

    /// The share of the data, by weight, that is censored.
    pub fn censored(&self) -> f64 {
        let censored = self.observed_rows().filter(|row| row.is_censored);
        let total: f64 = self.observed_rows().map(|row| row.weight).sum();
        censored.map(|row| row.weight).sum::<f64>() / total
    }

    /// The times at which the data enter and leave. An entry may be infinite.
    pub fn times(&self) -> impl Iterator<Item = f64> {
        self.observed_rows().flat_map(|row| [row.entry, row.exit])
    }

    /// The estimate from the data of the chance to outlast each of these ascending times.
    pub fn observed(&self, times: &[f64]) -> Vec<f64> {
        kaplan_meier(&Vec::from_iter(self.observed_rows()), times)
    }

    /// The same from a replicate at these values of the parameters, which is censored as the data may have been.
    pub fn replicated(
        &self,
        model: &mut Model,
        values: &[f64],
        times: &[f64],
        rng: &mut Generator,
    ) -> Vec<f64> {
        let mut drawn = vec![0.0; model.definition.written_len(&model.definition.sites[self.site])];
        model.draw_site(self.site, values, None, true, &mut drawn, rng);
        let mut recorded = drawn.clone();
        model.definition.sites[self.site].censor(&mut recorded, rng);
        let mut rows = Vec::with_capacity(self.subjects.len());
        for &Subject { place, limit, observed } in &self.subjects {
            let time = self.sign * recorded[place];
            if time.is_nan() {
                return vec![f64::NAN; times.len()];
            }
            rows.push(self.ended(observed, time, time >= limit || time < self.sign * drawn[place]));
        }
        kaplan_meier(&rows, times)
    }
}

/// The curve stays level after the last exit.
fn kaplan_meier(rows: &[FollowUp], times: &[f64]) -> Vec<f64> {
    let mut curve = Vec::with_capacity(times.len());
    let mut surviving = 1.0;
    for_each_exit(rows, |ties, at_risk| {
        while times.get(curve.len()).is_some_and(|&time| time < rows[ties[0]].exit) {
            curve.push(surviving);
        }
        let events = ties.iter().filter(|&&k| !rows[k].is_censored);
        let events: f64 = events.map(|&k| rows[k].weight).sum();
        if events > 0.0 {
            surviving *= 1.0 - events / at_risk.max(events);
        }
    });
    curve.resize(times.len(), surviving);
    curve
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::Survival;
    use crate::math::stream::generator;
    use crate::prelude::*;

    fn survival(model: &Model) -> Survival {
        model.observed_outcome("t").unwrap().survival().unwrap()
    }

    fn build(define: impl for<'m> FnOnce(&'m Builder, Expr<'m>)) -> Model {
        Model::build(|m| define(m, m.param("rate", gamma(1.0, 1.0)))).unwrap()
    }

    #[test]
    fn the_curve_of_the_data_heeds_ties_counts_gaps_and_late_entry() {
        let times = [Some(1.0), Some(2.0), Some(2.0), None, Some(3.0), Some(4.0)];
        let model = build(|m, rate| {
            let lifetime =
                exponential(rate).truncated([0.0, 0.0, 0.0, 0.0, 2.5, 0.0], f64::INFINITY);
            let flags = [false, false, true, false, false, true];
            m.observe("t", times, lifetime.right_censored(flags).counted([2, 1, 1, 1, 1, 3]));
        });
        // There are 7 at risk at time 1, 5 at time 2, and 4 at time 3.
        let expected = [1.0, 5.0 / 7.0, 4.0 / 7.0, 3.0 / 7.0, 3.0 / 7.0];
        let curve = survival(&model).observed(&[0.5, 1.0, 2.0, 3.5, 9.0]);
        assert_abs_diff_eq!(&curve[..], &expected[..], epsilon = 1e-12);
    }

    #[test]
    fn a_censored_count_is_not_at_risk_at_its_limit() {
        let model = build(|m, rate| {
            m.observe("t", [0, 2, 2, 3], poisson(rate).right_censored([false, false, true, false]));
        });
        assert_eq!(survival(&model).observed(&[0.0, 2.0, 3.0]), [0.75, 0.375, 0.0]);
    }

    #[test]
    fn censoring_on_the_left_is_the_mirror_image() {
        let model = build(|m, rate| {
            m.observe("t", [1.0, 2.0, 3.0], exponential(rate).left_censored([false, true, false]));
        });
        let curve = survival(&model).observed(&[-3.5, -2.5, -1.5, -0.5]);
        assert_abs_diff_eq!(&curve[..], &[1.0, 2.0 / 3.0, 2.0 / 3.0, 0.0][..], epsilon = 1e-12);
    }

    #[test]
    fn replicated_curves_have_the_mean_of_the_true_one() {
        let rng = &mut generator(1, 0);
        let mut exponential_draw = || rand::RngExt::sample::<f64, _>(rng, rand_distr::Exp1);
        let pairs = Vec::from_iter((0..400).map(|_| (exponential_draw(), exponential_draw())));
        let times = Vec::from_iter(pairs.iter().map(|&(life, limit)| life.min(limit)));
        let flags = Vec::from_iter(pairs.iter().map(|(life, limit)| limit < life));
        let mut model =
            build(|m, rate| m.observe("t", &times, exponential(rate).right_censored(&flags)));
        let (survival, grid) = (survival(&model), [0.2, 0.7, 1.5]);
        let curves =
            Vec::from_iter((0..400).map(|_| survival.replicated(&mut model, &[1.0], &grid, rng)));
        for (k, time) in grid.into_iter().enumerate() {
            let values = Vec::from_iter(curves.iter().map(|curve| curve[k]));
            let error = crate::stats::sd(&[&values]) / 20.0;
            assert_abs_diff_eq!(
                crate::stats::mean(&[&values]),
                (-time).exp(),
                epsilon = 4.0 * error
            );
        }
    }
}
