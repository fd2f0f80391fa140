//! A graph under construction, with the first mistake made on it.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};

use super::outer::Outer;
use super::{Event, Expr, History, Operand, Use, operand::Form};
use crate::Error;
use crate::memory::require_room;
use crate::model::Shape;
use crate::model::graph::{Graph, Id, Indices, Op};
use crate::model::levels::Levels;
use crate::model::operation::Derivatives;

/// The most numbers that the expressions of one model may compute. Slots are 32-bit.
pub(in crate::model) const MAX_COMPUTED: usize = 500_000_000;

/// The remedy for a model that does not fit in memory.
pub(in crate::model) const SMALLER_MODEL: &str = "make the model smaller";

/// Memory is checked whenever the graph has grown by so many numbers.
const UNCHECKED: usize = 1 << 20;
/// The room of a node, with its copies in the plans, in numbers.
const NUMBERS_PER_NODE: usize = 64;
/// So many arrays of a node's size may be held while it is worked out from data.
const COPIES: usize = 3;

/// What went wrong and how to put it right. The variable is named later, when it is known.
pub(in crate::model) type Fault = String;

pub(in crate::model) struct Tracer {
    pub graph: RefCell<Graph>,
    pub fault: RefCell<Option<Fault>>,
    /// The name of each parameter's node.
    pub names: RefCell<HashMap<Id, String>>,
    pub factors: RefCell<Vec<Levels>>,
    /// Each array without labels whose places stand for something, such as levels or basis functions, with a digest of that.
    pub positional: RefCell<BTreeSet<(Id, u64)>>,
    pub steps: RefCell<Vec<Event>>,
    /// The past of what each statement uses.
    pub uses: RefCell<Vec<(History, Use)>>,
    pub derivatives: Cell<Derivatives>,
    pub outer: RefCell<Outer>,
    /// Set if the mistake is that the graph does not fit in memory.
    pub shortage: RefCell<Option<Error>>,
    elements: Cell<usize>,
    /// The numbers that have been added since memory was last checked.
    unchecked: Cell<usize>,
}

/// The result of a mistake, and of every operation on such a result.
pub(super) const INVALID: Id = 0;

impl Tracer {
    pub fn new() -> Self {
        let mut graph = Graph::default();
        // A NaN that no arithmetic yields, so that nothing else is taken for it.
        graph.number(f64::from_bits(u64::MAX));
        let (fault, names, factors, positional, derivatives, outer, elements) = Default::default();
        Self {
            graph: RefCell::new(graph),
            fault,
            names,
            factors,
            positional,
            steps: RefCell::default(),
            uses: RefCell::default(),
            derivatives,
            outer,
            shortage: RefCell::default(),
            elements,
            unchecked: Cell::default(),
        }
    }

    /// Notes that the graph has such a derivative.
    pub fn admit(&self, derivatives: Derivatives) {
        self.derivatives.set(self.derivatives.get().max(derivatives));
    }

    pub fn expr(&self, id: Id) -> Expr<'_> {
        Expr { tracer: self, id, labels: [None; 2], history: None }
    }

    pub fn fail(&self, fault: impl Into<Fault>) -> Expr<'_> {
        self.fault.borrow_mut().get_or_insert(fault.into());
        self.expr(INVALID)
    }

    /// Refuses a value that varies with a continuous parameter where a whole number is needed.
    pub fn require_whole(&self, value: Expr, role: impl std::fmt::Display) -> Result<(), Fault> {
        let (source, names) = (self.graph.borrow()[value.id].continuous, self.names.borrow());
        source.and_then(|id| names.get(&id)).map_or(Ok(()), |name| {
            Err(format!(
                "{role} must be whole, but varies with the continuous parameter `{name}`: give \
                 that a discrete prior, or round with `floor`"
            ))
        })
    }

    /// Any number, NaN too.
    pub fn number(&self, value: f64) -> Expr<'_> {
        self.expr(self.graph.borrow_mut().number(value))
    }

    pub fn lift<'m>(&'m self, operand: impl Into<Operand<'m>>) -> Expr<'m> {
        match operand.into().0 {
            Form::Expr(expr) if std::ptr::eq(expr.tracer, self) => expr,
            Form::Expr(expr) if let Some(values) = expr.constant() => {
                self.lift(Operand(Form::Data(values.to_vec(), expr.shape())))
            }
            Form::Expr(_) => {
                self.fail("an expression belongs to another model: build it in this one")
            }
            Form::Invalid(fault) => self.fail(fault),
            Form::Factor { tracer, index } => self.fail(format!(
                "the factor `{}` is no number: `gather` by it",
                tracer.levels(index).name
            )),
            Form::Gapped(values, shape) => {
                let first = values.iter().position(|x| x.is_nan()).unwrap_or(0);
                self.fail(format!("element {} of the data, {shape}, is `None`: pass such data straight to `observe`, or fill their gaps with `impute`", shape.element_name("", first)))
            }
            Form::Data(values, shape) => self.expr(self.graph.borrow_mut().constant(values, shape)),
        }
    }

    /// Checks that there is memory to make a node of this shape.
    pub fn require_room(&self, shape: Shape) -> Result<(), Fault> {
        self.unchecked.set(self.unchecked.get() + shape.len() + NUMBERS_PER_NODE);
        if self.unchecked.get() < UNCHECKED {
            return Ok(());
        }
        self.unchecked.set(0);
        let numbers =
            COPIES * shape.len() + 2 * UNCHECKED + NUMBERS_PER_NODE * self.graph.borrow().len();
        require_room(numbers, format_args!("a model with {shape}"), SMALLER_MODEL).map_err(
            |error| {
                let fault = error.to_string();
                self.shortage.borrow_mut().get_or_insert(error);
                fault
            },
        )
    }

    /// Adds the node of this shape that `add` makes, unless an argument is already invalid.
    pub fn make<'m>(
        &'m self,
        args: &[Expr<'m>],
        shape: Shape,
        add: impl FnOnce(&mut Graph) -> Id,
    ) -> Expr<'m> {
        if args.iter().any(|arg| !arg.is_valid()) {
            return self.expr(INVALID);
        }
        if self.elements.get().saturating_add(shape.len()) > MAX_COMPUTED {
            return self.fail(format!(
                "with {shape} the model would compute over {MAX_COMPUTED} numbers: make it smaller"
            ));
        }
        if let Err(fault) = self.require_room(shape) {
            return self.fail(fault);
        }
        let history = self.history_of(args, shape);
        let mut graph = self.graph.borrow_mut();
        let known = graph.len();
        let id = add(&mut graph);
        if id >= known && !matches!(graph[id].op, Op::Constant(_) | Op::Gather(Indices::From(_))) {
            self.elements.set(self.elements.get() + shape.len());
        }
        self.expr(id).with_history(history)
    }

    /// All the elements of `parts`, in this shape.
    pub fn join<'m>(&'m self, parts: &[Expr<'m>], shape: Shape) -> Expr<'m> {
        let parts: Vec<_> = parts.iter().map(|&part| self.lift(part)).collect();
        let ids: Vec<_> = parts.iter().map(|part| part.id).collect();
        // No part is repeated, though the whole is longer.
        let history = parts.iter().fold(None, |all, part| self.both(all, part.history));
        let parts = Vec::from_iter(parts.iter().map(|part| part.with_history(None)));
        self.make(&parts, shape, |graph| graph.add(Op::Join, &ids, shape)).with_history(history)
    }
}
