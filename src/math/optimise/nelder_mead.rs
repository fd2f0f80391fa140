//! The simplex search of Nelder and Mead, with the coefficients of Gao and Han (2012). It can
//! follow a kink or a wall that lies across the axes.

use super::{Candidate, Search};
use crate::Result;
use crate::math::order::sorted_by;
use crate::math::vector::add_scaled;

impl Search<'_> {
    pub(super) fn nelder_mead(&mut self, best: &mut Candidate) -> Result<()> {
        let (count, share, iterations) =
            (self.free.len(), 1.0 / self.free.len() as f64, self.iterations());
        let origin = best.position.clone();
        // The vertex at this multiple of the way between two others. Vertices hold offsets.
        let mut vertex = |from: &[f64], to: &[f64], way: f64| -> Result<Candidate> {
            let position = Vec::from_iter(from.iter().zip(to).map(|(a, b)| a + way * (b - a)));
            let reached = self.evaluate(self.moved(&origin, 1.0, &position))?;
            let value = reached.value;
            if value > best.value {
                *best = reached;
            }
            Ok(Candidate { position, value })
        };
        let unit = |corner| Vec::from_iter((0..count).map(|index| f64::from(index == corner)));
        let corners = (0..=count).map(|corner| vertex(&unit(count), &unit(corner), 0.2));
        let mut simplex = corners.collect::<Result<Vec<_>>>()?;
        for _ in 0..iterations {
            simplex = sorted_by(simplex, |vertex| -vertex.value);
            let (top, worst) = (simplex[0].clone(), simplex[count].clone());
            let is_near = |x: &Candidate| {
                x.position.iter().zip(&top.position).all(|(a, b)| (a - b).abs() < 1e-9)
            };
            if simplex.iter().all(is_near) {
                break;
            }
            let mut centre = vec![0.0; count];
            simplex[..count].iter().for_each(|x| add_scaled(&mut centre, share, &x.position));
            let mut new = vertex(&centre, &worst.position, -1.0)?;
            if new.value > top.value {
                let further = vertex(&centre, &new.position, 1.0 + 2.0 * share)?;
                new = if further.value > new.value { further } else { new };
            } else if new.value <= simplex[count - 1].value {
                let better = if new.value > worst.value { new } else { worst };
                new = vertex(&centre, &better.position, 0.75 - 0.5 * share)?;
                if new.value <= better.value {
                    for old in &mut simplex[1..] {
                        *old = vertex(&top.position, &old.position, 1.0 - share)?;
                    }
                    continue;
                }
            }
            simplex[count] = new;
        }
        Ok(())
    }
}
