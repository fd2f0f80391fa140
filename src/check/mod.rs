//! Tests that a sampler, a proposal or an exact conditional draws from the right distribution.
//!
//! A wrong sampler still prints plausible numbers, and no diagnostic of a run can tell. A
//! [`Check`] can: it starts many short chains at exact draws, which must then stay exact.

mod statistic;
mod tally;

use std::fmt;

use rand::SeedableRng;

pub use self::statistic::Statistic;
use self::tally::Tally;
use crate::control;
use crate::control::Task;
use crate::density::{LogDensity, Parameters};
use crate::error::require_count;
use crate::sampler::{Point, Sampler, Target, Warmup};
use crate::{Error, Generator, Result};

/// The exact draws that each quantity is ranked against.
const REFERENCE_DRAWS: usize = 1000;
const MOST_ELEMENTS: usize = 10_000;
/// The most pairs of an element and a datum.
const MOST_LINKS: usize = 100_000;
const MOST_REPEATS: usize = 10_000_000;

/// The settings of the [invariance](Self::invariance) check and of Geweke's
/// [joint](Self::joint) test.
///
/// Both warm the sampler up and freeze its tuning. They then restart it again and again from an
/// exact draw, and compare each [`Statistic`] before and after a few steps by a paired z-test.
/// A correct sampler fails for fewer than one seed in 10,000.
///
/// ```
/// use ergodic::check::Check;
/// use ergodic::prelude::*;
///
/// let beta = density(Parameters::new().interval("x", 0.0, 1.0), |x| (x[0] * (1.0 - x[0])).ln());
/// let exact = ergodic::rand_distr::Beta::new(2.0, 2.0).unwrap();
/// Check::new().invariance(&RandomWalk::new(), &beta, |x, rng| x[0] = rng.sample(exact))?;
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Check {
    restarts: usize,
    steps: usize,
    warmup: Option<usize>,
    seed: u64,
}

/// What a [`Check`] that passed has seen.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Passed {
    /// The statistic that changed most.
    pub statistic: Statistic,
    /// Its change, in standard errors.
    pub z_score: f64,
    /// The size of change that would have failed. It grows with the number of statistics.
    pub limit: f64,
}

impl fmt::Display for Passed {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { statistic, z_score, limit } = self;
        write!(
            formatter,
            "passed: {statistic} changed most, by {z_score:+.1} standard errors (limit {limit:.1})"
        )
    }
}

impl Default for Check {
    fn default() -> Self {
        Self { restarts: 20_000, steps: 20, warmup: None, seed: 0 }
    }
}

impl Check {
    /// 20,000 restarts of 20 steps each, from seed 0.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of short chains, from 1000 to ten million. Four times as many show a fault of
    /// half the size.
    pub fn restarts(mut self, restarts: usize) -> Self {
        self.restarts = restarts;
        self
    }

    /// The transitions of each short chain. A sampler that mixes slowly needs more.
    pub fn steps(mut self, steps: usize) -> Self {
        self.steps = steps;
        self
    }

    /// The warm-up transitions. By default the sampler decides.
    pub fn warmup(mut self, transitions: usize) -> Self {
        self.warmup = Some(transitions);
        self
    }

    /// The seed of all random numbers.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// Checks that `sampler` leaves `target` invariant. `exact` writes every element of an exact
    /// draw from the target, which may have up to 10,000.
    ///
    /// It fails with [`Error::NotInvariant`], which names the statistic that changed most, or
    /// with [`Error::NotMoving`].
    pub fn invariance(
        &self,
        sampler: &impl Sampler,
        target: &(impl LogDensity + Clone),
        mut exact: impl FnMut(&mut [f64], &mut Generator),
    ) -> Result<Passed> {
        control::long_call(|| {
            let mut rng = self.begin(target.parameters())?;
            let mut density = target.clone();
            let mut values = vec![0.0; target.parameters().len()];
            let mut draw = |values: &mut [f64], rng: &mut Generator| {
                // An element left as the last chain had it would hide any bias in it.
                values.fill(f64::NAN);
                exact(values, rng);
                let Some(index) = values.iter().position(|value| value.is_nan()) else {
                    return Ok(());
                };
                let what = format!("the exact draw of `{}`", target.parameters().names()[index]);
                Err(Error::invalid(what, "unwritten or NaN", "write every element in every call"))
            };
            draw(&mut values, &mut rng)?;
            let (mut point, mut state) = self.tune(sampler, &mut density, &values, &mut rng)?;
            self.compare(target.parameters(), 0, &mut rng, &mut |steps, [before, after], rng| {
                let target = &mut Target::new(&mut density, &mut point);
                draw(&mut values, rng)?;
                observe(target, &values, before)?;
                sampler.forget(&mut state);
                (0..steps).try_for_each(|_| sampler.step(&mut state, target, rng))?;
                values.copy_from_slice(target.point().values());
                observe(target, &values, after)
            })
        })
    }

    /// Geweke's (2004) joint test, for a posterior that you cannot draw from exactly.
    ///
    /// `prior` returns a draw of all the parameters from the prior. `simulate` draws data given
    /// the parameters, and returns the sampler and the posterior for those data, and the data
    /// themselves or numbers that summarise them. Simulating data and making a transition, in turn,
    /// must keep the joint distribution of parameters and data. So this also finds a density that
    /// does not fit the simulation, or that leaves out an observation. It fails as
    /// [`invariance`](Self::invariance) does.
    ///
    /// Every datum is paired with every element, in up to 100,000 pairs.
    ///
    /// ```
    /// use ergodic::check::Check;
    /// use ergodic::prelude::*;
    /// use ergodic::rand_distr::StandardNormal;
    ///
    /// Check::new().joint(
    ///     |rng| vec![rng.sample(StandardNormal)],
    ///     |mu, rng| {
    ///         let y = mu[0] + rng.sample::<f64, _>(StandardNormal);
    ///         let posterior = density(1, move |mu| -0.5 * (mu[0].powi(2) + (y - mu[0]).powi(2)));
    ///         (Slice::new(), posterior, vec![y])
    ///     },
    /// )?;
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn joint<S: Sampler, T: LogDensity>(
        &self,
        mut prior: impl FnMut(&mut Generator) -> Vec<f64>,
        mut simulate: impl FnMut(&[f64], &mut Generator) -> (S, T, Vec<f64>),
    ) -> Result<Passed> {
        control::long_call(|| {
            let mut first = Generator::seed_from_u64(self.seed);
            first.set_stream(1);
            let values = prior(&mut first);
            let (sampler, mut density, data) = simulate(&values, &mut first);
            let parameters = density.parameters().clone();
            let mut rng = self.begin(&parameters)?;
            let (count, most) = (data.len(), MOST_ELEMENTS.min(MOST_LINKS / parameters.len()));
            if !(1..=most).contains(&count) {
                let remedy =
                    format!("return from 1 to {most} data, or numbers that summarise them");
                return Err(Error::invalid("the number of simulated data", count, remedy));
            }
            let (mut point, mut state) = self.tune(&sampler, &mut density, &values, &mut rng)?;
            let settings = sampler.settings();
            self.compare(&parameters, count, &mut rng, &mut |steps, [before, after], rng| {
                let mut values = prior(rng);
                for step in 0..steps.max(1) {
                    let (sampler, mut density, data) = simulate(&values, rng);
                    if *density.parameters() != parameters
                        || data.len() != count
                        || (step == 0 && sampler.settings() != settings)
                    {
                        let remedy =
                            "return the same parameters, sampler settings and number of data";
                        return Err(Error::invalid("the simulated model", "changing", remedy));
                    }
                    if let Some(index) = data.iter().position(|datum| datum.is_nan()) {
                        let what = format!("the simulated `data[{index}]`");
                        return Err(Error::invalid(
                            what,
                            f64::NAN,
                            "return a number for every datum",
                        ));
                    }
                    // The parameters are compared with the same data before and after their update.
                    after[parameters.len() + 1..].copy_from_slice(&data);
                    if step == 0 {
                        before.copy_from_slice(after);
                    }
                    let target = &mut Target::new(&mut density, &mut point);
                    observe(target, &values, if step == 0 { before } else { after })?;
                    if steps > 0 {
                        sampler.forget(&mut state);
                        sampler.step(&mut state, target, rng)?;
                        values.copy_from_slice(target.point().values());
                    }
                    if step + 1 == steps {
                        observe(target, &values, after)?;
                    }
                }
                Ok(())
            })
        })
    }

    /// Checks the settings and makes the generator.
    fn begin(&self, parameters: &Parameters) -> Result<Generator> {
        require_count("restarts", self.restarts, 1000, MOST_REPEATS)?;
        require_count("steps", self.steps, 1, MOST_REPEATS)?;
        require_count("warmup", self.warmup.unwrap_or(0), 0, MOST_REPEATS)?;
        require_count("the number of parameter elements", parameters.len(), 1, MOST_ELEMENTS)?;
        Ok(Generator::seed_from_u64(self.seed))
    }

    fn tune<S: Sampler>(
        &self,
        sampler: &S,
        density: &mut dyn LogDensity,
        start: &[f64],
        rng: &mut Generator,
    ) -> Result<(Point, S::State)> {
        let mut point = Point::new(density, start)?;
        let target = &mut Target::new(density, &mut point);
        let mut state = sampler.start(target, rng)?;
        for iteration in 0..self.warmup.unwrap_or(MOST_REPEATS) {
            let warmup = Warmup { iteration, length: self.warmup };
            if sampler.warm_up(&mut state, target, warmup, rng)? && self.warmup.is_none() {
                break;
            }
        }
        Ok((point, state))
    }

    fn compare(
        &self,
        parameters: &Parameters,
        data: usize,
        rng: &mut Generator,
        restart: &mut Restart,
    ) -> Result<Passed> {
        let mut before = vec![0.0; parameters.len() + 1 + data];
        let mut after = before.clone();
        let mut reference = vec![Vec::new(); before.len()];
        for _ in 0..REFERENCE_DRAWS {
            restart(0, [&mut before, &mut after], rng)?;
            reference.iter_mut().zip(&before).for_each(|(column, &value)| column.push(value));
        }
        let mut tally = Tally::new(reference, parameters.len());
        let task = Task::begin("restarts", Some(self.restarts));
        for _ in 0..self.restarts {
            task.add(1);
            restart(self.steps, [&mut before, &mut after], rng)?;
            tally.add(&mut before, &mut after);
        }
        tally.verdict(parameters.names())
    }
}

/// Runs so many steps from a fresh exact draw, and writes the quantities before and after.
type Restart<'a> = dyn FnMut(usize, [&mut [f64]; 2], &mut Generator) -> Result<()> + 'a;

/// Moves to `values`, and writes them and their log density. That is evaluated afresh, as a
/// faulty sampler's own record of it cannot be trusted.
fn observe(target: &mut Target, values: &[f64], quantities: &mut [f64]) -> Result<()> {
    target.place(values)?;
    quantities[..values.len()].copy_from_slice(values);
    quantities[values.len()] = target.point().log_density_of_values();
    Ok(())
}
