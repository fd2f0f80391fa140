//! A seed gives a regression by formula: its text, a table, and the true expected value of each row.

use ergodic::prelude::*;
use ergodic::regression::Specification;

use super::random::Random;

const FAMILIES: [&str; 16] = [
    "normal",
    "student",
    "log_normal",
    "gamma",
    "weibull",
    "beta",
    "bernoulli",
    "binomial",
    "poisson",
    "negative_binomial",
    "zero_inflated_poisson",
    "zero_inflated_negative_binomial",
    "hurdle_poisson",
    "hurdle_gamma",
    "ordinal",
    "categorical",
];
const TRIALS: f64 = 8.0;
const ZEROS: f64 = 0.25;

pub struct Formula {
    pub description: String,
    pub specification: Specification,
    pub table: Table,
    /// The mean of each row's outcome, or the probability of its first category.
    pub truths: Vec<f64>,
}

/// The right side so far, and its true value in each row.
struct Terms {
    texts: Vec<&'static str>,
    table: Table,
    predictor: Vec<f64>,
    random: Random,
}

fn logistic(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

impl Terms {
    fn add(&mut self, text: &'static str, value: impl Fn(usize) -> f64) {
        self.texts.push(text);
        for (row, sum) in self.predictor.iter_mut().enumerate() {
            *sum += value(row);
        }
    }

    /// Standard normal values. The table has them in raw units.
    fn numbers(&mut self, name: &str) -> Vec<f64> {
        let values = self.random.normals(self.predictor.len(), 1.0);
        let scale = 10_f64.powf(self.random.uniform(-3.0, 4.0));
        let shift = self.random.pick(&[0.0, 3.0, 300.0]);
        self.table = self.table.clone().column(name, values.iter().map(|x| scale * (x + shift)));
        values
    }

    /// The level of each row, as text or as a number.
    fn levels(&mut self, name: &str, count: usize, is_text: bool) -> Vec<usize> {
        let codes =
            Vec::from_iter(self.predictor.iter().map(|_| self.random.integer(0, count - 1)));
        let table = self.table.clone();
        self.table = if is_text {
            table.column(name, codes.iter().map(|code| format!("level {code}")))
        } else {
            table.column(name, &codes)
        };
        codes
    }

    fn add_coefficients(&mut self, x: &[f64]) {
        let f = self.levels("f", 3, true);
        let [levels, slopes] = [0.4, 0.2].map(|sd| self.random.normals(3, sd));
        let slope = 0.4 * self.random.normal();
        match self.random.integer(0, 3) {
            0 => self.add("x", |row| slope * x[row]),
            1 => self.add("x + f", |row| slope * x[row] + levels[f[row]]),
            2 => self.add("x * f", |row| (slope + slopes[f[row]]) * x[row] + levels[f[row]]),
            _ => self.add("poly(x, 2)", |row| (slope + 0.5 * slopes[0] * x[row]) * x[row]),
        }
    }

    fn add_groups(&mut self, x: &[f64]) {
        let count = self.random.integer(5, 50);
        let is_text = self.random.chance(0.5);
        let (g, h) = (self.levels("g", count, is_text), self.levels("h", 4, false));
        let sd = self.random.uniform(0.05, 0.7);
        let [levels, others] = [sd, 0.5 * sd].map(|sd| self.random.normals(4 * count, sd));
        match self.random.integer(0, 5) {
            0 => {}
            1 | 2 => self.add("(1 | g)", |row| levels[g[row]]),
            3 => self.add("(1 + x | g)", |row| levels[g[row]] + others[g[row]] * x[row]),
            4 => self.add("(1 | g/h)", |row| levels[g[row]] + others[4 * g[row] + h[row]]),
            _ => self.add("(1 | g) + (1 | h)", |row| levels[g[row]] + others[h[row]]),
        }
    }

    fn add_other(&mut self) {
        let z = self.numbers("z");
        let (size, phase) = (self.random.uniform(0.1, 0.7), self.random.uniform(0.0, 6.0));
        let times = self.levels("t", 40, false);
        let grades = self.levels("grade", 5, false);
        let mut series = self.random.normals(40, 0.6 * size);
        for time in 1..series.len() {
            series[time] += 0.8 * series[time - 1];
        }
        match self.random.integer(0, 7) {
            0 => self.add("s(z)", |row| size * (z[row] + phase).sin()),
            1 => self.add("gp(z)", |row| size * (z[row] + phase).sin()),
            2 => self.add("ar(t)", |row| series[times[row]]),
            3 => self.add("mo(grade)", |row| size * (grades[row] as f64).sqrt()),
            _ => {}
        }
    }
}

/// An outcome, and its truth. `spread` is the standard deviation of the noise, where a family has that.
fn outcome(family: &str, predictor: f64, spread: f64, random: &mut Random) -> (f64, f64) {
    if let Some(base) = family.strip_prefix("zero_inflated_") {
        let (y, mean) = outcome(base, predictor, spread, random);
        return (if random.chance(ZEROS) { 0.0 } else { y }, (1.0 - ZEROS) * mean);
    }
    if let Some(base) = family.strip_prefix("hurdle_") {
        let mut tries = (0..100_000).map(|_| outcome(base, predictor, spread, random));
        let (y, mean) = tries.find(|(y, _)| *y > 0.0).expect("the rate is not tiny");
        let positive = if base == "poisson" { -(-mean).exp_m1() } else { 1.0 };
        return (if random.chance(ZEROS) { 0.0 } else { y }, (1.0 - ZEROS) * mean / positive);
    }
    let (rate, chance) = ((1.0 + predictor).exp(), logistic(predictor));
    match family {
        "normal" => (predictor + spread * random.normal(), predictor),
        "student" => (predictor + spread * random.student(5.0), predictor),
        "log_normal" => {
            (rate * (spread * random.normal()).exp(), rate * (0.5 * spread * spread).exp())
        }
        "gamma" => (rate * random.gamma(3.0) / 3.0, rate),
        "weibull" => (rate * random.exponential().sqrt(), 0.5 * std::f64::consts::PI.sqrt() * rate),
        "beta" => (random.beta(15.0 * chance, 15.0 * (1.0 - chance)), chance),
        "bernoulli" => (f64::from(random.chance(chance)), chance),
        "binomial" => (random.binomial(TRIALS, chance), TRIALS * chance),
        "poisson" => (random.poisson(rate), rate),
        "negative_binomial" => {
            let own = rate * random.gamma(3.0) / 3.0;
            (random.poisson(own), rate)
        }
        "ordinal" => {
            let latent = predictor + random.logistic();
            let grade = [-1.0, 0.0, 1.5].iter().filter(|&&cutpoint| latent > cutpoint).count();
            (grade as f64, logistic(-1.0 - predictor))
        }
        _ => {
            let weights = [1.0, predictor.exp(), (-0.5 * predictor).exp()];
            (random.category(&weights) as f64, weights.iter().sum::<f64>().recip())
        }
    }
}

impl Formula {
    pub fn new(seed: u64) -> Self {
        let family = FAMILIES[seed as usize % FAMILIES.len()];
        let mut random = Random::new(seed);
        let rows = random.integer(100, 400);
        let mut terms =
            Terms { texts: Vec::new(), table: Table::new(), predictor: vec![0.0; rows], random };
        let x = terms.numbers("x");
        terms.add_coefficients(&x);
        terms.add_groups(&x);
        terms.add_other();
        let Terms { texts, table, predictor, mut random } = terms;

        let has_sigma = matches!(family, "normal" | "student" | "log_normal");
        let fanning = if has_sigma && random.chance(0.5) { 0.3 } else { 0.0 };
        let each = predictor.iter().zip(&x);
        let (y, truths): (Vec<f64>, Vec<f64>) = each
            .map(|(&predictor, x)| {
                outcome(family, predictor, 0.5 * (fanning * x).exp(), &mut random)
            })
            .unzip();
        let left = if family == "binomial" { format!("y | trials({TRIALS})") } else { "y".into() };
        let text = format!("{left} ~ {}", texts.join(" + "));
        let mut specification = regression(&text).family(family);
        let mut description = format!("{family}, {text}");
        if fanning > 0.0 {
            specification = specification.formula("sigma ~ x");
            description += "; sigma ~ x";
        }
        Self {
            description: format!("{description}; {rows} rows"),
            specification,
            table: table.column("y", y),
            truths,
        }
    }
}
