//! What is known of each row before its outcome is seen.

use super::random::Random;

pub const COLUMNS: usize = 4;

/// The mean and sd of a predictor as it is recorded.
#[derive(Clone, Copy, Debug)]
pub struct Units {
    pub mean: f64,
    pub sd: f64,
}

const SCALED: [Units; COLUMNS] = [Units { mean: 0.0, sd: 1.0 }; COLUMNS];
/// An age, a treatment coded 0 or 1, an income and a year.
const RAW: [Units; COLUMNS] = [
    Units { mean: 45.0, sd: 12.0 },
    Units { mean: 0.5, sd: 0.5 },
    Units { mean: 40_000.0, sd: 12_000.0 },
    Units { mean: 2005.0, sd: 8.0 },
];

pub fn units(is_raw: bool) -> [Units; COLUMNS] {
    if is_raw { RAW } else { SCALED }
}

#[derive(Clone, Debug)]
pub struct Row {
    /// The predictors, with a mean of 0 and an sd of 1.
    pub scaled: [f64; COLUMNS],
    /// Its level of the main factor.
    pub group: usize,
    /// Where it lies between 0 and 1 in each other respect. All are independent.
    pub rater: f64,
    pub time: f64,
    pub place: f64,
    pub dose: f64,
    pub trials: f64,
    pub exposure: f64,
}

/// Which of so many equal parts of 0 to 1 holds the position.
pub fn level(position: f64, levels: usize) -> usize {
    (position * levels as f64) as usize
}

/// Rows in groups of unequal size, of which none is empty.
pub fn rows(count: usize, groups: usize, random: &mut Random) -> Vec<Row> {
    let shares: Vec<f64> = (0..groups).map(|_| random.gamma(4.0)).collect();
    let mut rows = Vec::new();
    for index in 0..count {
        let age = random.normal();
        let treatment = random.pick(&[-1.0, 1.0]);
        let income = 0.6 * age + 0.8 * random.normal();
        rows.push(Row {
            scaled: [age, treatment, income, random.normal()],
            group: if index < groups { index } else { random.category(&shares) },
            rater: random.uniform(0.0, 1.0),
            time: (index as f64 + 0.5) / count as f64,
            place: random.uniform(0.0, 1.0),
            dose: random.uniform(0.0, 1.0),
            trials: random.integer(5, 30) as f64,
            exposure: random.uniform(0.5, 2.0),
        });
    }
    rows
}
