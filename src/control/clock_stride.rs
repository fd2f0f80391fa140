//! How often a loop reads the clock, which costs as much as a small density.

use std::time::Duration;

/// The steps of a loop from one reading of the clock to the next. They are many while steps are quick.
pub(crate) struct ClockStride {
    rule: &'static StrideRule,
    steps: u32,
}

/// How a stride follows the time between readings.
pub(crate) struct StrideRule {
    /// A stride that takes less than this is multiplied by `growth`, and any other is divided by `shrinkage`.
    pub quick: Duration,
    pub growth: u32,
    pub shrinkage: u32,
    /// The most steps in a stride, in case they suddenly get slow.
    pub longest: u32,
}

impl ClockStride {
    /// It starts at one step.
    pub fn new(rule: &'static StrideRule) -> Self {
        Self { rule, steps: 1 }
    }

    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// Sets the next stride from the time that the last one took.
    pub fn adapt(&mut self, elapsed: Duration) {
        self.steps = if elapsed < self.rule.quick {
            (self.steps * self.rule.growth).min(self.rule.longest)
        } else {
            self.steps.div_ceil(self.rule.shrinkage)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stride_grows_to_its_limit_and_shrinks_to_one_step() {
        const RULE: StrideRule =
            StrideRule { quick: Duration::from_micros(10), growth: 4, shrinkage: 3, longest: 20 };
        let mut stride = ClockStride::new(&RULE);
        let mut steps = vec![stride.steps()];
        for microseconds in [9, 9, 9, 9, 10, 10, 10, 10] {
            stride.adapt(Duration::from_micros(microseconds));
            steps.push(stride.steps());
        }
        assert_eq!(steps, [1, 4, 16, 20, 20, 7, 3, 1, 1]);
    }
}
