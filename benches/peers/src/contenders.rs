//! One run of each sampler at its defaults: 4 chains of 1000 draws on one thread.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::sampler::{Point, Target};
use nuts_rs::{Chain as _, CpuLogpFunc, CpuMath, CpuMathError, HasDims, LogpError, Settings};
use rand::{RngExt, SeedableRng};

use crate::answers::Answers;
use crate::subject::Subject;

const CHAINS: usize = 4;
const DRAWS: usize = 1000;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Contender {
    Sample,
    Nuts,
    PeerDiagonal,
    PeerLowRank,
}

/// What a run cost, warm-up included, and what it gave.
pub struct Outcome {
    /// The least bulk or tail ESS of any scored quantity; NaN without draws.
    pub ess: f64,
    pub gradients: f64,
    pub seconds: f64,
    pub r_hat: f64,
    pub answers: Answers,
    /// `None` if it could not be checked.
    pub is_wrong: Option<bool>,
}

impl Contender {
    pub const ALL: [Self; 4] = [Self::Sample, Self::Nuts, Self::PeerDiagonal, Self::PeerLowRank];

    pub fn run(self, subject: &Subject, seed: u64, cap: Duration) -> Outcome {
        let ours = |run: ergodic::run::Run| {
            let started = Instant::now();
            let chain = run.chains(CHAINS).draws(DRAWS).threads(1).seed(seed).time_limit(cap).run();
            (started.elapsed(), chain.expect("the target is sound"))
        };
        subject.take_evaluations();
        let (time, chain) = match self {
            Self::Sample => ours(sample(subject)),
            Self::Nuts => ours(Nuts::new().on(subject)),
            Self::PeerDiagonal => peer(nuts_rs::DiagNutsSettings::default(), subject, seed, cap),
            Self::PeerLowRank => peer(nuts_rs::LowRankNutsSettings::default(), subject, seed, cap),
        };
        Outcome::of(subject, time, chain)
    }
}

/// A run that stops by itself, and whether it converged within the cap.
pub fn run_to_convergence(
    run: ergodic::run::Run,
    subject: &Subject,
    seed: u64,
    cap: Duration,
) -> (Outcome, bool) {
    subject.take_evaluations();
    let started = Instant::now();
    let result = run.threads(1).seed(seed).time_limit(cap).run();
    let time = started.elapsed();
    let has_converged = result.is_ok();
    let chain = result.unwrap_or_else(|error| {
        let message = error.to_string();
        error.into_chain().unwrap_or_else(|| panic!("{}: {message}", subject.name))
    });
    (Outcome::of(subject, time, chain), has_converged)
}

impl Outcome {
    fn of(subject: &Subject, time: Duration, mut chain: Chain) -> Self {
        if let Some(names) = &subject.scored {
            chain = chain.select(names.iter()).expect("every spelling has them");
        }
        let summary = chain.summary();
        let ess = summary.rows.iter().flat_map(|row| [row.ess_bulk, row.ess_tail]);
        let least = ess.map(|ess| ess.unwrap_or(0.0)).fold(f64::INFINITY, f64::min);
        Self {
            ess: if least > 0.0 { least } else { f64::NAN },
            gradients: subject.take_evaluations() as f64,
            seconds: time.as_secs_f64(),
            r_hat: summary.rows.iter().filter_map(|row| row.r_hat).fold(f64::NAN, f64::max),
            answers: Answers::of(&summary),
            is_wrong: None,
        }
    }
}

/// A subject in unconstrained space, by the adapter that ergodic's own samplers use.
#[derive(Clone)]
pub struct Unconstrained {
    subject: Subject,
    point: Point,
}

impl Unconstrained {
    pub fn new(subject: &Subject) -> Self {
        // A first draw is the simplest way to a valid point.
        let first =
            Slice::new().on(subject).chains(1).warmup(0).draws(1).seed(0).run().expect("a start");
        let values = first.eap().values()[..subject.parameters().len()].to_vec();
        let mut subject = subject.clone();
        let point = Point::new(&mut subject, &values).expect("a draw is valid");
        subject.take_evaluations();
        Self { subject, point }
    }

    fn target(&mut self) -> Target<'_> {
        Target::new(&mut self.subject, &mut self.point)
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the density is not finite")]
pub struct Rejected;

impl LogpError for Rejected {
    fn is_recoverable(&self) -> bool {
        true
    }
}

impl HasDims for Unconstrained {
    fn dim_sizes(&self) -> HashMap<String, u64> {
        HashMap::from([("unconstrained_parameter".into(), self.dim() as u64)])
    }
}

impl CpuLogpFunc for Unconstrained {
    type LogpError = Rejected;
    type FlowParameters = ();
    type ExpandedVector = Vec<f64>;

    fn dim(&self) -> usize {
        self.point.position().len()
    }

    fn logp(&mut self, position: &[f64], gradient: &mut [f64]) -> Result<f64, Rejected> {
        let log_density = self.target().log_density_with_gradient(position, gradient);
        log_density.ok().filter(|value| value.is_finite()).ok_or(Rejected)
    }

    fn expand_vector<R: rand::Rng + ?Sized>(
        &mut self,
        _: &mut R,
        position: &[f64],
    ) -> Result<Vec<f64>, CpuMathError> {
        Ok(position.to_vec())
    }
}

/// The peer is timed on unconstrained draws alone: mapping them back and storing them is free.
/// Each chain gets an equal share of the cap.
fn peer(settings: impl Settings, subject: &Subject, seed: u64, cap: Duration) -> (Duration, Chain) {
    let mut density = Unconstrained::new(subject);
    let rng = &mut Generator::seed_from_u64(seed);
    let started = Instant::now();
    let mut chains = Vec::new();
    for number in 0..CHAINS {
        let math = CpuMath::new(density.clone());
        let mut chain = settings.new_chain(number as u64, math, rng).expect("default settings");
        let mut start =
            || (0..density.dim()).map(|_| rng.random_range(-2.0..2.0)).collect::<Vec<_>>();
        // On raw predictors its own starts can all overflow, and then it is given one of ours.
        if !(0..100).any(|_| chain.set_position(&start()).is_ok()) {
            chain.set_position(density.point.position()).expect("a draw is a valid start");
        }
        let mut draws = Vec::with_capacity(DRAWS);
        while draws.len() < DRAWS {
            let (draw, progress) = chain.draw().expect("the target is sound");
            if !progress.tuning {
                draws.push(draw);
            }
            if progress.draw % 16 == 0
                && started.elapsed() > cap * (number as u32 + 1) / CHAINS as u32
            {
                break;
            }
        }
        chains.push(draws);
    }
    let time = started.elapsed();
    let derived_names = subject.derived_names();
    let mut values = |position: &[f64]| {
        let mut target = density.target();
        target.move_to(position, 0.0);
        let mut values = target.point().values().to_vec();
        let mut derived = vec![0.0; derived_names.len()];
        density.subject.derive(&values, &mut derived);
        values.extend(derived);
        values
    };
    let chains =
        chains.iter().map(|draws| draws.iter().map(|draw| values(draw)).collect()).collect();
    let names = subject.parameters().names().into_iter().chain(derived_names);
    (time, Chain::from_draws(names, chains).expect("equal shapes"))
}
