//! All chains in one plain table, and tables of data.

mod cells;
mod data;
mod draw_table;
mod header;
mod headings;
mod lines;
mod rows;
mod stan;

use std::collections::BTreeMap;
use std::path::Path;

use crate::Result;
use crate::atomic;
use crate::chain::Chain;
use crate::diagnostics::Trace;
use crate::math::order::sorted_by;
use cells::shown;
use draw_table::DrawTable;
use headings::{FORMAT_VERSION, LIMIT_HIT_RATE, Role, heading};
use rows::{Columns, write_table};

const VERSION: f64 = 2.0;

impl Chain {
    /// Writes one table that pandas, R and spreadsheets read as it is: `.chain`, `.iteration`, each
    /// quantity, each statistic with `__` after its name, and the format's version.
    ///
    /// [`read_csv`](Self::read_csv) gives back every name and value exactly. A name that could be
    /// taken for a formula, a number or another column is written in single quotes. If the write
    /// fails, an old file stays whole.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("draws.csv");
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![0.1 + 0.2], vec![1.0 / 3.0]]])?;
    /// chain.write_csv(&path)?;
    /// assert_eq!(Chain::read_csv(&path)?, chain);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<()> {
        let mut headings = vec![".chain".to_owned(), ".iteration".to_owned()];
        headings.extend(self.quantities.names.iter().map(|name| heading(name, false)));
        headings.extend(self.statistics.names.iter().map(|name| heading(name, true)));
        let has_hits = self.counts().limit_hits > 0;
        headings.extend(has_hits.then(|| LIMIT_HIT_RATE.to_owned()));
        headings.push(FORMAT_VERSION.to_owned());
        let row = |trace: &Trace, draw: usize| {
            let rate = trace.counts.limit_hits as f64 / trace.transitions.max(1) as f64;
            [trace.number as f64, draw as f64]
                .into_iter()
                .chain(trace.series().map(|x| x[draw]))
                .chain(has_hits.then_some(rate))
                .chain([VERSION])
                .collect()
        };
        atomic::write(path.as_ref(), |out| {
            let mut rows =
                self.traces.iter().flat_map(|x| (0..x.len()).map(move |draw| row(x, draw)));
            write_table(out, &headings, "", &mut rows)
        })
    }

    /// Reads a table of draws with a line of names above it.
    ///
    /// Columns such as `chain` and `draw` sort the rows; without them the rows are one chain, in
    /// order. Other separators, decimal commas, comments, blank rows, a title and row names are
    /// understood, and whatever is ambiguous is an error that names line and column. A file that
    /// Stan wrote, known by its comments or a leading `lp__`, is read as by
    /// [`read_stan_csv`](Self::read_stan_csv).
    ///
    /// A table holds neither bounds nor how the run was made. A file may have 16 GiB.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("draws.csv");
    /// std::fs::write(&path, "My draws\n\nmu;sigma\n0,5;1,25\n1,5;2\n").unwrap();
    /// assert_eq!(Chain::read_csv(&path)?.eap()["mu"], 1.0);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn read_csv(path: impl AsRef<Path>) -> Result<Self> {
        let mut table = DrawTable::open(path.as_ref())?;
        if stan::is_output(&table) {
            return stan::read([Ok(table)].into_iter());
        }
        let roles: Vec<Role> = table.header.headings.iter().map(|text| Role::of(text)).collect();
        let with_role = |role: Role| -> Vec<usize> {
            (0..roles.len()).filter(|&index| roles[index] == role).collect()
        };
        let [versions, rates, chains, draws] =
            [Role::Version, Role::LimitHitRate, Role::Chain, Role::Draw].map(with_role);
        if let Some(&second) = chains.get(1) {
            return Err(table.header_fault(Some(second), "two columns number the chains; keep one"));
        }
        let columns = Columns::new(&table, roles.into_iter())?;

        // For each chain, its draws, and the number and the line of each.
        let mut found: BTreeMap<usize, (Trace, Vec<(usize, usize)>)> = BTreeMap::new();
        table.read(|row, table| {
            if let Some(&index) = versions
                .iter()
                .find(|&&index| !(row[index].is_nan() || [1.0, VERSION].contains(&row[index])))
            {
                let cause = format!("this is format {}; read it with a newer ergodic", row[index]);
                return Err(table.lines.fault(Some(index), cause));
            }
            let number = counter(row, &chains, table)?.unwrap_or(0);
            let (trace, order) =
                found.entry(number).or_insert_with(|| (columns.empty_trace(number), Vec::new()));
            order.extend(counter(row, &draws, table)?.map(|draw| (draw, table.lines.number)));
            columns.push(row, trace);
            if let Some(&index) = rates.first() {
                trace.counts.limit_hits = (row[index] * trace.len() as f64).round() as u32 as u64;
            }
            Ok(())
        })?;

        let mut traces = Vec::with_capacity(found.len());
        for (mut trace, order) in found.into_values() {
            sort_draws(&mut trace, &order).map_err(|[(draw, first), (_, second)]| {
                let cause = format!(
                    "draw {draw} is also on line {first}; remove one of the two, or tell chains \
                     apart by a column named `chain`"
                );
                table.lines.fault_at(Some(second), draws.first().copied(), cause)
            })?;
            traces.push(trace);
        }
        Self::imported(columns.quantities.0, columns.statistics.0, traces)
    }
}

/// The value in the first of some columns that must all hold counts.
fn counter(row: &[f64], indices: &[usize], table: &DrawTable) -> Result<Option<usize>> {
    let is_count = |value: f64| (0.0..1e15).contains(&value) && value.fract() == 0.0;
    if let Some(&index) = indices.iter().find(|&&index| !is_count(row[index])) {
        let (value, heading) = (row[index], shown(&table.header.headings[index]));
        let cause =
            format!("{heading} must be a count, and is {value:?}; if it is a quantity, rename it");
        return Err(table.lines.fault(Some(index), cause));
    }
    Ok(indices.first().map(|&index| row[index] as usize))
}

/// Puts the draws in the order of their numbers, or finds two that have the same.
fn sort_draws(trace: &mut Trace, order: &[(usize, usize)]) -> Result<(), [(usize, usize); 2]> {
    if order.is_sorted_by(|a, b| a.0 < b.0) {
        return Ok(());
    }
    let rows = sorted_by(0..order.len(), |&row| order[row].0 as f64);
    if let Some(pair) = rows.windows(2).find(|pair| order[pair[0]].0 == order[pair[1]].0) {
        return Err([order[pair[0]], order[pair[1]]]);
    }
    trace.series_mut().for_each(|series| *series = rows.iter().map(|&row| series[row]).collect());
    Ok(())
}
