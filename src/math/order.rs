//! Sorting by a number. Each comparison closure would compile a sort of its own, so they share one.

/// The items in ascending order of their keys. Ties keep their order.
pub fn sorted_by<T>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> f64) -> Vec<T> {
    let (keys, mut items): (Vec<_>, Vec<_>) = items.into_iter().map(|x| (key(&x), Some(x))).unzip();
    ascending(&keys).into_iter().filter_map(|index| items[index].take()).collect()
}

/// The indices of the keys, in ascending order of the keys. Ties keep their order.
pub fn ascending(keys: &[f64]) -> Vec<usize> {
    let mut indices = Vec::from_iter(0..keys.len());
    indices.sort_unstable_by(|&a, &b| keys[a].total_cmp(&keys[b]).then(a.cmp(&b)));
    indices
}
