//! Splits a formula into names, numbers, texts and symbols.

use std::ops::Range;

use super::node::{Operator, mistake};
use crate::{Error, Result};

/// The most bytes in a formula.
const LONGEST: usize = 100_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token {
    Number(f64),
    Text(String),
    Truth(bool),
    Name(String),
    /// A name in backticks, which is always that of a column.
    Column(String),
    Operator(Operator),
    /// One of `( ) , = ~ !`.
    Mark(char),
    End,
}

fn is_in_name(letter: char) -> bool {
    letter.is_alphanumeric() || matches!(letter, '_' | '.')
}

fn starts_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|letter: char| letter.is_ascii_digit())
}

fn word(text: &str) -> Token {
    match text {
        "TRUE" => Token::Truth(true),
        "FALSE" => Token::Truth(false),
        "Inf" => Token::Number(f64::INFINITY),
        "pi" => Token::Number(std::f64::consts::PI),
        _ => Token::Name(text.to_owned()),
    }
}

/// Whether a name needs no backticks.
pub(super) fn is_plain_name(name: &str) -> bool {
    !name.is_empty()
        && name.chars().all(is_in_name)
        && !starts_number(name)
        && matches!(word(name), Token::Name(_))
}

/// The length of the number or the name at the start of some text.
fn word_length(text: &str) -> usize {
    let is_number = starts_number(text);
    let mut last = ' ';
    for (place, letter) in text.char_indices() {
        let is_sign_of_exponent = is_number && matches!((last, letter), ('e' | 'E', '+' | '-'));
        if !is_in_name(letter) && !is_sign_of_exponent {
            return place;
        }
        last = letter;
    }
    text.len()
}

/// Each token with its bytes. The last is [`Token::End`].
pub(super) fn tokens(formula: &str) -> Result<Vec<(Token, Range<usize>)>> {
    if formula.len() > LONGEST {
        let remedy = format!("keep it to {LONGEST} bytes; `.` stands for all other columns");
        return Err(Error::invalid("the length of the formula", formula.len(), remedy));
    }
    let mut tokens = Vec::new();
    let mut start = 0;
    while let Some(first) = formula[start..].chars().next() {
        if first.is_whitespace() {
            start += first.len_utf8();
            continue;
        }
        let (token, length) = token_at(formula, start, first)?;
        tokens.push((token, start..start + length));
        start += length;
    }
    tokens.push((Token::End, start..start));
    Ok(tokens)
}

/// The token that begins with the letter `first` at this byte, and its length.
fn token_at(formula: &str, start: usize, first: char) -> Result<(Token, usize)> {
    let rest = &formula[start..];
    let refuse = |length: usize, cause: String| mistake(formula, start..start + length, cause);
    if is_in_name(first) {
        let text = &rest[..word_length(rest)];
        if !starts_number(text) {
            return Ok((word(text), text.len()));
        }
        return match text.parse() {
            Ok(value) => Ok((Token::Number(value), text.len())),
            Err(_) => Err(refuse(
                text.len(),
                "this is no number: put a name that begins with a digit in backticks".into(),
            )),
        };
    }
    if matches!(first, '`' | '\'' | '"') {
        let Some((inside, _)) = rest[1..].split_once(first) else {
            return Err(refuse(1, format!("this {first} is never closed: add another")));
        };
        let token =
            if first == '`' { Token::Column(inside.into()) } else { Token::Text(inside.into()) };
        return Ok((token, inside.len() + 2));
    }
    // R takes these for `^` and `&`.
    let others = [("**", Operator::Power), ("&&", Operator::And)];
    for (symbol, operator) in others.into_iter().chain(Operator::SYMBOLS) {
        if rest.starts_with(symbol) {
            return Ok((Token::Operator(operator), symbol.len()));
        }
    }
    if "(),=~!".contains(first) {
        return Ok((Token::Mark(first), 1));
    }
    let cause = format!("{first:?} has no meaning here: put a name that holds it in backticks");
    Err(refuse(first.len_utf8(), cause))
}
