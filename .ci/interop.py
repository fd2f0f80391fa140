"""Compares what other programs make of the files of examples/export.rs with our own results."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import arviz as az
import cmdstanpy
import numpy as np
import pandas as pd
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

root = Path(sys.argv[1])


class Run:
    def __init__(self, name):
        self.folder, self.is_hamiltonian = root / name, name != "slice"
        self.results = json.loads((self.folder / "results.json").read_text())
        self.ours = pd.DataFrame(self.results["summary"]["rows"]).set_index("name")
        self.chains, self.draws = len(self.results["summary"]["draws"]), self.results["summary"]["draws"][0]
        self.stan_files = [str(self.folder / f"stan_{chain + 1}.csv") for chain in range(self.chains)]

    def agree(self, theirs, columns, tolerance):
        """`columns` maps their headings to ours."""
        assert sorted(theirs.index) == sorted(self.ours.index), theirs.index
        for their_name, our_name in columns.items():
            values = theirs.loc[self.ours.index, their_name].astype(float)
            # The last bit of the median decides whether the two middle draws tie in the folded R-hat.
            allowed = 1e-4 if our_name == "r_hat" else tolerance
            assert_allclose(values, self.ours[our_name], rtol=allowed, err_msg=their_name)


runs = [Run(name) for name in ["sample", "gibbs", "hmc", "slice"]]


def with_our_names(summary):
    summary = summary[~summary.index.str.endswith("__")]
    from_zero = lambda name: re.sub(r"(?<=[\[,])\d+", lambda n: str(int(n[0]) - 1), name)
    return summary.rename(index=lambda name: unquote(re.sub("__(?=[0-9A-F]{2})", "%", from_zero(name))))


def check_pandas():
    for run in runs:
        table = pd.read_csv(run.folder / "draws.csv")
        assert list(table.columns[: 2 + len(run.ours)]) == [".chain", ".iteration", *run.ours.index]
        assert table.groupby(".chain").size().tolist() == [run.draws] * run.chains
        run.agree(table[run.ours.index].describe().T, {"mean": "mean", "std": "sd", "50%": "median"}, 1e-9)


def check_arviz():
    for run in runs:
        fit = az.from_zarr(run.folder / "fit.zarr")
        summary = az.summary(fit, round_to="none")
        summary.index = [unquote(re.sub(r"(?<=\d), ", ",", name)) for name in summary.index]
        run.agree(summary, {name: name for name in ["mean", "sd", "ess_bulk", "r_hat", "mcse_mean", "mcse_sd"]}, 1e-6)
        if run.is_hamiltonian:
            assert fit.sample_stats["diverging"].dtype == bool
            assert fit.sample_stats["diverging"].sum() == run.results["divergences"]
            # A run that mixes kernels has no energy, and both sides must then say so. `hmc` always has one.
            ours = np.array(run.results["e_bfmi"], dtype=float)
            assert_allclose(np.ravel(az.bfmi(fit)["energy"]), ours, rtol=2 / run.draws)
            if run.folder.name == "hmc" or np.isfinite(ours).all():
                assert np.isfinite(ours).all()
                az.plot_energy(fit)


def check_arviz_with_model():
    run = runs[0]
    results, chains, draws = run.results, run.chains, run.draws
    fit = xr.open_datatree(run.folder / "fit.zarr", engine="zarr", consolidated=True).load()
    assert fit.posterior["gap"].shape == (chains, draws, 2, 3)
    assert list(fit.posterior_predictive.data_vars) == ["y"]
    assert fit.posterior_predictive["y"].shape == (chains, draws, 8)
    assert fit.predictions["y_new"].shape == (chains, draws, 2)
    assert not fit.sample_stats["reached_max_treedepth"].any()
    assert_array_equal(fit.observed_data["y"], [28, 8, -3, 7, -1, 1, 18, 12])
    table = pd.read_csv(run.folder / "draws.csv")
    assert_allclose(fit.posterior["gap"][:, :, 1, 0].values.ravel(), table["gap[1,0]"], rtol=1e-11)

    # ArviZ sizes the Pareto tail by one efficiency for the run, and we by one for each
    # observation; it rounds the length down, and we up. Given our lengths, it must agree exactly.
    assert_allclose(az.loo(fit, pointwise=True).elpd_i, results["elpd"], atol=0.01)
    efficiencies = az.ess(np.exp(fit.log_likelihood.dataset), method="mean", relative=True)
    for index, efficiency in enumerate(efficiencies["y"].values):
        length = int(np.ceil(3 * np.sqrt(chains * draws / efficiency)))
        # Our tail leaves out a repeated draw that ties with its cutoff.
        ratios = np.sort(-fit.log_likelihood["y"].values[:, :, index].ravel())
        length = np.sum(ratios > ratios[-length - 1])
        loo = az.loo(fit, pointwise=True, reff=9 * chains * draws / (length + 0.5) ** 2)
        assert_allclose(loo.elpd_i[index], results["elpd"][index], atol=1e-8)
        assert_allclose(loo.pareto_k[index], results["pareto_k"][index], atol=1e-6)


def check_unequal_chains():
    fit = az.from_zarr(root / "unequal.zarr")
    assert az.summary(fit, round_to="none")["mean"].tolist() == [49.5]
    assert_array_equal(fit.posterior_rest["x"].sel(chain=1), np.arange(100, 120))


def check_labels():
    fit, table = az.from_zarr(root / "labelled.zarr"), pd.read_csv(root / "labelled.csv")
    rate = fit.posterior["rate"]
    assert rate.dims == ("chain", "draw", "town", "year")
    assert rate["year"].values.tolist() == ["2025", "2026"]
    assert_allclose(rate.sel(town="Zürich [2]", year="2025").values.ravel(), table['rate["Zürich [2]",2025]'])
    assert "rate[Ely, Cambs, 2026]" in az.summary(fit).index
    assert np.isnan(fit.observed_data["cases"].sel(town="Ely, Cambs", year="2026"))
    assert az.loo(fit).n_data_points == 3


def check_stansummary():
    for run in runs:
        output = run.folder / "stansummary.txt"
        options = ["--sig_figs=15", "--percentiles=2.5,50,97.5", f"--csv_filename={output}"]
        program = Path(os.environ["CMDSTAN"]) / "bin" / "stansummary"
        subprocess.run([program, *options, *run.stan_files], check=True, stdout=subprocess.DEVNULL)
        summary = with_our_names(pd.read_csv(output, comment="#", index_col="name"))
        estimates = {"Mean": "mean", "StdDev": "sd", "2.5%": "lower", "50%": "median", "97.5%": "upper"}
        run.agree(summary, estimates | {"R_hat": "r_hat"}, 1e-6)
        # Stan ends the sum of autocorrelations a little differently.
        run.agree(summary, {"ESS_bulk": "ess_bulk"}, 0.01)


def check_cmdstanpy():
    load = getattr(cmdstanpy, "from_output_files", cmdstanpy.from_csv)
    for run in runs:
        fit = load(run.folder if load is not cmdstanpy.from_csv else run.stan_files)
        assert fit.draws().shape[:2] == (run.draws, run.chains)
        run.agree(with_our_names(fit.draws_pd().describe().T), {"mean": "mean", "std": "sd"}, 1e-9)
        assert_allclose(fit.stan_variable("z")[:, 7].mean(), run.ours.loc["z[7]", "mean"])


checks = [check_pandas, check_arviz, check_arviz_with_model, check_unequal_chains, check_labels, check_stansummary, check_cmdstanpy]
for check in checks:
    if check.__name__ in sys.argv[2:] or not sys.argv[2:]:
        check()
        print(check.__name__, "passed")
