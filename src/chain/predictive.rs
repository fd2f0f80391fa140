//! What a model makes of each draw: new outcomes, and the likelihood of each observation.

use std::collections::HashMap;

use super::Chain;
use crate::density::{LogDensity, Prior, Schema};
use crate::diagnostics::Trace;
use crate::error::require_count;
use crate::math::stream::{POSTERIOR_PREDICTIVE, PRIOR_PREDICTIVE, generator};
use crate::model::Model;
use crate::{Error, Generator, Result};

/// The most numbers that a result may hold: 4 GB.
const MAX_VALUES: usize = 500_000_000;

/// The columns of the rows that `fill` writes, given each row's number.
fn tabulate(rows: usize, width: usize, fill: &mut dyn FnMut(usize, &mut [f64])) -> Vec<Vec<f64>> {
    let mut columns: Vec<_> = (0..width).map(|_| Vec::with_capacity(rows)).collect();
    let mut row = vec![0.0; width];
    for index in 0..rows {
        fill(index, &mut row);
        columns.iter_mut().zip(&row).for_each(|(column, &value)| column.push(value));
    }
    columns
}

/// Writes a row from one draw's parameters.
type Write<'w> = dyn Fn(&mut Model, &mut [f64], &mut [f64], &mut Generator) -> Result<()> + 'w;

impl Chain {
    /// New values of the model's observed and predicted variables, one set for each draw.
    ///
    /// Parameters are matched by name. So to predict at new predictors, build the model again on
    /// them, with [`predict`](crate::model::Builder::predict) in place of `observe`. The result
    /// follows from the chain's seed, and may hold up to 500 million numbers. An outcome whose
    /// distribution has an invalid argument in some draw is NaN there. For new groups and derived
    /// quantities, use [`predict`](Self::predict).
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let rate = m.param("rate", gamma(2.0, 1.0));
    ///     m.observe("calls", [3, 5, 4], poisson(rate));
    /// })?;
    /// let chain = sample(&model).seed(1).run()?;
    /// let again = chain.posterior_predictive(&model)?;
    /// assert_eq!(again.names(), ["calls[0]", "calls[1]", "calls[2]"]);
    /// let quiet = again.probability(|calls| calls.contains(&0.0))?;
    /// assert!(quiet.value < 0.2);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn posterior_predictive(&self, model: &Model) -> Result<Self> {
        self.map_model(model, &[], model.outcomes(), &|model, values, out, rng| {
            model.draw_outcomes(values, out, rng);
            Ok(())
        })
    }

    /// The parameters named in `new`, the derived quantities and the outcomes, for each draw.
    ///
    /// The new parameters, such as the effect of a group without data, are drawn from their prior
    /// given the others, which come from the chain as in
    /// [`posterior_predictive`](Self::posterior_predictive). It is an error if such a prior is not
    /// normalised, or if the prior of a parameter that is kept depends on a new one.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let chain = Chain::from_draws(["mean"], vec![vec![vec![1.0], vec![1.2]]])?;
    /// let elsewhere = Model::build(|m| {
    ///     let level = m.param("level", normal(m.param("mean", flat()), 0.5));
    ///     m.predict("y", 1, poisson(m.derived("rate", level.exp())));
    /// })?;
    /// assert_eq!(chain.predict(&elsewhere, &["level"])?.names(), ["level", "rate", "y[0]"]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn predict(&self, model: &Model, new: &[&str]) -> Result<Self> {
        let (new, parameters) = (model.drawable(new)?, model.parameters());
        let variables = parameters.variables();
        let drawn: Vec<usize> = new.iter().flat_map(|&k| variables[k].values.clone()).collect();
        let own = Schema::of(new.iter().map(|&k| variables[k].clone()));
        let (count, schema) =
            (model.derived().len(), own.and(model.derived()).and(model.outcomes()));
        self.map_model(model, &drawn, schema, &|model, values, out, rng| {
            new.iter().for_each(|&index| model.draw_parameter(index, values, rng));
            let (own, rest) = out.split_at_mut(drawn.len());
            own.iter_mut().zip(&drawn).for_each(|(out, &index)| *out = values[index]);
            model.derive(values, &mut rest[..count]);
            model.draw_outcomes(values, &mut rest[count..], rng);
            Ok(())
        })
    }

    /// The log likelihood of each observation at each draw, with all its constants.
    ///
    /// An observation is one draw of an `observe` statement, which is a row where draws are
    /// vectors, or one element of an `add_log_likelihood` term. The result may hold up to 500
    /// million numbers.
    ///
    /// A discrete parameter that bears on one observation or a few, such as a mixture's label, is
    /// summed out given everything else, since cross-validation would otherwise be wrong. Where
    /// that cannot be done, the result is an [`InvalidModel`](Error::InvalidModel) error.
    pub fn log_likelihood(&self, model: &Model) -> Result<Self> {
        let pointwise = model.pointwise()?;
        self.map_model(model, &[], model.observations(), &|model, values, out, _| {
            pointwise.write(model, values, out)
        })
    }

    /// Independent draws of a model's parameters from their prior, with the derived quantities
    /// and the outcomes that they give.
    ///
    /// It is an error if the prior is flat, restricted or ordered, or has a term of your own.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let share = m.param("share", beta(2.0, 2.0));
    ///     m.observe("heads", 7, binomial(10, share));
    /// })?;
    /// let prior = Chain::prior_predictive(&model, 4000, 1)?;
    /// assert!((prior.eap()["heads"] - 5.0).abs() < 0.2);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn prior_predictive(model: &Model, draws: usize, seed: u64) -> Result<Self> {
        let (mut model, mut rng) = (model.clone(), generator(seed, PRIOR_PREDICTIVE));
        let (parameters, derived) = (model.parameters().len(), model.derived().len());
        let quantities = Schema::of_draws(&model).and(model.outcomes());
        require_count("the number of prior draws", draws, 1, MAX_VALUES / quantities.len())?;
        let mut outcome = Ok(());
        let drawn = tabulate(draws, quantities.len(), &mut |_, row| {
            let (values, rest) = row.split_at_mut(parameters);
            if outcome.is_ok() {
                outcome = model.draw(values, &mut rng);
            }
            if outcome.is_ok() {
                model.derive(values, &mut rest[..derived]);
                model.draw_outcomes(values, &mut rest[derived..], &mut rng);
            }
        });
        outcome.map_err(|cause| Error::invalid("the prior", "not one to draw from", cause))?;
        let trace = Trace { columns: drawn, transitions: draws as u64, ..Trace::default() };
        Ok(Self {
            quantities,
            statistics: Schema::default(),
            traces: vec![trace],
            provenance: None,
        })
    }

    /// The same chains and draws, with the quantities that `write` makes of each draw's
    /// parameters. The elements in the sorted list `absent` are not looked for in the chain.
    fn map_model(
        &self,
        model: &Model,
        absent: &[usize],
        schema: Schema,
        write: &Write,
    ) -> Result<Self> {
        let known: HashMap<&str, usize> = self.names().into_iter().zip(0..).collect();
        let (mut places, width) = (Vec::new(), schema.len());
        for (index, name) in model.parameters().names().iter().enumerate() {
            if absent.binary_search(&index).is_err() {
                let place = known.get(name.as_str());
                places.push((index, *place.ok_or_else(|| Error::unknown(name, self.names()))?));
            }
        }
        if width == 0 {
            return Err(Error::invalid("the number of outcomes", 0, "`observe` one in the model"));
        }
        if self.total_draws() > MAX_VALUES / width {
            let remedy = format!("for {width} outcomes, thin it to at most {}", MAX_VALUES / width);
            return Err(Error::invalid("the chain's number of draws", self.total_draws(), remedy));
        }
        let mut outcome = Ok(());
        let mapped = self.rebuilt(schema, &mut |trace| {
            let (mut values, mut model) = (vec![0.0; model.parameters().len()], model.clone());
            let stream = POSTERIOR_PREDICTIVE | trace.number as u64;
            let mut rng = generator(self.seed().unwrap_or(0), stream);
            let columns = tabulate(trace.len(), width, &mut |draw, row| {
                places.iter().for_each(|&(to, from)| values[to] = trace.columns[from][draw]);
                if outcome.is_ok() {
                    outcome = write(&mut model, &mut values, row, &mut rng);
                }
            });
            (columns, trace.statistics.clone())
        });
        outcome.map(|()| mapped)
    }
}
