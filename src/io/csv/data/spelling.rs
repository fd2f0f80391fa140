//! What one cell of data looks like.

use crate::io::csv::cells::number;
use crate::table::LARGEST_EXACT_INTEGER;

/// What programs write for a gap. Among labels the case must match, as `Na` and `Nan` are names.
pub const GAPS: [&str; 9] = ["", "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "<NA>", "NULL"];
const UNITS: [char; 7] = ['%', '$', '€', '£', '¥', '₹', '₩'];
const THOUSANDS_MARKS: [char; 7] = [',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}'];

#[derive(Clone, Copy, PartialEq)]
pub enum Spelling {
    /// A gap if it stands among numbers or truths.
    Gap,
    Number(f64),
    /// A number with a currency, a per cent sign or thousands marks.
    Formatted,
    Truth(bool),
    Word,
}

impl Spelling {
    pub fn of(cell: &str) -> Self {
        if let Some(value) = number(cell) {
            return if value.is_nan() { Self::Gap } else { Self::Number(value) };
        }
        // SAS and Stata write a point.
        if cell == "." || GAPS.iter().any(|gap| gap.eq_ignore_ascii_case(cell)) {
            Self::Gap
        } else if cell.eq_ignore_ascii_case("true") {
            Self::Truth(true)
        } else if cell.eq_ignore_ascii_case("false") {
            Self::Truth(false)
        } else if is_formatted(cell) {
            Self::Formatted
        } else {
            Self::Word
        }
    }
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn unsigned(cell: &str) -> &str {
    cell.trim_start_matches(['-', '−', '+'])
}

fn is_formatted(cell: &str) -> bool {
    let is_around = |c: char| UNITS.contains(&c) || c.is_whitespace() || "-−()".contains(c);
    let bare = cell.trim_matches(is_around);
    if !bare.starts_with(|c: char| c.is_ascii_digit()) {
        return false;
    }
    if number(bare).is_some() {
        return true;
    }
    // The last group may be the decimals.
    let groups = Vec::from_iter(bare.split(THOUSANDS_MARKS));
    match &groups[..] {
        [first, thousands @ .., last] => {
            groups.iter().all(|group| is_digits(group))
                && first.len() <= 3
                && thousands.iter().all(|group| group.len() == 3)
                && (last.len() == 3 || !thousands.is_empty())
        }
        _ => false,
    }
}

/// Whether a number has a decimal mark or a signed exponent, as measurements do and codes do not.
pub fn is_measurement(cell: &str) -> bool {
    unsigned(cell).contains(['.', ',', '+', '-'])
}

/// Why a cell that reads as this number may be a code, and the remedy if it is a number.
pub fn doubt_about(cell: &str, value: f64, is_among_measurements: bool) -> Option<&'static str> {
    let digits = unsigned(cell);
    if matches!(digits.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return Some("has a leading zero, as codes do; drop that if it is a number");
    }
    if value.is_infinite() && digits.starts_with(|c: char| c.is_ascii_digit()) {
        return Some("is too large for a number; give it in other units");
    }
    if is_among_measurements {
        return None;
    }
    if digits.contains(['e', 'E']) {
        return Some("could be a code; give its exponent a sign, as in 1e+5, if it is a number");
    }
    let is_exact = || digits.parse::<u128>().is_ok_and(|whole| whole <= LARGEST_EXACT_INTEGER);
    if is_digits(digits) && !is_exact() {
        return Some("is beyond 2^53 and may lose digits; end it in `.0` if that does no harm");
    }
    None
}
