use super::{Column, Table};

#[test]
fn each_type_gives_its_kind_of_column() {
    let owned = vec!["a".to_owned(), "b".to_owned()];
    let table = Table::new()
        .column("f32", [0.5_f32, f32::NAN])
        .column("usize", 1..3_usize)
        .column("options", [Some(-1_i64), None].iter())
        .column("strings", &owned)
        .column("labels", [Some("a"), None])
        .column("flags", [None, Some(&true)])
        .column("empty", [None::<String>, None]);
    assert_eq!(table.numbers_with_gaps("f32").unwrap(), [Some(0.5), None]);
    assert_eq!(table.numbers("usize").unwrap(), [1.0, 2.0]);
    assert_eq!(table.numbers_with_gaps("options").unwrap(), [Some(-1.0), None]);
    assert_eq!(table.text("strings").unwrap(), ["a", "b"]);
    assert_eq!(table.get("labels"), Some(&Column::Text(vec![Some("a".to_owned()), None])));
    assert_eq!(table.get("flags"), Some(&Column::Truths(vec![None, Some(true)])));
    assert_eq!(table.get("empty"), Some(&Column::Text(vec![None, None])));
}

#[test]
fn a_column_is_replaced_in_its_place_and_with_its_fault() {
    let table = Table::new().column("id", [u64::MAX]).column("x", [1.0]);
    let message = table.checked().unwrap_err().to_string();
    assert!(message.contains("`id` is 18446744073709551615"), "{message}");
    let table = table.column("id", ["a", "b"]);
    let message = table.text("id").unwrap_err().to_string();
    assert!(message.contains("column `x` is 1: give 2 values, as `id` has"), "{message}");
    let table = table.with("x", Column::Truths(vec![Some(true); 2]));
    assert_eq!(table.names().collect::<Vec<_>>(), ["id", "x"]);
    assert_eq!(table.truths("x").unwrap(), [true; 2]);
}

#[test]
fn a_getter_names_what_is_wrong() {
    let table = Table::new().column("subject", [Some("a"), None]).column("days", [1.0, f64::NAN]);
    for (error, words) in [
        (table.numbers("Day").unwrap_err(), "choose from `days`, `subject`"),
        (table.numbers("subject").unwrap_err(), "`subject` is a column of text: call `text`"),
        (table.numbers("days").unwrap_err(), "`days[1]` is a gap"),
        (table.text("subject").unwrap_err(), "`subject[1]` is a gap"),
        (Table::new().truths("x").unwrap_err(), "the table is empty"),
    ] {
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn it_prints_its_kinds_its_first_rows_and_any_fault() {
    let table = Table::new().column("who", [Some("a\nb"), None]).column("x", [10.0, 1e-9]);
    let expected = "2 rows, 2 columns\n    who        x\n   text  numbers\n  \"a b\"       10\n     NA     1e-9";
    assert_eq!(table.to_string(), expected);
    let uneven = Table::new().column("x", 0..100).column("y", [true]).to_string();
    assert!(uneven.contains("and 94 more rows\nIt cannot be used"), "{uneven}");
}
