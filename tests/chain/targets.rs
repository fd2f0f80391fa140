//! Densities that several tests use.

use ergodic::prelude::*;

/// Rubin's (1981) eight schools.
const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

pub fn schools_parameters() -> Parameters {
    Parameters::new().real("mu").positive("tau").vector("theta", 8, Constraint::Real)
}

pub fn centred_schools(x: &[f64], gradient: &mut [f64]) -> f64 {
    let (mu, tau) = (x[0], x[1]);
    let mut total = -mu * mu / 50.0 - (tau * tau / 25.0).ln_1p();
    (gradient[0], gradient[1]) = (-mu / 25.0, -2.0 * tau / (25.0 + tau * tau));
    for school in 0..8 {
        let (z, miss) =
            ((x[2 + school] - mu) / tau, (EFFECTS[school] - x[2 + school]) / ERRORS[school]);
        total -= tau.ln() + 0.5 * (z * z + miss * miss);
        gradient[0] += z / tau;
        gradient[1] += (z * z - 1.0) / tau;
        gradient[2 + school] = miss / ERRORS[school] - z / tau;
    }
    total
}

/// Neal's funnel in ten dimensions; `x[0]` is the log variance of the rest.
pub fn funnel(x: &[f64], gradient: &mut [f64]) -> f64 {
    let precision = (-x[0]).exp();
    let spread = 0.5 * precision * x[1..].iter().map(|x| x * x).sum::<f64>();
    gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x * precision);
    gradient[0] = spread - x[0] / 9.0 - 4.5;
    -x[0] * x[0] / 18.0 - 4.5 * x[0] - spread
}

pub fn standard_normal(dimension: usize) -> impl LogDensity + Clone + Send + Sync {
    density_with_gradient(dimension, |x, gradient| {
        gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope = -x);
        -0.5 * x.iter().map(|x| x * x).sum::<f64>()
    })
}
