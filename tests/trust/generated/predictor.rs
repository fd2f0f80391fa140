//! A predictor: an intercept, slopes and terms, as numbers and as statements.

use std::cell::RefCell;
use std::collections::HashMap;

use ergodic::prelude::*;

use super::Spelling;
use super::data::Data;
use super::design::{Design, Recording};
use super::priors::{Prior, Priors};
use super::random::Random;
use super::table::{self, COLUMNS, Row, Units};
use super::terms::Term;
use super::truths::Truths;

/// The sds of the weak priors, for scaled predictors and a unit of 1.
const INTERCEPT_SIZE: f64 = 0.7;
const SLOPE_SIZE: f64 = 0.4;

pub struct Predictor {
    /// What the names of its parameters start with.
    pub prefix: &'static str,
    /// Its typical value, and the unit in which it varies.
    pub centre: f64,
    pub unit: f64,
    pub has_intercept: bool,
    /// It has a slope on each of the first so many columns.
    pub slopes: usize,
    pub terms: Vec<Term>,
}

/// What drawing truths needs.
pub struct Simulation<'a> {
    pub random: &'a mut Random,
    pub rows: &'a [Row],
    pub units: [Units; COLUMNS],
    pub truths: Truths,
}

impl Simulation<'_> {
    /// Draws and records a scalar.
    pub fn param(&mut self, name: &str, prior: Prior) -> f64 {
        self.truths.scalar(name, prior.draw(self.random))
    }
}

/// What stating a model needs.
pub struct Context<'m, 'a> {
    pub m: &'m Builder,
    pub spelling: Spelling,
    pub priors: Priors,
    pub rows: &'a [Row],
    pub units: [Units; COLUMNS],
    /// The predictors as they are recorded.
    pub columns: Vec<Expr<'m>>,
    scalars: RefCell<HashMap<String, Expr<'m>>>,
}

impl<'m, 'a> Context<'m, 'a> {
    pub fn new(m: &'m Builder, design: &Design, data: &'a Data, spelling: Spelling) -> Self {
        let units = table::units(design.is_raw);
        let mut columns = Vec::new();
        for (k, Units { mean, sd }) in units.into_iter().enumerate() {
            let values = data.rows.iter().map(|row| mean + sd * row.scaled[k]);
            if k == 0 && design.recording == Recording::MissingPredictor {
                let known = values.zip(&data.records).map(|(x, y)| (!y.is_missing).then_some(x));
                columns.push(m.impute("x0", known.collect::<Vec<_>>(), normal(mean, sd)));
            } else {
                columns.push(m.data(values.collect::<Vec<_>>()));
            }
        }
        Self {
            m,
            spelling,
            priors: design.priors,
            rows: &data.rows,
            units,
            columns,
            scalars: RefCell::default(),
        }
    }

    pub fn param(&self, name: &str, prior: Prior) -> Expr<'m> {
        let param = self.m.param(name, prior.distribution());
        self.scalars.borrow_mut().insert(name.into(), param);
        param
    }

    /// A scalar that [`param`](Self::param) has declared.
    pub fn declared(&self, name: &str) -> Expr<'m> {
        self.scalars.borrow()[name]
    }

    pub fn each_row<T>(&self, value: impl Fn(&Row) -> T) -> Vec<T> {
        self.rows.iter().map(value).collect()
    }
}

/// A predictor's true values.
pub struct Drawn {
    pub values: Vec<f64>,
    /// What the means of raw columns add, which an intercept or the cutpoints must take back.
    pub offset: f64,
}

impl Predictor {
    pub fn describe(&self) -> String {
        let slopes = (self.slopes > 0).then(|| format!("{}x", self.slopes));
        let parts = slopes.into_iter().chain(self.terms.iter().map(|term| term.describe()));
        parts.collect::<Vec<_>>().join(" + ")
    }

    pub fn intercept_name(&self) -> String {
        format!("{}a", self.prefix)
    }

    pub fn slope_name(&self, column: usize) -> String {
        format!("{}b{column}", self.prefix)
    }

    pub fn slope_prior(&self, priors: Priors, units: Units) -> Prior {
        priors.coefficient(0.0, SLOPE_SIZE * self.unit / units.sd)
    }

    pub fn intercept_prior(&self, priors: Priors, units: &[Units]) -> Prior {
        priors.coefficient(self.centre, (INTERCEPT_SIZE * self.unit).hypot(self.offset_size(units)))
    }

    /// The sd of the offset under the weak priors.
    pub fn offset_size(&self, units: &[Units]) -> f64 {
        let squares = units[..self.slopes].iter().map(|units| (units.mean / units.sd).powi(2));
        SLOPE_SIZE * self.unit * squares.sum::<f64>().sqrt()
    }

    /// The values leave out the offset.
    pub fn draw(&self, simulation: &mut Simulation) -> Drawn {
        let mut values = vec![0.0; simulation.rows.len()];
        let mut offset = 0.0;
        for k in 0..self.slopes {
            let units = simulation.units[k];
            let slope =
                simulation.param(&self.slope_name(k), self.slope_prior(Priors::Weak, units));
            offset += slope * units.mean;
            for (value, row) in values.iter_mut().zip(simulation.rows) {
                *value += slope * units.sd * row.scaled[k];
            }
        }
        let mut level = 0.0;
        if self.has_intercept {
            level =
                self.intercept_prior(Priors::Weak, &table::units(false)).draw(simulation.random);
            simulation.truths.scalar(self.intercept_name(), level - offset);
        }
        for term in &self.terms {
            for (value, part) in values.iter_mut().zip(term.draw(self, simulation)) {
                *value += part;
            }
        }
        Drawn { values: values.iter().map(|value| level + value).collect(), offset }
    }

    pub fn state<'m>(&self, context: &Context<'m, '_>) -> Expr<'m> {
        let mut parts = Vec::new();
        if self.has_intercept {
            let prior = self.intercept_prior(context.priors, &context.units);
            parts.push(context.param(&self.intercept_name(), prior));
        }
        for k in 0..self.slopes {
            let prior = self.slope_prior(context.priors, context.units[k]);
            parts.push(context.param(&self.slope_name(k), prior) * context.columns[k]);
        }
        parts.extend(self.terms.iter().map(|term| term.state(self, context)));
        parts.into_iter().sum()
    }
}
