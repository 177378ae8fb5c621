//! Splits a theory into parts, and projects each by the method that suits it.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rayon::prelude::*;

use super::annealing::Annealing;
use super::isotonic::Implications;
use super::newton::{self, GRACE};
use super::term::{Nearest, PINNED, Term};
use super::{descent, oracles, structured};
use crate::base::text::{closest, counted, printable};
use crate::base::{Clock, option};
use crate::data::instance::{GroundAtom, Instance};
use crate::infer::optimise::{Failure, Prices};
use crate::infer::{
    ConstraintForm, Inference, JunctionTrees, Pairwise, Parts, Projectable, projectable,
};
use crate::{Belief, Error, Result};

/// How far a pinned belief may be from coherent ones, and still count as one of them.
const PIN_TOLERANCE: f64 = 1e-6;
/// The gap, relative to 1 and the divergence, below which a component counts as finished.
const FINISHED_GAP: f64 = descent::CLOSE_ENOUGH;
/// So many parts get a solution each, however short the budget.
const FEW_PARTS: usize = 8;
/// A circuit with more nodes than this for each variable takes far longer than reading its atoms.
const HEAVY_NODES: usize = 20;
/// About how long a node takes in the few passes that give a part its first solution.
const NODE_SECONDS: f64 = 4e-8;
/// For each atom of a theory that cannot be grounded, about how long the first solution takes.
const SEARCH_PASS: Duration = Duration::from_nanos(600);
/// The most atoms of a theory that cannot be grounded.
pub(super) const ATOM_LIMIT: u64 = 30_000_000;

/// What became of one component.
pub(super) struct Moved {
    pub first: Option<GroundAtom>,
    pub divergence: f64,
    pub gap: f64,
    pub changes: Vec<(GroundAtom, f64)>,
}

impl Moved {
    pub fn is_finished(&self) -> bool {
        self.gap <= FINISHED_GAP * (1.0 + self.divergence)
    }
}

/// How the atoms fall into parts that are projected each by itself.
pub(super) enum Split {
    Whole,
    Forms(Parts),
    Trees(JunctionTrees),
}

impl Split {
    /// Empty for the whole.
    pub fn name(&self, instance: &Instance<'_>, part: usize) -> String {
        match self {
            Self::Whole => String::new(),
            Self::Forms(parts) => parts.name(instance, part),
            Self::Trees(trees) => trees.name(instance, part),
        }
    }

    pub fn has_rows(&self) -> bool {
        match self {
            Self::Whole => false,
            Self::Forms(parts) => parts.sort.is_some(),
            Self::Trees(trees) => trees.sort.is_some(),
        }
    }
}

pub(super) type Outcomes = Vec<Result<Moved, Failure>>;

pub(super) struct Projector<'a> {
    original: &'a Instance<'a>,
    /// By relation, whether it is pinned and whether it is in a categorical variable; and the
    /// single atoms that are pinned, ascending.
    relations: Vec<(bool, bool)>,
    pinned: Vec<GroundAtom>,
}

/// The atoms of the relations in use, but for unlisted ones that are skipped or certain.
fn open_atoms(instance: &Instance<'_>) -> Result<Vec<GroundAtom>> {
    let (used, relations) = (
        instance.theory.used_relations(),
        instance.theory.relations(),
    );
    let believed =
        (0..relations.len()).filter(|&relation| used[relation] && !relations[relation].given);
    let listed = |relation: usize| {
        let table = &instance.tables[relation];
        let sparse = table.sparse()?;
        (table.skips() || table.certain_fill().is_some()).then_some(&sparse.offsets)
    };
    let count = |relation: usize| match listed(relation) {
        Some(offsets) => offsets.len() as u64,
        None => instance.tables[relation].cells(),
    };

    if believed.clone().map(count).fold(0, u64::saturating_add) > ATOM_LIMIT {
        let error = Error::limit("more than the limit of 30,000,000 beliefs might move");
        return Err(error.help(format!(
            "pass {}, or give fewer objects",
            option("missing").of(0)
        )));
    }

    let atoms_of = |relation: usize| {
        let listed = listed(relation);
        (0..count(relation)).map(move |place| GroundAtom {
            relation,
            offset: listed.map_or(place, |offsets| offsets[place as usize]),
        })
    };
    Ok(believed.flat_map(atoms_of).collect())
}

impl<'a> Projector<'a> {
    pub fn new(original: &'a Instance<'a>, pins: &[String]) -> Result<Self> {
        let theory = original.theory;
        let (mut relations, mut pinned) =
            (vec![(false, false); theory.relations().len()], Vec::new());
        theory
            .categoricals
            .iter()
            .flat_map(|categorical| categorical.relations())
            .for_each(|&relation| relations[relation].1 = true);
        for pin in pins {
            let written = pin
                .strip_suffix(')')
                .and_then(|atom| atom.split_once('('))
                .filter(|_| theory.relation_named(pin).is_none());
            let (name, refuse) = (
                written.map_or(&**pin, |atom| atom.0).trim(),
                |help: String| {
                    Error::usage(format!("cannot pin `{}`", printable(pin))).help(printable(&help))
                },
            );
            let near = || {
                closest(
                    name,
                    theory.relations().iter().map(|relation| relation.name()),
                )
                .map_or(
                    "name a relation, or an atom such as `likes(ann, bo)`".to_owned(),
                    |near| format!("did you mean `{near}`?"),
                )
            };
            let relation = theory.relation_named(name).ok_or_else(|| refuse(near()))?;
            let (Some((_, names)), sorts) = (written, &theory.relations[relation].sorts) else {
                relations[relation].0 = true;
                continue;
            };
            let object = |(name, &sort): (&str, &usize)| {
                original.domains[sort]
                    .find(name.trim().trim_matches('"'))
                    .map(|object| object as u32)
            };
            let args: Option<Vec<u32>> = names
                .splitn(sorts.len(), ',')
                .zip(sorts)
                .map(object)
                .collect();
            let args = args
                .filter(|args| args.len() == sorts.len())
                .ok_or_else(|| {
                    refuse(format!(
                        "`{name}` takes {} of the data, with commas between them",
                        counted(sorts.len(), "object")
                    ))
                })?;
            pinned.push(original.atom(relation, &args));
        }
        pinned.sort_unstable();
        Ok(Self {
            original,
            relations,
            pinned,
        })
    }

    /// `None` for an alias or an atom of a hidden relation, which has no belief of its own.
    fn term(&self, atom: GroundAtom) -> Option<Term> {
        let (&(_, is_outcome), original) = (self.relations.get(atom.relation)?, self.original);
        if original.is_alias(atom) {
            return None;
        }
        let belief = match original.theory.relations[atom.relation].parent {
            Some(_) => Belief::from_probability(original.marginal(atom)),
            None => original.belief_of(atom)?,
        };
        let has_pin = |atom: GroundAtom| {
            self.relations[atom.relation].0 || self.pinned.binary_search(&atom).is_ok()
        };
        let weight = if has_pin(atom) || original.alias(atom).is_some_and(has_pin) {
            PINNED
        } else {
            1.0
        };
        Some(Term {
            prior: if is_outcome {
                belief.ln(true)
            } else {
                belief.logit()
            },
            belief: belief.probability(),
            is_outcome,
            weight,
        })
    }

    /// Of the beliefs with these changes.
    pub fn divergence(&self, changes: &[(GroundAtom, f64)]) -> f64 {
        let terms = changes
            .iter()
            .filter_map(|&(atom, to)| Some(self.term(atom)?.divergence(to)));
        terms.fold(0.0, |sum, term| sum + term)
    }

    /// What becomes of each part, by the method that the theory's structure allows.
    pub fn project(
        &self,
        instance: &Instance<'_>,
        clock: &Clock,
    ) -> Result<(Outcomes, Split, Inference)> {
        let is_easy = |form: &ConstraintForm| {
            form.constraints.vars() <= newton::FEW || Implications::new(&form.constraints).is_some()
        };
        let prices = Prices::new(instance);

        let (outcome, inference) = match projectable(&prices, is_easy, GRACE, clock)? {
            Projectable::Trees(trees) => {
                let outcomes = self.each_tree(&trees, clock);
                return Ok((outcomes, Split::Trees(trees), Inference::JunctionTree));
            }
            Projectable::Parts(parts, pairwise) => {
                let (outcomes, inference) = self.each_form(&parts, pairwise.as_ref(), clock);
                return Ok((outcomes, Split::Forms(parts), inference));
            }
            Projectable::Impossible => (Err(Failure::Impossible), Inference::Circuits),
            Projectable::Monotone(monotone) => {
                let (atoms, implications) = structured::chained(&monotone, instance);
                let solve = |_: &[_], terms: &[Option<Term>]| {
                    Ok(implications
                        .nearest(&Vec::from_iter(terms.iter().flatten().copied()), clock))
                };
                (self.whole(atoms, solve), Inference::Isotonic)
            }
            Projectable::Order(order) => {
                let solve = |atoms: &[_], terms: &[_]| {
                    oracles::of_order(instance, &order, atoms, terms, clock)
                };
                (self.whole(order.all_atoms(), solve), Inference::Subsets)
            }
            Projectable::Whole(pairwise) => {
                let atoms = open_atoms(instance)?;
                clock.afford("a first projection", atoms.len(), SEARCH_PASS)?;
                let solve = |atoms: &[_], terms: &[_]| {
                    oracles::by_search(instance, pairwise.as_ref(), atoms, terms, clock)
                };
                (self.whole(atoms, solve), Inference::Search)
            }
        };
        Ok((vec![outcome], Split::Whole, inference))
    }

    fn whole(
        &self,
        atoms: Vec<GroundAtom>,
        solve: impl FnOnce(&[GroundAtom], &[Option<Term>]) -> Result<Nearest, Failure>,
    ) -> Result<Moved, Failure> {
        self.part(
            &atoms.iter().copied().map(Some).collect::<Vec<_>>(),
            |terms| solve(&atoms, terms),
        )
    }

    fn each_form(
        &self,
        parts: &Parts,
        pairwise: Option<&Pairwise<'_>>,
        clock: &Clock,
    ) -> (Outcomes, Inference) {
        let forms = parts.forms.iter();
        let implications: Vec<_> = forms
            .map(|form| Implications::new(&form.constraints))
            .collect();
        let compiling = clock.share(0.3).at_least(GRACE);
        let others = parts
            .forms
            .iter()
            .zip(&implications)
            .filter(|(_, found)| found.is_none());
        let compiled: Vec<bool> = others
            .map(|(form, _)| form.circuit(&compiling).is_some())
            .collect();
        let inference = match compiled[..] {
            [] => Inference::Isotonic,
            _ if compiled.contains(&false) => {
                pairwise.map_or(Inference::Search, Pairwise::inference)
            }
            _ => Inference::Circuits,
        };

        let last_call = clock.extended();
        let size = |part: usize| {
            let form = &parts.forms[parts.form(part)];
            let nodes = form.circuit(&compiling).map_or(0, |own| own.nodes.len());
            [nodes, form.constraints.vars()]
        };
        let are_heavy = are_heavy((0..parts.len()).map(size), clock);
        let are_quick = !compiled.contains(&false) && !are_heavy;
        let outcomes = each_part(parts.len(), are_quick, clock, |part, clock| {
            let (form, atoms) = parts.get(part);
            let own = implications[form].as_ref();
            // Even one solution of such a part takes a search, and many parts may be left.
            let needs_search = own.is_none() && parts.forms[form].circuit(clock).is_none();
            if (needs_search || are_heavy) && parts.len() > FEW_PARTS && last_call.expired() {
                return Err(Failure::Exhausted);
            }
            self.part(&atoms, |terms| {
                let annealing = || pairwise.map(|pairwise| Annealing::new(pairwise, &atoms));
                oracles::of_form(&parts.forms[form], own, annealing, terms, clock)
            })
        });
        (outcomes, inference)
    }

    fn each_tree(&self, trees: &JunctionTrees, clock: &Clock) -> Outcomes {
        let size = |part: usize| {
            let tree = trees.tree(part);
            [tree.circuit.size(), tree.sizes().count()]
        };
        let are_heavy = are_heavy((0..trees.len()).map(size), clock);
        let last_call = clock.extended();

        each_part(trees.len(), !are_heavy, clock, |part, clock| {
            if are_heavy && last_call.expired() {
                return Err(Failure::Exhausted);
            }
            let values = trees.values(part);
            let atoms: Vec<_> = values.iter().map(|value| value.atom()).collect();
            self.part(&atoms, |terms| {
                structured::of_tree(trees.tree(part), &values, terms, clock)
            })
        })
    }

    fn part(
        &self,
        atoms: &[Option<GroundAtom>],
        solve: impl FnOnce(&[Option<Term>]) -> Result<Nearest, Failure>,
    ) -> Result<Moved, Failure> {
        let terms = atoms.par_iter().with_min_len(1 << 14);
        let terms: Vec<Option<Term>> = terms.map(|atom| self.term((*atom)?)).collect();
        let Nearest { beliefs, bound } = solve(&terms)?;
        let mut moved = Moved {
            first: None,
            divergence: 0.0,
            gap: 0.0,
            changes: Vec::new(),
        };
        for (atom, term, m) in atoms
            .iter()
            .zip(terms)
            .zip(beliefs)
            .filter_map(|((atom, term), m)| Some(((*atom)?, term?, m)))
        {
            moved.first = Some(moved.first.map_or(atom, |first| first.min(atom)));
            if m == term.belief
                && (m % 1.0 != 0.0 || term.certain().is_some() || term.prior.abs() > 30.0)
            {
                continue;
            }
            if term.weight == PINNED || term.certain().is_some() {
                // A bound that large shows that the pins are at fault, and not the time.
                let tolerance = if term.certain().is_some() {
                    0.0
                } else {
                    PIN_TOLERANCE
                };
                if (m - term.belief).abs() > tolerance {
                    return Err(
                        if term.certain().is_some() || bound > PINNED * tolerance * tolerance {
                            Failure::Impossible
                        } else {
                            Failure::Exhausted
                        },
                    );
                }
            } else {
                moved.divergence += term.divergence(m);
                moved.changes.push((atom, m));
            }
        }
        Ok(Moved {
            gap: (moved.divergence - bound).max(0.0),
            ..moved
        })
    }
}

/// Whether one solution of each part may take much of the budget. `sizes` has each one's nodes and
/// variables.
fn are_heavy(sizes: impl ExactSizeIterator<Item = [usize; 2]>, clock: &Clock) -> bool {
    let are_many = sizes.len() > FEW_PARTS;
    let [nodes, variables] = sizes.fold([0, 0], |sums, own| [sums[0] + own[0], sums[1] + own[1]]);
    let seconds = nodes as f64 * NODE_SECONDS / rayon::current_num_threads() as f64;
    are_many && nodes > HEAVY_NODES * variables && seconds > clock.left().as_secs_f64() / 4.0
}

/// Shares the time among `count` parts.
fn each_part(
    count: usize,
    are_quick: bool,
    clock: &Clock,
    solve: impl Fn(usize, &Clock) -> Result<Moved, Failure> + Sync,
) -> Outcomes {
    // Each outcome comes with whether its time ran out.
    let round = |numbers: &[usize]| -> Vec<(Result<Moved, Failure>, bool)> {
        let left = AtomicUsize::new(numbers.len());
        // Quick parts hand their time on, so each may take more than an even share.
        let ahead = if are_quick { 4.0 } else { 1.0 } * rayon::current_num_threads() as f64;
        let overtime = GRACE.mul_f64((ahead / numbers.len().max(1) as f64).min(1.0));
        let solve = |&part: &usize| {
            let share = ahead / (left.fetch_sub(1, Ordering::Relaxed) as f64 + ahead - 1.0);
            let own = clock.share(share).with_overtime(overtime);
            let outcome = solve(part, &own);
            let is_cut_short = own.expired() && !outcome.as_ref().is_ok_and(Moved::is_finished);
            (outcome, is_cut_short)
        };
        numbers.par_iter().map(solve).collect()
    };

    let all: Vec<usize> = (0..count).collect();
    let (mut outcomes, cut_short): (Vec<_>, Vec<_>) = round(&all).into_iter().unzip();

    // Those that were cut short start again with the time that the others left.
    let again: Vec<usize> = all
        .into_iter()
        .filter(|&part| cut_short[part] && !clock.expired())
        .collect();
    for (&part, (outcome, _)) in again.iter().zip(round(&again)) {
        let divergence = |outcome: &Result<Moved, Failure>| {
            outcome.as_ref().map_or(f64::INFINITY, |own| own.divergence)
        };
        if divergence(&outcome) <= divergence(&outcomes[part]) {
            outcomes[part] = outcome;
        }
    }
    outcomes
}
