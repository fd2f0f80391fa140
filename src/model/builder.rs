//! The statements that a model is made of.

use std::cell::RefCell;
use std::collections::HashSet;

use super::Operation;
use super::Shape;
use super::definition::Definition;
use super::distribution::{BoundDistribution, Distribution, Order, Set};
use super::expr::{Data, Expr, Fault, Operand, Tracer};
use super::graph::{Id, Range};
use super::plan::Part;
use super::site::{Region, Site, SiteKind};
use crate::density::{Axis, Constraint, MAX_ELEMENTS, Parameters};
use crate::{Error, Result};

/// Collects the statements of a [`Model`](super::Model): the `m` of `Model::build(|m| ...)`.
///
/// No method returns an error. The first mistake is remembered, and `build` returns it.
pub struct Builder {
    tracer: Tracer,
    parameters: RefCell<Parameters>,
    sites: RefCell<Vec<Site>>,
    derived: RefCell<Vec<(String, Id)>>,
    names: RefCell<HashSet<String>>,
    error: RefCell<Option<Error>>,
}

impl Builder {
    /// A parameter with this prior, whose support is the parameter's constraint.
    ///
    /// It has the shape of one draw: a scalar for `normal(0.0, 1.0)`, and a vector for
    /// `normal(&means, 1.0)` or `dirichlet(&[1.0; 3])`.
    pub fn param<'m>(&'m self, name: &str, prior: Distribution<'m>) -> Expr<'m> {
        self.statement(name, || self.declare(name, None, prior))
    }

    /// A vector of `count` parameters that are independent under this prior, or a matrix if
    /// `count` is `(rows, columns)`. Draws that are vectors become the rows of a matrix.
    pub fn params<'m>(
        &'m self,
        name: &str,
        count: impl Into<Shape>,
        prior: Distribution<'m>,
    ) -> Expr<'m> {
        self.statement(name, || self.declare(name, Some(count.into()), prior))
    }

    /// States that `data` are independent draws from a distribution. They may be an expression
    /// of data alone, such as `m.data(&y).ln()`.
    pub fn observe<'m>(
        &'m self,
        name: &str,
        data: impl Into<Operand<'m>>,
        distribution: Distribution<'m>,
    ) {
        self.statement(name, || {
            let data = self.tracer.lift(data);
            let distribution = BoundDistribution::of(data, distribution)?;
            distribution.check_data(name, data)?;
            self.add_site(name, SiteKind::Observed, data, Some(distribution))
        });
    }

    /// Declares `count` outcomes that have not been observed. They add nothing to the density,
    /// and are drawn by the prior and posterior predictive.
    pub fn predict<'m>(
        &'m self,
        name: &str,
        count: impl Into<Shape>,
        distribution: Distribution<'m>,
    ) {
        self.statement(name, || {
            let bound =
                BoundDistribution::new(&self.tracer, distribution.plain()?, Some(count.into()))?;
            self.add_site(name, SiteKind::Predicted, bound.placeholder(&self.tracer), Some(bound))
        });
    }

    /// Records an expression in every draw under this name, and returns it.
    pub fn derived<'m>(&'m self, name: &str, value: impl Into<Operand<'m>>) -> Expr<'m> {
        self.statement(name, || {
            let value = self.tracer.lift(value);
            self.derived.borrow_mut().push((name.to_owned(), value.id));
            Ok(value)
        })
    }

    /// Adds every element of `term` to the log likelihood. Cross-validation takes each element
    /// for one observation, and evidence is right only if the term has all its constants.
    pub fn add_log_likelihood<'m>(&'m self, name: &str, term: impl Into<Operand<'m>>) {
        self.statement(name, || {
            self.add_site(name, SiteKind::Term(Part::Likelihood), self.tracer.lift(term), None)
        });
    }

    /// Adds every element of `term` to the log prior: a penalty, a soft constraint or a Jacobian.
    /// The prior then has an unknown constant, so prior draws and evidence are refused.
    pub fn add_log_prior<'m>(&'m self, name: &str, term: impl Into<Operand<'m>>) {
        self.statement(name, || {
            self.add_site(name, SiteKind::Term(Part::Prior), self.tracer.lift(term), None)
        });
    }

    /// The log density of each draw in `x`, to build a term from. It adds nothing by itself.
    pub fn log_density<'m>(
        &'m self,
        x: impl Into<Operand<'m>>,
        distribution: Distribution<'m>,
    ) -> Expr<'m> {
        let x = self.tracer.lift(x);
        match BoundDistribution::broadcast(x, distribution) {
            Ok((bound, x)) => bound.guarded_log_density(x),
            Err(fault) => x.fail(fault),
        }
    }

    /// The result of an [`Operation`] on one or more inputs, which has this shape.
    pub fn apply<'m>(
        &'m self,
        operation: impl Operation,
        inputs: &[Expr<'m>],
        shape: impl Into<Shape>,
    ) -> Expr<'m> {
        match Vec::from_iter(inputs.iter().map(|&input| self.tracer.lift(input))) {
            inputs if inputs.is_empty() => {
                self.tracer.fail("an operation has no input: give it one")
            }
            inputs => Expr::array(operation, &inputs, shape.into()),
        }
    }

    /// Data or a number as an expression, to call its methods or to stack it.
    pub fn data(&self, data: impl Data) -> Expr<'_> {
        self.tracer.lift(data)
    }

    /// A matrix of data, from a list of rows.
    pub fn matrix<Row: Data>(&self, rows: &[Row]) -> Expr<'_> {
        match self.data(rows) {
            matrix if matrix.shape().rank() == 2 => matrix,
            other => other.fail(format!("`matrix` got {}: pass a list of rows", other.shape())),
        }
    }

    /// Scalars as a vector, or vectors of one length as the rows of a matrix.
    pub fn stack<'m>(&'m self, items: &[Expr<'m>]) -> Expr<'m> {
        let item = items.first().map_or(Shape::Scalar, |first| first.shape());
        let odd = items.iter().map(|x| x.shape()).find(|&shape| shape != item);
        match (Shape::Vector(items.len()).of(item), odd) {
            (Some(shape), None) => self.tracer.join(items, shape),
            (_, odd) => self.tracer.fail(format!(
                "`stack` got {item} and {}: pass scalars, or vectors of one length, or use `concat`",
                odd.unwrap_or(item)
            )),
        }
    }

    /// The elements of all `parts`, end to end in one vector.
    pub fn concat<'m>(&'m self, parts: &[Expr<'m>]) -> Expr<'m> {
        self.tracer.join(parts, Shape::Vector(parts.iter().map(|part| part.len()).sum()))
    }
}

impl Builder {
    pub(super) fn new() -> Self {
        let (parameters, sites, derived, names, error) = Default::default();
        Self { tracer: Tracer::new(), parameters, sites, derived, names, error }
    }

    pub(super) fn finish(self) -> Result<Definition> {
        if let Some(error) = self.error.into_inner() {
            return Err(error);
        }
        if let Some(cause) = self.tracer.fault.take() {
            return Err(Error::InvalidModel { variable: None, cause });
        }
        Definition::new(self.tracer, self.parameters.take(), self.sites.take(), self.derived.take())
    }

    /// Runs a statement, and puts its name to a mistake in it or in the expressions that it uses.
    fn statement<'m>(
        &'m self,
        name: &str,
        run: impl FnOnce() -> Result<Expr<'m>, Fault>,
    ) -> Expr<'m> {
        let result = if name.is_empty() {
            Err("the name is empty: give it one".into())
        } else if !self.names.borrow_mut().insert(name.to_owned()) {
            Err("the name is used twice: give each variable its own".into())
        } else if self.error.borrow().is_some() {
            Err(Fault::new())
        } else {
            run()
        };
        let result = result.unwrap_or_else(|fault| self.tracer.fail(fault));
        if !result.is_valid() {
            self.error.borrow_mut().get_or_insert_with(|| Error::InvalidModel {
                variable: Some(name.to_owned()),
                cause: self.tracer.fault.borrow().clone().unwrap_or_default(),
            });
        }
        result
    }

    fn add_site<'m>(
        &self,
        name: &str,
        kind: SiteKind,
        value: Expr<'m>,
        distribution: Option<BoundDistribution>,
    ) -> Result<Expr<'m>, Fault> {
        let site = Site { name: name.to_owned(), kind, value: value.id, distribution };
        if let Some(flat) =
            site.distribution.as_ref().filter(|x| site.is_outcome() && !x.family.is_proper())
        {
            return Err(format!("{} is improper: use it only as a prior", flat.name()));
        }
        self.sites.borrow_mut().push(site);
        Ok(value)
    }

    fn declare<'m>(
        &'m self,
        name: &str,
        count: Option<Shape>,
        prior: Distribution<'m>,
    ) -> Result<Expr<'m>, Fault> {
        let (prior, restriction, order) = prior.into_prior();
        let prior = BoundDistribution::new(&self.tracer, prior, count)?;
        let start = self.parameters.borrow().len();
        if !(1..=MAX_ELEMENTS - start).contains(&prior.shape.len()) {
            return Err(format!(
                "it is {}: declare at least one element, and at most {MAX_ELEMENTS} in all",
                prior.shape
            ));
        }
        let bounds = match restriction {
            Some(bounds) => prior.narrowed(&self.tracer, bounds)?,
            None => prior.bounds.map(|id| self.tracer.expr(id)),
        };
        let (constraint, region) = Region::new(prior.set, order, bounds)?;
        let (least, most) = constraint.bounds();
        let x = self.tracer.make(&bounds, prior.shape, |graph| {
            let continuous = !matches!(constraint, Constraint::Integer(..));
            graph.input(start, prior.shape, Range::new(least, most), continuous)
        });
        self.tracer.names.borrow_mut().insert(x.id, name.to_owned());

        if order == Order::Sorted && (prior.set != Set::Real || !prior.is_identical(&self.tracer)) {
            return Err("`sorted` needs one scalar distribution for all elements: use `ordered` \
                        where they differ"
                .into());
        }
        let parameters = self.parameters.take();
        let kind = SiteKind::Parameter(parameters.variables().len(), region);
        self.parameters.replace(parameters.with(
            name,
            Axis::numbered(&prior.shape.extents()),
            constraint,
        ));
        self.add_site(name, kind, x, Some(prior))
    }
}
