//! Fits a part's components to weighted points.
//!
//! Expectation-maximisation would give each component the moments of its points under the target. Here it gets the
//! affine map from their moments under the mixture itself to those. The same points give both, so most of the noise
//! cancels, and so does what the bounds cut off.

use super::part::{Component, Part};
use super::points::Points;
use super::student::{Moments, Student, inverse_of_lower, log_determinant, usual_freedom};
use super::weights::{ess, normalise_logs};
use crate::math::matrix::Matrix;
use crate::math::vector::{add_scaled, dot, sum};

const ITERATIONS: usize = 2;
/// The share of plain expectation-maximisation. Without it a component would grow for ever where the target is flat.
const NOMINAL: f64 = 0.05;
/// A component with less of the mass is dropped.
const LEAST_SHARE: f64 = 0.0001;
/// Beyond so many components the two most alike are merged, unless they are far apart.
const USUAL_COMPONENTS: usize = 16;
const MOST_COMPONENTS: usize = 72;
/// Two components are far apart if merging them adds this much to their log volume.
const APART: f64 = 1.5;

/// Points in a part's coordinates, with what is needed to weigh them.
pub(super) struct Weighted<'a> {
    pub points: &'a Points,
    /// Under the target. They sum to 1.
    pub weights: &'a [f64],
    /// What turns the log density of a point's coordinates into its log weight.
    pub log_offsets: &'a [f64],
}

impl Part {
    /// The weights of the points under this part, from the sums of its densities there.
    pub fn own_weights(&self, totals: &[f64], sample: &Weighted) -> Vec<f64> {
        let mut weights = self.to_logs(totals.to_vec(), sample.log_offsets);
        normalise_logs(&mut weights);
        weights
    }

    pub fn refit(&mut self, sample: &Weighted) {
        for _ in 0..ITERATIONS {
            self.match_moments(sample);
        }
        self.components.retain(|component| component.share > LEAST_SHARE);
        if self.components.is_empty() {
            let freedom = usual_freedom(sample.points.dimension);
            let first = Student::of_points(sample.points, sample.weights, freedom);
            self.components.extend(first.map(|student| Component::new(student, 1.0)));
        }
        self.merge_alike();
        self.weigh(1.0);
    }

    fn match_moments(&mut self, sample: &Weighted) {
        let evaluated = self.evaluate(sample.points);
        let own = self.own_weights(&evaluated.totals, sample);
        let inverses =
            Vec::from_iter(evaluated.totals.iter().map(|x| x.max(f64::MIN_POSITIVE).recip()));
        let per_density = [sample.weights, &own].map(|weights| products(weights, &inverses));
        for (k, component) in self.components.iter_mut().enumerate() {
            let [wanted, held] =
                per_density.each_ref().map(|x| products(x, &evaluated.densities[k]));
            component.share = sum(&wanted).max(0.0);
            let held_share = (1.0 - NOMINAL) * sum(&held) + NOMINAL * component.weight;
            component.weight *= component.share / held_share;
            if component.share <= LEAST_SHARE {
                continue;
            }
            let ess = ess(&wanted).min(ess(&held));
            let [wanted, held] = [wanted, held].map(|weights| {
                let robust = products(&weights, &evaluated.closeness[k]);
                let Moments { mean, scatter } = component.student.moments(sample.points, &robust);
                Moments { mean, scatter: scatter.scaled(sum(&weights).recip()) }
            });
            if let Some(student) = matched(&component.student, wanted, held, ess) {
                component.student = student;
            }
        }
        self.components.retain(|component| component.weight > 0.0);
        self.weigh(1.0);
    }

    fn merge_alike(&mut self) {
        if self.components.len() <= USUAL_COMPONENTS {
            return;
        }
        let mut scatters = Vec::from_iter(self.components.iter().map(scatter));
        while self.components.len() > USUAL_COMPONENTS {
            let must_merge = self.components.len() > MOST_COMPONENTS;
            let mut best = None;
            let mut least_loss = f64::INFINITY;
            for (i, a) in self.components.iter().enumerate() {
                for (j, b) in self.components[..i].iter().enumerate() {
                    // With roots for weights, a light component in a tail is not simply absorbed.
                    let roots = [a.share.sqrt(), b.share.sqrt()];
                    let own = roots[0] / (roots[0] + roots[1]);
                    let Some(lower) = pooled([a, b], [&scatters[i], &scatters[j]], own).cholesky()
                    else {
                        continue;
                    };
                    let growth = log_determinant(&lower)
                        - own * log_determinant(&a.student.lower)
                        - (1.0 - own) * log_determinant(&b.student.lower);
                    let loss = growth * (roots[0] + roots[1]);
                    if (must_merge || growth < APART) && loss < least_loss {
                        best = Some([i, j]);
                        least_loss = loss;
                    }
                }
            }
            let Some([i, j]) = best else { break };
            let (a, b) = (&self.components[i], &self.components[j]);
            if let Some(both) = merged([a, b], [&scatters[i], &scatters[j]]) {
                scatters[j] = scatter(&both);
                self.components[j] = both;
            }
            self.components.remove(i);
            scatters.remove(i);
        }
    }
}

fn products(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a * b).collect()
}

/// The image of a Student under the map from the moments that it has `held` to those that are `wanted`.
fn matched(student: &Student, mut wanted: Moments, held: Moments, ess: f64) -> Option<Student> {
    let size = student.centre.len();
    // Few points move it only a little.
    let ridge = (0.5 * size as f64 + 2.0) / ess;
    let mut held_scatter = held.scatter.scaled(1.0 - NOMINAL);
    for k in 0..size {
        wanted.scatter[(k, k)] += ridge;
        held_scatter[(k, k)] += NOMINAL + ridge;
    }
    let map = wanted.scatter.cholesky()?.times(&inverse_of_lower(&held_scatter.cholesky()?));
    let mut shift = wanted.mean;
    for (shift, row) in shift.iter_mut().zip(map.rows()) {
        *shift = (*shift - (1.0 - NOMINAL) * dot(row, &held.mean)) / (1.0 + ridge);
    }
    let mut centre = student.centre.clone();
    student.displace(&mut centre, &shift);
    Student::new(centre, student.lower.times(&map), usual_freedom(size))
}

fn scatter(component: &Component) -> Matrix {
    Matrix::product(component.student.lower.view(), component.student.lower.t())
}

/// The scale matrix of two components together, of which the first has this share.
fn pooled([a, b]: [&Component; 2], scatters: [&Matrix; 2], share: f64) -> Matrix {
    let mut gap = a.student.centre.clone();
    add_scaled(&mut gap, -1.0, &b.student.centre);
    let mut pooled = scatters[0].clone().scaled(share);
    for ((row, other), own_gap) in pooled.rows_mut().zip(scatters[1].rows()).zip(&gap) {
        for ((entry, other), gap) in row.iter_mut().zip(other).zip(&gap) {
            *entry += (1.0 - share) * (other + share * own_gap * gap);
        }
    }
    pooled
}

fn merged([a, b]: [&Component; 2], scatters: [&Matrix; 2]) -> Option<Component> {
    let share = a.share / (a.share + b.share);
    let centres = a.student.centre.iter().zip(&b.student.centre);
    let centre = Vec::from_iter(centres.map(|(a, b)| share * a + (1.0 - share) * b));
    let freedom = usual_freedom(centre.len());
    let student = Student::new(centre, pooled([a, b], scatters, share).cholesky()?, freedom)?;
    Some(Component { student, weight: a.weight + b.weight, share: a.share + b.share })
}

#[cfg(test)]
mod tests {
    use super::super::scale::Scale;
    use super::*;

    fn component(centre: f64, weight: f64) -> Component {
        Component::new(Student::new(vec![centre], Matrix::identity(1), 7).unwrap(), weight)
    }

    #[test]
    fn a_component_moves_to_a_target_that_a_bound_cuts_in_half() {
        // An even grid on the positive half of a t with centre 0 and scale 2.
        let grid = Vec::from_iter((0..2000).map(|k| 0.02 * (f64::from(k) + 0.5)));
        let mut weights = Vec::from_iter(grid.iter().map(|x| -4.0 * (x * x / 28.0).ln_1p()));
        normalise_logs(&mut weights);
        let points = Points::of_rows(&Matrix { columns: 1, entries: grid });
        let sample = Weighted { points: &points, weights: &weights, log_offsets: &[0.0; 2000] };
        let mut part = Part { components: vec![component(3.0, 1.0)], ..Part::empty(Scale::Own) };
        for _ in 0..10 {
            part.refit(&sample);
        }
        // The half has its mean at 1.8, where plain expectation-maximisation would stop.
        let own = part.own_weights(&part.evaluate(&points).totals, &sample);
        let distance: f64 = own.iter().zip(&weights).map(|(a, b)| 0.5 * (a - b).abs()).sum();
        assert!(
            part.components[0].student.centre[0] < 1.0 && distance < 0.04,
            "{distance} {part:?}"
        );
    }

    #[test]
    fn only_components_that_are_alike_are_merged() {
        for (gap, left) in [(0.5, USUAL_COMPONENTS), (30.0, 20)] {
            let components = (0..20).map(|k| component(gap * f64::from(k), 1.0 / 20.0)).collect();
            let mut part = Part { components, ..Part::empty(Scale::Own) };
            part.merge_alike();
            assert_eq!(part.components.len(), left);
            assert!((part.components.iter().map(|x| x.weight).sum::<f64>() - 1.0).abs() < 1e-12);
        }
    }
}
