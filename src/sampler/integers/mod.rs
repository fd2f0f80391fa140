//! Sampling integer parameters: by enumeration, summed out, or with what they switch.

mod census;
mod collapsed;
mod coupling;
mod enumerate;
mod switches;

pub(super) use collapsed::Collapsed;
pub(crate) use collapsed::with_summed;
pub use enumerate::Enumerate;
pub(crate) use switches::{Switch, Switches};

use serde::{Deserialize, Serialize};

use super::Target;
use crate::Result;
use coupling::Coupling;

/// How the integers of a target that also has continuous parameters are best sampled.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Treatment {
    /// Summed out, in these independent groups.
    Summed(Vec<Vec<usize>>),
    /// By Gibbs sampling, in which these move with the coefficients that they switch.
    Gibbs(Vec<Switch>),
}

impl Treatment {
    pub fn of(target: &mut Target) -> Result<Self> {
        let variables = target.parameters().variables().iter();
        let integers =
            Vec::from_iter(variables.filter(|v| v.is_integer()).flat_map(|v| v.values.clone()));
        // Indicators are not summed out, as that leaves each coefficient a narrow peak on a broad one.
        let switches = target.quietly(|target| Switch::find(&integers, target))?;
        let Coupling { groups, .. } = Coupling::of(&integers, target.density);
        let are_small =
            groups.iter().all(|group| enumerate::is_drawn_exactly(group, target.parameters()));
        let is_summed = switches.is_empty()
            && are_small
            && with_summed(target.density, &groups, |_| ()).is_some();
        Ok(if is_summed { Self::Summed(groups) } else { Self::Gibbs(switches) })
    }
}
