"""Prints the cost of a gradient beside stanli's fast mode, and of a Gaussian process beside LAPACK.

Needs `pip install stanli scipy`. For whole posteriors it needs ERGODIC_HARD, and the first argument is the built `peers` program.
For the rows of each family, the arguments are `--families` and the built `model` benchmark. Any names to keep to come last.
"""

import json
import os
import re
import subprocess
import sys
import time

os.environ["OPENBLAS_NUM_THREADS"] = "1"
import numpy
import stanli
from scipy.linalg import lapack

SPLINE = "vector[Ks{0}] b{0}; vector[knots{0}_1] z{0}; real<lower=0> s{0}; real a{0};"
SMOOTH = "a{0} + Xs{0} * b{0} + Zs{0}_1_1 * (s{0} * z{0})"
FACTORS = ["age", "edu", "age_edu", "state", "region_full"]
RATE = "vector rate(real time, vector z, vector t) { return [(t[1] - t[2] * z[2]) * z[1], (t[4] * z[1] - t[3]) * z[2]]'; }"

# The parameters and the model of each, spelt as in tests/reference/hard.rs.
PROGRAMS = {
    "radon_mn": (
        "real mu; real<lower=0> s; real<lower=0> sigma; vector[2] b; vector[J] a;",
        """mu ~ normal(0, 10); s ~ normal(0, 1); sigma ~ normal(0, 1); b ~ normal(0, 10); a ~ normal(mu, s);
        log_radon ~ normal(a[county_idx] + b[1] * log_uppm + b[2] * floor_measure, sigma);""",
    ),
    "radon_all": (
        "vector[2] mu; vector<lower=0>[3] s; vector[J] a; vector[J] b;",
        """mu ~ normal(0, 10); s ~ normal(0, 1); a ~ normal(mu[1], s[1]); b ~ normal(mu[2], s[2]);
        log_radon ~ normal(a[county_idx] + b[county_idx] .* floor_measure, s[3]);""",
    ),
    "election88": (
        "vector[5] b; vector<lower=0, upper=100>[5] s;" + "".join(f"vector[n_{f}] e_{f};" for f in FACTORS),
        "b ~ normal(0, 100);"
        + "".join(f"e_{f} ~ normal(0, s[{k + 1}]);" for k, f in enumerate(FACTORS))
        + "y ~ bernoulli_logit(b[1] + b[2] * black + b[3] * female + b[4] * v_prev_full + b[5] * (female .* black)"
        + "".join(f" + e_{f}[{f}]" for f in FACTORS)
        + ");",
    ),
    "seeds_data": (
        "vector[4] a; real<lower=0> s; vector[I] c;",
        """a ~ normal(0, 1); s ~ cauchy(0, 1); c ~ normal(0, s);
        n ~ binomial_logit(N, a[1] + a[2] * x1 + a[3] * x2 + a[4] * (x1 .* x2) + c - mean(c));""",
    ),
    "GLMM_Poisson_data": (
        "real<lower=-20, upper=20> a; vector<lower=-10, upper=10>[3] b; real<lower=0, upper=5> s; vector[n] e;",
        "e ~ normal(0, s); C ~ poisson_log(a + b[1] * year + b[2] * square(year) + b[3] * (square(year) .* year) + e);",
    ),
    "uk_drivers": (
        """vector<lower=mean(y) - 3 * sd(y), upper=mean(y) + 3 * sd(y)>[n] level; vector[n] season;
        vector[2] b; positive_ordered[3] s;""",
        "s ~ student_t(4, 0, 1); target += normal_lpdf("
        + " + ".join(f"season[{k + 1}:n - {11 - k}]" for k in range(12))
        + """ | 0, s[1]); level[2:n] ~ normal(level[1:n - 1], s[2]);
        y ~ normal(level + season + b[1] * x + b[2] * w, s[3]);""",
    ),
    "traffic_accident_nyc": (
        "real a; real<lower=0> s; real<lower=0, upper=1> rho; vector[N] theta; vector[N] phi;",
        """a ~ normal(0, 1); s ~ normal(0, 1); rho ~ beta(0.5, 0.5); theta ~ normal(0, 1);
        target += -0.5 * dot_self(phi[node1] - phi[node2]); sum(phi) ~ normal(0, 0.001 * N);
        y ~ poisson_log(log(E) + a + s * (sqrt(1 - rho) * theta + sqrt(rho / scaling_factor) * phi));""",
    ),
    "irt_2pl": (
        "vector<lower=0>[3] s; vector[J] theta; vector<lower=0>[I] a; real mu; vector[I] b;",
        """s ~ cauchy(0, 2); theta ~ normal(0, s[1]); a ~ lognormal(0, s[2]); mu ~ normal(0, 5); b ~ normal(mu, s[3]);
        for (i in 1:I) y[i] ~ bernoulli_logit(a[i] * (theta - b[i]));""",
    ),
    "ovarian": (
        "real a; vector[d] z; real<lower=0> tau; vector<lower=0>[d] lambda; real<lower=0> caux;",
        """real slab = square(slab_scale) * caux; a ~ normal(0, scale_icept); z ~ normal(0, 1);
        tau ~ student_t(nu_global, 0, 2 * scale_global); lambda ~ student_t(nu_local, 0, 1);
        caux ~ inv_gamma(slab_df / 2.0, slab_df / 2.0);
        y ~ bernoulli_logit_glm(x, a, z .* sqrt(slab * square(lambda) ./ (slab + square(tau) * square(lambda))) * tau);""",
    ),
    "mcycle_splines": (
        SPLINE.format("") + SPLINE.format("_sigma"),
        f"""a ~ student_t(3, -13, 36); a_sigma ~ student_t(3, 0, 10); z ~ normal(0, 1); z_sigma ~ normal(0, 1);
        s ~ student_t(3, 0, 36); s_sigma ~ student_t(3, 0, 36);
        Y ~ normal({SMOOTH.format("")}, exp({SMOOTH.format("_sigma")}));""",
    ),
    "bball_drive_event_0": (
        "array[2] simplex[2] theta; positive_ordered[2] phi; positive_ordered[2] lambda;",
        """vector[2] f; array[2] vector[2] moves = log(theta); vector[2] rates = log(phi) + log(lambda);
        for (k in 1:2) theta[k] ~ dirichlet(alpha[k]');
        phi ~ normal([0, 3]', 1); lambda ~ normal([0, 3]', 1); f = rates - phi * u[1] - lambda * v[1];
        for (t in 2:N) f = [log_sum_exp(f[1] + moves[1, 1], f[2] + moves[2, 1]),
            log_sum_exp(f[1] + moves[1, 2], f[2] + moves[2, 2])]' + rates - phi * u[t] - lambda * v[t];
        target += log_sum_exp(f);""",
    ),
    "hudson_lynx_hare": (
        "vector<lower=0>[4] t; vector<lower=0>[2] start; vector<lower=0>[2] s;",
        """array[N] vector[2] z = ode_rk45_tol(rate, start, 0, to_array_1d(ts), 1e-6, 1e-6, 10000, t);
        t ~ normal([1, 0.05, 1, 0.05]', [0.5, 0.05, 0.5, 0.05]');
        start ~ lognormal(log(10), 1); s ~ lognormal(-1, 1); y_init ~ lognormal(log(start), s);
        for (i in 1:N) y[i] ~ lognormal(log(z[i]), s);""",
    ),
    "three_men1": (
        "array[M] simplex[2] theta; array[2] simplex[V] phi;",
        """array[M] vector[2] a = log(theta); array[2] vector[V] b = log(phi);
        for (i in 1:N) target += log_sum_exp(a[doc[i], 1] + b[1, w[i]], a[doc[i], 2] + b[2, w[i]]);""",
    ),
}
REAL_COLUMNS = {"floor_measure", "black", "female", "x1", "x2", "E", "alpha", "y_init", "ts", "Xs", "Xs_sigma"}


# The regressions of benches/model/families.rs, each as a distribution of Stan's and its arguments.
WITH_TAILS = {
    "normal": ("normal", "eta, s"),
    "student_t": ("student_t", "4 * s, eta, s"),
    "cauchy": ("cauchy", "eta, s"),
    "laplace": ("double_exponential", "eta, s"),
    "logistic": ("logistic", "eta, s"),
    "log_normal": ("lognormal", "eta, s"),
    "exponential": ("exponential", "exp(eta)"),
    "gamma": ("gamma", "2 * s, exp(eta)"),
    "inverse_gamma": ("inv_gamma", "2 * s, exp(eta)"),
    "weibull": ("weibull", "s, exp(eta)"),
    "beta": ("beta", "5 * s * inv_logit(eta), 5 * s * inv_logit(-eta)"),
    "binomial_logit": ("binomial", "10, inv_logit(eta)"),
    "poisson_log": ("poisson", "exp(eta + 1)"),
    "negative_binomial": ("neg_binomial_2", "exp(eta + 1), 3 * s"),
}
ZERO = "real p = s / (s + 4);"
REGRESSIONS = {name: f"y ~ {family}({arguments});" for name, (family, arguments) in WITH_TAILS.items()} | {
    "binomial_logit": "y ~ binomial_logit(10, eta);",
    "poisson_log": "y ~ poisson_log(eta + 1);",
    "negative_binomial": "y ~ neg_binomial_2_log(eta + 1, 3 * s);",
    "half_normal": "y ~ normal(0, exp(eta));",
    "von_mises": "y ~ von_mises(eta, 3 * s);",
    "bernoulli_logit": "y ~ bernoulli_logit(eta);",
    "probit": "y ~ bernoulli(Phi(eta));",
    "beta_binomial": "y ~ beta_binomial(10, 5 * s * inv_logit(eta), 5 * s * inv_logit(-eta));",
    "ordered_logistic": "y ~ ordered_logistic(eta, s * [-1, 0, 1, 2]');",
    "ordered_probit": "y ~ ordered_probit(eta, s * [-1, 0, 1, 2]');",
    "categorical_logit": "vector[4] c = s * [-1, 0, 1, 2]'; for (i in 1:N) y[i] ~ categorical_logit(eta[i] * c);",
    "power": "y ~ normal(pow(square(eta) + 1, s), 1);",
    "normal in a range": "y ~ normal(eta, s) T[-1, 2];",
    "zero-inflated poisson": ZERO
    + """for (i in zeros) target += log_sum_exp(log(p), log1m(p) - exp(eta[i] + 1));
    target += size(others) * log1m(p); y[others] ~ poisson_log(eta[others] + 1);""",
    "poisson hurdle": ZERO
    + """target += size(zeros) * log(p) + size(others) * log1m(p) - sum(log1m_exp(-exp(eta[others] + 1)));
    y[others] ~ poisson_log(eta[others] + 1);""",
    "log_normal hurdle": ZERO
    + "target += size(zeros) * log(p) + size(others) * log1m(p); y[others] ~ lognormal(eta[others], s);",
    "normal mixture": "for (i in 1:N) target += log_mix(0.3, normal_lpdf(y[i] | eta[i], s), normal_lpdf(y[i] | -eta[i], 1));",
    "weighted bernoulli_logit": "for (i in 1:N) target += abs(x[i]) * bernoulli_logit_lpmf(y[i] | eta[i]);",
}
for name, (family, arguments) in WITH_TAILS.items():
    REGRESSIONS[f"truncated {name}"] = REGRESSIONS[name] + f"target += -{family}_lccdf(before | {arguments});"
    REGRESSIONS[f"censored {name}"] = (
        re.sub(r"\b(y|eta)\b", r"\1[seen]", REGRESSIONS[name])
        + f"target += {family}_lccdf(before | {arguments.replace('eta', 'eta[cut]')});"
    )


def declaration(data_set, name, value):
    array = numpy.array(value)
    is_whole = array.dtype.kind == "i" and name not in REAL_COLUMNS and (data_set, name) != ("uk_drivers", "w")
    sizes = ", ".join(map(str, array.shape))
    if is_whole:
        return f"array[{sizes}] int {name};" if array.ndim else f"int {name};"
    return [f"real {name};", f"vector[{sizes}] {name};", f"matrix[{sizes}] {name};"][array.ndim]


def least_microseconds(job):
    least, started = float("inf"), time.perf_counter()
    while time.perf_counter() - started < 0.5:
        clock = time.perf_counter()
        job()
        least = min(least, time.perf_counter() - clock)
    return 1e6 * least


def stanli_cost(name):
    with open(f"{os.environ['ERGODIC_HARD']}/data/{name}.json") as file:
        data = json.load(file)
    declarations = "".join(declaration(name, *item) for item in data.items())
    parameters, statements = PROGRAMS[name]
    code = f"functions {{ {RATE} }} data {{ {declarations} }} parameters {{ {parameters} }} model {{ {statements} }}"
    model = stanli.Model(stan_code=code, data=data, fast_math=True)
    position = 0.1 * numpy.sin(numpy.arange(model.n_unconstrained)) - 1
    return least_microseconds(lambda: model.log_prob_grad(position))


def lapack_cost(points):
    x = 10 * numpy.arange(points) / points
    squares, y = numpy.asfortranarray((x[:, None] - x) ** 2), numpy.sin(x)

    def gradient():
        kernel = numpy.exp(squares * -3.7)
        covariance = 0.13 * kernel
        covariance[numpy.diag_indices(points)] += 0.13
        factor, _ = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
        weights, _ = lapack.dpotrs(factor, y, lower=True)
        inverse, _ = lapack.dpotri(factor, lower=True, overwrite_c=True)
        slopes = [kernel, kernel * squares]
        return [weights @ slope @ weights - 2 * numpy.vdot(inverse.T, slope.T) for slope in slopes], inverse.trace()

    return least_microseconds(gradient)


def ours(name):
    printed = subprocess.run([sys.argv[1], "--gradients", name], check=True, capture_output=True, text=True)
    return float(printed.stdout.split()[1])


def regression_costs(program, name):
    """The nanoseconds for each row, ours and stanli's, and whether the two gradients agree."""
    printed = subprocess.run([program, "families", "--json", name], check=True, capture_output=True, text=True)
    own = json.loads(printed.stdout)
    x, y, limit = numpy.array(own["data"]["x"]), numpy.array(own["data"]["y"]), own["data"]["limit"]
    is_count = bool((y == y.round()).all())
    rows = numpy.arange(1, len(y) + 1)
    data = {"N": len(y), "x": x, "y": y, "before": limit}
    if is_count:
        # Stan counts classes from 1, and its upper tail leaves out the limit.
        data |= {"y": y.astype(int) + name.startswith(("ordered", "categorical")), "before": int(limit) - 1}
    data |= {"seen": rows[y < limit], "cut": rows[y >= limit], "zeros": rows[y == 0], "others": rows[y != 0]}
    data = {key: numpy.array(value).tolist() for key, value in data.items() if numpy.size(value)}
    declarations = "".join(declaration(name, *item) for item in data.items())
    code = f"""data {{ {declarations} }} parameters {{ real a; real b; real<lower=0> s; }}
        model {{ vector[N] eta = b * (x + a); {REGRESSIONS[name]} }}"""
    model, position = stanli.Model(stan_code=code, data=data, fast_math=True), numpy.array(own["position"])
    # Some of its slopes, as that of a gamma tail by the shape, have only three digits.
    agrees = numpy.allclose(model.log_prob_grad(position)[1], own["gradient"], rtol=1e-3, atol=1e-3)
    cost = least_microseconds(lambda: model.log_prob_grad(position)) - calling
    return own["cost"], 1000 * cost / len(y), agrees


def print_families(program, names):
    print("| ns for each row | ergodic | stanli | stanli / ergodic |\n|---|--:|--:|--:|")
    for name in names or REGRESSIONS:
        own, theirs, agrees = regression_costs(program, name)
        note = "" if agrees else " (the gradients differ)"
        print(f"| {name}{note} | {own:.3g} | {theirs:.3g} | {theirs / own:.1f} |", flush=True)


def print_posteriors(names):
    peers = {name: lambda name=name: stanli_cost(name) - calling for name in PROGRAMS}
    peers |= {f"gp_{points}": lambda points=points: lapack_cost(points) for points in (300, 1000)}
    print("| µs for a gradient | ergodic | peer | peer / ergodic |\n|---|--:|--:|--:|")
    for name in names or peers:
        own, theirs = ours(name), peers[name]()
        print(f"| {name} | {own:.3g} | {theirs:.3g} | {theirs / own:.2f} |", flush=True)


# What calling stanli from Python costs is not its own.
empty, origin = stanli.Model(stan_code="parameters { real x; } model { x ~ normal(0, 1); }"), numpy.zeros(1)
calling = least_microseconds(lambda: empty.log_prob_grad(origin))
if sys.argv[1] == "--families":
    print_families(sys.argv[2], sys.argv[3:])
else:
    print_posteriors(sys.argv[2:])
