//! Correlated intercepts and slopes for each subject, from a CSV file to a checked answer and a picture.
//!
//! The data are simulated, in the design of a study of reaction times under lack of sleep.

use ergodic::prelude::*;

fn main() -> ergodic::Result<()> {
    let table = Table::read_csv(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/sleep.csv"))?;
    let sleep = regression("reaction ~ days + (1 + days | subject)").on(&table)?;
    let chain = sample(&sleep).seed(1).run()?;
    println!("{sleep}\n\n{}\n\n{}", chain.summary(), chain.loo(&sleep)?);

    let picture = std::env::temp_dir().join("sleep.svg");
    sleep.plot_effect(&chain, "days")?.by("subject").save(&picture)?;
    println!("The picture is in {}", picture.display());
    Ok(())
}
