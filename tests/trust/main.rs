//! Whether default runs can be trusted: ordinary posteriors with known answers, on which a run must
//! be right or refuse.
//!
//! `cargo test --test trust` runs `sample` once on each self-contained case. The ignored tests are
//! the sweeps over seeds in `sweep`, and simulation-based calibration in `calibration`.

mod calibration;
mod case;
mod cases;
mod grid;
#[path = "../reference/hard.rs"]
mod hard;
mod judge;
mod plain;
mod silence;
mod simulate;
mod sweep;
mod truth;
