//! Samplers that a user composes from the public parts.

use ergodic::check::Check;
use ergodic::prelude::*;
use ergodic::sampler::{
    Block, BoxedSampler, Conditional, Cycle, Enumerate, Exact, Mixture, ModeJump, Move, Origin,
    Point, Rotation, Target, Tempered, WithMoves,
};
use ergodic::{Error, Generator, Result};
use rand::RngExt;
use rand_distr::{Exp1, StandardNormal};

/// k is 0 or 1 at odds of 1 to 3, x is normal about 2k, and y is normal about x.
fn chained() -> Model {
    Model::build(|m| {
        let x = m.param("x", normal(2.0 * m.param("k", bernoulli(0.75)), 1.0));
        m.param("y", normal(x, 0.5));
    })
    .unwrap()
}

fn draw_chained(values: &mut [f64], rng: &mut Generator) {
    values[0] = f64::from(rng.random_bool(0.75));
    values[1] = 2.0 * values[0] + rng.sample::<f64, _>(StandardNormal);
    values[2] = values[1] + 0.5 * rng.sample::<f64, _>(StandardNormal);
}

/// Stretches the first coordinate, and claims this power of the factor as its Jacobian.
struct Stretch(f64);

impl Move for Stretch {
    fn propose(&self, from: &[f64], to: &mut [f64], rng: &mut Generator) -> f64 {
        let log_factor = rng.random_range(-1.0..1.0);
        to[0] = from[0] * f64::exp(log_factor);
        self.0 * log_factor
    }
}

fn composed(jacobian: f64) -> impl Sampler {
    let exact = Exact::new(["y"], |now, new, rng| {
        new[0] = now["x"] + 0.5 * rng.sample::<f64, _>(StandardNormal);
    });
    let either = Mixture::new().or(1.0, Rotation::new()).or(2.0, BoxedSampler::new(Slice::new()));
    Cycle::new()
        .then(Enumerate::new(["k"]))
        .then(Block::new(["x", "y"], either))
        .then(Block::new(["x"], WithMoves::new(RandomWalk::new()).and(Stretch(jacobian))))
        .then(exact)
        .random_order()
}

#[test]
fn a_cycle_of_blocks_mixtures_and_moves_is_invariant_unless_a_move_is_wrong() {
    let check = Check::new().restarts(20_000).steps(3);
    check.invariance(&composed(1.0), &chained(), draw_chained).unwrap();
    let wrong = check.restarts(200_000).invariance(&composed(0.0), &chained(), draw_chained);
    assert!(matches!(wrong, Err(Error::NotInvariant { .. })), "{wrong:?}");
}

/// Neal's tempered transition through one hot rung, on which `x` takes a random step.
#[derive(Clone)]
struct Excursion;

impl Sampler for Excursion {
    type State = (Origin, Conditional);

    fn start(&self, target: &mut Target, _: &mut Generator) -> Result<Self::State> {
        let conditional = Conditional::new(["x"], target.parameters())?;
        Ok((Origin::new(target.parts().0, None)?, conditional))
    }

    fn step(
        &self,
        state: &mut Self::State,
        target: &mut Target,
        rng: &mut Generator,
    ) -> Result<()> {
        let (density, cold) = target.parts();
        let mut path = Tempered::new(density, &mut state.0, None)?;
        let mut hot: Point = path.point(0.3, cold.values())?;
        let heating = hot.log_density_of_values() - cold.log_density_of_values();
        state.1.with(&mut path.at(0.3, &mut hot), |x| {
            let proposal = [x.point().position()[0] + rng.random_range(-3.0..3.0)];
            x.propose(&proposal, 0.0, rng)
        })?;
        drop(path);
        let log_density = target.log_density_of_values(hot.values())?;
        if heating + log_density - hot.log_density_of_values() > -rng.sample::<f64, _>(Exp1) {
            target.move_to_values(hot.values(), log_density);
        }
        Ok(())
    }
}

#[test]
fn a_sampler_on_a_conditional_of_a_tempered_target_is_invariant() {
    // The posterior is normal with mean 1.6 and variance 0.2.
    let model = Model::build(|m| m.observe("y", 2.0, normal(m.param("x", normal(0.0, 1.0)), 0.5)));
    let exact = |x: &mut [f64], rng: &mut Generator| {
        x[0] = 1.6 + 0.2_f64.sqrt() * rng.sample::<f64, _>(StandardNormal);
    };
    Check::new().steps(10).invariance(&Excursion, &model.unwrap(), exact).unwrap();
}

#[test]
fn jumps_between_modes_are_invariant() {
    let model = Model::build(|m| {
        m.param("x", mixture([0.3, 0.7], [normal(-6.0, 0.2), normal(5.0, 1.0)]));
    })
    .unwrap();
    let jump = ModeJump::between(&model, &[vec![-6.1], vec![4.0]]).unwrap();
    let exact = |x: &mut [f64], rng: &mut Generator| {
        let z: f64 = rng.sample(StandardNormal);
        x[0] = if rng.random_bool(0.3) { -6.0 + 0.2 * z } else { 5.0 + z };
    };
    let sampler = WithMoves::new(Nuts::new()).and(jump);
    Check::new().restarts(20_000).invariance(&sampler, &model, exact).unwrap();
    assert!(ModeJump::between(&model, &[vec![4.0], vec![6.0]]).is_err());
}

#[test]
fn the_energy_of_a_block_is_still_the_energy() {
    let gibbs = Gibbs::new().enumerate(["k"]).block(["x", "y"], Nuts::new());
    let chain = gibbs.on(&chained()).draws(500).seed(1).run().unwrap();
    assert!(chain.statistic("energy[1]").is_ok());
    assert!(chain.e_bfmi().iter().all(|value| value.is_some_and(|value| value > 0.3)));
    #[cfg(feature = "plot")]
    assert!(chain.plot_energy().unwrap().svg().contains("E-BFMI"));
    #[cfg(feature = "csv")]
    {
        let folder = tempfile::tempdir().unwrap();
        let files = chain.write_stan_csv(folder.path().join("fit.csv")).unwrap();
        let back = Chain::read_stan_csv(files).unwrap();
        assert_eq!(back.statistic("energy").unwrap(), chain.statistic("energy[1]").unwrap());
    }
}

#[test]
fn parts_that_do_not_fit_the_target_are_refused() {
    let model = chained();
    let partial = Cycle::new().then(Enumerate::new(["k"])).then(Block::new(["x"], Slice::new()));
    crate::assert_refused(partial.on(&model), "no block covers `y`");

    let peaks = density(2, |x| -50.0 * (x[0].abs() - 5.0).powi(2) - x[1] * x[1]);
    let jump = ModeJump::between(&peaks, &[vec![-4.0, 0.0], vec![4.0, 0.0]]).unwrap();
    let gibbs = Gibbs::new().block(["x[0]"], WithMoves::new(Slice::new()).and(jump));
    crate::assert_refused(gibbs.block(["x[1]"], Slice::new()).on(&peaks), "dimension of a move");
}

#[test]
fn a_mixture_gives_a_chain_that_equals_itself_and_has_an_e_bfmi() {
    let model = Model::build(|m| _ = m.params("x", 3, normal(0.0, 1.0))).unwrap();
    let mixture = Mixture::new().or(1.0, Nuts::new()).or(1.0, Slice::new());
    let chain = mixture.on(&model).seed(1).run().unwrap();
    assert!(chain == chain.clone());
    assert!(chain.e_bfmi().iter().all(|value| value > &Some(0.5)), "{:?}", chain.e_bfmi());
}
