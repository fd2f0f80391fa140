//! Regression by formula, as R, lme4 and brms write it.
//!
//! A formula only writes a [`Model`], so a [`Regression`] is sampled, checked and compared as any other is.

mod answers;
mod categories;
mod censoring;
mod coding;
mod description;
#[cfg(feature = "plot")]
mod effect_plot;
mod expression;
mod family;
#[cfg(feature = "checkpoint")]
mod file;
mod formula;
mod functions;
mod learner;
mod levels;
mod likelihood;
mod link;
mod observations;
mod prior;
mod response;
mod rows;
mod skewed;
mod source;
mod specification;
mod terms;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use coding::Coding;
#[cfg(feature = "plot")]
pub use effect_plot::EffectPlot;
pub use specification::Specification;

use self::description::Description;
use self::observations::Observations;
use self::rows::Rows;
use crate::Result;
use crate::chain::Chain;
use crate::density::wrapper::{forward_density, forward_evaluations};
use crate::density::{Evaluation, LogDensity, Parameters, Transform};
use crate::model::Model;
use crate::table::Table;

/// Begins a regression with its formula. [`on`](Specification::on) then gives it data.
///
/// ```
/// use ergodic::prelude::*;
///
/// let trial = Table::new()
///     .column("dose", [0.0, 1.0, 2.0, 3.0].repeat(2))
///     .column("cage", [["a"; 4], ["b"; 4]].concat())
///     .column("died", [1, 3, 6, 9, 0, 4, 7, 10]);
/// let deaths = regression("died | trials(10) ~ dose + (1 | cage)").on(&trial)?;
/// assert!(sample(&deaths).seed(1).run()?.eap()["b[dose]"] > 1.0);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn regression(formula: &str) -> Specification {
    Specification { formulas: vec![formula.into()], family: None, link: None, priors: Vec::new() }
}

/// A [`Model`] that was written from a formula, and remembers how it coded its columns.
///
/// It prints its family, its rows and every prior. `{:#}` prints a long list of priors whole.
#[derive(Clone, Debug)]
pub struct Regression {
    density: Model,
    data: Arc<Data>,
}

struct Data {
    coding: Coding,
    description: Description,
    rows: Rows,
    observations: Observations,
}

/// Without the rows, which can run to millions.
impl fmt::Debug for Data {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.description.fmt(out)
    }
}

impl Regression {
    /// What it needs to predict, without its rows. It can be [saved](Coding::save).
    pub fn coding(&self) -> &Coding {
        &self.data.coding
    }

    /// The places in the table of the rows that have an outcome and were not left out. They are the observations
    /// that cross-validation scores, and that [`Chain::leave_group_out`] needs the groups of.
    pub fn observed_rows(&self) -> Vec<usize> {
        let each = self.data.rows.origins.iter().zip(&self.data.observations.values);
        each.filter(|(_, outcome)| outcome.is_some()).map(|(&row, _)| row).collect()
    }

    /// As [`Coding::expected`]: the mean of the outcome in each new row, or the probability of each category.
    pub fn expected(&self, chain: &Chain, new: &Table) -> Result<Chain> {
        self.coding().expected(chain, new)
    }

    /// As [`Coding::predict`]: a new outcome for each new row.
    pub fn predict(&self, chain: &Chain, new: &Table) -> Result<Chain> {
        self.coding().predict(chain, new)
    }

    /// As [`Coding::contrast`]: the mean expected value in some rows, less that in others.
    pub fn contrast(&self, chain: &Chain, treated: &Table, control: &Table) -> Result<Chain> {
        self.coding().contrast(chain, treated, control)
    }

    /// As [`Coding::marginal_effect`], averaged over the fitted rows by their counts and weights.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let table = Table::new().column("x", [1, 2, 3, 4, 5, 6]).column("y", [1.1, 3.9, 9.2, 15.8, 25.1, 36.0]);
    /// let curve = regression("y ~ x + I(x^2)").on(&table)?;
    /// let slope = curve.marginal_effect(&sample(&curve).seed(1).run()?, "x")?;
    /// assert!((slope.eap()["x"] - 7.0).abs() < 0.1);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn marginal_effect(&self, chain: &Chain, predictor: &str) -> Result<Chain> {
        let Data { coding, rows, observations, .. } = &*self.data;
        coding.weighted_effect(chain, predictor, rows, &observations.sizes())
    }

    /// As [`Coding::without_groups`]: what predicts with all group effects at 0.
    pub fn without_groups(&self) -> Coding {
        self.coding().without_groups()
    }
}

impl Deref for Regression {
    type Target = Model;

    fn deref(&self) -> &Model {
        &self.density
    }
}

impl fmt::Display for Regression {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.data.description, out)
    }
}

impl LogDensity for Regression {
    fn parameters(&self) -> &Parameters {
        self.density.parameters()
    }

    forward_evaluations!();
    forward_density!();
}
