//! Moving an indicator together with the coefficients that it switches between spike and slab.
//!
//! Given a coefficient, its indicator is all but certain. So both are proposed at once, from a
//! Laplace approximation of the coefficient under each value of the indicator. Where that is
//! normal, this is close to integrating it out.

use std::collections::{BTreeMap, BTreeSet};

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
/// A coefficient that shares a few of its terms with each of more integers is shared by labels.
const MOST_LABELS: usize = 16;
/// The degrees of freedom of the proposal.
const FREEDOM: f64 = 8.0;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Switch {
    indicator: usize,
    pub coefficients: Vec<usize>,
}

impl Switch {
    /// The indicators among these integers, as the target's point shows them.
    pub(super) fn find(integers: &[usize], target: &mut Target) -> Result<Vec<Self>> {
        let (parameters, point) = (target.parameters(), target.point().clone());
        let indicators = Vec::from_iter(
            integers.iter().copied().filter(|&k| parameters.states(&[k]) <= MOST_VALUES),
        );
        let reals = parameters.variables().iter().filter(|v| v.constraint == Constraint::Real);
        let reals = Vec::from_iter(reals.flat_map(|variable| variable.values.clone()));
        let members = members(&indicators, target.density);
        let (mut switches, mut pairs) = (BTreeMap::<usize, Vec<usize>>::new(), 0);
        for coefficient in reals {
            let mut near = BTreeSet::from_iter((0..indicators.len()).filter(|_| members.is_none()));
            if let (Some(members), Some(graph)) = (&members, target.density.structure()) {
                let (terms, mut shared) = (graph.terms().terms_of(coefficient), BTreeMap::new());
                terms
                    .iter()
                    .filter_map(|term| members.get(term))
                    .flatten()
                    .for_each(|&k| *shared.entry(k).or_insert(0) += 1);
                let is_near =
                    |count: usize| shared.len() <= MOST_LABELS || 2 * count >= terms.len() - 1;
                near.extend(shared.iter().filter(|(_, count)| is_near(**count)).map(|(&k, _)| k));
            }
            pairs += near.len();
            let mut switching = Vec::new();
            for indicator in near.into_iter().map(|k| indicators[k]).filter(|_| pairs <= MOST_PAIRS)
            {
                let mut spreads = Vec::new();
                for value in values(indicator, target) {
                    target.point.values_mut()[indicator] = value;
                    spreads.extend(laplace(&[coefficient], coefficient, target)?.map(|(_, sd)| sd));
                }
                let (least, most) =
                    spreads.iter().fold((f64::INFINITY, 0.0), |(a, b), &x| (x.min(a), x.max(b)));
                switching.extend((most > SWITCHED * least).then_some(indicator));
                [indicator, coefficient]
                    .into_iter()
                    .for_each(|k| target.point.values_mut()[k] = point.values()[k]);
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
        let (before, present) =
            (target.block_log_density(block)?, target.point().values()[self.indicator]);
        old.clear();
        old.extend(block.iter().map(|&index| target.point().values()[index]));
        // The fits start from zero, so that they do not depend on what is about to be replaced.
        fits.clear();
        weights.clear();
        for value in values(self.indicator, target) {
            self.coefficients.iter().for_each(|&index| target.point.values_mut()[index] = 0.0);
            target.point.values_mut()[self.indicator] = value;
            let mut log_volume = 0.0;
            for &index in &self.coefficients {
                let fit = laplace(block, index, target)?.unwrap_or((0.0, 1.0));
                (target.point.values_mut()[index], log_volume) = (fit.0, log_volume + fit.1.ln());
                fits.push(fit);
            }
            weights.push(target.block_log_density(block)? + log_volume);
        }
        // No value is ever left unproposed, however poor its fit.
        let total = Some(log_sum_exp(weights)).filter(|total| total.is_finite()).unwrap_or(0.0);
        weights.iter_mut().for_each(|weight| *weight = ((*weight - total).exp() + 0.02).ln());
        let least = values(self.indicator, target).next().unwrap_or(present);
        let mut log_weights = [0.0; MOST_VALUES as usize];
        log_weights[..weights.len()].copy_from_slice(weights);
        let (from, to) = ((present - least) as usize, choose(weights, rng).unwrap_or(0));
        let fits_of =
            |state: usize| self.coefficients.iter().zip(&fits[state * self.coefficients.len()..]);
        let log_proposal = |state: usize, values: &[f64]| {
            let each = fits_of(state).map(|(&k, (mean, sd))| {
                sd.ln()
                    + 0.5 * (FREEDOM + 1.0) * (((values[k] - mean) / sd).powi(2) / FREEDOM).ln_1p()
            });
            log_weights[state] - each.sum::<f64>()
        };
        let restore = |target: &mut Target| {
            block.iter().zip(&*old).for_each(|(&k, &x)| target.point.values_mut()[k] = x)
        };
        restore(target);
        let backward = log_proposal(from, target.point().values());
        let noise = StudentT::new(FREEDOM).expect("the degrees of freedom are positive");
        target.point.values_mut()[self.indicator] = least + to as f64;
        fits_of(to).for_each(|(&k, (mean, sd))| {
            target.point.values_mut()[k] = mean + sd * rng.sample(noise)
        });
        let (after, forward) =
            (target.block_log_density(block)?, log_proposal(to, target.point().values()));
        let (mut level, mut state) = (after, to);
        if after - before + backward - forward < -rng.sample::<f64, _>(Exp1) {
            restore(target);
            (level, state) = (before, from);
        }
        // Random steps of any size cope with a prior that is nothing like its fit.
        for (&index, (_, sd)) in fits_of(state) {
            let (value, size) =
                (target.point().values()[index], sd * rng.random_range(-1.0..5.0_f64).exp2());
            target.point.values_mut()[index] += size * rng.sample::<f64, _>(StandardNormal);
            match target.block_log_density(block)? {
                moved if moved - level > -rng.sample::<f64, _>(Exp1) => level = moved,
                _ => target.point.values_mut()[index] = value,
            }
        }
        Ok(())
    }
}

fn values(indicator: usize, target: &Target) -> impl Iterator<Item = f64> + use<> {
    let (least, most) = target.parameters().variable_at(indicator).constraint.bounds();
    (least as i64..=most as i64).map(|value| value as f64)
}

/// The mode and the spread of one element of a block, by parabolas from zero on.
fn laplace(block: &[usize], index: usize, target: &mut Target) -> Result<Option<(f64, f64)>> {
    let (mut mean, mut step, mut fit) = (0.0, 1.0, None);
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
        let (shift, sd) = (0.5 * step * (right - left) / bend, step / bend.sqrt());
        let is_settled = shift.abs() < 0.3 * sd && (0.5..2.0).contains(&(sd / step));
        (mean, step, fit) = (mean + shift, sd, Some((mean + shift, sd)));
        if is_settled {
            break;
        }
    }
    Ok(fit)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Buffers {
    old: Vec<f64>,
    /// The mean and the spread of each coefficient, under each value of the indicator in turn.
    fits: Vec<(f64, f64)>,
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
