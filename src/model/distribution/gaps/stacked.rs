//! One vector that is made of the independent draws of several distributions.

use std::ops::Range;

use super::super::BoundDistribution;
use super::super::family::*;
use crate::model::Shape;
use crate::model::expr::Tracer;

/// Each distribution comes with the place in the vector of each element of its draws.
pub(in crate::model) fn stacked<'m>(
    tracer: &'m Tracer,
    parts: impl Iterator<Item = (BoundDistribution, Vec<usize>)>,
) -> Distribution<'m> {
    let mut args = Vec::new();
    let mut family = Stacked { parts: Vec::new(), shapes: Vec::new() };
    for (distribution, places) in parts {
        let start = args.len();
        for arg in distribution.args(tracer) {
            family.shapes.push(arg.shape());
            args.push(Operand::from(arg.reshape(arg.len())));
        }
        family.parts.push(Part { distribution, places, args: start..args.len() });
    }
    Distribution::new(family, args)
}

struct Stacked {
    parts: Vec<Part>,
    /// Those that the arguments had before they were made vectors.
    shapes: Vec<Shape>,
}

struct Part {
    distribution: BoundDistribution,
    places: Vec<usize>,
    args: Range<usize>,
}

impl Family for Stacked {
    fn name(&self) -> String {
        "gaps given the known elements".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("argument", Domain::RealVector); self.shapes.len()]
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        let len = self.parts.iter().map(|part| part.places.len()).sum();
        Support { set: Set::Vector(len), ..Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let of_part = |Part { distribution, places, args: own }: &Part| {
            let own = Vec::from_iter(own.clone().map(|k| args[k].reshape(self.shapes[k])));
            distribution.family.log_density(x.pick(distribution.shape, |k| places[k]), &own).sum()
        };
        self.parts.iter().map(of_part).sum()
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        for part in &self.parts {
            let mut drawn = vec![0.0; part.places.len()];
            part.distribution.draw_all(&args[part.args.clone()], false, &mut drawn, rng);
            for (&place, value) in part.places.iter().zip(drawn) {
                out[place] = value;
            }
        }
    }
}
