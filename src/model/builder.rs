//! The statements that a model is made of.

use std::cell::RefCell;
use std::collections::HashSet;

use super::definition::{Definition, Latent, Outcome, Term};
use super::distribution::{Distribution, Law, Order, Set};
use super::expr::{Data, Expr, Fault, Operand, Tracer};
use super::graph::{Range, Shape};
use super::plan::Part;
use super::transform::{self, Region};
use crate::density::{Constraint, MAX_ELEMENTS};
use crate::{Error, Result};

/// Collects the statements of a [`Model`](super::Model): the `m` of `Model::build(|m| ...)`.
///
/// No method returns an error. The first mistake is remembered, and `build` returns it.
pub struct Builder {
    tracer: Tracer,
    definition: RefCell<Definition>,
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
            let law = Law::of(data, distribution)?;
            law.check_data(name, data)?;
            let density = law.guarded_log_density(data);
            self.add_term(name, law.name(), density, Part::Likelihood);
            self.add_outcome(name, &law, Some(data))?;
            Ok(density)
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
            let law = Law::new(&self.tracer, distribution.plain()?, Some(count.into()))?;
            self.add_outcome(name, &law, None)?;
            // The density checks the arguments against each other.
            Ok(law.log_density(law.placeholder()))
        });
    }

    /// Records an expression in every draw under this name, and returns it.
    pub fn derived<'m>(&'m self, name: &str, value: impl Into<Operand<'m>>) -> Expr<'m> {
        self.statement(name, || {
            let value = self.tracer.lift(value);
            self.definition.borrow_mut().derived.push((name.to_owned(), value.id));
            Ok(value)
        })
    }

    /// Adds every element of `term` to the log likelihood. Cross-validation takes each element
    /// for one observation, and evidence is right only if the term has all its constants.
    pub fn add_log_likelihood<'m>(&'m self, name: &str, term: impl Into<Operand<'m>>) {
        self.statement(name, || Ok(self.add_term(name, None, term, Part::Likelihood)));
    }

    /// Adds every element of `term` to the log prior: a penalty, a soft constraint or a Jacobian.
    /// The prior then has an unknown constant, so prior draws and evidence are refused.
    pub fn add_log_prior<'m>(&'m self, name: &str, term: impl Into<Operand<'m>>) {
        self.note_defect(format!(
            "the term `{name}` leaves the prior with an unknown constant: state it as a \
             parameter's distribution instead"
        ));
        self.statement(name, || Ok(self.add_term(name, None, term, Part::Prior)));
    }

    /// The log density of each draw in `x`, to build a term from. It adds nothing by itself.
    pub fn log_density<'m>(
        &'m self,
        x: impl Into<Operand<'m>>,
        distribution: Distribution<'m>,
    ) -> Expr<'m> {
        let x = self.tracer.lift(x);
        match Law::broadcast(x, distribution) {
            Ok((law, x)) => law.guarded_log_density(x),
            Err(fault) => x.fail(fault),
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
        let (definition, names, error) = Default::default();
        Self { tracer: Tracer::new(), definition, names, error }
    }

    pub(super) fn finish(self) -> Result<Definition> {
        if let Some(error) = self.error.into_inner() {
            return Err(error);
        }
        if let Some(cause) = self.tracer.fault.into_inner() {
            return Err(Error::InvalidModel { variable: None, cause });
        }
        self.definition.into_inner().finish(self.tracer.graph.into_inner())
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

    fn add_term<'m>(
        &'m self,
        name: &str,
        family: impl Into<Option<String>>,
        term: impl Into<Operand<'m>>,
        part: Part,
    ) -> Expr<'m> {
        let term = self.tracer.lift(term);
        let statement = Term { name: name.to_owned(), family: family.into(), node: term.id, part };
        self.definition.borrow_mut().terms.push(statement);
        term
    }

    fn add_outcome(&self, name: &str, law: &Law, data: Option<Expr>) -> Result<(), Fault> {
        if !law.family.is_proper() {
            return Err(format!("{} is improper: use it only as a prior", law.name()));
        }
        let (name, data) = (name.to_owned(), data.map(|data| data.id));
        self.definition.borrow_mut().outcomes.push(Outcome { name, recipe: law.recipe(), data });
        Ok(())
    }

    fn note_defect(&self, defect: String) {
        self.definition.borrow_mut().defect.get_or_insert(defect);
    }

    fn declare<'m>(
        &'m self,
        name: &str,
        count: Option<Shape>,
        prior: Distribution<'m>,
    ) -> Result<Expr<'m>, Fault> {
        let (prior, restriction, order) = prior.into_prior();
        let law = Law::new(&self.tracer, prior, count)?;
        let start = self.definition.borrow().parameters.len();
        if !(1..=MAX_ELEMENTS - start).contains(&law.shape.len()) {
            return Err(format!(
                "it is {}: declare at least one element, and at most {MAX_ELEMENTS} in all",
                law.shape
            ));
        }
        let (lower, upper) = match restriction {
            Some(bounds) => law.narrowed(bounds)?,
            None => (law.lower, law.upper),
        };
        let (constraint, region) = Region::new(law.set, order != Order::Any, lower, upper)?;
        let (least, most) = constraint.bounds();
        let x = self.tracer.make(&[lower, upper], law.shape, |graph| {
            let continuous = !matches!(constraint, Constraint::Integer(..));
            graph.input(start, law.shape, Range::new(least, most), continuous)
        });
        self.tracer.names.borrow_mut().insert(x.id, name.to_owned());

        let mut density = law.log_density(x);
        let defect = if !law.family.is_proper() {
            Some(format!("the flat prior of `{name}` is not normalised: give it a proper one"))
        } else if (lower.id, upper.id) != (law.lower.id, law.upper.id) {
            Some(format!(
                "the prior of `{name}` is restricted and so not normalised: use `truncated`"
            ))
        } else if order == Order::Ordered {
            Some(format!("the prior of `{name}` is ordered and so not normalised: use `sorted`"))
        } else {
            None
        };
        defect.iter().for_each(|defect| self.note_defect(defect.clone()));
        if order == Order::Sorted {
            if law.set != Set::Real || !law.is_identical() {
                return Err("`sorted` needs one scalar distribution for all elements: use \
                            `ordered` where they differ"
                    .into());
            }
            let width = law.shape.width() as f64;
            density += libm::lgamma(width + 1.0) / width;
        }
        self.add_term(name, law.name(), density, Part::Prior);
        let bounds = transform::bounds_term(x, lower, upper);
        if !bounds.is(0.0) {
            self.add_term(name, None, bounds, Part::Bounds);
        }

        let mut definition = self.definition.borrow_mut();
        let parameters = std::mem::take(&mut definition.parameters);
        definition.parameters = parameters.add(name, &law.shape.extents(), constraint);
        let (recipe, sorted) = (law.recipe(), order == Order::Sorted);
        definition.latents.push(Latent { node: x.id, region, recipe, sorted, defect });
        Ok(if density.is_valid() { x } else { density })
    }
}
