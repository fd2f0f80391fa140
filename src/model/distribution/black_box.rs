//! A likelihood that is a function of the user's own.

use std::sync::Arc;

use super::family::*;
use crate::math::vector::add_scaled;
use crate::model::operation::Derivatives;
use crate::model::{Adjoints, Inputs, Operation, Shape};

type Density = dyn Fn(&[f64], &[f64], &mut [f64]) -> f64 + Send + Sync;
type Simulator = dyn Fn(&[f64], &mut [f64], &mut Generator) + Send + Sync;

/// A distribution from plain functions, which a model can [`observe`](crate::model::Builder::observe)
/// like any other. They get one draw and its arguments as slices.
///
/// Without a gradient the whole model has none, and is sampled as a plain closure would be.
///
/// ```
/// use ergodic::prelude::*;
///
/// let waits = BlackBox::new(|y, args| args[0].ln() - args[0] * y[0])
///     .simulated_by(|args, y, rng| y[0] = -rng.random::<f64>().ln() / args[0]);
/// let model = Model::build(|m| {
///     let rate = m.param("rate", gamma(2.0, 1.0));
///     m.observe("wait", [0.3, 1.2, 0.5], waits.of(m.stack(&[rate])));
/// })?;
/// let chain = sample(&model).seed(1).run()?;
/// assert!((chain.eap()["rate"] - 5.0 / 3.0).abs() < 0.15);
/// assert!(chain.posterior_predictive(&model)?.median()["wait[0]"] > 0.0);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct BlackBox {
    density: Arc<Density>,
    derivatives: Derivatives,
    simulator: Option<Arc<Simulator>>,
    set: Set,
}

impl BlackBox {
    /// From the log density of a draw, given the draw and the arguments. It must give the same
    /// result each time, so a simulator within it needs a fixed seed.
    pub fn new(log_density: impl Fn(&[f64], &[f64]) -> f64 + Send + Sync + 'static) -> Self {
        Self {
            derivatives: Derivatives::Absent,
            ..Self::with_gradient(move |y, args, _| log_density(y, args))
        }
    }

    /// From a log density that also writes its derivative by each argument, over zeros.
    pub fn with_gradient(
        log_density: impl Fn(&[f64], &[f64], &mut [f64]) -> f64 + Send + Sync + 'static,
    ) -> Self {
        Self {
            density: Arc::new(log_density),
            derivatives: Derivatives::Supplied,
            simulator: None,
            set: Set::Real,
        }
    }

    /// Gives it a function that writes a draw, given the arguments. Without one, predictions are NaN.
    pub fn simulated_by(
        self,
        simulator: impl Fn(&[f64], &mut [f64], &mut Generator) + Send + Sync + 'static,
    ) -> Self {
        Self { simulator: Some(Arc::new(simulator)), ..self }
    }

    /// Makes one draw a vector of this length, such as a whole data set. Otherwise it is one number.
    pub fn of_length(self, len: usize) -> Self {
        Self { set: Set::Vector(len), ..self }
    }

    /// The distribution with these arguments: one vector for all draws, or a matrix with a row for each.
    pub fn of<'m>(&self, args: impl Into<Operand<'m>>) -> Distribution<'m> {
        Distribution::new(self.clone(), [args.into()]).at_least(self.set.shape().len(), 1)
    }
}

impl Family for BlackBox {
    fn name(&self) -> String {
        "a black box".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("argument", Domain::RealVector)]
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        Support { set: self.set, ..Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        // No derivative is given by the draw itself.
        let varies = x.tracer.graph.borrow()[x.id].continuous.is_some();
        x.tracer.admit(if varies { Derivatives::Absent } else { self.derivatives });
        Expr::array(
            self.clone(),
            &[x, args[0]],
            x.shape().outer(self.set.shape().rank()).unwrap_or(Shape::Scalar),
        )
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        out.fill(f64::NAN);
        self.simulator.iter().for_each(|simulator| simulator(args[0], out, rng));
    }
}

/// The room holds each draw's gradient.
impl Operation for BlackBox {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result.fill(0.0);
        let (draws, width) = (inputs[0].chunks(self.set.shape().len()), inputs.shape(1).width());
        let (densities, slopes) = result.split_at_mut(draws.len());
        let each = draws.zip(inputs[1].chunks(width).cycle()).zip(slopes.chunks_mut(width));
        each.zip(densities)
            .for_each(|(((y, args), slopes), out)| *out = (self.density)(y, args, slopes));
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (Some(by_args), width) = (to.of(1), inputs.shape(1).width()) else { return };
        let slopes = result[result.len() - self.room(inputs)..].chunks(width);
        for (draw, (slopes, &seed)) in slopes.zip(&*seed).enumerate().filter(|x| *x.1.1 != 0.0) {
            let first = draw * width % by_args.len();
            add_scaled(&mut by_args[first..][..width], seed, slopes);
        }
    }

    fn room(&self, inputs: &Inputs) -> usize {
        inputs.shape(0).len() / self.set.shape().len() * inputs.shape(1).width()
    }
}
