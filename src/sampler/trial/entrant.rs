//! What a trial knows of one kernel. Costs are in the steps of a [`Meter`](crate::density::Meter).

use serde::{Deserialize, Serialize};

use super::jumps::{Halves, Jumps, Spread};

/// The transitions of a turn. Changing kernels has a cost, which this spreads.
pub(super) const TURN: usize = 10;
/// The effective draws that measure a kernel to within about a fifth.
const ENOUGH: usize = 50;
/// The root of a count has a standard error of a half, and a kernel is allowed three of those.
const OPTIMISM: f64 = 1.5;
/// A doubted kernel keeps a rival from being tried only if it is this many times as cheap as the rival can be.
const DOUBTED_MARGIN: f64 = 2.0;
/// The share of its effective draws that count. Its rare long stays in a tail do not show in a trial.
const DOUBTED_DRAWS: f64 = 0.6;

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::sampler) struct Entrant {
    /// The least that an effective draw could cost.
    least_cost: f64,
    stage: Stage,
    /// The transitions that it gets whatever they show.
    fewest: usize,
    /// The effective draws with which it wins.
    pub(super) enough: f64,
    is_doubted: bool,
    pub(super) transitions: usize,
    pub(super) rejections: usize,
    pub(super) cost: f64,
    pub(super) halves: [Jumps; 2],
    /// Of its own slowest coordinates, as of the last turn.
    pub(super) effective_draws: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Stage {
    Tuning { spent: f64, patience: f64 },
    Ready,
    Withdrawn,
}

impl Entrant {
    pub fn ready(least_cost: f64) -> Self {
        Self {
            least_cost,
            stage: Stage::Ready,
            fewest: 0,
            enough: ENOUGH as f64,
            is_doubted: false,
            transitions: 0,
            rejections: 0,
            cost: 0.0,
            halves: Default::default(),
            effective_draws: 0.0,
        }
    }

    /// One that must first be tuned, which it may do for as long as so many effective draws could win that back.
    /// Tuning costs much more than measuring, so it is then measured well.
    pub fn untuned(least_cost: f64, patience: f64) -> Self {
        Self {
            stage: Stage::Tuning { spent: 0.0, patience },
            fewest: ENOUGH,
            ..Self::ready(least_cost)
        }
    }

    pub fn withdrawn() -> Self {
        Self { stage: Stage::Withdrawn, ..Self::ready(1.0) }
    }

    /// The cost of so many of its effective draws, at their cheapest, is not held against its tuning.
    pub fn with_head_start(mut self, draws: f64) -> Self {
        if let Stage::Tuning { spent, .. } = &mut self.stage {
            *spent = -draws * self.least_cost;
        }
        self
    }

    /// It needs this many times the usual evidence to win. And where its jumps are short, it is taken to have
    /// slower parts too, which one lag does not show.
    pub fn doubted(mut self, factor: f64) -> Self {
        self.is_doubted = true;
        self.enough *= factor;
        self
    }

    pub fn takes_part(&self) -> bool {
        self.stage != Stage::Withdrawn
    }

    pub fn is_tuning(&self) -> bool {
        matches!(self.stage, Stage::Tuning { .. })
    }

    pub fn is_measured(&self) -> bool {
        self.stage == Stage::Ready && self.transitions >= TURN
    }

    /// Whether it has had all the transitions that it is due.
    pub(super) fn is_known(&self) -> bool {
        self.is_measured() && self.transitions >= self.fewest
    }

    pub(super) fn tune(&mut self, cost: f64, is_over: bool) {
        if is_over {
            self.stage = Stage::Ready;
        } else if let Stage::Tuning { spent, .. } = &mut self.stage {
            *spent += cost;
        }
    }

    pub(super) fn withdraw(&mut self) {
        self.stage = Stage::Withdrawn;
    }

    /// A lower bound on what an effective draw will cost it.
    pub(super) fn hoped_cost(&self, draw_cost: f64, effort: f64) -> f64 {
        let least = self.least_cost + draw_cost;
        if let Stage::Tuning { spent, patience } = self.stage {
            return least + spent.max(0.0) / (patience * effort);
        }
        if self.transitions < self.fewest {
            return 0.0;
        }
        if self.transitions == 0 {
            return least;
        }
        let transitions = self.transitions as f64;
        let most_draws = (self.effective_draws.sqrt() + OPTIMISM).powi(2).min(transitions);
        let margin = if self.is_doubted { DOUBTED_MARGIN } else { 1.0 };
        margin * (self.transition_cost() + draw_cost) * transitions / most_draws
    }

    /// The mean cost of its transitions, or the least if it has made none.
    pub fn transition_cost(&self) -> f64 {
        match self.transitions {
            0 => self.least_cost,
            transitions => (self.cost / transitions as f64).max(f64::EPSILON),
        }
    }

    pub fn rejection_rate(&self) -> f64 {
        self.rejections as f64 / self.transitions.max(1) as f64
    }

    /// Its effective draws for each transition.
    pub fn efficiency(&self) -> f64 {
        self.effective_draws / self.transitions.max(1) as f64
    }

    pub(super) fn relative_jumps(&self, spreads: &[Spread; 2]) -> Halves {
        [0, 1].map(|half| self.halves[half].relative_to(&spreads[half]))
    }

    /// The effective draws for each transition of a coordinate with this relative jump j.
    ///
    /// Its autocorrelation is 1 − j, which gives j / (2 − j). A longer jump than between independent draws helps
    /// a mean but not a quantile. Rejections come in runs, which one lag does not show, so they count a second time.
    pub(super) fn draws_of_jump(&self, jump: f64) -> f64 {
        let jump = jump.min(1.0);
        let draws = jump / (2.0 - jump) * (1.0 - self.rejection_rate());
        if self.is_doubted { DOUBTED_DRAWS * draws * draws.sqrt().max(0.5) } else { draws }
    }
}
