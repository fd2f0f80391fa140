//! Plans for the blocks of a Gibbs sampler, holding only what depends on the block.
//!
//! The elements that a block changes are followed forwards to the elements of terms, and those
//! are followed back to what they need. Both passes work element by element where the graph does,
//! so the plan for one label of a mixture, or one group's effect, is as small as its share of the
//! model, and takes no longer to make.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::arrays::{
    CumulativeSum, LogSoftmax, LogSumExp, Product, SolveLower, Sum, SumBy, UserMap,
};
use super::definition::Definition;
use super::graph::excerpt::{Elements, Excerpt, is_aligned};
use super::graph::{Graph, Id, Node, Op};
use super::plan::Plan;

/// A block's plan may take this many times its share of the room that the whole
/// model's plan takes. That keeps the plans of all blocks together linear in the model's size.
const ROOM_FACTOR: f64 = 100.0;

#[derive(Default)]
pub(super) struct Blocks {
    readers: OnceLock<Vec<Readers>>,
    plans: RwLock<HashMap<Box<[usize]>, BlockPlan>>,
}

/// `None` where the whole model's plan is used.
pub(super) type BlockPlan = Option<Arc<Plan>>;

/// Who reads one node.
#[derive(Clone, Default)]
struct Readers {
    /// Each reader, with how its elements follow from the node's.
    whole: Vec<(Id, Link)>,
    /// An element, a gather that reads it, and the place it takes there; sorted.
    picked: Vec<[u32; 3]>,
    /// The terms that the node is.
    terms: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Link {
    /// Element k affects element k + this.
    Shifted(usize),
    /// Each row of the first length affects the same row, of the second.
    Rows(usize, usize),
    Mixed,
}

/// How a node follows from an argument that it does not read element by element.
fn array_link(graph: &Graph, node: &Node, argument: usize) -> Link {
    let (op, input) = (&node.op, &graph[node.args[argument]]);
    let by_rows = op.is::<CumulativeSum>()
        || op.is::<LogSoftmax>()
        || op.is::<SolveLower>() && argument == 1
        || op.is::<Product>() && argument == 0;
    match input.shape {
        _ if op.is::<Sum>() || op.is::<LogSumExp>() => Link::Rows(input.len() / node.len(), 1),
        shape if by_rows => Link::Rows(shape.width(), node.len() / shape.rows()),
        _ if op.is::<UserMap>() => Link::Shifted(0),
        _ => Link::Mixed,
    }
}

fn readers(model: &Definition) -> Vec<Readers> {
    let graph = &model.graph;
    let mut readers = vec![Readers::default(); graph.len()];
    for id in graph.ancestors(model.terms.iter().map(|term| term.node)) {
        let (node, mut offset) = (&graph[id], 0);
        for (k, &arg) in node.args.iter().enumerate() {
            match &node.op {
                _ if graph[arg].constant().is_some() => {}
                Op::Gather(indices) => {
                    let places = (0..node.len()).map(|k| [indices.get(k), id, k].map(|x| x as u32));
                    readers[arg].picked.extend(places);
                }
                op if op.is::<SumBy>() => {
                    let groups = graph[node.args[1]].constant().into_iter().flat_map(|x| x.iter());
                    readers[arg]
                        .picked
                        .extend((0..).zip(groups).map(|(k, &group)| [k, id as u32, group as u32]));
                }
                Op::Join => readers[arg].whole.push((id, Link::Shifted(offset))),
                _ if is_aligned(graph, node, k) => readers[arg].whole.push((id, Link::Shifted(0))),
                _ => readers[arg].whole.push((id, array_link(graph, node, k))),
            }
            offset += graph[arg].len();
        }
    }
    readers.iter_mut().for_each(|readers| readers.picked.sort_unstable());
    model.terms.iter().enumerate().for_each(|(k, term)| readers[term.node].terms.push(k));
    readers
}

/// The terms that depend on the block, each with its elements that do.
fn touched(blocks: &Blocks, model: &Definition, block: &[usize]) -> Vec<(usize, Elements)> {
    let readers = blocks.readers.get_or_init(|| readers(model));
    let variables = model.parameters.variables();
    let mut changed = BTreeMap::<Id, Elements>::new();
    for &index in block {
        let k = model.parameters.variable_of(index);
        let element = index - variables[k].values.start;
        changed.entry(model.sites[model.priors[k]].value).or_default().extend([element]);
    }
    let mut terms = Vec::new();
    while let Some((id, elements)) = changed.pop_first() {
        let (len, readers) = (model.graph[id].len(), &readers[id]);
        let mut elements = elements.settle(len);
        if elements.all {
            elements.list = (0..len).collect();
        }
        for &(reader, link) in &readers.whole {
            let affected = changed.entry(reader).or_default();
            match link {
                Link::Shifted(offset) => affected.extend(elements.list.iter().map(|k| k + offset)),
                Link::Rows(from, to) => {
                    let rows = elements.list.chunk_by(|a, b| a / from == b / from);
                    let starts = rows.map(|row| row[0] / from * to);
                    affected.extend(starts.flat_map(|start| start..start + to));
                }
                Link::Mixed => affected.all = true,
            }
        }
        for &element in &elements.list {
            let first = readers.picked.partition_point(|pick| (pick[0] as usize) < element);
            let picks = readers.picked[first..].iter().map(|pick| pick.map(|x| x as usize));
            for [_, reader, place] in picks.take_while(|pick| pick[0] == element) {
                changed.entry(reader).or_default().extend([place]);
            }
        }
        terms.extend(readers.terms.iter().map(|&term| (term, elements.clone())));
    }
    terms
}

impl Blocks {
    /// The choice depends on the block alone, not on which chain asked first, so that threads
    /// cannot change the rounding of a draw.
    pub fn plan(&self, model: &Definition, block: &[usize]) -> BlockPlan {
        let plans = &self.plans;
        if let Some(plan) = plans.read().unwrap_or_else(PoisonError::into_inner).get(block) {
            return plan.clone();
        }
        let (plan, whole) = (self.compile(model, block), model.density_plan());
        // Each element has an equal share, and so has each parameter.
        let variables = model.parameters.variables();
        let share = |&index: &usize| {
            let siblings = variables[model.parameters.variable_of(index)].values.len();
            1.0 / model.parameters.len() as f64 + 1.0 / (variables.len() * siblings) as f64
        };
        let room = (whole.size() + whole.slots()) as f64 * block.iter().map(share).sum::<f64>();
        let plan = (plan.size() as f64 <= ROOM_FACTOR * room).then(|| Arc::new(plan));
        plans.write().unwrap_or_else(PoisonError::into_inner).insert(block.into(), plan.clone());
        plan
    }

    /// Each term that depends on the block, with its elements that do.
    pub fn touched_elements(
        &self,
        model: &Definition,
        block: &[usize],
    ) -> impl Iterator<Item = (usize, Vec<usize>)> + use<> {
        touched(self, model, block).into_iter().map(|(term, elements)| (term, elements.list))
    }

    fn compile(&self, model: &Definition, block: &[usize]) -> Plan {
        let touched = touched(self, model, block);
        let mut wanted = BTreeMap::<Id, Elements>::new();
        for (term, elements) in &touched {
            wanted.insert(model.terms[*term].node, elements.clone());
        }
        let mut excerpt = Excerpt::new(&model.graph, wanted);
        let select = |(term, elements): &(usize, Elements)| {
            let term = &model.terms[*term];
            (excerpt.select(term.node, &elements.list), term.part)
        };
        let terms: Vec<_> = touched.iter().map(select).collect();
        Plan::new(excerpt.graph, &terms, &[])
    }
}
