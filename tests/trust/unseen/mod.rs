//! Runs on generated models, whose posteriors nobody knows.

mod capped;
mod fit;
mod survey;
