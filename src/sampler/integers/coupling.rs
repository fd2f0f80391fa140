//! Which elements share terms of the log density.

use std::collections::HashMap;

use crate::density::LogDensity;

/// Past this many pairs of an element and a term, everything counts as coupled.
const MOST_LINKS: usize = 5_000_000;
/// An element with more neighbours than this is coupled to its whole group.
const MOST_NEIGHBOURS: usize = 8;

/// For each term, the places of those of the `elements` that enter it; `None` without a graph.
pub(super) fn members(
    elements: &[usize],
    density: &mut dyn LogDensity,
) -> Option<HashMap<usize, Vec<usize>>> {
    let (graph, mut members, mut links) =
        (density.structure()?.terms(), HashMap::<_, Vec<_>>::new(), 0);
    for (place, &element) in elements.iter().enumerate() {
        let terms = graph.terms_of(element);
        links += terms.len();
        (links <= MOST_LINKS).then_some(())?;
        terms.into_iter().for_each(|term| members.entry(term).or_default().push(place));
    }
    Some(members)
}

pub(super) struct Coupling {
    /// Elements of different groups share no term.
    pub groups: Vec<Vec<usize>>,
    /// The elements that each shares a term with, if they are few.
    pub neighbours: HashMap<usize, Vec<usize>>,
}

impl Coupling {
    /// Of elements in ascending order.
    pub fn of(elements: &[usize], density: &mut dyn LogDensity) -> Self {
        let Some(members) = members(elements, density) else {
            return Self { groups: vec![elements.to_vec()], neighbours: HashMap::new() };
        };
        // Each element points towards the first of its group.
        let mut first = Vec::from_iter(0..elements.len());
        let root = |first: &mut [usize], mut place: usize| {
            while first[place] != place {
                (first[place], place) = (first[first[place]], first[place]);
            }
            place
        };
        let mut near = vec![Vec::new(); elements.len()];
        for places in members.values() {
            for &place in places {
                let [a, b] = [places[0], place].map(|place| root(&mut first, place));
                first[a.max(b)] = a.min(b);
                for &other in
                    places.iter().take(MOST_NEIGHBOURS + 2).filter(|&&other| other != place)
                {
                    if near[place].len() <= MOST_NEIGHBOURS
                        && !near[place].contains(&elements[other])
                    {
                        near[place].push(elements[other]);
                    }
                }
            }
        }
        let mut groups = vec![Vec::new(); elements.len()];
        (0..elements.len()).for_each(|place| groups[root(&mut first, place)].push(elements[place]));
        groups.retain(|group| !group.is_empty());
        near.iter_mut().for_each(|near| near.sort_unstable());
        let neighbours =
            elements.iter().copied().zip(near).filter(|(_, near)| near.len() <= MOST_NEIGHBOURS);
        Self { groups, neighbours: neighbours.collect() }
    }
}
