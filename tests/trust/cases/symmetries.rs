//! Likelihoods that a change of sign leaves as they are.

use ergodic::prelude::*;

use crate::case::Case;
use crate::grid::{Grid, over};
use crate::plain::{ln_normal, normal_fit};
use crate::simulate::Simulator;

cases![product_of_two, factor_loadings, mirrored_position];

fn product_of_two() -> Case {
    let y = [4.3, 3.6, 4.1];
    let grid = Grid::new([over(-12.0, 12.0, 700); 2], |[a, b]| {
        ln_normal(a, 0.5, 1.5) + ln_normal(b, 0.0, 1.5) + normal_fit(&y, &y, 0.8, |_| a * b)
    });
    Case::model(grid.truths(["a", "b"]), |m| {
        let (a, b) = (m.param("a", normal(0.5, 1.5)), m.param("b", normal(0.0, 1.5)));
        m.observe("y", y, normal(a * b, 0.8));
    })
}

/// The scores are sampled, so all of them must change sign with the loadings.
fn factor_loadings() -> Case {
    let mut data = Simulator::new(91);
    let scores = data.clusters(&[(15, 0.0, 1.0)]);
    let [u, v] = [1.5, -1.0].map(|loading| data.noisy(&scores, 0.7, |score| loading * score));
    let grid = Grid::new([over(-7.0, 7.0, 300); 2], |[a, b]| {
        let (uu, vv, uv) = (a * a + 0.49, b * b + 0.49, a * b);
        let fit = u.iter().zip(&v).map(|(&u, &v)| {
            ln_normal(u, 0.0, uu.sqrt()) + ln_normal(v, uv / uu * u, (vv - uv * uv / uu).sqrt())
        });
        ln_normal(a, 0.0, 2.0) + ln_normal(b, 0.0, 2.0) + fit.sum::<f64>()
    });
    Case::model(grid.truths(["a", "b"]), |m| {
        let [a, b] = ["a", "b"].map(|name| m.param(name, normal(0.0, 2.0)));
        let scores = m.params("scores", 15, normal(0.0, 1.0));
        m.observe("u", &u, normal(a * scores, 0.7));
        m.observe("v", &v, normal(b * scores, 0.7));
    })
}

/// Distances from beacons on one line do not tell the side of it.
fn mirrored_position() -> Case {
    let beacons = [0.0, 10.0, 25.0];
    let ranges = Simulator::new(92).noisy(&beacons, 0.5, |at| (12.0 - at).hypot(8.0));
    let log_density = move |[east, north]: [f64; 2]| {
        let prior = ln_normal(east, 0.0, 20.0) + ln_normal(north, 5.0, 10.0);
        prior + normal_fit(&beacons, &ranges, 0.5, |at| (east - at).hypot(north))
    };
    let grid = Grid::new([over(5.0, 20.0, 120), over(-15.0, 15.0, 600)], &log_density);
    let parameters = Parameters::new().real("east").real("north");
    Case::closure(grid.truths(["east", "north"]), parameters, move |x| log_density([x[0], x[1]]))
}
