//! Numbers as text, to the digits that matter.

pub const UNDEFINED: &str = "-";

/// `value` to the decimal place of the third significant digit of `scale`.
pub fn rounded(value: f64, scale: f64) -> String {
    if !value.is_finite() {
        return if value.is_nan() { UNDEFINED.to_owned() } else { value.to_string() };
    }
    let exponent = |x: f64| if x.is_normal() { x.abs().log10().floor() as i32 } else { 0 };
    let leading = exponent(value);
    // An `f64` holds 15 digits.
    let last = (exponent(if scale.is_normal() { scale } else { value }) - 2).max(leading - 14);
    if (-7..=3).contains(&last) {
        let text = format!("{value:.*}", (-last).max(0) as usize);
        // What rounds to zero has no sign.
        if text.parse() == Ok(0.0) { text.replace('-', "") } else { text }
    } else if value == 0.0 {
        "0".to_owned()
    } else {
        format!("{value:.*e}", (leading - last).max(0) as usize)
    }
}
