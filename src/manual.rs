//! Compiles and runs the code in the README and the manual as doc tests.

#[doc = include_str!("../docs/1-first-steps/start.md")]
mod start {}

#[doc = include_str!("../docs/1-first-steps/regression.md")]
mod regression {}

#[doc = include_str!("../docs/2-models/extending.md")]
mod extending {}

#[doc = include_str!("../docs/5-samplers/custom-samplers.md")]
mod custom_samplers {}

#[doc = include_str!("../docs/5-samplers/integration.md")]
mod integration {}

#[doc = include_str!("../docs/3-results/estimates.md")]
mod estimates {}

#[doc = include_str!("../docs/3-results/diagnostics.md")]
mod diagnostics {}

#[doc = include_str!("../docs/2-models/densities.md")]
mod densities {}

#[doc = include_str!("../docs/5-samplers/samplers.md")]
mod samplers {}

#[doc = include_str!("../docs/4-runs/simulators.md")]
mod simulators {}

#[doc = include_str!("../docs/2-models/models.md")]
mod models {}

#[doc = include_str!("../docs/2-models/data.md")]
mod data {}

#[cfg(feature = "csv")]
#[doc = include_str!("../docs/1-first-steps/tables.md")]
mod tables {}

#[doc = include_str!("../docs/2-models/distributions.md")]
mod distributions {}

#[doc = include_str!("../docs/3-results/model-checking.md")]
mod model_checking {}

#[doc = include_str!("../docs/2-models/differential-equations.md")]
mod differential_equations {}

#[doc = include_str!("../docs/2-models/curves.md")]
mod curves {}

#[doc = include_str!("../docs/2-models/hidden-states.md")]
mod hidden_states {}

#[doc = include_str!("../docs/4-runs/warmup.md")]
mod warmup {}

#[doc = include_str!("../docs/2-models/hierarchies.md")]
mod hierarchies {}

#[doc = include_str!("../docs/4-runs/runs.md")]
mod runs {}

#[cfg(feature = "checkpoint")]
#[doc = include_str!("../docs/4-runs/checkpoints.md")]
mod checkpoints {}

#[cfg(feature = "checkpoint")]
#[doc = include_str!("../docs/4-runs/clusters.md")]
mod clusters {}

#[cfg(feature = "csv")]
#[doc = include_str!("../docs/3-results/files.md")]
mod files {}

#[cfg(feature = "plot")]
#[doc = include_str!("../docs/3-results/plots.md")]
mod plots {}

#[doc = include_str!("../docs/5-samplers/tempering.md")]
mod tempering {}

#[doc = include_str!("../docs/3-results/evidence.md")]
mod evidence {}

#[doc = include_str!("../docs/5-samplers/hamiltonian.md")]
mod hamiltonian {}

#[cfg(feature = "plot")]
#[doc = include_str!("../docs/1-first-steps/textbook.md")]
mod textbook {}

#[doc = include_str!("../docs/4-runs/webassembly.md")]
mod webassembly {}

#[doc = include_str!("../README.md")]
mod readme {}
