//! ln p and ln(1 − p) from what p was computed from, which keeps the digits that p loses near 0
//! and 1. This is also how a prior comes to be worked from the unconstrained value.

use std::f64::consts::{FRAC_PI_2, LN_2};

use super::{Graph, Id, Op};
use crate::model::arrays::Take;
use crate::model::kernel::{self, Code, Kernel};

/// How many operations back a link is looked for.
pub(super) const DEPTH: usize = 5;

/// Whether p is meant, or 1 − p.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Tail {
    Lower,
    Upper,
}
use Tail::{Lower, Upper};

impl Tail {
    fn kernel(self) -> &'static Kernel {
        if self == Lower { &kernel::LN } else { &kernel::LN_ONE_MINUS }
    }
}

impl Graph {
    /// `None` if p comes from no link, so that its own logarithm is as good.
    pub(super) fn exact_logarithm(&mut self, p: Id, tail: Tail, depth: usize) -> Option<Id> {
        let (node, depth) = (self[p].clone(), depth.checked_sub(1)?);
        let (a, b) = (*node.args.first()?, *node.args.last()?);
        let is = |kernel: &'static Kernel| node.op == Op::Map(kernel);
        let opposite =
            |graph: &mut Self, side: Tail| if tail == side { graph.negate(a) } else { a };
        Some(match (node.code(), tail) {
            (Code::Exp, Lower) => a,
            (Code::Exp, Upper) => {
                let rate = self.negate(a);
                match self.exact_logarithm(rate, Lower, depth) {
                    Some(logarithm) => self.map(&kernel::LN_GUMBEL_CDF, &[logarithm]),
                    None => self.map(&kernel::LN_ONE_MINUS_EXP, &[a]),
                }
            }
            (Code::Logistic, _) => {
                let args = [opposite(self, Lower), self.number(0.0)];
                let softplus = self.map(&kernel::LOG_ADD_EXP, &args);
                self.negate(softplus)
            }
            _ if is(&kernel::NORMAL_CDF) => {
                let z = opposite(self, Upper);
                self.map(&kernel::LN_NORMAL_CDF, &[z])
            }
            _ if is(&kernel::POW) && self[a].range.lower >= 0.0 => {
                let base = self.exact_logarithm(a, Lower, depth)?;
                let logarithm = self.map(&kernel::WEIGHTED, &[b, base]);
                if tail == Lower {
                    logarithm
                } else {
                    (self[a].range.upper <= 1.0 && self[b].range.lower >= 0.0)
                        .then(|| self.complement(logarithm))?
                }
            }
            _ if matches!(node.op, Op::Gather(_)) || node.op.is::<Take>() => {
                // A parameter that is spread over many places is cheaper to work on beforehand.
                let is_spread = self[a].args.is_empty() && self[a].len() < node.len();
                let mut args = node.args.clone();
                args[0] = if is_spread {
                    self.plain(a, tail)
                } else {
                    self.exact_logarithm(a, tail, depth)?
                };
                self.add(node.op, &args, node.shape)
            }
            _ if node.op == Op::Join => {
                let parts =
                    self.logarithms(&Vec::from_iter(node.args.iter().map(|&x| (x, tail))), depth)?;
                self.add(Op::Join, &parts, node.shape)
            }
            (Code::Select, _) => {
                let parts = self.logarithms(&[(node.args[1], tail), (b, tail)], depth)?;
                self.add(node.op, &[a, parts[0], parts[1]], node.shape)
            }
            _ => self
                .of_rescaled(p, tail, depth)
                .or_else(|| self.of_pair(node.code(), [a, b], tail, depth))?,
        })
    }

    /// ln(1 − p) from ln p, which rounding may have put above 0.
    fn complement(&mut self, logarithm: Id) -> Id {
        let zero = self.number(0.0);
        let logarithm = self.map(&kernel::MIN, &[logarithm, zero]);
        self.map(&kernel::LN_ONE_MINUS_EXP, &[logarithm])
    }

    fn plain(&mut self, p: Id, tail: Tail) -> Id {
        match self[p].constant() {
            Some(_) => self.map(tail.kernel(), &[p]),
            None => self.insert(Op::Map(tail.kernel()), &[p], self[p].shape),
        }
    }

    /// The logarithms of some parts, if any of them comes from a link.
    fn logarithms(&mut self, parts: &[(Id, Tail)], depth: usize) -> Option<Vec<Id>> {
        let exact =
            Vec::from_iter(parts.iter().map(|&(p, tail)| self.exact_logarithm(p, tail, depth)));
        exact.iter().flatten().next()?;
        Some(
            exact
                .into_iter()
                .zip(parts)
                .map(|(x, &(p, tail))| x.unwrap_or_else(|| self.plain(p, tail)))
                .collect(),
        )
    }

    /// For a p that is a number plus a multiple of a link, as ½ + ½·tanh x is.
    fn of_rescaled(&mut self, p: Id, tail: Tail, depth: usize) -> Option<Id> {
        let ([mut offset, mut factor], mut link) =
            (if tail == Lower { [0.0, 1.0] } else { [1.0, -1.0] }, p);
        for _ in 0..DEPTH {
            let &[a, b] = &*self[link].args else { break };
            let (shift, scale, inner) =
                match (self[link].code(), self[a].number(), self[b].number()) {
                    (Code::Add, Some(x), _) => (x, 1.0, b),
                    (Code::Add, _, Some(x)) => (x, 1.0, a),
                    (Code::Subtract, Some(x), _) => (x, -1.0, b),
                    (Code::Subtract, _, Some(x)) => (-x, 1.0, a),
                    (Code::Multiply, Some(x), _) => (0.0, x, b),
                    (Code::Multiply, _, Some(x)) => (0.0, x, a),
                    (Code::Divide, _, Some(x)) => (0.0, x.recip(), a),
                    _ => break,
                };
            // A floor such as 1e-20 must not be rounded away.
            let (shift, sum) = (factor * shift, offset + factor * shift);
            (shift == 0.0 || offset == 0.0 || sum != offset && sum != shift).then_some(())?;
            (offset, factor, link) = (sum, factor * scale, inner);
        }
        let (op, x) = (self[link].op.clone(), self[link].args.first().copied().unwrap_or(link));
        let is_cauchy =
            op == Op::Map(&kernel::ATAN2) && self[self[link].args[1]].number() == Some(1.0);
        if op == Op::Map(&kernel::TANH) {
            let doubled = self.map(&kernel::ADD, &[x, x]);
            (offset, factor, link) =
                (offset - factor, 2.0 * factor, self.map(&kernel::LOGISTIC, &[doubled]));
        } else if op == Op::Map(&kernel::EXP_M1) {
            (offset, link) = (offset - factor, self.map(&kernel::EXP, &[x]));
        } else if is_cauchy {
            offset -= factor.abs() * FRAC_PI_2;
        }
        let is_zero = if is_cauchy {
            offset.abs() <= 0.5 * f64::EPSILON * factor.abs()
        } else {
            offset + factor.min(0.0) == 0.0
        };
        let inner = if factor > 0.0 { Lower } else { Upper };
        (link != p && factor.is_normal() && is_zero).then_some(())?;
        let logarithm = match is_cauchy {
            // π/2 + atan x is the angle of the point (−x, 1).
            true => {
                let args = [self.number(1.0), if inner == Lower { self.negate(x) } else { x }];
                let angle = self.map(&kernel::ATAN2, &args);
                self.plain(angle, Lower)
            }
            false => {
                let is_complement = factor == 1.0 && tail == Upper;
                self.exact_logarithm(link, inner, depth)
                    .or_else(|| is_complement.then(|| self.plain(link, inner)))?
            }
        };
        let scale = self.number(factor.abs().ln());
        Some(self.map(&kernel::ADD, &[scale, logarithm]))
    }

    /// For a product, a ratio, a share, a weighted mean or a difference of probabilities.
    fn of_pair(&mut self, code: Code, [a, b]: [Id; 2], tail: Tail, depth: usize) -> Option<Id> {
        let ranges = [self[a].range, self[b].range];
        let are_chances = ranges.iter().all(|x| x.lower >= 0.0 && x.upper <= 1.0);
        // Zeros in data would put −∞ where sums are taken apart.
        let are_positive = [a, b].iter().zip(ranges).all(|(&x, range)| {
            range.lower > 0.0 || range.lower == 0.0 && self[x].constant().is_none()
        });
        Some(match (code, tail) {
            (Code::Multiply, Lower) if are_positive || are_chances => {
                let parts = self.logarithms(&[(a, Lower), (b, Lower)], depth)?;
                self.map(&kernel::ADD, &parts)
            }
            (Code::Divide, Lower) if are_positive => {
                let parts = self.logarithms(&[(a, Lower), (b, Lower)], depth)?;
                self.map(&kernel::SUBTRACT, &parts)
            }
            (Code::Add, Lower) if are_positive => {
                let parts = self.logarithms(&[(a, Lower), (b, Lower)], depth)?;
                self.map(&kernel::LOG_ADD_EXP, &parts)
            }
            // 1 − ab = (1 − a) + a·(1 − b), where b is the link, as a may be 0.
            (Code::Multiply, Upper) if are_chances => {
                let [a, b] =
                    if self.exact_logarithm(b, Upper, depth).is_some() { [a, b] } else { [b, a] };
                let parts = self.logarithms(&[(a, Upper), (a, Lower), (b, Upper)], depth)?;
                let second = self.map(&kernel::ADD, &parts[1..]);
                self.map(&kernel::LOG_ADD_EXP, &[parts[0], second])
            }
            // 1 − (w·p + (1 − w)·q) = w·(1 − p) + (1 − w)·(1 − q)
            (Code::Add, Upper) => {
                let [(w, p), (v, q)] = self.as_weighted_mean(a, b)?;
                let parts =
                    self.logarithms(&[(w, Lower), (p, Upper), (v, Lower), (q, Upper)], depth)?;
                let terms = [&parts[..2], &parts[2..]].map(|term| self.map(&kernel::ADD, term));
                self.map(&kernel::LOG_ADD_EXP, &terms)
            }
            (Code::Divide, Upper) => {
                let rest = self.rest_of_sum(b, a)?;
                let share = self.map(&kernel::DIVIDE, &[rest, b]);
                self.plain(share, Lower)
            }
            (Code::Subtract, Lower) if are_chances && are_positive => {
                let parts =
                    self.logarithms(&[(a, Lower), (b, Lower), (b, Upper), (a, Upper)], depth)?;
                let [from_below, from_above] = [0, 2].map(|k| {
                    // Both may be −∞.
                    let least = self.number(f64::MIN);
                    let whole = self.map(&kernel::MAX, &[parts[k], least]);
                    let ratio = self.map(&kernel::SUBTRACT, &[parts[k + 1], whole]);
                    let rest = self.complement(ratio);
                    self.map(&kernel::ADD, &[parts[k], rest])
                });
                let half = self.number(-LN_2);
                let is_low = self.map(&kernel::LESS, &[parts[1], half]);
                self.map(&kernel::SELECT, &[is_low, from_below, from_above])
            }
            _ => return None,
        })
    }

    /// Each weight and its probability, if a + b is a weighted mean of two.
    fn as_weighted_mean(&mut self, a: Id, b: Id) -> Option<[(Id, Id); 2]> {
        let one = self.number(1.0);
        let [first, second] = [a, b].map(|term| {
            let products = match (self[term].code(), &*self[term].args) {
                (Code::Multiply, &[x, y]) => vec![(x, y), (y, x)],
                _ => Vec::new(),
            };
            let is_chance = |id: Id| self[id].range.lower >= 0.0 && self[id].range.upper <= 1.0;
            Vec::from_iter(
                products
                    .into_iter()
                    .chain([(term, one)])
                    .filter(|&(w, p)| is_chance(w) && is_chance(p)),
            )
        });
        let mut pairs = first.iter().flat_map(|&x| second.iter().map(move |&y| [x, y]));
        pairs.find(|&[(w, _), (v, _)]| match (self[w].number(), self[v].number()) {
            (Some(w), Some(v)) => w + v == 1.0,
            _ => {
                self.map(&kernel::SUBTRACT, &[one, w]) == v
                    || self.map(&kernel::SUBTRACT, &[one, v]) == w
            }
        })
    }

    /// The other term, if `sum` has two and `term` is one.
    fn rest_of_sum(&self, sum: Id, term: Id) -> Option<Id> {
        match (self[sum].code(), &*self[sum].args) {
            (Code::Add, &[a, b]) if a == term => Some(b),
            (Code::Add, &[a, b]) if b == term => Some(a),
            _ => None,
        }
    }

    /// The logistic function that `part` / `whole` spells out, as 1 / (1 + e⁻ˣ) does.
    pub(super) fn as_logistic(&mut self, part: Id, whole: Id) -> Option<Id> {
        let terms = [part, self.rest_of_sum(whole, part)?];
        terms
            .iter()
            .all(|&x| self[x].code() == Code::Exp || self[x].number() > Some(0.0))
            .then_some(())?;
        let logarithms = terms.map(|x| self.map(&kernel::LN, &[x]));
        let log_odds = self.map(&kernel::SUBTRACT, &logarithms);
        Some(self.map(&kernel::LOGISTIC, &[log_odds]))
    }
}
