//! Statistics of the data that a model's parameters take their meaning from.
//!
//! Under `slope * (x - x.mean())` the intercept is the value at the fit's mean, so a prediction must
//! not take the mean again. A fit keeps a digest of each statistic that its density repeats over
//! rows. A statistic's role is told by the parameters that it is first combined with, so a
//! prediction is free to take others, such as the totals of a census.

use std::collections::{HashMap, HashSet};

use super::expr::{Event, History, Reduction, Use, rough_digest};
use super::graph::{Graph, Id, Op};
use crate::density::{FittedStatistic, Parameters, Schema};
use crate::math::stream::digest;
use crate::{Error, Result};

/// A statistic in one role.
#[derive(Clone)]
pub(super) struct DataStatistic {
    fitted: FittedStatistic,
    name: &'static str,
    /// One of the parameters that it is combined with.
    parameter: usize,
    is_recombined: bool,
    is_subtracted: bool,
    reach: Destinations,
}

/// Where a step leads.
#[derive(Clone, Copy, Default)]
struct Destinations {
    priors: bool,
    likelihood: bool,
    derived: bool,
    predictions: bool,
    /// To the density, after it has been repeated over more rows.
    spread: bool,
}

impl Destinations {
    fn add(&mut self, other: Self) {
        self.priors |= other.priors;
        self.likelihood |= other.likelihood;
        self.derived |= other.derived;
        self.predictions |= other.predictions;
        self.spread |= other.spread;
    }

    fn is_fitted(self) -> bool {
        self.priors || self.likelihood
    }
}

/// The parameters that a node depends on, by the least and the greatest digest of their names.
#[derive(Clone, Copy)]
struct Partners {
    /// With that parameter's place.
    least: (u64, usize),
    greatest: u64,
}

/// The statistics that the statements use, each of which has given its expressions' past.
pub(super) fn find(
    steps: &[Event],
    uses: &[(History, Use)],
    graph: &Graph,
    parameters: &Parameters,
) -> Vec<DataStatistic> {
    let reaches = reaches(steps, uses);
    let mut roles = None;
    let mut role_of = |id: Id| roles.get_or_insert_with(|| self::roles(graph, parameters))[id];
    let mut found = Vec::new();
    let mut add = |step: usize, reduction: &Reduction, digest: u64, role: Option<Partners>| {
        let fitted = FittedStatistic {
            role: role.map_or(0, |role| role.least.0.rotate_left(1) ^ role.greatest),
            digest,
            is_binding: reaches[step].spread,
        };
        found.push(DataStatistic {
            fitted,
            name: reduction.name,
            parameter: role.map_or(0, |role| role.least.1),
            is_recombined: reduction.is_recombined,
            is_subtracted: reduction.is_subtracted,
            reach: reaches[step],
        });
    };
    for (number, step) in steps.iter().enumerate() {
        let reach = reaches[number];
        if !(reach.is_fitted() || reach.derived || reach.predictions) {
            continue;
        }
        match step {
            Event::Met(earlier, node) => {
                for (step, reduction, digest) in unmet(steps, [*earlier as usize]) {
                    add(step, reduction, digest, role_of(*node));
                }
            }
            // Most sums over parameters are no statistic, but a predictor or a total.
            Event::Reduced(_, reduction)
                if reduction.digest.is_none() && reduction.is_recombined =>
            {
                add(number, reduction, data_in(graph, reduction.source), role_of(reduction.source));
            }
            _ => {}
        }
    }
    // A prior that is merely set by the data does not change what its parameter means.
    let others = uses.iter().filter(|(_, how)| *how != Use::Prior);
    for (step, reduction, digest) in unmet(steps, others.filter_map(|x| Some(x.0? as usize))) {
        add(step, reduction, digest, None);
    }
    found
}

fn reaches(steps: &[Event], uses: &[(History, Use)]) -> Vec<Destinations> {
    let mut reaches = vec![Destinations::default(); steps.len()];
    for &(history, how) in uses {
        let Some(step) = history else { continue };
        let reach = &mut reaches[step as usize];
        match how {
            Use::Prior => reach.priors = true,
            Use::Likelihood => reach.likelihood = true,
            Use::Derived => reach.derived = true,
            Use::Prediction => reach.predictions = true,
        }
    }
    for (number, step) in steps.iter().enumerate().rev() {
        let mut reach = reaches[number];
        reach.spread |= matches!(step, Event::Spread(_)) && reach.is_fitted();
        for earlier in step.earlier() {
            reaches[earlier].add(reach);
        }
    }
    reaches
}

/// The statistics of data alone that lead to these steps without meeting a parameter, each with its
/// step and its digest.
fn unmet(steps: &[Event], from: impl IntoIterator<Item = usize>) -> Vec<(usize, &Reduction, u64)> {
    let mut waiting = Vec::from_iter(from);
    let mut seen = HashSet::new();
    let mut found = Vec::new();
    while let Some(number) = waiting.pop() {
        let step = &steps[number];
        if seen.insert(number) && !matches!(step, Event::Met(..)) {
            // An element of the data is a statistic only as a baseline for the others.
            if let Event::Reduced(_, reduction) = step
                && (reduction.name != "at" || reduction.is_recombined)
            {
                found.extend(reduction.digest.map(|digest| (number, reduction, digest)));
            }
            waiting.extend(step.earlier());
        }
    }
    found
}

fn roles(graph: &Graph, parameters: &Parameters) -> Vec<Option<Partners>> {
    let mut roles: Vec<Option<Partners>> = Vec::with_capacity(graph.len());
    for id in 0..graph.len() {
        let role = match graph[id].op {
            Op::Input { start, .. } if start < parameters.len() => {
                let place = parameters.variable_of(start);
                let name = digest(parameters.variables()[place].name.bytes());
                Some(Partners { least: (name, place), greatest: name })
            }
            _ => graph[id].args.iter().filter_map(|&arg| roles[arg]).reduce(|a, b| Partners {
                least: a.least.min(b.least),
                greatest: a.greatest.max(b.greatest),
            }),
        };
        roles.push(role);
    }
    roles
}

/// A digest of the data and the indices that a node is computed from, in any order of statements.
fn data_in(graph: &Graph, node: Id) -> u64 {
    let mut sum = graph[node].len() as u64;
    for id in graph.ancestors([node]) {
        sum = sum.wrapping_add(match &graph[id].op {
            Op::Constant(values) => rough_digest(values),
            Op::Gather(indices) => {
                digest((0..graph[id].len()).flat_map(|k| (indices.get(k) as u64).to_le_bytes()))
            }
            _ => 0,
        });
    }
    sum
}

/// Gives the parameters what a fit must keep: the binding statistics, and those that a prediction
/// with the same model might take for changed ones.
pub(super) fn attach(statistics: &[DataStatistic], parameters: &mut Parameters) {
    let binding = statistics.iter().filter(|x| x.fitted.is_binding);
    let roles = HashSet::<u64>::from_iter(binding.map(|x| x.fitted.role));
    let mut seen = HashSet::new();
    for DataStatistic { fitted, parameter, is_subtracted, reach, .. } in statistics {
        if (reach.is_fitted() || reach.derived)
            && (roles.contains(&fitted.role) || *is_subtracted)
            && seen.insert(*fitted)
        {
            parameters.note_statistic(*parameter, *fitted);
        }
    }
}

/// Refuses a model's `own` statistics if one is taken anew that the `fit` took of its data. Those in
/// the priors matter only if something is drawn from one.
pub(super) fn require_fitted(
    own: &[DataStatistic],
    parameters: &Parameters,
    fit: &Schema,
    has_data: bool,
    draws_priors: bool,
) -> Result<()> {
    let fitted = || fit.variables.iter().flat_map(|variable| &variable.statistics);
    let known = HashSet::<_>::from_iter(fitted().map(|x| (x.role, x.digest)));
    let kept = HashSet::<_>::from_iter(own.iter().map(|x| (x.fitted.role, x.fitted.digest)));
    // For each role that binds, whether the model lacks one of its statistics.
    let mut lacks = HashMap::<u64, bool>::new();
    for statistic in fitted().filter(|x| x.is_binding) {
        *lacks.entry(statistic.role).or_default() |=
            !kept.contains(&(statistic.role, statistic.digest));
    }

    for DataStatistic { fitted, name, parameter, is_recombined, is_subtracted, reach } in own {
        let matters = reach.likelihood || reach.derived || reach.predictions || draws_priors;
        if !matters || known.contains(&(fitted.role, fitted.digest)) {
            continue;
        }
        // A table of draws keeps no statistics. Then only centring by new data stands out.
        let value = match lacks.get(&fitted.role) {
            Some(&lacks) if lacks || *is_recombined => "not what it was in the fit",
            None if *is_subtracted && !has_data => {
                "subtracted from new data, and not known to be the fit's"
            }
            _ => continue,
        };
        let beside = match parameters.variables().get(*parameter) {
            Some(variable) if fitted.role != 0 => format!(" beside `{}`", variable.name),
            _ => String::new(),
        };
        return Err(Error::invalid(
            format!("the `{name}` of the data{beside}"),
            value,
            "the parameters have their meaning only with the fit's own centre and scale. Take the statistic of the fitted data, as in `m.data(&new) - m.data(&fitted).mean()`, or compute it outside the model and pass it as numbers",
        ));
    }
    Ok(())
}
