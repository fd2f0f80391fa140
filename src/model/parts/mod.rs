//! The standard parts of models, each built from operations and families.

mod by_step;
mod bym2;
mod hidden;
mod hilbert;
mod kronecker;
mod linear_ode;
mod lookup;
mod markov;
mod ode;
mod process;
mod spline;
mod state_space;

pub use linear_ode::Dose;
pub use ode::Ode;
pub use process::Covariance;
pub use state_space::StateSpace;

pub(super) use self::kronecker::KroneckerNormal;
pub(super) use self::lookup::StepLookup;
pub(super) use self::markov::is_smoothed;
pub(super) use self::ode::is_solver;
use super::distribution::Domain;
use super::expr::{Expr, Fault};
use super::graph::Op;

/// For the likelihood of a hidden Markov model or a state space, the operation on the same inputs that gives the
/// log density of each step given those before it. The last input has a row for each step, and may be cut short.
pub(super) fn each_step_of(op: &Op) -> Option<Op> {
    markov::each_step_of(op).or_else(|| state_space::each_step_of(op))
}

/// The numbers of an argument that must be data.
fn finite_data(role: &str, x: Expr) -> Result<Vec<f64>, Fault> {
    let values = x.constant().ok_or_else(|| format!("{role} depend on a parameter: give data"))?;
    match values.iter().find(|x| !x.is_finite()) {
        Some(value) => Err(format!("{role} include {value}: give finite numbers")),
        None => Ok(values.to_vec()),
    }
}

/// x, made NaN wherever one of its values leaves the domain. In data, that is a mistake.
fn within<'m>(domain: Domain, role: &str, x: Expr<'m>) -> Expr<'m> {
    let Some(values) = x.constant() else {
        let violations = domain.violations(x);
        return if violations.is(0.0) {
            x
        } else {
            x + violations.sum().select(x.tracer.number(f64::NAN), 0.0)
        };
    };
    match values.chunks(domain.width(x.shape()).max(1)).find(|value| !domain.contains(value)) {
        Some([number]) => x.fail(format!("{role} is {number:?}: give {domain}")),
        Some(row) => x.fail(format!("{role} is {row:?}: give {domain}")),
        None => x,
    }
}

/// A number as a label, so that a prediction matches it only with its like.
fn label(x: f64) -> String {
    format!("{x:.6e}").parse().unwrap_or(x).to_string()
}
