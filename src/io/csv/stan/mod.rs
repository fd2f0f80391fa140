//! Stan CSV: a file for each chain, with settings in comments and subscripts from 1.

mod read;
mod write;

pub(super) use read::{is_output, read};

/// In format 2, a byte that a name cannot have is `__XX`. In format 1 it was `%XX`.
fn starts_with_escape(text: &str) -> bool {
    matches!(
        text.as_bytes(),
        [b'_', b'_', b'0'..=b'9' | b'A'..=b'F', b'0'..=b'9' | b'A'..=b'F', ..]
    )
}
