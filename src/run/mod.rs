//! Running a sampler on a target: starts, seeds, threads, stopping, watching and checkpoints.

pub(crate) mod approximate;
#[cfg(feature = "progress")]
mod bars;
#[cfg(feature = "model")]
mod calibration;
mod capacity;
mod centre_angles;
#[cfg(feature = "checkpoint")]
mod checkpoint;
#[cfg(feature = "mpi")]
mod cluster;
mod continuation;
mod driver;
mod execute;
#[cfg(feature = "model")]
mod future;
mod goal;
mod gradient;
mod gradient_use;
mod journal;
pub(crate) mod map_estimate;
mod prepare;
mod progress;
mod random_labels;
#[cfg(feature = "model")]
mod refit;
mod regions;
mod repeatable;
mod rewind;
mod room;
mod round;
mod round_plan;
pub(crate) mod sample;
mod settings;
mod shared;
mod start;
mod thread_pool;
mod threaded;
mod warm_start;
mod watch;
mod worker;

#[cfg(feature = "mpi")]
pub use self::cluster::{Cluster, Pooled, Sharded};
pub use self::progress::{Phase, Progress};
pub use self::settings::{Run, Runnable};
pub use self::watch::Draw;
pub use crate::control::{Cancel, Control, TaskProgress};

#[cfg(feature = "model")]
pub use self::calibration::{Calibration, FailedFit, calibrate};
