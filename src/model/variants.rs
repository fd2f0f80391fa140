//! A model with some of its terms left out.

use super::Model;
use super::kernel::WEIGHTED;
use super::lower::Term;
use crate::{Error, Result};

impl Model {
    /// Whether [`without`](Self::without) can leave observations out.
    pub(crate) fn can_be_refitted(&self) -> bool {
        !self.definition.terms.iter().any(|term| self.definition.is_split(term))
    }

    /// The model without so many copies of each of its [`observations`](Self::observations).
    pub(crate) fn without(&self, left_out: &dyn Fn(usize) -> usize) -> Result<Self> {
        let counts = self.counts();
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
            let mut kept = Vec::new();
            let mut shares = Vec::new();
            for (row, &count) in counts[start..start + len].iter().enumerate() {
                let copies = count - left_out(start + row);
                if copies > 0 {
                    kept.push(row);
                    shares.push(copies as f64 / count as f64);
                }
            }
            start += len;
            let mut node = match kept.len() {
                all if all == len => term.node,
                0 => continue,
                _ => graph.rows(term.node, &kept),
            };
            if shares.iter().any(|&share| share < 1.0) {
                let shares = graph.constant(shares, graph[node].shape);
                node = graph.map(&WEIGHTED, &[shares, node]);
            }
            terms.push(Term { node, ..*term });
        }
        Ok(Self::of(model.with_terms(graph, terms)))
    }
}
