//! Zarr stores in ArviZ's layout.

mod group;
mod replace;

use std::collections::HashMap;
use std::path::Path;

use crate::chain::{Chain, is_discrete};
use crate::density::{Axis, Kind, Measure, Schema, Variable};
use crate::model::Model;
use crate::{Error, Result};
use group::{Element, Group, Type};

/// Our statistics that ArviZ knows, with its name and type for each.
const STATISTICS: [(Measure, &str, Type); 8] = [
    (Measure::LogDensity, "lp", Type::Real),
    (Measure::Acceptance, "acceptance_rate", Type::Real),
    (Measure::Divergent, "diverging", Type::Flag),
    (Measure::Energy, "energy", Type::Real),
    (Measure::StepSize, "step_size", Type::Real),
    (Measure::Steps, "n_steps", Type::Integer),
    (Measure::Depth, "tree_depth", Type::Integer),
    (Measure::Evaluations, "evaluations", Type::Integer),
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
        let (observed, values) = model.observed_data();
        let likelihood =
            (model.observations().len() > 0).then(|| self.log_likelihood(model)).transpose()?;
        let predictive =
            (model.outcomes().len() > 0).then(|| self.posterior_predictive(model)).transpose()?;
        // Outcomes are counts if their draws are, even where an element never varies.
        let predictive = predictive.as_ref().map(|x| x.group("posterior_predictive", &|_| true));
        let drawn =
            predictive.iter().flat_map(|group| group.schema.names.iter().zip(&group.elements));
        let kinds: HashMap<&String, Type> =
            drawn.map(|(name, element)| (name, element.kind)).collect();
        let elements = observed
            .names
            .iter()
            .zip(values.chunks(1))
            .map(|(name, value)| Element::new(kinds[name], vec![value]))
            .collect();
        let mut groups =
            vec![Group { name: "observed_data", is_drawn: false, schema: observed, elements }];
        let likelihood = likelihood.as_ref().map(|x| x.group("log_likelihood", &|_| false));
        groups
            .extend(likelihood.map(|group| Group { schema: without_gaps(group.schema), ..group }));
        groups.extend(predictive);
        self.write_groups(path.as_ref(), groups)
    }

    fn group(&self, name: &'static str, may_be_integer: &dyn Fn(usize) -> bool) -> Group<'_> {
        let element = |index| {
            Element::new(
                if may_be_integer(index) { Type::Integer } else { Type::Real },
                self.column(index),
            )
        };
        let elements = (0..self.quantities.len()).map(element).collect();
        Group { name, is_drawn: true, schema: self.quantities.clone(), elements }
    }

    fn write_groups<'a>(&'a self, path: &Path, mut groups: Vec<Group<'a>>) -> Result<()> {
        if self.total_draws() == 0 {
            return Err(Error::invalid("the number of draws", 0, "a store needs at least one"));
        }
        let (mut names, mut kinds) =
            (self.statistics.names.clone(), vec![Type::Real; self.statistics.len()]);
        for (measure, name, kind) in STATISTICS {
            if let Some(&index) = self.statistics.measuring(measure).first() {
                (names[index], kinds[index]) = (name.to_owned(), kind);
            }
        }
        let elements = kinds
            .into_iter()
            .enumerate()
            .map(|(k, kind)| Element::new(kind, self.view().statistic(k)))
            .collect();
        let is_integer =
            |k| self.quantities.kind(k) == Kind::Integer || is_discrete(&self.column(k));
        groups.push(self.group("posterior", &is_integer));
        groups.push(Group {
            name: "sample_stats",
            is_drawn: true,
            schema: Schema::statistics(&names),
            elements,
        });
        groups.retain(|group| !group.elements.is_empty());
        replace::store(path, |folder| {
            group::write(folder, self, &groups).map_err(std::io::Error::other)
        })
        .map_err(|error| Error::io("write", path, error))
    }
}

/// A matrix with gaps becomes a vector of the elements that it has, as LOO needs one whole array.
fn without_gaps(schema: Schema) -> Schema {
    schema.groups().into_iter().fold(Schema::default(), |all, columns| {
        let (own, variable) = (schema.select(&columns), schema.variable(columns[0]));
        if variable.axes.len() < 2 || columns.len() == variable.values.len() {
            return all.and(own);
        }
        let labels =
            own.names.iter().map(|name| name[variable.name.len() + 1..name.len() - 1].to_owned());
        let axis = Axis { len: columns.len(), labels: Some(labels.collect()), ..Axis::default() };
        all.and(Schema::of([Variable::new(&variable.name, vec![axis], variable.role)]))
    })
}
