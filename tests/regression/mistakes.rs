//! A mistake gets a message that shows its place and a remedy.

use ergodic::Error;
use ergodic::prelude::*;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::data::*;

#[test]
fn a_misspelt_column_is_underlined() {
    let table = Table::new().column("größe", [1, 2]).column("weight", [3, 4]);
    let message = regression("größe ~ wieght").on(&table).unwrap_err().to_string();
    let expected = "the table has no column `wieght`: the nearest are `weight`, `größe`\n  größe ~ wieght\n          ^^^^^^";
    assert_eq!(message, expected);
}

#[test]
fn each_mistake_in_a_formula_has_its_place() {
    let cases = [
        ("y x", "x", "expected `~`"),
        ("y ~ x +", "", "ends too soon"),
        ("y ~ (x + z", "", "add `)`"),
        ("y ~ x + 1 | g", "x + 1 | g", "needs brackets"),
        ("y ~ x^2", "x^2", "I(x^2)"),
        ("y ~ 2 * x", "2", "I()"),
        ("y ~ lgo(x)", "lgo(x)", "`log`"),
        ("y ~ log(x)", "log(x)", "is NaN"),
        ("y ~ sqrt(f)", "sqrt(f)", "used as a number"),
        ("y ~ s(x):f", "s(x)", "by = z"),
        ("y ~ s(x, bs = 'cr')", "'cr'", "`by`, `k`"),
        ("y ~ poly(x, 0)", "0", "from 1"),
        ("y ~ relevel(f, ref = 'd')", "'d'", "no level `d`"),
        ("y ~ factor(f, levels = c('a', 'b'))", "c('a', 'b')", "also have `c`"),
        ("y ~ mo(f)", "f", "no order"),
        ("y ~ (1 | p | g)", "(1 | p | g)", "across terms"),
        ("y ~ (1 | g) + (x | g)", "(x | g)", "already varies"),
        ("y | wieghts(x) ~ z", "wieghts(x)", "`weights`"),
        ("y | cens(f) ~ z", "cens(f)", "'left'"),
        ("log(y - 2) ~ x", "log(y - 2)", "is NaN"),
        ("y ~ x + log(y)", "y", "is the outcome"),
        ("I(0 * y) ~ x", "I(0 * y)", "no spread"),
        ("y ~ `x", "`", "never closed"),
        ("y ~ x$z", "$", "backticks"),
        ("y ~ I(0 * x)", "I(0 * x)", "in every row"),
    ];
    for (text, place, words) in cases {
        let Err(Error::InvalidFormula { formula, span, cause }) =
            regression(text).on(&mixed(30).column("p", 0..30))
        else {
            panic!("{text} gave {:?}", regression(text).on(&mixed(30)));
        };
        assert!(&formula[span] == place && cause.contains(words), "{text}: {cause}");
    }
}

#[test]
fn wrong_settings_name_the_right_ones() {
    let line = || regression("y ~ x + (x | g)");
    let cases = [
        (line().family("possion"), "`poisson`"),
        (line().family("poisson"), "outside the support"),
        (line().link("logit"), "`identity`, `log`"),
        (line().formula("shape ~ x"), "choose from `sigma`"),
        (line().prior("b[X]", "normal(0, 1)"), "`b[x]`"),
        (line().prior("b", "normal(0)"), "normal(mean, scale)"),
        (line().prior("b", "normal(0, -1)"), "above 0"),
        (line().prior("cor", "normal(0, 1)"), "lkj("),
        (line().prior("sd", "uniform(-2, -1)"), "between 0 and inf"),
        (regression("f ~ x").family("ordinal"), "levels = c('a', 'b', 'c')"),
        (regression("f ~ x").family("bernoulli"), "3 levels"),
        (regression("g ~ x").family("binomial"), "trials(n)"),
    ];
    for (specification, words) in cases {
        let message = specification.on(&mixed(30)).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn wrong_new_rows_and_chains_are_refused() {
    let table = mixed(30);
    let (model, chain) = fit(regression("y ~ x + f + I(z > 0)"), &table);
    let row = Table::new().column("x", [1]).column("z", [1]).column("f", ["a"]);
    let other = regression("y ~ x + f + I(z > 0)").on(&mixed(33)).unwrap();
    let cases = [
        (model.expected(&chain, &row.clone().column("f", ["A"])), "no such level"),
        (model.expected(&chain, &row.clone().column("x", [None::<f64>])), "`x[0]` is a gap"),
        (model.expected(&chain, &row.clone().column("x", ["one"])), "give numbers"),
        (model.predict(&chain, &Table::new().column("x", [1])), "`f` is missing"),
        (other.expected(&chain, &row), "not one of this regression"),
        (model.marginal_effect(&chain, "z"), "use `contrast`"),
        (model.marginal_effect(&chain, "g"), "the formula reads"),
    ];
    for (result, words) in cases {
        let message = result.unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn formulas_past_the_limits_are_refused() {
    let mut table = mixed(300).column("id", (0..300).map(|k| format!("n{k}")));
    for k in 0..40 {
        table = table.column(format!("v{k}"), normals(300, &mut generator(k)));
    }
    let cases = [
        (format!("y ~ x{}", " + x".repeat(30_000)), "100000 bytes"),
        (format!("y ~ {}x{}", "(".repeat(5000), ")".repeat(5000)), "nested"),
        (format!("y ~ I({}x)", "-".repeat(5000)), "nested"),
        ("y ~ .^6".into(), "5000 terms"),
        ("y ~ id:factor(x)".into(), "20000 coefficients"),
    ];
    for (formula, words) in cases {
        let message = regression(&formula).on(&table).unwrap_err().to_string();
        assert!(message.contains(words) && message.len() < 500, "{message}");
    }
    let long_sum = format!("y ~ I(x{})", " + z".repeat(20_000));
    assert_eq!(regression(&long_sum).on(&table).unwrap().parameters().len(), 3);
}

/// Formulas that mostly parse, and often mean nothing.
fn right_sides() -> impl Strategy<Value = String> {
    let leaves = prop::sample::select(vec![
        "x", "z", "f", "g", "h", "y", "1", "0", "2", ".", "'a'", "Inf", "TRUE",
    ]);
    leaves.prop_map(String::from).prop_recursive(3, 8, 2, |inner| {
        let operators =
            vec!["+", "+", "+", "-", ":", "*", "/", "^", "|", "||", "%in%", "==", ">", "%%"];
        let functions = vec![
            "", "I", "s", "gp", "mo", "ar", "rw", "poly", "factor", "scale", "log", "offset",
            "relevel", "mean", "pmax",
        ];
        let function = || prop::sample::select(functions.clone());
        prop_oneof![
            (inner.clone(), prop::sample::select(operators), inner.clone())
                .prop_map(|(a, sign, b)| format!("{a} {sign} {b}")),
            (inner.clone(), inner.clone()).prop_map(|(a, b)| format!("({a} | {b})")),
            (function(), inner.clone()).prop_map(|(name, a)| format!("{name}({a})")),
            (function(), inner.clone(), inner).prop_map(|(name, a, b)| format!("{name}({a}, {b})")),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1500, ..Default::default() })]

    #[test]
    fn any_formula_is_refused_or_gives_a_model_that_predicts(right in right_sides(), rows in prop::sample::select(vec![1, 2, 5, 24])) {
        let table = mixed(rows);
        match regression(&format!("y ~ {right}")).on(&table) {
            Ok(model) => {
                let prior = Chain::prior_predictive(&model, 2, 1).unwrap();
                let expected = model.expected(&prior, &table).unwrap();
                prop_assert!(expected.eap().values().iter().all(|x| x.is_finite()));
            }
            // That would be a fault of the statements that the formula wrote.
            Err(error) => prop_assert!(!matches!(error, Error::InvalidModel { .. }), "{error}"),
        }
    }
}
