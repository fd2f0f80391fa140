//! Reading and writing draws, and reading data.
#![cfg(feature = "csv")]

#[cfg(feature = "ndarray")]
mod arrays;
mod broken;
mod csv;
mod data;
#[cfg(unix)]
mod links;
mod stan;
#[cfg(feature = "zarr")]
mod zarr;

use std::path::{Path, PathBuf};

use ergodic::prelude::*;
use ergodic::{Error, Result};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data").join(name)
}

/// Applies `use_file` to a temporary `draws.csv` with these contents.
fn with_file<T>(contents: impl AsRef<[u8]>, use_file: impl FnOnce(&Path) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("draws.csv");
    std::fs::write(&path, contents).unwrap();
    use_file(&path)
}

fn read(contents: impl AsRef<[u8]>) -> Result<Chain> {
    with_file(contents, |path| Chain::read_csv(path))
}

/// The bits of each quantity's draws, with every NaN alike.
fn bits(chain: &Chain) -> Vec<(&str, Vec<Vec<u64>>)> {
    let bits = |&x: &f64| if x.is_nan() { u64::MAX } else { x.to_bits() };
    let of =
        |name| chain.draws(name).unwrap().iter().map(|c| c.iter().map(bits).collect()).collect();
    let mut all: Vec<_> = chain.names().into_iter().map(|name| (name, of(name))).collect();
    all.sort();
    all
}

#[track_caller]
fn assert_fault(
    result: Result<impl std::fmt::Debug>,
    place: (Option<usize>, Option<usize>),
    words: &str,
) {
    let error = result.expect_err(words);
    let message = error.to_string();
    let Error::InvalidTable { line, column, .. } = error else { panic!("{message}") };
    assert_eq!((line, column), place, "{message}");
    assert!(message.contains(words) && message.contains(".csv"), "{message}");
}

/// Names that mean something to a format, a spreadsheet or a file system.
const AWKWARD_NAMES: [&str; 28] = [
    "limit_hit_rate__",
    "t:1",
    "=1+1",
    "+x",
    "-x",
    "@x",
    "a;=b",
    "chain",
    "Draw",
    ".chain",
    "lp__",
    "12",
    "inf",
    "NA",
    "# c",
    " padded ",
    "two\r\nlines",
    "a,b",
    "\"q\"",
    "'s'",
    "100%",
    "%41",
    "σ²",
    "a.1",
    "open[",
    "a|b",
    "../up",
    "format_version__",
];

fn awkward_chain() -> Chain {
    let row = |offset: f64| (0..AWKWARD_NAMES.len()).map(|i| i as f64 + offset).collect();
    Chain::from_draws(AWKWARD_NAMES, vec![vec![row(0.25), row(0.5)]]).unwrap()
}

fn hamiltonian_run() -> Chain {
    let parameters = Parameters::new().real("mu").matrix("m", 2, 3, Constraint::Real);
    let means = [0.0, 11.0, 12.0, 13.0, 21.0, 22.0, 23.0];
    let target = density_with_gradient(parameters, move |x, gradient| {
        (0..7).for_each(|i| gradient[i] = 100.0 * (means[i] - x[i]));
        -0.005 * gradient.iter().map(|slope| slope * slope).sum::<f64>()
    });
    Nuts::new().on(&target).seed(1).chains(2).warmup(200).draws(50).run().unwrap()
}

/// Most of its trees are cut short.
fn shallow_run() -> Chain {
    let target = density_with_gradient(1, |x, gradient| {
        gradient[0] = -x[0];
        -0.5 * x[0] * x[0]
    });
    let chain = Nuts::new()
        .step_size(0.1)
        .max_depth(2)
        .on(&target)
        .seed(1)
        .chains(2)
        .warmup(0)
        .draws(50)
        .run()
        .unwrap();
    assert!(chain.counts().limit_hits > 50);
    chain
}
