//! Reading Stan's output.

use std::collections::HashMap;
use std::path::Path;

use super::starts_with_escape;
use crate::chain::Chain;
use crate::density::{self, Schema};
use crate::diagnostics::Trace;
use crate::io::csv::cells::shown;
use crate::io::csv::draw_table::DrawTable;
use crate::io::csv::headings::Role;
use crate::io::csv::rows::Columns;
use crate::io::names::unescape;
use crate::math::order::sorted_by;
use crate::{Error, Result};

impl Chain {
    /// Reads Stan's output, one file for each chain.
    ///
    /// `m.1.2` becomes `m[0,1]`, and statistics get our names: `lp__` becomes `log_density`, though
    /// Stan's includes the Jacobian. Saved warm-up is left out. A file may have 16 GiB.
    ///
    /// A file that is cut short, repeats another or holds several chains is an error.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("output.csv");
    /// std::fs::write(&path, "# model = example\nlp__,v.1,v.2\n-1,0.5,3\n-2,1.5,4\n").unwrap();
    /// assert_eq!(Chain::read_stan_csv([&path])?.eap()["v[1]"], 3.5);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn read_stan_csv(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let paths: Vec<_> = paths.into_iter().collect();
        read(paths.iter().map(|path| DrawTable::open(path.as_ref())))
    }
}

fn role(heading: &str) -> Role {
    match Role::of(heading) {
        Role::Nothing => Role::Nothing,
        Role::Statistic(name) => Role::Statistic(unescape(&name)),
        _ => Role::Quantity(unescape(&element(heading).unwrap_or_else(|| heading.to_owned()))),
    }
}

/// A heading of ours with `%XX` for each escape. Other programs' names may hold such text by chance.
fn with_percents(heading: &str) -> String {
    let mut text = heading.to_owned();
    for (offset, _) in heading.rmatch_indices("__").filter(|x| starts_with_escape(&heading[x.0..]))
    {
        text.replace_range(offset..offset + 2, "%");
    }
    text
}

/// Our name for an element: all subscripts go last, after the parts of tuples and complex numbers.
fn element(heading: &str) -> Option<String> {
    let from_zero = |part: &str| Some(part.parse::<usize>().ok()?.checked_sub(1)?.to_string());
    let (mut fields, mut subscripts) = (Vec::new(), Vec::new());
    for (depth, piece) in heading.split(':').enumerate() {
        let mut parts = piece.split('.');
        let field = parts.next()?;
        fields.push(if depth == 0 { field.to_owned() } else { from_zero(field)? });
        for part in parts {
            match part {
                "real" | "imag" => fields.push(part.to_owned()),
                _ => subscripts.push(from_zero(part)?),
            }
        }
    }
    let name = fields.join(".");
    Some(if subscripts.is_empty() { name } else { format!("{name}[{}]", subscripts.join(",")) })
}

/// The value in a comment above the draws like `thin = 1 (Default)`.
fn setting<'a>(table: &'a DrawTable, key: &str) -> Option<&'a str> {
    table.comments.iter().take_while(|(rows, _)| *rows == 0).find_map(|(_, text)| {
        let (name, value) = text.split_once('=')?;
        value.trim().split([' ', ',', ';', '\t', '"']).next().filter(|_| name.trim() == key)
    })
}

fn count(table: &DrawTable, key: &str) -> Option<usize> {
    setting(table, key)?.parse().ok()
}

fn has_settings(table: &DrawTable) -> bool {
    ["stan_version_major", "save_warmup"].into_iter().any(|key| setting(table, key).is_some())
}

fn starts_with_lp(table: &DrawTable) -> bool {
    table.header.headings.iter().find(|text| !text.is_empty()).is_some_and(|text| text == "lp__")
}

/// A column that numbers chains or draws. Stan writes none, but a model may have a `chain`.
fn counter(table: &DrawTable) -> Option<usize> {
    let is_untouched = has_settings(table) && starts_with_lp(table);
    let is_quantity = |heading: &str| is_untouched && heading.chars().all(char::is_alphabetic);
    table.header.counters().find(|(_, heading)| !is_quantity(heading)).map(|(index, _)| index)
}

/// Whether the table is one chain as Stan writes it, with or without its comments.
pub fn is_output(table: &DrawTable) -> bool {
    (has_settings(table) || starts_with_lp(table)) && counter(table).is_none()
}

pub fn read<'a>(tables: impl Iterator<Item = Result<DrawTable<'a>>>) -> Result<Chain> {
    let (mut first, mut traces): (Option<Columns>, Vec<Trace>) = (None, Vec::new());
    for table in tables {
        let mut table = table?;
        if let Some(index) = counter(&table) {
            let cause = "this column numbers chains or draws, which Stan's own files do not; use \
                         `Chain::read_csv`";
            return Err(table.header_fault(Some(index), cause));
        }
        let fillers = setting(&table, "fillers").unwrap_or_default();
        let is_filler = |text: &str| fillers.split('+').any(|filler| filler == text);
        let is_escaped = count(&table, "ergodic_format_version").is_some();
        let roles = table.header.headings.iter().map(|text| match (is_filler(text), is_escaped) {
            (true, _) => Role::Nothing,
            (false, true) => role(&with_percents(text)),
            (false, false) => role(text),
        });
        let mut columns = Columns::new(&table, roles)?;
        match &first {
            Some(first) => {
                arrange(&mut columns.quantities, &first.quantities.0, &table)?;
                arrange(&mut columns.statistics, &first.statistics.0, &table)?;
            }
            None => {
                let Schema { names, elements, .. } =
                    Schema::parse(columns.quantities.0.clone(), density::Role::Parameter);
                let by_index = sorted_by(elements.iter().zip(names), |(x, _)| x.index as f64);
                let by_rows = sorted_by(by_index, |(x, _)| x.variable as f64);
                let order = Vec::from_iter(by_rows.into_iter().map(|(_, name)| name));
                arrange(&mut columns.quantities, &order, &table)?;
            }
        }
        let trace = read_trace(&mut table, &columns, traces.len())?;
        if let Some(earlier) = traces.iter().position(|earlier| is_copy(&trace, earlier)) {
            let cause = format!(
                "these are the draws of file {} in the list again; give each file once, and each \
                 chain its own seed or id",
                earlier + 1
            );
            return Err(table.lines.fault_at(None, None, cause));
        }
        traces.push(trace);
        first.get_or_insert(columns);
    }
    let columns =
        first.ok_or_else(|| Error::invalid("the number of files", 0, "give at least one"))?;
    Chain::imported(columns.quantities.0, columns.statistics.0, traces)
}

/// Chains that never move can be equal without being copies.
fn is_copy(trace: &Trace, other: &Trace) -> bool {
    let same = |a: &f64, b: &f64| a.to_bits() == b.to_bits();
    let mut pairs = trace.series().flatten().zip(other.series().flatten());
    trace.len() == other.len()
        && pairs.all(|(a, b)| same(a, b))
        && trace.columns.iter().any(|draws| !draws.is_sorted_by(same))
}

/// Puts columns in the `order` of these names, which must be the same as theirs.
fn arrange(
    columns: &mut (Vec<String>, Vec<usize>),
    order: &[String],
    table: &DrawTable,
) -> Result<()> {
    let mut own: HashMap<&str, usize> =
        columns.0.iter().map(String::as_str).zip(columns.1.iter().copied()).collect();
    let fault = |column, name: &str, how: &str| {
        let cause = format!("{} is {how} the first file; give files of one model", shown(name));
        table.header_fault(column, cause)
    };
    let find = |name: &String| {
        own.remove(name.as_str()).ok_or_else(|| fault(None, name, "missing here, but is in"))
    };
    let indices = order.iter().map(find).collect::<Result<_>>()?;
    if let Some((name, index)) = own.into_iter().min_by_key(|&(_, index)| index) {
        return Err(fault(Some(index), name, "not in"));
    }
    *columns = (order.to_vec(), indices);
    Ok(())
}

fn read_trace(table: &mut DrawTable, columns: &Columns, number: usize) -> Result<Trace> {
    // Without comments, an approximation is known by its columns.
    let has = |heading: &str| table.header.headings.iter().any(|text| text == heading);
    let marks = [("log_g__", "variational"), ("log_q__", "laplace"), ("lp_approx__", "pathfinder")];
    let marked = marks.into_iter().find(|(heading, _)| has(heading)).map(|(_, method)| method);
    let method = setting(table, "method").or(marked).unwrap_or("sample");
    if !["sample", "sampling", "generate_quantities"].contains(&method) {
        let cause = format!("the method {} makes no chain; use Stan's `sample`", shown(method));
        return Err(table.lines.fault_at(None, None, cause));
    }
    let mut trace = columns.empty_trace(number);
    table.read(|row, _| {
        columns.push(row, &mut trace);
        Ok(())
    })?;

    let thin = count(table, "thin").unwrap_or(1).max(1);
    // RStan calls it `warmup`.
    let warmup = count(table, "num_warmup").or_else(|| count(table, "warmup"));
    let saves_warmup = setting(table, "save_warmup")
        .is_some_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
        && setting(table, "algorithm") != Some("fixed_param");
    let mut ends =
        table.comments.iter().filter(|(_, text)| text.starts_with("Adaptation terminated"));
    let adapted = ends.next();
    if let Some((rows, _)) = ends.next() {
        let cause = format!(
            "adaptation ends again after row {rows}, as if chains were stacked; give each its own \
             file, or tell them apart by a first column named `chain` and use `Chain::read_csv`"
        );
        return Err(table.lines.fault_at(None, None, cause));
    }
    let saved = match adapted {
        Some(&(rows, _)) => Some(rows),
        None if saves_warmup => warmup.map(|warmup| warmup.div_ceil(thin)),
        None => Some(0),
    };
    let Some(saved) = saved.filter(|&saved| saved < table.rows) else {
        let cause = "the file has saved warm-up, and no draws that are known to follow it; let \
                     Stan finish, or run it without `save_warmup`";
        return Err(table.lines.fault_at(None, None, cause));
    };
    trace.series_mut().for_each(|series| drop(series.drain(..saved)));
    trace.warmup = warmup.unwrap_or(saved);

    // RStan's `iter` includes warm-up.
    let length = count(table, "num_samples").or_else(|| count(table, "iter")?.checked_sub(warmup?));
    let found = trace.len();
    if let Some(promised) = length.map(|length| length.div_ceil(thin)).filter(|&n| n != found) {
        let advice = match found < promised {
            true => "it was cut short; let Stan finish, or remove the last row and the comment",
            false => "it may hold warm-up or several chains; if not, remove the comment",
        };
        let cause = format!(
            "the file has {found} draws where its settings say {promised}, so {advice} that gives \
             `num_samples` or `iter`"
        );
        return Err(table.lines.fault_at(None, None, cause));
    }
    let depth = columns.statistics.0.iter().position(|name| name == "depth");
    if let (Some(depth), Some(most)) =
        (depth, count(table, "max_depth").or_else(|| count(table, "max_treedepth")))
    {
        let hits = trace.statistics[depth].iter().filter(|&&depth| depth >= most as f64);
        trace.counts.limit_hits = hits.count() as u64;
    }
    Ok(trace)
}
