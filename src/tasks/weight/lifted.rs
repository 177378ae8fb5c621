//! ε by sampling, for a theory too large to ground whose likeliest world is a model.
//!
//! A world can then fail only at a grounding that reads an atom with its less likely value. So
//! worlds are drawn given that they have such an atom, and only those groundings are made.

use rand_chacha::ChaCha8Rng;

use super::Estimate;
use super::sampling::{Sampler, Scores, differing};
use crate::Belief;
use crate::base::epsilon;
use crate::base::{Clock, Meter};
use crate::data::instance::{GroundAtom, Instance};
use crate::ground::Grounder;
use crate::lang::theory::{Atom, Sentence, Term};
use crate::query::each_tuple;

/// The most stored atoms, at eight bytes each.
const ATOM_LIMIT: usize = 1 << 25;
/// The most atoms that one grounding may read.
const GROUNDING_LIMIT: usize = 1 << 20;

struct Setting<'a> {
    instance: &'a Instance<'a>,
    /// Each uncertain atom as written.
    mentions: Vec<(&'a Sentence, &'a Atom)>,
    /// The relations that are read, each with the number of its first stored atom.
    starts: Vec<(usize, usize)>,
    hazards: Vec<f64>,
}

/// `None` if there is no time or room, or if draws or unlisted atoms are uncertain.
pub(super) fn estimate(
    instance: &Instance<'_>,
    sentences: &[&Sentence],
    seed: u64,
    clock: &Clock,
) -> Option<Estimate> {
    let mut mentions = Vec::new();
    for &sentence in sentences {
        let inner = sentence.variables[sentence.leading..]
            .iter()
            .map(|variable| instance.size(variable.sort));
        if inner.fold(sentence.atoms().len(), usize::saturating_mul) > GROUNDING_LIMIT {
            return None;
        }
        let mut seen = rustc_hash::FxHashSet::default();
        let atoms = sentence
            .atoms()
            .into_iter()
            .filter(|atom| !instance.theory.relations[atom.relation].given);
        mentions.extend(
            atoms
                .filter(|&atom| seen.insert(atom))
                .map(|atom| (sentence, atom)),
        );
    }
    let relations: std::collections::BTreeSet<usize> =
        mentions.iter().map(|(_, atom)| atom.relation).collect();
    let (mut starts, mut hazards, mut sum, mut meter) =
        (Vec::new(), Vec::new(), 0.0, Meter::new(clock));
    for relation in relations {
        let table = &instance.tables[relation];
        let all_stored =
            table.sparse().is_none() || table.skips() || table.certain_fill().is_some();
        if !all_stored || instance.theory.categorical_of(relation).is_some() {
            return None;
        }
        starts.push((relation, hazards.len()));
        for belief in table.entries().map(|(_, value)| Belief {
            value,
            scale: table.scale,
        }) {
            meter.spend(1).filter(|()| hazards.len() < ATOM_LIMIT)?;
            sum -= belief.ln(belief.holds());
            hazards.push(sum);
        }
    }
    let setting = Setting {
        instance,
        mentions,
        starts,
        hazards,
    };
    let sampler = || Lifted {
        setting: &setting,
        grounder: Grounder::new(instance),
        flipped: Vec::new(),
        reach: epsilon(sum),
    };
    (sum > 0.0)
        .then(|| Scores::default().finish(sampler, epsilon(sum), seed, clock))
        .flatten()
}

struct Lifted<'a> {
    setting: &'a Setting<'a>,
    grounder: Grounder<'a>,
    /// The atoms that have their less likely value, ascending.
    flipped: Vec<GroundAtom>,
    /// The chance that there is one.
    reach: f64,
}

impl Sampler for Lifted<'_> {
    fn score(&mut self, random: &mut ChaCha8Rng, meter: &mut Meter<'_>) -> Option<f64> {
        let Setting {
            instance,
            mentions,
            starts,
            hazards,
        } = self.setting;
        self.flipped.clear();
        for number in differing(hazards, self.reach, random) {
            let (relation, start) =
                starts[starts.partition_point(|&(_, start)| start <= number) - 1];
            let listed = instance.tables[relation]
                .sparse()
                .map(|sparse| sparse.offsets[number - start]);
            self.flipped.push(GroundAtom {
                relation,
                offset: listed.unwrap_or((number - start) as u64),
            });
            meter.spend(1)?;
        }
        for index in 0..self.flipped.len() {
            let atom = self.flipped[index];
            for &(sentence, written) in mentions
                .iter()
                .filter(|(_, written)| written.relation == atom.relation)
            {
                if self.fails_at(sentence, written, &instance.args(atom), meter)? {
                    return Some(1.0);
                }
            }
        }
        Some(0.0)
    }
}

impl<'a> Lifted<'a> {
    /// Whether the sentence fails at one of the groundings in which `written` can have these
    /// arguments.
    fn fails_at(
        &mut self,
        sentence: &'a Sentence,
        written: &Atom,
        args: &[u32],
        meter: &mut Meter<'_>,
    ) -> Option<bool> {
        let instance = self.setting.instance;
        let mut ranges: Vec<_> = instance
            .sizes(sentence)
            .into_iter()
            .map(|size| 0..size as u32)
            .collect();
        for (&term, &arg) in written.args.iter().zip(args) {
            match term {
                Term::Variable(variable) if variable >= sentence.leading => {}
                Term::Variable(variable) if ranges[variable].contains(&arg) => {
                    ranges[variable] = arg..arg + 1
                }
                Term::Constant(constant) if instance.constants[constant] == arg => {}
                _ => return Some(false),
            }
        }
        let sizes: Vec<usize> = ranges.iter().map(|range| range.len()).collect();
        let (mut objects, mut outcome) = (Vec::new(), Some(false));
        let visit = |steps: &[u32]| {
            objects.clear();
            objects.extend(
                ranges
                    .iter()
                    .zip(steps)
                    .map(|(range, step)| range.start + step),
            );
            self.grounder.clear();
            let root = self.grounder.ground(sentence, &objects)?;
            let truth = |var: usize| {
                let atom = self.grounder.atoms()[var];
                instance.truth_of(atom) != self.flipped.binary_search(&atom).is_ok()
            };
            let fails = |()| root.is_some_and(|root| !self.grounder.prop.evaluate(root, truth));
            outcome = meter.spend(4 * self.grounder.prop.nodes().len()).map(fails);
            Ok(outcome == Some(false))
        };
        each_tuple(&sizes, visit).ok().and(outcome)
    }
}
