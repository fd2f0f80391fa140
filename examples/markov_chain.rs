//! A Markov chain forgets where it started, which is why MCMC works.

use ergodic::Generator;
use ergodic::markov::TransitionMatrix;
use ergodic::rand::SeedableRng;

fn main() -> ergodic::Result<()> {
    // Tomorrow's weather after a sunny, a cloudy and a rainy day.
    let weather = TransitionMatrix::new(&[[0.8, 0.2, 0.0], [0.3, 0.4, 0.3], [0.0, 0.4, 0.6]])?;
    let (sunny, rainy) = ([1.0, 0.0, 0.0], [0.0, 0.0, 1.0]);

    println!("day  from a sunny day       from a rainy day");
    for day in [0, 1, 2, 4, 8, 16, 32] {
        let from_sunny = weather.distribution_after(&sunny, day)?;
        let from_rainy = weather.distribution_after(&rainy, day)?;
        println!("{day:3}  {from_sunny:.3?}  {from_rainy:.3?}");
    }

    let stationary = weather.stationary_distribution()?;
    println!("\nstationary distribution: {stationary:.3?}");
    println!("detailed balance: {}", weather.satisfies_detailed_balance(&stationary)?);
    let burn_in = weather.steps_to_stationarity(&rainy, 0.001)?;
    println!("burn-in from a rainy day, to within 0.001: {burn_in} days");

    // One long path spends its time in the same proportions.
    let path = weather.simulate(2, 100_000, &mut Generator::seed_from_u64(1))?;
    let kept = &path[burn_in as usize..];
    let share = |state| kept.iter().filter(|&&day| day == state).count() as f64 / kept.len() as f64;
    println!("shares of one simulated path: {:.3?}", [0, 1, 2].map(share));
    Ok(())
}
