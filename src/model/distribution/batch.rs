//! Drawing all the values of a variable, given its arguments.

use super::BoundDistribution;
use crate::Generator;

/// The arguments of several draws. Each holds one value for all, or one for each.
#[derive(Clone, Copy)]
pub struct Batch<'a> {
    pub(super) args: &'a [&'a [f64]],
    /// The length of one value of each argument.
    pub(super) widths: &'a [usize],
    pub(super) draws: usize,
    /// Whether the draws are for a posterior predictive.
    pub(super) is_given_data: bool,
}

impl<'a> Batch<'a> {
    /// An argument that is a single number, for one draw.
    #[inline(always)]
    pub(super) fn number(&self, arg: usize, draw: usize) -> f64 {
        self.args[arg][draw.min(self.args[arg].len() - 1)]
    }

    /// Sets `own`, which began as a copy of the `args`, to the arguments of one draw.
    #[inline(always)]
    pub(super) fn select(&self, draw: usize, own: &mut [&'a [f64]]) {
        for ((own, arg), &width) in own.iter_mut().zip(self.args).zip(self.widths) {
            if arg.len() != width {
                *own = &arg[draw * width..][..width];
            }
        }
    }

    /// That of a family within another, whose own arguments are the first so many.
    pub(super) fn after(&self, count: usize) -> Self {
        let (args, widths) = (&self.args[count..], &self.widths[count..]);
        Self { args, widths, draws: self.draws, is_given_data: false }
    }
}

impl BoundDistribution {
    pub(super) fn with<'a>(&'a self, args: &'a [&'a [f64]], is_given_data: bool) -> Batch<'a> {
        Batch { args, widths: &self.widths, draws: self.batch.len(), is_given_data }
    }

    /// Writes all draws that these arguments stand for. One whose arguments are invalid is NaN.
    pub(in crate::model) fn draw_all(
        &self,
        args: &[&[f64]],
        is_given_data: bool,
        out: &mut [f64],
        rng: &mut Generator,
    ) {
        let is_valid = |k: usize| self.domains[k].contains_each(args[k], self.widths[k]);
        let draws = out.len() / self.set.shape().len().max(1);
        if draws > 0 && (0..args.len()).all(is_valid) {
            self.family.draw_batch(&Batch { draws, ..self.with(args, is_given_data) }, out, rng);
            self.keep_within_extremes(out);
        } else {
            self.draw_singly(args, &|_| 0, is_given_data, out, rng);
        }
    }

    /// [`draw_all`](Self::draw_all) for the draws with these `indices`, which may repeat.
    pub(in crate::model) fn draw_at(
        &self,
        args: &[&[f64]],
        indices: &[usize],
        out: &mut [f64],
        rng: &mut Generator,
    ) {
        let written = self.written_out(args, indices);
        self.draw_all(&Vec::from_iter(written.iter().map(Vec::as_slice)), false, out, rng);
    }

    /// The arguments of the draws with these `indices`, which may repeat.
    pub(in crate::model) fn written_out(
        &self,
        args: &[&[f64]],
        indices: &[usize],
    ) -> Vec<Vec<f64>> {
        let mut written = Vec::new();
        for (arg, &width) in args.iter().zip(&self.widths) {
            let indices = if arg.len() == width { &[0] } else { indices };
            let values = indices.iter().flat_map(|index| &arg[index * width..][..width]);
            written.push(values.copied().collect());
        }
        written
    }

    /// [`draw_all`](Self::draw_all) one at a time. The first `known(index)` elements of each draw stay.
    pub(in crate::model) fn draw_singly(
        &self,
        args: &[&[f64]],
        known: &dyn Fn(usize) -> usize,
        is_given_data: bool,
        out: &mut [f64],
        rng: &mut Generator,
    ) {
        // Only an argument with some invalid value is checked again for each draw.
        let is_doubtful = |&k: &usize| !self.domains[k].contains_each(args[k], self.widths[k]);
        let doubtful = Vec::from_iter((0..args.len()).filter(is_doubtful));
        let batch = self.with(args, is_given_data);
        let mut own = args.to_vec();
        for (index, out) in out.chunks_mut(self.set.shape().len()).enumerate() {
            batch.select(index, &mut own);
            match known(index) {
                known if known == out.len() => {}
                _ if doubtful.iter().any(|&k| !self.domains[k].contains(own[k])) => {
                    out.fill(f64::NAN)
                }
                0 if is_given_data => self.family.draw_given_data(&own, out, rng),
                0 => self.family.draw(&own, out, rng),
                known => self.family.draw_rest(&own, known, out, rng),
            }
        }
        self.keep_within_extremes(out);
    }

    /// A variate may have overflowed, or rounded to an open bound. NaN stays.
    fn keep_within_extremes(&self, draws: &mut [f64]) {
        let [least, most] = self.extremes;
        for x in draws {
            let raised = if *x < least { least } else { *x };
            *x = if raised > most { most } else { raised };
        }
    }
}
