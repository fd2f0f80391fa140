//! The share of an outcome's variance that a model explains.

use crate::Result;
use crate::chain::{Chain, Replay, Write};
use crate::control::{self, Task};
use crate::density::{Role, Schema};
use crate::math::threads::in_parallel;
use crate::model::{Model, Moments};

impl Chain {
    /// The Bayesian R² of an observed outcome at each draw, as a chain of the one quantity `r_squared`.
    ///
    /// It is V / (V + E), where V is the variance over the observations of their expected values,
    /// and E is the mean of their variances under the model (Gelman, Goodrich, Gabry and Vehtari 2019,
    /// "R-squared for Bayesian regression models"). It heeds counts and weights. For censored data it is
    /// that of the values before censoring. A draw whose variances are infinite gives 0.
    ///
    /// It is an error for categories, grades, angles and vectors, and if no draw has finite variances.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let (x, y) = ([0.0, 1.0, 2.0, 3.0, 4.0], [0.2, 1.1, 1.7, 3.3, 3.9]);
    /// let model = Model::build(|m| m.observe("y", y, normal(m.param("slope", normal(0.0, 5.0)) * &x, 0.5)))?;
    /// let explained = sample(&model).seed(1).run()?.r_squared(&model, "y")?;
    /// println!("{}", explained.summary());
    /// assert!((explained.median()["r_squared"] - 0.91).abs() < 0.01);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn r_squared(&self, model: &Model, outcome: &str) -> Result<Self> {
        control::long_call(|| {
            let outcome = model.observed_outcome(outcome)?;
            let moments = outcome.moments()?;
            let observations: usize = outcome.rows.iter().map(|row| row.count).sum();
            if observations < 2 {
                return Err(outcome.refusal("has one observation, and R² needs several"));
            }
            self.require_fit_of(model)?;
            let replay = Replay::new(self, model, &[], self.seed().unwrap_or(0))?;
            let weights =
                Vec::from_iter(outcome.rows.iter().map(|row| row.weight * row.count as f64));

            let task = Task::begin("draws", Some(self.total_draws()));
            let write: &Write = &|model, values, out, rng| {
                task.add(1);
                let rows = moments.of_rows(model, values, rng);
                let [explained, residual] = variances(&rows, &weights, observations as f64);
                out.copy_from_slice(&[explained / (explained + residual), residual]);
                Ok(())
            };
            let traces = in_parallel(self.traces.len(), &|chain| {
                replay.columns(&self.traces[chain], 2, write)
            });
            let traces = traces.into_iter().collect::<Result<Vec<_>>>()?;
            if !traces.iter().flat_map(|columns| &columns[1]).any(|residual| residual.is_finite()) {
                return Err(outcome.refusal(
                    "has a finite variance in no draw, so it has no R²: compare models by `loo`",
                ));
            }
            let mut shares = traces.into_iter().map(|mut columns| columns.swap_remove(0));
            let schema = Schema::parse(vec!["r_squared".to_owned()], Role::Derived);
            Ok(self.rebuilt(schema, &mut |trace| {
                (Vec::from_iter(shares.next()), trace.statistics.clone())
            }))
        })
    }
}

/// The sample variance of the rows' means, and the mean of their variances.
fn variances(rows: &[Moments], weights: &[f64], observations: f64) -> [f64; 2] {
    let total: f64 = weights.iter().sum();
    let mean_of = |term: &dyn Fn(&Moments) -> f64| {
        rows.iter().zip(weights).map(|(row, weight)| weight * term(row)).sum::<f64>() / total
    };
    let centre = mean_of(&|row| row.mean);
    let spread = mean_of(&|row| (row.mean - centre).powi(2)) * observations / (observations - 1.0);
    // Means that were simulated also differ by their errors.
    let explained = spread - mean_of(&|row| row.variance_of_mean);
    [if explained < 0.0 { 0.0 } else { explained }, mean_of(&|row| row.variance)]
}
