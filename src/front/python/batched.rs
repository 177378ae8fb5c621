//! The loss of a batch as one program: run here, or handed over for a framework to run.

use numpy::{Element, IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::beliefs::{Held, Numbers};
use super::theory::Theory;
use super::work::run;
use crate::base::Clock;
use crate::data::instance::{Access, Instance};
use crate::engine::batched::{self, Diagram, Form, Forms, Inputs, Layout, Token, Unsuited};
use crate::engine::{Engine, Real};
use crate::lang::theory::Operator;
use crate::query::separate::Separator;

/// Each item's loss, and the derivatives in the precision of the logits.
type Found<'py> = (Bound<'py, PyArray1<f64>>, Bound<'py, PyAny>);

/// A theory, with the circuits that its programs share.
#[pyclass(frozen, module = "congruo._native")]
pub(super) struct Compiler {
    theory: crate::Theory,
    columns: bool,
    forms: Forms,
}

#[pyclass(frozen, module = "congruo._native")]
pub(super) struct Batched(Box<batched::Batched>);

#[derive(IntoPyObject)]
enum Compiled {
    Program(Batched),
    /// What stands in the way.
    Refusal(&'static str),
}

#[pymethods]
impl Compiler {
    #[new]
    fn new(theory: &Theory, columns: bool) -> Self {
        Self {
            theory: theory.0.clone(),
            columns,
            forms: Forms::default(),
        }
    }

    /// The sort whose objects are rows, if it is the first argument of every relation of beliefs.
    fn row_sort(&self) -> Option<&str> {
        let theory = &self.theory;
        let read = theory
            .sentences
            .iter()
            .flat_map(|own| theory.beliefs_read(own));
        let sort = *theory.relations[read.clone().next()?].sorts.first()?;
        let rows = Separator::of(theory, sort)
            .filter(|_| theory.members[sort].is_none() && !theory.is_open_range(sort))?;
        let is_first = |relation: usize| rows.positions[relation] == Some(0);
        let is_once = |relation: &crate::Relation| {
            let own = relation.sorts.iter().filter(|&&own| own == sort).count();
            own <= usize::from(!relation.given)
        };
        let is_once_in = |sentence: &crate::Sentence| {
            sentence
                .variables
                .iter()
                .filter(|own| own.sort == sort)
                .count()
                == 1
        };
        let suits = { read }.all(is_first)
            && theory.relations.iter().all(is_once)
            && theory.sentences.iter().all(is_once_in);
        suits.then(|| theory.sorts[sort].as_str())
    }

    /// `starts` and `widths` are by relation and by row, as in the engine's layout.
    fn compile(
        &self,
        example: Held<'_>,
        starts: Vec<Option<usize>>,
        widths: (usize, usize),
        masked: bool,
        limit: usize,
        boxes: bool,
    ) -> PyResult<Compiled> {
        let layout = Layout {
            starts,
            logits: widths.0,
            facts: widths.1,
            is_masked: masked,
            limit,
            allows_boxes: boxes,
        };
        let example = example.beliefs()?;
        let compile = |monitor| {
            let instance = Instance::new(&self.theory, &example, Access::Tabulate)?;
            let clock = Clock::new(&monitor);
            let engine = Engine {
                columns: self.columns,
                ..Engine::new(&instance, &clock)
            };
            batched::Batched::new(&engine, layout, &self.forms)
        };

        Ok(match Python::attach(|py| run(py, compile))? {
            Ok(program) => Compiled::Program(Batched(Box::new(program))),
            Err(Unsuited::Closure) => Compiled::Refusal("a closure or a recursion"),
            Err(Unsuited::NestedCategorical) => Compiled::Refusal("a nested `exclusive`"),
            Err(Unsuited::ComputedArgument) => Compiled::Refusal("a number that picks an atom"),
            Err(Unsuited::TooLarge) => Compiled::Refusal("a sentence too large to unroll"),
        })
    }
}

impl Batched {
    fn run_as<'py, T: Real + Element>(
        &self,
        py: Python<'py>,
        inputs: &Inputs<'_, T>,
        items: usize,
        derivatives: bool,
    ) -> PyResult<Option<Found<'py>>> {
        let layout = &self.0.layout;
        let fits = inputs.logits.len() == items * layout.logits
            && [layout.facts, items * layout.facts].contains(&inputs.facts.len())
            && inputs.mask.map(<[_]>::len) == layout.is_masked.then_some(inputs.logits.len());
        if !fits || !self.0.boxes.is_empty() {
            return Err(PyValueError::new_err("the arrays do not fit the program"));
        }

        let mut losses = vec![0.0; items];
        let mut slopes = vec![T::ZERO; inputs.logits.len() * usize::from(derivatives)];
        let mut work = || {
            self.0
                .evaluate(pulp::Arch::new(), inputs, &mut losses, &mut slopes)
        };
        // Handing work to the pool takes longer than a brief run does.
        let is_sound = if self.0.is_brief(items) {
            py.detach(work)
        } else {
            run(py, |_| Ok(work()))?
        };
        Ok(is_sound.then(|| (losses.into_pyarray(py), slopes.into_pyarray(py).into_any())))
    }
}

#[pymethods]
impl Batched {
    /// `None` if the batch needs a plan for each item, which also names any fault in its numbers.
    fn run<'py>(
        &self,
        py: Python<'py>,
        logits: Numbers<'py>,
        facts: PyReadonlyArray1<'py, f64>,
        mask: Option<PyReadonlyArray1<'py, bool>>,
        items: usize,
        derivatives: bool,
    ) -> PyResult<Option<Found<'py>>> {
        let facts = facts.as_slice()?;
        let mask = mask.as_ref().map(PyReadonlyArray1::as_slice).transpose()?;
        match logits {
            Numbers::Single(array) => {
                let logits = array.as_slice()?;
                self.run_as(
                    py,
                    &Inputs {
                        logits,
                        facts,
                        mask,
                    },
                    items,
                    derivatives,
                )
            }
            Numbers::Double(array) => {
                let logits = array.as_slice()?;
                self.run_as(
                    py,
                    &Inputs {
                        logits,
                        facts,
                        mask,
                    },
                    items,
                    derivatives,
                )
            }
        }
    }

    /// The program under other facts, if they need no new one. `true_atoms` has, by relation, the
    /// offsets of those that are no inputs.
    fn relisted(&self, true_atoms: Vec<Option<PyReadonlyArray1<'_, u64>>>) -> Option<Self> {
        let of = |relation: usize| true_atoms.get(relation)?.as_ref()?.as_slice().ok();
        self.0.relisted(of).map(|program| Self(Box::new(program)))
    }

    /// The program as lists, which `congruo._lowered` reads.
    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let program = &self.0;
        let array = |numbers: &[u32]| PyArray1::from_slice(py, numbers);
        let softmaxes = program
            .softmaxes
            .iter()
            .map(|own| (own.outcomes, array(&own.slots)));
        let comparisons = program.comparisons.iter().map(|own| {
            let tokens = Vec::from_iter(own.tokens.iter().map(|&token| spelled(token)));
            (
                own.allows,
                tokens,
                own.constants.clone(),
                array(&own.places),
            )
        });
        let terms = program.terms.iter();
        let terms =
            terms.map(|term| (form(&term.form), array(&term.slots), array(&term.sentences)));
        let boxes = program.boxes.iter().map(|own| {
            let left_out = (&own.unequal, &own.avoided);
            (
                form(&own.form),
                own.sentence,
                &own.sizes,
                &own.slots,
                left_out,
            )
        });

        let lists = PyDict::new(py);
        lists.set_item("softmaxes", Vec::from_iter(softmaxes))?;
        lists.set_item("comparisons", Vec::from_iter(comparisons))?;
        lists.set_item("terms", Vec::from_iter(terms))?;
        lists.set_item("boxes", Vec::from_iter(boxes))?;
        lists.set_item("weights", &program.weights)?;
        lists.set_item("fixed_counts", &program.fixed_counts)?;
        Ok(lists)
    }
}

/// By node from 2 on its edges, and the roots.
type Nodes = (Vec<Vec<[u32; 2]>>, Vec<u32>);

fn form(form: &Form) -> (Nodes, Nodes, f64) {
    let nodes = |diagram: &Diagram| {
        let edges = (2..diagram.nodes()).map(|node| diagram.edges_of(node).to_vec());
        (edges.collect(), diagram.roots.clone())
    };
    (nodes(&form.counted), nodes(&form.body), form.strength)
}

fn spelled(token: Token) -> &'static str {
    match token {
        Token::Constant => "constant",
        Token::Fact => "fact",
        Token::Absolute => "abs",
        Token::Binary(Operator::Plus) => "+",
        Token::Binary(Operator::Minus) => "-",
        Token::Binary(Operator::Times) => "*",
        Token::Binary(Operator::Div) => "div",
        Token::Binary(Operator::Mod) => "mod",
    }
}
