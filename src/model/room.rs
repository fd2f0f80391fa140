//! The memory that it takes to evaluate a model.

use super::Model;
use super::definition::Definition;
use super::expr::SMALLER_MODEL;
use super::plan::Plan;
use crate::Result;
use crate::memory::{NUMBERS_PER_NAME, require_room};

/// A graph that computes fewer numbers is taken to need them all, so that no plan is compiled early.
const SMALL_GRAPH: usize = 1 << 18;

impl Plan {
    /// The numbers in its workspace: a value and an adjoint for each slot.
    pub fn room(&self) -> usize {
        2 * self.slots()
    }
}

impl Definition {
    /// The numbers in the workspace of the largest of its plans.
    pub(super) fn working_room(&self) -> usize {
        let computed = (0..self.graph.len()).filter(|&id| !self.graph[id].args.is_empty());
        let computed: usize = computed.map(|id| self.graph[id].len()).sum();
        if computed < SMALL_GRAPH {
            return 2 * computed;
        }
        self.density_plan().room().max(self.derived_plan().room())
    }

    /// Checks that one copy can be evaluated, and its quantities named.
    pub(super) fn require_room(&self) -> Result<()> {
        let quantities =
            self.parameters.len() + self.derived.iter().map(|x| x.0.values.len()).sum::<usize>();
        require_room(
            self.working_room() + NUMBERS_PER_NAME * quantities,
            "the model",
            SMALLER_MODEL,
        )
    }
}

impl Model {
    /// The numbers that a copy works in, to give its density.
    pub(crate) fn working_room(&self) -> usize {
        self.definition.working_room()
    }

    /// The numbers that a copy works in, to draw its outcomes too.
    pub(crate) fn drawing_room(&self) -> usize {
        let model = &*self.definition;
        let outcomes = (0..model.sites.len()).filter(|&site| model.sites[site].is_outcome());
        let plans = outcomes.filter_map(|site| model.distribution(site));
        plans.map(|(_, plan)| plan.room()).fold(model.working_room(), usize::max)
    }

    /// Checks that there is room for so many numbers, and to name the outcomes.
    pub(crate) fn require_room(&self, numbers: usize, job: &str) -> Result<()> {
        let outcomes = self.definition.sites.iter().filter(|site| site.is_outcome());
        let count: usize = outcomes.map(|site| self.definition.graph[site.value].len()).sum();
        require_room(numbers + NUMBERS_PER_NAME * count, job, SMALLER_MODEL)
    }
}
