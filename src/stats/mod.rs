//! Statistics of plain slices. `chains` holds one quantity's draws, chain by chain.

mod autocorrelation;
pub(crate) mod bridge;
mod circular;
pub(crate) mod controls;
mod density;
mod estimate;
mod mixing;
mod moments;
mod precision;
pub(crate) mod psis;
mod quantile;
mod split_chains;

pub use estimate::Estimate;
pub use quantile::Interval;

pub(crate) use autocorrelation::autocorrelation;
pub(crate) use density::DensityEstimate;
pub(crate) use mixing::{Mixing, NormalScores, Ranked};
pub(crate) use moments::{all_finite, count, is_constant, mean, sd, standardised};
pub(crate) use precision::{e_bfmi, mcse_mean, mcse_quantile, mcse_sd};
pub(crate) use quantile::{equal_tailed_interval, highest_density_interval, quantile, sorted};
pub(crate) use split_chains::{SplitChains, common_length};

pub(crate) use circular::{circular_errors, circular_mean, circular_sd};
