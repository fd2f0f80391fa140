//! Draws as rows of text, and back.

use std::io::{self, Write};

use super::draw_table::DrawTable;
use super::headings::Role;
use crate::Result;
use crate::diagnostics::Trace;

/// Writes the headings, any lines of `comments`, then rows whose numbers have the fewest digits that read back the same.
pub fn write_table(
    out: &mut dyn Write,
    headings: &[String],
    comments: &str,
    rows: &mut dyn Iterator<Item = Vec<f64>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(headings)?;
    let out = writer.into_inner().map_err(|error| error.into_error())?;
    out.write_all(comments.as_bytes())?;
    let (mut writer, mut buffer) = (csv::Writer::from_writer(out), ryu::Buffer::new());
    for row in rows {
        for value in row {
            let text = buffer.format(value);
            // Readers take `-0` for the integer 0.
            writer.write_field(
                text.strip_suffix(".0").filter(|&whole| whole != "-0").unwrap_or(text),
            )?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.flush()
}

/// The names of the quantities and the statistics of a table, and the index of each one's column.
pub struct Columns {
    pub quantities: (Vec<String>, Vec<usize>),
    pub statistics: (Vec<String>, Vec<usize>),
}

impl Columns {
    pub fn new(table: &DrawTable, roles: impl Iterator<Item = Role>) -> Result<Self> {
        let (mut quantities, mut statistics) = (Vec::new(), Vec::new());
        for (index, role) in roles.enumerate() {
            match role {
                Role::Quantity(name) => quantities.push((name, index)),
                Role::Statistic(name) => statistics.push((name, index)),
                _ => {}
            }
        }
        if quantities.is_empty() {
            return Err(table.header_fault(None, "no column holds a quantity; add one"));
        }
        Ok(Self {
            quantities: table.distinct(quantities)?,
            statistics: table.distinct(statistics)?,
        })
    }

    pub fn empty_trace(&self, number: usize) -> Trace {
        let columns = vec![Vec::new(); self.quantities.1.len()];
        let statistics = vec![Vec::new(); self.statistics.1.len()];
        Trace { number, columns, statistics, ..Trace::default() }
    }

    pub fn push(&self, row: &[f64], trace: &mut Trace) {
        let indices = self.quantities.1.iter().chain(&self.statistics.1);
        trace.series_mut().zip(indices).for_each(|(series, &index)| series.push(row[index]));
    }
}
