//! The part of a series that one stretch of a solve reads. The whole, for each stretch, would cost the square of its length.

use crate::model::Expr;
use crate::model::values::Values;

/// A series that a rate reads at a time which is known from data.
pub(super) struct Window<'m> {
    pub series: Expr<'m>,
    pub knots: Expr<'m>,
    /// When the rate comes to each knot. They descend if it reads the series backwards.
    pub crossings: Values,
    /// The number of knots in view.
    pub width: usize,
}

impl<'m> Window<'m> {
    /// The numbers in view: of the series, and of the knots.
    pub fn lengths(&self) -> [usize; 2] {
        [self.series.len() / self.knots.len() * self.width, self.width]
    }

    /// The times at which a stretch must end, so that its knots fit in view.
    pub fn ends(&self) -> impl Iterator<Item = f64> {
        self.crossings.iter().copied().step_by((self.width - 1).max(1))
    }

    /// The values and the knots in view between two times, and the crossings that lie strictly between those.
    pub fn view(&self, from: f64, to: f64) -> ([Expr<'m>; 2], impl Iterator<Item = f64>) {
        let passed = if self.crossings.first() <= self.crossings.last() {
            self.crossings.partition_point(|&time| time <= from)
        } else {
            self.crossings.partition_point(|&time| time >= to)
        };
        let first = passed.saturating_sub(1).min(self.crossings.len() - self.width);
        let view = first..first + self.width;
        let parts = [self.series, self.knots].map(|x| x.slice(view.clone()));
        (parts, self.crossings[view].iter().copied().filter(move |&time| from < time && time < to))
    }
}
