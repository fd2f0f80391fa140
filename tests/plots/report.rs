//! The HTML report.

use crate::*;

#[test]
fn eight_schools_runs_from_model_to_report_and_table() -> ergodic::Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let y = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let sigma = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    #[allow(clippy::needless_borrows_for_generic_args, reason = "borrowed data must work too")]
    let model = Model::build(|m| {
        let mu = m.param("mu", normal(0.0, 5.0));
        let tau = m.param("tau", half_cauchy(5.0));
        let z = m.params("z", 8, normal(0.0, 1.0));
        let theta = m.derived("theta", mu + tau * z);
        m.observe("y", &y, normal(theta, &sigma));
    })?;
    let chain = sample(&model).seed(1).run()?;
    println!("{}", chain.summary());
    chain.report().save(folder.path().join("schools.html"))?;
    #[cfg(feature = "csv")]
    {
        chain.write_csv(folder.path().join("schools.csv"))?;
        assert_eq!(Chain::read_csv(folder.path().join("schools.csv"))?.eap(), chain.eap());
    }

    let html = std::fs::read_to_string(folder.path().join("schools.html")).unwrap();
    let parts = ["class=\"verdict", "<td>theta[7]", "<svg", "<dt>Seed<dd>1"];
    assert!(parts.map(|part| html.find(part).expect(part)).is_sorted());
    assert!(!html.contains("Do not rely"));
    // A hierarchy on which the trial mixes kernels records no energy.
    assert_eq!(html.matches("<svg").count(), if chain.plot_energy().is_ok() { 7 } else { 6 });
    let page = html.replace("xmlns=\"http://www.w3.org/2000/svg\"", "");
    assert!(
        ["://", "src=", "href", "url(", "@import", "<script"]
            .iter()
            .all(|load| !page.contains(load))
    );
    Ok(())
}

#[test]
fn the_verdict_follows_the_warnings() {
    let healthy = simulate(&["x"], 1000, |_, _, z| z).report().html();
    assert!(healthy.contains("No sign of trouble") && !healthy.contains("<li>"));
    let stuck =
        simulate(&["x"], 1000, |_, chain, z| if chain == 1 { 0.5 } else { z }).report().html();
    assert!(stuck.contains("Do not rely") && stuck.contains("stuck in chain 1"));
    let funnel = funnel().1.report().html();
    assert!(funnel.contains("Do not rely") && funnel.contains("diverged"));
}

#[test]
fn names_and_captions_stay_text() {
    let chain = simulate(&["<img src=x>", "`<b>&amp;"], 100, |_, _, _| 0.5);
    let html = chain.report().with_plot(chain.plot_forest(), "<i>mine").html();
    assert!(["<img", "<b>", "<i>"].iter().all(|tag| !html.contains(tag)));
    assert!(html.contains("<td>`&lt;b&gt;&amp;amp;") && html.contains("<code>&lt;img src=x&gt;"));
}

#[test]
fn the_forest_has_an_axis_for_each_scale() {
    let axes = |means: &[f64]| {
        let names: Vec<String> = (0..means.len()).map(|at| format!("x[{at}]")).collect();
        let texts = texts(&simulate(&names, 50, |at, _, z| means[at] + z).plot_forest());
        assert!(names.iter().all(|name| texts.contains(name)));
        texts.iter().filter(|text| text.starts_with("value")).count()
    };
    assert_eq!(axes(&[0.0, 5.0, -20.0]), 1);
    assert_eq!(axes(&[0.0, 1000.0, 1.0, -900.0]), 2);
    assert!((2..=6).contains(&axes(&[0.0, 1e3, 1e6, 1e9, 1e12, 1e15, 1e18, 1e21])));
}

#[test]
fn what_rounds_to_zero_has_no_sign() {
    let draws = [-50.0, -0.001, 50.0].map(|x| vec![x]).to_vec();
    let chain = Chain::from_draws(["x"], vec![draws]).unwrap();
    let table = chain.summary().to_string();
    assert!(table.contains(" 0.0 ") && !table.contains("-0.0"), "{table}");
}
