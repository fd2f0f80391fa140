//! A saved coding and a saved chain predict without the data.

use std::path::{Path, PathBuf};

use ergodic::prelude::*;
use ergodic::regression::Coding;

use crate::data::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/codings").join(name)
}

fn new_rows() -> Table {
    Table::new()
        .column("x", [0.3, -1.0])
        .column("z", [0.1, 0.5])
        .column("f", ["b", "c"])
        .column("h", [true, false])
        .column("g", [1, 6])
}

/// A regression with every kind of term, and a few draws.
fn every_term() -> (Coding, Chain) {
    let terms = "poly(x, 2) + scale(z):f + ifelse(f %in% c('a'), pmax(x, 0), 1) + mo(g) + s(z, by = h, k = 4) + gp(x, k = 3)";
    let formula =
        regression(&format!("y | trunc(lb = -20) ~ {terms} + ar(g) + (x | g) + offset(exp(z))"));
    let model =
        formula.formula("sigma ~ x + h").prior("b_sigma", "horseshoe()").on(&mixed(24)).unwrap();
    let chain = Nuts::new().on(&model).chains(1).warmup(30).draws(2).seed(1).run().unwrap();
    (model.coding().clone(), chain)
}

#[test]
fn a_coding_and_its_chain_survive_their_files() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name: &str| folder.path().join(name);
    let (coding, chain) = every_term();
    coding.save(path("coding")).unwrap();
    chain.save(path("fit")).unwrap();
    chain.write_csv(path("draws.csv")).unwrap();
    let opened = Coding::open(path("coding")).unwrap();
    assert_eq!(opened, coding);
    assert_eq!(
        Chain::open(path("fit")).unwrap().summary().to_string(),
        chain.summary().to_string()
    );
    let expected = draws(&coding.expected(&chain, &new_rows()).unwrap(), "y[1]");
    for chain in [Chain::open(path("fit")), Chain::read_csv(path("draws.csv"))] {
        assert_eq!(
            draws(&opened.expected(&chain.unwrap(), &new_rows()).unwrap(), "y[1]"),
            expected
        );
    }
}

#[test]
fn version_1_opens_and_predicts_as_it_did() {
    let coding = Coding::open(fixture("version-1.coding")).unwrap();
    let chain = Chain::open(fixture("version-1.fit")).unwrap();
    assert_close(
        &draws(&coding.expected(&chain, &new_rows()).unwrap(), "y[1]"),
        &[0.111_101_640_656, -0.148_285_282_482],
        1e-9,
    );
    // The same formula and data still accept that chain.
    assert!(every_term().0.expected(&chain, &new_rows()).is_ok());
}

#[test]
fn damaged_and_foreign_files_are_refused() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("coding");
    let whole = std::fs::read(fixture("version-1.coding")).unwrap();
    let changed = |place: usize| {
        let mut bytes = whole.clone();
        bytes[place] ^= 2;
        bytes
    };
    let cases = [
        (changed(200), "damaged"),
        (whole[..17].to_vec(), "damaged"),
        (changed(15), "later release"),
        (b"x,y\n".to_vec(), "no saved coding"),
    ];
    for (bytes, words) in cases {
        std::fs::write(&path, bytes).unwrap();
        assert!(Coding::open(&path).unwrap_err().to_string().contains(words), "{words}");
    }
}
