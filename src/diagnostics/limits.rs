//! The thresholds that several checks share.

/// The limit that Vehtari and others (2021) recommend.
pub(super) const MOST_R_HAT: f64 = 1.01;
/// With less, R-hat and the standard errors are themselves unreliable (Vehtari and others, 2021).
pub(super) const LEAST_ESS: f64 = 400.0;
/// Below this, a chain needs many transitions to cross the range of energies.
pub(super) const LEAST_E_BFMI: f64 = 0.3;
/// The share of transitions that may diverge or fail. It bounds the mass that they leave out.
pub(crate) const MOST_DIVERGENT: f64 = 0.005;
/// Fewer events than this do not show their rate.
pub(super) const TELLING_EVENTS: u64 = 10;
/// A shorter chain shows any pattern by chance, so no cause is read from it.
pub(super) const SHORTEST_JUDGED: usize = 100;
/// After this many draws of each chain, slow progress is unlikely to be bad luck.
pub(crate) const FAIR_TRIAL: usize = 9000;
/// By default a run that has not converged gives up at this many draws of each chain.
pub(crate) const PATIENCE: usize = 100_000;
