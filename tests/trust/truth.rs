//! What is known about one quantity, and the closed forms of it.

use crate::plain::normal_cdf;

/// The probabilities at which distribution functions are checked.
pub const LEVELS: [f64; 3] = [0.05, 0.5, 0.95];

/// A number, and how far the working that gave it may be off.
#[derive(Clone, Copy, Debug)]
pub struct Known {
    pub value: f64,
    pub error: f64,
}

impl Known {
    pub fn exact(value: f64) -> Self {
        Self { value, error: 0.0 }
    }
}

/// A point, and the probability of lying below it.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub at: f64,
    pub below: Known,
}

#[derive(Clone, Debug)]
pub struct Truth {
    pub name: String,
    pub mean: Option<Known>,
    pub sd: Option<f64>,
    pub cuts: Vec<Cut>,
    /// Whether the quantity is 0 or 1, so that its mean is a probability.
    pub indicator: bool,
}

impl Truth {
    pub fn new(name: &str, mean: Known, sd: f64, cuts: Vec<Cut>) -> Self {
        Self { name: name.to_owned(), mean: Some(mean), sd: Some(sd), cuts, indicator: false }
    }

    /// A quantity that is 1 with this probability, and else 0. Its mean fixes its sd.
    pub fn indicator(name: &str, probability: f64) -> Self {
        let mean = Some(Known::exact(probability));
        Self { name: name.to_owned(), mean, sd: None, cuts: vec![], indicator: true }
    }

    /// A mixture of normals, each given as its weight (in any unit), mean and sd.
    pub fn normal_mixture(name: &str, parts: &[(f64, f64, f64)]) -> Self {
        let total: f64 = parts.iter().map(|part| part.0).sum();
        let average = |of: &dyn Fn(f64, f64) -> f64| {
            parts.iter().map(|&(weight, mean, sd)| weight * of(mean, sd)).sum::<f64>() / total
        };
        let mean = average(&|mean, _| mean);
        let sd = average(&|centre, sd| (centre - mean).powi(2) + sd * sd).sqrt();
        let below = |x: f64| average(&|mean, sd| normal_cdf((x - mean) / sd));
        let cuts = LEVELS.map(|level| {
            // By Chebyshev's inequality the quantile lies in this range.
            let (mut lower, mut upper) = (mean - 5.0 * sd, mean + 5.0 * sd);
            for _ in 0..30 {
                let middle = 0.5 * (lower + upper);
                *(if below(middle) < level { &mut lower } else { &mut upper }) = middle;
            }
            Cut { at: lower, below: Known::exact(below(lower)) }
        });
        Self::new(name, Known::exact(mean), sd, cuts.into())
    }

    /// For a quantity whose moments hang on events so rare that exact draws would fail too.
    pub fn cuts_only(self) -> Self {
        Self { mean: None, sd: None, ..self }
    }
}
