//! Coefficients that vary by group, as in `(1 + x | g)`.

use serde::{Deserialize, Serialize};

use super::design::Design;
use super::grouping::Grouping;
use crate::Result;
use crate::error::list;
use crate::math::matrix::Matrix;
use crate::model::distribution::{lkj_cholesky, multivariate_normal_cholesky, normal};
use crate::model::{Builder, Expr, Factor};
use crate::regression::formula::{Form, Node, Operator, Terms};
use crate::regression::learner::{Extent, Learner, Owner};
use crate::regression::prior::{Domain, Kind, Prior, declare_vector};
use crate::regression::rows::Rows;

/// The most coefficients that vary by one grouping.
const MOST_COLUMNS: usize = 50;
/// The default concentration of the prior on correlations, which keeps them from ±1.
const CONCENTRATION: f64 = 2.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::regression) struct Group {
    /// What follows `sd`, `cor` and `r` in its names.
    suffix: String,
    grouping: Grouping,
    /// There are several only if they are uncorrelated, as for `(1 | g) + (0 + x | g)`.
    designs: Vec<Design>,
    sds: Vec<Prior>,
    /// The concentration of its LKJ prior, if the coefficients are correlated.
    concentration: Option<f64>,
}

/// The two sides of a group term, and whether its coefficients are correlated.
pub(in crate::regression) fn sides<'n, 'f>(
    node: &'n Node<'f>,
) -> Option<Result<(&'n Node<'f>, &'n Node<'f>, bool)>> {
    let Form::Brackets(inner) = &node.form else { return None };
    Some(match inner.bars()? {
        (left, [(bar, right)]) => Ok((left, right, *bar == Operator::Bar)),
        _ => Err(node.mistake("effects cannot be correlated across terms: write `(x | group)`")),
    })
}

impl Group {
    /// Those of some group terms, of which `(1 | a/b)` makes two.
    pub fn learn_all(nodes: &[&Node], owner: &Owner, learner: &mut Learner) -> Result<Vec<Self>> {
        let mut groups: Vec<Self> = Vec::new();
        for node in nodes {
            let (left, right, is_correlated) = sides(node).expect("it is a group term")?;
            let design = Design::learn(&Terms::of(left, &[])?, left, learner)?;
            if !(1..=MOST_COLUMNS).contains(&design.width()) {
                let cause =
                    format!("this has {} columns: give 1 to {MOST_COLUMNS}", design.width());
                return Err(left.mistake(cause));
            }
            let concentration =
                if is_correlated && design.width() > 1 { Some(CONCENTRATION) } else { None };
            let groupings = Terms::of(right, &[])?;
            if groupings.terms.is_empty() {
                return Err(right.mistake("this names no group: give a column"));
            }
            for term in &groupings.terms {
                let variables = Vec::from_iter(term.iter().map(|&k| &groupings.variables[k]));
                let grouping = Grouping::learn(&variables, learner)?;
                let alike = groups.iter().filter(|other| other.grouping == grouping);
                if let Some(label) =
                    alike.flat_map(Self::labels).find(|x| design.labels().contains(x))
                {
                    let cause = format!(
                        "`{label}` already varies by `{}`: write `0 +` or leave it out",
                        grouping.name()
                    );
                    return Err(node.mistake(cause));
                }
                let is_open = |other: &&mut Self| {
                    other.grouping == grouping && other.concentration.or(concentration).is_none()
                };
                match groups.iter_mut().find(is_open) {
                    Some(other) => other.designs.push(design.clone()),
                    None => groups.push(Self {
                        suffix: String::new(),
                        grouping,
                        designs: vec![design.clone()],
                        sds: Vec::new(),
                        concentration,
                    }),
                }
            }
        }
        for group in &mut groups {
            group.choose_priors(owner, learner)?;
        }
        Ok(groups)
    }

    fn choose_priors(&mut self, owner: &Owner, learner: &mut Learner) -> Result<()> {
        let part = learner.claim(owner, &self.grouping.name());
        self.suffix = format!("{}{part}", owner.suffix);
        let of_sds =
            Vec::from_iter(self.labels().iter().map(|x| owner.selectors("sd", &part, Some(x))));
        let of_correlations = owner.selectors("cor", &part, None);
        // Only a full covariance keeps its form when a variable is shifted.
        if self.concentration.is_some() {
            let is_pinned = Vec::from_iter(of_sds.iter().map(|x| learner.priors.find(x).is_some()));
            let origins = self.designs[0].centre(&is_pinned, true, learner)?;
            if self.is_centred() {
                let suffix = &self.suffix;
                learner.notes.push(format!(
                    "The priors of `sd{suffix}` and `cor{suffix}` hold at {}.",
                    list(origins)
                ));
            }
        }
        for (selectors, column) in of_sds.into_iter().zip(self.columns(learner.rows)?) {
            let extent = Extent::of_bulk(&column, &learner.counts);
            // A correlated intercept can make up for a column's centre.
            let has_level = self.concentration.is_some() && self.designs[0].has_intercept();
            let size = if has_level && extent.spread > 0.0 { extent.spread } else { extent.size() };
            let default = Prior::of_sd(owner.extent.spread / if size > 0.0 { size } else { 1.0 });
            self.sds.push(learner.priors.choose(selectors, Domain::POSITIVE, default)?);
        }
        if let Some(concentration) = &mut self.concentration {
            let default = Prior::new(Kind::Lkj, [*concentration]);
            *concentration =
                learner.priors.choose(of_correlations, Domain::Correlations, default)?.arguments[0];
        }
        Ok(())
    }

    fn labels(&self) -> Vec<String> {
        self.designs.iter().flat_map(Design::labels).collect()
    }

    fn is_centred(&self) -> bool {
        self.designs[0].is_centred()
    }

    fn columns(&self, rows: &Rows) -> Result<Vec<Vec<f64>>> {
        let mut columns = Vec::new();
        for design in &self.designs {
            columns.extend(design.matrix(rows)?.transpose().rows().map(<[f64]>::to_vec));
        }
        Ok(columns)
    }

    /// The name of the factor whose levels its effects have.
    pub fn factor_name(&self) -> String {
        self.grouping.name()
    }

    pub fn grouping_sources(&self) -> impl Iterator<Item = &str> {
        self.grouping.sources()
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.grouping.sources().chain(self.designs.iter().flat_map(Design::sources))
    }

    /// Declares its parameters, and returns its part of each row's predictor.
    pub fn write<'m>(&self, m: &'m Builder, rows: &Rows, reports: bool) -> Result<Expr<'m>> {
        let groups = self.grouping.factor(m, rows)?;
        let terms = m.labels(&format!("r{}_term", self.suffix), self.labels());
        let ending = if self.is_centred() { "_centred" } else { "" };
        let [sd_name, name] = ["sd", "r"].map(|class| format!("{class}{}{ending}", self.suffix));
        let sds = declare_vector(m, &sd_name, terms, &self.sds, Domain::POSITIVE);
        let effects = match self.concentration {
            None => m.params(&name, (groups, terms), normal(0.0, sds)),
            Some(concentration) => {
                let factor_name = format!("L{}", self.suffix);
                let factor = m.param(
                    &factor_name,
                    lkj_cholesky(terms.count(), concentration).labelled(terms),
                );
                m.hide(&factor_name);
                let root = sds.diagonal().dot(factor);
                let prior = multivariate_normal_cholesky(vec![0.0; terms.count()], root);
                let effects = m.params(&name, groups, prior.labelled(terms));
                if reports {
                    self.report(m, [groups, terms], root, effects);
                }
                effects
            }
        };
        m.hide(&name);
        if self.is_centred() {
            m.hide(&sd_name);
        }
        let columns = self.columns(rows)?.into_iter().enumerate();
        Ok(columns.map(|(k, column)| times(effects.column(k).gather(groups), column)).sum())
    }

    /// Records the correlations, and all that belongs to the variables as they are written.
    fn report<'m>(
        &self,
        m: &'m Builder,
        [groups, terms]: [Factor<'m>; 2],
        root: Expr<'m>,
        effects: Expr<'m>,
    ) {
        let size = terms.count();
        let square = |matrix: Matrix| m.data(matrix.entries).reshape((size, size));
        let mut conversion = Matrix::zeros(size, size);
        for entry in self.designs[0].conversions() {
            conversion.entries[entry.written * size + entry.centred] = entry.multiple;
        }
        let conversion = square(conversion);
        let root = conversion.dot(root.reshape((size, size)));
        let covariance = root.dot(root.transpose());
        let sds = covariance.diagonal().sqrt();
        let name = |class: &str| format!("{class}{}", self.suffix);
        if self.is_centred() {
            m.derived(&name("sd"), sds.labelled(terms));
        }
        // Rounding would leave noise on the diagonal.
        let identity = square(Matrix::identity(size));
        let correlations =
            covariance / (sds.reshape((size, 1)) * sds) * (1.0 - identity) + identity;
        m.derived(&name("cor"), correlations.labelled((terms, terms)));
        if self.is_centred() {
            m.derived(&name("r"), effects.dot(conversion.transpose()).labelled((groups, terms)));
            m.hide(&name("r"));
        }
    }
}

fn times(effects: Expr, column: Vec<f64>) -> Expr {
    if column.iter().all(|&value| value == 1.0) { effects } else { effects * column }
}
