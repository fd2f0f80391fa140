//! The choices that a seed makes.

use super::family::{Family, ROTA, Spread, Support};
use super::predictor::Predictor;
use super::priors::Priors;
use super::random::Random;
use super::table::COLUMNS;
use super::terms::{CurveKind, Factor, Term};

/// What changes the distribution of an outcome.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Modifier {
    None,
    /// At limits that all rows share.
    Censored,
    /// At each row's own limit, which is known only where it was reached.
    RightCensored,
    LeftCensored,
    Truncated,
    /// Truncated at each row's own entry, and then censored on the right.
    LateEntry,
    ZeroInflated,
    Hurdle,
}

/// How the table of data is kept.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Recording {
    Plain,
    Weighted,
    Counted,
    MissingOutcomes,
    MissingPredictor,
}

pub struct Design {
    pub family: Family,
    pub modifier: Modifier,
    pub recording: Recording,
    pub priors: Priors,
    /// Whether predictors and outcomes are in their own units.
    pub is_raw: bool,
    pub rows: usize,
    pub groups: usize,
    pub main: Predictor,
    pub second: Option<Predictor>,
    /// The logarithm of the family's scale or shape, where that varies.
    pub log_spread: Option<Predictor>,
    /// The log odds of a zero, where they vary.
    pub zero_odds: Option<Predictor>,
}

impl Design {
    pub fn choose(seed: u64, random: &mut Random) -> Self {
        let family = ROTA[(seed % ROTA.len() as u64) as usize];
        let modifier = choose_modifier(family.support(), random);
        let recording = choose_recording(family.support(), random);
        let priors = random.pick(&[Priors::Weak, Priors::Weak, Priors::Broad, Priors::Vague]);
        let is_raw = random.chance(0.4);
        let rows = random.uniform(70_f64.ln(), 400_f64.ln()).exp() as usize;
        let most_groups = (rows as f64 / 2.5).min(100.0);
        let groups = random.uniform(6_f64.ln(), most_groups.ln()).exp() as usize;

        let (centre, unit) = match family.support() {
            Support::Real if is_raw => (250.0, 40.0),
            Support::Positive if is_raw => (5.0, 1.0),
            Support::Count => (random.pick(&[0.5, 1.5, 3.0]), 1.0),
            _ if family == Family::BinomialCloglog => (-1.0, 1.0),
            // Larger effects would wrap around the circle.
            Support::Angle => (0.0, 0.5),
            _ => (0.0, 1.0),
        };
        let main = Predictor {
            prefix: "",
            centre,
            unit,
            has_intercept: family != Family::Ordinal,
            slopes: random.integer(1, COLUMNS),
            terms: choose_terms(rows, groups, random),
        };

        let mut design = Self {
            family,
            modifier,
            recording,
            priors,
            is_raw,
            rows,
            groups,
            main,
            second: None,
            log_spread: None,
            zero_odds: None,
        };
        if family.has_second_predictor() {
            design.second = Some(design.lesser_predictor("second_", 0.0, 1.0, random));
        }
        if let Some(Spread::Noise(typical) | Spread::Shape(typical)) = design.spread()
            && family.support() != Support::Vector
            && random.chance(0.3)
        {
            design.log_spread = Some(design.lesser_predictor("spread_", typical.ln(), 0.5, random));
        }
        if design.has_zeros() && random.chance(0.5) {
            design.zero_odds = Some(design.lesser_predictor("zero_", -1.0, 1.0, random));
        }
        design
    }

    /// A slope, intercepts by group, or both.
    fn lesser_predictor(
        &self,
        prefix: &'static str,
        centre: f64,
        unit: f64,
        random: &mut Random,
    ) -> Predictor {
        let (slopes, by_group) = random.pick(&[(1, false), (0, true), (1, true)]);
        let mut terms = Vec::new();
        if by_group {
            terms.push(Term::Intercepts { factor: Factor::Group, levels: self.groups });
        }
        Predictor { prefix, centre, unit, has_intercept: true, slopes, terms }
    }

    /// The family's scale or shape, in the units of the outcome.
    pub fn spread(&self) -> Option<Spread> {
        match self.family.spread()? {
            Spread::Noise(typical) => Some(Spread::Noise(typical * self.main.unit)),
            shape => Some(shape),
        }
    }

    pub fn has_zeros(&self) -> bool {
        matches!(self.modifier, Modifier::ZeroInflated | Modifier::Hurdle)
    }

    /// A low and a high outcome, at which to censor or truncate. They must not depend on the truths,
    /// or they would say something about them that the model does not know.
    pub fn limits(&self) -> (f64, f64) {
        let Predictor { centre, unit, .. } = self.main;
        match self.family.support() {
            Support::Real => (centre - 1.2 * unit, centre + 1.5 * unit),
            Support::Count => (1.0, (centre + 1.2).exp().ceil()),
            _ => ((centre - 1.5).exp(), (centre + 1.2).exp()),
        }
    }

    pub fn describe(&self, rows: usize) -> String {
        let modifier = match self.modifier {
            Modifier::None => "",
            Modifier::Censored => " censored",
            Modifier::RightCensored => " right-censored",
            Modifier::LeftCensored => " left-censored",
            Modifier::Truncated => " truncated",
            Modifier::LateEntry => " late-entry",
            Modifier::ZeroInflated => " zero-inflated",
            Modifier::Hurdle => " hurdle",
        };
        let recording = match self.recording {
            Recording::Plain => "",
            Recording::Weighted => " weighted",
            Recording::Counted => " counted",
            Recording::MissingOutcomes => " with-gaps",
            Recording::MissingPredictor => " imputed",
        };
        let family = self.family.name();
        let mut text = format!("{family}{modifier}{recording} ~ {}", self.main.describe());
        let others =
            [("second", &self.second), ("spread", &self.log_spread), ("zeros", &self.zero_odds)];
        for (name, predictor) in others {
            if let Some(predictor) = predictor {
                text += &format!("; {name} ~ {}", predictor.describe());
            }
        }
        let units = if self.is_raw { "raw" } else { "scaled" };
        format!("{text}; {rows} rows, {units}, {}", self.priors.name())
    }
}

fn choose_modifier(support: Support, random: &mut Random) -> Modifier {
    use Modifier::*;
    let (chance, options): (f64, &[Modifier]) = match support {
        Support::Real => (0.3, &[Censored, LeftCensored, Truncated]),
        Support::Positive => {
            (0.55, &[RightCensored, RightCensored, LateEntry, LeftCensored, Censored, Hurdle])
        }
        Support::Count => {
            (0.55, &[ZeroInflated, ZeroInflated, Hurdle, Hurdle, Truncated, Censored])
        }
        Support::Share => (0.3, &[Hurdle]),
        Support::Successes => (0.2, &[ZeroInflated]),
        Support::Category | Support::Angle | Support::Vector => return None,
    };
    if random.chance(chance) { random.pick(options) } else { None }
}

fn choose_recording(support: Support, random: &mut Random) -> Recording {
    use Recording::*;
    if random.chance(0.7) {
        return Plain;
    }
    // Only discrete outcomes repeat.
    let repeats = matches!(support, Support::Count | Support::Successes | Support::Category);
    if repeats && random.chance(0.4) {
        return Counted;
    }
    random.pick(&[Weighted, MissingOutcomes, MissingPredictor])
}

/// Effects by group, a term with structure, or both.
fn choose_terms(rows: usize, groups: usize, random: &mut Random) -> Vec<Term> {
    let mut terms = Vec::new();
    let has_groups = random.chance(0.8);
    if has_groups {
        let intercepts = Term::Intercepts { factor: Factor::Group, levels: groups };
        match random.category(&[0.35, 0.3, 0.2, 0.15]) {
            1 => terms.push(Term::Slopes { levels: groups, width: random.pick(&[2, 2, 3]) }),
            2 => {
                let raters = random.integer(5, 25);
                terms.push(intercepts);
                terms.push(Term::Intercepts { factor: Factor::Rater, levels: raters });
            }
            3 if groups >= 10 => {
                terms.push(Term::Nested { outer: random.integer(5, groups / 2), levels: groups });
            }
            _ => terms.push(intercepts),
        }
    }
    if !has_groups || random.chance(0.3) {
        let length = random.integer(20, rows.min(100));
        let side = random.integer(4, 8);
        let kind = random.pick(&[CurveKind::Decay, CurveKind::Saturation, CurveKind::Sigmoid]);
        match random.category(&[1.0, 1.0, 1.0, 1.0, 0.6, 0.6, 1.5]) {
            0 => terms.push(Term::Walk { length }),
            1 => terms.push(Term::Autoregression { length }),
            2 => terms.push(Term::Spline { knots: random.integer(8, 20) }),
            3 => terms.push(Term::Process { waves: random.integer(12, 24) }),
            4 => terms.push(Term::Field { side }),
            5 => {
                terms.push(Term::Field { side });
                terms.push(Term::Intercepts { factor: Factor::Area, levels: side * side });
            }
            _ => terms.push(Term::Curve { kind, levels: groups }),
        }
    }
    terms
}
