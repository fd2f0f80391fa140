//! Tempered runs that are thinned, resumed, saved and merged.

use ergodic::prelude::*;

use crate::assert_near;
use crate::targets::normal_means;

#[test]
fn thinning_and_discarding_keep_the_evidence() {
    let (model, truth) = normal_means(2, 10.0, 0.5);
    let run = Tempering::new(Nuts::new()).on(&model).seed(1);
    let chain = run.clone().draws(2001).run().unwrap();
    let whole = chain.log_evidence().unwrap();
    let thinned = chain.thin(20).unwrap().log_evidence().unwrap();
    assert!((thinned.value - whole.value).abs() < 1e-9, "{thinned} and {whole}");
    assert!((0.7..1.4).contains(&(thinned.standard_error / whole.standard_error)), "{thinned}");
    assert_near(run.thin(20).draws(100).run().unwrap().log_evidence().unwrap(), truth, 0.06);
    assert_near(chain.discard(1000).unwrap().log_evidence().unwrap(), truth, 0.08);
}

#[test]
fn a_ladder_fixed_by_hand_stays_as_it_is_under_any_warmup() {
    let ((model, truth), powers) = (normal_means(1, 3.0, 1.0), [0.0, 0.1, 0.4, 1.0]);
    let tempering = Tempering::new(Slice::new());
    for warmup in [0, 1, 31, 32, 100] {
        let run =
            |tempering: Tempering| tempering.on(&model).warmup(warmup).draws(500).seed(1).run();
        let chain = run(tempering.clone().powers(powers)).unwrap();
        assert!(chain.tuning().iter().all(|tuning| tuning.get("powers") == Some(&powers)));
        assert_near(chain.log_evidence().unwrap(), truth, 0.05);
        let chain = run(tempering.clone().rungs(7)).unwrap();
        assert!(chain.tuning().iter().all(|tuning| tuning.get("powers").unwrap().len() == 7));
    }
}

#[test]
fn divergences_on_hot_rungs_do_not_fail_a_run() {
    // The prior is a funnel, but the data keep the posterior out of its neck.
    let model = Model::build(|m| {
        let scale = m.param("scale", log_normal(0.0, 3.0));
        let x = m.params("x", 3, normal(0.0, scale));
        m.observe("y", [-3.0, 2.0, 4.0], normal(x, 0.3));
    })
    .unwrap();
    let tempering = Tempering::new(Nuts::new().step_halving(false));
    let chain = tempering.on(&model).draws(2000).seed(1).run().unwrap();
    assert!(chain.statistic("hot_divergences").unwrap().concat().iter().sum::<f64>() > 40.0);
    assert_eq!(chain.warnings(), []);
}

#[test]
fn the_evidence_is_refused_where_hot_rungs_often_diverge() {
    let model = Model::build(|m| {
        let scale = m.param("scale", log_normal(0.0, 6.0));
        let x = m.params("x", 3, normal(0.0, scale));
        m.observe("y", [-3.0, 2.0, 4.0], normal(x, 0.3));
    })
    .unwrap();
    let tempering = Tempering::new(Nuts::new().step_halving(false).target_acceptance(0.5));
    let chain = tempering.on(&model).draws(500).seed(1).run().unwrap();
    let refusal = chain.log_evidence().unwrap_err().to_string();
    assert!(refusal.contains("hotter rungs diverged"), "{refusal}");
}

#[cfg(feature = "checkpoint")]
#[test]
fn jobs_that_are_saved_merged_and_resumed_give_the_chain_of_one_run() {
    let (folder, (model, _)) = (tempfile::tempdir().unwrap(), normal_means(2, 10.0, 0.5));
    let run = Tempering::new(Nuts::new()).on(&model).seed(1);
    let paths = [0, 1].map(|job| {
        let path = folder.path().join(job.to_string());
        run.clone().chain_numbers([job, job + 2]).draws(100).checkpoint(&path).run().unwrap();
        path
    });
    let (merged, run) = (Chain::merge_checkpoints(&paths).unwrap(), run.draws(300));
    let resumed = run.clone().resume(&merged).run().unwrap();
    assert!(resumed == run.run().unwrap() && resumed.log_evidence().is_ok());
}
