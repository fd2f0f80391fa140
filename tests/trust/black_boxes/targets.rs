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
