//! Compiles and runs the code in the README and the manual as doc tests.

#[doc = include_str!("../docs/start.md")]
mod start {}

#[doc = include_str!("../docs/regression.md")]
mod regression {}

#[doc = include_str!("../docs/extending.md")]
mod extending {}

#[doc = include_str!("../docs/composing.md")]
mod composing {}

#[doc = include_str!("../docs/integration.md")]
mod integration {}

#[doc = include_str!("../docs/markov-chains.md")]
mod markov_chains {}

#[doc = include_str!("../docs/estimates.md")]
mod estimates {}

#[doc = include_str!("../docs/diagnostics.md")]
mod diagnostics {}

#[doc = include_str!("../docs/warnings.md")]
mod warnings {}

#[doc = include_str!("../docs/densities.md")]
mod densities {}

#[doc = include_str!("../docs/samplers.md")]
mod samplers {}

#[doc = include_str!("../docs/simulators.md")]
mod simulators {}

#[doc = include_str!("../docs/testing-samplers.md")]
mod testing_samplers {}

#[doc = include_str!("../docs/models.md")]
mod models {}

#[doc = include_str!("../docs/data.md")]
mod data {}

#[cfg(feature = "csv")]
#[doc = include_str!("../docs/tables.md")]
mod tables {}

#[doc = include_str!("../docs/distributions.md")]
mod distributions {}

#[doc = include_str!("../docs/model-checking.md")]
mod model_checking {}

#[doc = include_str!("../docs/recipes.md")]
mod recipes {}

#[doc = include_str!("../docs/warmup.md")]
mod warmup {}

#[doc = include_str!("../docs/hierarchies.md")]
mod hierarchies {}

#[doc = include_str!("../docs/runs.md")]
mod runs {}

#[cfg(feature = "checkpoint")]
#[doc = include_str!("../docs/checkpoints.md")]
mod checkpoints {}

#[cfg(feature = "checkpoint")]
#[doc = include_str!("../docs/clusters.md")]
mod clusters {}

#[cfg(feature = "csv")]
#[doc = include_str!("../docs/files.md")]
mod files {}

#[cfg(feature = "plot")]
#[doc = include_str!("../docs/plots.md")]
mod plots {}

#[doc = include_str!("../docs/tempering.md")]
mod tempering {}

#[doc = include_str!("../docs/evidence.md")]
mod evidence {}

#[doc = include_str!("../docs/hamiltonian.md")]
mod hamiltonian {}

#[cfg(feature = "plot")]
#[doc = include_str!("../docs/textbook.md")]
mod textbook {}

#[doc = include_str!("../docs/webassembly.md")]
mod webassembly {}

#[doc = include_str!("../README.md")]
mod readme {}
