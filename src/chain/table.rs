//! A [`Summary`] as text.

use std::fmt;

use super::{Row, Summary};
use crate::error::list;
use crate::math::digits::{UNDEFINED, rounded};

pub(crate) const HEADINGS: [&str; 9] =
    ["mean", "mcse", "sd", "2.5%", "median", "97.5%", "ess_bulk", "ess_tail", "r_hat"];
/// A longer table is shortened.
const MOST_ROWS: usize = 40;
/// The same where a model has chosen what to show.
const MOST_CHOSEN_ROWS: usize = 120;
/// How many elements of each array a shortened table shows.
const ELEMENTS_SHOWN: usize = 4;

impl Row {
    /// The numbers under [`HEADINGS`], as text.
    pub(crate) fn cells(&self) -> [String; 9] {
        // Heavy tails inflate the sd, which must not cost the quantiles their digits.
        let width = self.upper - self.lower;
        let scale = if width > 0.0 { self.sd.min(width) } else { self.sd };
        let moment = |value: f64| rounded(value, self.sd);
        let quantile = |value: f64| rounded(value, scale);
        let fixed = |value: Option<f64>, decimals: usize| {
            value.map_or(UNDEFINED.to_owned(), |value| format!("{value:.decimals$}"))
        };
        let mcse = self.mcse_mean.unwrap_or(f64::NAN);
        [
            moment(self.mean),
            rounded(mcse, 10.0 * mcse),
            moment(self.sd),
            quantile(self.lower),
            quantile(self.median),
            quantile(self.upper),
            fixed(self.ess_bulk.map(f64::floor), 0),
            fixed(self.ess_tail.map(f64::floor), 0),
            fixed(self.r_hat, 3),
        ]
    }
}

/// `1000`, or `500 to 1000` where the counts differ.
fn span(counts: &[usize]) -> String {
    let (least, most) = (counts.iter().min().unwrap_or(&0), counts.iter().max().unwrap_or(&0));
    if least == most { least.to_string() } else { format!("{least} to {most}") }
}

impl Summary {
    fn write_heading(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut methods: Vec<&String> = Vec::new();
        for method in self.methods.iter().filter(|method| !method.is_empty()) {
            methods.extend((!methods.contains(&method)).then_some(method));
        }
        for &method in &methods {
            let users = (0..self.methods.len()).filter(|&chain| self.methods[chain] == *method);
            match methods.len() {
                1 => writeln!(out, "{method}")?,
                _ => writeln!(out, "{method} (chain {})", list(users.map(|c| c.to_string())))?,
            }
        }
        let chains = self.draws.len();
        let plural = if chains == 1 { "" } else { "s" };
        write!(out, "{chains} chain{plural} of {} draws", span(&self.draws))?;
        if self.thin > 1 {
            write!(out, " (1 in {} kept)", self.thin)?;
        }
        if let (Some(seed), Some(stop)) = (self.seed, self.stop) {
            let warmup = span(&self.warmup);
            write!(out, " after {warmup} of warm-up, seed {seed}. The run stopped as {stop}.")?;
        }
        writeln!(out)
    }

    /// The indices of the rows of a shortened table: the start of each array, and the worst.
    fn chosen_rows(&self) -> Vec<usize> {
        let all: Vec<usize> = (0..self.rows.len()).collect();
        let is_start = |index: &usize| self.places.get(*index) < Some(&ELEMENTS_SHOWN);
        let mut chosen = Vec::new();
        if let Some(shown) = &self.shown {
            // Users can edit the rows.
            chosen.extend(shown.iter().copied().filter(|&index| index < all.len()));
            if chosen.len() > MOST_CHOSEN_ROWS {
                chosen.retain(is_start);
                chosen.truncate(MOST_CHOSEN_ROWS);
            } else if self.warnings.is_empty() {
                return chosen;
            }
        } else {
            chosen.extend(all.iter().copied().filter(is_start).take(MOST_ROWS - 3));
        }
        let faults: [fn(&Row) -> Option<f64>; 3] =
            [|row| row.r_hat, |row| Some(-row.ess_bulk?), |row| Some(-row.ess_tail?)];
        for fault in faults {
            let each = all.iter().filter_map(|&index| Some((fault(&self.rows[index])?, index)));
            let worst = each.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, index)| index);
            chosen.extend(worst.filter(|index| !chosen.contains(index)));
        }
        if self.shown.is_none() {
            chosen.sort_unstable();
        }
        chosen
    }

    fn write_rows(&self, indices: &[usize], out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = || indices.iter().map(|&index| &self.rows[index]);
        // A line break in a name must not pass for a row of its own.
        let names: Vec<String> =
            rows().map(|row| row.name.replace(char::is_control, " ")).collect();
        let cells: Vec<[String; 9]> = rows().map(Row::cells).collect();
        let name_width = names.iter().map(|name| name.chars().count()).max().unwrap_or(0);
        let pad = |out: &mut fmt::Formatter<'_>, text: &str| {
            write!(out, "\n{text}{}", " ".repeat(name_width - text.chars().count()))
        };
        let widths: [usize; 9] = std::array::from_fn(|column| {
            cells.iter().map(|row| row[column].len()).fold(HEADINGS[column].len(), usize::max)
        });
        pad(out, "")?;
        for (heading, width) in HEADINGS.iter().zip(widths) {
            write!(out, "  {heading:>width$}")?;
        }
        for ((row, name), cells) in rows().zip(&names).zip(&cells) {
            pad(out, name)?;
            for (cell, width) in cells.iter().zip(widths) {
                write!(out, "  {cell:>width$}")?;
            }
            if !row.histogram.is_empty() {
                write!(out, "  {}", row.histogram)?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_heading(out)?;
        let count = self.rows.len();
        let is_whole = out.alternate() || (count <= MOST_ROWS && self.shown.is_none());
        let indices = if is_whole { (0..count).collect() } else { self.chosen_rows() };
        self.write_rows(&indices, out)?;
        if !is_whole {
            let shown = indices.len();
            let has_worst = self.shown.is_none() || !self.warnings.is_empty();
            let remark = if has_worst { ", the worst mixed among them" } else { "" };
            write!(out, "\n({shown} of {count} rows{remark}; {{:#}} prints all)")?;
        }
        self.warnings.iter().try_for_each(|warning| write!(out, "\n\nWarning: {warning}"))
    }
}
