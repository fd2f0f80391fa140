//! Autocovariance and autocorrelation.

use realfft::RealFftPlanner;

use super::standardised;

/// Σ x(t) x(t + lag) at every lag, summed over the rows of this `length` in `centred`.
pub(super) fn lagged_products(centred: &[f64], length: usize) -> Vec<f64> {
    // Padding to twice the length keeps the end of a row from wrapping round to its start.
    let size = (2 * length).next_power_of_two();
    let mut planner = RealFftPlanner::new();
    let (forward, inverse) = (planner.plan_fft_forward(size), planner.plan_fft_inverse(size));
    let (mut signal, mut spectrum) = (forward.make_input_vec(), forward.make_output_vec());
    let mut power = inverse.make_input_vec();
    for row in centred.chunks_exact(length) {
        signal[..length].copy_from_slice(row);
        signal[length..].fill(0.0);
        forward.process(&mut signal, &mut spectrum).expect("the plan made the buffers");
        for (power, value) in power.iter_mut().zip(&spectrum) {
            power.re += value.norm_sqr() / size as f64;
        }
    }
    inverse.process(&mut power, &mut signal).expect("a power spectrum is real");
    signal.truncate(length);
    signal
}

/// The autocorrelation of one chain at lags 0 to `max_lag`, or as far as its length allows.
/// `None` if the draws are not finite or do not vary.
pub fn autocorrelation(chain: &[f64], max_lag: usize) -> Option<Vec<f64>> {
    let centred = standardised(&[chain]);
    if chain.is_empty() || !super::all_finite(&[&centred]) {
        return None;
    }
    let products = lagged_products(&centred, chain.len());
    Some(products.iter().take(max_lag.saturating_add(1)).map(|sum| sum / products[0]).collect())
}
