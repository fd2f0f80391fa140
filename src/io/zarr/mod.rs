//! Zarr stores in ArviZ's layout.

mod group;
mod replace;

use std::path::Path;

use crate::chain::{Chain, Kind, is_discrete};
use crate::model::Model;
use crate::{Error, Result};
use group::{Element, Group, Type};

/// Our statistics that ArviZ knows by another name or type.
const STATISTICS: [(&str, &str, Type); 6] = [
    ("log_density", "lp", Type::Real),
    ("acceptance", "acceptance_rate", Type::Real),
    ("divergent", "diverging", Type::Flag),
    ("steps", "n_steps", Type::Integer),
    ("depth", "tree_depth", Type::Integer),
    ("evaluations", "evaluations", Type::Integer),
];

impl Chain {
    /// Writes a Zarr store that ArviZ opens, with the groups `posterior` and `sample_stats`.
    ///
    /// Arrays have their true shapes, and a chain shorter than the others is padded with NaN. An
    /// old store is replaced only once the new one is whole. Anything else at the path, or a store
    /// with other files in it, is an error and stays as it is.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("fit.zarr");
    /// let chain = Chain::from_draws(["b[0]", "b[1]"], vec![vec![vec![0.5, 1.5]]])?;
    /// chain.write_zarr(&path)?;
    /// assert!(path.join("posterior/b").is_dir());
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn write_zarr(&self, path: impl AsRef<Path>) -> Result<()> {
        self.write_groups(path.as_ref(), Vec::new())
    }

    /// As [`write_zarr`](Self::write_zarr), with the groups `log_likelihood`,
    /// `posterior_predictive` and `observed_data` as far as the model has any. ArviZ needs them
    /// for LOO and predictive checks.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("fit.zarr");
    /// let model = Model::build(|m| {
    ///     let rate = m.param("rate", gamma(2.0, 1.0));
    ///     m.observe("calls", [3, 5, 4], poisson(rate));
    /// })?;
    /// sample(&model).seed(1).run()?.write_zarr_with_model(&path, &model)?;
    /// assert!(path.join("log_likelihood/calls").is_dir());
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn write_zarr_with_model(&self, path: impl AsRef<Path>, model: &Model) -> Result<()> {
        let (has_terms, has_outcomes) =
            (!model.pointwise_names().is_empty(), !model.outcome_names().is_empty());
        let likelihood = has_terms.then(|| self.log_likelihood(model)).transpose()?;
        let predictive = has_outcomes.then(|| self.posterior_predictive(model)).transpose()?;
        let likelihood =
            likelihood.as_ref().map_or(Vec::new(), |chain| chain.elements(|_, _| false));
        // Outcomes are counts if their draws are, even where an element never varies.
        let predictive =
            predictive.as_ref().map_or(Vec::new(), |chain| chain.elements(|_, _| true));

        let counts = predictive.iter().filter(|element| element.kind == Type::Integer);
        let counts: std::collections::HashSet<&str> = counts.map(|element| element.name).collect();
        let observed = model.observed();
        let observed = observed.iter().map(|(name, value)| {
            let kind = if counts.contains(name.as_str()) { Type::Integer } else { Type::Real };
            Element::new(name, kind, vec![std::slice::from_ref(value)])
        });
        let groups = vec![
            Group { name: "log_likelihood", is_drawn: true, elements: likelihood },
            Group { name: "posterior_predictive", is_drawn: true, elements: predictive },
            Group { name: "observed_data", is_drawn: false, elements: observed.collect() },
        ];
        self.write_groups(path.as_ref(), groups)
    }

    fn elements(&self, may_be_integer: impl Fn(Kind, &[&[f64]]) -> bool) -> Vec<Element<'_>> {
        let element = |index: usize| {
            let (column, chains) = (&self.columns[index], self.column(index));
            let kind =
                if may_be_integer(column.kind, &chains) { Type::Integer } else { Type::Real };
            Element::new(&column.name, kind, chains)
        };
        (0..self.columns.len()).map(element).collect()
    }

    fn write_groups<'a>(&'a self, path: &Path, mut groups: Vec<Group<'a>>) -> Result<()> {
        if self.total_draws() == 0 {
            return Err(Error::invalid("the number of draws", 0, "a store needs at least one"));
        }
        let statistics = self.statistics.iter().enumerate().map(|(index, name)| {
            let known = STATISTICS.iter().find(|known| known.0 == name);
            let (name, kind) =
                known.map_or((name.as_str(), Type::Real), |known| (known.1, known.2));
            Element::new(
                name,
                kind,
                self.traces.iter().map(|trace| &trace.statistics[index][..]).collect(),
            )
        });
        let posterior = self.elements(|kind, chains| kind == Kind::Integer || is_discrete(chains));
        groups.push(Group { name: "posterior", is_drawn: true, elements: posterior });
        groups.push(Group { name: "sample_stats", is_drawn: true, elements: statistics.collect() });
        groups.retain(|group| !group.elements.is_empty());
        replace::store(path, |folder| {
            group::write(folder, self, &groups).map_err(std::io::Error::other)
        })
        .map_err(|error| Error::io("write", path, error))
    }
}
