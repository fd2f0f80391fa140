//! `mo(x)`: an effect that rises or falls with every level of an ordered predictor (Bürkner and Charpentier, 2020).

use serde::{Deserialize, Serialize};

use super::coefficients::WIDTH;
use crate::Result;
use crate::model::distribution::dirichlet;
use crate::model::{Builder, Expr};
use crate::regression::categories::Categories;
use crate::regression::formula::{Arguments, Node};
use crate::regression::learner::{Learner, Owner};
use crate::regression::prior::{Domain, Kind, Prior};
use crate::regression::rows::Rows;

const MOST_LEVELS: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::regression) struct Monotonic {
    suffix: String,
    categories: Categories,
    /// The share of the rows at each level.
    shares: Vec<f64>,
    /// That of the mean step from one level to the next.
    slope: Prior,
    concentration: f64,
}

impl Monotonic {
    pub fn learn(call: &Node, owner: &Owner, learner: &mut Learner) -> Result<Self> {
        let input = Arguments::only(call)?;
        let categories = Categories::learn(input, learner.rows)?;
        categories.require_order(input)?;
        learner.mark_discrete(&categories);
        let levels = categories.labels.len();
        if !(3..=MOST_LEVELS).contains(&levels) {
            let remedy = format!("give 3 to {MOST_LEVELS}, or else use a plain term or `s()`");
            return Err(input.mistake(format!("this has {levels} levels: {remedy}")));
        }
        let codes = categories.codes(learner.rows)?;
        let total: f64 = learner.counts.iter().sum();
        let mut shares = vec![0.0; levels];
        for (&code, count) in codes.iter().zip(&learner.counts) {
            shares[code] += count / total;
        }
        let spread = learner.extent(&Vec::from_iter(codes.iter().map(|&code| code as f64))).spread;
        if spread == 0.0 {
            return Err(input.mistake("this is the same in every row: leave it out"));
        }

        let part = learner.claim(owner, &format!("mo_{}", categories.expression.label));
        let mut selectors = owner.selectors("b", &part, None);
        // A prior that shrinks the coefficients together is not for this one.
        selectors.retain(|x| {
            x.ends_with(&part)
                || !learner.priors.find(std::slice::from_ref(x)).is_some_and(Prior::is_shrinkage)
        });
        let default = Prior::new(Kind::Normal, [0.0, WIDTH * owner.extent.spread / spread]);
        let slope = learner.priors.choose(selectors, Domain::REAL, default)?;
        let even = Prior::new(Kind::Dirichlet, [1.0]);
        let steps =
            learner.priors.choose(owner.selectors("steps", &part, None), Domain::Shares, even)?;
        let suffix = format!("{}{part}", owner.suffix);
        Ok(Self { suffix, categories, shares, slope, concentration: steps.arguments[0] })
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.categories.expression.columns().into_iter()
    }

    /// Its part of each row's predictor, which is 0 at the lowest level, and the mean of that over the fitted rows.
    pub fn write<'m>(&self, m: &'m Builder, rows: &Rows) -> Result<[Expr<'m>; 2]> {
        let [slope, steps] = ["b", "steps"].map(|class| format!("{class}{}", self.suffix));
        let slope = m.param(&slope, self.slope.distribution(Domain::REAL));
        let levels = m.labels(&format!("{steps}_level"), &self.categories.labels[1..]);
        let steps =
            m.param(&steps, dirichlet(vec![self.concentration; levels.count()]).labelled(levels));
        let heights =
            m.concat(&[m.data([0.0]), steps]).cumulative_sum() * (slope * levels.count() as f64);
        Ok([heights.gather(self.categories.codes(rows)?), heights.dot(&self.shares)])
    }
}
