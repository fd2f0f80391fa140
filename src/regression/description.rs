//! A regression as text.

use std::fmt;

use super::coding::{Coding, Varying};
use super::family::Base;
use super::learner::Learner;
use super::observations::Observations;
use super::specification::Specification;
use crate::error::list;

/// A longer list of priors is shortened.
const MOST_PRIORS: usize = 60;

#[derive(Debug)]
pub(super) struct Description {
    formulas: Vec<String>,
    /// A heading, and what stands after it.
    facts: Vec<(&'static str, String)>,
    priors: Vec<(String, String)>,
    notes: Vec<String>,
}

impl Description {
    /// The table had `all_rows` before any were left out.
    pub fn new(
        specification: &Specification,
        coding: &Coding,
        observations: &Observations,
        all_rows: usize,
        learner: Learner,
    ) -> Self {
        let mut family = format!("{}, with the {} link", coding.family, coding.family.link.name());
        for (auxiliary, varying) in &coding.auxiliaries {
            if matches!(varying, Varying::By(_)) {
                family +=
                    &format!("; {} with the {} link", auxiliary.name(), auxiliary.link().name());
            }
        }
        let mut facts = vec![("Family", family)];
        let categories = &coding.response.categories;
        let numbered =
            Vec::from_iter(categories.iter().enumerate().map(|(k, x)| format!("{k} for {x}")));
        if coding.family.base == Base::Categorical {
            facts.push(("Outcome", format!("{}; the first is the reference", numbered.join(", "))));
        } else if !categories.is_empty() {
            facts.push(("Outcome", numbered.join(", ")));
        }

        let kept = observations.values.len();
        let mut rows = kept.to_string();
        let count = |flags: &[bool]| flags.iter().filter(|&&flag| flag).count();
        let remarks = [
            (all_rows - kept, "more left out for a missing predictor"),
            (
                observations.values.iter().filter(|y| y.is_none()).count(),
                "with a missing outcome, which is predicted",
            ),
            (count(&observations.censoring[0]), "censored on the left"),
            (count(&observations.censoring[1]), "censored on the right"),
            (observations.uppers.iter().flatten().count(), "censored to an interval"),
        ];
        for (number, remark) in remarks.into_iter().filter(|remark| remark.0 > 0) {
            rows += &format!("; {number} {remark}");
        }
        facts.push(("Rows", rows));
        if !learner.group_sizes.is_empty() {
            let each =
                learner.group_sizes.iter().map(|(name, levels)| format!("{name} ({levels})"));
            facts.push(("Groups", list(each)));
        }
        let mut notes = Vec::new();
        for note in learner.notes {
            if !notes.contains(&note) {
                notes.push(note);
            }
        }
        Self {
            formulas: specification.formulas.clone(),
            facts,
            priors: learner.priors.chosen,
            notes,
        }
    }
}

/// A line break in a name must not pass for a line of its own.
fn one_line(text: &str) -> String {
    Vec::from_iter(text.split(char::is_control).map(str::trim)).join(" ")
}

impl fmt::Display for Description {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for formula in &self.formulas {
            writeln!(out, "{}", one_line(formula))?;
        }
        for (heading, fact) in &self.facts {
            writeln!(out, "{heading}: {}", one_line(fact))?;
        }
        write!(out, "Priors:")?;
        // The last ones are those of the scales, which a long list of coefficients must not hide.
        let is_whole = out.alternate() || self.priors.len() <= MOST_PRIORS;
        let skipped =
            if is_whole { 0..0 } else { MOST_PRIORS / 2..self.priors.len() - MOST_PRIORS / 2 };
        let shown = || self.priors.iter().enumerate().filter(|(place, _)| !skipped.contains(place));
        let width = shown().map(|(_, (name, _))| name.chars().count()).max().unwrap_or(0);
        for (place, (name, prior)) in shown() {
            if place == skipped.end && !is_whole {
                write!(out, "\n  ({} more; {{:#}} prints all)", skipped.len())?;
            }
            write!(out, "\n  {:width$} ~ {prior}", one_line(name))?;
        }
        for note in &self.notes {
            write!(out, "\n{}", one_line(note))?;
        }
        Ok(())
    }
}
