//! Spatial fields on a map of areas: the intrinsic conditional autoregression.
//!
//! Each connected part of the map is scaled and centred by itself, and an area with no neighbour is
//! an independent normal (Freni-Sterrantino, Ventrucci and Rue, 2018).

use std::sync::Arc;

use super::family::*;
use super::gaps::Contrasts;
use super::variates;
use crate::density::MAX_ELEMENTS;
use crate::math::precision::Precision;
use crate::math::special::LN_SQRT_TAU;
use crate::model::{Shape, kernel};
use crate::{Error, Result};

/// The standard deviation of a part's mean, in scales. A hard zero would cost the sparse factor.
const CENTRING: f64 = 0.001;

/// Which areas of a map border on each other, for [`icar`] and [`Builder::bym2`](crate::model::Builder::bym2).
/// Clones share it.
///
/// ```
/// use ergodic::prelude::*;
///
/// // Three areas in a row, and an island.
/// let map = Neighbours::new(4, &[(0, 1), (1, 2)])?;
/// let (cases, expected) = ([9, 7, 2, 4], [4.0, 5.0, 4.5, 4.0]);
/// let model = Model::build(|m| {
///     let (scale, share) = (m.param("scale", half_normal(1.0)), m.param("share", beta(1.0, 1.0)));
///     let risk = m.param("base", normal(0.0, 1.0)) + m.bym2("area", &map, scale, share);
///     m.observe("cases", &cases, poisson(&expected * risk.exp()));
/// })?;
/// let means = sample(&model).seed(1).run()?.eap();
/// assert!(means["area[0]"] > means["area[2]"]);
/// # Ok::<(), ergodic::Error>(())
/// ```
#[derive(Clone)]
pub struct Neighbours(Arc<Map>);

struct Map {
    edges: Vec<(usize, usize)>,
    /// The connected part of each area, and the size of each part.
    parts: Vec<usize>,
    sizes: Vec<f64>,
    /// The graph's Laplacian with one area of each part tied to 0, and its factor.
    precision: Precision,
    factor: Vec<f64>,
    half_log_determinant: f64,
    /// For each part, the geometric mean of the standard deviations of its areas.
    spreads: Vec<f64>,
}

impl Neighbours {
    /// A map of `count` areas, with an edge for each two that border, counted from 0. An edge may be
    /// given in either direction, or in both.
    pub fn new(count: usize, edges: &[(usize, usize)]) -> Result<Self> {
        crate::error::require_count("the number of areas", count, 1, MAX_ELEMENTS)?;
        if let Some(edge) = edges.iter().find(|&&(i, j)| i == j || i.max(j) >= count) {
            let remedy = format!("give two different areas of the {count}, counted from 0");
            return Err(Error::invalid("an edge", format!("{edge:?}"), remedy));
        }
        let mut edges = Vec::from_iter(edges.iter().map(|&(i, j)| (i.min(j), i.max(j))));
        edges.sort_unstable();
        edges.dedup();
        let (parts, firsts) = connected_parts(count, &edges);

        let (mut diagonal, mut sizes) = (vec![0.0; count], vec![0.0; firsts.len()]);
        edges
            .iter()
            .flat_map(|&(i, j)| [i, j])
            .chain(firsts)
            .for_each(|area| diagonal[area] += 1.0);
        parts.iter().for_each(|&part| sizes[part] += 1.0);
        let places = Vec::from_iter(
            (0..count).map(|k| (k, k)).chain(edges.iter().flat_map(|&(i, j)| [(i, j), (j, i)])),
        );
        let precision = Precision::new(count, &places).ok_or_else(|| {
            Error::invalid(
                "the number of edges",
                edges.len(),
                "join only areas that are near each other",
            )
        })?;
        diagonal.resize(places.len(), -1.0);
        let (mut factor, mut room) = (vec![0.0; precision.room()], vec![0.0; precision.room()]);
        let half_log_determinant = precision.factor(&diagonal, &mut factor);

        // The variance of x less its part's mean, from the covariance of the tied field.
        let mut sums = vec![1.0; count];
        precision.solve(&factor, &mut sums, &mut room[..count]);
        let (mut totals, mut spreads) = (vec![0.0; sizes.len()], vec![0.0; sizes.len()]);
        parts.iter().zip(&sums).for_each(|(&part, sum)| totals[part] += sum);
        for ((&part, sum), half) in
            parts.iter().zip(&sums).zip(precision.slopes(&factor, &mut room))
        {
            let size: f64 = sizes[part];
            let variance = 2.0 * half - 2.0 * sum / size + totals[part] / (size * size);
            spreads[part] += if size > 1.0 { 0.5 * variance.ln() / size } else { 0.0 };
        }
        spreads.iter_mut().for_each(|spread| *spread = spread.exp());
        Ok(Self(Arc::new(Map {
            edges,
            parts,
            sizes,
            precision,
            factor,
            half_log_determinant,
            spreads,
        })))
    }
}

/// The part of each area, and the first area of each part.
fn connected_parts(count: usize, edges: &[(usize, usize)]) -> (Vec<usize>, Vec<usize>) {
    let (mut parts, mut firsts, mut borders) =
        (vec![usize::MAX; count], Vec::new(), vec![Vec::new(); count]);
    edges.iter().flat_map(|&(i, j)| [(i, j), (j, i)]).for_each(|(i, j)| borders[i].push(j));
    for first in 0..count {
        let mut waiting = Vec::from_iter((parts[first] == usize::MAX).then_some(first));
        firsts.extend(&waiting);
        while let Some(area) = waiting.pop() {
            parts[area] = firsts.len() - 1;
            waiting.append(&mut borders[area]);
        }
    }
    (parts, firsts)
}

/// The intrinsic conditional autoregression: a value for each area, such that the differences
/// between neighbours are normal with the standard deviation `scale`.
///
/// The mean of each connected part is held at 0 to within a thousandth of `scale`, which makes the
/// distribution proper. An island is normal about 0, with the standard deviation `scale`.
pub fn icar<'m>(neighbours: &Neighbours, scale: impl Into<Operand<'m>>) -> Distribution<'m> {
    let spreads = vec![1.0; neighbours.0.sizes.len()];
    Distribution::new(Icar { map: Arc::clone(&neighbours.0), spreads }, [scale.into()])
}

/// An [`icar`] that is scaled so that its typical variance is 1.
pub(in crate::model) fn unit_icar<'m>(neighbours: &Neighbours) -> Distribution<'m> {
    let field = Icar { map: Arc::clone(&neighbours.0), spreads: neighbours.0.spreads.clone() };
    Distribution::new(field, [1.0.into()])
}

struct Icar {
    map: Arc<Map>,
    /// What each part is divided by.
    spreads: Vec<f64>,
}

impl Icar {
    /// The standard deviation of a part's mean, in scales.
    fn centring(&self, part: usize) -> f64 {
        if self.map.sizes[part] > 1.0 { CENTRING } else { 1.0 }
    }
}

impl Family for Icar {
    fn name(&self) -> String {
        "icar".into()
    }

    fn arguments(&self) -> Vec<(&'static str, Domain)> {
        vec![("scale", Domain::Positive)]
    }

    fn support<'m>(&self, _: &[Expr<'m>]) -> Support<'m> {
        Support { set: Set::Vector(self.map.parts.len()), ..Support::real() }
    }

    fn log_density<'m>(&self, x: Expr<'m>, args: &[Expr<'m>]) -> Expr<'m> {
        let (Map { edges, parts, sizes, half_log_determinant, .. }, [scale]) =
            (&*self.map, named(args));
        let (count, rows, batch) =
            (parts.len(), x.shape().rows(), x.shape().outer(1).unwrap_or(Shape::Scalar));
        let shape = |len: usize| batch.of(len.into()).unwrap_or(Shape::Scalar);
        let exponent = |x: Expr<'m>, mean: Expr<'m>, weights: Vec<f64>| {
            let weights = if weights.iter().all(|&x| x == weights[0]) {
                x.lift(weights[0])
            } else {
                x.lift(weights)
            };
            Expr::apply(&kernel::GAUSSIAN, &[x, mean, weights / along_rows(scale)]).row_sums()
        };
        let groups =
            Vec::from_iter((0..x.len()).map(|k| k / count * sizes.len() + parts[k % count]));
        let sums =
            x.reshape(x.len()).sum_into(groups, rows * sizes.len()).reshape(shape(sizes.len()));
        let mut density = exponent(
            sums,
            x.lift(0.0),
            (0..sizes.len()).map(|k| (sizes[k] * self.centring(k)).recip()).collect(),
        );
        if !edges.is_empty() {
            let ends = |end: fn(&(usize, usize)) -> usize| {
                x.pick(shape(edges.len()), |k| {
                    k / edges.len() * count + end(&edges[k % edges.len()])
                })
            };
            density += exponent(
                ends(|edge| edge.0),
                ends(|edge| edge.1),
                edges.iter().map(|edge| self.spreads[parts[edge.0]]).collect(),
            );
        }
        // Tying a part's mean to 0 gives the same determinant as tying one of its areas.
        let each = (0..sizes.len())
            .map(|k| (sizes[k] - 1.0) * self.spreads[k].ln() - self.centring(k).ln());
        density + (half_log_determinant + each.sum::<f64>())
            - count as f64 * (scale.ln() + LN_SQRT_TAU)
    }

    fn joint_normal<'m>(&self, args: &[Expr<'m>], _: &[usize]) -> Option<JointNormal<'m>> {
        let Map { edges, parts, sizes, .. } = &*self.map;
        // The sum of each part, and then the difference across each edge.
        let mut terms = Vec::from_iter(parts.iter().enumerate().map(|(area, &part)| (part, area)));
        terms.sort_unstable();
        let mut coefficients = vec![1.0; terms.len()];
        let mut spreads = Vec::from_iter((0..sizes.len()).map(|k| sizes[k] * self.centring(k)));
        for &(i, j) in edges {
            terms.extend([(spreads.len(), i), (spreads.len(), j)]);
            coefficients.extend([1.0, -1.0]);
            spreads.push(self.spreads[parts[i]].recip());
        }
        Some(JointNormal::Contrasts(Contrasts::about_zero(terms, coefficients, spreads, args[0])))
    }

    fn draw(&self, args: &[&[f64]], out: &mut [f64], rng: &mut Generator) {
        let Map { parts, sizes, precision, factor, .. } = &*self.map;
        precision.draw(factor, out, rng);
        let mut shifts =
            Vec::from_iter((0..sizes.len()).map(|k| self.centring(k) * variates::normal(rng)));
        parts.iter().zip(&*out).for_each(|(&k, x)| shifts[k] -= x / self.spreads[k] / sizes[k]);
        parts
            .iter()
            .zip(out)
            .for_each(|(&k, x)| *x = args[0][0] * (*x / self.spreads[k] + shifts[k]));
    }
}
