//! Plans for the blocks of a Gibbs sampler, holding only what depends on the block.
//!
//! The elements that a block changes are followed forwards to the elements of terms, and those
//! are followed back to what they need. Both passes work element by element where the graph does,
//! so the plan for one label of a mixture, or one group's effect, is as small as its share of the
//! model, and takes no longer to make.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, OnceLock, PoisonError, RwLock};

use super::Shape;
use super::arrays::{
    CumulativeSum, LogSoftmax, LogSumExp, Product, SolveLower, Sum, SumBy, Take, UserMap,
};
use super::definition::Definition;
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

/// Some elements of a node: all of them, or a list.
#[derive(Clone, Default)]
struct Elements {
    all: bool,
    list: Vec<usize>,
}

impl Elements {
    fn extend(&mut self, elements: impl IntoIterator<Item = usize>) {
        if !self.all {
            self.list.extend(elements);
        }
    }

    /// Sorts the list, and notices if it is everything.
    fn settle(mut self, len: usize) -> Self {
        self.list.sort_unstable();
        self.list.dedup();
        self.all |= self.list.len() == len;
        self
    }
}

/// Whether element k of a node needs only element k of this argument.
fn is_aligned(graph: &Graph, node: &Node, argument: usize) -> bool {
    match node.op {
        Op::Map(_) => graph[node.args[argument]].len() == node.len(),
        _ => node.op.is::<Take>() && argument == 1,
    }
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

/// Where each of `elements` of a node comes from: an argument, and a place in it.
fn sources(graph: &Graph, node: &Node, elements: &[usize]) -> Vec<(Id, usize)> {
    if let Op::Gather(indices) = &node.op {
        return elements.iter().map(|&k| (node.args[0], indices.get(k))).collect();
    }
    if node.args.len() == node.len() {
        return elements.iter().map(|&k| (node.args[k], 0)).collect();
    }
    let (mut part, mut start) = (0, 0);
    let locate = |&k: &usize| {
        while k >= start + graph[node.args[part]].len() {
            (part, start) = (part + 1, start + graph[node.args[part]].len());
        }
        (node.args[part], k - start)
    };
    elements.iter().map(locate).collect()
}

/// The elements of every node that the wanted ones are computed from, in the graph's order.
fn needs(graph: &Graph, mut wanted: BTreeMap<Id, Elements>) -> Vec<(Id, Elements)> {
    let mut needed = Vec::new();
    while let Some((id, elements)) = wanted.pop_last() {
        let node = &graph[id];
        let mut elements = elements.settle(node.len());
        match node.op {
            // A gather needs only what it picks, even when all of it is wanted.
            Op::Gather(_) | Op::Join => {
                if elements.all {
                    elements.list = (0..node.len()).collect();
                }
                for (arg, place) in sources(graph, node, &elements.list) {
                    wanted.entry(arg).or_default().extend([place]);
                }
            }
            _ if !elements.all && graph.design(id).is_some() => {
                wanted.entry(node.args[0]).or_default().all = true;
            }
            _ => {
                elements.all |= matches!(node.op, Op::Array(_)) && !node.op.is::<Take>();
                for (k, &arg) in node.args.iter().enumerate() {
                    let of_arg = wanted.entry(arg).or_default();
                    of_arg.all |= elements.all || !is_aligned(graph, node, k);
                    of_arg.extend(elements.list.iter().copied());
                }
            }
        }
        needed.push((id, elements));
    }
    needed.reverse();
    needed
}

/// A copy of a graph in which each node has only its needed elements.
#[derive(Default)]
struct Excerpt {
    graph: Graph,
    copies: HashMap<Id, (Id, Elements)>,
}

impl Excerpt {
    /// The copy of a node, cut down to `elements`.
    fn select(&mut self, id: Id, elements: &[usize]) -> Id {
        let (copy, held) = &self.copies[&id];
        let place = |&k: &usize| if held.all { k } else { held.list.partition_point(|&x| x < k) };
        self.graph.gather(*copy, elements.iter().map(place), elements.len().into())
    }

    fn add(&mut self, source: &Graph, id: Id, elements: Elements) {
        let (node, list) = (&source[id], &elements.list);
        let shape = if elements.all { node.shape } else { Shape::Vector(list.len()) };
        let copy = match (&node.op, source.design(id)) {
            (Op::Gather(_) | Op::Join, _) => {
                let sources = sources(source, node, list);
                let runs = sources
                    .chunk_by(|a, b| a.0 == b.0)
                    .map(|run| self.select(run[0].0, &run.iter().map(|x| x.1).collect::<Vec<_>>()));
                let parts: Vec<Id> = runs.collect();
                self.graph.add(Op::Join, &parts, shape)
            }
            _ if elements.all => {
                let args: Vec<Id> = node.args.iter().map(|arg| self.copies[arg].0).collect();
                self.graph.copy(node, &args)
            }
            (Op::Constant(values), _) => {
                self.graph.constant(list.iter().map(|&k| values[k]), shape)
            }
            (&Op::Input { start, active }, _) => {
                let input = |k| self.graph.input(start + k, Shape::Scalar, node.range, active);
                let parts: Vec<Id> = list.iter().map(input).collect();
                self.graph.join(&parts)
            }
            (op, Some(matrix)) => {
                let rows = matrix.chunks(node.len());
                let cut = Shape::Matrix(rows.len(), list.len());
                let matrix =
                    self.graph.constant(rows.flat_map(|x| list.iter().map(|&k| x[k])), cut);
                self.graph.add(op.clone(), &[self.copies[&node.args[0]].0, matrix], shape)
            }
            (op, None) => {
                let arg = |(k, &arg): (usize, &Id)| match is_aligned(source, node, k) {
                    true => self.select(arg, list),
                    false => self.copies[&arg].0,
                };
                let args: Vec<Id> = node.args.iter().enumerate().map(arg).collect();
                self.graph.add(op.clone(), &args, shape)
            }
        };
        self.copies.insert(id, (copy, elements));
    }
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
        let mut excerpt = Excerpt::default();
        for (id, elements) in needs(&model.graph, wanted) {
            excerpt.add(&model.graph, id, elements);
        }
        let select = |(term, elements): &(usize, Elements)| {
            let term = &model.terms[*term];
            (excerpt.select(term.node, &elements.list), term.part)
        };
        let terms: Vec<_> = touched.iter().map(select).collect();
        Plan::new(excerpt.graph, &terms, &[])
    }
}
