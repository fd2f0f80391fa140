//! What a model makes of each draw: new outcomes, and the likelihood of each observation.

use super::Chain;
use crate::density::{LogDensity, Prior, Schema};
use crate::diagnostics::Trace;
use crate::error::require_count;
use crate::math::stream::{POSTERIOR_PREDICTIVE, PRIOR_PREDICTIVE, generator};
use crate::model::{Forecast, Model};
use crate::{Error, Generator, Result};

/// The most numbers that a result may hold: 4 GB.
const MAX_VALUES: usize = 500_000_000;

/// The numbers in a block of a result that is streamed.
const BLOCK_VALUES: usize = 4_000_000;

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
    /// Parameters are matched by name and label, and must have the shapes that they had in the fit. So
    /// to predict at new predictors, build the model again on them, with `None` for the outcomes.
    /// The result may hold up to 500 million numbers. An outcome whose distribution has an invalid
    /// argument in some draw is NaN there. For new groups and derived quantities, use
    /// [`predict`](Self::predict).
    ///
    /// The noise follows from the chain's seed and from the model: the same call repeats, and calls
    /// for different models are independent.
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
        let forecast = Forecast::new(model, &self.quantities, &[])?;
        self.map_model(
            model,
            &forecast,
            Some(self.seed().unwrap_or(0)),
            model.outcomes(),
            &|model, values, out, rng| {
                model.draw_outcomes(values, true, out, rng);
                Ok(())
            },
        )
    }

    /// What is new among the parameters, the derived quantities and the outcomes, for each draw.
    ///
    /// | A name in `new` | Means |
    /// |---|---|
    /// | A factor | Levels that were not in the fit are admitted. The others keep their draws. |
    /// | A series that is longer than in the fit | It goes on from its last values. |
    /// | Any other parameter | All of it is new. |
    ///
    /// What is new is drawn from its prior given the rest, which comes from the chain as in
    /// [`posterior_predictive`](Self::posterior_predictive). It is an error if such a prior is not
    /// normalised, or if the prior of something that is kept depends on something new.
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
        self.predict_with_seed(model, new, self.seed().unwrap_or(0))
    }

    /// [`predict`](Self::predict) with this seed in place of the chain's, for other noise.
    pub fn predict_with_seed(&self, model: &Model, new: &[&str], seed: u64) -> Result<Self> {
        let forecast = Forecast::new(model, &self.quantities, new)?;
        let (drawn, count) = (forecast.new_elements(), model.derived().len());
        let own = Schema::of(model.parameters().variables().to_vec()).select(&drawn);
        let schema = own.and(model.derived()).and(model.outcomes());
        self.map_model(model, &forecast, Some(seed), schema, &|model, values, out, rng| {
            let (own, rest) = out.split_at_mut(drawn.len());
            own.iter_mut().zip(&drawn).for_each(|(out, &index)| *out = values[index]);
            model.derive(values, &mut rest[..count]);
            model.draw_outcomes(values, true, &mut rest[count..], rng);
            Ok(())
        })
    }

    /// The log likelihood of each observation at each draw, with all its constants.
    ///
    /// An observation is one draw of an `observe` statement, which is a row where draws are
    /// vectors, or one element of an `add_log_likelihood` term. A lone draw of a multivariate normal
    /// counts element by element, each given the others. The result may hold up to 500 million numbers.
    ///
    /// A discrete parameter that bears on one observation or a few, such as a mixture's label, is
    /// summed out given everything else, since cross-validation would otherwise be wrong. Where
    /// that cannot be done, the result is an [`InvalidModel`](Error::InvalidModel) error.
    pub fn log_likelihood(&self, model: &Model) -> Result<Self> {
        let (pointwise, forecast) =
            (model.pointwise()?, Forecast::new(model, &self.quantities, &[])?);
        forecast.require_kept(model)?;
        self.map_model(model, &forecast, None, model.observations(), &|model, values, out, _| {
            pointwise.write(model, values, out)
        })
    }

    /// Gives `take` the [`log_likelihood`](Self::log_likelihood), some observations at a time.
    pub(crate) fn stream_log_likelihood(
        &self,
        model: &Model,
        take: &mut dyn FnMut(Self) -> Result<()>,
    ) -> Result<()> {
        let (pointwise, forecast) =
            (model.pointwise()?, Forecast::new(model, &self.quantities, &[])?);
        let (all, size) = (model.observations(), BLOCK_VALUES.div_ceil(self.total_draws().max(1)));
        if all.len() <= size || pointwise.part(0..0).is_none() {
            return take(self.log_likelihood(model)?);
        }
        forecast.require_kept(model)?;
        for block in (0..all.len()).step_by(size).map(|first| first..all.len().min(first + size)) {
            let (schema, part) =
                (all.select(&Vec::from_iter(block.clone())), pointwise.part(block));
            let part = part.as_ref().unwrap_or(&pointwise);
            take(self.map_model(model, &forecast, None, schema, &|model, values, out, _| {
                part.write(model, values, out)
            })?)?;
        }
        Ok(())
    }

    /// Gives `take` each draw of the [`posterior_predictive`](Self::posterior_predictive), and keeps none.
    #[cfg(feature = "plot")]
    pub(crate) fn stream_replicates(
        &self,
        model: &Model,
        take: &mut dyn FnMut(&[f64]),
    ) -> Result<()> {
        let (forecast, outcomes) = (Forecast::new(model, &self.quantities, &[])?, model.outcomes());
        let (state, first) =
            (std::cell::RefCell::new((vec![0.0; outcomes.len()], take)), outcomes.select(&[0]));
        drop(outcomes);
        let replicate: &Write = &|model, values, _, rng| {
            let (replicate, take) = &mut *state.borrow_mut();
            model.draw_outcomes(values, true, replicate, rng);
            take(replicate);
            Ok(())
        };
        self.map_model(model, &forecast, Some(self.seed().unwrap_or(0)), first, replicate).map(drop)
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
                model.draw_outcomes(values, false, &mut rest[derived..], &mut rng);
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
    /// parameters.
    fn map_model(
        &self,
        model: &Model,
        forecast: &Forecast,
        seed: Option<u64>,
        schema: Schema,
        write: &Write,
    ) -> Result<Self> {
        let width = schema.len();
        if width == 0 {
            return Err(Error::invalid("the number of outcomes", 0, "`observe` one in the model"));
        }
        if self.total_draws() > MAX_VALUES / width {
            let remedy = format!("for {width} outcomes, thin it to at most {}", MAX_VALUES / width);
            return Err(Error::invalid("the chain's number of draws", self.total_draws(), remedy));
        }
        let load = |trace: &Trace, draw: usize, values: &mut [f64]| {
            let kept = values.iter_mut().zip(&forecast.columns);
            kept.for_each(|(value, column)| {
                *value = column.map_or(0.0, |k| trace.columns[k][draw])
            });
        };
        let (mut values, mut model, mut outcome) =
            (vec![0.0; forecast.columns.len()], model.clone(), Ok(()));
        self.traces
            .iter()
            .find(|trace| trace.len() > 0)
            .inspect(|trace| load(trace, 0, &mut values));
        let seed = seed.map_or(0, |seed| seed ^ forecast.digest(&mut model, &mut values));
        let mapped = self.rebuilt(schema, &mut |trace| {
            let mut rng = generator(seed, POSTERIOR_PREDICTIVE | trace.number as u64);
            let columns = tabulate(trace.len(), width, &mut |draw, row| {
                load(trace, draw, &mut values);
                forecast.complete(&mut model, &mut values, &mut rng);
                if outcome.is_ok() {
                    outcome = write(&mut model, &mut values, row, &mut rng);
                }
            });
            (columns, trace.statistics.clone())
        });
        outcome.map(|()| mapped)
    }
}
