//! Gives each live node its place in the workspace, and its step.

use std::ops::Range;
use std::sync::Arc;

use super::moves::Move;
use super::tape::Instruction;
use super::{Load, Part, Pass, Plan, Step, Weighted, branches, terms, tiles};
use crate::math::order::sorted_by;
use crate::math::vector::LANES;
use crate::model::Inputs;
use crate::model::arrays::ProductFrom;
use crate::model::graph::{Graph, Id, Indices, Op};
use crate::model::kernel::{self, ARITY, Call, Code, Kernel};
use crate::model::values::Place;
use crate::model::values::TILE;

/// One kernel for a node and an argument that nothing else reads, and that argument's place.
type Fusion = Option<(&'static Kernel, usize)>;

struct Compiler<'g> {
    graph: &'g Graph,
    /// How many live nodes, terms and outputs read each node. One with none is not computed.
    uses: Vec<u32>,
    places: Vec<Place>,
    plan: Plan,
    /// The pass that is being compiled, and the rows of its tile if it is one.
    pass: Pass,
    tile: Option<Range<usize>>,
    is_within_tiles: Vec<bool>,
}

impl Plan {
    /// The plan that sums all elements of `terms` and computes `outputs`.
    pub fn new(mut graph: Graph, terms: &[(Id, Part)], outputs: &[Id]) -> Self {
        let roots = Vec::from_iter(terms.iter().map(|&(id, _)| id).chain(outputs.iter().copied()));
        let roots = branches::separate(&mut graph, &roots);
        let outputs = &roots[terms.len()..];
        let terms = Vec::from_iter(roots.iter().zip(terms).map(|(&id, &(_, part))| (id, part)));
        let terms = terms::split(&mut graph, &terms);
        let one = graph.number(1.0);
        let mut compiler = Compiler {
            graph: &graph,
            uses: vec![0; graph.len()],
            places: vec![Place::default(); graph.len()],
            plan: Self::default(),
            pass: Pass::default(),
            tile: None,
            is_within_tiles: Vec::new(),
        };
        compiler.count_uses(&terms, outputs, one);
        compiler.is_within_tiles = tiles::within_tiles(&graph, &terms, &compiler.uses);
        compiler.place_leaves();
        let (mut within, outside) = compiler
            .operations()
            .into_iter()
            .partition::<Vec<_>, _>(|x| compiler.is_within_tiles[x.0]);
        let (mut tiled, whole) =
            terms.into_iter().partition::<Vec<_>, _>(|x| tiles::is_tiled(&graph, x.term));
        compiler.plan.whole = compiler.pass(&outside, &whole, one);
        let shared = compiler.plan.slots.next_multiple_of(LANES) + LANES;
        compiler.plan.shared = shared;
        while let Some(rows) = tiled.first().map(|x| graph[x.term].len()) {
            let operations = Vec::from_iter(within.extract_if(.., |x| graph[x.0].len() == rows));
            let terms = Vec::from_iter(tiled.extract_if(.., |x| graph[x.term].len() == rows));
            // The last takes in what is left over, so that none is a single row.
            for first in (0..rows - LANES).step_by(TILE) {
                let end = if first + TILE + LANES < rows { first + TILE } else { rows };
                let most = std::mem::replace(&mut compiler.plan.slots, shared);
                compiler.tile = Some(first..end);
                let tile = compiler.pass(&operations, &terms, one);
                compiler.plan.tiles.push(tile);
                compiler.plan.slots = compiler.plan.slots.max(most);
            }
        }
        let Compiler { mut plan, places, .. } = compiler;
        plan.outputs = outputs.iter().map(|&id| places[id].clone()).collect();
        plan.slots = plan.slots.next_multiple_of(LANES) + LANES;
        plan.size += plan.constants.len() + plan.loads.len() + plan.scalar_terms.len();
        plan.chunks = plan.count_chunks();
        plan.whole.steps.shrink_to_fit();
        plan.loads.shrink_to_fit();
        plan
    }
}

impl Compiler<'_> {
    /// Whether a term can be summed as it is computed, and never stored.
    fn can_fuse(&self, id: Id) -> bool {
        matches!(self.graph[id].op, Op::Map(_)) && self.graph[id].len() > 1
    }

    fn count_uses(&mut self, terms: &[Weighted<Id>], outputs: &[Id], one: Id) {
        let graph = self.graph;
        outputs.iter().chain([&one]).for_each(|&id| self.uses[id] += 1);
        for &Weighted { term, .. } in terms.iter().filter(|x| graph[x.term].constant().is_none()) {
            let read = if self.can_fuse(term) { &*graph[term].args } else { &[term] };
            read.iter().for_each(|&id| self.uses[id] += 1);
        }
        for id in (0..graph.len()).rev() {
            if self.uses[id] > 0 {
                graph[id].args.iter().for_each(|&arg| self.uses[arg] += 1);
            }
        }
    }

    fn live(&self) -> Vec<Id> {
        (0..self.graph.len()).filter(|&id| self.uses[id] > 0).collect()
    }

    /// Numbers come first in the workspace, then the inputs. Longer constants stay where they
    /// are, shared by all chains, unless they are joined to something.
    fn place_leaves(&mut self) {
        let (graph, live) = (self.graph, self.live());
        let mut joined = vec![false; graph.len()];
        for &id in live.iter().filter(|&&id| graph[id].op == Op::Join) {
            graph[id].args.iter().for_each(|&arg| joined[arg] = true);
        }
        let (mut constants, mut inputs) = (Vec::new(), Vec::new());
        for id in live {
            let place = &mut self.places[id];
            place.len = graph[id].len();
            match &graph[id].op {
                Op::Constant(values) if place.len == 1 || joined[id] => {
                    place.slot = constants.len();
                    constants.extend_from_slice(values);
                }
                Op::Constant(values) => {
                    place.data = Some(values.clone());
                    self.plan.size += place.len;
                }
                &Op::Input { start, active } => inputs.push((start, id, active)),
                _ => {}
            }
        }
        constants.resize(constants.len().next_multiple_of(LANES), 0.0);
        self.plan.slots = constants.len();
        self.plan.constants = Arc::new(constants);
        for (from, id, active) in sorted_by(inputs, |&(from, ..)| from as f64) {
            let (to, len) = (self.plan.slots, graph[id].len());
            self.places[id] = Place { data: None, slot: to, len, active };
            self.plan.slots += len;
            self.plan.active_inputs += if active { len } else { 0 };
            match self.plan.loads.last_mut() {
                Some(last) if last.from + last.len == from && last.active == active => {
                    last.len += len;
                }
                _ => self.plan.loads.push(Load { from, to, len, active }),
            }
        }
    }

    fn fusion(&self, id: Id) -> Fusion {
        let node = &self.graph[id];
        let (kernel, inner) = match node.code() {
            Code::Add => (&kernel::MULTIPLY_ADD, Code::Multiply),
            Code::Square => (&kernel::SQUARED_DIFFERENCE, Code::Subtract),
            _ => return None,
        };
        let is_own = |&arg: &Id| {
            self.graph[arg].code() == inner
                && self.uses[arg] == 1
                && self.graph[arg].len() == node.len()
        };
        Some((kernel, node.args.iter().rposition(is_own)?))
    }

    /// The nodes to compute, each with its fusion.
    fn operations(&mut self) -> Vec<(Id, Fusion)> {
        let mut fusions: Vec<_> = self.live().into_iter().map(|id| (id, self.fusion(id))).collect();
        for &(id, fusion) in &fusions {
            fusion.inspect(|&(_, k)| self.uses[self.graph[id].args[k]] = 0);
        }
        fusions.retain(|x| self.uses[x.0] > 0);
        fusions
    }

    fn pass(&mut self, operations: &[(Id, Fusion)], terms: &[Weighted<Id>], one: Id) -> Pass {
        self.place_operations(operations);
        terms.iter().for_each(|term| self.add_term(term, one));
        Pass { end: self.plan.slots, ..std::mem::take(&mut self.pass) }
    }

    /// The elements of a node that the present pass computes.
    fn rows(&self, id: Id) -> Range<usize> {
        self.tile.clone().unwrap_or(0..self.graph[id].len())
    }

    /// Where those of an elementwise operand are.
    fn operand(&self, id: Id) -> Place {
        let place = self.places[id].clone();
        match &self.tile {
            Some(rows) if place.len > 1 && !self.is_within_tiles[id] => {
                Place { slot: place.slot + rows.start, len: rows.len(), ..place }
            }
            _ => place,
        }
    }

    fn place_operations(&mut self, operations: &[(Id, Fusion)]) {
        let graph = self.graph;
        for &(id, fusion) in operations {
            let node = &graph[id];
            match (&node.op, fusion) {
                (Op::Constant(_) | Op::Input { .. }, _) => {}
                (_, Some((kernel, k))) => {
                    let args = [&graph[node.args[k]].args, &node.args[..k], &node.args[k + 1..]];
                    self.place_map(id, kernel, &args.concat());
                }
                (Op::Map(kernel), _) => self.place_map(id, kernel, &node.args),
                (Op::Gather(Indices::From(start)), _) => {
                    let source = &self.places[node.args[0]];
                    let (slot, active) = (source.slot + start, source.active);
                    self.places[id] = Place { data: None, slot, len: node.len(), active };
                }
                (Op::Gather(Indices::List(list)), _) => {
                    let first = self.places[node.args[0]].slot as u32;
                    self.place_move(
                        id,
                        list[self.rows(id)].iter().map(|index| first + index).collect(),
                    );
                }
                (Op::Join, _) => {
                    let parts = node.args.iter().map(|&arg| &self.places[arg]);
                    let slots = parts.flat_map(|part| part.slot..part.slot + part.len);
                    self.place_move(id, slots.map(|slot| slot as u32).collect());
                }
                (Op::Array(op), _) => {
                    let places: Box<[_]> = node
                        .args
                        .iter()
                        .map(|&id| (self.places[id].clone(), graph[id].shape))
                        .collect();
                    let operation = match &self.tile {
                        Some(rows) => Arc::new(ProductFrom(rows.start)),
                        None => Arc::clone(&op.0),
                    };
                    let len = self.rows(id).len()
                        + operation.room(&Inputs { places: &places, values: &[] });
                    let (out, active) = self.allocate(id, &node.args, len);
                    self.push(Step::Array { operation, places, out, len }, active);
                }
            }
        }
    }

    fn operands<const N: usize>(&self, args: &[Id]) -> [Place; N] {
        std::array::from_fn(|k| args.get(k).map(|&id| self.operand(id)).unwrap_or_default())
    }

    fn is_active(&self, id: Id, args: &[Id]) -> bool {
        !matches!(self.graph[id].code(), Code::Less | Code::Equal)
            && args.iter().any(|&arg| self.places[arg].active)
    }

    /// Finds room for a result on whole cache lines, and says whether the gradient flows there.
    fn allocate(&mut self, id: Id, args: &[Id], room: usize) -> (usize, bool) {
        let (slot, active) = (self.plan.slots.next_multiple_of(LANES), self.is_active(id, args));
        self.plan.slots = slot + room.next_multiple_of(LANES);
        self.places[id] = Place { data: None, slot, len: self.rows(id).len(), active };
        (slot, active)
    }

    fn push(&mut self, step: Step, active: bool) {
        self.plan.size += size_of::<Step>() / size_of::<f64>();
        self.pass.steps.push((step, active));
    }

    fn place_map(&mut self, id: Id, kernel: &'static Kernel, args: &[Id]) {
        let len = self.rows(id).len();
        if len > 1 {
            // The last SIMD load of an operand must end before the result begins.
            let operands = self.operands::<ARITY>(args);
            for place in &operands {
                if place.data.is_none() && place.len > 1 {
                    self.plan.slots = self.plan.slots.max(place.slot + len.next_multiple_of(LANES));
                }
            }
            let (out, active) = self.allocate(id, args, Call::room(kernel, &operands, len));
            let call = Call { kernel, operands, len, out };
            return self.push(Step::Map(Box::new(call)), active);
        }
        let (slot, active) = (self.plan.slots, self.is_active(id, args));
        let slots: Vec<usize> = args.iter().map(|&arg| self.places[arg].slot).collect();
        let (instruction, room) = Instruction::new(kernel, &slots, slot);
        self.plan.slots += room;
        self.plan.size += size_of::<Instruction>() / size_of::<f64>();
        self.places[id] = Place { data: None, slot, len, active };
        match self.pass.steps.last_mut() {
            Some((Step::Tape(tape), any_active)) => {
                tape.push(instruction);
                *any_active |= active;
            }
            _ => self.push(Step::Tape(vec![instruction]), active),
        }
    }

    fn place_move(&mut self, id: Id, from: Box<[u32]>) {
        let (args, len) = (&self.graph[id].args, from.len());
        if from.windows(2).all(|pair| pair[1] == pair[0] + 1) {
            let active = self.is_active(id, args);
            self.places[id] = Place { data: None, slot: from[0] as usize, len, active };
            return;
        }
        let (out, active) = self.allocate(id, args, len);
        self.plan.size += len;
        self.push(Step::Move { from: Move::new(from), out }, active);
    }

    fn add_term(&mut self, &Weighted { term: id, weight, part }: &Weighted<Id>, one: Id) {
        let node = &self.graph[id];
        let (kernel, operands) = match &node.op {
            Op::Constant(values) => {
                self.plan.constant_terms[part as usize] += weight * values.iter().sum::<f64>();
                return;
            }
            _ if node.len() == 1 => {
                let term = self.places[id].slot;
                return self.plan.scalar_terms.push(Weighted { term, weight, part });
            }
            &Op::Map(kernel) if self.can_fuse(id) => (kernel, self.operands(&node.args)),
            _ => (&kernel::MULTIPLY, self.operands(&[id, one])),
        };
        let term = Call { kernel, operands, len: self.rows(id).len(), out: 0 };
        self.pass.terms.push(Weighted { term, weight, part });
    }
}
