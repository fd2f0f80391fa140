//! Regression by formula.

mod answers;
mod data;
mod families;
mod files;
mod interop;
mod mistakes;
mod priors;
mod public_data;
mod public_models;
mod skewed;
mod terms;

use ergodic::prelude::*;

#[test]
fn a_multilevel_regression_goes_from_a_table_to_a_picture() {
    let trial = Table::new()
        .column("subject", ["ann", "bo", "cy", "dee"].map(|name| [name; 3]).concat())
        .column("drink", [["tea"; 6], ["coffee"; 6]].concat())
        .column("days", [0.0, 4.0, 8.0].repeat(4))
        .column(
            "reaction",
            [251.0, 288.0, 332.0, 262.0, 305.0, 341.0, 236.0, 275.0, 317.0, 229.0, 272.0, 308.0],
        );
    let sleep = regression("reaction ~ days + drink + (1 + days | subject)").on(&trial).unwrap();
    let text = sleep.to_string();
    for line in
        ["Family: normal", "Groups: subject (4)", "b[drinktea]", "sd_subject[days]", "lkj(2)"]
    {
        assert!(text.contains(line), "{text}");
    }
    let chain = sample(&sleep).seed(1).run().unwrap();
    assert!((chain.eap()["b[days]"] - 10.0).abs() < 1.5);
    let summary = chain.summary().to_string();
    println!("{text}\n{summary}");
    let rows = summary.lines().filter(|line| line.contains(['▁', '█']));
    let names = Vec::from_iter(rows.filter_map(|line| line.split(' ').next()));
    let expected = [
        "b[Intercept]",
        "b[days]",
        "b[drinktea]",
        "sd_subject[Intercept]",
        "sd_subject[days]",
        "cor_subject[Intercept,days]",
        "sigma",
    ];
    assert_eq!(names, expected);
    assert_eq!(chain.select(["r_subject[bo,:]"]).unwrap().names().len(), 2);
    let map = map_estimate(&sleep).unwrap().to_string();
    assert!(map.contains("b[days] = ") && !map.contains("b_scaled["), "{map}");
    assert!(chain.loo(&sleep).unwrap().to_string().contains("12 observations"));

    let new = Table::new()
        .column("subject", ["bo", "eve"])
        .column("drink", ["tea", "tea"])
        .column("days", [8.0, 8.0]);
    let expected = sleep.expected(&chain, &new).unwrap();
    assert_eq!(expected.names(), ["reaction[0]", "reaction[1]"]);
    assert!((expected.eap()["reaction[0]"] - 342.0).abs() < 10.0);
    assert!(expected.sd()["reaction[1]"] > 2.0 * expected.sd()["reaction[0]"]);
    assert!(
        sleep.predict(&chain, &new).unwrap().sd()["reaction[0]"] > expected.sd()["reaction[0]"]
    );
    let plot = sleep.plot_effect(&chain, "days").unwrap().by("subject").plot().unwrap();
    assert!(plot.svg().contains("subject = dee"));
}
