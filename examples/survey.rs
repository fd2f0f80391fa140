//! Multilevel regression and post-stratification: a survey that skews old, weighted by a census.
//!
//! The data are simulated. Some people gave no answer, and nobody from the Islands was asked.

use ergodic::prelude::*;
use serde::de::DeserializeOwned;

/// A region, an age, and an answer or a count of people.
fn read<T: DeserializeOwned>(name: &str) -> csv::Result<(Vec<String>, Vec<String>, Vec<T>)> {
    let file = format!("{}/examples/data/{name}", env!("CARGO_MANIFEST_DIR"));
    csv::Reader::from_path(file)?.deserialize::<(String, String, T)>().collect()
}

/// The chance that each row agrees.
fn chance<'m>(m: &'m Builder, groups: [Factor<'m>; 2]) -> Expr<'m> {
    let effects = groups.into_iter().zip(["region", "age"]).map(|(group, name)| {
        let spread = m.param(&format!("{name}_spread"), half_normal(1.0));
        m.params(name, group, normal(0.0, spread)).gather(group)
    });
    effects.fold(m.param("base", normal(0.0, 2.0)), |sum, effect| sum + effect).logistic()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (regions, ages, agrees) = read::<Option<bool>>("survey.csv")?;
    let survey = Model::build(|m| {
        let groups = [m.factor("region", &regions), m.factor("age", &ages)];
        m.observe("agrees", &agrees, bernoulli(chance(m, groups)));
    })?;
    let chain = sample(&survey).seed(1).run()?;

    let (regions, ages, people) = read::<f64>("census.csv")?;
    let census = Model::build(|m| {
        let (region, people) = (m.factor("region", &regions), m.data(&people));
        let agreeing = people * chance(m, [region, m.factor("age", &ages)]);
        m.derived("share", agreeing.sum_by(region) / people.sum_by(region));
        m.derived("overall", agreeing.sum() / people.sum());
    })?;
    let shares = chain.predict(&census, &["region"])?.select(["overall", "share"])?;
    println!("{}", shares.summary());
    let picture = std::env::temp_dir().join("survey.svg");
    shares.plot_forest().save(&picture)?;
    println!("The picture is in {}", picture.display());
    Ok(())
}
