//! Autocovariance and autocorrelation.

use rustfft::algorithm::Radix4;
use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftDirection};

use super::standardised;

/// Σ x(t) x(t + lag) at every lag, summed over the rows of this `length` in `centred`.
pub(super) fn lagged_products(centred: &[f64], length: usize) -> Vec<f64> {
    // Padding to twice the length keeps the end of a row from wrapping round to its start.
    let size = (2 * length).next_power_of_two();
    // A planner would compile every algorithm, and this one serves all powers of two.
    let fft = Radix4::new(size, FftDirection::Forward);
    let [mut signal, mut power] = [size; 2].map(|size| vec![Complex64::ZERO; size]);
    // With one row as the real part and the next as the imaginary, the real part of the lagged
    // products is the sum of theirs.
    for pair in centred.chunks(2 * length) {
        signal.fill(Complex64::ZERO);
        signal.iter_mut().zip(&pair[..length]).for_each(|(value, &x)| value.re = x);
        signal.iter_mut().zip(&pair[length..]).for_each(|(value, &x)| value.im = x);
        fft.process(&mut signal);
        for (power, value) in power.iter_mut().zip(&signal) {
            power.re += value.norm_sqr() / size as f64;
        }
    }
    // Of a real spectrum, the forward transform has the same real part as the inverse.
    fft.process(&mut power);
    power[..length].iter().map(|value| value.re).collect()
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
