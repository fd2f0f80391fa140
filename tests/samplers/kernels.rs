//! The kernels and moves that `sample` adds by itself, each under the invariance check.

use std::sync::{Arc, OnceLock};

use ergodic::check::Check;
use ergodic::prelude::*;
use ergodic::sampler::{
    Automatic, CrankNicolson, Enumerate, Findings, ModeJump, Target, Warmup, WithMoves,
};
use ergodic::{Generator, Result};
use rand::RngExt;
use rand::distr::weighted::WeightedIndex;
use rand_distr::{Gamma, StandardNormal};

use crate::assert_mean;

fn noise(rng: &mut Generator) -> f64 {
    rng.sample(StandardNormal)
}

/// Checks what `sample` runs on a target, once its method has been seen to hold these words.
#[track_caller]
fn assert_invariant<T: LogDensity + Clone + Send + Sync>(
    target: &T,
    words: &str,
    exact: impl FnMut(&mut [f64], &mut Generator),
) {
    let method = sample(target).seed(1).draws(1).run().unwrap().tuning()[0].method.clone();
    assert!(method.contains(words), "{method}");
    Check::new().steps(3).invariance(&Automatic::new(), target, exact).unwrap();
}

/// Each coordinate, less 0.8 of the one before, is the log of a Gamma(5, 1).
fn skewed(dimension: usize) -> impl LogDensity + Clone + Send + Sync {
    density(dimension, |x| {
        let steps = x.iter().zip([0.0].iter().chain(x)).map(|(x, before)| x - 0.8 * before);
        steps.map(|u| 5.0 * u - u.exp()).sum::<f64>()
    })
}

#[test]
fn crank_nicolson_is_invariant() {
    let exact = |x: &mut [f64], rng: &mut Generator| {
        let mut before = 0.0;
        for x in x {
            *x = 0.8 * before + f64::ln(rng.sample(Gamma::new(5.0, 1.0).unwrap()));
            before = *x;
        }
    };
    let chain = CrankNicolson::new().on(&skewed(5)).seed(1).draws(1).run().unwrap();
    assert!(chain.tuning()[0].method.contains("Crank-Nicolson"));
    Check::new().steps(3).invariance(&CrankNicolson::new(), &skewed(5), exact).unwrap();
}

/// Evaluations, warm-up included, for each effective draw of the slowest coordinate.
fn cost(run: ergodic::run::Run) -> f64 {
    let each = (1..=5).map(|seed| {
        let chain = run.clone().seed(seed).draws(1000).run().unwrap();
        let summary = chain.summary();
        let sizes = chain
            .names()
            .into_iter()
            .map(|name| &summary[name])
            .flat_map(|x| [x.ess_bulk, x.ess_tail]);
        let ess = sizes.map(|ess| ess.unwrap()).fold(f64::INFINITY, f64::min);
        (chain.counts().evaluations + chain.warmup_counts().evaluations) as f64 / ess
    });
    let mut each = Vec::from_iter(each);
    each.sort_by(f64::total_cmp);
    each[2]
}

#[test]
fn crank_nicolson_saves_evaluations_where_it_can_and_costs_few_where_not() {
    let banana = |dimension| {
        density(dimension, |x| {
            let bend = x[1] - 0.5 * (x[0] * x[0] - 1.0);
            -0.5 * (x[0] * x[0] + 4.0 * bend * bend + x[2..].iter().map(|x| x * x).sum::<f64>())
        })
    };
    for dimension in [5, 20] {
        let (skewed, banana) = (skewed(dimension), banana(dimension));
        let [chosen, slice] =
            [CrankNicolson::new().on(&skewed), Slice::new().on(&skewed)].map(cost);
        println!("skewed, d = {dimension}: `CrankNicolson` {chosen:.1}, `Slice` {slice:.1}");
        assert!(3.0 * chosen < slice);
        let [chosen, slice] =
            [CrankNicolson::new().on(&banana), Slice::new().on(&banana)].map(cost);
        println!("banana, d = {dimension}: `CrankNicolson` {chosen:.1}, `Slice` {slice:.1}");
        assert!(chosen < 1.25 * slice);
    }
}

#[test]
fn crank_nicolson_with_a_short_warm_up_is_still_right() {
    // The mean of the log of a Gamma(5, 1) is digamma(5).
    let chain = CrankNicolson::new().on(&skewed(2)).warmup(50).seed(1).run().unwrap();
    assert_mean("x[0]", &chain, 1.506_117_668_431_800_5, |x| x[0]);
}

#[test]
fn jumps_between_unlike_modes_are_invariant() {
    // Weight, centre, scale, and the slope of the second coordinate on the first.
    const MODES: [[f64; 4]; 3] =
        [[0.7, 0.0, 1.0, 0.0], [0.25, 5.0, 0.2, 2.0], [0.05, -9.0, 2.0, -1.0]];
    let target = density(2, |x| {
        let each = MODES.map(|[weight, centre, scale, slope]| {
            let z = (x[0] - centre) / scale;
            weight / scale * (-0.5 * (z * z + (x[1] - slope * z).powi(2))).exp()
        });
        each.iter().sum::<f64>().ln()
    });
    let jump = ModeJump::between(&target, &MODES.map(|mode| vec![mode[1], 0.0])).unwrap();
    let sampler = WithMoves::new(RandomWalk::new()).and(jump);
    let exact = |x: &mut [f64], rng: &mut Generator| {
        let [_, centre, scale, slope] =
            MODES[rng.sample(WeightedIndex::new(MODES.map(|x| x[0])).unwrap())];
        let z = noise(rng);
        x.copy_from_slice(&[centre + scale * z, slope * z + noise(rng)]);
    };
    Check::new().restarts(50_000).invariance(&sampler, &target, exact).unwrap();
}

#[test]
fn summing_out_labels_is_invariant() {
    let model = Model::build(|m| {
        let share = m.param("share", uniform(0.0, 1.0));
        let labels = m.params("labels", 3, bernoulli(share));
        m.params("x", 3, normal(2.0 * labels, 1.0));
    });
    assert_invariant(&model.unwrap(), "summed out", |x, rng| {
        x[0] = rng.random();
        for k in 1..4 {
            x[k] = f64::from(rng.random_bool(x[0]));
            x[k + 3] = 2.0 * x[k] + noise(rng);
        }
    });
}

#[test]
fn moving_an_indicator_with_its_coefficient_is_invariant() {
    let spike_and_slab = Model::build(|m| {
        let on = m.params("on", 2, bernoulli(0.3));
        m.params("b", 2, normal(0.0, 0.001 + 9.999 * on));
    });
    assert_invariant(&spike_and_slab.unwrap(), "with their coefficients", |x, rng| {
        for k in 0..2 {
            x[k] = f64::from(rng.random_bool(0.3));
            x[k + 2] = (0.001 + 9.999 * x[k]) * noise(rng);
        }
    });

    let switched = Model::build(|m| {
        let effect = m.param("on", bernoulli(0.5)) * m.param("b", normal(0.0, 100.0));
        m.observe("y", [0.37], normal(effect, 0.1));
    });
    let (variance, likelihood) =
        (1e4 + 0.01, |variance: f64| (-0.5 * 0.37 * 0.37 / variance).exp() / variance.sqrt());
    let chance = likelihood(variance) / (likelihood(variance) + likelihood(0.01));
    assert_invariant(&switched.unwrap(), "with their coefficients", |x, rng| {
        match rng.random_bool(chance) {
            true => x.copy_from_slice(&[
                1.0,
                0.37 * 1e4 / variance + (100.0 / variance).sqrt() * noise(rng),
            ]),
            false => x.copy_from_slice(&[0.0, 100.0 * noise(rng)]),
        }
    });
}

#[test]
fn moves_of_pairs_of_integers_are_invariant_and_keep_a_total() {
    let parameters = Parameters::new().integer("a", 0, 9).integer("b", 0, 9).integer("c", 0, 9);
    let log_density =
        |x: &[f64]| f64::from(x[0] + x[1] + x[2] == 9.0).ln() + 0.3 * x[0] - 0.1 * x[1] * x[1];
    let states = Vec::from_iter((0..1000).map(|k| [k % 10, k / 10 % 10, k / 100].map(f64::from)));
    let weights = Vec::from_iter(states.iter().map(|x| log_density(x).exp()));
    let (target, index) = (density(parameters, log_density), WeightedIndex::new(&weights).unwrap());
    let exact = |x: &mut [f64], rng: &mut Generator| x.copy_from_slice(&states[rng.sample(&index)]);
    Check::new().invariance(&Enumerate::new(["a", "b", "c"]), &target, exact).unwrap();

    let mean = states.iter().zip(&weights).map(|(x, weight)| x[0] * weight).sum::<f64>()
        / weights.iter().sum::<f64>();
    assert_mean("a", &sample(&target).seed(1).run().unwrap(), mean, |x| x[0]);
}

/// Keeps what a run's search has found, and adopts it at the start of any later chain.
#[derive(Clone)]
struct Informed<S>(S, Arc<OnceLock<Findings>>);

impl<S: Sampler> Sampler for Informed<S> {
    type State = S::State;

    fn start(&self, target: &mut Target, rng: &mut Generator) -> Result<S::State> {
        let mut state = self.0.start(target, rng)?;
        self.1.get().inspect(|findings| self.0.adopt(&mut state, findings));
        Ok(state)
    }

    fn adopt(&self, _: &mut S::State, findings: &Findings) {
        self.1.get_or_init(|| findings.clone());
    }

    fn step(&self, state: &mut S::State, target: &mut Target, rng: &mut Generator) -> Result<()> {
        self.0.step(state, target, rng)
    }

    fn warm_up(
        &self,
        state: &mut S::State,
        target: &mut Target,
        warmup: Warmup,
        rng: &mut Generator,
    ) -> Result<bool> {
        self.0.warm_up(state, target, warmup, rng)
    }

    fn forget(&self, state: &mut S::State) {
        self.0.forget(state);
    }
}

#[test]
fn the_moves_that_follow_from_the_search_are_invariant() {
    // One coordinate has two modes to transport the sampler between. Eight have too many to find.
    for count in [1, 8] {
        let model = Model::build(|m| {
            m.params("x", count, mixture([0.4, 0.6], [logistic(0.0, 0.05), logistic(3.0, 0.8)]));
        });
        let model = model.unwrap();
        let sampler = Informed(Automatic::new(), Arc::default());
        sampler.on(&model).seed(1).draws(1).run().unwrap();
        let exact = |x: &mut [f64], rng: &mut Generator| {
            x.fill_with(|| {
                let (share, (centre, scale)): (f64, _) =
                    (rng.random(), if rng.random_bool(0.4) { (0.0, 0.05) } else { (3.0, 0.8) });
                centre + scale * (share / (1.0 - share)).ln()
            })
        };
        Check::new().steps(3).invariance(&sampler, &model, exact).unwrap();
    }
}
