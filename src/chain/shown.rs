//! The quantities that tables and plots show, where a model has hidden some.

use super::Chain;
use crate::density::Role;
use crate::stats;

impl Chain {
    /// `None` if nothing is hidden, or all is. What is derived comes first, as it stands for the hidden parameters.
    pub(crate) fn shown_columns(&self) -> Option<Vec<usize>> {
        let quantities = &self.quantities;
        let mut shown = Vec::new();
        for (variable, columns) in quantities.variables.iter().zip(quantities.groups()) {
            if variable.is_hidden || variable.role == Role::Strain {
                continue;
            }
            let is_repeat = |place: usize| self.repeats_another(&columns, place);
            shown.extend((0..columns.len()).filter(|&k| !is_repeat(k)).map(|k| columns[k]));
        }
        shown.sort_by_key(|&column| quantities.variable(column).role == Role::Parameter);
        let hides_some = quantities.variables.iter().any(|variable| variable.is_hidden);
        if hides_some && !shown.is_empty() { Some(shown) } else { None }
    }

    /// Whether one of a variable's columns says nothing new, as the diagonal and the lower half of a correlation
    /// matrix do not.
    fn repeats_another(&self, columns: &[usize], place: usize) -> bool {
        let variable = self.quantities.variable(columns[place]);
        let [rows, others] = &variable.axes[..] else { return false };
        if rows != others || columns.len() != rows.len * rows.len {
            return false;
        }
        let (row, column) = (place / rows.len, place % rows.len);
        let draws = self.column(columns[place]);
        if row == column {
            return stats::is_constant(&draws);
        }
        row > column && draws == self.column(columns[column * rows.len + row])
    }
}
