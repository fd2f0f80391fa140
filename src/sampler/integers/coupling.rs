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
    let graph = density.structure()?.terms();
    let mut members = HashMap::<_, Vec<_>>::new();
    let mut links = 0;
    for (place, &element) in elements.iter().enumerate() {
        let terms = graph.terms_of(element);
        links += terms.len();
        if links > MOST_LINKS {
            return None;
        }
        for term in terms {
            members.entry(term).or_default().push(place);
        }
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
        let mut near = vec![Vec::new(); elements.len()];
        for places in members.values() {
            for &place in places {
                let [a, b] = [places[0], place].map(|place| root(&mut first, place));
                first[a.max(b)] = a.min(b);
                for &other in places.iter().take(MOST_NEIGHBOURS + 2) {
                    if other != place
                        && near[place].len() <= MOST_NEIGHBOURS
                        && !near[place].contains(&elements[other])
                    {
                        near[place].push(elements[other]);
                    }
                }
            }
        }
        let mut groups = vec![Vec::new(); elements.len()];
        for (place, &element) in elements.iter().enumerate() {
            groups[root(&mut first, place)].push(element);
        }
        groups.retain(|group| !group.is_empty());
        let mut neighbours = HashMap::new();
        for (&element, mut near) in elements.iter().zip(near) {
            if near.len() <= MOST_NEIGHBOURS {
                near.sort_unstable();
                neighbours.insert(element, near);
            }
        }
        Self { groups, neighbours }
    }
}

/// The first place of a group, by union-find. It shortens the path that it follows.
fn root(first: &mut [usize], mut place: usize) -> usize {
    while first[place] != place {
        let parent = first[place];
        first[place] = first[parent];
        place = parent;
    }
    place
}
