//! What each plot shows, read back from its SVG.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::*;

const INK: &str = "#222222";
const BLUE: &str = "#0072B2";
const SKY: &str = "#56B4E9";
const VERMILION: &str = "#D55E00";

/// The points of each shape with this tag and colour, the legend's first.
fn shapes(plot: &Plot, tag: &str, colour: &str) -> Vec<Vec<(f64, f64)>> {
    let document = roxmltree::Document::parse(plot.svg()).unwrap();
    let nodes = document.descendants().filter(|node| {
        node.has_tag_name(tag) && node.attributes().any(|attribute| attribute.value() == colour)
    });
    let point =
        |text: &str| text.split_once(',').map(|(x, y)| (x.parse().unwrap(), y.parse().unwrap()));
    let points = |text: &str| text.split(' ').filter_map(point).collect();
    nodes.map(|node| points(node.attribute("points").unwrap_or_default())).collect()
}

#[test]
fn a_histogram_ends_at_its_bound_and_follows_the_true_density() {
    let target = density(Parameters::new().interval("x", 0.0, 1.0), |x| x[0].ln());
    let chain = Slice::new().on(&target).seed(1).draws(10_000).run().unwrap();
    let plot = chain.plot_histogram_against("x", |x| 2.0 * x).unwrap();
    let (bars, truth) =
        (&shapes(&plot, "polygon", SKY)[1], &shapes(&plot, "polyline", VERMILION)[1]);
    let ((left, floor), (right, _)) = (bars[bars.len() - 1], bars[bars.len() - 2]);
    let unit = (floor - truth[truth.len() - 1].1) / 2.0;
    let on_scale = |&(x, y): &(f64, f64)| ((x - left) / (right - left), (floor - y) / unit);
    // With at most 60 bins and an ESS over 10,000, a bar's standard error is under 0.085.
    assert!(chain.summary()["x"].ess_bulk > Some(10_000.0));
    for top in bars[..bars.len() - 2].chunks(2) {
        let ((from, height), (to, _)) = (on_scale(&top[0]), on_scale(&top[1]));
        assert!((height - (from + to)).abs() < 0.3, "{height} from {from} to {to}");
    }
    // The estimate keeps its height up to the bound, where a plain kernel would halve it.
    let plain = chain.plot_histogram();
    let curve = &shapes(&plain, "polyline", BLUE)[1];
    let peak = curve.iter().map(|point| point.1).fold(floor, f64::min);
    let (x, y) = curve[curve.len() - 1];
    assert!((x - right).abs() <= 2.0 && floor - y > 0.9 * (floor - peak));
    let eap = on_scale(&shapes(&plot, "polyline", INK)[1][0]).0;
    assert!((eap - chain.eap()["x"]).abs() < 0.001);
    assert_says(&plot, &format!("mode {:.3}", chain.marginal_mode()["x"]));
}

#[test]
fn whole_numbers_get_a_bar_each_and_no_curve() {
    let plot = simulate(&["k"], 200, |_, _, z| z.round().clamp(-1.0, 1.0)).plot_histogram();
    assert_eq!(shapes(&plot, "rect", SKY).len(), 1 + 3);
    assert!(shapes(&plot, "polyline", BLUE).is_empty());
    assert_says(&plot, "probability");
}

#[test]
fn a_heavy_tail_is_cut_and_counted() {
    let chain = simulate(&["x"], 1000, |_, _, z| 1.0 / z);
    assert_says(&chain.plot_histogram(), "out of view");
}

#[test]
fn a_funnel_shows_its_scale_and_its_divergences() {
    let (model, chain) = funnel();
    let pairs = chain.plot_pairs();
    assert_says(&pairs, "log10 tau");
    let marked = chain.counts().divergences.min(250) as usize;
    assert!(marked > 0);
    assert_eq!(shapes(&pairs, "polygon", VERMILION).len(), 1 + 10 * marked);
    assert_says(&chain.plot_trace(), "divergence");
    assert_says(&chain.plot_energy().unwrap(), &format!("{:.2}", chain.e_bfmi()[3].unwrap()));
    assert_says(&chain.plot_predictive_check(&model).unwrap(), "8 of 8 are in");
}

#[test]
fn a_predictive_check_shows_a_misfit() {
    let model = Model::build(|m| {
        let mean = m.param("mean", normal(0.0, 1.0));
        m.observe("y", [-30.0, 0.1, -0.1, 30.0], normal(mean, 1.0));
    })
    .unwrap();
    let chain = sample(&model).seed(1).run().unwrap();
    assert_says(&chain.plot_predictive_check(&model).unwrap(), "2 of 4 are in");
}

#[test]
fn of_a_thousand_parameters_the_stuck_one_is_shown() {
    let names: Vec<String> = (0..1000).map(|index| format!("b[{index}]")).collect();
    let chain = simulate(&names, 200, |at, chain, z| if (at, chain) == (777, 2) { 0.5 } else { z });
    let plots = all_plots(&chain);
    plots[..5].iter().for_each(|plot| assert_says(plot, "b[777]"));
    assert_eq!(shapes(&plots[5], "circle", INK).len(), 1 + 1000);
    assert!(plots.iter().all(|plot| plot.svg().len() < 2_000_000));
    assert!(chain.report().html().len() < 2_000_000);
}

#[test]
fn of_many_chains_the_odd_one_is_shown() {
    let chain = |number| (0..100).map(|draw| vec![if number == 17 { 200 } else { draw }]).collect();
    let chain = Chain::from_draws(["x"], (0..20).map(chain).collect()).unwrap();
    assert_says(&chain.plot_trace(), "chain 17");
}

#[test]
fn a_million_draws_make_small_pictures() {
    let chain = simulate(&["a", "b"], 250_000, |_, _, z| z);
    assert!(all_plots(&chain).iter().all(|plot| plot.svg().len() < 500_000));
}

#[test]
fn names_stay_text() {
    let names = ["</text><script>x</script>", "a&b\"'\u{1}\u{ffff}$x$"];
    let chain = simulate(&names, 50, |_, _, z| z);
    for plot in all_plots(&chain) {
        assert_says(&plot, names[0]);
        assert_says(&plot, "a&b\"'  $x$");
    }
}

#[test]
fn what_cannot_be_plotted_or_saved_is_an_error() {
    let chain = simulate(&["x"], 10, |_, _, z| z);
    assert!(chain.plot_energy().unwrap_err().to_string().contains("`energy`"));
    assert!(chain.plot_histogram_against("y", |_| 1.0).is_err());
    let folder = tempfile::tempdir().unwrap();
    let error = chain.plot_trace().save(folder.path().join("trace.pdf")).unwrap_err();
    assert!(error.to_string().contains("`.svg`"));
}

#[cfg(feature = "png")]
#[test]
fn a_png_has_its_text() {
    let folder = tempfile::tempdir().unwrap();
    let [first, second] = ["a", "b"].map(|name| {
        let path = folder.path().join("trace.PNG");
        simulate(&[name], 10, |_, _, z| z).plot_trace().save(&path).unwrap();
        std::fs::read(path).unwrap()
    });
    assert!(first.starts_with(b"\x89PNG") && first != second);
}

fn any_draw() -> impl Strategy<Value = f64> {
    let special = [
        0.0,
        1.0,
        2.0,
        1.0 + f64::EPSILON,
        5e-324,
        9e15,
        f64::MAX,
        f64::MIN,
        f64::INFINITY,
        f64::NAN,
    ];
    prop_oneof![4 => prop::sample::select(special.to_vec()), 1 => any::<f64>()]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(200) })]

    #[test]
    fn any_draws_give_well_formed_pictures(
        values in prop::collection::vec(any_draw(), 1..4),
        chains in prop::collection::vec(prop::collection::vec([0..3_usize, 0..3_usize], 0..12), 1..3),
    ) {
        let row = |picks: &[usize; 2]| picks.map(|pick| values[pick % values.len()]).to_vec();
        let draws = chains.iter().map(|chain| chain.iter().map(row).collect()).collect();
        let chain = Chain::from_draws(["a", "b"], draws).unwrap();
        for plot in all_plots(&chain) {
            prop_assert!(!texts(&plot).is_empty() && !plot.svg().contains("NaN"), "{:?}", texts(&plot));
        }
        prop_assert!(chain.report().html().contains("Do not rely"));
    }
}

#[test]
fn a_trace_shows_a_kept_warm_up_before_its_draws() {
    let target = density(1, |x| -0.5 * x[0] * x[0]);
    let run = RandomWalk::new().step_size(1.0).on(&target).starts(vec![vec![30.0]]).seed(1);
    let plot = run.warmup(200).draws(200).keep_warmup(true).run().unwrap().plot_trace();
    assert!(plot.svg().contains("warm-up"));
    let lines = shapes(&plot, "polyline", BLUE);
    let [.., warmup, draws] = &Vec::from_iter(lines.iter().filter(|line| line.len() > 50))[..]
    else {
        panic!("there should be two long lines");
    };
    assert!(warmup[warmup.len() - 1].0 < draws[0].0);
    // The start is at the top of the picture.
    assert!(draws.iter().all(|point| point.1 > warmup[0].1 + 200.0));
}
