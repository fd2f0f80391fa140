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
    };
}
pub(super) use forward_density;
