//! Correlated intercepts and slopes for each subject, from a CSV file to a table and a picture.
//!
//! The data are simulated, in the design of a study of reaction times under lack of sleep.

use ergodic::prelude::*;

#[derive(serde::Deserialize)]
struct Row {
    subject: u32,
    days: f64,
    reaction: Option<f64>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/sleep.csv");
    let rows: Vec<Row> = csv::Reader::from_path(file)?.deserialize().collect::<Result<_, _>>()?;
    let (subjects, days, reaction): (Vec<_>, Vec<_>, Vec<_>) =
        rows.iter().map(|row| (row.subject, row.days, row.reaction)).collect();

    let model = Model::build(|m| {
        let (subject, term) = (m.factor("subject", &subjects), m.labels("term", ["start", "days"]));
        let mean = m.params("mean", term, normal([250.0, 0.0], [100.0, 20.0]));
        let spread = m.params("spread", term, half_normal([50.0, 10.0]));
        let factor = m.param("factor", lkj_cholesky(2, 2.0).labelled(term));
        let b = m.params(
            "b",
            subject,
            multivariate_normal_cholesky(mean, spread.diagonal().dot(factor)),
        );
        let own = b.gather(subject);
        let fit = m.derived("fit", own.column(0) + own.column(1) * &days);
        m.observe("reaction", &reaction, normal(fit, m.param("sigma", half_normal(50.0))));
    })?;
    let chain = sample(&model).seed(1).run()?;
    println!("{}", chain.select(["mean", "spread", "factor[days,start]", "b[:,days]"])?.summary());

    let picture = std::env::temp_dir().join("sleep.svg");
    let band = chain.plot_band("fit", &days)?.panels(&subjects).axis_labels("days", "reaction, ms");
    band.grouped_points(&subjects, &days, &reaction).save(&picture)?;
    println!("The picture is in {}", picture.display());
    Ok(())
}
