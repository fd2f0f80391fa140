//! Lists with an item for each observation, in which like items in a row are held once.

/// An item, and the number of observations in a row that have it.
pub(super) type Repeated<T> = (T, usize);

/// Adds so many of an item, to the last run if that has the same.
pub(crate) fn extend_runs<T: PartialEq>(runs: &mut Vec<Repeated<T>>, item: T, count: usize) {
    match runs.last_mut() {
        Some((last, length)) if *last == item => *length += count,
        _ => runs.push((item, count)),
    }
}

/// The items of two lists side by side, as far as the shorter goes.
pub(super) fn paired<A: Copy, B: Copy>(
    first: impl IntoIterator<Item = Repeated<A>>,
    second: impl IntoIterator<Item = Repeated<B>>,
) -> Vec<Repeated<(A, B)>> {
    let mut second = second.into_iter().peekable();
    let mut pairs = Vec::new();
    for (a, mut left) in first {
        while left > 0
            && let Some((b, other_left)) = second.peek_mut()
        {
            let both = left.min(*other_left);
            pairs.push(((a, *b), both));
            left -= both;
            *other_left -= both;
            if *other_left == 0 {
                second.next();
            }
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::paired;

    #[test]
    fn runs_are_cut_where_either_list_changes() {
        let pairs = paired([('a', 3), ('b', 1)], [(1, 1), (2, 3)]);
        assert_eq!(pairs, [(('a', 1), 1), (('a', 2), 2), (('b', 2), 1)]);
    }
}
