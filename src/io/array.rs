//! Draws to and from `ndarray` arrays.

use ndarray::{Array3, ArrayView3, Axis};
use num_traits::AsPrimitive;

use crate::chain::Chain;
use crate::diagnostics::Trace;
use crate::{Error, Result};

impl Chain {
    /// The draws as an array with the axes chain, draw and quantity, the last in the order of
    /// [`names`](Self::names). The chains must be equally long.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["a", "b"], vec![vec![vec![1, 2], vec![3, 4]]])?;
    /// assert_eq!(chain.to_ndarray()?, ndarray::array![[[1.0, 2.0], [3.0, 4.0]]]);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn to_ndarray(&self) -> Result<Array3<f64>> {
        let lengths = self.draws_per_chain();
        if let Some(pair) = lengths.windows(2).find(|pair| pair[0] != pair[1]) {
            let value = format!("{} in one chain and {} in the next", pair[0], pair[1]);
            let remedy = "an array needs equally many, so take each chain's from `draws`";
            return Err(Error::invalid("the number of draws", value, remedy));
        }
        let shape = (lengths.len(), lengths.first().copied().unwrap_or(0), self.quantities.len());
        Ok(Array3::from_shape_fn(shape, |(chain, draw, at)| self.traces[chain].columns[at][draw]))
    }

    /// A chain from an array with the axes chain, draw and quantity, as from
    /// [`from_draws`](Self::from_draws).
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let draws = ndarray::array![[[1.0_f32, 2.0], [3.0, 4.0]]];
    /// assert_eq!(Chain::from_ndarray(["a", "b"], draws.view())?.eap()["b"], 3.0);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn from_ndarray<T: AsPrimitive<f64>>(
        names: impl IntoIterator<Item = impl AsRef<str>>,
        draws: ArrayView3<'_, T>,
    ) -> Result<Self> {
        let names: Vec<String> = names.into_iter().map(|name| name.as_ref().to_owned()).collect();
        let width = draws.len_of(Axis(2));
        if width != names.len() {
            let remedy = format!("give one value for each of the {} names", names.len());
            return Err(Error::invalid("the length of the last axis", width, remedy));
        }
        let traces = draws.outer_iter().enumerate().map(|(number, rows)| {
            let columns = rows.axis_iter(Axis(1));
            let columns = columns.map(|column| column.iter().map(|x| x.as_()).collect()).collect();
            Trace { number, columns, ..Trace::default() }
        });
        Self::imported(names, Vec::new(), traces.collect())
    }
}
