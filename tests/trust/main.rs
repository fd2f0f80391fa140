//! Whether default runs can be trusted: ordinary posteriors with known answers, on which a run must
//! be right or refuse.
//!
//! `cargo test --test trust` runs `sample` once on each self-contained case. The ignored tests are
//! the sweeps over seeds in `sweep`, and simulation-based calibration in `calibration`.
//!
//! `unseen` runs the models of `generated`, which need no known answer.

mod black_boxes;
mod calibration;
mod case;
mod cases;
mod exchangeable;
mod generated;
mod grid;
#[path = "../reference/hard.rs"]
mod hard;
mod hierarchies;
mod judge;
mod plain;
mod settings;
mod silence;
mod simulate;
mod sweep;
mod truth;
mod unseen;
