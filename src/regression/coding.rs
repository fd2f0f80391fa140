//! All that a regression has learnt from its data, and the statements that it writes for any rows.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::family::{Auxiliary, Base, Family};
use super::likelihood::Likelihood;
use super::observations::Observations;
use super::prior::{Domain, Prior};
use super::response::Response;
use super::rows::Rows;
use super::source::Source;
use super::terms::{Predictor, Writer};
use crate::Result;
use crate::model::{Builder, Expr, Model};

/// The name of the quantity by which a chain shows which regression it was drawn from.
pub(super) const SIGNATURE: &str = "coding";

/// How a [`Regression`](super::Regression) turns columns into predictors, without any of its rows.
///
/// With a chain of that regression it predicts for new rows, also in another process.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::regression::Coding;
///
/// # let folder = tempfile::tempdir().unwrap();
/// # std::env::set_current_dir(&folder).unwrap();
/// let table = Table::new().column("x", [1, 2, 3, 4, 5, 6]).column("y", [2.1, 3.9, 6.2, 7.9, 10.1, 11.8]);
/// let line = regression("y ~ scale(x)").on(&table)?;
/// sample(&line).seed(1).run()?.save("line.fit")?;
/// line.coding().save("line.coding")?;
///
/// let new = Table::new().column("x", [10]);
/// let expected = Coding::open("line.coding")?.expected(&Chain::open("line.fit")?, &new)?;
/// assert!((expected.eap()["y[0]"] - 19.7).abs() < 0.3);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Coding {
    pub(super) family: Family,
    pub(super) response: Response,
    /// That of the mean, or one for each category after the first.
    pub(super) predictors: Vec<Predictor>,
    pub(super) auxiliaries: Vec<(Auxiliary, Varying)>,
    pub(super) cutpoints: Option<Prior>,
    pub(super) sources: BTreeMap<String, Source>,
    /// The names of the model's variables, as far as a column's name could be one of them.
    pub(super) names: BTreeSet<String>,
    /// A digest of the formulas, the priors and the data.
    pub(super) signature: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Varying {
    No(Prior),
    By(Box<Predictor>),
}

/// A model of some rows, and the factors and parameters in it that may have elements which the fit lacks.
pub(super) struct Written {
    pub model: Model,
    pub new: Vec<String>,
}

impl Coding {
    pub(super) fn all_predictors(&self) -> impl Iterator<Item = &Predictor> {
        let others = self.auxiliaries.iter().filter_map(|(_, varying)| match varying {
            Varying::By(predictor) => Some(&**predictor),
            Varying::No(_) => None,
        });
        self.predictors.iter().chain(others)
    }

    /// A copy with each predictor changed.
    pub(super) fn edited(&self, edit: impl Fn(&mut Predictor)) -> Self {
        let mut coding = self.clone();
        for predictor in &mut coding.predictors {
            edit(predictor);
        }
        for (_, varying) in &mut coding.auxiliaries {
            if let Varying::By(predictor) = varying {
                edit(predictor);
            }
        }
        coding
    }

    /// A copy whose expected values depend on the predictors alone.
    pub(super) fn simplified(&self) -> Self {
        Self { response: self.response.simplified(), ..self.clone() }
    }

    /// The columns that its predictors read.
    pub(super) fn needed(&self) -> BTreeSet<&str> {
        self.all_predictors().flat_map(Predictor::sources).collect()
    }

    /// The name of a result. It is that of a column, with an underscore added if a parameter has that.
    pub(super) fn free_name(&self, name: &str) -> String {
        if self.names.contains(name) { format!("{name}_") } else { name.to_owned() }
    }

    /// The model that is fitted.
    pub(super) fn fit(&self, rows: &Rows, observations: &Observations) -> Result<Model> {
        let observe = |likelihood: Likelihood| {
            let mut distribution = likelihood.distribution();
            let [left, right] = &observations.censoring;
            if left.contains(&true) {
                distribution = distribution.left_censored(left);
            }
            if right.contains(&true) {
                distribution = distribution.right_censored(right);
            }
            if observations.uppers.iter().any(Option::is_some) {
                distribution = distribution.interval_censored(&observations.uppers);
            }
            if let Some(weights) = &observations.weights {
                distribution = distribution.weighted(weights);
            }
            if let Some(counts) = &observations.counts {
                distribution = distribution.counted(counts);
            }
            let m = likelihood.m;
            m.observe(&self.free_name(&self.response.label), &observations.values, distribution);
            m.derived(SIGNATURE, self.signature);
            m.hide(SIGNATURE);
        };
        Ok(self.write(rows, true, &observe)?.model)
    }

    /// A model of some rows, which `finish` completes.
    pub(super) fn write(
        &self,
        rows: &Rows,
        is_fit: bool,
        finish: &dyn Fn(Likelihood),
    ) -> Result<Written> {
        let mut outcome = Ok(Vec::new());
        let model = Model::build(|m| {
            let mut writer = Writer { m, rows, is_fit, new: Vec::new() };
            outcome = self.likelihood(&mut writer).map(finish).map(|()| writer.new);
        });
        Ok(Written { new: outcome?, model: model? })
    }

    fn likelihood<'m>(&self, writer: &mut Writer<'m, '_>) -> Result<Likelihood<'m>> {
        let Writer { m, rows, is_fit, .. } = *writer;
        let mut auxiliaries = Vec::new();
        let mut noise = None;
        for (auxiliary, varying) in &self.auxiliaries {
            if let Varying::No(prior) = varying {
                let value = m.param(auxiliary.name(), prior.distribution(auxiliary.domain()));
                if *auxiliary == Auxiliary::Sigma && self.family.link == super::link::Link::Identity
                {
                    noise = Some(value);
                }
                auxiliaries.push((*auxiliary, value));
            }
        }
        let mut columns = Vec::new();
        let mut cutpoints = None;
        for predictor in &self.predictors {
            let (values, intercept) = predictor.write(writer, noise)?;
            columns.push(values);
            if let Some(prior) = &self.cutpoints {
                cutpoints = Some(self.declare_cutpoints(m, prior, intercept));
            }
        }
        for (auxiliary, varying) in &self.auxiliaries {
            if let Varying::By(predictor) = varying {
                auxiliaries
                    .push((*auxiliary, auxiliary.link().invert(predictor.write(writer, None)?.0)));
            }
        }

        let zeros = m.data(vec![0.0; rows.len()]);
        // Where rows were left out, an outcome keeps the number that it has in the table.
        let are_numbered = is_fit && rows.origins.last() != Some(&(rows.len() - 1));
        let numbered = |x: Expr<'m>| {
            if are_numbered { x + zeros.labelled(m.labels("table_row", &rows.origins)) } else { x }
        };
        let predictor = if self.family.base == Base::Categorical {
            let all = [zeros].into_iter().chain(columns).map(|column| numbered(column + zeros));
            m.stack(&Vec::from_iter(all)).transpose()
        } else {
            numbered(columns[0])
        };
        let conditions = self.response.conditions(rows)?;
        Ok(Likelihood {
            m,
            family: self.family,
            rows: rows.len(),
            predictor,
            auxiliaries,
            cutpoints,
            conditions,
        })
    }

    /// They are sampled where the predictors are at their means. In a fit, `intercept` is the predictor at 0.
    fn declare_cutpoints<'m>(
        &self,
        m: &'m Builder,
        prior: &Prior,
        intercept: Option<Expr<'m>>,
    ) -> Expr<'m> {
        let pairs = self.response.categories.windows(2).map(|pair| pair.join("|"));
        let labels = m.labels("cutpoint_between", pairs);
        let centred =
            m.params("cutpoint_centred", labels, prior.distribution(Domain::REAL).sorted());
        m.hide("cutpoint_centred");
        if let Some(intercept) = intercept {
            m.derived("cutpoint", centred - intercept);
        }
        centred
    }
}
