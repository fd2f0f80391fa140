//! A truth that is drawn from the prior has a uniform rank in the posterior, whatever the model. So
//! the ranks from many generated models are uniform together (Talts et al., 2018).
//!
//! Ranks within a model are dependent, so each test takes one from each model. Whether a run converges
//! depends on the data and not on the truths, so leaving out those that do not bends no rank.
//!
//! ```text
//! ERGODIC_MODELS=0..500 cargo test --test trust truths_rank -- --ignored --nocapture
//! ```

use std::collections::BTreeMap;

use ergodic::prelude::*;

use super::fit::Runs;
use super::seeds::{chosen_seeds, small_models};
use crate::generated::{Generated, Spelling, Truths};
use crate::simulate::Simulator;

/// Chi-square with four degrees of freedom exceeds this once in 20,000 times.
const MOST_CHI_SQUARE: f64 = 25.0;

fn rank(draws: &[f64], truth: f64) -> f64 {
    draws.iter().filter(|&&draw| draw < truth).count() as f64 / draws.len() as f64
}

/// The rank of the truths' distance from the posterior mean, in sds. It is high if the posterior is
/// too narrow or in the wrong place in any of them.
fn rank_of_distance(chain: &Chain, truths: &[(String, f64)]) -> f64 {
    let (means, sds) = (chain.eap(), chain.sd());
    let mut of_draws = vec![0.0; chain.total_draws()];
    let mut of_truths = 0.0;
    for (name, truth) in truths {
        let (mean, sd) = (means[name.as_str()], sds[name.as_str()]);
        of_truths += ((truth - mean) / sd).powi(2);
        for (sum, draw) in of_draws.iter_mut().zip(chain.draws(name).unwrap().concat()) {
            *sum += ((draw - mean) / sd).powi(2);
        }
    }
    rank(&of_draws, of_truths)
}

/// One rank for each kind of quantity that the model has.
fn ranks(chain: &Chain, truths: &Truths) -> Vec<(&'static str, f64)> {
    let scalar =
        |is_of_kind: fn(&str) -> bool| truths.scalars.iter().find(|(name, _)| is_of_kind(name));
    let kinds = [
        ("intercept", scalar(|name| name == "a" || name == "cutpoints[0]")),
        ("slope", scalar(|name| name == "b0")),
        ("scale of effects", scalar(|name| name.contains("_sd"))),
        ("scale or shape of rows", scalar(|name| name == "spread" || name == "spread_a")),
        ("effect", truths.arrays[0].last()),
    ];
    let mut ranks = vec![
        ("distance of scalars", rank_of_distance(chain, &truths.scalars)),
        ("distance of effects", rank_of_distance(chain, &truths.arrays.concat())),
    ];
    for (kind, truth) in kinds {
        if let Some((name, value)) = truth {
            ranks.push((kind, rank(&chain.draws(name).unwrap().concat(), *value)));
        }
    }
    ranks
}

/// Neyman's smooth test: under uniformity, the first four Legendre polynomials are uncorrelated
/// with a mean of 0.
fn chi_square(ranks: &[f64]) -> f64 {
    let mut sums = [0.0; 4];
    for rank in ranks {
        let x = 2.0 * rank - 1.0;
        let square = x * x;
        sums[0] += 3_f64.sqrt() * x;
        sums[1] += 5_f64.sqrt() * (3.0 * square - 1.0) / 2.0;
        sums[2] += 7_f64.sqrt() * (5.0 * square - 3.0) * x / 2.0;
        sums[3] += 3.0 * (35.0 * square * square - 30.0 * square + 3.0) / 8.0;
    }
    sums.iter().map(|sum| sum * sum).sum::<f64>() / ranks.len() as f64
}

/// The kinds of quantity whose ranks are not uniform. The models take the two spellings in turn.
fn uneven_kinds(
    models: impl Iterator<Item = Generated>,
    build: impl Fn(&Generated, Spelling) -> Model,
) -> Vec<&'static str> {
    let mut runs = Runs::default();
    let mut by_kind: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for (generated, spelling) in
        models.zip([Spelling::Centred, Spelling::NonCentred].iter().cycle())
    {
        let model = build(&generated, *spelling);
        let label = format!("{spelling:?}");
        let Some(chain) = runs.converged(&generated, &label, &model, generated.seed) else {
            continue;
        };
        for (kind, rank) in ranks(&chain, generated.truths()) {
            if rank == 0.0 || rank == 1.0 {
                let (seed, description) = (generated.seed, generated.description());
                println!("model {seed} {label}, {description}: the {kind} is beyond all draws");
            }
            by_kind.entry(kind).or_default().push(rank);
        }
    }
    runs.assert_most_converged();
    let mut uneven = Vec::new();
    for (kind, ranks) in by_kind {
        let chi_square = chi_square(&ranks);
        println!("{kind}: chi-square {chi_square:.1} from {} ranks", ranks.len());
        if chi_square > MOST_CHI_SQUARE {
            uneven.push(kind);
        }
    }
    uneven
}

#[test]
#[ignore = "36 runs"]
fn truths_rank_uniformly() {
    let models: Vec<Generated> = match chosen_seeds() {
        Some(seeds) => {
            seeds.into_iter().map(Generated::new).filter(Generated::is_calibrated).collect()
        }
        None => small_models().filter(Generated::is_calibrated).take(36).collect(),
    };
    let uneven = uneven_kinds(models.into_iter(), Generated::model);
    assert!(uneven.is_empty(), "the ranks of {uneven:?} are not uniform");
}

#[test]
#[ignore = "8 runs"]
fn a_changed_prior_bends_the_ranks() {
    let models = small_models().filter(Generated::is_calibrated).take(8);
    let uneven = uneven_kinds(models, |generated, spelling| {
        // The slope's prior has an sd of 0.4, and this narrows it tenfold.
        generated.model_with(spelling, |m, slope| {
            m.add_log_prior("narrowing", m.log_density(slope, normal(0.0, 0.04)));
        })
    });
    assert!(uneven.contains(&"slope"), "{uneven:?}");
}

#[test]
fn only_a_right_posterior_gives_uniform_ranks() {
    let chi_square_under = |mean: f64, sd: f64| {
        let mut random = Simulator::new(1);
        let draws: Vec<f64> = (0..2000).map(|_| random.normal(mean, sd)).collect();
        chi_square(&(0..50).map(|_| rank(&draws, random.normal(0.0, 1.0))).collect::<Vec<_>>())
    };
    assert!(chi_square_under(0.0, 1.0) < MOST_CHI_SQUARE);
    for (mean, sd) in [(1.0, 1.0), (0.0, 0.5), (0.0, 3.0)] {
        assert!(chi_square_under(mean, sd) > MOST_CHI_SQUARE, "{mean}, {sd}");
    }
}
