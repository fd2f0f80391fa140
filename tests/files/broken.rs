//! Files that must be refused, and random ones.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

#[test]
fn a_fault_is_named_with_its_line_and_column() {
    for (text, line, column, words) in [
        ("a,b\n1,2\n3", 3, 2, "ends before `b`"),
        ("a,b\n1\n2,3\n", 2, 2, "ends before `b`"),
        ("a,b\r\n\r\n# c\r\n1,2\r\n3,x\r\n", 5, 2, "`x` under `b` is not a number"),
        ("a,b\n1,x\n3,4\n", 2, 2, "`x` is not a number"),
        ("a,b\n1,x\n", 2, 2, "`x` under `b` is not a number"),
        ("a\nn/a\n3\n", 2, 1, "`n/a` is not a number"),
        ("a,b\n(m),(s)\n3,4\n", 2, 1, "line 1 looks like the header"),
        ("a,b,c\n,,(s)\n3,4,5\n", 2, 3, "line 1 looks like the header"),
        ("a,b\n1,2\n#N/A,4\n", 3, 1, "`#N/A`"),
        ("a,b\n1,2\n#DIV/0!,4\n", 3, 1, "`#DIV/0!`"),
        ("a,b\n1,2\n########,400\n3,4\n", 3, 1, "`########`"),
        ("a,b\n########,400\n3,4\n", 2, 1, "`########`"),
        ("a;b\n1,5;2\n#N/B;#N/B\n", 3, 1, "`#N/B`"),
        ("a;b;\n1,5;2;\n#Н/Д;400;\n", 3, 1, "`#Н/Д`"),
        ("a\n1\n#N/B\n", 3, 1, "`#N/B`"),
        ("a\n1.5\n\"\"\n2.5\n", 3, 1, "`a` is empty"),
        ("a\n\"\"\n2.5\n", 2, 1, "`a` is empty"),
        ("a,b\n\n#N/A,#VALUE!\n1,2\n", 3, 1, "line 1 looks like the header"),
        ("#N/A,#VALUE!\n1,2\n", 1, 1, "error value"),
        ("a,b\r\r\nm,kg\r\r\n1,2\r\r\n", 2, 1, "line 1 looks like the header"),
        (",a\n0,1\n1,1.1\n0,9\n1,9.1\n", 4, 1, "named `chain`"),
        ("a,b\n1,2\n3,\n", 3, 2, "`b` is empty"),
        ("a,b\n1,5,2,5\n", 2, 3, "decimal comma"),
        ("a,b\n1,5,2\n", 2, 3, "decimal comma"),
        ("a;b\n1,5;1.234\n", 2, 2, "one decimal mark"),
        ("a;b\n1;1.234,5\n2;3\n", 2, 2, "is not a number"),
        ("a\tb\n7\t1,234\n8\t12,500\n", 2, 2, "a fraction or thousands"),
        ("a;b\n7;1.234\n8;500\n", 2, 2, "a fraction or thousands"),
        ("a,a\n1,2\n", 1, 2, "used twice"),
        (",a\n1,0.5\n2,1.5\nmean,1\n", 4, 1, "no row number"),
        (",a\n0.25,0.5\n", 2, 1, "no row number"),
        ("draw,x\n1,0.5\n2,0.5\n1,0.7\n", 4, 1, "also on line 2"),
        ("draw,x\n0.3,0.5\n", 2, 1, "rename it"),
        ("chain,.chain,x\n1,1,1\n", 1, 2, "keep one"),
    ] {
        assert_fault(read(text), (Some(line), Some(column)), words);
    }
}

#[test]
fn a_file_without_a_table_is_refused() {
    assert_fault(read(""), (None, None), "no draws");
    assert_fault(read("chain,draw,x\n"), (None, None), "no draws");
    assert_fault(read("1,2\n3,4\n"), (Some(1), None), "no header");
    assert_fault(read("chain,draw\n1,1\n"), (Some(1), None), "no column holds a quantity");
    assert_fault(read(b"\xff\xfex\0\n\x001\0"), (Some(1), None), "UTF-8");
    assert_fault(read(b"a;b\n1;2\n#\xcd/\xc4;4\n"), (Some(3), Some(1)), "not a number");
    assert!(matches!(Chain::read_csv(fixture("missing.csv")), Err(Error::Io { .. })));
}

// Elsewhere a file of this length could really take the space.
#[cfg(target_os = "linux")]
#[test]
fn a_file_past_the_limit_is_refused_unread() {
    with_file("x\n1\n", |path| {
        std::fs::File::options().write(true).open(path).unwrap().set_len(17 << 30).unwrap();
        assert_fault(Chain::read_csv(path), (None, None), "16 GiB");
    });
}

fn pieces() -> impl Strategy<Value = Vec<u8>> {
    let words: Vec<&[u8]> = b"a b chain draw lp__ m.1 m.2.1 [ ] ' \" % 1 2 0.5 - e , , ; \t \n \n \r # \
        \xff \xef\xbb\xbf \xe2\x88\x92 #save_warmup=1\n #thin=0\n #num_warmup=18446744073709551615\n"
        .split(|&byte| byte == b' ')
        .chain([&b" "[..]])
        .collect();
    prop::collection::vec(prop::sample::select(words), 0..30).prop_map(|words| words.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(200) })]

    #[test]
    fn any_names_and_values_return_from_both_formats(
        names in prop::collection::hash_set(r#"[a'"%;,| _=.\[\]01\n\u{feff}é]{1,5}|(_|__|5B|%){1,5}|m\[[0-2](,[01])?\]"#, 1..6),
        seeds in prop::collection::vec(any::<u64>(), 6),
    ) {
        let row: Vec<f64> = seeds[..names.len()].iter().map(|&bits| f64::from_bits(bits)).collect();
        let chain = Chain::from_draws(&names, vec![vec![row; 2]]).unwrap();
        let (ours, stan) = with_file("", |path| {
            chain.write_csv(path).unwrap();
            (Chain::read_csv(path), Chain::read_stan_csv(chain.write_stan_csv(path).unwrap()))
        });
        let (ours, stan) = (ours.unwrap(), stan.unwrap());
        prop_assert_eq!(bits(&ours), bits(&chain));
        prop_assert_eq!(bits(&stan), bits(&chain));
    }

    #[test]
    fn a_damaged_table_gives_draws_or_names_the_file(noise in pieces(), at in 0..30_usize, cut in 0..30_usize) {
        let table = b"chain,draw,a\n1,1,0.5\n1,2,1.5\n2,1,3\n";
        for text in [noise.clone(), [&table[..at], &noise, &table[at.max(cut)..]].concat()] {
            for result in with_file(text, |path| [Chain::read_csv(path), Chain::read_stan_csv([path])]) {
                match result {
                    Ok(chain) => prop_assert!(chain.total_draws() > 0),
                    Err(error) => prop_assert!(error.to_string().contains("draws.csv"), "{}", error),
                }
            }
        }
    }

    #[test]
    fn a_cut_stan_file_is_refused_and_reads_up_to_the_cut_without_its_count(rows in 1..100_usize) {
        let path = fixture("cmdstan/shapes_1.csv");
        let (whole, text) = (Chain::read_stan_csv([&path]).unwrap(), std::fs::read_to_string(path).unwrap());
        let ends = text.match_indices('\n').map(|(at, _)| at + 1);
        let mut starts = ends.filter(|&at| text[at..].starts_with(|c: char| c == '-' || c.is_ascii_digit()));
        let cut = &text[..starts.nth(rows).unwrap()];
        prop_assert!(read(cut).unwrap_err().to_string().contains("cut short"));
        let part = read(cut.replace("num_samples", "unknown")).unwrap();
        for name in whole.names() {
            prop_assert_eq!(&whole.draws(name).unwrap()[0][..rows], part.draws(name).unwrap()[0]);
        }
        // A row that has lost its last cell is never a draw.
        prop_assert!(read(&cut.replace("num_samples", "unknown")[..cut.rfind(',').unwrap() - 4]).is_err());
    }
}
