//! The cases, in groups. Each is a function, so that its truths are worked out only if it is run.

use crate::case::Case;

/// A case's name, and the function that builds it.
type Entry = (&'static str, fn() -> Case);

/// Lists a group's cases, and gives each its quick test.
macro_rules! cases {
    ($($name:ident),+ $(,)?) => {
        pub const CASES: &[super::Entry] = &[$((stringify!($name), $name)),+];

        mod quick {
            $(#[test]
            fn $name() {
                crate::sweep::once(&super::$name());
            })+
        }
    };
}

mod awkward;
mod basins;
mod burn_in;
mod curves;
mod flat_priors;
mod integers;
mod latent_counts;
mod mixtures;
mod modes;
mod posteriordb;
mod raw_units;
mod signals;
mod symmetries;
mod thresholds;

/// Every case that can be run here, named as `group::case`.
pub fn all() -> Vec<(String, fn() -> Case)> {
    let mut groups = vec![
        ("modes", modes::CASES),
        ("basins", basins::CASES),
        ("burn_in", burn_in::CASES),
        ("integers", integers::CASES),
        ("awkward", awkward::CASES),
        ("flat_priors", flat_priors::CASES),
        ("curves", curves::CASES),
        ("mixtures", mixtures::CASES),
        ("signals", signals::CASES),
        ("latent_counts", latent_counts::CASES),
        ("raw_units", raw_units::CASES),
        ("symmetries", symmetries::CASES),
        ("thresholds", thresholds::CASES),
    ];
    if std::env::var_os("ERGODIC_HARD").is_some() {
        groups.push(("posteriordb", posteriordb::CASES));
    } else {
        println!("ERGODIC_HARD is not set, so the posteriordb cases are left out");
    }
    let named = groups.into_iter().flat_map(|(group, cases)| {
        cases.iter().map(move |&(name, build)| (format!("{group}::{name}"), build))
    });
    named.collect()
}
