//! A linear predictor, and the kinds of term that add up to it.

mod centring;
mod coefficients;
mod columns;
mod design;
mod grouping;
mod groups;
mod markov;
mod monotonic;
mod process;
mod series;
mod shrinkage;
mod smooth;
mod thin_plate;
mod variable;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use self::coefficients::Coefficients;
pub(super) use self::coefficients::WIDTH;
use self::groups::{Group, sides};
use self::monotonic::Monotonic;
use self::process::Process;
use self::series::Series;
use self::smooth::Smooth;
use super::expression::Expression;
use super::formula::{Arguments, Node, Terms};
use super::learner::{Learner, Owner};
use super::rows::Rows;
use crate::Result;
use crate::math::vector::add_scaled;
use crate::model::{Builder, Expr};
use crate::table::Table;

/// The functions whose terms have parameters of their own, or none.
const SPECIAL: [&str; 6] = ["offset", "s", "gp", "mo", "ar", "rw"];
/// The most of those and of group terms in one formula.
const MOST_SPECIAL: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Predictor {
    coefficients: Coefficients,
    offsets: Vec<Expression>,
    monotonic: Vec<Monotonic>,
    smooths: Vec<Smooth>,
    processes: Vec<Process>,
    groups: Vec<Group>,
    series: Vec<Series>,
}

/// The model that is being written, and for what.
pub(super) struct Writer<'m, 'r> {
    pub m: &'m Builder,
    pub rows: &'r Rows,
    /// Whether it is the model to be fitted, which records the coefficients and correlations as they are written.
    pub is_fit: bool,
    /// The factors and the parameters that may have elements which the fit lacks.
    pub new: Vec<String>,
}

/// The right side of a formula, with its terms sorted by kind.
pub(super) struct RightSide<'f> {
    node: Node<'f>,
    plain: Terms<'f>,
    special: Vec<Node<'f>>,
}

fn is_special(node: &Node) -> bool {
    sides(node).is_some() || node.function().is_some_and(|name| SPECIAL.contains(&name))
}

impl<'f> RightSide<'f> {
    /// `others` are the columns that `.` stands for.
    pub fn new(node: Node<'f>, others: &[&str]) -> Result<Self> {
        let mut plain = Terms::of(&node, others)?;
        let mut special = Vec::new();
        for term in std::mem::take(&mut plain.terms) {
            let Some(own) = term.iter().map(|&k| &plain.variables[k]).find(|x| is_special(x))
            else {
                plain.terms.push(term);
                continue;
            };
            if term.len() > 1 {
                let remedy = if own.function() == Some("s") {
                    "write `s(x, by = z)`"
                } else {
                    "add it with `+`"
                };
                return Err(own.mistake(format!("this cannot be part of an interaction: {remedy}")));
            }
            if special.len() == MOST_SPECIAL {
                return Err(
                    own.mistake(format!("there are over {MOST_SPECIAL} such terms: use fewer"))
                );
            }
            special.push(own.clone());
        }
        Ok(Self { node, plain, special })
    }

    pub fn node(&self) -> &Node<'f> {
        &self.node
    }

    pub fn has_intercept(&self) -> bool {
        self.plain.has_intercept
    }

    pub fn collect_names<'n>(&'n self, names: &mut Vec<(&'n str, &'n Node<'f>)>) {
        for node in self.plain.used().chain(&self.special) {
            node.collect_names(names);
        }
    }

    fn calls(&self, name: &str) -> impl Iterator<Item = &Node<'f>> {
        self.special.iter().filter(move |node| node.function() == Some(name))
    }

    /// The sum of the offsets in each row.
    pub fn offset(&self, rows: &Rows) -> Result<Vec<f64>> {
        let mut sum = vec![0.0; rows.len()];
        for call in self.calls("offset") {
            add_scaled(&mut sum, 1.0, &Expression::learn_numbers(Arguments::only(call)?, rows)?.1);
        }
        Ok(sum)
    }
}

impl Predictor {
    /// With `has_cutpoints`, those take the place of the intercept.
    pub fn learn(
        side: &RightSide,
        owner: &Owner,
        has_cutpoints: bool,
        learner: &mut Learner,
    ) -> Result<Self> {
        let coefficients =
            Coefficients::learn(&side.plain, &side.node, owner, has_cutpoints, learner)?;
        let mut offsets = Vec::new();
        for call in side.calls("offset") {
            offsets.push(learner.numbers(Arguments::only(call)?)?.0);
        }
        let of_groups = Vec::from_iter(side.special.iter().filter(|node| sides(node).is_some()));
        let of_series = side.calls("ar").chain(side.calls("rw"));
        let predictor = Self {
            coefficients,
            offsets,
            monotonic: side
                .calls("mo")
                .map(|x| Monotonic::learn(x, owner, learner))
                .collect::<Result<_>>()?,
            smooths: side
                .calls("s")
                .map(|x| Smooth::learn(x, owner, learner))
                .collect::<Result<_>>()?,
            processes: side
                .calls("gp")
                .map(|x| Process::learn(x, owner, learner))
                .collect::<Result<_>>()?,
            groups: Group::learn_all(&of_groups, owner, learner)?,
            series: of_series
                .map(|x| Series::learn(x, owner, side.has_intercept(), learner))
                .collect::<Result<_>>()?,
        };
        for factor in predictor.smooths.iter().filter_map(Smooth::factor) {
            let mut others = predictor
                .coefficients
                .sources()
                .chain(predictor.groups.iter().flat_map(Group::sources));
            if !others.any(|name| factor.columns().contains(name)) {
                let name = &factor.label;
                learner.notes.push(format!("Each curve by `{name}` has a mean of 0. To let their levels differ, add `{name}`."));
            }
        }
        let has_own_slope =
            |name: &str| predictor.smooths.iter().any(|smooth| smooth.has_input(name));
        if let Some(name) =
            predictor.coefficients.design.labels().iter().find(|name| has_own_slope(name))
        {
            learner.notes.push(format!("A smooth of `{name}` has its own slope, so the data do not fix the coefficient of `{name}`."));
        }
        Ok(predictor)
    }

    /// The columns of the table that it reads.
    pub fn sources(&self) -> BTreeSet<&str> {
        let mut names = BTreeSet::from_iter(self.coefficients.sources());
        names.extend(self.offsets.iter().flat_map(Expression::columns));
        names.extend(self.monotonic.iter().flat_map(Monotonic::sources));
        names.extend(self.smooths.iter().flat_map(Smooth::sources));
        names.extend(self.processes.iter().flat_map(Process::sources));
        names.extend(self.groups.iter().flat_map(Group::sources));
        names.extend(self.series.iter().flat_map(Series::sources));
        names
    }

    /// Leaves out the group terms, except those that are grouped by the `kept` columns alone.
    pub fn drop_groups(&mut self, kept: &[&str]) {
        self.groups.retain(|group| group.grouping_sources().all(|name| kept.contains(&name)));
    }

    /// The same for the series, by their times and groups.
    #[cfg(feature = "plot")]
    pub fn drop_series(&mut self, kept: &[&str]) {
        self.series.retain(|series| series.sources().all(|name| kept.contains(&name)));
    }

    #[cfg(feature = "plot")]
    pub fn has_series_in(&self, column: &str) -> bool {
        self.series.iter().any(|series| series.sources().any(|name| name == column))
    }

    /// The columns that the coefficients multiply, with the variables as they are written.
    pub fn design(&self, table: &Table) -> Result<Table> {
        let rows = &Rows::whole(table, &self.coefficients.sources().collect(), &BTreeSet::new())?;
        let design = self.coefficients.design.uncentred();
        let mut table = Table::new();
        if design.width() > 0 {
            for (label, column) in
                design.labels().iter().zip(design.matrix(rows)?.transpose().rows())
            {
                table = table.column(label, column);
            }
        }
        Ok(table)
    }

    /// Declares its parameters, and returns its value in each row, or one for all. In a fit with cutpoints, the
    /// second result is its value where all terms as they are written are 0.
    pub fn write<'m>(
        &self,
        writer: &mut Writer<'m, '_>,
        noise: Option<Expr<'m>>,
    ) -> Result<(Expr<'m>, Option<Expr<'m>>)> {
        let Writer { m, rows, is_fit, .. } = *writer;
        let centred = self.coefficients.declare(m, noise);
        let mut sum = match centred {
            Some(centred) => self.coefficients.predictor(m, centred, rows)?,
            None => m.data(0.0),
        };
        let mut level = m.data(0.0);
        for term in &self.monotonic {
            let [values, mean] = term.write(m, rows)?;
            sum += values;
            if self.coefficients.is_at_means() {
                level += mean;
            }
        }
        sum -= level;
        let mut intercept = None;
        if is_fit && let Some(centred) = centred {
            intercept = self.coefficients.report(m, centred, level);
        }
        for offset in &self.offsets {
            sum += offset.numbers(rows)?;
        }
        for group in &self.groups {
            sum += group.write(m, rows, is_fit)?;
            writer.new.push(group.factor_name());
        }
        for smooth in &self.smooths {
            sum += smooth.write(m, rows)?;
        }
        for process in &self.processes {
            sum += process.write(m, rows)?;
        }
        for series in &self.series {
            sum += series.write(m, rows, &mut writer.new)?;
        }
        Ok((sum, intercept))
    }
}
