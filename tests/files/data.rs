//! Tables of data as people save them.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

fn read_table(contents: impl AsRef<[u8]>, text: &[&str]) -> Result<Table> {
    with_file(contents, |path| Table::read_csv_with_text(path, text))
}

/// `Debug` shows every cell, and all NaNs alike.
#[track_caller]
fn assert_reads(contents: &str, text: &[&str], expected: &Table) {
    let table = read_table(contents, text).unwrap_or_else(|error| panic!("{contents:?}: {error}"));
    assert_eq!(format!("{table:?}"), format!("{expected:?}"), "{contents:?}");
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let clean = Table::new()
        .column("who", [Some("ann"), Some("bo lee"), None])
        .column("x", [Some(1.5), None, Some(-2e3)])
        .column("ok", [Some(true), Some(false), None]);
    for text in [
        "who,x,ok\nann,1.5,TRUE\nbo lee,NA,FALSE\nNA,-2000,NA",
        "\u{feff}who;x;ok\r\nann;1,5;true\r\nbo lee;;False\r\n;-2,0E+03;\r\n\r\n",
        "who\tx\tok\rann\t1,5\tTRUE\rbo lee\tN/A\tFALSE\rN/A\t−2000\t\r",
        "who|x|ok\nann|1.5|TRUE\n\n||\nbo lee|.|FALSE\n#N/A|-2e3|nan\n",
        " who , x , ok \n ann , 1.5 , TRUE\n \"bo lee\" , NaN , FALSE\n , -2000 , \n",
        "sep=;\nwho;x;ok\nann;1.5;TRUE\nbo lee;;FALSE\n;-2000;\n",
        "Trial 7 of 2024\nwho,x,ok\nann,1.5,TRUE\nbo lee,,FALSE\n,-2000,\n",
        "A trial, by me\nin Ely, 2024\nwho;x;ok\nann;1,5;TRUE\nbo lee;;FALSE\n;-2000;\n",
        "Trial,,,\nRows,3,,\n,,,\nwho,x,ok,\nann,1.5,TRUE,\nbo lee,,FALSE,\n,-2000,,\n",
        "One,two,three\n\nwho,x,ok\nann,1.5,TRUE\nbo lee,,FALSE\n,-2000,\n",
        "# a \"note\nwho,x,ok\n# one, two, three\nann,1.5,TRUE\nbo lee,,FALSE\n,-2000,\n",
        "who,x,ok\n\nann,1.5,TRUE\n\nbo lee,,FALSE\n\n,-2000,\n",
        "\"who\",\"x\",\"ok\"\n\"ann\",\"1,5\",\"TRUE\"\n\"bo lee\",\"NA\",\"FALSE\"\n\"\",\"-2000\",\"\"\n",
        "\"\",\"who\",\"x\",\"ok\"\n\"1\",\"ann\",1.5,TRUE\n\"2\",\"bo lee\",NA,FALSE\n\"5\",NA,-2000,NA\n",
        "\"who\" \"x\" \"ok\"\n\"1\" \"ann\" 1.5 TRUE\n\"2\" \"bo lee\" NA FALSE\n\"3\" NA -2000 NA\n",
        "Unnamed: 0,who,x,ok\n0,ann,1.5,True\n1,bo lee,,False\n2,,-2000.0,\n",
        "A title of many words\n\n  who    x ok\n  ann  1.5 TRUE\n\"bo lee\" NA FALSE\n NA -2000 NA\n",
    ] {
        assert_reads(text, &[], &clean);
    }
}

#[test]
fn labels_are_kept_as_they_were_written() {
    let with_x = |labels: [Option<&str>; 3]| Table::new().column("a", labels).column("x", 1..4);
    for (cells, labels) in [
        (["\"NA\"", "NA", "\"EU\""], [Some("NA"), None, Some("EU")]),
        (["Na", "None", "Nan"], [Some("Na"), Some("None"), Some("Nan")]),
        (["F", "T", "F"], [Some("F"), Some("T"), Some("F")]),
        (["Emma", "1984", "Dune"], [Some("Emma"), Some("1984"), Some("Dune")]),
        (["#f00", "#0f0", ""], [Some("#f00"), Some("#0f0"), None]),
        (["a;b", "c;d", "e;f"], [Some("a;b"), Some("c;d"), Some("e;f")]),
        (["1.2.2024", "2024-02-01", "1-2"], [Some("1.2.2024"), Some("2024-02-01"), Some("1-2")]),
        (
            ["12\" pipe", "\"one,\r\n\n# \"\"two\"\"\"", "[0"],
            [Some("12\" pipe"), Some("one,\n\n# \"two\""), Some("[0")],
        ),
    ] {
        let [a, b, c] = cells;
        assert_reads(&format!("a,x\n{a},1\n{b},2\n{c},3\n"), &[], &with_x(labels));
    }
}

#[test]
fn tables_of_words_and_single_columns_keep_all_their_rows() {
    let words = Table::new().column("a", ["u", "w"]).column("b", ["v", "x"]);
    for text in ["a,b\nu,v\nw,x\n", "Title\n\na,b\nu,v\nw,x\n", "Title,\n,\na,b\nu,v\n\nw,x\n"] {
        assert_reads(text, &[], &words);
    }
    assert_reads("name\nAnn Lee\nBo Li\n", &[], &Table::new().column("name", ["Ann Lee", "Bo Li"]));
    let numbers = Table::new().column("my x", [1.5, f64::NAN, 2.25]);
    for text in ["my x\n1,5\nNA\n2,25\n", "Title\n\nmy x\n1.5\n\"\"\n2.25\n"] {
        assert_reads(text, &[], &numbers);
    }
}

#[test]
fn row_names_that_are_words_are_kept() {
    let cars = Table::new().column("rownames", ["Fiat", "Volvo"]).column("mpg", [32, 21]);
    assert_reads("\"\",\"mpg\"\n\"Fiat\",32\n\"Volvo\",21\n", &[], &cars);
    assert_reads("\"mpg\" \"x\"\n\"Fiat\" 32 1\n\"Volvo\" 21 2\n", &[], &cars.column("x", [1, 2]));
}

#[test]
fn a_column_in_doubt_is_refused_and_can_be_read_as_text() {
    for (first, second, words) in [
        ("1", "x", "`x` under `a` is not a number, but `1` is"),
        ("2", "3+", "not a number"),
        ("0.5", "<0.1", "not a number"),
        ("1", "TRUE", "not a number"),
        ("TRUE", "maybe", "not TRUE or FALSE"),
        ("12", "007", "leading zero"),
        ("12", "1e5", "could be a code"),
        ("0.5", "1e999", "too large"),
        ("9007199254740992", "9007199254740993", "beyond 2^53"),
        ("5", "1 234", "thousands marks"),
        ("5", "12%", "units"),
        ("EU", "NA", "a label or a gap"),
        ("low", "#REF!", "spreadsheet's error"),
        ("ann", "#bo", "comment"),
        ("ann", "Total", "row of totals"),
    ] {
        let text = format!("a,x\n{first},1\n\n{second},2\n");
        assert_fault(read_table(&text, &[]), (Some(4), Some(1)), words);
        assert_fault(read_table(&text, &[]), (Some(4), Some(1)), "read_csv_with_text");
        assert_reads(&text, &["a"], &Table::new().column("a", [first, second]).column("x", [1, 2]));
    }
    let quoted = "\"a\",\"x\"\n\"low\",\"1\"\n\"NA\",\"2\"\n";
    assert_fault(read_table(quoted, &[]), (Some(3), Some(1)), "a label or a gap");
    assert_eq!(read_table(quoted, &["a"]).unwrap().text("a").unwrap(), ["low", "NA"]);
    let error = read_table(quoted, &["A"]).unwrap_err();
    assert!(error.to_string().contains("choose from `a`"), "{error}");
}

#[test]
fn a_fault_is_named_with_its_line_and_column() {
    for (text, line, column, words) in [
        ("a,b\nu,1\nv\n", 3, Some(2), "ends before `b`"),
        ("a,b\nu,1\nv,2,5\n", 3, Some(3), "decimal comma"),
        ("a,b\n(m),(s)\n3,4\n", 2, Some(1), "row of units"),
        ("a,b\n1,2\nx,y\n", 3, Some(1), "Also in doubt: `b`"),
        ("a,b\nND,1\nND,2\n0.3,3\n", 2, Some(1), "not a number"),
        ("a,b\n\"two\nlines\",1\nu,x\n", 4, Some(2), "not a number"),
        ("a,b\nu,$5\nv,$7\n", 2, Some(2), "units"),
        ("a,b\nu,\"1,234,567\"\n", 2, Some(2), "thousands"),
        ("a,b,c\nu,\"1,234\",0.5\nv,12,1\n", 2, Some(2), "a fraction or thousands"),
        ("a;b\nu;1.234\nv;12\n", 2, Some(2), "a fraction or thousands"),
        ("a;b\nu;1,5\nv;2.5\n", 3, Some(2), "one decimal mark"),
        ("a,a\n1,2\n", 1, Some(2), "used twice"),
        ("ann,1\nbo,2\n", 1, Some(2), "line of names"),
        ("1 2\n3 4\n", 1, Some(1), "line of names"),
        ("ann,1\nbo,x\ncy,3\n", 1, None, "could be the header"),
        ("a,b,\nu,v,\nw,x,note\ny,z,\n", 2, None, "could be the header"),
        ("tags\na;b\nc;d\n", 1, None, "could be the header"),
        ("Two,words\n\na,b\nu,v\n", 1, None, "could be the header"),
        ("Title\nann,1\nbo,2\n", 2, None, "has one name"),
        ("a,b\nu,1\n\"v,2\nw,3\n", 3, None, "quote"),
        ("a,b\nu,1\nv,\"2\"3\n", 3, None, "quote"),
    ] {
        assert_fault(read_table(text, &[]), (Some(line), column), words);
    }
    for text in ["", "a,b\n", "a,b\n,\n"] {
        assert_fault(read_table(text, &[]), (None, None), "no rows");
    }
}

#[test]
fn the_limits_are_on_columns_and_on_lines_whatever_ends_them() {
    let wide = format!("{}a\n{}1\n", "a,".repeat(10_000), "1,".repeat(10_000));
    assert_fault(read_table(wide, &[]), (Some(1), None), "at most 10000");
    assert_fault(read_table(format!("a\n{}", "u".repeat(2 << 20)), &[]), (None, None), "1 MiB");
    let long = format!("a,b\r{}", "label,1\r".repeat(200_000));
    assert_eq!(read_table(&long, &[]).unwrap().rows(), 200_000);
    assert_fault(read_table(long.replacen("label", "\"label", 1), &[]), (Some(2), None), "quote");
}

fn pieces() -> impl Strategy<Value = Vec<u8>> {
    let words: Vec<&[u8]> =
        b"a b NA TRUE \" \" 1 07 0.5 - e . % , , ; | \t \n \n \n \r # \xff \xef\xbb\xbf \xe2\x88\x92"
            .split(|&byte| byte == b' ')
            .chain([&b" "[..]])
            .collect();
    prop::collection::vec(prop::sample::select(words), 0..30).prop_map(|words| words.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(2000) })]

    #[test]
    fn any_columns_return_as_r_would_write_them(
        rows in prop::collection::vec((
            prop::option::of(r##"[a-d]([a-d1 ,;|\t\n"#é]{0,5}[a-d"])?|NA"##),
            prop::option::of(any::<f64>()),
            prop::option::of(any::<bool>()),
        ), 0..8),
        separator in prop::sample::select(vec![",", ";", "\t", "|", " "]),
        end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        title in prop::sample::select(vec!["", "Trial 7, in Ely\n\n", "\u{feff}"]),
    ) {
        let rows = [vec![(Some("first".to_owned()), Some(0.5), Some(true))], rows].concat();
        let mut text = format!("{title}{}{end}", ["\"label\"", "\"x\"", "\"ok\""].join(separator));
        for (label, x, ok) in &rows {
            let mark = if separator == ";" { "," } else { "." };
            let cells = [
                label.as_ref().map(|label| format!("\"{}\"", label.replace('"', "\"\""))),
                x.map(|x| format!("{x:?}").replace('.', mark)),
                ok.map(|ok| ok.to_string().to_uppercase()),
            ];
            text += &(cells.map(|cell| cell.unwrap_or("NA".to_owned())).join(separator) + end);
        }
        let expected = Table::new()
            .column("label", rows.iter().map(|row| &row.0))
            .column("x", rows.iter().map(|row| row.1))
            .column("ok", rows.iter().map(|row| row.2));
        assert_reads(&text, &[], &expected);
    }

    #[test]
    fn any_bytes_give_a_whole_table_or_name_the_file(
        noise in prop_oneof![4 => pieces(), 1 => any::<Vec<u8>>()],
        at in 0..20_usize,
    ) {
        let table = b"a,b\nann,0.5\nbo,1.5\ncy,3\n";
        for text in [noise.clone(), [&table[..at], &noise, &table[at..]].concat()] {
            match read_table(text, &[]) {
                Ok(table) => prop_assert!(table.rows() > 0 && !table.to_string().contains("cannot be used")),
                Err(error) => prop_assert!(error.to_string().contains("draws.csv"), "{}", error),
            }
        }
    }
}
