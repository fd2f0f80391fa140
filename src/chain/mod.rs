//! The draws of a run, and what can be estimated from them.

mod record;

pub use record::Stop;
pub(crate) use record::{Column, Kind, Provenance, Trace};

/// The draws of all parallel chains of one run. It never holds warm-up.
#[derive(Clone, PartialEq)]
pub struct Chain {
    /// The sampled parameters first, in the density's order, then derived quantities.
    pub(crate) columns: Vec<Column>,
    /// The names of the per-draw statistics.
    pub(crate) statistics: Vec<String>,
    pub(crate) traces: Vec<Trace>,
    /// `None` for draws that were imported.
    pub(crate) provenance: Option<Provenance>,
}
