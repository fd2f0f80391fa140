//! Log likelihoods with no gradient, under uniform priors on a box. The data are simulated.
//!
//! It imports nothing, so that `benches/black_boxes.py` can compile it for other samplers.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};
use std::sync::LazyLock;

pub struct BlackBox {
    pub name: &'static str,
    pub bounds: &'static [(f64, f64)],
    pub log_likelihood: fn(&[f64]) -> f64,
}

pub const TARGETS: &[BlackBox] = &[
    BlackBox {
        name: "correlated_normal",
        bounds: &[(-10.0, 10.0); 10],
        log_likelihood: correlated_normal,
    },
    BlackBox { name: "banana", bounds: &[(-30.0, 30.0); 8], log_likelihood: banana },
    BlackBox {
        name: "supernovae",
        bounds: &[(0.01, 0.7), (-3.0, 0.0), (-5.0, 3.0), (0.5, 0.9), (-0.5, 0.5)],
        log_likelihood: supernovae,
    },
    BlackBox {
        name: "epidemic",
        bounds: &[(1.0, 6.0), (1.0, 10.0), (1.0, 12.0), (-15.0, -5.0), (0.02, 1.0), (0.02, 1.0)],
        log_likelihood: epidemic,
    },
    BlackBox {
        name: "drug",
        bounds: &[(0.5, 20.0), (2.0, 60.0), (0.5, 30.0), (5.0, 200.0), (0.2, 5.0), (0.02, 0.6)],
        log_likelihood: drug,
    },
    BlackBox {
        name: "transit",
        bounds: &[(-0.05, 0.05), (0.02, 0.2), (0.0, 0.95), (4.0, 20.0), (0.0, 1.0), (0.998, 1.002)],
        log_likelihood: transit,
    },
    BlackBox {
        name: "river",
        bounds: &[
            (20.0, 500.0),
            (0.1, 3.0),
            (0.05, 0.95),
            (0.1, 0.95),
            (0.005, 0.1),
            (0.3, 1.5),
            (0.02, 1.0),
        ],
        log_likelihood: river,
    },
    BlackBox {
        name: "battery",
        bounds: &[
            (0.0, 0.2),
            (0.0, 0.3),
            (-5.0, -2.0),
            (0.5, 1.0),
            (0.0, 0.3),
            (-2.0, 1.0),
            (0.5, 1.0),
            (0.0, 0.05),
        ],
        log_likelihood: battery,
    },
    BlackBox {
        name: "climate",
        bounds: &[
            (0.3, 3.0),
            (2.0, 20.0),
            (20.0, 300.0),
            (0.2, 2.0),
            (-2.0, 0.0),
            (-0.3, 0.3),
            (0.03, 0.3),
        ],
        log_likelihood: climate,
    },
    BlackBox {
        name: "earthquake",
        bounds: &[(-50.0, 50.0), (-50.0, 50.0), (0.0, 40.0), (-5.0, 5.0), (4.5, 7.5), (1.5, 2.0)],
        log_likelihood: earthquake,
    },
    BlackBox {
        name: "fishery",
        bounds: &[(0.05, 1.2), (300.0, 4000.0), (-9.0, -4.0), (0.5, 1.2), (0.03, 0.6)],
        log_likelihood: fishery,
    },
    BlackBox {
        name: "x_rays",
        bounds: &[
            (0.0, 3.0),
            (1.0, 3.0),
            (3.0, 7.0),
            (0.0, 300.0),
            (6.0, 6.8),
            (0.03, 0.5),
            (0.0, 300.0),
            (2.0, 3.0),
            (0.03, 0.5),
            (0.0, 2000.0),
            (0.2, 1.5),
            (0.0, 10.0),
        ],
        log_likelihood: x_rays,
    },
    BlackBox { name: "borehole", bounds: &[(1.0, 6.0); 18], log_likelihood: borehole },
    BlackBox {
        name: "enzyme",
        bounds: &[(1.0, 100.0), (0.05, 20.0), (0.0, 5.0), (-2.0, 3.0), (-2.0, 3.0), (0.01, 0.5)],
        log_likelihood: enzyme,
    },
    BlackBox {
        name: "predators",
        bounds: &[
            (0.2, 1.2),
            (0.005, 0.08),
            (0.3, 1.5),
            (0.005, 0.08),
            (5.0, 80.0),
            (1.0, 20.0),
            (0.05, 1.0),
        ],
        log_likelihood: predators,
    },
    BlackBox {
        name: "building",
        bounds: &[
            (300.0, 3000.0),
            (300.0, 3000.0),
            (300.0, 3000.0),
            (300.0, 3000.0),
            (0.5, 1.5),
            (0.0, 2.0),
            (0.0, 0.01),
            (0.02, 1.0),
        ],
        log_likelihood: building,
    },
    BlackBox {
        name: "neutrons",
        bounds: &[
            (5.0, 40.0),
            (2.5, 4.5),
            (20.0, 200.0),
            (-0.5, 6.0),
            (5.0, 100.0),
            (-0.5, 6.0),
            (1.0, 10.0),
            (0.8, 1.2),
            (-8.0, -5.0),
        ],
        log_likelihood: neutrons,
    },
    BlackBox {
        name: "options",
        bounds: &[(0.02, 0.6), (0.0, 4.0), (-0.6, 0.2), (0.01, 0.5), (0.005, 0.5)],
        log_likelihood: options,
    },
    BlackBox {
        name: "creep",
        bounds: &[
            (0.0, 0.05),
            (0.5, 3.5),
            (-15.0, -8.0),
            (1.0, 10.0),
            (100.0, 500.0),
            (0.0, 0.02),
            (0.0, 0.2),
            (0.01, 0.3),
        ],
        log_likelihood: creep,
    },
    BlackBox {
        name: "ion_channel",
        bounds: &[
            (-12.0, -3.0),
            (0.0, 0.12),
            (-14.0, -3.0),
            (0.0, 0.12),
            (-7.0, 0.0),
            (0.0, 0.06),
            (-9.0, -1.0),
            (0.0, 0.08),
            (0.02, 0.5),
            (-100.0, -70.0),
            (0.005, 0.3),
        ],
        log_likelihood: ion_channel,
    },
    BlackBox {
        name: "leaf",
        bounds: &[
            (20.0, 200.0),
            (40.0, 350.0),
            (3.0, 25.0),
            (0.0, 5.0),
            (0.05, 1.0),
            (0.1, 0.5),
            (0.1, 0.99),
            (30.0, 100.0),
            (10.0, 80.0),
            (20.0, 90.0),
            (400.0, 1100.0),
            (30.0, 55.0),
            (0.1, 3.0),
        ],
        log_likelihood: leaf,
    },
];

/// The `index`th of a fixed sequence of standard normal numbers.
pub fn noise(index: usize) -> f64 {
    let uniform = |key: u64| {
        let mut z = key.wrapping_mul(0x9E3779B97F4A7C15);
        z = (z ^ (z >> 30)).wrapping_mul(0xBF58476D1CE4E5B9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94D049BB133111EB);
        ((z ^ (z >> 31)) >> 11) as f64 / (1u64 << 53) as f64
    };
    (-2.0 * uniform(2 * index as u64 + 1).ln()).sqrt() * (TAU * uniform(2 * index as u64 + 2)).cos()
}

fn correlated_normal(x: &[f64]) -> f64 {
    -0.5 * ((x[0] - 1.0).powi(2)
        + x.windows(2).map(|pair| (pair[1] - 0.9 * pair[0]).powi(2) / 0.19).sum::<f64>())
}

fn banana(x: &[f64]) -> f64 {
    -0.5 * ((x[0] / 3.0).powi(2)
        + 4.0 * (x[1] + 0.15 * (x[0] * x[0] - 9.0)).powi(2)
        + x[2..].iter().map(|a| a * a).sum::<f64>())
}

/// Distance moduli at 20 redshifts.
fn moduli(matter: f64, w0: f64, wa: f64, hubble: f64) -> [f64; 20] {
    let (mut distance, mut last) = (0.0, 1.0);
    from_fn(|bin| {
        let z = 0.075 * (bin + 1) as f64;
        let dark = (3.0 * (1.0 + w0 + wa) * (1.0 + z).ln() - 3.0 * wa * z / (1.0 + z)).exp();
        let slope = 1.0 / (matter * (1.0 + z).powi(3) + (1.0 - matter) * dark).sqrt();
        distance += 0.0375 * (last + slope);
        last = slope;
        5.0 * ((1.0 + z) * distance * 2998.0 / hubble).log10() + 25.0
    })
}

/// Matter density, w0, wa, the Hubble constant and an offset.
fn supernovae(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 20]> =
        LazyLock::new(|| from_fn(|bin| moduli(0.3, -1.0, 0.0, 0.7)[bin] + 0.02 * noise(bin)));
    let misfit: f64 = moduli(x[0], x[1], x[2], x[3])
        .iter()
        .zip(*DATA)
        .map(|(fit, seen)| ((fit + x[4] - seen) / 0.02).powi(2))
        .sum();
    -0.5 * (misfit + (x[4] / 0.03).powi(2))
}

/// ln(1 + reported cases) in each of 20 weeks, by half-day steps of an SEIR model.
fn log_cases(x: &[f64]) -> [f64; 20] {
    let (mut susceptible, mut exposed, mut infectious) = (1.0, x[3].exp(), x[3].exp());
    from_fn(|_| {
        let mut cases = 0.0;
        for _ in 0..14 {
            let infected = susceptible * (1.0 - (-0.5 * x[0] / x[2] * infectious).exp());
            let onset = 0.5 * exposed / x[1];
            susceptible -= infected;
            exposed += infected - onset;
            infectious += onset - 0.5 * infectious / x[2];
            cases += onset * 1e6 * x[4];
        }
        (cases + 1.0).ln()
    })
}

/// R0, latent days, infectious days, the log of the first share, the share reported, and the noise.
fn epidemic(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 20]> = LazyLock::new(|| {
        from_fn(|week| log_cases(&[2.2, 4.0, 5.0, -10.0, 0.3])[week] + 0.15 * noise(week))
    });
    log_cases(x)
        .iter()
        .zip(*DATA)
        .map(|(fit, seen)| -0.5 * ((fit - seen) / x[5]).powi(2) - x[5].ln())
        .sum()
}

/// Of independent normal errors about a fit, but for a constant.
fn normal_errors(fit: &[f64], data: &[f64], sd: f64) -> f64 {
    fit.iter().zip(data).map(|(fit, seen)| -0.5 * ((fit - seen) / sd).powi(2) - sd.ln()).sum()
}

fn with_noise<const N: usize>(truth: [f64; N], sd: f64, first: usize) -> [f64; N] {
    from_fn(|k| truth[k] + sd * noise(first + k))
}

/// ln(concentration) after an oral dose, with two compartments.
fn log_concentrations(x: &[f64]) -> [f64; 12] {
    let (out, away, back, absorption) = (x[0] / x[1], x[2] / x[1], x[2] / x[3], x[4]);
    let total = out + away + back;
    let root = (total * total - 4.0 * out * back).sqrt();
    let rates = [0.5 * (total + root), 0.5 * (total - root), absorption];
    [0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 24.0, 36.0].map(|hour: f64| {
        let mut sum = 0.0;
        for (k, rate) in rates.into_iter().enumerate() {
            let gaps = (rates[(k + 1) % 3] - rate) * (rates[(k + 2) % 3] - rate);
            sum += (back - rate) / gaps * (-rate * hour).exp();
        }
        (100.0 * absorption / x[1] * sum).ln()
    })
}

/// Clearance, central volume, exchange, outer volume, absorption and the noise.
fn drug(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 12]> =
        LazyLock::new(|| with_noise(log_concentrations(&[5.0, 20.0, 8.0, 60.0, 1.5]), 0.1, 100));
    normal_errors(&log_concentrations(x), &*DATA, x[5])
}

/// A star's light while a small planet crosses it.
fn light_curve(x: &[f64]) -> [f64; 80] {
    from_fn(|k| {
        let phase = TAU * (0.003 * (k as f64 - 39.5) - x[0]) / 3.5;
        let distance = (x[3] * phase.sin()).hypot(x[2] * phase.cos());
        let covered = ((1.0 + x[1] - distance) / (2.0 * x[1])).clamp(0.0, 1.0);
        let cosine = (1.0 - distance.min(1.0 - x[1]).powi(2)).sqrt();
        let brightness = (1.0 - x[4] * (1.0 - cosine)) / (1.0 - x[4] / 3.0);
        x[5] * (1.0 - x[1] * x[1] * brightness * 0.5 * (1.0 - (PI * covered).cos()))
    })
}

/// Mid-time, the planet's radius, its impact parameter, the orbit's size, limb darkening and the baseline.
fn transit(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 80]> =
        LazyLock::new(|| with_noise(light_curve(&[0.004, 0.1, 0.4, 9.0, 0.6, 1.0]), 7e-4, 200));
    normal_errors(&light_curve(x), &*DATA, 7e-4)
}

/// The root of the daily flow from a soil store, through a quick and a slow reservoir.
fn root_flows(x: &[f64]) -> [f64; 90] {
    static RAIN: LazyLock<[f64; 90]> =
        LazyLock::new(|| from_fn(|day| 12.0 * noise(300 + day).max(0.0).powi(2)));
    let (mut soil, mut quick, mut slow) = (0.4 * x[0], 0.0, 10.0);
    RAIN.map(|rain| {
        let runoff = rain * (soil / x[0]).min(1.0).powf(x[1]);
        soil = (soil + rain - runoff) * (1.0 - 4.0 * x[5] / x[0]);
        quick += x[2] * runoff;
        slow += (1.0 - x[2]) * runoff;
        let flow = x[3] * quick + x[4] * slow;
        quick *= 1.0 - x[3];
        slow *= 1.0 - x[4];
        flow.sqrt()
    })
}

/// The soil's capacity and shape, the quick share, two rates of release, evaporation and the noise.
fn river(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 90]> =
        LazyLock::new(|| with_noise(root_flows(&[200.0, 1.5, 0.6, 0.5, 0.03, 0.8]), 0.15, 400));
    normal_errors(&root_flows(x), &*DATA, x[6])
}

/// The real and imaginary impedance of a resistor, two depressed arcs and diffusion, at 20 frequencies.
fn impedances(x: &[f64]) -> [f64; 40] {
    from_fn(|k| {
        let frequency = 10f64.powf(0.3 * (k / 2) as f64 - 1.0);
        let diffusion = x[7] / frequency.sqrt();
        let mut parts = [x[0] + diffusion, -diffusion];
        for arc in [&x[1..4], &x[4..7]] {
            let size = (frequency * 10f64.powf(arc[1])).powf(arc[2]);
            let (sine, cosine) = (0.5 * PI * arc[2]).sin_cos();
            let square = 1.0 + 2.0 * size * cosine + size * size;
            parts[0] += arc[0] * (1.0 + size * cosine) / square;
            parts[1] -= arc[0] * size * sine / square;
        }
        parts[k % 2]
    })
}

/// A resistance; each arc's resistance, log time and exponent; and diffusion.
fn battery(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 40]> = LazyLock::new(|| {
        with_noise(impedances(&[0.05, 0.04, -3.0, 0.8, 0.08, -1.3, 0.85, 0.01]), 0.002, 500)
    });
    normal_errors(&impedances(x), &*DATA, 0.002)
}

/// The warming in each of 120 years, by an energy balance of the surface and the deep ocean.
fn warming(x: &[f64]) -> [f64; 120] {
    let (mut surface, mut deep) = (0.0, 0.0);
    from_fn(|year| {
        let time = year as f64 / 120.0;
        let volcano = if year % 29 == 5 { -2.5 } else { 0.0 };
        let forcing = 3.2 * time * time + x[4] * time.min(0.7) / 0.7 + volcano;
        let balance = (forcing + x[3] * deep) / (x[0] + x[3]);
        surface = balance + (surface - balance) * (-(x[0] + x[3]) / x[1]).exp();
        deep += x[3] * (surface - deep) / x[2];
        surface + x[5]
    })
}

/// Feedback, two heat capacities, their exchange, aerosol forcing, an offset and the noise.
fn climate(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 120]> =
        LazyLock::new(|| with_noise(warming(&[1.2, 8.0, 100.0, 0.7, -1.0, 0.0]), 0.1, 600));
    normal_errors(&warming(x), &*DATA, x[6])
}

/// The arrivals of two waves at six stations. These lie nearly on a line, so the side of the source is in doubt.
fn arrivals(x: &[f64]) -> [f64; 12] {
    const STATIONS: [(f64, f64); 6] =
        [(-40.0, 0.3), (-22.0, -0.4), (-5.0, 0.2), (10.0, -0.3), (27.0, 0.5), (45.0, -0.2)];
    from_fn(|k| {
        let (east, north) = STATIONS[k / 2];
        let distance = (x[0] - east).hypot(x[1] - north).hypot(x[2]);
        x[3] + distance / x[4] * if k % 2 == 0 { 1.0 } else { x[5] }
    })
}

/// East, north, depth, origin time, the first wave's speed, and its ratio to the second's.
fn earthquake(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 12]> =
        LazyLock::new(|| with_noise(arrivals(&[8.0, 18.0, 10.0, 0.0, 6.0, 1.73]), 0.15, 800));
    normal_errors(&arrivals(x), &*DATA, 0.15)
}

/// The log catch rate in each of 25 years of logistic growth and fishing. It is not finite once the stock is gone.
fn log_catch_rates(x: &[f64]) -> [f64; 25] {
    let mut stock = x[3] * x[1];
    from_fn(|year| {
        let rate = x[2] + stock.ln();
        let catch = 130.0 * (-((year as f64 - 12.0) / 9.0).powi(2)).exp() + 20.0;
        stock = (stock + x[0] * stock * (1.0 - stock / x[1]) - catch).max(0.0);
        rate
    })
}

/// Growth rate, capacity, log catchability, the first share of capacity, and the noise.
fn fishery(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 25]> =
        LazyLock::new(|| with_noise(log_catch_rates(&[0.35, 1200.0, -6.5, 0.9]), 0.15, 900));
    normal_errors(&log_catch_rates(x), &*DATA, x[4])
}

/// The expected photons in 90 bins: an absorbed power law and black body, two lines and a background.
fn photons(x: &[f64]) -> [f64; 90] {
    from_fn(|bin| {
        let energy = 0.6 + 0.1 * bin as f64;
        let line = |line: &[f64]| {
            0.04 * line[0] / line[2] * (-0.5 * ((energy - line[1]) / line[2]).powi(2)).exp()
        };
        let source =
            (x[2] - x[1] * energy.ln()).exp() + x[9] * energy * energy / (energy / x[10]).exp_m1();
        (-x[0] * energy.powf(-2.5)).exp() * source + line(&x[3..6]) + line(&x[6..9]) + x[11]
    })
}

/// Absorption; the power law's index and log height; each line's area, energy and width; the black body's
/// height and temperature; and the background.
fn x_rays(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 90]> = LazyLock::new(|| {
        let means = photons(&[0.8, 1.8, 5.7, 90.0, 6.4, 0.15, 150.0, 2.45, 0.1, 600.0, 0.5, 3.0]);
        from_fn(|bin| (means[bin] + means[bin].sqrt() * noise(1000 + bin)).round().max(0.0))
    });
    photons(x).iter().zip(*DATA).map(|(mean, count)| count * mean.ln() - mean).sum()
}

/// The time that a wave takes from the surface to each of 36 depths in 18 layers of these speeds.
fn travel_times(speeds: &[f64]) -> [f64; 36] {
    let mut time = 0.0;
    from_fn(|depth| {
        time += 50.0 / speeds[depth / 2];
        time
    })
}

/// The speeds of the layers, which change gradually.
fn borehole(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 36]> = LazyLock::new(|| {
        let speeds: [f64; 18] =
            from_fn(|layer| 2.0 + 0.13 * layer as f64 + 0.3 * noise(1200 + layer));
        with_noise(travel_times(&speeds), 3.0, 1300)
    });
    normal_errors(&travel_times(x), &*DATA, 3.0) + normal_errors(&x[1..], x, 0.7)
}

/// ln(initial rate) at eight concentrations of substrate and four of a mixed inhibitor.
fn log_rates(x: &[f64]) -> [f64; 32] {
    from_fn(|k| {
        let substrate = 0.25 * 2f64.powi(k as i32 % 8);
        let inhibitor = [0.0, 1.0, 3.0, 10.0][k / 8];
        let free = x[1] * (1.0 + inhibitor / 10f64.powf(x[3]));
        let bound = substrate * (1.0 + inhibitor / 10f64.powf(x[4]) + x[2] * substrate);
        (x[0] * substrate / (free + bound)).ln()
    })
}

/// The top rate, Michaelis constant, inhibition by substrate, two log inhibition constants and the noise.
fn enzyme(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 32]> =
        LazyLock::new(|| with_noise(log_rates(&[30.0, 6.0, 0.4, 0.3, 1.5]), 0.08, 1400));
    normal_errors(&log_rates(x), &*DATA, x[5])
}

/// ln(prey) and ln(predators) in each of 16 years, by leapfrog steps of the Lotka-Volterra equations.
fn log_populations(x: &[f64]) -> [f64; 32] {
    let (mut prey, mut hunters) = (x[4].ln(), x[5].ln());
    from_fn(|k| {
        if k % 2 == 1 {
            return hunters;
        }
        for _ in 0..8 {
            prey += (x[0] - x[1] * hunters.exp()) / 16.0;
            hunters += (x[3] * prey.exp() - x[2]) / 8.0;
            prey += (x[0] - x[1] * hunters.exp()) / 16.0;
        }
        prey
    })
}

/// The prey's growth and loss, the predators' death and gain, the two first populations and the noise.
fn predators(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 32]> = LazyLock::new(|| {
        with_noise(log_populations(&[0.55, 0.028, 0.8, 0.024, 33.0, 6.0]), 0.25, 1500)
    });
    normal_errors(&log_populations(x), &*DATA, x[6])
}

/// ln(the roof's motion over the ground's) at 50 frequencies, for four storeys with Rayleigh damping.
fn log_gains(x: &[f64]) -> [f64; 50] {
    from_fn(|k| {
        let frequency = 1.5 * (k + 1) as f64;
        let loss = x[6] * frequency;
        // Complex amplitudes, from the roof down.
        let (mut motion, mut shear) = ([1.0, 0.0], [0.0, 0.0]);
        for (stiffness, mass) in [(x[3], x[4]), (x[2], 1.0), (x[1], 1.0), (x[0], 1.0)] {
            shear[0] += mass * frequency * (frequency * motion[0] + x[5] * motion[1]);
            shear[1] += mass * frequency * (frequency * motion[1] - x[5] * motion[0]);
            motion[0] -= (shear[0] + loss * shear[1]) / (stiffness * (1.0 + loss * loss));
            motion[1] -= (shear[1] - loss * shear[0]) / (stiffness * (1.0 + loss * loss));
        }
        -motion[0].hypot(motion[1]).ln()
    })
}

/// Four storeys' stiffnesses, the roof's mass, two damping coefficients and the noise.
fn building(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 50]> = LazyLock::new(|| {
        with_noise(log_gains(&[1600.0, 1100.0, 1300.0, 900.0, 0.8, 0.5, 0.002]), 0.15, 1600)
    });
    normal_errors(&log_gains(x), &*DATA, x[7])
}

/// ln(reflectivity) of an oxide and two films between silicon and heavy water, in the Born approximation.
fn log_reflectivities(x: &[f64]) -> [f64; 50] {
    let depths = [0.0, x[0], x[0] + x[2], x[0] + x[2] + x[4]];
    let steps = [x[1] - 2.07, x[3] - x[1], x[5] - x[3], 6.36 - x[5]];
    from_fn(|k| {
        let transfer = 0.03 + 0.004 * k as f64;
        let (mut real, mut imaginary) = (0.0, 0.0);
        for (depth, step) in depths.into_iter().zip(steps) {
            let (sine, cosine) = (transfer * depth).sin_cos();
            real += step * cosine;
            imaginary += step * sine;
        }
        let smooth = (4e-6 * PI / transfer.powi(2)).powi(2) * (real * real + imaginary * imaginary);
        (x[7] * smooth * (-(transfer * x[6]).powi(2)).exp() + 10f64.powf(x[8])).ln()
    })
}

/// Each of three layers' thickness and scattering density, the roughness, a scale and the log background.
fn neutrons(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 50]> = LazyLock::new(|| {
        let truth = [15.0, 3.47, 85.0, 1.2, 30.0, 4.0, 4.0, 1.0, -6.3];
        with_noise(log_reflectivities(&truth), 0.06, 1700)
    });
    normal_errors(&log_reflectivities(x), &*DATA, 0.06)
}

/// Calls on a share worth 100, at seven strikes and two maturities, in Merton's model with up to 15 jumps.
fn call_prices(x: &[f64]) -> [f64; 14] {
    // A logistic approximation to the normal distribution function.
    let below = |z: f64| 1.0 / (1.0 + (-1.5976 * z - 0.070566 * z * z * z).exp());
    let growth = x[2] + 0.5 * x[3] * x[3];
    from_fn(|k| {
        let (strike, years) = (70.0 + 10.0 * (k % 7) as f64, [0.25, 0.75][k / 7]);
        let (mut price, mut chance) = (0.0, (-x[1] * years).exp());
        let mut log_ratio = (100.0 / strike).ln() - x[1] * years * growth.exp_m1();
        for jumps in 0..16 {
            let sd = (x[0] * x[0] * years + jumps as f64 * x[3] * x[3]).sqrt();
            let z = log_ratio / sd + 0.5 * sd;
            price += chance * strike * (log_ratio.exp() * below(z) - below(z - sd));
            chance *= x[1] * years / (jumps + 1) as f64;
            log_ratio += growth;
        }
        price
    })
}

/// The volatility, the rate of jumps, the mean and spread of their logs, and the noise.
fn options(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 14]> =
        LazyLock::new(|| with_noise(call_prices(&[0.16, 0.9, -0.12, 0.14]), 0.05, 1800));
    normal_errors(&call_prices(x), &*DATA, x[4])
}

/// ln(strain) at 12 times in each of four tests: primary creep, and Norton creep that speeds up with strain.
fn log_strains(x: &[f64]) -> [f64; 48] {
    const TESTS: [(f64, f64, f64); 4] = [
        (140.0, 850.0, 1500.0),
        (120.0, 873.0, 1000.0),
        (100.0, 873.0, 2500.0),
        (90.0, 900.0, 1200.0),
    ];
    from_fn(|k| {
        let (stress, kelvin, length) = TESTS[k / 12];
        let hours = length * ((k % 12 + 1) as f64 / 12.0).powi(2);
        let heat = x[4] / 8.314e-3 * (1.0 / 873.0 - 1.0 / kelvin);
        let steady = hours * (x[2] + x[3] * (stress / 100.0).ln() + heat).exp();
        let primary = -x[0] * (-steady * 10f64.powf(x[1])).exp_m1();
        (x[5] * stress / 100.0 + primary + steady + steady * steady / (x[6] + 0.005)).ln()
    })
}

/// Primary strain and its log rate, the log steady rate, stress exponent, activation energy, first strain, ductility and noise.
fn creep(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 48]> = LazyLock::new(|| {
        with_noise(log_strains(&[0.006, 2.5, -12.0, 5.0, 300.0, 0.001, 0.06]), 0.06, 1900)
    });
    normal_errors(&log_strains(x), &*DATA, x[7])
}

/// The current through a Hodgkin-Huxley channel with two gates, at ten times in each of ten voltage steps.
fn currents(x: &[f64]) -> [f64; 100] {
    const MILLIVOLTS: [f64; 10] =
        [40.0, -120.0, 0.0, -40.0, -80.0, 20.0, -60.0, -20.0, 60.0, -100.0];
    let (mut active, mut recovered) = (0.0, 1.0);
    let steps = MILLIVOLTS.map(|voltage| {
        let rise = |pair: &[f64]| (pair[0] + pair[1] * voltage).exp();
        let fall = |pair: &[f64]| (pair[0] - pair[1] * voltage).exp();
        let gate = |on: f64, off: f64| (on / (on + off), (-30.0 * (on + off)).exp());
        let (slow, fast) = (gate(rise(x), fall(&x[2..])), gate(fall(&x[6..]), rise(&x[4..])));
        from_fn::<f64, 10, _>(|_| {
            active = slow.0 + (active - slow.0) * slow.1;
            recovered = fast.0 + (recovered - fast.0) * fast.1;
            x[8] * active * recovered * (voltage - x[9])
        })
    });
    from_fn(|k| steps[k / 10][k % 10])
}

/// The log rate and voltage slope of each of four transitions, the conductance, the reversal potential and the noise.
fn ion_channel(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 100]> = LazyLock::new(|| {
        let truth = [-8.4, 0.07, -10.3, 0.055, -2.4, 0.009, -5.3, 0.032, 0.15, -88.0];
        with_noise(currents(&truth), 0.03, 2000)
    });
    normal_errors(&currents(x), &*DATA, x[10])
}

/// A leaf's carbon uptake in Farquhar's model, at ten levels of CO2 and six of light, at three temperatures.
fn uptakes(x: &[f64]) -> [f64; 48] {
    const CO2: [f64; 10] = [60.0, 100.0, 150.0, 220.0, 300.0, 400.0, 550.0, 750.0, 1000.0, 1400.0];
    const LIGHT: [f64; 6] = [0.0, 50.0, 120.0, 250.0, 500.0, 900.0];
    from_fn(|k| {
        let (co2, light) =
            if k % 16 < 10 { (CO2[k % 16], 1500.0) } else { (300.0, LIGHT[k % 16 - 10]) };
        let kelvin = [291.0, 298.0, 305.0][k / 16];
        let warmed = |energy: f64| (energy / 8.314e-3 * (1.0 / 298.0 - 1.0 / kelvin)).exp();
        let (absorbed, most) = (x[5] * light, x[1] * warmed(x[8]));
        let sum = absorbed + most;
        let electrons = (sum - (sum * sum - 4.0 * x[6] * absorbed * most).sqrt()) / (2.0 * x[6]);
        let (respiration, compensation) = (x[3] * warmed(x[9]), x[11] * warmed(38.0));
        // The uptake under one limit, where the mesophyll's resistance lowers the CO2 inside.
        let limited = |top: f64, half: f64| {
            let middle = top - respiration + x[4] * (co2 + half);
            let product = x[4] * (top * (co2 - compensation) - respiration * (co2 + half));
            0.5 * (middle - (middle * middle - 4.0 * product).sqrt())
        };
        limited(x[0] * warmed(x[7]), x[10] * warmed(60.0))
            .min(limited(0.25 * electrons, 2.0 * compensation))
            .min(3.0 * x[2] - respiration)
    })
}

/// Three capacities, respiration, conductance, light yield and curvature, three activation energies, two Rubisco constants and the noise.
fn leaf(x: &[f64]) -> f64 {
    static DATA: LazyLock<[f64; 48]> = LazyLock::new(|| {
        let truth = [80.0, 140.0, 10.0, 1.2, 0.3, 0.3, 0.7, 65.0, 40.0, 46.0, 710.0, 42.0];
        with_noise(uptakes(&truth), 0.5, 2100)
    });
    normal_errors(&uptakes(x), &*DATA, x[12])
}
