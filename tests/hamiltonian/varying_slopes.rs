//! Centred varying slopes on real data, with censored, overdispersed and heavy-tailed rows.
//!
//! The data are `kidney` of R's survival package, `epil` of MASS and `Orthodont` of nlme. They are
//! read from CSV files in the folder that `ERGODIC_REGRESSIONS` names.

use ergodic::prelude::*;

struct Table(Vec<Vec<String>>);

impl Table {
    fn read(name: &str) -> Self {
        let folder = std::env::var("ERGODIC_REGRESSIONS").expect("ERGODIC_REGRESSIONS is not set");
        let text = std::fs::read_to_string(format!("{folder}/{name}.csv")).unwrap();
        Self(text.lines().map(|line| line.split(',').map(str::to_owned).collect()).collect())
    }

    fn text(&self, column: &str) -> Vec<&str> {
        let index = self.0[0].iter().position(|name| name == column).unwrap();
        self.0[1..].iter().map(|row| row[index].as_str()).collect()
    }

    fn numbers(&self, column: &str) -> Vec<f64> {
        self.text(column).iter().map(|cell| cell.parse().unwrap()).collect()
    }

    fn is(&self, column: &str, value: &str) -> Vec<f64> {
        self.text(column).iter().map(|&cell| f64::from(cell == value)).collect()
    }
}

/// A line in the `columns`, whose intercept and first slope vary together by group.
fn predictor<'m>(m: &'m Builder, level: f64, columns: &[Vec<f64>], groups: &[&str]) -> Expr<'m> {
    let group = m.factor("group", groups);
    let mut line = m.param("intercept", student_t(3.0, level, 2.5));
    for (k, column) in columns.iter().enumerate() {
        line += m.param(&format!("slope{k}"), normal(0.0, 5.0)) * column;
    }
    let scales = m.params("scales", 2, half_student_t(3.0, 2.5));
    let factor = scales.diagonal().dot(m.param("correlation", lkj_cholesky(2, 1.0)));
    let effects = m.params("effects", group, multivariate_normal_cholesky([0.0; 2], factor));
    line + effects.gather(group).column(0) + effects.gather(group).column(1) * &columns[0]
}

/// The cap on draws stands for one on time: it is about three times what a run usually takes.
fn require_quick_convergence(model: ergodic::Result<Model>) {
    let model = model.unwrap();
    for seed in 1..=3 {
        let chain = sample(&model).seed(seed).max_draws(6000).run().unwrap();
        assert!(chain.tuning()[0].get("effects").is_some(), "{}", chain.tuning()[0].method);
    }
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn censored_log_normal_rows_converge() {
    let table = Table::read("kidney");
    let (age, sex) = (table.numbers("age"), table.is("sex", "2"));
    let both = age.iter().zip(&sex).map(|(age, sex)| age * sex).collect();
    let mut columns = vec![age, sex, both];
    columns.extend(["GN", "AN", "PKD"].map(|disease| table.is("disease", disease)));
    require_quick_convergence(Model::build(|m| {
        let sigma = m.param("sigma", half_student_t(3.0, 2.5));
        let times = log_normal(predictor(m, 3.7, &columns, &table.text("id")), sigma);
        m.observe("time", table.numbers("time"), times.right_censored(table.is("status", "0")));
    }));
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn negative_binomial_rows_converge() {
    let table = Table::read("epil");
    let columns = [table.numbers("period"), table.numbers("lbase")];
    require_quick_convergence(Model::build(|m| {
        let mean = predictor(m, 1.4, &columns, &table.text("subject")).exp();
        let shape = m.param("shape", inverse_gamma(0.4, 0.3));
        m.observe("y", table.numbers("y"), negative_binomial(mean, shape));
    }));
}

#[test]
#[ignore = "needs ERGODIC_REGRESSIONS"]
fn student_rows_converge() {
    let table = Table::read("Orthodont");
    let columns = [table.numbers("age"), table.is("Sex", "Male")];
    require_quick_convergence(Model::build(|m| {
        let degrees = m.param("degrees", gamma(2.0, 0.1));
        let sigma = m.param("sigma", half_student_t(3.0, 2.5));
        let mean = predictor(m, 20.0, &columns, &table.text("Subject"));
        m.observe("distance", table.numbers("distance"), student_t(degrees, mean, sigma));
    }));
}
