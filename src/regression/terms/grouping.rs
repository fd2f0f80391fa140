//! The groups that rows fall into, by one variable or by several together.

use std::collections::HashSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::model::{Builder, Factor};
use crate::regression::categories::Categories;
use crate::regression::expression::Expression;
use crate::regression::formula::Node;
use crate::regression::learner::Learner;
use crate::regression::levels::Level;
use crate::regression::rows::Rows;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Grouping {
    variables: Vec<Expression>,
}

/// A level that sorts by its place, as the label of a number would not.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ranked<'l>(usize, &'l str);

impl fmt::Display for Ranked<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.1)
    }
}

impl Grouping {
    pub fn learn(nodes: &[&Node], learner: &mut Learner) -> Result<Self> {
        let variables = nodes.iter().map(|node| learner.groups(node)).collect::<Result<_>>()?;
        let grouping = Self { variables };
        let mut keys = vec![Vec::new(); learner.rows.len()];
        for variable in &grouping.variables {
            for (key, code) in keys.iter_mut().zip(levels_of(variable, learner.rows)?.1) {
                key.push(code);
            }
        }
        learner.group_sizes.insert(grouping.name(), keys.iter().collect::<HashSet<_>>().len());
        Ok(grouping)
    }

    pub fn name(&self) -> String {
        Vec::from_iter(self.variables.iter().map(|x| x.label.as_str())).join(":")
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().flat_map(Expression::columns)
    }

    /// The factor of these rows, which has the grouping's [`name`](Self::name).
    pub fn factor<'m>(&self, m: &'m Builder, rows: &Rows) -> Result<Factor<'m>> {
        let mut factors = Vec::new();
        for variable in &self.variables {
            let (labels, codes) = levels_of(variable, rows)?;
            factors
                .push(m.factor(&variable.label, codes.into_iter().map(|k| Ranked(k, &labels[k]))));
        }
        Ok(factors.into_iter().reduce(Factor::cross).expect("a term has a variable"))
    }
}

/// The ascending labels of a variable in some rows, and the place of each row's.
fn levels_of(variable: &Expression, rows: &Rows) -> Result<(Vec<String>, Vec<usize>)> {
    let labels = Level::distinct(&variable.evaluate(rows)?).iter().map(Level::label).collect();
    let categories = Categories { expression: variable.clone(), labels, is_ordered: false };
    let codes = categories.codes(rows)?;
    Ok((categories.labels, codes))
}
