//! Marks the predictor that a row's [stand-in](crate::geometry::stand_in) is a function of.
//!
//! A stand-in is frozen, so it must be fitted to a quantity in which the row's log density keeps its shape as the
//! family's other parameters move. The graph alone does not show which that is. A mark changes no value, and is
//! dropped when a plan is compiled.

use super::Expr;
use crate::model::kernel::{self, Code};

impl Expr<'_> {
    /// The same value, with the mark that (value − `origin`) · `inverse_scale` is the predictor.
    pub(in crate::model) fn marked(self, origin: Self, inverse_scale: Self) -> Self {
        let is_shared = self.len() < origin.len().max(inverse_scale.len());
        if self.constant().is_some() || is_shared {
            return self;
        }
        Self::apply(&kernel::PREDICTOR, &[self - origin, inverse_scale]) + origin
    }

    /// The same value with its logarithm [`marked`](Self::marked), if it comes from a link such as `exp`.
    pub(in crate::model) fn marked_by_logarithm(self, origin: Self, inverse_scale: Self) -> Self {
        let logarithm = self.ln();
        let has_link = self.tracer.graph.borrow()[logarithm.id].code() != Code::Ln;
        let marked = logarithm.marked(origin, inverse_scale);
        if has_link && marked.id != logarithm.id { marked.exp() } else { self }
    }
}
