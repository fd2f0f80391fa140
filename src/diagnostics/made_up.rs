//! Made-up draws, for the tests of the checks.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::warning::Severity;
use super::{Draws, Provenance, Stop, Trace, Verdict, Warning};
use crate::density::{Counts, Facts, Measure, Parameters, Schema};
use crate::math::stream::generator;

const CHAINS: usize = 4;

pub(super) struct MadeUp {
    quantities: Schema,
    statistics: Schema,
    pub traces: Vec<Trace>,
    pub provenance: Provenance,
}

/// A stationary series of standard normals, each with this correlation to the last.
pub(super) fn series(length: usize, correlation: f64, stream: usize) -> Vec<f64> {
    let rng = &mut generator(1, stream as u64);
    let mut value: f64 = rng.sample(StandardNormal);
    let mut values = Vec::new();
    for _ in 0..length {
        let noise: f64 = rng.sample(StandardNormal);
        value = correlation * value + (1.0 - correlation * correlation).sqrt() * noise;
        values.push(value);
    }
    values
}

impl MadeUp {
    /// Four chains of independent standard normal draws of `x`.
    pub fn new(length: usize) -> Self {
        Self::of(Parameters::new().real("x"), length)
    }

    /// The same for every element of these parameters, whatever their constraints.
    pub fn of(parameters: Parameters, length: usize) -> Self {
        let quantities = Schema::of(parameters.variables().to_vec());
        let mut traces = Vec::new();
        for number in 0..CHAINS {
            let column = |index| series(length, 0.0, CHAINS * index + number);
            let columns = (0..quantities.len()).map(column).collect();
            traces.push(Trace { number, columns, transitions: length as u64, ..Trace::default() });
        }
        let provenance = Provenance {
            seed: 1,
            sampler: String::new(),
            warmup: None,
            thin: 1,
            stop: Stop::Draws,
            check_at: None,
            facts: Facts { has_proper_priors: true, has_ode: false },
        };
        Self { quantities, statistics: Schema::default(), traces, provenance }
    }

    /// Replaces each draw of a column by a function of its chain's number and its value.
    pub fn map(&mut self, column: usize, change: impl Fn(usize, f64) -> f64) {
        for trace in &mut self.traces {
            for value in &mut trace.columns[column] {
                *value = change(trace.number, *value);
            }
        }
    }

    /// Replaces a column by a [`series`] with this correlation.
    pub fn correlate(&mut self, column: usize, correlation: f64) {
        for trace in &mut self.traces {
            trace.columns[column] =
                series(trace.len(), correlation, CHAINS * column + trace.number);
        }
    }

    pub fn record(&mut self, measure: Measure, of: impl Fn(&Trace) -> Vec<f64>) {
        self.statistics = self.statistics.clone().and(Schema::statistics(&[measure.name()]));
        for trace in &mut self.traces {
            trace.statistics.push(of(trace));
        }
    }

    /// Records energies with this E-BFMI.
    pub fn record_energy(&mut self, e_bfmi: f64) {
        let correlation = 1.0 - 0.5 * e_bfmi;
        self.record(Measure::Energy, |trace| series(trace.len(), correlation, 100 + trace.number));
    }

    /// The counts of the first chain, which stand for those of all.
    pub fn counts(&mut self) -> &mut Counts {
        &mut self.traces[0].counts
    }

    pub fn view(&self) -> Draws<'_> {
        let Self { quantities, statistics, traces, provenance } = self;
        Draws { quantities, statistics, traces, provenance: Some(provenance) }
    }

    pub fn warnings(&self) -> Vec<Warning> {
        self.view().warnings()
    }

    /// The verdict, as the worst severity that it stands for.
    pub fn severity(&self) -> Severity {
        match self.view().verdict(1) {
            Verdict::Converged { .. } => Severity::Note,
            Verdict::NeedsMoreDraws { .. } => Severity::Failing,
            Verdict::Hopeless { .. } => Severity::Hopeless,
        }
    }
}
