//! Markov chains on finitely many states, where what MCMC relies on can be computed exactly.
//!
//! ```
//! use ergodic::markov::TransitionMatrix;
//!
//! let weather = TransitionMatrix::new(&[[0.9, 0.1], [0.5, 0.5]])?;
//! let stationary = weather.stationary_distribution()?;
//! assert!((stationary[0] - 5.0 / 6.0).abs() < 1e-15);
//! assert!(weather.satisfies_detailed_balance(&stationary)?);
//! assert_eq!(weather.steps_to_stationarity(&[0.0, 1.0], 0.01)?, 5);
//! # Ok::<(), ergodic::Error>(())
//! ```

mod classes;
mod stationary;

use rand::Rng;
use rand::distr::Distribution;
use rand::distr::weighted::WeightedIndex;

use crate::error::{Error, Result, require_count};
use crate::math::matrix::Matrix;
use crate::memory::require_room;
use classes::ClosedClass;

/// Time grows as the cube of the number of states.
const MOST_STATES: usize = 1024;
/// A path is kept in memory.
const LONGEST_PATH: usize = 100_000_000;
/// The relative error allowed in a sum of probabilities or a balance of flows.
const TOLERANCE: f64 = 1e-9;
/// A probability or a distance nearer to 0 than this may be rounding error.
const ROUNDING: f64 = 1e-12;

/// The checked probabilities of moving between states, which are numbered from 0.
///
/// Distributions over the states are slices of probabilities, checked as rows are.
#[derive(Clone, Debug, PartialEq)]
pub struct TransitionMatrix {
    /// A row holds one state's moves.
    moves: Matrix,
}

impl TransitionMatrix {
    /// Takes `rows[i][j]` as the probability of moving from state `i` to state `j`.
    ///
    /// The matrix must be square, with 1 to 1024 states. No entry may be negative beyond rounding,
    /// and each row must sum to 1 within 10⁻⁹.
    pub fn new(rows: &[impl AsRef<[f64]>]) -> Result<Self> {
        require_count("the number of states", rows.len(), 1, MOST_STATES)?;
        let row =
            |state: usize| checked(&format!("rows[{state}]"), rows[state].as_ref(), rows.len());
        let rows =
            (0..rows.len()).map(|state| Ok(row(state)?.entries)).collect::<Result<Vec<_>>>()?;
        Ok(Self { moves: Matrix { columns: rows.len(), entries: rows.concat() } })
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        self.moves.columns
    }

    /// The distribution after `steps` steps from `initial`. The cost grows as log(`steps`).
    ///
    /// ```
    /// let flip = ergodic::markov::TransitionMatrix::new(&[[0.0, 1.0], [1.0, 0.0]])?;
    /// assert_eq!(flip.distribution_after(&[1.0, 0.0], u64::MAX)?, [0.0, 1.0]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn distribution_after(&self, initial: &[f64], mut steps: u64) -> Result<Vec<f64>> {
        let mut distribution = checked("initial", initial, self.states())?;
        let mut power = self.moves.clone();
        // Squaring halves the steps left, at about the cost of one step for each state.
        while steps > self.states() as u64 {
            if steps % 2 == 1 {
                distribution = distribution.times(&power);
            }
            power = squared(&power);
            steps /= 2;
        }
        for _ in 0..steps {
            distribution = distribution.times(&power);
        }
        Ok(distribution.entries)
    }

    /// A random path: `start`, then the state after each of `steps` steps, 10⁸ at most.
    ///
    /// ```
    /// # use ergodic::rand::SeedableRng;
    /// # let mut rng = ergodic::Generator::seed_from_u64(1);
    /// let flip = ergodic::markov::TransitionMatrix::new(&[[0.0, 1.0], [1.0, 0.0]])?;
    /// assert_eq!(flip.simulate(1, 3, &mut rng)?, [1, 0, 1, 0]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn simulate(
        &self,
        start: usize,
        steps: usize,
        rng: &mut (impl Rng + ?Sized),
    ) -> Result<Vec<usize>> {
        require_count("start", start, 0, self.states() - 1)?;
        require_count("steps", steps, 0, LONGEST_PATH)?;
        require_room(steps, format_args!("a path of {steps} steps"), "simulate it in parts")?;
        let next: Vec<WeightedIndex<f64>> = (self.moves.rows())
            .map(|moves| WeightedIndex::new(moves.iter()).expect("the rows were checked"))
            .collect();
        let mut path = vec![start; steps + 1];
        for step in 0..steps {
            path[step + 1] = next[path[step]].sample(rng);
        }
        Ok(path)
    }

    /// The distribution that a step leaves unchanged, or [`Error::StationaryNotUnique`].
    ///
    /// States that the chain leaves for good get exactly 0. Every other probability has nearly full
    /// relative precision, even if the chain is periodic or its parts barely connect.
    pub fn stationary_distribution(&self) -> Result<Vec<f64>> {
        Ok(stationary::solve(&self.moves, &ClosedClass::only(&self.moves)?.states))
    }

    /// Whether, under `distribution`, the flow from each state to each other equals the flow back,
    /// to a relative 10⁻⁹. If so, `distribution` is stationary and the chain is reversible.
    pub fn satisfies_detailed_balance(&self, distribution: &[f64]) -> Result<bool> {
        let distribution = checked("distribution", distribution, self.states())?;
        let flow = |from: usize, to: usize| distribution.entries[from] * self.moves[(from, to)];
        let balanced = |a: f64, b: f64| (a - b).abs() <= TOLERANCE * a.max(b) + f64::MIN_POSITIVE;
        Ok((0..self.states()).all(|i| (0..i).all(|j| balanced(flow(i, j), flow(j, i)))))
    }

    /// The fewest steps that bring `initial` within `distance` of the stationary distribution:
    /// the burn-in that this start needs.
    ///
    /// The distance is total variation, the largest error in the probability of any event, and is
    /// at least 10⁻¹² and below 1. It is an error for the chain to be [periodic](Error::Periodic),
    /// to have several stationary distributions, or to need more than 2⁶³ steps.
    pub fn steps_to_stationarity(&self, initial: &[f64], distance: f64) -> Result<u64> {
        let initial = checked("initial", initial, self.states())?;
        self.steps_to_settle(initial, distance)
    }

    /// [`steps_to_stationarity`](Self::steps_to_stationarity) from the worst start.
    ///
    /// ```
    /// let sticky = ergodic::markov::TransitionMatrix::new(&[[0.99, 0.01], [0.01, 0.99]])?;
    /// assert_eq!(sticky.mixing_time(0.25)?, 35);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn mixing_time(&self, distance: f64) -> Result<u64> {
        self.steps_to_settle(Matrix::identity(self.states()), distance)
    }

    /// The fewest steps that bring every row of `starts` within `distance` of stationarity.
    fn steps_to_settle(&self, mut starts: Matrix, distance: f64) -> Result<u64> {
        let invalid = |remedy| Error::invalid("distance", format!("{distance:?}"), remedy);
        if !(ROUNDING..1.0).contains(&distance) {
            return Err(invalid("give a number of at least 1e-12 and below 1"));
        }
        let class = ClosedClass::only(&self.moves)?;
        if class.period > 1 {
            return Err(Error::Periodic { period: class.period });
        }
        let stationary = stationary::solve(&self.moves, &class.states);
        let gap = |row: &[f64]| {
            row.iter().zip(&stationary).map(|(p, q)| 0.5 * (p - q).abs()).sum::<f64>()
        };
        let settled = |distributions: &Matrix| distributions.rows().all(|row| gap(row) <= distance);
        if settled(&starts) {
            return Ok(0);
        }

        // The distance never grows, so double the steps until they are enough, then bisect.
        let mut powers = Vec::new();
        let mut power = self.moves.clone();
        while !settled(&starts.times(&power)) {
            if powers.len() == 63 {
                return Err(invalid(
                    "it takes over 2^63 steps to reach; connect the states better",
                ));
            }
            let next = squared(&power);
            powers.push(std::mem::replace(&mut power, next));
        }
        let mut too_few = 0;
        for (doublings, power) in powers.iter().enumerate().rev() {
            let later = starts.times(power);
            if !settled(&later) {
                starts = later;
                too_few += 1 << doublings;
            }
        }
        Ok(too_few + 1)
    }
}

/// Checks a distribution over the states and takes the rounding error out of its sum.
fn checked(name: &str, probabilities: &[f64], states: usize) -> Result<Matrix> {
    if probabilities.len() != states {
        let remedy = format!("give one probability for each of the {states} states");
        return Err(Error::invalid(format!("the length of {name}"), probabilities.len(), remedy));
    }
    // One minus the rest of a row often rounds to just below 0.
    let possible = -ROUNDING..=1.0 + TOLERANCE;
    if let Some(state) = probabilities.iter().position(|p| !possible.contains(p)) {
        let remedy = "give a probability from 0 to 1";
        return Err(Error::invalid(format!("{name}[{state}]"), probabilities[state], remedy));
    }
    let sum: f64 = probabilities.iter().map(|p| p.max(0.0)).sum();
    if (sum - 1.0).abs() > TOLERANCE {
        let remedy = "give probabilities that sum to 1, with one row for each state moved from";
        return Err(Error::invalid(format!("the sum of {name}"), sum, remedy));
    }
    Ok(Matrix::from_fn(1, states, &|_, state| probabilities[state].max(0.0) / sum))
}

/// The moves of twice as many steps. Without rescaling, each squaring would double the rounding
/// error in the sums.
fn squared(moves: &Matrix) -> Matrix {
    let mut square = moves.times(moves);
    for row in square.rows_mut() {
        let sum: f64 = row.iter().sum();
        row.iter_mut().for_each(|p| *p /= sum);
    }
    square
}
