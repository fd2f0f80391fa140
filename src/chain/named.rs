//! One value for each named quantity.

use std::fmt;
use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::Error;
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

/// One value for each quantity of a [`Chain`](super::Chain), in the chain's order.
///
/// ```
/// # use ergodic::prelude::*;
/// let chain = Chain::from_draws(["a", "b"], vec![vec![vec![1.0, 10.0], vec![3.0, 30.0]]])?;
/// let means = chain.eap();
/// assert_eq!(means["b"], 20.0);
/// assert_eq!(means.values(), [2.0, 20.0]);
/// assert_eq!(means.get("c"), None);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone, Serialize, Deserialize)]
pub struct Named<T> {
    names: Arc<Vec<String>>,
    values: Vec<T>,
    /// The place of each name, from the first lookup on.
    #[serde(skip)]
    places: OnceLock<HashMap<String, usize>>,
}

impl<T: PartialEq> PartialEq for Named<T> {
    fn eq(&self, other: &Self) -> bool {
        (&self.names, &self.values) == (&other.names, &other.values)
    }
}

impl<T> Named<T> {
    pub(crate) fn new(pairs: impl IntoIterator<Item = (String, T)>) -> Self {
        let (names, values) = pairs.into_iter().unzip();
        Self { names: Arc::new(names), values, places: OnceLock::new() }
    }

    /// Other values under the same names.
    pub(crate) fn with_values<U>(&self, values: Vec<U>) -> Named<U> {
        Named { names: Arc::clone(&self.names), values, places: OnceLock::new() }
    }

    /// The value with this name, if there is one.
    pub fn get(&self, name: &str) -> Option<&T> {
        self.values.get(
            *self.places.get_or_init(|| self.names.iter().cloned().zip(0..).collect()).get(name)?,
        )
    }

    /// The values, in order.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// Each name with its value, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &T)> {
        self.names.iter().map(String::as_str).zip(&self.values)
    }
}

/// Panics if nothing has this name, as a map does; [`Named::get`] does not.
impl<T> Index<&str> for Named<T> {
    type Output = T;

    fn index(&self, name: &str) -> &T {
        self.get(name).unwrap_or_else(|| panic!("{}", Error::unknown(name, &*self.names)))
    }
}

impl<T: fmt::Debug> fmt::Debug for Named<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_map().entries(self.iter()).finish()
    }
}

/// `a = 2, b = 20`. A precision applies to each value.
impl<T: fmt::Display> fmt::Display for Named<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (name, value)) in self.iter().enumerate() {
            write!(formatter, "{}{name} = ", if index == 0 { "" } else { ", " })?;
            value.fmt(formatter)?;
        }
        Ok(())
    }
}
