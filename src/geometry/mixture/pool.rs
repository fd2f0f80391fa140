//! The points that a survey has evaluated, each weighed against the sum of all its proposals (Cornuet and others, 2012).

use serde::{Deserialize, Serialize};

use super::StudentMixture;
use super::envelope::Envelope;
use super::points::select;
use super::scale::{OnEachScale, Support};
use super::weights::{add_logs, clip_logs, ess, normalise_logs};
use crate::math::matrix::Matrix;
use crate::math::optimise::Candidate;
use crate::math::order::sorted_by;

/// A proposal is forgotten once it has under this share of the density of all, on average over a round's points.
const FORGOTTEN: f64 = 1e-3;
/// The most doublings or halvings of the power in one round, and the bisections that follow.
const MOST_DOUBLINGS: usize = 12;
const BISECTIONS: usize = 4;

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Pool {
    pub positions: Matrix,
    pub log_densities: Vec<f64>,
    log_envelopes: Vec<f64>,
    /// The log of the sum over the rounds of their draws times their proposal's density.
    pub log_proposals: Vec<f64>,
    pub envelope: Envelope,
    envelope_draws: f64,
    /// With the log of their numbers of draws.
    mixtures: Vec<(StudentMixture, f64)>,
}

/// The points of one round.
pub(super) struct Round {
    pub positions: Matrix,
    pub log_densities: Vec<f64>,
    /// What they were drawn from, if not from the envelope.
    pub mixture: Option<StudentMixture>,
    /// With those that fell outside the support.
    pub draws: usize,
}

impl Pool {
    pub fn new(envelope: Envelope, dimension: usize) -> Self {
        Self {
            positions: Matrix::zeros(0, dimension),
            log_densities: Vec::new(),
            log_envelopes: Vec::new(),
            log_proposals: Vec::new(),
            envelope,
            envelope_draws: 0.0,
            mixtures: Vec::new(),
        }
    }

    /// Returns all its positions on each scale, and the log densities of the round's proposal there.
    pub fn add(&mut self, round: Round, supports: &[Support]) -> (OnEachScale, Vec<f64>) {
        let Round { positions, log_densities, mixture, draws } = round;
        let log_envelopes = Vec::from_iter(positions.rows().map(|x| self.envelope.log_density(x)));
        let mut log_proposals = vec![f64::NEG_INFINITY; log_envelopes.len()];
        add_logs(&mut log_proposals, &log_envelopes, self.envelope_draws.ln());
        let new = OnEachScale::new(&positions, supports);
        let mut earlier = Vec::new();
        for (mixture, log_draws) in &self.mixtures {
            earlier.push(mixture.log_densities_of(&new));
            add_logs(&mut log_proposals, &earlier[earlier.len() - 1], *log_draws);
        }
        let mut earlier = earlier.into_iter();
        self.mixtures.retain(|(_, log_draws)| {
            let mut shares = earlier.next().unwrap_or_default();
            for (share, total) in shares.iter_mut().zip(&log_proposals) {
                *share += log_draws - total;
            }
            normalise_logs(&mut shares) > (FORGOTTEN * shares.len() as f64).ln()
        });

        self.positions.entries.extend(positions.entries);
        self.log_densities.extend(log_densities);
        self.log_envelopes.extend(log_envelopes);
        self.log_proposals.extend(log_proposals);
        let all = OnEachScale::new(&self.positions, supports);
        let log_draws = (draws as f64).ln();
        let latest = match mixture {
            Some(mixture) => {
                let latest = mixture.log_densities_of(&all);
                self.mixtures.push((mixture, log_draws));
                latest
            }
            None => {
                self.envelope_draws += draws as f64;
                self.log_envelopes.clone()
            }
        };
        add_logs(&mut self.log_proposals, &latest, log_draws);
        (all, latest)
    }

    pub fn candidate(&self, index: usize) -> Candidate {
        Candidate { position: self.positions.row(index).to_vec(), value: self.log_densities[index] }
    }

    pub fn highest(&self) -> Candidate {
        let heights = &self.log_densities;
        self.candidate(
            (0..heights.len()).max_by(|&a, &b| heights[a].total_cmp(&heights[b])).unwrap_or(0),
        )
    }

    /// The effective sample size of each of its points, under the target itself.
    pub fn efficiency(&self) -> f64 {
        let mut weights = self.log_weights(1.0);
        normalise_logs(&mut weights);
        ess(&weights) / weights.len() as f64
    }

    pub fn keep(&mut self, indices: &[usize]) {
        let rows = indices.iter().flat_map(|&index| self.positions.row(index));
        self.positions.entries = rows.copied().collect();
        for values in [&mut self.log_densities, &mut self.log_envelopes, &mut self.log_proposals] {
            *values = select(values, indices);
        }
    }

    /// Under the target to this power, times the envelope to the rest.
    pub fn log_weights(&self, power: f64) -> Vec<f64> {
        let each = self.log_densities.iter().zip(&self.log_envelopes).zip(&self.log_proposals);
        let log_weight = |((density, envelope), proposals): ((&f64, &f64), &f64)| {
            let log_weight = power * density + (1.0 - power) * envelope - proposals;
            if log_weight.is_finite() { log_weight } else { f64::NEG_INFINITY }
        };
        each.map(log_weight).collect()
    }

    pub fn clipped_weights(&self, power: f64) -> Vec<f64> {
        let mut weights = self.log_weights(power);
        clip_logs(&mut weights);
        normalise_logs(&mut weights);
        weights
    }

    /// A power at which the best so many points have like weights.
    pub fn first_power(&self, count: usize) -> f64 {
        let finite = self.log_weights(1.0).into_iter().filter(|x| x.is_finite());
        let descending = sorted_by(finite, |x| -x);
        match descending.len() {
            0 => 1.0,
            all => (descending[0] - descending[count.min(all - 1)]).max(1.0).recip(),
        }
    }

    /// The greatest power up to 1 that leaves this effective sample size, from a guess. Failing that, the one that leaves most.
    pub fn greatest_power(&self, guess: f64, needed: f64) -> f64 {
        let ess_at = |power: f64| ess(&self.clipped_weights(power));
        if ess_at(1.0) >= needed {
            return 1.0;
        }
        let mut lower = guess;
        let mut lower_ess = ess_at(lower);
        for _ in 0..MOST_DOUBLINGS {
            if lower_ess >= needed {
                break;
            }
            let halved_ess = ess_at(0.5 * lower);
            if halved_ess < lower_ess {
                // The points have left the hotter target behind, and more of them will do.
                return lower;
            }
            lower *= 0.5;
            lower_ess = halved_ess;
        }
        let mut upper = lower;
        for _ in 0..MOST_DOUBLINGS {
            upper = (2.0 * lower).min(1.0);
            if upper == 1.0 || ess_at(upper) < needed {
                break;
            }
            lower = upper;
        }
        for _ in 0..BISECTIONS {
            let middle = (lower * upper).sqrt();
            if ess_at(middle) >= needed {
                lower = middle;
            } else {
                upper = middle;
            }
        }
        lower
    }
}
