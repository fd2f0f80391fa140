//! The likelihood of each observation, with discrete labels summed out.
//!
//! Leaving an observation out frees its label to take values that the posterior never visits, so
//! no weighting of the draws can stand for that, and no diagnostic of the weights can notice. The
//! label is therefore summed out, given the other parameters θ and the other observations:
//!
//! p(yᵢ | y₋ᵢ, θ) = Σ p(z | θ) Πⱼ p(yⱼ | z, θ) / Σ p(z | θ) Πⱼ≠ᵢ p(yⱼ | z, θ).

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::Arc;

use super::Model;
use super::block::Blocks;
use super::definition::Definition;
use super::distribution::conditionals;
use super::expr::Tracer;
use super::graph::{Graph, Id};
use super::lower::Term;
use super::plan::{Plan, Workspace};
use super::site::{Site, SiteKind};
use crate::density::Role;
use crate::density::Schema;
use crate::math::special::log_sum_exp;
use crate::math::stream::digest;
use crate::{Error, Result};

/// A discrete element that bears on more observations than this, or on most of them, is no label:
/// the others hold it in place, as they do a continuous parameter.
const MAX_SHARED: usize = 100;

/// The most evaluations of the model that the sums may take for one draw.
const MAX_EVALUATIONS: usize = 2048;

/// Writes the log likelihood of each observation, which for a counted row is that of one copy.
#[derive(Clone)]
pub(crate) struct Pointwise<'d> {
    model: &'d Definition,
    /// Gives the observations and then, if there are labels, the elements of the other terms.
    /// Their place among these outputs is what they are known by.
    plan: Arc<Plan>,
    /// The graph and the nodes of those outputs.
    source: (Graph, Vec<Id>),
    /// The groups of one round touch nothing in common, so one evaluation serves them all.
    rounds: Vec<Vec<Group>>,
    /// The places that are written, if not the first ones.
    wanted: Option<Vec<usize>>,
}

/// Labels that share observations, and so are summed out together.
#[derive(Clone, Default)]
struct Group {
    labels: Vec<Label>,
    observations: Vec<usize>,
    /// For each of those, its count and how many of its copies the fit has seen.
    counts: Vec<usize>,
    seen: Vec<usize>,
    priors: Vec<usize>,
    /// Whether the prior of something outside the group depends on it.
    is_linked: bool,
}

/// It keeps its own range, as `Parameters::set_state` would look that up again for every state.
#[derive(Clone)]
struct Label {
    index: usize,
    least: f64,
    count: usize,
}

/// What some elements of the parameters enter directly.
#[derive(Default)]
struct Reach {
    observations: Vec<usize>,
    priors: Vec<usize>,
    /// The elements of the parameters whose priors those are.
    parameters: BTreeSet<usize>,
}

/// The place of each term's elements, and the elements of the parameter whose prior it is.
struct Layout<'d> {
    model: &'d Definition,
    blocks: &'d Blocks,
    terms: Vec<(usize, Option<Range<usize>>)>,
    /// The count of each observation.
    counts: Vec<usize>,
}

impl<'d> Layout<'d> {
    fn new(model: &'d Definition, blocks: &'d Blocks, counts: Vec<usize>) -> Self {
        let observations = model.likelihood_terms().map(|x| model.graph[x.node].len()).sum();
        let mut ends = [observations, 0];
        let terms = model.terms.iter().map(|term| {
            let end = &mut ends[usize::from(model.is_observation(term))];
            let start = std::mem::replace(end, *end + model.graph[term.node].len());
            let SiteKind::Parameter(index, _) = model.sites[term.site].kind else {
                return (start, None);
            };
            (start, Some(model.parameters.variables()[index].values.clone()))
        });
        Self { model, blocks, terms: terms.collect(), counts }
    }

    fn reach(&self, block: &[usize]) -> Reach {
        let mut reach = Reach::default();
        for (index, elements) in self.blocks.touched_elements(self.model, block) {
            let (term, (start, values)) = (&self.model.terms[index], &self.terms[index]);
            let is_data = self.model.is_observation(term);
            let places = if is_data { &mut reach.observations } else { &mut reach.priors };
            places.extend(elements.iter().map(|k| start + k));
            if let Some(values) = values {
                let width = values.len() / self.model.graph[term.node].len();
                let rows = elements.iter().flat_map(|k| k * width..(k + 1) * width);
                reach.parameters.extend(rows.map(|k| values.start + k));
            }
        }
        reach
    }

    fn are_few(&self, observations: usize) -> bool {
        (1..=MAX_SHARED.min(self.counts.len() / 2).max(1)).contains(&observations)
    }

    /// The number of observations that an element first meets through the priors of others.
    fn observations_beyond(&self, index: usize) -> usize {
        let (mut seen, mut front) = (BTreeSet::from([index]), vec![index]);
        while !front.is_empty() {
            let reach = self.reach(&front);
            if !reach.observations.is_empty() {
                return reach.observations.len();
            }
            front = reach.parameters.into_iter().filter(|&k| seen.insert(k)).collect();
        }
        0
    }

    /// Each label, with its observations.
    fn labels(&self) -> Result<Vec<(Label, Vec<usize>)>> {
        let (mut labels, mut shared) = (Vec::new(), 0);
        for variable in self.model.parameters.variables().iter().filter(|x| x.is_integer()) {
            let (least, most) = variable.constraint.bounds();
            for index in variable.values.clone() {
                let own = self.reach(&[index]).observations;
                if self.are_few(own.len()) {
                    let count = (most - least + 1.0) as usize;
                    labels.push((Label { index, least, count }, own));
                } else if !own.is_empty() {
                    // So many may be labels that pass through an operation on whole arrays.
                    shared += 1;
                    if shared >= own.len() {
                        let reason = "has elements that cannot be told apart by observation";
                        return Err(refusal(self.model, index, reason));
                    }
                } else if self.are_few(self.observations_beyond(index)) {
                    let reason = "acts on its observations through another parameter";
                    return Err(refusal(self.model, index, reason));
                }
            }
        }
        Ok(labels)
    }

    fn groups(&self) -> Result<Vec<Group>> {
        let (mut groups, mut owners) = (Vec::<Group>::new(), HashMap::<usize, usize>::new());
        for (label, observations) in self.labels()? {
            let index = label.index;
            let mut group = Group { labels: vec![label], ..Group::default() };
            for &owner in observations.iter().filter_map(|place| owners.get(place)) {
                group.labels.extend(std::mem::take(&mut groups[owner]).labels);
            }
            if group.states() > MAX_EVALUATIONS {
                let reason =
                    format!("gives an observation over {MAX_EVALUATIONS} cases to sum over");
                return Err(refusal(self.model, index, &reason));
            }
            let block: Vec<usize> = group.labels.iter().map(|label| label.index).collect();
            let Reach { observations, priors, parameters } = self.reach(&block);
            owners.extend(observations.iter().map(|&place| (place, groups.len())));
            let is_linked = parameters.iter().any(|index| !block.contains(index));
            let counts = Vec::from_iter(observations.iter().map(|&place| self.counts[place]));
            let seen = counts.clone();
            groups.push(Group { observations, counts, seen, priors, is_linked, ..group });
        }
        groups.retain(|group| !group.labels.is_empty());
        Ok(groups)
    }

    /// Puts each group in the first round that has none of its priors yet.
    fn rounds(&self) -> Result<Vec<Vec<Group>>> {
        let mut rounds = Vec::<(Vec<Group>, BTreeSet<usize>, usize)>::new();
        for group in self.groups()? {
            let is_free = |taken: &BTreeSet<usize>| group.priors.iter().all(|k| !taken.contains(k));
            let free = rounds.iter().position(|round| is_free(&round.1)).unwrap_or(rounds.len());
            rounds.resize_with(rounds.len().max(free + 1), Default::default);
            let ((groups, taken, states), index) = (&mut rounds[free], group.labels[0].index);
            taken.extend(&group.priors);
            *states = group.states().max(*states);
            groups.push(group);
            if rounds.iter().map(|round| round.2).sum::<usize>() > MAX_EVALUATIONS {
                return Err(refusal(self.model, index, "is tied to too many other labels"));
            }
        }
        Ok(rounds.into_iter().map(|round| round.0).collect())
    }
}

fn refusal(model: &Definition, index: usize, reason: &str) -> Error {
    Error::InvalidModel {
        variable: Some(
            model.parameters.variables()[model.parameters.variable_of(index)].name.clone(),
        ),
        cause: format!(
            "the likelihood of each observation cannot be found, as this discrete parameter \
             {reason}: sum the labels out in the model, with `mixture` or `log_sum_exp`"
        ),
    }
}

impl Group {
    /// The number of ways to set the labels.
    fn states(&self) -> usize {
        self.labels.iter().fold(1, |states, label| states.saturating_mul(label.count))
    }

    fn set(&self, mut state: usize, values: &mut [f64]) {
        for label in &self.labels {
            values[label.index] = label.least + (state % label.count) as f64;
            state /= label.count;
        }
    }

    /// Adds one state's density to each observation's two sums: with it, and without it.
    fn accumulate(&self, prior: f64, terms: &[f64], sums: &mut [[f64; 3]]) {
        // From both ends, since a likelihood of 0 could not be divided out again.
        let times = |copies: usize, term: f64| if copies == 0 { 0.0 } else { copies as f64 * term };
        let mut before = prior;
        for (&place, &seen) in self.observations.iter().zip(&self.seen) {
            sums[place][2] = before;
            before += times(seen, terms[place]);
        }
        let mut after = 0.0;
        for (k, &place) in self.observations.iter().enumerate().rev() {
            let [with, without, before] = &mut sums[place];
            let own_copies = self.seen[k].min(self.counts[k] - 1);
            let others = *before + after + times(own_copies, terms[place]);
            *with = log_sum_exp(&[*with, others + terms[place]]);
            *without = log_sum_exp(&[*without, others]);
            after += times(self.seen[k], terms[place]);
        }
    }
}

impl<'d> Pointwise<'d> {
    fn new(model: &'d Definition, source: (Graph, Vec<Id>), rounds: Vec<Vec<Group>>) -> Self {
        let plan = Arc::new(source.0.compile(&[], &source.1));
        Self { model, plan, source, rounds, wanted: None }
    }

    /// Whether it sums out any discrete labels.
    #[cfg(feature = "plot")]
    pub fn has_labels(&self) -> bool {
        !self.rounds.is_empty()
    }

    /// The same for a fit that has not seen so many copies of each observation. They then say
    /// nothing about a label.
    pub fn unseen(&self, left_out: &dyn Fn(usize) -> usize) -> Self {
        let mut unseen = self.clone();
        for group in unseen.rounds.iter_mut().flatten() {
            for (&place, seen) in group.observations.iter().zip(&mut group.seen) {
                *seen -= left_out(place);
            }
        }
        unseen
    }

    /// What writes only these observations, given in ascending order, and computes little else.
    pub fn part(&self, wanted: &[usize]) -> Self {
        let is_needed =
            |group: &&Group| group.observations.iter().any(|x| wanted.binary_search(x).is_ok());
        let needed =
            self.rounds.iter().map(|round| Vec::from_iter(round.iter().filter(is_needed).cloned()));
        let mut rounds = Vec::from_iter(needed.filter(|round| !round.is_empty()));
        let tied = rounds.iter().flatten().flat_map(|x| x.observations.iter().chain(&x.priors));
        let places = Vec::from_iter(BTreeSet::from_iter(tied.chain(wanted).copied()));
        let before = |place: usize| places.partition_point(|&x| x < place);
        for group in rounds.iter_mut().flatten() {
            group
                .observations
                .iter_mut()
                .chain(&mut group.priors)
                .for_each(|place| *place = before(*place));
        }
        let (mut graph, mut nodes, mut start) = (self.source.0.clone(), Vec::new(), 0);
        for &id in &self.source.1 {
            let len = graph[id].len();
            let rows = Vec::from_iter(
                places[before(start)..before(start + len)].iter().map(|k| k - start),
            );
            match rows.len() {
                0 => {}
                all if all == len => nodes.push(id),
                _ => nodes.push(graph.rows(id, &rows)),
            }
            start += len;
        }
        let wanted =
            (places.len() > wanted.len()).then(|| wanted.iter().map(|&x| before(x)).collect());
        Self { wanted, ..Self::new(self.model, (graph, nodes), rounds) }
    }

    pub fn write(&self, model: &mut Model, values: &[f64], out: &mut [f64]) -> Result<()> {
        let mut terms = Vec::new();
        self.evaluate(&mut model.workspace, values, &mut terms);
        let mut found = std::mem::take(&mut terms);
        for round in &self.rounds {
            let (mut values, mut sums) =
                (values.to_vec(), vec![[f64::NEG_INFINITY; 3]; found.len()]);
            for state in 0..round.iter().map(Group::states).max().unwrap_or(0) {
                let groups = || round.iter().filter(|group| state < group.states());
                groups().for_each(|group| group.set(state, &mut values));
                self.evaluate(&mut model.workspace, &values, &mut terms);
                // A state with an invalid argument is rejected, as it is by the sampler.
                terms.iter_mut().filter(|x| x.is_nan()).for_each(|x| *x = f64::NEG_INFINITY);
                for group in groups() {
                    let prior: f64 = group.priors.iter().map(|&place| terms[place]).sum();
                    // An observation can then pin its neighbours' labels as well as its own.
                    if group.is_linked && prior == f64::NEG_INFINITY {
                        let reason = "has values that other parameters rule out";
                        return Err(refusal(self.model, group.labels[0].index, reason));
                    }
                    group.accumulate(prior, &terms, &mut sums);
                }
            }
            for &place in round.iter().flat_map(|group| &group.observations) {
                found[place] = sums[place][0] - sums[place][1];
            }
        }
        match &self.wanted {
            Some(wanted) => {
                out.iter_mut().zip(wanted).for_each(|(out, &place)| *out = found[place])
            }
            None => out.copy_from_slice(&found[..out.len()]),
        }
        Ok(())
    }

    fn evaluate(&self, workspace: &mut Workspace, values: &[f64], terms: &mut Vec<f64>) {
        terms.clear();
        self.plan.outputs(workspace, values).for_each(|output| terms.extend_from_slice(output));
    }
}

impl Definition {
    /// Whether a term is one draw of a multivariate normal, whose known elements are then the observations.
    pub(super) fn is_split(&self, term: &Term) -> bool {
        let site = &self.sites[term.site];
        let is_whole =
            site.recorded.as_ref().is_some_and(|x| x.weights.is_none() && x.present.is_none());
        is_whole
            && self.parameters.first_integer().is_none()
            && site
                .distribution
                .as_ref()
                .is_some_and(|x| x.batch.rank() == 0 && conditionals(&*x.family).is_some())
    }

    /// The number of observations in a term of the likelihood.
    pub(super) fn observations_in(&self, term: &Term) -> usize {
        if self.is_split(term) {
            self.known_places(&self.sites[term.site]).len()
        } else {
            self.graph[term.node].len()
        }
    }

    /// Those of the elements of a site's data that are not missing.
    fn known_places(&self, site: &Site) -> Vec<usize> {
        let values = self.graph[site.value].constant().map_or(&[][..], |values| values);
        (0..values.len()).filter(|&k| !values[k].is_nan()).collect()
    }

    /// The observations of a site whose term [is split](Self::is_split).
    pub(super) fn known_elements(&self, site: &Site) -> Schema {
        let (all, known) = (Schema::of([site.variable(Role::Derived)]), self.known_places(site));
        if known.len() == all.len() { all } else { all.select(&known) }
    }
}

impl Model {
    /// The observations that [`pointwise`](Self::pointwise) writes. A counted row is one of them.
    pub(crate) fn observations(&self) -> Schema {
        let model = &*self.definition;
        model.likelihood_terms().fold(Schema::default(), |all, term| {
            let (site, count) = (&model.sites[term.site], model.graph[term.node].len());
            if model.is_split(term) {
                return all.and(model.known_elements(site));
            }
            let draws = Schema::of([site.draws()]);
            all.and(if draws.len() == count {
                draws
            } else {
                draws.select(&Vec::from_iter((0..count).map(|k| site.draw_of(k))))
            })
        })
    }

    /// A digest of the data of each observation, unless it is an element of a term of the user's own.
    pub(crate) fn pointwise_data(&self) -> Vec<Option<u64>> {
        let model = &*self.definition;

        let rows = model.likelihood_terms().flat_map(|term| {
            let site = &model.sites[term.site];
            let values = site.recorded.as_ref().and_then(|x| model.graph[x.value].constant());
            let count = model.observations_in(term);
            let known = model.is_split(term).then(|| model.known_places(site));
            (0..count).map(move |k| {
                let own = values.map(|x| match &known {
                    Some(known) => &x[known[k]..=known[k]],
                    None => &x[k * (x.len() / count)..][..x.len() / count],
                });
                own.map(|x| digest(x.iter().flat_map(|x| (x + 0.0).to_le_bytes())))
            })
        });
        rows.collect()
    }

    /// Each element of the likelihood's terms, with any labels as they were drawn.
    pub(crate) fn pointwise_given_labels(&self) -> Pointwise<'_> {
        let model = &*self.definition;
        let nodes = model.likelihood_terms().map(|term| term.node).collect();
        Pointwise::new(model, (model.graph.clone(), nodes), Vec::new())
    }

    /// It is an error if there are labels that cannot be summed out.
    pub(crate) fn pointwise(&self) -> Result<Pointwise<'_>> {
        let model = &*self.definition;
        let rounds = Layout::new(model, &self.plans.blocks, self.counts()).rounds()?;
        let others = model.terms.iter().filter(|x| !model.is_observation(x) && !rounds.is_empty());
        let terms = Vec::from_iter(model.likelihood_terms().chain(others));

        let tracer = Tracer::new();
        tracer.graph.replace(model.graph.clone());
        let node = |term: &Term| {
            let site = &model.sites[term.site];
            let own = site.distribution.as_ref().filter(|_| model.is_split(term));
            let split = own.and_then(|own| {
                Some(conditionals(&*own.family)?(tracer.expr(site.value), &own.args(&tracer)))
            });
            if site.recorded.as_ref().is_some_and(|recorded| recorded.counts.is_some()) {
                let all = tracer.expr(term.node);
                let counts =
                    Vec::from_iter((0..all.len()).map(|k| site.copies(site.draw_of(k)).len()));
                return (all / all.lift(counts).reshape(all.shape())).id;
            }
            split.map_or(term.node, |split| split.id)
        };
        let nodes = Vec::from_iter(terms.into_iter().map(node));
        if let Some(cause) = tracer.fault.take() {
            return Err(Error::InvalidModel { variable: None, cause });
        }
        Ok(Pointwise::new(model, (tracer.graph.take(), nodes), rounds))
    }
}
