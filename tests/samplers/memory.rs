//! What steps and runs allocate.

use allocation_counter::measure;
use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::sampler::{Automatic, Point, Target, Warmup};
use rand::SeedableRng;

use crate::normal_step;
use crate::targets::*;

#[track_caller]
fn assert_steps_allocate_nothing(sampler: impl Sampler) {
    for mut density in [correlated(5, 0.9), gammas(5, 3.0), three_shares()] {
        let rng = &mut Generator::seed_from_u64(1);
        let start = density.starts(1).remove(0);
        let mut point = Point::new(&mut density, &start).unwrap();
        let target = &mut Target::new(&mut density, &mut point);
        let mut state = sampler.start(target, rng).unwrap();
        for iteration in 0..300 {
            let warmup = Warmup { iteration, length: Some(300) };
            sampler.warm_up(&mut state, target, warmup, rng).unwrap();
        }
        let used =
            measure(|| (0..300).for_each(|_| sampler.step(&mut state, target, rng).unwrap()));
        assert_eq!(used.count_total, 0, "{:?}", target.parameters());
    }
}

#[test]
fn a_step_allocates_nothing() {
    assert_steps_allocate_nothing(Nuts::new());
    assert_steps_allocate_nothing(Hmc::new());
    assert_steps_allocate_nothing(Automatic::new());
    assert_steps_allocate_nothing(Slice::new());
    assert_steps_allocate_nothing(RandomWalk::new());
    assert_steps_allocate_nothing(normal_step());
    assert_steps_allocate_nothing(Gibbs::new().block(["x"], Nuts::new()));
}

#[test]
fn thinned_draws_are_never_stored() {
    let target = density(100, |x| -0.5 * x.iter().map(|x| x * x).sum::<f64>());
    let run = RandomWalk::new().on(&target).chains(1).thin(1000).draws(1000).seed(1);
    let used = measure(|| assert_eq!(run.run().unwrap().total_draws(), 1000));
    assert!((800_000..20_000_000).contains(&used.bytes_max), "{used:?}");
}

#[test]
fn a_stored_value_takes_eight_bytes() {
    let target = standard_normal(5);
    let run = Nuts::new().on(&target).threads(1).draws(20_000).seed(1);
    let mut values = 0;
    let used = measure(|| {
        let chain = run.run().unwrap();
        values = chain.total_draws() * (chain.names().len() + chain.statistic_names().len());
    });
    // Before the draws are stored, the check for room asks for nine bytes each and gives them back untouched.
    assert!((8.0..9.4).contains(&(used.bytes_max as f64 / values as f64)), "{used:?}");
    assert!((used.bytes_total as f64 / values as f64) < 9.0 + 8.5, "{used:?}");
}
