//! A model with some of its terms left out.

use super::Model;
use super::lower::Term;
use crate::{Error, Result};

impl Model {
    /// Whether [`without`](Self::without) can leave observations out.
    pub(crate) fn can_be_refitted(&self) -> bool {
        !self.definition.terms.iter().any(|term| self.definition.is_split(term))
    }

    /// The model without these of its [`observations`](Self::observations).
    pub(crate) fn without(&self, is_left_out: &dyn Fn(usize) -> bool) -> Result<Self> {
        let (model, mut start, mut terms) = (&*self.definition, 0, Vec::new());
        let mut graph = model.graph.clone();
        for term in &model.terms {
            if model.is_split(term) {
                let cause =
                    "its elements are one draw, so none can be left out of a refit: use `loo`"
                        .into();
                return Err(Error::InvalidModel {
                    variable: Some(model.sites[term.site].name.clone()),
                    cause,
                });
            }
            let len = if model.is_observation(term) { graph[term.node].len() } else { 0 };
            let kept = Vec::from_iter((0..len).filter(|row| !is_left_out(start + row)));
            start += len;
            match kept.len() {
                all if all == len => terms.push(*term),
                0 => {}
                _ => terms.push(Term {
                    node: graph.with_rows(&graph.row_wise(&[term.node], len), &kept)[&term.node],
                    ..*term
                }),
            }
        }
        Ok(Self::of(model.with_terms(graph, terms)))
    }
}
