//! Splits a theory into parts, and projects each by the method that suits it.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use super::isotonic::Implications;
use super::newton::{self, GRACE};
use super::term::{Nearest, PINNED, Term};
use super::{descent, oracles, structured};
use crate::base::text::{closest, counted, printable};
use crate::base::{Clock, option};
use crate::data::instance::{GroundAtom, Instance};
use crate::infer::count::Linear;
use crate::infer::optimise::{Failure, Prices};
use crate::infer::{Inference, JunctionTrees, Monotone, Pairwise, Parts, Reach};
use crate::{Belief, Error, Result};

/// How far a pinned belief may be from coherent ones, and still count as one of them.
const PIN_TOLERANCE: f64 = 1e-6;
/// The gap, relative to 1 and the divergence, below which a component counts as finished.
const FINISHED_GAP: f64 = descent::CLOSE_ENOUGH;
/// The most atoms of a theory that cannot be grounded.
const ATOM_LIMIT: usize = 30_000_000;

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
    let of = |relation: usize| {
        let table = &instance.tables[relation];
        let listed = table
            .sparse()
            .filter(|_| table.skips() || table.certain_fill().is_some())
            .map(|sparse| &sparse.offsets);
        (0..listed.map_or(table.cells(), |offsets| offsets.len() as u64)).map(move |place| {
            GroundAtom {
                relation,
                offset: listed.map_or(place, |offsets| offsets[place as usize]),
            }
        })
    };
    let atoms: Vec<GroundAtom> = (0..relations.len())
        .filter(|&relation| used[relation] && !relations[relation].given)
        .flat_map(of)
        .take(ATOM_LIMIT + 1)
        .collect();
    if atoms.len() > ATOM_LIMIT {
        Err(
            Error::limit("more than the limit of 30,000,000 beliefs might move").help(format!(
                "pass {}, or give fewer objects",
                option("missing").of(0)
            )),
        )
    } else {
        Ok(atoms)
    }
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
            None => original.belief(atom.relation, &original.args(atom))?,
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

    /// What becomes of each part, by the first method that suits the theory.
    pub fn project(
        &self,
        instance: &Instance<'_>,
        clock: &Clock,
    ) -> Result<(Outcomes, Split, Inference)> {
        let sentences = Vec::from_iter(&instance.theory.sentences);
        if let [only] = sentences[..]
            && let Some(monotone) = Monotone::new(instance, only)
        {
            let (atoms, implications) = structured::chained(&monotone, instance);
            let solve = |_: &[_], terms: &[Option<Term>]| {
                Ok(implications.nearest(&Vec::from_iter(terms.iter().flatten().copied()), clock))
            };
            return Ok((
                vec![self.whole(atoms, solve)],
                Split::Whole,
                Inference::Isotonic,
            ));
        }

        // A small problem gets its structure found however short the budget, since every good answer
        // rests on that.
        let recognising = clock.share(0.002).at_least(GRACE / 10);
        if let Some(linear) = Linear::new(instance, &sentences, &recognising) {
            let solve = |atoms: &[_], terms: &[_]| {
                oracles::of_order(instance, &linear, atoms, terms, clock)
            };
            return Ok((
                vec![self.whole(linear.all_atoms(), solve)],
                Split::Whole,
                Inference::Subsets,
            ));
        }

        let parts = Parts::new(instance, true, &clock.share(0.3).at_least(GRACE))?.ok();
        if parts.as_ref().is_some_and(|parts| parts.contradictory) {
            return Ok((
                vec![Err(Failure::Impossible)],
                Split::Whole,
                Inference::Circuits,
            ));
        }

        // Small parts, and implications alone, are solved to the last digit without a tree.
        let needs_tree = |form: &crate::infer::ConstraintForm| {
            form.constraints.vars() > newton::FEW && Implications::new(&form.constraints).is_none()
        };
        if parts
            .as_ref()
            .is_none_or(|parts| parts.forms.iter().any(needs_tree))
            && let Some(trees) =
                JunctionTrees::new(instance, &sentences, true, Reach::Narrow, &clock.share(0.3))
            && trees.is_whole
            && !trees.is_contradictory
        {
            return Ok((
                self.each_tree(&trees, clock),
                Split::Trees(trees),
                Inference::JunctionTree,
            ));
        }

        let prices = Prices::new(instance);
        let pairwise = Pairwise::new(&prices, &clock.share(0.2));
        let Some(parts) = parts else {
            let solve = |atoms: &[_], terms: &[_]| {
                oracles::by_search(instance, pairwise.as_ref(), atoms, terms, clock)
            };
            return Ok((
                vec![self.whole(open_atoms(instance)?, solve)],
                Split::Whole,
                Inference::Search,
            ));
        };
        let (outcomes, inference) = self.each_form(&parts, pairwise.as_ref(), clock);
        Ok((outcomes, Split::Forms(parts), inference))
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

        let outcomes = each_part(parts.len(), clock, |part, clock| {
            let (form, atoms) = parts.get(part);
            let own = implications[form].as_ref();
            self.part(&atoms, |terms| {
                let annealing = pairwise.map(|pairwise| oracles::Annealing::new(pairwise, &atoms));
                oracles::of_form(&parts.forms[form], own, annealing, terms, clock)
            })
        });
        (outcomes, inference)
    }

    fn each_tree(&self, trees: &JunctionTrees, clock: &Clock) -> Outcomes {
        each_part(trees.len(), clock, |part, clock| {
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
        let terms: Vec<Option<Term>> = atoms.iter().map(|atom| self.term((*atom)?)).collect();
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

/// Shares the time among `count` parts.
fn each_part(
    count: usize,
    clock: &Clock,
    solve: impl Fn(usize, &Clock) -> Result<Moved, Failure> + Sync,
) -> Outcomes {
    // Each outcome comes with whether its time ran out.
    let round = |numbers: &[usize]| -> Vec<(Result<Moved, Failure>, bool)> {
        let left = AtomicUsize::new(numbers.len());
        // Most parts are quick and hand their time on, so each may take more than an even share.
        let ahead = 4.0 * rayon::current_num_threads() as f64;
        let solve = |&part: &usize| {
            let own =
                clock.share(ahead / (left.fetch_sub(1, Ordering::Relaxed) as f64 + ahead - 1.0));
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
