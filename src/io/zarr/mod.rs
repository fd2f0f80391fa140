//! Zarr stores in ArviZ's layout.

mod group;
mod replace;
#[cfg(feature = "model")]
mod with_model;

use std::path::Path;

use crate::chain::{Chain, is_discrete};
use crate::density::{Kind, Measure, Schema};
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
    /// Arrays have their true shapes. Draws beyond the shortest chain go to `posterior_rest`. An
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

    fn all_columns(&self) -> Vec<usize> {
        (0..self.quantities.len()).collect()
    }

    fn group(
        &self,
        name: &str,
        columns: &[usize],
        may_be_integer: &dyn Fn(usize) -> bool,
    ) -> Group<'_> {
        let kind = |index| if may_be_integer(index) { Type::Integer } else { Type::Real };
        let elements =
            columns.iter().map(|&k| Element { kind: kind(k), chains: self.column(k) }).collect();
        Group {
            name: name.into(),
            is_drawn: true,
            schema: self.quantities.select(columns),
            elements,
        }
    }

    fn write_groups(&self, path: &Path, others: Vec<Group>) -> Result<()> {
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
        let mut elements = Vec::from_iter(
            kinds
                .into_iter()
                .zip(0..)
                .map(|(kind, k)| Element { kind, chains: self.view().statistic(k) }),
        );
        let limit = self.view().depth_limit();
        let reached = self.view().measured(Measure::Depth).map(|chains| {
            Vec::from_iter(
                chains
                    .iter()
                    .map(|x| Vec::from_iter(x.iter().map(|&depth| f64::from(depth >= limit)))),
            )
        });
        if let Some(chains) = &reached {
            names.push("reached_max_treedepth".into());
            elements.push(Element {
                kind: Type::Flag,
                chains: chains.iter().map(Vec::as_slice).collect(),
            });
        }
        let is_integer =
            |k| self.quantities.kind(k) == Kind::Integer || is_discrete(&self.column(k));
        let mut groups = vec![
            self.group("posterior", &self.all_columns(), &is_integer),
            Group {
                name: "sample_stats".into(),
                is_drawn: true,
                schema: Schema::statistics(&names),
                elements,
            },
        ];
        groups.extend(others);
        groups.retain(|group| !group.elements.is_empty());
        replace::store(path, |folder| {
            group::write(folder, self, &groups).map_err(std::io::Error::other)
        })
        .map_err(|error| Error::io("write", path, error))
    }
}
