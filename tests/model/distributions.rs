//! Each distribution of one number: its formula, its gradient, its total and its generator.

use ergodic::model::distribution::Distribution;
use proptest::prelude::*;
use statrs::distribution::{self as known, Continuous, Discrete};

use crate::*;

/// A family at a real location, two positive numbers and a probability.
type Family = for<'m> fn(&'m Builder, [Expr<'m>; 4]) -> Distribution<'m>;

const ARGUMENTS: [f64; 4] = [0.7, 1.6, 2.5, 0.3];

const CONTINUOUS: &[(&str, Family)] = &[
    ("normal", |_, [c, a, ..]| normal(c, a)),
    ("half_normal", |_, [_, a, ..]| half_normal(a)),
    ("log_normal", |_, [c, a, ..]| log_normal(c, a)),
    ("student_t", |_, [c, a, b, _]| student_t(b, c, a)),
    ("half_student_t", |_, [_, a, b, _]| half_student_t(b, a)),
    ("cauchy", |_, [c, a, ..]| cauchy(c, a)),
    ("half_cauchy", |_, [_, a, ..]| half_cauchy(a)),
    ("laplace", |_, [c, a, ..]| laplace(c, a)),
    ("logistic", |_, [c, a, ..]| logistic(c, a)),
    ("exponential", |_, [_, a, ..]| exponential(a)),
    ("gamma", |_, [_, a, b, _]| gamma(b, a)),
    ("inverse_gamma", |_, [_, a, b, _]| inverse_gamma(b, a)),
    ("weibull", |_, [_, a, b, _]| weibull(b, a)),
    ("beta", |_, [_, a, b, _]| beta(a, b)),
    ("skew_normal", |_, [c, a, b, _]| skew_normal(c, a, b)),
    ("exp_modified_normal", |_, [c, a, b, _]| exp_modified_normal(c, a, b)),
    ("gumbel", |_, [c, a, ..]| gumbel(c, a)),
    ("generalised_extreme_value", |_, [c, a, _, p]| {
        generalised_extreme_value(0.3 * c, a + 1.0, 0.4 * p - 0.2)
    }),
    ("generalised_pareto", |_, [_, a, _, p]| generalised_pareto(-p, a + 1.0, 0.4 * p - 0.1)),
    ("uniform", |_, [_, a, b, _]| uniform(-a, b + 1.0)),
    ("mixture", |m, [c, a, b, p]| {
        mixture(m.stack(&[p, 1.0 - p]), [normal(c, a), gamma(b + 3.0, 4.0 * a)])
    }),
];

const DISCRETE: &[(&str, Family)] = &[
    ("binomial", |_, [.., p]| binomial(9, p)),
    ("binomial_logit", |_, [c, ..]| binomial_logit(9, c)),
    ("poisson", |_, [_, _, b, _]| poisson(b)),
    ("poisson_log", |_, [c, ..]| poisson_log(c)),
    ("negative_binomial", |_, [_, a, b, _]| negative_binomial(b, a)),
    ("discrete_uniform", |_, _| discrete_uniform(-2, 6)),
    ("count mixture", |m, [_, a, _, p]| {
        mixture(m.stack(&[p, 1.0 - p]), [poisson(a), binomial(3, p)])
    }),
];

/// Those that are not truncated and censored below.
const OTHER_DISCRETE: &[(&str, Family)] = &[
    ("bernoulli", |_, [.., p]| bernoulli(p)),
    ("bernoulli_logit", |_, [c, ..]| bernoulli_logit(c)),
    ("beta_binomial", |_, [_, a, b, _]| beta_binomial(9, a, b)),
    ("categorical", |m, [c, a, b, _]| categorical(m.stack(&[c, a, b]).softmax())),
    ("ordered_logistic", |m, [c, a, b, _]| ordered_logistic(c, m.stack(&[-a, b, a + b]))),
    ("categorical_logit", |m, [c, a, b, _]| categorical_logit(m.stack(&[c, a, b]))),
    ("ordered_probit", |m, [c, a, b, _]| ordered_probit(c, m.stack(&[-a, b, a + b]))),
    ("zero-inflated", |_, [_, _, b, p]| poisson(b).zero_inflated(p)),
    ("hurdle", |_, [_, _, b, p]| poisson(b).truncated(1, INFINITY).zero_inflated(p)),
    ("far tail", |_, [_, a, ..]| poisson(a).truncated(40, INFINITY)),
];

type Make = Box<dyn for<'m> Fn(&'m Builder, [Expr<'m>; 4]) -> Distribution<'m>>;

fn variants(families: &[(&str, Family)], ranges: &[(f64, f64)]) -> Vec<(String, Make)> {
    let mut all: Vec<(String, Make)> = Vec::new();
    for &(name, family) in families {
        all.push((name.into(), Box::new(family)));
        for &(lower, upper) in ranges {
            let label = format!("{name} from {lower} to {upper}");
            all.push((label, Box::new(move |m, args| family(m, args).truncated(lower, upper))));
        }
    }
    all
}

fn continuous() -> Vec<(String, Make)> {
    let mut all = variants(CONTINUOUS, &[(0.2, 0.9), (-INFINITY, 0.6), (0.4, INFINITY)]);
    all.push(("far tail".into(), Box::new(|_, [c, a, ..]| normal(c, a).truncated(80.0, INFINITY))));
    all.push(("far gamma".into(), Box::new(|_, [_, a, b, _]| gamma(b, a).truncated(900.0, 901.0))));
    all.push((
        "far t".into(),
        Box::new(|_, [c, a, b, _]| student_t(b, c, a).truncated(-INFINITY, -500.0)),
    ));
    all
}

fn discrete() -> Vec<(String, Make)> {
    let mut all = variants(DISCRETE, &[(1.0, 4.0), (0.0, 2.5), (3.0, INFINITY)]);
    all.extend(variants(OTHER_DISCRETE, &[]));
    for &(name, family) in DISCRETE {
        all.push((
            format!("censored {name}"),
            Box::new(move |m, args| family(m, args).censored(1, 4)),
        ));
    }
    all
}

fn fixed<'m>(m: &'m Builder, make: &Make) -> Distribution<'m> {
    make(m, ARGUMENTS.map(|x| m.data(x)))
}

fn densities(x: &[f64], make: &Make) -> Vec<f64> {
    let mut model = build(|m| {
        m.param("unused", flat());
        m.derived("density", m.log_density(x, fixed(m, make)).exp());
    });
    derived(&mut model, &[0.0])
}

fn sorted_draws(count: usize, make: &Make) -> Vec<f64> {
    // They are drawn together, and fill some SIMD vectors and part of one.
    let width = 25;
    let model = build(|m| {
        m.param("unused", normal(0.0, 1.0));
        m.predict("x", width, fixed(m, make));
    });
    let chain = Chain::prior_predictive(&model, count.div_ceil(width), 1).unwrap();
    let columns = (0..width).map(|k| chain.draws(&format!("x[{k}]")).unwrap().concat());
    let mut draws = Vec::from_iter(columns.flatten().take(count));
    draws.sort_by(f64::total_cmp);
    draws
}

/// Each family, and then each as the one component of a mixture, which draws a value at a time.
fn also_singly(families: fn() -> Vec<(String, Make)>) -> Vec<(String, Make)> {
    let mut all = families();
    for (name, make) in families() {
        all.push((
            format!("single {name}"),
            Box::new(move |m, args| mixture([1.0], [make(m, args)])),
        ));
    }
    all
}

/// The Kolmogorov distance of n draws exceeds this over √n with a chance of 2 in 10,000.
const KOLMOGOROV: f64 = 2.15;
const DRAWS: usize = 10_000;

#[test]
fn continuous_densities_integrate_to_one_and_generators_follow_them() {
    for (name, make) in also_singly(continuous) {
        let draws = sorted_draws(DRAWS, &make);
        // Midpoints between every two draws, and widening steps out into both tails.
        let outwards =
            |end: f64, sign: f64| (0..3000).map(move |k| end + sign * 1e-7 * 1.012_f64.powi(k));
        let mut edges: Vec<f64> = outwards(draws[0], -1.0).rev().collect();
        for (index, pair) in draws.windows(2).enumerate() {
            let steps = if index.min(DRAWS - index) < 50 { 1000 } else { 4 };
            let step = (pair[1] - pair[0]) / f64::from(steps);
            edges.extend((0..steps).map(|k| pair[0] + step * f64::from(k)));
        }
        edges.extend(outwards(draws[DRAWS - 1], 1.0));
        let middles: Vec<f64> = edges.windows(2).map(|pair| pair[0].midpoint(pair[1])).collect();
        let (mut mass, mut distance) = (0.0, 0.0_f64);
        for (pair, density) in edges.windows(2).zip(densities(&middles, &make)) {
            mass += density * (pair[1] - pair[0]);
            let share = draws.partition_point(|&x| x <= pair[1]) as f64 / DRAWS as f64;
            distance = distance.max((mass - share).abs());
        }
        assert_close(&name, mass, 1.0, 2e-5);
        assert!(distance < KOLMOGOROV / (DRAWS as f64).sqrt(), "{name}: {distance}");
    }
}

#[test]
fn probabilities_sum_to_one_and_generators_follow_them() {
    let values: Vec<f64> = (-5..200).map(f64::from).collect();
    for (name, make) in also_singly(discrete) {
        let (draws, mut mass) = (sorted_draws(DRAWS, &make), 0.0);
        for (&value, probability) in values.iter().zip(densities(&values, &make)) {
            mass += probability;
            let share = draws.partition_point(|&x| x <= value) as f64 / DRAWS as f64;
            assert!((mass - share).abs() < KOLMOGOROV / (DRAWS as f64).sqrt(), "{name} at {value}");
        }
        assert!(draws.iter().all(|x| x.fract() == 0.0), "{name}");
        assert_close(&name, mass, 1.0, 1e-11);
    }
}

#[test]
fn a_censored_value_has_the_probability_of_its_tail() {
    for &(name, family) in CONTINUOUS {
        let whole: Make = Box::new(family);
        let censored: Make = Box::new(move |m, args| family(m, args).censored(0.2, 0.9));
        let [below, inside, above] = densities(&[0.2, 0.5, 0.9], &censored)[..] else { panic!() };
        let [density] = densities(&[0.5], &whole)[..] else { panic!() };
        assert_close(name, inside, density, 1e-12);
        // Truncation, which is checked by integration, divides by the same tails.
        for (range, x, tail) in [((-INFINITY, 0.2), 0.1, below), ((0.9, INFINITY), 0.95, above)] {
            let cut: Make = Box::new(move |m, args| family(m, args).truncated(range.0, range.1));
            assert_close(name, tail, densities(&[x], &whole)[0] / densities(&[x], &cut)[0], 1e-10);
        }
        let at_limit = sorted_draws(DRAWS, &censored).iter().filter(|&&x| x == 0.9).count();
        let error = (above * (1.0 - above) / DRAWS as f64).sqrt();
        assert!((at_limit as f64 / DRAWS as f64 - above).abs() < 4.0 * error, "{name}");
    }
}

#[test]
fn arguments_mean_what_they_do_elsewhere() {
    let x = 0.6;
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let phi = |x: f64| 0.5 * libm::erfc(-x / std::f64::consts::SQRT_2);
    let t = |degrees| known::StudentsT::new(0.0, 2.0, degrees).unwrap().ln_pdf(x);
    let cases = [
        (x, normal(1.0, 2.0), known::Normal::new(1.0, 2.0).unwrap().ln_pdf(x)),
        (x, half_normal(2.0), (2.0 * known::Normal::new(0.0, 2.0).unwrap().pdf(x)).ln()),
        (x, log_normal(1.0, 2.0), known::LogNormal::new(1.0, 2.0).unwrap().ln_pdf(x)),
        (x, student_t(3.0, 1.0, 2.0), known::StudentsT::new(1.0, 2.0, 3.0).unwrap().ln_pdf(x)),
        (x, half_student_t(3.0, 2.0), t(3.0) + 2.0_f64.ln()),
        (x, cauchy(1.0, 2.0), known::Cauchy::new(1.0, 2.0).unwrap().ln_pdf(x)),
        (x, half_cauchy(2.0), t(1.0) + 2.0_f64.ln()),
        (x, laplace(1.0, 2.0), known::Laplace::new(1.0, 2.0).unwrap().ln_pdf(x)),
        (x, logistic(1.0, 2.0), (sigmoid(0.2) * sigmoid(-0.2) / 2.0).ln()),
        (x, exponential(2.0), known::Exp::new(2.0).unwrap().ln_pdf(x)),
        (x, gamma(3.0, 2.0), known::Gamma::new(3.0, 2.0).unwrap().ln_pdf(x)),
        (x, inverse_gamma(3.0, 2.0), known::InverseGamma::new(3.0, 2.0).unwrap().ln_pdf(x)),
        (x, weibull(3.0, 2.0), known::Weibull::new(3.0, 2.0).unwrap().ln_pdf(x)),
        (x, beta(3.0, 2.0), known::Beta::new(3.0, 2.0).unwrap().ln_pdf(x)),
        (
            x,
            log_normal(1.0, 2.0).zero_inflated(0.2),
            (0.8 * known::LogNormal::new(1.0, 2.0).unwrap().pdf(x)).ln(),
        ),
        (0.0, log_normal(1.0, 2.0).zero_inflated(0.2), 0.2_f64.ln()),
        (1.0, bernoulli(0.3), 0.3_f64.ln()),
        (0.0, bernoulli_logit(0.4), sigmoid(-0.4).ln()),
        (2.0, binomial(7, 0.3), known::Binomial::new(0.3, 7).unwrap().ln_pmf(2)),
        (2.0, poisson_log(0.4), known::Poisson::new(0.4_f64.exp()).unwrap().ln_pmf(2)),
        (
            2.0,
            negative_binomial(3.0, 1.5),
            known::NegativeBinomial::new(1.5, 1.0 / 3.0).unwrap().ln_pmf(2),
        ),
        (2.0, beta_binomial(2, 3.0, 1.0), 0.6_f64.ln()),
        (2.0, categorical([0.5, 0.3, 0.2]), 0.2_f64.ln()),
        (1.0, ordered_logistic(0.5, [0.0, 2.0]), (sigmoid(1.5) - sigmoid(-0.5)).ln()),
        (2.0, categorical_logit([5.0, 3.0, 2.0].map(|x: f64| x.ln() + 900.0)), 0.2_f64.ln()),
        (1.0, ordered_probit(0.5, [0.0, 2.0]), (phi(1.5) - phi(-0.5)).ln()),
        (0.0, ordered_probit(0.5, [0.0]), phi(-0.5).ln()),
        (2.0, ordered_probit(-20.0, [0.0, 2.0]), phi(-22.0).ln()),
    ];
    for (index, (x, distribution, expected)) in cases.into_iter().enumerate() {
        assert_close(&format!("case {index}"), log_density_at(x, distribution)[0], expected, 1e-12);
    }
}

fn free_arguments(m: &Builder) -> [Expr<'_>; 4] {
    let [a, b] = ["a", "b"].map(|name| m.param(name, half_flat()));
    [m.param("c", flat()), a, b, m.param("p", uniform(0.0, 1.0))]
}

proptest! {
    #![proptest_config(cases(8))]

    #[test]
    fn gradients_match_finite_differences(position in prop::collection::vec(-1.0..1.0, 15)) {
        for (name, make) in continuous() {
            for count in [1, 11] {
                let mut prior = build(|m| _ = m.params("x", count, make(m, free_arguments(m))));
                assert_gradient(&name, &mut prior, &position[..4 + count]);
            }
        }
        for &(name, family) in CONTINUOUS {
            let mut model = build(|m| {
                let args = free_arguments(m);
                m.observe("censored", [0.2, 0.5, 0.9], family(m, args).censored(0.2, 0.9));
                m.observe("inflated", [0.0, 0.5], family(m, args).zero_inflated(args[3]));
                m.observe("moving", 0.5, family(m, args).truncated(0.4 * args[3], 0.9 - 0.3 * args[3]));
            });
            assert_gradient(name, &mut model, &position[..4]);
        }
        let mut line = build(|m| {
            let [x, a, b, c] = ["x", "a", "b", "c"].map(|name| m.params(name, 3, flat()));
            m.add_log_prior("line", m.log_density(x, normal(c + a * b, m.params("s", 3, half_flat()))));
        });
        assert_gradient("normal on a line", &mut line, &position);
        for (name, make) in discrete() {
            for count in [1, 5, 70] {
                let data = sorted_draws(count, &make);
                let mut model = build(|m| m.observe("y", &data, make(m, free_arguments(m))));
                assert_gradient(&name, &mut model, &position[..4]);
            }
        }
    }

    #[test]
    fn array_arguments_give_each_element_its_own_distribution(
        point in prop::collection::vec(0.3..0.9, 12),
    ) {
        // These stack their arguments, which must then be scalars.
        let stacked = ["mixture", "categorical", "ordered", "far tail"];
        let elementwise = |(name, _): &&(&str, Family)| !stacked.iter().any(|kind| name.contains(kind));
        let continuous = CONTINUOUS.iter().filter(elementwise).map(|x| (x, [0.3, 0.8, 0.5]));
        let discrete = DISCRETE.iter().chain(OTHER_DISCRETE).filter(elementwise);
        for (&(name, family), data) in continuous.chain(discrete.map(|x| (x, [1.0, 0.0, 1.0]))) {
            let [whole, by_element] = [true, false].map(|whole| {
                let mut model = build(|m| {
                    let args = ["c", "a", "b", "p"].map(|name| m.params(name, 3, flat()));
                    if whole {
                        return m.observe("y", data, family(m, args));
                    }
                    (0..3).for_each(|k| m.observe(&format!("y{k}"), data[k], family(m, args.map(|x| x.at(k)))));
                });
                value_and_gradient(&mut model, &point)
            });
            assert_close(name, whole.0, by_element.0, 1e-12);
            whole.1.iter().zip(by_element.1).for_each(|(&a, b)| assert_close(name, a, b, 1e-12));
        }
    }
}

#[test]
fn an_invalid_argument_rejects_the_point() {
    let invalid: [Family; 7] = [
        |_, [x, ..]| normal(0.0, x),
        |_, [x, ..]| gamma(x, 1.0),
        |_, [x, ..]| student_t(x, 0.0, 1.0),
        |_, [x, ..]| bernoulli(1.0 - x),
        |_, [x, ..]| negative_binomial(1.0, x),
        |m, [x, ..]| categorical(m.stack(&[-x, -x])),
        |_, [x, ..]| mixture([0.5, 0.5], [normal(0.0, 1.0), weibull(x, 1.0)]),
    ];
    for (index, family) in invalid.into_iter().enumerate() {
        let mut model = build(|m| m.observe("y", 1.0, family(m, [m.param("x", flat()); 4])));
        assert!(!model.log_density(&[-0.3]).unwrap().is_finite(), "case {index}");
    }
}
