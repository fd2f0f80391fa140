//! The sampler that chooses for you.

use std::collections::HashSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::adaptive_mixture::MixtureOr;
use super::compose::{BoxedState, forward};
use super::hamiltonian::Transition;
use super::integers::{Collapsed, Switches, Treatment};
use super::latent::Latent;
use super::{
    BoxedSampler, CrankNicolson, Enumerate, Gaussian, Gibbs, MixtureUse, Point, Sampler, Target,
    Tuning, Warmup, WithMoves,
};
use crate::density::Measure;
use crate::geometry::jumps::has_jump;
use crate::geometry::mixture::LARGEST_DIMENSION;
use crate::{Generator, Result};

/// Up to this dimension, a target that jumps is sampled without its gradient altogether.
const FEW_DIMENSIONS: usize = 10;
/// The least jump in the log density that counts, along a parameter that the graph shows to be stepped.
const LEAST_JUMP: f64 = 1e-6;
/// The same without a graph.
const LEAST_JUMP_WITHOUT_GRAPH: f64 = 0.1;

/// Chooses by what the target offers. [`sample`](crate::sample) runs it; name it only to put it
/// inside another sampler.
///
/// Continuous parameters get [`Rotation`](super::Rotation) if there is a gradient, and [`CrankNicolson`] if there is
/// none or the density jumps along them, both [`WithMoves`]. In up to 30 dimensions a run tries
/// [`AdaptiveMixture`](super::AdaptiveMixture) too: before the second of those, and if the first is slow. Integers are summed out where that is
/// cheap, and else are sampled by [`Gibbs`].
///
/// With a gradient, each draw records what one of [`Nuts`](super::Nuts) does.
#[derive(Clone, Debug, Default)]
pub struct Automatic(());

/// The state of an [`Automatic`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct AutomaticState {
    assignment: Assignment,
    inner: BoxedState,
    /// The inner statistic behind each of ours.
    statistics: Vec<Option<usize>>,
}

/// Which parameters get which sampler, by their names.
#[derive(Clone, Serialize, Deserialize)]
struct Assignment {
    integers: Vec<String>,
    treatment: Treatment,
    switched: Vec<String>,
    smooth: Vec<String>,
    /// Those that are moved without a gradient.
    rough: Vec<String>,
    mixture_use: MixtureUse,
    #[serde(skip)]
    sampler: OnceLock<BoxedSampler<'static>>,
}

impl Assignment {
    fn new(target: &mut Target, has_gradient: bool, rng: &mut Generator) -> Result<Self> {
        let parameters = target.parameters().clone();
        let integers = parameters.variable_names(true);
        let dimension = parameters.continuous_coordinates().count();
        let treatment = if integers.is_empty() || dimension == 0 {
            Treatment::Gibbs(Vec::new())
        } else {
            Treatment::of(target)?
        };
        let mut coefficients = HashSet::new();
        if let Treatment::Gibbs(switches) = &treatment {
            for switch in switches {
                coefficients.extend(switch.coefficients.iter().copied());
            }
        }
        let jumping =
            if has_gradient { target.quietly(|target| jumping(target, rng))? } else { Vec::new() };
        let is_all_rough = !has_gradient || (!jumping.is_empty() && dimension <= FEW_DIMENSIONS);

        let mut switched = Vec::new();
        let mut smooth = Vec::new();
        let mut rough = Vec::new();
        for (place, variable) in parameters.variables().iter().enumerate() {
            if variable.is_integer() {
                continue;
            }
            let is_rough = is_all_rough || jumping.contains(&place);
            let unswitched = if is_rough { &mut rough } else { &mut smooth };
            let has_switched = !coefficients.is_empty()
                && variable.values.clone().any(|index| coefficients.contains(&index));
            if !has_switched {
                unswitched.push(variable.name.clone());
                continue;
            }
            for index in variable.values.clone() {
                if coefficients.contains(&index) {
                    switched.push(variable.element_name(index));
                } else {
                    unswitched.push(variable.element_name(index));
                }
            }
        }
        let mixture_use = if !integers.is_empty() || dimension > LARGEST_DIMENSION {
            MixtureUse::Never
        } else if smooth.is_empty() {
            MixtureUse::First
        } else {
            MixtureUse::IfSlow
        };
        Ok(Self {
            integers,
            treatment,
            switched,
            smooth,
            rough,
            mixture_use,
            sampler: OnceLock::new(),
        })
    }

    #[inline]
    fn sampler(&self) -> &BoxedSampler<'static> {
        self.sampler.get_or_init(|| self.build())
    }

    fn build(&self) -> BoxedSampler<'static> {
        if self.mixture_use != MixtureUse::Never {
            let plain = self.continuous_sampler();
            return BoxedSampler::new(MixtureOr { plain, mixture_use: self.mixture_use });
        }
        if self.integers.is_empty() {
            return self.continuous_sampler();
        }
        match &self.treatment {
            Treatment::Summed(groups) => BoxedSampler::new(Collapsed {
                groups: groups.clone(),
                integers: Enumerate::new(&self.integers),
                sampler: self.continuous_sampler(),
            }),
            Treatment::Gibbs(switches) => {
                let mut gibbs = Gibbs::new().enumerate(&self.integers);
                if !switches.is_empty() {
                    let Gibbs(cycle) = gibbs;
                    gibbs = Gibbs(cycle.then(Switches::new(switches, self.switched.clone())));
                }
                self.with_continuous_blocks(gibbs)
            }
        }
    }

    /// A sampler for the smooth parameters and one for the rough, with their names, if there are any.
    fn kernels(&self) -> Vec<(&[String], BoxedSampler<'static>)> {
        let mut kernels = Vec::new();
        if !self.smooth.is_empty() {
            kernels.push((&self.smooth[..], BoxedSampler::new(WithMoves::new(Latent))));
        }
        if !self.rough.is_empty() {
            kernels
                .push((&self.rough[..], BoxedSampler::new(WithMoves::new(CrankNicolson::new()))));
        }
        kernels
    }

    fn continuous_sampler(&self) -> BoxedSampler<'static> {
        match &self.kernels()[..] {
            [(_, only)] => only.clone(),
            _ => self.with_continuous_blocks(Gibbs::new()),
        }
    }

    fn with_continuous_blocks(&self, mut gibbs: Gibbs<'static>) -> BoxedSampler<'static> {
        let kernels = self.kernels();
        let is_split = kernels.len() > 1 || !self.switched.is_empty();
        for (names, kernel) in kernels {
            gibbs = gibbs.block(names, kernel);
        }
        // A jump between modes needs a block of all that is continuous.
        if is_split {
            let all = self.switched.iter().chain(&self.smooth).chain(&self.rough);
            gibbs = gibbs.block(all, WithMoves::new(Idle));
        }
        BoxedSampler::new(gibbs)
    }
}

/// The places of the parameters along which the density jumps. The graph lists the candidates, and
/// each is tested.
fn jumping(target: &mut Target, rng: &mut Generator) -> Result<Vec<usize>> {
    let point = target.point().clone();
    let mut found = Vec::new();
    if let Some(graph) = target.density.structure() {
        for place in graph.properties().stepped() {
            if jumps_along(place, &point, target, rng)? {
                found.push(place);
            }
        }
    } else if point.position().len() <= FEW_DIMENSIONS && jumps_on_diagonal(&point, target)? {
        // Which parameter jumps is unknown. In so few dimensions, naming any one makes all rough.
        found.push(0);
    }
    Ok(found)
}

/// Tests segments from `point` along one parameter: to either side, and then to draws from its prior.
fn jumps_along(
    place: usize,
    point: &Point,
    target: &mut Target,
    rng: &mut Generator,
) -> Result<bool> {
    let coordinates = target.parameters().variables()[place].coordinates.clone();
    for offset in [1.0, -1.0, 3.0, -3.0, 0.0, 0.0, 0.0, 0.0] {
        let mut values = point.values().to_vec();
        if offset == 0.0
            && let Some(graph) = target.density.structure()
        {
            graph.starts().draw(&mut values, rng);
        }
        let mut end = point.position().to_vec();
        let drawn = target.position_of(&values).unwrap_or_else(|| end.clone());
        for index in coordinates.clone() {
            end[index] = drawn[index] + offset;
        }
        if target.log_density(&end)?.is_finite()
            && has_jump(point.position(), &end, LEAST_JUMP, target)?
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Tests one segment through `point`, along which all continuous coordinates change.
fn jumps_on_diagonal(point: &Point, target: &mut Target) -> Result<bool> {
    let [from, to] = [-3.0, 3.0].map(|offset| {
        let mut end = point.position().to_vec();
        for k in target.parameters().continuous_coordinates() {
            end[k] += offset;
        }
        end
    });
    let has_finite_ends = target.log_density(&from).is_ok_and(f64::is_finite)
        && target.log_density(&to).is_ok_and(f64::is_finite);
    Ok(has_finite_ends && has_jump(&from, &to, LEAST_JUMP_WITHOUT_GRAPH, target)?)
}

/// Makes no transition, so that [`WithMoves`] around it makes only its moves.
#[derive(Clone)]
struct Idle;

impl Sampler for Idle {
    type State = ();

    fn start(&self, _: &mut Target, _: &mut Generator) -> Result<()> {
        Ok(())
    }

    fn step(&self, _: &mut (), _: &mut Target, _: &mut Generator) -> Result<()> {
        Ok(())
    }

    fn settings(&self) -> String {
        "moves".into()
    }
}

impl Automatic {
    /// A sampler that chooses and tunes everything itself.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Sampler for Automatic {
    type State = AutomaticState;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<AutomaticState> {
        let has_gradient = target.parameters().continuous_coordinates().next().is_some()
            && target.has_gradient()?;
        let assignment = Assignment::new(target, has_gradient, rng)?;
        let inner = assignment.sampler().start(target, rng)?;
        // The statistics must be the same for every chain, whatever its assignment.
        let names = assignment.sampler().statistics(&inner);
        let mut statistics = Vec::new();
        if has_gradient {
            for measure in Transition::STATISTICS {
                statistics.push(names.iter().position(|name| Measure::of(name) == Some(measure)));
            }
        }
        Ok(AutomaticState { assignment, inner, statistics })
    }

    forward!(self, state => state.assignment.sampler(), state.inner; adopt, step, warm_up, forget, tuning, approximation, mixture_use);

    fn statistics(&self, state: &AutomaticState) -> Vec<String> {
        Transition::STATISTICS[..state.statistics.len()].iter().map(|x| x.name()).collect()
    }

    fn record(&self, state: &AutomaticState, statistics: &mut [f64]) {
        let mut all = [0.0; Transition::STATISTICS.len() + 1];
        state.assignment.sampler().record(&state.inner, &mut all);
        Transition::NONE.record(statistics);
        for (statistic, source) in statistics.iter_mut().zip(&state.statistics) {
            if let Some(index) = *source {
                *statistic = all[index];
            }
        }
    }

    fn settings(&self) -> String {
        "Automatic".into()
    }
}
