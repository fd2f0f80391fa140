//! `gp(x)` and `gp(x, z)`: a Gaussian process with a squared-exponential kernel, on a Hilbert basis.

use serde::{Deserialize, Serialize};

use super::coefficients::WIDTH;
use crate::Result;
use crate::model::{Builder, Covariance, Expr};
use crate::regression::expression::Expression;
use crate::regression::formula::{Arguments, Node};
use crate::regression::functions::Statistic;
use crate::regression::learner::{Learner, Owner};
use crate::regression::prior::{Domain, Kind, Prior, declare_vector};
use crate::regression::rows::Rows;

/// The defaults for one input and for two. Lengths are in units of an input's range.
const DEFAULTS: [Defaults; 2] = [
    Defaults { length: 0.2, log_sd: 0.6, margin: 1.5, waves: 60, most_waves: 2000 },
    Defaults { length: 0.3, log_sd: 0.4, margin: 1.0, waves: 17, most_waves: 50 },
];

struct Defaults {
    /// The median of the length's log-normal prior, and the sd of its logarithm.
    length: f64,
    log_sd: f64,
    /// The distance from the data to the walls of the basis.
    margin: f64,
    /// Along each input.
    waves: usize,
    most_waves: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::regression) struct Process {
    suffix: String,
    /// Each with its least value and its range.
    inputs: Vec<(Expression, f64, f64)>,
    margin: f64,
    waves: usize,
    sd: Prior,
    lengths: Vec<Prior>,
}

impl Process {
    pub fn learn(call: &Node, owner: &Owner, learner: &mut Learner) -> Result<Self> {
        let arguments = Arguments::of(call, 1..=2, &["k", "margin"])?;
        let defaults = &DEFAULTS[arguments.inputs.len() - 1];
        let mut inputs = Vec::new();
        for input in &arguments.inputs {
            let (expression, values) = learner.varying_numbers(input)?;
            if inputs.iter().any(|other: &(Expression, f64, f64)| other.0 == expression) {
                return Err(input.mistake("this input is given twice: keep one"));
            }
            let least = Statistic::Least.of(&values);
            inputs.push((expression, least, Statistic::Greatest.of(&values) - least));
        }
        let mut margin = defaults.margin;
        if let Some(node) = arguments.get("margin") {
            let refuse = || node.mistake("give the margin as a number of ranges, from 0.1 to 100");
            margin = node.number().filter(|x| (0.1..=100.0).contains(x)).ok_or_else(refuse)?;
        }
        let usual = defaults.waves as f64 * (1.0 + 2.0 * margin) / (1.0 + 2.0 * defaults.margin);
        let usual = defaults.most_waves.min(usual.round() as usize);
        let waves = arguments.count("k", 2..=defaults.most_waves)?.unwrap_or(usual);

        let labels = Vec::from_iter(inputs.iter().map(|input| input.0.label.as_str()));
        let part = learner.claim(owner, &format!("gp_{}", labels.join("_")));
        let selectors = owner.term_selectors("sd", &part, None, "sdgp");
        let default = Prior::of_sd(WIDTH * owner.extent.spread);
        let sd = learner.priors.choose(selectors, Domain::POSITIVE, default)?;
        let mut lengths = Vec::new();
        for (expression, _, range) in &inputs {
            let default =
                Prior::new(Kind::LogNormal, [(defaults.length * range).ln(), defaults.log_sd]);
            let selectors = owner.selectors("length", &part, Some(&expression.label));
            lengths.push(learner.priors.choose(selectors, Domain::POSITIVE, default)?);
        }
        Ok(Self { suffix: format!("{}{part}", owner.suffix), inputs, margin, waves, sd, lengths })
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.inputs.iter().flat_map(|input| input.0.columns())
    }

    pub fn write<'m>(&self, m: &'m Builder, rows: &Rows) -> Result<Expr<'m>> {
        let mut points = vec![Vec::new(); rows.len()];
        for (expression, least, range) in &self.inputs {
            for (row, value) in expression.numbers(rows)?.into_iter().enumerate() {
                let share = (value - least) / range;
                // Nearer to a wall, the basis would understate the uncertainty.
                if (share - 0.5).abs() > 0.5 + 0.5 * self.margin {
                    let remedy = "that is too far from the data for this `gp`, so fit it with a wider `margin`";
                    return Err(expression.fault(rows, row, value, remedy));
                }
                points[row].push(share);
            }
        }
        let [sd, length, weights] =
            ["sd", "length", "z"].map(|class| format!("{class}{}", self.suffix));
        let sd = m.param(&sd, self.sd.distribution(Domain::POSITIVE));
        let labels =
            m.labels(&format!("{length}_input"), self.inputs.iter().map(|input| &input.0.label));
        let ranges = Vec::from_iter(self.inputs.iter().map(|input| input.2));
        let lengths = declare_vector(m, &length, labels, &self.lengths, Domain::POSITIVE) / ranges;
        let walls = vec![(-self.margin, 1.0 + self.margin); self.inputs.len()];
        let kernel = Covariance::squared_exponential(sd, lengths);
        let values = m.hilbert_process(&weights, &kernel, points, &walls, self.waves);
        m.hide(&weights);
        Ok(values)
    }
}
