//! The arguments of a call, by name and by place.

use std::ops::RangeInclusive;

use super::node::{Form, Node};
use crate::Result;
use crate::error::list;

pub(in crate::regression) struct Arguments<'n, 'f> {
    /// Those that are not options.
    pub inputs: Vec<&'n Node<'f>>,
    options: Vec<(&'static str, &'n Node<'f>)>,
}

impl<'n, 'f> Arguments<'n, 'f> {
    /// Reads a call with so many inputs and these options. Arguments without a name are inputs, up to the most of
    /// those, and then the options in their order.
    pub fn of(
        call: &'n Node<'f>,
        inputs: RangeInclusive<usize>,
        options: &[&'static str],
    ) -> Result<Self> {
        let Form::Call(function, arguments) = &call.form else {
            return Err(call.mistake("expected a function with its arguments in brackets"));
        };
        let mut read = Self { inputs: Vec::new(), options: Vec::new() };
        for (name, node) in arguments {
            if name.is_none() && read.inputs.len() < *inputs.end() {
                read.inputs.push(node);
                continue;
            }
            let mut unused = options.iter().filter(|&&option| read.get(option).is_none());
            let Some(option) = unused.find(|&&option| name.as_deref().is_none_or(|x| x == option))
            else {
                let known = list(options.iter().map(|option| format!("`{option}`")));
                let remedy = if options.is_empty() {
                    "remove it".into()
                } else {
                    format!("it takes {known}, each once")
                };
                return Err(
                    node.mistake(format!("`{function}` has no use for this argument: {remedy}"))
                );
            };
            read.options.push((option, node));
        }
        if read.inputs.len() < *inputs.start() {
            let cause = format!("`{function}` lacks an argument: give it {}", inputs.start());
            return Err(call.mistake(cause));
        }
        Ok(read)
    }

    /// The only argument of a call.
    pub fn only(call: &'n Node<'f>) -> Result<&'n Node<'f>> {
        Ok(Self::of(call, 1..=1, &[])?.inputs[0])
    }

    pub fn get(&self, option: &str) -> Option<&'n Node<'f>> {
        self.options.iter().find(|(name, _)| *name == option).map(|(_, node)| *node)
    }

    pub fn truth(&self, option: &str) -> Result<Option<bool>> {
        let Some(node) = self.get(option) else { return Ok(None) };
        match node.form {
            Form::Truth(truth) => Ok(Some(truth)),
            _ => Err(node.mistake(format!("`{option}` is no truth value: give TRUE or FALSE"))),
        }
    }

    pub fn count(&self, option: &str, range: RangeInclusive<usize>) -> Result<Option<usize>> {
        self.get(option).map(|node| node.count(option, range)).transpose()
    }
}

impl Node<'_> {
    /// Its value, which must be a whole number in a range.
    pub fn count(&self, what: &str, range: RangeInclusive<usize>) -> Result<usize> {
        match self.number() {
            Some(x) if x >= 0.0 && x.fract() == 0.0 && range.contains(&(x as usize)) => {
                Ok(x as usize)
            }
            _ => Err(self.mistake(format!(
                "`{what}` is {self}: give a whole number from {} to {}",
                range.start(),
                range.end()
            ))),
        }
    }
}
