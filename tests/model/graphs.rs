//! Random programs against plain arithmetic, which tries the simplifier and the compiler on
//! combinations that nobody thought of.

use proptest::prelude::*;

use crate::*;

const LEN: usize = 9;
const DIMENSION: usize = 2 * LEN + 2;

/// An expression that is a scalar or has `LEN` elements, and the numbers it should come to.
type Pair<'m> = (Expr<'m>, Vec<f64>);

fn step<'m>(m: &'m Builder, code: usize, (a, x): &Pair<'m>, (b, y): &Pair<'m>) -> Pair<'m> {
    let (a, b) = (*a, *b);
    let at = |values: &[f64], k: usize| values[k.min(values.len() - 1)];
    let one = |function: fn(f64) -> f64| x.iter().copied().map(function).collect();
    let two = |function: fn(f64, f64) -> f64| {
        (0..x.len().max(y.len())).map(|k| function(at(x, k), at(y, k))).collect()
    };
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let (wide, places) = (a + [0.0; LEN], [3, 3, 0, 8, 1, 2, 7, 7, 5]);
    match code {
        0 => (a + b, two(|x, y| x + y)),
        1 => (a - b, two(|x, y| x - y)),
        2 => (a * b, two(|x, y| x * y)),
        3 => (a / (1.0 + b.square()), two(|x, y| x / (1.0 + y * y))),
        4 => (-a, one(|x| -x)),
        5 => (a.square(), one(|x| x * x)),
        6 => (a.logistic(), one(sigmoid)),
        7 => ((a.square() + 0.5).sqrt(), one(|x| (x * x + 0.5).sqrt())),
        8 => ((2.0 * a.sin().exp()).ln(), one(|x| 2.0_f64.ln() + x.sin())),
        9 => (a.sum(), vec![x.iter().sum()]),
        10 => (wide.at(4), vec![at(x, 4)]),
        11 => (wide.gather(places), places.map(|k| at(x, k)).into()),
        12 => {
            let joined = m.concat(&[wide, b + [0.0; LEN]]).slice(3..3 + LEN);
            (
                joined,
                (3..3 + LEN).map(|k| if k < LEN { at(x, k) } else { at(y, k - LEN) }).collect(),
            )
        }
        13 => {
            let each = places.map(|k| wide.at(k).softplus());
            (m.stack(&each), places.map(|k| -sigmoid(-at(x, k)).ln()).into())
        }
        _ => {
            let density = m.log_density(a, normal(b, 2.0));
            (
                density,
                two(|x, y| -(x - y) * (x - y) / 8.0 - (8.0 * std::f64::consts::PI).sqrt().ln()),
            )
        }
    }
}

proptest! {
    #![proptest_config(cases(1000))]

    #[test]
    fn a_random_program_has_the_right_values_and_slopes(
        program in prop::collection::vec((0..15_usize, 0..100_usize, 0..100_usize), 1..12),
        point in prop::collection::vec(-1.0..1.0, DIMENSION),
        element in 0..DIMENSION,
    ) {
        let (mut expected, mut total, mut largest) = (Vec::new(), 0.0, 0.0_f64);
        let mut model = build(|m| {
            let data: Vec<f64> = (0..LEN).map(|k| (k % 2) as f64).collect();
            let mut pool = vec![
                (m.param("s", flat()), vec![point[0]]),
                (m.params("u", LEN, flat()), point[1..=LEN].to_vec()),
                (m.param("t", flat()), vec![point[LEN + 1]]),
                (m.params("v", LEN, flat()), point[LEN + 2..].to_vec()),
                (m.data(&data), data),
                (m.data(1.0), vec![1.0]),
            ];
            for (index, &(code, a, b)) in program.iter().enumerate() {
                let (result, values) = step(m, code, &pool[a % pool.len()], &pool[b % pool.len()]);
                expected.extend_from_slice(&values);
                m.derived(&format!("value {index}"), result);
                if (program.len() - index) % 3 == 1 {
                    total += values.iter().sum::<f64>();
                    m.add_log_prior(&format!("term {index}"), result);
                }
                largest = values.iter().fold(largest, |largest, x| largest.max(x.abs()));
                pool.push((result, values));
            }
        });
        // Finite differences cannot follow a program that blows up.
        prop_assume!(largest < 30.0);
        for (found, expected) in derived(&mut model, &point).into_iter().zip(expected) {
            assert_close("value", found, expected, 1e-10);
        }
        let (value, whole) = value_and_gradient(&mut model, &point);
        assert_close("total", value, total, 1e-10);
        assert_gradient("program", &mut model, &point);
        let mut gradient = [f64::NAN; DIMENSION];
        model.block_log_density(&[element], &point, Some(&mut gradient)).unwrap();
        assert_close("block", gradient[element], whole[element], 1e-10);
    }
}
