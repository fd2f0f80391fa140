//! Settings that cannot be used, and threads.

use std::collections::HashSet;
use std::sync::Mutex;
use std::thread;

use ergodic::Error;
use ergodic::density::BoxedDensity;
use ergodic::prelude::{normal as normal_prior, *};

use crate::{assert_error, normal};

#[test]
fn a_bad_setting_is_named_before_anything_is_sampled() {
    let target = normal(1);
    let run = || sample(&target);
    let job = || run().seed(1).draws(10);
    let cases = [
        (run().thin(0), "thin"),
        (run().chains(0), "chains"),
        (run().threads(0), "threads"),
        (run().draws(0), "draws"),
        (run().draws(usize::MAX), "draws"),
        (run().draws(4_000_000_000), "memory"),
        (run().max_draws(0), "max_draws"),
        (run().until_ess(f64::NAN), "until_ess"),
        (run().until_mcse("x", 0.0), "until_mcse of `x`"),
        (run().until_ess(500.0).draws(10), "max_draws"),
        (run().keep_draws(false), "keep_draws"),
        (run().chains(3).starts(vec![vec![0.0]]), "starts"),
        (run().chain_numbers([1]), "seed"),
        (job().chain_numbers([]), "chain_numbers"),
        (job().chain_numbers([1, 1]), "chain_numbers"),
        (job().chain_numbers(0..), "chain_numbers"),
        (job().chains(2).chain_numbers([2]), "from 0 to 1"),
    ];
    for (run, words) in cases {
        let run = run.on_progress(|_| panic!("it has begun"));
        assert_error!(run.run(), Error::InvalidArgument { .. }, words);
    }
    assert_error!(run().until_mcse("y", 0.1).run(), Error::UnknownName { .. }, "`y`");
}

#[test]
fn one_thread_is_the_calling_one() {
    let seen = Mutex::new(HashSet::new());
    let target = density(1, |x| {
        seen.lock().unwrap().insert(thread::current().id());
        -0.5 * x[0] * x[0]
    });
    sample(&target).threads(1).seed(1).run().unwrap();
    assert_eq!(*seen.lock().unwrap(), HashSet::from([thread::current().id()]));
}

#[test]
fn threads_change_nothing() {
    let target = normal(3);
    let run = sample(&target).chains(5).seed(1).until_ess(20_000.0);
    let default = run.run().unwrap();
    for threads in [1, 2, 7] {
        assert!(run.clone().threads(threads).run().unwrap() == default, "{threads} threads");
    }
}

#[test]
fn a_boxed_density_draws_what_the_one_in_it_does() {
    let model = Model::build(|m| {
        let effects = m.params("effect", 5, normal_prior(0.0, m.param("spread", half_normal(1.0))));
        m.derived("total", effects.sum());
        m.observe("y", [0.3, -0.8, 1.1, 0.5, 2.0], normal_prior(effects, 1.0));
    })
    .unwrap();
    let closure = density(Parameters::new().positive("x"), |x| -x[0]);
    let plain = [sample(&model), sample(&closure)];
    let boxed = [BoxedDensity::new(model.clone()), BoxedDensity::new(closure.clone())];
    for (plain, boxed) in plain.into_iter().zip(&boxed) {
        assert!(
            sample(boxed).seed(1).draws(50).run().unwrap()
                == plain.seed(1).draws(50).run().unwrap()
        );
    }
}
