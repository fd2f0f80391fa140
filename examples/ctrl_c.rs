//! A long run that Ctrl-C stops without losing a draw. Run it again and it goes on.

use ergodic::prelude::*;
use ergodic::run::Cancel;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let cancel = Cancel::new();
    let handle = cancel.clone();
    ctrlc::set_handler(move || handle.cancel())?;

    let banana = density(Parameters::new().real("x").real("y"), |v| {
        -0.5 * v[0] * v[0] - 2.0 * (v[1] - v[0] * v[0]).powi(2)
    });
    let chain = RandomWalk::new()
        .on(&banana)
        .thin(2000)
        .draws(20_000)
        .cancel_with(&cancel)
        .checkpoint("banana.checkpoint")
        .run()?;
    println!("{}", chain.summary());
    Ok(())
}
