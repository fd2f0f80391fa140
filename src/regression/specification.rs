//! What the user says of a regression, and how it learns its coding from a table.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::coding::{Coding, SIGNATURE, Varying};
use super::description::Description;
use super::family::{Auxiliary, Base, Family};
use super::formula::{Form, Node, parse_formula};
use super::learner::{Extent, Learner, Owner, word};
use super::levels::labels;
use super::observations::Observations;
use super::prior::{Domain, Kind, Prior, Priors};
use super::response::{LeftSide, Response};
use super::rows::Rows;
use super::source::Source;
use super::terms::{Predictor, RightSide, WIDTH};
use super::{Data, Regression};
use crate::error::{list, nearest};
use crate::math::stream::digest;
use crate::table::{Column, Table};
use crate::{Error, Result};

/// A regression that has no data yet, from [`regression`](super::regression()).
#[derive(Clone, Debug)]
#[must_use = "give it data with `on`"]
pub struct Specification {
    /// The main one comes first.
    pub(super) formulas: Vec<String>,
    pub(super) family: Option<String>,
    pub(super) link: Option<String>,
    pub(super) priors: Vec<(String, String)>,
}

impl Specification {
    /// Sets the family of the outcome, such as `"poisson"` or `"hurdle_gamma"`. The manual lists them.
    ///
    /// The default is normal for numbers, binomial with `trials`, Bernoulli for truth values or two levels, and
    /// categorical for more.
    pub fn family(self, name: &str) -> Self {
        Self { family: Some(name.into()), ..self }
    }

    /// Sets the link of the mean, such as `"probit"`, in place of the family's usual one.
    pub fn link(self, name: &str) -> Self {
        Self { link: Some(name.into()), ..self }
    }

    /// Adds a formula for another parameter of the family, such as `"sigma ~ x + (1 | g)"`.
    pub fn formula(mut self, formula: &str) -> Self {
        self.formulas.push(formula.into());
        self
    }

    /// Sets the prior of one parameter or of a class, by the name and in the form that the regression prints.
    /// The narrowest name that has a prior counts.
    ///
    /// ```
    /// use ergodic::prelude::*;
    ///
    /// let table = Table::new().column("x", [1, 2, 3, 4]).column("y", [1.2, 1.9, 3.3, 3.8]);
    /// let line = regression("y ~ x").prior("b[x]", "normal(0, 0.01)").prior("sigma", "exponential(1)");
    /// assert!(sample(&line.on(&table)?).seed(1).run()?.eap()["b[x]"].abs() < 0.01);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn prior(mut self, name: &str, prior: &str) -> Self {
        self.priors.push((name.into(), prior.into()));
        self
    }

    /// The regression on a table. Rows with a gap in a predictor are left out, and a missing outcome is predicted.
    ///
    /// A mistake in a formula or a prior is an [`InvalidFormula`](Error::InvalidFormula) error, which shows its place.
    pub fn on(&self, table: &Table) -> Result<Regression> {
        table.checked()?;
        let (left, right) = parse_formula(&self.formulas[0])?;
        let left = LeftSide::new(&left)?;
        let outcomes = left.outcome_names();
        let mut needed = Vec::new();
        left.collect_names(&mut needed);
        let optional = [outcomes.clone(), left.upper_names()].concat();
        let on_left: BTreeSet<&str> = optional.iter().chain(&needed).map(|x| x.0).collect();
        let others = Vec::from_iter(table.names().filter(|name| !on_left.contains(name)));
        let right = RightSide::new(right, &others)?;
        let mut further = Vec::new();
        for formula in &self.formulas[1..] {
            let (name, side) = parse_formula(formula)?;
            further.push((name, RightSide::new(side, &others)?));
        }
        let mut on_right = Vec::new();
        right.collect_names(&mut on_right);
        if let [(outcome, _)] = outcomes[..]
            && let Some((_, node)) = on_right.iter().find(|x| x.0 == outcome)
        {
            return Err(node.mistake("this is the outcome: leave it out of the predictors"));
        }
        needed.extend(on_right);
        for (_, side) in &further {
            side.collect_names(&mut needed);
        }
        let rows = complete_rows(table, &needed, &optional)?;

        let mut family = match &self.family {
            Some(name) => Family::named(name)?,
            None => left.default_family(&rows)?,
        };
        if let Some(link) = &self.link {
            family = family.with_link(link)?;
        }
        let (response, observations) = Response::learn(&left, family, &rows)?;
        let mut learner =
            Learner::new(&rows, observations.multiples()?, Priors::new(&self.priors)?);
        let mut coding = learn(family, response, &observations, &right, &further, &mut learner)?;
        learner.priors.require_used()?;
        coding.signature = self.signature(family, &rows);

        let model = coding.fit(&rows, &observations)?;
        let description = Description::new(self, &coding, &observations, table.rows(), learner);
        let data = Data { coding, description, rows, observations };
        Ok(Regression { density: model, data: Arc::new(data) })
    }

    /// It is stored in chains, so what goes into it must never change. It has 48 bits, which a file's digits keep.
    fn signature(&self, family: Family, rows: &Rows) -> f64 {
        let mut priors =
            Vec::from_iter(self.priors.iter().map(|(name, prior)| format!("{name}~{prior}")));
        priors.sort();
        let text = [
            self.formulas.join(";"),
            family.to_string(),
            family.link.name().into(),
            priors.join(";"),
        ];
        let mut bytes = text.join(";").replace(char::is_whitespace, "").into_bytes();
        for column in rows.columns.values() {
            if let Column::Numbers(values) = column {
                let present =
                    values.iter().map(|x| if x.is_nan() { f64::INFINITY } else { x + 0.0 });
                bytes.extend(digest(present.flat_map(f64::to_le_bytes)).to_le_bytes());
            } else {
                let each = labels(column);
                let letters =
                    each.iter().flat_map(|x| x.as_deref().unwrap_or_default().bytes().chain([0]));
                bytes.extend(digest(letters).to_le_bytes());
            }
        }
        (digest(bytes) >> 16) as f64
    }
}

/// The rows that have every `needed` column. It is an error if a name is not that of a column.
fn complete_rows(
    table: &Table,
    needed: &[(&str, &Node)],
    outcomes: &[(&str, &Node)],
) -> Result<Rows> {
    let known = BTreeSet::from_iter(table.names());
    if let Some((name, node)) = outcomes.iter().chain(needed).find(|x| !known.contains(x.0)) {
        let remedy = if known.is_empty() {
            "add it".into()
        } else {
            format!("the nearest are {}", nearest(name, table.names()))
        };
        return Err(node.mistake(format!("the table has no column `{name}`: {remedy}")));
    }
    let [needed, outcomes] =
        [needed, outcomes].map(|names| BTreeSet::from_iter(names.iter().map(|x| x.0)));
    let rows = Rows::complete(table, &needed, &outcomes);
    if rows.len() == 0 {
        let names = list(needed.iter().map(|name| format!("`{name}`")));
        let remedy = if table.rows() == 0 {
            "add some".into()
        } else {
            format!("give some that have no gap in {names}")
        };
        return Err(Error::invalid("the number of rows to fit", 0, remedy));
    }
    Ok(rows)
}

fn learn(
    family: Family,
    response: Response,
    observations: &Observations,
    right: &RightSide,
    further: &[(Node, RightSide)],
    learner: &mut Learner,
) -> Result<Coding> {
    let conditions = response.conditions(learner.rows)?;
    let offset = right.offset(learner.rows)?;
    let (extent, noise) = observations.extents(family, &conditions, &offset, &learner.counts);
    let has_cutpoints = family.base == Base::Ordinal;
    let mut cutpoints = None;
    if has_cutpoints {
        if !right.has_intercept() {
            return Err(right
                .node()
                .mistake("the cutpoints are an ordinal model's intercept: keep it"));
        }
        learner.notes.push(
            "The prior of `cutpoint` holds where the predictors are at their centres.".into(),
        );
        // Many categories need a longer scale.
        let spread = WIDTH * (response.categories.len() as f64).ln().max(1.0);
        let default =
            Prior::new(Kind::Normal, [Extent::of(&offset, &learner.counts).centre, spread]);
        cutpoints = Some(learner.priors.choose(
            vec!["cutpoint".into(), "Intercept".into()],
            Domain::REAL,
            default,
        )?);
    }

    let mut suffixes = vec![String::new()];
    if family.base == Base::Categorical {
        suffixes.clear();
        for (place, category) in response.categories.iter().enumerate().skip(1) {
            let suffix = format!("_{}", word(category));
            let is_taken = suffix == "_" || suffixes.contains(&suffix);
            suffixes.push(if is_taken { format!("{suffix}_{place}") } else { suffix });
        }
    }
    let mut predictors = Vec::new();
    for suffix in suffixes {
        predictors.push(Predictor::learn(
            right,
            &Owner { suffix, is_main: true, extent },
            has_cutpoints,
            learner,
        )?);
    }

    let mut wanted = family.auxiliaries();
    wanted.retain(|&auxiliary| auxiliary != Auxiliary::Sigma || response.has_sigma);
    let sides = sides_of(&wanted, further, family)?;
    let mut auxiliaries = Vec::new();
    for (auxiliary, side) in wanted.into_iter().zip(sides) {
        let name = auxiliary.name();
        learner.names.insert(name.into());
        let varying = if let Some(side) = side {
            let mut extent = auxiliary.extent(family.base, noise);
            extent.centre -= Extent::of(&side.offset(learner.rows)?, &learner.counts).centre;
            let owner = Owner { suffix: format!("_{name}"), is_main: false, extent };
            Varying::By(Predictor::learn(side, &owner, false, learner)?.into())
        } else {
            let default = auxiliary.default_prior(family.base, noise);
            Varying::No(learner.priors.choose(vec![name.into()], auxiliary.domain(), default)?)
        };
        auxiliaries.push((auxiliary, varying));
    }

    let mut names = BTreeSet::from_iter(learner.names.iter().cloned());
    names.extend([SIGNATURE, "cutpoint"].map(String::from));
    let mut coding = Coding {
        family,
        response,
        predictors,
        auxiliaries,
        cutpoints,
        sources: Default::default(),
        names,
        signature: 0.0,
    };
    coding.sources = coding
        .needed()
        .into_iter()
        .map(|name| (name.into(), Source::learn(name, learner)))
        .collect();
    Ok(coding)
}

/// The formula of each of a family's further parameters, if it has one.
fn sides_of<'s, 'f>(
    auxiliaries: &[Auxiliary],
    formulas: &'s [(Node<'f>, RightSide<'f>)],
    family: Family,
) -> Result<Vec<Option<&'s RightSide<'f>>>> {
    let mut sides = vec![None; auxiliaries.len()];
    for (node, side) in formulas {
        let is_named = |auxiliary: &Auxiliary| matches!(&node.form, Form::Name(name) if name == auxiliary.name());
        let Some(place) = auxiliaries.iter().position(is_named) else {
            let names = list(auxiliaries.iter().map(|x| format!("`{}`", x.name())));
            let remedy = if auxiliaries.is_empty() {
                "it has only a mean".into()
            } else {
                format!("choose from {names}")
            };
            return Err(
                node.mistake(format!("this is no parameter of the family {family}: {remedy}"))
            );
        };
        if sides[place].replace(side).is_some() {
            return Err(node.mistake("this has a formula already: keep one"));
        }
    }
    Ok(sides)
}
