//! The statements of a model, as they were made.

use super::distribution::{BoundDistribution, Order, Set};
use super::expr::{Expr, Fault};
use super::graph::Id;
use super::plan::Part;
use super::recorded::Recorded;
use crate::density::{Axis, Constraint, MAX_INTEGER, Role, Variable};

/// A value with its distribution, or a term of the user's own.
#[derive(Clone)]
pub(super) struct Site {
    pub name: String,
    pub axes: Vec<Axis>,
    pub kind: SiteKind,
    /// The parameter, the data or the term. For a prediction, it stands for nothing.
    pub value: Id,
    /// `None` for a term.
    pub distribution: Option<BoundDistribution>,
    /// What the likelihood has of data.
    pub recorded: Option<Recorded>,
}

#[derive(Clone, Copy)]
pub(super) enum SiteKind {
    /// The one at this place in the model's `Parameters`.
    Parameter(usize, Region),
    Observed,
    /// The known values of a predictor with gaps. They inform its distribution, and are no outcome.
    Predictor,
    Predicted,
    Term(Part),
}

/// Where a parameter's elements lie. The bounds may depend on earlier parameters.
#[derive(Clone, Copy)]
pub(super) struct Region {
    pub bounds: [Id; 2],
    /// Whether there is a lower bound, and an upper.
    pub bounded: [bool; 2],
    pub order: Order,
}

impl Site {
    /// Why it keeps the prior from being a normalised distribution, if it does.
    pub fn defect(&self) -> Option<String> {
        let name = &self.name;
        Some(match (self.kind, &self.distribution) {
            (SiteKind::Term(Part::Prior), _) => format!(
                "the term `{name}` leaves the prior with an unknown constant: state it as a \
                 parameter's distribution instead"
            ),
            (SiteKind::Parameter(..), Some(prior)) if !prior.family.is_proper() => {
                format!("the flat prior of `{name}` is not normalised: give it a proper one")
            }
            (SiteKind::Parameter(_, region), Some(prior)) if region.bounds != prior.bounds => {
                format!(
                    "the prior of `{name}` is restricted and so not normalised: use `truncated`"
                )
            }
            (SiteKind::Parameter(_, Region { order: Order::Ordered, .. }), _) => {
                format!("the prior of `{name}` is ordered and so not normalised: use `sorted`")
            }
            _ => return None,
        })
    }

    /// The nodes that it refers to.
    pub fn nodes(&self) -> impl Iterator<Item = Id> {
        let args = self.distribution.iter().flat_map(|x| x.args.iter().copied());
        args.chain([self.value])
            .chain(self.recorded.iter().flat_map(Recorded::nodes))
            .chain(self.region().into_iter().flat_map(|x| x.bounds))
    }

    pub fn variable(&self, role: Role) -> Variable {
        Variable::new(&self.name, self.axes.clone(), role)
    }

    /// Its array of draws, or its term, as a variable.
    pub fn draws(&self) -> Variable {
        let rank = self.distribution.as_ref().map_or(self.axes.len(), |x| x.batch.rank());
        Variable::new(&self.name, self.axes[..rank].to_vec(), Role::Derived)
    }

    /// The draw behind an element of its term of the density.
    pub fn draw_of(&self, element: usize) -> usize {
        self.recorded.as_ref().and_then(|x| x.present.as_ref()).map_or(element, |x| x[element])
    }

    pub fn region(&self) -> Option<Region> {
        if let SiteKind::Parameter(_, region) = self.kind { Some(region) } else { None }
    }

    pub fn is_outcome(&self) -> bool {
        matches!(self.kind, SiteKind::Observed | SiteKind::Predicted)
    }
}

impl Region {
    /// The region, and the tightest constraint that holds whatever the other parameters are.
    pub fn new(
        set: Set,
        order: Order,
        [lower, upper]: [Expr; 2],
    ) -> Result<(Constraint, Self), Fault> {
        let ordered = order != Order::Any;
        let (least, most) = (lower.range().lower, upper.range().upper);
        let bounded = [!lower.is(f64::NEG_INFINITY), !upper.is(f64::INFINITY)];
        let apart = if set == Set::Integer { lower.le(upper.floor()) } else { lower.lt(upper) };
        if !apart.require("its bounds leave no room: put the lower below the upper").is_valid() {
            return Err(Fault::new());
        }
        let partly_infinite = |(bound, bounded): (Expr, bool)| {
            bounded && bound.constant().is_some_and(|x| x.iter().any(|x| x.is_infinite()))
        };
        let constraint = match set {
            Set::Real | Set::Vector(_)
                if [lower, upper].into_iter().zip(bounded).any(partly_infinite) =>
            {
                return Err("only some elements have a bound: declare the others apart".into());
            }
            Set::Real | Set::Vector(_) if ordered && lower.len().max(upper.len()) == 1 => {
                if least >= 0.0 { Constraint::PositiveOrdered } else { Constraint::Ordered }
            }
            _ if ordered => {
                return Err(
                    "it cannot be ordered: that takes real numbers with common bounds".into()
                );
            }
            Set::Real | Set::Vector(_) => match (least, most) {
                (f64::NEG_INFINITY, f64::INFINITY) => Constraint::Real,
                (0.0, f64::INFINITY) => Constraint::Positive,
                _ => Constraint::Interval(least, most),
            },
            Set::Integer => Constraint::Integer(
                least.ceil().max(-(MAX_INTEGER as f64)) as i64,
                most.floor().min(MAX_INTEGER as f64) as i64,
            ),
            Set::Angle => Constraint::Circular,
            Set::Simplex(_) => Constraint::Simplex,
            Set::SumToZero(_) => Constraint::SumToZero,
            Set::Correlation(_) => Constraint::CorrelationCholesky,
            Set::Mixed | Set::Counts(_) => {
                return Err("this distribution cannot be a prior: use it for data only".into());
            }
        };
        Ok((constraint, Self { bounds: [lower.id, upper.id], bounded, order }))
    }
}
