//! Rewrites applied as a node is added. Each looks a fixed number of steps back.

use super::logarithms::{DEPTH, Tail};
use super::{Graph, Id, Indices, Op, Shape};
use crate::model::Inputs;
use crate::model::arrays::{LogSumExp, Take};
use crate::model::kernel::{self, Arguments, Code, Kernel};
use crate::model::values::Place;

impl Graph {
    pub(super) fn simplify(&mut self, op: &Op, args: &[Id], shape: Shape) -> Option<Id> {
        match op {
            Op::Constant(_) => None,
            _ if shape.len() == 0 => Some(self.constant([], shape)),
            Op::Input { .. } => None,
            _ if args.iter().all(|&arg| self[arg].constant().is_some()) => {
                let values = self.fold(op, args, shape.len());
                Some(self.constant(values, shape))
            }
            Op::Map(kernel) => {
                let simpler = self.simplify_map(kernel, args)?;
                Some(self.stretch(simpler, shape))
            }
            Op::Gather(indices) => self.simplify_gather(indices, args[0], shape),
            Op::Join if args.len() == 1 => Some(self.slice(args[0], 0, shape)),
            Op::Join if args.iter().any(|&arg| self[arg].len() == 0) => {
                let parts: Vec<_> = args.iter().copied().filter(|&a| self[a].len() > 0).collect();
                Some(self.add(Op::Join, &parts, shape))
            }
            _ if op.is::<Take>() => {
                let (places, len) = (self[args[1]].constant()?.clone(), self[args[0]].len());
                let valid = places.iter().all(|&x| x.fract() == 0.0 && x >= 0.0 && x < len as f64);
                valid.then(|| self.gather(args[0], places.iter().map(|&x| x as usize), shape))
            }
            // Many short rows fill the SIMD lanes only when they are taken column by column.
            _ if op.is::<LogSumExp>()
                && shape.len() >= 2 * self[args[0]].shape.width().max(4)
                && self[args[0]].shape.width() <= 16 =>
            {
                let columns = Vec::from_iter(
                    (0..self[args[0]].shape.width()).map(|k| self.column(args[0], k, shape, 3)),
                );
                columns
                    .into_iter()
                    .reduce(|sum, column| self.map(&kernel::LOG_ADD_EXP, &[sum, column]))
            }
            Op::Join | Op::Array(_) => None,
        }
    }

    /// A column of a matrix. Taken from the terms of a sum, it shows which rows are alike.
    fn column(&mut self, id: Id, index: usize, shape: Shape, depth: usize) -> Id {
        let node = self[id].clone();
        match node.code() {
            _ if node.len() == 1 => id,
            Code::Add if depth > 0 => {
                let terms = [0, 1].map(|k| self.column(node.args[k], index, shape, depth - 1));
                self.add(node.op, &terms, shape)
            }
            _ => self.gather(id, (index..node.len()).step_by(node.len() / shape.len()), shape),
        }
    }

    /// Gives a node a shape of its own length or, if it has one element, any shape.
    pub fn stretch(&mut self, id: Id, shape: Shape) -> Id {
        if self[id].len() == shape.len() {
            return self.slice(id, 0, shape);
        }
        let zeros = self.constant(std::iter::repeat_n(0.0, shape.len()), shape);
        self.add(Op::Map(&kernel::ADD), &[id, zeros], shape)
    }

    fn fold(&self, op: &Op, ids: &[Id], len: usize) -> Vec<f64> {
        let args: Vec<&[f64]> =
            ids.iter().flat_map(|&a| self[a].constant()).map(|x| &**x).collect();
        match op {
            Op::Map(kernel) => (0..len)
                .map(|index| {
                    let mut x = Arguments::default();
                    x.iter_mut().zip(&args).for_each(|(x, arg)| *x = arg[index.min(arg.len() - 1)]);
                    (kernel.value)(x)
                })
                .collect(),
            Op::Gather(indices) => (0..len).map(|index| args[0][indices.get(index)]).collect(),
            Op::Array(op) => {
                let place = |&id: &Id| {
                    (
                        Place {
                            data: self[id].constant().cloned(),
                            len: self[id].len(),
                            ..Place::default()
                        },
                        self[id].shape,
                    )
                };
                let inputs = Inputs { places: &Vec::from_iter(ids.iter().map(place)), values: &[] };
                let mut out = vec![0.0; len + op.0.room(&inputs)];
                op.0.forward(&inputs, &mut out);
                out.truncate(len);
                out
            }
            _ => args.concat(),
        }
    }

    fn simplify_map(&mut self, function: &'static Kernel, args: &[Id]) -> Option<Id> {
        let (a, b) = (args[0], args[args.len().min(2) - 1]);
        let (first, second) = (self[a].range, self[b].range);
        let is = |id: Id, number: f64| self[id].number() == Some(number);
        let test = self[a].constant();
        Some(match function.code {
            Code::Add | Code::Subtract if is(b, 0.0) => a,
            Code::Add if is(a, 0.0) => b,
            Code::Subtract if test.is_some_and(|x| x.iter().all(|&x| x == 0.0)) => self.negate(b),
            _ if *function == kernel::LN_RISING && is(b, 0.0) => b,
            // What is left of a predictor's origin once its mark is dropped.
            Code::Add if self[a].code() == Code::Subtract && self[a].args[1] == b => {
                self[a].args[0]
            }
            Code::Multiply | Code::Divide if is(b, 1.0) => a,
            Code::Multiply | Code::Weighted if is(a, 1.0) => b,
            Code::Weighted if is(a, 0.0) => a,
            Code::Multiply if a == b => self.map(&kernel::SQUARE, &[a]),
            Code::Square if self[a].code() == Code::Sqrt => {
                Some(self[a].args[0]).filter(|&x| self[x].range.lower >= 0.0)?
            }
            Code::Multiply if is(a, -1.0) => self.negated(b)?,
            Code::Subtract if is(a, 1.0) && self[b].code() == Code::Logistic => {
                let opposite = self.negate(self[b].args[0]);
                self.map(&kernel::LOGISTIC, &[opposite])
            }
            Code::Subtract => self.log_odds_of(a, b)?,
            Code::Max if first.lower >= second.upper && self[b].constant().is_some() => a,
            Code::Min if first.upper <= second.lower && self[b].constant().is_some() => a,
            Code::Less if first.upper < second.lower => self.number(1.0),
            Code::Less if first.lower >= second.upper => self.number(0.0),
            Code::Select if test?.iter().all(|&x| x == 0.0) => args[2],
            Code::Select if test?.iter().all(|&x| x.abs() > 0.0) => args[1],
            Code::Divide => self.as_logistic(a, b)?,
            Code::Ln => self.exact_logarithm(a, Tail::Lower, DEPTH).or_else(|| self.as_logit(a))?,
            Code::LnOneMinus => self.exact_logarithm(a, Tail::Upper, DEPTH)?,
            _ => return None,
        })
    }

    /// The logarithm of 1 − p or of p / (1 − p), in the terms that `logit` has, so that all its spellings are one.
    fn as_logit(&mut self, id: Id) -> Option<Id> {
        let is_odds = self[id].code() == Code::Divide;
        let rest = &self[if is_odds { self[id].args[1] } else { id }];
        if rest.code() != Code::Subtract || self[rest.args[0]].number() != Some(1.0) {
            return None;
        }
        let p = rest.args[1];
        if !is_odds {
            return Some(self.map(&kernel::LN_ONE_MINUS, &[p]));
        }
        if self[id].args[0] != p {
            return None;
        }
        let parts = [&kernel::LN, &kernel::LN_ONE_MINUS].map(|kernel| self.map(kernel, &[p]));
        Some(self.map(&kernel::SUBTRACT, &parts))
    }

    /// x, if the nodes are ln logistic(x) and ln logistic(−x).
    fn log_odds_of(&self, chance: Id, risk: Id) -> Option<Id> {
        let [opposite, x] = [chance, risk].map(|id| {
            let softplus = &self[self.negated(id)?];
            let is_softplus =
                softplus.code() == Code::LogAddExp && self[softplus.args[1]].number() == Some(0.0);
            is_softplus.then(|| softplus.args[0])
        });
        x.filter(|&x| opposite.and_then(|id| self.negated(id)) == Some(x))
    }

    /// x, if the node is −x.
    fn negated(&self, id: Id) -> Option<Id> {
        let node = &self[id];
        (node.code() == Code::Multiply && self[node.args[0]].number() == Some(-1.0))
            .then(|| node.args[1])
    }

    pub fn negate(&mut self, id: Id) -> Id {
        let minus_one = self.number(-1.0);
        self.map(&kernel::MULTIPLY, &[minus_one, id])
    }

    fn simplify_gather(&mut self, indices: &Indices, from: Id, shape: Shape) -> Option<Id> {
        let source = &self[from];
        match (indices, &source.op) {
            (Indices::From(0), _) if source.shape == shape => Some(from),
            (Indices::List(list), _) if list.windows(2).all(|pair| pair[1] == pair[0] + 1) => {
                Some(self.slice(from, list[0] as usize, shape))
            }
            (Indices::From(start), Op::Gather(Indices::From(offset))) => {
                Some(self.slice(source.args[0], offset + start, shape))
            }
            (_, Op::Gather(inner)) => {
                let places: Vec<_> = (0..shape.len()).map(|k| inner.get(indices.get(k))).collect();
                Some(self.gather(source.args[0], places, shape))
            }
            (&Indices::From(place), Op::Join)
                if shape == Shape::Scalar && source.args.len() == source.len() =>
            {
                let part = source.args[place];
                (self[part].shape == shape).then_some(part)
            }
            _ => None,
        }
    }
}
