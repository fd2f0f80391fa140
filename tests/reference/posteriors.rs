//! Twelve posteriors of posteriordb (Magnusson, Bürkner, Vehtari and contributors) as `Model`s.
//!
//! The data are read from the folder that `ERGODIC_POSTERIORDB` names, which holds
//! `NAME/data.json` for each. Benchmarks include this file too, so it needs only `serde_json`.

use std::path::PathBuf;

use ergodic::prelude::*;
use serde_json::Value;

type Definition = fn(&Builder, &Fields);

const POSTERIORS: [(&str, Definition); 12] = [
    ("eight_schools-eight_schools_noncentered", eight_schools),
    ("kidiq-kidscore_momiq", kid_scores),
    ("arK-arK", autoregression),
    ("sblrc-blr", correlated_regression),
    ("earnings-logearn_interaction", earnings),
    ("mesquite-logmesquite", mesquite),
    ("diamonds-diamonds", diamonds),
    ("kilpisjarvi_mod-kilpisjarvi", kilpisjarvi),
    ("garch-garch11", garch),
    ("low_dim_gauss_mix-low_dim_gauss_mix", two_normals),
    ("gp_pois_regr-gp_pois_regr", gaussian_process),
    ("hmm_example-hmm_example", hidden_markov),
];

/// Each posterior's name and model.
pub fn all() -> Vec<(&'static str, Model)> {
    let build = |(name, define): (&'static str, Definition)| {
        let data = Fields(read(name, "data.json"));
        (name, Model::build(|m| define(m, &data)).unwrap_or_else(|error| panic!("{name}: {error}")))
    };
    POSTERIORS.map(build).into()
}

/// One of a posterior's JSON files.
pub fn read(posterior: &str, file: &str) -> Value {
    let root = std::env::var_os("ERGODIC_POSTERIORDB").expect("ERGODIC_POSTERIORDB is not set");
    let path = PathBuf::from(root).join(posterior).join(file);
    let text = std::fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_json::from_slice(&text).unwrap()
}

struct Fields(Value);

impl Fields {
    fn number(&self, name: &str) -> f64 {
        self.0[name].as_f64().unwrap()
    }

    fn vector(&self, name: &str) -> Vec<f64> {
        serde_json::from_value(self.0[name].clone()).unwrap()
    }

    fn rows(&self, name: &str) -> Vec<Vec<f64>> {
        serde_json::from_value(self.0[name].clone()).unwrap()
    }
}

fn eight_schools(m: &Builder, data: &Fields) {
    let y = data.vector("y");
    let z = m.params("theta_trans", y.len(), normal(0.0, 1.0));
    let mu = m.param("mu", normal(0.0, 5.0));
    let tau = m.param("tau", half_cauchy(5.0));
    let theta = m.derived("theta", mu + tau * z);
    m.observe("y", y, normal(theta, data.vector("sigma")));
}

fn kid_scores(m: &Builder, data: &Fields) {
    let beta = m.params("beta", 2, flat());
    let sigma = m.param("sigma", half_cauchy(2.5));
    let mean = beta.at(0) + beta.at(1) * data.vector("mom_iq");
    m.observe("kid_score", data.vector("kid_score"), normal(mean, sigma));
}

fn autoregression(m: &Builder, data: &Fields) {
    let (y, order) = (data.vector("y"), data.number("K") as usize);
    let mut mean = m.param("alpha", normal(0.0, 10.0));
    let beta = m.params("beta", order, normal(0.0, 10.0));
    let sigma = m.param("sigma", half_cauchy(2.5));
    for lag in 1..=order {
        mean += beta.at(lag - 1) * &y[order - lag..y.len() - lag];
    }
    m.observe("y", &y[order..], normal(mean, sigma));
}

fn correlated_regression(m: &Builder, data: &Fields) {
    let beta = m.params("beta", data.number("D") as usize, normal(0.0, 10.0));
    let sigma = m.param("sigma", half_normal(10.0));
    m.observe("y", data.vector("y"), normal(m.matrix(&data.rows("X")).dot(beta), sigma));
}

fn earnings(m: &Builder, data: &Fields) {
    let [earn, height, male] = ["earn", "height", "male"].map(|name| m.data(data.vector(name)));
    let beta = m.params("beta", 4, flat());
    let sigma = m.param("sigma", half_flat());
    let mean = beta.at(0) + beta.at(1) * height + beta.at(2) * male + beta.at(3) * height * male;
    m.observe("log_earn", earn.ln(), normal(mean, sigma));
}

fn mesquite(m: &Builder, data: &Fields) {
    let ln = |name| m.data(data.vector(name)).ln();
    let sizes = ["diam1", "diam2", "canopy_height", "total_height", "density"].map(ln);
    let beta = m.params("beta", 7, flat());
    let sigma = m.param("sigma", half_flat());
    let mean =
        beta.at(0) + beta.slice(1..6).dot(m.stack(&sizes)) + beta.at(6) * data.vector("group");
    m.observe("log_weight", ln("weight"), normal(mean, sigma));
}

fn diamonds(m: &Builder, data: &Fields) {
    let x = m.matrix(&data.rows("X"));
    let columns = (1..data.number("K") as usize).map(|j| x.column(j));
    let centred: Vec<Expr> = columns.map(|column| column - column.mean()).collect();
    let b = m.params("b", centred.len(), normal(0.0, 1.0));
    let intercept = m.param("Intercept", student_t(3.0, 8.0, 10.0));
    let sigma = m.param("sigma", half_student_t(3.0, 10.0));
    m.observe("Y", data.vector("Y"), normal(intercept + b.dot(m.stack(&centred)), sigma));
}

fn kilpisjarvi(m: &Builder, data: &Fields) {
    let alpha = m.param("alpha", normal(data.number("pmualpha"), data.number("psalpha")));
    let beta = m.param("beta", normal(data.number("pmubeta"), data.number("psbeta")));
    let sigma = m.param("sigma", half_flat());
    m.observe("y", data.vector("y"), normal(alpha + beta * data.vector("x"), sigma));
}

fn garch(m: &Builder, data: &Fields) {
    let y = data.vector("y");
    let mu = m.param("mu", flat());
    let alpha0 = m.param("alpha0", half_flat());
    let alpha1 = m.param("alpha1", flat().restricted(0.0, 1.0));
    let beta1 = m.param("beta1", flat().restricted(0.0, 1.0 - alpha1));
    let shocks = alpha0 + alpha1 * (&y - mu).square();
    let mut variances = vec![m.data(data.number("sigma1")).square()];
    for t in 1..y.len() {
        variances.push(shocks.at(t - 1) + beta1 * variances[t - 1]);
    }
    m.observe("y", y, normal(mu, m.stack(&variances).sqrt()));
}

fn two_normals(m: &Builder, data: &Fields) {
    let mu = m.params("mu", 2, normal(0.0, 2.0).ordered());
    let sigma = m.params("sigma", 2, half_normal(2.0));
    let theta = m.param("theta", beta(5.0, 5.0));
    let groups = [0, 1].map(|k| normal(mu.at(k), sigma.at(k)));
    m.observe("y", data.vector("y"), mixture(m.stack(&[theta, 1.0 - theta]), groups));
}

fn gaussian_process(m: &Builder, data: &Fields) {
    let (x, count) = (m.data(data.vector("x")), data.number("N") as usize);
    let rho = m.param("rho", gamma(25.0, 4.0));
    let alpha = m.param("alpha", half_normal(2.0));
    let white = m.params("f_tilde", count, normal(0.0, 1.0));
    let distances = (x.reshape((count, 1)) - x).square();
    let jitter = m.data(vec![1e-10; count]).diagonal();
    let covariance = alpha.square() * (distances * (-0.5 / rho.square())).exp() + jitter;
    let f = m.derived("f", covariance.cholesky().dot(white));
    m.observe("k", data.vector("k"), poisson_log(f));
}

fn hidden_markov(m: &Builder, data: &Fields) {
    let y = data.vector("y");
    let moves = ["theta1", "theta2"].map(|name| m.param(name, dirichlet([1.0, 1.0])).ln());
    let mu = m.param("mu", normal([3.0, 10.0], 1.0).restricted(0.0, f64::INFINITY).ordered());
    let emissions = [0, 1].map(|k| m.log_density(&y, normal(mu.at(k), 1.0)));
    // The forward algorithm, in logarithms.
    let mut forward = emissions.map(|emission| emission.at(0));
    for t in 1..y.len() {
        forward = [0, 1].map(|k| {
            let [from_first, from_second] = [0, 1].map(|j| forward[j] + moves[j].at(k));
            from_first.log_add_exp(from_second) + emissions[k].at(t)
        });
    }
    m.add_log_likelihood("y", forward[0].log_add_exp(forward[1]));
}
