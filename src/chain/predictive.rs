//! What a model makes of each draw: new outcomes, and the likelihood of each observation.

use std::ops::Range;

use super::Chain;
use super::replay::{Replay, Write, tabulate};
use crate::control;
use crate::control::Task;
use crate::density::{LogDensity, Prior, Schema};
use crate::diagnostics::Trace;
use crate::error::require_count;
use crate::math::stream::{PRIOR_PREDICTIVE, generator};
use crate::math::threads::{in_parallel, in_parts};
use crate::memory::require_room;
use crate::model::{Model, Pointwise};
use crate::{Error, Generator, Result};

/// The most numbers that a result may hold: 4 GB.
const MAX_VALUES: usize = 500_000_000;

/// The numbers in a block of a result that is streamed.
const BLOCK_VALUES: usize = 1 << 20;

/// Takes an observation's number, and its log likelihoods chain by chain.
type Score<'s, T> = dyn Fn(usize, &[&[f64]]) -> Result<T> + Sync + 's;

fn replicate(
    model: &mut Model,
    values: &mut [f64],
    out: &mut [f64],
    rng: &mut Generator,
) -> Result<()> {
    model.draw_outcomes(values, true, out, rng);
    Ok(())
}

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
        control::long_call(|| {
            let replay = Replay::new(self, model, &[], self.seed().unwrap_or(0))?;
            self.require_room_for(model, model.outcome_count())?;
            self.map_model(&replay, model.outcomes(), &replicate)
        })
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
        control::long_call(|| {
            let replay = Replay::new(self, model, new, seed)?;
            let (drawn, count) = (replay.forecast.new_elements(), model.derived().len());
            self.require_room_for(model, drawn.len() + count + model.outcome_count())?;
            let own = Schema::of(model.parameters().variables().to_vec()).select(&drawn);
            let schema = own.and(model.derived()).and(model.outcomes());
            self.map_model(&replay, schema, &|model, values, out, rng| {
                let (own, rest) = out.split_at_mut(drawn.len());
                own.iter_mut().zip(&drawn).for_each(|(out, &index)| *out = values[index]);
                model.derive(values, &mut rest[..count]);
                model.draw_outcomes(values, true, &mut rest[count..], rng);
                Ok(())
            })
        })
    }

    /// The log likelihood of each observation at each draw, with all its constants.
    ///
    /// An observation is one draw of an `observe` statement, which is a row where draws are
    /// vectors, or one element of an `add_log_likelihood` term. A lone draw of a multivariate normal
    /// counts element by element, each given the others. Counted rows are written out. The result may hold up to 500 million numbers.
    ///
    /// A discrete parameter that bears on one observation or a few, such as a mixture's label, is
    /// summed out given everything else, since cross-validation would otherwise be wrong. Where
    /// that cannot be done, the result is an [`InvalidModel`](Error::InvalidModel) error.
    pub fn log_likelihood(&self, model: &Model) -> Result<Self> {
        control::long_call(|| {
            let (pointwise, replay) = (model.pointwise()?, Replay::exact(self, model)?);
            let counts = model.counts();
            self.require_room_for(model, counts.iter().sum())?;
            self.map_model(&replay, model.written_observations(), &|model, values, out, _| {
                pointwise.write(model, values, &mut out[..counts.len()])?;
                // From the last row down, so that none is overwritten before it is copied.
                let mut end = out.len();
                for (row, &count) in counts.iter().enumerate().rev() {
                    let value = out[row];
                    out[end - count..end].fill(value);
                    end -= count;
                }
                Ok(())
            })
        })
    }

    /// What `score` makes of the [`log_likelihood`](Self::log_likelihood) of each of these observations,
    /// given in ascending order. Only a block of them is held at a time, by each thread.
    pub(crate) fn score_observations<T: Send>(
        &self,
        model: &Model,
        pointwise: &Pointwise,
        rows: &[usize],
        score: &Score<T>,
    ) -> Result<Vec<T>> {
        let replay = Replay::exact(self, model)?;
        // Each block reads all parameters, so with many of those it must be long too.
        let size =
            BLOCK_VALUES.div_ceil(self.total_draws().max(1)).max(model.parameters().len() / 16);
        let task = Task::begin("observations", Some(rows.len()));
        let of_block = |block: Range<usize>| {
            control::check()?;
            let rows = &rows[block];
            let part = pointwise.part(rows);
            let write: &Write = &|model, values, out, _| part.write(model, values, out);
            let traces = self
                .traces
                .iter()
                .map(|trace| replay.columns(trace, rows.len(), write))
                .collect::<Result<Vec<_>>>()?;
            let of_row = |(k, &row): (usize, _)| {
                control::check()?;
                task.add(1);
                score(row, &Vec::from_iter(traces.iter().map(|columns| &columns[k][..])))
            };
            rows.iter().enumerate().map(of_row).collect::<Result<Vec<T>>>()
        };
        let mut scores = Vec::with_capacity(rows.len());
        for block in in_parts(rows.len(), size, &of_block) {
            scores.extend(block?);
        }
        Ok(scores)
    }

    /// Gives `take` each draw of the [`posterior_predictive`](Self::posterior_predictive), and keeps none.
    #[cfg(feature = "plot")]
    pub(crate) fn stream_replicates(
        &self,
        model: &Model,
        take: &mut dyn FnMut(&[f64]),
    ) -> Result<()> {
        let (replay, mut row) = (
            Replay::new(self, model, &[], self.seed().unwrap_or(0))?,
            vec![0.0; model.outcome_count()],
        );
        let task = Task::begin("draws", Some(self.total_draws()));
        self.traces.iter().try_for_each(|trace| {
            let mut fill = replay.rows(trace, &replicate);
            for draw in 0..trace.len() {
                fill(draw, &mut row)?;
                take(&row);
                task.add(1);
            }
            Ok(())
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
        control::long_call(|| {
            model.require_writable()?;
            model.require_room(model.drawing_room(), "a prior draw")?;
            let (mut model, mut rng) = (model.clone(), generator(seed, PRIOR_PREDICTIVE));
            let (parameters, derived) = (model.parameters().len(), model.derived().len());
            let quantities = Schema::of_draws(&model).and(model.outcomes());
            require_count("the number of prior draws", draws, 1, MAX_VALUES / quantities.len())?;
            let job = format_args!("{draws} prior draws of {} quantities", quantities.len());
            require_room(draws * quantities.len() + model.working_room(), job, "take fewer")?;
            let task = Task::begin("draws", Some(draws));
            let drawn = tabulate(draws, quantities.len(), &mut |_, row| {
                control::check()?;
                task.add(1);
                let (values, rest) = row.split_at_mut(parameters);
                model
                    .draw(values, &mut rng)
                    .map_err(|cause| Error::invalid("the prior", "not one to draw from", cause))?;
                model.derive(values, &mut rest[..derived]);
                model.draw_outcomes(values, false, &mut rest[derived..], &mut rng);
                Ok(())
            })?;
            let trace = Trace { columns: drawn, transitions: draws as u64, ..Trace::default() };
            Ok(Self {
                quantities,
                statistics: Schema::default(),
                traces: vec![trace],
                provenance: None,
            })
        })
    }

    /// Refuses a result of the model with so many numbers for each draw, if it cannot be held.
    fn require_room_for(&self, model: &Model, width: usize) -> Result<()> {
        model.require_writable()?;
        if width == 0 {
            return Err(Error::invalid("the number of outcomes", 0, "`observe` one in the model"));
        }
        if self.total_draws() > MAX_VALUES / width {
            let remedy = format!("for {width} outcomes, thin it to at most {}", MAX_VALUES / width);
            return Err(Error::invalid("the chain's number of draws", self.total_draws(), remedy));
        }
        let draws = self.total_draws();
        let numbers =
            draws * (width + self.statistics.len()) + self.traces.len() * model.working_room();
        require_room(
            numbers,
            format_args!("{draws} draws of {width} quantities"),
            "`thin` the chain",
        )
    }

    /// The same chains and draws, with the quantities that `write` makes of each draw's
    /// parameters.
    fn map_model(&self, replay: &Replay, schema: Schema, write: &Write) -> Result<Self> {
        let width = schema.len();
        let task = Task::begin("draws", Some(self.total_draws()));
        let write: &Write = &|model, values, out, rng| {
            task.add(1);
            write(model, values, out, rng)
        };
        let traces = in_parallel(self.traces.len(), &|index| {
            replay.columns(&self.traces[index], width, write)
        });
        let mut traces = traces.into_iter().collect::<Result<Vec<_>>>()?.into_iter();
        Ok(self.rebuilt(schema, &mut |trace| {
            (traces.next().unwrap_or_default(), trace.statistics.clone())
        }))
    }
}
