//! Models ranked by how well they predict.

use std::fmt;

use super::APPROXIMATE;
use super::loo::{Elpd, Method};
use super::runs::paired;
use super::stacking;
use crate::chain::{Named, check_names};
use crate::error::list;
use crate::math::order::sorted_by;
use crate::stats::Estimate;
use crate::{Error, Result};

/// Models of the same observations, from the one that predicts best to the worst.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// Each model's own estimate.
    pub elpd: Named<Elpd>,
    /// Each model's total minus the best one's. The standard error is that of the paired
    /// differences, so it is usually far below that of either total.
    pub difference: Named<Estimate>,
    /// Each model's stacking weight: its share in the mixture of their predictive distributions
    /// that scores best (Yao, Vehtari, Simpson and Gelman 2018). They sum to 1. They are no chances that the
    /// models are true: a good model gets none if a similar one is better.
    pub weight: Named<f64>,
}

impl Comparison {
    /// Ranks named models. They must have the same observations, in the same order and on the
    /// same scale: a model of y and one of ln y cannot be compared. Nor can LOO with WAIC, or either
    /// with scores that leave out the future.
    pub fn new<'a>(models: impl IntoIterator<Item = (&'a str, Elpd)>) -> Result<Self> {
        let models = sorted_by(models, |(_, model)| -model.total.value);
        let Some((best_name, best)) = models.first() else {
            return Err(Error::invalid("the number of models", 0, "give at least one"));
        };
        check_names(&Vec::from_iter(models.iter().map(|(name, _)| name.to_string())))?;
        let mut differences = Vec::new();
        for (rank, (name, model)) in models.iter().enumerate() {
            if !model.method.goes_with(&best.method) {
                let how = match (&model.method, &best.method) {
                    (Method::Groups(_), Method::Groups(_)) => {
                        format!("scored on other groups than `{best_name}`")
                    }
                    (own, top) => format!("scored by {own}, but `{best_name}` by {top}"),
                };
                return Err(Error::invalid(
                    format!("the model `{name}`"),
                    how,
                    "use `loo` for all, or `waic` for all, or `leave_future_out` for all, or the same groups for all",
                ));
            }
            // Compare with every better model, since the best one's data may be unknown.
            if let Some((other, _)) = models[..rank].iter().find(|x| !model.has_data_of(&x.1)) {
                return Err(Error::invalid(
                    format!("the model `{name}`"),
                    format!("of other observations than `{other}`"),
                    match model.method {
                        Method::Future => {
                            "fit both to the same series, on the same scale, and score the same steps of it"
                        }
                        _ => "fit both to the same data, in the same order and on the same scale",
                    },
                ));
            }
            let pairs = paired(model.terms(), best.terms()).into_iter();
            let gaps = Vec::from_iter(pairs.map(|((own, top), count)| (own - top, count)));
            differences.push((name.to_string(), best.method.total(&gaps)));
        }
        let terms = Vec::from_iter(models.iter().map(|(_, model)| model.terms().collect()));
        let elpd = Named::new(models.into_iter().map(|(name, elpd)| (name.to_owned(), elpd)));
        let weight = elpd.with_values(stacking::weights(&terms));
        Ok(Self { elpd, weight, difference: Named::new(differences) })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let width = self.elpd.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        write!(
            formatter,
            "{:width$} {:>18} {:>18} weight parameters unreliable",
            "", "elpd", "difference"
        )?;
        for ((name, model), difference) in self.elpd.iter().zip(self.difference.values()) {
            write!(
                formatter,
                "\n{name:width$} {:>18} {:>18} {:>6.2} {:>10.1} {:>10}",
                format!("{:.1}", model.total),
                format!("{difference:.1}"),
                self.weight[name],
                model.effective_parameters,
                model.unreliable_count,
            )?;
        }
        let models = self.elpd.values();
        if models.iter().any(|x| x.method != models[0].method) {
            let each = self.elpd.iter().map(|(name, x)| format!("`{name}` by {}", x.method));
            write!(
                formatter,
                "\nFewer folds give a lower score, and the methods differ: {}.",
                list(each)
            )?;
        }
        formatter.write_str(if models.iter().any(|x| x.is_approximate) { APPROXIMATE } else { "" })
    }
}
