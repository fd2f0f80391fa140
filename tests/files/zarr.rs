//! Zarr stores, read here as plain JSON and bytes.

use std::fs;

use serde_json::{Value, json};

use crate::*;

fn nodes(store: &Path) -> Value {
    let root: Value = serde_json::from_slice(&fs::read(store.join("zarr.json")).unwrap()).unwrap();
    root["consolidated_metadata"]["metadata"].clone()
}

fn reals(chunk: PathBuf) -> Vec<f64> {
    fs::read(chunk).unwrap().as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes)).collect()
}

fn with_store(check: impl FnOnce(&Path)) {
    check(&tempfile::tempdir().unwrap().path().join("fit.zarr"));
}

#[test]
fn a_matrix_keeps_its_shape_and_order() {
    with_store(|store| {
        let chain = hamiltonian_run();
        chain.write_zarr(store).unwrap();
        let matrix = &nodes(store)["posterior/m"];
        assert_eq!(matrix["shape"], json!([2, 50, 2, 3]));
        assert_eq!(matrix["dimension_names"], json!(["chain", "draw", "m_dim_0", "m_dim_1"]));
        let values = reals(store.join("posterior/m/c/1/0/0/0"));
        assert_eq!(values[6 * 7 + 3], chain.draws("m[1,0]").unwrap()[1][7]);
    });
}

#[test]
fn the_layout_keeps_all_that_the_first_had() {
    let model = Model::build(|m| {
        let rate = m.param("rate", gamma(2.0, 1.0));
        m.observe("calls", [3, 5, 4], poisson(rate));
        m.observe("wait", 2.0, exponential(rate));
        m.predict("next", 2, poisson(rate));
    })
    .unwrap();
    let chain = Nuts::new().on(&model).seed(1).chains(2).warmup(100).draws(10).run().unwrap();
    with_store(|store| {
        chain.write_zarr_with_model(store, &model).unwrap();
        let nodes = nodes(store);
        assert_eq!(nodes["posterior"]["attributes"]["ergodic_format_version"], 2);
        let arrays =
            nodes.as_object().unwrap().iter().filter(|node| node.1["node_type"] == "array");
        let mut lines: Vec<String> = arrays
            .map(|(path, array)| format!("{path} {} {}", array["data_type"], array["shape"]))
            .collect();
        lines.sort();
        let [first, second] =
            [1, 2].map(|k| fs::read_to_string(fixture(&format!("zarr/layout_{k}.txt"))).unwrap());
        assert_eq!(lines, second.lines().collect::<Vec<_>>());
        assert!(first.lines().all(|line| lines.iter().any(|own| own == line)));
    });
}

#[test]
fn draws_beyond_the_shortest_chain_are_kept_apart() {
    with_store(|store| {
        let draws = vec![
            vec![vec![0.5], vec![1.5], vec![2.5]],
            vec![],
            vec![vec![3.5]],
            vec![vec![4.5], vec![5.5]],
        ];
        Chain::from_draws(["x"], draws).unwrap().write_zarr(store).unwrap();
        assert_eq!(nodes(store)["posterior/x"]["shape"], json!([3, 1]));
        assert_eq!(reals(store.join("posterior/x/c/1/0")), [3.5]);
        assert_eq!(reals(store.join("posterior_rest/x/c/0/0")), [1.5, 2.5]);
        assert!(matches!(reals(store.join("posterior_rest/x/c/1/0"))[..], [5.5, x] if x.is_nan()));
    });
}

#[test]
fn trees_that_hit_the_limit_are_flagged() {
    with_store(|store| {
        let chain = shallow_run();
        chain.write_zarr(store).unwrap();
        let deepest =
            chain.statistic("depth").unwrap()[1].iter().map(|&depth| u8::from(depth == 2.0));
        assert_eq!(
            fs::read(store.join("sample_stats/reached_max_treedepth/c/1/0")).unwrap(),
            Vec::from_iter(deepest)
        );
    });
}

#[test]
fn awkward_names_stay_inside_their_group() {
    with_store(|store| {
        let chain = awkward_chain().derive("zarr.json", |x| x[0]).unwrap();
        chain.derive("..", |x| x[0]).unwrap().write_zarr(store).unwrap();
        let count = |folder: &Path| fs::read_dir(folder).unwrap().count();
        assert_eq!((count(store.parent().unwrap()), count(store)), (1, 2));
        // Besides them: the two added, the two coordinates, and the metadata.
        assert_eq!(count(&store.join("posterior")), AWKWARD_NAMES.len() + 5);
    });
}

#[test]
fn an_old_store_is_replaced_whole_or_not_at_all() {
    with_store(|store| {
        let named = |name: &str| Chain::from_draws([name], vec![vec![vec![0.5]]]).unwrap();
        named("c").write_zarr(store).unwrap();
        assert!(named(&"x".repeat(5000)).write_zarr(store).is_err());
        assert_eq!(reals(store.join("posterior/c/c/0/0")), [0.5]);
        named("new").write_zarr(store).unwrap();
        assert!(store.join("posterior/new").exists() && !store.join("posterior/c").exists());
        assert_eq!(fs::read_dir(store.parent().unwrap()).unwrap().count(), 1);
    });
}

#[test]
fn what_is_no_store_is_never_deleted() {
    for (is_store, file) in
        [(false, "notes.txt"), (false, "zarr.json"), (true, "posterior/mu/c/notes.txt")]
    {
        with_store(|store| {
            let chain = Chain::from_draws(["mu"], vec![vec![vec![0.5]]]).unwrap();
            fs::create_dir(store).unwrap();
            if is_store {
                chain.write_zarr(store).unwrap();
            }
            fs::write(store.join(file), "mine").unwrap();
            for target in [store.to_owned(), store.join(file)] {
                let error = chain.write_zarr(target).unwrap_err();
                assert!(error.to_string().contains("no part of a Zarr store"), "{error}");
            }
            assert_eq!(fs::read_to_string(store.join(file)).unwrap(), "mine");
        });
    }
}
