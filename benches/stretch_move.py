"""Prints emcee's evaluations for each effective draw on the skewed targets of tests/samplers.

Needs `pip install emcee arviz`. Warm-up is charged only until the walkers have spread out.
"""

import arviz
import emcee
import numpy

for dimension in (5, 20):

    def log_density(x):
        steps = x - 0.8 * numpy.pad(x, ((0, 0), (1, 0)))[:, :-1]
        return (5 * steps - numpy.exp(steps)).sum(axis=1)

    walkers, warmup, draws, costs = 4 * dimension, 100 * dimension, 1000 * dimension, []
    for seed in range(5):
        numpy.random.seed(seed)
        sampler = emcee.EnsembleSampler(walkers, dimension, log_density, vectorize=True)
        sampler.run_mcmc(numpy.random.uniform(-1, 1, (walkers, dimension)), warmup + draws)
        chains = sampler.get_chain(discard=warmup, thin=dimension).transpose(2, 1, 0)
        ess = min(float(arviz.ess(chain, method="bulk")) for chain in chains)
        costs.append(walkers * (warmup + draws) / ess)
    print(f"skewed, d = {dimension}: emcee {emcee.__version__} {numpy.median(costs):.0f}")
