//! The mode of a hierarchy's hyperparameters, with its effects integrated out.
//!
//! Laplace's method gives a first mode, which is exact if the effects are normal given the
//! hyperparameters. If they are not, draws of them measure the true marginal density near that mode,
//! and Newton's method moves to its peak.

mod arrow;
mod bounds;
mod by_differences;
mod by_stand_in;
mod correction;
mod draws;
mod laplace;
mod normal;
mod probes;

use std::fmt::Display;

use self::bounds::OnBound;
use self::laplace::Laplace;
use crate::density::{Hierarchy, LogDensity, Point, Target};
use crate::geometry::maximum::Maximum;
use crate::sampler::compose::layout::Layout;
use crate::{Error, Result};

/// Their slopes are taken by differences, each of which costs a factorisation.
const MOST_HYPERPARAMETERS: usize = 50;

/// That mode, with the effects at their mean given it. `starts` are some draws of each chain.
pub(crate) fn marginal_maximum(
    density: &mut dyn LogDensity,
    hierarchy: &Hierarchy,
    starts: &[Vec<Vec<f64>>],
) -> Result<Maximum> {
    let all = density.parameters().clone();
    if let Some(variable) = all.first_integer() {
        return Err(refusal(format!("with the integer `{}`", variable.name)));
    }
    let names = hierarchy.hyperparameters(&all).map(|place| all.variables()[place].name.clone());
    let outer = Layout::new(&Vec::from_iter(names), &all)?;
    let count = outer.parameters.dimension();
    if count > MOST_HYPERPARAMETERS {
        return Err(refusal(format!(
            "with {count} hyperparameters, where the limit is {MOST_HYPERPARAMETERS}"
        )));
    }

    let mut point = Point::new(density, &starts[0][0])?;
    let target = &mut Target::new(density, &mut point);
    let normal = normal::for_hierarchy(hierarchy, &outer, target)?;
    let mut laplace = Laplace::new(normal, &outer, target)?;
    let own = |values: &Vec<f64>| Vec::from_iter(outer.sorted.iter().map(|&index| values[index]));
    let starts = Vec::from_iter(starts.iter().map(|draws| draws.iter().map(own).collect()));
    laplace.look_around(hierarchy, target)?;

    let climbed = laplace.climb(&starts, target);
    let on_bound = bounds::find(&mut laplace, target)?;
    let maximum = match climbed {
        // Where the density is level up to a bound, any rise beside that is only rounding.
        Err(Error::NoMode { ref name, .. }) if on_bound.iter().any(|bound| bound.name == *name) => {
            finish(&mut laplace, on_bound, target)
        }
        Err(error) => Err(error),
        Ok(()) => finish(&mut laplace, on_bound, target),
    };

    // A kink or a heavy tail makes the curvature at the effects' mode jump about. Its mean does not.
    let may_be_rough = matches!(maximum, Err(Error::NoMode { .. } | Error::InvalidArgument { .. }));
    if !may_be_rough || !laplace.use_mean_curvature(target)? {
        return maximum;
    }
    let on_bound = bounds::find(&mut laplace, target)?;
    match correction::correct(on_bound, &mut laplace, target) {
        Err(Error::InvalidArgument { .. }) => maximum,
        second => second,
    }
}

/// The true mode, from that of Laplace's approximation.
fn finish(laplace: &mut Laplace, on_bound: Vec<OnBound>, target: &mut Target) -> Result<Maximum> {
    laplace.move_to(&laplace.best(), target)?;
    if laplace.is_exact(target)? {
        maximum_at(laplace.mode(target), on_bound, target)
    } else {
        correction::correct(on_bound, laplace, target)
    }
}

fn maximum_at(values: Vec<f64>, on_bound: Vec<OnBound>, target: &mut Target) -> Result<Maximum> {
    let on_boundary = on_bound.into_iter().map(|bound| bound.name).collect();
    Ok(Maximum { log_density: target.log_density_of_values(&values)?, values, on_boundary })
}

/// The error for a hierarchy that has this trouble.
fn refusal(trouble: impl Display) -> Error {
    let remedy = "its effects cannot be integrated out, and its joint mode would mislead; \
                  `sample` it, and use the EAP or the median";
    Error::invalid("the model", format!("a hierarchy {trouble}"), remedy)
}
