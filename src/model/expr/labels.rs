//! How the labels of expressions are matched and passed on. A factor is known here by its index.

use std::collections::HashMap;

use super::{Expr, Fault, Tracer};
use crate::density::Axis;
use crate::error::nearest;
use crate::math::stream::digest;
use crate::model::Shape;
use crate::model::levels::{Labels, Levels};

impl Tracer {
    /// Refuses a factor whose `owner` is another tracer.
    pub fn require_own_factor(&self, owner: &Self) -> Result<(), Fault> {
        if std::ptr::eq(self, owner) {
            return Ok(());
        }
        Err("a factor belongs to another model: make it in this one".into())
    }

    pub fn levels(&self, index: u32) -> Levels {
        self.factors.borrow()[index as usize].clone()
    }

    /// Notes that the model combines all the levels along an axis.
    pub fn require_all(&self, axis: Option<u32>) {
        axis.into_iter()
            .for_each(|index| self.factors.borrow_mut()[index as usize].is_whole = true);
    }

    /// Notes that it tells them by their position.
    pub fn require_order(&self, axis: Option<u32>) {
        self.require_all(axis);
        axis.into_iter()
            .for_each(|index| self.factors.borrow_mut()[index as usize].is_ordered = true);
    }

    /// Refuses to pair an axis with an array without labels, if that may well be in the order of the rows.
    pub fn require_unmistakable(&self, axis: Option<u32>) -> Result<(), Fault> {
        let is_shuffled = |x: &Levels| x.codes.len() == x.labels.len() && !x.codes.is_sorted();
        axis.map(|index| self.levels(index)).filter(is_shuffled).map_or(Ok(()), |Levels { name, .. }| {
        Err(format!("the levels of `{name}` are sorted and its rows are not, so it is unclear which an array without labels follows: `gather` by it to get rows, or make it with `labels` to keep their order"))
    })
    }

    /// The labels of two axes that are combined place by place.
    pub fn common_labels(&self, a: Option<u32>, b: Option<u32>) -> Result<Option<u32>, Fault> {
        match a.zip(b).filter(|(a, b)| a != b).map(|(a, b)| (self.levels(a), self.levels(b))) {
            Some((a, b)) if a.labels != b.labels => Err(format!(
                "the levels of `{}` are combined place by place with those of `{}`: `gather` each by its factor first",
                a.name, b.name
            )),
            _ => Ok(a.or(b)),
        }
    }

    /// The axes of a variable.
    pub fn axes(&self, shape: Shape, labels: Labels) -> Vec<Axis> {
        let axis =
            |(len, factor): (usize, &Option<u32>)| match factor.map(|index| self.levels(index)) {
                Some(levels) if levels.labels.len() == len => {
                    Axis { len, labels: Some(levels.labels), name: Some(levels.name), data: None }
                }
                _ => Axis { len, ..Axis::default() },
            };
        shape.extents().into_iter().zip(&labels[2 - shape.rank()..]).map(axis).collect()
    }
}

impl Expr<'_> {
    pub(in crate::model) fn with_labels(self, labels: Labels) -> Self {
        Self { labels, ..self }
    }

    /// Without labels, a place means one level only as long as the levels stay the same.
    pub(in crate::model) fn name_places(self, factor: u32) {
        let labels = self.tracer.levels(factor).labels;
        let levels = digest(labels.iter().flat_map(|label| label.bytes().chain([0xff])));
        self.tracer.positional.borrow_mut().insert((self.id, levels));
    }

    /// The place of each row's level along an axis of this length, which may have labels of its own.
    pub(super) fn places_of(
        self,
        factor: u32,
        len: usize,
        axis: Option<u32>,
    ) -> Result<Vec<usize>, Fault> {
        if axis.is_none() {
            self.name_places(factor);
        }
        let own = self.tracer.levels(factor);
        let places = match axis.filter(|&axis| axis != factor) {
            Some(axis) => places_among(&own, &self.tracer.levels(axis))?,
            None if len == own.labels.len() => Vec::from_iter(0..len),
            None => {
                let (name, count) = (&own.name, own.labels.len());
                return Err(format!(
                    "`{name}` has {count} levels, but picks from {len}: shape those by the factor too"
                ));
            }
        };
        Ok(own.codes.iter().map(|&code| places[code as usize]).collect())
    }
}

/// The place of each of a factor's levels among those of another.
fn places_among(own: &Levels, other: &Levels) -> Result<Vec<usize>, Fault> {
    let known: HashMap<&String, usize> = other.labels.iter().zip(0..).collect();
    let missing = |label: &String| {
        format!(
            "`{label}` of `{}` is no level of `{}`: choose from {}",
            own.name,
            other.name,
            nearest(label, &*other.labels)
        )
    };
    own.labels.iter().map(|label| known.get(label).copied().ok_or_else(|| missing(label))).collect()
}
