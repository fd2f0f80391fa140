//! Rows that each stand for a number of like observations.
//!
//! The density and cross-validation work on the rows. Only results that have a number for each
//! observation write the rows out, each followed by its copies.

use std::ops::Range;

use super::Model;
use super::definition::Definition;
use super::recorded::RowCounts;
use super::site::Site;
use crate::density::{Axis, Schema, Variable};
use crate::{Error, Result};

/// The most numbers that the counted rows of a statement are written out to.
const MOST_WRITTEN: usize = 10_000_000;

impl Site {
    pub fn counts(&self) -> Option<&RowCounts> {
        self.recorded.as_ref()?.counts.as_ref()
    }

    /// The places of a draw's copies among the draws written out.
    pub fn copies(&self, draw: usize) -> Range<usize> {
        match self.counts() {
            Some(counts) => counts.copies(draw),
            None => draw..draw + 1,
        }
    }

    /// The draw behind each of those that are written out.
    pub fn written_draws(&self) -> impl Iterator<Item = usize> {
        let draws = self.distribution.as_ref().map_or(0, |x| x.batch.len());
        (0..draws).flat_map(|draw| self.copies(draw).map(move |_| draw))
    }

    /// Its variable, or its array of [`draws`](Self::draws), written out.
    pub fn written_out(&self, variable: Variable) -> Variable {
        let Some((counts, distribution)) = self.counts().zip(self.distribution.as_ref()) else {
            return variable;
        };
        let mut axes = Axis::numbered(&[counts.total()]);
        axes.extend_from_slice(&variable.axes[distribution.batch.rank()..]);
        Variable::new(&variable.name, axes, variable.role)
    }
}

impl Definition {
    /// The number of elements in a site's value, written out.
    pub(super) fn written_len(&self, site: &Site) -> usize {
        match site.counts().zip(site.distribution.as_ref()) {
            Some((counts, own)) => counts.total().saturating_mul(own.set.shape().len()),
            None => self.graph[site.value].len(),
        }
    }
}

impl Model {
    /// The count of each of the [`observations`](Self::observations).
    pub(crate) fn counts(&self) -> Vec<usize> {
        let mut counts = self.counts_with_zeros();
        counts.retain(|&count| count > 0);
        counts
    }

    /// The count of each row that is not missing. One of 0 is no observation.
    pub(crate) fn counts_with_zeros(&self) -> Vec<usize> {
        let model = &*self.definition;
        let mut counts = Vec::new();
        for term in model.likelihood_terms() {
            let site = &model.sites[term.site];
            match (site.counts(), model.graph[site.value].constant(), &site.distribution) {
                (Some(_), Some(data), Some(distribution)) => {
                    for (draw, values) in data.chunks(distribution.set.shape().len()).enumerate() {
                        if !values.iter().all(|x| x.is_nan()) {
                            counts.push(site.copies(draw).len());
                        }
                    }
                }
                _ => counts.resize(counts.len() + model.observations_in(term), 1),
            }
        }
        counts
    }

    /// The [`observations`](Self::observations) written out.
    pub(crate) fn written_observations(&self) -> Schema {
        let model = &*self.definition;
        let mut all = Schema::default();
        for term in model.likelihood_terms() {
            let site = &model.sites[term.site];
            all = all.and(if model.is_split(term) {
                model.known_elements(site)
            } else {
                let rows = 0..model.observations_in(term);
                let places = Vec::from_iter(rows.flat_map(|row| site.copies(site.draw_of(row))));
                Schema::of([site.written_out(site.draws())]).select(&places)
            });
        }
        all
    }

    /// Refuses counts that are too large to write out.
    pub(crate) fn require_writable(&self) -> Result<()> {
        let model = &*self.definition;
        for site in &model.sites {
            if let Some(counts) = site.counts()
                && model.written_len(site) > MOST_WRITTEN.max(model.graph[site.value].len())
            {
                return Err(Error::invalid(
                    format!("the sum of the counts of `{}`", site.name),
                    counts.total(),
                    format!(
                        "this result has a number for each observation, up to {MOST_WRITTEN}. For one for each row, build the model without `counted`"
                    ),
                ));
            }
        }
        Ok(())
    }

    /// A model to draw replicates from, in which each statement's counts are scaled down to a sum
    /// of about `most`. Weights make up for the copies that are gone.
    #[cfg(feature = "plot")]
    pub(crate) fn with_fewer_copies(&self, most: usize) -> Self {
        let model = &*self.definition;
        let mut fewer = model.with_terms(model.graph.clone(), model.terms.clone());
        fewer.factors.clone_from(&model.factors);
        fewer.statistics.clone_from(&model.statistics);
        for recorded in fewer.sites.iter_mut().filter_map(|site| site.recorded.as_mut()) {
            let Some(counts) = recorded.counts.take_if(|counts| counts.total() > most) else {
                continue;
            };
            let share = most as f64 / counts.total() as f64;
            let mut kept = Vec::new();
            let mut weights = Vec::new();
            for (draw, count) in counts.each().enumerate() {
                let count = count as f64;
                kept.push((count * share).ceil());
                weights.push(recorded.weight_of(draw) * count / kept[draw].max(1.0));
            }
            recorded.counts = RowCounts::new(&kept);
            recorded.copy_weights = Some(weights.into());
        }
        Self::of(fewer)
    }
}
