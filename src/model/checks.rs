//! Mistakes that show only in a whole model.

use std::collections::HashSet;

use super::definition::Definition;
use super::distribution::Domain;
use super::expr::SMALLER_MODEL;
use super::graph::Op;
use super::plan::Workspace;
use super::site::SiteKind;
use crate::density::{Role, Schema};
use crate::memory::require_room;
use crate::{Error, Result};

/// How far two triangles may differ, as a share of the matrix's largest element.
const ASYMMETRY: f64 = 1e-6;

fn refusal(name: &str, cause: impl Into<String>) -> Result<()> {
    Err(Error::InvalidModel { variable: Some(name.to_owned()), cause: cause.into() })
}

impl Definition {
    pub(super) fn check(&self) -> Result<()> {
        self.check_element_names()?;
        self.check_data_exist()?;
        self.check_rates_are_closed()?;
        (0..self.sites.len()).try_for_each(|site| self.check_triangles(site))
    }

    /// Statements have distinct names, but one may be named like an element of another.
    fn check_element_names(&self) -> Result<()> {
        let sites = self.sites.iter().map(|site| site.variable(Role::Derived));
        let all = Vec::from_iter(sites.chain(self.derived.iter().map(|x| x.0.clone())));
        let taken: HashSet<String> =
            all.iter().map(|x| x.name.clone()).filter(|x| x.ends_with(']')).collect();
        let elements =
            Schema::of(all.into_iter().filter(|x| !taken.is_empty() && !x.axes.is_empty()));
        let clash = elements.names.into_iter().find(|name| taken.contains(name));
        clash.map_or(Ok(()), |name| {
            refusal(&name, "the name is also that of an array's element: choose another")
        })
    }

    /// A part of the data may be empty, but if all are, the prior would pass for the posterior.
    fn check_data_exist(&self) -> Result<()> {
        let is_data = |kind| {
            matches!(
                kind,
                SiteKind::Observed
                    | SiteKind::Predicted
                    | SiteKind::Term(super::plan::Part::Likelihood)
            )
        };
        let data = Vec::from_iter(self.sites.iter().filter(|site| is_data(site.kind)));
        match data.first().filter(|_| data.iter().all(|site| self.written_len(site) == 0)) {
            Some(site) => refusal(
                &site.name,
                "the data are empty, and the model has no others: give some, or leave the statement out to sample the prior",
            ),
            None => Ok(()),
        }
    }

    /// The time and the state of an ODE's rate exist only within it.
    fn check_rates_are_closed(&self) -> Result<()> {
        let mut is_within = vec![false; self.graph.len()];
        for id in 0..self.graph.len() {
            is_within[id] = match self.graph[id].op {
                Op::Input { start, active } => active && start >= self.parameters.len(),
                _ => self.graph[id].args.iter().any(|&arg| is_within[arg]),
            };
        }
        let sites = self
            .sites
            .iter()
            .filter(|site| site.nodes().any(|id| is_within[id]))
            .map(|site| &site.name);
        let mut names =
            sites.chain(self.derived.iter().filter(|x| is_within[x.1]).map(|x| &x.0.name));
        names.next().map_or(Ok(()), |name| refusal(name, "it uses the time or the state within an ODE's rate: compute it from the path that `ode` returns"))
    }

    /// Only the lower triangle of a covariance or its factor is read, so a parameter in the upper
    /// one would be lost. Two ordinary points show whether there is one.
    fn check_triangles(&self, site: usize) -> Result<()> {
        let Some(own) = &self.sites[site].distribution else { return Ok(()) };
        for (&arg, (argument, domain)) in own.args.iter().zip(own.family.arguments()) {
            if domain.rank() < 2 || self.graph[arg].constant().is_some() {
                continue;
            }
            let (plan, size, workspace) = (
                self.compile(&[], &[arg]),
                self.graph[arg].shape.width(),
                &mut Workspace::default(),
            );
            require_room(plan.room(), "the model", SMALLER_MODEL)?;
            for side in [1.0, -1.0] {
                let matrix =
                    plan.outputs(workspace, &self.ordinary_point(side)).next().unwrap_or_default();
                let largest = matrix.iter().fold(0.0, |top, x| x.abs().max(top));
                let wanted = |(i, j)| {
                    if domain == Domain::CholeskyFactor { 0.0 } else { matrix[j * size + i] }
                };
                let mut above = (0..size).flat_map(|i| (i + 1..size).map(move |j| (i, j)));
                if let Some((i, j)) = above.find(|&(i, j)| {
                    (matrix[i * size + j] - wanted((i, j))).abs() > ASYMMETRY * largest
                }) {
                    let (found, wanted, family) =
                        (matrix[i * size + j], wanted((i, j)), own.name());
                    return refusal(
                        &self.sites[site].name,
                        format!(
                            "the {argument} of {family} can be {found:.3} at [{i},{j}], where it must be {wanted:.3}: give {domain}"
                        ),
                    );
                }
            }
        }
        Ok(())
    }

    /// Values that satisfy the constraints, and are not alike.
    fn ordinary_point(&self, side: f64) -> Vec<f64> {
        let position =
            (0..self.parameters.dimension()).map(|k| side * (0.4 + 0.2 * (k as f64).sin()));
        let mut values = vec![0.0; self.parameters.len()];
        self.parameters.constrain(&Vec::from_iter(position), &mut values);
        for variable in self.parameters.variables().iter().filter(|x| x.is_integer()) {
            let (least, most) = variable.constraint.bounds();
            values[variable.values.clone()].fill(side.clamp(least, most));
        }
        values
    }
}
