"""The calls that ergodic, nautilus and emcee need for an ESS of 1000 on densities with no gradient.

    pip install nautilus-sampler==1.0.6 emcee==3.1.6
    python benches/black_boxes.py [PARTS_OF_NAMES]

All three call the same compiled code, and warm-up counts.
"""

import argparse
import ctypes
import math
import pathlib
import statistics
import subprocess
import tempfile

import emcee
import nautilus
import numpy as np

ROOT = pathlib.Path(__file__).resolve().parent.parent
ESS = 1000
MOST_EMCEE_CALLS = 2_000_000

LIBRARY = """
#[path = "%s"]
mod targets;
use targets::TARGETS;

#[unsafe(no_mangle)]
pub unsafe extern "C" fn describe(target: usize, name: *mut u8, bounds: *mut [f64; 2]) -> usize {
    let Some(target) = TARGETS.get(target) else { return 0 };
    unsafe { name.copy_from(target.name.as_ptr(), target.name.len()) };
    for (k, &(lower, upper)) in target.bounds.iter().enumerate() {
        unsafe { *bounds.add(k) = [lower, upper] };
    }
    target.bounds.len()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn evaluate(target: usize, points: *const f64, count: usize, values: *mut f64) {
    let (target, size) = (&TARGETS[target], TARGETS[target].bounds.len());
    for k in 0..count {
        unsafe { *values.add(k) = (target.log_likelihood)(std::slice::from_raw_parts(points.add(k * size), size)) };
    }
}
"""


class Target:
    """One log likelihood of the library, which counts its calls."""

    def __init__(self, library, index):
        self.library, self.index, self.calls = library, ctypes.c_size_t(index), 0
        name, bounds = ctypes.create_string_buffer(64), np.zeros((64, 2))
        self.dimension = library.describe(self.index, name, bounds.ctypes)
        self.name = name.value.decode()
        self.lower, self.upper = bounds[: self.dimension].T

    def from_cube(self, points):
        return self.lower + points * (self.upper - self.lower)

    def __call__(self, points):
        """A point outside the box costs no call."""
        is_inside = np.all((self.lower < points) & (points < self.upper), axis=1)
        inside = np.ascontiguousarray(points[is_inside])
        found, values = np.empty(len(inside)), np.full(len(points), -np.inf)
        self.library.evaluate(self.index, inside.ctypes, ctypes.c_size_t(len(inside)), found.ctypes)
        self.calls += len(inside)
        values[is_inside] = np.where(np.isfinite(found), found, -np.inf)
        return values


def targets(folder):
    source, compiled = folder / "black_boxes.rs", folder / "black_boxes.so"
    source.write_text(LIBRARY % (ROOT / "tests/trust/black_boxes/targets.rs").as_posix())
    subprocess.run(["rustc", "--edition=2024", "-O", "--crate-type=cdylib", source, "-o", compiled], check=True)
    library = ctypes.CDLL(str(compiled))
    index = 0
    while (target := Target(library, index)).dimension:
        yield target
        index += 1


def nautilus_calls(target, seed):
    """With 500 live points and one network, it needs far fewer calls than at its defaults."""
    target.calls = 0
    sampler = nautilus.Sampler(
        target.from_cube, target, n_dim=target.dimension, n_live=500, n_networks=1, vectorized=True, seed=seed
    )
    sampler.run(n_eff=ESS)
    return target.calls


def emcee_calls(target, seed):
    """Infinite if it does not get there. The first half of the run is burn-in."""
    target.calls = 0
    walkers = max(32, 4 * target.dimension)
    sampler = emcee.EnsembleSampler(walkers, target.dimension, target, vectorize=True)
    sampler.random_state = np.random.RandomState(seed).get_state()
    tries = target.from_cube(np.random.default_rng(seed).random((10 * walkers, target.dimension)))
    state = tries[np.argsort(-target(tries))[:walkers]]
    while target.calls < MOST_EMCEE_CALLS:
        state = sampler.run_mcmc(state, max(500, sampler.iteration // 4))
        kept = sampler.iteration // 2
        time = sampler.get_autocorr_time(discard=sampler.iteration - kept, tol=0).max()
        if kept * walkers >= ESS * time:
            return target.calls
    return math.inf


def our_calls(name):
    """The median and the most over several seeds."""
    command = ["cargo", "bench", "--quiet", "--bench", "black_boxes", "--", name]
    output = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout
    _, _, _, median, most, *_ = output.splitlines()[2].split("|")
    return float(median), float(most)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--seeds", type=int, default=1, help="runs of nautilus and emcee")
    options = parser.parse_args()
    print("| Calls | d | `sample`, median | most | nautilus | emcee | median / nautilus |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        for target in targets(pathlib.Path(folder)):
            if options.names and not any(part in target.name for part in options.names):
                continue
            calls = list(our_calls(target.name))
            for peer in nautilus_calls, emcee_calls:
                calls.append(statistics.median(peer(target, seed + 1) for seed in range(options.seeds)))
            ratios.append(calls[0] / calls[2])
            cells = " | ".join(f"{x:,.0f}" if math.isfinite(x) else "–" for x in calls)
            print(f"| {target.name} | {target.dimension} | {cells} | {ratios[-1]:.2f} |", flush=True)
    print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}, greatest {max(ratios):.2f}.")


if __name__ == "__main__":
    main()
