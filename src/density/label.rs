//! Labels inside the names of elements, such as `b[308,days]` and `b["Smith, J",days]`.

use std::borrow::Cow;

/// In quotes, with its own doubled, if it could be taken for something else or holds one of `marks`.
pub(crate) fn quoted<'l>(label: &'l str, marks: &str) -> Cow<'l, str> {
    let is_special = |c: char| c.is_control() || c == '"' || marks.contains(c);
    match label.is_empty() || label == ":" || label != label.trim() || label.contains(is_special) {
        true => format!("\"{}\"", label.replace('"', "\"\"")).into(),
        false => label.into(),
    }
}

/// A label as it stands between brackets.
pub(crate) fn subscript(label: &str) -> Cow<'_, str> {
    quoted(label, ",[]")
}

/// The name of an array and the subscripts that follow it, each as it is written.
pub(crate) fn split(name: &str) -> Option<(&str, Vec<&str>)> {
    let (inner, mut is_quoted, mut subscripts) = (name.strip_suffix(']')?, false, Vec::new());
    let mut end = inner.len();
    for (at, letter) in inner.char_indices().rev() {
        is_quoted ^= letter == '"';
        if !is_quoted && matches!(letter, ',' | '[') {
            subscripts.insert(0, &inner[at + 1..std::mem::replace(&mut end, at)]);
            if letter == '[' {
                return Some((&inner[..at], subscripts));
            }
        }
    }
    None
}

/// The label that a subscript stands for.
pub(crate) fn unquoted(subscript: &str) -> Cow<'_, str> {
    let subscript = subscript.trim();
    let inner = subscript.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    inner.map_or(subscript.into(), |inner| inner.replace("\"\"", "\"").into())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_labels_come_back_from_a_name(labels in prop::collection::vec("[a1é ,:\"\\[\\]\n]{0,5}", 1..3)) {
            let name = format!("b[0][{}]", Vec::from_iter(labels.iter().map(|x| subscript(x))).join(","));
            let (array, subscripts) = split(&name).unwrap();
            prop_assert_eq!(array, "b[0]");
            prop_assert_eq!(Vec::from_iter(subscripts.into_iter().map(unquoted)), labels);
        }
    }
}
