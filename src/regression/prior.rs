//! Priors, as they are written and printed, and the choice between those that were set and the defaults.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::formula::{Arguments, parse_expression};
use crate::error::nearest;
use crate::math::digits::rounded;
use crate::model::distribution::{self as d, Distribution};
use crate::model::{Builder, Expr, Factor, Operand};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Normal,
    StudentT,
    Cauchy,
    Laplace,
    Logistic,
    Uniform,
    HalfNormal,
    HalfStudentT,
    HalfCauchy,
    LogNormal,
    Exponential,
    Gamma,
    InverseGamma,
    Weibull,
    Beta,
    Lkj,
    Dirichlet,
    Horseshoe,
    R2d2,
}

/// The name of each kind, and of its arguments.
const KINDS: [(&str, Kind, &[&str]); 19] = [
    ("normal", Kind::Normal, &["mean", "scale"]),
    ("student_t", Kind::StudentT, &["degrees", "location", "scale"]),
    ("cauchy", Kind::Cauchy, &["location", "scale"]),
    ("laplace", Kind::Laplace, &["location", "scale"]),
    ("logistic", Kind::Logistic, &["location", "scale"]),
    ("uniform", Kind::Uniform, &["lower", "upper"]),
    ("half_normal", Kind::HalfNormal, &["scale"]),
    ("half_student_t", Kind::HalfStudentT, &["degrees", "scale"]),
    ("half_cauchy", Kind::HalfCauchy, &["scale"]),
    ("log_normal", Kind::LogNormal, &["log_mean", "log_scale"]),
    ("exponential", Kind::Exponential, &["rate"]),
    ("gamma", Kind::Gamma, &["shape", "rate"]),
    ("inverse_gamma", Kind::InverseGamma, &["shape", "scale"]),
    ("weibull", Kind::Weibull, &["shape", "scale"]),
    ("beta", Kind::Beta, &["a", "b"]),
    ("lkj", Kind::Lkj, &["concentration"]),
    ("dirichlet", Kind::Dirichlet, &["concentration"]),
    ("horseshoe", Kind::Horseshoe, &["share"]),
    ("r2d2", Kind::R2d2, &["mean_r2", "precision", "concentration"]),
];
/// The arguments that may be 0 or less, and those that must be under 1.
const SIGNED: [&str; 5] = ["mean", "location", "lower", "upper", "log_mean"];
const SHARES: [&str; 2] = ["share", "mean_r2"];
/// What may be left out.
const DEFAULTS: [(Kind, &[f64]); 2] = [(Kind::Horseshoe, &[0.1]), (Kind::R2d2, &[0.5, 2.0, 0.5])];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Prior {
    pub kind: Kind,
    pub arguments: Vec<f64>,
}

/// The values that a parameter can take.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Domain {
    Between(f64, f64),
    /// Real numbers, which may be shrunk together.
    Coefficients,
    Correlations,
    Shares,
}

impl Domain {
    pub const REAL: Self = Self::Between(f64::NEG_INFINITY, f64::INFINITY);
    pub const POSITIVE: Self = Self::Between(0.0, f64::INFINITY);

    fn bounds(self) -> (f64, f64) {
        match self {
            Self::Between(lower, upper) => (lower, upper),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }
}

impl Prior {
    pub fn new(kind: Kind, arguments: impl Into<Vec<f64>>) -> Self {
        Self { kind, arguments: arguments.into() }
    }

    /// The default for a standard deviation of about this size.
    pub fn of_sd(size: f64) -> Self {
        Self::new(Kind::HalfStudentT, [3.0, size])
    }

    fn parse(text: &str) -> Result<Self> {
        let node = parse_expression(text)?;
        let name = node.function().map_or_else(|| node.label(), String::from);
        let Some(&(_, kind, names)) = KINDS.iter().find(|x| x.0.eq_ignore_ascii_case(&name)) else {
            let known = nearest(&name, KINDS.iter().map(|x| x.0));
            return Err(
                node.mistake(format!("no prior is named `{name}`: the nearest are {known}"))
            );
        };
        let given = Arguments::of(&node, 0..=0, names)?;
        let defaults = DEFAULTS.iter().find(|x| x.0 == kind).map_or(&[][..], |x| x.1);
        let mut arguments = Vec::new();
        for (place, &argument) in names.iter().enumerate() {
            let Some(written) = given.get(argument) else {
                let missing = || node.mistake(format!("give `{name}({})`", names.join(", ")));
                arguments.push(*defaults.get(place).ok_or_else(missing)?);
                continue;
            };
            let (is_valid, wanted): (fn(f64) -> bool, _) = if SIGNED.contains(&argument) {
                (f64::is_finite, "a finite number")
            } else if SHARES.contains(&argument) {
                (|x| x > 0.0 && x < 1.0, "a number between 0 and 1")
            } else {
                (|x| x > 0.0 && x.is_finite(), "a number above 0")
            };
            let invalid = || written.mistake(format!("`{argument}` is {written}: give {wanted}"));
            arguments.push(written.number().filter(|&x| is_valid(x)).ok_or_else(invalid)?);
        }
        Ok(Self { kind, arguments })
    }

    pub fn is_shrinkage(&self) -> bool {
        matches!(self.kind, Kind::Horseshoe | Kind::R2d2)
    }

    fn support(&self) -> (f64, f64) {
        use Kind::*;
        match self.kind {
            Normal | StudentT | Cauchy | Laplace | Logistic => (f64::NEG_INFINITY, f64::INFINITY),
            Uniform => (self.arguments[0], self.arguments[1]),
            Beta => (0.0, 1.0),
            _ => (0.0, f64::INFINITY),
        }
    }

    fn suits(&self, domain: Domain) -> bool {
        match self.kind {
            Kind::Horseshoe | Kind::R2d2 => domain == Domain::Coefficients,
            Kind::Lkj => domain == Domain::Correlations,
            Kind::Dirichlet => domain == Domain::Shares,
            _ => {
                let ((lower, upper), (least, most)) = (self.support(), domain.bounds());
                let is_scalar = !matches!(domain, Domain::Correlations | Domain::Shares);
                is_scalar && lower.max(least) < upper.min(most)
            }
        }
    }

    /// The distribution of one number, truncated to its domain.
    pub fn distribution<'m>(&self, domain: Domain) -> Distribution<'m> {
        self.with_arguments(domain, &|place| self.arguments[place].into())
    }

    fn with_arguments<'m>(
        &self,
        domain: Domain,
        at: &dyn Fn(usize) -> Operand<'m>,
    ) -> Distribution<'m> {
        let whole = match self.kind {
            Kind::Normal => d::normal(at(0), at(1)),
            Kind::StudentT => d::student_t(at(0), at(1), at(2)),
            Kind::Cauchy => d::cauchy(at(0), at(1)),
            Kind::Laplace => d::laplace(at(0), at(1)),
            Kind::Logistic => d::logistic(at(0), at(1)),
            Kind::Uniform => d::uniform(at(0), at(1)),
            Kind::HalfNormal => d::half_normal(at(0)),
            Kind::HalfStudentT => d::half_student_t(at(0), at(1)),
            Kind::HalfCauchy => d::half_cauchy(at(0)),
            Kind::LogNormal => d::log_normal(at(0), at(1)),
            Kind::Exponential => d::exponential(at(0)),
            Kind::Gamma => d::gamma(at(0), at(1)),
            Kind::InverseGamma => d::inverse_gamma(at(0), at(1)),
            Kind::Weibull => d::weibull(at(0), at(1)),
            Kind::Beta => d::beta(at(0), at(1)),
            Kind::Lkj | Kind::Dirichlet | Kind::Horseshoe | Kind::R2d2 => {
                unreachable!("it was chosen for one number")
            }
        };
        let (least, most) = domain.bounds();
        if self.exceeds(domain) { whole.truncated(least, most) } else { whole }
    }

    fn exceeds(&self, domain: Domain) -> bool {
        let ((lower, upper), (least, most)) = (self.support(), domain.bounds());
        let is_scalar = !matches!(self.kind, Kind::Lkj | Kind::Dirichlet) && !self.is_shrinkage();
        is_scalar && (lower < least || upper > most)
    }
}

/// A vector whose elements have these priors. If their kinds differ, it is derived from a hidden vector for each.
pub(super) fn declare_vector<'m>(
    m: &'m Builder,
    name: &str,
    labels: Factor<'m>,
    priors: &[Prior],
    domain: Domain,
) -> Expr<'m> {
    let mut sets: Vec<Vec<usize>> = Vec::new();
    for (place, prior) in priors.iter().enumerate() {
        let is_like =
            |other: &Prior| (other.kind, other.support()) == (prior.kind, prior.support());
        match sets.iter_mut().find(|set| is_like(&priors[set[0]])) {
            Some(set) => set.push(place),
            None => sets.push(vec![place]),
        }
    }
    let of_set = |set: &[usize]| {
        priors[set[0]].with_arguments(domain, &|argument| {
            let each = Vec::from_iter(set.iter().map(|&k| priors[k].arguments[argument]));
            if each.iter().all(|&x| x == each[0]) { each[0].into() } else { each.into() }
        })
    };
    if let [all] = &sets[..] {
        return m.params(name, labels, of_set(all));
    }
    let (mut parts, all_labels) = (Vec::new(), labels.labels());
    for (number, set) in sets.iter().enumerate() {
        let part = format!("{name}_part{}", number + 1);
        let own = m.labels(&format!("{part}_term"), set.iter().map(|&k| &all_labels[k]));
        parts.push(m.params(&part, own, of_set(set)));
        m.hide(&part);
    }
    m.derived(name, in_order(m.concat(&parts), &sets.concat()).labelled(labels))
}

/// A vector whose elements belong at these places, with each at its own.
pub(super) fn in_order<'m>(vector: Expr<'m>, places: &[usize]) -> Expr<'m> {
    let mut sources = vec![0; places.len()];
    for (source, &place) in places.iter().enumerate() {
        sources[place] = source;
    }
    vector.gather(sources)
}

impl fmt::Display for Prior {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = KINDS.iter().find(|x| x.1 == self.kind).expect("all are listed").0;
        let scale = self.arguments[self.arguments.len() - 1];
        let text = |&value: &f64| {
            let (exact, short) = (value.to_string(), rounded(value, value.abs().min(scale.abs())));
            if exact.len() <= short.len().max(6) { exact } else { short }
        };
        write!(out, "{name}({})", Vec::from_iter(self.arguments.iter().map(text)).join(", "))
    }
}

/// The priors that the user has set, and a record of all that were chosen.
pub(super) struct Priors {
    set: BTreeMap<String, Prior>,
    /// Every name that a prior could be set on.
    offered: BTreeSet<String>,
    /// The name of each parameter, and its prior as text.
    pub chosen: Vec<(String, String)>,
}

impl Priors {
    /// A later setting for the same name replaces an earlier one.
    pub fn new(settings: &[(String, String)]) -> Result<Self> {
        let mut set = BTreeMap::new();
        for (name, text) in settings {
            set.insert(name.trim().to_owned(), Prior::parse(text)?);
        }
        Ok(Self { set, offered: BTreeSet::new(), chosen: Vec::new() })
    }

    /// The one that is set on the first of these names to have any.
    pub fn find(&self, selectors: &[String]) -> Option<&Prior> {
        selectors.iter().find_map(|selector| self.set.get(selector))
    }

    /// The prior of the parameter that the first of the `selectors` names.
    pub fn choose(
        &mut self,
        selectors: Vec<String>,
        domain: Domain,
        default: Prior,
    ) -> Result<Prior> {
        let prior = self.find(&selectors).cloned().unwrap_or(default);
        let name = selectors[0].clone();
        if !prior.suits(domain) {
            let remedy = match domain {
                Domain::Correlations => "give `lkj(concentration)`".into(),
                Domain::Shares => "give `dirichlet(concentration)`".into(),
                _ => {
                    let (least, most) = domain.bounds();
                    format!(
                        "give a distribution of one number, with mass between {least} and {most}"
                    )
                }
            };
            return Err(Error::invalid(format!("the prior of `{name}`"), prior, remedy));
        }
        let mut text = prior.to_string();
        match domain.bounds() {
            _ if !prior.exceeds(domain) => {}
            (least, f64::INFINITY) => text += &format!(", above {least}"),
            (least, most) => text += &format!(", between {least} and {most}"),
        }
        self.chosen.push((name, text));
        self.offered.extend(selectors);
        Ok(prior)
    }

    /// Refuses a prior that was set on nothing.
    pub fn require_used(&self) -> Result<()> {
        match self.set.keys().find(|&name| !self.offered.contains(name)) {
            Some(name) => Err(Error::unknown(name, &self.offered)),
            None => Ok(()),
        }
    }
}
