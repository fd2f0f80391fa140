//! One statement's likelihood, as densities that are each given the earlier ones.

use std::collections::HashMap;

use crate::density::Axis;
use crate::model::Shape;
use crate::model::definition::Definition;
use crate::model::distribution::each_given_earlier;
use crate::model::expr::{Expr, Tracer};
use crate::model::graph::{Graph, Id};
use crate::model::lower::Term;
use crate::model::parts::each_step_of;
use crate::model::site::Site;
use crate::model::values::Values;

pub(super) struct Sequence {
    term: Term,
    /// It has a place for each row, with data or without.
    pub axis: Axis,
    /// Log densities that sum to the term, and the row of each.
    pub densities: Id,
    pub rows: Vec<usize>,
    form: Form,
    /// `None` for a term of the user's own, or the emissions of a hidden Markov model.
    data: Option<Values>,
}

#[derive(Clone, Copy)]
enum Form {
    /// The rows are independent draws, or elements of a term.
    Independent,
    /// The rows are the places within a draw, which is a series. There may be several.
    WithinDraws,
    /// This node filters the rows.
    Filtered(Id),
}

impl Sequence {
    /// The `tracer` holds the model's graph.
    pub fn new(model: &Definition, term: Term, tracer: &Tracer) -> Self {
        let site = &model.sites[term.site];
        if let Some(filtered) = Self::filtered(model, term, tracer) {
            return filtered;
        }
        let data = site.recorded.as_ref().and(model.graph[site.value].constant()).cloned();
        if let Some((densities, rows)) = within_draws(site, tracer) {
            let axis = site.axes[site.axes.len() - 1].clone();
            return Self {
                term,
                axis,
                densities: densities.id,
                rows,
                form: Form::WithinDraws,
                data,
            };
        }
        let axes = site.draws().axes;
        let width = axes.get(1).map_or(1, |axis| axis.len);
        let axis = axes.into_iter().next().unwrap_or(Axis { len: 1, ..Axis::default() });
        let rows = (0..model.graph[term.node].len()).map(|k| site.draw_of(k) / width).collect();
        Self { term, axis, densities: term.node, rows, form: Form::Independent, data }
    }

    fn filtered(model: &Definition, term: Term, tracer: &Tracer) -> Option<Self> {
        // An outcome of the same name follows a filter's term. It has the steps' labels, and any data.
        let name = &model.sites[term.site].name;
        let outcome = model.sites.get(term.site + 1).filter(|site| site.name == *name)?;
        let mut nodes = model.graph.ancestors([term.node]).into_iter();
        let (filter, each_step) =
            nodes.find_map(|id| Some((id, each_step_of(&model.graph[id].op)?)))?;
        let axis = outcome.axes[0].clone();
        let inputs = &model.graph[filter].args;
        let densities = tracer.graph.borrow_mut().add(each_step, inputs, Shape::Vector(axis.len));
        let data = model.graph[outcome.value].constant().cloned();
        let rows = (0..axis.len).collect();
        Some(Self { term, axis, densities, rows, form: Form::Filtered(filter), data })
    }

    pub fn site(&self) -> usize {
        self.term.site
    }

    /// Whether a row's density is given the rows before it, so that those must come first in time.
    pub fn is_ordered(&self) -> bool {
        !matches!(self.form, Form::Independent)
    }

    /// The data of a row that are not missing, if they are known.
    pub fn data_of(&self, row: usize) -> Option<Vec<f64>> {
        let data = self.data.as_ref()?;
        let width = data.len() / self.axis.len;
        let (first, stride) = match self.form {
            Form::WithinDraws => (row, self.axis.len),
            _ => (row * width, 1),
        };
        Some((0..width).map(|k| data[first + k * stride]).filter(|x| !x.is_nan()).collect())
    }

    /// The term of only some rows, if there are any. Where they are ordered, they must be the first ones.
    pub fn part(&self, is_kept: &dyn Fn(usize) -> bool, graph: &mut Graph) -> Option<Term> {
        let kept = Vec::from_iter((0..self.rows.len()).filter(|&k| is_kept(self.rows[k])));
        let node = match self.form {
            _ if kept.is_empty() => return None,
            _ if kept.len() == self.rows.len() => self.term.node,
            Form::Filtered(filter) => {
                let mut inputs = graph[filter].args.to_vec();
                let last = inputs.len() - 1;
                let shape = match graph[inputs[last]].shape {
                    Shape::Matrix(_, width) => Shape::Matrix(kept.len(), width),
                    _ => Shape::Vector(kept.len()),
                };
                inputs[last] = graph.slice(inputs[last], 0, shape);
                let shorter = graph.add(graph[filter].op.clone(), &inputs, Shape::Scalar);
                let mut copies = HashMap::from([(filter, shorter)]);
                graph.substitute(&graph.ancestors([self.term.node]), &mut copies);
                copies[&self.term.node]
            }
            _ => graph.rows(self.densities, &kept),
        };
        Some(Term { node, ..self.term })
    }
}

/// For observed series or a lone draw of a multivariate normal: the log density of each element
/// given those before it, and its place in its draw.
fn within_draws<'m>(site: &Site, tracer: &'m Tracer) -> Option<(Expr<'m>, Vec<usize>)> {
    let recorded = site.recorded.as_ref()?;
    let (own, x) = (&recorded.distribution, tracer.expr(recorded.value));
    let draws = own.batch.len();
    let weights = recorded.weights.map(|weights| tracer.expr(weights));
    if own.batch.rank() == 0
        && let Some((densities, places)) =
            each_given_earlier(&*own.family, tracer.expr(site.value), &own.args(tracer))
    {
        let weighted = |weight: Expr<'m>| weight.stretch(densities.shape()).weighting(densities);
        return Some((weights.map_or(densities, weighted), places));
    }
    if !own.family.is_series() || draws == 0 {
        return None;
    }
    let pieces = own.pieces(x);
    // A series of the user's own comes as one piece for each draw.
    if pieces.iter().map(|piece| piece.len()).sum::<usize>() != x.len() {
        return None;
    }
    let mut places = Vec::new();
    let mut owners = Vec::new();
    let mut start = 0;
    for piece in &pieces {
        let width = piece.len() / draws;
        places.extend((0..piece.len()).map(|k| start + k % width));
        owners.extend((0..piece.len()).map(|k| k / width));
        start += width;
    }
    let mut densities = tracer.join(&pieces, Shape::Vector(x.len()));
    if let Some(weights) = weights {
        let weights = weights.stretch(own.batch).pick(densities.shape(), |k| owners[k]);
        densities = weights.weighting(densities);
    }
    Some((densities, places))
}
