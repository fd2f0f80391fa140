//! Moving an indicator together with the coefficients that it switches between spike and slab.
//!
//! Given a coefficient, its indicator is all but certain. So both are proposed at once, from a
//! Laplace approximation of the coefficient under each value of the indicator. Where that is
//! normal, this is close to integrating it out.

use std::collections::{BTreeMap, HashMap};

use rand::RngExt;
use rand_distr::{Exp1, StandardNormal, StudentT};
use serde::{Deserialize, Serialize};

use super::coupling::members;
use super::enumerate::choose;
use crate::density::Constraint;
use crate::math::special::log_sum_exp;
use crate::sampler::{Sampler, Target, Tuning};
use crate::{Generator, Result};

/// An integer with more values than this is no indicator.
const MOST_VALUES: f64 = 8.0;
/// The factor by which an indicator must change the spread of a coefficient.
const SWITCHED: f64 = 4.0;
/// The most pairs of an indicator and a coefficient that are tried.
const MOST_PAIRS: usize = 50_000;
/// If a coefficient shares terms with more integers than this, those that enter few of its terms are
/// taken for labels, and are not tried.
const MOST_LABELS: usize = 16;
/// The degrees of freedom of the proposal.
const FREEDOM: f64 = 8.0;
/// Added to the proposal's share of each value, so that even one with a poor fit is proposed.
const LEAST_SHARE: f64 = 0.02;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Switch {
    indicator: usize,
    pub coefficients: Vec<usize>,
}

impl Switch {
    /// The indicators among these integers, as the target's point shows them.
    pub(super) fn find(integers: &[usize], target: &mut Target) -> Result<Vec<Self>> {
        let parameters = target.parameters();
        let point = target.point().clone();
        let indicators = Vec::from_iter(
            integers.iter().copied().filter(|&k| parameters.states(&[k]) <= MOST_VALUES),
        );
        let reals = parameters.variables().iter().filter(|v| v.constraint == Constraint::Real);
        let reals = Vec::from_iter(reals.flat_map(|variable| variable.values.clone()));
        let members = members(&indicators, target.density);
        let mut switches = BTreeMap::<usize, Vec<usize>>::new();
        let mut pairs = 0;
        for coefficient in reals {
            let candidates = match &members {
                Some(members) => sharing_terms(coefficient, members, target),
                None => Vec::from_iter(0..indicators.len()),
            };
            pairs += candidates.len();
            if pairs > MOST_PAIRS {
                continue;
            }
            let mut switching = Vec::new();
            for place in candidates {
                let indicator = indicators[place];
                if changes_spread(indicator, coefficient, target)? {
                    switching.push(indicator);
                }
                for index in [indicator, coefficient] {
                    target.point.values_mut()[index] = point.values()[index];
                }
            }
            if let [indicator] = switching[..] {
                switches.entry(indicator).or_default().push(coefficient);
            }
        }
        target.refresh()?;
        Ok(switches
            .into_iter()
            .map(|(indicator, coefficients)| Self { indicator, coefficients })
            .collect())
    }

    fn update(
        &self,
        block: &[usize],
        Buffers { old, fits, weights }: &mut Buffers,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let before = target.block_log_density(block)?;
        let present = target.point().values()[self.indicator];
        old.clear();
        old.extend(block.iter().map(|&index| target.point().values()[index]));
        // The fits start from zero, so that they do not depend on what is about to be replaced.
        fits.clear();
        weights.clear();
        for value in values(self.indicator, target) {
            for &index in &self.coefficients {
                target.point.values_mut()[index] = 0.0;
            }
            target.point.values_mut()[self.indicator] = value;
            let mut log_volume = 0.0;
            for &index in &self.coefficients {
                let fit =
                    laplace(block, index, target)?.unwrap_or(LaplaceFit { mean: 0.0, sd: 1.0 });
                target.point.values_mut()[index] = fit.mean;
                log_volume += fit.sd.ln();
                fits.push(fit);
            }
            weights.push(target.block_log_density(block)? + log_volume);
        }
        let mut total = log_sum_exp(weights);
        if !total.is_finite() {
            total = 0.0;
        }
        for weight in weights.iter_mut() {
            *weight = ((*weight - total).exp() + LEAST_SHARE).ln();
        }
        let least = values(self.indicator, target).next().unwrap_or(present);
        let mut log_weights = [0.0; MOST_VALUES as usize];
        log_weights[..weights.len()].copy_from_slice(weights);
        let from = (present - least) as usize;
        let to = choose(weights, rng).unwrap_or(0);

        let fits_of =
            |state: usize| self.coefficients.iter().zip(&fits[state * self.coefficients.len()..]);
        let log_proposal = |state: usize, values: &[f64]| {
            let each = fits_of(state).map(|(&k, LaplaceFit { mean, sd })| {
                sd.ln()
                    + 0.5 * (FREEDOM + 1.0) * (((values[k] - mean) / sd).powi(2) / FREEDOM).ln_1p()
            });
            log_weights[state] - each.sum::<f64>()
        };
        let restore = |target: &mut Target| {
            for (&index, &value) in block.iter().zip(&*old) {
                target.point.values_mut()[index] = value;
            }
        };
        restore(target);
        let backward = log_proposal(from, target.point().values());
        let noise = StudentT::new(FREEDOM).expect("the degrees of freedom are positive");
        target.point.values_mut()[self.indicator] = least + to as f64;
        for (&index, fit) in fits_of(to) {
            target.point.values_mut()[index] = fit.mean + fit.sd * rng.sample(noise);
        }
        let after = target.block_log_density(block)?;
        let forward = log_proposal(to, target.point().values());
        let mut level = after;
        let mut state = to;
        if after - before + backward - forward < -rng.sample::<f64, _>(Exp1) {
            restore(target);
            level = before;
            state = from;
        }

        // Random steps of any size cope with a prior that is nothing like its fit.
        for (&index, fit) in fits_of(state) {
            let value = target.point().values()[index];
            let size = fit.sd * rng.random_range(-1.0..5.0_f64).exp2();
            target.point.values_mut()[index] += size * rng.sample::<f64, _>(StandardNormal);
            let moved = target.block_log_density(block)?;
            if moved - level > -rng.sample::<f64, _>(Exp1) {
                level = moved;
            } else {
                target.point.values_mut()[index] = value;
            }
        }
        Ok(())
    }
}

/// The ascending places of the indicators that share terms with a coefficient, labels aside.
/// `members` has the places of those in each term.
fn sharing_terms(
    coefficient: usize,
    members: &HashMap<usize, Vec<usize>>,
    target: &mut Target,
) -> Vec<usize> {
    let Some(graph) = target.density.structure() else { return Vec::new() };
    let terms = graph.terms().terms_of(coefficient);
    let mut shared_terms = BTreeMap::<usize, usize>::new();
    for &place in terms.iter().filter_map(|term| members.get(term)).flatten() {
        *shared_terms.entry(place).or_insert(0) += 1;
    }
    if shared_terms.len() > MOST_LABELS {
        shared_terms.retain(|_, count| 2 * *count >= terms.len() - 1);
    }
    shared_terms.into_keys().collect()
}

/// Whether the coefficient's spread differs much between the indicator's values. It leaves both changed.
fn changes_spread(indicator: usize, coefficient: usize, target: &mut Target) -> Result<bool> {
    let mut least = f64::INFINITY;
    let mut most = 0.0;
    for value in values(indicator, target) {
        target.point.values_mut()[indicator] = value;
        if let Some(fit) = laplace(&[coefficient], coefficient, target)? {
            least = fit.sd.min(least);
            most = fit.sd.max(most);
        }
    }
    Ok(most > SWITCHED * least)
}

fn values(indicator: usize, target: &Target) -> impl Iterator<Item = f64> + use<> {
    let (least, most) = target.parameters().variable_at(indicator).constraint.bounds();
    (least as i64..=most as i64).map(|value| value as f64)
}

/// The normal approximation of one coefficient.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct LaplaceFit {
    mean: f64,
    sd: f64,
}

/// Fits one element of a block by successive parabolas, starting at zero.
fn laplace(block: &[usize], index: usize, target: &mut Target) -> Result<Option<LaplaceFit>> {
    let mut mean = 0.0;
    let mut step = 1.0;
    let mut fit = None;
    for _ in 0..8 {
        let mut at = |offset: f64| {
            target.point.values_mut()[index] = mean + offset;
            target.block_log_density(block)
        };
        let (left, middle, right) = (at(-step)?, at(0.0)?, at(step)?);
        let bend = 2.0 * middle - left - right;
        if !(bend > 1e-10 * (1.0 + middle.abs()) && bend.is_finite()) {
            step *= if bend.is_finite() { 100.0 } else { 0.01 };
            continue;
        }
        let shift = 0.5 * step * (right - left) / bend;
        let sd = step / bend.sqrt();
        let is_settled = shift.abs() < 0.3 * sd && (0.5..2.0).contains(&(sd / step));
        mean += shift;
        step = sd;
        fit = Some(LaplaceFit { mean, sd });
        if is_settled {
            break;
        }
    }
    Ok(fit)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Buffers {
    old: Vec<f64>,
    /// The fit of each coefficient, under each value of the indicator in turn.
    fits: Vec<LaplaceFit>,
    weights: Vec<f64>,
}

/// Updates each switch in turn.
#[derive(Clone)]
pub(crate) struct Switches {
    /// Each with all its elements, ascending.
    switches: Vec<(Switch, Vec<usize>)>,
    names: Vec<String>,
}

impl Switches {
    /// `names` are those of the coefficients.
    pub fn new(switches: &[Switch], names: Vec<String>) -> Self {
        let with_block = |switch: &Switch| {
            let mut block = [&switch.coefficients[..], &[switch.indicator]].concat();
            block.sort_unstable();
            (switch.clone(), block)
        };
        Self { switches: switches.iter().map(with_block).collect(), names }
    }
}

impl Sampler for Switches {
    type State = Buffers;

    fn start(&self, _target: &mut Target, _rng: &mut Generator) -> Result<Buffers> {
        Ok(Buffers::default())
    }

    fn step(&self, buffers: &mut Buffers, target: &mut Target, rng: &mut Generator) -> Result<()> {
        for (switch, block) in &self.switches {
            target.quietly(|target| switch.update(block, buffers, target, rng))?;
        }
        target.refresh()
    }

    fn tuning(&self, _state: &Buffers) -> Tuning {
        Tuning::new("indicators with their coefficients")
    }

    fn block(&self) -> Option<&[String]> {
        Some(&self.names)
    }
}
