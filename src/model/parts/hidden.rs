//! Values that were summed out of the likelihood, and are drawn afterwards.

use crate::Generator;
use crate::density::Axis;
use crate::model::Builder;
use crate::model::distribution::{Distribution, Domain, Family, Set, Support};
use crate::model::expr::{Expr, Fault, Operand};
use crate::model::site::{Site, SiteKind};

/// Writes them, from the arguments and whether they are to be given the data.
type Draw = dyn Fn(&[&[f64]], bool, &mut [f64], &mut Generator) + Send + Sync;

struct Hidden {
    len: usize,
    arguments: usize,
    draw: Box<Draw>,
}

impl Family for Hidden {
    fn name(&self) -> String {
        "hidden values".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("argument", Domain::RealVector); self.arguments]
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        Support::new(Set::Vector(self.len), f64::NEG_INFINITY, f64::INFINITY)
    }

    /// Summed over all their values, they add nothing.
    fn log_density<'m>(&self, x: Expr<'m>, _: &[Expr<'m>]) -> Expr<'m> {
        x.lift(0.0)
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        (self.draw)(args, false, out, rng);
    }

    fn draw_given_data(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        (self.draw)(args, true, out, rng);
    }
}

impl Builder {
    /// An outcome with these axes that predictions `draw`, and that stands for `data` if there are any.
    pub(super) fn hidden<'m>(
        &'m self,
        (name, axes): (&str, Vec<Axis>),
        data: Option<Expr<'m>>,
        args: &[Expr<'m>],
        draw: impl Fn(&[&[f64]], bool, &mut [f64], &mut Generator) + Send + Sync + 'static,
    ) -> Result<Expr<'m>, Fault> {
        let len = axes.iter().map(|axis| axis.len).product();
        let family = Hidden { len, arguments: args.len(), draw: Box::new(draw) };
        let flat = |x: &Expr<'m>| Operand::from(x.part(0, x.len().into()));
        let bound =
            self.bind(None, Distribution::new(family, Vec::from_iter(args.iter().map(flat))))?;
        let value = data.unwrap_or_else(|| bound.placeholder(&self.tracer)).id;
        self.add_site(Site {
            name: name.into(),
            axes,
            kind: SiteKind::Predicted,
            value,
            distribution: Some(bound),
            recorded: None,
        })
    }
}
