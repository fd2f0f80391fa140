//! Which models a test takes. The choice never depends on how a sampler does on them.

use crate::generated::Generated;
use crate::settings::list;

/// Models of at most so many rows are quick, and their priors matter most.
const FEW_ROWS: usize = 130;

pub fn small_models() -> impl Iterator<Item = Generated> {
    (0..1000).map(Generated::new).filter(|generated| generated.rows() <= FEW_ROWS)
}

/// The seeds that `ERGODIC_MODELS` names.
pub fn chosen_seeds() -> Option<Vec<u64>> {
    let number = |text: &str| -> u64 {
        text.parse().unwrap_or_else(|_| panic!("ERGODIC_MODELS cannot hold `{text}`"))
    };
    let mut seeds = Vec::new();
    for part in list("ERGODIC_MODELS")? {
        match part.split_once("..") {
            Some((first, end)) => seeds.extend(number(first)..number(end)),
            None => seeds.push(number(&part)),
        }
    }
    Some(seeds)
}
