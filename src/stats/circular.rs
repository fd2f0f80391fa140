//! The mean and the spread of angles, as in Mardia and Jupp (2000), "Directional Statistics".

use super::{mcse_mean, mean};

/// The mean of a function of the draws, and its Monte Carlo error if that is wanted.
fn mean_of(
    chains: &[&[f64]],
    has_error: bool,
    function: &dyn Fn(f64) -> f64,
) -> (f64, Option<f64>) {
    let values =
        Vec::from_iter(chains.iter().map(|x| Vec::from_iter(x.iter().map(|&x| function(x)))));
    let values = Vec::from_iter(values.iter().map(Vec::as_slice));
    (mean(&values), has_error.then(|| mcse_mean(&values)).flatten())
}

/// The mean direction, on the turn where the draws are.
pub fn circular_mean(chains: &[&[f64]]) -> f64 {
    let middle = mean(chains);
    let [up, along] =
        [f64::sin, f64::cos].map(|part| mean_of(chains, false, &|x| part(x - middle)).0);
    middle + up.atan2(along)
}

/// 1 − R, which keeps its digits in this form, and its error.
fn dispersion(chains: &[&[f64]], has_error: bool) -> (f64, Option<f64>) {
    let direction = circular_mean(chains);
    mean_of(chains, has_error, &|x| 2.0 * (0.5 * (x - direction)).sin().powi(2))
}

pub fn circular_sd(chains: &[&[f64]]) -> f64 {
    (-2.0 * (-dispersion(chains, false).0).ln_1p()).sqrt()
}

/// The Monte Carlo errors of those two, by the delta method.
pub fn circular_errors(chains: &[&[f64]]) -> [Option<f64>; 2] {
    let (direction, (dispersion, error)) = (circular_mean(chains), dispersion(chains, true));
    let across = mean_of(chains, true, &|x| (x - direction).sin()).1;
    [across, error.map(|error| error / circular_sd(chains))].map(|x| Some(x? / (1.0 - dispersion)))
}
