//! Regressions of public data sets of R, which are CSV files in the folder that `ERGODIC_REGRESSIONS` names.

use ergodic::Result;
use ergodic::chain::{Row, Summary};
use ergodic::prelude::*;
use ergodic::regression::Specification;

pub fn read(data_set: &str) -> Result<Table> {
    let folder = std::env::var("ERGODIC_REGRESSIONS").expect("ERGODIC_REGRESSIONS is not set");
    Table::read_csv(format!("{folder}/{data_set}.csv"))
}

/// Each data set, and its model. Slopes vary with `bar`, which is `|` or `||`.
pub fn models(bar: &str) -> [(&'static str, Specification); 6] {
    let with_bar = |formula: &str| regression(&formula.replace("{bar}", bar));
    let kidney = "time | cens(status == 0) ~ age * factor(sex) + disease + (1 + age {bar} id)";
    let epil = "y ~ lbase + period + (1 + period {bar} subject)";
    let orthodont = "distance ~ age + Sex + (1 + age {bar} Subject)";
    let ticks = regression("TICKS ~ factor(YEAR) + cHEIGHT + (1 | BROOD) + (1 | LOCATION)")
        .formula("zi ~ cHEIGHT + (1 | LOCATION)");
    let articles = regression("art ~ fem + mar + kid5 + phd + ment");
    let housing =
        "ordered(Sat, levels = c('Low', 'Medium', 'High')) | counts(Freq) ~ Infl + Type + Cont";
    [
        ("kidney", with_bar(kidney).family("log_normal")),
        ("epil", with_bar(epil).family("negative_binomial")),
        ("Orthodont", with_bar(orthodont).family("student")),
        ("grouseticks", ticks.family("zero_inflated_negative_binomial")),
        ("bioChemists", articles.family("hurdle_negative_binomial")),
        ("housing", regression(housing)),
    ]
}

/// The coefficients, cutpoints, group sds, correlations and the family's own parameters.
pub fn main_rows(summary: &Summary) -> Vec<&Row> {
    let is_main = |row: &&Row| {
        let variable = row.name.split('[').next().unwrap_or_default();
        let class = variable.split('_').next().unwrap_or_default();
        let classes = ["b", "cutpoint", "sd", "cor", "sigma", "nu", "shape", "zi", "hu"];
        let is_internal = variable.ends_with("_centred") || variable.ends_with("_scaled");
        classes.contains(&class) && !is_internal && row.sd > 0.0
    };
    summary.rows.iter().filter(is_main).collect()
}

/// The least bulk or tail ESS.
pub fn least_ess<'a>(rows: impl IntoIterator<Item = &'a Row>) -> f64 {
    let each = rows.into_iter().flat_map(|row| [row.ess_bulk, row.ess_tail]);
    each.flatten().fold(f64::INFINITY, f64::min)
}
