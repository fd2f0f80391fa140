//! The text of a formula: its tokens, its syntax tree, and the terms that its operators expand to.

mod algebra;
mod arguments;
mod node;
mod parser;
#[cfg(test)]
mod tests;
mod tokens;

pub(super) use algebra::Terms;
pub(super) use arguments::Arguments;
pub(super) use node::{Form, Node, Operator};
pub(super) use parser::{parse_expression, parse_formula};
