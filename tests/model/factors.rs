//! Factors, and the labels that they give.

use super::*;

const ODD: [&str; 7] = ["Smith, J", "a[1]", "7", "0", "", "=1+1", "say \"<b>\""];

fn odd_fit() -> (Model, Chain) {
    let model = build(|m| {
        let (who, term) = (m.factor("who", ODD), m.labels("term", ["z", "a"]));
        let b = m.params("b", (who, term), normal(0.0, 10.0));
        m.observe("y", [1, 2, 3, 4, 5, 6, 7], normal(b.gather(who).column(1), 0.01));
    });
    let chain = sample(&model).seed(1).run().unwrap();
    (model, chain)
}

#[test]
fn odd_labels_name_one_element_each_everywhere() {
    let (model, chain) = odd_fit();
    let names = [
        r#"b["Smith, J",a]"#,
        r#"b["a[1]",a]"#,
        "b[7,a]",
        "b[0,a]",
        r#"b["",a]"#,
        "b[=1+1,a]",
        r#"b["say ""<b>""",a]"#,
    ];
    for (name, value) in names.into_iter().zip(1..) {
        assert_close(name, chain.eap()[name], f64::from(value), 0.01);
        assert_eq!(model.parameters().names()[model.parameters().indices(name).unwrap()], [name]);
    }
    assert_eq!(chain.select(["b[:,a]"]).unwrap().names().len(), 7);
    assert_eq!(
        chain.select([r#"b["Smith, J", :]"#]).unwrap().names(),
        [r#"b["Smith, J",z]"#, names[0]]
    );
    assert!(chain.select(["b[1,1]"]).is_err() && model.parameters().indices("b[1,1]").is_err());

    let folder = tempfile::tempdir().unwrap();
    chain.write_csv(folder.path().join("draws.csv")).unwrap();
    let files = chain.write_stan_csv(folder.path().join("stan.csv")).unwrap();
    for read in [Chain::read_csv(folder.path().join("draws.csv")), Chain::read_stan_csv(files)]
        .map(Result::unwrap)
    {
        assert_eq!(
            (read.select(chain.names()).unwrap().eap(), read.variables()[0].shape()),
            (chain.eap(), vec![7, 2])
        );
        assert_eq!(
            read.log_likelihood(&model).unwrap().eap(),
            chain.log_likelihood(&model).unwrap().eap()
        );
    }
    let band = chain
        .plot_band("b[:,a]", [0; 7])
        .unwrap()
        .panels(ODD)
        .axis_labels("<b>", "<b>")
        .plot()
        .unwrap();
    for svg in [chain.plot_forest().svg(), band.svg()] {
        let page = roxmltree::Document::parse(svg).unwrap();
        assert!(
            page.descendants().any(|node| node.text().is_some_and(|text| text.contains("<b>\"")))
        );
    }
}

#[test]
fn any_chain_is_saved_whole() {
    let ((model, chain), folder) = (odd_fit(), tempfile::tempdir().unwrap());
    let (path, imported) =
        (folder.path().join("fit"), Chain::from_draws(["a"], vec![vec![], vec![vec![f64::NAN]]]));
    let others = [chain.thin(3), chain.select(["b[7,:]"]), chain.predict(&model, &[]), imported]
        .map(Result::unwrap);
    for each in others.iter().chain([&chain]) {
        each.save(&path).unwrap();
        let opened = Chain::open(&path).unwrap();
        assert!(opened == *each && opened.warnings() == each.warnings());
    }
    let run = sample(&model).seed(1).draws(1100);
    assert!(
        run.clone().resume(&Chain::open(&path).unwrap()).run().unwrap()
            == run.clone().run().unwrap()
    );
    assert!(run.checkpoint(&path).run().unwrap_err().to_string().contains("holds a saved chain"));
}

#[test]
fn labels_follow_the_arithmetic() {
    let model = build(|m| {
        let (team, term) = (m.factor("team", [10, 9, 10]), m.labels("term", ["u", "v"]));
        let b = m.params(
            "b",
            team,
            multivariate_normal(m.params("mean", term, flat()), [[1, 0], [0, 1]]),
        );
        m.param("p", dirichlet([1, 1]).labelled(term));
        m.derived("sums", 2.0 * b.row_sums().exp());
        m.derived("cross", b.transpose().dot(b).diagonal());
        m.derived(
            "both",
            m.data([1, 2, 3]).sum_by(team.cross(m.factor("side", ["a:b", "c", "a:b"]))),
        );
        m.derived("away", b.column(0).gather(m.factor("away", [10])));
    });
    assert_eq!(
        model.parameters().names(),
        ["mean[u]", "mean[v]", "b[9,u]", "b[9,v]", "b[10,u]", "b[10,v]", "p[u]", "p[v]"]
    );
    assert_eq!(
        model.derived_names(),
        [
            "sums[9]",
            "sums[10]",
            "cross[u]",
            "cross[v]",
            "both[9:c]",
            r#"both["10:""a:b"""]"#,
            "away[0]"
        ]
    );
    assert_eq!(
        derived(&mut model.clone(), &[0.0, 0.0, 1.0, 2.0, 3.0, 4.0, 0.5, 0.5])[2..],
        [10.0, 20.0, 2.0, 4.0, 3.0]
    );
}

#[test]
fn mistakes_name_their_labels() {
    type Mistake = for<'m> fn(&'m Builder, Factor<'m>, Expr<'m>);
    let mistakes: [(Mistake, &str); 8] = [
        (|m, _, x| m.observe("y", [1, -1], poisson(x)), "`y[Rye]` is -1.0"),
        (
            |m, _, x| _ = x + m.params("z", m.factor("age", [1, 2]), flat()),
            "`town` are combined place by place with those of `age`",
        ),
        (
            |m, _, x| _ = x.gather(m.factor("home", ["Rie"])),
            "`Rie` of `home` is no level of `town`: choose from `Rye`",
        ),
        (|m, town, _| _ = m.data([1, 2, 3]).gather(town), "`town` has 2 levels, but picks from 3"),
        (|m, town, _| _ = town.cross(m.factor("age", [1])), "`town` has 2 rows, and `age` has 1"),
        (|m, _, _| _ = m.labels("term", ["a", "a"]), "the label `a` twice"),
        (|m, _, _| _ = m.factor("town", ["Ely"]), "two factors are named `town`"),
        (|_, town, x| _ = x * town, "the factor `town` is no number"),
    ];
    for (mistake, words) in mistakes {
        let error = Model::build(|m| {
            let town = m.factor("town", ["Ely", "Rye"]);
            mistake(m, town, m.params("x", town, exponential(1.0)))
        });
        let error = error.unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_draw_is_read_by_name_and_a_wrong_name_is_an_error() {
    let chain =
        Chain::from_draws(["m[b,1]", "m[a,0]", "m[a,1]", "m[b,0]"], vec![vec![vec![1, 2, 3, 4]]])
            .unwrap();
    let named = chain.by_name();
    let turned =
        named.derive("t", |draw| [0, 1].map(|j| [0, 1].map(|i| draw.array("m")[(i, j)]))).unwrap();
    assert_eq!(
        (turned.variables()[1].shape(), &turned.eap().values()[4..]),
        (vec![2, 2], &[4.0, 2.0, 1.0, 3.0][..])
    );
    assert!(
        named
            .expectation(|draw| draw["m[b,2]"])
            .unwrap_err()
            .to_string()
            .contains("choose from `m[b,1]`")
    );
    assert!(
        named
            .probability(|draw| draw.array("m")[3] > 0.0)
            .unwrap_err()
            .to_string()
            .contains("its shape is [2, 2]")
    );
    assert!(
        named.probability(|draw| draw.array("n")[3] > 0.0).is_err()
            && named.derive("m", |_| [1.0]).is_err()
    );
}
