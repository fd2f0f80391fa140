//! Public data sets converge at the defaults. `.ci/regressions.R` compares the estimates with those of R's packages.

use ergodic::prelude::*;
use ergodic::regression::Specification;

use crate::interop::write;
use crate::public_models::{least_ess, main_rows, models, read};

fn require_convergence(name: &str, data_set: &str, specification: &Specification) {
    let model = specification.on(&read(data_set).unwrap()).unwrap();
    let summary = sample(&model).seed(1).run().unwrap().summary();
    println!("{model}\n{summary}");
    let rows = main_rows(&summary);
    write(&format!("{name}.json"), &serde_json::to_string(&rows).unwrap());
    assert!(summary.warnings.is_empty());
    assert!(summary.rows.iter().filter_map(|row| row.r_hat).all(|r_hat| r_hat < 1.01));
    assert!(least_ess(rows) > 400.0);
}

fn check(data_set: &str) {
    let (_, specification) = models("|").into_iter().find(|model| model.0 == data_set).unwrap();
    require_convergence(data_set, data_set, &specification);
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn censored_times_with_varying_slopes_converge() {
    check("kidney");
}

/// This is the model that `survreg` fits.
#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn censored_times_without_groups_converge() {
    let formula = regression("time | cens(status == 0) ~ age * factor(sex) + disease");
    require_convergence("kidney_pooled", "kidney", &formula.family("log_normal"));
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn counts_with_varying_slopes_converge() {
    check("epil");
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn student_growth_curves_converge() {
    check("Orthodont");
}

/// This is the model that `lmer` fits.
#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn normal_growth_curves_converge() {
    let formula = regression("distance ~ age + Sex + (1 + age | Subject)");
    require_convergence("Orthodont_normal", "Orthodont", &formula);
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn zero_inflation_with_its_own_formula_converges() {
    check("grouseticks");
}

/// This is the model that `glmer.nb` fits.
#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn counts_in_nested_groups_converge() {
    let formula = regression("TICKS ~ factor(YEAR) + cHEIGHT + (1 | BROOD) + (1 | LOCATION)");
    require_convergence("grouseticks_plain", "grouseticks", &formula.family("negative_binomial"));
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn a_hurdle_converges() {
    check("bioChemists");
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn counted_ordinal_rows_converge() {
    check("housing");
}
