//! Theories that constrain each row of a table by itself, such as rules over an image's labels.
//!
//! If every sentence has a separator, a variable that all its atoms have at their relations' one position for it, then
//! no two of its objects share an atom. One object's groundings are compiled once, and serve for all.

use rayon::prelude::*;

use super::branch::Failure;
use super::diagram::Diagram;
use super::prices::Prices;
use super::search::{Found, ground_size};
use crate::Result;
use crate::instance::{GroundAtom, Instance};
use crate::sat::{Clock, Ground, each_tuple};
use crate::theory::{Draw, Formula, Sentence, Term};

/// With fewer rows, compiling takes longer than searching.
const FEWEST_ROWS: usize = 32;
/// The most atoms that one row's groundings may mention, and the most steps that compiling them may take.
const ROW_LIMIT: f64 = 50_000.0;
const STEP_LIMIT: usize = 250_000;

pub(super) struct Rows {
    pub count: usize,
    pub diagram: Diagram,
    /// For each of the diagram's variables that is an atom: the first row's, and how far apart two rows' atoms are.
    atoms: Vec<Option<(GroundAtom, u64)>>,
}

impl Rows {
    /// `None` unless the theory has this form, and a row's diagram is small.
    pub fn new(instance: &Instance<'_>) -> Result<Option<Self>> {
        let Some((sort, separators, positions)) = separators(instance) else { return Ok(None) };
        let count = instance.size(sort);
        if count < FEWEST_ROWS || ground_size(instance) > ROW_LIMIT * count as f64 {
            return Ok(None);
        }
        let mut ground = Ground::new(instance, false);
        for (sentence, separator) in instance.theory.sentences.iter().zip(separators) {
            let mut sizes = instance.sizes(sentence);
            sizes[separator] = 1;
            each_tuple(&sizes, |objects| ground.require(sentence, objects, &|_| None).map(|_| true))?;
        }
        let mut atoms = vec![None; ground.constraints.vars()];
        for &(atom, var) in &ground.atoms {
            let later = positions[atom.relation].map_or(&[][..], |at| &instance.tables[atom.relation].shape[at + 1..]);
            atoms[var] = Some((atom, later.iter().map(|&size| size as u64).product()));
        }
        Ok(Diagram::new(&ground.constraints, STEP_LIMIT).map(|diagram| Self { count, diagram, atoms }))
    }

    /// The atom that each of the diagram's variables stands for in `row`.
    pub fn atoms(&self, row: usize) -> Vec<Option<GroundAtom>> {
        let shift =
            |(atom, stride): (GroundAtom, u64)| GroundAtom { offset: atom.offset + row as u64 * stride, ..atom };
        self.atoms.iter().map(|atom| atom.map(shift)).collect()
    }

    pub fn repair(&self, prices: &Prices<'_>, clock: &Clock) -> Result<Found, Failure> {
        let row = |row: usize| {
            if clock.expired() {
                return Err(Failure::Exhausted);
            }
            let atoms = self.atoms(row);
            let prices: Vec<_> = atoms.iter().map(|atom| atom.map_or((false, 0.0), |atom| prices.of(atom))).collect();
            let flips = self.diagram.cheapest(&prices).ok_or(Failure::Impossible)?;
            Ok(flips.into_iter().filter_map(|var| atoms[var]).collect())
        };
        let rows: Vec<Vec<GroundAtom>> = (0..self.count).into_par_iter().map(row).collect::<Result<_, _>>()?;
        let mut flips = rows.concat();
        flips.par_sort_unstable();
        Ok(Found { flips, gap: None })
    }
}

/// The rows' sort, each sentence's separator, and each relation's position for it.
fn separators(instance: &Instance<'_>) -> Option<(usize, Vec<usize>, Vec<Option<usize>>)> {
    let theory = instance.theory;
    if instance.tables.iter().any(|table| table.skips()) {
        return None;
    }
    let of_sort = |sort: usize| {
        let (mut separators, mut positions) = (Vec::new(), vec![None; theory.relations.len()]);
        for sentence in &theory.sentences {
            let mut candidates = (0..sentence.leading).filter(|&variable| sentence.variables[variable].sort == sort);
            let (separator, placed) = candidates.find_map(|v| Some((v, place(instance, sentence, v, &positions)?)))?;
            separators.push(separator);
            positions = placed;
        }
        for draw in &theory.draws {
            let mut placed = draw.relations().iter().filter_map(|&relation| positions[relation]);
            let Some(first) = placed.next() else { continue };
            if placed.any(|other| other != first)
                || matches!(*draw, Draw::Argument { position, .. } if position == first)
            {
                return None;
            }
            draw.relations().iter().for_each(|&relation| positions[relation] = Some(first));
        }
        Some((sort, separators, positions))
    };
    (0..theory.sorts.len()).filter_map(of_sort).max_by_key(|&(sort, ..)| instance.size(sort))
}

/// `positions` with those that `variable` has in the sentence, if it can be its separator. Equalities and given facts
/// must not mention it, or the rows would differ.
fn place(
    instance: &Instance<'_>,
    sentence: &Sentence,
    variable: usize,
    positions: &[Option<usize>],
) -> Option<Vec<Option<usize>>> {
    let (term, mut positions, mut fits) = (Term::Variable(variable), positions.to_vec(), true);
    for formula in [&sentence.guard, &sentence.body] {
        formula.walk(&mut |part| match part {
            Formula::Equal(a, b) => fits &= *a != term && *b != term,
            Formula::Atom(atom) if instance.theory.relations[atom.relation].given => fits &= !atom.args.contains(&term),
            Formula::Atom(atom) => {
                let mut places = (0..atom.args.len()).filter(|&position| atom.args[position] == term);
                fits &= match (places.next(), places.next()) {
                    (Some(only), None) => *positions[atom.relation].get_or_insert(only) == only,
                    _ => false,
                };
            }
            _ => {}
        });
    }
    fits.then_some(positions)
}
