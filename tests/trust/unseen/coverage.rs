//! What the generator makes, checked without a run.

use std::collections::BTreeSet;

use super::fit::spellings;
use crate::generated::Generated;

#[test]
fn the_seeds_cover_every_kind_of_model() {
    let models: Vec<Generated> = (0..240).map(Generated::new).collect();
    assert_eq!(models[..48].iter().map(Generated::family).collect::<BTreeSet<_>>().len(), 29);
    let descriptions: Vec<String> = models.iter().map(Generated::description).collect();
    let kinds = [
        " censored",
        "right-censored",
        "left-censored",
        "truncated",
        "late-entry",
        "zero-inflated",
        "hurdle",
        "weighted",
        "counted",
        "with-gaps",
        "imputed",
        "groups(",
        "crossed(",
        "slopes(",
        "nested(",
        "walk(",
        "ar1(",
        "spline(",
        "process(",
        "field(",
        "areas(",
        "decay(",
        "saturation(",
        "sigmoid(",
        "spread ~",
        "zeros ~",
        "raw",
        "scaled",
        "weak",
        "broad",
        "vague",
    ];
    for kind in kinds {
        assert!(descriptions.iter().any(|text| text.contains(kind)), "no model has `{kind}`");
    }
    assert!(models.iter().any(|generated| generated.closure().is_some()));
}

#[test]
fn every_spelling_reports_every_truth() {
    for generated in (0..96).map(Generated::new) {
        assert_eq!(generated.truths(), Generated::new(generated.seed).truths());
        for (spelling, target) in spellings(&generated) {
            let mut reported = target.derived_names();
            reported.extend(target.parameters().names().iter().map(ToString::to_string));
            for name in generated.truths().names() {
                let is_reported = reported.iter().any(|known| known == name);
                assert!(is_reported, "model {} {spelling} lacks {name}", generated.seed);
            }
        }
    }
}
