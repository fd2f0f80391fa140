//! Priors that shrink many coefficients together: the regularised horseshoe (Piironen and Vehtari, 2017), and
//! R2D2 (Zhang, Naughton, Bondell and Reich, 2022). Both act on columns that are scaled to unit variance.

use serde::{Deserialize, Serialize};

use super::coefficients::WIDTH;
use crate::model::distribution::{beta, dirichlet, half_cauchy, inverse_gamma, normal};
use crate::model::{Builder, Expr, Factor};
use crate::regression::learner::Learner;
use crate::regression::prior::{Kind, Prior};
use crate::{Error, Result};

/// The largest coefficients of a horseshoe have a Student prior with so many degrees of freedom.
const SLAB_DEGREES: f64 = 4.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Shrinkage {
    pub columns: Vec<usize>,
    /// The standard deviation of each.
    spreads: Vec<f64>,
    prior: Prior,
    /// The spread of the linear predictor, which stands for the noise where that is no parameter.
    unit: f64,
    observations: f64,
}

impl Shrinkage {
    /// From each column that has such a prior, with its standard deviation.
    pub fn learn(
        shrunk: Vec<(usize, f64, Prior)>,
        unit: f64,
        learner: &Learner,
    ) -> Result<Option<Self>> {
        let Some((_, _, prior)) = shrunk.first() else { return Ok(None) };
        if shrunk.len() == 1 || shrunk.iter().any(|other| other.2 != *prior) {
            let remedy = "it shrinks coefficients together, so set one such prior on two or more of a formula";
            return Err(Error::invalid("the prior of a coefficient", prior, remedy));
        }
        Ok(Some(Self {
            columns: shrunk.iter().map(|x| x.0).collect(),
            spreads: shrunk.iter().map(|x| if x.1 > 0.0 { x.1 } else { 1.0 }).collect(),
            prior: prior.clone(),
            unit,
            observations: learner.counts.iter().sum(),
        }))
    }

    /// The coefficients of its columns. `labels` are those of the whole design.
    pub fn declare<'m>(
        &self,
        m: &'m Builder,
        name: &str,
        labels: &[String],
        noise: Option<Expr<'m>>,
    ) -> Expr<'m> {
        let terms =
            m.labels(&format!("{name}_shrunk_term"), self.columns.iter().map(|&k| &labels[k]));
        let noise = noise.unwrap_or_else(|| m.data(self.unit));
        let scales = match self.prior.kind {
            Kind::Horseshoe => self.horseshoe(m, name, terms, noise),
            _ => self.r2d2(m, name, terms) * noise,
        };
        let white = format!("{name}_shrunk");
        let coefficients = m.params(&white, terms, normal(0.0, 1.0)) * scales / &self.spreads;
        m.hide(&white);
        coefficients
    }

    fn horseshoe<'m>(
        &self,
        m: &'m Builder,
        name: &str,
        terms: Factor<'m>,
        noise: Expr<'m>,
    ) -> Expr<'m> {
        let share = self.prior.arguments[0];
        let [global, local, slab] =
            ["global", "local", "slab"].map(|part| format!("{name}_{part}"));
        let guess = share / (1.0 - share) / self.observations.sqrt();
        let unbounded = noise
            * m.param(&global, half_cauchy(guess))
            * m.params(&local, terms, half_cauchy(1.0));
        let half = 0.5 * SLAB_DEGREES;
        let widest = (WIDTH * self.unit).powi(2) * m.param(&slab, inverse_gamma(half, half));
        m.hide(&local);
        m.hide(&slab);
        unbounded / (1.0 + unbounded.square() / widest).sqrt()
    }

    fn r2d2<'m>(&self, m: &'m Builder, name: &str, terms: Factor<'m>) -> Expr<'m> {
        let [mean, precision, concentration] = [0, 1, 2].map(|k| self.prior.arguments[k]);
        let [r2, shares] = ["r2", "shares"].map(|part| format!("{name}_{part}"));
        let r2 = m.param(&r2, beta(mean * precision, (1.0 - mean) * precision));
        let each = m.param(&shares, dirichlet(vec![concentration; terms.count()]).labelled(terms));
        m.hide(&shares);
        (each * (r2 / (1.0 - r2))).sqrt()
    }
}
