//! The sampler that chooses for you.

use std::collections::HashSet;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::compose::{BoxedState, forward};
use super::hamiltonian::Transition;
use super::integers::{Collapsed, Switches, Treatment};
use super::latent::Latent;
use super::{
    BoxedSampler, CrankNicolson, Enumerate, Gaussian, Gibbs, Sampler, Target, Tuning, Warmup,
    WithMoves,
};
use crate::density::Measure;
use crate::geometry::jumps::has_jump;
use crate::{Generator, Result};

/// Up to this dimension, a target that jumps is sampled without its gradient altogether.
const FEW_DIMENSIONS: usize = 10;

/// Chooses by what the target offers. [`sample`](crate::sample) runs it; name it only to put it
/// inside another sampler.
///
/// Continuous parameters get [`Rotation`](super::Rotation) if there is a gradient, and [`CrankNicolson`] if there is
/// none or the density jumps along them, both [`WithMoves`]. Integers are summed out where that is
/// cheap, and else are sampled by [`Gibbs`].
///
/// With a gradient, each draw records what one of [`Nuts`](super::Nuts) does.
#[derive(Clone, Debug, Default)]
pub struct Automatic(());

/// The state of an [`Automatic`] chain.
#[derive(Clone, Serialize, Deserialize)]
pub struct AutomaticState {
    plan: Plan,
    inner: BoxedState,
    /// The inner statistic behind each of ours.
    statistics: Vec<Option<usize>>,
}

/// Which parameters get which sampler, by their names.
#[derive(Clone, Serialize, Deserialize)]
struct Plan {
    integers: Vec<String>,
    treatment: Treatment,
    switched: Vec<String>,
    smooth: Vec<String>,
    /// Those that are moved without a gradient.
    rough: Vec<String>,
    #[serde(skip)]
    sampler: OnceLock<BoxedSampler<'static>>,
}

impl Plan {
    fn new(target: &mut Target, has_gradient: bool, rng: &mut Generator) -> Result<Self> {
        let parameters = target.parameters().clone();
        let (integers, dimension) =
            (parameters.variable_names(true), parameters.continuous_coordinates().count());
        let treatment = match integers.is_empty() || dimension == 0 {
            true => Treatment::Gibbs(Vec::new()),
            false => Treatment::of(target)?,
        };
        let taken: HashSet<usize> = match &treatment {
            Treatment::Gibbs(switches) => {
                switches.iter().flat_map(|x| x.coefficients.clone()).collect()
            }
            Treatment::Summed(_) => HashSet::new(),
        };
        let jumping =
            if has_gradient { target.quietly(|target| jumping(target, rng))? } else { Vec::new() };
        let is_all_rough = !has_gradient || !jumping.is_empty() && dimension <= FEW_DIMENSIONS;
        let (mut switched, mut smooth, mut rough) = Default::default();
        for (place, variable) in
            parameters.variables().iter().enumerate().filter(|x| !x.1.is_integer())
        {
            let rest: &mut Vec<String> =
                if is_all_rough || jumping.contains(&place) { &mut rough } else { &mut smooth };
            if taken.is_empty() || !variable.values.clone().any(|index| taken.contains(&index)) {
                rest.push(variable.name.clone());
                continue;
            }
            for index in variable.values.clone() {
                (if taken.contains(&index) { &mut switched } else { &mut *rest })
                    .push(variable.element_name(index));
            }
        }
        Ok(Self { integers, treatment, switched, smooth, rough, sampler: OnceLock::new() })
    }

    #[inline]
    fn sampler(&self) -> &BoxedSampler<'static> {
        self.sampler.get_or_init(|| self.build())
    }

    fn build(&self) -> BoxedSampler<'static> {
        let Self { integers, treatment, switched, smooth, rough, .. } = self;
        let kernels = [
            (smooth, BoxedSampler::new(WithMoves::new(Latent))),
            (rough, BoxedSampler::new(WithMoves::new(CrankNicolson::new()))),
        ];
        let kernels = Vec::from_iter(kernels.into_iter().filter(|(names, _)| !names.is_empty()));
        let blocks = |gibbs: Gibbs<'static>| {
            let gibbs =
                kernels.iter().fold(gibbs, |gibbs, (names, x)| gibbs.block(*names, x.clone()));
            // A jump between modes needs a block of all that is continuous.
            let is_split = kernels.len() > 1 || !switched.is_empty();
            let all = switched.iter().chain(smooth).chain(rough);
            BoxedSampler::new(if is_split { gibbs.block(all, WithMoves::new(Idle)) } else { gibbs })
        };
        let continuous =
            || if let [(_, only)] = &kernels[..] { only.clone() } else { blocks(Gibbs::new()) };
        match treatment {
            _ if integers.is_empty() => continuous(),
            Treatment::Summed(groups) => BoxedSampler::new(Collapsed {
                groups: groups.clone(),
                integers: Enumerate::new(integers),
                sampler: continuous(),
            }),
            Treatment::Gibbs(switches) if switches.is_empty() => {
                blocks(Gibbs::new().enumerate(integers))
            }
            Treatment::Gibbs(switches) => blocks(Gibbs(
                Gibbs::new().enumerate(integers).0.then(Switches::new(switches, switched.clone())),
            )),
        }
    }
}

/// The parameters along which a model jumps, by their places. The graph shows which may, and
/// segments to draws from their prior, or a little to either side, show which do.
fn jumping(target: &mut Target, rng: &mut Generator) -> Result<Vec<usize>> {
    let (mut found, point) = (Vec::new(), target.point().clone());
    if target.density.structure().is_none() && point.position().len() <= FEW_DIMENSIONS {
        // Without a graph, one segment through the point must do, and any parameter may be to blame.
        let [from, to] = [-3.0, 3.0].map(|offset| {
            let mut end = point.position().to_vec();
            target.parameters().continuous_coordinates().for_each(|k| end[k] += offset);
            end
        });
        let is_whole = target.log_density(&from).is_ok_and(f64::is_finite)
            && target.log_density(&to).is_ok_and(f64::is_finite);
        return Ok(Vec::from_iter((is_whole && has_jump(&from, &to, 0.1, target)?).then_some(0)));
    }
    for place in
        target.density.structure().map(|graph| graph.properties().stepped()).unwrap_or_default()
    {
        let coordinates = target.parameters().variables()[place].coordinates.clone();
        for offset in [1.0, -1.0, 3.0, -3.0, 0.0, 0.0, 0.0, 0.0] {
            let (mut values, mut end) = (point.values().to_vec(), point.position().to_vec());
            target
                .density
                .structure()
                .filter(|_| offset == 0.0)
                .into_iter()
                .for_each(|x| x.starts().draw(&mut values, rng));
            let drawn = target.position_of(&values).unwrap_or(end.clone());
            coordinates.clone().for_each(|index| end[index] = drawn[index] + offset);
            if target.log_density(&end)?.is_finite()
                && has_jump(point.position(), &end, 1e-6, target)?
            {
                found.push(place);
                break;
            }
        }
    }
    Ok(found)
}

/// Stays where it is, for moves that come by themselves.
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
        let plan = Plan::new(target, has_gradient, rng)?;
        let inner = plan.sampler().start(target, rng)?;
        // They must be the same for every chain, whatever its plan.
        let names = plan.sampler().statistics(&inner);
        let source =
            |&measure: &Measure| names.iter().position(|name| Measure::of(name) == Some(measure));
        let statistics =
            Transition::STATISTICS.iter().filter(|_| has_gradient).map(source).collect();
        Ok(AutomaticState { plan, inner, statistics })
    }

    forward!(self, state => state.plan.sampler(), state.inner; adopt, step, warm_up, forget, tuning, approximation);

    fn statistics(&self, state: &AutomaticState) -> Vec<String> {
        Transition::STATISTICS[..state.statistics.len()].iter().map(|x| x.name()).collect()
    }

    fn record(&self, state: &AutomaticState, statistics: &mut [f64]) {
        let mut all = [0.0; Transition::STATISTICS.len() + 1];
        state.plan.sampler().record(&state.inner, &mut all);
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
