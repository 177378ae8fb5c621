//! The proof of one sentence: a search for each way in which its variables can coincide.

use rustc_hash::FxHashMap;

use super::decoder::Setting;
use super::frontier::Frontier;
use super::objective::{Objective, atoms_read, ln_violation};
use super::search::{Candidate, Search};
use super::{AtomBelief, SentenceProof, Verdict};
use crate::base::text::{belief, printable, thousands};
use crate::base::{Clock, option};
use crate::data::instance::{Access, Instance};
use crate::ground::Grounder;
use crate::lang::theory::Origin;
use crate::onnx::network::{AffineExpr, Network};
use crate::{Belief, Error, Result, Sentence, Theory, from_fn};

/// Six variables can coincide in 203 ways, and seven in 877.
const MOST_VARIABLES: usize = 6;
/// The most terms in all the networks of one sentence.
const MOST_TERMS: usize = 20_000_000;

/// Why a sentence's worst case is not one of finitely many functions of points; if so.
pub(super) fn obstacle(theory: &Theory, sentence: &Sentence) -> Option<String> {
    let formulas = [&sentence.guard, &sentence.body];
    let of_relation = |relation: usize| {
        let declared = &theory.relations[relation];
        match declared.origin {
            Origin::Bernoulli(_)
            | Origin::Enforced(_)
            | Origin::OpenTest(_)
            | Origin::Aliases(_)
            | Origin::Listed(_) => None,
            Origin::Paths(_) => Some("its closure has no bound over all domains".to_owned()),
            Origin::Defined(_) => Some("its recursion has no bound over all domains".to_owned()),
            Origin::Test(_) => {
                Some("it compares numbers, which are not points of the region".to_owned())
            }
            _ if declared.given => Some(format!(
                "it reads the facts of `{}`, which the points do not settle",
                printable(declared.name())
            )),
            _ if declared.parent.is_some() || theory.outcome_position(relation).is_some() => {
                Some(format!(
                    "the categorical variable of `{}` is over objects, or under another relation",
                    printable(declared.name())
                ))
            }
            _ => None,
        }
    };

    if formulas.iter().any(|formula| formula.has_quantifier()) {
        Some("its inner quantifier has no bound over all domains".to_owned())
    } else if sentence.variables.len() > MOST_VARIABLES {
        Some(format!(
            "it has more than the limit of {MOST_VARIABLES} variables"
        ))
    } else if formulas
        .iter()
        .flat_map(|formula| formula.terms())
        .any(|term| term.variable().is_none())
        || sentence.variables.iter().any(|variable| {
            theory.members[variable.sort].is_some() || theory.is_open_range(variable.sort)
        })
    {
        Some("it names objects, which are not points of the region".to_owned())
    } else {
        formulas
            .iter()
            .flat_map(|formula| formula.atoms())
            .find_map(|atom| of_relation(atom.relation))
    }
}

/// Each way to give the variables objects, up to renaming: the partitions that keep sorts apart.
fn patterns(sentence: &Sentence) -> Vec<Vec<u32>> {
    sentence
        .variables
        .iter()
        .fold(vec![Vec::new()], |patterns, variable| {
            let extend = |pattern: Vec<u32>| {
                let new_object = pattern.iter().max().map_or(0, |last| last + 1);
                let has_the_sort = |object: &u32| {
                    let mut earlier = pattern.iter().zip(&sentence.variables);
                    earlier.all(|(taken, other)| taken != object || other.sort == variable.sort)
                };
                let choices = (0..=new_object).rev().filter(has_the_sort);
                Vec::from_iter(choices.map(|object| [&pattern[..], &[object]].concat()))
            };
            patterns.into_iter().flat_map(extend).collect()
        })
}

/// One way in which the variables coincide.
struct Case {
    /// By variable.
    objects: Vec<u32>,
    /// The atoms that the decoder is asked for.
    atoms: Vec<Atom>,
}

struct Atom {
    relation: usize,
    objects: Vec<usize>,
}

pub(super) struct Prover<'a> {
    setting: &'a Setting<'a>,
    /// With this sentence alone.
    theory: &'a Theory,
    /// One for each of the frontier's searches.
    cases: Vec<Case>,
    frontier: Frontier<'a>,
    /// The largest ln q in real arithmetic of a point that the runtime has been run on.
    best_height: f64,
    proof: SentenceProof,
}

impl<'a> Prover<'a> {
    pub fn new(setting: &'a Setting<'a>, theory: &'a Theory, clock: &Clock) -> Result<Self> {
        let sentence = &theory.sentences[0];
        let blank = from_fn(sentence.variables.len().max(1), |_, _| {
            Belief::from_logit(0.0)
        });
        let instance = Instance::new(theory, &blank, Access::Tabulate)?;

        let mut cases = Vec::new();
        let mut searches = Vec::new();
        let mut terms_left = MOST_TERMS;
        for objects in patterns(sentence) {
            if let Some((case, search)) =
                trace_case(setting, &instance, objects, &mut terms_left, clock)?
            {
                cases.push(case);
                searches.push(search);
            }
        }

        let proof = SentenceProof::open(sentence, None);
        Ok(Self {
            setting,
            theory,
            cases,
            frontier: Frontier::new(searches),
            best_height: f64::NEG_INFINITY,
            proof,
        })
    }

    pub fn reads(&self, relation: usize) -> bool {
        self.cases
            .iter()
            .flat_map(|case| &case.atoms)
            .any(|atom| atom.relation == relation)
    }

    pub fn is_refuted(&self) -> bool {
        self.proof.worst_q_bounds[0] > self.setting.options.epsilon
    }

    pub fn is_done(&self) -> bool {
        self.is_refuted() || self.frontier.is_exhausted()
    }

    /// Climbs from new points, and splits the cells with the largest bounds.
    pub fn advance(&mut self, clock: &Clock) -> Result<()> {
        for (case, candidate) in self.frontier.restart(clock) {
            self.offer(case, candidate)?;
        }

        // Once the sentence is refuted, its upper bound gets only a moment.
        let clock = clock.share(if self.is_refuted() { 0.002 } else { 1.0 });
        for (number, (case, candidate)) in self.frontier.branch(&clock).into_iter().enumerate() {
            // The first cell has the largest bound, so its point is worth a climb even if it is
            // low.
            if let Some(candidate) =
                candidate.filter(|candidate| number == 0 || candidate.height > self.best_height)
            {
                self.offer(case, self.frontier.searches[case].improve(candidate))?;
            }
        }
        Ok(())
    }

    /// Runs a point that beats the best so far through the runtime, and scores it as `check` would.
    fn offer(&mut self, case: usize, candidate: Candidate) -> Result<()> {
        if candidate.height <= self.best_height && self.proof.witness.is_some() {
            return Ok(());
        }
        if candidate.height < f64::INFINITY {
            self.best_height = candidate.height;
        }

        let points = self.frontier.searches[case].points(&candidate.point);
        if let Some(proof) = self.try_witness(&self.cases[case], &points)? {
            self.proof = proof;
        }
        Ok(())
    }

    /// The proof with these points as its witness, if they break the sentence worse than its own.
    fn try_witness(&self, case: &Case, points: &[&[f64]]) -> Result<Option<SentenceProof>> {
        let beliefs = self.decode(case, points)?;
        let structure = from_fn(case.objects.len(), |name, objects| {
            beliefs
                .get(&(name, objects))
                .copied()
                .unwrap_or(Belief::from_logit(0.0))
        });
        let instance = Instance::new(self.theory, &structure, Access::Tabulate)?;

        let sentence = &self.theory.sentences[0];
        let mut grounder = Grounder::new(&instance);
        let Some(root) = grounder.ground(sentence, &case.objects)? else {
            return Ok(None);
        };
        let q = grounder.chance(sentence, root)?.q.to_f64();
        let is_worse = q > self.proof.worst_q_bounds[0] || self.proof.witness.is_none();
        Ok(is_worse.then(|| self.with_witness(q, case, points, &instance)))
    }

    /// What the runtime believes of each atom, by the name of its relation and by its objects.
    fn decode<'b>(
        &'b self,
        case: &'b Case,
        points: &[&[f64]],
    ) -> Result<FxHashMap<(&'b str, &'b [usize]), Belief>> {
        let mut beliefs = FxHashMap::default();
        for atom in &case.atoms {
            let arguments: Vec<&[f64]> =
                atom.objects.iter().map(|&object| points[object]).collect();
            let decoder = &self.setting.decoders[&atom.relation];
            let number = self
                .setting
                .run(decoder, &arguments, || self.show_atom(case, atom))?;

            let belief = if self.setting.options.logits {
                Belief::from_logit(number)
            } else if self.theory.categorical_of(atom.relation).is_some() {
                // The outcomes of a draw are normalised by a softmax of their logits.
                Belief::from_logit(number.ln())
            } else {
                Belief::from_probability(number)
            };
            beliefs.insert((decoder.relation.name(), &atom.objects[..]), belief);
        }
        Ok(beliefs)
    }

    /// The names of the variables that stand for an object.
    fn variables_of(&self, case: &Case, object: usize) -> Vec<String> {
        let variables = self.theory.sentences[0].variables.iter().zip(&case.objects);
        variables
            .filter(|&(_, &own)| own as usize == object)
            .map(|(variable, _)| variable.name.clone())
            .collect()
    }

    fn show_atom(&self, case: &Case, atom: &Atom) -> String {
        let names = atom
            .objects
            .iter()
            .filter_map(|&object| self.variables_of(case, object).into_iter().next());
        format!(
            "{}({})",
            self.theory.relations[atom.relation].name(),
            Vec::from_iter(names).join(", ")
        )
    }

    fn with_witness(
        &self,
        q: f64,
        case: &Case,
        points: &[&[f64]],
        instance: &Instance<'_>,
    ) -> SentenceProof {
        let sentence = &self.theory.sentences[0];
        let witness = sentence.variables.iter().zip(&case.objects);
        let witness = witness
            .map(|(variable, &object)| (variable.name.clone(), points[object as usize].to_vec()));
        let groups = (0..points.len()).map(|object| self.variables_of(case, object));
        let beliefs = case.atoms.iter().map(|atom| {
            let objects = Vec::from_iter(atom.objects.iter().map(|&object| object as u32));
            let belief = instance
                .belief(atom.relation, &objects)
                .map_or(0.5, Belief::probability);
            AtomBelief {
                atom: self.show_atom(case, atom),
                belief,
            }
        });

        SentenceProof {
            worst_q_bounds: [q, 1.0],
            witness: Some(witness.collect()),
            coinciding: groups.filter(|names| names.len() > 1).collect(),
            beliefs: beliefs.collect(),
            ..SentenceProof::open(sentence, None)
        }
    }

    /// `doubt` says why a decoder that the sentence reads may give no belief somewhere.
    pub fn finish(self, doubt: Option<String>) -> SentenceProof {
        let low = self.proof.worst_q_bounds[0];
        let bound = match self.frontier.upper_bound() {
            f64::NEG_INFINITY => 0.0,
            ln_bound => (ln_bound.exp() * (1.0 + 1e-12)).clamp(f64::MIN_POSITIVE, 1.0),
        };

        // The bound is for real arithmetic. If the runtime passes it by more than its last digits,
        // the bound does not describe the model that is really run.
        let excess = (low > 1.01 * bound + 1e-6).then(|| {
            let [low, bound] = [low, bound].map(belief);
            format!(
                "in single precision its witness has a q of {low}, above the bound of {bound} in \
                 real arithmetic"
            )
        });
        let obstacle = excess.or(doubt);
        let high = if obstacle.is_some() {
            1.0
        } else {
            bound.max(low)
        };

        let verdict = if self.is_refuted() {
            Verdict::Refuted
        } else if obstacle.is_none() && high <= self.setting.options.epsilon {
            Verdict::Proved
        } else {
            Verdict::Unknown
        };
        let obstacle = obstacle.filter(|_| verdict == Verdict::Unknown);
        SentenceProof {
            verdict,
            worst_q_bounds: [low, high],
            cells: self.frontier.cells,
            obstacle,
            ..self.proof
        }
    }
}

/// The case in which the variables stand for `objects`, and its search. `None` if it cannot fail.
fn trace_case<'a>(
    setting: &'a Setting<'a>,
    instance: &Instance<'_>,
    objects: Vec<u32>,
    terms_left: &mut usize,
    clock: &Clock,
) -> Result<Option<(Case, Search<'a>)>> {
    let sentence = &instance.theory.sentences[0];
    let mut grounder = Grounder::new(instance);
    let Some(root) = grounder.ground(sentence, &objects)? else {
        return Ok(None);
    };

    // Objects are numbered in the order of their first variables.
    let mut regions = Vec::new();
    for (&object, variable) in objects.iter().zip(&sentence.variables) {
        if object as usize == regions.len() {
            regions.push(&setting.regions[&variable.sort]);
        }
    }
    let mut network = Network::default();
    let points: Vec<Vec<AffineExpr>> = regions
        .iter()
        .map(|region| network.inputs(region.sides.len()))
        .collect();

    let mut outputs = FxHashMap::default();
    let mut atoms = Vec::new();
    for atom in atoms_read(instance, &grounder) {
        let objects: Vec<usize> = instance
            .args(atom)
            .iter()
            .map(|&object| object as usize)
            .collect();
        let arguments: Vec<&[AffineExpr]> =
            objects.iter().map(|&object| &points[object][..]).collect();
        outputs.insert(
            atom,
            setting.decoders[&atom.relation].trace(&mut network, &arguments, clock)?,
        );
        atoms.push(Atom {
            relation: atom.relation,
            objects,
        });

        if network.terms > *terms_left {
            return Err(Error::limit(format!(
                "`{}` has more than the limit of {} terms for a proof",
                printable(&sentence.name),
                thousands(MOST_TERMS as u128)
            ))
            .help(format!(
                "leave it out with {}, or sample the region with `check` and {}",
                option("only"),
                option("region")
            )));
        }
    }
    *terms_left -= network.terms;

    let ln_q = ln_violation(
        &mut network,
        &outputs,
        setting.options.logits,
        instance,
        &mut grounder,
        root,
    )?;
    Ok(ln_q.map(|ln_q| {
        // The margin covers the rounding of this logarithm, and of the exponential that undoes it.
        let target = setting.options.epsilon.ln() - 1e-11;
        let search = Search {
            objective: Objective::new(&network, &ln_q),
            regions,
            target,
            ceiling: 0.0,
        };
        (Case { objects, atoms }, search)
    }))
}
