//! Names that a format cannot hold.

/// Writes `%`, control characters and whatever `is_unfit` at its byte offset as `%XX`, as URLs do.
pub fn escape(name: &str, is_unfit: impl Fn(usize, char) -> bool) -> String {
    let mut escaped = String::with_capacity(name.len());
    for (offset, character) in name.char_indices() {
        if character == '%' || character.is_control() || is_unfit(offset, character) {
            escaped.extend(character.to_string().bytes().map(|byte| format!("%{byte:02X}")));
        } else {
            escaped.push(character);
        }
    }
    escaped
}

/// Undoes [`escape`].
#[cfg(feature = "csv")]
pub fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece.bytes().skip(2))),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8(bytes).unwrap_or_else(|_| text.to_owned())
}
