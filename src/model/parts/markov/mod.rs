//! Hidden Markov models.

mod sweeps;

use self::sweeps::{Chance, Filter, Logarithm, is_well_connected};
use super::within;
use crate::Generator;
use crate::math::variates::pick;
use crate::math::vector::add_scaled;
use crate::model::Shape::{Matrix, Scalar, Vector};
use crate::model::distribution::Domain;
use crate::model::graph::Op;
use crate::model::plan::Part;
use crate::model::{Adjoints, Builder, Expr, Inputs, Operand, Operation};

impl Builder {
    /// Adds the likelihood of a hidden Markov model, with its states summed out.
    ///
    /// `first` has the probability of each state at the first step, and row i of `transition` those
    /// that follow state i. `log_emissions` has a row for each step, with the log density of its data
    /// under each state; a step without data is a row of zeros.
    ///
    /// `transition` is one k × k matrix, or one for each of the n steps, stacked into n·k × k as by
    /// [`step_matrices`](Self::step_matrices). That of step t leads from the state at step t − 1 to the state
    /// at step t, so that of step 0 has no effect.
    ///
    /// It returns the probability of each state at each step, given all the data, for
    /// [`derived`](Self::derived). A prediction draws a whole path under `name`.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let y = [0.1, -0.4, 0.3, 3.2, 2.7, 3.1, 0.2];
    /// let model = Model::build(|m| {
    ///     let moves = m.params("moves", 2, dirichlet([1.0, 1.0]));
    ///     let emissions = m.log_density(m.data(y).reshape((7, 1)), normal([0.0, 3.0], 0.5));
    ///     m.derived("chance", m.hidden_markov("state", [0.5, 0.5], moves, emissions));
    /// })?;
    /// let chain = sample(&model).seed(1).run()?;
    /// assert!(chain.eap()["chance[4,1]"] > 0.99);
    /// assert_eq!(chain.posterior_predictive(&model)?.median()["state[6]"], 0.0);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn hidden_markov<'m>(
        &'m self,
        name: &str,
        first: impl Into<Operand<'m>>,
        transition: impl Into<Operand<'m>>,
        log_emissions: impl Into<Operand<'m>>,
    ) -> Expr<'m> {
        self.statement(name, || {
            let [first, transition, emissions] = [first.into(), transition.into(), log_emissions.into()].map(|x| self.tracer.lift(x));
            let shapes = [first, transition, emissions].map(Expr::shape);
            let (steps, states) = (shapes[2].rows(), shapes[0].width());
            let fits = |matrices: usize| shapes == [Vector(states), Matrix(matrices * states, states), Matrix(steps, states)];
            if !(fits(1) || fits(steps)) || steps * states == 0 {
                let [first, transition, emissions] = shapes;
                return Err(format!("the first probabilities are {first}, the transitions {transition} and the emissions {emissions}: for k states and n steps give k, k × k and n × k, or {} × {states} transitions for a matrix at each step", steps * states));
            }
            let labels = emissions.labels;
            let first = within(Domain::Simplex, "the first distribution", first);
            let transition = within(Domain::Simplex, "a row of the transition matrix", transition);
            let inputs = [first, transition, emissions];
            self.add_term(name, Part::Likelihood, Expr::array(Marginal, &inputs, Scalar))?;
            // An impossible emission is as good as a very unlikely one, and arguments must be finite.
            let args = [first, transition, emissions.max(-1e300)];
            self.hidden((name, self.tracer.axes(Vector(steps), [None, labels[0]])), None, &args, draw_path)?;
            Ok(Expr::array(Smoothed, &inputs, shapes[2]).with_labels(labels))
        })
    }
}

/// Runs `$work` with a `$filter` in plain probabilities if none can underflow, and else in logarithms.
/// The commonest numbers of states are compiled apart, which unrolls the loops.
macro_rules! with_filter {
    ($first:expr, $transition:expr, |$filter:ident| $work:expr) => {{
        let (first, transition) = ($first, $transition);
        let matrix = first.len() * first.len();
        if transition.len() == matrix {
            with_filter!(@ false, transition, first, transition, $filter, $work)
        } else {
            with_filter!(@ true, &transition[matrix..], first, transition, $filter, $work)
        }
    }};
    (@ $varies:literal, $used:expr, $first:ident, $transition:ident, $filter:ident, $work:expr) => {
        match $first.len() {
            _ if !is_well_connected($used) => with_filter!(@@ Logarithm, 0, $varies, $first, $transition, $filter, $work),
            2 => with_filter!(@@ Chance, 2, $varies, $first, $transition, $filter, $work),
            3 => with_filter!(@@ Chance, 3, $varies, $first, $transition, $filter, $work),
            _ => with_filter!(@@ Chance, 0, $varies, $first, $transition, $filter, $work),
        }
    };
    (@@ $scale:ty, $states:literal, $varies:literal, $first:ident, $transition:ident, $filter:ident, $work:expr) => {{
        let $filter = Filter::<$scale, $states, $varies>::new($first, $transition);
        $work
    }};
}

/// The log likelihood.
struct Marginal;

impl Operation for Marginal {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        result[0] = with_filter!(&inputs[0], &inputs[1], |filter| filter
            .forward(&inputs[2], &mut result[1..]));
    }

    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        with_filter!(&inputs[0], &inputs[1], |filter| filter
            .backward(&result[1..], &mut seed[1..]));
        add_slopes(inputs, &seed[1..], seed[0], to);
    }

    fn room(&self, inputs: &Inputs) -> usize {
        sweeps::room(inputs.shape(2).len(), inputs.shape(0).len(), inputs.shape(1).len())
    }

    fn cost(&self, inputs: &Inputs) -> usize {
        inputs.shape(2).len() * inputs.shape(0).len()
    }

    fn failure(&self) -> Option<String> {
        Some("the first probabilities or a row of the transitions are negative or do not sum to 1, or an emission is NaN: end each row with 1 less the rest, or take its `softmax`".into())
    }
}

pub(super) fn each_step_of(op: &Op) -> Option<Op> {
    op.is::<Marginal>().then(|| Op::array(EachStep))
}

/// Whether it gives the probabilities of hidden states, which depend on the data of later steps.
pub(in crate::model) fn is_smoothed(op: &Op) -> bool {
    op.is::<Smoothed>()
}

/// The log density of each step's data, given those before it.
struct EachStep;

impl Operation for EachStep {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (out, room) = result.split_at_mut(inputs.shape(2).rows());
        with_filter!(&inputs[0], &inputs[1], |filter| filter
            .write_each_step(&inputs[2], room, out));
    }

    /// Only scores use it, and their model says that it has no gradient.
    fn pull_back(&self, _: &Inputs, _: &[f64], _: &mut [f64], _: &mut Adjoints) {}

    fn room(&self, inputs: &Inputs) -> usize {
        Marginal.room(inputs)
    }
}

/// The probability of each state at each step.
struct Smoothed;

impl Operation for Smoothed {
    fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
        let (out, room) = result.split_at_mut(inputs[2].len());
        let (filtered, smoothed) = room.split_at_mut(room.len() / 2);
        with_filter!(&inputs[0], &inputs[1], |filter| {
            filter.forward(&inputs[2], filtered);
            filter.backward(filtered, smoothed);
        });
        out.copy_from_slice(&smoothed[..out.len()]);
    }

    /// They are the gradient of the likelihood by the emissions, so this is a product with its
    /// Hessian: the change in the whole gradient as the emissions move along the seed.
    fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
        let (len, room) = (inputs[2].len(), Marginal.room(inputs));
        let step = 1e-5 / seed[..len].iter().fold(0.0, |most, x| x.abs().max(most));
        for step in [step, -step] {
            let emissions =
                Vec::from_iter(inputs[2].iter().zip(&*seed).map(|(x, seed)| x + step * seed));
            let (mut filtered, mut slopes) = (vec![0.0; room], vec![0.0; room]);
            with_filter!(&inputs[0], &inputs[1], |filter| {
                filter.forward(&emissions, &mut filtered);
                filter.backward(&filtered, &mut slopes);
            });
            add_slopes(inputs, &slopes, 0.5 / step, to);
        }
    }

    fn room(&self, inputs: &Inputs) -> usize {
        2 * Marginal.room(inputs)
    }
}

/// Adds a multiple of the likelihood's gradient, as a backward sweep has left it.
fn add_slopes(inputs: &Inputs, slopes: &[f64], weight: f64, to: &mut Adjoints) {
    let (smoothed, rest) = slopes.split_at(inputs[2].len());
    for (k, first) in inputs[0].iter().enumerate().filter(|x| *x.1 > 0.0) {
        to.add(0, k, weight * smoothed[k] / first);
    }
    for (input, slopes) in [(1, &rest[..inputs[1].len()]), (2, smoothed)] {
        to.of(input).into_iter().for_each(|adjoints| add_scaled(adjoints, weight, slopes));
    }
}

/// Filters forwards and samples backwards. Without the data, it is the chain's own path.
fn draw_path(args: &[&[f64]], is_given_data: bool, path: &mut [f64], rng: &mut Generator) {
    let (first, transition, states) = (args[0], args[1], args[0].len());
    let emissions = Vec::from_iter(args[2].iter().map(|x| if is_given_data { *x } else { 0.0 }));
    let mut filtered = vec![0.0; sweeps::room(emissions.len(), states, transition.len())];
    with_filter!(first, transition, |filter| {
        filter.forward(&emissions, &mut filtered);
        let (mut next, mut chances) = (None, vec![0.0; states]);
        for (step, (state, row)) in path.iter_mut().zip(filtered.chunks(states)).enumerate().rev() {
            filter.chances_before(next, step, row, &mut chances);
            *state = *next.insert(pick(chances.iter().copied(), rng).unwrap_or(0)) as f64;
        }
    });
}
