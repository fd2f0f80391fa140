//! What a model's graph can tell warm-up.

use serde::{Deserialize, Serialize};

use super::effects::Effects;
use super::{LogDensity, Parameters};
use crate::Generator;

/// The graph of a [`Model`](crate::model::Model), as warm-up reads it.
///
/// It only ever shapes starts and proposals. A density that wraps a model, and leaves its log
/// density as it is, should [pass it on](LogDensity::structure).
pub struct Structure<'a> {
    graph: &'a mut dyn Graphical,
}

impl<'a> Structure<'a> {
    pub(crate) fn new(graph: &'a mut dyn Graphical) -> Self {
        Self { graph }
    }

    pub(crate) fn properties(&self) -> &dyn Properties {
        self.graph
    }

    pub(crate) fn costs(&self) -> &dyn Costs {
        self.graph
    }

    pub(crate) fn starts(self) -> &'a mut dyn StartSource {
        self.graph
    }

    pub(crate) fn terms(self) -> &'a mut dyn Terms {
        self.graph
    }

    pub(crate) fn latent(&self) -> &dyn LatentEffects {
        self.graph
    }

    pub(crate) fn angles(self) -> &'a mut dyn Angles {
        self.graph
    }
}

/// The parts of a hierarchy, each as the ascending places of its parameters.
pub(crate) struct Hierarchy {
    /// Those whose spread others set.
    pub groups: Vec<usize>,
    /// The groups, and the plain coefficients beside them.
    pub effects: Vec<usize>,
    /// The hyperparameters that set the groups' spread.
    pub scales: Vec<usize>,
    /// Whether the groups are squeezed together as a scale goes to 0, which makes a funnel as the model is written.
    pub has_neck: bool,
    /// Whether some groups have a mixture for their prior, so that each may belong to another component.
    pub has_mixed_prior: bool,
    /// Whether each argument of a distribution is a link of one linear predictor, and each likelihood is unimodal.
    /// Given the hyperparameters, only a prior can then give an effect several modes.
    pub is_regression: bool,
}

impl Hierarchy {
    /// All parameters but the effects.
    pub fn hyperparameters(&self, all: &Parameters) -> impl Iterator<Item = usize> {
        (0..all.variables().len()).filter(|place| self.effects.binary_search(place).is_err())
    }
}

/// What a graph shows that rules out, or points to, a cause of trouble. Without a graph all is false.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Facts {
    /// No prior is flat, and the user has added no term to them.
    pub has_proper_priors: bool,
    pub has_ode: bool,
}

impl Facts {
    pub fn of(density: &mut dyn LogDensity) -> Self {
        density.structure().map(|graph| graph.properties().facts()).unwrap_or_default()
    }
}

/// All that a [`Structure`] offers. Each answer is computed on demand, as some need a compiled graph.
pub(crate) trait Graphical:
    Properties + Costs + StartSource + Terms + LatentEffects + Angles
{
}

/// What the graph shows of the priors and of the density's smoothness.
pub(crate) trait Properties {
    fn facts(&self) -> Facts;

    /// Whether the prior of the parameter at this place has no finite integral.
    fn has_flat_prior(&self, variable: usize) -> bool;

    /// The continuous parameters that pass through a comparison or `floor`, by their places.
    fn stepped(&self) -> Vec<usize>;

    /// Whether any derivative in the graph is the user's own.
    fn has_supplied_derivatives(&self) -> bool;
}

/// The time and the memory that an evaluation takes.
pub(crate) trait Costs {
    /// The rough cost of a gradient, in simple operations.
    fn gradient(&self) -> f64;

    /// The numbers that each copy works in.
    fn room(&self) -> usize;
}

/// Where chains and the search for modes can start.
pub(crate) trait StartSource {
    /// Draws each parameter from its prior where that can be done, and leaves the others.
    fn draw(&mut self, values: &mut [f64], rng: &mut Generator);

    /// The density with one of its mixtures replaced by one component, for each such choice.
    fn components(&self) -> Vec<Box<dyn LogDensity>>;
}

/// The log density as a sum of terms. Elements are indices among the values.
pub(crate) trait Terms {
    /// The terms that an element enters, each by a number of its own.
    fn terms_of(&self, element: usize) -> Vec<usize>;

    /// The density with all integers summed out, if that is cheap. It ignores their values.
    /// Integers of different `groups` must share no term.
    fn summed(&mut self, groups: &[Vec<usize>]) -> Option<&mut dyn LogDensity>;
}

/// The split of the parameters into effects and hyperparameters.
pub(crate) trait LatentEffects {
    /// `None` unless a hyperparameter sets the spread of several other parameters.
    fn hierarchy(&self) -> Option<Hierarchy>;

    /// As [`Hierarchy::is_regression`], whether or not there is a hierarchy.
    fn is_regression(&self) -> bool;

    /// The effects, if there is a hierarchy or there are many. The parameters at the places `left_out`
    /// are not among them.
    ///
    /// Given some values as a `reference`, effects may have links, and predictors may be tangents there.
    fn effects(&self, left_out: &[usize], reference: Option<&[f64]>) -> Option<Effects>;
}

/// Where the circle of each angle is cut.
pub(crate) trait Angles {
    /// Sets the [centres](super::Parameters::centres) of the angles.
    fn set_centres(&mut self, centres: &[f64]);
}
