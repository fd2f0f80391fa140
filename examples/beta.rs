//! All six samplers on p(x) = 6x(1 − x), beside the exact answers.

use ergodic::prelude::*;
use ergodic::rand_distr::Beta;

fn main() -> ergodic::Result<()> {
    let unit = Parameters::new().interval("x", 0.0, 1.0);
    let target = density_with_gradient(unit, |x, gradient| {
        gradient[0] = 1.0 / x[0] - 1.0 / (1.0 - x[0]);
        (6.0 * x[0] * (1.0 - x[0])).ln()
    });

    // Redrawing a normal step until it lands in (0, 1) would give a variance near 0.047. The
    // truncated proposal corrects for the mass that the bounds cut off.
    let truncated = MetropolisHastings::new(TruncatedNormal::new(0.0, 1.0)).step_size(0.5);
    // With one parameter, its conditional is the target itself.
    let beta = Beta::new(2.0, 2.0).expect("both shapes are positive");
    let gibbs = Gibbs::new().exact(["x"], |_, new, rng| new[0] = rng.sample(beta));
    let runs = [
        ("Metropolis-Hastings", truncated.on(&target)),
        ("random walk", RandomWalk::new().on(&target)),
        ("Gibbs", gibbs.on(&target)),
        ("slice", Slice::new().on(&target)),
        ("HMC", Hmc::new().on(&target)),
        ("NUTS", Nuts::new().on(&target)),
    ];

    println!("{:20} EAP     MAP     median  variance  95% interval", "");
    print_row("exact", [0.5, 0.5, 0.5, 0.05, 0.0943, 0.9057]);
    for (name, run) in runs {
        let chain = run.draws(50_000).seed(1).run()?;
        let (row, map) = (&chain.summary()["x"], chain.map_estimate(&target)?["x"]);
        print_row(name, [row.mean, map, row.median, row.sd * row.sd, row.lower, row.upper]);
    }

    let chain = Nuts::new().on(&target).draws(10_000).seed(1).run()?;
    let path = std::env::temp_dir().join("beta.svg");
    chain.plot_histogram_against("x", |x| 6.0 * x * (1.0 - x))?.save(&path)?;
    println!("\nThe histogram against the true density is in {}", path.display());
    Ok(())
}

fn print_row(name: &str, [eap, map, median, variance, lower, upper]: [f64; 6]) {
    println!(
        "{name:20} {eap:.4}  {map:.4}  {median:.4}  {variance:.4}    {lower:.4} to {upper:.4}"
    );
}
