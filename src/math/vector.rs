//! Vector kernels, dispatched at run time to the widest SIMD the processor has.

use fearless_simd::{f64x8, prelude::*};

/// Values per SIMD vector. It is the same on every processor, and so is the order of each sum.
pub const LANES: usize = 8;

/// Runs `$body` compiled for the best instruction set. Whatever it calls must be
/// `#[inline(always)]` to share in that.
macro_rules! with_simd {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), $simd => $body)
    };
}
pub(crate) use with_simd;

/// Like `with_simd!`, but only for instruction sets with a fused multiply-add. Without one the
/// polynomials gain little, and those sets would take most of the time to compile.
///
/// It must be the whole body of a function, which then returns `None` on any other processor.
macro_rules! with_fused_simd {
    ($simd:ident => $body:expr) => {{
        let _level = fearless_simd::Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        if let Some($simd) = _level.as_avx512() {
            return Some($simd.vectorize(
                #[inline(always)]
                || $body,
            ));
        } else if let Some($simd) = _level.as_avx2() {
            return Some($simd.vectorize(
                #[inline(always)]
                || $body,
            ));
        }
        #[cfg(target_arch = "aarch64")]
        if let Some($simd) = _level.as_neon() {
            return Some($simd.vectorize(
                #[inline(always)]
                || $body,
            ));
        }
        // Never run, so that what only the body uses is not reported as unused on other processors.
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
        if false {
            fearless_simd::dispatch!(_level, $simd => $body);
        }
        None
    }};
}
pub(crate) use with_fused_simd;

/// Σ aᵢbᵢ.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    with_simd!(simd => dot_with(simd, a, b))
}

/// [`dot`], for use inside another kernel.
#[inline(always)]
pub fn dot_with<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<LANES>(), b.as_chunks::<LANES>());
    let mut sum = f64x8::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = f64x8::load_array_ref(simd, a).mul_add(f64x8::load_array_ref(simd, b), sum);
    }
    let mut sum = sum.reduce_sum();
    for (a, b) in a_rest.iter().zip(b_rest) {
        sum += a * b;
    }
    sum
}

/// y += factor · x.
pub fn add_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    with_simd!(_ => add_scaled_inline(y, factor, x));
}

/// [`add_scaled`], for use inside another kernel.
#[inline(always)]
pub fn add_scaled_inline(y: &mut [f64], factor: f64, x: &[f64]) {
    y.iter_mut().zip(x).for_each(|(y, x)| *y += factor * x);
}

/// The greatest value that is not NaN, or −∞.
#[inline(always)]
pub fn largest(values: &[f64]) -> f64 {
    values.iter().fold(f64::NEG_INFINITY, |top, &x| if x > top { x } else { top })
}

/// A sum in four strands, which the compiler can keep in SIMD registers.
#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    let (chunks, rest) = values.as_chunks::<4>();
    let strands = chunks.iter().fold([0.0; 4], |sum, x| std::array::from_fn(|k| sum[k] + x[k]));
    let whole = if chunks.is_empty() { 0.0 } else { strands.iter().sum() };
    rest.iter().fold(whole, |total, x| total + x)
}
