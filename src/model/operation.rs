//! Operations of several arrays with an array result.

use std::any::{Any, TypeId};
use std::hash::{Hash, Hasher};
use std::ops::Index;
use std::sync::Arc;

use super::Shape;
use super::values::Place;

/// A function of some arrays, with its reverse-mode derivative, for
/// [`Builder::apply`](super::Builder::apply). Sums, products and factorisations are these too.
///
/// Matrices are stored row by row. To reject a point, write NaN.
///
/// ```
/// use ergodic::model::{Adjoints, Inputs, Operation};
/// use ergodic::prelude::*;
///
/// /// A polynomial with some coefficients, at some points.
/// struct Polynomial;
///
/// impl Operation for Polynomial {
///     fn forward(&self, inputs: &Inputs, result: &mut [f64]) {
///         for (y, x) in result.iter_mut().zip(&inputs[1]) {
///             *y = inputs[0].iter().rfold(0.0, |sum, c| sum * x + c);
///         }
///     }
///     fn pull_back(&self, inputs: &Inputs, _: &[f64], seed: &mut [f64], to: &mut Adjoints) {
///         for (i, (seed, x)) in seed.iter().zip(&inputs[1]).enumerate() {
///             for (k, c) in (0..).zip(&inputs[0]) {
///                 to.add(0, k as usize, seed * x.powi(k));
///                 to.add(1, i, seed * c * f64::from(k) * x.powi((k - 1).max(0)));
///             }
///         }
///     }
/// }
///
/// let curve = Model::build(|m| {
///     let c = m.params("c", 2, normal(0.0, 9.0));
///     let fit = m.apply(Polynomial, &[c, m.data([0.0, 1.0, 2.0])], 3);
///     m.observe("y", [1.0, 3.0, 5.0], normal(fit, 0.1));
/// })?;
/// assert!((sample(&curve).seed(1).run()?.eap()["c[1]"] - 2.0).abs() < 0.01);
/// # Ok::<(), ergodic::Error>(())
/// ```
pub trait Operation: Any + Send + Sync {
    /// Writes every element of the result. The slice is longer than that by the
    /// [`room`](Self::room), if you ask for any.
    fn forward(&self, inputs: &Inputs, result: &mut [f64]);

    /// Given `seed`, the derivative of the log density by each element of the result, adds its
    /// derivative by each element of the inputs to `adjoints`.
    ///
    /// `result` is as `forward` left it, room included. `seed` is as long, and may be overwritten.
    fn pull_back(&self, inputs: &Inputs, result: &[f64], seed: &mut [f64], adjoints: &mut Adjoints);

    /// How many numbers `forward` needs after the result, to work in or to keep for `pull_back`.
    fn room(&self, _inputs: &Inputs) -> usize {
        0
    }

    /// Roughly the nanoseconds that both passes take, if that is far more than one for each number
    /// read and written. Warm-up weighs its choices by it, so it must not be a measurement.
    fn cost(&self, _inputs: &Inputs) -> usize {
        0
    }

    /// Why it may write NaN, and the remedy, for a message about a point where it has.
    fn failure(&self) -> Option<String> {
        None
    }

    /// Says more than [`failure`](Self::failure) does, for an operation that can fail in several ways.
    #[doc(hidden)]
    fn failure_at(&self, _inputs: &Inputs) -> Option<String> {
        self.failure()
    }
}

/// The least that can be said of the derivatives in a graph.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Derivatives {
    #[default]
    Exact,
    /// Some are the user's own.
    Supplied,
    Absent,
}

/// The arguments of an [`Operation`]: `inputs[0]` is the elements of the first.
pub struct Inputs<'a> {
    pub(super) places: &'a [(Place, Shape)],
    pub(super) values: &'a [f64],
}

impl Inputs<'_> {
    /// The shape of an input. It is all that [`Operation::room`] and [`Operation::cost`] may look at.
    pub fn shape(&self, input: usize) -> Shape {
        self.places[input].1
    }
}

impl Index<usize> for Inputs<'_> {
    type Output = [f64];

    #[inline]
    fn index(&self, input: usize) -> &[f64] {
        self.places[input].0.read(self.values)
    }
}

/// The derivatives of the log density by the inputs of an [`Operation`], to be added to.
pub struct Adjoints<'a> {
    pub(super) places: &'a [(Place, Shape)],
    pub(super) adjoints: &'a mut [f64],
}

impl Adjoints<'_> {
    /// Those by the elements of an input; `None` if it is data, for which none are wanted.
    #[inline]
    pub fn of(&mut self, input: usize) -> Option<&mut [f64]> {
        let place = &self.places[input].0;
        place.active.then(|| &mut self.adjoints[place.slot..][..place.len])
    }

    /// Adds to that by one element of an input, if it is wanted.
    #[inline]
    pub fn add(&mut self, input: usize, element: usize, derivative: f64) {
        self.of(input).into_iter().for_each(|adjoints| adjoints[element] += derivative);
    }
}

/// An operation in a graph. Two are the same if they are one value, or of one type with no fields.
#[derive(Clone)]
pub(super) struct Applied(pub Arc<dyn Operation>);

impl Applied {
    pub fn kind(&self) -> TypeId {
        (&*self.0 as &dyn Any).type_id()
    }
}

impl PartialEq for Applied {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || size_of_val(&*self.0) == 0 && self.kind() == other.kind()
    }
}

impl Hash for Applied {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.kind().hash(state);
    }
}
