//! Parses a formula by recursive descent, with the precedence that R gives its operators.

use std::ops::Range;

use super::node::{Form, Node, Operator, mistake};
use super::tokens::{Token, tokens};
use crate::{Error, Result};

/// The most brackets, calls, signs and powers around any part.
const DEEPEST: usize = 30;

/// The operators from the loosest to the tightest. Signs and powers are tighter still.
const LEVELS: [&[Operator]; 7] = {
    use Operator::*;
    [
        &[Bar, DoubleBar],
        &[And],
        &[Equal, Unequal, AtMost, AtLeast, Less, Greater],
        &[Plus, Minus],
        &[Times, Over],
        &[In, Remainder, Quotient],
        &[Colon],
    ]
};
/// The level of what `!` negates.
const COMPARISONS: usize = 2;

/// The two sides of `~`.
pub(in crate::regression) fn parse_formula(formula: &str) -> Result<(Node<'_>, Node<'_>)> {
    let mut parser = Parser::new(formula)?;
    if parser.peek() == &Token::Mark('~') {
        return Err(parser.mistake("nothing stands before `~`: write `outcome ~ predictors`"));
    }
    let left = parser.sequence(0)?;
    parser.expect(Token::Mark('~'), "`~`, as in `outcome ~ predictors`")?;
    let right = parser.sequence(0)?;
    parser.expect(Token::End, "an operator such as `+`")?;
    Ok((left, right))
}

pub(in crate::regression) fn parse_expression(text: &str) -> Result<Node<'_>> {
    let mut parser = Parser::new(text)?;
    let node = parser.sequence(0)?;
    parser.expect(Token::End, "the end")?;
    Ok(node)
}

struct Parser<'f> {
    formula: &'f str,
    tokens: Vec<(Token, Range<usize>)>,
    next: usize,
    depth: usize,
}

impl<'f> Parser<'f> {
    fn new(formula: &'f str) -> Result<Self> {
        Ok(Self { formula, tokens: tokens(formula)?, next: 0, depth: 0 })
    }

    fn peek(&self) -> &Token {
        &self.tokens[self.next].0
    }

    /// Passes the next token if it is this one. The end is never passed.
    fn take(&mut self, token: Token) -> bool {
        let is_next = *self.peek() == token;
        if is_next && token != Token::End {
            self.next += 1;
        }
        is_next
    }

    fn mistake(&self, cause: impl std::fmt::Display) -> Error {
        mistake(self.formula, self.tokens[self.next].1.clone(), cause)
    }

    fn expect(&mut self, token: Token, wanted: &str) -> Result<()> {
        if self.take(token) {
            return Ok(());
        }
        Err(match self.peek() {
            Token::End => self.mistake(format!("it ends too soon: add {wanted}")),
            Token::Name(_) => self
                .mistake(format!("expected {wanted}. A name that holds a space goes in backticks")),
            _ => self.mistake(format!("expected {wanted}")),
        })
    }

    /// The node of the tokens from this one to the last that was passed.
    fn node(&self, first: usize, form: Form<'f>) -> Node<'f> {
        let span = self.tokens[first].1.start..self.tokens[self.next - 1].1.end;
        Node { form, formula: self.formula, span }
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Result<Node<'f>>) -> Result<Node<'f>> {
        if self.depth == DEEPEST {
            let remedy = "compute a part of it as a column";
            return Err(self.mistake(format!("this is nested over {DEEPEST} deep: {remedy}")));
        }
        self.depth += 1;
        let node = parse(self)?;
        self.depth -= 1;
        Ok(node)
    }

    /// Operands with the operators of one level between them.
    fn sequence(&mut self, level: usize) -> Result<Node<'f>> {
        let Some(operators) = LEVELS.get(level) else { return self.signed() };
        let start = self.next;
        let first = self.sequence(level + 1)?;
        let mut rest = Vec::new();
        while let &Token::Operator(operator) = self.peek()
            && operators.contains(&operator)
        {
            self.next += 1;
            rest.push((operator, self.sequence(level + 1)?));
        }
        Ok(if rest.is_empty() {
            first
        } else {
            self.node(start, Form::Sequence(first.into(), rest))
        })
    }

    fn signed(&mut self) -> Result<Node<'f>> {
        let start = self.next;
        if self.take(Token::Operator(Operator::Plus)) {
            return self.nested(Self::signed);
        }
        if self.take(Token::Operator(Operator::Minus)) {
            let inner = self.nested(Self::signed)?;
            return Ok(self.node(start, Form::Negative(inner.into())));
        }
        if self.take(Token::Mark('!')) {
            let inner = self.nested(|parser| parser.sequence(COMPARISONS))?;
            return Ok(self.node(start, Form::Not(inner.into())));
        }
        let base = self.operand()?;
        if !self.take(Token::Operator(Operator::Power)) {
            return Ok(base);
        }
        let exponent = self.nested(Self::signed)?;
        Ok(self.node(start, Form::Sequence(base.into(), vec![(Operator::Power, exponent)])))
    }

    fn operand(&mut self) -> Result<Node<'f>> {
        let start = self.next;
        let token = self.peek().clone();
        if token == Token::End {
            return Err(self.mistake("it ends too soon: add a column or a number"));
        }
        self.next += 1;
        let form = match token {
            Token::Number(value) => Form::Number(value),
            Token::Text(text) => Form::Text(text),
            Token::Truth(truth) => Form::Truth(truth),
            Token::Name(name) if self.take(Token::Mark('(')) => Form::Call(name, self.arguments()?),
            Token::Name(name) | Token::Column(name) => Form::Name(name),
            Token::Mark('(') => {
                let inner = self.nested(|parser| parser.sequence(0))?;
                self.expect(Token::Mark(')'), "`)`")?;
                Form::Brackets(inner.into())
            }
            _ => {
                self.next = start;
                return Err(self.mistake("expected a column or a number"));
            }
        };
        Ok(self.node(start, form))
    }

    /// Those of a call, up to its closing bracket.
    fn arguments(&mut self) -> Result<Vec<(Option<String>, Node<'f>)>> {
        let mut arguments = Vec::new();
        while !self.take(Token::Mark(')')) {
            if !arguments.is_empty() {
                self.expect(Token::Mark(','), "`)` or `,`")?;
            }
            let mut name = None;
            if let [(Token::Name(given), _), (Token::Mark('='), _), ..] = &self.tokens[self.next..]
            {
                name = Some(given.clone());
                self.next += 2;
            }
            arguments.push((name, self.nested(|parser| parser.sequence(0))?));
        }
        Ok(arguments)
    }
}
