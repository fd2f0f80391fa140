//! Bounds on what a node can hold. They drop checks that cannot fail, and give a parameter with
//! dependent bounds its declared constraint.

use super::{Graph, Id, Op, Range};
use crate::math::special::logistic;
use crate::model::Shape;
use crate::model::arrays::{LogSoftmax, Sum, SumBy, Take, UserMap, UserReduction};
use crate::model::kernel::{self, Code};

impl Graph {
    /// A continuous input that the next node varies with, other than in steps.
    pub(super) fn continuous_source(&self, op: &Op, args: &[Id]) -> Option<Id> {
        let passed = match op {
            Op::Input { active, .. } => return active.then_some(self.len()),
            Op::Map(function) if **function == kernel::FLOOR => &[],
            Op::Map(function) => match function.code {
                Code::Less | Code::Equal => &[],
                Code::Select => &args[1..],
                _ => args,
            },
            // A user's function may round.
            _ if op.is::<UserMap>() || op.is::<UserReduction>() => &[],
            _ if op.is::<Take>() => &args[..1],
            _ => args,
        };
        passed.iter().find_map(|&arg| self[arg].continuous)
    }

    pub(super) fn range_of(&self, op: &Op, args: &[Id], shape: Shape) -> Range {
        let arg = |k: usize| args.get(k).map_or(Range::ALL, |&id| self[id].range);
        let hull = |ids: &[Id]| Range::around(ids.iter().flat_map(|&id| self[id].range.ends()));
        let (a, b) = (arg(0), arg(1));
        let range = match op {
            Op::Constant(values) => Range::around(values.iter().copied()),
            Op::Gather(_) => a,
            _ if op.is::<Take>() => a,
            Op::Join => hull(args),
            _ if op.is::<Sum>() => a.increasing(|x| x * (self[args[0]].len() / shape.len()) as f64),
            _ if op.is::<SumBy>() && a.lower >= 0.0 => Range::new(0.0, f64::INFINITY),
            _ if op.is::<LogSoftmax>() => Range::new(f64::NEG_INFINITY, 0.0),
            Op::Map(kernel) => match kernel.code {
                Code::Add => Range::new(a.lower + b.lower, a.upper + b.upper),
                Code::Subtract => Range::new(a.lower - b.upper, a.upper - b.lower),
                Code::Multiply => a.times(b),
                Code::Divide if a.lower >= 0.0 && b.lower >= 0.0 => {
                    Range::new(a.lower / b.upper, a.upper / b.lower.abs())
                }
                Code::Square => a.magnitude().increasing(|x| x * x),
                Code::Abs => a.magnitude(),
                Code::Sqrt => a.increasing(|x| x.max(0.0).sqrt()),
                Code::Exp => a.increasing(f64::exp),
                Code::Ln => a.increasing(f64::ln),
                Code::Logistic => a.increasing(logistic),
                Code::LogAddExp => Range::new(a.lower.max(b.lower), f64::INFINITY),
                Code::Less | Code::Equal => Range::new(0.0, 1.0),
                Code::Select => hull(&args[1..]),
                Code::Max => Range::new(a.lower.max(b.lower), a.upper.max(b.upper)),
                Code::Min => Range::new(a.lower.min(b.lower), a.upper.min(b.upper)),
                _ if **kernel == kernel::NORMAL_CDF => Range::new(0.0, 1.0),
                _ if **kernel == kernel::POW && a.lower >= 0.0 => Range::new(
                    0.0,
                    if a.upper <= 1.0 && b.lower >= 0.0 { 1.0 } else { f64::INFINITY },
                ),
                _ => Range::ALL,
            },
            Op::Input { .. } | Op::Array(_) => Range::ALL,
        };
        // An end that came out as NaN is unknown.
        let (lower, upper) = (range.lower.max(f64::NEG_INFINITY), range.upper.min(f64::INFINITY));
        if lower <= upper { Range::new(lower, upper) } else { Range::ALL }
    }
}
