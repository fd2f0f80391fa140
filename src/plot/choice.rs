//! Which quantities a plot shows when there are too many.

use std::collections::{BTreeSet, HashMap};

use crate::chain::{Chain, Warning};
use crate::density::Kind;
use crate::math::order::sorted_by;

/// Some of a chain's quantities.
pub struct Choice<'a> {
    pub chain: &'a Chain,
    /// Their columns, ascending.
    pub indices: Vec<usize>,
}

impl<'a> Choice<'a> {
    pub fn new(chain: &'a Chain, most: usize) -> Self {
        let shows_all = chain.quantities.len() <= most && chain.shown_columns().is_none();
        let warnings = if shows_all { Vec::new() } else { chain.warnings() };
        Self::given(chain, most, &warnings)
    }

    /// Half are those that the warnings blame most, and the rest come from each array in turn.
    pub fn given(chain: &'a Chain, most: usize, warnings: &[Warning]) -> Self {
        let known: HashMap<&str, usize> = chain.names().into_iter().zip(0..).collect();
        let suspects = (warnings.iter())
            .flat_map(|warning| blamed(warning).iter().enumerate())
            .filter_map(|(place, name)| Some((place, *known.get(name.as_str())?)));
        let suspects = sorted_by(suspects, |&(place, _)| place as f64);
        let places = chain.quantities.places();
        let shown = chain.shown_columns().unwrap_or_else(|| (0..places.len()).collect());
        let others = sorted_by(shown, |&index| match chain.quantities.kind(index) {
            Kind::Constant => f64::INFINITY,
            _ => places[index] as f64,
        });

        let mut chosen = BTreeSet::new();
        let suspects = suspects.into_iter().map(|(_, index)| (index, most / 2));
        for (index, limit) in suspects.chain(others.into_iter().map(|index| (index, most))) {
            if chosen.len() < limit {
                chosen.insert(index);
            }
        }
        Self { chain, indices: Vec::from_iter(chosen) }
    }

    pub fn map<T>(&self, function: impl Fn(usize) -> T) -> Vec<T> {
        self.indices.iter().copied().map(function).collect()
    }

    pub fn note(&self) -> Option<String> {
        let (shown, count) = (self.indices.len(), self.chain.quantities.len());
        (shown < count).then(|| {
            format!("{shown} of {count} quantities, with any that mixed worst. Use select to see others.")
        })
    }
}

/// The quantities that a warning names, the worst first.
pub fn blamed(warning: &Warning) -> &[String] {
    match warning {
        Warning::NonFiniteDraws { names }
        | Warning::Stuck { names, .. }
        | Warning::Frozen { names }
        | Warning::SeparateModes { names, .. }
        | Warning::Drifting { names, .. }
        | Warning::HighRHat { names, .. }
        | Warning::LowEss { names, .. } => names,
        Warning::Unidentified { names, .. } => names,
        Warning::MassAtBound { name, .. } => std::slice::from_ref(name),
        Warning::Divergences { region: Some(region), .. } => std::slice::from_ref(&region.name),
        _ => &[],
    }
}
