//! The model on the unconstrained scale.
//!
//! The graph is copied with each parameter replaced by an expression of its coordinates. A bound
//! can then be any earlier expression, and simplification turns ln x and ln(1 − x) into functions
//! of the coordinate, which stay exact where x has rounded to its bound.

use std::collections::HashMap;

use super::Model;
use super::Shape;
use super::arrays::Constrain;
use super::definition::Definition;
use super::expr::{Expr, Tracer};
use super::graph::{Id, Range};
use super::operation::Derivatives;
use super::plan::{Part, Plan};
use super::site::SiteKind;
use crate::density::{Axis, Constraint, Evaluation, Parameters, Transform, Variable};

fn is_ordered(variable: &Variable) -> bool {
    matches!(variable.constraint, Constraint::Ordered | Constraint::PositiveOrdered)
}

/// Applies a constraint's own map to `u`, and gives the values and the log Jacobian.
fn constrain_by(constraint: Constraint, u: Expr, shape: Shape) -> [Expr; 2] {
    let parameter = Parameters::new().with("", Axis::numbered(&shape.extents()), constraint);
    let both = Expr::array(Constrain(parameter), &[u], Shape::Vector(shape.len() + 1));
    [both.part(0, shape), both.at(shape.len())]
}

/// The stick breaking of [`Constraint::Simplex`], kept in logarithms, which a Dirichlet prior
/// with small concentrations needs long after the pieces have underflowed.
fn log_simplex(u: Expr, shape: Shape) -> Expr {
    let (rows, cuts) = (shape.rows(), shape.width() - 1);
    let even: Vec<f64> = (0..cuts).map(|k| ((cuts - k) as f64).ln()).collect();
    let odds = u.reshape((rows, cuts)) - even;
    let padded = |x, offset: usize| {
        let with_zero = u.tracer.join(&[x, u.lift(0.0)], Shape::Vector(rows * cuts + 1));
        with_zero.pick(shape, |k| match (k % (cuts + 1)).checked_sub(offset) {
            Some(cut) if cut < cuts => k / (cuts + 1) * cuts + cut,
            _ => rows * cuts,
        })
    };
    padded(odds.ln_logistic(), 0) - padded(odds.softplus().cumulative_sum(), 1)
}

/// A parameter as an expression of its coordinates `u`, and the log Jacobian.
fn place<'m>(
    variable: &Variable,
    shape: Shape,
    u: Expr<'m>,
    bounds: [Option<Expr<'m>>; 2],
    centres: &[f64],
) -> [Expr<'m>; 2] {
    let none = u.lift(0.0);
    let [u, ordering] = match (variable.constraint, bounds) {
        (Constraint::Integer(..), _) => return [u.reshape(shape), none],
        (Constraint::CorrelationCholesky | Constraint::SumToZero, _) => {
            return constrain_by(variable.constraint, u, shape);
        }
        (Constraint::Circular, _) => {
            let [offsets, log_jacobian] = constrain_by(Constraint::Circular, u, shape);
            let centres =
                centres.get(variable.values.clone()).map_or(none, |x| u.lift(x).reshape(shape));
            return [offsets + centres, log_jacobian];
        }
        (Constraint::Simplex, _) => {
            let logarithms = log_simplex(u, shape);
            return [logarithms.exp(), logarithms.sum()];
        }
        (_, [Some(lower), None]) if is_ordered(variable) => {
            let [gaps, log_jacobian] = constrain_by(Constraint::PositiveOrdered, u, shape);
            return [lower + gaps, log_jacobian];
        }
        _ if is_ordered(variable) => constrain_by(Constraint::Ordered, u, shape),
        _ => [u.reshape(shape), none],
    };
    let [x, log_slope] = match bounds {
        [None, None] => [u, none],
        [Some(lower), None] => [lower + u.exp(), u],
        [None, Some(upper)] => {
            let u = if is_ordered(variable) { -u } else { u };
            [upper - u.exp(), u]
        }
        [Some(lower), Some(upper)] => {
            let width = upper - lower;
            // Measured from 0 or 1 where that is a bound, so that the logarithms stay exact.
            let x = if !lower.is(0.0) && (upper.is(0.0) || upper.is(1.0)) {
                upper - width * (-u).logistic()
            } else {
                lower + width * u.logistic()
            };
            [x, width.ln() - u.softplus() + u.ln_logistic()]
        }
    };
    [x, ordering + log_slope.sum()]
}

/// The inverse of [`place`] for one stretch of a continuous parameter, where `bounds(k)` are
/// those of its element k.
fn unplace(variable: &Variable, x: &[f64], bounds: impl Fn(usize) -> [f64; 2], u: &mut [f64]) {
    let ordered = is_ordered(variable);
    let (mut previous, [first_lower, first_upper]) = (f64::NAN, bounds(0));
    for (k, &x) in x.iter().enumerate() {
        let [lower, upper] = bounds(k);
        if ordered && first_lower.is_finite() && first_upper.is_infinite() {
            u[k] = (x - if k == 0 { lower } else { previous }).ln();
            previous = x;
            continue;
        }
        Constraint::Interval(lower, upper).unconstrain(&[x], &mut u[k..=k]);
        if ordered {
            let free = if lower.is_infinite() && upper.is_finite() { -u[k] } else { u[k] };
            u[k] = if k == 0 { free } else { (free - previous).ln() };
            previous = free;
        }
    }
}

/// Moves values that have rounded to a bound, or to each other, just inside their constraint.
pub(super) fn keep_inside(variable: &Variable, values: &mut [f64]) {
    let (lower, upper) = match variable.constraint {
        Constraint::Real
        | Constraint::SumToZero
        | Constraint::Integer(..)
        | Constraint::Circular => return,
        Constraint::Simplex => (0.0, f64::INFINITY),
        constraint => constraint.bounds(),
    };
    for (row, _) in variable.rows() {
        if variable.constraint == Constraint::CorrelationCholesky {
            values[row.end - 1] = values[row.end - 1].clamp(f64::MIN_POSITIVE, 1.0);
            continue;
        }
        let (mut least, most) = (lower.next_up(), upper.next_down());
        for x in values[row].iter_mut().filter(|x| !x.is_nan()) {
            *x = x.min(most).max(least);
            if is_ordered(variable) {
                least = x.next_up();
            }
        }
    }
}

impl Definition {
    /// The plan over a position that sums the density or else gives the Jacobian and the values.
    fn compile_unconstrained(&self, density: bool) -> Plan {
        let tracer = Tracer::new();
        let variables = self.parameters.variables();
        let priors = || self.priors.iter().map(|&site| &self.sites[site]);
        let kinds: HashMap<Id, SiteKind> = priors().map(|site| (site.value, site.kind)).collect();
        // The map keeps a continuous parameter within its bounds.
        let is_integer = |site: usize| self.graph[self.sites[site].value].continuous.is_none();
        let wanted = || {
            self.terms.iter().filter(|x| density && (x.part != Part::Bounds || is_integer(x.site)))
        };
        let roots = priors()
            .flat_map(|site| site.region().into_iter().flat_map(|x| x.bounds).chain([site.value]));
        let (mut copies, mut terms) = (HashMap::new(), Vec::new());
        let mut log_jacobian = tracer.number(0.0);
        for id in self.graph.ancestors(roots.chain(wanted().map(|term| term.node))) {
            let node = &self.graph[id];
            let Some(&SiteKind::Parameter(index, region)) = kinds.get(&id) else {
                let args: Vec<Id> = node.args.iter().map(|arg| copies[arg]).collect();
                copies.insert(id, tracer.graph.borrow_mut().copy(node, &args));
                continue;
            };
            let variable = &variables[index];
            let (free, continuous) = (&variable.coordinates, !variable.is_integer());
            let range = if continuous { Range::ALL } else { node.range };
            let u =
                tracer.graph.borrow_mut().input(free.start, free.len().into(), range, continuous);
            let bounds =
                [0, 1].map(|k| region.bounded[k].then(|| tracer.expr(copies[&region.bounds[k]])));
            if let [Some(lower), Some(upper)] = bounds {
                terms.push((upper.lt(lower).select(f64::NEG_INFINITY, 0.0).id, Part::Bounds));
            }
            let [x, share] =
                place(variable, node.shape, tracer.expr(u), bounds, &self.parameters.centres);
            log_jacobian += share;
            copies.insert(id, x.id);
        }
        let log_jacobian = log_jacobian.id;
        let graph = tracer.graph.into_inner();
        if density {
            terms.push((log_jacobian, Part::Jacobian));
            terms.extend(wanted().map(|term| (copies[&term.node], term.part)));
            return Plan::new(graph, &terms, &[]);
        }
        let values = priors().map(|site| copies[&site.value]);
        Plan::new(graph, &[], &[log_jacobian].into_iter().chain(values).collect::<Vec<_>>())
    }
}

impl Transform for Model {
    fn has_gradient(&mut self) -> bool {
        self.definition.derivatives != Derivatives::Absent
    }

    fn constrain(&mut self, position: &[f64], values: &mut [f64]) -> f64 {
        let model = &*self.definition;
        let plan =
            self.plans.unconstrained.values.get_or_init(|| model.compile_unconstrained(false));
        let mut outputs = plan.outputs(&mut self.workspace, position);
        let log_jacobian = outputs.next().map_or(0.0, |output| output[0]);
        for (variable, output) in model.parameters.variables().iter().zip(outputs) {
            values[variable.values.clone()].copy_from_slice(output);
            keep_inside(variable, values);
        }
        log_jacobian
    }

    fn unconstrain(&mut self, values: &[f64], position: &mut [f64]) {
        let model = &*self.definition;
        let plan = self.plans.unconstrained.bounds.get_or_init(|| {
            let bounds = model
                .sites
                .iter()
                .filter_map(|site| site.region())
                .flat_map(|region| region.bounds);
            model.compile(&[], &bounds.collect::<Vec<_>>())
        });
        let mut outputs = plan.outputs(&mut self.workspace, values);
        for variable in model.parameters.variables() {
            let bounds = [outputs.next(), outputs.next()].map(Option::unwrap_or_default);
            for (row, free) in variable.rows() {
                let first = row.start - variable.values.start;
                let (x, u) = (&values[row], &mut position[free]);
                match variable.constraint {
                    Constraint::Circular => {
                        let centre = |k: usize| {
                            model.parameters.centres.get(variable.values.start + k).unwrap_or(&0.0)
                        };
                        variable.constraint.unconstrain(
                            &Vec::from_iter(x.iter().enumerate().map(|(k, x)| x - centre(k))),
                            u,
                        );
                    }
                    Constraint::Integer(..)
                    | Constraint::Simplex
                    | Constraint::SumToZero
                    | Constraint::CorrelationCholesky => {
                        variable.constraint.unconstrain(x, u);
                    }
                    _ => {
                        unplace(variable, x, |k| bounds.map(|b| b[(first + k).min(b.len() - 1)]), u)
                    }
                }
            }
        }
    }

    #[inline]
    fn unconstrained_log_density(
        &mut self,
        position: &[f64],
        jacobian: bool,
        gradient: Option<&mut [f64]>,
    ) -> Evaluation {
        let model = &*self.definition;
        let plan =
            self.plans.unconstrained.density.get_or_init(|| model.compile_unconstrained(true));
        let weights = [1.0, self.likelihood_power, f64::from(jacobian), 0.0];
        let len = model.parameters.dimension();
        super::evaluate(plan, &mut self.workspace, position, len, weights, gradient)
    }
}
