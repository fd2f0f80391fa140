//! Writes the design matrices that `.ci/designs.R` compares with those of R's `model.matrix`.

use std::fmt::Write;
use std::path::Path;

use ergodic::prelude::*;
use serde_json::json;

use crate::data::*;

/// The right sides, which R reads as they stand.
const FORMULAS: &[&str] = &[
    // Operators.
    "1",
    "x + z",
    "x:z",
    "x * z * w",
    "z:x + x + w",
    "x * f - x",
    "x * f - f",
    "f / x",
    "f / g / x",
    "(f + g) / x",
    "f / (x + z)",
    "x + f %in% g",
    "g + f %in% g",
    "(x + z + f)^2",
    "(x + f + g + h)^3 - x:f:g",
    "(x + z):(f + g)",
    "(x + f) * (z + g)",
    "x + x + x:x + f:x + x:f",
    // The intercept.
    "0 + x",
    "0 + f + g",
    "x + g + f - 1",
    "-1 + h + f",
    "0 + x + 1",
    "0 + f * x",
    "0 + x:f + g",
    "0 + x:f + x:g",
    // All other columns.
    ".",
    ". - Kind - `body mass` + x:f",
    "0 + . - x",
    "(. - Kind - dose - `body mass` - `home town` - w)^2",
    // Factors by factors, with and without their margins.
    "f * g",
    "f:g",
    "0 + f:g",
    "0 + f * g",
    "f + f:g",
    "g + f:g",
    "f * g * h",
    "0 + f * g * h",
    "f:g:h",
    "0 + f:g:h",
    "f + g + h + f:g:h",
    "f:g + f:h",
    "f * g + f:g:h",
    "f:g + g:h + f:g:h",
    "x:f:g",
    "x * f * g",
    "x + x:f + x:f:g",
    "x:z + x:f",
    // Functions.
    "x + I(x^2) + I(x * z - 1) + I(1 / w)",
    "I(-x^2) + I(2^-z) + I((x + z) / 2) + I(dose %% 3) + I(dose %/% 3)",
    "log(w) * f + sqrt(w) + exp(x / 2) + abs(z)",
    "log2(w) + log10(`body mass`) + log1p(w) + expm1(z)",
    "sin(x) + cos(x):z + tan(z / 4) + atan(x) + tanh(z)",
    "plogis(x) + qlogis(w / (1 + w)) + floor(x) + ceiling(z) + round(w) + sign(x)",
    "pmin(x, z) + pmax(x, 0) + as.numeric(h)",
    "ifelse(x > 0, z, w) + ifelse(h, 1, -1):x",
    "ifelse(x > 0, 'up', 'down') * z",
    "x + offset(log(w))",
    // Statistics of the fitted rows.
    "scale(x) * scale(log(w))",
    "scale(x, scale = FALSE) + scale(w, center = FALSE):f",
    "poly(x, 3)",
    "poly(x, 2) * f",
    "poly(log(w), degree = 2):poly(z, 2)",
    "0 + poly(x, 3, raw = TRUE) + poly(z, 2, raw = TRUE):g",
    // Levels.
    "factor(dose) * x",
    "0 + as.factor(dose) + g",
    "relevel(f, ref = 'c') * g",
    "relevel(factor(dose), ref = '10') + x",
    "factor(f, levels = c('b', 'c', 'a')) / x",
    "factor(dose, levels = c(10, 2, 0.5, 5))",
    "factor(f, levels = c('c', 'unused', 'a', 'b'))",
    "Kind",
    "0 + Kind:x",
    // Truth values.
    "h * x",
    "0 + h:x",
    "I(x > 0) * f",
    "I(f == 'a' | !h) + I(x > 0 & z <= 0) + I(dose %in% c(2, 5))",
    // Names in backticks.
    "`body mass` * `home town`",
    "scale(`body mass`) + `home town`:`x`",
];

/// Writes a file in the folder that `ERGODIC_INTEROP_FILES` names, if it is set.
pub fn write(name: &str, text: &str) {
    if let Some(folder) = std::env::var_os("ERGODIC_INTEROP_FILES") {
        std::fs::write(Path::new(&folder).join(name), text).unwrap();
    }
}

/// Writes some rows as CSV, and reads them back. New rows lack levels, and their numbers lie elsewhere.
fn table(name: &str, rows: usize, are_new: bool) -> Table {
    let rng = &mut generator(rows as u64);
    let [y, x, z, w, mass] = [(); 5].map(|()| normals(rows, rng));
    let shift = if are_new { 1.5 } else { 0.0 };
    let mut text = String::from("x,f,y,z,w,g,h,dose,Kind,body mass,home town\n");
    for k in 0..rows {
        let pick = |levels: &[&'static str], period: usize| {
            levels[k / period % if are_new { levels.len().div_ceil(2) } else { levels.len() }]
        };
        let cells = [
            (x[k] + shift).to_string(),
            pick(&["c", "b", "a"], 1).into(),
            y[k].to_string(),
            (z[k] - shift).to_string(),
            (0.5 * w[k] + shift).exp().to_string(),
            pick(&["v", "u"], 3).into(),
            pick(&["TRUE", "FALSE"], 6).into(),
            pick(&["10", "2", "5", "0.5"], 5).into(),
            pick(&["Zinc", "apple", "Banana", "cherry", "Apple", "banana", "zebra"], 1).into(),
            (70.0 + 10.0 * (mass[k] + shift)).to_string(),
            pick(&["St Ives", "New York", "Leeds"], 4).into(),
        ];
        writeln!(text, "{}", cells.join(",")).unwrap();
    }
    write(name, &text);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Table::read_csv(file.path()).unwrap()
}

#[test]
#[ignore = "writes files for .ci/interop"]
fn designs_are_written() {
    let tables = [table("fitted.csv", 120, false), table("new.csv", 9, true)];
    let mut cases = Vec::new();
    for right in FORMULAS {
        let formula = format!("y ~ {right}");
        let model = regression(&formula).on(&tables[0]).unwrap();
        let [fitted, new] = tables.each_ref().map(|table| {
            let design = model.coding().design(table).unwrap();
            let columns = Vec::from_iter(design.names().map(|name| design.numbers(name).unwrap()));
            json!({ "names": Vec::from_iter(design.names()), "columns": columns })
        });
        cases.push(json!({ "formula": formula, "fitted": fitted, "new": new }));
    }
    write("designs.json", &json!(cases).to_string());
}
