//! A vector in which each value is normal about a linear function of the one before.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::Generator;
use crate::model::Expr;
use crate::model::distribution::{Distribution, Domain, Family, Set, Support};

struct Markov {
    len: usize,
}

/// Each value has the mean `offsets` + `slopes` · (the one before), and the sd `steps`. The first slope is 0.
pub(super) fn markov<'m>(offsets: Expr<'m>, slopes: Expr<'m>, steps: Expr<'m>) -> Distribution<'m> {
    Distribution::new(
        Markov { len: steps.shape().len() },
        [offsets.into(), slopes.into(), steps.into()],
    )
}

impl Family for Markov {
    fn name(&self) -> String {
        "a series".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![
            ("offsets", Domain::RealVector),
            ("slopes", Domain::RealVector),
            ("steps", Domain::PositiveVector),
        ]
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        Support::new(Set::Vector(self.len), f64::NEG_INFINITY, f64::INFINITY)
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let before = x.gather(Vec::from_iter((0..self.len).map(|k| k.saturating_sub(1))));
        let z = (x - args[0] - args[1] * before) / args[2];
        (-0.5 * z.square() - args[2].ln()).sum()
            - 0.5 * std::f64::consts::TAU.ln() * self.len as f64
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let mut last = 0.0;
        for (k, value) in out.iter_mut().enumerate() {
            last =
                args[0][k] + args[1][k] * last + args[2][k] * rng.sample::<f64, _>(StandardNormal);
            *value = last;
        }
    }
}
