//! The distributions of a [`Model`](super::Model), for priors and likelihoods alike.
//!
//! Each argument is a number, [`Data`](super::Data) or an [`Expr`](super::Expr), and arrays give
//! each element its own distribution. Log densities keep their normalising constants. A constant
//! argument that is invalid is an error when the model is built; one that depends on parameters
//! rejects the points where it is invalid.

mod batch;
mod bound;
mod count_variates;
mod domain;
mod family;
mod gaps;
pub(super) mod variates;

mod beta;
mod beta_binomial;
mod binomial;
mod black_box;
mod categorical;
mod censored;
mod dirichlet;
mod discrete_uniform;
mod exp_modified_normal;
mod exponential;
mod extreme_value;
mod flat;
mod gamma;
mod gumbel;
mod half;
mod icar;
mod inverse_gamma;
mod laplace;
mod lkj;
mod log_normal;
mod logistic;
mod mass;
mod mixture;
mod multinomial;
mod multivariate_normal;
mod negative_binomial;
mod normal;
mod ordered_logistic;
mod ordered_probit;
mod poisson;
mod series;
mod skew_normal;
mod sparse_normal;
mod student_t;
mod sum_to_zero;
mod truncated;
mod uniform;
mod von_mises;
mod weibull;
mod zero_inflated;

use std::ops::Range;
use std::sync::Arc;

pub use beta::beta;
pub use beta_binomial::beta_binomial;
pub use binomial::{bernoulli, bernoulli_logit, binomial, binomial_logit};
pub use black_box::BlackBox;
pub use categorical::{categorical, categorical_logit};
pub use dirichlet::dirichlet;
pub use discrete_uniform::discrete_uniform;
pub use exp_modified_normal::exp_modified_normal;
pub use exponential::exponential;
pub use extreme_value::{generalised_extreme_value, generalised_pareto};
pub use flat::{flat, half_flat};
pub use gamma::gamma;
pub use gumbel::gumbel;
pub use half::{half_cauchy, half_normal, half_student_t};
pub use icar::{Neighbours, icar};
pub use inverse_gamma::inverse_gamma;
pub use laplace::laplace;
pub use lkj::lkj_cholesky;
pub use log_normal::log_normal;
pub use logistic::logistic;
pub use mixture::mixture;
pub use multinomial::multinomial;
pub use multivariate_normal::{multivariate_normal, multivariate_normal_cholesky};
pub use negative_binomial::negative_binomial;
pub use normal::normal;
pub use ordered_logistic::ordered_logistic;
pub use ordered_probit::ordered_probit;
pub use poisson::{poisson, poisson_log};
pub use series::{ar1, gaussian_walk, seasonal, second_order_walk};
pub use skew_normal::skew_normal;
pub use sparse_normal::multivariate_normal_sparse;
pub use student_t::{cauchy, student_t};
pub use sum_to_zero::sum_to_zero_normal;
pub use uniform::uniform;
pub use von_mises::von_mises;
pub use weibull::weibull;

pub(super) use binomial::by_log_odds;
pub(super) use bound::BoundDistribution;
pub use domain::Domain;
pub use family::{Family, Set, Support};

pub(super) use censored::uncensored_bounds;
pub(super) use domain::SEMIDEFINITE_TOLERANCE;
pub(super) use gaps::{Conditional, JointNormal, filled, stacked};
pub(super) use icar::unit_icar;
pub(super) use multivariate_normal::{conditionals, each_given_earlier};

use super::Factor;
use super::expr::{Fault, Operand};

/// A distribution with its arguments, to give to a statement of a model.
///
/// ```
/// use ergodic::prelude::*;
///
/// Model::build(|m| {
///     let means = m.params("means", 2, normal(0.0, 5.0).sorted());
///     let scale = m.param("scale", normal(1.0, 1.0).truncated(0.0, f64::INFINITY));
///     let groups = [normal(means.at(0), scale), normal(means.at(1), scale)];
///     m.observe("y", [-1.2, 0.3, 4.0], mixture([0.5, 0.5], groups).censored(-4.0, 4.0));
/// })?;
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Distribution<'m> {
    family: Arc<dyn Family>,
    args: Vec<Operand<'m>>,
    restriction: Option<[Operand<'m>; 2]>,
    order: Order,
    /// The labels of a draw's own elements.
    labels: Option<Factor<'m>>,
    recording: Recording<'m>,
    /// A mistake in how it was put together.
    fault: Option<Fault>,
}

/// What only data can have.
#[derive(Clone, Default)]
pub(super) struct Recording<'m> {
    pub weights: Option<Operand<'m>>,
    pub counts: Option<Operand<'m>>,
    /// Whether each value is only an upper bound on the truth, and whether only a lower one.
    pub censored: [Option<Operand<'m>>; 2],
    /// The upper ends of intervals, whose lower ends are the values.
    pub uppers: Option<Operand<'m>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Any,
    Ordered,
    Sorted,
}

impl<'m> Distribution<'m> {
    /// Confines a parameter to a narrower range, and adds no term to the density.
    ///
    /// A bound may be infinite, or depend on earlier parameters. The prior is then no longer
    /// normalised, so prior draws and evidence are refused; [`truncated`](Self::truncated) keeps
    /// them. It goes after any other modifier, and only once.
    pub fn restricted(
        mut self,
        lower: impl Into<Operand<'m>>,
        upper: impl Into<Operand<'m>>,
    ) -> Self {
        if self.restriction.replace([lower.into(), upper.into()]).is_some() {
            self.fault = Some("it is restricted twice: give both bounds in one call".into());
        }
        self
    }

    /// Confines a vector of parameters, or each row of a matrix, to increasing order, and adds no
    /// term to the density. As with [`restricted`](Self::restricted), the prior is no longer
    /// normalised; [`sorted`](Self::sorted) keeps it so.
    pub fn ordered(self) -> Self {
        Self { order: Order::Ordered, ..self }
    }

    /// The prior of independent draws from one distribution, put in increasing order: the density
    /// of [`ordered`](Self::ordered), times the k! that normalises it.
    pub fn sorted(self) -> Self {
        Self { order: Order::Sorted, ..self }
    }

    /// Labels the elements of a draw that is a vector or a square matrix, as the years of a walk.
    /// A draw whose arguments have labels takes those by itself.
    pub fn labelled(self, labels: Factor<'m>) -> Self {
        Self { labels: Some(labels), ..self }
    }

    /// Makes each row stand for so many like observations, 0 or more. Everything then comes out as
    /// if each row were written out that often, while a fit and its cross-validation cost only as
    /// much as the rows.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let model = Model::build(|m| {
    ///     let rate = m.param("rate", gamma(1.0, 1.0));
    ///     m.observe("goals", [0, 1, 2, 3, 4], poisson(rate).counted([22, 33, 25, 13, 7]));
    /// })?;
    /// let chain = sample(&model).seed(1).run()?;
    /// assert!(chain.loo(&model)?.to_string().contains("100 observations"));
    /// assert_eq!(chain.posterior_predictive(&model)?.names().len(), 100);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn counted(mut self, counts: impl Into<Operand<'m>>) -> Self {
        self.recording.counts = Some(counts.into());
        self
    }

    /// Multiplies each observation's log likelihood by its weight, which is 0 or more. It stays one
    /// observation: cross-validation leaves it out whole, and it has one replicate, which the
    /// predictive plot weights. For numbers of like rows, use [`counted`](Self::counted).
    ///
    /// Survey weights should first be scaled to a mean of 1, or they overstate what is known.
    pub fn weighted(mut self, weights: impl Into<Operand<'m>>) -> Self {
        self.recording.weights = Some(weights.into());
        self
    }

    /// The distribution of a [`Family`] with these arguments, in the order that it names them.
    pub fn new(family: impl Family, args: impl Into<Vec<Operand<'m>>>) -> Self {
        let (family, args) = (Arc::new(family), args.into());
        Self {
            family,
            args,
            restriction: None,
            order: Order::Any,
            labels: None,
            recording: Recording::default(),
            fault: None,
        }
    }

    /// A distribution that is built on others, each given with the place of its arguments. Its own
    /// come before theirs.
    fn of_parts<F: Family>(
        mut args: Vec<Operand<'m>>,
        parts: impl IntoIterator<Item = Self>,
        family: impl FnOnce(Vec<(Arc<dyn Family>, Range<usize>)>) -> F,
    ) -> Self {
        let (mut families, mut fault) = (Vec::new(), None);
        for part in parts {
            fault = fault.or(part.fault.clone()).or(part.misplaced());
            families.push((part.family, args.len()..args.len() + part.args.len()));
            args.extend(part.args);
        }
        Self { fault, ..Self::new(family(families), args) }
    }

    /// One that shares out the mass of its parts.
    fn compound<F: Family>(
        args: Vec<Operand<'m>>,
        parts: impl IntoIterator<Item = Self>,
        family: impl FnOnce(Vec<(Arc<dyn Family>, Range<usize>)>) -> F,
    ) -> Self {
        let parts = Vec::from_iter(parts);
        let fault = match parts.iter().all(|part| part.family.is_proper()) {
            true => parts.is_empty().then_some("the mixture is empty: give it a component"),
            false => Some("a flat prior has no mass to share out: use `restricted`"),
        };
        let whole = Self::of_parts(args, parts, family);
        Self { fault: fault.map(Fault::from).or(whole.fault), ..whole }
    }

    /// Refuses a vector that is too short.
    fn at_least(mut self, len: usize, least: usize) -> Self {
        if len < least {
            self.fault = Some(format!(
                "the length of {} is {len}: give {least} or more",
                self.family.name()
            ));
        }
        self
    }

    fn misplaced(&self) -> Option<Fault> {
        self.recording.misplaced().or_else(|| self.only_for_priors())
    }

    fn only_for_priors(&self) -> Option<Fault> {
        (self.restriction.is_some() || self.order != Order::Any).then(|| {
            "`restricted`, `ordered` and `sorted` apply only to a parameter's prior, and come \
             last: use `truncated` elsewhere"
                .into()
        })
    }

    /// The distribution, where it is not a prior.
    pub(super) fn plain(self) -> Result<Self, Fault> {
        self.misplaced().map_or(Ok(self), Err)
    }

    /// The distribution of some data, and how they were recorded.
    pub(super) fn into_likelihood(mut self) -> (Self, Recording<'m>) {
        let recording = std::mem::take(&mut self.recording);
        (self, recording)
    }

    pub(super) fn into_prior(mut self) -> (Self, Option<[Operand<'m>; 2]>, Order) {
        self.fault = self.fault.or(self.recording.misplaced());
        let (restriction, order) = (self.restriction.take(), self.order);
        (self, restriction, order)
    }
}

impl Recording<'_> {
    fn misplaced(&self) -> Option<Fault> {
        (self.weights.is_some() || self.counts.is_some() || self.uppers.is_some() || self.censored.iter().any(Option::is_some)).then(|| {
            "`counted`, `weighted`, `right_censored`, `left_censored` and `interval_censored` apply only in `observe`, and come last: leave them out elsewhere".into()
        })
    }
}
