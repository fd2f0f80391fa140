//! An effect for each area of a map, as a mix of a smooth field and independent noise.

use crate::model::distribution::{Neighbours, normal, unit_icar};
use crate::model::{Builder, Expr, Operand};

impl Builder {
    /// An effect for each area of a map that is partly smooth and partly independent: the BYM2 prior
    /// (Riebler and others, 2016). `scale` is its typical standard deviation, and `share` the smooth
    /// part of its variance, between 0 and 1.
    ///
    /// It also declares the smooth field, as `name` with `_smooth` appended. That is an [`icar`](crate::model::distribution::icar),
    /// scaled so that its typical variance is 1. [`Neighbours`] has an example.
    pub fn bym2<'m>(
        &'m self,
        name: &str,
        neighbours: &Neighbours,
        scale: impl Into<Operand<'m>>,
        share: impl Into<Operand<'m>>,
    ) -> Expr<'m> {
        let smooth = self.param(&format!("{name}_smooth"), unit_icar(neighbours));
        let (scale, share) = (smooth.lift(scale), smooth.lift(share));
        let check = scale.gt(0.0).require("the scale of `bym2` is not above 0: give one that is")
            + (share.ge(0.0) * share.lt(1.0)).require(
                "the share of `bym2` is outside 0 to 1: give a proportion below 1, or use `icar`",
            );
        self.param(
            name,
            normal((scale * share.sqrt() + check) * smooth, scale * (1.0 - share).sqrt()),
        )
    }
}
