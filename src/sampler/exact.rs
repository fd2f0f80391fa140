//! Draws from a conditional distribution that the user knows.

use std::ops::Index;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::compose::layout::{Layout, owned};
use super::{Sampler, Target, Tuning};
use crate::density::{Nesting, Parameters};
use crate::{Error, Generator, Result};

type DrawConditional<'a> = dyn Fn(&Values, &mut [f64], &mut Generator) + Send + Sync + 'a;

/// Draws some parameters from their exact conditional distribution: the part that
/// [`Gibbs::exact`](super::Gibbs::exact) adds.
#[derive(Clone)]
pub struct Exact<'a> {
    names: Vec<String>,
    draw: Arc<DrawConditional<'a>>,
}

/// The state of an [`Exact`] block.
#[derive(Clone, Serialize, Deserialize)]
pub struct ExactState {
    layout: Layout,
    drawn: Vec<f64>,
}

impl<'a> Exact<'a> {
    /// `draw` gets the current [`Values`] of all parameters, and writes new ones for `names`.
    pub fn new(
        names: impl IntoIterator<Item: AsRef<str>>,
        draw: impl Fn(&Values, &mut [f64], &mut Generator) + Send + Sync + 'a,
    ) -> Self {
        Self { names: owned(names), draw: Arc::new(draw) }
    }
}

impl Sampler for Exact<'_> {
    type State = ExactState;

    fn start(&self, target: &mut Target, _rng: &mut Generator) -> Result<ExactState> {
        if target.nesting == Nesting::Rung {
            let cause = format!(
                "the exact conditional of {:?} is that of the untempered target, so `Tempering` \
                 cannot use it; give the block a sampler",
                self.names
            );
            return Err(Error::InvalidBlocks { cause });
        }
        Ok(ExactState { layout: Layout::new(&self.names, target.parameters())?, drawn: Vec::new() })
    }

    fn step(&self, state: &mut ExactState, target: &mut Target, rng: &mut Generator) -> Result<()> {
        let ExactState { layout, drawn } = state;
        let parameters = target.density.parameters();
        let values = target.point.values_mut();
        drawn.clear();
        drawn.extend(layout.named.iter().map(|&index| values[index]));
        (self.draw)(&Values { parameters, values }, drawn, rng);
        let mut exchange = |values: &mut [f64]| {
            for (&index, value) in layout.named.iter().zip(&mut *drawn) {
                std::mem::swap(&mut values[index], value);
            }
        };
        exchange(values);
        // Keeping the old values is a Metropolis rejection, so it is exact.
        if !layout.admits(parameters, values)? {
            exchange(values);
            target.point.counts.saturated += 1;
        }
        target.refresh()
    }

    fn settings(&self) -> String {
        format!("{:?} exact", self.names)
    }

    fn tuning(&self, _state: &ExactState) -> Tuning {
        Tuning::new("exact draws")
    }

    fn block(&self) -> Option<&[String]> {
        Some(&self.names)
    }
}

/// The current values of all parameters, as an exact conditional sees them: `now["mu"]` or
/// `now["beta[2]"]` is one element, and `now.all("beta")` a whole parameter.
///
/// Like a map, it panics on an unknown name; a run returns that as an error.
pub struct Values<'a> {
    parameters: &'a Parameters,
    values: &'a [f64],
}

impl Values<'_> {
    /// All elements of a parameter, a matrix row by row.
    pub fn all(&self, name: &str) -> &[f64] {
        &self.values[self.parameters.indices(name).unwrap_or_else(|error| panic!("{error}"))]
    }
}

impl Index<&str> for Values<'_> {
    type Output = f64;

    fn index(&self, name: &str) -> &f64 {
        match self.all(name) {
            [value] => value,
            _ => panic!("`{name}` has several elements: name one, or use `all(\"{name}\")`"),
        }
    }
}
