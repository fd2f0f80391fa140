//! A model's observations in the order of time: the likelihood of each step given those before it,
//! and the model of only the first steps.

mod sequence;

use std::fmt::Display;

use self::sequence::Sequence;
use super::Model;
use super::definition::Definition;
use super::expr::Tracer;
use super::factor::levels;
use super::lower::Term;
use super::operation::Derivatives;
use super::parts::is_smoothed;
use super::plan::Part;
use super::recorded::Recorded;
use super::site::{Site, SiteKind};
use crate::density::{Axis, Role, Variable};
use crate::math::stream::digest;
use crate::{Error, Result};

pub(crate) struct Steps {
    /// The same density without a gradient, in which each step is one observation.
    pub model: Model,
    /// Each statement, with the step of each of its rows.
    sequences: Vec<(Sequence, Vec<usize>)>,
    /// The rows of each step, each as the place of its statement and its own.
    members: Vec<Vec<(usize, usize)>>,
    variable: Variable,
}

/// The statements of a model's likelihood, and a tracer that holds their densities.
fn sequences(model: &Definition) -> Result<(Tracer, Vec<Sequence>)> {
    let used = model.graph.ancestors(model.terms.iter().map(|term| term.node));
    if used.into_iter().any(|id| is_smoothed(&model.graph[id].op)) {
        let cause = "the density uses the probabilities that `hidden_markov` returns, which depend \
                     on later steps: put those data in the emissions instead";
        return Err(Error::InvalidModel { variable: None, cause: cause.into() });
    }
    for site in &model.sites {
        let is_series = |x: &Recorded| x.gaps.is_some() && x.distribution.family.is_series();
        if matches!(site.kind, SiteKind::Observed) && site.recorded.as_ref().is_some_and(is_series)
        {
            let cause =
                "a series with gaps cannot be scored step by step: write it as a `state_space`";
            return Err(Error::InvalidModel {
                variable: Some(site.name.clone()),
                cause: cause.into(),
            });
        }
    }
    let tracer = Tracer::new();
    tracer.graph.replace(model.graph.clone());
    let sequences = model.likelihood_terms().map(|&term| Sequence::new(model, term, &tracer));
    let sequences = Vec::from_iter(sequences.filter(|sequence| sequence.axis.len > 0));
    if sequences.is_empty() {
        return Err(Error::invalid("the number of observations", 0, "`observe` some in the model"));
    }
    Ok((tracer, sequences))
}

impl Steps {
    /// Row t of every statement is of step t.
    pub fn by_row(model: &Model) -> Result<Self> {
        let model = &*model.definition;
        let (tracer, sequences) = sequences(model)?;
        let len = sequences.iter().map(|sequence| sequence.axis.len).max().unwrap_or(0);
        if let Some(odd) = sequences.iter().find(|x| x.axis.len != len && x.axis.len > 1) {
            return Err(Error::invalid(
                format!("the number of rows of `{}`", model.sites[odd.site()].name),
                odd.axis.len,
                format!(
                    "another statement has {len}, so give the time of each row to `leave_future_out_at`"
                ),
            ));
        }
        let steps = Vec::from_iter(sequences.iter().flat_map(|sequence| 0..sequence.axis.len));
        let variable = Variable::new("step", Axis::numbered(&[len]), Role::Derived);
        Self::new(model, tracer, sequences, &steps, variable)
    }

    /// From the time of each row of each statement. It also returns the time of each step.
    pub fn by_time<T: Ord + Display>(
        model: &Model,
        times: impl IntoIterator<Item = T>,
    ) -> Result<(Self, Vec<T>)> {
        let model = &*model.definition;
        let (tracer, sequences) = sequences(model)?;
        let needed: usize = sequences.iter().map(|sequence| sequence.axis.len).sum();
        let (times, steps) = levels(times.into_iter().take(needed + 1));
        if steps.len() != needed {
            let given = if steps.len() > needed {
                format!("over {needed}")
            } else {
                steps.len().to_string()
            };
            let remedy = format!(
                "give one for each of the {needed} rows of all statements, missing ones too"
            );
            return Err(Error::invalid("the length of `times`", given, remedy));
        }
        let labels = Some(times.iter().map(T::to_string).collect());
        let axis = Axis { len: times.len(), labels, ..Axis::default() };
        let variable = Variable::new("time", vec![axis], Role::Derived);
        let steps = Vec::from_iter(steps.into_iter().map(|step| step as usize));
        Ok((Self::new(model, tracer, sequences, &steps, variable)?, times))
    }

    fn new(
        model: &Definition,
        tracer: Tracer,
        statements: Vec<Sequence>,
        mut steps: &[usize],
        variable: Variable,
    ) -> Result<Self> {
        let mut members = vec![Vec::new(); variable.axes[0].len];
        let mut sequences = Vec::new();
        for (place, sequence) in statements.into_iter().enumerate() {
            let own = steps.split_off(..sequence.axis.len).unwrap_or_default();
            if sequence.is_ordered() && !own.is_sorted() {
                let name =
                    format!("the order of the times of `{}`", model.sites[sequence.site()].name);
                return Err(Error::invalid(
                    name,
                    "not ascending",
                    "a series must follow its own order",
                ));
            }
            for (row, &step) in own.iter().enumerate() {
                members[step].push((place, row));
            }
            sequences.push((sequence, own.to_vec()));
        }
        let densities = Vec::from_iter(sequences.iter().map(|(x, _)| tracer.expr(x.densities)));
        let groups = sequences.iter().flat_map(|(x, steps)| x.rows.iter().map(|&row| steps[row]));
        let groups = Vec::from_iter(groups);
        let node = tracer.join(&densities, groups.len().into()).sum_into(groups, members.len()).id;
        if let Some(cause) = tracer.fault.take() {
            return Err(tracer
                .shortage
                .take()
                .unwrap_or(Error::InvalidModel { variable: None, cause }));
        }

        let mut terms =
            Vec::from_iter(model.terms.iter().filter(|x| !model.is_observation(x)).copied());
        terms.push(Term { site: model.sites.len(), node, part: Part::Likelihood });
        let mut stepwise = model.with_terms(tracer.graph.take(), terms);
        stepwise.sites.push(Site {
            name: variable.name.clone(),
            axes: variable.axes.clone(),
            kind: SiteKind::Term(Part::Likelihood),
            value: node,
            distribution: None,
            recorded: None,
        });
        stepwise.factors.clone_from(&model.factors);
        stepwise.statistics.clone_from(&model.statistics);
        stepwise.derivatives = Derivatives::Absent;
        Ok(Self { model: Model::of(stepwise), sequences, members, variable })
    }

    pub fn len(&self) -> usize {
        self.members.len()
    }

    /// The `original` model, with only the observations that come before a step.
    pub fn before(&self, step: usize, original: &Model) -> Model {
        let model = &*original.definition;
        let mut graph = self.model.definition.graph.clone();
        let mut terms =
            Vec::from_iter(model.terms.iter().filter(|x| !model.is_observation(x)).copied());
        for (sequence, steps) in &self.sequences {
            terms.extend(sequence.part(&|row| steps[row] < step, &mut graph));
        }
        Model::of(model.with_terms(graph, terms))
    }

    /// The names of some steps: those of their rows if each has one, and else those of their times.
    pub fn names(&self, steps: &[usize]) -> Vec<String> {
        if steps.iter().any(|&step| self.members[step].len() > 1) {
            return steps.iter().map(|&step| self.variable.element_name(step)).collect();
        }
        let of_rows = |(sequence, _): &(Sequence, _)| {
            let site = &self.model.definition.sites[sequence.site()];
            let axes = if sequence.axis.len > 1 { vec![sequence.axis.clone()] } else { Vec::new() };
            Variable::new(&site.name, axes, Role::Derived)
        };
        let variables = Vec::from_iter(self.sequences.iter().map(of_rows));
        let rows = steps.iter().map(|&step| self.members[step][0]);
        rows.map(|(place, row)| variables[place].element_name(row)).collect()
    }

    /// A digest of the data of a step, if they are all known.
    pub fn data(&self, step: usize) -> Option<u64> {
        let mut values = Vec::new();
        for &(place, row) in &self.members[step] {
            values.extend(self.sequences[place].0.data_of(row)?);
        }
        Some(digest(values.iter().flat_map(|x| (x + 0.0).to_le_bytes())))
    }
}
