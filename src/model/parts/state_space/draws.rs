//! Draws of a state space's states and data.

use super::kalman::{self, System, Wanted};
use super::shocks::write_covariances;
use crate::Generator;
use crate::math::vector::dot;
use crate::model::distribution::variates;
use crate::model::parts::by_step::at_step;

/// The values of the parts of a [`StateSpace`](super::StateSpace).
#[derive(Clone, Copy)]
pub(super) struct Parts<'a> {
    values: [&'a [f64]; 8],
    series_count: usize,
    /// The number of columns of the shocks.
    shock_count: usize,
}

impl<'a> Parts<'a> {
    pub fn new(args: &[&'a [f64]], series_count: usize, shock_count: usize) -> Self {
        Self { values: std::array::from_fn(|k| args[k]), series_count, shock_count }
    }

    /// Writes data for these states.
    pub fn emit(self, states: &[f64], out: &mut [f64], rng: &mut Generator) {
        let [first_mean, _, _, _, design, _, offset, _] = self.values;
        let size = first_mean.len();
        for (datum, (out, offset)) in out.iter_mut().zip(offset).enumerate() {
            let (step, series) = (datum / self.series_count, datum % self.series_count);
            let design = at_step::<true>(design, self.series_count * size, step);
            *out = offset
                + dot(&design[series * size..][..size], &states[step * size..][..size])
                + self.draw_noise(datum, rng);
        }
    }

    fn draw_noise(self, datum: usize, rng: &mut Generator) -> f64 {
        let [.., noise, _, _] = self.values;
        noise[datum % noise.len()] * variates::normal(rng)
    }

    /// A path of the states, given the data if there are any.
    ///
    /// It is the smoothed mean once the first state, each move and each datum have been pushed by a draw
    /// of their own noise. Unlike a free path that is then corrected, that never strays far from the data.
    pub fn draw_states(self, data: Option<&[f64]>, rng: &mut Generator) -> Vec<f64> {
        let [first_mean, first_sd, transition, shocks, design, noise, offset, input] = self.values;
        let size = first_mean.len();
        let mut kicks = vec![0.0; self.shock_count];
        let mut pushes = Vec::from_iter((0..size).map(|_| variates::normal(rng)));
        for step in 1..offset.len() / self.series_count {
            kicks.fill_with(|| variates::normal(rng));
            let shocks = at_step::<true>(shocks, size * kicks.len(), step);
            pushes.extend(shocks.chunks(kicks.len()).map(|row| dot(row, &kicks)));
        }
        let mut states = vec![0.0; pushes.len()];
        let Some(data) = data else {
            for k in 0..states.len() {
                let (step, i) = (k / size, k % size);
                states[k] = if step == 0 {
                    first_mean[i] + first_sd[i] * pushes[i]
                } else {
                    let row = &at_step::<true>(transition, size * size, step)[i * size..][..size];
                    pushes[k]
                        + at_step::<true>(input, size, step)[i]
                        + dot(row, &states[(step - 1) * size..][..size])
                };
            }
            return states;
        };
        let mut pushed_data = Vec::with_capacity(data.len());
        for (datum, (y, offset)) in data.iter().zip(offset).enumerate() {
            pushed_data.push(y - offset - self.draw_noise(datum, rng));
        }
        let mut covariances = vec![0.0; shocks.len() / self.shock_count * size];
        write_covariances(shocks, size, self.shock_count, &mut covariances);
        let system = System {
            first_mean,
            first_sd,
            transition,
            shocks: &covariances,
            design,
            noise: &Vec::from_iter(noise.iter().map(|sd| sd * sd)),
            input,
            data: &pushed_data,
            series_count: self.series_count,
            pushes: Some(&pushes),
        };
        let parts = transition.len() + covariances.len() + design.len() + noise.len() + input.len();
        let mut room = vec![0.0; kalman::room(size, data.len(), parts)];
        let mut scratch = room.clone();
        system.filter(&mut room);
        let wanted = Wanted { smoothed: Some(&mut states), ..Wanted::default() };
        system.reverse(&room, &mut scratch, wanted);
        states
    }
}
