//! One curve, fitted as a Gaussian process, in its Hilbert basis, and as a spline.

use ergodic::Generator;
use ergodic::prelude::*;
use ergodic::rand::{RngExt, SeedableRng};
use ergodic::rand_distr::StandardNormal;

fn main() -> ergodic::Result<()> {
    let mut rng = Generator::seed_from_u64(1);
    let mut noise = || rng.sample::<f64, _>(StandardNormal);
    let x = Vec::from_iter((0..60).map(|k| f64::from(k) / 6.0));
    let y = Vec::from_iter(x.iter().map(|x| x.sin() + 0.2 * noise()));

    for form in ["marginal", "Hilbert", "spline"] {
        let model = Model::build(|m| {
            let (size, sigma) =
                (m.param("size", half_normal(2.0)), m.param("sigma", half_normal(1.0)));
            let kernel =
                || Covariance::squared_exponential(size, m.param("length", log_normal(0.5, 0.4)));
            // The last point is the one to predict.
            let all = [&x[..], &[4.7]].concat();
            let f = match form {
                "marginal" => {
                    let kernel = kernel();
                    m.observe("y", &y, m.marginal_process(&kernel, &x, 0.0, sigma));
                    return m.predict(
                        "f",
                        (),
                        m.conditional_process(&kernel, &x, &y, sigma, [4.7]),
                    );
                }
                "Hilbert" => m.hilbert_process("wave", &kernel(), &all, &[(-5.0, 15.0)], 20),
                _ => m.spline(
                    "knot",
                    &all,
                    (0.0, 10.0),
                    second_order_walk(15, normal(0.0, 2.0), normal(0.0, 2.0), size),
                ),
            };
            m.observe("y", &y, normal(f.slice(0..60), sigma));
            m.derived("f", f.slice(60..61));
        })?;
        let ahead = sample(&model).seed(1).run()?.predict(&model, &[])?;
        let (mean, sd, truth) = (ahead.eap()["f[0]"], ahead.sd()["f[0]"], 4.7f64.sin());
        println!("{form}: f(4.7) = {mean:.3} ± {sd:.3}, simulated at {truth:.3}");
        assert!((mean - truth).abs() < 4.0 * sd);
    }
    Ok(())
}
