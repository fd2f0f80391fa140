//! The groups of a store that come from a model: its data, predictions and log likelihood.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::group::{Element, Group};
use crate::Result;
use crate::chain::Chain;
use crate::density::{Axis, Schema, Variable};
use crate::model::Model;

impl Chain {
    /// As [`write_zarr`](Self::write_zarr), with the groups `log_likelihood`,
    /// `posterior_predictive`, `predictions` and `observed_data` as far as the model has any. ArviZ needs them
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
        model.require_writable()?;
        let (observed, values) = model.observed_data();
        let likelihood =
            (model.observations().len() > 0).then(|| self.log_likelihood(model)).transpose()?;
        let predictive =
            (model.outcomes().len() > 0).then(|| self.posterior_predictive(model)).transpose()?;
        let (mut groups, mut kinds) = (Vec::new(), HashMap::new());
        if let Some(drawn) = &predictive {
            let has_data: HashSet<&str> = observed.variables.iter().map(Variable::name).collect();
            let (replicated, predicted): (Vec<_>, Vec<_>) = (0..drawn.quantities.len())
                .partition(|&k| has_data.contains(drawn.quantities.variable(k).name()));
            // Outcomes are counts if their draws are, even where an element never varies.
            groups.push(drawn.group("posterior_predictive", &replicated, &|_| true));
            groups.push(drawn.group("predictions", &predicted, &|_| true));
            kinds.extend(
                groups[0]
                    .schema
                    .names
                    .iter()
                    .cloned()
                    .zip(groups[0].elements.iter().map(Element::stored_type)),
            );
        }
        let datum = |(name, value)| Element { kind: kinds[name], chains: vec![value] };
        let elements = observed.names.iter().zip(values.chunks(1)).map(datum).collect();
        groups.push(Group {
            name: "observed_data".into(),
            is_drawn: false,
            schema: observed,
            elements,
        });
        if let Some(chain) = &likelihood {
            let group = chain.group("log_likelihood", &chain.all_columns(), &|_| false);
            groups.push(Group { schema: without_gaps(group.schema), ..group });
        }
        self.write_groups(path.as_ref(), groups)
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
