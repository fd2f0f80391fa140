//! Limits of censoring that are known only where a value has reached its own.
//!
//! Had the others none, replicates would outlive the data. So each gets one from the Kaplan-Meier
//! estimate, given that it lies beyond the value.

use std::ops::Range;

use rand::RngExt;

use crate::Generator;
use crate::math::order::{ascending, sorted_by};

/// A cumulative hazard that no draw exceeds. Unlike infinity, it can be added to.
const CERTAIN: f64 = 50.0;
/// The most stretches of constant hazard by which two clocks are compared.
const MOST_STRETCHES: f64 = 20.0;

/// One observation. Its numbers are times the side's sign, so that a limit is always an upper one.
#[derive(Clone, Copy)]
pub(super) struct FollowUp {
    /// The number of its draw.
    pub draw: usize,
    /// Where its distribution is truncated. It could not have been censored before.
    pub entry: f64,
    pub exit: f64,
    pub is_censored: bool,
    /// Above 0.
    pub weight: f64,
}

impl FollowUp {
    /// The same on a clock that starts at `origin`. It is at risk at its own exit, if at no other time.
    pub fn since(self, origin: f64) -> Self {
        let exit = self.exit - origin;
        Self { entry: (self.entry - origin).min(exit.next_down()), exit, ..self }
    }
}

/// Visits each time at which rows leave, in order, with their indices and the weight that is then at risk.
pub(super) fn for_each_exit(rows: &[FollowUp], mut visit: impl FnMut(&[usize], f64)) {
    let by_exit = ascending(&Vec::from_iter(rows.iter().map(|row| row.exit)));
    let by_entry = ascending(&Vec::from_iter(rows.iter().map(|row| row.entry)));
    let mut entries = by_entry.into_iter().map(|k| rows[k]).peekable();
    let mut at_risk = 0.0;
    for ties in by_exit.chunk_by(|&a, &b| rows[a].exit == rows[b].exit) {
        while let Some(row) = entries.next_if(|row| row.entry < rows[ties[0]].exit) {
            at_risk += row.weight;
        }
        visit(ties, at_risk);
        for &k in ties {
            at_risk -= rows[k].weight;
        }
    }
}

/// The limits on one side.
pub(super) struct Limits {
    sign: f64,
    /// Each known limit, and the cumulative hazard of censoring up to and with it.
    steps: Vec<(f64, f64)>,
    open: Vec<Uncensored>,
}

struct Uncensored {
    draw: usize,
    /// Where its clock starts.
    origin: f64,
    /// The cumulative hazard that it has outlasted.
    hazard: f64,
}

impl Limits {
    /// `None` if nothing is censored.
    ///
    /// With late entry, follow-up may end at some age or at some time after entry. The estimate is
    /// made on the clock that predicts the known limits better.
    pub fn estimate(sign: f64, rows: &[FollowUp]) -> Option<Self> {
        let first = rows.iter().find(|row| row.is_censored)?;
        let mut timed = Vec::from_iter(rows.iter().map(|row| row.since(0.0)));
        let mut is_from_entry = false;
        if rows.iter().all(|row| row.entry.is_finite())
            && rows.iter().any(|row| row.entry != first.entry)
        {
            let from_entry = Vec::from_iter(rows.iter().map(|row| row.since(row.entry)));
            is_from_entry = log_likelihood(&from_entry) > log_likelihood(&timed);
            if is_from_entry {
                timed = from_entry;
            }
        }

        let mut hazard = 0.0;
        let mut steps = Vec::new();
        let mut open = Vec::new();
        for_each_exit(&timed, |ties, at_risk| {
            let time = timed[ties[0]].exit;
            let censored = ties.iter().filter(|&&k| timed[k].is_censored);
            let censored: f64 = censored.map(|&k| timed[k].weight).sum();
            if censored > 0.0 {
                let share = censored / f64::max(at_risk, censored);
                hazard += CERTAIN.min(-(-share).ln_1p());
                steps.push((time, hazard));
            }
            for &k in ties {
                if !timed[k].is_censored {
                    let origin = if is_from_entry { rows[k].entry } else { 0.0 };
                    open.push(Uncensored { draw: rows[k].draw, origin, hazard });
                }
            }
        });
        Some(Self { sign, steps, open })
    }

    /// Censors replicated data, in which each draw has these `places`.
    pub fn censor(
        &self,
        replicate: &mut [f64],
        places: impl Fn(usize) -> Range<usize>,
        rng: &mut Generator,
    ) {
        for row in &self.open {
            for value in &mut replicate[places(row.draw)] {
                let hazard = row.hazard - rng.random::<f64>().ln();
                if let Some(step) =
                    self.steps.get(self.steps.partition_point(|step| step.1 < hazard))
                {
                    let limit = row.origin + step.0;
                    if self.sign * *value > limit {
                        *value = self.sign * limit;
                    }
                }
            }
        }
    }
}

/// The greatest log likelihood of the censoring, but for a constant, if its hazard is constant
/// between quantiles of the known limits and 0 beyond them.
fn log_likelihood(rows: &[FollowUp]) -> f64 {
    let rows = sorted_by(rows.iter().copied(), |row| row.exit);
    let censored = Vec::from_iter(rows.iter().filter(|row| row.is_censored));
    let total: f64 = censored.iter().map(|row| row.weight).sum();
    let least_weight = total / total.sqrt().clamp(1.0, MOST_STRETCHES);
    // A limit that many share takes up the least time that the data can tell apart.
    let gaps = rows.windows(2).map(|pair| pair[1].exit - pair[0].exit).filter(|&gap| gap > 0.0);
    let first = censored[0].exit;
    let mut start = (first - gaps.reduce(f64::min).unwrap_or(0.0)).min(first.next_down());

    let mut sum = 0.0;
    let mut weight = 0.0;
    for (k, row) in censored.iter().enumerate() {
        weight += row.weight;
        let end = row.exit;
        if censored.get(k + 1).is_none_or(|next| weight >= least_weight && next.exit > end) {
            let overlap = |row: &FollowUp| (row.exit.min(end) - row.entry.max(start)).max(0.0);
            let exposure: f64 = rows.iter().map(|row| row.weight * overlap(row)).sum();
            sum += weight * (weight / exposure).ln();
            start = end;
            weight = 0.0;
        }
    }
    sum
}
