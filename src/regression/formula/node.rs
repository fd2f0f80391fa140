//! The syntax tree of a formula.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Error;

/// A part of a formula, which knows its place for messages.
#[derive(Clone, Debug)]
pub(in crate::regression) struct Node<'f> {
    pub form: Form<'f>,
    pub formula: &'f str,
    /// In bytes.
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub(in crate::regression) enum Form<'f> {
    Number(f64),
    Text(String),
    Truth(bool),
    Name(String),
    /// A function, and its arguments with any names.
    Call(String, Vec<(Option<String>, Node<'f>)>),
    Negative(Box<Node<'f>>),
    Not(Box<Node<'f>>),
    Brackets(Box<Node<'f>>),
    /// Operators of one precedence, from left to right. As a list, a long sum adds no depth to the tree.
    Sequence(Box<Node<'f>>, Vec<(Operator, Node<'f>)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(in crate::regression) enum Operator {
    Bar,
    DoubleBar,
    And,
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Less,
    Greater,
    Plus,
    Minus,
    Times,
    Over,
    In,
    Remainder,
    Quotient,
    Colon,
    Power,
}

impl Operator {
    /// One that begins another comes after it.
    pub const SYMBOLS: [(&'static str, Self); 18] = [
        ("||", Self::DoubleBar),
        ("|", Self::Bar),
        ("&", Self::And),
        ("==", Self::Equal),
        ("!=", Self::Unequal),
        ("<=", Self::AtMost),
        (">=", Self::AtLeast),
        ("<", Self::Less),
        (">", Self::Greater),
        ("+", Self::Plus),
        ("-", Self::Minus),
        ("*", Self::Times),
        ("/", Self::Over),
        ("%in%", Self::In),
        ("%%", Self::Remainder),
        ("%/%", Self::Quotient),
        (":", Self::Colon),
        ("^", Self::Power),
    ];

    pub fn symbol(self) -> &'static str {
        Self::SYMBOLS.iter().find(|(_, operator)| *operator == self).expect("all are listed").0
    }

    pub fn is_bar(self) -> bool {
        matches!(self, Self::Bar | Self::DoubleBar)
    }
}

/// The error for a mistake at some bytes of a formula.
pub(super) fn mistake(formula: &str, span: Range<usize>, cause: impl fmt::Display) -> Error {
    Error::InvalidFormula { formula: formula.to_owned(), span, cause: cause.to_string() }
}

impl<'f> Node<'f> {
    pub fn mistake(&self, cause: impl fmt::Display) -> Error {
        mistake(self.formula, self.span.clone(), cause)
    }

    /// The name of the function, if this is a call.
    pub fn function(&self) -> Option<&str> {
        match &self.form {
            Form::Call(name, _) => Some(name),
            _ => None,
        }
    }

    /// The value of a number that is written out, with any sign.
    pub fn number(&self) -> Option<f64> {
        match &self.form {
            Form::Number(value) => Some(*value),
            Form::Negative(inner) => inner.number().map(|value| -value),
            _ => None,
        }
    }

    /// The two sides of `a | b` or `a || b`, and any further ones.
    pub fn bars(&self) -> Option<(&Self, &[(Operator, Self)])> {
        match &self.form {
            Form::Sequence(first, rest) if rest[0].0.is_bar() => Some((first, rest)),
            _ => None,
        }
    }

    /// Adds the nodes within it that name a column.
    pub fn collect_names<'n>(&'n self, names: &mut Vec<(&'n str, &'n Self)>) {
        match &self.form {
            Form::Number(_) | Form::Text(_) | Form::Truth(_) => {}
            Form::Name(name) => names.push((name, self)),
            Form::Call(_, arguments) => {
                for (_, argument) in arguments {
                    argument.collect_names(names);
                }
            }
            Form::Negative(inner) | Form::Not(inner) | Form::Brackets(inner) => {
                inner.collect_names(names);
            }
            Form::Sequence(first, rest) => {
                first.collect_names(names);
                for (_, node) in rest {
                    node.collect_names(names);
                }
            }
        }
    }

    /// What results call it: a column's plain name, or else its text without spaces.
    pub fn label(&self) -> String {
        match &self.form {
            Form::Name(name) => name.clone(),
            _ => self.to_string(),
        }
    }
}

/// Text that parses to the same tree.
impl fmt::Display for Node<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.form {
            Form::Number(value) if value.is_infinite() => write!(out, "Inf"),
            Form::Number(value) => write!(out, "{value}"),
            Form::Text(text) if text.contains('\'') => write!(out, "\"{text}\""),
            Form::Text(text) => write!(out, "'{text}'"),
            Form::Truth(truth) => write!(out, "{}", if *truth { "TRUE" } else { "FALSE" }),
            Form::Name(name) if super::tokens::is_plain_name(name) => write!(out, "{name}"),
            Form::Name(name) => write!(out, "`{name}`"),
            Form::Call(function, arguments) => {
                write!(out, "{function}(")?;
                for (place, (name, argument)) in arguments.iter().enumerate() {
                    if place > 0 {
                        write!(out, ",")?;
                    }
                    if let Some(name) = name {
                        write!(out, "{name}=")?;
                    }
                    write!(out, "{argument}")?;
                }
                write!(out, ")")
            }
            Form::Negative(inner) => write!(out, "-{inner}"),
            Form::Not(inner) => write!(out, "!{inner}"),
            Form::Brackets(inner) => write!(out, "({inner})"),
            Form::Sequence(first, rest) => {
                write!(out, "{first}")?;
                for (operator, node) in rest {
                    write!(out, "{}{node}", operator.symbol())?;
                }
                Ok(())
            }
        }
    }
}
