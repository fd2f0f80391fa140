//! What the plain filter and its vague part both use.

/// What one observation does to a belief.
#[derive(Clone, Copy)]
pub(super) struct Innovation {
    /// v / F.
    pub pull: f64,
    /// 1 / F.
    pub precision: f64,
}

#[inline(always)]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(-0.0, |sum, (a, b)| sum + a * b)
}

/// Splits so many zeros off the front of `room`.
#[inline(always)]
pub(super) fn take_zeros<'a>(room: &mut &'a mut [f64], len: usize) -> &'a mut [f64] {
    let part = &mut room.split_off_mut(..len).unwrap_or_default()[..len];
    part.fill(0.0);
    part
}
