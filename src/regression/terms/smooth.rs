//! `s(x)` and `s(x, z)`: penalised splines, written as normal effects.

use serde::{Deserialize, Serialize};

use super::coefficients::WIDTH;
use super::design::require_room;
use super::thin_plate::{choose_knots, curve, features, wiggles};
use crate::Result;
use crate::math::matrix::Matrix;
use crate::math::vector::dot;
use crate::model::distribution::normal;
use crate::model::{Builder, Expr};
use crate::regression::categories::Categories;
use crate::regression::expression::Expression;
use crate::regression::formula::{Arguments, Node};
use crate::regression::learner::{Extent, Learner, Owner};
use crate::regression::prior::{Domain, Kind, Prior, declare_vector};
use crate::regression::rows::Rows;

/// The default number of knots for one and for two inputs.
const KNOTS: [usize; 2] = [10, 30];
const MOST_KNOTS: usize = 300;
/// The most curves of one term.
const MOST_LEVELS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::regression) struct Smooth {
    suffix: String,
    /// Each with its mean and its standard deviation.
    inputs: Vec<(Expression, f64, f64)>,
    /// A row for each, in standard units.
    knots: Matrix,
    by: By,
    /// For each curve, the matrix that turns a row's features into its columns. Those of the plane come first.
    curves: Vec<Matrix>,
    /// The number of the plane's columns, and the prior of their coefficients.
    straight: usize,
    slope: Prior,
    sds: Vec<Prior>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum By {
    Nothing,
    /// A curve for each level.
    Factor(Categories),
    /// The curve multiplies this, over its root mean square.
    Number(Expression, f64),
}

impl Smooth {
    pub fn learn(call: &Node, owner: &Owner, learner: &mut Learner) -> Result<Self> {
        let arguments = Arguments::of(call, 1..=2, &["by", "k"])?;
        let mut inputs = Vec::new();
        for input in &arguments.inputs {
            let (expression, values) = learner.varying_numbers(input)?;
            let Extent { centre, spread } = learner.extent(&values);
            inputs.push((expression, centre, spread));
        }
        let fewest = inputs.len() + 2;
        let count = arguments.count("k", fewest..=MOST_KNOTS)?.unwrap_or(KNOTS[inputs.len() - 1]);
        let points = standardised(&inputs, learner.rows)?;
        let knots = choose_knots(&points, count);
        let degenerate = || {
            call.mistake(format!("a smooth needs {fewest} or more distinct points, not on one line if it has two inputs: use a plain term"))
        };
        if knots.height() < fewest {
            return Err(degenerate());
        }
        let by = By::learn(arguments.get("by"), learner)?;
        let has_constant = matches!(by, By::Number(..));
        let straight = inputs.len() + usize::from(has_constant);

        require_room(points.height(), knots.height())?;
        let features = features(&points, &knots);
        let mut wiggles = wiggles(&knots).ok_or_else(degenerate)?;
        let moments = |is_own: &dyn Fn(usize) -> bool| {
            let mut weighted = Matrix::zeros(0, features.columns);
            for (row, own) in features.rows().enumerate().filter(|(row, _)| is_own(*row)) {
                weighted.entries.extend(own.iter().map(|x| x * learner.counts[row].sqrt()));
            }
            let sums = weighted.gram();
            let total = sums.entries[0];
            sums.scaled(total.recip())
        };
        // Weights with a standard deviation of 1 then give a curve with one of 1.
        let overall = moments(&|_| true);
        let pooled = curve(&overall, &wiggles, has_constant).ok_or_else(degenerate)?;
        let variances = pooled.times(&overall).times(&pooled.transpose()).diagonal();
        wiggles = wiggles.scaled(variances[straight..].iter().sum::<f64>().sqrt().recip());
        let codes = by.codes(learner.rows)?;
        let mut curves = Vec::new();
        for level in 0..by.labels().len() {
            let own = moments(&|row| codes[row] == level);
            curves.push(curve(&own, &wiggles, has_constant).ok_or_else(degenerate)?);
        }

        let mut words = Vec::from_iter(inputs.iter().map(|input| input.0.label.as_str()));
        words.extend(by.expression().map(|by| by.label.as_str()));
        let part = learner.claim(owner, &format!("s_{}", words.join("_")));
        let size = WIDTH * owner.extent.spread;
        let mut sds = Vec::new();
        for label in by.labels() {
            let label = if matches!(by, By::Factor(_)) { Some(label.as_str()) } else { None };
            let selectors = owner.term_selectors("sd", &part, label, "sds");
            sds.push(learner.priors.choose(selectors, Domain::POSITIVE, Prior::of_sd(size))?);
        }
        let suffix = format!("{}{part}", owner.suffix);
        let default = Prior::new(Kind::Normal, [0.0, size]);
        let slope =
            learner.priors.choose(owner.selectors("slope", &part, None), Domain::REAL, default)?;
        Ok(Self { suffix, inputs, knots, by, curves, straight, slope, sds })
    }

    pub fn has_input(&self, label: &str) -> bool {
        self.inputs.iter().any(|input| input.0.label == label) && !matches!(self.by, By::Number(..))
    }

    /// The factor that it has a curve for each level of.
    pub fn factor(&self) -> Option<&Expression> {
        if let By::Factor(categories) = &self.by { Some(&categories.expression) } else { None }
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.inputs
            .iter()
            .map(|input| &input.0)
            .chain(self.by.expression())
            .flat_map(Expression::columns)
    }

    pub fn write<'m>(&self, m: &'m Builder, rows: &Rows) -> Result<Expr<'m>> {
        require_room(rows.len(), self.knots.height())?;
        let features = features(&standardised(&self.inputs, rows)?, &self.knots);
        let codes = self.by.codes(rows)?;
        let multiples = match &self.by {
            By::Number(expression, size) => {
                expression.numbers(rows)?.iter().map(|x| x / size).collect()
            }
            _ => vec![1.0; rows.len()],
        };
        let width = self.curves[0].height();
        let mut straight = Vec::new();
        let mut bent = Vec::new();
        for ((row, &code), multiple) in features.rows().zip(&codes).zip(multiples) {
            let mut columns = self.curves[code].rows().map(|weights| multiple * dot(weights, row));
            straight.extend(columns.by_ref().take(self.straight));
            bent.extend(columns);
        }
        let straight = m.data(straight).reshape((rows.len(), self.straight));
        let bent = m.data(bent).reshape((rows.len(), width - self.straight));

        let [sd, slopes, weights] =
            ["sd", "slope", "z"].map(|class| format!("{class}{}", self.suffix));
        let sum = if let By::Factor(categories) = &self.by {
            let levels = m.labels(&format!("{sd}_level"), &categories.labels);
            let sds = declare_vector(m, &sd, levels, &self.sds, Domain::POSITIVE);
            let slopes =
                m.params(&slopes, (levels, self.straight), self.slope.distribution(Domain::REAL));
            let weights = m.params(&weights, (levels, width - self.straight), normal(0.0, 1.0));
            let weights = weights * sds.reshape((levels.count(), 1));
            (slopes.gather(&codes) * straight).row_sums()
                + (weights.gather(&codes) * bent).row_sums()
        } else {
            let sd = m.param(&sd, self.sds[0].distribution(Domain::POSITIVE));
            let slopes = m.params(&slopes, self.straight, self.slope.distribution(Domain::REAL));
            straight.dot(slopes)
                + bent.dot(sd * m.params(&weights, width - self.straight, normal(0.0, 1.0)))
        };
        m.hide(&slopes);
        m.hide(&weights);
        Ok(sum)
    }
}

/// A row for each point.
fn standardised(inputs: &[(Expression, f64, f64)], rows: &Rows) -> Result<Matrix> {
    let mut columns = Matrix::zeros(0, rows.len());
    for (expression, centre, spread) in inputs {
        columns.entries.extend(expression.numbers(rows)?.iter().map(|x| (x - centre) / spread));
    }
    Ok(columns.transpose())
}

impl By {
    fn learn(node: Option<&Node>, learner: &mut Learner) -> Result<Self> {
        let Some(node) = node else { return Ok(Self::Nothing) };
        if !learner.is_factor(node)? {
            let (expression, values) = learner.varying_numbers(node)?;
            return Ok(Self::Number(expression, learner.extent(&values).size()));
        }
        let categories = learner.categories(node)?;
        if categories.labels.len() > MOST_LEVELS {
            return Err(node
                .mistake(format!("this has over {MOST_LEVELS} levels: write `(1 + x | group)`")));
        }
        Ok(Self::Factor(categories))
    }

    fn expression(&self) -> Option<&Expression> {
        match self {
            Self::Nothing => None,
            Self::Factor(Categories { expression, .. }) | Self::Number(expression, _) => {
                Some(expression)
            }
        }
    }

    /// One for each curve.
    fn labels(&self) -> Vec<String> {
        if let Self::Factor(categories) = self {
            categories.labels.clone()
        } else {
            vec![String::new()]
        }
    }

    /// The curve of each row.
    fn codes(&self, rows: &Rows) -> Result<Vec<usize>> {
        if let Self::Factor(categories) = self {
            categories.codes(rows)
        } else {
            Ok(vec![0; rows.len()])
        }
    }
}
