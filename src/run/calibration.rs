//! Simulation-based calibration (Talts, Betancourt, Simpson, Vehtari and Gelman, 2018).

use std::fmt;

use rand::RngExt;

use super::sample::sample;
use crate::chain::{Chain, Named, position};
use crate::control;
use crate::control::{Task, guard};
use crate::density::{LogDensity, Prior};
use crate::error::{list, require_count};
use crate::math::stream::generator;
use crate::math::threads::in_parallel;
use crate::model::Model;
use crate::{Error, Result};

/// The draws that each truth is ranked among. A converged run has four times as many effective ones.
const DRAWS: usize = 99;
/// The chance that a right model fails.
const FALSE_ALARM: f64 = 0.01;
/// Fits fail for some truths more than for others, so more than this share would bend the ranks.
const MOST_REFUSED: f64 = 0.05;
const SHOWN_FAILURES: usize = 5;

/// What [`calibrate`] returns. It prints as a verdict.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Calibration {
    /// The share of each fit's posterior that lies below the truth. That is for each parameter and derived quantity of both models,
    /// for the `log likelihood`, and for the `distance of replicates` that the simulator makes from its data. They are uniform if all is right.
    pub ranks: Named<Vec<f64>>,
    /// The chance of ranks so far from uniform, by Neyman's smooth test of order 4.
    pub p_values: Named<f64>,
    /// The number of fits that failed or did not converge, and are left out.
    pub refused: usize,
    /// Each fit that is left out, with the cause. These are the refused ones, and those whose
    /// data were too extreme for an `f64`.
    pub failures: Vec<FailedFit>,
}

/// A fit that a [`Calibration`] has no ranks from.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct FailedFit {
    /// Its number, from 0. That draw of `Chain::prior_predictive(simulator, fits, seed)` has its
    /// parameters and its data.
    pub number: usize,
    /// What went wrong.
    pub cause: String,
}

/// Whether a simulated value stands for one that is nearer to a bound than an `f64` can be.
fn is_saturated(value: f64) -> bool {
    [0.0_f64.next_up(), 1.0_f64.next_down(), f64::MAX].contains(&value.abs())
}

/// Checks a model against data simulated from a prior, in so many `fits`.
///
/// Each time, parameters and outcomes are drawn from the prior of `simulator`. `fit` gets all the
/// outcomes, in the order of their statements and with counted rows written out, and builds the model to sample. Quantities are
/// matched by name, and those that a fit lacks are left out. If the two agree, each truth is a draw like any other from its posterior.
///
/// A fit that fails is listed among the [`failures`](Calibration::failures), and the others go on.
/// Only if every one ends in an error is that returned.
///
/// ```
/// use ergodic::prelude::*;
/// use ergodic::run::calibrate;
///
/// let model = |y: &[f64], sigma: f64| Model::build(|m| m.observe("y", y, normal(m.param("mean", normal(0.0, 5.0)), sigma)));
/// let simulator = model(&[0.0; 5], 2.0)?;
/// assert!(calibrate(&simulator, |y| model(y, 2.0), 100, 1)?.passes());
/// // The variance, where the standard deviation belongs.
/// assert!(!calibrate(&simulator, |y| model(y, 4.0), 100, 1)?.passes());
/// # Ok::<(), ergodic::Error>(())
/// ```
pub fn calibrate(
    simulator: &Model,
    fit: impl Fn(&[f64]) -> Result<Model> + Sync,
    fits: usize,
    seed: u64,
) -> Result<Calibration> {
    control::long_call(|| {
        require_count("the number of fits", fits, 20, 100_000)?;
        let truths = Chain::prior_predictive(simulator, fits, seed)?;
        let (all, count) = (
            Vec::from_iter(0..truths.quantities.len()),
            simulator.parameters().len() + simulator.derived().len(),
        );
        let observed = simulator.observed_outcomes();
        let ranks_of = |number: usize| {
            control::limits().require_unreached()?;
            let truth = truths.traces[0].draw(number, &all);
            let mut model = fit(&truth[count..])?;
            let rng = &mut generator(seed, number as u64);
            let chain = sample(&model).seed(rng.random()).run_nested()?;
            let (length, noise, mut simulator) =
                (chain.view().common_length(), rng.random(), simulator.clone());
            let places = (0..DRAWS).map(|k| k * chain.chain_count() * length / DRAWS);
            // The rank of a function of some quantities, given their columns among the truths and the draws.
            let mut rank = |columns: [Result<Vec<usize>>; 2],
                            function: &mut dyn FnMut(&[f64]) -> f64| {
                let [Ok(of_truth), Ok(of_draws)] = columns else { return None };
                let truth = function(&truths.traces[0].draw(number, &of_truth));
                let draws = places
                    .clone()
                    .take_while(|_| !control::must_stop())
                    .map(|k| function(&chain.traces[k / length].draw(k % length, &of_draws)));
                let (below, above) = draws.fold((0, 0), |(a, b), x| {
                    (a + usize::from(x < truth), b + usize::from(x > truth))
                });
                // Ties are broken at random, which also makes the rank continuous.
                Some(
                    rng.random_range(below as f64..(DRAWS + 1 - above) as f64) / (DRAWS + 1) as f64,
                )
            };
            let both = [&truths, &chain];
            let named =
                |name: &String| both.map(|x| position(&x.quantities, name).map(|k| vec![k]));
            let mut ranks = Vec::from_iter(
                truths.quantities.names[..count]
                    .iter()
                    .map(|name| rank(named(name), &mut |x| x[0])),
            );
            let of_model = |model: &Model| both.map(|x| x.parameter_columns(model.parameters()));
            ranks.push(rank(of_model(&model), &mut |values| {
                model.log_likelihood(values).unwrap_or(f64::NAN)
            }));
            // A fit that ignores data passes all those. Here the truth lies nearer to the data than its draws do.
            let mut replicate = truth[count..].to_vec();
            ranks.push(rank(of_model(&simulator), &mut |values| {
                simulator.draw_outcomes(values, false, &mut replicate, &mut generator(noise, 0));
                let each = observed.iter().flat_map(|own| own.places.iter().zip(&own.weights));
                each.map(|(&k, weight)| weight * (replicate[k] - truth[count + k]).abs()).sum()
            }));
            Ok(ranks)
        };
        // A fit would take such a value at its word. To choose fits by their data alone bends no rank.
        let saturated = |number: usize| {
            let mut columns = observed.iter().flat_map(|own| &own.places).map(|k| count + k);
            columns.find(|&column| is_saturated(truths.traces[0].columns[column][number]))
        };
        let outcome = |number| match saturated(number) {
            Some(column) => Outcome::Saturated(column),
            None => match guard(|| ranks_of(number)) {
                Ok(ranks) => Outcome::Ranked(ranks),
                // The draws of many runs would fill the memory.
                Err(Error::NotConverged { cause, .. }) => Outcome::NotConverged(cause),
                Err(Error::ChainFailed { source, .. }) => Outcome::Failed(*source),
                Err(error) => Outcome::Failed(error),
            },
        };
        let task = Task::begin("fits", Some(fits));
        let results = in_parallel(fits, &|number| {
            let outcome = outcome(number);
            task.add(1);
            outcome
        });
        let mut found = Vec::new();
        let mut failures = Vec::new();
        let mut errors = Vec::new();
        let mut refused = 0;
        for (number, result) in results.into_iter().enumerate() {
            let cause = match result {
                Outcome::Ranked(ranks) => {
                    found.push(ranks);
                    continue;
                }
                Outcome::Saturated(column) => format!(
                    "`{}` was simulated nearer to a bound than an f64 can be; narrow the priors that allow that",
                    truths.quantities.names[column]
                ),
                Outcome::NotConverged(cause) => {
                    refused += 1;
                    format!("it did not converge: {}", cause.replace('\n', "; "))
                }
                Outcome::Failed(error) => {
                    refused += 1;
                    let cause = error.to_string();
                    errors.push(error);
                    cause
                }
            };
            failures.push(FailedFit { number, cause });
        }
        if found.is_empty() && !errors.is_empty() && errors.len() == refused {
            return Err(errors.swap_remove(0));
        }
        let names = truths.quantities.names[..count]
            .iter()
            .map(String::as_str)
            .chain(["log likelihood", "distance of replicates"]);
        let in_all_fits = |(k, name): (usize, &str)| {
            Some((name.to_owned(), found.iter().map(|fit| fit[k]).collect::<Option<Vec<_>>>()?))
        };
        let ranks = Named::new(names.enumerate().filter_map(in_all_fits));
        if ranks.values().is_empty() {
            let remedy = "name them alike in both, or add `derived` ones";
            return Err(Error::invalid(
                "the number of quantities that the fits share with the simulator",
                0,
                remedy,
            ));
        }
        let p_values = ranks
            .with_values(ranks.values().iter().map(|ranks| chance_if_uniform(ranks)).collect());
        Ok(Calibration { ranks, p_values, refused, failures })
    })
}

/// What became of one set of simulated data.
enum Outcome {
    /// The rank of each quantity that the fit has.
    Ranked(Vec<Option<f64>>),
    /// The column of a value that an `f64` could not hold.
    Saturated(usize),
    NotConverged(String),
    Failed(Error),
}

/// The scaled means of the first four Legendre polynomials are independent and normal under uniformity.
fn chance_if_uniform(ranks: &[f64]) -> f64 {
    let mut sums = [0.0; 4];
    for x in ranks.iter().map(|rank| 2.0 * rank - 1.0) {
        let (mut before, mut now) = (1.0, x);
        for (n, sum) in (1..).map(f64::from).zip(&mut sums) {
            *sum += now * (2.0 * n + 1.0).sqrt();
            (before, now) = (now, ((2.0 * n + 1.0) * x * now - n * before) / (n + 1.0));
        }
    }
    let half = 0.5 * sums.iter().map(|sum| sum * sum).sum::<f64>() / ranks.len() as f64;
    (1.0 + half) * (-half).exp()
}

impl Calibration {
    /// Whether no quantity's ranks are suspect, at most one fit in twenty was refused, and at least
    /// half gave ranks. A right model fails about once in a hundred times, however many quantities it has.
    pub fn passes(&self) -> bool {
        self.suspects().next().is_none()
            && self.refused as f64 <= MOST_REFUSED * self.fits() as f64
            && 2 * self.failures.len() <= self.fits()
    }

    fn fits(&self) -> usize {
        self.failures.len() + self.ranks.values()[0].len()
    }

    fn suspects(&self) -> impl Iterator<Item = String> {
        let least = FALSE_ALARM / self.p_values.values().len() as f64;
        self.p_values.iter().filter(move |x| *x.1 < least).map(|x| x.0.to_owned())
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "Calibration {}. It ranked {} quantities in {} fits, of which {} gave no ranks.",
            if self.passes() { "passes" } else { "fails" },
            self.ranks.values().len(),
            self.fits(),
            self.failures.len(),
        )?;
        if self.suspects().next().is_some() {
            write!(formatter, " These ranks are not uniform: {}.", list(self.suspects()))?;
        }
        for FailedFit { number, cause } in self.failures.iter().take(SHOWN_FAILURES) {
            write!(formatter, "\nFit {number}: {cause}")?;
        }
        if self.failures.len() > SHOWN_FAILURES {
            write!(formatter, "\nThe others are in `failures`.")?;
        }
        Ok(())
    }
}
