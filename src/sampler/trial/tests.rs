//! Trials of made-up kernels on a standard normal, whose cost and mixing are known.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::*;
use crate::Generator;
use crate::density::{Point, density};
use crate::math::stream::generator;

const DIMENSION: usize = 30;
const SEEDS: u64 = 20;

/// An autoregression that takes so many values of the density, at half a step each.
#[derive(Clone, Copy)]
struct Kernel {
    /// The autocorrelation of the first coordinate, and of the others.
    first: f64,
    others: f64,
    values: usize,
}

impl Kernel {
    const fn independent(values: usize) -> Self {
        Self { first: 0.0, others: 0.0, values }
    }

    fn step(self, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let mut position = target.point().position().to_vec();
        for (k, x) in position.iter_mut().enumerate() {
            let correlation = if k == 0 { self.first } else { self.others };
            let noise: f64 = rng.sample(StandardNormal);
            *x = correlation * *x + (1.0 - correlation * correlation).sqrt() * noise;
        }
        for _ in 0..self.values {
            let log_density = target.log_density(&position)?;
            target.move_to(&position, log_density);
        }
        Ok(())
    }
}

/// A whole trial, in which no entrant ever ends its tuning. Also gives what tuning has cost.
fn hold(kernels: &[Kernel], entrants: Vec<Entrant>, seed: u64) -> (Trial, f64) {
    let mut normal = density(DIMENSION, |x| -0.5 * dot(x, x));
    let rng = &mut generator(seed, 0);
    let start = [(); DIMENSION].map(|()| rng.sample(StandardNormal));
    let mut point = Point::new(&mut normal, &start).unwrap();
    let target = &mut Target::new(&mut normal, &mut point);
    let mut trial = Trial::new(entrants, 0.0, 1);
    let mut tuning = 0.0;
    while let Some(index) = trial.next() {
        if trial.kernel(index).is_tuning() {
            trial.tune(index, 1.0, false);
            tuning += 1.0;
        } else {
            trial.run(index, target, |target| kernels[index].step(target, rng)).unwrap();
        }
    }
    (trial, tuning)
}

/// The mean over seeds of the first kernel's share.
fn first_share(kernels: [Kernel; 2]) -> f64 {
    let share = |seed| hold(&kernels, vec![Entrant::ready(0.5); 2], seed).0.shares()[0];
    (0..SEEDS).map(share).sum::<f64>() / SEEDS as f64
}

#[test]
fn a_kernel_that_costs_much_more_for_the_same_draws_is_dropped() {
    assert!(first_share([Kernel::independent(2), Kernel::independent(10)]) > 0.95);
}

#[test]
fn equal_kernels_are_mixed() {
    // The first wins ties for a turn, and so is measured better.
    let share = first_share([Kernel::independent(2); 2]);
    assert!((0.15..0.85).contains(&share), "{share}");
}

#[test]
fn one_slow_coordinate_among_many_outweighs_a_lower_cost() {
    // Its first coordinate takes 39 transitions for an effective draw.
    let cheap = Kernel { first: 0.95, others: 0.0, values: 2 };
    assert!(first_share([Kernel::independent(8), cheap]) > 0.8);
}

#[test]
fn kernels_that_move_different_coordinates_both_keep_a_share() {
    let first = Kernel { first: 0.0, others: 1.0, values: 2 };
    let others = Kernel { first: 1.0, others: 0.0, values: 2 };
    for seed in 0..SEEDS {
        let (trial, _) = hold(&[first, others], vec![Entrant::ready(0.5); 2], seed);
        assert!(trial.shares().iter().all(|&share| share > 0.1), "{:?}", trial.shares());
    }
}

#[test]
fn a_kernel_that_cannot_win_is_never_run_and_as_a_safeguard_gets_its_share_of_the_cost() {
    let kernels = [Kernel::independent(2), Kernel::independent(20)];
    let (trial, _) = hold(&kernels, vec![Entrant::ready(1.0), Entrant::ready(10.0)], 1);
    assert_eq!(trial.kernel(1).transitions, 0);
    let chances = trial.chances(Safeguard::of(1));
    approx::assert_relative_eq!(10.0 * chances[1] / (chances[0] + 10.0 * chances[1]), SAFE_SHARE);
}

#[test]
fn tuning_is_given_up_in_proportion_to_what_it_could_gain() {
    let spent = |values| {
        let entrants = vec![Entrant::ready(1.0), Entrant::untuned(1.0, 200.0)];
        hold(&[Kernel::independent(values)], entrants, 1).1
    };
    // The leader's effective draws cost 1 and 11 steps, so 200 of them could save 0 and 2000.
    assert!(spent(2) <= 200.0, "{}", spent(2));
    assert!((2000.0..4000.0).contains(&spent(22)), "{}", spent(22));
}

#[test]
fn a_trial_of_kernels_that_never_move_ends() {
    let still = Kernel { first: 1.0, others: 1.0, values: 1 };
    let (trial, _) = hold(&[still; 2], vec![Entrant::ready(0.5); 2], 1);
    assert_eq!(trial.transitions(), LONGEST);
    assert_eq!(trial.shares(), [0.5; 2]);
}
