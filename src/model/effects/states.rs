//! Recurrences, written in their states.
//!
//! The state at step n of a non-centred walk depends on n effects, so its rows would be dense. Each
//! state instead becomes a column, in place of the innovation that it is the first to use.

use super::rows::{Column, Rows, merged, plus};
use crate::density::effects::{Entry, Factor, OFFSET, ONE, Row, State};

/// The most times that a column is replaced in turn, as by a sum of sums.
const MOST_LEVELS: usize = 8;

impl Rows {
    /// The row of a link in a chain. If it `is_due`, that is a new column, in place of one in `step`.
    pub(super) fn as_state(&mut self, row: &[Entry], step: &[Entry], is_due: bool) -> Option<Row> {
        let (row, step) = (self.current(row, MOST_LEVELS)?, self.current(step, MOST_LEVELS)?);
        let row = self.collapsed(row);
        let effects = || row.iter().filter(|entry| entry.column != OFFSET);
        // The innovation is in no earlier link. Of several such, an effect goes before a state.
        let rank = |entry: &&Entry| {
            let column = &self.columns[entry.column as usize];
            (column.seen, column.slot != entry.column, u32::MAX - entry.column)
        };
        let new = effects()
            .filter(|x| step.iter().any(|y| y.column == x.column))
            .min_by_key(rank)
            .copied();
        effects().for_each(|entry| self.columns[entry.column as usize].seen += 1);
        let Some(scale) = new.filter(|_| is_due && effects().count() > 1) else { return Some(row) };

        let rest = Vec::from_iter(row.iter().copied().filter(|entry| entry.column != scale.column));
        let state = vec![Entry { column: self.columns.len() as u32, ..Entry::number(1.0) }];
        let inverse =
            Entry { factor: self.inverse(scale.factor), ..Entry::number(scale.value.recip()) };
        let (equals, slot) = (
            self.times(&plus(state.clone(), -1.0, &rest), &[inverse]),
            self.columns[scale.column as usize].slot,
        );
        self.states
            .push(State { scale: Entry { column: slot, ..scale }, rest: self.in_slots(rest) });
        self.columns[scale.column as usize].equals = Some(self.afford(equals)?);
        self.columns.push(Column { slot, ..Column::default() });
        Some(state)
    }

    fn inverse(&mut self, factor: u32) -> u32 {
        if factor == ONE { factor } else { self.factors.add(Factor::Reciprocal(factor)) }
    }

    /// The row without the columns that have been replaced.
    fn current(&mut self, row: &[Entry], levels: usize) -> Option<Row> {
        let mut current = Row::with_capacity(row.len());
        for &entry in row {
            match self.columns.get(entry.column as usize).and_then(|column| column.equals.clone()) {
                None => current.push(entry),
                Some(equals) => {
                    let equals = self.current(&equals, levels.checked_sub(1)?)?;
                    current.extend(self.times(&equals, &[Entry { column: OFFSET, ..entry }]));
                }
            }
        }
        self.afford(merged(current))
    }

    fn in_slots(&self, mut row: Row) -> Row {
        for entry in row.iter_mut().filter(|entry| entry.column != OFFSET) {
            entry.column = self.columns[entry.column as usize].slot;
        }
        row
    }

    /// The row in terms of the last states.
    pub(super) fn finished(&mut self, row: Row) -> Option<Row> {
        if self.states.is_empty() {
            return self.afford(row);
        }
        self.current(&row, MOST_LEVELS).map(|row| self.in_slots(row))
    }
}
