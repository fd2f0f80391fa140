//! The statements that a model is made of.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;

use super::Data;
use super::Operation;
use super::Shape;
use super::axes::Axes;
use super::definition::Definition;
use super::distribution::{BoundDistribution, Distribution, Domain, Order, Set};
use super::expr::{Expr, Fault, Operand, Tracer, Use};
use super::factor::{Factor, levels};
use super::graph::{Id, Range};
use super::observed::with_gaps;
use super::operation::Derivatives;
use super::plan::Part;
use super::site::{Region, Site, SiteKind};
use super::stated::Stated;
use crate::density::{Axis, Constraint, MAX_ELEMENTS, Parameters, Role, Variable};
use crate::{Error, Result};

/// Collects the statements of a [`Model`](super::Model): the `m` of `Model::build(|m| ...)`.
///
/// No method returns an error. The first mistake is remembered, and `build` returns it.
pub struct Builder {
    pub(super) tracer: Tracer,
    pub(super) parameters: RefCell<Parameters>,
    pub(super) sites: RefCell<Vec<Site>>,
    pub(super) derived: RefCell<Vec<(Variable, Id)>>,
    stated: RefCell<Vec<Stated>>,
    names: RefCell<HashSet<String>>,
    error: RefCell<Option<Error>>,
}

impl Builder {
    /// A parameter with this prior, whose support is the parameter's constraint.
    ///
    /// It has the shape of one draw: a scalar for `normal(0.0, 1.0)`, and a vector for
    /// `normal(&means, 1.0)` or `dirichlet(&[1.0; 3])`.
    pub fn param<'m>(&'m self, name: &str, prior: Distribution<'m>) -> Expr<'m> {
        self.statement(name, || self.parameter(name, None, prior))
    }

    /// A vector of `count` parameters that are independent under this prior, or a matrix if
    /// `count` is `(rows, columns)`. Draws that are vectors become the rows of a matrix.
    ///
    /// A [`Factor`] in place of a count gives one for each level, under its label.
    pub fn params<'m>(
        &'m self,
        name: &str,
        count: impl Into<Axes<'m>>,
        prior: Distribution<'m>,
    ) -> Expr<'m> {
        self.statement(name, || self.parameter(name, Some(count.into()), prior))
    }

    /// A factor from the group of each row: strings, integers or anything else that can be sorted
    /// and shown. Its levels are the distinct ones, in ascending order.
    pub fn factor<T: Ord + Display>(
        &self,
        name: &str,
        groups: impl IntoIterator<Item = T>,
    ) -> Factor<'_> {
        let (labels, codes) = levels(groups);
        self.tracer.factor(name, labels.iter().map(T::to_string).collect(), codes, false)
    }

    /// Labels for an axis, in this order, such as the names of a regression's coefficients.
    pub fn labels(&self, name: &str, labels: impl IntoIterator<Item: Display>) -> Factor<'_> {
        let labels = Vec::from_iter(labels.into_iter().map(|label| label.to_string()));
        let codes = (0..labels.len() as u32).collect();
        self.tracer.factor(name, labels, codes, true)
    }

    /// States that `data` are independent draws from a distribution. They may be an expression
    /// of data alone, such as `m.data(&y).ln()`.
    ///
    /// A value that is `None` adds nothing to the likelihood, and is predicted like the others. A gap within
    /// a jointly normal draw is integrated out, and is predicted given the rest of its draw.
    pub fn observe<'m>(
        &'m self,
        name: &str,
        data: impl Into<Operand<'m>>,
        distribution: Distribution<'m>,
    ) {
        self.statement(name, || {
            self.add_site(Site::observed(name, with_gaps(&self.tracer, data.into()), distribution)?)
        });
    }

    /// A predictor with its gaps filled: the values that are `None` become a parameter with this
    /// distribution as its prior, and the others inform that distribution.
    ///
    /// The parameter's elements are named by their places in the data. The known values are no
    /// outcome, so cross-validation leaves them in. In a prediction for other data, gaps are drawn anew.
    /// A draw that is a vector may have gaps in only some of its elements.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let each = normal(m.param("mean_age", normal(40.0, 20.0)), 10.0);
    ///     let age = m.impute("age", [Some(31.0), None, Some(52.0)], each);
    ///     m.observe("pressure", [115.5, 130.0, 126.0], normal(100.0 + 0.5 * age, 1.0));
    /// })?;
    /// assert!((sample(&model).seed(1).run()?.eap()["age[1]"] - 59.5).abs() < 0.5);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn impute<'m>(
        &'m self,
        name: &str,
        data: impl Data,
        distribution: Distribution<'m>,
    ) -> Expr<'m> {
        self.statement(name, || {
            self.imputed(name, with_gaps(&self.tracer, data.into()), distribution)
        })
    }

    /// Declares `count` outcomes that have not been observed. They add nothing to the density,
    /// and are drawn by the prior and posterior predictive.
    pub fn predict<'m>(
        &'m self,
        name: &str,
        count: impl Into<Axes<'m>>,
        distribution: Distribution<'m>,
    ) {
        self.statement(name, || {
            let bound = self.bind(Some(count.into()), distribution.plain()?)?;
            let (axes, value) =
                (self.tracer.axes(bound.shape, bound.labels), bound.placeholder(&self.tracer).id);
            self.add_site(Site {
                name: name.into(),
                axes,
                kind: SiteKind::Predicted,
                value,
                distribution: Some(bound),
                recorded: None,
            })
        });
    }

    /// Records an expression in every draw under this name, and returns it.
    pub fn derived<'m>(&'m self, name: &str, value: impl Into<Operand<'m>>) -> Expr<'m> {
        self.statement(name, || {
            let value = self.tracer.lift(value);
            self.tracer.uses.borrow_mut().push((value.history, Use::Derived));
            self.derived.borrow_mut().push((
                Variable::new(name, self.tracer.axes(value.shape(), value.labels), Role::Derived),
                value.id,
            ));
            Ok(value)
        })
    }

    /// Leaves a parameter or a derived quantity out of the printed summary and the plots of a whole chain, unless
    /// it mixes poorly. It is still recorded, checked and saved, and [`select`](crate::chain::Chain::select) shows it.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     m.derived("height", 170.0 + 8.0 * m.param("white", normal(0.0, 1.0)));
    ///     m.hide("white");
    /// })?;
    /// let summary = sample(&model).seed(1).run()?.summary();
    /// assert!(!summary.to_string().contains("white "));
    /// assert!(summary["white"].sd > 0.9);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn hide(&self, name: &str) {
        let mut derived = self.derived.borrow_mut();
        if let Some((variable, _)) = derived.iter_mut().rfind(|x| x.0.name == name) {
            variable.is_hidden = true;
        } else if !self.parameters.borrow_mut().hide(name) {
            self.tracer.fail(format!(
                "`hide` got `{name}`: name an earlier parameter or derived quantity"
            ));
        }
    }

    /// Adds every element of `term` to the log likelihood. Cross-validation takes each element
    /// for one observation, and evidence is right only if the term has all its constants.
    pub fn add_log_likelihood<'m>(&'m self, name: &str, term: impl Into<Operand<'m>>) {
        self.statement(name, || self.add_term(name, Part::Likelihood, self.tracer.lift(term)));
    }

    /// Adds every element of `term` to the log prior: a penalty, a soft constraint or a Jacobian.
    /// The prior then has an unknown constant, so prior draws and evidence are refused.
    pub fn add_log_prior<'m>(&'m self, name: &str, term: impl Into<Operand<'m>>) {
        self.statement(name, || self.add_term(name, Part::Prior, self.tracer.lift(term)));
    }

    /// The log density of each draw in `x`, to build a term from. It adds nothing by itself.
    pub fn log_density<'m>(
        &'m self,
        x: impl Into<Operand<'m>>,
        distribution: Distribution<'m>,
    ) -> Expr<'m> {
        let x = self.tracer.lift(x);
        match BoundDistribution::broadcast(x, distribution) {
            Ok((mut bound, stretched)) => match bound.label(&self.tracer, x.labels, false) {
                Ok(()) => {
                    let labels = [bound.labels, [None, bound.labels[0]], [None; 2]]
                        [bound.set.shape().rank()];
                    let density = bound.guarded_log_density(stretched);
                    let history = self.tracer.both(stretched.history, bound.history);
                    self.stated.borrow_mut().push(Stated {
                        density: density.id,
                        value: stretched.id,
                        distribution: bound,
                    });
                    density.with_labels(labels).with_history(history)
                }
                Err(fault) => x.fail(fault),
            },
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
            inputs => {
                inputs
                    .iter()
                    .flat_map(|x| x.labels)
                    .for_each(|axis| self.tracer.require_order(axis));
                self.tracer.admit(Derivatives::Supplied);
                Expr::array(operation, &inputs, shape.into())
            }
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
            (Some(shape), None) => {
                let mut axes = items.iter().map(|x| x.labels[1]);
                match axes.try_fold(None, |a, b| self.tracer.common_labels(a, b)) {
                    Ok(axis) => self.tracer.join(items, shape).with_labels([None, axis]),
                    Err(fault) => self.tracer.fail(fault),
                }
            }
            (_, odd) => {
                let odd = odd.unwrap_or(item);
                let remedy = "pass scalars, or vectors of one length, or use `concat`";
                self.tracer.fail(format!("`stack` got {item} and {odd}: {remedy}"))
            }
        }
    }

    /// The elements of all `parts`, end to end in one vector.
    pub fn concat<'m>(&'m self, parts: &[Expr<'m>]) -> Expr<'m> {
        parts.iter().flat_map(|x| x.labels).for_each(|axis| self.tracer.require_order(axis));
        self.tracer.join(parts, Shape::Vector(parts.iter().map(|part| part.len()).sum()))
    }
}

impl Builder {
    pub(super) fn new() -> Self {
        Self {
            tracer: Tracer::new(),
            parameters: RefCell::default(),
            sites: RefCell::default(),
            derived: RefCell::default(),
            stated: RefCell::default(),
            names: RefCell::default(),
            error: RefCell::default(),
        }
    }

    pub(super) fn finish(self) -> Result<Definition> {
        if let Some(error) = self.tracer.shortage.take().or(self.error.into_inner()) {
            return Err(error);
        }
        if let Some(cause) = self.tracer.fault.take() {
            return Err(Error::InvalidModel { variable: None, cause });
        }
        let mut parameters = self.parameters.take();
        for (id, levels) in self.tracer.positional.take() {
            let ancestors = self.tracer.graph.borrow().ancestors([id]);
            for site in self
                .sites
                .borrow()
                .iter()
                .filter(|site| ancestors.binary_search(&site.value).is_ok())
            {
                if let SiteKind::Parameter(place, _) = site.kind {
                    parameters.tie_to(place, levels);
                }
            }
        }
        // Strains come last, so that the user's own quantities keep their places.
        let mut derived = self.derived.take();
        derived.sort_by_key(|(variable, _)| variable.role == Role::Strain);
        Definition::new(self.tracer, parameters, self.sites.take(), derived, self.stated.take())
    }

    /// Runs a statement, and puts its name to a mistake in it or in the expressions that it uses.
    pub(super) fn statement<'m>(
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

    pub(super) fn add_site(&self, site: Site) -> Result<Expr<'_>, Fault> {
        if let Some(flat) =
            site.distribution.as_ref().filter(|x| site.region().is_none() && !x.family.is_proper())
        {
            return Err(format!("{} is improper: use it only as a prior", flat.name()));
        }
        if let Some(distribution) = &site.distribution {
            let how = match site.kind {
                SiteKind::Parameter(..) => Use::Prior,
                SiteKind::Predicted => Use::Prediction,
                _ => Use::Likelihood,
            };
            self.tracer.uses.borrow_mut().push((distribution.history, how));
        }
        let value = self.tracer.expr(site.value);
        self.sites.borrow_mut().push(site);
        Ok(value)
    }

    pub(super) fn add_term(&self, name: &str, part: Part, term: Expr) -> Result<Expr<'_>, Fault> {
        if part == Part::Likelihood && term.is_outer_by_mistake() {
            return Err("a vector of n is combined with an n × 1 matrix, which makes n² observations: take the matrix's `column(0)`, or if all pairs are meant, say so with `reshape((n, 1))`".into());
        }
        let how = if part == Part::Prior { Use::Prior } else { Use::Likelihood };
        self.tracer.uses.borrow_mut().push((term.history, how));
        let (axes, kind) = (self.tracer.axes(term.shape(), term.labels), SiteKind::Term(part));
        self.add_site(Site {
            name: name.into(),
            axes,
            kind,
            value: term.id,
            distribution: None,
            recorded: None,
        })
    }

    /// The distribution of so many draws, or of as many as its arguments make.
    pub(super) fn bind<'m>(
        &'m self,
        count: Option<Axes<'m>>,
        distribution: Distribution<'m>,
    ) -> Result<BoundDistribution, Fault> {
        let mut bound = BoundDistribution::new(&self.tracer, distribution, count.map(|x| x.shape))?;
        // That is more often meant for each element of one draw.
        let is_per_draw = |(&arg, (_, domain)): (&Id, &(_, Domain))| {
            domain.rank() == 0 && self.tracer.expr(arg).shape() != Shape::Scalar
        };
        let arguments = bound.family.arguments();
        if let Some((_, (argument, _))) = bound
            .args
            .iter()
            .zip(&arguments)
            .find(|&x| count.is_none() && bound.set.shape().rank() == 1 && is_per_draw(x))
        {
            return Err(format!(
                "the {argument} of {} is an array, but one draw takes one number: add to the draw or scale it afterwards, or declare several with `params`",
                bound.name()
            ));
        }
        bound.label(
            &self.tracer,
            count.map_or(Ok([None; 2]), |x| x.labels(&self.tracer))?,
            true,
        )?;
        Ok(bound)
    }

    fn parameter<'m>(
        &'m self,
        name: &str,
        count: Option<Axes<'m>>,
        prior: Distribution<'m>,
    ) -> Result<Expr<'m>, Fault> {
        let (prior, restriction, order) = prior.into_prior();
        let prior = self.bind(count, prior)?;
        let (axes, labels) = (self.tracer.axes(prior.shape, prior.labels), prior.labels);
        Ok(self.declare(name, axes, prior, restriction, order)?.with_labels(labels))
    }

    pub(super) fn declare<'m>(
        &'m self,
        name: &str,
        axes: Vec<Axis>,
        prior: BoundDistribution,
        restriction: Option<[Operand<'m>; 2]>,
        order: Order,
    ) -> Result<Expr<'m>, Fault> {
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
        self.parameters.replace(parameters.with(name, axes.clone(), constraint));
        self.add_site(Site {
            name: name.into(),
            axes,
            kind,
            value: x.id,
            distribution: Some(prior),
            recorded: None,
        })
    }
}
