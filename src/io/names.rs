//! The arrays that the names of elements imply, and names that a format cannot hold.

use std::collections::{HashMap, HashSet};

/// A scalar, or an array that has an element for each combination of its subscripts.
pub struct Variable<'a> {
    pub name: &'a str,
    /// The subscripts that occur on each axis, ascending.
    pub axes: Vec<Vec<usize>>,
    /// Where each element is among the names, the last subscript changing fastest.
    pub elements: Vec<usize>,
}

/// `m[1,2]` as `m` and 1, 2.
pub fn subscripts(name: &str) -> Option<(&str, Vec<usize>)> {
    let (array, list) = name.strip_suffix(']')?.rsplit_once('[')?;
    // Only one spelling counts, so that two names are never the same element.
    let parse = |text: &str| text.parse().ok().filter(|index: &usize| index.to_string() == text);
    Some((array, list.split(',').map(parse).collect::<Option<_>>()?)).filter(|_| !array.is_empty())
}

/// Groups distinct names, in the order in which they first occur. Elements that do not fill an
/// array, or whose array has the name of something else, stay scalars under their full names.
pub fn variables<'a>(names: &[&'a str]) -> Vec<Variable<'a>> {
    let scalar = |index| Variable { name: names[index], axes: Vec::new(), elements: vec![index] };
    let taken: HashSet<&str> = names.iter().copied().collect();
    let mut arrays: HashMap<&str, Vec<(Vec<usize>, usize)>> = HashMap::new();
    let mut variables = Vec::new();
    for (index, name) in names.iter().enumerate() {
        match subscripts(name).filter(|(array, _)| !taken.contains(array)) {
            Some((array, place)) => arrays.entry(array).or_default().push((place, index)),
            None => variables.push(scalar(index)),
        }
    }
    for (name, mut members) in arrays {
        members.sort_unstable();
        let elements = members.iter().map(|&(_, index)| index);
        match axes(&members) {
            Some(axes) => variables.push(Variable { name, axes, elements: elements.collect() }),
            None => variables.extend(elements.map(scalar)),
        }
    }
    variables.sort_by_cached_key(|variable| variable.elements.iter().copied().min());
    variables
}

fn axes(members: &[(Vec<usize>, usize)]) -> Option<Vec<Vec<usize>>> {
    let rank = members[0].0.len();
    if members.iter().any(|(place, _)| place.len() != rank) {
        return None;
    }
    let along = |axis: usize| {
        let mut seen: Vec<usize> = members.iter().map(|(place, _)| place[axis]).collect();
        seen.sort_unstable();
        seen.dedup();
        seen
    };
    let axes: Vec<Vec<usize>> = (0..rank).map(along).collect();
    let size = axes.iter().try_fold(1, |size: usize, axis| size.checked_mul(axis.len()))?;
    (size == members.len()).then_some(axes)
}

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
