//! Notices a vector and a one-column matrix that have met by mistake, and made a square.

use std::collections::{HashMap, HashSet};

use super::Expr;
use crate::model::Shape::{Matrix, Scalar, Vector};
use crate::model::graph::Id;

const FROM_VECTOR: u8 = 1;
const FROM_COLUMN: u8 = 2;

#[derive(Default)]
pub(in crate::model) struct Outer {
    /// The columns that `reshape` made, which are meant as such.
    meant: HashSet<Id>,
    /// What each square was stretched from, if nothing in it was square to begin with.
    sources: HashMap<Id, u8>,
}

impl<'m> Expr<'m> {
    pub(super) fn meant_as_column(self) -> Self {
        if let Matrix(_, 1) = self.shape() {
            self.tracer.outer.borrow_mut().meant.insert(self.id);
        }
        self
    }

    pub(super) fn stretched_from(self, from: Self) -> Self {
        let outer = &mut *self.tracer.outer.borrow_mut();
        let source = match (from.shape(), self.shape()) {
            (Vector(n), Matrix(rows, _)) if n == rows => FROM_VECTOR,
            (Matrix(n, 1), Matrix(_, width)) if n == width && !outer.meant.contains(&from.id) => {
                FROM_COLUMN
            }
            _ => return self,
        };
        outer.sources.insert(self.id, source);
        self
    }

    /// Passes what is known of the arguments on to this result of them.
    pub(super) fn made_from(self, args: &[Self]) -> Self {
        let outer = &mut *self.tracer.outer.borrow_mut();
        if matches!(self.shape(), Matrix(_, 1)) && args.iter().any(|x| outer.meant.contains(&x.id))
        {
            outer.meant.insert(self.id);
        }
        if !outer.sources.is_empty() {
            let source =
                |x: &Self| outer.sources.get(&x.id).copied().or((x.shape() == Scalar).then_some(0));
            if let Some(sources @ 1..) = args.iter().try_fold(0, |all, x| Some(all | source(x)?)) {
                outer.sources.insert(self.id, sources);
            }
        }
        self
    }

    pub(in crate::model) fn is_outer_by_mistake(self) -> bool {
        self.tracer.outer.borrow().sources.get(&self.id) == Some(&(FROM_VECTOR | FROM_COLUMN))
    }
}
