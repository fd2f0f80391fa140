//! A sparse precision matrix: its determinant, draws and marginal variances.

use super::sparse::{Pattern, fill_reducing_order};
use super::variates::fill_normal;
use crate::Generator;

/// About a minute of arithmetic.
const MOST_WORK: f64 = 1e10;

/// Where the entries of a symmetric matrix go in its factor. Both triangles are given.
pub struct Precision {
    /// The place of each row in the factor's order.
    order: Vec<usize>,
    pattern: Pattern,
    /// For each entry, its place in the factor, and its share of what is there.
    places: Vec<(usize, f64)>,
}

impl Precision {
    /// `None` if the factor would be too dense to work out.
    pub fn new(size: usize, entries: &[(usize, usize)]) -> Option<Self> {
        let narrow = |at: &dyn Fn(usize) -> usize| {
            Vec::from_iter(entries.iter().map(|&(i, j)| (at(i) as u32, at(j) as u32)))
        };
        let order = fill_reducing_order(size, &narrow(&|k| k))?;
        let pattern = Pattern::new(size, &narrow(&|k| order[k]), MOST_WORK)?;
        let places = entries
            .iter()
            .map(|&(i, j)| (pattern.place(order[i], order[j]), if i == j { 1.0 } else { 0.5 }));
        Some(Self { places: places.collect(), order, pattern })
    }

    /// The numbers that a factor takes, with room to work in.
    pub fn room(&self) -> usize {
        self.pattern.len() + self.order.len()
    }

    pub fn work(&self) -> f64 {
        self.pattern.work()
    }

    /// Writes the factor of the matrix with these entries, and returns half its log determinant: NaN
    /// unless it is positive definite.
    pub fn factor(&self, values: &[f64], room: &mut [f64]) -> f64 {
        room.fill(0.0);
        let (lower, work) = room.split_at_mut(self.pattern.len());
        self.places
            .iter()
            .zip(values)
            .for_each(|(&(place, share), value)| lower[place] += share * value);
        let (half, repairs) = self.pattern.factor(lower, work);
        if repairs == 0 { half } else { f64::NAN }
    }

    /// The derivative of that by each entry, which is half the inverse's entry there.
    pub fn slopes<'a>(
        &'a self,
        factor: &[f64],
        room: &'a mut [f64],
    ) -> impl Iterator<Item = f64> + use<'a> {
        let (gradient, work) = room.split_at_mut(self.pattern.len());
        work.fill(0.0);
        self.pattern.seed(factor, 1.0, gradient);
        self.pattern.pull_back(factor, gradient, work);
        self.places.iter().map(|&(place, share)| share * gradient[place])
    }

    /// Multiplies x by the inverse. `work` is as long as x.
    pub fn solve(&self, factor: &[f64], x: &mut [f64], work: &mut [f64]) {
        for (&place, &value) in self.order.iter().zip(&*x) {
            work[place] = value;
        }
        self.pattern.solve(factor, work);
        self.pattern.solve_transposed(factor, work);
        for (&place, value) in self.order.iter().zip(x) {
            *value = work[place];
        }
    }

    /// A draw about 0.
    pub fn draw(&self, factor: &[f64], out: &mut [f64], rng: &mut Generator) {
        let mut x = out.to_vec();
        fill_normal(&mut x, rng);
        self.pattern.solve_transposed(factor, &mut x);
        out.iter_mut().zip(&self.order).for_each(|(out, &place)| *out = x[place]);
    }
}
