use super::*;
use crate::density::{LogDensity, Point, Target, density};
use crate::math::special::log_sum_exp;
use crate::math::stream::generator;

fn surveyed(mut density: impl LogDensity, start: &[f64]) -> Surveyed {
    let mut point = Point::new(&mut density, start).unwrap();
    let target = &mut Target::new(&mut density, &mut point);
    Survey::new(Seeding::default(), target).finish(target, &mut generator(1, 0)).unwrap()
}

#[test]
fn the_mixture_is_the_density_of_its_draws_on_every_kind_of_support() {
    // Each factor integrates to 1: a normal about a curve, an exponential, and two uniforms.
    let parameters =
        Parameters::new().real("a").positive("b").interval("c", 1.0, 3.0).interval("d", -1.0, 1.0);
    let mut curved = density(parameters, |x| {
        -0.5 * ((x[0] - x[2] * x[2]) / 0.1).powi(2)
            - (0.1 * std::f64::consts::TAU.sqrt()).ln()
            - x[1]
            - 4f64.ln()
    });
    let surveyed = surveyed(curved.clone(), &[4.0, 1.0, 2.0, 0.0]);
    let fit = surveyed.fit().unwrap();
    assert!(fit.efficiency > 0.3, "{}", fit.efficiency);

    let Drawn { positions, tries } = fit.mixture.draw(40_000, &mut generator(2, 0));
    let mut point = Point::unplaced(&mut curved);
    let values =
        Target::new(&mut curved, &mut point).log_densities(&positions, &|_| false).unwrap();
    let mut weights = Vec::from_iter(
        values.iter().zip(fit.mixture.densities(&positions).logs).map(|(p, q)| p - q),
    );
    let log_total = normalise_logs(&mut weights);
    let standard_error = (weights::ess(&weights).recip() - (tries as f64).recip()).sqrt();
    assert!((log_total - (tries as f64).ln()).abs() < 4.0 * standard_error);
    let error = fit.log_mean_weight - (log_total - 40_000f64.ln());
    // Its standard error is from 200 tries at the support, and about as many effective points.
    assert!(error.abs() < 4.0 * (2.0_f64 / 200.0).sqrt(), "{error}");
}

#[test]
fn separate_modes_all_get_their_share_of_the_draws() {
    let centres = [-6.0, 1.0, 7.0];
    let cube = Parameters::new().vector("x", 4, crate::density::Constraint::Interval(-10.0, 10.0));
    let peaks = density(cube, move |x| {
        log_sum_exp(&centres.map(|centre| x.iter().map(|x| -8.0 * (x - centre).powi(2)).sum()))
    });
    let surveyed = surveyed(peaks, &[0.0; 4]);
    let positions = surveyed.fit().unwrap().mixture.draw(3000, &mut generator(2, 0)).positions;
    for centre in centres {
        let coordinate = ((10.0 + centre) / (10.0 - centre)).ln();
        let near =
            positions.rows().filter(|x| x.iter().all(|x| (x - coordinate).abs() < 0.5)).count();
        assert!(near > 600, "{near} at {centre}");
    }
}

#[test]
fn a_support_that_no_draw_hits_is_a_failure() {
    let speck =
        density(3, |x| if x.iter().all(|x| x.abs() < 1e-6) { 0.0 } else { f64::NEG_INFINITY });
    assert!(matches!(surveyed(speck, &[0.0; 3]), Surveyed::Failed));
}
