//! Writing draws as CmdStan would have.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;

use super::starts_with_escape;
use crate::atomic::stage;
use crate::chain::Chain;
use crate::density::Measure;
use crate::diagnostics::Trace;
use crate::io::csv::cells::number;
use crate::io::csv::headings::{Role, STAN_STATISTICS};
use crate::io::csv::rows::write_table;
use crate::io::names::escape;
use crate::{Error, Result};

/// CmdStanR insists on these columns, so they are filled with zeros if need be.
const NEEDED: [Measure; 3] = [Measure::LogDensity, Measure::Depth, Measure::Divergent];
/// CmdStanPy insists on these lines, though a chain has no such metric or times.
const ADAPTATION: &str =
    "# Adaptation terminated\n# Step size = nan\n# No free parameters for unit metric\n";
const TIMES: &str = "# \n#  Elapsed Time: NaN seconds (Warm-up)\n#                NaN seconds (Sampling)\n\
                     #                NaN seconds (Total)\n# \n";

impl Chain {
    /// Writes a Stan CSV file for each chain, and returns their paths: `fit.csv` stands for
    /// `fit_1.csv`, `fit_2.csv` and so on. Beside each goes the `fit_1_config.json` that CmdStanPy
    /// needs. No old file is replaced until all new ones are written, and one that is left from a run with
    /// more chains is an error. So is a chain with no draws.
    ///
    /// `m[0,1]` becomes `m.1.2`. Characters that Stan's names cannot have are written as `__XX`,
    /// which [`read_stan_csv`](Self::read_stan_csv) undoes.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![0.5]], vec![vec![1.5]]])?;
    /// let paths = chain.write_stan_csv(folder.path().join("fit.csv"))?;
    /// assert!(paths[1].ends_with("fit_2.csv"));
    /// assert_eq!(Chain::read_stan_csv(paths)?.draws("x")?, chain.draws("x")?);
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn write_stan_csv(&self, path: impl AsRef<Path>) -> Result<Vec<PathBuf>> {
        if self.total_draws() == 0 {
            return Err(Error::invalid("the number of draws", 0, "Stan's files need at least one"));
        }
        let (path, layout) = (path.as_ref(), Layout::of(self));
        let (mut paths, mut staged) = (Vec::new(), Vec::new());
        let mut add = |path: PathBuf, fill: &dyn Fn(&mut dyn Write) -> io::Result<()>| {
            staged.push((
                stage(&path, fill).map_err(|error| Error::io("write", &path, error))?,
                path,
            ));
            Ok(())
        };
        let name = |id: usize, ending: &str| {
            let mut name = path.file_stem().unwrap_or_default().to_owned();
            name.push(format!("_{id}{ending}"));
            path.with_file_name(name)
        };
        let csv =
            |id| name(id, "").with_added_extension(path.extension().unwrap_or("csv".as_ref()));
        let traces = Vec::from_iter(self.traces.iter().filter(|trace| trace.len() > 0));
        let stale = csv(traces.len() + 1);
        if stale.exists() {
            let cause = "readers would take this file for one more chain; remove it, or choose another path";
            return Err(Error::io(
                "write",
                &stale,
                io::Error::new(io::ErrorKind::AlreadyExists, cause),
            ));
        }
        for (trace, id) in traces.into_iter().zip(1..) {
            let own = csv(id);
            add(own.clone(), &|out| layout.write_draws(trace, id, out))?;
            add(name(id, "_config.json"), &|out| layout.write_config(trace, id, &own, out))?;
            paths.push(own);
        }
        for (commit, path) in staged {
            commit().map_err(|error| Error::io("write", &path, error))?;
        }
        Ok(paths)
    }
}

/// The columns of a chain in Stan's order, and the settings that all its files must agree on.
struct Layout {
    headings: Vec<String>,
    /// `None` for one that is needed, and that the chain lacks.
    statistics: Vec<Option<usize>>,
    quantities: Vec<usize>,
    /// The headings of those, for a comment.
    fillers: String,
    algorithm: &'static str,
    engine: &'static str,
    max_depth: u64,
    warmup: usize,
}

impl Layout {
    fn of(chain: &Chain) -> Self {
        let (mut headings, mut statistics, mut quantities) = (Vec::new(), Vec::new(), Vec::new());
        let has = |measure| chain.view().measured(measure).is_some();
        let mut fillers = Vec::new();
        for (name, measure) in STAN_STATISTICS {
            let index = chain.statistics.measuring(measure).first().copied();
            if index.is_some() || NEEDED.contains(&measure) {
                fillers.extend(index.is_none().then(|| format!("{name}__")));
                headings.push(format!("{name}__"));
                statistics.push(index);
            }
        }
        for (index, name) in chain.statistics.names.iter().enumerate() {
            if !statistics.contains(&Some(index)) {
                headings.push(identifier(name, "__") + "__");
                statistics.push(Some(index));
            }
        }
        // Stan's tools take an array's shape from its last element, so it must have no gaps.
        for array in chain.quantities.arrays(&is_numbered) {
            // In Stan's files the first subscript changes fastest.
            for place in 0..array.columns.len() {
                let (mut rest, mut index, mut suffix) = (place, 0, String::new());
                for len in array.axes.iter().map(|x| x.1.len()) {
                    suffix += &format!(".{}", rest % len + 1);
                    (index, rest) = (index * len + rest % len, rest / len);
                }
                headings.push(identifier(array.name, &suffix) + &suffix);
                quantities.push(array.columns[index]);
            }
        }
        let (view, warmup) =
            (chain.view(), chain.warmup_per_chain().into_iter().max().unwrap_or(0));
        let engine = if has(Measure::Depth) { "nuts" } else { "static" };
        let algorithm = if has(Measure::Divergent) { "hmc" } else { "other" };
        Self {
            headings,
            statistics,
            quantities,
            fillers: fillers.join("+"),
            algorithm,
            engine,
            max_depth: view.depth_limit() as u64,
            warmup,
        }
    }

    fn write_draws(&self, trace: &Trace, id: usize, out: &mut dyn Write) -> io::Result<()> {
        let (Self { fillers, algorithm, engine, max_depth, warmup, .. }, draws) =
            (self, trace.len());
        // `thin` is 1, as `num_samples` counts the kept draws. RStan cannot read `false`.
        writeln!(
            out,
            "# stan_version_major = 2\n# stan_version_minor = 39\n# stan_version_patch = 0\n\
             # model = ergodic\n# method = sample\n#   sample\n#     num_samples = {draws}\n\
             #     num_warmup = {warmup}\n#     save_warmup = 0\n#     thin = 1\n\
             #     algorithm = {algorithm}\n#       engine = {engine}\n#       max_depth = {max_depth}\n\
             #       metric = unit_e\n# id = {id}\n# ergodic_format_version = 2\n# fillers = {fillers}"
        )?;
        let row = |draw: usize| {
            let statistics = self
                .statistics
                .iter()
                .map(|&index| index.map_or(0.0, |index| trace.statistics[index][draw]));
            let quantities = self.quantities.iter().map(|&index| trace.columns[index][draw]);
            statistics.chain(quantities).collect()
        };

        write_table(out, &self.headings, ADAPTATION, &mut (0..draws).map(row))?;
        out.write_all(TIMES.as_bytes())
    }

    fn write_config(
        &self,
        trace: &Trace,
        id: usize,
        csv: &Path,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let sample = json!({
            "num_samples": trace.len(),
            "num_warmup": self.warmup,
            "algorithm": self.algorithm,
            "max_depth": self.max_depth,
        });
        let config = json!({
            "stan_major_version": "2",
            "stan_minor_version": "39",
            "stan_patch_version": "0",
            "model_name": "ergodic",
            "method": { "value": "sample", "sample": sample },
            "id": id,
            "output": { "file": csv.file_name().unwrap_or_default().to_string_lossy() },
        });
        writeln!(out, "{config:#}")
    }
}

fn is_numbered(labels: &[String]) -> bool {
    labels.iter().enumerate().all(|(place, label)| place.to_string() == *label)
}

/// Escapes a name for Stan, so that with `suffix` it cannot be read as a number or as a reserved
/// column. RStan turns any other character into a dot, and then shifts the columns.
fn identifier(name: &str, suffix: &str) -> String {
    let heading = format!("{name}{suffix}");
    let is_reserved = number(&heading).is_some()
        || suffix == "__" && Role::of(&heading) != Role::Statistic(name.to_owned());
    let is_unfit = |offset: usize, character: char| match character {
        _ if offset == 0 && is_reserved => true,
        '_' => &name[offset..] == "__" || starts_with_escape(&name[offset..]),
        _ => !character.is_ascii_alphanumeric(),
    };
    escape(name, is_unfit).replace('%', "__")
}
