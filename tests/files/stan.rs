//! Stan CSV in both directions.

use std::fs;

use approx::assert_relative_eq;

use crate::*;

fn read_stan(text: &str) -> Result<Chain> {
    with_file(text, |path| Chain::read_stan_csv([path]))
}

#[test]
fn real_output_gives_the_summary_that_arviz_computes() {
    let paths = (1..=4).map(|chain| fixture(&format!("cmdstan/shapes_{chain}.csv")));
    let chain = Chain::read_stan_csv(paths).unwrap();
    let expected: serde_json::Value =
        serde_json::from_slice(&fs::read(fixture("cmdstan/expected.json")).unwrap()).unwrap();
    let summary = chain.summary();
    for (ours, theirs) in [("s", "s"), ("v[2]", "v[3]"), ("m[0,1]", "m[1,2]"), ("m[1,0]", "m[2,1]")]
    {
        let value = |key: &str| expected["parameters"][theirs]["arviz"][key].as_f64().unwrap();
        assert_relative_eq!(summary[ours].mean, value("mean"), max_relative = 1e-12);
        assert_relative_eq!(
            summary[ours].ess_bulk.unwrap(),
            value("ess_bulk"),
            max_relative = 1e-9
        );
    }
    assert_eq!(chain.names()[4..7], ["m[0,0]", "m[0,1]", "m[0,2]"]);
    assert_eq!((chain.draws_per_chain(), chain.warmup_per_chain()), (vec![100; 4], vec![500; 4]));
    assert_eq!(chain.statistic("steps").unwrap()[1].iter().sum::<f64>(), 624.0);
    let e_bfmi = expected["by_chain"]["e_bfmi"][2].as_f64().unwrap();
    assert_relative_eq!(chain.e_bfmi()[2].unwrap(), e_bfmi, max_relative = 1e-9);
}

#[test]
fn names_decide_which_element_a_column_is() {
    let by_columns = read_stan("m.1.1,m.2.1,m.1.2,m.2.2,m.1.3,m.2.3\n11,21,12,22,13,23\n").unwrap();
    let by_rows = read_stan("m.1.1,m.1.2,m.1.3,m.2.1,m.2.2,m.2.3\n11,12,13,21,22,23\n").unwrap();
    assert_eq!(by_columns, by_rows);
    assert_eq!(by_rows.eap()["m[0,1]"], 12.0);
}

#[test]
fn a_run_is_written_in_stans_order_and_read_back() {
    let chain = hamiltonian_run();
    with_file("", |path| {
        let paths = chain.write_stan_csv(path).unwrap();
        let text = fs::read_to_string(&paths[1]).unwrap();
        let mut lines = text.lines().filter(|line| !line.starts_with('#'));
        assert_eq!(
            lines.next().unwrap(),
            "lp__,accept_stat__,stepsize__,treedepth__,n_leapfrog__,divergent__,energy__,\
             evaluations__,mu,m.1.1,m.2.1,m.1.2,m.2.2,m.1.3,m.2.3"
        );
        let row = lines.next().unwrap().split(',').skip(9);
        let row: Vec<f64> = row.map(|cell| cell.parse::<f64>().unwrap().round()).collect();
        assert_eq!(row, [11.0, 21.0, 12.0, 22.0, 13.0, 23.0]);
        let back = Chain::read_stan_csv(paths).unwrap();
        assert_eq!((back.names(), bits(&back)), (chain.names(), bits(&chain)));
        for name in chain.statistic_names() {
            assert_eq!(back.statistic(name).unwrap(), chain.statistic(name).unwrap());
        }
    });
}

#[test]
fn awkward_names_return_exactly() {
    let chain = awkward_chain();
    let back = with_file("", |path| Chain::read_stan_csv(chain.write_stan_csv(path)?)).unwrap();
    assert_eq!(bits(&back), bits(&chain));
}

#[test]
fn comments_and_line_ends_change_nothing() {
    let text = fs::read_to_string(fixture("cmdstan/shapes_1.csv")).unwrap();
    let bare: Vec<&str> = text.lines().filter(|line| !line.starts_with('#')).collect();
    let whole = read_stan(&text).unwrap();
    for variant in
        [bare.join("\n"), bare.join("\n# between\n"), text.replace('\n', "\r\n") + "\r\n"]
    {
        assert_eq!(bits(&read_stan(&variant).unwrap()), bits(&whole));
    }
}

#[test]
fn saved_warmup_is_kept_out_of_the_draws_by_both_readers() {
    for text in [
        "# save_warmup = 1\nlp__,x\n0,9\n0,9\n# Adaptation terminated\n0,1\n0,2\n",
        "# num_warmup = 2 (Default)\n# save_warmup = true\nlp__,x\n0,9\n0,9\n0,1\n0,2\n",
        "# warmup=3\n# save_warmup=1\n# thin=2\nlp__,x\n0,9\n0,9\n0,1\n0,2\n",
        "# num_warmup = 2\n# save_warmup = false\nlp__,x\n0,1\n0,2\n",
        "# num_warmup = 2\n# save_warmup = true\n# algorithm = fixed_param\nlp__,x\n0,1\n0,2\n",
    ] {
        for chain in [read_stan(text), read(text)] {
            assert_eq!(chain.unwrap().draws("x").unwrap(), [[1.0, 2.0]], "{text:?}");
        }
    }
    for text in ["# save_warmup = 1\nx\n9\n1\n", "# num_warmup = 5\n# save_warmup = 1\nx\n9\n"] {
        assert_fault(read_stan(text), (None, None), "warm-up");
    }
}

#[test]
fn divergences_and_depth_limits_are_counted() {
    let text = "# max_depth = 4\ntreedepth__,divergent__,x\n4,0,0.5\n2,1,0.5\n4,0,1.5\n";
    let counts = read_stan(text).unwrap().counts();
    assert_eq!((counts.divergences, counts.limit_hits), (1, 2));
}

#[test]
fn files_that_are_no_chains_of_one_model_are_refused() {
    assert_fault(read_stan("# method = variational\nlp__,x\n0,1\n"), (None, None), "`variational`");
    assert_fault(read_stan("# num_samples = 5\nlp__,x\n0,1\n0,1.2"), (None, None), "cut short");
    let pair = |first: &str, second: &str| {
        with_file(first, |a| with_file(second, |b| Chain::read_stan_csv([a, b])))
    };
    assert_fault(pair("a,b\n1,2\n", "a\n1\n"), (Some(1), None), "`b` is missing");
    assert_fault(pair("a\n1\n", "a,b\n1,2\n"), (Some(1), Some(2)), "`b` is not in");
    assert_eq!(pair("a,b\n1,2\n", "b,a\n4,3\n").unwrap().draws("a").unwrap(), [[1.0], [3.0]]);
    assert!(Chain::read_stan_csv([""; 0]).is_err());
}

#[test]
fn no_file_is_replaced_unless_all_can_be() {
    with_file("", |path| {
        fs::write(path.with_file_name("draws_1.csv"), "old").unwrap();
        fs::create_dir(path.with_file_name("draws_2.csv")).unwrap();
        assert!(hamiltonian_run().write_stan_csv(path).is_err());
        assert_eq!(fs::read_to_string(path.with_file_name("draws_1.csv")).unwrap(), "old");
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 3);
    });
}

#[test]
fn a_table_of_several_chains_is_left_to_the_other_reader() {
    for text in [
        "chain,draw,a\n0,0,1\n1,0,2\n",
        "chain__,iter__,draw__,lp__,a\n1,1,1,0,1\n2,1,2,0,2\n",
        "# save_warmup = 0\nchain,lp__,a\n1,0,1\n2,0,2\n",
    ] {
        assert_fault(read_stan(text), (Some(text.lines().count() - 2), Some(1)), "read_csv");
        assert_eq!(read(text).unwrap().draws("a").unwrap(), [[1.0], [2.0]]);
    }
}

#[test]
fn both_readers_refuse_what_is_not_one_whole_chain() {
    for (text, words) in [
        ("# num_samples = 1000\nlp__,a\n0,1\n0,2\n", "2 draws where its settings say 1000"),
        ("# iter=10\n# warmup=5\n# thin=2\nlp__,a\n0,1\n0,2\n", "say 3, so it was cut short"),
        ("# num_samples = 1\nlp__,a\n0,1\n0,2\n", "several chains"),
        ("lp__,a\n# Adaptation terminated\n0,1\n# Adaptation terminated\n0,2\n", "`chain`"),
        ("# save_warmup = 0\n# method = laplace\nlog_p__,a\n0,1\n", "`laplace`"),
        ("# method = log_prob\nlp__,g_a\n0,1\n", "`log_prob`"),
        ("lp__,log_p__,log_g__,a\n0,0,0,1\n", "`variational`"),
    ] {
        assert_fault(read_stan(text), (None, None), words);
        assert_fault(read(text), (None, None), words);
    }
}

#[test]
fn a_file_given_twice_is_refused_unless_it_never_moves() {
    let twice = |text: &str| with_file(text, |path| Chain::read_stan_csv([path, path]));
    assert_fault(twice("a,b\n1,NaN\n2,NaN\n"), (None, None), "file 1 in the list");
    assert_eq!(twice("a\n1\n1\n").unwrap().chain_count(), 2);
}

#[test]
fn a_file_without_comments_is_known_by_its_first_column() {
    assert_eq!(read("lp__,v.1,v.2\n-1,1,2\n").unwrap().names(), ["v[0]", "v[1]"]);
}

#[test]
fn hits_of_the_depth_limit_return() {
    let chain = shallow_run();
    let back = with_file("", |path| Chain::read_stan_csv(chain.write_stan_csv(path)?)).unwrap();
    assert!(back.counts().limit_hits >= chain.counts().limit_hits);
    assert!(back.warnings().iter().any(|w| matches!(w, ergodic::chain::Warning::LimitHits { .. })));
}

#[test]
fn hits_of_the_depth_limit_are_counted_under_either_name() {
    for setting in ["max_depth", "max_treedepth"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fit.csv");
        std::fs::write(&path, format!("# {setting}=3\nlp__,treedepth__,x\n-1,3,0.5\n-2,2,1.5\n"))
            .unwrap();
        assert_eq!(Chain::read_stan_csv([path]).unwrap().counts().limit_hits, 1);
    }
}

#[test]
fn tuples_and_complex_numbers_count_from_zero() {
    let chain = read_stan(
        "c.real,c.imag,z.1.real,z.1.imag,z.2.real,z.2.imag,t:1,a.2:2.3\n1,2,3,4,5,6,7,8\n",
    )
    .unwrap();
    let names =
        ["c.real", "c.imag", "z.real[0]", "z.imag[0]", "z.real[1]", "z.imag[1]", "t.0", "a.1[1,2]"];
    assert_eq!(names.map(|name| chain.eap()[name]), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0]);
}

#[test]
fn the_chains_of_two_runs_are_never_left_side_by_side() {
    with_file("", |path| {
        let paths = hamiltonian_run().write_stan_csv(path).unwrap();
        assert!(
            matches!(awkward_chain().write_stan_csv(path), Err(Error::Io { path, .. }) if path == paths[1])
        );
        assert_eq!(bits(&Chain::read_stan_csv(paths).unwrap()), bits(&hamiltonian_run()));
    });
}

#[test]
fn names_are_identifiers_and_both_formats_give_them_back() {
    let names = ["rate[north east]", "σ", "sd_site__AB", "sd_site__x"];
    let chain = Chain::from_draws(names, vec![vec![vec![1.5, 2.5, 3.5, 4.5]]]).unwrap();
    let text = with_file("", |path| {
        std::fs::read_to_string(&chain.write_stan_csv(path).unwrap()[0]).unwrap()
    });
    assert!(
        text.contains(",rate__5Bnorth__20east__5D,__CF__83,sd_site__5F_AB,sd_site__x\n"),
        "{text}"
    );
    let format_1 = "# model = ergodic\nlp__,rate%5Bnorth%20east%5D,σ,sd_site__AB,sd_site__x\n0,1.5,2.5,3.5,4.5\n";
    for text in [&text, format_1] {
        let eap = with_file(text, |path| Chain::read_stan_csv([path])).unwrap().eap();
        assert_eq!(names.map(|name| eap[name]), [1.5, 2.5, 3.5, 4.5]);
    }
}

#[test]
fn a_chain_with_no_draws_is_not_written() {
    let target = density(1, |x| -0.5 * x[0] * x[0]);
    let empty = RandomWalk::new().on(&target).seed(1).draws(10).keep_draws(false).run().unwrap();
    let error = with_file("", |path| empty.write_stan_csv(path)).unwrap_err();
    assert!(error.to_string().contains("the number of draws is 0"), "{error}");
}
