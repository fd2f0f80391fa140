//! The coefficients that all rows share.

use serde::{Deserialize, Serialize};

use super::columns::{Spreads, WIDEST_DENSE, dense_columns};
use super::design::{Design, INTERCEPT, dense};
use super::shrinkage::Shrinkage;
use crate::Result;
use crate::error::list;
use crate::model::{Builder, Expr, Sparse};
use crate::regression::formula::{Node, Terms};
use crate::regression::learner::{Extent, Learner, Owner};
use crate::regression::prior::{Domain, Kind, Prior, declare_vector, in_order};
use crate::regression::rows::Rows;

/// A default prior lets one standard deviation of a column move the predictor by so many of its own.
pub(in crate::regression) const WIDTH: f64 = 2.5;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::regression) struct Coefficients {
    name: String,
    pub(super) design: Design,
    /// Whether the intercept is sampled as the value at the means of the columns. If not, `means` are 0.
    is_at_means: bool,
    means: Vec<f64>,
    /// The columns that have priors of their own, and those.
    columns: Vec<usize>,
    priors: Vec<Prior>,
    shrinkage: Option<Shrinkage>,
}

impl Coefficients {
    /// With `has_cutpoints`, those take the place of the intercept.
    pub fn learn(
        terms: &Terms,
        at: &Node,
        owner: &Owner,
        has_cutpoints: bool,
        learner: &mut Learner,
    ) -> Result<Self> {
        let mut design = Design::learn(terms, at, learner)?;
        let labels = design.labels();
        let name = format!("b{}", owner.suffix);
        learner.names.insert(name.clone());
        let mut selectors =
            Vec::from_iter(labels.iter().map(|x| owner.selectors("b", "", Some(x))));
        let mut is_pinned =
            Vec::from_iter(selectors.iter().map(|x| learner.priors.find(x).is_some()));
        let mut is_at_means = false;
        if design.has_intercept() {
            // A prior on `b[Intercept]` is for the value at 0, and one on `Intercept` for that at the means.
            selectors[0].retain(|selector| selector.ends_with(']'));
            is_pinned[0] = learner.priors.find(&selectors[0]).is_some();
            is_at_means = !is_pinned[0];
            if is_at_means {
                selectors[0] = owner.selectors(INTERCEPT, "", None);
            }
        }
        let origins = design.centre(&is_pinned, false, learner)?;
        if !origins.is_empty() {
            learner
                .notes
                .push(format!("The default priors of `{name}` hold at {}.", list(origins)));
        }

        let spreads = Spreads::of(&design, learner)?;
        let is_set = is_at_means && learner.priors.find(&selectors[0]).is_some();
        let centres = if is_set { &spreads.whole } else { &spreads.bulk };
        let means =
            Vec::from_iter(centres.iter().map(|x| if is_at_means { x.centre } else { 0.0 }));
        let mut learnt = Self {
            name,
            design,
            is_at_means,
            means,
            columns: Vec::new(),
            priors: Vec::new(),
            shrinkage: None,
        };
        if is_at_means {
            learnt.means[0] = 0.0;
        }
        let defaults = learnt.default_priors(&spreads, &is_pinned, owner.extent, at, learner)?;
        let mut shrunk = Vec::new();
        for (column, (selectors, default)) in selectors.into_iter().zip(defaults).enumerate() {
            let is_intercept = column == 0 && learnt.design.has_intercept();
            if is_intercept && has_cutpoints {
                continue;
            }
            let domain = if is_intercept { Domain::REAL } else { Domain::Coefficients };
            let prior = learner.priors.choose(selectors, domain, default)?;
            if prior.is_shrinkage() {
                shrunk.push((column, spreads.whole[column].spread, prior));
            } else {
                learnt.columns.push(column);
                learnt.priors.push(prior);
            }
        }
        learnt.shrinkage = Shrinkage::learn(shrunk, owner.extent.spread, learner)?;
        Ok(learnt)
    }

    /// A column that the others nearly explain, as a year does its square, needs a wider prior by as much.
    fn default_priors(
        &self,
        spreads: &Spreads,
        is_pinned: &[bool],
        predictor: Extent,
        at: &Node,
        learner: &mut Learner,
    ) -> Result<Vec<Prior>> {
        let has_intercept = self.design.has_intercept();
        let mut sizes = Vec::from_iter(
            spreads.bulk.iter().map(|x| if has_intercept { x.spread } else { x.size() }),
        );
        if has_intercept {
            sizes[0] = 1.0;
        }
        let mut undetermined = Vec::new();
        for (column, monomial) in self.design.monomials().iter().enumerate() {
            let share = spreads.unexplained.as_ref().map_or(1.0, |shares| shares[column]);
            let is_numeric = monomial.iter().all(|part| !self.design.variables[part.0].is_factor());
            if share == 0.0 && is_numeric && !is_pinned[column] {
                return Err(at.mistake(format!(
                    "`{}` is collinear with other terms, to within rounding: leave one out, write powers with `poly(x, degree)`, or set a prior on `{}`",
                    self.design.labels()[column], self.name
                )));
            }
            if share == 0.0 || sizes[column] == 0.0 {
                undetermined.push(column);
            } else {
                sizes[column] *= share.sqrt();
            }
        }
        if spreads.unexplained.is_none() && is_pinned.contains(&false) {
            learner.notes.push(format!(
                "`{}` has too many columns for its default priors to allow for collinearity.",
                self.name
            ));
        }
        if !undetermined.is_empty() {
            let labels = self.design.labels();
            let names = list(undetermined.iter().map(|&column| labels[column].clone()));
            learner.notes.push(format!(
                "In `{}`, these columns are empty or collinear, so their priors decide them: {names}.",
                self.name
            ));
        }
        // Columns that add up to a constant carry the level as an intercept would. Others must be able to reach it.
        let constant = self.design.constant();
        let reach = if constant.is_some() { predictor.spread } else { predictor.size() };
        let mut priors = Vec::new();
        for (column, size) in sizes.into_iter().enumerate() {
            let is_level = constant.as_ref().is_some_and(|x| x.contains_key(&column));
            let mean = if is_level { predictor.centre } else { 0.0 };
            let size = if size > 0.0 { size } else { 1.0 };
            priors.push(Prior::new(Kind::Normal, [mean, WIDTH * reach / size]));
        }
        Ok(priors)
    }

    pub fn sources(&self) -> impl Iterator<Item = &str> {
        self.design.sources()
    }

    /// Declares the parameters, and returns the coefficient of each centred column, if there are any columns.
    /// `noise` is the standard deviation of the rows, if that is one number.
    pub fn declare<'m>(&self, m: &'m Builder, noise: Option<Expr<'m>>) -> Option<Expr<'m>> {
        let labels = self.design.labels();
        let mut parts = Vec::new();
        let mut places = self.columns.clone();
        if !self.columns.is_empty() {
            // Under a normal prior the sampler sees a standard normal, whatever the units are.
            let (mut priors, mut centres, mut scales) = (Vec::new(), Vec::new(), Vec::new());
            for prior in &self.priors {
                let is_normal = prior.kind == Kind::Normal;
                priors.push(if is_normal {
                    Prior::new(Kind::Normal, [0.0, 1.0])
                } else {
                    prior.clone()
                });
                centres.push(if is_normal { prior.arguments[0] } else { 0.0 });
                scales.push(if is_normal { prior.arguments[1] } else { 1.0 });
            }
            let name = format!("{}_scaled", self.name);
            let own = m.labels(&format!("{name}_term"), self.columns.iter().map(|&k| &labels[k]));
            parts.push(declare_vector(m, &name, own, &priors, Domain::REAL) * scales + centres);
            m.hide(&name);
        }
        if let Some(shrinkage) = &self.shrinkage {
            parts.push(shrinkage.declare(m, &self.name, &labels, noise));
            places.extend(&shrinkage.columns);
        }
        if places.len() < labels.len() {
            // Cutpoints stand for the intercept.
            parts.push(m.data([0.0]));
            places.push(0);
        }
        if parts.is_empty() { None } else { Some(in_order(m.concat(&parts), &places)) }
    }

    /// The sum of the terms in each row, or one number if that is only the intercept.
    pub fn predictor<'m>(
        &self,
        m: &'m Builder,
        centred: Expr<'m>,
        rows: &Rows,
    ) -> Result<Expr<'m>> {
        let sets = self.design.entries(rows)?;
        let columns = dense_columns(&sets, &self.design);
        let mut sum = if self.design.has_intercept() { centred.at(0) } else { m.data(0.0) };
        let mut means = self.means.clone();
        if !columns.is_empty() {
            let mut matrix = dense(&sets, &columns, rows.len())?;
            let own_means = Vec::from_iter(columns.iter().map(|&k| std::mem::take(&mut means[k])));
            for row in matrix.rows_mut() {
                crate::math::vector::add_scaled(row, -1.0, &own_means);
            }
            let matrix = m.data(matrix.entries).reshape((rows.len(), columns.len()));
            sum += matrix.dot(centred.gather(columns));
        }
        if means.iter().any(|&mean| mean != 0.0) {
            sum -= centred.dot(means);
        }
        for set in sets.iter().filter(|set| set.width > WIDEST_DENSE) {
            let Some(any) = set.columns.iter().find_map(|&column| column) else { continue };
            let each = set.columns.iter().zip(&set.values);
            let (picked, values): (Vec<usize>, Vec<f64>) =
                each.map(|(column, &value)| column.map_or((any, 0.0), |k| (k, value))).unzip();
            sum += centred.gather(picked) * values;
        }
        Ok(sum)
    }

    /// Records the coefficients of the variables as they are written. Other terms have taken `level` from the
    /// predictor. Returns the intercept if cutpoints stand for it.
    pub fn report<'m>(
        &self,
        m: &'m Builder,
        centred: Expr<'m>,
        level: Expr<'m>,
    ) -> Option<Expr<'m>> {
        let labels = self.design.labels();
        let width = labels.len();
        let conversions = self.design.conversions();
        let places = Vec::from_iter(conversions.iter().map(|x| (x.written, x.centred)));
        let multiples = Vec::from_iter(conversions.iter().map(|x| x.multiple));
        let mut written = Sparse::new((width, width), &places, multiples).dot(centred);
        if self.is_at_means {
            let is_intercept = Vec::from_iter((0..width).map(|column| f64::from(column == 0)));
            written -= (level + centred.dot(&self.means)) * is_intercept;
        }

        let shrunk = self.shrinkage.as_ref().map_or(0, |shrinkage| shrinkage.columns.len());
        let first = width - self.columns.len() - shrunk;
        if first < width {
            let own = m.labels(&format!("{}_term", self.name), &labels[first..]);
            m.derived(&self.name, written.slice(first..width).labelled(own));
        }
        if first > 0 { Some(written.at(0)) } else { None }
    }

    pub fn is_at_means(&self) -> bool {
        self.is_at_means
    }
}
