//! A drug's absorption, lag and clearance, from twelve people who each have their own rates and doses.

use ergodic::Generator;
use ergodic::prelude::*;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

const PEOPLE: usize = 12;
const HOURS: [f64; 9] = [0.75, 1.0, 2.0, 4.0, 11.5, 49.0, 50.0, 56.0, 72.0];

fn main() -> ergodic::Result<()> {
    let mut rng = Generator::seed_from_u64(1);
    let mut spread = |sd: f64| (sd * rng.sample::<f64, _>(StandardNormal)).exp();
    let amounts = Vec::from_iter((0..PEOPLE).map(|person| [50.0, 100.0][person % 2]));
    let mut seen = Vec::new();
    for amount in &amounts {
        let (absorb, clear) = (1.2 * spread(0.3), 0.15 * spread(0.3));
        let left = |hours: f64| (-clear * hours).exp() - (-absorb * hours).exp();
        for hour in HOURS {
            let each = (0..5).map(|dose| left((hour - 12.0 * f64::from(dose) - 0.4).max(0.0)));
            seen.push(amount / 30.0 * absorb / (absorb - clear) * each.sum::<f64>() * spread(0.1));
        }
    }

    let model = Model::build(|m| {
        let [absorb, clear] = [("absorb", 0.0), ("clear", -2.0)].map(|(name, guess)| {
            let typical = m.param(name, log_normal(guess, 0.5));
            let sd = m.param(&format!("{name}_sd"), half_normal(0.5));
            m.params(&format!("own_{name}"), PEOPLE, log_normal(typical.ln(), sd))
        });
        let lag = m.param("lag", uniform(0.0, HOURS[0]));
        let blood = Vec::from_iter((0..PEOPLE).map(|k| {
            // The compartments are the gut and the blood.
            let rates = absorb.at(k) * [[-1, 0], [1, 0]] + clear.at(k) * [[0, 0], [0, -1]];
            let doses = [Dose::bolus(0, lag, amounts[k]).repeated(5, 12.0)];
            m.linear_ode(rates, doses, HOURS).column(1)
        }));
        let level = m.concat(&blood) / m.param("volume", log_normal(3.0, 1.0));
        m.observe("level", &seen, log_normal(level.ln(), m.param("sigma", half_normal(0.5))));
    })?;
    let chain = sample(&model).seed(1).run()?;
    for (name, truth) in [("absorb", 1.2), ("clear", 0.15), ("lag", 0.4), ("volume", 30.0)] {
        let (mean, sd) = (chain.eap()[name], chain.sd()[name]);
        println!("{name}: {mean:.3} ± {sd:.3}, simulated at {truth}");
        assert!((mean - truth).abs() < 4.0 * sd);
    }
    Ok(())
}
