//! Expands `+ - : * / ^ %in%` into a list of terms, as R does (Wilkinson and Rogers, 1973).

use std::collections::{HashMap, HashSet};

use super::node::{Form, Node, Operator};
use crate::Result;

/// The most terms of one formula, and the most products that are formed on the way to them.
const MOST_TERMS: usize = 5000;
const MOST_PRODUCTS: usize = 1_000_000;
/// The most variables in one interaction.
const HIGHEST_ORDER: usize = 12;

/// The ascending places of its variables.
type Term = Vec<usize>;

pub(in crate::regression) struct Terms<'f> {
    /// All that is no operator: a column, a call, or a group term. They are in the order of their first mention.
    pub variables: Vec<Node<'f>>,
    /// Main effects come first, and interactions by their order.
    pub terms: Vec<Term>,
    pub has_intercept: bool,
}

impl<'f> Terms<'f> {
    /// `others` are the columns that `.` stands for.
    pub fn of(node: &Node<'f>, others: &[&str]) -> Result<Self> {
        let mut expansion = Expansion {
            others,
            variables: Vec::new(),
            places: HashMap::new(),
            has_intercept: true,
            products: 0,
        };
        let mut terms = expansion.expand(node, true)?;
        terms.sort_by_key(Vec::len);
        Ok(Self { variables: expansion.variables, terms, has_intercept: expansion.has_intercept })
    }

    /// The variables that some term has.
    pub fn used(&self) -> impl Iterator<Item = &Node<'f>> {
        let places: HashSet<usize> = self.terms.iter().flatten().copied().collect();
        self.variables.iter().enumerate().filter(move |(k, _)| places.contains(k)).map(|x| x.1)
    }
}

struct Expansion<'a, 'f> {
    others: &'a [&'a str],
    variables: Vec<Node<'f>>,
    places: HashMap<String, usize>,
    has_intercept: bool,
    products: usize,
}

/// Terms without repeats, in the order in which they came.
#[derive(Default)]
struct TermSet {
    terms: Vec<Term>,
    known: HashSet<Term>,
}

impl TermSet {
    fn add(&mut self, terms: impl IntoIterator<Item = Term>, at: &Node) -> Result<()> {
        for term in terms {
            if self.known.insert(term.clone()) {
                self.terms.push(term);
            }
            if self.terms.len() > MOST_TERMS {
                return Err(too_many(at));
            }
        }
        Ok(())
    }

    fn remove(&mut self, terms: &[Term]) {
        for term in terms {
            self.known.remove(term);
        }
        self.terms.retain(|term| self.known.contains(term));
    }
}

fn too_many(at: &Node) -> crate::Error {
    at.mistake(format!("this makes over {MOST_TERMS} terms: ask for fewer interactions"))
}

fn joined(terms: &[&Term]) -> Term {
    let mut all = Vec::from_iter(terms.iter().copied().flatten().copied());
    all.sort_unstable();
    all.dedup();
    all
}

impl<'f> Expansion<'_, 'f> {
    /// The terms of a node. Where it is not `is_added` it is taken away, so that `1` removes the intercept.
    fn expand(&mut self, node: &Node<'f>, is_added: bool) -> Result<Vec<Term>> {
        match &node.form {
            &Form::Number(value) if value == 0.0 || value == 1.0 => {
                self.has_intercept = (value == 1.0) == is_added;
                Ok(Vec::new())
            }
            Form::Number(_) | Form::Truth(_) => {
                Err(node.mistake("a constant is no term: put arithmetic in `I()`"))
            }
            Form::Text(_) => Err(node.mistake("text is no term: put a column's name in backticks")),
            Form::Name(name) if name == "." => {
                let mut all = TermSet::default();
                for &other in self.others {
                    let column = Node { form: Form::Name(other.into()), ..node.clone() };
                    all.add([self.variable(&column)], node)?;
                }
                Ok(all.terms)
            }
            Form::Negative(inner) => self.expand(inner, !is_added).map(|_| Vec::new()),
            Form::Brackets(inner) if inner.bars().is_none() => self.expand(inner, is_added),
            Form::Name(_) | Form::Call(..) | Form::Not(_) | Form::Brackets(_) => {
                Ok(vec![self.variable(node)])
            }
            Form::Sequence(first, rest) => self.sequence(node, first, rest, is_added),
        }
    }

    fn variable(&mut self, node: &Node<'f>) -> Term {
        let place = *self.places.entry(node.to_string()).or_insert(self.variables.len());
        if place == self.variables.len() {
            self.variables.push(node.clone());
        }
        vec![place]
    }

    fn sequence(
        &mut self,
        node: &Node<'f>,
        first: &Node<'f>,
        rest: &[(Operator, Node<'f>)],
        is_added: bool,
    ) -> Result<Vec<Term>> {
        use Operator::{And, AtLeast, AtMost, Equal, Greater, Less, Unequal};
        if rest[0].0.is_bar() {
            return Err(node.mistake("a group term needs brackets: write `x + (1 | group)`"));
        }
        if matches!(rest[0].0, And | Equal | Unequal | AtMost | AtLeast | Less | Greater) {
            return Ok(vec![self.variable(node)]);
        }
        let mut set = TermSet::default();
        set.add(self.expand(first, is_added)?, first)?;
        for (operator, next) in rest {
            match operator {
                Operator::Plus => set.add(self.expand(next, is_added)?, next)?,
                Operator::Minus => set.remove(&self.expand(next, !is_added)?),
                Operator::Power => set = self.power(set, node, next)?,
                Operator::Remainder | Operator::Quotient => {
                    return Err(node.mistake("this is arithmetic: put it in `I()`"));
                }
                _ => {
                    let right = self.expand(next, is_added)?;
                    set = self.combine(set, *operator, right, node)?;
                }
            }
        }
        Ok(set.terms)
    }

    fn combine(
        &mut self,
        mut left: TermSet,
        operator: Operator,
        right: Vec<Term>,
        at: &Node,
    ) -> Result<TermSet> {
        let whole = |terms: &[Term]| [joined(&Vec::from_iter(terms))];
        match operator {
            Operator::Times => {
                let products = self.products(&left.terms, &right, at)?;
                left.add(right.into_iter().chain(products.terms), at)?;
            }
            Operator::Over => {
                let products = self.products(&whole(&left.terms), &right, at)?;
                left.add(products.terms, at)?;
            }
            Operator::In => left = self.products(&left.terms, &whole(&right), at)?,
            _ => left = self.products(&left.terms, &right, at)?,
        }
        Ok(left)
    }

    fn power(&mut self, base: TermSet, node: &Node, exponent: &Node) -> Result<TermSet> {
        // R drops such a power in silence, and it is always meant as arithmetic.
        if base.terms.len() == 1 {
            let cause = format!("in a formula `^` crosses terms: for a power write `I({node})`");
            return Err(node.mistake(cause));
        }
        let terms = base.terms.clone();
        let mut power = base;
        for _ in 1..exponent.count("^", 1..=HIGHEST_ORDER)? {
            power = self.products(&terms, &power.terms, node)?;
        }
        Ok(power)
    }

    fn products(&mut self, left: &[Term], right: &[Term], at: &Node) -> Result<TermSet> {
        self.products += left.len() * right.len();
        if self.products > MOST_PRODUCTS {
            return Err(too_many(at));
        }
        let mut products = TermSet::default();
        for a in left {
            for b in right {
                let product = joined(&[a, b]);
                if product.len() > HIGHEST_ORDER {
                    let cause = format!("this crosses over {HIGHEST_ORDER} variables: cross fewer");
                    return Err(at.mistake(cause));
                }
                products.add([product], at)?;
            }
        }
        Ok(products)
    }
}
