//! The random labels of a draw's exchangeable components. The chain itself keeps those that it was tuned with.

use rand::SeedableRng;

use crate::control::is_abandoned;
use crate::density::{Parameters, Target};
use crate::diagnostics::EXCHANGEABLE;
use crate::error::list;
use crate::geometry::relabelling::{Relabelling, are_equal};
use crate::math::stream::LABELS;
use crate::sampler::Tuning;
use crate::{Error, Generator, Result};

/// Relabels a copy of the values of the target's point. It leaves the chain's generator and counts as they are, as a
/// transition that is repeated after an interruption is not recorded again.
pub(super) fn assign(
    relabelling: &Relabelling,
    values: &mut [f64],
    target: &mut Target,
    of_chain: &Generator,
) -> Result<()> {
    let mut rng = Generator::from_seed(of_chain.get_seed());
    rng.set_stream(LABELS + of_chain.get_stream());
    rng.set_word_pos(of_chain.get_word_pos());
    let shuffled = relabelling.shuffled(values, &mut rng);
    let counts = target.point.counts;
    let holds = holds_at(values, &shuffled, target);
    target.point.counts = counts;
    if !is_abandoned() && !holds? {
        let remedy = "its components are exchangeable at the mode but not here, so give them all \
                      the same prior and bounds, or order them";
        return Err(Error::invalid("the point", target.describe(), remedy));
    }
    values.copy_from_slice(&shuffled);
    Ok(())
}

fn holds_at(values: &[f64], shuffled: &[f64], target: &mut Target) -> Result<bool> {
    let log_density = target.log_density_of_values(shuffled)?;
    // A value that has rounded to its bound has another density than its position has.
    Ok(are_equal(log_density, target.point().log_density_of_values())
        || are_equal(log_density, target.log_density_of_values(values)?))
}

pub(super) fn mark(relabelling: &Relabelling, parameters: &Parameters, tuning: &mut Tuning) {
    let starts = relabelling.parameters();
    let names = starts.iter().map(|&index| format!("`{}`", parameters.variable_at(index).name));
    tuning.method += &format!(", with random labels for the components of {}", list(names));
    tuning.values.push((EXCHANGEABLE.into(), starts.iter().map(|&index| index as f64).collect()));
}
