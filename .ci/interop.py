"""Compares what other programs make of the files of examples/export.rs with our own results."""

import json
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import arviz as az
import numpy as np
import pandas as pd
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

folder, stansummary = Path(sys.argv[1]), sys.argv[2]
results = json.loads((folder / "results.json").read_text())
ours = pd.DataFrame(results["summary"]["rows"]).set_index("name")
chains, draws = len(results["summary"]["draws"]), results["summary"]["draws"][0]


def agree(theirs, columns, tolerance):
    """`columns` maps their headings to ours."""
    assert sorted(theirs.index) == sorted(ours.index), theirs.index
    for their_name, our_name in columns.items():
        values = theirs.loc[ours.index, their_name].astype(float)
        # The last bit of the median decides whether the two middle draws tie in the folded R-hat.
        allowed = 1e-4 if our_name == "r_hat" else tolerance
        assert_allclose(values, ours[our_name], rtol=allowed, err_msg=their_name)


def check_pandas():
    table = pd.read_csv(folder / "draws.csv")
    assert list(table.columns[: 2 + len(ours)]) == ["chain", "draw", *ours.index]
    assert table.groupby("chain").size().tolist() == [draws] * chains
    assert table["divergent__"].sum() == results["divergences"]
    agree(table[ours.index].describe().T, {"mean": "mean", "std": "sd", "50%": "median"}, 1e-9)


def check_arviz():
    fit = xr.open_datatree(folder / "fit.zarr", engine="zarr", consolidated=True).load()
    assert az.from_zarr(folder / "fit.zarr").identical(fit)
    assert fit.posterior["gap"].shape == (chains, draws, 2, 3)
    assert fit.posterior_predictive["y"].shape == (chains, draws, 8)
    assert_array_equal(fit.observed_data["y"], [28, 8, -3, 7, -1, 1, 18, 12])
    table = pd.read_csv(folder / "draws.csv")
    assert_allclose(fit.posterior["gap"][:, :, 1, 0].values.ravel(), table["gap[1,0]"], rtol=1e-11)

    summary = az.summary(fit, round_to="none")
    summary.index = [unquote(re.sub(r"(?<=\d), ", ",", name)) for name in summary.index]
    same = ["mean", "sd", "ess_bulk", "r_hat", "mcse_mean", "mcse_sd"]
    agree(summary, {name: name for name in same}, 1e-6)

    assert fit.sample_stats["diverging"].dtype == bool
    assert fit.sample_stats["diverging"].sum() == results["divergences"]
    assert_allclose(np.ravel(az.bfmi(fit)["energy"]), results["e_bfmi"], rtol=2 / draws)

    # ArviZ sizes the Pareto tail by one efficiency for the run, and we by one for each
    # observation; it rounds the length down, and we up. Given our lengths, it must agree exactly.
    assert_allclose(az.loo(fit, pointwise=True).elpd_i, results["elpd"], atol=0.01)
    efficiencies = az.ess(np.exp(fit.log_likelihood.dataset), method="mean", relative=True)
    for index, efficiency in enumerate(efficiencies["y"].values):
        length = np.ceil(3 * np.sqrt(chains * draws / efficiency))
        loo = az.loo(fit, pointwise=True, reff=9 * chains * draws / (length + 0.5) ** 2)
        assert_allclose(loo.elpd_i[index], results["elpd"][index], atol=1e-8)
        assert_allclose(loo.pareto_k[index], results["pareto_k"][index], atol=1e-6)


def check_labels():
    fit, table = az.from_zarr(folder / "labelled.zarr"), pd.read_csv(folder / "labelled.csv")
    rate = fit.posterior["rate"]
    assert rate.dims == ("chain", "draw", "town", "year")
    assert rate["year"].values.tolist() == ["2025", "2026"]
    assert_allclose(rate.sel(town="Zürich [2]", year="2025").values.ravel(), table['rate["Zürich [2]",2025]'])
    assert "rate[Ely, Cambs, 2026]" in az.summary(fit).index
    assert np.isnan(fit.observed_data["cases"].sel(town="Ely, Cambs", year="2026"))
    assert az.loo(fit).n_data_points == 3


def check_stan():
    files = [folder / f"stan_{chain + 1}.csv" for chain in range(chains)]
    output = folder / "stansummary.csv"
    options = ["--sig_figs=15", "--percentiles=2.5,50,97.5", f"--csv_filename={output}"]
    subprocess.run([stansummary, *options, *files], check=True, stdout=subprocess.DEVNULL)
    summary = pd.read_csv(output, comment="#", index_col="name")
    summary = summary[~summary.index.str.endswith("__")]
    from_zero = lambda name: re.sub(r"(?<=[\[,])\d+", lambda n: str(int(n[0]) - 1), name)
    summary.index = [unquote(from_zero(name)) for name in summary.index]
    estimates = {"Mean": "mean", "StdDev": "sd", "2.5%": "lower", "50%": "median", "97.5%": "upper"}
    agree(summary, estimates | {"R_hat": "r_hat"}, 1e-6)
    # Stan ends the sum of autocorrelations a little differently.
    agree(summary, {"ESS_bulk": "ess_bulk"}, 0.01)


for check in [check_pandas, check_arviz, check_labels, check_stan]:
    check()
    print(check.__name__, "passed")
