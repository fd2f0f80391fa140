use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::Error;

/// Each term as the set of its variables' names.
fn terms(text: &str) -> BTreeSet<BTreeSet<String>> {
    let terms = Terms::of(&parse_expression(text).unwrap(), &[]).unwrap();
    terms
        .terms
        .iter()
        .map(|term| term.iter().map(|&k| terms.variables[k].label()).collect())
        .collect()
}

fn sums() -> impl Strategy<Value = String> {
    "[a-e]|`[f-g] ,`".prop_recursive(3, 10, 2, |inner| {
        (inner.clone(), "[+*:/]", inner).prop_map(|(a, sign, b)| format!("({a} {sign} {b})"))
    })
}

#[test]
fn signs_and_powers_bind_as_in_r() {
    let top = |text: &str| match parse_expression(text).unwrap().form {
        Form::Sequence(_, rest) => rest[0].0.symbol(),
        Form::Negative(_) => "sign",
        Form::Not(_) => "not",
        _ => "other",
    };
    let cases = [
        ("-a^2", "sign"),
        ("-a:b", ":"),
        ("a:b*c", "*"),
        ("a + b | c", "|"),
        ("!a == b", "not"),
        ("!a & b", "&"),
        ("1e-3", "other"),
    ];
    for (text, expected) in cases {
        assert_eq!(top(text), expected, "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 1000, ..Default::default() })]

    #[test]
    fn any_text_parses_or_has_a_mistake_within_it(text in "[ab1e.`'\"()~+*:|^%=,!é \n-]{0,14}|\\PC{0,10}") {
        match parse_formula(&text) {
            Ok((_, right)) => {
                let printed = right.to_string();
                prop_assert_eq!(parse_expression(&printed).unwrap().to_string(), printed.as_str());
            }
            Err(error) => {
                let is_within = matches!(&error, Error::InvalidFormula { span, .. } if text.get(span.clone()).is_some());
                prop_assert!(is_within && error.to_string().contains('^'));
            }
        }
    }

    #[test]
    fn the_operators_obey_their_identities(a in sums(), b in sums(), c in sums()) {
        prop_assert_eq!(terms(&format!("{a} * {b}")), terms(&format!("{a} + {b} + {a}:{b}")));
        prop_assert_eq!(terms(&format!("{a}:({b} + {c})")), terms(&format!("{c}:{a} + {b}:{a}")));
        prop_assert_eq!(terms(&format!("{a} / {b}")), terms(&format!("{a} + {b} %in% {a}")));
        prop_assert_eq!(terms(&format!("({a} + z)^2")), terms(&format!("({a} + z) * ({a} + z)")));
        let rest = terms(&format!("{a} + {b} - {b}"));
        prop_assert!(rest.is_disjoint(&terms(&b)));
        prop_assert_eq!(terms(&parse_expression(&a).unwrap().to_string()), terms(&a));
    }
}
