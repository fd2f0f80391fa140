"""Prints the least ESS for each second of PyMC with nutpie on three slow posteriors.

Needs `pip install pymc nutpie`, and ERGODIC_HARD. Compiling is timed apart, and not charged.
"""

import json
import os
import time

import arviz
import numpy
import nutpie
import pymc


def radon_all(d):
    county = d["county_idx"] - 1
    a, b = (pymc.Normal(x, pymc.Normal(f"mu_{x}", 0, 10), pymc.HalfNormal(f"s_{x}", 1), shape=int(d["J"])) for x in "ab")
    pymc.Normal("y", a[county] + b[county] * d["floor_measure"], pymc.HalfNormal("sigma", 1), observed=d["log_radon"])


def seeds_data(d):
    a, c = pymc.Normal("a", shape=4), pymc.Normal("c", 0, pymc.HalfCauchy("sigma", 1), shape=int(d["I"]))
    score = a[0] + a[1] * d["x1"] + a[2] * d["x2"] + a[3] * d["x1"] * d["x2"] + c - c.mean()
    pymc.Binomial("y", d["N"], logit_p=score, observed=d["n"])


def traffic_accident_nyc(d):
    areas, rho = int(d["N"]), pymc.Beta("rho", 0.5, 0.5)
    theta, phi = pymc.Normal("theta", shape=areas), pymc.Flat("phi", shape=areas)
    steps = phi[d["node1"] - 1] - phi[d["node2"] - 1]
    pymc.Potential("field", -0.5 * (steps**2).sum() - 0.5 * (phi.sum() / (0.001 * areas)) ** 2)
    effect = (1 - rho) ** 0.5 * theta + (rho / d["scaling_factor"]) ** 0.5 * phi
    risk = pymc.math.exp(pymc.Normal("a") + pymc.HalfNormal("sigma", 1) * effect)
    pymc.Poisson("y", d["E"] * risk, observed=d["y"])


for define in (radon_all, seeds_data, traffic_accident_nyc):
    with open(f"{os.environ['ERGODIC_HARD']}/data/{define.__name__}.json") as file, pymc.Model() as model:
        define({name: numpy.array(value) for name, value in json.load(file).items()})
    started = time.perf_counter()
    compiled = nutpie.compile_pymc_model(model)
    compiling, started = time.perf_counter() - started, time.perf_counter()
    fit = nutpie.sample(compiled, chains=4, cores=1, draws=1000, seed=1, progress_bar=False)
    seconds, names = time.perf_counter() - started, [x.name for x in model.free_RVs]
    ess = min(float(x.min()) for kind in ("bulk", "tail") for x in arviz.ess(fit, var_names=names, method=kind).values())
    print(f"{define.__name__}: {ess / seconds:.3g} a second, after {compiling:.0f} s of compiling", flush=True)
