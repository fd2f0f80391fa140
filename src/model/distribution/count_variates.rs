//! Poisson, binomial and negative binomial variates, singly or a SIMD vector at a time.
//!
//! In all three, each probability is the last times (first − step·(k − 1)) / k. So small counts come
//! from one routine that inverts the distribution function.

use fearless_simd::{f64x8, prelude::*};
use rand::RngExt;

use super::variates::{beta, gamma, normal, uniform};
use crate::Generator;
use crate::math::elementary::Real;
use crate::math::variates::uniforms;
use crate::math::vector::{LANES, with_simd};

/// Inversion takes a step for each event, so larger counts are drawn in other ways.
const MOST_MEAN: f64 = 32.0;
/// The same for a negative binomial's mean over its dispersion, which lengthens its tail.
const MOST_EXCESS: f64 = 8.0;
/// Rounding may leave the sum of the probabilities short of the uniform number. It ends at one below this.
const NEGLIGIBLE: f64 = 1e-18;

pub(super) struct Recursion<R> {
    /// Below 1 where inversion is quick.
    length: R,
    /// −ln P(0).
    ln_total: R,
    first: R,
    step: R,
}

/// A family of counts with `N` arguments.
pub(super) trait Count<const N: usize> {
    fn recursion<R: Real>(args: [R; N]) -> Recursion<R>;

    /// The variate, from the count that the recursion reached.
    #[inline(always)]
    fn finish<R: Real>(_args: [R; N], count: R) -> R {
        count
    }

    /// A variate where inversion is not quick.
    fn draw_large(args: [f64; N], rng: &mut Generator) -> f64;

    fn draw(args: [f64; N], rng: &mut Generator) -> f64 {
        let recursion = Self::recursion(args);
        if recursion.length < 1.0 {
            Self::finish(args, recursion.invert(uniform(rng)))
        } else {
            Self::draw_large(args, rng)
        }
    }

    /// Each argument is one number for all, or one for each.
    fn fill(args: [&[f64]; N], out: &mut [f64], rng: &mut Generator) {
        with_simd!(simd => for (chunk, out) in out.chunks_mut(LANES).enumerate() {
            let mut lanes = [f64x8::splat(simd, 0.0); N];
            for k in 0..N {
                lanes[k] = load(simd, args[k], chunk * LANES);
            }
            let recursion = Self::recursion(lanes);
            let mut counts = f64x8::splat(simd, 0.0);
            if recursion.length.any_less(f64x8::splat(simd, 1.0)) {
                counts = Self::finish(lanes, recursion.invert(uniforms(simd, rng)));
            }
            for (lane, out) in out.iter_mut().enumerate() {
                *out = if recursion.length[lane] < 1.0 {
                    counts[lane]
                } else {
                    Self::draw_large(lanes.map(|arg| arg[lane]), rng)
                };
            }
        });
    }
}

/// The numbers from `start` on, with the last repeated beyond the end.
#[inline(always)]
fn load<S: Simd>(simd: S, numbers: &[f64], start: usize) -> f64x8<S> {
    match numbers.get(start..start + LANES) {
        Some(whole) => f64x8::from_slice(simd, whole),
        None if numbers.len() == 1 => f64x8::splat(simd, numbers[0]),
        None => f64x8::from_fn(simd, |lane| numbers[(start + lane).min(numbers.len() - 1)]),
    }
}

impl<R: Real> Recursion<R> {
    /// The least count whose distribution function reaches `share`, or 0 where that is not quick.
    #[inline(always)]
    fn invert(&self, share: R) -> R {
        let (zero, one) = (share.constant(0.0), share.constant(1.0));
        // Probabilities are in units of P(0).
        let total = self.length.if_less(one, self.ln_total, zero).exp();
        let least = total * NEGLIGIBLE;
        let mut left = share * total;
        let mut term = one;
        let mut count = zero;
        let first = self.length.if_less(one, self.first, zero);
        let step = self.length.if_less(one, self.step, zero);
        let mut k = 0.0;
        loop {
            // Neither number grows again once it has ended a lane, so a few steps too many do no harm.
            let mut goes_on = zero;
            for _ in 0..4 {
                left = left - term;
                term = term * ((first - step * k) * (1.0 / (k + 1.0)));
                k += 1.0;
                goes_on = zero.if_less(left, least.if_less(term, one, zero), zero);
                count = count + goes_on;
            }
            if !zero.any_less(goes_on) {
                return count;
            }
        }
    }
}

/// Its argument is the rate.
pub(super) struct PoissonCount;

impl Count<1> for PoissonCount {
    #[inline(always)]
    fn recursion<R: Real>([rate]: [R; 1]) -> Recursion<R> {
        let length = rate * (1.0 / MOST_MEAN);
        Recursion { length, ln_total: rate, first: rate, step: rate.constant(0.0) }
    }

    fn draw_large([rate]: [f64; 1], rng: &mut Generator) -> f64 {
        match rand_distr::Poisson::new(rate) {
            Ok(poisson) => rng.sample(poisson),
            // The rate is so large that the distribution is normal to the last digit.
            Err(_) if rate.is_finite() => (rate + rate.sqrt() * normal(rng)).round(),
            Err(_) => rate,
        }
    }
}

/// Its arguments are the trials and the probability. The recursion counts the rarer outcome.
pub(super) struct BinomialCount;

impl Count<2> for BinomialCount {
    #[inline(always)]
    fn recursion<R: Real>([trials, probability]: [R; 2]) -> Recursion<R> {
        let rarer = probability.if_less(trials.constant(0.5), probability, -probability + 1.0);
        let odds = rarer / (-rarer + 1.0);
        let first = trials * odds;
        let ln_total = trials * odds.ln_1p();
        Recursion { length: first * (1.0 / MOST_MEAN), ln_total, first, step: odds }
    }

    #[inline(always)]
    fn finish<R: Real>([trials, probability]: [R; 2], count: R) -> R {
        let count = count.if_less(trials, count, trials);
        probability.if_less(trials.constant(0.5), count, trials - count)
    }

    fn draw_large([mut trials, mut probability]: [f64; 2], rng: &mut Generator) -> f64 {
        // Beyond this, 1 − p has too few digits for the usual method. The successes are then the uniform
        // numbers below p, and a draw of their median settles half of them.
        const MOST_TRIALS: f64 = 1e8;
        if trials > MOST_TRIALS && probability > 0.5 {
            return trials - Self::draw([trials, 1.0 - probability], rng);
        }
        let mut successes = 0.0;
        while trials > MOST_TRIALS && trials.is_finite() {
            let rank = (0.5 * trials).ceil();
            let median = beta(rank, trials + 1.0 - rank, rng);
            (trials, probability) = if median < probability {
                successes += rank;
                (trials - rank, (probability - median) / (1.0 - median))
            } else {
                (rank - 1.0, probability / median)
            };
        }
        let rest = rand_distr::Binomial::new(trials as u64, probability);
        successes + rest.map_or(f64::NAN, |rest| rng.sample(rest) as f64)
    }
}

/// Its arguments are the mean and the dispersion.
pub(super) struct NegativeBinomialCount;

impl Count<2> for NegativeBinomialCount {
    #[inline(always)]
    fn recursion<R: Real>([mean, dispersion]: [R; 2]) -> Recursion<R> {
        let excess = mean / dispersion;
        let first = mean / (excess + 1.0);
        let (by_mean, by_excess) = (mean * (1.0 / MOST_MEAN), excess * (1.0 / MOST_EXCESS));
        Recursion {
            length: by_mean.if_less(by_excess, by_excess, by_mean),
            ln_total: dispersion * excess.ln_1p(),
            first,
            step: -first / dispersion,
        }
    }

    fn draw_large([mean, dispersion]: [f64; 2], rng: &mut Generator) -> f64 {
        PoissonCount::draw([mean * gamma(dispersion, dispersion, rng)], rng)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rand::SeedableRng;
    use statrs::distribution::{Binomial, DiscreteCDF, NegativeBinomial, Poisson};

    use super::*;

    #[track_caller]
    fn check_quantile(recursion: &Recursion<f64>, known: &impl DiscreteCDF<u64, f64>, share: f64) {
        if recursion.length < 1.0 {
            let count = recursion.invert(share) as u64;
            assert!(known.cdf(count) > share - 1e-11, "{count} is too few");
            assert!(count == 0 || known.cdf(count - 1) < share + 1e-11, "{count} is too many");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn inversion_gives_the_quantiles(
            mean in (-5.0..3.5).prop_map(f64::exp),
            size in (-3.0..7.0).prop_map(f64::exp),
            share in prop_oneof![0.0..1.0, Just(1.0 - 1e-9), Just(1.0_f64.next_down())],
        ) {
            check_quantile(&PoissonCount::recursion([mean]), &Poisson::new(mean).unwrap(), share);
            let known = NegativeBinomial::new(size, size / (size + mean)).unwrap();
            check_quantile(&NegativeBinomialCount::recursion([mean, size]), &known, share);
            let (trials, chance) = (size.ceil(), (mean / size).min(0.5));
            let known = Binomial::new(chance, trials as u64).unwrap();
            check_quantile(&BinomialCount::recursion([trials, chance]), &known, share);
        }
    }

    #[test]
    fn small_and_large_counts_keep_to_their_own_lanes() {
        const REPEATS: usize = 20_000;
        let rng = &mut Generator::seed_from_u64(1);
        let means = [0.0, 0.3, 500.0, 31.0, 33.0, 4.0, 990.0, 15.0, 1000.0, 2.0, 70.0];
        let chances = means.map(|mean| mean / 1000.0);
        let mut sums = [[0.0; 11]; 3];
        for _ in 0..REPEATS {
            let mut draws = [[0.0; 11]; 3];
            PoissonCount::fill([&means], &mut draws[0], rng);
            BinomialCount::fill([&[1000.0], &chances], &mut draws[1], rng);
            NegativeBinomialCount::fill([&means, &[2.5]], &mut draws[2], rng);
            for (sum, draw) in sums.as_flattened_mut().iter_mut().zip(draws.as_flattened()) {
                *sum += draw / REPEATS as f64;
            }
        }
        for (lane, mean) in means.into_iter().enumerate() {
            let variances = [mean, mean * (1.0 - chances[lane]), mean + mean * mean / 2.5];
            for (sums, variance) in sums.iter().zip(variances) {
                let error = (variance / REPEATS as f64).sqrt() + 1e-8;
                assert!((sums[lane] - mean).abs() < 4.0 * error, "{} for {mean}", sums[lane]);
            }
        }
    }
}
