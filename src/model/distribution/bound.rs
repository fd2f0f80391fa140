//! A distribution fitted to one variable: its arguments checked, and their shapes matched.

use std::sync::Arc;

use super::domain::Domain;
use super::family::{Family, Set};
use super::{Distribution, multivariate_normal, series, sparse_normal};
use crate::density::Constraint;
use crate::error::list;
use crate::model::Shape;
use crate::model::expr::{Expr, Fault, History, Operand, Tracer};
use crate::model::graph::{Id, Range};
use crate::model::levels::Labels;

#[derive(Clone)]
pub(in crate::model) struct BoundDistribution {
    pub family: Arc<dyn Family>,
    /// Each holds one value for all draws, or one for each.
    pub args: Vec<Id>,
    /// The length of one value of each argument.
    pub(super) widths: Vec<usize>,
    pub(super) domains: Vec<Domain>,
    pub set: Set,
    /// The lower and the upper end of the support.
    pub bounds: [Id; 2],
    /// The least and the greatest finite number that a draw can have, whatever the parameters are.
    pub(super) extremes: [f64; 2],
    /// The shape of the array of independent draws.
    pub batch: Shape,
    /// The shape of the variable, and its labels.
    pub shape: Shape,
    pub labels: Labels,
    /// That of all its arguments.
    pub history: History,
    /// Whether an argument has a number for each draw, and no labels.
    has_plain: bool,
}

fn in_words(value: &[f64]) -> String {
    match value {
        [number] => format!("{number:?}"),
        _ => format!("[{}]", list(value.iter().map(|x| format!("{x:?}")))),
    }
}

impl BoundDistribution {
    /// The distribution of `count` draws, or of as many as the arguments make.
    pub fn new<'m>(
        tracer: &'m Tracer,
        distribution: Distribution<'m>,
        count: Option<Shape>,
    ) -> Result<Self, Fault> {
        Self::fitted(tracer, distribution, |natural, _| Ok(count.unwrap_or(natural)))
    }

    /// The distribution of the draws that make up `x`.
    pub fn of<'m>(x: Expr<'m>, distribution: Distribution<'m>) -> Result<Self, Fault> {
        Self::fitted(x.tracer, distribution.plain()?, |_, draw| draws_in(x, draw))
    }

    /// As [`of`](Self::of), but `x` too is stretched where the arguments have more elements.
    pub fn broadcast<'m>(
        x: Expr<'m>,
        distribution: Distribution<'m>,
    ) -> Result<(Self, Expr<'m>), Fault> {
        let bound = Self::fitted(x.tracer, distribution.plain()?, |natural, draw| {
            let own = draws_in(x, draw)?;
            Ok(own.broadcast(natural).unwrap_or(own))
        })?;
        if matches!(bound.set, Set::Integer | Set::Counts(_)) {
            x.tracer.require_whole(x, format_args!("a value of {}", bound.name()))?;
        }
        let x = x.stretch(bound.shape);
        Ok((bound, x))
    }

    /// `choose` picks the batch, from that of the arguments and the shape of one draw.
    fn fitted<'m>(
        tracer: &'m Tracer,
        Distribution { family, args, fault, labels: own_labels, .. }: Distribution<'m>,
        choose: impl FnOnce(Shape, Shape) -> Result<Shape, Fault>,
    ) -> Result<Self, Fault> {
        fault.map_or(Ok(()), Err)?;
        let mut args: Vec<_> = args.into_iter().map(|arg| tracer.lift(arg)).collect();
        let (name, arguments) = (family.name(), family.arguments());
        if args.len() != arguments.len() {
            let (given, needed) = (args.len(), arguments.len());
            return Err(format!(
                "{name} got {given} arguments, but its family names {needed}: make them agree"
            ));
        }
        let mut batches = Vec::new();
        for (&arg, &(argument, domain)) in args.iter().zip(&arguments) {
            let refuse = |found: String| format!("the {argument} of {name} {found}: give {domain}");
            let shape = arg.shape();
            let batch = domain.batch(shape).filter(|_| arg.is_valid());
            let batch = batch.ok_or_else(|| refuse(format!("is {shape}")))?;
            if let Some(values) = arg.constant()
                && let Some((index, value)) =
                    values.chunks(domain.width(shape)).enumerate().find(|x| !domain.contains(x.1))
            {
                let place = batch.element_name(if batch.rank() > 0 { " at " } else { "" }, index);
                return Err(refuse(format!("is {}{place}", in_words(value))));
            }
            if matches!(domain, Domain::Integer | Domain::Count) {
                tracer.require_whole(arg, format_args!("the {argument} of {name}"))?;
            }
            batches.push(batch);
        }
        let natural = batches.iter().fold(Shape::Scalar, |all, &x| all.broadcast(x).unwrap_or(all));
        let set = family.support(&args).set;
        let batch = choose(natural, set.shape())?;
        let (mut outer, mut inner) = ([None; 2], own_labels.map(|x| x.of(tracer)).transpose()?);
        if let Some(count) = own_labels
            .map(|x| x.count())
            .filter(|&x| set.shape().rank() == 0 || x != set.shape().width())
        {
            return Err(format!(
                "there are {count} labels, but one draw of {name} is {}: label a draw's own elements, and give other labels to `params`",
                set.shape()
            ));
        }
        for (arg, (_, domain)) in args.iter().zip(&arguments) {
            let own = [arg.labels, [None, arg.labels[0]], [None; 2]][domain.rank()];
            outer =
                [tracer.common_labels(outer[0], own[0])?, tracer.common_labels(outer[1], own[1])?];
            if domain.rank() > 0
                && set.shape().rank() > 0
                && arg.shape().width() == set.shape().width()
            {
                inner = tracer.common_labels(inner, arg.labels[1])?;
            }
        }
        let is_plain = |(arg, (_, domain)): (&Expr, &(_, Domain))| {
            domain.rank() == 0 && arg.shape().width() > 1 && arg.labels[1].is_none()
        };
        let has_plain = args.iter().zip(&arguments).any(is_plain);
        let labels = [outer, [outer[1], inner], [inner; 2]][set.shape().rank()];
        for ((arg, own), (argument, domain)) in
            args.iter_mut().zip(batches).zip(arguments.iter().copied())
        {
            if own.broadcast(batch) != Some(batch)
                || (domain.rank() > 0 && own.rank() == 1 && own != batch)
            {
                return Err(format!(
                    "the {argument} of {name} is {}, but the draws make up {batch}: give one \
                     value, or one for each draw",
                    arg.shape()
                ));
            }
            if domain.rank() == 0 && own != Shape::Scalar {
                *arg = arg.stretch(batch);
            }
        }
        let shape = batch.of(set.shape()).ok_or_else(|| {
            format!("these draws of {name} need more than two axes: declare them in a loop")
        })?;
        let support = family.support(&args);
        let [lower, upper] = support.bounds(tracer.number(0.0));
        let bounds = [lower.id, upper.id];
        let least = if support.closed[0] { f64::MIN } else { lower.range().lower.next_up() };
        let most = if support.closed[1] { f64::MAX } else { upper.range().upper.next_down() };
        let mut history = None;
        for (arg, (_, domain)) in args.iter().zip(&arguments) {
            let is_repeated = batch.len() > 1 && arg.shape().rank() == domain.rank();
            history = tracer
                .both(history, if is_repeated { tracer.spread(arg.history) } else { arg.history });
        }
        let domains = Vec::from_iter(arguments.iter().map(|&(_, domain)| domain));
        let widths = args.iter().zip(&domains).map(|(x, domain)| domain.width(x.shape())).collect();
        Ok(Self {
            family,
            args: args.iter().map(|arg| arg.id).collect(),
            widths,
            domains,
            set,
            bounds,
            extremes: [least, most],
            batch,
            shape,
            labels,
            history,
            has_plain,
        })
    }

    /// Takes on the labels of its variable, or of its array of draws.
    pub fn label(&mut self, tracer: &Tracer, labels: Labels, of_draws: bool) -> Result<(), Fault> {
        let labels =
            if of_draws && self.set.shape().rank() > 0 { [labels[1], None] } else { labels };
        for (own, given) in self.labels.iter_mut().zip(labels) {
            *own = tracer.common_labels(given, *own)?;
        }
        tracer.require_unmistakable(self.labels[0].filter(|_| !of_draws && labels[0].is_none()))?;
        let has_plain =
            self.has_plain || !of_draws && labels[1].is_none() && self.shape.width() > 1;
        tracer.require_unmistakable(
            self.labels[1].filter(|_| has_plain && self.set.shape().rank() == 0),
        )
    }

    /// The distribution of only these draws, as a vector of them.
    pub fn of_draws(&self, tracer: &Tracer, draws: &[usize]) -> Self {
        let batch = Shape::Vector(draws.len());
        let each = self.args(tracer).into_iter().zip(&self.widths).zip(self.family.arguments());
        let args = Vec::from_iter(each.map(|((arg, &width), (_, domain))| {
            match arg.shape().rank() == domain.rank() {
                true => arg,
                false => {
                    arg.rows(draws, if domain.rank() > 0 { width.into() } else { Shape::Scalar })
                }
            }
        }));
        let bounds = self.family.support(&args).bounds(tracer.number(0.0)).map(|bound| bound.id);
        let (args, shape) = (
            args.iter().map(|arg| arg.id).collect(),
            batch.of(self.set.shape()).unwrap_or(self.shape),
        );
        Self { args, bounds, batch, shape, labels: [None; 2], ..self.clone() }
    }

    pub fn args<'m>(&self, tracer: &'m Tracer) -> Vec<Expr<'m>> {
        self.args.iter().map(|&id| tracer.expr(id)).collect()
    }

    pub fn has_unimodal_likelihood(&self) -> bool {
        self.family.has_unimodal_likelihood()
    }

    pub fn name(&self) -> String {
        self.family.name()
    }

    /// Whether all draws have the same distribution.
    pub fn is_identical(&self, tracer: &Tracer) -> bool {
        self.args(tracer).iter().zip(&self.widths).all(|(arg, &width)| arg.len() == width)
    }

    /// A dummy variable of this distribution, to run the density's checks on.
    pub fn placeholder<'m>(&self, tracer: &'m Tracer) -> Expr<'m> {
        let input = |graph: &mut crate::model::graph::Graph| {
            graph.input(usize::MAX, self.shape, Range::ALL, false)
        };
        tracer.make(&[], self.shape, input)
    }

    /// The bounds of the support, narrowed by a restriction.
    pub fn narrowed<'m>(
        &self,
        tracer: &'m Tracer,
        bounds: [Operand<'m>; 2],
    ) -> Result<[Expr<'m>; 2], Fault> {
        if !matches!(self.set, Set::Real | Set::Integer | Set::Vector(_)) {
            return Err(format!("{} cannot be restricted: leave that out", self.name()));
        }
        let [lower, upper] = bounds.map(|bound| {
            let bound = tracer.lift(bound);
            match bound.shape() {
                Shape::Scalar => bound,
                own if own.broadcast(self.shape) == Some(self.shape) => bound.stretch(self.shape),
                own => bound.fail(format!("a bound is {own} for {}: make them agree", self.shape)),
            }
        });
        let [least, most] = self.bounds.map(|id| tracer.expr(id));
        let keeps_lower = lower.lt(least).is(1.0) || lower.le(least).is(1.0);
        let keeps_upper = upper.gt(most).is(1.0) || upper.ge(most).is(1.0);
        Ok([
            if keeps_lower { least } else { lower.max(least) },
            if keeps_upper { most } else { upper.min(most) },
        ])
    }

    /// The log density of each draw in `x`, which is known to lie in the support.
    pub fn log_density<'m>(&self, x: Expr<'m>) -> Expr<'m> {
        self.checked(self.family.log_density(x, &self.args(x.tracer)))
    }

    /// The log density of each draw in any `x`.
    pub fn guarded_log_density<'m>(&self, x: Expr<'m>) -> Expr<'m> {
        self.checked(self.family.guarded_log_density(x, &self.args(x.tracer)))
    }

    /// Arrays whose elements sum to the log density of `x`, but for terms without `x`. They are as
    /// fine as the family allows, so that each may depend on only some of the arguments.
    pub fn pieces<'m>(&self, x: Expr<'m>) -> Vec<Expr<'m>> {
        let (family, args) = (&*self.family, self.args(x.tracer));
        series::pieces(family, x, &args)
            .or_else(|| multivariate_normal::pieces(family, x, &args))
            .or_else(|| sparse_normal::pieces(family, x, &args))
            .unwrap_or_else(|| vec![family.log_density(x, &args).stretch(self.batch)])
    }

    /// Makes a density NaN where an argument leaves its domain.
    pub(super) fn checked<'m>(&self, mut density: Expr<'m>) -> Expr<'m> {
        let (shape, batch) = (density.shape(), self.batch);
        if shape.len() != batch.len() && shape.broadcast(batch) != Some(batch) {
            return density.fail(format!(
                "the log density of {} is {shape} for {batch}: give one for each draw",
                self.name()
            ));
        }
        for (arg, (_, domain)) in self.args(density.tracer).into_iter().zip(self.family.arguments())
        {
            let violations = domain.violations(arg);
            if arg.constant().is_none() && !violations.is(0.0) {
                density += violations.select(arg.tracer.number(f64::NAN), 0.0);
            }
        }
        density.stretch(self.batch)
    }

    /// Checks that observed values are data, and could have been drawn. `name` gives that of an element.
    pub fn check_data(&self, name: &dyn Fn(usize) -> String, x: Expr) -> Result<(), Fault> {
        let values = x.constant().ok_or(
            "what is observed depends on a parameter: observe data, or add the term with \
             `add_log_likelihood` and `log_density`",
        )?;
        let refuse = |element: String, value: &[f64], remedy: &str| {
            let (value, family) = (in_words(value), self.name());
            Err(format!("{element} is {value}, outside the support of {family}: give {remedy}"))
        };
        let support = self.family.support(&self.args(x.tracer));
        let outside = support.excludes(x).map(Expr::constant);
        let domain = match self.set {
            Set::Integer | Set::Counts(_) => Domain::Integer,
            _ => Domain::Real,
        };
        for (index, value) in values.chunks(1).enumerate() {
            let element = || name(index);
            if !domain.contains(value) {
                return refuse(element(), value, &domain.to_string());
            }
            for (side, bound) in self.bounds.map(|id| x.tracer.expr(id)).into_iter().enumerate() {
                if outside[side].as_ref().is_some_and(|outside| outside[index] != 0.0) {
                    let range = bound.range();
                    let at =
                        |values: crate::model::values::Values| values[index.min(values.len() - 1)];
                    let bound = bound.constant().map_or([range.lower, range.upper][side], at);
                    let relation = [["above", "at least"], ["below", "at most"]][side];
                    let relation = relation[usize::from(support.closed[side])];
                    return refuse(element(), value, &format!("a value {relation} {bound}"));
                }
            }
        }
        let rows = values.chunks(self.set.shape().width().max(1)).enumerate();
        for (index, row) in rows {
            match self.set {
                Set::Simplex(_) if !Domain::Simplex.contains(row) => {
                    return refuse(
                        format!("the row of {}", name(index * row.len())),
                        row,
                        &Domain::Simplex.to_string(),
                    );
                }
                Set::SumToZero(_) if !Constraint::SumToZero.contains(row) => {
                    return refuse(
                        format!("the row of {}", name(index * row.len())),
                        row,
                        "numbers that sum to 0",
                    );
                }
                Set::Correlation(_)
                    if !Constraint::CorrelationCholesky.contains(&row[..=index])
                        || !Domain::CholeskyFactor.contains(&values) =>
                {
                    return refuse(
                        format!("the matrix of {}", name(0)),
                        &values,
                        "the Cholesky factor of a correlation matrix",
                    );
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// [`check_data`](Self::check_data) for vectors that have gaps, with a row for each draw.
    pub fn check_known(&self, name: &dyn Fn(usize) -> String, x: Expr) -> Result<(), Fault> {
        let draws = Vec::from_iter(0..self.batch.len());
        self.check_data(name, self.completed(x, &draws).reshape(self.shape))
    }

    /// The arguments of one draw in words.
    pub fn describe(&self, args: &[&[f64]], index: usize) -> String {
        let mut own = args.to_vec();
        self.with(args, false).select(index, &mut own);
        let named = self.family.arguments().into_iter().zip(own);
        list(named.map(|((name, _), value)| format!("{name} = {}", in_words(value))))
    }
}

/// The shape of the array of draws that `x` is.
fn draws_in(x: Expr, draw: Shape) -> Result<Shape, Fault> {
    let batch = x.shape().outer(draw.rank()).filter(|batch| batch.of(draw) == Some(x.shape()));
    batch.filter(|_| x.is_valid()).ok_or_else(|| {
        format!("the values are {}, but one draw is {draw}: make them agree", x.shape())
    })
}
