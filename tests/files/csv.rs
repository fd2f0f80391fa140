//! Our own table, and plain tables as people save them.

use std::fs;

use crate::*;

fn written(chain: &Chain) -> String {
    with_file("old", |path| {
        chain.write_csv(path).unwrap();
        fs::read_to_string(path).unwrap()
    })
}

#[test]
fn values_return_bit_for_bit() {
    let infinity = f64::INFINITY;
    let values =
        [0.1 + 0.2, 1.0 / 3.0, 1e9 + 1e-6, 5e-324, f64::MAX, -0.0, infinity, -infinity, f64::NAN];
    let chain = Chain::from_draws(["x"], vec![values.map(|x| vec![x]).to_vec()]).unwrap();
    assert_eq!(bits(&read(written(&chain)).unwrap()), bits(&chain));
}

#[test]
fn other_spellings_of_special_values_are_read() {
    let chain = read("x\nnan\n-nan\nNaN\nNA\nInf\n+inf\n-Infinity\n1E+03\n−2\n").unwrap();
    let draws = chain.draws("x").unwrap()[0];
    assert!(draws[..4].iter().all(|x| x.is_nan()));
    assert_eq!(draws[4..], [f64::INFINITY, f64::INFINITY, f64::NEG_INFINITY, 1000.0, -2.0]);
}

#[test]
fn a_run_returns_with_its_statistics_and_each_element_under_its_name() {
    let chain = hamiltonian_run();
    let back = read(written(&chain)).unwrap();
    assert_eq!((back.names(), bits(&back)), (chain.names(), bits(&chain)));
    assert!((back.eap()["m[1,0]"] - 21.0).abs() < 0.2);
    assert_eq!(back.statistic_names(), chain.statistic_names());
    assert_eq!(back.statistic("energy").unwrap(), chain.statistic("energy").unwrap());
}

#[test]
fn awkward_names_return_exactly_and_start_no_formula() {
    let text = written(&awkward_chain());
    assert_eq!(read(&text).unwrap(), awkward_chain());
    assert_eq!(text.lines().count(), 3);
    let mut cells = text.lines().next().unwrap().split([',', ';']);
    assert!(!cells.any(|cell| cell.trim_start_matches('"').starts_with(['=', '+', '-', '@'])));
}

#[test]
fn every_format_is_read_and_the_latest_written() {
    let latest = fs::read_to_string(fixture("csv/format_2.csv")).unwrap().replace("\r\n", "\n");
    for format in 1..=2 {
        let chain = Chain::read_csv(fixture(&format!("csv/format_{format}.csv"))).unwrap();
        assert_eq!(chain.names(), ["mu", "m[0,1]", "=1+1", "draw", "say \"hi\"\n"]);
        assert_eq!(chain.draws("mu").unwrap(), [&[0.1 + 0.2, 1e21][..], &[-1.0]]);
        assert_eq!(chain.counts().divergences, 1);
        assert_eq!(written(&chain), latest);
    }
}

#[test]
fn hits_of_a_limit_return() {
    let chain = shallow_run();
    assert_eq!(read(written(&chain)).unwrap().counts().limit_hits, chain.counts().limit_hits);
}

#[test]
fn a_later_format_is_refused() {
    assert_fault(read("x,format_version__\n0.5,3\n"), (Some(2), Some(2)), "newer ergodic");
}

#[test]
fn tables_as_people_save_them_read_like_a_clean_one() {
    let clean = Chain::from_draws(["a", "m[0,1]"], vec![vec![vec![0.5, -1.0], vec![1.25, 2e3]]]);
    for text in [
        "a,\"m[0,1]\"\n0.5,-1\n1.25,2000",
        "a,m[0,1]\r\n0.5,-1\r\n1.25,2e3\r\n\r\n",
        "\u{feff}a;m[0,1]\r0,5;-1\r1,25;2,0E+03\r",
        "Two,words\r\r\n\r\r\na,m[0,1]\r\r\n0.5,-1\r\r\n1.25,2000\r\r\n",
        "Two,words\r\ra,m[0,1]\r0.5,-1\r\"\"\r# 1,2\r#note,\r1.25,2000\r",
        ",chain,a,m[0,1]\n1,0,0.5,-1\n0,0,1.25,2000\n",
        "sep=;\na;m[0,1]\n0.5;-1\n1.25;2000\n",
        "a\tm[0,1]\n0,5\t-1\n1,25\t2000\n",
        "a,m[0,1]\n\"0,5\",-1\n\"1,25\",2000\n",
        "a , \"m[0,1]\" \n 0.5, -1\n  \n1.25, 2000\n",
        "   a  m[0,1]\n0.50      -1\n1.25    2000\n",
        "# one\na,m[0,1]\n# two, \"2\n0.5,-1\n#three\n1.25,2000\n# four",
        "Run 7 of 2024\na,m[0,1]\n0.5,-1\n1.25,2000\n",
        "Draws,\nRows,2\n,\na,m[0,1]\n0.5,-1\n,\n1.25,2000\n,\n",
        "a,m[0,1],,\n0.5,-1,,\n1.25,2000\n",
        ",a,m[0,1]\n,0.5,-1\n,1.25,2000\n",
        "\"\",\"a\",\"m[0,1]\"\n\"1\",0.5,-1\n\"2\",1.25,2000\n",
        "\"\";\"a\";\"m[0,1]\"\n\"first\";0,5;-1\n\"second\";1,25;2000\n",
        "\"a\" \"m[0,1]\"\n\"1\" 0.5 -1\n\"2\" 1.25 2000\n",
        "Unnamed: 0,a,m[0,1]\n0,0.5,-1\n1,1.25,2000\n",
        "a,m[0,1],.chain,.iteration,.draw\n0.5,-1,0,1,1\n1.25,2000,0,2,2\n",
        "Draw,a,CHAIN,m[0,1]\n20.0,1.25,0,2000\n10.0,0.5,0,-1\n",
    ] {
        assert_eq!(&read(text).unwrap(), clean.as_ref().unwrap(), "{text:?}");
    }
}

#[test]
fn one_column_can_have_decimal_commas_or_row_names() {
    for text in ["x\n1,5\n2,25\n", "\"x\"\n\"1\",1.5\n\"2\",2.25\n", "Title\n\nx\n1.5\n2.25\n"] {
        assert_eq!(read(text).unwrap().draws("x").unwrap(), [[1.5, 2.25]], "{text:?}");
    }
}

#[test]
fn interleaved_chains_are_sorted_out() {
    let chain = read("chain,x\n2,10\n1,1\n2,20\n1,2\n1,3\n").unwrap();
    assert_eq!(chain.draws("x").unwrap(), [&[1.0, 2.0, 3.0][..], &[10.0, 20.0]]);
}

#[test]
fn a_write_that_cannot_be_made_names_the_path_and_changes_nothing() {
    with_file("old", |path| {
        let folder = path.parent().unwrap();
        for target in [folder.to_owned(), folder.join("missing/draws.csv")] {
            let error = awkward_chain().write_csv(&target).unwrap_err();
            assert!(matches!(error, Error::Io { path, .. } if path == target));
        }
        assert_eq!(fs::read_dir(folder).unwrap().count(), 1);
    });
}

#[cfg(unix)]
#[test]
fn a_write_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    with_file("old", |path| {
        let link = path.with_file_name("link.csv");
        symlink(path, &link).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
        awkward_chain().write_csv(&link).unwrap();
        assert!(link.is_symlink());
        assert_eq!(Chain::read_csv(path).unwrap(), awkward_chain());
        assert_eq!(fs::metadata(path).unwrap().permissions().mode() & 0o777, 0o600);
    });
}

#[test]
fn quotes_count_after_padding_and_between_spaces() {
    for (text, name) in [
        ("a, \"b,c\"\n1, 2.5\n", "b,c"),
        ("a, b\n\"1,0\", \"2,5\"\n", "b"),
        ("a, \"b \"\"c\"\"\"\n1, 2.5\n", "b \"c\""),
        ("a,\"\"\"b\"\"\"\n1,2.5\n", "\"b\""),
        ("\"\" \"a\"  \"b\" \n\"first\"  1 2.5 \n", "b"),
    ] {
        let chain = read(text).unwrap();
        assert_eq!(chain.names(), ["a", name]);
        assert_eq!(chain.eap().values(), [1.0, 2.5]);
    }
}

#[test]
fn a_stray_quote_never_makes_a_number() {
    for row in ["\"3\"4,5", "3,\"\"4", "3,\"4", "3,\"4,5"] {
        assert_fault(read(format!("a,b\n1,2\n{row}\n")), (Some(3), None), "quote");
    }
}

#[test]
fn the_constants_of_a_cholesky_factor_are_not_stuck_when_read_back() {
    let model = Model::build(|m| _ = m.param("factor", lkj_cholesky(3, 2.0))).unwrap();
    let (chain, folder) = (sample(&model).seed(1).run().unwrap(), tempfile::tempdir().unwrap());
    chain.write_csv(folder.path().join("fit.csv")).unwrap();
    assert_eq!(Chain::read_csv(folder.path().join("fit.csv")).unwrap().warnings(), []);
}
