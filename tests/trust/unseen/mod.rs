//! Runs on generated models, whose posteriors nobody knows.
//!
//! Seeds from 1300 on are kept for published figures, so tests and tuning use those below.

mod agreement;
mod capped;
mod coverage;
mod fit;
mod formulas;
mod graphless;
mod kernels;
mod modes;
mod ranks;
mod seeds;
mod survey;
