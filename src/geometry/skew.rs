//! Takes the skew out of a coordinate, by the sinh-arcsinh map (Jones and Pewsey, 2009).

use serde::{Deserialize, Serialize};

const BISECTIONS: usize = 8;

/// The map z → (sinh(asinh z − ε) − centre) / scale.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Skew {
    /// cosh ε.
    cosh: f64,
    /// sinh ε.
    sinh: f64,
    centre: f64,
    scale: f64,
}

impl Skew {
    fn of(amount: f64) -> Self {
        Self { cosh: amount.cosh(), sinh: amount.sinh(), centre: 0.0, scale: 1.0 }
    }

    /// The one that leaves some standardised draws with mean 0, variance 1 and no skewness.
    pub fn fit(draws: &[f64]) -> Self {
        // Bisection on ε.
        let mut lower = -1.0;
        let mut upper = 1.0;
        for _ in 0..BISECTIONS {
            let middle = 0.5 * (lower + upper);
            let skew = Self::of(middle);
            let centre = skew.mean_of(draws, |image| image);
            if skew.mean_of(draws, |image| (image - centre).powi(3)) < 0.0 {
                upper = middle;
            } else {
                lower = middle;
            }
        }
        let skew = Self::of(0.5 * (lower + upper));
        let centre = skew.mean_of(draws, |image| image);
        let scale = skew.mean_of(draws, |image| (image - centre).powi(2)).sqrt();
        if scale.is_normal() { Self { centre, scale, ..skew } } else { Self::default() }
    }

    /// The mean of a function of the draws' images.
    fn mean_of(&self, draws: &[f64], function: impl Fn(f64) -> f64) -> f64 {
        let images = draws.iter().map(|&z| self.apply(z));
        images.map(|(image, _)| function(image)).sum::<f64>() / draws.len() as f64
    }

    /// The image of z, and the slope there but for a constant factor.
    #[inline]
    pub fn apply(&self, z: f64) -> (f64, f64) {
        let Self { cosh, sinh, .. } = *self;
        let root = (1.0 + z * z).sqrt();
        ((z * cosh - root * sinh - self.centre) / self.scale, cosh - sinh * z / root)
    }

    /// The z with this image, and the slope there as [`apply`](Self::apply) gives it.
    #[inline]
    pub fn invert(&self, image: f64) -> (f64, f64) {
        let w = self.centre + self.scale * image;
        let Self { cosh, sinh, .. } = *self;
        let root = (1.0 + w * w).sqrt();
        (w * cosh + root * sinh, (cosh + sinh * w / root).recip())
    }
}

impl Default for Skew {
    fn default() -> Self {
        Self::of(0.0)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_is_inverted_and_has_its_slope(amount in -1.0..1.0, z in -20.0..20.0_f64) {
            let skew = Skew { centre: 0.3, scale: 1.5, ..Skew::of(amount) };
            let (image, slope) = skew.apply(z);
            let (inverse, inverse_slope) = skew.invert(image);
            assert_relative_eq!(inverse, z, epsilon = 1e-10);
            assert_relative_eq!(inverse_slope, slope, epsilon = 1e-10);
            let (nearby, _) = skew.apply(z + 1e-6);
            assert_relative_eq!((nearby - image) * 1.5e6, slope, epsilon = 1e-5);
        }
    }
}
