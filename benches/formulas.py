"""Times Bambi with nutpie from a file to a summary, beside `formulas.rs`, and compares their posterior means.

Needs `pip install bambi nutpie 'matplotlib<3.11'`, and ERGODIC_REGRESSIONS. Arguments choose among the data sets.
Bambi is given the priors that we print, so both sample one posterior. Each of its fits has a new process and empty
caches. Starting Python and importing are not charged. It fails if a mean differs by over four Monte Carlo errors.
"""

import json
import os
import re
import subprocess
import sys
import tempfile

# Bambi has no correlated effects, so our side has `||`. Its `psi` is the chance of no extra zero.
MODELS = {
    # It has no log-normal family, so the log of the time is normal. Our priors hold at the mean age.
    "kidney": ("gaussian", ["censored(log_time, side) ~ centred_age * sex + disease + (1 + age | id)"]),
    "epil": ("negativebinomial", ["y ~ lbase + period + (1 + period | subject)"]),
    "Orthodont": ("t", ["distance ~ age + Sex + (1 + age | Subject)"]),
    "grouseticks": (
        "zero_inflated_negativebinomial",
        ["TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | LOCATION)", "psi ~ cHEIGHT + (1 | LOCATION)"],
    ),
    "bioChemists": ("hurdle_negativebinomial", ["art ~ fem + mar + kid5 + phd + ment"]),
    # It has no counts, so each row is repeated.
    "housing": ("cumulative", ["Sat ~ Infl + Type + Cont"]),
}
FACTORS = "sex disease id subject Sex Subject YEAR BROOD LOCATION fem mar Infl Type Cont".split()
GRADES = ["Low", "Medium", "High"]
FAMILY_PARAMETERS = {"sigma": "sigma", "nu": "nu", "shape": "alpha", "hu": "psi"}
DISTRIBUTIONS = {
    "normal": ("Normal", "mu", "sigma"),
    "half_student_t": ("HalfStudentT", "nu", "sigma"),
    "log_normal": ("LogNormal", "mu", "sigma"),
    "gamma": ("Gamma", "alpha", "beta"),
    "beta": ("Beta", "alpha", "beta"),
}
MOST_ERRORS = 4


def processor_time():
    """The seconds of this process and of its compilers. Waiting for a disk or for a core is not charged."""
    return sum(os.times()[:4])


def read(data_set):
    import numpy
    import pandas

    table = pandas.read_csv(f"{os.environ['ERGODIC_REGRESSIONS']}/{data_set}.csv")
    if data_set == "kidney":
        table["log_time"] = numpy.log(table.time)
        table["side"] = pandas.Categorical(numpy.where(table.status == 0, "right", "none"))
        table["centred_age"] = table.age - table.age.mean()
    if data_set == "housing":
        table = table.loc[table.index.repeat(table.Freq)].reset_index(drop=True)
        table["Sat"] = pandas.Categorical(table.Sat, GRADES, ordered=True)
    return table.astype({name: "category" for name in FACTORS if name in table})


def locate(name, table):
    """Bambi's component, term and level for one of our parameters, and whether it is a group's sd."""
    if name in FAMILY_PARAMETERS:
        return None, FAMILY_PARAMETERS[name], None, False
    variable, _, label = name.rstrip("]").partition("[")
    component = "psi" if "_zi" in variable else None
    variable = variable.replace("_zi", "")
    if variable == "cutpoint":
        return None, "threshold", GRADES.index(label.split("|")[0]) if label else None, False
    if variable.startswith("sd_"):
        return component, f"{label.replace('Intercept', '1')}|{variable[3:]}", None, True
    term, level = label or variable, None
    if "centred_age" in table:
        term = term.replace("age", "centred_age")
    for factor in (factor for factor in FACTORS if factor in table):
        for place, value in enumerate(table[factor].cat.categories[1:]):
            if term.endswith(f"{factor}{value}"):
                term, level = term.removesuffix(str(value)), place
    return component, term, level, False


def priors_like(printed, table):
    """Bambi's form of the priors in one of our printed models."""
    import bambi
    import numpy
    import pymc

    terms = {}
    for name, kind, arguments in re.findall(r"^  (\S+) +~ (\w+)\((.*?)\)", printed, re.MULTILINE):
        component, term, _, is_sd = locate(name, table)
        terms.setdefault((component, term, kind, is_sd), []).append([float(x) for x in arguments.split(",")])
    priors = {}
    for (component, term, kind, is_sd), levels in terms.items():
        distribution, *names = DISTRIBUTIONS[kind]
        arguments = dict(zip(names, levels[0] if len(levels) == 1 else numpy.transpose(levels)))
        if term == "threshold":
            arguments.update(transform=pymc.distributions.transforms.ordered, initval=numpy.array([-1.0, 1.0]))
        prior = bambi.Prior(distribution, **arguments)
        owner = priors.setdefault(component, {}) if component else priors
        owner[term] = bambi.Prior("Normal", mu=0, sigma=prior) if is_sd else prior
    return priors


def draws_of(name, posterior, table):
    """Bambi's draws of one of our parameters, by chain."""
    component, term, level, is_sd = locate(name, table)
    draws = posterior[(f"{component}_" if component else "") + term + ("_sigma" if is_sd else "")].values
    if draws.ndim == 3:
        draws = draws[:, :, level]
    if "centred_age" in table and name in ("b[Intercept]", "b[sex2]"):
        slope = "b[age]" if name == "b[Intercept]" else "b[age:sex2]"
        return draws - table.age.mean() * draws_of(slope, posterior, table)
    if name == "hu":
        return 1 - draws
    return -draws if component and not is_sd else draws


def fit(ours):
    """Bambi's seconds with and without compiling, its least ESS, and how far its means are from ours."""
    import arviz
    import bambi
    import nutpie

    family, formulas = MODELS[ours["data_set"]]
    sampling, sample = [], nutpie.sample

    def timed_sample(*arguments, **options):
        began = processor_time()
        trace = sample(*arguments, **options)
        sampling.append(processor_time() - began)
        return trace

    nutpie.sample = timed_sample
    began = processor_time()
    table = read(ours["data_set"])
    model = bambi.Model(bambi.Formula(*formulas), table, family=family, priors=priors_like(ours["model"], table))
    before_fit = processor_time()
    trace = model.fit(inference_method="nutpie", chains=4, cores=1, draws=1000, random_seed=1, progressbar=False)
    after_fit = processor_time()
    str(arviz.summary(trace))
    whole = processor_time() - began

    sizes, errors = [], {}
    for row in ours["rows"]:
        draws = draws_of(row["name"], trace.posterior, table)
        sizes += [float(arviz.ess(draws, method=method)) for method in ("bulk", "tail")]
        error = (float(arviz.mcse(draws).item()) ** 2 + row["mcse_mean"] ** 2) ** 0.5
        errors[row["name"]] = abs(float(draws.mean()) - row["mean"]) / error
    return {
        "with_compiling": whole,
        "without_compiling": whole - (after_fit - before_fit) + sampling[0],
        "ess": min(sizes),
        "divergences": int(trace.sample_stats.diverging.sum()),
        "errors": errors,
    }


def fit_with_empty_caches(ours):
    with tempfile.TemporaryDirectory() as cache:
        variables = {"PYTENSOR_FLAGS": f"base_compiledir={cache}", "NUMBA_CACHE_DIR": cache}
        return output_of([sys.executable, __file__, "--fit", json.dumps(ours)], os.environ | variables)[-1]


def output_of(command, variables=None):
    """The lines of JSON that a command prints."""
    text = subprocess.run(command, env=variables, stdout=subprocess.PIPE, text=True, check=True).stdout
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


def main(data_sets):
    print("| Data | ergodic | Bambi | Ratio | Bambi without compiling | Ratio | Our least ESS | Bambi's | Its divergences | Largest difference |")
    print("|---" + "|--:" * 9 + "|")
    differing = []
    for ours in output_of(["cargo", "bench", "--quiet", "--bench", "formulas", "--", "json"]):
        if ours["data_set"] not in data_sets:
            continue
        theirs = fit_with_empty_caches(ours)
        cells = [ours["data_set"], f"{ours['seconds']:.3f} s"]
        for seconds in (theirs["with_compiling"], theirs["without_compiling"]):
            cells += [f"{seconds:.1f} s", f"{seconds / ours['seconds']:.0f}"]
        errors = theirs["errors"]
        cells += [f"{ours['ess']:.0f}", f"{theirs['ess']:.0f}", str(theirs["divergences"]), f"{max(errors.values()):.1f}"]
        print(f"| {' | '.join(cells)} |", flush=True)
        differing += [f"{name} of {ours['data_set']}" for name in errors if not errors[name] < MOST_ERRORS]
    if differing:
        sys.exit(f"These means differ: {', '.join(differing)}")


if sys.argv[1:2] == ["--fit"]:
    print(json.dumps(fit(json.loads(sys.argv[2]))))
else:
    main(sys.argv[1:] or MODELS)
