//! Families whose posteriors often have several modes. They are no regressions, and each has one spelling.

use ergodic::prelude::*;

use super::random::Random;

type Family = fn(&mut Random) -> Multimodal;

const FAMILIES: [Family; 7] =
    [factor, clusters, change_point, rhythm, conflict, duplicates, two_lengths];

pub struct Multimodal {
    pub description: String,
    pub model: Model,
    /// The parameters that tell the modes apart, with the values that made the data.
    pub truths: Vec<(&'static str, Vec<f64>)>,
}

impl Multimodal {
    /// Any seven seeds in a row cover all families.
    pub fn new(seed: u64) -> Self {
        FAMILIES[seed as usize % FAMILIES.len()](&mut Random::new(seed))
    }

    fn of(
        description: String,
        truths: Vec<(&'static str, Vec<f64>)>,
        define: impl FnOnce(&Builder),
    ) -> Self {
        Self { description, model: Model::build(define).unwrap(), truths }
    }
}

/// One factor. Its sign is open, or is favoured by the prior of the loadings.
fn factor(random: &mut Random) -> Multimodal {
    let (people, items) = (random.integer(20, 150), random.integer(3, 6));
    let prior_mean = random.pick(&[0.0, 0.3]);
    let loadings =
        Vec::from_iter((0..items).map(|_| random.pick(&[-1.0, 1.0]) * random.uniform(0.5, 1.3)));
    let noise = random.uniform(0.3, 0.8);
    let mut y = Vec::new();
    for score in random.normals(people, 1.0) {
        y.push(Vec::from_iter(
            loadings.iter().map(|loading| loading * score + noise * random.normal()),
        ));
    }
    let description = format!("a factor of {people} people and {items} items");
    Multimodal::of(description, vec![("loadings", loadings), ("noise", vec![noise])], |m| {
        let loadings = m.params("loadings", items, normal(prior_mean, 1.0)).reshape((1, items));
        let scores = m.params("scores", people, normal(0.0, 1.0)).reshape((people, 1));
        m.observe("y", &y, normal(scores.dot(loadings), m.param("noise", half_normal(1.0))));
    })
}

/// Two to six normals with no order.
fn clusters(random: &mut Random) -> Multimodal {
    let (count, rows) = (random.integer(2, 6), random.integer(60, 200));
    let gap = random.uniform(3.0, 7.0);
    let means = Vec::from_iter((0..count).map(|k| gap * k as f64));
    let y = Vec::from_iter((0..rows).map(|_| random.pick(&means) + random.normal()));
    Multimodal::of(format!("{count} clusters of {rows} rows"), vec![("means", means)], |m| {
        let means = m.params("means", count, normal(0.0, 10.0));
        let weights = m.param("weights", dirichlet(vec![2.0; count]));
        let sd = m.param("sd", half_normal(2.0));
        m.observe(
            "y",
            &y,
            mixture(weights, Vec::from_iter((0..count).map(|k| normal(means.at(k), sd)))),
        );
    })
}

/// A level that rises and falls again, fitted with one smooth change.
fn change_point(random: &mut Random) -> Multimodal {
    let rows = random.integer(40, 120);
    let times = Vec::from_iter((0..rows).map(|row| row as f64 / rows as f64));
    let (rise, height) = (random.uniform(0.15, 0.35), random.uniform(1.0, 3.0));
    let level = |time: f64| if (rise..1.0 - rise).contains(&time) { height } else { 0.0 };
    let y = Vec::from_iter(times.iter().map(|&time| level(time) + random.normal()));
    Multimodal::of(format!("a change point in {rows} rows"), vec![("change", vec![rise])], |m| {
        let share = (50.0 * (m.data(&times) - m.param("change", uniform(0.0, 1.0)))).logistic();
        let mean = m.param("before", normal(0.0, 3.0)) + m.param("step", normal(0.0, 3.0)) * share;
        m.observe("y", &y, normal(mean, m.param("sd", half_normal(2.0))));
    })
}

/// Counts with a wave of unknown frequency, beside the effects of subjects.
fn rhythm(random: &mut Random) -> Multimodal {
    let subjects = random.integer(10, 60);
    let subject = Vec::from_iter((0..3 * subjects).map(|row| row / 3));
    let times = Vec::from_iter(subject.iter().map(|_| random.uniform(0.0, 30.0)));
    let (frequency, effects) = (random.uniform(0.5, 2.5), random.normals(subjects, 0.4));
    let log_rate = |row: usize| 1.5 + effects[subject[row]] + 0.6 * (frequency * times[row]).cos();
    let y = Vec::from_iter((0..subject.len()).map(|row| random.poisson(log_rate(row).exp())));
    Multimodal::of(
        format!("a rhythm in {subjects} subjects"),
        vec![("frequency", vec![frequency])],
        |m| {
            let phase = m.param("frequency", uniform(0.1, 3.0)) * &times;
            let wave = m.param("a", normal(0.0, 1.0)) * phase.cos()
                + m.param("b", normal(0.0, 1.0)) * phase.sin();
            let (mean, sd) = (m.param("mean", normal(0.0, 3.0)), m.param("sd", half_normal(1.0)));
            m.observe(
                "y",
                &y,
                poisson_log(m.params("u", subjects, normal(mean, sd)).gather(&subject) + wave),
            );
        },
    )
}

/// Groups that lie far from where the prior has their mean. Either that is wrong, or their scale is large.
fn conflict(random: &mut Random) -> Multimodal {
    let groups = random.integer(8, 60);
    // About here the two explanations are equally good.
    let size = groups as f64;
    let mean = (size * (2.0 * size).ln()).sqrt() * random.uniform(0.95, 1.15);
    let y = Vec::from_iter((0..groups).map(|_| mean + 1.2 * random.normal()));
    Multimodal::of(
        format!("a prior that conflicts with {groups} groups"),
        vec![("mean", vec![mean])],
        |m| {
            let (mean, sd) = (m.param("mean", normal(0.0, 1.0)), m.param("sd", half_cauchy(1.0)));
            m.observe("y", &y, normal(m.params("u", groups, normal(mean, sd)), 1.0));
        },
    )
}

/// Each sample is measured twice with Student errors, and the first few pairs disagree.
fn duplicates(random: &mut Random) -> Multimodal {
    let (samples, discordant) = (random.integer(10, 100), random.integer(1, 3));
    let sample = Vec::from_iter((0..2 * samples).map(|row| row / 2));
    let levels = random.normals(samples, 2.0);
    let mut y = Vec::from_iter(sample.iter().map(|&k| levels[k] + 0.1 * random.normal()));
    for k in 0..discordant {
        y[2 * k] -= levels[k].signum() * random.uniform(2.0, 4.0);
    }
    Multimodal::of(format!("{samples} duplicates"), vec![("levels", levels)], |m| {
        let levels = m.params(
            "levels",
            samples,
            normal(m.param("mean", normal(0.0, 3.0)), m.param("sd", half_normal(3.0))),
        );
        m.observe("y", &y, student_t(4.0, levels.gather(&sample), 0.1));
    })
}

/// A slow and a quick wave, of which a Gaussian process may take the second for noise.
fn two_lengths(random: &mut Random) -> Multimodal {
    let rows = random.integer(20, 35);
    let x = Vec::from_iter(
        (0..rows).map(|row| 10.0 * (row as f64 + random.uniform(0.0, 0.8)) / rows as f64),
    );
    let (height, frequency) = (random.uniform(0.2, 0.4), random.uniform(3.0, 5.0));
    let y = Vec::from_iter(
        x.iter().map(|x| (0.55 * x).sin() + height * (frequency * x).sin() + 0.1 * random.normal()),
    );
    let truths = vec![("length", vec![2.0 / frequency]), ("noise", vec![0.1])];
    Multimodal::of(format!("a Gaussian process of {rows} points"), truths, |m| {
        let covariance =
            Covariance::squared_exponential(1.0, m.param("length", log_normal(0.0, 1.0)));
        let noise = m.param("noise", log_normal(-1.0, 1.0));
        m.observe("y", &y, normal(m.latent_process("f", &covariance, &x), noise));
    })
}
