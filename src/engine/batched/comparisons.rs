//! Comparisons of numbers that are inputs. All that the objects decide is worked out in advance.

use rustc_hash::FxHashMap;

use super::{Layout, Unsuited};
use crate::data::instance::Instance;
use crate::data::structure::{Args, Number};
use crate::lang::theory::{Operator, Test, Value};

/// One step of an expression in postfix order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Token {
    /// The atom's next constant.
    Constant,
    /// The fact whose place is the atom's next constant.
    Fact,
    Absolute,
    Binary(Operator),
}

/// The atoms of one comparison that the groundings read.
#[derive(Clone)]
pub(crate) struct Comparisons {
    /// Whether it holds where the left side is below the right, equal to it, and above it.
    pub allows: [bool; 3],
    /// They leave the left side and the right.
    pub tokens: Vec<Token>,
    /// By atom, a number for each token that takes one.
    pub constants: Vec<f64>,
    /// By atom, its place among the atoms of all the comparisons.
    pub places: Vec<u32>,
}

/// How a token's constant follows from an atom's objects.
enum Operand {
    Constant(Number),
    /// The relation, its first place among the facts, and its objects.
    Fact(usize, usize, Vec<Number>),
}

/// Gathers the atoms of one comparison. Those that have the same constants are one.
pub(super) struct Collector {
    pub found: Comparisons,
    operands: Vec<Operand>,
    known: FxHashMap<Vec<u64>, u32>,
}

impl Collector {
    pub fn new(
        instance: &Instance<'_>,
        layout: &Layout,
        test: &Test,
        sorts: &[usize],
    ) -> Result<Self, Unsuited> {
        let mut collector = Self {
            found: Comparisons {
                allows: test.order.allows(),
                tokens: Vec::new(),
                constants: Vec::new(),
                places: Vec::new(),
            },
            operands: Vec::new(),
            known: FxHashMap::default(),
        };
        for side in &test.sides {
            collector.translate(instance, layout, side, sorts)?;
        }
        Ok(collector)
    }

    fn translate(
        &mut self,
        instance: &Instance<'_>,
        layout: &Layout,
        value: &Value,
        sorts: &[usize],
    ) -> Result<(), Unsuited> {
        let varies = |value: &Value| {
            let mut varies = false;
            value.walk(&mut |part| {
                varies |= matches!(*part, Value::Read(read, _) if layout.varies(instance, read));
            });
            varies
        };

        let token = match value {
            Value::Read(relation, args) if varies(value) => {
                let start = layout.starts[*relation].filter(|_| !args.iter().any(varies));
                let wanted = &instance.theory.relations[*relation].sorts;
                let object = |(arg, &sort)| instance.object(arg, sorts, sort);
                self.operands.push(Operand::Fact(
                    *relation,
                    start.ok_or(Unsuited::ComputedArgument)?,
                    args.iter().zip(wanted).map(object).collect(),
                ));
                self.found.tokens.push(Token::Fact);
                return Ok(());
            }
            Value::Absolute(_) if varies(value) => Token::Absolute,
            Value::Binary(operator, _) if varies(value) => Token::Binary(*operator),
            _ => {
                self.operands
                    .push(Operand::Constant(instance.number(value, sorts)));
                self.found.tokens.push(Token::Constant);
                return Ok(());
            }
        };

        for part in value.parts() {
            self.translate(instance, layout, part, sorts)?;
        }
        self.found.tokens.push(token);
        Ok(())
    }

    /// The place of the atom at these objects. A new one takes `*next`, which then moves on. `None`
    /// if a side has no value, so that the atom is false.
    pub fn place(
        &mut self,
        instance: &Instance<'_>,
        objects: &[u32],
        next: &mut u32,
    ) -> Option<u32> {
        let at = |number: &Number| {
            let [value] = number.at::<1>(objects.as_chunks().0);
            (!value.is_nan()).then_some(value)
        };
        let constant = |operand: &Operand| match operand {
            Operand::Constant(number) => at(number),
            Operand::Fact(relation, start, args) => {
                let args = args.iter().map(|arg| at(arg).map(|object| object as u32));
                let offset = instance.tables[*relation].offset(&args.collect::<Option<Args>>()?);
                Some((*start as u64 + offset) as f64)
            }
        };
        let bits = self
            .operands
            .iter()
            .map(|own| constant(own).map(f64::to_bits));

        let entry = self.known.entry(bits.collect::<Option<_>>()?);
        Some(*entry.or_insert_with_key(|bits| {
            let constants = bits.iter().map(|&bits| f64::from_bits(bits));
            self.found.constants.extend(constants);
            self.found.places.push(*next);
            std::mem::replace(next, *next + 1)
        }))
    }
}

impl Comparisons {
    /// Calls `set` with each atom's place, and whether it holds in each of `W` items.
    pub(super) fn evaluate<const W: usize>(
        &self,
        facts: &[[f64; W]],
        mut set: impl FnMut(u32, [bool; W]),
    ) {
        let [below, equal, above] = self.allows;
        let mut constants = self.constants.iter().copied();
        let mut stack: Vec<[f64; W]> = Vec::new();
        for &place in &self.places {
            stack.clear();
            for &token in &self.tokens {
                match (token, &mut stack[..]) {
                    (Token::Absolute, [.., last]) => *last = last.map(f64::abs),
                    (Token::Binary(operator), [.., left, right]) => {
                        Number::apply(operator, left, right);
                        stack.pop();
                    }
                    (Token::Fact, _) => stack.extend(constants.next().map(|at| facts[at as usize])),
                    _ => stack.extend(constants.next().map(|constant| [constant; W])),
                }
            }

            let holds = std::array::from_fn(|item| {
                let [a, b] = [stack[0][item], stack[1][item]];
                below & (a < b) | equal & (a == b) | above & (a > b)
            });
            set(place, holds);
        }
    }
}
