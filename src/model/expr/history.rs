//! Which statistics of the data an expression was computed from, and what became of them.
//!
//! The graph folds `x - x.mean()` into plain numbers, and merges equal ones. So, like labels, this
//! rides on expressions.

use std::collections::HashSet;

use super::{Expr, Tracer};
use crate::math::stream::digest;
use crate::model::Shape;
use crate::model::graph::Id;

/// So many steps are looked back for the statistic that an array is combined with.
const LOOK_BACK: usize = 16;

/// The last step in an expression's past; `None` if no statistic went into it.
pub(in crate::model) type History = Option<u32>;

/// A step refers only to earlier ones.
pub(in crate::model) enum Event {
    /// A statistic was taken of an array with this past.
    Reduced(History, Reduction),
    /// It was repeated over more rows.
    Spread(u32),
    /// As data, it was combined with this node, which depends on parameters.
    Met(u32, Id),
    Both(u32, u32),
}

pub(in crate::model) struct Reduction {
    /// The method that took it.
    pub name: &'static str,
    pub source: Id,
    /// A digest of its value and of the source's size, if it depends on no parameter.
    pub digest: Option<u64>,
    /// Whether it was combined with its own source, and whether by subtraction.
    pub is_recombined: bool,
    pub is_subtracted: bool,
}

/// What a statement does with an expression.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::model) enum Use {
    Prior,
    Likelihood,
    /// It gives a derived quantity.
    Derived,
    /// It gives outcomes that have no data.
    Prediction,
}

impl Event {
    pub fn earlier(&self) -> impl Iterator<Item = usize> + use<> {
        let steps = match *self {
            Self::Reduced(history, _) => [history, None],
            Self::Spread(step) | Self::Met(step, _) => [Some(step), None],
            Self::Both(first, second) => [Some(first), Some(second)],
        };
        steps.into_iter().flatten().map(|step| step as usize)
    }
}

/// A digest of numbers that is blind to rounding, such as another order of summing brings.
pub(in crate::model) fn rough_digest(numbers: &[f64]) -> u64 {
    digest(numbers.iter().flat_map(|&x| (x as f32 + 0.0).to_le_bytes()))
}

impl Tracer {
    fn record(&self, step: Event) -> u32 {
        let mut steps = self.steps.borrow_mut();
        steps.push(step);
        steps.len() as u32 - 1
    }

    pub fn both(&self, first: History, second: History) -> History {
        match (first, second) {
            (Some(a), Some(b)) if a != b => Some(self.record(Event::Both(a, b))),
            _ => first.or(second),
        }
    }

    pub fn spread(&self, history: History) -> History {
        history.map(|step| self.record(Event::Spread(step)))
    }

    /// The past of an array of this shape that is computed from these arguments.
    pub(super) fn history_of(&self, args: &[Expr], shape: Shape) -> History {
        let mut all = None;
        for arg in args {
            let Some(mut step) = arg.history else { continue };
            // A column that is stretched sideways gives each row its own number.
            let keeps_rows = arg.shape().rank() == 2 && arg.shape().rows() == shape.rows();
            if shape.len() > arg.len() && !keeps_rows {
                step = self.record(Event::Spread(step));
            }
            if arg.constant().is_some()
                && let Some(varying) = args.iter().find(|other| other.constant().is_none())
            {
                step = self.record(Event::Met(step, varying.id));
            }
            all = self.both(all, Some(step));
        }
        all
    }
}

impl Expr<'_> {
    pub(in crate::model) fn with_history(self, history: History) -> Self {
        Self { history, ..self }
    }

    /// Notes that this is a statistic of `source`, taken by the method with this name.
    pub(in crate::model) fn statistic_of(self, source: Self, name: &'static str) -> Self {
        if !self.is_valid() {
            return self;
        }
        let digest = self.constant().map(|values| rough_digest(&values) ^ source.len() as u64);
        let reduction = Reduction {
            name,
            source: source.id,
            digest,
            is_recombined: false,
            is_subtracted: false,
        };
        self.with_history(Some(self.tracer.record(Event::Reduced(self.history, reduction))))
    }

    /// Notes that this is combined, element by element, with `other`.
    pub(super) fn note_combination(self, other: Self, is_subtraction: bool) {
        let Some(last) = other.history else { return };
        let mut steps = self.tracer.steps.borrow_mut();
        let mut waiting = vec![last as usize];
        let mut seen = HashSet::new();
        while seen.len() < LOOK_BACK
            && let Some(step) = waiting.pop()
        {
            if let Event::Reduced(_, reduction) = &mut steps[step]
                && reduction.source == self.id
            {
                reduction.is_recombined = true;
                reduction.is_subtracted |= is_subtraction;
            } else if seen.insert(step) {
                waiting.extend(steps[step].earlier());
            }
        }
    }
}
