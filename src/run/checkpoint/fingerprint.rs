//! Telling whether a checkpoint was made by the same starts, sampler and target.

use std::time::Duration;

use super::records::Fingerprint;
use crate::control::clock::Instant;
use crate::control::{self, Limits, guard, watching};
use crate::math::stream::{CHECKPOINT_PROBE, generator};
use crate::run::continuation::STATE_VERSION;
use crate::run::settings::Run;
use crate::sampler::compose::encode;
use crate::sampler::{Point, Sampler, Target, Warmup};
use crate::{Error, Result};

/// The warm-up transitions and the plain ones of the probe.
const PROBE: (usize, usize) = (4, 4);
/// Each resume repeats the probe, so it leaves out the transitions that take it past this time.
const PROBE_TIME: Duration = Duration::from_millis(100);
/// A change in the start, relative to its size, that stands for another processor's rounding.
const NUDGE: f64 = 1e-14;
/// Other processors round the probe differently, but by far less than this share.
const PROBE_TOLERANCE: f64 = 1e-7;
/// The share by which a log density may differ: a few hundred times its last bit, which allows
/// for a sum in another order.
const DENSITY_TOLERANCE: f64 = 1e-13;
/// The evaluations from which the jitter of a density that does not repeat itself is judged.
const REPEATS: usize = 8;

impl Fingerprint {
    /// The fingerprint of `run`, with its log density at `values`.
    pub fn new(run: &Run, values: &[f64]) -> Result<Self> {
        Self::with_probe(run, values, PROBE.0 + PROBE.1)
    }

    fn with_probe(run: &Run, values: &[f64], transitions: usize) -> Result<Self> {
        Ok(Self {
            state_version: STATE_VERSION.into(),
            starts: crc32fast::hash(&encode(&run.starts)?),
            // The run itself reports a fault of the sampler or the target, with its draws.
            probe: steady_probe(run, values, transitions),
            values: values.to_vec(),
            log_density: log_density(run, values)?,
        })
    }

    /// Refuses a run that would not have made this fingerprint.
    pub fn confirm(&self, run: &Run) -> Result<()> {
        let mut now = Self::with_probe(run, &self.values, self.probe.len())?;
        if !is_close(self.log_density, now.log_density, DENSITY_TOLERANCE) {
            // A parallel sum, say, rounds differently each time.
            let mut jitter: f64 = 0.0;
            for _ in 0..REPEATS {
                jitter = jitter.max((log_density(run, &self.values)? - now.log_density).abs());
            }
            if (now.log_density - self.log_density).abs() <= 8.0 * jitter {
                now.log_density = self.log_density;
            }
        }
        self.difference(&now).map_or(Ok(()), |cause| Err(Error::CannotResume { cause }))
    }

    /// What differs between the runs of two fingerprints, if anything.
    pub fn difference(&self, now: &Self) -> Option<String> {
        // Two probes can be steady for different numbers of transitions.
        let all_close =
            |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(&a, &b)| is_close(a, b, PROBE_TOLERANCE));
        if self.state_version != now.state_version {
            Some(format!(
                "the samplers were at {} and are now at {}",
                self.state_version, now.state_version
            ))
        } else if self.starts != now.starts {
            Some("the starts have changed".into())
        } else if !all_close(&self.values, &now.values)
            || !is_close(self.log_density, now.log_density, DENSITY_TOLERANCE)
        {
            Some(format!(
                "the model or its data have changed, as the log density at the first start was {} \
                 and is now {}",
                self.log_density, now.log_density
            ))
        } else if !all_close(&self.probe, &now.probe) {
            Some("the sampler now makes other transitions from the same random numbers".into())
        } else {
            None
        }
    }
}

fn is_close(a: f64, b: f64, tolerance: f64) -> bool {
    a.to_bits() == b.to_bits() || (a - b).abs() <= tolerance * a.abs().min(b.abs()).max(1.0)
}

fn log_density(run: &Run, values: &[f64]) -> Result<f64> {
    let mut density = run.target.copy();
    control::check()?;
    guard(|| {
        let value = density.log_density(values);
        value.map_err(|source| Error::Density {
            point: density.parameters().describe(values),
            source,
        })
    })
}

/// The probe, up to where it depends on rounding: a stiff target magnifies that, and a parallel
/// sum changes it from call to call.
fn steady_probe(run: &Run, values: &[f64], mut transitions: usize) -> Vec<f64> {
    let [plain, nudged] = [0.0, NUDGE].map(|nudge| {
        let mut sums = Vec::new();
        if transitions > 0 && !control::must_stop() {
            let limits = Limits::default().and(None, Instant::now(), Some(PROBE_TIME));
            _ = watching(&limits, None, || {
                guard(|| probe(run, values, nudge, transitions, &mut sums))
            });
        }
        transitions = sums.len();
        sums
    });
    let pairs = plain.into_iter().zip(nudged);
    pairs.map_while(|(a, b)| is_close(a, b, 0.1 * PROBE_TOLERANCE).then_some(a)).collect()
}

/// Notes a weighted sum of the position after each transition of a short chain from `values`. It notices
/// changes that the state version cannot: in a user's sampler, proposal or conditional, or
/// in another crate. Those may rely on the support, so the chain runs on the target itself.
fn probe(
    run: &Run,
    values: &[f64],
    nudge: f64,
    transitions: usize,
    sums: &mut Vec<f64>,
) -> Result<()> {
    let (mut density, mut rng) = (run.target.copy(), generator(0, CHECKPOINT_PROBE));
    let mut point = Point::new(&mut *density, values)?;
    let target = &mut Target::new(&mut *density, &mut point);
    let mut position = target.point().position().to_vec();
    for index in target.parameters().continuous_coordinates() {
        position[index] += nudge * position[index].abs().max(1.0);
    }
    let log_density = target.log_density(&position)?;
    if log_density.is_finite() {
        target.move_to(&position, log_density);
    }
    let mut state = run.sampler.start(target, &mut rng)?;
    for iteration in 0..transitions {
        if iteration < PROBE.0 {
            let warmup = Warmup { iteration, length: Some(PROBE.0) };
            run.sampler.warm_up(&mut state, target, warmup, &mut rng)?;
        } else {
            run.sampler.step(&mut state, target, &mut rng)?;
        }
        control::check()?;
        let position = target.point().position();
        sums.push(position.iter().zip(1..).map(|(x, place)| x / f64::from(place)).sum());
    }
    Ok(())
}
