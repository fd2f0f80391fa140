//! Whether the observations lie uniformly in their leave-one-out predictive distributions.

use rand::RngExt;
use rand_distr::Binomial;

use super::Plot;
use super::axis::short;
use super::figure::Figure;
use super::uniformity::{STEPS, excess_panel};
use crate::chain::Chain;
use crate::compare::Pit;
use crate::math::stream::{POSTERIOR_PREDICTIVE, generator};
use crate::model::{Model, OutcomeRow};
use crate::{Generator, Result, control, stats};

/// The share of uniform samples whose whole curve stays within the band.
const LEVEL: f64 = 0.95;
/// So many samples find that share to 0.005.
const SAMPLES: usize = 2000;

impl Chain {
    /// Checks that the predictions of an outcome are calibrated. If they are, the chance of a value
    /// below each observation, by a fit without it, is uniform: its LOO-PIT.
    ///
    /// The curve is the distribution function of these chances less the uniform one, and the band holds
    /// the whole curve for 95% of uniform samples. A rise and then a dip means predictions that are too
    /// narrow, and the reverse too wide. A hump means that they are too high, and a dip too low.
    ///
    /// A discrete or censored value has a range of chances, from which one is drawn at random. It is
    /// an error for vectors and angles, and in a model with a discrete label for each observation.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let model = Model::build(|m| {
    ///     m.observe("calls", [3, 5, 4, 0, 6, 2, 4, 3], poisson(m.param("rate", gamma(2.0, 0.5))));
    /// })?;
    /// let chain = sample(&model).seed(1).run()?;
    /// assert!(chain.plot_loo_pit(&model, "calls")?.svg().contains("stays within"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_loo_pit(&self, model: &Model, outcome: &str) -> Result<Plot> {
        control::long_call(|| {
            let label = format!("LOO-PIT of {}", short(outcome));
            let outcome = model.observed_outcome(outcome)?;
            let (rows, pits) = (&outcome.rows, self.loo_pits(model, &outcome)?);
            // The streams of the replicates are numbered by row.
            let stream = POSTERIOR_PREDICTIVE | rows.len() as u64;
            let rng = &mut generator(self.seed().unwrap_or(0), stream);
            let shares = distribution_function(rows, &pits, rng);

            let count = effective_count(rows);
            let limit = simultaneous_limit(count.round() as u64);
            let mut panel = excess_panel(&label, &shares, count, limit);
            let is_inside = largest_excess(&shares, count) <= limit;
            let observations: usize = rows.iter().map(|row| row.count).sum();
            panel.caption = vec![format!(
                "The curve of {observations} observations {} the simultaneous {}% band",
                if is_inside { "stays within" } else { "leaves" },
                100.0 * LEVEL
            )];
            let doubtful = rows.iter().zip(&pits).filter(|(_, pit)| pit.is_doubtful);
            let doubtful: usize = doubtful.map(|(row, _)| row.count).sum();
            let note = format!(
                "Pareto k is too high for {doubtful} of them, so their values are unreliable."
            );
            let figure = Figure::grid("Leave-one-out calibration", vec![panel], 1);
            Ok(figure.note((doubtful > 0).then_some(note)).render_of(self))
        })
    }
}

/// The weighted share of the observations up to each step, each at a random place in its range.
fn distribution_function(rows: &[OutcomeRow], pits: &[Pit], rng: &mut Generator) -> Vec<f64> {
    let mut shares = vec![0.0; STEPS + 1];
    for (row, pit) in rows.iter().zip(pits) {
        for _ in 0..row.count {
            let value = pit.below + rng.random::<f64>() * (pit.at_most - pit.below);
            let step = (value * STEPS as f64).ceil() as usize;
            shares[step.clamp(1, STEPS)] += row.weight;
        }
    }
    for step in 1..=STEPS {
        shares[step] += shares[step - 1];
    }
    Vec::from_iter(shares.iter().map(|share| share / shares[STEPS]))
}

/// The number of observations of equal weight whose distribution function would vary as much.
fn effective_count(rows: &[OutcomeRow]) -> f64 {
    let largest = rows.iter().map(|row| row.weight).fold(0.0, f64::max);
    let sum_of = |power| -> f64 {
        rows.iter().map(|row| row.count as f64 * (row.weight / largest).powi(power)).sum()
    };
    sum_of(1).powi(2) / sum_of(2)
}

/// The farthest that a distribution function of so many values is from uniform, in standard errors.
fn largest_excess(shares: &[f64], count: f64) -> f64 {
    let at_step = |step: usize| {
        let x = step as f64 / STEPS as f64;
        (shares[step] - x).abs() / (x * (1.0 - x) / count).sqrt()
    };
    (1..STEPS).map(at_step).fold(0.0, f64::max)
}

/// The [`largest_excess`] that uniform samples of this size stay within. Only the count in each step is drawn.
fn simultaneous_limit(count: u64) -> f64 {
    let rng = &mut generator(0, 0);
    let mut excesses = Vec::with_capacity(SAMPLES);
    let mut shares = vec![0.0; STEPS + 1];
    for _ in 0..SAMPLES {
        let mut below = 0;
        for (step, share) in shares.iter_mut().enumerate().skip(1) {
            let chance = 1.0 / (STEPS + 1 - step) as f64;
            below += rng.sample(Binomial::new(count - below, chance).expect("it is a chance"));
            *share = below as f64 / count as f64;
        }
        excesses.push(largest_excess(&shares, count as f64));
    }
    // Few values have few possible curves, and one on the edge is inside whatever the rounding.
    stats::quantile(&stats::sorted(&[&excesses]), LEVEL) * (1.0 + 1e-9)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::special::normal_cdf;
    use crate::prelude::*;

    const DRAWS: usize = 40_000;

    fn independent(name: &str, distribution: impl rand_distr::Distribution<f64>) -> Chain {
        let draws = generator(1, 0).sample_iter(distribution).take(DRAWS);
        Chain::from_draws([name], vec![draws.map(|x| vec![x]).collect()]).unwrap()
    }

    fn pits(chain: &Chain, model: &Model, outcome: &str) -> Vec<Pit> {
        chain.loo_pits(model, &model.observed_outcome(outcome).unwrap()).unwrap()
    }

    /// The weights of these tests are worth at least half the draws.
    #[track_caller]
    fn assert_chance(found: f64, expected: f64) {
        let error = (expected * (1.0 - expected) / (DRAWS / 2) as f64).sqrt();
        assert!((found - expected).abs() <= 4.0 * error + 1e-12, "{found} for {expected}");
    }

    #[test]
    fn a_normal_mean_gives_the_chances_of_its_closed_form() {
        // There are two blocks, an earlier outcome and a gap.
        let mut y = Vec::from_iter((0..30).map(|k| Some(1.8 * f64::from(k).sin())));
        y[3] = None;
        let model = Model::build(|m| {
            let mean = m.param("mean", flat());
            m.observe("first", [0.0], normal(mean, 1.0));
            m.observe("y", &y, normal(mean, 1.0));
        })
        .unwrap();
        let total: f64 = y.iter().flatten().sum();
        let posterior = rand_distr::Normal::new(total / 30.0, 30_f64.sqrt().recip()).unwrap();
        let found = pits(&independent("mean", posterior), &model, "y");
        assert_eq!(found.len(), 29);
        for (pit, y) in found.iter().zip(y.iter().flatten()) {
            assert_chance(
                pit.below,
                normal_cdf((y - (total - y) / 29.0) / (30.0_f64 / 29.0).sqrt()),
            );
            assert_eq!(pit.below, pit.at_most);
        }
    }

    #[test]
    fn a_censored_row_has_the_range_beyond_its_limit() {
        let times = [0.5, 2.0, 1.2, 0.1, 1.5, 0.8];
        let censored = [false, true, false, false, true, false];
        let model = Model::build(|m| {
            let lifetime = exponential(m.param("rate", gamma(6.0, 6.0)));
            m.observe("t", times, lifetime.right_censored(censored));
        })
        .unwrap();
        let (shape, rate) = (10.0, 12.1);
        let chain = independent("rate", rand_distr::Gamma::new(shape, 1.0 / rate).unwrap());
        for (k, pit) in pits(&chain, &model, "t").iter().enumerate() {
            let events = if censored[k] { shape } else { shape - 1.0 };
            let below = 1.0 - ((rate - times[k]) / rate).powf(events);
            assert_chance(pit.below, below);
            assert_chance(pit.at_most, if censored[k] { 1.0 } else { below });
        }
    }

    #[test]
    fn an_interval_has_the_range_between_its_ends() {
        // With q = exp(−rate), the intervals have the chances q (1 − q) and 1 − q.
        let model = Model::build(|m| {
            let wait = exponential(-m.param("q", beta(8.0, 8.0)).ln());
            m.observe("t", [1.0, 0.0], wait.interval_censored([2.0, 1.0]));
        })
        .unwrap();
        let found = pits(&independent("q", rand_distr::Beta::new(9.0, 10.0).unwrap()), &model, "t");
        assert_chance(found[0].below, 9.0 / 17.0);
        assert_chance(found[0].at_most, 1.0 - 8.0 / 17.0 * 9.0 / 18.0);
    }

    #[test]
    fn a_counted_row_leaves_out_one_copy() {
        let model = Model::build(|m| {
            m.observe("y", [0, 1], bernoulli(m.param("p", beta(2.0, 2.0))).counted([6, 4]));
        })
        .unwrap();
        let found = pits(&independent("p", rand_distr::Beta::new(6.0, 8.0).unwrap()), &model, "y");
        assert_chance(found[0].below, 0.0);
        assert_chance(found[0].at_most, 7.0 / 13.0);
        assert_chance(found[1].below, 8.0 / 13.0);
        assert_chance(found[1].at_most, 1.0);
    }

    #[test]
    fn the_band_holds_its_share_of_uniform_samples() {
        let (rng, trials) = (&mut generator(2, 0), 4000);
        let row =
            OutcomeRow { draw: 0, observation: 0, value: 0.0, upper: 0.0, count: 0, weight: 1.0 };
        let whole_range = [Pit { below: 0.0, at_most: 1.0, is_doubtful: false }];
        for count in [30, 1000] {
            let limit = simultaneous_limit(count as u64);
            let is_inside = |_: &usize| {
                let shares =
                    distribution_function(&[OutcomeRow { count, ..row }], &whole_range, rng);
                largest_excess(&shares, count as f64) <= limit
            };
            let share = (0..trials).filter(is_inside).count() as f64 / trials as f64;
            let error =
                (LEVEL * (1.0 - LEVEL) * (1.0 / trials as f64 + 1.0 / SAMPLES as f64)).sqrt();
            assert!((share - LEVEL).abs() < 4.0 * error, "{share} of samples of {count}");
        }
    }
}
