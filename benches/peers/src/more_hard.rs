//! Ten more slow posteriors of posteriordb (Magnusson, Bürkner, Vehtari and contributors), which no
//! test needs. Their data are in the folder that `ERGODIC_HARD` names.

use ergodic::prelude::*;

use crate::hard::{Data, Define, build_each};

const INF: f64 = f64::INFINITY;

const POSTERIORS: &[(&str, Define)] = &[
    ("rats_data-rats_model", rats),
    ("GLMM_data-GLMM1_model", site_counts),
    ("science_irt-grsm_latent_reg_irt", rating_scale),
    ("Mth_data-Mth_model", captures),
    ("state_wide_presidential_votes-hierarchical_gp", votes),
    ("sir-sir", cholera),
    ("soil_carbon-soil_incubation", soil),
    ("normal_5-normal_mixture_k", five_normals),
    ("ecdc0401-covid19imperial_v2", covid),
    ("synthetic_grid_RBF_kernels-kronecker_gp", kronecker),
];

/// Each posterior's name and model.
pub fn all() -> Vec<(&'static str, Model)> {
    build_each(POSTERIORS)
}

/// Abilities regressed on covariates, which are centred and divided by two standard deviations.
fn abilities<'m>(m: &'m Builder, d: &Data) -> Expr<'m> {
    let mut w = d.rows("W");
    let n = w.len() as f64;
    for k in 1..d.count("K") {
        let mean = w.iter().map(|r| r[k]).sum::<f64>() / n;
        let sd = (w.iter().map(|r| (r[k] - mean).powi(2)).sum::<f64>() / (n - 1.0)).sqrt();
        for row in &mut w {
            row[k] = (row[k] - mean) / (2.0 * sd);
        }
    }
    let lambda = m.params("lambda_adj", d.count("K"), student_t(3.0, 0.0, 1.0));
    m.params("theta", d.count("J"), normal(m.matrix(&w).dot(lambda), 1.0))
}

/// Discrimination times ability, for each answer.
fn scaled_abilities<'m>(m: &'m Builder, d: &Data) -> Expr<'m> {
    let alpha = m.params("alpha", d.count("I"), log_normal(1.0, 1.0));
    alpha.gather(d.index("ii")) * abilities(m, d).gather(d.index("jj"))
}

/// Capture histories of an augmented population.
fn captures(m: &Builder, d: &Data) {
    let (animals, y) = (d.count("M"), m.matrix(&d.rows("y")));
    let omega = m.param("omega", uniform(0.0, 1.0));
    let p = m.params("mean_p", d.count("T"), uniform(0.0, 1.0));
    let eps = m.param("sigma", uniform(0.0, 5.0)) * m.params("eps_raw", animals, normal(0.0, 1.0));
    let score = eps.reshape((animals, 1)) + p.logit();
    let present = omega.ln() + m.log_density(y, bernoulli_logit(score)).row_sums();
    m.add_log_likelihood(
        "y",
        y.row_sums().gt(0.0).select(present, present.log_add_exp((1.0 - omega).ln())),
    );
}

fn rats(m: &Builder, d: &Data) {
    let [alpha, beta] = ["alpha", "beta"].map(|name| {
        let mu = m.param(&format!("mu_{name}"), normal(0.0, 100.0));
        let spread = m.param(&format!("sigma_{name}"), half_flat());
        m.params(name, d.count("N"), normal(mu, spread)).gather(d.index("rat"))
    });
    let age = m.data(d.vector("x")) - d.number("xbar");
    m.observe("y", d.vector("y"), normal(alpha + beta * age, m.param("sigma_y", half_flat())));
}

fn site_counts(m: &Builder, d: &Data) {
    let (mu, spread) =
        (m.param("mu_alpha", normal(0.0, 10.0)), m.param("sd_alpha", uniform(0.0, 5.0)));
    let alpha = m.params("alpha", d.count("nsite"), normal(mu, spread));
    m.observe("obs", d.vector("obs"), poisson_log(alpha.gather(d.index("obssite"))));
}

fn rating_scale(m: &Builder, d: &Data) {
    let (n, y) = (d.count("N"), d.get::<Vec<usize>>("y"));
    let top = *y.iter().max().unwrap();
    let beta = m.param("beta", sum_to_zero_normal(d.count("I"), 3.0));
    let kappa = m.param("kappa", sum_to_zero_normal(top, 3.0));
    let margin = (scaled_abilities(m, d) - beta.gather(d.index("ii"))).reshape((n, 1));
    let grades: Vec<f64> = (0..=top).map(|k| k as f64).collect();
    let scores = margin * m.data(grades) - m.concat(&[m.data([0.0]), kappa.cumulative_sum()]);
    m.observe("y", &y, categorical(scores.softmax()));
}

fn votes(m: &Builder, d: &Data) {
    let (years, states, regions) = (d.count("N_years"), d.count("N_states"), d.count("N_regions"));
    let (year, state, region) = (d.index("year_ind"), d.index("state_ind"), d.index("region_ind"));
    let sd =
        (17.0 * m.param("prop_var", dirichlet([2.0; 17])) * m.param("tot_var", gamma(3.0, 3.0)))
            .sqrt();
    let white = |name: &str, n: usize| m.params(name, n, normal(0.0, 1.0));
    let times: Vec<f64> = (1..=years).map(|t| t as f64).collect();
    let process = |name: &str, n: usize, group: &[usize], k: usize| {
        let part = |span: &str, scale: f64, k: usize| {
            Covariance::squared_exponential(
                sd.at(k),
                m.param(&format!("length_GP_{name}_{span}"), weibull(30.0, scale)),
            )
        };
        let covariance =
            m.covariance(&(part("long", 8.0, k) + part("short", 3.0, k + 2)), &times, &times)
                + m.data(vec![1e-6; years]).diagonal();
        let values = covariance.cholesky().dot(m.params(
            &format!("GP_{name}_std"),
            (years, n),
            normal(0.0, 1.0),
        ));
        values
            .reshape(years * n)
            .gather(year.iter().zip(group).map(|(t, g)| t * n + g).collect::<Vec<_>>())
    };
    let mean = m.param("mu", normal(0.5, 0.5))
        + (sd.at(0) * white("year_std", d.count("N_years_obs"))).gather(&year)
        + (sd.at(1) * white("region_std", regions)).gather(&region)
        + (sd.slice(2..12).gather(d.index("state_region_ind")) * white("state_std", states))
            .gather(&state)
        + process("region", regions, &region, 12)
        + process("state", states, &state, 13);
    m.observe("y", d.vector("y"), normal(mean, sd.at(16)));
}

fn cholera(m: &Builder, d: &Data) {
    let [beta, gamma, xi, delta] = [("beta", 2.5), ("gamma", 1.0), ("xi", 25.0), ("delta", 1.0)]
        .map(|(name, s)| m.param(name, half_cauchy(s)));
    let (start, n) = (d.vector("y0"), d.count("N_t"));
    let path = m.ode(&start, 0.0, d.vector("t"), |_, y| {
        let infections = beta * y.at(3) / (y.at(3) + 1e6) * y.at(0);
        m.stack(&[
            -infections,
            infections - gamma * y.at(1),
            gamma * y.at(1),
            xi * y.at(1) - delta * y.at(3),
        ])
    });
    let s = m.concat(&[m.data([start[0]]), path.column(0)]);
    m.observe("stoi_hat", d.vector("stoi_hat"), poisson(s.slice(0..n) - s.slice(1..n + 1)));
    m.observe("B_hat", d.vector("B_hat"), log_normal(path.column(3).ln(), 0.15));
}

fn soil(m: &Builder, d: &Data) {
    let [k1, k2, a21, a12] =
        ["k1", "k2", "alpha21", "alpha12"].map(|name| m.param(name, half_normal(1.0)));
    let (share, sigma, total) = (
        m.param("gamma", beta(10.0, 1.0)),
        m.param("sigma", half_cauchy(1.0)),
        d.number("totalC_t0"),
    );
    let pools =
        m.ode(total * m.stack(&[share, 1.0 - share]), d.number("t0"), d.vector("ts"), |_, c| {
            m.stack(&[-k1 * c.at(0) + a12 * k2 * c.at(1), -k2 * c.at(1) + a21 * k1 * c.at(0)])
        });
    m.observe("eCO2mean", d.vector("eCO2mean"), normal(total - pools.row_sums(), sigma));
}

fn five_normals(m: &Builder, d: &Data) {
    let theta = m.param("theta", dirichlet([1.0; 5]));
    let (mu, sigma) =
        (m.params("mu", 5, normal(0.0, 10.0)), m.params("sigma", 5, uniform(0.0, 10.0)));
    m.observe(
        "y",
        d.vector("y"),
        mixture(theta, [0, 1, 2, 3, 4].map(|k| normal(mu.at(k), sigma.at(k)))),
    );
}

/// The renewal equation, a day at a time and as far as each country has data.
fn covid(m: &Builder, d: &Data) {
    let (countries, seeded) = (d.count("M"), d.count("N0"));
    let (x, f, deaths, interval) =
        (d.get::<Vec<Vec<Vec<f64>>>>("X"), d.rows("f"), d.rows("deaths"), d.vector("SI"));
    let seed = m.params("y", countries, exponential(1.0 / m.param("tau", exponential(0.03))));
    let phi = m.param("phi", half_normal(5.0));
    let mu = m.params(
        "mu",
        countries,
        normal(3.28, m.param("kappa", half_normal(0.5))).restricted(0.0, INF),
    );
    let alpha = m.params("alpha_hier", d.count("P"), gamma(0.1667, 1.0)) - 1.05f64.ln() / 6.0;
    let noise = m.params("ifr_noise", countries, normal(1.0, 0.1).restricted(0.0, INF));
    for c in 0..countries {
        let (first, days, people) =
            (d.index("EpidemicStart")[c], d.get::<Vec<usize>>("N")[c], d.vector("pop")[c]);
        let rt = mu.at(c) * (-m.matrix(&x[c][..days]).dot(alpha)).exp();
        let (mut cases, mut total) = (vec![seed.at(c); seeded], (seeded - 1) as f64 * seed.at(c));
        for t in seeded..days {
            total += cases[t - 1];
            let pressure =
                m.stack(&cases).dot(interval[..t].iter().rev().copied().collect::<Vec<_>>());
            cases.push((people - total) / people * rt.at(t) * pressure);
        }
        let delay: Vec<Vec<f64>> = (first..days)
            .map(|t| (0..days).map(|s| if s < t { f[t - s - 1][c] } else { 0.0 }).collect())
            .collect();
        let expected = noise.at(c) * m.matrix(&delay).dot(m.stack(&cases));
        m.observe(
            &format!("deaths{c}"),
            (first..days).map(|t| deaths[t][c]).collect::<Vec<_>>(),
            negative_binomial(expected, phi),
        );
    }
}

/// A Gaussian process along each row of a grid, with free correlations between the rows.
fn kronecker(m: &Builder, d: &Data) {
    let (n1, n2, x) = (d.count("n1"), d.count("n2"), m.data(d.vector("x1")));
    let [variance, noise] = ["var1", "sigma1"].map(|name| m.param(name, log_normal(0.0, 1.0)));
    let (bandwidth, factor) =
        (m.param("bw1", half_cauchy(2.5)), m.param("L", lkj_cholesky(n2, 2.0)));
    let along = variance * (-bandwidth * (x.reshape((n1, 1)) - x).square()).exp()
        + m.data(vec![1e-5; n1]).diagonal();
    let across = factor.dot(factor.transpose());
    m.observe("y", d.rows("y").concat(), m.kronecker_normal(0.0, across, along, noise.sqrt()));
}
