//! A plan as a function of one vector, to call many times over.

use super::{Plan, Workspace};

/// A plan whose two outputs are its only input and its result.
pub(in crate::model) struct Function<'a> {
    plan: &'a Plan,
    values: &'a mut [f64],
    adjoints: &'a mut [f64],
}

impl Plan {
    pub fn function<'a>(&'a self, workspace: &'a mut Workspace) -> Function<'a> {
        let (values, adjoints, _) = workspace.split(self);
        adjoints.fill(0.0);
        Function { plan: self, values, adjoints }
    }
}

impl Function<'_> {
    #[inline]
    pub fn input(&mut self) -> &mut [f64] {
        let input = &self.plan.outputs[0];
        &mut self.values[input.slot..][..input.len]
    }

    #[inline]
    pub fn call(&mut self, with_slopes: bool) -> &[f64] {
        self.plan.whole.forward(self.values, with_slopes);
        self.plan.outputs[1].read(self.values)
    }

    /// Adds the product of `seed` with the Jacobian at the last call to the [`gradient`](Self::gradient).
    #[inline]
    pub fn pull_back(&mut self, seed: &[f64]) {
        let (input, result) = (&self.plan.outputs[0], &self.plan.outputs[1]);
        self.adjoints[input.slot + input.len..self.plan.shared].fill(0.0);
        if result.active {
            self.adjoints[result.slot..].iter_mut().zip(seed).for_each(|(sum, seed)| *sum += seed);
            self.plan.whole.backward(self.values, self.adjoints);
        }
    }

    #[inline]
    pub fn gradient(&mut self) -> &mut [f64] {
        let input = &self.plan.outputs[0];
        &mut self.adjoints[input.slot..][..input.len]
    }
}
