//! Draws the truths and then the data, with the design's censoring, zeros and gaps.

use super::design::{Design, Modifier, Recording};
use super::family::{CUTPOINT_SIZE, CUTPOINTS, Support, TYPICAL_DEGREES};
use super::likelihood::{ZERO_SHARE, spread_prior};
use super::outcomes::{self, Arguments, inverse_logit};
use super::predictor::Simulation;
use super::priors::Priors;
use super::random::Random;
use super::table::{self, Row};
use super::truths::Truths;

const MISSING_SHARE: f64 = 0.1;
/// Truths whose truncated outcomes take more tries than this are drawn again. That depends on the
/// truths and so bends their ranks, but it is far too rare to show.
const MOST_TRIES: usize = 1_000_000;

/// What is recorded of a row's outcome.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub outcome: Vec<f64>,
    pub is_censored: bool,
    /// The outcome is known to be at least this.
    pub entry: f64,
    /// Whether the outcome or the first predictor is lost, as the design says.
    pub is_missing: bool,
    /// A survey weight or a count.
    pub weight: f64,
}

pub struct Data {
    pub rows: Vec<Row>,
    pub records: Vec<Record>,
    pub truths: Truths,
}

impl Data {
    /// Data that nobody would fit this model to are drawn again, truths and all. A choice by the data
    /// alone leaves the truths a draw from the posterior.
    pub fn simulate(design: &Design, random: &mut Random) -> Self {
        let rows = table::rows(design.rows, design.groups, random);
        for _ in 0..1000 {
            if let Some(data) = Self::draw(design, &rows, random)
                && data.is_sensible(design.family.support())
            {
                return data;
            }
        }
        panic!("no sensible data for {}", design.describe(design.rows));
    }

    fn draw(design: &Design, rows: &[Row], random: &mut Random) -> Option<Self> {
        let units = table::units(design.is_raw);
        let mut simulation = Simulation { random, rows, units, truths: Truths::default() };
        let truth = RowTruths::draw(design, &mut simulation);
        let mut data = Self { rows: Vec::new(), records: Vec::new(), truths: simulation.truths };
        let is_counted = design.recording == Recording::Counted;
        // Copies that differ take a row each, so fewer make a table of the usual size.
        let step = if is_counted { 2 } else { 1 };
        for (index, row) in rows.iter().enumerate().step_by(step) {
            let copies = if is_counted { random.integer(1, 6) } else { 1 };
            let mut distinct: Vec<Record> = Vec::new();
            for _ in 0..copies {
                let record = draw_record(design, &truth, index, row, random)?;
                match distinct.iter_mut().find(|known| known.outcome == record.outcome) {
                    Some(known) => known.weight += 1.0,
                    None => distinct.push(record),
                }
            }
            data.rows.extend(vec![row.clone(); distinct.len()]);
            data.records.extend(distinct);
        }
        Some(data)
    }

    fn is_sensible(&self, support: Support) -> bool {
        let records = &self.records;
        let share = |test: &dyn Fn(&Record) -> bool| {
            records.iter().filter(|record| test(record)).count() as f64 / records.len() as f64
        };
        let commonest = records.iter().map(|one| share(&|other| other.outcome == one.outcome));
        let is_extreme = |y: f64| match support {
            Support::Count => y > 5000.0,
            Support::Share => y > 1.0 - 1e-9 || y > 0.0 && y < 1e-9,
            Support::Vector => y != 0.0 && y.abs() < 1e-9,
            _ => false,
        };
        commonest.fold(0.0, f64::max) < 0.85
            && share(&|record| record.is_censored) < 0.6
            && !records.iter().flat_map(|record| &record.outcome).any(|&y| is_extreme(y))
    }
}

/// The parameters of the likelihood. Those that the design lacks are NaN.
struct RowTruths {
    predictor: Vec<f64>,
    second: Vec<f64>,
    spread: Vec<f64>,
    zero_share: Vec<f64>,
    degrees: f64,
    correlation: f64,
    cutpoints: Vec<f64>,
}

impl RowTruths {
    fn draw(design: &Design, simulation: &mut Simulation) -> Self {
        let main = design.main.draw(simulation);
        let absent = vec![f64::NAN; main.values.len()];
        let mut truth = Self {
            predictor: main.values,
            second: absent.clone(),
            spread: absent.clone(),
            zero_share: absent,
            degrees: f64::NAN,
            correlation: f64::NAN,
            cutpoints: Vec::new(),
        };
        if let Some(second) = &design.second {
            truth.second = second.draw(simulation).values;
        }
        if let Some(log_spread) = &design.log_spread {
            truth.spread = log_spread.draw(simulation).values.into_iter().map(f64::exp).collect();
        } else if let Some(spread) = design.spread() {
            truth.spread.fill(simulation.param("spread", spread_prior(spread, Priors::Weak)));
        }
        if let Some(odds) = &design.zero_odds {
            truth.zero_share =
                odds.draw(simulation).values.into_iter().map(inverse_logit).collect();
        } else if design.has_zeros() {
            let share = simulation.random.beta(ZERO_SHARE.0, ZERO_SHARE.1);
            truth.zero_share.fill(simulation.truths.scalar("zero_share", share));
        }
        if design.family.has_degrees() {
            truth.degrees = simulation.param("degrees", Priors::Weak.informed(TYPICAL_DEGREES));
        }
        if design.family.is_bivariate() {
            let correlation = simulation.random.lkj_cholesky(2, Priors::Weak.correlation())[1][0];
            truth.correlation = simulation.truths.scalar("correlation", correlation);
        }
        if !design.main.has_intercept {
            truth.cutpoints = simulation.random.normals(CUTPOINTS, CUTPOINT_SIZE);
            truth.cutpoints.sort_by(f64::total_cmp);
            for (k, cutpoint) in truth.cutpoints.iter().enumerate() {
                simulation.truths.scalar(format!("cutpoints[{k}]"), cutpoint + main.offset);
            }
        }
        truth
    }

    fn arguments(&self, row: usize) -> Arguments<'_> {
        Arguments {
            predictor: self.predictor[row],
            second: self.second[row],
            spread: self.spread[row],
            degrees: self.degrees,
            correlation: self.correlation,
            cutpoints: &self.cutpoints,
        }
    }
}

fn draw_record(
    design: &Design,
    truth: &RowTruths,
    index: usize,
    row: &Row,
    random: &mut Random,
) -> Option<Record> {
    let (low, high) = design.limits();
    let is_count = design.family.support() == Support::Count;
    let entry = match design.modifier {
        Modifier::Truncated => low,
        Modifier::LateEntry => random.uniform(0.0, low),
        Modifier::Hurdle if is_count => 1.0,
        _ => f64::NEG_INFINITY,
    };
    let mut outcome = (0..MOST_TRIES)
        .map(|_| outcomes::draw(design.family, truth.arguments(index), row, random))
        .find(|outcome| outcome[0] >= entry)?;

    let drawn = outcome[0];
    match design.modifier {
        Modifier::Censored if is_count => outcome[0] = drawn.min(high),
        Modifier::Censored => outcome[0] = drawn.clamp(low, high),
        Modifier::RightCensored | Modifier::LateEntry => {
            outcome[0] = drawn.min(random.uniform(low, 2.0 * high));
        }
        Modifier::LeftCensored => outcome[0] = drawn.max(low),
        _ => {}
    }
    let is_censored = outcome[0] != drawn;
    if design.has_zeros() && random.chance(truth.zero_share[index]) {
        outcome[0] = 0.0;
    }

    let mut record = Record { outcome, is_censored, entry, is_missing: false, weight: 1.0 };
    match design.recording {
        Recording::Weighted => record.weight = random.gamma(5.0) / 5.0,
        Recording::MissingOutcomes | Recording::MissingPredictor => {
            record.is_missing = random.chance(MISSING_SHARE);
        }
        Recording::Plain | Recording::Counted => {}
    }
    Some(record)
}
