//! What the densities that wrap a target have in common.

/// The methods of a `LogDensity` that evaluate nothing, which a wrapper leaves to its field `density`.
macro_rules! forward_density {
    () => {
        fn prior(&mut self) -> Option<&mut dyn $crate::density::Prior> {
            self.density.prior()
        }

        fn structure(&mut self) -> Option<$crate::density::Structure<'_>> {
            self.density.structure()
        }

        fn derived_names(&self) -> Vec<String> {
            self.density.derived_names()
        }

        fn derived(&self) -> $crate::density::Schema {
            self.density.derived()
        }

        fn derive(&mut self, values: &[f64], derived: &mut [f64]) {
            self.density.derive(values, derived);
        }

        fn explain(&mut self, values: &[f64]) -> Option<String> {
            self.density.explain(values)
        }

        fn is_noisy(&self) -> bool {
            self.density.is_noisy()
        }
    };
}
pub(crate) use forward_density;

/// The methods that evaluate, for a wrapper that changes no value.
macro_rules! forward_evaluations {
    () => {
        fn log_density(&mut self, values: &[f64]) -> Evaluation {
            self.density.log_density(values)
        }

        fn log_density_with_gradient(
            &mut self,
            values: &[f64],
            gradient: &mut [f64],
        ) -> Evaluation<Option<f64>> {
            self.density.log_density_with_gradient(values, gradient)
        }

        fn block_log_density(
            &mut self,
            block: &[usize],
            values: &[f64],
            gradient: Option<&mut [f64]>,
        ) -> Evaluation<Option<f64>> {
            self.density.block_log_density(block, values, gradient)
        }

        fn transform(&mut self) -> Option<&mut dyn Transform> {
            self.density.transform()
        }
    };
}
pub(crate) use forward_evaluations;
