//! A Poisson regression, perhaps with an effect for each group.

use ergodic::prelude::*;
use ergodic::{Generator, Result};
use rand::{RngExt, SeedableRng};
use rand_distr::{Poisson, StandardNormal};

pub struct Counts {
    x: Vec<Vec<f64>>,
    y: Vec<f64>,
    groups: usize,
}

impl Counts {
    pub fn new(rows: usize, predictors: usize, groups: usize) -> Self {
        let rng = &mut Generator::seed_from_u64(1);
        let mut normals =
            |count| Vec::from_iter((0..count).map(|_| rng.sample::<f64, _>(StandardNormal)));
        let (x, effects) =
            (Vec::from_iter((0..rows).map(|_| normals(predictors))), normals(groups));
        let rate = |row: usize| {
            (0.2 * x[row].iter().sum::<f64>()
                + 0.5 * effects.get(row % groups.max(1)).unwrap_or(&0.0))
            .exp()
        };
        let y = (0..rows)
            .map(|row| rng.sample(Poisson::new(rate(row)).expect("it is positive")))
            .collect();
        Self { x, y, groups }
    }

    pub fn model(&self) -> Result<Model> {
        Model::build(|m| {
            let mut log_rate =
                m.data(&self.x).dot(m.params("b", self.x[0].len(), normal(0.0, 1.0)));
            if self.groups > 0 {
                let (tau, z) = (
                    m.param("tau", half_normal(1.0)),
                    m.params("z", self.groups, normal(0.0, 1.0)),
                );
                log_rate += (tau * z)
                    .gather(Vec::from_iter((0..self.y.len()).map(|row| row % self.groups)));
            }
            m.observe("y", &self.y, poisson_log(log_rate));
        })
    }

    pub fn closure(&self) -> impl LogDensity + Clone + Send + Sync {
        let width = self.x[0].len();
        let mut parameters = Parameters::new().vector("b", width, Constraint::Real);
        if self.groups > 0 {
            parameters = parameters.positive("tau").vector("z", self.groups, Constraint::Real);
        }
        density_with_gradient(parameters, move |values, gradient| {
            gradient.iter_mut().zip(values).for_each(|(slope, value)| *slope = -value);
            let mut total = -0.5 * values.iter().map(|value| value * value).sum::<f64>();
            for (row, (x, y)) in self.x.iter().zip(&self.y).enumerate() {
                let z = row.checked_rem(self.groups).map(|group| width + 1 + group);
                let fixed: f64 = x.iter().zip(values).map(|(x, b)| x * b).sum();
                let log_rate = fixed + z.map_or(0.0, |z| values[width] * values[z]);
                let rate = log_rate.exp();
                total += y * log_rate - rate;
                gradient.iter_mut().zip(x).for_each(|(slope, x)| *slope += (y - rate) * x);
                if let Some(z) = z {
                    gradient[width] += (y - rate) * values[z];
                    gradient[z] += (y - rate) * values[width];
                }
            }
            total
        })
    }
}
