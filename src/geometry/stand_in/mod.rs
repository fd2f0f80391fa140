//! A normal stand-in for the effects x given the hyperparameters, and its whitening.
//!
//! Quadratic terms stand for themselves, and every other predictor η has a site b η − w η²/2. Their
//! sum is r·x − xᵀQx/2. With Q = M Mᵀ and c = M⁻¹r, the whitening is x = M⁻ᵀ(c + u). For any sites that is a
//! bijection of u, so they decide only how close to standard normal u is.

mod dense_rows;
mod long_rows;

use std::ops::Range;

use self::dense_rows::DenseRow;
use self::long_rows::{LongRow, Stretch};
use crate::control::must_stop;
use crate::density::effects::{
    Effects, Entry, Factors, Links, MOST_PAIRS, OFFSET, Probe, Quadratic, Row, State, predict,
};
use crate::math::sparse::{Pattern, fill_reducing_order};
use crate::math::table::Table;
use crate::math::vector::{add_scaled, sum};

/// More long rows than this go into the factor, where they fill the same places.
const MOST_LONG_ROWS: usize = 64;
/// Making a stand-in may cost as much as this many whitenings at the limit on their work.
const MAKING: f64 = 4.0;

/// The w and b of a predictor.
pub(crate) type Site = [f64; 2];

/// Where a squared row gets its weight from.
#[derive(Clone, Copy)]
enum Weight {
    /// Its coefficient in the log density.
    Exact(Entry),
    /// The site at this index.
    Site(usize),
}

impl Weight {
    /// The w of the row's term −w η²/2.
    fn precision(self, factors: &[f64], sites: &[Site]) -> f64 {
        match self {
            Self::Exact(weight) => -2.0 * weight.coefficient(factors),
            Self::Site(site) => sites[site][0],
        }
    }
}

/// What does not change with the hyperparameters or the sites. Effects are in the factor's order.
pub(crate) struct StandIn {
    /// The index among the values of each effect.
    pub elements: Vec<usize>,
    pub balanced: Vec<Range<usize>>,
    pub links: Links,
    pub is_linearised: bool,
    pub predictors: Vec<Row>,
    /// See [`Effects::shapes`].
    pub shapes: Vec<usize>,
    factors: Factors,
    states: Vec<State>,
    pattern: Pattern,
    /// Each adds a multiple of a factor to a place in Q, or in r after it.
    terms: Vec<(u32, u32)>,
    /// Those multiples, without the sites' shares.
    exact: Vec<f64>,
    /// A term, the w or b of a site, and the multiple of that which it gets.
    shares: Vec<(u32, u32, f64)>,
    long_rows: Vec<LongRow>,
    dense_rows: Vec<DenseRow>,
}

/// The stand-in at some hyperparameters.
#[derive(Clone, Default)]
pub(crate) struct Whitening {
    pub factors: Vec<f64>,
    /// L, and then c.
    numbers: Vec<f64>,
    /// M is L times each of these.
    stretches: Vec<Stretch>,
    /// That of each dense row.
    precisions: Vec<f64>,
    /// Whether Q is singular, as it is where the posterior is improper.
    pub is_singular: bool,
    /// False if Q or r is not finite. The whitening is then still a bijection, but it fits nothing.
    pub is_finite: bool,
    /// ln |dx/du|.
    pub log_jacobian: f64,
}

/// Gradients by the parts of a [`Whitening`], and by the leaves.
#[derive(Clone, Default)]
pub(crate) struct Adjoints {
    numbers: Vec<f64>,
    factors: Vec<f64>,
    stretches: Vec<Stretch>,
    /// Two vectors to work in.
    room: [Vec<f64>; 2],
    pub leaves: Vec<f64>,
}

/// Gathers the terms of Q and r, by row, column and factor.
#[derive(Default)]
struct Terms {
    known: Table<[u32; 3], u32>,
    keys: Vec<[u32; 3]>,
}

impl Terms {
    /// Passes on each term of `weight · left · right`, with its multiple.
    fn expand(
        &mut self,
        weight: Entry,
        left: &[Entry],
        right: Option<&[Entry]>,
        factors: &mut Factors,
        add: &mut dyn FnMut(u32, f64),
    ) {
        for (place, a) in left.iter().enumerate() {
            let scaled = factors.product(weight.factor, a.factor);
            for (other, b) in right.unwrap_or(&left[..=place]).iter().enumerate() {
                let (row, column) = (a.column.max(b.column), a.column.min(b.column));
                if column == OFFSET {
                    continue; // The product of two offsets is a constant.
                }
                // In a square, each pair of different entries comes twice.
                let count = if right.is_none() && other < place { 2.0 } else { 1.0 };
                let sign = if row == OFFSET {
                    1.0
                } else if row == column {
                    -2.0
                } else {
                    -1.0
                };
                let key = [row, column, factors.product(scaled, b.factor)];
                let term = *self.known.entry(key).or_insert_with(|| {
                    self.keys.push(key);
                    self.keys.len() as u32 - 1
                });
                add(term, count * sign * weight.value * a.value * b.value);
            }
        }
    }
}

impl StandIn {
    /// `None` if a whitening would take more than `most_work`, or the work must stop.
    pub fn new(effects: Effects, most_work: f64) -> Option<(Self, Box<dyn Probe>)> {
        let Effects {
            elements,
            balanced,
            links: effect_links,
            is_linearised,
            mut factors,
            mut states,
            quadratics,
            mut predictors,
            shapes,
            probe,
        } = effects;
        let squares =
            || quadratics.iter().filter(|x| x.right.is_none()).map(|x| &x.left).chain(&predictors);
        // Its fill would cost more than a solve with the whole factor does.
        let would_fill = |row: &Row| {
            row.len() > 16
                && (row.len() as f64).powi(2) * (row.len() as f64 / 15.0 + 2.0)
                    > 60.0 * elements.len() as f64
        };
        let has_few_long = squares().filter(|row| would_fill(row)).count()
            <= MOST_LONG_ROWS.min(elements.len() / 30);
        let is_long = |row: &Row| has_few_long && would_fill(row);
        let products =
            quadratics.iter().filter_map(|x| Some(x.left.len() * x.right.as_ref()?.len()));
        let pairs: usize = squares()
            .filter(|row| !is_long(row))
            .map(|row| row.len().pow(2) / 2)
            .chain(products)
            .sum();
        if pairs > MOST_PAIRS || pairs as f64 > MAKING * most_work {
            return None;
        }

        let is_dense = dense_rows::detector(squares(), factors.len());
        let mut dense_rows = Vec::new();
        let mut long_rows = Vec::new();
        let mut terms = Terms::default();
        let mut exact = Vec::new();
        let mut shares = Vec::new();
        for Quadratic { weight, left, right } in quadratics {
            if must_stop() {
                return None;
            }
            if right.is_none() && is_long(&left) {
                long_rows.push(LongRow { row: left, weight: Weight::Exact(weight) });
                continue;
            } else if right.is_none() && is_dense(&left) {
                dense_rows.push(DenseRow::new(&left, Weight::Exact(weight)));
                continue;
            }
            terms.expand(weight, &left, right.as_deref(), &mut factors, &mut |term, multiple| {
                exact.resize(exact.len().max(term as usize + 1), 0.0);
                exact[term as usize] += multiple;
            });
        }
        for (site, row) in predictors.iter().enumerate() {
            if must_stop() {
                return None;
            }
            let one = [Entry::number(1.0)];
            // The place of the site's w among the numbers of all sites. Its b comes next.
            let number = 2 * site as u32;
            terms.expand(one[0], row, Some(&one), &mut factors, &mut |term, x| {
                shares.push((term, number + 1, x))
            });
            if is_long(row) {
                long_rows.push(LongRow { row: row.clone(), weight: Weight::Site(site) });
            } else if is_dense(row) {
                dense_rows.push(DenseRow::new(row, Weight::Site(site)));
            } else {
                terms.expand(Entry::number(-0.5), row, None, &mut factors, &mut |term, x| {
                    shares.push((term, number, x))
                });
            }
        }
        exact.resize(terms.keys.len(), 0.0);

        let mut links = Vec::from_iter(
            terms.keys.iter().filter(|key| key[0] != OFFSET).map(|key| (key[0], key[1])),
        );
        links.extend(dense_rows::links(&dense_rows));
        let order = fill_reducing_order(elements.len(), &links)?;
        let at = |column: u32| order.get(column as usize).map_or(OFFSET, |&place| place as u32);
        let ordered_links = Vec::from_iter(links.iter().map(|&(i, j)| (at(i), at(j))));
        let pattern = Pattern::new(elements.len(), &ordered_links, most_work)?;
        let place = |&[i, j, factor]: &[u32; 3]| match i {
            OFFSET => (pattern.len() as u32 + at(j), factor),
            _ => (pattern.place(at(i) as usize, at(j) as usize) as u32, factor),
        };
        let terms = terms.keys.iter().map(place).collect();
        let rows =
            predictors.iter_mut().chain(long_rows.iter_mut().map(|long| &mut long.row)).flatten();
        let in_states =
            states.iter_mut().flat_map(|state| state.rest.iter_mut().chain([&mut state.scale]));
        for entry in rows.chain(in_states) {
            entry.column = at(entry.column);
        }
        for row in &mut dense_rows {
            row.reorder(at);
        }
        let mut ordered = elements.clone();
        for (&element, &place) in elements.iter().zip(&order) {
            ordered[place] = element;
        }
        let stand_in = Self {
            elements: ordered,
            balanced,
            links: effect_links,
            is_linearised,
            predictors,
            shapes,
            factors,
            states,
            pattern,
            terms,
            exact,
            shares,
            long_rows,
            dense_rows,
        };
        let (whitening_cost, _) = stand_in.costs();
        if whitening_cost <= most_work { Some((stand_in, probe)) } else { None }
    }

    /// The rough costs, in simple operations, of a whitening and of mapping one vector.
    pub fn costs(&self) -> (f64, f64) {
        let each = 2 * self.pattern.len()
            + (8 + self.long_rows.len()) * self.elements.len()
            + 16 * self.states.len();
        let assembly =
            3 * self.terms.len() + 6 * self.factors.len() + (1 + self.long_rows.len()) * each;
        let dense: usize = self.dense_rows.iter().map(DenseRow::cost).sum();
        (self.pattern.work() + (assembly + dense) as f64, each as f64)
    }

    /// The multiple of each term under these sites.
    pub fn multiples(&self, sites: &[Site]) -> Vec<f64> {
        let numbers = sites.as_flattened();
        let mut multiples = self.exact.clone();
        for &(term, number, multiple) in &self.shares {
            multiples[term as usize] += multiple * numbers[number as usize];
        }
        multiples
    }

    /// What each term's multiple gains if the sites' b gain these amounts. Terms that gain nothing are left out.
    pub fn gains(&self, amounts: &[f64]) -> Vec<(usize, f64)> {
        let mut gains = vec![0.0; self.terms.len()];
        for &(term, number, multiple) in &self.shares {
            let is_b = number % 2 == 1;
            if is_b {
                gains[term as usize] += multiple * amounts[number as usize / 2];
            }
        }
        gains.into_iter().enumerate().filter(|&(_, gain)| gain != 0.0).collect()
    }

    /// The derivative along some [`gains`](Self::gains), after [`pull_back_to_leaves`](Self::pull_back_to_leaves).
    pub fn slope_along(&self, gains: &[(usize, f64)], at: &Whitening, by: &Adjoints) -> f64 {
        let mut slope = 0.0;
        for &(term, gain) in gains {
            let (place, factor) = self.terms[term];
            slope += gain * at.factors[factor as usize] * by.numbers[place as usize];
        }
        slope
    }

    /// `work` holds a zero for each effect, and is left so.
    pub fn whiten(
        &self,
        leaves: &[f64],
        multiples: &[f64],
        sites: &[Site],
        out: &mut Whitening,
        work: &mut [f64],
    ) {
        let Whitening { factors, numbers, stretches, precisions, .. } = out;
        self.factors.evaluate(leaves, factors);
        numbers.clear();
        numbers.resize(self.pattern.len() + work.len(), 0.0);
        for (&(place, factor), multiple) in self.terms.iter().zip(multiples) {
            numbers[place as usize] += multiple * factors[factor as usize];
        }
        precisions.clear();
        precisions.extend(self.dense_rows.iter().map(|row| row.precision(factors, sites)));
        for (row, &precision) in self.dense_rows.iter().zip(&*precisions) {
            row.add(&self.pattern, precision, factors, numbers, work);
        }
        let has_finite_terms = sum(numbers).is_finite();
        let (lower, centre) = numbers.split_at_mut(self.pattern.len());
        let (mut log_determinant, repairs) = self.pattern.factor(lower, work);
        out.is_singular = repairs > self.long_rows.len();
        stretches.resize(self.long_rows.len(), Stretch::default());
        for (index, row) in self.long_rows.iter().enumerate() {
            row.stretch((&self.pattern, lower), factors, sites, &mut stretches[..=index], centre);
            log_determinant += stretches[index].factor.ln();
        }
        self.pattern.solve(lower, centre);
        for stretch in &*stretches {
            stretch.solve(centre);
        }
        out.is_finite = has_finite_terms && sum(centre).is_finite();
        if !out.is_finite {
            centre.fill(0.0);
        }
        let scales = self
            .states
            .chunk_by(|a, b| (a.scale.factor, a.scale.value) == (b.scale.factor, b.scale.value));
        out.log_jacobian = -log_determinant
            - scales.map(|run| run.len() as f64 * scale(&run[0], factors).abs().ln()).sum::<f64>();
    }

    /// Turns u into the states.
    pub fn to_states(&self, at: &Whitening, x: &mut [f64]) {
        let (lower, centre) = at.numbers.split_at(self.pattern.len());
        add_scaled(x, 1.0, centre);
        for stretch in at.stretches.iter().rev() {
            stretch.solve(x);
        }
        self.pattern.solve_transposed(lower, x);
    }

    /// Turns the states into the effects.
    pub fn to_effects(&self, at: &Whitening, x: &mut [f64]) {
        for state in self.states.iter().rev() {
            let column = state.scale.column as usize;
            x[column] =
                (x[column] - predict(&state.rest, &at.factors, x)) / scale(state, &at.factors);
        }
    }

    /// The inverse of [`to_effects`](Self::to_effects).
    pub fn states_of(&self, at: &Whitening, x: &mut [f64]) {
        for state in &self.states {
            let column = state.scale.column as usize;
            x[column] =
                x[column] * scale(state, &at.factors) + predict(&state.rest, &at.factors, x);
        }
    }

    /// The inverse of [`to_states`](Self::to_states).
    pub fn whitened_of(&self, at: &Whitening, x: &mut [f64]) {
        let (lower, centre) = at.numbers.split_at(self.pattern.len());
        self.pattern.multiply_transposed(lower, x);
        for stretch in &at.stretches {
            stretch.multiply(x);
        }
        add_scaled(x, -1.0, centre);
    }

    /// Turns a gradient by the effects into one by u.
    pub fn pull_back(&self, at: &Whitening, gradient: &mut [f64]) {
        for state in &self.states {
            pull_back_state(state, &at.factors, gradient);
        }
        self.pattern.solve(&at.numbers[..self.pattern.len()], gradient);
        for stretch in &at.stretches {
            stretch.solve(gradient);
        }
    }

    /// As [`pull_back`](Self::pull_back), and also gives the gradient by the leaves at fixed u, with
    /// that of the log Jacobian. The effects `x` are turned into the states on the way.
    pub fn pull_back_to_leaves(
        &self,
        at: &Whitening,
        multiples: &[f64],
        x: &mut [f64],
        gradient: &mut [f64],
        by: &mut Adjoints,
        work: &mut [f64],
    ) {
        let factors = &at.factors;
        let (lower, centre) = at.numbers.split_at(self.pattern.len());
        by.factors.clear();
        by.factors.resize(factors.len(), 0.0);
        for state in &self.states {
            let share = pull_back_state(state, factors, gradient);
            let column = state.scale.column as usize;
            for entry in state.rest.iter().chain([&state.scale]) {
                by.factors[entry.factor as usize] -=
                    share * entry.value * x.get(entry.column as usize).unwrap_or(&1.0);
            }
            by.factors[state.scale.factor as usize] -= state.scale.value / scale(state, factors);
            x[column] = x[column] * scale(state, factors) + predict(&state.rest, factors, x);
        }
        self.pattern.solve(lower, gradient);
        by.numbers.resize(at.numbers.len(), 0.0);
        let (by_lower, by_right) = by.numbers.split_at_mut(lower.len());
        let [point, half] = &mut by.room;
        self.pattern.seed(lower, -1.0, by_lower);
        self.pattern.take_products([[x, gradient]], by_lower);
        long_rows::clear(&mut by.stretches, &at.stretches);
        if !self.long_rows.is_empty() {
            x.clone_into(point);
            self.pattern.multiply_transposed(lower, point);
            long_rows::undo(at.stretches.iter().zip(&mut by.stretches).rev(), point, gradient);
        }
        // That is now the gradient by u, and so by c.
        by_right.copy_from_slice(gradient);
        centre.clone_into(half);
        long_rows::undo(at.stretches.iter().zip(&mut by.stretches), half, by_right);
        self.pattern.solve_transposed(lower, by_right);
        self.pattern.take_products([[by_right, half]], by_lower);
        for (index, row) in self.long_rows.iter().enumerate().rev() {
            let stretches = (&at.stretches[..=index], &mut by.stretches[..=index]);
            row.pull_back(
                (&self.pattern, lower, by_lower),
                (factors, &mut by.factors),
                stretches,
                by_right,
                point,
            );
        }
        self.pattern.pull_back(lower, by_lower, work);
        for (&(place, factor), multiple) in self.terms.iter().zip(multiples) {
            by.factors[factor as usize] += multiple * by.numbers[place as usize];
        }
        for (row, &precision) in self.dense_rows.iter().zip(&at.precisions) {
            row.pull_back(
                &self.pattern,
                precision,
                (factors, &mut by.factors),
                &by.numbers,
                [work, half],
            );
        }
        by.leaves.fill(0.0);
        self.factors.pull_back(factors, &mut by.factors, &mut by.leaves);
    }
}

/// Turns the derivative by a state's effect into that by the state, and returns it.
#[inline]
fn pull_back_state(state: &State, factors: &[f64], gradient: &mut [f64]) -> f64 {
    let share = gradient[state.scale.column as usize] / scale(state, factors);
    gradient[state.scale.column as usize] = share;
    for entry in state.rest.iter().filter(|entry| entry.column != OFFSET) {
        gradient[entry.column as usize] -= share * entry.coefficient(factors);
    }
    share
}

/// Never 0, so that the whitening can be inverted.
#[inline]
fn scale(state: &State, factors: &[f64]) -> f64 {
    let scale = state.scale.coefficient(factors);
    if scale.is_normal() { scale } else { 1.0 }
}
